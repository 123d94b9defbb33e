//! What one process is in the middle of: its temporary files, and the steps of the change that it is applying.
//!
//! Each is logged before it happens, and a line says when none is left. The process holds a lock on its log
//! for as long as it lives, so a log that can be locked is that of a dead process.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Seek, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use cap_std::fs::{Dir, OpenOptions};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{ChangeId, Digest, FORMAT, Limits, StoredPath, lines, open_file};

/// One operation of the filesystem that can be reversed. `P` is a place while it is applied, and a path in the log.
/// An `inode` tells afterwards whether the step happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step<P> {
    MakeDirectory {
        path: P,
    },
    RemoveDirectory {
        path: P,
        mode: u32,
    },
    /// `to` did not exist.
    Rename {
        from: P,
        to: P,
        inode: u64,
        time: SystemTime,
    },
    /// A new file takes the name `path`, and the old one is left at `old`.
    Replace {
        path: P,
        old: P,
        old_inode: u64,
        new_inode: u64,
        new_size: u64,
        new_digest: Digest,
    },
    /// The bytes of the file `new` are written into `path`. The file `old` is a copy of what that held.
    Overwrite {
        path: P,
        old: P,
        new: P,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RunLine {
    Format(u32),
    Temporary(StoredPath),
    /// With the id of the change's record, if it has one.
    Begin(Option<ChangeId>),
    Step(Step<StoredPath>),
    /// The record of a command under `exec`. All that it has done stands, whenever it ends.
    Command(ChangeId),
    /// The steps since `Begin` all stand, or else were all reversed.
    End {
        is_applied: bool,
    },
    /// Nothing before this line is open any longer.
    Idle,
}

/// An idle log is emptied from this size on. Doing so after each call would slow every edit.
const MOST_IDLE_BYTES: usize = 32 << 10;

pub struct RunLog {
    /// Tells this process from every other.
    pub run: String,
    /// `None` if the journal is off.
    directory: Option<Dir>,
    state: Mutex<LogState>,
}

#[derive(Default)]
struct LogState {
    /// Made at the first change.
    file: Option<File>,
    /// How many temporary files and changes are open.
    open: usize,
    length: usize,
    /// A write failed. Nothing more is logged until nothing is open.
    is_suspended: bool,
}

/// The log of a process that died.
pub struct DeadRun<'l> {
    directory: &'l Dir,
    name: OsString,
    file: File,
    pub temporaries: Vec<StoredPath>,
    /// The record of a command that was running.
    pub command: Option<ChangeId>,
    /// The record of the last change that began.
    pub change: Option<ChangeId>,
    /// The steps of that change, if it did not end. The last may not have happened.
    pub open_steps: Vec<Step<StoredPath>>,
    /// That change was applied in full.
    pub is_applied: bool,
}

impl<P> Step<P> {
    pub fn try_map<Q, E>(&self, mut convert: impl FnMut(&P) -> Result<Q, E>) -> Result<Step<Q>, E> {
        Ok(match *self {
            Self::MakeDirectory { ref path } => Step::MakeDirectory { path: convert(path)? },
            Self::RemoveDirectory { ref path, mode } => Step::RemoveDirectory { path: convert(path)?, mode },
            Self::Rename { ref from, ref to, inode, time } => {
                Step::Rename { from: convert(from)?, to: convert(to)?, inode, time }
            }
            Self::Replace { ref path, ref old, old_inode, new_inode, new_size, new_digest } => {
                Step::Replace { path: convert(path)?, old: convert(old)?, old_inode, new_inode, new_size, new_digest }
            }
            Self::Overwrite { ref path, ref old, ref new } => {
                Step::Overwrite { path: convert(path)?, old: convert(old)?, new: convert(new)? }
            }
        })
    }

    /// The path that the step changes.
    pub fn path(&self) -> &P {
        match self {
            Self::MakeDirectory { path } | Self::RemoveDirectory { path, .. } | Self::Rename { to: path, .. } => path,
            Self::Replace { path, .. } | Self::Overwrite { path, .. } => path,
        }
    }
}

impl RunLog {
    pub(super) fn new(directory: Option<Dir>) -> Self {
        let run = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { run, directory, state: Mutex::default() }
    }

    /// Call `temporary_is_gone` once for each of these.
    pub fn note_temporary(&self, path: PathBuf) {
        let mut state = self.state.lock();
        state.open += 1;
        self.append(&mut state, &RunLine::Temporary(StoredPath(path)));
    }

    pub fn temporary_is_gone(&self) {
        self.close_one();
    }

    /// Call `end` once for each of these. The change lock lets only one be open.
    pub fn begin(&self, change: Option<ChangeId>) {
        let mut state = self.state.lock();
        state.open += 1;
        self.append(&mut state, &RunLine::Begin(change));
    }

