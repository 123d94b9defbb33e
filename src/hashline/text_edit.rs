//! The text edit: `oldText` gives way to `newText`.
//!
//! Edits apply in order, all or none, and never choose between matches. Nor do they guess the block that a new line
//! belongs in.

use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use serde::Deserialize;

use super::change::Change;
use super::draft::{Draft, Drafted};
use super::error::{EditError, EditProblem};
use super::indent::{Reindenter, indent_char, starts_inside_indentation};
use super::look_alike::find_look_alike;
use super::matching::{Matches, nearest};
use super::memory::{Memory, Priority};
use super::pasted::check_content;
use super::rewrite::{Rewrite, split_pieces};
use crate::budget::Budget;
use crate::control::{Control, Stopped};
use crate::text::{EndingFinder, MAX_COMPARED_LINES, Text};

/// How many of several matches a refusal points out, and how many it counts.
const LISTED_MATCHES: usize = 10;
const COUNTED_MATCHES: usize = 1000;

/// One replacement as the agent sent it. Both texts are literal.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TextEdit {
    #[schemars(description = "Text to find, without line tags")]
    pub old_text: String,
    #[schemars(description = "Text to put in its place")]
    pub new_text: String,
    /// Replace every match, where otherwise more than one is refused.
    #[serde(default)]
    #[schemars(description = "Replace every match")]
    pub replace_all: bool,
}

/// Why one edit cannot be applied. Ranges are bytes of the view that the edits before it have left.
enum NotApplied {
    NoMatch,
    SeveralMatches(Vec<Range<usize>>),
    /// The refusal shows the lines of this match.
    AtMatch(EditProblem, Range<usize>),
    Other(EditProblem),
}

impl From<EditProblem> for NotApplied {
    fn from(reason: EditProblem) -> Self {
        Self::Other(reason)
    }
}

impl From<Stopped> for NotApplied {
    fn from(stopped: Stopped) -> Self {
        Self::Other(stopped.into())
    }
}

impl Memory {
    /// Works out text edits of `text`, the file's current content. A refusal is within `budget`.
    pub fn edit_text(
        &self,
        path: &Path,
        text: &Text,
        edits: &[TextEdit],
        budget: Budget,
        control: &Control,
    ) -> Result<Change, EditError> {
        let mut so_far: Option<Drafted> = None;
        for (number, edit) in (1..).zip(edits) {
            let view = so_far.as_ref().map_or(text.view(), |drafted| &drafted.view);
            let kept = so_far.as_ref().map(|drafted| &drafted.kept);
            // The earlier edits are not written, so a refusal gives lines as they are in `text`.
            let line_of = |at| text.line_at(kept.map_or(at, |kept| kept.backward_near(at)));
            let (reason, places) = match edit.apply(number, view, text, control) {
                Ok(next) => {
                    let kept = kept.map(|kept| kept.then(&next.kept)).unwrap_or(next.kept);
                    so_far = Some(Drafted { view: next.view, kept });
                    continue;
                }
                Err(NotApplied::Other(reason)) => return Err(reason.into()),
                Err(NotApplied::NoMatch) => no_match(number, &edit.old_text, text),
                Err(NotApplied::SeveralMatches(matches)) => several_matches(number, &matches, line_of),
                Err(NotApplied::AtMatch(reason, found)) => {
                    let lines = line_of(found.start)..line_of(found.end.saturating_sub(1)) + 1;
                    (reason, vec![lines])
                }
            };
            return Err(self.showing(path, text, Priority::Named, |history| {
                EditError::showing(reason, places, text, history, budget)
            }));
        }
        Ok(Change::from_draft(text, so_far.ok_or(EditProblem::NothingToDo("edits"))?, control)?)
    }
}

fn no_match(edit: usize, old_text: &str, text: &Text) -> (EditProblem, Vec<Range<usize>>) {
    match find_look_alike(text.view(), old_text) {
        Some(found) => (EditProblem::LookAlike { edit, differences: found.differences }, vec![found.lines]),
        None => (EditProblem::NoMatch(edit), Vec::from_iter(nearest(text, old_text))),
    }
}

