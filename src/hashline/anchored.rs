//! The anchored edit: operations on tagged lines.
//!
//! All anchors refer to the file before the call, and the operations apply together or not at all. Every refusal shows
//! where the anchors now are, so that a retry needs no read.

use std::ops::Range;
use std::path::Path;

use super::change::Change;
use super::draft::Draft;
use super::error::{EditError, EditProblem};
use super::history::History;
use super::memory::{Memory, Priority};
use super::operation::{EditTarget, Operation};
use super::pasted::check_content;
use super::resolve::Resolver;
use crate::budget::Budget;
use crate::control::Control;
use crate::text::{FileHash, Text};

/// What to do if something other than this server has changed the file since the version that an edit names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    Refuse,
    /// Follow the lines through that change.
    Rebase,
}

/// The arguments of an anchored edit.
#[derive(Debug, Clone, Copy)]
pub struct AnchoredEdit<'a> {
    pub file_hash: FileHash,
    pub operations: &'a [Operation],
    pub on_conflict: OnConflict,
}

/// An operation that has found its place in the current version.
struct Placed<'a> {
    number: usize,
    /// The lines that go; empty for an insertion.
    lines: Range<usize>,
    /// The line whose ending new lines take.
    neighbour: usize,
    content: Option<&'a str>,
}

impl Memory {
    /// Works out an anchored edit of `text`, the file's current content. A refusal is within `budget`.
    pub fn edit(
        &self,
        path: &Path,
        text: &Text,
        edit: AnchoredEdit<'_>,
        budget: Budget,
        control: &Control,
    ) -> Result<Change, EditError> {
        self.with_history(path, Priority::Named, |history| {
            history.observe(text);
            let is_hash_given = self.has_given(edit.file_hash);
            edit.apply(text, history, is_hash_given, control).map_err(|reason| match reason {
                EditProblem::Stopped(_) => reason.into(),
                _ => {
                    self.record_hash_given(text.file_hash());
                    edit.refuse(reason, text, history, budget, control)
                }
            })
        })
    }
}

impl AnchoredEdit<'_> {
    fn apply(
        &self,
        text: &Text,
        history: &History,
        is_hash_given: bool,
        control: &Control,
    ) -> Result<Change, EditProblem> {
        if self.operations.is_empty() {
            return Err(EditProblem::NothingToDo("operations"));
        }
        let resolver =
            Resolver::new(text, history, self.file_hash, is_hash_given).ok_or(EditProblem::UnknownVersion)?;
        let rebasing = history.changed_outside_since(resolver.base());
        if rebasing && self.on_conflict == OnConflict::Refuse {
            return Err(EditProblem::Conflict);
        }

        let mut notes = Vec::new();
        let mut placed = Vec::with_capacity(self.operations.len());
        for (number, operation) in (1..).zip(self.operations) {
            control.check()?;
            placed.push(place(operation, number, text, &resolver, &mut notes)?);
        }
        // The sort is stable, so insertions at one place keep their order, ahead of a range that starts there.
        placed.sort_by_key(|operation| (operation.lines.start, operation.lines.end));
        if let Some([a, b]) = placed.array_windows().find(|[a, b]| b.lines.start < a.lines.end) {
            return Err(EditProblem::Overlap(a.number.min(b.number), a.number.max(b.number)));
        }
        check_cut_lines(&placed, history)?;

        let mut change = build(text, &placed, control)?;
        notes.extend(placed.iter().filter_map(|operation| operation.echo(text, &change)));
        change.notes = notes;
        if rebasing {
            let moved = |line| change.kept.forward_near(line).min(change.after.line_count());
            let places = history.changed_since(resolver.base());
            change.rebased_over = places.into_iter().map(|lines| moved(lines.start)..moved(lines.end)).collect();
        }
        Ok(change)
    }

    fn refuse(
        &self,
        reason: EditProblem,
        text: &Text,
        history: &mut History,
        budget: Budget,
        control: &Control,
    ) -> EditError {
        // To pick the lines to show, anchors may be taken at face value.
        let resolver =
            [self.file_hash, text.file_hash()].into_iter().find_map(|hash| Resolver::new(text, history, hash, false));
        let mut places = Vec::new();
        for operation in self.operations.iter().take_while(|_| control.check().is_ok()) {
            let candidates = |anchor| resolver.iter().flat_map(move |resolver| resolver.candidates(anchor));
            let lines: Vec<usize> = operation.anchors().flat_map(candidates).collect();
            places.extend(lines.iter().map(|&line| line..line + 1));
            // What happened inside a range decides whether the agent still wants to replace it.
            if let (EditProblem::RangeChanged(from, to), &[first, last]) = (&reason, lines.as_slice())
                && operation.anchors().map(|anchor| anchor.to_string()).eq([from.as_str(), to.as_str()])
            {
                places.push(first..last);
            }
        }
        if let EditProblem::TwoMeanings { anchor, .. } = &reason {
            // Otherwise the retry, which can only name the same hash, would be refused again.
            let mut anchors = self.operations.iter().flat_map(Operation::anchors);
            if let Some(anchor) = anchors.find(|candidate| candidate.to_string() == *anchor) {
                history.withdraw_from_namesakes(self.file_hash, anchor);
            }
        }
        EditError::showing(reason, places, text, history, budget)
    }
}

