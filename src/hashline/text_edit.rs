//! The text edit: `oldText` gives way to `newText`.
//!
//! Edits apply in order, all or none, and never choose between matches. A line that both texts share keeps its exact
//! bytes, whatever whitespace and ending it was sent with.

use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use serde::Deserialize;

use super::align::{certain_lines, equal_lines};
use super::change::Change;
use super::draft::{Draft, Drafted};
use super::indent::{Reindenter, indent_char, split_indent};
use super::matching::{self, Wanted};
use super::memory::Memory;
use super::pasted::check_content;
use super::refusal::{Reason, Refusal};
use super::runs::Runs;
use crate::text::{EndingFinder, Text, split_ending};

/// How many of several matches a refusal points out.
const LISTED_MATCHES: usize = 10;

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

enum Failure {
    NoMatch,
    SeveralMatches(Vec<Range<usize>>),
    Other(Reason),
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self::Other(reason)
    }
}

impl Memory {
    /// Works out text edits of `text`, the file's current content. A refusal is at most `budget` bytes long.
    pub fn edit_text(&self, path: &Path, text: &Text, edits: &[TextEdit], budget: usize) -> Result<Change, Refusal> {
        let mut so_far: Option<Drafted> = None;
        for (number, edit) in (1..).zip(edits) {
            let view = so_far.as_ref().map_or(text.view(), |drafted| &drafted.view);
            let kept = so_far.as_ref().map(|drafted| &drafted.kept);
            let (reason, places) = match edit.apply(number, view) {
                Ok(next) => {
                    let kept = kept.map(|kept| kept.then(&next.kept)).unwrap_or(next.kept);
                    so_far = Some(Drafted { view: next.view, kept });
                    continue;
                }
                Err(Failure::Other(reason)) => return Err(reason.into()),
                Err(Failure::NoMatch) => {
                    (Reason::NoMatch(number), Vec::from_iter(matching::nearest(text, &edit.old_text)))
                }
                Err(Failure::SeveralMatches(matches)) => several_matches(number, &matches, text, kept),
            };
            return Err(
                self.with_current(path, text, |history| Refusal::showing(reason, places, text, history, budget))
            );
        }
        Ok(Change::from_draft(text, so_far.ok_or(Reason::NothingToDo("edits"))?)?)
    }
}

/// The matches are in the outcome of earlier edits, but those are not written, so lines are given as in `text`.
fn several_matches(
    edit: usize,
    matches: &[Range<usize>],
    text: &Text,
    kept: Option<&Runs>,
) -> (Reason, Vec<Range<usize>>) {
    let line_of = |at| text.line_at(kept.map_or(at, |kept| kept.backward_near(at)));
    let mut lines: Vec<usize> = matches.iter().take(LISTED_MATCHES).map(|found| line_of(found.start)).collect();
    lines.dedup();
    let mut numbers: Vec<String> = lines.iter().map(|line| (line + 1).to_string()).collect();
    numbers.extend((matches.len() > LISTED_MATCHES).then(|| "…".to_owned()));
    let reason = Reason::SeveralMatches { edit, count: matches.len(), lines: numbers.join(", ") };
    (reason, lines.into_iter().map(|line| line..line + 1).collect())
}

impl TextEdit {
    fn apply(&self, number: usize, view: &[u8]) -> Result<Drafted, Failure> {
        if self.old_text.is_empty() {
            return Err(Reason::EmptyOldText(number).into());
        }
        let (old, new) = (self.old_text.replace("\r\n", "\n"), self.new_text.replace("\r\n", "\n"));
        let wanted = if self.replace_all { Wanted::All } else { Wanted::One };
        let exact = matching::exact(view, &old, wanted);
        let is_exact = !exact.is_empty();
        let matches = if is_exact { exact } else { matching::by_lines(view, &old, wanted) };
        match matches.len() {
            0 => return Err(Failure::NoMatch),
            2.. if wanted == Wanted::One => return Err(Failure::SeveralMatches(matches)),
            _ => check_content(&new, old.as_bytes())?,
        }

        let recipe = Recipe::new(&old, &new);
        let file_fill = if is_exact { None } else { indent_char(view) };
        let mut endings = EndingFinder::new(view);
        let mut draft = Draft::new(view);
        let mut pieces = Vec::new();
        for found in matches {
            let matched = view.get(found.clone()).unwrap_or_default();
            let reindenter = (!is_exact).then(|| Reindenter::new(&old, &new, matched, file_fill));
            let ending = endings.at(found.end.saturating_sub(1));
            split_pieces(matched, found.start, &mut pieces);
            draft.keep_to(found.start);
            recipe.write(&pieces, ending, reindenter.as_ref(), &mut draft)?;
            draft.skip_to(found.end);
        }
        let mut drafted = draft.finish()?;
        // A match by lines may pair the newline that ends `oldText` with the end of a file that has none.
        if !is_exact && !view.ends_with(b"\n") {
            drafted.open_last_line();
        }
        Ok(drafted)
    }
}

