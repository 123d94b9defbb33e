//! Keeps the rules current: it drains the change events, and drops the snapshot when one of its sources changed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::link_index::LinkIndex;
use super::{Snapshot, Store};
use crate::sandbox::{Changed, Watcher, is_temporary_name};

const MOST_APPEARED: usize = 4096;

#[derive(Debug)]
pub struct Tracker {
    pub store: Store,
    pub watcher: Option<Arc<Watcher>>,
    pub(super) state: Mutex<State>,
    /// Locked for the whole of a walk.
    pub(super) index: Mutex<LinkIndex>,
}

#[derive(Debug)]
pub(super) struct State {
    pub snapshot: Arc<Snapshot>,
    /// The paths that have appeared since the index was brought up to date. `None` if that is not known.
    pub appeared: Option<BTreeSet<PathBuf>>,
}

impl Tracker {
    pub fn new(store: Store, watcher: Option<Watcher>) -> Self {
        let watcher = watcher.map(Arc::new);
        let state = State { snapshot: Snapshot::new(&store, watcher.clone(), None), appeared: None };
        Self { store, watcher, state: Mutex::new(state), index: Mutex::default() }
    }

    /// Rules that reflect every change which was finished before now.
    pub fn current(&self) -> Arc<Snapshot> {
        let mut state = self.state.lock();
        let changes = self.watcher.as_ref().and_then(|watcher| watcher.drain());
        // The kernel asks a view about no path in a removed directory, and a new one of that name has its own event.
        let may_matter = |change: &&Changed| !(change.is_clearing_up && self.store.flags.is_exec);
        if !changes.as_ref().is_some_and(|it| state.snapshot.dependencies.hold_after(it.iter().filter(may_matter))) {
            state.snapshot = Snapshot::new(&self.store, self.watcher.clone(), None);
        }
        let counts = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            !is_temporary_name(name) && self.store.roots.holding(path).is_some()
        };
        state.appeared = state.appeared.take().zip(changes).and_then(|(mut appeared, changes)| {
            appeared.extend(changes.into_iter().filter(|change| change.has_appeared).map(|it| it.path).filter(counts));
            (appeared.len() <= MOST_APPEARED).then_some(appeared)
        });
        state.snapshot.clone()
    }
}
