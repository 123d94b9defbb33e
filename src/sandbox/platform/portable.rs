//! What stands in for the Linux-only functions on macOS and Windows.

use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::{Event, Restrictions};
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

pub fn restrict(_writable: &[(PathBuf, Dir)]) -> Restrictions {
    Restrictions::None
}

pub fn locks_need_writing(_file: &File) -> bool {
    false
}

/// The ways around SMB's faults are only for Linux's client.
pub fn is_on_smb(_directory: &Dir) -> bool {
    false
}

/// Windows enforces a lock on every reader, this process too, so there `try_reserve` takes its place.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    if cfg!(windows) { Ok(()) } else { file.try_lock() }
}

pub fn lower_priority_of_thread() {}

pub const CAN_SYNC_FILESYSTEM: bool = false;

pub fn sync_filesystem(_file: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn is_mounted(_dir: &Dir, _file: &File) -> bool {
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

    pub fn end_watch(&self, _watch: i32) -> bool {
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
