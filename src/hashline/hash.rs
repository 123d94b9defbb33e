//! The hashes of the hashline format.
//!
//! Both are 64-bit FNV-1a cut to their low bits. Clients may compute them too, so they never change.

use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

use bstr::ByteSlice;
use fnv::FnvHasher;

use super::render::quote;

/// The low 24 bits of the hash of a file's exact bytes, written as six hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileHash(u32);

impl FileHash {
    /// The hash of the bytes fed to `hasher`, for a file that is read piece by piece.
    pub fn from_hasher(hasher: &FnvHasher) -> Self {
        Self(hasher.finish() as u32 & 0xff_ffff)
    }
}

impl fmt::Display for FileHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06x}", self.0)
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

/// Hashes a file's exact bytes.
pub fn file_hash(bytes: &[u8]) -> FileHash {
    let mut hasher = FnvHasher::default();
    hasher.write(bytes);
    FileHash::from_hasher(&hasher)
}

/// The eight bits shown beside a line. Trailing whitespace does not count.
pub(super) fn line_tag(line: &[u8]) -> u8 {
    let mut hasher = FnvHasher::default();
    hasher.write(trim_end(line));
    hasher.finish() as u8
}

/// The 64 bits by which a line is recognised in another version. Trailing whitespace counts, and the low byte is the
/// line's tag.
///
/// The line is fed to `file` in the same loop. FNV waits on each multiplication, so a second chain is nearly free.
pub(super) fn fingerprint(line: &[u8], file: &mut FnvHasher) -> u64 {
    let (visible, trailing) = line.split_at(trim_end(line).len());
    let mut own = FnvHasher::default();
    for &byte in visible {
        own.write_u8(byte);
        file.write_u8(byte);
    }
    let tag = own.finish() & 0xff;
    own.write(trailing);
    file.write(trailing);
    (own.finish() & !0xff) | tag
}

fn trim_end(line: &[u8]) -> &[u8] {
    match line.last() {
        None | Some(b'!'..=b'~') => line,
        Some(_) => line.trim_end_with(char::is_whitespace),
    }
}

/// Parses exactly `width` hex digits.
pub(super) fn parse_hex(digits: &str, width: usize) -> Option<u32> {
    let well_formed = digits.len() == width && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    u32::from_str_radix(digits, 16).ok().filter(|_| well_formed)
}
