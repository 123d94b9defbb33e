//! A directory, known by its parent, its name and its identity.
//!
//! Only the latest handles stay open. An older one is opened again when it is needed, and must then be the same
//! directory, so a call never acts in a directory that was swapped in after its rules were read.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use parking_lot::Mutex;

use super::names::StoredNames;
use super::platform::{self, FileId};
use super::{DirEntry, Metadata, file_id, metadata_at};

/// With the files that the calls in flight hold, this stays within a limit of 256 descriptors.
const MOST_OPEN: usize = 64;

/// The handles that are kept open, oldest first. All calls share them, so their number does not grow with the calls.
static OPEN_HANDLES: Mutex<VecDeque<Arc<Dir>>> = Mutex::new(VecDeque::new());

#[derive(Debug, Default)]
pub struct Folder {
    /// `None` only for the nameless folder that every absolute path starts from.
    pub parent: Option<Arc<Folder>>,
    pub name: OsString,
    /// `None` if it was never opened, because it does not exist or lies outside the roots.
    pub id: Option<FileId>,
    /// Its change time when it was opened. Moving a directory sets that.
    pub changed: Option<SystemTime>,
    handle: Mutex<Weak<Dir>>,
    /// Set once a name in it has been found in one letter case and not in another.
    pub(super) tells_case_apart: AtomicBool,
    /// The last listing, where a name may be stored in another letter case or Unicode form.
    pub(super) stored_names: Mutex<Option<Box<StoredNames>>>,
}

impl Folder {
    pub fn is_opened(&self) -> bool {
        self.id.is_some()
    }

    /// This folder and those above it, innermost first.
    pub fn ancestors(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |folder| folder.parent.as_ref())
    }

    pub fn path(&self) -> PathBuf {
        self.join("".as_ref())
    }

    pub fn join(&self, name: &OsStr) -> PathBuf {
        let upward = std::iter::successors(Some(self), |folder| folder.parent.as_deref()).map(|folder| &*folder.name);
        let names: smallvec::SmallVec<&OsStr, 16> = std::iter::once(name).chain(upward).collect();
        let mut path = PathBuf::with_capacity(names.iter().map(|name| name.len() + 1).sum());
        path.extend(names.iter().rev().filter(|name| !name.is_empty()));
        path
    }

    /// The folder `name` in this one, without a look at the disk.
    pub fn assume(self: &Arc<Self>, name: &OsStr) -> Arc<Self> {
        Arc::new(self.child(name))
    }

    /// Opens the directory `name`. It fails on a link.
    pub fn enter(self: &Arc<Self>, name: &OsStr) -> io::Result<Arc<Self>> {
        self.opened_child(name, self.open_child(name)?)
    }

    /// Opens the directory `name` and reads its entries, sorted by name.
    pub fn list(self: &Arc<Self>, name: &OsStr) -> io::Result<(Arc<Self>, Vec<DirEntry>)> {
        let (dir, entries) = match self.id {
            Some(_) => platform::list(&*self.handle()?, name)?,
            None => platform::list(&self.open_child(name)?, ".".as_ref())?,
        };
        // Comparing the first bytes as one number settles most pairs without a call to compare strings.
        let mut keyed: Vec<_> = entries.into_iter().map(|entry| (first_bytes(&entry.name), entry)).collect();
        keyed.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.name.cmp(&b.1.name)));
        Ok((self.opened_child(name, dir)?, keyed.into_iter().map(|(_, entry)| entry).collect()))
    }

    /// Of a link itself, not of its target.
    pub fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        match self.id {
            Some(_) => self.handle()?.symlink_metadata(name),
            None => metadata_at(&self.join(name)),
        }
    }

    /// A folder that was never opened is opened by its path. That is the folder of a single served file.
    pub(super) fn handle(&self) -> io::Result<Arc<Dir>> {
        let known = self.handle.lock().upgrade();
        match (known, &self.parent, self.id) {
            (Some(dir), ..) => Ok(dir),
            (None, Some(parent), Some(id)) => match parent.open_child(&self.name)? {
                dir if file_id(&dir.dir_metadata()?) == id => Ok(self.keep_open(dir)),
                _ => Err(io::Error::other("one of its directories was replaced during the call. Try again")),
            },
            _ => platform::open_directory(&self.path()).map(Arc::new),
        }
    }

    /// Windows and SMB neither rename nor remove a directory while a handle on it, or in it, is open.
    pub fn close_handles() {
        OPEN_HANDLES.lock().clear();
    }

    fn child(self: &Arc<Self>, name: &OsStr) -> Self {
        Self {
            parent: Some(self.clone()),
            name: name.to_owned(),
            id: None,
            changed: None,
            handle: Mutex::default(),
            tells_case_apart: AtomicBool::new(false),
            stored_names: Mutex::default(),
        }
    }

    fn open_child(&self, name: &OsStr) -> io::Result<Dir> {
        match self.id {
            Some(_) => self.handle()?.open_dir_nofollow(name),
            None => platform::open_directory(&self.join(name)),
        }
    }

    fn opened_child(self: &Arc<Self>, name: &OsStr, dir: Dir) -> io::Result<Arc<Self>> {
        let mut child = self.child(name);
        let metadata = dir.dir_metadata()?;
        (child.id, child.changed) = (Some(file_id(&metadata)), Some(platform::changed(&metadata)));
        child.keep_open(dir);
        Ok(Arc::new(child))
    }

    fn keep_open(&self, dir: Dir) -> Arc<Dir> {
        let dir = Arc::new(dir);
        *self.handle.lock() = Arc::downgrade(&dir);
        let mut open = OPEN_HANDLES.lock();
        open.push_back(dir.clone());
        let oldest = (open.len() > MOST_OPEN).then(|| open.pop_front());
        // The lock goes first, so that other threads do not wait for the close.
        drop((open, oldest));
        dir
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // This last reference closes the handle, after the lock is released.
        if let Some(dir) = self.handle.get_mut().upgrade() {
            OPEN_HANDLES.lock().retain(|open| !Arc::ptr_eq(open, &dir));
        }
    }
}

fn first_bytes(name: &OsStr) -> u64 {
    let name = name.as_encoded_bytes();
    let padded = || name.iter().zip((0..8).rev()).map(|(byte, place)| u64::from(*byte) << (8 * place)).sum();
    name.first_chunk().map_or_else(padded, |bytes| u64::from_be_bytes(*bytes))
}
