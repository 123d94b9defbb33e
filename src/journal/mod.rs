//! Stores what each change replaced or removed, so that it can be undone, and what each running process is in the
//! middle of, so that a crash can be recovered from. It never touches a served directory: `fs` does.
//!
//! The invariant: a change that reads back as finished has all its items and all its content. Whatever is read back
//! is checked first, since a disk, a power loss or another program may have damaged it.
//!
//! ```text
//! changes/<id>    one change: a header, its items with their content, and a last line (`record.rs`)
//! changes/spare   an empty file for the next change
//! index           the next id, the oldest id and the total size (`index.rs`)
//! running/<run>   the temporary files and the steps of one process (`run_log.rs`)
//! denials         the calls that were denied (`denials.rs`)
//! ```

mod commands;
mod denials;
mod digest;
mod index;
mod lines;
mod reader;
mod record;
mod recorder;
mod run_log;
mod stored_path;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::{Dir, OpenOptions};
use etcetera::BaseStrategy;

pub use self::commands::Interrupted;
pub use self::denials::DeniedCall;
pub use self::digest::Digest;
pub use self::reader::{ContentReader, RecordedChange};
pub use self::record::{Caller, ChangeId, FileState, Header, Item, KeptContent, State, Touched, UndoOf};
pub use self::recorder::Recorder;
pub use self::run_log::{DeadRun, RunLog, Step};
pub use self::stored_path::StoredPath;
use crate::sandbox::{platform, real_path};

/// The version of everything in the journal's directory.
const FORMAT: u32 = 1;

/// How much the journal keeps.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub age: Duration,
    pub total_bytes: u64,
    /// Less than the total, so that one change cannot push out all the others.
    pub change_bytes: u64,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { age: Duration::from_secs(14 * 24 * 60 * 60), total_bytes: 1 << 30, change_bytes: 512 << 20 };
}

/// Why a change cannot be undone later. Each reads as the end of a sentence.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NotKept {
    #[error("the journal is switched off by --no-journal")]
    SwitchedOff,
    #[error("the journal has no state directory ({0})")]
    NoStateDirectory(String),
    #[error("it is larger than the journal's limit of 512 MiB for one change")]
    TooLarge,
    #[error("its paths are past the journal's limit of 64 MiB in all")]
    TooManyPaths,
    #[error("the journal's disk is full")]
    DiskFull,
    #[error("it could not be copied to the journal ({0})")]
    Failed(String),
}

impl From<io::Error> for NotKept {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// Why something cannot be read back. Each reads as the end of a sentence.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    NoJournal(NotKept),
    #[error("the journal has no such change for these directories. It keeps changes for 14 days")]
    Missing,
    #[error("its record in the journal is damaged ({0})")]
    Damaged(String),
    #[error("its record has format {0}, which needs a newer Palisade")]
    NewerFormat(u32),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub struct Journal {
    storage: Result<Storage, NotKept>,
    pub run_log: Arc<RunLog>,
}

struct Storage {
    top: Dir,
    changes: Arc<Dir>,
    limits: Limits,
}

/// Where the state directory is if `XDG_STATE_HOME` is not set. A client and a shell may differ in that.
pub fn default_state_directory() -> Option<PathBuf> {
    Some(real_path(&std::env::home_dir()?.join(".local/state/palisade")))
}

/// Palisade's folder in the user's state directory, free of links. It need not exist.
pub fn state_directory() -> Option<PathBuf> {
    let base = etcetera::choose_base_strategy().ok()?;
    // Windows has no state directory. Its local application data is what `etcetera` calls the cache directory.
    let directory = base.state_dir().unwrap_or_else(|| base.cache_dir());
    directory.is_absolute().then(|| real_path(&directory.join("palisade")))
}

impl Journal {
    /// A journal that keeps nothing, and gives this reason for each change.
    pub fn off(reason: NotKept) -> Self {
        Self { storage: Err(reason), run_log: Arc::new(RunLog::new(None)) }
    }

    /// Makes the directories that are missing. If that fails, the journal is off.
    pub fn open(state_directory: &Path, limits: Limits) -> Self {
        let open = || {
            let state = platform::open_private_directory(state_directory)?;
            let top = subdirectory(&state, "journal")?;
            let (changes, running) = (subdirectory(&top, "changes")?, subdirectory(&top, "running")?);
            Ok(Self {
                storage: Ok(Storage { top, changes: changes.into(), limits }),
                run_log: Arc::new(RunLog::new(Some(running))),
            })
        };
        open().unwrap_or_else(|error: io::Error| Self::off(NotKept::NoStateDirectory(error.to_string())))
    }

    /// Why nothing is kept, if nothing is.
    pub fn why_off(&self) -> Option<&NotKept> {
        self.storage.as_ref().err()
    }

    fn storage(&self) -> Result<&Storage, NotKept> {
        self.storage.as_ref().map_err(Clone::clone)
    }
}

fn subdirectory(parent: &Dir, name: &str) -> io::Result<Dir> {
    parent.open_dir(name).or_else(|_| parent.create_dir_all(name).and_then(|()| parent.open_dir(name)))
}

/// A file that this makes is private to the user.
fn open_file(directory: &Dir, name: impl AsRef<OsStr>, options: &mut OpenOptions) -> io::Result<File> {
    Ok(directory.open_with(name.as_ref(), platform::private(options))?.into_std())
}
