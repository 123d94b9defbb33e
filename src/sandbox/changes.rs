//! The one way of learning that files changed: the kernel's queue of change events, drained before each call.
//!
//! The kernel queues an event before the system call that caused it returns. So whoever watches a path before reading
//! it, and finds no event for it later, knows that what was read still holds. Where a system or a filesystem makes no
//! such promise, nothing can be watched, and nothing is remembered from call to call.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::platform::{EventQueue, FileId};
use super::{file_id_at, names};

/// Past this many, the changes that nobody has taken count as unknown.
const MOST_KEPT: usize = 1 << 16;

/// The kernel's number for a watch. It stays with its directory when that is moved.
pub type WatchId = i32;

/// What a watch reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// The names in a directory.
    Names,
    /// The content of a file.
    Content,
    /// The names in a directory, and the content and attributes of its entries.
    Entries,
}

/// A name that appeared or went away, or a watched file that was written.
#[derive(Clone, Debug)]
pub struct Changed {
    /// By the path that its watch was added with.
    pub path: PathBuf,
    pub watch: WatchId,
    /// The event is about what is watched itself, and not about an entry of it.
    pub is_of_watched: bool,
    pub has_appeared: bool,
    /// An empty directory was removed, or a watch has ended. All that was there has had an event of its own.
    pub is_clearing_up: bool,
}

#[derive(Debug)]
pub struct Watcher {
    queue: EventQueue,
    /// Half of what the user may have, which leaves the rest to editors and build tools.
    most_watches: usize,
    watches: Mutex<HashMap<WatchId, Watched>>,
    /// How many were left by the last [`Self::end_abandoned`].
    fewest_watches: AtomicUsize,
    /// A copy of what was drained, for [`Self::take_changes`]. `None` while nobody asks, and when some is unknown.
    kept: Mutex<Option<Vec<Changed>>>,
}

#[derive(Debug)]
struct Watched {
    id: Option<FileId>,
    /// Hard links, bind mounts and moves give one watch several paths.
    paths: SmallVec<PathBuf, 1>,
}

impl Watcher {
    pub fn new() -> Option<Self> {
        let (queue, limit) = EventQueue::new()?;
        let (watches, fewest_watches, kept) = Default::default();
        Some(Self { queue, most_watches: limit / 2, watches, fewest_watches, kept })
    }

    /// `None` if the path cannot be watched.
    pub fn watch(&self, path: &Path, interest: Interest) -> Option<WatchId> {
        // Held while the watch is added, so that none of its events is drained before its path is known.
        let mut watches = self.watches.lock();
        let watch = (watches.len() < self.most_watches).then(|| self.queue.watch(path, interest))??;
        let Watched { id, paths } =
            watches.entry(watch).or_insert_with(|| Watched { id: file_id_at(path), paths: SmallVec::new() });
        if !paths.iter().any(|known| known == path) {
            // Whoever relied on a former path has had the event of the move.
            if paths.len().is_power_of_two() {
                paths.retain(|known| file_id_at(known) == *id);
            }
            paths.push(path.to_owned());
        }
        Some(watch)
    }

    /// Ends the watches on what is at none of its paths any more, since it was moved away. Each end is an event.
    ///
    /// It looks at every path, so it waits until the watches have grown by half.
    pub fn end_abandoned(&self) {
        // The kernel's queue must hold their events.
        const MOST_AT_ONCE: usize = 8192;
        let all: Vec<WatchId> = match self.watches.lock() {
            watches if 2 * watches.len() > 3 * self.fewest_watches.load(SeqCst) => watches.keys().copied().collect(),
            _ => return,
        };
        let end_if_abandoned = |watch: &&WatchId| {
            let mut watches = self.watches.lock();
            let is_abandoned =
                watches.get(watch).is_some_and(|it| it.paths.iter().all(|path| file_id_at(path) != it.id));
            // The event of one that the kernel ended itself may have been lost in an overflow.
            if is_abandoned && !self.queue.end_watch(**watch) {
                watches.remove(watch);
            }
            is_abandoned
        };
        let ended = all.iter().filter(end_if_abandoned).take(MOST_AT_ONCE).count();
        self.fewest_watches.store(if ended == MOST_AT_ONCE { 0 } else { all.len() - ended }, SeqCst);
    }

    /// How much of this process's allowance of watches is taken, from 0 to 1.
    pub fn share_in_use(&self) -> f32 {
        self.watches.lock().len() as f32 / self.most_watches as f32
    }

    #[cfg(all(test, target_os = "linux"))]
    pub fn with_limit(self, most_watches: usize) -> Self {
        Self { most_watches, ..self }
    }

    /// What changed since the last time. `None` if anything may have: the queue overflowed, or a mount changed.
    pub fn drain(&self) -> Option<Vec<Changed>> {
        let (mut watches, mut changes) = (self.watches.lock(), Vec::new());
        let is_complete = self.queue.drain(|event| {
            for watched in watches.get(&event.watch).into_iter().flat_map(|watched| &watched.paths) {
                let path = event.name.map_or_else(|| watched.clone(), |name| watched.join(name));
                let (watch, is_of_watched, has_appeared) = (event.watch, event.name.is_none(), event.has_appeared);
                let is_clearing_up = event.removes_directory || event.ends_watch;
                changes.push(Changed { path, watch, is_of_watched, has_appeared, is_clearing_up });
            }
            if event.ends_watch {
                watches.remove(&event.watch);
            }
        });
        if !(is_complete && changes.is_empty()) {
            self.keep(is_complete.then_some(&changes));
        }
        is_complete.then_some(changes)
    }

    fn keep(&self, changes: Option<&Vec<Changed>>) {
        let mut kept = self.kept.lock();
        if kept.as_ref().is_some_and(Vec::is_empty) {
            self.queue.wake();
        }
        match (kept.as_mut(), changes) {
            (Some(kept), Some(changes)) if kept.len() < MOST_KEPT => kept.extend_from_slice(changes),
            _ => *kept = None,
        }
    }

    /// All that was drained since the last call, for the one reader beside the rules. `None` if that is not known, as
    /// at the first call.
    pub fn take_changes(&self) -> Option<Vec<Changed>> {
        self.kept.lock().replace(Vec::new())
    }

    /// Ends a [`Self::wait`].
    pub fn wake(&self) {
        self.queue.wake();
    }

    /// Returns when there may be something to drain or to take.
    pub fn wait(&self) {
        self.queue.wait();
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
            self.watch(directory, Interest::Names);
        }
    }

    /// The content of a file whose name was added.
    pub fn add_content(&self, file: &Path) {
        self.watch(file, Interest::Content);
    }

    fn watch(&self, path: &Path, interest: Interest) {
        if self.are_all_watched.load(SeqCst) && self.watcher.as_ref().and_then(|it| it.watch(path, interest)).is_none()
        {
            self.give_up();
        }
    }

    pub fn can_hold(&self) -> bool {
        self.are_all_watched.load(SeqCst)
    }

    /// From now on they never hold.
    pub fn give_up(&self) {
        self.are_all_watched.store(false, SeqCst);
    }

    pub fn hold_after<'c>(&self, mut changes: impl Iterator<Item = &'c Changed>) -> bool {
        let paths = self.paths.lock();
        let is_listed = |path: &Path| paths.contains(&names::fold_path(path));
        let matters =
            |change: &Changed| is_listed(&change.path) || is_listed(&change.path.with_file_name(Self::ANY_NAME));
        self.are_all_watched.load(SeqCst) && !changes.any(matters)
    }
}
