//! Opens a file, and reads it whole.

use std::fs::File;
use std::io;

use super::failing;
use crate::authz::{Permitted, Refusal, may};
use crate::text::read_more;

/// Opens a regular file, and gives its size.
pub fn open(permitted: &Permitted<may::Read>) -> Result<(File, u64), Refusal> {
    let opened = permitted.open().and_then(|file| match file.metadata()? {
        metadata if metadata.is_file() => Ok((file, metadata.len())),
        _ => Err(io::Error::other("it is not a regular file")),
    });
    opened.map_err(failing("read", &permitted.shown()))
}

/// The whole of a file of `size` bytes, or `None` if it has more than `limit`.
pub fn read_all(file: &File, size: u64, limit: usize) -> io::Result<Option<Vec<u8>>> {
    if size > limit as u64 {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    read_more(file, &mut bytes, size as usize, limit + 1)?;
    Ok((bytes.len() <= limit).then_some(bytes))
}
