//! Reads and search hits as tagged lines.
//!
//! What is returned stays within the budget, and exactly those lines are recorded as shown.

use std::ops::Range;
use std::path::Path;

use super::history::History;
use super::listing::{LINE_FRAME_BYTES, Listing};
use super::memory::Memory;
use super::refusal::{Reason, Refusal};
use super::render::{FOOTER_BYTES, PAGE_NOTICE_BYTES, footer, left_out};
use crate::budget::Budget;
use crate::text::Text;

/// A hit on a longer line is cut, so that one minified file cannot fill a search's reply.
pub(super) const HIT_LINE_BYTES: usize = 400;

/// Which lines of a file to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    /// From `start` to `end`, both included and counted from 1.
    Lines { start: Option<usize>, end: Option<usize> },
    /// The first so many lines.
    Head(usize),
    /// The last so many lines.
    Tail(usize),
}

impl Selection {
    /// The whole file.
    pub const ALL: Self = Self::Lines { start: None, end: None };

    /// The indexes of the selected lines in a file of `total` lines.
    pub fn resolve(self, total: usize) -> Result<Range<usize>, Refusal> {
        match self {
            Self::Head(count) => Ok(0..count.min(total)),
            Self::Tail(count) => Ok(total.saturating_sub(count)..total),
            Self::Lines { start, end } => match (start.unwrap_or(1).max(1), end.unwrap_or(usize::MAX)) {
                (start, end) if end < start => Err(Reason::EndBeforeStart { start, end }.into()),
                (start, _) if start > total.max(1) => Err(Reason::StartPastEnd { start, total }.into()),
                (start, end) => Ok(start - 1..end.min(total)),
            },
        }
    }
}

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
    pub fn read(&self, path: &Path, text: &Text, selection: Selection, budget: Budget) -> Result<String, Refusal> {
        let lines = selection.resolve(text.line_count())?;
        Ok(self.with_current(path, text, |history| page(text, lines, budget, history)))
    }

    /// Appends at most `room` of tagged hits to `out`, and returns how many hits that was.
    pub fn show_hits(&self, path: &Path, text: &Text, hits: Hits<'_>, room: Budget, out: &mut String) -> usize {
        self.with_current(path, text, |history| {
            let mut listing = Listing::new(text, room, HIT_LINE_BYTES);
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
    let room = budget.reserve(FOOTER_BYTES + PAGE_NOTICE_BYTES);
    let longest = room.bytes.saturating_sub(LINE_FRAME_BYTES);
    // A line that no page could hold leaves room for others, unless it alone was asked for.
    let glimpse = if lines.len() == 1 { longest } else { longest / 4 };
    let mut listing = Listing::new(text, room, longest);
    listing.reserve(&lines);
    let stop = lines.clone().find(|&line| {
        let limit = if text.offset(line + 1) - text.offset(line) > longest { glimpse } else { longest };
        !listing.push_cut(line, limit)
    });
    let mut reply = listing.finish(history);
    reply.extend(stop.map(|line| left_out(line..lines.end)));
    reply + &footer(text)
}
