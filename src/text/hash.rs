//! The hashes of the hashline format.
//!
//! Both are 64-bit FNV-1a cut to their low bits. Clients may compute them too, so they never change.

use std::fmt;
use std::hash::Hasher;

use bstr::ByteSlice;
use fnv::FnvHasher;

/// The low 24 bits of the hash of a file's exact bytes, written as six hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileHash(pub(crate) u32);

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

/// Hashes a file's exact bytes.
pub fn file_hash(bytes: &[u8]) -> FileHash {
    let mut hasher = FnvHasher::default();
    hasher.write(bytes);
    FileHash::from_hasher(&hasher)
}

/// The eight bits shown beside a line. Trailing whitespace does not count.
pub(crate) fn line_tag(line: &[u8]) -> u8 {
    let mut hasher = FnvHasher::default();
    hasher.write(trim_end(line));
    hasher.finish() as u8
}

pub(super) fn trim_end(line: &[u8]) -> &[u8] {
    match line.last() {
        None | Some(b'!'..=b'~') => line,
        Some(_) => line.trim_end_with(char::is_whitespace),
    }
}
