//! How lines, notices and the footer are written in a reply.
//!
//! One line of a file is always one line of valid UTF-8 in a reply. Any character that some client takes for a line
//! break gets a visible stand-in, so a file's content cannot forge a tagged line.

use std::ops::Range;

use crate::text::{CR_ENDINGS_NOTICE, NOT_UTF8_NOTICE, Text, has_only_cr_endings, line_tag, split_ending};

/// Characters that are never shown as they are, each with its stand-in.
pub(super) const STAND_INS: [(char, char); 10] = [
    ('\n', '␊'),
    ('\x0b', '␋'),
    ('\x0c', '␌'),
    ('\r', '␍'),
    ('\x1c', '␜'),
    ('\x1d', '␝'),
    ('\x1e', '␞'),
    ('\u{85}', '␤'),
    ('\u{2028}', '␤'),
    ('\u{2029}', '␤'),
];

pub(super) const CUT_OPENING: &str = " [line cut: ";
pub(super) const CUT_CLOSING: &str = " more bytes]";
pub(super) const PAGE_OPENING: &str = "[Reply cut: lines ";
pub(super) const FOOTER_KEYS: [&str; 3] = ["hashline_version: ", "total_lines: ", "file_hash: "];

/// Upper bounds on lengths, for sharing out a budget before the text exists.
const CUT_NOTICE_BYTES: usize = CUT_OPENING.len() + 20 + CUT_CLOSING.len();
pub(super) const PAGE_NOTICE_BYTES: usize = 120;
pub const START_BYTE_NOTICE_BYTES: usize = 85;
const FOOTER_BYTES: usize = 72;

/// Whether all of a line was shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coverage {
    Whole,
    Cut,
}

/// What follows the shown part of a cut line. Content with a line that ends in it is refused.
pub fn cut_notice(omitted_bytes: usize) -> String {
    format!("{CUT_OPENING}{omitted_bytes}{CUT_CLOSING}")
}

/// The line that ends a cut page, without a line ending. Content that holds it is refused.
///
/// `first` is the number of the first line left out, and `last` of the last where that is known.
pub fn page_notice(first: usize, last: Option<usize>) -> String {
    let last = last.map_or_else(|| "the end".to_owned(), |last| last.to_string());
    format!("{PAGE_OPENING}{first} to {last} are left out. Continue with start_line={first}.]")
}

/// The line, with its ending, that says how to read on in the cut line with this `number`.
pub fn start_byte_notice(number: usize, start_byte: usize) -> String {
    format!("[Line {number} goes on. Continue with start_byte={start_byte}.]\n")
}

/// Appends `number:tag|line` and a newline. `line` is whole, with or without its ending.
///
/// At most `limit` bytes follow the bar, or the notice of the cut alone if that is longer. If the line is cut, this
/// gives how many of its bytes are shown.
pub fn push_tagged_line(out: &mut String, number: usize, line: &[u8], limit: usize) -> Option<usize> {
    let line = split_ending(line).0;
    let mut bytes = Vec::new();
    push_tagged(&mut bytes, number, line_tag(line), line, limit);
    out.push_str(&into_string(bytes));
    cut_point(line, limit)
}

pub(super) fn push_tagged(out: &mut Vec<u8>, number: usize, tag: u8, line: &[u8], limit: usize) -> Coverage {
    push_anchor(out, number, tag);
    push_line(out, line, limit)
}

#[inline]
pub(super) fn push_anchor(out: &mut Vec<u8>, number: usize, tag: u8) {
    let hex = |nibble: u8| b"0123456789abcdef"[usize::from(nibble & 0xf)];
    push_decimal(out, number);
    out.extend_from_slice(&[b':', hex(tag >> 4), hex(tag), b'|']);
}

/// How many bytes of `line` are shown within `limit`, or `None` if all are.
#[inline]
pub(super) fn cut_point(line: &[u8], limit: usize) -> Option<usize> {
    let fitting = |limit| push_visible(&mut Vec::new(), line, limit);
    // One byte shows as three at most.
    let is_cut = line.len() > limit / 3 && fitting(limit) < line.len();
    is_cut.then(|| fitting(limit.saturating_sub(CUT_NOTICE_BYTES)))
}

/// Appends a line as [`push_line`] does, but leaves out its start if the cut would hide the match at `match_start`.
///
/// `start_byte` is that of the line.
pub(super) fn push_line_around(
    out: &mut Vec<u8>,
    line: &[u8],
    start_byte: usize,
    match_start: usize,
    limit: usize,
) -> Coverage {
    let context = limit / 4;
    if cut_point(line, limit).is_none_or(|shown| match_start + 2 * context <= shown || match_start <= context) {
        return push_line(out, line, limit);
    }
    // An invalid byte shows as three, so the context is measured as it will be shown.
    let above = line.get(..match_start).unwrap_or(line);
    let mut room = context;
    let fitting = bstr::ByteSlice::char_indices(above).rev().take_while(|&(_, _, character)| {
        let width = if character.is_control() { 3 } else { character.len_utf8() };
        room.checked_sub(width).inspect(|&left| room = left).is_some()
    });
    let skipped = fitting.last().map_or(above.len(), |(start, ..)| start);
    let notice = format!("[line cut: shown from start_byte={}] ", start_byte + skipped);
    out.extend_from_slice(notice.as_bytes());
    push_line(out, line.get(skipped..).unwrap_or_default(), limit.saturating_sub(notice.len()));
    Coverage::Cut
}

