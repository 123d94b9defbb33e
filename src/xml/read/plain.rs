//! Recognizes, in place, the plainly written tokens that make up nearly all of a large file.
//!
//! This halves the time of reading. It only ever accepts: whatever is unusual, wrong or split between two chunks is
//! left to the general path, which words the errors.

use super::syntax::built_in;
use super::tag::Span;
use crate::xml::MAX_ATTRIBUTES;

/// Longer names and references take the general path, where their limits are checked.
const LONGEST_NAME: usize = 256;
const LONGEST_REFERENCE: usize = "#x10FFFF;".len();

pub(super) enum Token<'a> {
    Text,
    Character(char),
    Start(&'a str),
    Empty(&'a str),
    End,
}

/// The token that `text` starts with, inside the element named `innermost`, and the text that spells it.
///
/// A tag is all on one line. `spans` receives its attributes, which need no normalizing.
#[inline]
pub(super) fn token<'a>(text: &'a str, innermost: &str, spans: &mut Vec<Span>) -> Option<(Token<'a>, &'a str)> {
    let (token, length) = match text.as_bytes() {
        [b'<', b'/', rest @ ..] => {
            let closes = rest.get(innermost.len()) == Some(&b'>') && innermost.bytes().zip(rest).all(|(a, &b)| a == b);
            closes.then_some((Token::End, innermost.len() + "</>".len()))?
        }
        [b'<', ..] => start_tag(text, spans)?,
        [b'&', rest @ ..] => {
            let end = 1 + rest.iter().take(LONGEST_REFERENCE).position(|&byte| byte == b';')?;
            (Token::Character(built_in(text.get(1..end)?)?), end + 1)
        }
        [] | [b']', ..] => return None,
        bytes => (Token::Text, run(bytes, 0, TEXT)),
    };
    Some((token, text.get(..length)?))
}

#[inline]
fn start_tag<'a>(text: &'a str, spans: &mut Vec<Span>) -> Option<(Token<'a>, usize)> {
    let bytes = text.as_bytes();
    let mut at = name_end(bytes, 1)?;
    let name = text.get(1..at)?;
    spans.clear();
    loop {
        match bytes.get(at..)? {
            [b'>', ..] => return Some((Token::Start(name), at + 1)),
            [b'/', b'>', ..] => return Some((Token::Empty(name), at + 2)),
            [b' ', b' ' | b'/' | b'>', ..] => at += 1,
            [b' ', ..] if spans.len() < MAX_ATTRIBUTES => {
                let name = at + 1..name_end(bytes, at + 1)?;
                let [b'=', quote @ (b'"' | b'\''), ..] = bytes.get(name.end..)? else { return None };
                let value = name.end + 2..run(bytes, name.end + 2, VALUE);
                if bytes.get(value.end) != Some(quote) || text.get(name.clone()) == Some("xml:id") {
                    return None;
                }
                at = value.end + 1;
                spans.push(Span { name, value, is_id: false });
            }
            _ => return None,
        }
    }
}

#[inline]
fn name_end(bytes: &[u8], start: usize) -> Option<usize> {
    let end = run(bytes, start, NAME);
    (is(*bytes.get(start)?, NAME_START) && end - start <= LONGEST_NAME).then_some(end)
}

/// Where the run of bytes of `class` from `start` ends.
#[inline]
fn run(bytes: &[u8], start: usize, class: u8) -> usize {
    let rest = bytes.get(start..).unwrap_or_default();
    start + rest.iter().position(|&byte| !is(byte, class)).unwrap_or(rest.len())
}

#[inline]
fn is(byte: u8, class: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

const NAME_START: u8 = 1;
const NAME: u8 = 2;
const TEXT: u8 = 4;
const VALUE: u8 = 8;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b':' => NAME_START | NAME | TEXT | VALUE,
            b'0'..=b'9' | b'-' | b'.' => NAME | TEXT | VALUE,
            b'<' | b'&' => 0,
            b']' => VALUE,
            b'"' | b'\'' | ..b' ' => TEXT,
            _ => TEXT | VALUE,
        };
        byte += 1;
    }
    classes
};