fn place<'a>(
    operation: &'a Operation,
    number: usize,
    text: &Text,
    resolver: &Resolver<'_>,
    notes: &mut Vec<String>,
) -> Result<Placed<'a>, EditProblem> {
    let (target, content) = operation.check(number)?;
    let mut find = |first, last| {
        let lines = resolver.lines(first, last)?;
        let moved = [(first, lines.start), (last, lines.end - 1)].into_iter().find(|(at, line)| at.line != *line);
        notes.extend(moved.map(|(anchor, line)| format!("Anchor {anchor} had moved to line {}.", line + 1)));
        Ok::<_, EditProblem>(lines)
    };
    let (lines, neighbour) = match target {
        EditTarget::Start => (0..0, 0),
        EditTarget::End => (text.line_count()..text.line_count(), text.line_count()),
        EditTarget::Before(anchor) => find(anchor, anchor).map(|line| (line.start..line.start, line.start))?,
        EditTarget::After(anchor) => find(anchor, anchor).map(|line| (line.end..line.end, line.start))?,
        EditTarget::Lines(first, last) => match find(first, last)? {
            lines if lines.is_empty() => {
                let problem = "has its end_anchor before its anchor. Swap them";
                return Err(EditProblem::InvalidOperation { operation: number, problem });
            }
            lines => (lines.clone(), lines.start),
        },
    };
    content.map_or(Ok(()), |content| check_content(content, text.lines(lines.clone()), text))?;
    Ok(Placed { number, lines, neighbour, content })
}

/// `placed` is in order and free of overlaps.
fn check_cut_lines(placed: &[Placed<'_>], history: &History) -> Result<(), EditProblem> {
    let is_replaced = |line: usize| {
        let operation = placed.get(placed.partition_point(|operation| operation.lines.end <= line));
        operation.is_some_and(|operation| operation.content.is_some() && operation.lines.contains(&line))
    };
    let cut = history.lines_shown_cut().find(|&line| is_replaced(line) && history.only_shown_cut(line));
    cut.map_or(Ok(()), |line| Err(EditProblem::CutLine(line + 1)))
}

fn build(text: &Text, placed: &[Placed<'_>], control: &Control) -> Result<Change, EditProblem> {
    let mut draft = Draft::new(text.view(), control);
    for Placed { lines, neighbour, content, .. } in placed {
        draft.keep_to(text.offset(lines.start));
        draft.skip_to(text.offset(lines.end));
        for (nth, line) in content.iter().flat_map(|content| new_lines(content)).enumerate() {
            // Line by line, a replacement takes the endings of the lines it replaces.
            let ending = text.ending_near(neighbour + nth.min(lines.len().saturating_sub(1)));
            draft.close_line(ending)?;
            draft.push(line.as_bytes())?;
            draft.push(ending)?;
        }
    }
    let mut drafted = draft.finish()?;
    if text.view().last().is_some_and(|&byte| byte != b'\n') {
        drafted.open_last_line();
    }
    Change::from_draft(text, drafted, control)
}

fn new_lines(content: &str) -> impl DoubleEndedIterator<Item = &str> {
    content.lines().chain(content.is_empty().then_some(""))
}

impl Placed<'_> {
    /// A note if a replacement repeats the line just outside its range, the usual sign of a range one line short.
    fn echo(&self, text: &Text, change: &Change) -> Option<String> {
        let content = self.content.filter(|_| !self.lines.is_empty())?;
        let edges = [
            (new_lines(content).next(), self.lines.start, self.lines.start.checked_sub(1), "starts"),
            (new_lines(content).next_back(), self.lines.end - 1, Some(self.lines.end), "ends"),
        ];
        edges.into_iter().find_map(|(new, inside, outside, edge)| {
            let (new, outside) = (new?.as_bytes().trim_ascii_end(), outside?);
            let equals = |line| text.line(line).trim_ascii_end() == new;
            let now = change.kept.forward(outside).filter(|_| !new.is_empty() && equals(outside) && !equals(inside))?;
            Some(format!("Operation {} {edge} with a repeat of line {}, just outside its range.", self.number, now + 1))
        })
    }
}
