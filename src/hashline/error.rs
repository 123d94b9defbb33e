//! Why an edit was refused, and the reply that says so.
//!
//! Every message says what to do next. It never says whether anything was written, which only the caller knows.

use std::fmt;
use std::ops::Range;

use super::history::History;
use super::render::{PAGE_NOTICE_BYTES, footer, footer_bytes, left_out};
use super::tagged_lines::{TaggedLines, with_context};
use crate::budget::Budget;
use crate::control::Stopped;
use crate::text::{EncodeError, MAX_COMPARED_LINES, MAX_TEXT_BYTES, Text};

/// The cause of a [`EditError`]. Lines, operations and edits count from 1, and arguments are already quoted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EditProblem {
    #[error("The list of {0} is empty. Pass at least one.")]
    NothingToDo(&'static str),
    #[error("{0} is not an anchor. Use a line's number and hash as shown, such as 12:af, or start or end to insert.")]
    InvalidAnchor(String),
    #[error("Operation {operation} {problem}.")]
    InvalidOperation { operation: usize, problem: &'static str },
    #[error("Operations {0} and {1} overlap. Merge them into one.")]
    Overlap(usize, usize),

    #[error(
        "That file_hash is neither the file's current one nor one that this server remembers. \
         Check the lines below, and retry with their anchors and hash."
    )]
    UnknownVersion,
    #[error(
        "Conflict: something else has changed the file since that file_hash. \
         Retry with the anchors and hash below, or repeat the call with rebase: true."
    )]
    Conflict,
    #[error("Anchor {0} does not match its line. Retry with the anchors and hash below.")]
    Mismatch(String),
    #[error(
        "The line shown as {0} has since changed or gone, or repeated lines leave its place uncertain. \
         Retry with the anchors and hash below."
    )]
    LineLost(String),
    #[error(
        "Anchor {anchor} has two meanings: it matches a line now, but was shown for one that {}. \
         Retry with the anchor below of the line you mean, and the hash below.",
        moved_to.map_or("has changed or gone".to_owned(), |line| format!("is now line {line}"))
    )]
    TwoMeanings { anchor: String, moved_to: Option<usize> },
    #[error(
        "This server does not remember showing anchor {0}, so it may be mistyped or from an older version. \
         Check the lines below, and retry with their anchors and hash."
    )]
    NotShown(String),
    #[error(
        "Lines between {0} and {1} have changed since they were shown. Check them below, and retry with their anchors."
    )]
    RangeChanged(String, String),
    #[error(
        "Line {0} was only shown cut, so replacing it would lose the rest. \
         Read that line alone, or change a part of it with edit_file."
    )]
    CutLine(usize),

    #[error(
        "The content is a pasted reply: each line starts with its tag. Send the lines without the number:hash| part."
    )]
    PastedTags,
    #[error("The content holds the notice of a cut reply, so part of it is missing. Read the rest, or edit in place.")]
    PastedNotice,
    #[error(
        "The content has {0} where the file has bytes that cannot be shown, and writing it would destroy them. \
         Pass the file's encoding, or change only the text around them with edit_file."
    )]
    StandIn(char),
    #[error(transparent)]
    Encoding(#[from] EncodeError),
    #[error("Cannot finish: {0}. Send fewer or smaller edits in one call.")]
    Stopped(#[from] Stopped),
    #[error("The result would be larger than the limit of {} MiB for an edited file.", MAX_TEXT_BYTES >> 20)]
    TooLarge,

    #[error("oldText of edit {0} is empty. Give the text to replace, or the text next to an insertion.")]
    EmptyOldText(usize),
    #[error(
        "oldText of edit {0} is not in the file. Copy it exactly, without tags; the nearest text, if any, is below."
    )]
    NoMatch(usize),
    #[error(
        "oldText of edit {edit} differs from the lines below only by characters that look alike: {differences}. Copy them from the file."
    )]
    LookAlike { edit: usize, differences: String },
    #[error(
        "oldText of edit {0} starts partway through a line's indentation, so adding or removing lines could move code \
         to another block. Send both texts with the full indentation, as below."
    )]
    InsideIndentation(usize),
    #[error(
        "The lines of oldText of edit {0} are nested otherwise in the file, so the depth of the new lines is unclear. \
         Send both texts with the file's indentation, as below."
    )]
    UnclearIndentation(usize),
    #[error(
        "A text of edit {0} has more than the limit of {MAX_COMPARED_LINES} lines. Split it, or write the whole file."
    )]
    TooManyLines(usize),
    #[error("oldText of edit {edit} matches {count} times, at lines {lines}. Add text around it, or set replaceAll.")]
    SeveralMatches { edit: usize, count: String, lines: String },
    #[error(
        "The replacement refers to group {0}, which the regex does not have. \
         Write ${{1}} when a letter, digit or _ follows, and $$ for a dollar sign."
    )]
    UnknownGroup(String),
    #[error("Write ${{{0}}} for group {0}, not \\{0}. To insert a backslash and a digit, make the group (?:…).")]
    BackslashGroup(usize),
}

/// A refused call. It displays as the reply: the reason, then any lines that a retry needs.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct EditError {
    reason: EditProblem,
    lines: Option<String>,
}

impl EditError {
    /// The cause, apart from its wording.
    pub fn reason(&self) -> &EditProblem {
        &self.reason
    }

    /// A refusal within `budget` that shows `places` in the current version, and its hash.
    pub(super) fn showing(
        reason: EditProblem,
        mut places: Vec<Range<usize>>,
        text: &Text,
        history: &mut History,
        budget: Budget,
    ) -> Self {
        let room = budget.after(&reason.to_string()).reserve(1 + PAGE_NOTICE_BYTES + footer_bytes(text));
        let last_line = text.line_count().saturating_sub(1);
        for place in &mut places {
            *place = place.start.min(last_line)..place.end.min(text.line_count());
        }
        places.sort_by_key(|place| place.start);

        let mut listing = TaggedLines::new(text, room, room.bytes / 4);
        let mut stop = listing.push_ranges(places.iter().map(|place| with_context(place.clone(), text, history)));
        if stop.is_some() {
            // A retry needs every place more than it needs their context.
            listing.take_back(0);
            stop = listing.push_ranges(places.iter().cloned());
        }
        let mut lines = listing.finish(history);
        let end = places.iter().map(|place| place.end).max().unwrap_or_default();
        lines.extend(stop.map(|line| left_out(line..end)));
        lines.push_str(footer(text).trim_end());
        Self { reason, lines: Some(lines) }
    }
}

impl From<EditProblem> for EditError {
    fn from(reason: EditProblem) -> Self {
        Self { reason, lines: None }
    }
}

impl fmt::Display for EditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.reason)?;
        self.lines.iter().try_for_each(|lines| write!(f, "\n{lines}"))
    }
}
