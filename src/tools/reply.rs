//! What a tool gives back, and helpers that cut it to the budget.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect};
use crate::authz::{Question, Refusal};
use crate::budget::Budget;
use crate::control::Stopped;
use crate::fs::FsError;
use crate::printable::count;
use crate::{hashline, text, xml};

pub const MIN_BUDGET: usize = 1000;
/// TypeScript clients hang up at 10 MiB.
pub const WIRE_LIMIT: usize = 8 << 20;

/// What a reply keeps free for saying how to continue, or that nothing was written.
pub(super) const NOTICE_BYTES: usize = 160;

#[derive(Debug)]
pub enum Block {
    Text(String),
    Media { mime_type: String, base64: String, uri: String },
}

#[derive(Debug, Default)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub is_error: bool,
    /// The call is to be made again with a person's answer to this.
    pub question: Option<Question>,
}

impl Reply {
    /// For a call that was stopped before its turn came.
    pub fn stopped() -> Self {
        Self { is_error: true, ..Self::text("The call was cancelled before it began. Nothing was written.".into()) }
    }

    pub(super) fn text(text: String) -> Self {
        Self { blocks: vec![Block::Text(text)], ..Self::default() }
    }

    /// JSON stays valid on its own, so what there is to say about it comes in a second block.
    pub(super) fn json(json: String, notice: Option<String>) -> Self {
        Self { blocks: [Some(json), notice].into_iter().flatten().map(Block::Text).collect(), ..Self::default() }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Failed(String),
    /// Something was written. The message says what.
    #[error("{0}")]
    Partial(String),
    #[error("the call needs a thread of its own")]
    NotQuick,
}

impl Failure {
    pub fn into_reply(self, effect: Effect, budget: Budget) -> Reply {
        let mut text = fitted(self.to_string(), budget.reserve(30));
        if effect != Effect::Reads && !matches!(self, Self::Partial(_)) {
            // The first line is the reason. Any others are lines of the file.
            text.insert_str(text.find('\n').unwrap_or(text.len()), " Nothing was written.");
        }
        Reply { is_error: true, ..Reply::text(text) }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Denied(denial) => Self::Denied(denial.to_string()),
            Refusal::Failed(message) => Self::Failed(message),
        }
    }
}

impl From<Stopped> for Failure {
    fn from(stopped: Stopped) -> Self {
        Self::Failed(format!("Cannot finish: {stopped}."))
    }
}

impl From<FsError> for Failure {
    fn from(error: FsError) -> Self {
        match error {
            FsError::Refused(refusal) => refusal.into(),
            FsError::Partial(message) => Self::Partial(message),
        }
    }
}

impl From<hashline::EditError> for Failure {
    fn from(refusal: hashline::EditError) -> Self {
        Self::Failed(refusal.to_string())
    }
}

impl From<text::LineRangeError> for Failure {
    fn from(error: text::LineRangeError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<xml::XmlError> for Failure {
    fn from(error: xml::XmlError) -> Self {
        Self::Failed(format!("Cannot use the XML: {}.", crate::printable::lines(&error.to_string())))
    }
}

/// At most `most` bytes of a message, visibly cut.
pub(super) fn shortened(mut text: String, most: usize) -> String {
    if text.len() > most {
        text.truncate(text.floor_char_boundary(most.saturating_sub('…'.len_utf8())));
        text.push('…');
    }
    text
}

/// A message of many lines within `budget`, visibly cut.
pub(super) fn fitted(text: String, budget: Budget) -> String {
    if budget.holds(Budget::taken_by(&text)) { text } else { format!("{}…", budget.after("…").start_of(&text)) }
}

/// The line that says how a list of `total` results goes on after those that are `shown`.
pub(super) fn continuation(shown: std::ops::Range<usize>, total: usize) -> String {
    if shown.end < total {
        format!("[{} more of {total} left out. Continue with offset={}.]\n", total - shown.end, shown.end)
    } else if shown.start >= total && total > 0 {
        format!("[offset={} is past the last of {}.]\n", shown.start, count(total, "result", "results"))
    } else {
        String::new()
    }
}

/// Which part of a list of results to show.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Paging {
    /// Most results to show
    max_results: Option<usize>,
    /// Results to skip
    #[serde(default)]
    pub offset: usize,
}

impl Paging {
    /// 0 counts as absent, since some models fill in every field.
    pub fn most(self) -> usize {
        self.max_results.filter(|most| *most > 0).unwrap_or(usize::MAX)
    }

    /// For a tool that takes no `maxResults`.
    pub fn from_offset(offset: usize) -> Self {
        Self { max_results: None, offset }
    }
}

impl Call<'_> {
    /// One line for each item from `offset` on, as many as `maxResults` and the budget allow, then `footer`.
    pub(super) fn page<T>(
        &self,
        items: &[T],
        paging: Paging,
        when_empty: &str,
        footer: &str,
        render: impl Fn(&T, &mut String),
    ) -> Reply {
        let offset = paging.offset;
        let room = self.budget.after(footer).reserve(NOTICE_BYTES);
        let (mut out, mut next) = (String::new(), offset);
        for item in items.iter().skip(offset).take(paging.most().min(room.lines)) {
            let start = out.len();
            render(item, &mut out);
            if out.len() >= room.bytes && start > 0 {
                out.truncate(start);
                break;
            }
            out = shortened(out, room.bytes);
            out.push('\n');
            next += 1;
        }
        if items.is_empty() {
            let _ = writeln!(out, "{when_empty}");
        }
        Reply::text(finished(out + &continuation(offset..next, items.len()) + footer))
    }
}

/// Without its last newline, so that splitting a list into lines gives no empty one.
pub(super) fn finished(mut text: String) -> String {
    text.truncate(text.strip_suffix('\n').map_or(text.len(), str::len));
    text
}
