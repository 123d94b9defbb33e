//! Cuts the input into lines, and holds no more of one than the limit.

use tokio::io::AsyncReadExt;

use crate::sandbox::platform::Input;

pub(super) const REQUEST_LIMIT: usize = 32 << 20;
const READ_BYTES: usize = 64 << 10;
/// How much of each end of an oversized line is kept, to find its id.
const END_BYTES: usize = 1024;

pub(super) enum Line<'a> {
    Whole(&'a [u8]),
    /// Its two ends, joined.
    TooLong(&'a [u8]),
}

pub(super) struct Lines {
    input: Input,
    buffer: Vec<u8>,
    /// Where the next line starts, and how far it is known to hold no newline.
    start: usize,
    scanned: usize,
    is_too_long: bool,
    pub has_ended: bool,
}

impl Lines {
    pub fn new(input: Input) -> Self {
        Self { input, buffer: Vec::new(), start: 0, scanned: 0, is_too_long: false, has_ended: false }
    }

    /// The next line that has arrived. The last needs no newline.
    pub fn next(&mut self) -> Option<Line<'_>> {
        let newline = memchr::memchr(b'\n', &self.buffer[self.scanned..]).map(|at| self.scanned + at);
        self.scanned = newline.map_or(self.buffer.len(), |at| at + 1);
        if newline.is_none() && !(self.has_ended && self.start < self.scanned) {
            return None;
        }
        let line = &self.buffer[std::mem::replace(&mut self.start, self.scanned)..newline.unwrap_or(self.scanned)];
        Some(if std::mem::take(&mut self.is_too_long) || line.len() > REQUEST_LIMIT {
            Line::TooLong(line)
        } else {
            Line::Whole(line)
        })
    }

    /// Waits for more input, once `next` has given `None`. Dropping the future loses nothing.
    pub async fn fill(&mut self) {
        self.buffer.drain(..self.start);
        self.is_too_long |= self.buffer.len() > REQUEST_LIMIT;
        if self.is_too_long && self.buffer.len() > 2 * END_BYTES {
            self.buffer.drain(END_BYTES..self.buffer.len() - END_BYTES);
        }
        if self.buffer.len() <= 2 * END_BYTES {
            self.buffer.shrink_to(4 * READ_BYTES);
        }
        (self.start, self.scanned) = (0, self.buffer.len());
        self.buffer.reserve(READ_BYTES);
        let read = (&mut self.input).take(16 * READ_BYTES as u64).read_buf(&mut self.buffer).await;
        self.has_ended = !matches!(read, Ok(1..));
    }
}
