//! Translates the indentation of a text edit into that of the file, after a match that disregarded it.
//!
//! The matched lines are the dictionary: each pairs an indentation as sent with the one that the file has.

use std::collections::BTreeMap;
use std::ops::Range;

use bstr::ByteSlice;

/// The spaces in one level where nothing shows otherwise.
const USUAL_STEP: usize = 4;

/// How many lines are looked at to learn what a file indents with.
const SAMPLED_LINES: usize = 100_000;

/// Whether a match holds some of its first line's indentation, but not all.
pub(super) fn starts_inside_indentation(view: &[u8], found: Range<usize>) -> bool {
    let is_indent = |byte: &u8| matches!(byte, b' ' | b'\t');
    let (before, matched) = (view.get(..found.start).unwrap_or_default(), view.get(found).unwrap_or_default());
    matched.first().is_some_and(is_indent)
        && before.last().is_some_and(is_indent)
        && before.iter().rfind(|byte| !is_indent(byte)).is_none_or(|&byte| byte == b'\n')
}

/// Splits a line into its indentation and the rest.
pub(super) fn split_indent(line: &[u8]) -> (&[u8], &[u8]) {
    line.split_at(line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count())
}

/// The character that a file, or a part of it, indents with.
pub(super) fn indent_char(bytes: &[u8]) -> Option<u8> {
    let indents = bytes.lines().take(SAMPLED_LINES).map(split_indent).filter(|(_, rest)| !rest.is_empty());
    // A single space is more often the margin of a block comment than a level.
    indents.filter(|(indent, _)| *indent != b" ").find_map(|(indent, _)| indent.first().copied())
}

pub(super) struct Reindenter<'a> {
    /// The file's indentation by the width of the one sent.
    known: BTreeMap<usize, &'a [u8]>,
    omitted_indent: Option<&'a [u8]>,
    is_consistent: bool,
    fill: u8,
    /// `sent_step` characters as sent make `file_step` characters in the file.
    sent_step: usize,
    file_step: usize,
}

impl<'a> Reindenter<'a> {
    /// `matched` is the file's text for `old`, and `file_fill` is what the whole file indents with.
    pub fn new(old: &str, new: &str, matched: &'a [u8], file_fill: Option<u8>) -> Self {
        let pairs = old.as_bytes().lines().zip(matched.lines()).filter(|(sent, _)| !sent.trim_ascii().is_empty());
        let mut pairs: Vec<IndentPair<'_, 'a>> =
            pairs.map(|(sent, file)| (split_indent(sent).0, split_indent(file).0)).collect();
        let starts_at_a_word = old.starts_with(|first: char| !first.is_ascii_whitespace());
        let omitted_indent = (starts_at_a_word && first_lacks_its_indent(&pairs)).then(|| pairs.remove(0).1);
        let known: BTreeMap<_, _> = pairs.iter().map(|&(sent, file)| (sent.len(), file)).collect();
        // With one line to go by, new lines that are as deep as the file's may have been sent shifted or unshifted.
        let mut later_lines =
            new.as_bytes().lines().skip(1).map(split_indent).filter(|(_, rest)| !rest.is_empty()).peekable();
        let is_ambiguous = matches!(pairs[..], [([], first @ [_, ..])]
            if later_lines.peek().is_some() && later_lines.all(|(sent, _)| sent.len() >= first.len()));
        let is_consistent = !is_ambiguous
            && pairs.iter().all(|(sent, file)| known.get(&sent.len()) == Some(file))
            && known.values().is_sorted_by(|outer, inner| outer.len() < inner.len());
        let sent_fill = indent_char(old.as_bytes()).or_else(|| indent_char(new.as_bytes()));
        let fill = indent_char(matched).or(file_fill).or(sent_fill).unwrap_or(b' ');

        let mut deepest = known.iter().rev().map(|(&sent, file)| (sent, file.len()));
        let (sent_step, file_step) = match (deepest.next(), deepest.next(), sent_fill, fill) {
            (Some(inner), Some(outer), ..) if inner.1 > outer.1 => (inner.0 - outer.0, inner.1 - outer.1),
            (.., Some(b' '), b'\t') => (smallest_step(new).unwrap_or(USUAL_STEP), 1),
            (Some((tabs @ 1.., spaces @ 1..)), _, Some(b'\t'), b' ') => (tabs, spaces),
            (.., Some(b'\t'), b' ') => (1, USUAL_STEP),
            _ => (1, 1),
        };
        Self { known, omitted_indent, is_consistent, fill, sent_step, file_step }
    }

    /// The indentation of the first matched line, if that line alone was sent without it.
    pub fn omitted_indent(&self) -> Option<&'a [u8]> {
        self.omitted_indent
    }

    /// Whether the lines were sent nested as they are in the file. If not, a translation is only a guess.
    pub fn is_consistent(&self) -> bool {
        self.is_consistent
    }

    /// The file's indentation for a line that was sent with `sent`.
    pub fn translate(&self, sent: &[u8]) -> Vec<u8> {
        let width = sent.len();
        let closest = self.known.range(..=width).next_back().or_else(|| self.known.first_key_value());
        let Some((&known_width, &known)) = closest else { return sent.to_vec() };
        let scaled = width.abs_diff(known_width) * self.file_step;
        let mut indent = known.to_vec();
        if width < known_width {
            indent.truncate(known.len().saturating_sub(scaled / self.sent_step));
        } else {
            indent.resize(known.len() + scaled / self.sent_step, self.fill);
            // Less than a level is alignment, which takes spaces in any style.
            indent.resize(indent.len() + scaled % self.sent_step / self.file_step, b' ');
        }
        indent
    }
}

/// The indentation of one matched line, as sent and in the file.
type IndentPair<'sent, 'file> = (&'sent [u8], &'file [u8]);

/// Whether the text was copied from its first word on, as opposed to all its lines being shifted to the left.
fn first_lacks_its_indent(pairs: &[IndentPair<'_, '_>]) -> bool {
    let [([], first @ [_, ..]), others @ ..] = pairs else { return false };
    let columns = |indent: &[u8]| indent.iter().map(|&byte| if byte == b'\t' { USUAL_STEP } else { 1 }).sum::<usize>();
    // After a shift, a line that is no deeper than the first would have no indentation left either.
    let cannot_be_shifted = others.iter().any(|(sent, file)| !sent.is_empty() && file.len() <= first.len());
    let is_unshifted = |&(sent, file): &IndentPair<'_, '_>| {
        sent == file || columns(sent) == columns(file) && columns(first).is_multiple_of(USUAL_STEP)
    };
    cannot_be_shifted || !others.is_empty() && others.iter().all(is_unshifted)
}

/// The smallest difference between two depths of `text`, leaving out single spaces of alignment.
fn smallest_step(text: &str) -> Option<usize> {
    let lines = text.as_bytes().lines().map(split_indent).filter(|(_, rest)| !rest.is_empty());
    let mut widths: Vec<usize> = lines.map(|(indent, _)| indent.len()).collect();
    widths.sort_unstable();
    widths.array_windows().map(|[outer, inner]| inner - outer).filter(|&step| step > 1).min()
}
