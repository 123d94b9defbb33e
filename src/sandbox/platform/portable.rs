//! What stands in for the Linux-only functions on macOS and Windows.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use super::Confinement;
use crate::sandbox::{Dir, Entry};

pub fn list(parent: &Dir, name: &OsStr) -> io::Result<(Dir, Vec<Entry>)> {
    let dir = parent.open_dir(name)?;
    let entries = dir.handle.entries()?.map(|entry| {
        let entry = entry?;
        Ok(Entry { name: entry.file_name(), kind: entry.file_type()?.into() })
    });
    let entries = entries.collect::<io::Result<_>>()?;
    Ok((dir, entries))
}

pub fn confine(_writable: &[&Path]) -> Confinement {
    Confinement::Unavailable
}

pub fn is_mounted(_dir: &Dir, _file: &std::fs::File) -> bool {
    false
}

pub fn keeps_change_times(_path: &Path) -> bool {
    false
}
