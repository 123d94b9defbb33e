//! The one test for binary files.

use std::io;

use encoding_rs::{Encoding, UTF_8};

/// Git's test: a NUL near the start, in what is not UTF-16.
pub fn is_binary(start: &[u8]) -> bool {
    memchr::memchr(0, &start[..start.len().min(8000)]).is_some()
        && Encoding::for_bom(start).is_none_or(|(found, _)| found == UTF_8)
}

/// Refuses what would show as noise. Text with a stray NUL, as logs have, passes.
pub fn expect_text(start: &[u8]) -> io::Result<()> {
    if is_binary(start)
        && str::from_utf8(&start[..start.len().min(8000)]).is_err_and(|error| error.error_len().is_some())
    {
        return Err(io::Error::other("it is a binary file. read_media_file reads images and other media"));
    }
    Ok(())
}
