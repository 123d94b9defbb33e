//! Keeps the rules current: the snapshot, and the list of folders whose rules come from somewhere else.
//!
//! A linked AGENTS.md or a `.git` file can make any path a rule source, from a folder that no call has visited. One
//! walk finds those folders, and change events then say which parts to walk again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::{DirRules, Entry, Facts, Ignored, Present, RuleKind, Rules, Snapshot, Store};
use crate::control::Stopped;
use crate::sandbox::{Kind, LastLink, Watcher};

/// How deep any walk goes below its start.
pub const DEPTH_LIMIT: usize = 2000;
const MOST_PENDING: usize = 4096;

#[derive(Debug)]
pub struct Tracker {
    pub store: Store,
    watcher: Option<Arc<Watcher>>,
    state: Mutex<State>,
    /// Locked for the whole of a walk.
    index: Mutex<Index>,
}

/// What the walks have found. It may hold folders that are gone.
#[derive(Debug, Default)]
struct Index {
    linked: BTreeSet<PathBuf>,
    /// Those that were hidden or could not be listed. Each new snapshot takes another look at them.
    not_entered: BTreeSet<PathBuf>,
    /// The rules inside the linked folders, and the snapshot that they are from.
    loaded: Option<(Weak<Snapshot>, Arc<[Arc<DirRules>]>)>,
}

#[derive(Debug)]
struct State {
    snapshot: Arc<Snapshot>,
    /// The directories to walk before the index is complete. `None` stands for all the roots.
    pending: Option<BTreeSet<PathBuf>>,
}

impl Tracker {
    pub fn new(store: Store, watcher: Option<Watcher>) -> Self {
        let watcher = watcher.map(Arc::new);
        let state = State { snapshot: Snapshot::new(&store, watcher.clone(), None), pending: None };
        Self { store, watcher, state: Mutex::new(state), index: Mutex::default() }
    }

    /// Rules that reflect every change which was finished before now.
    pub fn current(&self) -> Arc<Snapshot> {
        let mut state = self.state.lock();
        let changes = self.watcher.as_ref().and_then(|watcher| watcher.drain());
        if !changes.as_ref().is_some_and(|changes| state.snapshot.dependencies.hold_after(changes)) {
            state.snapshot = Snapshot::new(&self.store, self.watcher.clone(), None);
        }
        let is_complete = changes.is_some();
        for change in changes.into_iter().flatten() {
            let is_rule_file = change.path.file_name().is_some_and(|name| !Present::of(name).is_empty());
            let directory =
                if is_rule_file { change.path.parent() } else { change.is_new_directory.then_some(&*change.path) };
            let is_served = |directory: &&Path| self.store.roots.holding(directory).is_some();
            state.pending.iter_mut().for_each(|pending| pending.extend(directory.filter(is_served).map(PathBuf::from)));
        }
        state.pending.take_if(|pending| !is_complete || pending.len() > MOST_PENDING);
        state.snapshot.clone()
    }

    /// The rules inside each folder that has sources beyond its own entries, and that a call could reach.
    pub fn linked_folders(&self, rules: &Rules<'_>) -> Result<Arc<[Arc<DirRules>]>, Stopped> {
        let mut index = self.index.lock();
        // Taken with the snapshot of the same moment, so that the walk goes by rules no older than the events.
        let (pending, now) = {
            let mut state = self.state.lock();
            (state.pending.replace(BTreeSet::new()), Rules { snapshot: state.snapshot.clone(), ..*rules })
        };
        let mut starts = pending.unwrap_or_else(|| self.store.roots.iter().map(|root| root.path.clone()).collect());
        match &index.loaded {
            Some((of, loaded)) if starts.is_empty() && of.as_ptr() == Arc::as_ptr(&now.snapshot) => {
                return Ok(loaded.clone());
            }
            _ => starts.append(&mut index.not_entered),
        }
        let outermost = starts.iter().filter(|start| !start.ancestors().skip(1).any(|above| starts.contains(above)));
        let outermost: Vec<Entry> = outermost.filter_map(|start| now.directory_at(start)).collect();
        let search = Search { tracker: self, rules: &now, found: Mutex::default() };
        let walked = crate::threads::in_parallel(|| outermost.par_iter().try_for_each(|start| search.walk(start, 0)));
        walked.inspect_err(|_| self.state.lock().pending = None)?;
        let Index { mut linked, not_entered, .. } = search.found.into_inner();
        index.linked.append(&mut linked);
        let inside = |path: &PathBuf| {
            let directory = now.directory_at(path)?;
            Some(now.inside(&now.snapshot.resolver.enter(&directory.parent.folder, &directory.name).ok()?))
        };
        let loaded: Arc<[_]> = index.linked.iter().filter_map(inside).collect();
        // The snapshot watches the rules that hide a folder only once that folder has been the start of a walk.
        let are_watched = self.watcher.is_none() || not_entered.is_subset(&outermost.iter().map(Entry::path).collect());
        index.loaded = are_watched.then(|| (Arc::downgrade(&now.snapshot), loaded.clone()));
        index.not_entered = not_entered;
        Ok(loaded)
    }
}

impl Rules<'_> {
    /// The directory that has this very path, without links.
    fn directory_at(&self, path: &Path) -> Option<Entry> {
        let resolved = self.snapshot.resolver.resolve(path, LastLink::Keep);
        let is_directory = resolved.found.ok()?.metadata?.is_dir() && resolved.spellings.is_empty();
        is_directory.then(|| self.entry(&resolved.end, Kind::Directory))
    }
}

struct Search<'a> {
    tracker: &'a Tracker,
    rules: &'a Rules<'a>,
    found: Mutex<Index>,
}

impl Search<'_> {
    fn walk(&self, directory: &Entry, depth: usize) -> Result<(), Stopped> {
        // Whatever the rule files inside such a directory say, all in it stays hidden.
        let is_closed = directory.is(RuleKind::Forbidden)
            || (directory.is(RuleKind::Ignore) && self.rules.store.flags.ignored == Ignored::Refused);
        let is_entered =
            (!is_closed || directory.has(Facts::PASSAGE)) && !directory.has(Facts::GIT) && depth <= DEPTH_LIMIT;
        let open = || {
            let is_watched =
                self.tracker.watcher.as_ref().is_none_or(|it| it.watch(&directory.path(), Kind::Directory));
            self.rules.open(directory).ok().zip(Some(is_watched))
        };
        let Some(((inside, entries), is_watched)) = is_entered.then(open).flatten() else {
            self.found.lock().not_entered.insert(directory.path());
            return Ok(());
        };
        if !is_watched {
            self.tracker.state.lock().pending = None;
        }
        self.rules.control.advance(entries.len())?;
        if inside.scopes.iter().any(|scope| !scope.files.sources.is_empty()) {
            self.found.lock().linked.insert(directory.path());
        }
        let directories: Vec<_> = entries.into_iter().filter(|entry| entry.kind == Kind::Directory).collect();
        directories.into_par_iter().try_for_each(|entry| self.walk(&inside.entry(entry.name, entry.kind), depth + 1))
    }
}