/// What lies between two line endings of a match, or between one and the match's edge.
#[derive(Clone, Copy, Default)]
struct Piece<'a> {
    start: usize,
    text: &'a [u8],
    ending: &'static [u8],
}

fn split_pieces<'a>(matched: &'a [u8], mut start: usize, pieces: &mut Vec<Piece<'a>>) {
    pieces.clear();
    for line in matched.lines_with_terminator() {
        let (text, ending) = split_ending(line);
        pieces.push(Piece { start, text, ending });
        start += line.len();
    }
}

/// How `newText` is made from the pieces of a match.
struct Recipe<'a> {
    old: Vec<&'a str>,
    steps: Vec<Step<'a>>,
}

/// One piece of `newText`.
struct Step<'a> {
    text: &'a str,
    /// The piece of `oldText` that it repeats, or else the one it stands in for.
    source: usize,
    relation: Relation,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    /// The very same line, whose anchors stay good.
    Same,
    /// Equal text, but among repeats, so that it may be another line.
    Equal,
    New,
}

impl<'a> Recipe<'a> {
    fn new(old: &'a str, new: &'a str) -> Self {
        let (old, new): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
        let mut steps: Vec<_> = new.iter().map(|&text| Step { text, source: 0, relation: Relation::New }).collect();
        let (equal, certain) = (equal_lines(old.iter(), new.iter()), certain_lines(old.iter(), new.iter()));
        for run in equal.iter() {
            for ((line, step), source) in (run.new..).zip(&mut steps[run.new..run.new_end()]).zip(run.old..) {
                step.source = source;
                step.relation = if certain.forward(source) == Some(line) { Relation::Same } else { Relation::Equal };
            }
        }
        for gap in equal.gaps(old.len(), new.len()) {
            for (step, source) in steps[gap.new].iter_mut().zip(gap.old.start..) {
                step.source = source.min(gap.old.end.saturating_sub(1));
            }
        }
        Self { old, steps }
    }

    /// Drafts `newText` for one match. `usual_ending` serves where the match has none to offer.
    fn write(
        &self,
        pieces: &[Piece<'_>],
        usual_ending: &[u8],
        reindenter: Option<&Reindenter<'_>>,
        draft: &mut Draft<'_>,
    ) -> Result<(), Reason> {
        for (number, step) in (1..).zip(&self.steps) {
            let is_last = number == self.steps.len();
            // The empty piece after a final newline is in no line of the match.
            let piece = pieces.get(step.source).copied().unwrap_or_default();
            let ending = if is_last { b"" } else { piece.ending };
            match (step.relation, reindenter) {
                (Relation::Same, _) => {
                    draft.skip_to(piece.start);
                    draft.keep_to(piece.start + piece.text.len() + ending.len());
                }
                (Relation::Equal, _) => draft.push(piece.text)?,
                (Relation::New, None) => draft.push(step.text.as_bytes())?,
                (Relation::New, Some(reindenter)) => draft.push(&self.reindent(step, piece, reindenter))?,
            }
            if !is_last && ending.is_empty() {
                draft.push(usual_ending)?;
            } else if step.relation != Relation::Same {
                draft.push(ending)?;
            }
        }
        Ok(())
    }

    fn reindent(&self, step: &Step<'_>, piece: Piece<'_>, reindenter: &Reindenter<'_>) -> Vec<u8> {
        let (sent, rest) = split_indent(step.text.as_bytes());
        let (old_indent, old_rest) = split_indent(self.old.get(step.source).map_or(b"", |old| old.as_bytes()));
        if rest.is_empty() {
            Vec::new()
        } else if sent == old_indent && !old_rest.is_empty() {
            [split_indent(piece.text).0, rest].concat()
        } else {
            [&reindenter.translate(sent), rest].concat()
        }
    }
}
