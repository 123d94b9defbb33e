//! Names the entries that a search has to look at, in a large tree that is searched again and again.
//!
//! The invariant: an entry is ruled out only if it was watched before it was read, and no change event has come for it
//! since. The index decides nothing. Whatever it does not rule out is judged and searched as without it.

mod directory;
mod grams;
mod refresh;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex, RwLock};
use rayon::prelude::*;

pub use self::directory::Known;
use self::directory::{Directory, Knowledge};
pub use self::grams::Required;
use crate::authz::{Narrowing, Session};
use crate::fs::Shortlist;
use crate::policy::Present;
use crate::sandbox::{Watcher, names};

/// Past this many changed names in a directory, all its entries count as changed.
const MOST_CHANGED_NAMES: usize = 64;
const MOST_STARTS: usize = 64;
/// Roughly what a directory takes beside its entries and its path, here and in the watcher.
const BYTES_OF_A_DIRECTORY: usize = 512;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A search that meets fewer entries than this is quick without an index.
    pub large_tree: u64,
    /// What does not fit is scanned.
    pub most_bytes: usize,
}

impl Limits {
    pub const DEFAULT: Self = Self { large_tree: 2_000, most_bytes: 96 << 20 };
}

/// What a search looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Names,
    Content,
}

/// What a search needs of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    None,
    /// It is binary, so it is judged and counted, but need not be opened.
    ToCount,
    ToSearch,
}

pub struct Index {
    limits: Limits,
    known: RwLock<Tree>,
    pending: Mutex<PendingWork>,
    has_work: Condvar,
}

/// What the background thread is to do.
#[derive(Default)]
struct PendingWork {
    /// Where the latest searches of large trees started.
    starts: Vec<PathBuf>,
    /// The trees to index.
    tops: BTreeMap<PathBuf, Subject>,
    has_new_top: bool,
    has_been_searched: bool,
}

#[derive(Default)]
struct Tree {
    /// By path, as plain text, which is far quicker to hash and compare.
    slots: HashMap<OsString, Slot>,
    bytes: usize,
    /// Counts up with each batch of events, and each reading of a directory.
    clock: u64,
    has_new_rules: bool,
}

/// A directory, and what has happened in it since its reading began.
#[derive(Default)]
struct Slot {
    /// `None` while it is read for the first time.
    directory: Option<Arc<Directory>>,
    /// When each name changed, by [`key_of`].
    changed: HashMap<u64, u64>,
    all_changed_at: Option<u64>,
}

/// A filesystem that disregards letter case may report a name in another spelling.
fn key_of(name: &[u8]) -> u64 {
    foldhash::fast::FixedState::default().hash_one(names::fold(name))
}

impl Slot {
    fn is_unchanged(&self) -> bool {
        self.all_changed_at.is_none() && self.changed.is_empty()
    }

    fn has_changed(&self, name: &[u8]) -> bool {
        self.all_changed_at.is_some() || (!self.changed.is_empty() && self.changed.contains_key(&key_of(name)))
    }

    fn note_all_changed(&mut self, now: u64) {
        (self.all_changed_at, self.changed) = (Some(now), HashMap::default());
    }
}

impl Index {
    pub fn new(limits: Limits) -> Self {
        Self { limits, known: RwLock::default(), pending: Mutex::default(), has_work: Condvar::new() }
    }

