//! What the agent is told about a change.
//!
//! Anchors and the hash of the new content come only from a [`Committed`] change. A preview has neither, since they
//! would name a version that never existed.

use std::path::Path;

use super::change::Change;
use super::memory::{Memory, Priority};
use super::render::{PAGE_NOTICE_BYTES, encoding_notice, footer, footer_bytes, left_out};
use super::show::{HIT_LINE_BYTES, page};
use super::tagged_lines::{TaggedLines, with_context};
use crate::budget::Budget;

const UNCHANGED: &str = "The file is unchanged: the new text equals the old.\n";
const REBASED: &str = "Also changed since that file_hash, by other edits:\n";

/// A change that is on disk and remembered. Each method gives one form of reply.
#[derive(Debug, Clone, Copy)]
pub struct Committed<'a> {
    memory: &'a Memory,
    path: &'a Path,
    change: &'a Change,
}

impl Memory {
    /// Records a change as this server's own. Call it once the change is on disk, before the file's next edit.
    pub fn commit<'a>(&'a self, path: &'a Path, change: &'a Change) -> Committed<'a> {
        // Only the form of the reply tells whether the call named this file or walked to it.
        self.with_history(path, Priority::Walked, |history| {
            history.record_edit(&change.before, &change.after, &change.kept)
        });
        self.record_hash_given(change.after.file_hash());
        Committed { memory: self, path, change }
    }
}

impl Committed<'_> {
    /// The reply to an anchored edit: notes, the changed lines in their context, and the footer.
    pub fn tagged_changes(self, budget: Budget) -> String {
        let Self { memory, path, change } = self;
        let text = &change.after;
        let mut reply = change.remarks(budget);
        let reserved = REBASED.len() + 2 * PAGE_NOTICE_BYTES + footer_bytes(text);
        let mut room = budget.after(&reply).reserve(reserved);
        let own: Vec<_> = change.gaps().map(|gap| gap.new).collect();

        memory.showing(path, text, Priority::Named, |history| {
            for (heading, places) in [("", &own), (REBASED, &change.rebased_over)] {
                let Some(last) = places.last() else { continue };
                let mut listing = TaggedLines::new(text, room, room.bytes / 3);
                let stop = listing.push_ranges(places.iter().map(|place| with_context(place.clone(), text, history)));
                let lines = listing.finish(history);
                room = room.after(&lines);
                reply.extend([heading, &lines]);
                reply.extend(stop.filter(|&line| line < last.end).map(|line| left_out(line..last.end)));
            }
        });
        reply + &footer(text)
    }

    /// The reply to a whole write: the file as a read would show it.
    pub fn tagged_file(self, budget: Budget) -> String {
        let text = &self.change.after;
        let notes = self.change.notes(budget);
        let room = budget.after(&notes);
        notes
            + &self
                .memory
                .showing(self.path, text, Priority::Named, |history| page(text, 0..text.line_count(), room, history))
    }

    /// The notes alone, a line each, for a reply that shows nothing of the file.
    pub fn notes(self, budget: Budget) -> String {
        self.mark_named();
        self.change.notes(budget)
    }

    /// The reply to a text edit: the diff, then the new hash.
    pub fn diff(self, label: &str, budget: Budget) -> String {
        self.mark_named();
        let hash = format!("file_hash: {}\n", self.change.after.file_hash());
        self.change.preview(label, budget.after(&hash)) + &hash
    }

    /// Appends at most `room` of changed lines to `out`, tagged and without context. Returns how many changed
    /// lines were left out.
    pub fn append_changed_lines(self, room: Budget, out: &mut String) -> usize {
        let Self { memory, path, change } = self;
        let mut listing = TaggedLines::new(&change.after, room, HIT_LINE_BYTES);
        let stop = listing.push_ranges(change.gaps().map(|gap| gap.new));
        out.push_str(&memory.showing(path, &change.after, Priority::Walked, |history| listing.finish(history)));
        stop.map_or(0, |stop| change.gaps().map(|gap| (gap.new.start.max(stop)..gap.new.end).len()).sum())
    }

    /// Keeps searches from pushing out the file's history.
    fn mark_named(self) {
        self.memory.with_history(self.path, Priority::Named, |_| ());
    }
}

impl Change {
    /// The reply to a dry run: notes and the diff, within `budget`.
    pub fn preview(&self, label: &str, budget: Budget) -> String {
        let remarks = self.remarks(budget) + encoding_notice(&self.after);
        let diff = self.diff(label, budget.after(&remarks));
        remarks + &diff
    }

    /// What goes above the lines of an edit's reply.
    fn remarks(&self, budget: Budget) -> String {
        let unchanged = if self.is_noop() { UNCHANGED } else { "" };
        unchanged.to_owned() + &self.notes(budget.after(unchanged))
    }

    /// The notes that fit in a quarter of `budget`, and a count of the others.
    fn notes(&self, budget: Budget) -> String {
        let mut out = String::new();
        for (given, note) in self.notes.iter().enumerate() {
            if out.len() + note.len() > budget.bytes / 4 || given >= budget.lines / 4 {
                return out + &format!("Notes left out: {}.\n", self.notes.len() - given);
            }
            out.extend(["Note: ", note, "\n"]);
        }
        out
    }
}
