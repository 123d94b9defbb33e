//! The outcome of any kind of edit: the new bytes, and which lines are still the same lines.
//!
//! A change is only a value. The server knows nothing of it until it is committed.

use std::ops::Range;

use super::align::certain_lines;
use super::draft::Drafted;
use super::pasted::check_content;
use super::refusal::{Reason, Refusal};
use super::runs::{Gap, Run, Runs};
use crate::text::{MAX_COMPARED_LINES, Text};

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
    /// Makes `content` the whole file, exactly as given. `before` is `None` for a new file.
    pub fn overwrite(before: Option<&Text>, content: String) -> Result<Self, Refusal> {
        let before = before.cloned().unwrap_or_else(|| Text::new(Vec::new()));
        check_content(&content, before.view())?;
        Ok(Self::by_comparing(before, Text::new(content.into_bytes())))
    }

    /// The content to write.
    pub fn after(&self) -> &Text {
        &self.after
    }

    /// Whether the file would stay exactly as it is.
    pub fn is_noop(&self) -> bool {
        self.before.bytes() == self.after.bytes()
    }

    pub(super) fn from_draft(before: &Text, drafted: Drafted) -> Result<Self, Reason> {
        let drafted_len = drafted.view.len();
        let after = Text::new(before.encoding().encode(drafted.view).ok_or(Reason::SplitCharacter)?);
        // The draft's offsets are void if it reads back differently, as when it now starts with a byte order mark.
        if after.encoding() != before.encoding() || after.view().len() != drafted_len {
            return Ok(Self::by_comparing(before.clone(), after));
        }
        let kept = drafted.kept.iter().map(|bytes| lines_within(bytes, before, &after)).collect();
        Ok(Self::new(before.clone(), after, kept))
    }

    /// The places where lines were removed, added or changed.
    pub(super) fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.kept.gaps(self.before.line_count(), self.after.line_count())
    }

    /// The change from one whole content to another.
    pub fn by_comparing(before: Text, after: Text) -> Self {
        let (old, new) = (before.line_count(), after.line_count());
        let kept = if old.min(new) == 0 || old.max(new) > MAX_COMPARED_LINES {
            Runs::default()
        } else {
            certain_lines((0..old).map(|line| before.line(line)), (0..new).map(|line| after.line(line)))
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
