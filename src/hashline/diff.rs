//! A change as a unified diff, the way git prints it.
//!
//! Only the lines around the change are compared, and only as many as the budget can show. A diff holds no anchors.

use std::cell::Cell;
use std::ops::Range;

use super::align::equal_lines;
use super::change::Change;
use super::render::{into_string, push_line};
use super::runs::Gap;
use crate::budget::Budget;
use crate::text::Text;

const CONTEXT: usize = 3;

/// A longer change is compared in slices of this many lines, so that the part past the budget costs nothing.
const SLICE_LINES: usize = 2_000;

/// No more lines than this are compared for one diff, which bounds its time whatever the budget.
const MAX_LINES_COMPARED: usize = 400_000;

const CUT_NOTICE: &str = "[The diff is cut here. read_text_file shows the rest of the file.]\n";

impl Change {
    /// The diff under the file name `label`, within `budget`. It is empty if nothing changed.
    pub fn diff(&self, label: &str, budget: Budget) -> String {
        let mut out = DiffWriter { bytes: Vec::new(), lines: 0, room: budget.after(CUT_NOTICE) };
        if self.write_diff(label, &mut out).is_none() && budget.bytes >= CUT_NOTICE.len() {
            out.bytes.extend_from_slice(CUT_NOTICE.as_bytes());
        }
        into_string(out.bytes)
    }

    /// Gives `None` once the room is used up.
    fn write_diff(&self, label: &str, out: &mut DiffWriter) -> Option<()> {
        if self.is_noop() {
            return Some(());
        }
        let compared = Cell::new(0);
        let mut differences = self.differences(&compared).peekable();
        if differences.peek().is_some() {
            let label = label.trim_start_matches('/').as_bytes();
            out.line("--- a/", label)?;
            out.line("+++ b/", label)?;
        }
        while let Some(first) = differences.next() {
            let mut end = first.old.end;
            let mut changed_lines = first.old.len() + first.new.len();
            let mut hunk = vec![first];
            while changed_lines <= out.room.bytes / 2
                && let Some(next) = differences.next_if(|next| next.old.start <= end + 2 * CONTEXT)
            {
                end = next.old.end;
                changed_lines += next.old.len() + next.new.len();
                hunk.push(next);
            }
            self.write_hunk(&hunk, out)?;
        }
        (compared.get() <= MAX_LINES_COMPARED).then_some(())
    }

    fn write_hunk(&self, hunk: &[Gap], out: &mut DiffWriter) -> Option<()> {
        let (first, last) = (hunk.first()?, hunk.last()?);
        let above = CONTEXT.min(first.old.start).min(first.new.start);
        let below = CONTEXT.min(self.before.line_count() - last.old.end);
        let old = first.old.start - above..last.old.end + below;
        let new = first.new.start - above..last.new.end + below;
        out.line(&format!("@@ -{} +{} @@", position(&old), position(&new)), b"")?;

        let mut next = old.start;
        for gap in hunk {
            out.lines(" ", &self.before, next..gap.old.start)?;
            out.lines("-", &self.before, gap.old.clone())?;
            out.lines("+", &self.after, gap.new.clone())?;
            next = gap.old.end;
        }
        out.lines(" ", &self.before, next..old.end)
    }

    /// The lines that really differ. A gap also spans lines that were written again unchanged.
    ///
    /// `compared` counts the lines looked at. The differences end early once it is past the limit.
    fn differences(&self, compared: &Cell<usize>) -> impl Iterator<Item = Gap> {
        let (before, after) = (&self.before, &self.after);
        let gaps = self.gaps().map(move |gap| {
            // A kept line can gain or lose the final newline, which a diff counts as a change.
            let ending_above = |text: &Text, lines: &Range<usize>| lines.start.checked_sub(1).map(|at| text.ending(at));
            let back = usize::from(ending_above(before, &gap.old) != ending_above(after, &gap.new));
            Gap { old: gap.old.start - back..gap.old.end, new: gap.new.start - back..gap.new.end }
        });
        let slices = gaps.chain(self.final_newline_gap()).flat_map(slices).take_while(|slice| {
            compared.set(compared.get() + slice.old.len() + slice.new.len());
            compared.get() <= MAX_LINES_COMPARED
        });
        slices.flat_map(move |Gap { old, new }| {
            let equal = equal_lines(
                old.clone().map(|line| before.lines(line..line + 1)),
                new.clone().map(|line| after.lines(line..line + 1)),
            );
            let shift = |lines: Range<usize>, by: usize| lines.start + by..lines.end + by;
            let gaps = equal.gaps(old.len(), new.len());
            gaps.map(|gap| Gap { old: shift(gap.old, old.start), new: shift(gap.new, new.start) }).collect::<Vec<_>>()
        })
    }

    /// The last line, if it is last on both sides and only its ending came or went.
    fn final_newline_gap(&self) -> Option<Gap> {
        let (old, new) = (self.before.line_count().checked_sub(1)?, self.after.line_count().checked_sub(1)?);
        let differs = self.kept.forward(old) == Some(new) && self.before.ending(old) != self.after.ending(new);
        differs.then(|| Gap { old: old..old + 1, new: new..new + 1 })
    }
}

fn slices(gap: Gap) -> impl Iterator<Item = Gap> {
    let slice = |lines: &Range<usize>, skip: usize| {
        (lines.start + skip).min(lines.end)..(lines.start + skip + SLICE_LINES).min(lines.end)
    };
    let skips = (0..gap.old.len().max(gap.new.len())).step_by(SLICE_LINES);
    skips.map(move |skip| Gap { old: slice(&gap.old, skip), new: slice(&gap.new, skip) })
}

fn position(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        len => format!("{},{len}", lines.start + 1),
    }
}

struct DiffWriter {
    bytes: Vec<u8>,
    lines: usize,
    room: Budget,
}

impl DiffWriter {
    fn line(&mut self, prefix: &str, line: &[u8]) -> Option<()> {
        let before = self.bytes.len();
        self.bytes.extend_from_slice(prefix.as_bytes());
        push_line(&mut self.bytes, line, self.room.bytes / 6);
        self.lines += 1;
        if !self.room.holds(Budget { bytes: self.bytes.len(), lines: self.lines }) {
            self.bytes.truncate(before);
            return None;
        }
        Some(())
    }

    fn lines(&mut self, prefix: &str, text: &Text, lines: Range<usize>) -> Option<()> {
        for line in lines {
            self.line(prefix, text.line(line))?;
            if text.ending(line).is_empty() {
                self.line("\\ No newline at end of file", b"")?;
            }
        }
        Some(())
    }
}
