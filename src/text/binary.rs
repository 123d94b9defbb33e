//! The one test for binary files.

use std::io;

use super::encoding::{Encoding, FileFormat};

/// How much of a file's start is looked at.
pub const BINARY_TEST_BYTES: usize = 8000;

/// Git's test: a NUL near the start, in what is not UTF-16.
pub fn is_binary(start: &[u8], encoding: Option<Encoding>) -> bool {
    memchr::memchr(0, tested_part(start)).is_some() && !FileFormat::of(start, encoding).is_utf16()
}

/// Refuses a binary file that would show as noise. Text with a stray NUL, as logs have, passes.
pub fn expect_text(start: &[u8], encoding: Option<Encoding>) -> io::Result<()> {
    if encoding.is_none() && is_binary(start, None) && has_invalid_utf8(tested_part(start)) {
        return Err(io::Error::other(
            "it is a binary file. read_media_file reads images and other media. If it is text, pass its encoding",
        ));
    }
    Ok(())
}

/// Whether some bytes are not UTF-8. A character that the end of `bytes` cuts short does not count.
pub(crate) fn has_invalid_utf8(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some())
}

fn tested_part(start: &[u8]) -> &[u8] {
    start.get(..BINARY_TEST_BYTES).unwrap_or(start)
}
