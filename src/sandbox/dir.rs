//! Directory handles. Each method takes one name and does not follow a link of that name.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use cap_fs_ext::{DirExt, FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
pub use cap_std::fs::Metadata;
use cap_std::fs::{FileType, OpenOptions};

use super::platform;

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
pub struct Entry {
    pub name: OsString,
    pub kind: Kind,
}

/// What tells one state of a file from the next without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    device: u64,
    inode: u64,
    pub size: u64,
    modified: Option<cap_std::time::SystemTime>,
    pub changed: std::time::SystemTime,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            changed: platform::changed(metadata),
        }
    }

    /// The part that stays when another name of the file is removed.
    pub fn of_content(self) -> Self {
        Self { changed: std::time::SystemTime::UNIX_EPOCH, ..self }
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        Ok(Self::of(&Metadata::from_file(file)?))
    }
}

#[derive(Debug)]
pub struct Dir {
    pub(super) handle: cap_std::fs::Dir,
    /// Set once a name in it has been found in one letter case and not in another.
    pub(super) tells_case_apart: AtomicBool,
}

impl Dir {
    pub(super) fn new(handle: impl Into<cap_std::fs::Dir>) -> Self {
        Self { handle: handle.into(), tells_case_apart: AtomicBool::new(false) }
    }

    pub fn open_dir(&self, name: &OsStr) -> io::Result<Self> {
        self.handle.open_dir_nofollow(name).map(Self::new)
    }

    /// Opens a directory and reads its entries, in no order.
    pub fn list(&self, name: &OsStr) -> io::Result<(Self, Vec<Entry>)> {
        platform::list(self, name)
    }

    /// The same, by name.
    pub fn list_sorted(&self, name: &OsStr) -> io::Result<(Self, Vec<Entry>)> {
        let (dir, entries) = self.list(name)?;
        // Comparing the first bytes as one number settles most pairs without a call to compare strings.
        let mut keyed: Vec<_> = entries.into_iter().map(|entry| (lead(entry.name.as_encoded_bytes()), entry)).collect();
        keyed.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.name.cmp(&b.1.name)));
        Ok((dir, keyed.into_iter().map(|(_, entry)| entry).collect()))
    }

    pub fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        self.handle.symlink_metadata(name)
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
        self.handle.read_link_contents(name)
    }

    /// Never blocks, even when a FIFO has taken the file's place.
    pub fn open(&self, name: &OsStr) -> io::Result<File> {
        self.open_with(name, OpenOptions::new().read(true))
    }

    pub fn open_to_overwrite(&self, name: &OsStr) -> io::Result<File> {
        self.open_with(name, OpenOptions::new().write(true))
    }

    pub fn create_new(&self, name: &OsStr) -> io::Result<File> {
        self.open_with(name, OpenOptions::new().read(true).write(true).create_new(true))
    }

    fn open_with(&self, name: &OsStr, options: &mut OpenOptions) -> io::Result<File> {
        Ok(self.handle.open_with(name, options.follow(FollowSymlinks::No).nonblock(true))?.into_std())
    }

    pub fn create_dir(&self, name: &OsStr) -> io::Result<()> {
        self.handle.create_dir(name)
    }

    pub fn remove(&self, name: &OsStr, kind: Kind) -> io::Result<()> {
        if kind == Kind::Directory { self.handle.remove_dir(name) } else { self.handle.remove_file_or_symlink(name) }
    }

    pub fn remove_tree(&self, name: &OsStr) -> io::Result<()> {
        self.handle.remove_dir_all(name)
    }

    pub fn rename_over(&self, name: &OsStr, to: &Self, to_name: &OsStr) -> io::Result<()> {
        self.handle.rename(name, &to.handle, to_name)
    }

    /// Fails with `AlreadyExists` rather than overwrite.
    pub fn rename_new(&self, name: &OsStr, to: &Self, to_name: &OsStr) -> io::Result<()> {
        match platform::rename_exclusively(self, name, to, to_name) {
            // NFS and some FUSE filesystems have no exclusive rename.
            Err(error) if matches!(error.kind(), io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput) => {
                match to.metadata(to_name) {
                    Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
                    Err(_) => self.rename_over(name, to, to_name),
                }
            }
            done => done,
        }
    }
}

fn lead(name: &[u8]) -> u64 {
    let short = || {
        name.iter().fold(0_u64, |lead, byte| lead << 8 | u64::from(*byte)).unbounded_shl(8 * (8 - name.len() as u32))
    };
    name.first_chunk().map_or_else(short, |bytes| u64::from_be_bytes(*bytes))
}

/// A directory that may hold rule files. Above the roots there is only its path.
#[derive(Clone, Copy, Debug)]
pub struct Folder<'a> {
    pub path: &'a Path,
    pub handle: Option<&'a Dir>,
}

impl Folder<'_> {
    /// Opens a rule file wherever its links lead: rules are read for the server, never for the agent.
    /// What is not a regular file is not opened, and gives `None`.
    pub fn open_following(&self, name: &Path) -> io::Result<Option<File>> {
        platform::open_following(self, name)
    }

    /// The kind of an entry, or `None` when there is none.
    pub fn kind_of(&self, name: &str) -> io::Result<Option<Kind>> {
        let kind = match self.handle {
            Some(dir) => dir.metadata(name.as_ref()).map(|metadata| metadata.file_type()),
            None => {
                std::fs::symlink_metadata(self.path.join(name)).map(|m| Metadata::from_just_metadata(m).file_type())
            }
        };
        match kind {
            Ok(kind) => Ok(Some(kind.into())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}
