//! What patterns match, and that the way in which a file is read makes no difference.

use std::io::Cursor;

use proptest::prelude::*;

use super::*;
use crate::control::{Control, Stopped};
use crate::text::Text;

fn matcher(pattern: &str) -> Matcher {
    Matcher::new(pattern, PatternOptions::default()).unwrap()
}

fn matched<'a>(matcher: &Matcher, text: &'a str) -> Vec<&'a str> {
    matcher.matches(text.as_bytes()).map(|found| &text[found]).collect()
}

fn lines(pattern: &str, text: &str) -> Vec<usize> {
    let text = Text::new(text.into());
    let found = matcher(pattern).find_lines(&text, 0..usize::MAX, &Control::default()).unwrap();
    found.wanted.iter().map(|line| text.line_at(line.bytes.start) + 1).collect()
}

fn scan(pattern: &str, bytes: &[u8], encoding: &str) -> (usize, ScanSummary) {
    let scanner = Scanner { matcher: &matcher(pattern), encoding: encoding.parse().ok(), control: &Control::default() };
    scanner.count_lines(Cursor::new(bytes), BinaryFiles::Skip, usize::MAX).unwrap()
}

#[test]
fn crlf_is_one_newline() {
    let cases: [(&str, &[&str]); 8] = [
        (r"a\nb", &["a\r\nb"]),
        (r"a\r\nb", &["a\r\nb"]),
        (r"a\r?\nb", &["a\r\nb"]),
        (r"a\sb", &["a\r\nb"]),
        (r"a\s\n", &[]),
        (r"a[^\n]*", &["a"]),
        (r"b[^\n]*", &["b\rc"]),
        (r"[\r ]", &["\r", "\r"]),
    ];
    for (pattern, expected) in cases {
        assert_eq!(matched(&matcher(pattern), "a\r\nb\rc\n"), expected, "{pattern}");
    }
}

#[test]
fn options_combine() {
    let all = PatternOptions { literal: true, ignore_case: true, whole_word: true };
    assert_eq!(matched(&Matcher::new("a.\nb", all).unwrap(), "A.\r\nB éa.\nb ax\nb"), ["A.\r\nB"]);
}

#[test]
fn a_match_counts_for_the_lines_that_it_touches() {
    assert_eq!(lines(r"b\nc", "a\nb\nc\nd\n"), [2, 3]);
    assert_eq!(lines(r"b\n", "a\nb\nc\n"), [2]);
    assert_eq!(lines(r"^\s*def\s*", "a\n\n  def\n\nb\n"), [3]);
    assert_eq!(lines("^$", "a\n\nb\n"), [2]);
    assert_eq!(lines("$", "a\nb"), [1, 2]);
    assert_eq!(lines(r"\Aa", "a\na\n"), [1]);
}

#[test]
fn a_large_file_has_the_same_lines_in_any_encoding() {
    let text = format!("{}{}é\nlast", "first é\r\nsecond\n".repeat(20_000), "long ".repeat(250_000));
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|character| character as u8).collect();
    let marked = format!("\u{feff}{text}");
    for (bytes, encoding) in [(text.as_bytes(), ""), (marked.as_bytes(), ""), (&utf16, ""), (&latin1, "latin1")] {
        for (pattern, count) in [("^first", 20_000), ("é$", 20_001), (r"é\nsec", 40_000), ("^last$", 1)] {
            assert_eq!(scan(pattern, bytes, encoding), (count, ScanSummary::default()), "{pattern} {encoding}");
        }
    }
}

#[test]
fn invalid_utf8_is_reported_only_where_it_could_hide_a_match() {
    for (pattern, needs_encoding) in [("café", true), ("caf.", true), ("tea", false), ("(?i)milk", false)] {
        assert_eq!(scan(pattern, b"caf\xe9 noir\n", "").1.needs_encoding, needs_encoding, "{pattern}");
    }
}

#[test]
fn a_search_of_a_short_or_a_long_text_stops_at_the_time_limit() {
    for length in [10, MAX_UNINTERRUPTED_BYTES + 1] {
        let found = matcher("a").find_lines(&Text::new(vec![b'a'; length]), 0..1, &Control::expired());
        assert_eq!(found.unwrap_err(), Stopped::TimeLimit);
    }
}

proptest! {
    /// The `regex` crate is the model. It knows nothing of required literals, and is given the text with LF alone.
    #[test]
    fn matches_are_those_of_the_regex_crate_whatever_the_line_endings(
        parts in prop::collection::vec(
            prop::sample::select(vec!["ab", "ba", "é", r"\b", r"\w+", r"\s*", r"\n", ".*", "[^a]", "(ab|bab)", "(?:aa)?", "^", "$"]),
            0..4,
        ),
        last in prop::sample::select(vec!["ab", r"\w", r"ba\b", r"a\s"]),
        text in "[abé \n]{0,40}",
    ) {
        let pattern = parts.concat() + last;
        let model = regex::RegexBuilder::new(&pattern).multi_line(true).build().unwrap();
        let expected: Vec<&str> = model.find_iter(&text).map(|found| found.as_str()).collect();
        let (matcher, with_crlf) = (matcher(&pattern), text.replace('\n', "\r\n"));
        prop_assert_eq!(&matched(&matcher, &text), &expected);
        let in_crlf: Vec<String> = matched(&matcher, &with_crlf).iter().map(|found| found.replace("\r\n", "\n")).collect();
        prop_assert_eq!(in_crlf, expected);
    }
}
