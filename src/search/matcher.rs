//! The one regex set-up: what a pattern means, and where its next match is.

use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr, memrchr};
use regex_automata::util::captures::Captures;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Input, PatternID, Span, meta};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::line_endings::{CarriageReturn, accept_crlf, class_has};
use super::literals::required_literals;
use crate::printable::excerpt;

/// Compiling cannot be interrupted, so these two keep it short.
const MAX_PATTERN_BYTES: usize = 256 << 10;
const MAX_COMPILED_BYTES: usize = 32 << 20;
/// For each thread. It is only used as far as a pattern needs it.
const MAX_CACHE_BYTES: usize = 16 << 20;

/// How to read a pattern.
#[derive(Clone, Copy, Debug, Default)]
pub struct PatternOptions {
    /// It is plain text, and no regex.
    pub literal: bool,
    pub ignore_case: bool,
    /// No word character may stand just before or just after a match.
    pub whole_word: bool,
}

/// Why a pattern does not compile, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidPattern(String);

/// A compiled pattern. Clones share it.
#[derive(Clone, Debug)]
pub struct Matcher(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    syntax: Hir,
    regex: meta::Regex,
    /// Set where the regex engine has no quick way of its own to skip text.
    required_literals: Option<Prefilter>,
    is_multi_line: bool,
    depends_on_encoding: bool,
}

impl Matcher {
    /// `^` and `$` match at each line, and `\n` matches CRLF too.
    pub fn new(pattern: &str, options: PatternOptions) -> Result<Self, InvalidPattern> {
        let mut hir = parse(pattern, options)?;
        if options.whole_word {
            hir = Hir::concat(vec![Hir::look(Look::WordStartHalfUnicode), hir, Hir::look(Look::WordEndHalfUnicode)]);
        }
        let config = meta::Config::new()
            .utf8_empty(false)
            .nfa_size_limit(Some(MAX_COMPILED_BYTES))
            .hybrid_cache_capacity(MAX_CACHE_BYTES);
        let regex = meta::Builder::new().configure(config).build_from_hir(&hir).map_err(|error| {
            InvalidPattern(
                error.size_limit().map_or_else(|| error.to_string(), |_| "it is too large to compile".into()),
            )
        })?;
        let assertions = hir.properties().look_set();
        // With a Unicode word boundary, the engine falls back to its slowest search at the first byte past ASCII.
        let needs_literals = !regex.is_accelerated() || assertions.contains_word_unicode();
        Ok(Self(Arc::new(Compiled {
            regex,
            required_literals: needs_literals.then(|| required_literals(&hir)).flatten(),
            is_multi_line: assertions.contains_anchor_haystack() || any_part(&hir, matches_newline),
            depends_on_encoding: !pattern.is_ascii()
                || assertions.contains_word_unicode()
                || any_part(&hir, |part| is_non_ascii_literal(part) || is_wide_class(part)),
            syntax: hir,
        })))
    }

    /// The pattern as it is matched.
    pub fn syntax(&self) -> &Hir {
        &self.0.syntax
    }

    /// Whether a match may depend on more than one line, so that a file has to be searched in one piece.
    pub(super) fn is_multi_line(&self) -> bool {
        self.0.is_multi_line
    }

    /// Whether bytes that are not UTF-8 could hide a match or cut it short. Plain ASCII is found in any text.
    pub fn depends_on_encoding(&self) -> bool {
        self.0.depends_on_encoding
    }

