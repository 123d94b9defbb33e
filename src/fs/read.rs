//! Opens a file, and reads it whole.

use std::fs::File;
use std::io;

use super::failing;
use crate::authz::{Grant, Refusal, may};
use crate::sandbox::Kind;
use crate::text::read_more;

/// Opens a regular file, and gives its size.
pub fn open(grant: &Grant<may::Read>) -> Result<(File, u64), Refusal> {
    let opened = open_entry(grant).and_then(|file| match file.metadata()? {
        metadata if metadata.is_file() => Ok((file, metadata.len())),
        _ => Err(io::Error::other("it is not a regular file")),
    });
    opened.map_err(failing("read", grant))
}

/// Opens a file that a walk has just listed, without asking again what it is.
pub fn open_entry(grant: &Grant<may::Read>) -> io::Result<File> {
    let at = grant.existing()?;
    match grant.kind() {
        Kind::File => at.dir.open(at.name),
        Kind::Directory => Err(io::Error::other("it is a directory. Use list_directory")),
        Kind::Link | Kind::Special => {
            Err(io::Error::other("it is not a regular file. FIFOs, sockets and devices are never opened"))
        }
    }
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
