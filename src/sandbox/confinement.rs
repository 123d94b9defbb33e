//! Has the kernel hold the process to its writable directories, as a second check behind the rules.
//!
//! The kernel knows a directory by its inode, and a restriction cannot be widened. But a project may be deleted and
//! cloned again while the server runs. So one thread stays unrestricted. All that it does is start threads, which
//! restrict themselves to the directories that have the same paths now.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::thread::Builder;

use cap_std::fs::Dir;

use super::platform::{self, Restrictions};
use super::{file_id, metadata_at};
use crate::threads;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Confinement {
    pub restrictions: Restrictions,
    /// They stay open, so that no new directory gets the number of one.
    directories: Vec<(PathBuf, Dir)>,
    unrestricted_thread: Option<Sender<Job>>,
}

impl Confinement {
    /// Restricts this thread, and those that it starts.
    pub fn start(writable: Vec<PathBuf>) -> io::Result<Self> {
        let (sender, jobs) = channel::<Job>();
        let directories = open_all(&writable);
        Builder::new().spawn(move || {
            for job in jobs {
                let writable = writable.clone();
                let _ = Builder::new().stack_size(threads::STACK_BYTES).spawn(move || {
                    platform::restrict(&open_all(&writable));
                    job();
                });
            }
        })?;
        let restrictions = platform::restrict(&directories);
        if matches!(restrictions, Restrictions::None | Restrictions::NotOnFiles) {
            return Ok(Self { restrictions, ..Self::default() });
        }
        Ok(Self { restrictions, directories, unrestricted_thread: Some(sender) })
    }

    /// Runs `work` on this thread, or on a new one if a writable directory has been replaced.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let is_replaced = |(path, first): &(PathBuf, Dir)| match (metadata_at(path), first.dir_metadata()) {
            (Ok(now), Ok(first)) => file_id(&now) != file_id(&first),
            _ => false,
        };
        let Some(thread) = self.unrestricted_thread.as_ref().filter(|_| self.directories.iter().any(is_replaced))
        else {
            return Ok(work());
        };
        threads::stop_reusing_pools();
        let (sender, result) = channel();
        let _ = thread.send(Box::new(move || drop(sender.send(catch_unwind(AssertUnwindSafe(work))))));
        let result = result.recv().map_err(|_| io::Error::other("no thread could be started"))?;
        Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

fn open_all(paths: &[PathBuf]) -> Vec<(PathBuf, Dir)> {
    paths.iter().filter_map(|path| Some((path.clone(), platform::open_directory(path).ok()?))).collect()
}
