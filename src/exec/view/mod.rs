//! The filesystem that a command sees in the place of one served directory.
//!
//! The kernel caches names, attributes, listings and pages. Each `open`, each listing and each missing name still
//! comes here, and is checked against the disk and judged by the rules of that moment.
//!
//! Locks are taken in this order: `Run::requests`, a file's `Writing`, the change lock, the record, the nodes.

mod attributes;
mod content;
mod dispatch;
mod held;
mod listing;
mod locks;
mod lookup;
mod mount_points;
mod names;
mod nodes;
mod open;
mod refresh;
mod replies;
mod requests;

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use fuser::{Config, INodeNo, Notifier, SessionACL};
use parking_lot::Mutex;
use rustix::io::Errno;

use self::nodes::Nodes;
use super::run::{Result, Run};
use crate::authz::EXEC;
use crate::control::Control;
use crate::sandbox::{file_id, metadata_at};

/// A request may wait for the disk or for another request, so even one core needs a few.
const THREADS: std::ops::RangeInclusive<usize> = 3..=12;

pub(super) struct View {
    run: &'static Run,
    pub root: PathBuf,
    nodes: Mutex<Nodes>,
    listings: listing::OpenListings,
    lock_waiters: locks::Waiters,
    mount_points: mount_points::MountPoints,
    replaced_by_git: Mutex<HashMap<PathBuf, names::PutOffRemoval>>,
    last_handle: AtomicU64,
    notifier: OnceLock<Notifier>,
}

impl View {
    /// Answers the requests on a mounted `device` from now on.
    pub fn serve(run: &'static Run, root: &Path, device: OwnedFd) -> io::Result<&'static Self> {
        let view: &'static Self = Box::leak(Box::new(Self {
            run,
            root: root.to_owned(),
            nodes: Mutex::new(Nodes::new(root, &metadata_at(root)?)),
            listings: Mutex::default(),
            lock_waiters: Mutex::default(),
            mount_points: Default::default(),
            replaced_by_git: Mutex::default(),
            last_handle: AtomicU64::default(),
            notifier: OnceLock::new(),
        }));
        let mut config = Config::default();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        config.n_threads = Some(cores.clamp(*THREADS.start(), *THREADS.end()));
        // The kernel keeps other users out.
        let session = fuser::Session::from_fd(dispatch::Requests(view), device, SessionACL::All, config)?;
        view.notifier.get_or_init(|| session.notifier());
        std::thread::Builder::new().spawn(move || session.run())?;
        Ok(view)
    }

    /// A directory that takes the root's place has no view on it.
    pub fn has_its_root(&self) -> bool {
        metadata_at(&self.root).is_ok_and(|found| file_id(&found) == self.nodes.lock().root_id)
    }

    /// Does for the files that are still open what closing them would.
    pub fn finish(&self, control: &Control) {
        let session = || self.run.authorizer.session(EXEC, control);
        let writers = self.nodes.lock().writable_handles();
        for handle in writers {
            let session = session();
            if let Err(crate::authz::SystemCallError::Refused(refusal)) =
                self.end_writing(&session, &handle, &mut handle.shared.writing.lock())
            {
                self.run.refuse(&session, &refusal);
            }
        }
        self.replaced_by_git.lock().drain().for_each(|(_, removal)| self.run.refuse(&session(), &removal.refusal));
    }

    fn new_handle_id(&self) -> u64 {
        self.last_handle.fetch_add(1, Relaxed) + 1
    }

    /// Fails for a node that has lost its names, which makes the kernel look its path up again.
    fn path_of(&self, node: INodeNo) -> Result<PathBuf> {
        self.nodes.lock().path(node).ok_or(Errno::STALE.into())
    }
}
