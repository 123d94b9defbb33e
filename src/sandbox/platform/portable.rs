//! What stands in for the Linux-only functions on macOS and Windows.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::{Confinement, Event};
use crate::sandbox::{DirEntry, Interest};

pub fn list(parent: &Dir, name: &OsStr) -> io::Result<(Dir, Vec<DirEntry>)> {
    let dir = parent.open_dir_nofollow(name)?;
    let entries = dir.entries()?.map(|entry| {
        let entry = entry?;
        Ok(DirEntry { name: entry.file_name(), kind: entry.file_type()?.into() })
    });
    let entries = entries.collect::<io::Result<_>>()?;
    Ok((dir, entries))
}

pub fn confine(_writable: &[&Path]) -> Confinement {
    Confinement::Unavailable
}

pub fn lower_priority_of_thread() {}

pub const CAN_SYNC_FILESYSTEM: bool = false;

pub fn sync_filesystem(_file: &std::fs::File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn is_mounted(_dir: &Dir, _file: &std::fs::File) -> bool {
    false
}

/// Neither system promises that the event for a finished change has arrived, so there is no queue.
#[derive(Debug)]
pub enum EventQueue {}

impl EventQueue {
    pub fn new() -> Option<(Self, usize)> {
        None
    }

    pub fn watch(&self, _path: &Path, _interest: Interest) -> Option<i32> {
        match *self {}
    }

    pub fn wait(&self) {
        match *self {}
    }

    pub fn wake(&self) {
        match *self {}
    }

    pub fn drain(&self, _on_event: impl FnMut(Event<'_>)) -> bool {
        match *self {}
    }
}
