//! The operations of an anchored edit, as sent and as checked.
//!
//! A checked operation has a meaning for any file: no argument of it is missing, and none is silently dropped.

use serde::Deserialize;

use super::anchor::Anchor;
use super::error::EditProblem;
use super::render::quote;

/// What an operation does at its anchor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OpType {
    Replace,
    InsertAfter,
    InsertBefore,
    Delete,
}

/// One operation as the agent sent it.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    #[schemars(description = "What to do")]
    pub op_type: OpType,
    /// A line as shown, such as `12:af`, or `start` or `end` for an insertion.
    #[schemars(description = "Such as `12:af`; an insert also takes `start` or `end`")]
    pub anchor: String,
    /// The last line of a range to replace or delete.
    #[schemars(description = "Last line of a range, inclusive")]
    pub end_anchor: Option<String>,
    /// The new lines. A final newline ends the last of them and adds no other.
    #[schemars(description = "The new lines, without tags")]
    pub content: Option<String>,
}

/// Where a checked operation applies.
#[derive(Debug, Clone, Copy)]
pub(super) enum EditTarget {
    Start,
    End,
    Before(Anchor),
    After(Anchor),
    Lines(Anchor, Anchor),
}

impl Operation {
    /// Checks the operation, which is the `number`th of its edit. Gives its target and, unless it deletes, its content.
    pub(super) fn check(&self, number: usize) -> Result<(EditTarget, Option<&str>), EditProblem> {
        let invalid = |problem| Err(EditProblem::InvalidOperation { operation: number, problem });
        let parse = |anchor: &str| Anchor::parse(anchor).ok_or_else(|| EditProblem::InvalidAnchor(quote(anchor)));
        let first = self.anchor.trim();
        // Some models fill in every field, with an empty string for those they do not need.
        let last = self.end_anchor.as_deref().map(str::trim).filter(|last| !last.is_empty()).unwrap_or(first);

        let target = match (self.op_type, first) {
            (OpType::Replace | OpType::Delete, _) => EditTarget::Lines(parse(first)?, parse(last)?),
            _ if last != first => return invalid("inserts, so it takes no end_anchor"),
            (_, "start") => EditTarget::Start,
            (_, "end") => EditTarget::End,
            (OpType::InsertBefore, _) => EditTarget::Before(parse(first)?),
            (OpType::InsertAfter, _) => EditTarget::After(parse(first)?),
        };
        match (self.op_type, self.content.as_deref()) {
            (OpType::Delete, None | Some("")) => Ok((target, None)),
            (OpType::Delete, Some(_)) => invalid("deletes, so it takes no content. Use replace to put text in place"),
            (_, None) => invalid("has no content. Pass \"\" for a blank line, or use delete to remove lines"),
            (_, content) => Ok((target, content)),
        }
    }

    /// The well-formed anchors that the operation names.
    pub(super) fn anchors(&self) -> impl Iterator<Item = Anchor> {
        [Some(self.anchor.as_str()), self.end_anchor.as_deref()].into_iter().flatten().filter_map(Anchor::parse)
    }
}
