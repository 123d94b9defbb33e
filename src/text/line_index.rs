//! Finds a line by its index, and the line that holds an offset. Memory is bounded however many lines there are.

use memchr::memchr_iter;

/// Up to this many lines, the start of each is stored.
const MAX_STORED_LINES: usize = 250_000;
const BLOCK_BYTES: usize = 256;

#[derive(Debug)]
pub(super) struct LineIndex {
    pub line_count: usize,
    table: LineTable,
}

#[derive(Debug)]
enum LineTable {
    /// Where each line starts.
    Starts(Vec<usize>),
    /// How many newlines come before each block. A lookup scans one block.
    NewlinesBefore(Vec<usize>),
}

impl LineIndex {
    pub fn new(view: &[u8]) -> Self {
        let line_count = newlines(view) + usize::from(view.last().is_some_and(|&byte| byte != b'\n'));
        let table = if line_count <= MAX_STORED_LINES {
            let mut starts = Vec::with_capacity(line_count + 1);
            starts.push(0);
            starts.extend(memchr_iter(b'\n', view).map(|at| at + 1));
            LineTable::Starts(starts)
        } else {
            let mut total = 0;
            let before = view.chunks(BLOCK_BYTES).map(|block| {
                let before = total;
                total += newlines(block);
                before
            });
            LineTable::NewlinesBefore(before.collect())
        };
        Self { line_count, table }
    }

    /// Where a line starts; the view's length past the last line.
    #[inline]
    pub fn start(&self, view: &[u8], line: usize) -> usize {
        let start = match &self.table {
            LineTable::Starts(starts) => starts.get(line).copied(),
            LineTable::NewlinesBefore(counts) => after_newlines(view, counts, line),
        };
        start.unwrap_or(view.len())
    }

    /// The line that holds a byte; the line count past the last byte.
    pub fn line_at(&self, view: &[u8], offset: usize) -> usize {
        match &self.table {
            _ if offset >= view.len() => self.line_count,
            LineTable::Starts(starts) => starts.partition_point(|&start| start <= offset) - 1,
            LineTable::NewlinesBefore(counts) => {
                let block = offset / BLOCK_BYTES;
                let within = newlines(view.get(block * BLOCK_BYTES..offset).unwrap_or_default());
                counts.get(block).map_or(self.line_count, |before| before + within)
            }
        }
    }
}

/// The offset after the first `nth` newlines. It stays out of line so that the usual lookup can be inlined.
#[cold]
fn after_newlines(view: &[u8], counts: &[usize], nth: usize) -> Option<usize> {
    if nth == 0 {
        return Some(0);
    }
    let block = counts.partition_point(|&before| before < nth).checked_sub(1)?;
    let start = block * BLOCK_BYTES;
    let newline = memchr_iter(b'\n', view.get(start..)?).nth(nth - counts.get(block)? - 1)?;
    Some(start + newline + 1)
}

fn newlines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}
