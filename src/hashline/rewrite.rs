//! Writes `newText` in place of one match of `oldText`, line by line.
//!
//! A line that both texts share keeps its exact bytes, whatever whitespace and ending it was sent with.

use bstr::ByteSlice;

use super::align::{certain_lines, equal_lines};
use super::draft::Draft;
use super::error::EditProblem;
use super::indent::{Reindenter, split_indent};
use crate::text::{Fingerprint, split_ending};

/// What lies between two line endings of a match, or between one and the match's edge.
#[derive(Clone, Copy, Default)]
pub(super) struct Piece<'a> {
    start: usize,
    text: &'a [u8],
    ending: &'static [u8],
}

pub(super) fn split_pieces<'a>(matched: &'a [u8], mut start: usize, pieces: &mut Vec<Piece<'a>>) {
    pieces.clear();
    for line in matched.lines_with_terminator() {
        let (text, ending) = split_ending(line);
        pieces.push(Piece { start, text, ending });
        start += line.len();
    }
}

/// How `newText` is made from the pieces of a match.
pub(super) struct Rewrite<'a> {
    old: Vec<&'a str>,
    steps: Vec<NewPiece<'a>>,
}

/// One piece of `newText`.
struct NewPiece<'a> {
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

impl<'a> Rewrite<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let (old, new): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
        let mut steps: Vec<_> = new.iter().map(|&text| NewPiece { text, source: 0, relation: Relation::New }).collect();
        let fingerprints = |lines: &[&str]| Vec::from_iter(lines.iter().map(|line| Fingerprint::of(line.as_bytes())));
        let (equal, certain) =
            (equal_lines(old.iter(), new.iter()), certain_lines(&fingerprints(&old), &fingerprints(&new)));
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

    /// Whether each new line stands in for one old line of the same indentation, so that its depth is that line's.
    pub fn keeps_every_depth(&self) -> bool {
        let mut sources = foldhash::HashSet::default();
        self.steps
            .iter()
            .filter(|step| !step.text.trim_ascii().is_empty())
            .all(|step| sources.insert(step.source) && self.has_indent_of_source(step))
    }

    /// Drafts `newText` for one match. `usual_ending` serves where the match has none to offer.
    pub fn write(
        &self,
        pieces: &[Piece<'_>],
        usual_ending: &[u8],
        reindenter: Option<&Reindenter<'_>>,
        draft: &mut Draft<'_>,
    ) -> Result<(), EditProblem> {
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
                (Relation::New, Some(reindenter)) => {
                    draft.push(&self.reindent(step, number == 1, piece, reindenter))?
                }
            }
            if !is_last && ending.is_empty() {
                draft.push(usual_ending)?;
            } else if step.relation != Relation::Same {
                draft.push(ending)?;
            }
        }
        Ok(())
    }

    fn reindent(&self, step: &NewPiece<'_>, is_first: bool, piece: Piece<'_>, reindenter: &Reindenter<'_>) -> Vec<u8> {
        let (sent, rest) = split_indent(step.text.as_bytes());
        if rest.is_empty() {
            return Vec::new();
        }
        let indent = match reindenter.omitted_indent() {
            Some(omitted) if is_first && sent.is_empty() => omitted.to_vec(),
            Some(_) if step.source == 0 => reindenter.translate(sent),
            _ if self.has_indent_of_source(step) => split_indent(piece.text).0.to_vec(),
            _ => reindenter.translate(sent),
        };
        [&indent, rest].concat()
    }

    fn has_indent_of_source(&self, step: &NewPiece<'_>) -> bool {
        let (indent, rest) = split_indent(self.old.get(step.source).map_or(b"", |old| old.as_bytes()));
        !rest.is_empty() && indent == split_indent(step.text.as_bytes()).0
    }
}