    /// What a walk from `start` has to visit. `need` gets each entry with its directory, relative to `start`.
    ///
    /// The session has drained the kernel's queue, so every change that was finished before the call counts.
    pub fn shortlist(
        &self,
        session: &Session<'_>,
        start: &Path,
        need: &(dyn Fn(&[u8], &Known<'_>) -> Need + Sync),
    ) -> Option<Shortlist> {
        let watcher =
            session.authorizer.watcher().filter(|_| self.known.read().slots.contains_key(start.as_os_str()))?;
        self.known.write().take_events(watcher);
        let known = self.known.read();
        crate::threads::in_parallel(|| known.shortlist(start, b"", need))
    }

    /// Called after each search. The second of a large tree has it indexed.
    pub fn note_search(&self, session: &Session<'_>, start: &Path, subject: Subject) {
        let Some(watcher) = session.authorizer.watcher() else { return };
        let mut pending = self.pending.lock();
        let is_indexed = pending.tops.iter().any(|(top, known)| start.starts_with(top) && *known >= subject);
        if !is_indexed && session.control.progress() >= self.limits.large_tree {
            let outer = |earlier: &PathBuf| match start.starts_with(earlier) {
                true => Some(earlier.clone()),
                false => earlier.starts_with(start).then(|| start.into()),
            };
            if let Some(top) = pending.starts.iter().filter_map(outer).min() {
                let inner = pending.tops.extract_if(.., |inner, _| inner.starts_with(&top));
                let subject = inner.map(|(_, subject)| subject).fold(subject, Subject::max);
                pending.tops.insert(top, subject);
                pending.has_new_top = true;
            }
            pending.starts.insert(0, start.into());
            pending.starts.truncate(MOST_STARTS);
        }
        if !pending.tops.is_empty() {
            pending.has_been_searched = true;
            self.has_work.notify_one();
            watcher.wake();
        }
    }

    /// For `get_permissions`.
    pub fn summary(&self) -> String {
        match self.known.read().bytes {
            0 => "none".into(),
            bytes => format!("{:.1} of {} MiB", bytes as f64 / f64::from(1 << 20), self.limits.most_bytes >> 20),
        }
    }
}

impl Tree {
    fn take_events(&mut self, watcher: &Watcher) {
        self.clock += 1;
        let now = self.clock;
        let Some(changes) = watcher.take_changes() else {
            self.has_new_rules = true;
            return self.slots.values_mut().for_each(|slot| slot.note_all_changed(now));
        };
        for path in changes.iter().map(|change| &change.path) {
            if let Some((slot, name)) =
                path.parent().and_then(|parent| self.slots.get_mut(parent.as_os_str())).zip(path.file_name())
            {
                self.has_new_rules |= !Present::of(name).is_empty();
                if slot.all_changed_at.is_some() || slot.changed.len() == MOST_CHANGED_NAMES {
                    slot.note_all_changed(now);
                } else {
                    slot.changed.insert(key_of(name.as_encoded_bytes()), now);
                }
            }
            // Another directory may be in its place now.
            for below in self.paths_from(path) {
                self.slots.entry(below.into()).and_modify(|slot| slot.note_all_changed(now));
            }
        }
    }

    /// The paths of the slots at and below `top`.
    fn paths_from(&self, top: &Path) -> Vec<PathBuf> {
        let (mut paths, mut to_visit) =
            (Vec::new(), Vec::from_iter(self.slots.contains_key(top.as_os_str()).then(|| top.to_owned())));
        while let Some(path) = to_visit.pop() {
            let entries = self
                .slots
                .get(path.as_os_str())
                .into_iter()
                .flat_map(|slot| &slot.directory)
                .flat_map(|it| it.entries());
            to_visit.extend(entries.filter(Known::is_entered).map(|entry| path.join(entry.to_name())));
            paths.push(path);
        }
        paths
    }

    fn shortlist(
        &self,
        path: &Path,
        relative: &[u8],
        need: &(dyn Fn(&[u8], &Known<'_>) -> Need + Sync),
    ) -> Option<Shortlist> {
        let slot = self.slots.get(path.as_os_str())?;
        let directory = slot.directory.as_ref()?;
        let inner = |entry: &Known<'_>| {
            let relative = if relative.is_empty() { entry.name.to_vec() } else { [relative, entry.name].join(&b'/') };
            self.shortlist(&path.join(entry.to_name()), &relative, need)
        };
        let directories: Vec<Known<'_>> = directory.entries().filter(Known::is_entered).collect();
        let mut inner = directories.par_iter().map(inner).collect::<Vec<_>>().into_iter();
        let (mut wanted, mut unwanted) = (Vec::new(), foldhash::HashSet::default());
        let (mut below, mut only_counted) = (HashMap::default(), foldhash::HashSet::default());
        for entry in directory.entries() {
            let inner = entry.is_entered().then(|| inner.next().flatten());
            let is_certain = entry.knowledge != Knowledge::Hidden && !slot.has_changed(entry.name);
            let need = if is_certain { need(relative, &entry) } else { Need::ToSearch };
            if need == Need::None && inner.as_ref().is_none_or(|it| it.as_ref().is_some_and(Shortlist::is_empty)) {
                unwanted.extend((!slot.is_unchanged()).then(|| entry.to_name()));
                continue;
            }
            wanted.extend(slot.is_unchanged().then(|| entry.to_entry()));
            only_counted.extend((need == Need::ToCount).then(|| entry.to_name()));
            below.extend(inner.flatten().map(|inner| (entry.to_name(), inner)));
        }
        let narrowing = match slot.is_unchanged() {
            true => Narrowing::Only(wanted, directory.rule_files),
            false => Narrowing::AllBut(unwanted),
        };
        Some(Shortlist { id: directory.id, narrowing, only_counted, below })
    }
}
