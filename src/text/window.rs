//! Reads the part of a stream that a reply can hold. Memory does not grow with the stream.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::binary::{BINARY_TEST_BYTES, expect_text, has_invalid_utf8};
use super::encoding::{Encoding, FileFormat};
use crate::control::Control;

const BLOCK: usize = 256 << 10;

/// Appends up to `most` bytes. A read of one more than `expected` that gives just that many has found the end.
pub(crate) fn read_more(mut source: impl Read, bytes: &mut Vec<u8>, expected: usize, most: usize) -> io::Result<()> {
    let start = bytes.len();
    bytes.try_reserve((expected + 1).min(most)).map_err(|_| io::ErrorKind::OutOfMemory)?;
    bytes.resize(start + (expected + 1).min(most), 0);
    let first = source.read(bytes.get_mut(start..).unwrap_or_default())?;
    bytes.truncate(start + first);
    if first == expected && first > 0 {
        return Ok(());
    }
    source.take((most - first) as u64).read_to_end(bytes).map(drop)
}

#[derive(Clone, Copy, Debug)]
pub enum WindowSpan {
    Lines { skip: usize, take: usize },
    Last(usize),
}

/// Lines of a file as UTF-8 without a BOM, with invalid bytes left as they are.
#[derive(Debug, Default)]
pub struct Window {
    pub bytes: Vec<u8>,
    /// The span has more: after these bytes, or for `WindowSpan::Last`, before them.
    pub is_cut: bool,
    /// The length of the first line, where that is longer than the window.
    pub long_line: Option<usize>,
    /// The file has another line after the first of these.
    pub has_second_line: bool,
    /// How many lines there were to skip.
    pub skipped: usize,
    /// Some of these bytes are not UTF-8, and nothing says what they are.
    pub needs_encoding: bool,
}

/// At most `room` bytes of a span. Memory does not grow with the file.
pub fn window(
    mut file: impl Read + Seek,
    size: u64,
    encoding: Option<Encoding>,
    span: WindowSpan,
    room: usize,
    control: &Control,
) -> io::Result<Window> {
    let mut head = Vec::new();
    let most = match span {
        WindowSpan::Lines { skip: 0, take: usize::MAX } => room + 4,
        _ => BINARY_TEST_BYTES,
    };
    read_more(&mut file, &mut head, size as usize, most)?;
    expect_text(&head, encoding)?;
    let format = FileFormat::of(&head, encoding);
    let mark = format.mark().len();
    let window = match span {
        WindowSpan::Lines { skip: 0, take: usize::MAX }
            if format.converted_from().is_none() && head.len() <= room + mark =>
        {
            head.drain(..mark);
            let has_second_line = memchr::memchr(b'\n', &head).is_some_and(|at| at + 1 < head.len());
            Window { bytes: head, has_second_line, ..Window::default() }
        }
        WindowSpan::Lines { skip, take } => {
            lines(&mut decoded(head.chain(file), encoding)?, skip, take, room, control)?
        }
        WindowSpan::Last(count) => last_lines(file, size, format, count, room)?,
    };
    // Where a tail is cut, it may start inside a character.
    let starts_midway = window.is_cut && matches!(span, WindowSpan::Last(_));
    let partial = window.bytes.iter().take(3).take_while(|&&byte| starts_midway && byte & 0xc0 == 0x80).count();
    let needs_encoding = !format.is_declared() && has_invalid_utf8(window.bytes.get(partial..).unwrap_or_default());
    Ok(Window { needs_encoding, ..window })
}

fn last_lines(
    mut file: impl Read + Seek,
    size: u64,
    format: FileFormat,
    count: usize,
    room: usize,
) -> io::Result<Window> {
    let (mark, unit) = (format.mark().len() as u64, if format.is_utf16() { 2 } else { 1 });
    // Most tails are short, so the window starts small.
    let mut length = room.min(16 << 10);
    loop {
        let start = (size.saturating_sub((length * unit) as u64) / 2 * 2).max(mark);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        read_more(&mut file, &mut bytes, size.saturating_sub(start) as usize, length * unit + 1)?;
        if let Some(encoding) = format.converted_from() {
            bytes = encoding.decode_without_bom_handling(&bytes).0.into_owned().into_bytes();
        }
        let body = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        let from = count
            .checked_sub(1)
            .map_or(Some(bytes.len()), |nth| memchr::memrchr_iter(b'\n', body).nth(nth).map(|at| at + 1));
        let is_cut = from.is_none() && start > mark;
        if !is_cut || length >= room {
            bytes.drain(..from.unwrap_or(0));
            return Ok(Window { bytes, is_cut, ..Window::default() });
        }
        length = room.min(length * 8);
    }
}

/// A stream as UTF-8 without a byte order mark. One that is taken for UTF-8 keeps its invalid bytes.
pub fn decoded(mut source: impl Read, encoding: Option<Encoding>) -> io::Result<impl BufRead> {
    // The mark is read here, since the library would let a named encoding outrank that of UTF-8.
    let mut start = Vec::new();
    source.by_ref().take(3).read_to_end(&mut start)?;
    let format = FileFormat::of(&start, encoding);
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(format.converted_from()).utf8_passthru(true).strip_bom(true);
    Ok(BufReader::with_capacity(BLOCK, builder.build(io::Cursor::new(start).chain(source))))
}

fn lines(source: &mut impl BufRead, skip: usize, take: usize, room: usize, control: &Control) -> io::Result<Window> {
    let mut window = Window { skipped: pass_lines(source, skip, control)?.0, ..Window::default() };
    source.take(room as u64 + 1).read_to_end(&mut window.bytes)?;
    let end =
        take.checked_sub(1).map_or(Some(0), |nth| memchr::memchr_iter(b'\n', &window.bytes).nth(nth).map(|at| at + 1));
    let first_end = memchr::memchr(b'\n', &window.bytes).map(|at| at + 1);
    window.has_second_line = first_end.is_some_and(|end| end < window.bytes.len());
    window.bytes.truncate(end.unwrap_or(usize::MAX));
    window.is_cut = window.bytes.len() > room;
    if window.is_cut && !window.bytes.contains(&b'\n') {
        window.long_line = Some(window.bytes.len() + pass_lines(source, 1, control)?.1);
    }
    window.has_second_line |= !source.fill_buf()?.is_empty();
    Ok(window)
}

/// Reads past `count` lines, and gives how many lines there were and their bytes, less the last newline.
fn pass_lines(source: &mut impl BufRead, count: usize, control: &Control) -> io::Result<(usize, usize)> {
    let (mut lines, mut bytes, mut is_open) = (0, 0, false);
    while lines < count {
        control.advance(1).map_err(io::Error::other)?;
        let block = source.fill_buf()?;
        if block.is_empty() {
            break;
        }
        let found = memchr::memchr_iter(b'\n', block).count().min(count - lines);
        lines += found;
        let last = (lines == count).then(|| memchr::memchr_iter(b'\n', block).nth(found - 1)).flatten();
        let used = last.map_or(block.len(), |at| at + 1);
        (bytes, is_open) = (bytes + used, block.get(used - 1) != Some(&b'\n'));
        source.consume(used);
    }
    Ok((lines + usize::from(is_open), bytes.saturating_sub((!is_open).into())))
}

/// Counts a file's lines, and leaves it at its start.
pub fn count_lines(mut file: impl Read + Seek, encoding: Option<Encoding>, control: &Control) -> io::Result<usize> {
    let (lines, _) = pass_lines(&mut decoded(&mut file, encoding)?, usize::MAX, control)?;
    file.rewind().map(|()| lines)
}