fn several_matches(
    edit: usize,
    matches: &[Range<usize>],
    line_of: impl Fn(usize) -> usize,
) -> (EditProblem, Vec<Range<usize>>) {
    let mut lines: Vec<usize> = matches.iter().take(LISTED_MATCHES).map(|found| line_of(found.start)).collect();
    lines.dedup();
    let mut numbers: Vec<String> = lines.iter().map(|line| (line + 1).to_string()).collect();
    numbers.extend((matches.len() > LISTED_MATCHES).then(|| "…".to_owned()));
    let count =
        if matches.len() > COUNTED_MATCHES { format!("over {COUNTED_MATCHES}") } else { matches.len().to_string() };
    let reason = EditProblem::SeveralMatches { edit, count, lines: numbers.join(", ") };
    (reason, lines.into_iter().map(|line| line..line + 1).collect())
}

impl TextEdit {
    /// Applies the edit to `view`, which is that of `file` after the edits before this one.
    fn apply(&self, number: usize, view: &[u8], file: &Text, control: &Control) -> Result<Drafted, NotApplied> {
        control.check()?;
        let newlines = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let (old_newlines, new_newlines) = (newlines(&self.old_text), newlines(&self.new_text));
        if self.old_text.is_empty() {
            return Err(EditProblem::EmptyOldText(number).into());
        } else if old_newlines.max(new_newlines) > MAX_COMPARED_LINES {
            return Err(EditProblem::TooManyLines(number).into());
        }
        let (old, new) = (self.old_text.replace("\r\n", "\n"), self.new_text.replace("\r\n", "\n"));
        let mut matches = Matches::exact(view, &old, control)?;
        let mut first = matches.find_next()?;
        let is_exact = first.is_some();
        if !is_exact {
            drop(matches);
            matches = Matches::by_lines(view, &old, control)?;
            first = matches.find_next()?;
        }
        control.check()?;
        let first = first.ok_or(NotApplied::NoMatch)?;
        if !self.replace_all {
            expect_no_other(&first, &mut matches)?;
        }
        check_content(&new, old.as_bytes(), file)?;

        let rewrite = Rewrite::new(&old, &new);
        let keeps_every_depth = is_exact || rewrite.keeps_every_depth();
        let file_fill = if is_exact { None } else { indent_char(view) };
        let (mut endings, mut draft) = (EndingFinder::new(view), Draft::new(view, control));
        let (mut pieces, mut next) = (Vec::new(), Some(first));
        while let Some(found) = next {
            let matched = view.get(found.clone()).unwrap_or_default();
            file.check_starts_a_character(view, found.start).map_err(EditProblem::from)?;
            if is_exact && old_newlines != new_newlines && starts_inside_indentation(view, found.clone()) {
                return Err(NotApplied::AtMatch(EditProblem::InsideIndentation(number), found));
            }
            let reindenter = (!is_exact).then(|| Reindenter::new(&old, &new, matched, file_fill));
            if !keeps_every_depth && reindenter.as_ref().is_some_and(|reindenter| !reindenter.is_consistent()) {
                return Err(NotApplied::AtMatch(EditProblem::UnclearIndentation(number), found));
            }
            split_pieces(matched, found.start, &mut pieces);
            draft.keep_to(found.start);
            rewrite.write(&pieces, endings.at(found.end.saturating_sub(1)), reindenter.as_ref(), &mut draft)?;
            draft.skip_to(found.end);
            next = if self.replace_all { matches.find_next()? } else { None };
        }
        let mut drafted = draft.finish()?;
        // A match by lines may pair the newline that ends `oldText` with the end of a file that has none.
        if !is_exact && !view.ends_with_str("\n") {
            drafted.open_last_line();
        }
        Ok(drafted)
    }
}

fn expect_no_other(first: &Range<usize>, matches: &mut Matches<'_>) -> Result<(), NotApplied> {
    let Some(second) = matches.find_overlapping()? else { return Ok(()) };
    let mut all = vec![first.clone(), second];
    while all.len() <= COUNTED_MATCHES
        && let Some(found) = matches.find_next()?
    {
        all.push(found);
    }
    Err(NotApplied::SeveralMatches(all))
}
