//! The one test for binary files.

use std::io;

use super::encoding::{Encoding, FileFormat};

/// How much of a file's start is looked at.
pub(super) const BINARY_TEST_BYTES: usize = 8000;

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
    expect_no_unmarked_utf16(start, encoding)
}

/// UTF-16 without a byte order mark is often valid UTF-8, in which every other byte is a NUL. An edit would garble it.
pub fn expect_no_unmarked_utf16(start: &[u8], encoding: Option<Encoding>) -> io::Result<()> {
    if encoding.is_some() || !is_binary(start, None) {
        return Ok(());
    }
    let pairs = tested_part(start).as_chunks::<2>().0;
    let with_one_nul = pairs.iter().filter(|[first, second]| (*first == 0) != (*second == 0)).count();
    if with_one_nul >= 4 && with_one_nul * 2 > pairs.len() {
        return Err(io::Error::other(
            "every other byte is a NUL, as in UTF-16 without a byte order mark. Pass its encoding, such as utf-16le",
        ));
    }
    Ok(())
}

/// Whether some bytes are not UTF-8. A character that the end of `bytes` cuts short does not count.
pub(crate) fn has_invalid_utf8(bytes: &[u8]) -> bool {
    // The first test uses SIMD, and searches make it on every block.
    let rest = bytes.get(encoding_rs::Encoding::utf8_valid_up_to(bytes)..).unwrap_or_default();
    str::from_utf8(rest).is_err_and(|error| error.error_len().is_some())
}

fn tested_part(start: &[u8]) -> &[u8] {
    start.get(..BINARY_TEST_BYTES).unwrap_or(start)
}
