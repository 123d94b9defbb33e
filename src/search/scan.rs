//! Reads a file for a search, in blocks of whole lines that are UTF-8 without a byte order mark.
//!
//! Memory is one block, or the longest line. For a pattern that can span lines, the block is the whole file.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::Matcher;
use crate::control::Control;
use crate::text::{self, Encoding, FileFormat, MAX_TEXT_BYTES};

const BLOCK_BYTES: usize = 256 << 10;

/// Whether to search a file that [`text::is_binary`] holds for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryFiles {
    Skip,
    Search,
}

/// Whole lines of a file. Clones share the bytes.
#[derive(Clone, Debug)]
pub struct Block {
    buffer: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl AsRef<[u8]> for Block {
    fn as_ref(&self) -> &[u8] {
        self.buffer.get(self.range.clone()).unwrap_or_default()
    }
}

/// What a scan learned about a file beside its lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanSummary {
    pub is_binary: bool,
    /// It has bytes that are not UTF-8, and the pattern might match them in the right encoding.
    pub needs_encoding: bool,
    /// It is too large to search in one piece, so a match that spans lines may have been missed.
    pub is_split: bool,
    /// Its lines end in CR alone, which a newline in the pattern does not match.
    pub has_only_cr_endings: bool,
}

/// What is the same for all files of one search.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub matcher: &'a Matcher,
    pub encoding: Option<Encoding>,
    pub control: &'a Control,
}

impl Scanner<'_> {
    /// Counts a file's matching lines, up to `most`.
    pub fn count_lines(
        &self,
        file: impl Read + Seek,
        binary_files: BinaryFiles,
        most: usize,
    ) -> io::Result<(usize, ScanSummary)> {
        let mut count = 0;
        let summary = self.for_each_block(file, binary_files, |block| {
            let left = most - count;
            count += self.matcher.find_lines(block, left..left, self.control).map_err(io::Error::other)?.count;
            Ok(if count < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok((count, summary))
    }

    /// Gives `visit` the blocks of a file in order, until it has seen enough.
    pub fn for_each_block(
        &self,
        mut file: impl Read + Seek,
        binary_files: BinaryFiles,
        mut visit: impl FnMut(&Block) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<ScanSummary> {
        thread_local! {
            /// Most files fit in it, and so are searched without allocating.
            static BUFFER: RefCell<Arc<Vec<u8>>> = RefCell::new(Arc::new(vec![0; BLOCK_BYTES]));
        }
        BUFFER.with_borrow_mut(|buffer| {
            let filled = fill(&mut file, Arc::make_mut(buffer).as_mut_slice())?;
            let start = buffer.get(..filled).unwrap_or_default();
            let mut summary = ScanSummary { is_binary: text::is_binary(start, self.encoding), ..Default::default() };
            if summary.is_binary && binary_files == BinaryFiles::Skip {
                return Ok(summary);
            }
            let format = FileFormat::of(start, self.encoding);
            let is_tested = !format.is_declared() && !summary.is_binary && self.matcher.depends_on_encoding();
            let mut test_and_visit = |block: &Block| {
                let bytes = block.as_ref();
                summary.needs_encoding |= is_tested && text::has_invalid_utf8(bytes);
                summary.has_only_cr_endings |=
                    self.matcher.is_multi_line() && !summary.is_binary && text::has_only_cr_endings(bytes);
                visit(block)
            };
            let is_converted = format.converted_from().is_some();
            if filled < BLOCK_BYTES && !is_converted {
                let whole = Block { buffer: buffer.clone(), range: format.mark().len()..filled };
                return test_and_visit(&whole).map(|_| summary);
            }

            let size = usize::try_from(file.seek(SeekFrom::End(0))?).unwrap_or(usize::MAX);
            let is_split = self.matcher.is_multi_line() && size > MAX_TEXT_BYTES;
            let whole_size = (self.matcher.is_multi_line() && !is_split).then_some(size);
            let mut read_on = |source: &mut dyn Read, start: &[u8]| match whole_size {
                Some(size) => test_and_visit(&self.read_whole(source, start, size)?).map(drop),
                None => self.stream(source, start, &mut test_and_visit),
            };
            if is_converted {
                file.rewind()?;
                read_on(&mut text::decoded(file, self.encoding)?, &[])?;
            } else {
                file.seek(SeekFrom::Start(filled as u64))?;
                read_on(&mut file, start.get(format.mark().len()..).unwrap_or_default())?;
            }
            Ok(ScanSummary { is_split, ..summary })
        })
    }

    /// `start` and all of `source`, which come from a file of `size` bytes.
    fn read_whole(&self, source: &mut dyn Read, start: &[u8], size: usize) -> io::Result<Block> {
        const STEP: u64 = 8 << 20;
        let mut bytes = Vec::new();
        bytes.try_reserve(size + 1).map_err(|_| io::ErrorKind::OutOfMemory)?;
        bytes.extend_from_slice(start);
        while source.take(STEP).read_to_end(&mut bytes)? as u64 == STEP {
            self.control.advance(1).map_err(io::Error::other)?;
            // Decoding turns one byte into three at most.
            if bytes.len() > 3 * MAX_TEXT_BYTES {
                return Err(io::Error::other("it grew past the limit of 256 MiB during the search"));
            }
        }
        Ok(Block { range: 0..bytes.len(), buffer: Arc::new(bytes) })
    }

    /// Visits `start` and then `source`, cut after a newline about every `BLOCK_BYTES`.
    fn stream(
        &self,
        source: &mut dyn Read,
        start: &[u8],
        visit: &mut impl FnMut(&Block) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let (mut buffer, mut filled) = (Arc::new(start.to_vec()), start.len());
        // The bytes before this offset hold no newline.
        let mut unsearched = 0;
        loop {
            self.control.advance(1).map_err(io::Error::other)?;
            let newline = memchr::memrchr(b'\n', buffer.get(unsearched..filled).unwrap_or_default());
            if let Some(end) = newline.map(|at| unsearched + at + 1) {
                if visit(&Block { buffer: buffer.clone(), range: 0..end })?.is_break() {
                    return Ok(());
                }
                Arc::make_mut(&mut buffer).copy_within(end..filled, 0);
                filled -= end;
            } else if filled > MAX_TEXT_BYTES {
                return Err(io::Error::other("a line is longer than the limit of 256 MiB"));
            }
            unsearched = filled;
            let bytes = Arc::make_mut(&mut buffer);
            // The start of a line that was carried over takes the place of new bytes, unless it is long.
            let end = if filled < BLOCK_BYTES / 2 { BLOCK_BYTES } else { filled + BLOCK_BYTES };
            bytes.resize(end.max(bytes.len()), 0);
            match fill(source, bytes.get_mut(filled..end).unwrap_or_default())? {
                0 => return visit(&Block { buffer, range: 0..filled }).map(drop),
                read => filled += read,
            }
        }
    }
}

/// Reads until `buffer` is full or `source` ends, and gives the number of bytes.
fn fill(source: &mut (impl Read + ?Sized), buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while let Some(free) = buffer.get_mut(filled..).filter(|free| !free.is_empty())
        && let read @ 1.. = source.read(free)?
    {
        filled += read;
    }
    Ok(filled)
}
