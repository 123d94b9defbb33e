//! Reads and search hits as tagged lines.
//!
//! What is returned stays within the budget, and exactly those lines are recorded as shown.

use std::ops::Range;
use std::path::Path;

use super::history::History;
use super::memory::{Memory, Priority};
use super::render::{PAGE_NOTICE_BYTES, footer, footer_bytes, left_out};
use super::tagged_lines::{LINE_FRAME_BYTES, TaggedLines};
use crate::budget::Budget;
use crate::text::{LineRangeError, LineSelection, Text};

/// A hit on a longer line is cut, so that one minified file cannot fill a search's reply.
pub(super) const HIT_LINE_BYTES: usize = 400;

/// The lines of one file that a search matched.
#[derive(Debug, Clone, Copy)]
pub struct Hits<'a> {
    /// Line indexes, counted from 0, in ascending order.
    pub lines: &'a [usize],
    /// How many lines to show on either side of each.
    pub context: usize,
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
            for &hit in hits.lines {
                let listed = listing.next_line();
                let around = hit.saturating_sub(hits.context)..hit.saturating_add(hits.context).saturating_add(1);
                let Some(stop) = listing.push_ranges([around]) else { continue };
                if stop <= hit {
                    // The hit matters more than the lines that led up to it.
                    listing.take_back(listed);
                    listing.push_cut(hit, HIT_LINE_BYTES);
                }
                break;
            }
            let fitted = hits.lines.partition_point(|&hit| hit < listing.next_line());
            out.push_str(&listing.finish(history));
            fitted
        })
    }
}

pub(super) fn page(text: &Text, lines: Range<usize>, budget: Budget, history: &mut History) -> String {
    let room = budget.reserve(footer_bytes(text) + PAGE_NOTICE_BYTES);
    let longest = room.bytes.saturating_sub(LINE_FRAME_BYTES);
    // A line that no page could hold leaves room for others, unless it alone was asked for.
    let glimpse = if lines.len() == 1 { longest } else { longest / 4 };
    let mut listing = TaggedLines::new(text, room, longest);
    listing.reserve(&lines);
    let stop = lines.clone().find(|&line| {
        let limit = if text.offset(line + 1) - text.offset(line) > longest { glimpse } else { longest };
        !listing.push_cut(line, limit)
    });
    let mut reply = listing.finish(history);
    reply.extend(stop.map(|line| left_out(line..lines.end)));
    reply + &footer(text)
}
