//! The arguments that choose which lines of a file to read.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Failure;
use crate::text::LineSelection;

#[derive(Deserialize, JsonSchema)]
pub(super) struct LineRange {
    /// First line, from 1
    start_line: Option<usize>,
    /// Last line, inclusive
    end_line: Option<usize>,
    /// Go on inside a cut line
    start_byte: Option<usize>,
    /// How many lines to read. Other agents' tools pair it with `offset`, which is an alias of `start_line`.
    #[schemars(extend("x-unlisted" = true))]
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct HeadOrTail {
    /// Only the first N lines
    head: Option<usize>,
    /// Only the last N lines
    tail: Option<usize>,
}

impl LineRange {
    /// It outranks the other ways to choose lines. 0 counts as absent, since some models fill in every field.
    pub fn start_byte(&self) -> Option<usize> {
        self.start_byte.filter(|&offset| offset > 0)
    }

    fn last_line(&self) -> Result<Option<usize>, Failure> {
        match (self.end_line.filter(|&line| line > 0), self.limit) {
            (end, None) => Ok(end),
            (Some(_), Some(_)) => Err(Failure::Failed("Give only one of end_line and limit.".into())),
            (None, Some(0)) => Err(Failure::Failed("`limit` must be 1 or more.".into())),
            (None, Some(limit)) => {
                let skipped = self.start_line.unwrap_or(1).saturating_sub(1);
                Ok(Some(skipped.saturating_add(limit)))
            }
        }
    }
}

pub(super) fn selection(range: &LineRange, head_or_tail: &HeadOrTail) -> Result<LineSelection, Failure> {
    let (HeadOrTail { head, tail }, start, end) = (head_or_tail, range.start_line, range.last_line()?);
    // Beside another way to choose lines, a 0 is only a field that the model has filled in.
    let is_alone = [*head, *tail, start.or(end)].iter().flatten().count() == 1;
    let [head, tail] = [head, tail].map(|lines| lines.filter(|&lines| lines > 0 || is_alone));
    let start = start.filter(|&line| line > 0 || is_alone);
    match (head, tail, start, end) {
        (None, None, start, end) => Ok(LineSelection::Lines { start, end }),
        (Some(lines), None, None, None) => Ok(LineSelection::Head(lines)),
        (None, Some(lines), None, None) => Ok(LineSelection::Tail(lines)),
        _ => Err(Failure::Failed("Give only one of head, tail, and start_line with end_line.".into())),
    }
}
