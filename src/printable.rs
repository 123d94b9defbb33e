//! Turns users' names into text for replies, logs and terminals. Whatever goes in, one harmless line comes out.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Write;

/// A name or path as it is, or quoted with escapes where it could end a line, steer a terminal or is not UTF-8.
pub fn name(name: &(impl AsRef<OsStr> + ?Sized)) -> Cow<'_, str> {
    let bytes = name.as_ref().as_encoded_bytes();
    match str::from_utf8(bytes) {
        Ok(text) if is_plain(text) && !text.starts_with('"') => Cow::Borrowed(text),
        _ => Cow::Owned(quoted(bytes)),
    }
}

/// A message of several lines with every other control character escaped.
pub fn lines(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) && !matches!(c, '\n' | '\t') { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

/// The start of an argument, short enough to quote in an error.
pub fn excerpt(text: &str) -> String {
    const MOST: usize = 300;
    let start = &text[..text.floor_char_boundary(MOST)];
    format!("{}{}", name(start), if text.len() > MOST { "…" } else { "" })
}

/// `1 file`, `2 files`.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) || !text.chars().any(is_active)
}

/// Controls, Unicode's line separators, and the marks that reorder text on screen.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn quoted(bytes: &[u8]) -> String {
    let mut out = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_active(c) || matches!(c, '"' | '\\') { out.extend(c.escape_default()) } else { out.push(c) }
        }
        for byte in chunk.invalid() {
            let _ = write!(out, "\\x{byte:02x}");
        }
    }
    out + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_could_mislead_are_quoted() {
        for (given, shown) in [
            ("src/行 $id.tsx", "src/行 $id.tsx"),
            ("a\n[FILE] b", r#""a\n[FILE] b""#),
            ("\x1b[2J", r#""\u{1b}[2J""#),
            ("a\u{202e}b", r#""a\u{202e}b""#),
            (r#""a\n""#, r#""\"a\\n\"""#),
        ] {
            assert_eq!(name(given), shown);
        }
        assert_eq!(quoted(b"caf\xe9"), r#""caf\xe9""#);
    }
}
