//! What can be known of a directory entry without reading it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::time::SystemTime;

use cap_std::fs::FileType;
pub use cap_std::fs::Metadata;

use super::platform::{self, FileId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Directory,
    Link,
    /// A FIFO, socket or device: listed, never opened.
    Special,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Directory => "directory",
            Self::Link => "link",
            Self::Special => "special",
        }
    }
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Self {
        match (kind.is_symlink(), kind.is_dir(), kind.is_file()) {
            (true, ..) => Self::Link,
            (_, true, _) => Self::Directory,
            (.., true) => Self::File,
            _ => Self::Special,
        }
    }
}

#[derive(Clone, Debug)]
pub struct DirEntry {
    pub name: OsString,
    pub kind: Kind,
}

/// What tells one state of a file from the next without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    id: FileId,
    pub size: u64,
    modified: Option<cap_std::time::SystemTime>,
    pub changed: SystemTime,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            id: platform::file_id(metadata),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            changed: platform::changed(metadata),
        }
    }

    /// The part that stays when the file is renamed, or another name of it is removed.
    pub fn of_content(self) -> Self {
        Self { changed: SystemTime::UNIX_EPOCH, ..self }
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        Ok(Self::of(&Metadata::from_file(file)?))
    }
}
