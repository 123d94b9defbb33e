//! What earlier calls worked out from the rule files. It is used again only on proof that none of them has changed.

use std::ffi::OsString;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::Session;
use super::resource::Position;
use super::view::View;
use crate::policy::RuleFiles;
use crate::sandbox::{Dir, Handles, MOST_KEPT, Source, Witnesses};

/// A position with all that it was made from.
struct Kept {
    position: Arc<Position>,
    parent: Arc<Position>,
    views: Vec<Arc<View>>,
    witnesses: Witnesses,
}

type KeptView = Arc<(Arc<View>, Witnesses)>;

pub(super) struct Recall {
    pub handles: Handles,
    /// By root.
    views: Vec<Mutex<Option<KeptView>>>,
    positions: Mutex<LruCache<OsString, Arc<Kept>>>,
}

impl Recall {
    pub fn new(roots: usize) -> Self {
        let views = (0..roots).map(|_| Mutex::default()).collect();
        Self { handles: Handles::default(), views, positions: Mutex::new(LruCache::sparse(MOST_KEPT)) }
    }
}

impl Session<'_> {
    pub(super) fn recall_view(&self, root: usize) -> Option<Arc<View>> {
        let kept = self.authorizer.recall.views[root].lock().clone()?;
        kept.1.hold().then(|| kept.0.clone())
    }

    pub(super) fn keep_view(&self, root: usize, view: &Arc<View>, sources: Vec<Source>) {
        // Why a file cannot be read may pass without any change to it.
        let witnesses = view.standing.broken.is_empty().then(|| Witnesses::gather(sources, self.started)).flatten();
        *self.authorizer.recall.views[root].lock() = witnesses.map(|witnesses| Arc::new((view.clone(), witnesses)));
    }

    /// The resolver gives the same handle only for a directory that has the same names in it.
    pub(super) fn recall_position(
        &self,
        path: &std::path::Path,
        dir: &Arc<Dir>,
        parent: &Arc<Position>,
    ) -> Option<Arc<Position>> {
        let kept = self.authorizer.recall.positions.lock().get(path.as_os_str()).cloned()?;
        let same_dir = kept.position.handle.as_ref().is_some_and(|handle| Arc::ptr_eq(handle, dir));
        let same_parent =
            Arc::ptr_eq(&kept.parent, parent) || kept.parent.scopes.is_empty() && parent.scopes.is_empty();
        let same_views = || {
            kept.position.scopes.iter().zip(&kept.views).all(|((root, _), view)| Arc::ptr_eq(self.view(*root), view))
        };
        (same_dir && same_parent && same_views() && kept.witnesses.hold()).then(|| kept.position.clone())
    }

    pub(super) fn keep_position(&self, position: &Arc<Position>, parent: &Arc<Position>, files: &[RuleFiles]) {
        let recall = &self.authorizer.recall;
        let is_sound = files.iter().flat_map(|found| &found.files).all(|file| file.broken.is_none());
        let may_return = position.handle.as_ref().is_some_and(|dir| recall.handles.keeps(&position.path, dir));
        let sources = files.iter().flat_map(|found| found.sources.clone());
        if is_sound
            && may_return
            && let Some(witnesses) = Witnesses::gather(sources, self.started)
        {
            let views = position.scopes.iter().map(|(root, _)| self.view(*root).clone()).collect();
            let kept = Kept { position: position.clone(), parent: parent.clone(), views, witnesses };
            recall.positions.lock().put(position.path.clone().into(), Arc::new(kept));
        }
    }
}
