//! The outcome of any kind of edit: the new bytes, and which lines are still the same lines.
//!
//! A change is only a value. The server knows nothing of it until it is committed.

use std::ops::Range;

use super::align::certain_lines;
use super::draft::Drafted;
use super::error::{EditError, EditProblem};
use super::pasted::check_content;
use super::runs::{Gap, Run, Runs};
use crate::control::{Control, PeriodicCheck};
use crate::text::Text;

/// An edit that is ready to be written.
#[derive(Debug)]
pub struct Change {
    pub(super) before: Text,
    pub(super) after: Text,
    /// The lines of `before` that are in `after`.
    pub(super) kept: Runs,
    /// What the agent should know about how its edit was understood, a sentence each.
    pub(super) notes: Vec<String>,
    /// The places in `after` that others had changed since the version that the edit named.
    pub(super) rebased_over: Vec<Range<usize>>,
}

impl Change {
    /// Makes `content` the whole file. `before` is empty for a new file, and carries the encoding that the call names.
    pub fn overwrite(before: &Text, content: String, control: &Control) -> Result<Self, EditError> {
        check_content(&content, before.view(), before)?;
        let after = before.rewritten(content, control).map_err(EditProblem::from)?;
        Ok(Self::by_comparing(before.clone(), after))
    }

    /// Puts a sentence at the top of the reply.
    pub fn add_note(&mut self, note: String) {
        self.notes.insert(0, note);
    }

    /// The content to write.
    pub fn after(&self) -> &Text {
        &self.after
    }

    /// Whether the file would stay exactly as it is.
    pub fn is_noop(&self) -> bool {
        self.before.bytes() == self.after.bytes()
    }

    pub(super) fn from_draft(before: &Text, drafted: Drafted, control: &Control) -> Result<Self, EditProblem> {
        let drafted_len = drafted.view.len();
        let after = before.edited(drafted.view, control)?;
        // The draft's offsets are void if it reads back differently, as when it now starts with a byte order mark.
        if after.format() != before.format() || after.view().len() != drafted_len {
            return Ok(Self::by_comparing(before.clone(), after));
        }
        let (mut kept, mut check) = (Runs::default(), PeriodicCheck::new(control));
        for bytes in drafted.kept.iter() {
            check.step()?;
            kept.push(lines_within(bytes, before, &after));
        }
        Ok(Self::new(before.clone(), after, kept))
    }

    /// The places where lines were removed, added or changed.
    pub(super) fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.kept.gaps(self.before.line_count(), self.after.line_count())
    }

    /// The change from one whole content to another.
    pub fn by_comparing(before: Text, after: Text) -> Self {
        let kept = match (before.hashes().fingerprints.as_deref(), after.hashes().fingerprints.as_deref()) {
            (Some(old @ [_, ..]), Some(new @ [_, ..])) => certain_lines(old, new),
            _ => Runs::default(),
        };
        Self::new(before, after, kept)
    }

    fn new(before: Text, after: Text, kept: Runs) -> Self {
        Self { before, after, kept, notes: Vec::new(), rebased_over: Vec::new() }
    }
}

/// The lines whose text lies in a run of kept bytes and is still a line by itself.
fn lines_within(bytes: Run, before: &Text, after: &Text) -> Run {
    let (mut old, mut new) = (before.line_at(bytes.old), after.line_at(bytes.new));
    if before.offset(old) != bytes.old || after.offset(new) != bytes.new {
        (old, new) = (old + 1, new + 1);
    }
    let Some(mut len) = before.line_at(bytes.old_end() - 1).checked_sub(old) else { return Run { old, new, len: 0 } };

    // The run may stop within its last line. That line survives if only its ending is missing, and is the same again
    // or came or went at the end of the file.
    let (last_old, last_new) = (old + len, new + len);
    let text_len = before.line(last_old).len();
    let is_whole = before.offset(last_old) + text_len <= bytes.old_end() && after.line(last_new).len() == text_len;
    let (was, is) = (before.ending(last_old), after.ending(last_new));
    if is_whole && (was == is || was.is_empty() || is.is_empty()) {
        len += 1;
    }
    Run { old, new, len }
}
