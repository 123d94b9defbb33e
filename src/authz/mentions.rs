//! Finds the words after an `@` that a client may take for a file to paste in.

use std::collections::BTreeMap;

/// Each way in which a client might read the word after an `@`. True where it is clearly meant as a path, and false
/// where it counts only if there is such a file, as with `@media`, `@alice` or `"@scope/package"`.
pub(super) type Mentions = BTreeMap<String, bool>;

/// The bytes after each `@` that could start an import, and whether white space comes before it.
pub(super) fn words_after_at(text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    const LONGEST: usize = 4096;
    memchr::memchr_iter(b'@', text).filter_map(|at| {
        // A client wants white space or the end of some markup before it, which e-mail addresses and code lack.
        let follows_space = match &text[..at] {
            [] | [.., b' ' | b'\t'..=b'\r'] => true,
            [.., b'*' | b'_' | b'~' | b'`' | b'[' | b']' | b')' | b'>' | b'|' | b';' | 0x80..] | [.., b'\\', _] => {
                false
            }
            _ => return None,
        };
        let rest = text.get(at + 1..).unwrap_or_default();
        let is_end = |(index, byte): (usize, &u8)| byte.is_ascii_whitespace() && !rest[..index].ends_with(b"\\");
        let length = rest.iter().enumerate().take(LONGEST).position(is_end).unwrap_or(rest.len().min(LONGEST));
        Some((&rest[..length], follows_space))
    })
}

pub(super) fn mentions(text: &[u8]) -> Mentions {
    let mut found = Mentions::new();
    for (word, follows_space) in words_after_at(text) {
        let word = String::from_utf8_lossy(word).replace("\\ ", " ");
        let word = word.split(|c: char| c != ' ' && c.is_whitespace()).next().unwrap_or_default();
        let before_markup = word.split(['#', '`', '*', '<', '>', '[', ']', '(', ')', '"', '\'', ',', '|', '\\']).next();
        let likely = before_markup.unwrap_or(word).trim_end_matches(['.', ';', ':', '!', '?', '_', '~']);
        for reading in [Some(word), word.split('#').next(), before_markup, Some(likely)].into_iter().flatten() {
            *found.entry(reading.to_owned()).or_default() |=
                reading == likely && follows_space && likely.contains(['.', '/']);
        }
    }
    found.retain(|word, _| !word.is_empty() && !word.contains('\0'));
    found
}

/// Each way in which a client might read the words after the `@`s in a text.
pub fn mentioned_paths(text: &str) -> Vec<String> {
    mentions(text.as_bytes()).into_keys().collect()
}
