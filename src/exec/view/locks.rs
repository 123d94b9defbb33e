//! Takes a command's locks on the real files, so that they hold against programs outside too.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use fuser::{LockOwner, LockType, ReplyEmpty, RequestId};
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use parking_lot::Mutex;
use rustix::fs::{FlockOperation, OFlags};

use super::View;
use super::open::{Handle, reopen};
use super::replies::answer;
use crate::sandbox::Metadata;

/// A lock that its holder has just given up by closing a file may still be here for a moment.
const RELEASE_DELAY: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// The requests that wait for a lock. A signal to the process sets the flag.
pub(super) type Waiters = Mutex<HashMap<RequestId, Arc<AtomicBool>>>;

/// The `fcntl` locks on one file. Each owner has a descriptor of its own, and the system sorts out the rest.
#[derive(Default)]
pub(super) struct RangeLocks(Mutex<HashMap<u64, Holder>>);

struct Holder {
    file: Arc<File>,
    /// The one that it last locked through.
    handle: u64,
    process: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Range {
    pub start: u64,
    /// The last byte. `i64::MAX` stands for all that follow.
    pub end: u64,
    pub kind: LockType,
}

impl Range {
    fn to_system(self) -> libc::flock {
        let kind = match self.kind {
            LockType::Read => libc::F_RDLCK,
            LockType::Write => libc::F_WRLCK,
            LockType::Unlock => libc::F_UNLCK,
        };
        let length = if self.end >= i64::MAX as u64 { 0 } else { self.end - self.start + 1 };
        libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: self.start as _,
            l_len: length as _,
            l_pid: 0,
        }
    }

    pub fn try_lock(self, file: &File) -> io::Result<()> {
        Ok(fcntl(file, FcntlArg::F_OFD_SETLK(&self.to_system())).map(drop)?)
    }
}

pub(super) fn try_lock_whole(file: &File, kind: LockType) -> io::Result<()> {
    let operation = match kind {
        LockType::Read => FlockOperation::NonBlockingLockShared,
        LockType::Write => FlockOperation::NonBlockingLockExclusive,
        LockType::Unlock => FlockOperation::Unlock,
    };
    Ok(rustix::fs::flock(file, operation)?)
}

impl RangeLocks {
    pub fn file_of(&self, handle: &Handle, owner: LockOwner, process: u32) -> io::Result<Arc<File>> {
        let mut holders = self.0.lock();
        let (file, known_process) = match holders.get(&owner.0) {
            Some(holder) => (holder.file.clone(), holder.process),
            None => {
                let access = rustix::fs::fcntl_getfl(&handle.file)? & OFlags::RWMODE;
                let file = reopen(&handle.file, OFlags::RDWR).or_else(|_| reopen(&handle.file, access));
                (Arc::new(file.or_else(|_| handle.file.try_clone())?), 0)
            }
        };
        // An unlock comes without a process.
        holders.insert(owner.0, Holder { file: file.clone(), handle: handle.id, process: process.max(known_process) });
        Ok(file)
    }

    /// A lock of another owner that is in the way, with its process.
    pub fn conflict(&self, handle: &Handle, owner: LockOwner, wanted: Range) -> io::Result<(Range, u32)> {
        let (holders, mut lock) = (self.0.lock(), wanted.to_system());
        fcntl(holders.get(&owner.0).map_or(&handle.file, |holder| &*holder.file), FcntlArg::F_OFD_GETLK(&mut lock))?;
        let kind = match i32::from(lock.l_type) {
            libc::F_RDLCK => LockType::Read,
            libc::F_WRLCK => LockType::Write,
            _ => LockType::Unlock,
        };
        let end = if lock.l_len == 0 { i64::MAX as u64 } else { (lock.l_start + lock.l_len - 1) as u64 };
        // The system names no process for the locks that are taken here.
        let inside = holders.iter().filter(|(other, _)| **other != owner.0).map(|(_, holder)| holder.process).max();
        Ok((Range { start: lock.l_start as u64, end, kind }, u32::try_from(lock.l_pid).ok().or(inside).unwrap_or(0)))
    }

    pub fn end_of_owner(&self, owner: LockOwner) {
        self.0.lock().remove(&owner.0);
    }

    pub fn end_of_handle(&self, handle: u64) {
        self.0.lock().retain(|_, holder| holder.handle != handle);
    }
}

impl View {
    /// Waiting takes a thread of its own, so that it holds up no other request.
    pub(super) fn lock(
        &'static self,
        (request, reply): (RequestId, ReplyEmpty),
        handle: Arc<Handle>,
        may_wait: bool,
        try_lock: impl Fn(&Handle) -> io::Result<()> + Send + 'static,
    ) {
        let is_taken =
            |outcome: &io::Result<()>| outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        let mut outcome = try_lock(&handle);
        if !is_taken(&outcome) && !self.is_stale(&handle) {
            return answer(reply, outcome.map_err(Into::into));
        }
        let (is_interrupted, started) = (Arc::new(AtomicBool::new(false)), Instant::now());
        self.lock_waiters.lock().insert(request, is_interrupted.clone());
        // Without the thread the reply is dropped, which answers with an error.
        let _ = std::thread::Builder::new().stack_size(256 << 10).spawn(move || {
            while is_taken(&outcome) && (may_wait || started.elapsed() < RELEASE_DELAY) {
                std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_micros(200), LONGEST_PAUSE));
                outcome = if is_interrupted.load(Relaxed) {
                    Err(io::ErrorKind::Interrupted.into())
                } else {
                    try_lock(&handle)
                };
            }
            // Whoever takes a lock expects to read what its last holder wrote.
            if outcome.is_ok() && self.is_stale(&handle) {
                self.drop_cached_content(handle.node);
            }
            self.lock_waiters.lock().remove(&request);
            answer(reply, outcome.map_err(Into::into));
        });
    }

    fn is_stale(&self, handle: &Handle) -> bool {
        let (found, mut nodes) = (Metadata::from_file(&handle.file), self.nodes.lock());
        nodes.get(handle.node).zip(found.ok()).is_some_and(|(node, found)| {
            node.observe(&found);
            node.is_stale
        })
    }

    /// False if the request is not waiting for a lock.
    pub(super) fn interrupt(&self, request: RequestId) -> bool {
        self.lock_waiters.lock().get(&request).inspect(|is_interrupted| is_interrupted.store(true, Relaxed)).is_some()
    }
}
