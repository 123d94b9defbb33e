//! One name in one directory, and all that can be done to it. It leads to no other entry, and follows no link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::OpenOptions;

use super::{DirEntry, Folder, Kind, Metadata, platform};

/// Starts the name of a file that is being written.
const TEMPORARY_PREFIX: &str = ".palisade-tmp-";

#[inline]
pub fn is_temporary_name(name: &[u8]) -> bool {
    name.starts_with(TEMPORARY_PREFIX.as_bytes())
}

#[derive(Clone, Debug)]
pub struct Place {
    pub(super) folder: Arc<Folder>,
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
#[derive(Clone)]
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

    /// The place of a path below `directory`, which is absolute. It fails if a link or a `..` is on the way.
    pub fn below(directory: &Path, path: &Path) -> io::Result<Self> {
        let outside = || io::Error::other("it is not below the served directory");
        let rest = path.strip_prefix(directory).map_err(|_| outside())?;
        let mut names = rest.components().map(|part| match part {
            Component::Normal(name) => Ok(name),
            _ => Err(outside()),
        });
        let name = names.next_back().ok_or_else(outside)??;
        let top = Arc::new(Folder::default()).enter(directory.as_os_str())?;
        Ok(Self::new(&names.try_fold(top, |folder, name| folder.enter(name?))?, name))
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// An unused hidden name in the same directory.
    pub fn temporary_sibling(&self) -> Self {
        let name = format!("{TEMPORARY_PREFIX}{:016x}", RandomState::new().hash_one(std::process::id()));
        Self::new(&self.folder, name.as_ref())
    }

    pub fn has_temporary_name(&self) -> bool {
        is_temporary_name(self.name.as_encoded_bytes())
    }

    /// Whether it has a temporary name, or is inside a directory that has one.
    pub fn is_temporary(&self) -> bool {
        let mut names = std::iter::once(&self.name).chain(self.folder.ancestors().map(|folder| &folder.name));
        names.any(|name| is_temporary_name(name.as_encoded_bytes()))
    }

    /// Opens and lists a temporary directory. All in one is Palisade's own, so this leads to no entry under the rules.
    pub fn list_temporary(&self) -> io::Result<(Arc<Folder>, Vec<DirEntry>)> {
        if !self.is_temporary() {
            return Err(io::Error::other("it is not a temporary directory"));
        }
        self.folder.list(&self.name)
    }

    /// The same as places.
    pub fn temporary_entries(&self) -> io::Result<Vec<(Self, Kind)>> {
        let (folder, entries) = self.list_temporary()?;
        Ok(entries.iter().map(|entry| (Self::new(&folder, &entry.name), entry.kind)).collect())
    }

    pub fn name(&self) -> &OsStr {
        &self.name
    }

    /// `None` if nothing is there.
    pub fn metadata_if_present(&self) -> io::Result<Option<Metadata>> {
        match self.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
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

    /// To read it, and to lock it with `platform::try_lock`.
    pub fn open_to_lock(&self) -> io::Result<File> {
        let file = self.open()?;
        let writable =
            platform::locks_need_writing(&file).then(|| self.open_with(OpenOptions::new().read(true).write(true)));
        Ok(writable.and_then(Result::ok).unwrap_or(file))
    }

    pub fn open_to_overwrite(&self) -> io::Result<File> {
        self.open_with(OpenOptions::new().write(true))
    }

    pub fn create_file(&self) -> io::Result<File> {
        self.open_with(OpenOptions::new().read(true).write(true).create_new(true))
    }

    /// Nobody else can open it before it gets its real attributes.
    pub fn create_private_file(&self) -> io::Result<File> {
        self.open_with(platform::private(OpenOptions::new().read(true).write(true).create_new(true)))
    }

    pub fn open_to_append(&self) -> io::Result<File> {
        self.open_with(OpenOptions::new().append(true))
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
        platform::allow_removal(&dir, &self.name);
        if kind == Kind::Directory { dir.remove_dir(&self.name) } else { dir.remove_file_or_symlink(&self.name) }
    }

    /// Gives each of the two entries the name of the other, in one step. Fails with `Unsupported` where the system or
    /// the filesystem cannot.
    pub fn exchange(&self, other: &Self) -> io::Result<()> {
        platform::exchange(&*self.folder.handle()?, &self.name, &*other.folder.handle()?, &other.name)
    }

    pub fn rename_over(&self, to: &Self) -> io::Result<()> {
        self.folder.handle()?.rename(&self.name, &*to.folder.handle()?, &to.name)
    }

    /// Fails with `AlreadyExists` rather than overwrite.
    pub fn rename_new(&self, kind: Kind, to: &Self) -> io::Result<()> {
        let from = self.handle_to_take_from(kind)?;
        match platform::rename_exclusively(&from, &self.name, &*to.folder.handle()?, &to.name) {
            // Windows, NFS, shares on macOS and some FUSE filesystems have no exclusive rename.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                if to.metadata().is_ok() {
                    Err(io::ErrorKind::AlreadyExists.into())
                } else {
                    self.rename_over(to)
                }
            }
            done => done,
        }
    }

    fn handle_to_take_from(&self, kind: Kind) -> io::Result<Arc<cap_std::fs::Dir>> {
        let dir = self.folder.handle()?;
        if kind == Kind::Directory && (platform::HANDLES_BLOCK_RENAMES || platform::is_on_smb(&dir)) {
            Folder::close_handles();
        }
        Ok(dir)
    }

    pub fn is_on_smb(&self) -> bool {
        self.folder.handle().is_ok_and(|dir| platform::is_on_smb(&dir))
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
        platform::as_file(&*self.folder.handle()?)?.as_ref().map_or(Ok(()), platform::sync)
    }
}
