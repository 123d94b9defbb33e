//! Decides which current line an anchor means.
//!
//! An anchor means the line it was shown for. Where there are two readings, neither is chosen. One that was not shown
//! is taken at face value only with a hash that this server never gave out, as when each call starts a new server.

use std::cell::OnceCell;
use std::ops::Range;

use super::anchor::Anchor;
use super::error::EditProblem;
use super::history::{History, VersionId};
use crate::text::{FileHash, MAX_COMPARED_LINES, Text};

/// How far the number of an anchor that was never shown may be off.
const MAX_SLIP: usize = 3;

/// The line that an anchor means.
#[derive(Debug, Clone, Copy)]
struct ResolvedLine {
    line: usize,
    /// The version in which the anchor was read.
    origin: VersionId,
}

pub(super) struct Resolver<'a> {
    text: &'a Text,
    history: &'a History,
    hash: FileHash,
    /// Whether a reply of this server has held `hash`.
    is_hash_given: bool,
    /// The latest version that has the edit's `file_hash`.
    base: VersionId,
    tag_counts: OnceCell<[usize; 256]>,
}

impl<'a> Resolver<'a> {
    /// `text` is the history's current version. Gives `None` if no remembered version has `hash`.
    pub fn new(text: &'a Text, history: &'a History, hash: FileHash, is_hash_given: bool) -> Option<Self> {
        let base = history.named(hash).next()?;
        Some(Self { text, history, hash, is_hash_given, base, tag_counts: OnceCell::new() })
    }

    pub fn base(&self) -> VersionId {
        self.base
    }

    /// The current lines from `first` to `last`, which may be one anchor. The range is empty if they are out of order.
    pub fn lines(&self, first: Anchor, last: Anchor) -> Result<Range<usize>, EditProblem> {
        let start = self.line(first)?;
        let end = if last == first { start } else { self.line(last)? };
        let lines = start.line..end.line + 1;
        if lines.len() > 1 && !self.history.intact_since(start.origin.min(end.origin), lines.clone()) {
            return Err(EditProblem::RangeChanged(first.to_string(), last.to_string()));
        }
        Ok(lines)
    }

    /// The current lines that an anchor could mean, or the nearest thing to them, for showing in a refusal.
    pub fn candidates(&self, anchor: Anchor) -> Vec<usize> {
        if let Ok(found) = self.line(anchor) {
            return vec![found.line];
        }
        let shown_in = Some(self.base).filter(|&id| self.history.showed(id, anchor));
        let origin = shown_in.or_else(|| self.history.last_to_show(anchor)).unwrap_or(self.base);
        let origins = [origin].into_iter().chain(self.namesake(anchor));
        origins.map(|id| self.history.follow_near(id, anchor.line)).chain(self.at_face_value(anchor)).collect()
    }

    fn line(&self, anchor: Anchor) -> Result<ResolvedLine, EditProblem> {
        let found = self.line_by_base(anchor)?;
        // The hash cannot tell its versions apart, so they must agree.
        self.namesake(anchor).map_or(Ok(()), |id| self.check_agrees(id, anchor, found.line))?;
        Ok(found)
    }

    fn line_by_base(&self, anchor: Anchor) -> Result<ResolvedLine, EditProblem> {
        let Self { history, base, .. } = *self;
        let followed = |origin| match history.follow(origin, anchor.line) {
            Some(line) => Ok(ResolvedLine { line, origin }),
            None => Err(EditProblem::LineLost(anchor.to_string())),
        };
        if history.showed(base, anchor) {
            return followed(base);
        }
        match (history.last_to_show(anchor), self.at_face_value(anchor)) {
            (Some(id), Some(line)) => self.check_agrees(id, anchor, line).map(|()| ResolvedLine { line, origin: base }),
            (Some(id), None) => followed(id),
            (None, _) if self.is_hash_given => Err(EditProblem::NotShown(anchor.to_string())),
            (None, Some(line)) => Ok(ResolvedLine { line, origin: base }),
            (None, None) => match self.slipped(anchor) {
                Some(line) => Ok(ResolvedLine { line, origin: base }),
                None => Err(EditProblem::Mismatch(anchor.to_string())),
            },
        }
    }

    /// Checks that the line for which version `id` showed `anchor` is the current `line`.
    fn check_agrees(&self, id: VersionId, anchor: Anchor, line: usize) -> Result<(), EditProblem> {
        match self.history.follow(id, anchor.line) {
            Some(followed) if followed == line => Ok(()),
            // The line went and came back, with every other byte of the file.
            None if self.history.same_content(id, self.base) => Ok(()),
            moved => Err(EditProblem::TwoMeanings { anchor: anchor.to_string(), moved_to: moved.map(|line| line + 1) }),
        }
    }

    /// The latest version before the base that has the same hash and showed `anchor`.
    fn namesake(&self, anchor: Anchor) -> Option<VersionId> {
        self.history.named(self.hash).skip(1).find(|&id| self.history.showed(id, anchor))
    }

    /// Where the base's line of that number is now, if it has the anchor's tag.
    fn at_face_value(&self, anchor: Anchor) -> Option<usize> {
        self.history.follow(self.base, anchor.line).filter(|&line| self.text.tag(line) == Some(anchor.tag))
    }

    /// A line close by that is the only one in the file with the anchor's tag.
    fn slipped(&self, anchor: Anchor) -> Option<usize> {
        if self.base != self.history.current() || self.text.line_count() > MAX_COMPARED_LINES {
            return None;
        }
        let mut near = anchor.line.saturating_sub(MAX_SLIP)..=anchor.line.saturating_add(MAX_SLIP);
        let line = near.find(|&line| self.text.tag(line) == Some(anchor.tag))?;
        let counts = self.tag_counts.get_or_init(|| {
            let mut counts = [0; 256];
            (0..).map_while(|line| self.text.tag(line)).for_each(|tag| counts[usize::from(tag)] += 1);
            counts
        });
        (counts[usize::from(anchor.tag)] == 1).then_some(line)
    }
}
