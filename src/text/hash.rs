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

/// The 64 bits by which a line is recognised in another version. Trailing whitespace counts, and the low byte is the
/// line's tag.
///
/// The line is fed to `file` in the same loop. FNV waits on each multiplication, so a second chain is nearly free.
pub(crate) fn fingerprint(line: &[u8], file: &mut FnvHasher) -> u64 {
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
