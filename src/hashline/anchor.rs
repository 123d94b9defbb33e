//! Anchors and file hashes as a call writes them. An anchor is a line's number and tag, as in `12:af`.
//!
//! Parsing only checks the form. What an anchor means is decided in `resolve`.

use std::fmt;
use std::str::FromStr;

use super::render::quote;
use crate::text::FileHash;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Anchor {
    /// The index of the line, one less than the number shown.
    pub line: usize,
    pub tag: u8,
}

impl Anchor {
    /// Parses `12:af`, disregarding a pasted `|text` after it.
    pub fn parse(input: &str) -> Option<Self> {
        let (number, tag) = input.split('|').next()?.trim().split_once(':')?;
        let line = number.parse::<u32>().ok()?.checked_sub(1)?;
        Some(Self { line: line as usize, tag: parse_hex(tag, 2)? as u8 })
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:02x}", self.line + 1, self.tag)
    }
}

/// A `file_hash` argument that is not six hex digits.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not a file_hash. Pass the six hex digits from the end of the last read or edit of this file.")]
pub struct InvalidFileHash(String);

impl FromStr for FileHash {
    type Err = InvalidFileHash;

    /// Takes the digits alone, or the whole footer line.
    fn from_str(input: &str) -> Result<Self, Self::Err> {
        let trimmed = input.trim();
        let digits = trimmed.strip_prefix("file_hash:").unwrap_or(trimmed).trim_start();
        parse_hex(digits, 6).map(Self).ok_or_else(|| InvalidFileHash(quote(input)))
    }
}

/// Parses exactly `width` hex digits.
fn parse_hex(digits: &str, width: usize) -> Option<u32> {
    let well_formed = digits.len() == width && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    u32::from_str_radix(digits, 16).ok().filter(|_| well_formed)
}
