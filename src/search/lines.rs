//! Turns matches into the lines that hold them.

use std::ops::Range;

use memchr::{memchr, memrchr};

use super::{MAX_UNINTERRUPTED_BYTES, Matcher};
use crate::control::{Control, Stopped};
use crate::threads::abandon_when_stopped;

/// A line that holds a match, or part of one. Offsets are those of the searched text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MatchingLine {
    /// With its ending.
    pub bytes: Range<usize>,
    /// Where the first match in it starts, or the line's start if the match began above.
    pub match_start: usize,
}

#[derive(Debug, Default)]
pub struct FoundLines {
    /// How many matching lines were met, with those before the wanted ones.
    pub count: usize,
    pub wanted: Vec<MatchingLine>,
}

impl Matcher {
    /// Counts the matching lines up to `wanted.end`, and gives those from `wanted.start` on.
    pub fn find_lines<T>(&self, text: &T, wanted: Range<usize>, control: &Control) -> Result<FoundLines, Stopped>
    where
        T: AsRef<[u8]> + Clone + Send + 'static,
    {
        if text.as_ref().len() <= MAX_UNINTERRUPTED_BYTES {
            return self.collect_lines(text.as_ref(), wanted, control);
        }
        let (matcher, text) = (self.clone(), text.clone());
        abandon_when_stopped(control, move |control| matcher.collect_lines(text.as_ref(), wanted.clone(), control))?
    }

    fn collect_lines(&self, text: &[u8], wanted: Range<usize>, control: &Control) -> Result<FoundLines, Stopped> {
        let mut lines = FoundLines::default();
        // The end of the last line that was counted.
        let mut counted_to = 0;
        let mut all_matches = self.matches(text);
        while lines.count < wanted.end && counted_to < text.len() {
            // Matches within a line cannot reach into the next, so the rest of a counted line can be skipped.
            let next = if self.is_multi_line() { all_matches.next() } else { self.find_from(text, counted_to) };
            let Some(found) = next.map(|found| without_outer_blanks(text, found)) else { break };
            control.check()?;
            let last_byte = found.end.saturating_sub(1).max(found.start);
            while counted_to <= last_byte && counted_to < text.len() && lines.count < wanted.end {
                let match_start = found.start.max(counted_to);
                let bytes = line_around(text, match_start);
                counted_to = bytes.end;
                if lines.count >= wanted.start {
                    lines.wanted.push(MatchingLine { bytes, match_start });
                }
                lines.count += 1;
            }
        }
        Ok(lines)
    }
}

/// `^\s*def` also matches the blank lines above a `def`, which nobody means to find. A match of blanks alone stays.
fn without_outer_blanks(text: &[u8], found: Range<usize>) -> Range<usize> {
    let matched = text.get(found.clone()).unwrap_or_default();
    match matched.trim_ascii().len() {
        0 => found,
        length => {
            let start = found.end - matched.trim_ascii_start().len();
            start..start + length
        }
    }
}

fn line_around(text: &[u8], offset: usize) -> Range<usize> {
    let (before, after) = text.split_at_checked(offset).unwrap_or((text, &[]));
    let start = memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    start..memchr(b'\n', after).map_or(text.len(), |newline| offset + newline + 1)
}
