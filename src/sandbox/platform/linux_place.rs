//! The system calls that a command under `exec` makes on one name. None follows a link in that name.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags};

use crate::sandbox::Place;

/// A path that leads to this very file, even if it has no name any more.
pub fn path_of_open(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

impl Place {
    /// Never blocks, even when a FIFO has taken the file's place.
    pub fn open_as(&self, flags: OFlags, mode: Mode) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&*self.folder.handle()?, self.name(), flags, mode)?.into())
    }

    /// Runs `call` with a path that leads to this very entry, for the calls that take no directory handle.
    pub fn with_path<T>(&self, call: impl FnOnce(PathBuf, &File) -> io::Result<T>) -> io::Result<T> {
        let entry = self.open_as(OFlags::PATH, Mode::empty())?;
        call(path_of_open(&entry), &entry)
    }

    pub fn make_directory(&self, mode: Mode) -> io::Result<()> {
        Ok(rustix::fs::mkdirat(&*self.folder.handle()?, self.name(), mode)?)
    }

    /// False for anything but a directory that can be listed.
    pub fn has_entries(&self) -> bool {
        self.folder.list(self.name()).is_ok_and(|(_, entries)| !entries.is_empty())
    }

    pub fn make_special(&self, kind: FileType, mode: Mode) -> io::Result<()> {
        Ok(rustix::fs::mknodat(&*self.folder.handle()?, self.name(), kind, mode, 0)?)
    }

    pub fn hard_link(&self, to: &Self) -> io::Result<()> {
        Ok(rustix::fs::linkat(
            &*self.folder.handle()?,
            self.name(),
            &*to.folder.handle()?,
            to.name(),
            AtFlags::empty(),
        )?)
    }

    pub fn rename_with(&self, to: &Self, flags: RenameFlags) -> io::Result<()> {
        Ok(rustix::fs::renameat_with(&*self.folder.handle()?, self.name(), &*to.folder.handle()?, to.name(), flags)?)
    }
}