/// Appends a line, cut to `limit` bytes, and a newline.
#[inline]
pub(super) fn push_line(out: &mut Vec<u8>, line: &[u8], limit: usize) -> Coverage {
    if line.len() > limit || !is_plain(line) {
        return push_unusual_line(out, line, limit);
    }
    out.extend_from_slice(line);
    out.push(b'\n');
    Coverage::Whole
}

/// One that is long, or has more than printable ASCII. Apart, so that the usual case can be inlined.
#[cold]
fn push_unusual_line(out: &mut Vec<u8>, line: &[u8], limit: usize) -> Coverage {
    let start = out.len();
    let mut coverage = Coverage::Whole;
    if line.len() > limit || push_visible(out, line, limit) < line.len() {
        out.truncate(start);
        let shown = push_visible(out, line, limit.saturating_sub(CUT_NOTICE_BYTES));
        out.extend_from_slice(cut_notice(line.len() - shown).as_bytes());
        coverage = Coverage::Cut;
    }
    out.push(b'\n');
    coverage
}

/// Appends as much of `line` as fits in `limit` bytes, and returns how many of its bytes that was.
fn push_visible(out: &mut Vec<u8>, line: &[u8], limit: usize) -> usize {
    if line.len() <= limit && is_plain(line) {
        out.extend_from_slice(line);
        return line.len();
    }
    let end = out.len().saturating_add(limit);
    for (at, _, character) in bstr::ByteSlice::char_indices(line) {
        let shown = STAND_INS.iter().find(|(hidden, _)| *hidden == character).map_or(character, |&(_, shown)| shown);
        if out.len() + shown.len_utf8() > end {
            return at;
        }
        out.extend_from_slice(shown.encode_utf8(&mut [0; 4]).as_bytes());
    }
    line.len()
}

/// Whether a line is all printable ASCII and tabs.
fn is_plain(line: &[u8]) -> bool {
    // Blocks of a fixed size, tested without an early exit, compile to vector instructions. The last overlaps.
    let plain =
        |bytes: &[u8]| bytes.iter().fold(true, |all, &byte| all & ((byte as i8 >= b' ' as i8) | (byte == b'\t')));
    match line.last_chunk::<16>() {
        Some(last) => plain(last) && line.as_chunks::<16>().0.iter().all(|block| plain(block)),
        None => plain(line),
    }
}

/// `fmt` would take as long as all the rest of a line's rendering.
fn push_decimal(out: &mut Vec<u8>, number: usize) {
    let start = out.len();
    let mut rest = number;
    while rest >= 10 {
        out.push(b'0' + (rest % 10) as u8);
        rest /= 10;
    }
    out.push(b'0' + rest as u8);
    out[start..].reverse();
}

/// Replies are built as bytes and checked once, which is quicker than checking each line.
pub(super) fn into_string(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// The line that says that the file is not UTF-8, or else nothing.
pub(super) fn encoding_notice(text: &Text) -> &'static str {
    if text.needs_encoding() { NOT_UTF8_NOTICE } else { "" }
}

fn endings_notice(text: &Text) -> &'static str {
    if has_only_cr_endings(text.view()) { CR_ENDINGS_NOTICE } else { "" }
}

/// The most that [`footer`] takes.
pub(super) fn footer_bytes(text: &Text) -> usize {
    FOOTER_BYTES + encoding_notice(text).len() + endings_notice(text).len()
}

pub(super) fn footer(text: &Text) -> String {
    let [version, total, hash] = FOOTER_KEYS;
    let notices = [encoding_notice(text), endings_notice(text)].concat();
    format!("{notices}---\n{version}1\n{total}{}\n{hash}{}\n", text.line_count(), text.file_hash())
}

/// The notice, with its newline, for lines that a reply had no room for.
pub(super) fn left_out(lines: Range<usize>) -> String {
    page_notice(lines.start + 1, Some(lines.end)) + "\n"
}

/// Quotes an argument in a message: on one line, and short whatever was sent.
pub(super) fn quote(input: &str) -> String {
    let mut shown = Vec::new();
    let rest = if push_visible(&mut shown, input.as_bytes(), 60) < input.len() { "…" } else { "" };
    format!("\"{}{rest}\"", into_string(shown))
}
