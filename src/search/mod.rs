//! Finds the matches of a pattern in a text or a stream. Nothing here opens a file.
//!
//! The invariant: a search and a replacement see the same matches, since both get them from one [`Matcher`].

mod line_endings;
mod lines;
mod literals;
mod matcher;
mod scan;
#[cfg(test)]
mod tests;

pub use lines::{FoundLines, MatchingLine};
pub use matcher::{InvalidPattern, Matcher, PatternOptions};
pub use scan::{BinaryFiles, Block, ScanSummary, Scanner};

/// The regex engine cannot be interrupted. A longer text is searched on a thread that the call can leave behind.
pub const MAX_UNINTERRUPTED_BYTES: usize = 1 << 20;
