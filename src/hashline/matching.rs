//! Finds the `oldText` of a text edit, and the nearest thing to it when it is not there.
//!
//! Line endings never matter to a match. Each search is linear in the file, however repetitive it is.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use crate::text::{Text, split_ending};

/// Bounds on the search for a merely similar line, which is slow and only improves a message.
const SIMILAR_LINES: usize = 20_000;
const SIMILAR_BYTES: usize = 120;
const MIN_SIMILARITY: f64 = 0.4;

/// Which matches a search is after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    /// Enough to tell whether there is only one, so a lone match is also checked for one that overlaps it.
    One,
    All,
}

/// The places where `needle`, whose lines end in LF, stands exactly.
pub(super) fn exact(view: &[u8], needle: &str, wanted: Wanted) -> Vec<Range<usize>> {
    let crlfs = needle.contains('\n').then(|| view.find_iter("\r\n")).into_iter().flatten();
    // Where the LF of each CRLF lies once the CRs are gone.
    let shortened: Vec<usize> = crlfs.enumerate().map(|(earlier, at)| at - earlier).collect();
    let haystack = if shortened.is_empty() { Cow::Borrowed(view) } else { Cow::Owned(view.replace("\r\n", "\n")) };
    let restore = |at: usize| at + shortened.partition_point(|&lf| lf < at);
    let starts = occurrences(&haystack, needle.as_bytes(), needle.len(), wanted);
    starts.into_iter().map(|at| restore(at)..restore(at + needle.len())).collect()
}

/// The places where the lines of `needle` stand with other whitespace around them. Each spans whole lines, with the
/// last ending if the needle has one too.
pub(super) fn by_lines(view: &[u8], needle: &str, wanted: Wanted) -> Vec<Range<usize>> {
    if needle.trim().is_empty() {
        return Vec::new();
    }
    let (haystack, pattern) = (skeleton(view), skeleton(needle.as_bytes()));
    // Adjacent matches share the newline between them.
    let starts = occurrences(&haystack, &pattern, pattern.len() - 1, wanted);

    let mut lines = view.lines_with_terminator();
    let (mut in_skeleton, mut in_view) = (0, 0);
    let mut found = Vec::with_capacity(starts.len());
    for start in starts {
        while in_skeleton < start
            && let Some(line) = lines.next()
        {
            in_skeleton += line.trim_ascii().len() + 1;
            in_view += line.len();
        }
        let len = lines.clone().take(needle.lines().count()).map(<[u8]>::len).sum::<usize>();
        let matched = view.get(in_view..in_view + len).unwrap_or_default();
        found.push(in_view..in_view + if needle.ends_with('\n') { len } else { split_ending(matched).0.len() });
    }
    found
}

/// The trimmed lines, each between two newlines.
fn skeleton(bytes: &[u8]) -> Vec<u8> {
    let mut out = vec![b'\n'];
    for line in bytes.lines() {
        out.extend_from_slice(line.trim_ascii());
        out.push(b'\n');
    }
    out
}

/// Where `needle` starts, each time at least `stride` after the last.
fn occurrences(haystack: &[u8], needle: &[u8], stride: usize, wanted: Wanted) -> Vec<usize> {
    let finder = Finder::new(needle);
    let find_from = |from: usize| Some(from + finder.find(haystack.get(from..)?)?);
    let first = find_from(0);
    let second_stride = if wanted == Wanted::One { 1 } else { stride };
    let second = first.and_then(|at| find_from(at + second_stride));
    first.into_iter().chain(std::iter::successors(second, |at| find_from(at + stride))).collect()
}

/// The lines of `text` that are most like `needle`.
pub(super) fn nearest(text: &Text, needle: &str) -> Option<Range<usize>> {
    let wanted: Vec<&str> = needle.lines().map(str::trim_ascii).collect();
    let start = most_equal_lines(text, &wanted).or_else(|| most_similar_line(text, &wanted))?;
    Some(start..start + wanted.len())
}

/// Each line that equals a wanted one votes, by its length, for where the needle would then start.
fn most_equal_lines(text: &Text, wanted: &[&str]) -> Option<usize> {
    // A lone bracket or a blank line says nothing about the place.
    let telling = wanted.iter().enumerate().filter(|(_, line)| line.contains(char::is_alphanumeric));
    let places: foldhash::HashMap<&[u8], usize> = telling.map(|(nth, line)| (line.as_bytes(), nth)).collect();
    let mut votes = foldhash::HashMap::<usize, usize>::default();
    for line in 0..text.line_count() {
        if let Some((equal, &nth)) = places.get_key_value(text.line(line).trim_ascii()) {
            *votes.entry(line.saturating_sub(nth)).or_default() += equal.len();
        }
    }
    votes.into_iter().max_by_key(|&(start, weight)| (weight, std::cmp::Reverse(start))).map(|(start, _)| start)
}

fn most_similar_line(text: &Text, wanted: &[&str]) -> Option<usize> {
    fn opening(line: &[u8]) -> Cow<'_, str> {
        line.get(..SIMILAR_BYTES).unwrap_or(line).to_str_lossy()
    }
    let (nth, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let longest = opening(longest.as_bytes());
    let scored = (0..text.line_count().min(SIMILAR_LINES))
        .map(|line| (line, strsim::sorensen_dice(&longest, &opening(text.line(line).trim_ascii()))));
    let (line, score) = scored.rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (score >= MIN_SIMILARITY).then(|| line.saturating_sub(nth))
}
