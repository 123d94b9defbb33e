//! Line endings. Only LF and CRLF end a line, and a final line ending starts no further line.

/// Splits a line from its ending, which may be empty.
pub(crate) fn split_ending(line: &[u8]) -> (&[u8], &'static [u8]) {
    match line {
        [content @ .., b'\r', b'\n'] => (content, b"\r\n"),
        [content @ .., b'\n'] => (content, b"\n"),
        _ => (line, b""),
    }
}

/// The line that a reply adds about a text for which [`has_only_cr_endings`] holds.
pub const CR_ENDINGS_NOTICE: &str =
    "[Lines end in CR alone, so they count as one line. Match a line's end with \\r.]\n";

/// Whether several lines end in CR and none in LF, as classic Mac OS and some spreadsheets write them.
pub(crate) fn has_only_cr_endings(text: &[u8]) -> bool {
    memchr::memchr(b'\n', text).is_none() && memchr::memchr_iter(b'\r', text).nth(1).is_some()
}

/// Finds the ending for new lines at ascending offsets of a view, scanning each line once however often it is asked.
pub(crate) struct EndingFinder<'a> {
    view: &'a [u8],
    /// `ending` holds for the offsets before this one.
    known_to: usize,
    ending: &'static [u8],
}

impl<'a> EndingFinder<'a> {
    pub fn new(view: &'a [u8]) -> Self {
        Self { view, known_to: 0, ending: b"\n" }
    }

    /// The ending of the line that holds `offset`, or of the line before if it has none.
    pub fn at(&mut self, offset: usize) -> &'static [u8] {
        if offset >= self.known_to {
            let next = memchr::memchr(b'\n', self.view.get(offset..).unwrap_or_default()).map(|at| offset + at);
            self.known_to = next.map_or(usize::MAX, |at| at + 1);
            if let Some(at) = next.or_else(|| memchr::memrchr(b'\n', self.view)) {
                self.ending = split_ending(self.view.get(..=at).unwrap_or_default()).1;
            }
        }
        self.ending
    }
}
