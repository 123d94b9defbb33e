//! The one way of learning that files changed: the kernel's queue of change events, drained before each call.
//!
//! The kernel queues an event before the system call that caused it returns. So whoever watches a path before reading
//! it, and finds no event for it later, knows that what was read still holds. Where a system or a filesystem makes no
//! such promise, nothing can be watched, and nothing is remembered from call to call.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::platform::EventQueue;
use super::{Kind, names};

/// A name that appeared or went away, or a watched file that was written.
#[derive(Debug)]
pub struct Changed {
    pub path: PathBuf,
    pub has_appeared: bool,
}

#[derive(Debug)]
pub struct Watcher {
    queue: EventQueue,
    /// By the kernel's number for a watch. Hard links, bind mounts and moves give one watch several paths.
    paths: Mutex<HashMap<i32, SmallVec<[PathBuf; 1]>>>,
}

impl Watcher {
    pub fn new() -> Option<Self> {
        Some(Self { queue: EventQueue::new()?, paths: Mutex::default() })
    }

    /// Watches the names in a directory, or the content of a file. False if that cannot be done.
    pub fn watch(&self, path: &Path, kind: Kind) -> bool {
        // Held while the watch is added, so that none of its events is drained before its path is known.
        let mut paths = self.paths.lock();
        let Some(watch) = self.queue.watch(path, kind, paths.len()) else { return false };
        let known = paths.entry(watch).or_default();
        if !known.iter().any(|known| known == path) {
            known.push(path.to_owned());
        }
        true
    }

    /// What changed since the last time. `None` if anything may have: the queue overflowed, or a mount changed.
    pub fn drain(&self) -> Option<Vec<Changed>> {
        let (mut paths, mut changes) = (self.paths.lock(), Vec::new());
        let is_complete = self.queue.drain(|event| {
            for watched in paths.get(&event.watch).into_iter().flatten() {
                let path = event.name.map_or_else(|| watched.clone(), |name| watched.join(name));
                changes.push(Changed { path, has_appeared: event.has_appeared });
            }
            if event.ends_watch {
                paths.remove(&event.watch);
            }
        });
        is_complete.then_some(changes)
    }
}

/// The paths that some remembered result was read from. Each is added before it is read.
#[derive(Debug, Default)]
pub struct Dependencies {
    watcher: Option<Arc<Watcher>>,
    are_all_watched: AtomicBool,
    directories: Mutex<HashSet<PathBuf>>,
    /// Folded, for filesystems that disregard letter case.
    paths: Mutex<HashSet<Vec<u8>>>,
}

impl Dependencies {
    /// Stands for every name in a directory.
    pub const ANY_NAME: &str = "*";

    pub fn new(watcher: Option<Arc<Watcher>>) -> Self {
        Self { are_all_watched: watcher.is_some().into(), watcher, ..Self::default() }
    }

    /// Whether the names exist in `directory`, and what they name.
    pub fn add_names(&self, directory: &Path, names: &[impl AsRef<OsStr>]) {
        if !self.are_all_watched.load(SeqCst) {
            return;
        }
        self.paths.lock().extend(names.iter().map(|name| names::fold_path(&directory.join(name.as_ref()))));
        let mut directories = self.directories.lock();
        if directories.insert(directory.to_owned()) {
            self.watch(directory, Kind::Directory);
        }
    }

    /// The content of a file whose name was added.
    pub fn add_content(&self, file: &Path) {
        self.watch(file, Kind::File);
    }

    fn watch(&self, path: &Path, kind: Kind) {
        if self.are_all_watched.load(SeqCst) && !self.watcher.as_ref().is_some_and(|it| it.watch(path, kind)) {
            self.give_up();
        }
    }

    /// From now on they never hold.
    pub fn give_up(&self) {
        self.are_all_watched.store(false, SeqCst);
    }

    pub fn hold_after(&self, changes: &[Changed]) -> bool {
        let paths = self.paths.lock();
        let is_listed = |path: &Path| paths.contains(&names::fold_path(path));
        let matters =
            |change: &Changed| is_listed(&change.path) || is_listed(&change.path.with_file_name(Self::ANY_NAME));
        self.are_all_watched.load(SeqCst) && !changes.iter().any(matters)
    }
}
