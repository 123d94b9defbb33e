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
    Lines {
        skip: usize,
        take: usize,
    },
    /// `take` lines, the first of them from this `start_byte` on.
    FromByte {
        offset: usize,
        take: usize,
    },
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
    /// The `start_byte` of the first of these bytes. It is not set for `WindowSpan::Last`.
    pub offset: usize,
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
            Window { bytes: head, has_second_line, offset: mark, ..Window::default() }
        }
        WindowSpan::Lines { skip, take } => {
            let mut source = decoded(head.chain(file), encoding)?;
            let passed = pass_lines(&mut source, skip, control)?;
            let start =
                Window { skipped: passed.lines, offset: format.first_offset() + passed.bytes, ..Window::default() };
            lines(&mut source, start, take, room, control)?
        }
        WindowSpan::FromByte { offset, take } => {
            let mut source = decoded(head.chain(file), encoding)?;
            let distance = offset.saturating_sub(format.first_offset()) as u64;
            let passed = pass_lines(&mut source.by_ref().take(distance), usize::MAX, control)?;
            let skipped = passed.lines - usize::from(passed.is_last_open);
            let start = Window { skipped, offset: format.first_offset() + passed.bytes, ..Window::default() };
            lines(&mut source, start, take, room, control)?
        }
        WindowSpan::Last(count) => last_lines(file, size, format, count, room)?,
    };
    // A cut tail may start inside a character, and so may an offset that no notice gave.
    let starts_midway = matches!((span, window.is_cut), (WindowSpan::Last(_), true) | (WindowSpan::FromByte { .. }, _));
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

/// Fills a `window` that starts where `source` is.
fn lines(
    source: &mut impl BufRead,
    mut window: Window,
    take: usize,
    room: usize,
    control: &Control,
) -> io::Result<Window> {
    // However little room there is, the first character is whole.
    let room = room.max(char::MAX_LEN_UTF8);
    source.take(room as u64 + 1).read_to_end(&mut window.bytes)?;
    let end =
        take.checked_sub(1).map_or(Some(0), |nth| memchr::memchr_iter(b'\n', &window.bytes).nth(nth).map(|at| at + 1));
    let first_end = memchr::memchr(b'\n', &window.bytes).map(|at| at + 1);
    window.has_second_line = first_end.is_some_and(|end| end < window.bytes.len());
    window.bytes.truncate(end.unwrap_or(usize::MAX));
    window.is_cut = window.bytes.len() > room;
    if window.is_cut && !window.bytes.contains(&b'\n') {
        let rest = pass_lines(source, 1, control)?;
        window.long_line = Some(window.bytes.len() + rest.bytes.saturating_sub(usize::from(!rest.is_last_open)));
    }
    window.has_second_line |= !source.fill_buf()?.is_empty();
    Ok(window)
}

/// What was read past.
struct PassedLines {
    lines: usize,
    bytes: usize,
    /// The last of the lines had no newline.
    is_last_open: bool,
}

/// Reads past `count` lines, or as many as there are.
fn pass_lines(source: &mut impl BufRead, count: usize, control: &Control) -> io::Result<PassedLines> {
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
    Ok(PassedLines { lines: lines + usize::from(is_open), bytes, is_last_open: is_open })
}

/// The `start_byte` of the first byte of a file's text. The file is left at its start.
pub fn first_offset(mut file: impl Read + Seek, encoding: Option<Encoding>) -> io::Result<usize> {
    let mut start = Vec::new();
    file.by_ref().take(3).read_to_end(&mut start)?;
    file.rewind().map(|()| FileFormat::of(&start, encoding).first_offset())
}

/// Counts a file's lines, and leaves it at its start.
pub fn count_lines(mut file: impl Read + Seek, encoding: Option<Encoding>, control: &Control) -> io::Result<usize> {
    let PassedLines { lines, .. } = pass_lines(&mut decoded(&mut file, encoding)?, usize::MAX, control)?;
    file.rewind().map(|()| lines)
}
