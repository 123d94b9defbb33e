//! Finds the `oldText` of a text edit, and the nearest thing to it when it is not there.
//!
//! Line endings never matter to a match. Each search is linear in the file, however repetitive it is.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use crate::control::{Control, PeriodicCheck, Stopped};
use crate::text::{Text, split_ending};

/// How many lines are searched for the nearest text, which only improves a message.
const NEAREST_LINES: usize = 1_000_000;

/// Bounds on the search for a merely similar line, which is slower still.
const SIMILAR_LINES: usize = 20_000;
const SIMILAR_BYTES: usize = 120;
const MIN_SIMILARITY: f64 = 0.4;

/// The places where a needle stands in a view, found one at a time so that memory does not grow with their number.
pub(super) struct Matches<'a> {
    view: &'a [u8],
    /// The view without what does not matter to a match.
    haystack: Cow<'a, [u8]>,
    finder: Finder<'static>,
    method: MatchMethod,
    /// Where in the haystack the search goes on.
    from: usize,
    /// Where in the haystack the last match began.
    last_start: usize,
    /// A place in the haystack, and the same place in the view. It only moves forward.
    cursor: (usize, usize),
    check: PeriodicCheck<'a>,
}

#[derive(Clone, Copy)]
enum MatchMethod {
    Exact,
    ByLines { count: usize, has_ending: bool },
}

impl<'a> Matches<'a> {
    /// The places where `needle`, whose lines end in LF, stands exactly.
    pub fn exact(view: &'a [u8], needle: &str, control: &'a Control) -> Result<Self, Stopped> {
        let mut haystack = Cow::Borrowed(view);
        if needle.contains('\n') && view.contains_str("\r\n") {
            let (mut without_cr, mut check) = (Vec::with_capacity(view.len()), PeriodicCheck::new(control));
            for line in view.lines_with_terminator() {
                check.step()?;
                let (content, ending) = split_ending(line);
                without_cr.extend_from_slice(content);
                without_cr.extend(ending.last());
            }
            haystack = Cow::Owned(without_cr);
        }
        Ok(Self::new(view, haystack, needle.as_bytes(), MatchMethod::Exact, control))
    }

    /// The places where the lines of `needle` stand with other whitespace around them. Each spans whole lines, with
    /// the last ending if the needle has one too.
    pub fn by_lines(view: &'a [u8], needle: &str, control: &'a Control) -> Result<Self, Stopped> {
        let haystack = if needle.trim().is_empty() { Vec::new() } else { trimmed_lines(view, control)? };
        let method = MatchMethod::ByLines { count: needle.lines().count(), has_ending: needle.ends_with('\n') };
        Ok(Self::new(view, Cow::Owned(haystack), &trimmed_lines(needle.as_bytes(), control)?, method, control))
    }

    /// The next match that does not overlap the last.
    pub fn find_next(&mut self) -> Result<Option<Range<usize>>, Stopped> {
        self.check.step()?;
        let Some(start) = self.find_from(self.from) else { return Ok(None) };
        let end = start + self.finder.needle().len();
        let in_view = self.offset_in_view(start)?;
        self.last_start = start;
        match self.method {
            MatchMethod::Exact => {
                self.from = end;
                let cursor = self.cursor;
                let found = in_view..self.offset_in_view(end)?;
                // The next match may overlap this one.
                self.cursor = cursor;
                Ok(Some(found))
            }
            MatchMethod::ByLines { count, has_ending } => {
                // Adjacent matches share the newline between them.
                self.from = end - 1;
                let rest = self.view.get(in_view..).unwrap_or_default();
                let len = rest.lines_with_terminator().take(count).map(<[u8]>::len).sum();
                let matched = rest.get(..len).unwrap_or_default();
                Ok(Some(in_view..in_view + if has_ending { len } else { split_ending(matched).0.len() }))
            }
        }
    }

    /// The next match, even if it overlaps the last, as the second `aa` in `aaa` does.
    pub fn find_overlapping(&mut self) -> Result<Option<Range<usize>>, Stopped> {
        self.from = self.last_start + 1;
        self.find_next()
    }

    fn new(view: &'a [u8], haystack: Cow<'a, [u8]>, needle: &[u8], method: MatchMethod, control: &'a Control) -> Self {
        let (finder, check) = (Finder::new(needle).into_owned(), PeriodicCheck::new(control));
        Self { view, haystack, finder, method, from: 0, last_start: 0, cursor: (0, 0), check }
    }

    fn find_from(&self, from: usize) -> Option<usize> {
        Some(from + self.finder.find(self.haystack.get(from..)?)?)
    }

    /// Moves the cursor forward to an offset in the haystack, and gives the same place in the view.
    fn offset_in_view(&mut self, offset: usize) -> Result<usize, Stopped> {
        if let Cow::Borrowed(_) = self.haystack {
            return Ok(offset);
        }
        while self.cursor.0 < offset {
            self.check.step()?;
            let rest = self.view.get(self.cursor.1..).unwrap_or_default();
            let (in_haystack, in_view) = match self.method {
                MatchMethod::Exact if rest.starts_with(b"\r\n") => (1, 2),
                MatchMethod::Exact => {
                    let ahead = rest.get(1..offset - self.cursor.0).unwrap_or_default();
                    let before_cr = 1 + ahead.find_byte(b'\r').unwrap_or(ahead.len());
                    (before_cr, before_cr)
                }
                MatchMethod::ByLines { .. } => {
                    let line = rest.lines_with_terminator().next().unwrap_or_default();
                    (line.trim_ascii().len() + 1, line.len())
                }
            };
            self.cursor = (self.cursor.0 + in_haystack, self.cursor.1 + in_view);
        }
        Ok(self.cursor.1)
    }
}

/// The trimmed lines, each between two newlines.
fn trimmed_lines(bytes: &[u8], control: &Control) -> Result<Vec<u8>, Stopped> {
    let (mut out, mut check) = (Vec::with_capacity(bytes.len() + 2), PeriodicCheck::new(control));
    out.push(b'\n');
    for line in bytes.lines() {
        check.step()?;
        out.extend_from_slice(line.trim_ascii());
        out.push(b'\n');
    }
    Ok(out)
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
    for (line, content) in text.view().lines().take(NEAREST_LINES).enumerate() {
        if let Some((equal, &nth)) = places.get_key_value(content.trim_ascii()) {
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
