//! Lets one change at a time be judged and applied, in this process and in every other that serves the same files.
//!
//! Each writable root is locked exclusively, and each directory above one is locked shared. So two servers exclude
//! each other exactly when a root of one is, or holds, a root of the other.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::{Access, Roots, platform};
use crate::control::{Control, Stopped};

const RETRY_AFTER: Duration = Duration::from_micros(200);

#[derive(Debug)]
pub struct ChangeLock {
    in_process: Mutex<()>,
    /// True for an exclusive lock. Every process takes them in this order, so no two wait for each other.
    directories: BTreeMap<PathBuf, bool>,
}

#[derive(Debug)]
pub struct LockGuard<'a> {
    _directories: Vec<File>,
    _in_process: MutexGuard<'a, ()>,
}

impl ChangeLock {
    pub fn new(roots: &Roots) -> Self {
        let mut directories = BTreeMap::new();
        for root in roots.iter().filter(|root| root.access == Access::ByFlags) {
            for (level, directory) in root.dir().ancestors().enumerate() {
                *directories.entry(directory.to_owned()).or_default() |= level == 0;
            }
        }
        Self { in_process: Mutex::new(()), directories }
    }

    pub fn acquire(&self, control: &Control) -> Result<LockGuard<'_>, Stopped> {
        let in_process = loop {
            control.check()?;
            if let Some(guard) = self.in_process.try_lock_for(Duration::from_millis(20)) {
                break guard;
            }
        };
        let mut held = Vec::with_capacity(self.directories.len());
        for (path, is_exclusive) in &self.directories {
            // A directory that cannot be opened or locked is one that no other server locks either.
            let Some(directory) = platform::open_to_lock(path) else { continue };
            let try_lock = || if *is_exclusive { directory.try_lock() } else { directory.try_lock_shared() };
            while let Err(TryLockError::WouldBlock) = try_lock() {
                control.check()?;
                std::thread::sleep(RETRY_AFTER);
            }
            held.push(directory);
        }
        Ok(LockGuard { _directories: held, _in_process: in_process })
    }
}
