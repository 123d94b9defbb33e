//! Collects tagged lines for a reply within a budget.
//!
//! The text comes out only by recording its lines as shown, so no anchor is handed out that the history does not know.

use std::ops::Range;

use super::anchor::Anchor;
use super::history::{History, Shown};
use super::render::{
    Coverage, PAGE_NOTICE_BYTES, START_BYTE_NOTICE_BYTES, cut_point, footer_bytes, into_string, push_anchor, push_line,
    push_line_around, start_byte_notice,
};
use crate::budget::Budget;
use crate::text::Text;

/// The most that a line takes beside its text: number, tag, newline, and a `...` line before it.
pub(super) const LINE_FRAME_BYTES: usize = 20;

/// Lines shown on either side of a change or of a refused anchor.
const CONTEXT: usize = 2;

pub(super) struct TaggedLines<'a> {
    text: &'a Text,
    room: Budget,
    line_limit: usize,
    out: Vec<u8>,
    /// How many lines of `out` are `...` or a notice.
    untagged_lines: usize,
    shown: Vec<Shown>,
}

impl<'a> TaggedLines<'a> {
    /// A listing within `room`, in which a line longer than `line_limit` is cut.
    pub fn new(text: &'a Text, room: Budget, line_limit: usize) -> Self {
        Self { text, room, line_limit, out: Vec::new(), untagged_lines: 0, shown: Vec::new() }
    }

    /// Allocates once for as many of `lines` as may fit.
    pub fn reserve(&mut self, lines: &Range<usize>) {
        let bytes = self.text.lines(lines.clone()).len() + lines.len().saturating_mul(LINE_FRAME_BYTES);
        self.out.reserve(bytes.min(self.room.bytes) + PAGE_NOTICE_BYTES + footer_bytes(self.text));
        self.shown.reserve(lines.len().min(self.room.lines).min(self.room.bytes));
    }

    /// The line after the last one listed.
    pub fn next_line(&self) -> usize {
        self.shown.last().map_or(0, |shown| shown.line as usize + 1)
    }

    /// Lists a line, cut to `limit` bytes, if there is room. A jump in the numbers is marked with `...`.
    pub fn push_cut(&mut self, line: usize, limit: usize) -> bool {
        let text = self.text;
        self.push_with(line, 0, |out| push_line(out, text.line(line), limit))
    }

    /// The same, but a long line shows the text around `match_start`, which is an offset in it.
    pub fn push_hit(&mut self, line: usize, match_start: usize) -> bool {
        let (text, limit) = (self.text, self.line_limit);
        self.push_with(line, 0, |out| push_line_around(out, text.line(line), text.start_byte(line), match_start, limit))
    }

    /// The same, but below a cut line a notice says how to read the rest. The notice counts towards `limit`.
    #[inline]
    pub fn push_with_continuation(&mut self, line: usize, limit: usize) -> bool {
        let (content, shorter) = (self.text.line(line), limit.saturating_sub(START_BYTE_NOTICE_BYTES));
        let Some(shown) = cut_point(content, limit).and_then(|_| cut_point(content, shorter)) else {
            return self.push_with(line, 0, |out| push_line(out, content, limit));
        };
        let notice = start_byte_notice(line + 1, self.text.start_byte(line) + shown);
        self.push_with(line, 1, |out| {
            let coverage = push_line(out, content, shorter);
            out.extend_from_slice(notice.as_bytes());
            coverage
        })
    }

    /// `write` appends what follows the anchor: the line, and `notice_lines` more.
    #[inline]
    fn push_with(&mut self, line: usize, notice_lines: usize, write: impl FnOnce(&mut Vec<u8>) -> Coverage) -> bool {
        let (Some(tag), Ok(index)) = (self.text.tag(line), u32::try_from(line)) else { return false };
        let before = self.out.len();
        let is_jump = !self.shown.is_empty() && line != self.next_line();
        if is_jump {
            self.out.extend_from_slice(b"...\n");
        }
        push_anchor(&mut self.out, line + 1, tag);
        let coverage = write(&mut self.out);
        let untagged_lines = self.untagged_lines + usize::from(is_jump) + notice_lines;
        if !self.room.holds(Budget { bytes: self.out.len(), lines: self.shown.len() + 1 + untagged_lines }) {
            self.out.truncate(before);
            return false;
        }
        self.untagged_lines = untagged_lines;
        self.shown.push(Shown { line: index, tag, coverage });
        true
    }

    /// Lists the lines of ranges that come in order, each line once. Returns the first that did not fit.
    pub fn push_ranges(&mut self, ranges: impl IntoIterator<Item = Range<usize>>) -> Option<usize> {
        ranges.into_iter().find_map(|range| {
            let fresh = range.start.max(self.next_line())..range.end.min(self.text.line_count());
            fresh.into_iter().find(|&line| !self.push_cut(line, self.line_limit))
        })
    }

    /// Takes back the lines from `line` on.
    pub fn take_back(&mut self, line: usize) {
        while self.shown.pop_if(|shown| shown.line as usize >= line).is_some() {
            self.out.pop();
            self.out.truncate(memchr::memrchr(b'\n', &self.out).map_or(0, |at| at + 1));
            if self.out.ends_with(b"\n...\n") {
                self.out.truncate(self.out.len() - b"...\n".len());
                self.untagged_lines -= 1;
            }
        }
    }

    pub fn finish(self, history: &mut History) -> String {
        history.record_shown(self.shown);
        into_string(self.out)
    }
}

/// Widens lines of the current version by some context.
///
/// Context stops short of a line whose anchor was last shown for another line. Showing it unasked would change the
/// meaning of an anchor that the agent may still be about to use.
pub(super) fn with_context(lines: Range<usize>, text: &Text, history: &History) -> Range<usize> {
    let is_harmless = |&line: &usize| {
        let Some(tag) = text.tag(line) else { return false };
        history.last_to_show(Anchor { line, tag }).is_none_or(|id| history.follow(id, line) == Some(line))
    };
    let above = (0..lines.start).rev().take(CONTEXT).take_while(is_harmless).count();
    let below = (lines.end..).take(CONTEXT).take_while(is_harmless).count();
    lines.start - above..lines.end + below
}
