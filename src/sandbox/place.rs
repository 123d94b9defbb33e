//! One name in one directory, and all that can be done to it. It leads to no other entry, and follows no link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::OpenOptions;

use super::{Folder, Kind, Metadata, platform};

/// Starts the name of a file that is being written.
pub const TEMPORARY_PREFIX: &str = ".palisade-tmp-";

#[derive(Clone, Debug)]
pub struct Place {
    folder: Arc<Folder>,
    name: OsString,
}

/// A path that shares the names of its directories with other paths. It gives no access to the entry.
///
/// As whole strings, the paths of a deep tree would take memory in the square of its depth.
#[derive(Clone, Debug)]
pub struct CompactPath(Place);

impl CompactPath {
    pub fn new(place: Place) -> Self {
        Self(place)
    }

    pub fn to_path_buf(&self) -> PathBuf {
        self.0.path()
    }
}

/// A directory that this process has just made, and may fill.
pub struct NewDirectory(Arc<Folder>);

impl NewDirectory {
    pub fn place(&self, name: &OsStr) -> Place {
        Place::new(&self.0, name)
    }
}

impl Place {
    pub fn new(folder: &Arc<Folder>, name: &OsStr) -> Self {
        Self { folder: folder.clone(), name: name.to_owned() }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// An unused hidden name in the same directory.
    pub fn temporary_sibling(&self) -> Self {
        let name = format!("{TEMPORARY_PREFIX}{:016x}", RandomState::new().hash_one(std::process::id()));
        Self::new(&self.folder, name.as_ref())
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.folder.metadata(&self.name)
    }

    pub fn read_link(&self) -> io::Result<PathBuf> {
        self.folder.handle()?.read_link_contents(&self.name)
    }

    /// Never blocks, even when a FIFO has taken the file's place.
    pub fn open(&self) -> io::Result<File> {
        self.open_with(OpenOptions::new().read(true))
    }

    pub fn open_to_overwrite(&self) -> io::Result<File> {
        self.open_with(OpenOptions::new().write(true))
    }

    pub fn create_file(&self) -> io::Result<File> {
        self.open_with(OpenOptions::new().read(true).write(true).create_new(true))
    }

    fn open_with(&self, options: &mut OpenOptions) -> io::Result<File> {
        Ok(self.folder.handle()?.open_with(&self.name, options.follow(FollowSymlinks::No).nonblock(true))?.into_std())
    }

    /// A directory as a file, to copy its attributes or to sync it. `None` where the system has no such thing.
    pub fn open_directory(&self) -> io::Result<Option<File>> {
        platform::as_file(&self.folder.handle()?.open_dir_nofollow(&self.name)?)
    }

    pub fn create_directory(&self) -> io::Result<NewDirectory> {
        self.folder.handle()?.create_dir(&self.name)?;
        self.folder.enter(&self.name).map(NewDirectory)
    }

    pub fn create_link(&self, target: &Path) -> io::Result<()> {
        platform::create_link(&*self.folder.handle()?, &self.name, target)
    }

    pub fn remove(&self, kind: Kind) -> io::Result<()> {
        let dir = self.handle_to_take_from(kind)?;
        if kind == Kind::Directory { dir.remove_dir(&self.name) } else { dir.remove_file_or_symlink(&self.name) }
    }

    /// The library's `remove_dir_all` keeps a handle open for each level, which a deep tree has too many of.
    pub fn remove_tree(&self) -> io::Result<()> {
        let (folder, entries) = self.folder.list(&self.name)?;
        for entry in entries {
            let place = Self::new(&folder, &entry.name);
            if entry.kind == Kind::Directory { place.remove_tree()? } else { place.remove(entry.kind)? }
        }
        self.remove(Kind::Directory)
    }

    pub fn rename_over(&self, to: &Self) -> io::Result<()> {
        self.folder.handle()?.rename(&self.name, &*to.folder.handle()?, &to.name)
    }

    /// Fails with `AlreadyExists` rather than overwrite.
    pub fn rename_new(&self, kind: Kind, to: &Self) -> io::Result<()> {
        let from = self.handle_to_take_from(kind)?;
        match platform::rename_exclusively(&from, &self.name, &*to.folder.handle()?, &to.name) {
            // NFS and some FUSE filesystems have no exclusive rename.
            Err(error) if matches!(error.kind(), io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput) => {
                if to.metadata().is_ok() { Err(io::ErrorKind::AlreadyExists.into()) } else { self.rename_over(to) }
            }
            done => done,
        }
    }

    fn handle_to_take_from(&self, kind: Kind) -> io::Result<Arc<cap_std::fs::Dir>> {
        let dir = self.folder.handle()?;
        if kind == Kind::Directory && platform::HANDLES_PIN_DIRECTORIES {
            self.folder.close_handles();
        }
        Ok(dir)
    }

    pub fn is_readable(&self) -> bool {
        self.folder.handle().is_ok_and(|dir| platform::is_readable(&dir, &self.name))
    }

    pub fn is_writable(&self, metadata: &Metadata) -> bool {
        self.folder.handle().is_ok_and(|dir| platform::is_writable(&dir, &self.name, metadata))
    }

    /// Whether `file` is mounted over this name, as a container's single-file volume is.
    pub fn is_mounted(&self, file: &File) -> bool {
        self.folder.handle().is_ok_and(|dir| platform::is_mounted(&dir, file))
    }

    /// Fails as removing the entry would, for want of permission or on a read-only filesystem.
    pub fn check_removal(&self) -> io::Result<()> {
        platform::check_removal(&*self.folder.handle()?)
    }

    /// Makes the name last through a power loss.
    pub fn sync_name(&self) -> io::Result<()> {
        platform::as_file(&*self.folder.handle()?)?.as_ref().map_or(Ok(()), File::sync_all)
    }
}
