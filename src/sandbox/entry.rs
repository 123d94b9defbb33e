//! What can be known of a directory entry without reading it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cap_fs_ext::MetadataExt;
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

/// All that a file or a directory has beside its name and its content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The permission bits. Windows has only `0o444` for read-only, and `0o666`.
    pub mode: u32,
    /// The ids of the user and the group.
    pub owner: Option<(u32, u32)>,
    pub modified: Option<SystemTime>,
    /// Names and values. Linux keeps access control lists among them.
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}

pub fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// Of a link itself, not of its target.
pub fn file_id_at(path: &Path) -> Option<FileId> {
    platform::metadata_at(path).ok().map(|found| file_id(&found))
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
    /// Within this time, two changes on a local filesystem can leave the same stamp.
    pub const LOCAL_CLOCK_TICK: Duration = Duration::from_millis(20);
    /// The same for any other, whose clock may count whole seconds and be that of another machine.
    pub const COARSE_CLOCK_TICK: Duration = Duration::from_secs(3);

    pub fn of(metadata: &Metadata) -> Self {
        Self {
            id: file_id(metadata),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            changed: platform::changed(metadata),
        }
    }

    /// The part that stays when the file is renamed, or another name of it is removed.
    pub fn of_content(self) -> Self {
        Self { changed: SystemTime::UNIX_EPOCH, ..self }
    }

    /// The same without the file's identity, which an overlay filesystem may change when it renames a file.
    pub fn of_size_and_time(self) -> Self {
        Self { id: FileId::default(), ..self.of_content() }
    }

    /// Whether a change made now would surely give another stamp, on a filesystem whose clock has this tick.
    pub fn is_older_than(self, tick: Duration) -> bool {
        self.changed.elapsed().is_ok_and(|age| age > tick)
    }

    /// Unlike the number of its device, this stays the same when the machine starts again.
    pub fn inode(self) -> u64 {
        self.id.1
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        Ok(Self::of(&Metadata::from_file(file)?))
    }
}