    /// Call `end` once for each of these.
    pub fn begin_command(&self, record: ChangeId) {
        let mut state = self.state.lock();
        state.open += 1;
        self.append(&mut state, &RunLine::Command(record));
    }

    pub fn note_step(&self, step: Step<StoredPath>) {
        self.append(&mut self.state.lock(), &RunLine::Step(step));
    }

    /// From here on a crash leaves the steps as they are.
    pub fn note_outcome(&self, is_applied: bool) {
        self.append(&mut self.state.lock(), &RunLine::End { is_applied });
    }

    pub fn end(&self) {
        self.close_one();
    }

    fn close_one(&self) {
        let mut state = self.state.lock();
        state.open = state.open.saturating_sub(1);
        if state.open == 0 {
            self.append(&mut state, &RunLine::Idle);
            if state.is_suspended || state.length >= MOST_IDLE_BYTES {
                state.is_suspended = state.clear().is_err();
            }
        }
    }

    /// A full disk must not stop the change. But recovery would reverse only the logged part of it, so the log goes.
    fn append(&self, state: &mut LogState, line: &RunLine) {
        let Some(directory) = self.directory.as_ref().filter(|_| !state.is_suspended) else { return };
        let mut write = || {
            let mut bytes = if state.length > 0 { Vec::new() } else { lines::encode(&RunLine::Format(FORMAT))? };
            bytes.extend(lines::encode(line)?);
            let file = state.file.take().map_or_else(|| self.create(directory), Ok)?;
            state.length += bytes.len();
            state.file.insert(file).write_all(&bytes)
        };
        if write().is_err() {
            let _ = state.clear();
            state.is_suspended = true;
        }
    }

    fn create(&self, directory: &Dir) -> io::Result<File> {
        loop {
            let file = open_file(directory, &self.run, OpenOptions::new().write(true).create(true))?;
            file.lock()?;
            // Before the lock was taken, a starting process may have removed the file as that of a dead one.
            if directory.try_exists(&self.run)? {
                return Ok(file);
            }
        }
    }

    /// The names of all logs, of living processes too.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let Some(directory) = &self.directory else { return Ok(Vec::new()) };
        directory.entries()?.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// `None` if the log is gone, or its process is alive.
    pub fn read_if_dead(&self, name: &OsString) -> io::Result<Option<DeadRun<'_>>> {
        let Some(directory) = &self.directory else { return Ok(None) };
        let file = match open_file(directory, name, OpenOptions::new().read(true)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        // Shared, so that two processes that start together do not take each other for the log's owner.
        if file.try_lock_shared().is_err() {
            return Ok(None);
        }
        let mut reader = BufReader::new(file.try_clone()?);
        let (name, temporaries, open_steps) = (name.clone(), Vec::new(), Vec::new());
        let mut run =
            DeadRun { directory, name, file, temporaries, change: None, command: None, open_steps, is_applied: false };
        loop {
            let line = lines::next(&mut reader)?;
            // The process died while it wrote the last line, so what that announces has not happened.
            if !line.ends_with(b"\n") {
                return Ok(Some(run));
            }
            match lines::decode(&line)? {
                RunLine::Format(FORMAT) => {}
                RunLine::Format(other) => return Err(io::Error::other(format!("it has format {other}"))),
                RunLine::Temporary(path) => run.temporaries.push(path),
                RunLine::Begin(change) => (run.change, run.is_applied) = (change, false),
                RunLine::Command(record) => run.command = Some(record),
                RunLine::Step(step) => run.open_steps.push(step),
                RunLine::End { is_applied } => (run.open_steps, run.is_applied) = (Vec::new(), is_applied),
                RunLine::Idle => (run.temporaries, run.change, run.command, run.open_steps) = Default::default(),
            }
        }
    }

    /// Removes the log of a dead process that nobody has recovered for as long as changes are kept.
    pub fn remove_if_expired(&self, name: &OsString) {
        let remove = |directory: &Dir| {
            let file = open_file(directory, name, OpenOptions::new().read(true)).ok()?;
            let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
            (age > Limits::DEFAULT.age && file.try_lock_shared().is_ok()).then(|| directory.remove_file(name))
        };
        let _ = self.directory.as_ref().and_then(remove);
    }
}

impl LogState {
    fn clear(&mut self) -> io::Result<()> {
        if let Some(file) = self.file.as_mut().filter(|_| self.length > 0) {
            file.set_len(0).and_then(|()| file.rewind())?;
        }
        self.length = 0;
        Ok(())
    }
}

impl Drop for RunLog {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        if let Some(directory) = self.directory.as_ref().filter(|_| state.file.is_some() && state.open == 0) {
            let _ = directory.remove_file(&self.run);
        }
    }
}

impl DeadRun<'_> {
    pub fn remove(self) -> io::Result<()> {
        let removed = self.directory.remove_file(&self.name);
        // The lock is held until now, so that a process which has just made this file notices that it is gone.
        drop(self.file);
        removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }
}
