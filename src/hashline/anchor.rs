//! Anchors as they are written: a line's number and tag, as in `12:af`.
//!
//! Parsing only checks the form. What an anchor means is decided in `resolve`.

use std::fmt;

use super::hash::parse_hex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Anchor {
    /// The index of the line, one less than the number shown.
    pub line: usize,
    pub tag: u8,
}

impl Anchor {
    /// Parses `12:af`, disregarding a pasted `|text` after it.
    pub fn parse(input: &str) -> Option<Self> {
        let (number, tag) = input.split('|').next()?.trim().split_once(':')?;
        let line = number.parse::<u32>().ok()?.checked_sub(1)?;
        Some(Self { line: line as usize, tag: parse_hex(tag, 2)? as u8 })
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:02x}", self.line + 1, self.tag)
    }
}
