//! The lines that a read asks for.

use std::ops::Range;

/// A range of lines that a file does not have. Lines count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum LineRangeError {
    #[error("start_line {start} is past the end of the file, which has {total} lines.")]
    StartPastEnd { start: usize, total: usize },
    #[error("end_line {end} is before start_line {start}.")]
    EndBeforeStart { start: usize, end: usize },
}

/// Which lines of a file to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineSelection {
    /// From `start` to `end`, both included and counted from 1.
    Lines { start: Option<usize>, end: Option<usize> },
    /// The first so many lines.
    Head(usize),
    /// The last so many lines.
    Tail(usize),
}

impl LineSelection {
    /// The whole file.
    pub const ALL: Self = Self::Lines { start: None, end: None };

    /// The indexes of the selected lines in a file of `total` lines.
    pub fn resolve(self, total: usize) -> Result<Range<usize>, LineRangeError> {
        match self {
            Self::Head(count) => Ok(0..count.min(total)),
            Self::Tail(count) => Ok(total.saturating_sub(count)..total),
            Self::Lines { start, end } => match (start.unwrap_or(1).max(1), end.unwrap_or(usize::MAX)) {
                (start, end) if end < start => Err(LineRangeError::EndBeforeStart { start, end }),
                (start, _) if start > total.max(1) => Err(LineRangeError::StartPastEnd { start, total }),
                (start, end) => Ok(start - 1..end.min(total)),
            },
        }
    }
}
