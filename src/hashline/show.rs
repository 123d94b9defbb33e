//! Reads and search hits as tagged lines.
//!
//! What is returned stays within the budget, and exactly those lines are recorded as shown.

use std::ops::Range;
use std::path::Path;

use super::history::History;
use super::memory::{Memory, Priority};
use super::render::{PAGE_NOTICE_BYTES, footer, footer_bytes, into_string, left_out, push_anchor, push_line_around};
use super::tagged_lines::{LINE_FRAME_BYTES, TaggedLines};
use crate::budget::Budget;
use crate::text::{LineRangeError, LineSelection, Text, line_tag, split_ending};

/// A hit on a longer line is cut, so that one minified file cannot fill a search's reply.
pub(super) const HIT_LINE_BYTES: usize = 400;

/// A line that a search matched.
#[derive(Debug, Clone, Copy)]
pub struct Hit {
    /// Its index, counted from 0.
    pub line: usize,
    /// The offset in the line at which its first match starts.
    pub match_start: usize,
}

/// The lines of one file that a search matched.
#[derive(Debug, Clone, Copy)]
pub struct Hits<'a> {
    /// In ascending order.
    pub lines: &'a [Hit],
    /// How many lines to show above and below each.
    pub before: usize,
    pub after: usize,
}

impl Memory {
    /// A page of tagged lines with its footer, within `budget`.
    pub fn read(
        &self,
        path: &Path,
        text: &Text,
        selection: LineSelection,
        budget: Budget,
    ) -> Result<String, LineRangeError> {
        let lines = selection.resolve(text.line_count())?;
        Ok(self.showing(path, text, Priority::Named, |history| page(text, lines, budget, history)))
    }

    /// Appends at most `room` of tagged hits to `out`, and returns how many hits that was.
    pub fn show_hits(&self, path: &Path, text: &Text, hits: Hits<'_>, room: Budget, out: &mut String) -> usize {
        self.showing(path, text, Priority::Walked, |history| {
            let mut listing = TaggedLines::new(text, room, HIT_LINE_BYTES);
            for (index, hit) in hits.lines.iter().enumerate() {
                let listed = listing.next_line();
                let above = hit.line.saturating_sub(hits.before)..hit.line;
                if listing.push_ranges([above]).is_some() || !listing.push_hit(hit.line, hit.match_start) {
                    // The hit matters more than the lines that led up to it.
                    listing.take_back(listed);
                    listing.push_hit(hit.line, hit.match_start);
                    break;
                }
                let next_hit = hits.lines.get(index + 1).map_or(usize::MAX, |next| next.line);
                let below = hit.line + 1..(hit.line + 1).saturating_add(hits.after).min(next_hit);
                if listing.push_ranges([below]).is_some() {
                    break;
                }
            }
            let fitted = hits.lines.partition_point(|hit| hit.line < listing.next_line());
            out.push_str(&listing.finish(history));
            fitted
        })
    }
}

/// A hit as a tagged line, for a file that is too large to edit. `content` is the line, which starts at `start_byte`.
pub fn tagged_hit(hit: Hit, start_byte: usize, content: &[u8]) -> String {
    let (content, mut out) = (split_ending(content).0, Vec::new());
    push_anchor(&mut out, hit.line + 1, line_tag(content));
    push_line_around(&mut out, content, start_byte, hit.match_start, HIT_LINE_BYTES);
    into_string(out)
}

pub(super) fn page(text: &Text, lines: Range<usize>, budget: Budget, history: &mut History) -> String {
    let room = budget.reserve(footer_bytes(text) + PAGE_NOTICE_BYTES);
    let longest = room.bytes.saturating_sub(LINE_FRAME_BYTES);
    // A line that no page could hold leaves room for others, unless it alone was asked for.
    let glimpse = if lines.len() == 1 { longest } else { longest / 4 };
    let mut listing = TaggedLines::new(text, room, longest);
    listing.reserve(&lines);
    let may_overflow = text.lines(lines.clone()).len() > longest;
    let stop = lines.clone().find(|&line| {
        let limit = if may_overflow && text.offset(line + 1) - text.offset(line) > longest { glimpse } else { longest };
        !listing.push_with_continuation(line, limit)
    });
    let mut reply = listing.finish(history);
    reply.extend(stop.map(|line| left_out(line..lines.end)));
    reply + &footer(text)
}
