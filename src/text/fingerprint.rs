//! Recognises a line, and its part in a block, in another version of a file.

use std::hash::Hasher;

use fnv::FnvHasher;

use super::hash::trim_end;

/// What is kept of a line to recognise it in another version. Trailing whitespace counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint {
    hash: u32,
    pub tag: u8,
    /// The number of leading spaces and tabs, up to 255.
    pub indent: u8,
    /// The first and last bytes that are not whitespace, or spaces in a blank line.
    ends: [u8; 2],
}

/// A line's part in the blocks of a file, as far as it shows without knowing the language.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum LineRole {
    Blank,
    /// Starts with a brace or a closing bracket, so it belongs to a line above with the same indentation.
    Continuation,
    /// Any other line, by the way it ends. Deeper lines below it are its block.
    EndsInColon,
    EndsInOpeningBracket,
    EndsInClosingBracket,
    EndsOtherwise,
}

impl Fingerprint {
    pub fn of(line: &[u8]) -> Self {
        Self::while_hashing_file(line, &mut FnvHasher::default())
    }

    pub fn role(self) -> LineRole {
        match self.ends {
            [b' ', _] => LineRole::Blank,
            [b')' | b']' | b'}' | b'{', _] => LineRole::Continuation,
            [_, b':'] => LineRole::EndsInColon,
            [_, b'(' | b'[' | b'{'] => LineRole::EndsInOpeningBracket,
            [_, b')' | b']' | b'}' | b'>'] => LineRole::EndsInClosingBracket,
            _ => LineRole::EndsOtherwise,
        }
    }

    /// Whether the line says something of its own, and so may head a block.
    pub fn is_statement(self) -> bool {
        !matches!(self.role(), LineRole::Blank | LineRole::Continuation)
    }

    /// Whether this line is outside the block that `header` began above it.
    pub fn ends_block_of(self, header: Self) -> bool {
        match self.role() {
            LineRole::Blank => false,
            LineRole::Continuation => self.indent < header.indent,
            _ => self.indent <= header.indent,
        }
    }

    /// Feeds the line to `file` in the same loop. FNV waits on each multiplication, so other work there is nearly free.
    #[inline]
    pub(super) fn while_hashing_file(line: &[u8], file: &mut FnvHasher) -> Self {
        let (visible, trailing) = line.split_at(trim_end(line).len());
        let mut own = FnvHasher::default();
        let mut feed = |&byte: &u8| {
            own.write_u8(byte);
            file.write_u8(byte);
        };
        let indent = visible.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).inspect(|byte| feed(byte)).count();
        let words = visible.get(indent..).unwrap_or_default();
        words.iter().for_each(feed);
        let tag = own.finish() as u8;
        own.write(trailing);
        file.write(trailing);
        let ends = [words.first(), words.last()].map(|byte| byte.copied().unwrap_or(b' '));
        Self { hash: (own.finish() >> 16) as u32, tag, indent: u8::try_from(indent).unwrap_or(u8::MAX), ends }
    }
}
