//! A hidden name beside the real ones, for what is not in place yet or no longer.
//!
//! Whatever has the name is removed when this is dropped. The name is logged before it is used, so after a crash
//! recovery removes it instead.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::authz::Session;
use crate::journal::RunLog;
use crate::sandbox::{Kind, Place};

pub(super) struct Temporary {
    pub place: Place,
    run_log: Arc<RunLog>,
    is_removed: AtomicBool,
}

impl Temporary {
    /// `place` is an unused temporary name.
    pub fn new(session: &Session<'_>, place: Place) -> Self {
        Self::logged_in(&session.authorizer.journal.run_log, place)
    }

    pub fn logged_in(run_log: &Arc<RunLog>, place: Place) -> Self {
        run_log.note_temporary(place.path());
        Self { place, run_log: run_log.clone(), is_removed: AtomicBool::new(false) }
    }

    /// Removes it now. Only the first call tries.
    pub fn remove(&self) -> io::Result<()> {
        if self.is_removed.swap(true, Relaxed) { Ok(()) } else { remove_temporary(&self.place) }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = self.remove();
        self.run_log.temporary_is_gone();
    }
}

/// Removes what has a temporary name, if anything does, with all in it. It refuses any other name.
pub(super) fn remove_temporary(place: &Place) -> io::Result<()> {
    if !place.is_temporary() {
        return Err(io::Error::other("it is not a temporary file"));
    }
    place.metadata_if_present()?.map_or(Ok(()), |found| remove_tree(place, found.file_type().into()))
}

/// Removes as much as it can, and gives the first error. The library's `remove_dir_all` keeps a handle open for each
/// level, which a deep tree has too many of.
fn remove_tree(place: &Place, kind: Kind) -> io::Result<()> {
    let mut outcome = Ok(());
    if kind == Kind::Directory {
        for (entry, kind) in place.temporary_entries()? {
            outcome = outcome.and(remove_tree(&entry, kind));
        }
    }
    outcome.and_then(|()| place.remove(kind))
}
