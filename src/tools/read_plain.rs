//! Reads part of a file as plain text, and says how to go on where the reply is cut.

use super::reply::NOTICE_BYTES;
use super::{Call, Failure};
use crate::authz::{Permitted, may};
use crate::budget::Budget;
use crate::text::{self, Encoding, LineRangeError, LineSelection, NOT_UTF8_NOTICE, Window, WindowSpan};
use crate::{fs, hashline};

/// The part of a file that holds the selected lines.
pub(super) fn span_of(selection: LineSelection) -> Result<WindowSpan, LineRangeError> {
    Ok(match selection {
        LineSelection::Tail(lines) => WindowSpan::Last(lines),
        LineSelection::Head(take) => WindowSpan::Lines { skip: 0, take },
        LineSelection::Lines { .. } => {
            let lines = selection.resolve(usize::MAX)?;
            WindowSpan::Lines { skip: lines.start, take: lines.len() }
        }
    })
}

/// `most` bounds the text alone, and `budget` the text with any notice.
pub(super) fn plain(
    call: &Call<'_>,
    file: &Permitted<may::Read>,
    encoding: Option<Encoding>,
    span: WindowSpan,
    budget: Budget,
    most: Option<usize>,
) -> Result<String, Failure> {
    let (opened, size) = fs::open(file)?;
    let limit = budget.at_most(most.unwrap_or(usize::MAX));
    let window = text::window(&opened, size, encoding, span, limit.bytes, call.session.control)
        .map_err(fs::failing("read", &file.shown()))?;
    match span {
        WindowSpan::Lines { skip: skip @ 1.., .. } if window.bytes.is_empty() => {
            return Err(LineRangeError::StartPastEnd { start: skip + 1, total: window.skipped }.into());
        }
        WindowSpan::FromByte { offset, .. } if window.bytes.is_empty() => {
            let end = window.offset;
            return Err(Failure::Failed(format!("start_byte {offset} is past the text, which ends at {end}.")));
        }
        _ => {}
    }
    let notice = if window.needs_encoding { NOT_UTF8_NOTICE } else { "" };
    let budget = budget.after(notice);
    let mut text = fitted(window, span, budget.at_most(limit.bytes), budget);
    text.insert_str(0, notice);
    Ok(text)
}

/// The text of a window within `limit`, and with the notices of any cut within `budget`.
fn fitted(mut window: Window, span: WindowSpan, limit: Budget, budget: Budget) -> String {
    // Valid text, which is the usual case, becomes the reply without a copy.
    let (mut text, invalid) = match String::from_utf8(std::mem::take(&mut window.bytes)) {
        Ok(text) => (text, None),
        Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), Some(error.into_bytes())),
    };
    if !window.is_cut && limit.holds(Budget::taken_by(&text)) {
        return text;
    }
    let room = budget.reserve(NOTICE_BYTES).at_most(limit.bytes);
    let (WindowSpan::Lines { take, .. } | WindowSpan::FromByte { take, .. }) = span else {
        return cut_tail(&text, room);
    };
    if let Some(newline) = room.start_of(&text).rfind('\n') {
        text.truncate(newline + 1);
    } else {
        let bytes = invalid.as_deref().unwrap_or(text.as_bytes());
        let line_length = window.long_line.or(memchr::memchr(b'\n', bytes)).unwrap_or(bytes.len());
        // At least one character, so that following the notices always gets further.
        let room = budget.reserve(NOTICE_BYTES + hashline::START_BYTE_NOTICE_BYTES).at_most(limit.bytes);
        let kept = room.start_of(&text).len().max(text.ceil_char_boundary(1));
        let shown = length_before_replacing(bytes, kept);
        text.truncate(kept);
        if shown < line_length {
            text += &format!("{}\n", hashline::cut_notice(line_length - shown));
            text += &hashline::start_byte_notice(window.skipped + 1, window.offset + shown);
        } else if !text.ends_with('\n') {
            text.push('\n');
        }
        return text + &later_lines(&window, 1, take);
    }
    let shown_lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
    text + &later_lines(&window, shown_lines, take)
}

/// The notice for the lines that follow the `shown` ones, if there are any among the `wanted`.
fn later_lines(window: &Window, shown: usize, wanted: usize) -> String {
    if shown >= wanted || !window.has_second_line {
        return String::new();
    }
    let last = window.skipped.checked_add(wanted).filter(|last| *last < usize::MAX);
    hashline::page_notice(window.skipped + shown + 1, last)
}

fn cut_tail(text: &str, room: Budget) -> String {
    let end = room.end_of(text);
    let (end, what) = match end.split_once('\n') {
        Some((_, whole)) if !whole.is_empty() => (whole, "earlier lines are"),
        _ => (end.trim_start_matches('\u{fffd}'), "the start of the last line is"),
    };
    format!("[Reply cut: {what} left out. read_text_file with the same tail gives line numbers to continue by.]\n{end}")
}

/// How many of `bytes` give the first `length` bytes of their text, in which each invalid sequence became U+FFFD.
fn length_before_replacing(bytes: &[u8], mut length: usize) -> usize {
    let mut original = 0;
    for chunk in bytes.utf8_chunks() {
        if length <= chunk.valid().len() {
            break;
        }
        original += chunk.valid().len() + chunk.invalid().len();
        length = length.saturating_sub(chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8());
    }
    original + length
}