    /// All matches that do not overlap, from left to right.
    pub fn matches<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut previous_end = None;
        std::iter::from_fn(move || {
            let mut found = self.find_from(text, previous_end.unwrap_or(0))?;
            if found.is_empty() && previous_end == Some(found.end) {
                found = self.find_from(text, found.end + 1)?;
            }
            previous_end = Some(found.end);
            Some(found)
        })
    }

    /// The first match that starts at `from` or later.
    pub(super) fn find_from(&self, text: &[u8], mut from: usize) -> Option<Range<usize>> {
        while from <= text.len() {
            let span = self.next_candidate(text, from)?;
            match self.0.regex.search(&Input::new(text).span(span)).map(|found| found.range()) {
                Some(found) if is_in_a_line(text, &found) => return Some(found),
                Some(found) => from = found.end + 1,
                None => from = span.end + 1,
            }
        }
        None
    }

    /// The next part of `text` in which a match may lie.
    fn next_candidate(&self, text: &[u8], from: usize) -> Option<Span> {
        let rest = Span::from(from..text.len());
        let Some(literals) = &self.0.required_literals else { return Some(rest) };
        // In mid-line, finding the line's end again for each match would take quadratic time.
        let is_mid_line = from.checked_sub(1).is_some_and(|before| text.get(before) != Some(&b'\n'));
        let literal = literals.find(text, rest)?;
        if self.0.is_multi_line || is_mid_line {
            return Some(rest);
        }
        let start = memrchr(b'\n', text.get(from..literal.start)?).map_or(from, |newline| from + newline + 1);
        let end = memchr(b'\n', text.get(literal.end..)?).map_or(text.len(), |newline| literal.end + newline);
        Some(Span::from(start..end))
    }

    /// The index of the group with this number or name.
    pub fn group_index(&self, reference: &str) -> Option<usize> {
        match reference.parse() {
            Ok(index) => (index < self.0.regex.captures_len()).then_some(index),
            Err(_) => self.0.regex.group_info().to_index(PatternID::ZERO, reference),
        }
    }

    /// Room for the groups of one match.
    pub fn create_groups(&self) -> Captures {
        self.0.regex.create_captures()
    }

    /// Fills `groups` for a match that [`Self::matches`] gave.
    pub fn read_groups(&self, text: &[u8], found: Range<usize>, groups: &mut Captures) {
        self.0.regex.search_captures(&Input::new(text).span(found).anchored(regex_automata::Anchored::Yes), groups);
    }
}

fn parse(pattern: &str, options: PatternOptions) -> Result<Hir, InvalidPattern> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(InvalidPattern("it is longer than the limit of 256 KiB".into()));
    }
    let source = if options.literal { regex_syntax::escape(pattern) } else { pattern.to_owned() };
    let spells_out_cr = source.contains('\r') || source.split(r"\\").any(|piece| piece.contains(r"\r"));
    let mut parser = ParserBuilder::new()
        .utf8(false)
        .multi_line(true)
        .crlf(!spells_out_cr)
        .case_insensitive(options.ignore_case)
        .build();
    let hir = parser.parse(&source).map_err(|error| {
        // The lines before the last one repeat the pattern.
        let message = error.to_string();
        let reason = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        InvalidPattern(excerpt(reason.trim_end_matches('.')))
    })?;
    Ok(accept_crlf(&hir, if spells_out_cr { CarriageReturn::Ordinary } else { CarriageReturn::PartOfNewline }))
}

fn any_part(hir: &Hir, test: fn(&HirKind) -> bool) -> bool {
    test(hir.kind()) || hir.kind().subs().iter().any(|sub| any_part(sub, test))
}

fn matches_newline(part: &HirKind) -> bool {
    match part {
        HirKind::Literal(literal) => literal.0.contains(&b'\n'),
        HirKind::Class(class) => class_has(class, b'\n'),
        _ => false,
    }
}

fn is_non_ascii_literal(part: &HirKind) -> bool {
    matches!(part, HirKind::Literal(literal) if !literal.0.is_ascii())
}

/// A class such as `.` or `\w`. A single character past ASCII does not count: without case, `k` has the Kelvin sign.
fn is_wide_class(part: &HirKind) -> bool {
    let HirKind::Class(Class::Unicode(class)) = part else { return false };
    class.iter().any(|range| !range.end().is_ascii() && range.start() < range.end())
}

/// A regex over bytes also finds empty matches inside a character or a CRLF, and after the final newline.
fn is_in_a_line(text: &[u8], found: &Range<usize>) -> bool {
    let before = found.start.checked_sub(1).and_then(|at| text.get(at));
    !found.is_empty()
        || !matches!(
            (before, text.get(found.start)),
            (None | Some(b'\n'), None) | (Some(b'\r'), Some(b'\n')) | (Some(0x80..), Some(0x80..=0xbf))
        )
}
