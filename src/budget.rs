//! How large a reply may be, in bytes and in lines.
//!
//! Whatever writes a reply stops at the first of the two that runs out, and says how to go on.

/// How many lines a reply may need for its notices and its footer.
const NOTICE_LINES: usize = 8;
const NO_LINE_LIMIT: usize = usize::MAX;

/// The size of a reply, or of the part of one that is still free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub bytes: usize,
    pub lines: usize,
}

impl Budget {
    /// Codex and Gemini CLI cut the middle out of a reply near 40,000 bytes, and opencode cuts one at 2,000 lines.
    pub const DEFAULT: Self = Self { bytes: 38_000, lines: 1_900 };

    /// A budget with no limit on lines.
    pub const fn of_bytes(bytes: usize) -> Self {
        Self { bytes, lines: NO_LINE_LIMIT }
    }

    /// The same budget with no more than `bytes` bytes.
    pub fn at_most(self, bytes: usize) -> Self {
        Self { bytes: self.bytes.min(bytes), ..self }
    }

    /// What is left after keeping `bytes` and a few lines free for notices and a footer.
    pub fn reserve(self, bytes: usize) -> Self {
        self.less(Self { bytes, lines: NOTICE_LINES })
    }

    /// What is left after writing `text`.
    pub fn after(self, text: &str) -> Self {
        if self.lines == NO_LINE_LIMIT {
            // Such a budget can be megabytes, and a search asks again for each file, so its lines are not counted.
            return Self::of_bytes(self.bytes.saturating_sub(text.len()));
        }
        self.less(Self::taken_by(text))
    }

    /// What is left after writing something of the size `taken`.
    pub fn less(self, taken: Self) -> Self {
        let lines = if self.lines == NO_LINE_LIMIT { NO_LINE_LIMIT } else { self.lines.saturating_sub(taken.lines) };
        Self { bytes: self.bytes.saturating_sub(taken.bytes), lines }
    }

    /// The size of `text`. A last line without a newline counts.
    pub fn taken_by(text: &str) -> Self {
        let text = text.as_bytes();
        let is_unfinished = text.last().is_some_and(|&last| last != b'\n');
        Self { bytes: text.len(), lines: memchr::memchr_iter(b'\n', text).count() + usize::from(is_unfinished) }
    }

    /// Whether something of this `size` fits.
    pub fn holds(self, size: Self) -> bool {
        size.bytes <= self.bytes && size.lines <= self.lines
    }

    /// The longest start of `text` that fits.
    pub fn start_of(self, text: &str) -> &str {
        let lines: usize = text.split_inclusive('\n').take(self.lines).map(str::len).sum();
        text.get(..text.floor_char_boundary(lines.min(self.bytes))).unwrap_or_default()
    }

    /// The longest end of `text` that fits.
    pub fn end_of(self, text: &str) -> &str {
        let lines: usize = text.split_inclusive('\n').rev().take(self.lines).map(str::len).sum();
        text.get(text.ceil_char_boundary(text.len() - lines.min(self.bytes))..).unwrap_or_default()
    }
}
