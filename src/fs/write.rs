//! The one writer: content goes to a temporary file and is synced, and the commit point renames it into place.
//!
//! The old file is locked against other Palisade processes meanwhile. The new one gets its owner, mode and access list.

mod swap;

use std::borrow::Cow;
use std::fs::{File, TryLockError};
use std::hash::BuildHasher;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cap_fs_ext::MetadataExt;
use parking_lot::Mutex;

use super::temporary::Temporary;
use super::{failing, read_all};
use crate::authz::{Content, Expects, Hashes, Operation, Permitted, Refusal, Session, Target, may};
use crate::control::Control;
use crate::journal::{Digest, RunLog};
use crate::sandbox::{Attributes, Metadata, Stamp, platform};
use crate::threads::in_background;

const IN_PLACE_WITH_LINKS: &str = "it has another owner or group, or is on an SMB share, so it must be written in place. That \
    would change its hard links too. A person can change its owner, or remove the links";
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The file that is being replaced, as it was when the call took it.
#[derive(Debug)]
struct Original {
    lock: Mutex<Option<File>>,
    /// What is held instead where the file cannot be locked.
    reservation: Option<File>,
    stamp: Stamp,
    /// Replacing one name of a file moves the change time that its other names show.
    has_other_names: bool,
    /// Of its content, where the stamp is too recent to be trusted or the file has other names.
    digest: Option<u64>,
}

enum NewContent {
    Beside(Temporary, Stamp),
    /// For a mounted file whose directory takes no new entry.
    InMemory(Vec<u8>),
}

/// A file that this call has taken for writing.
pub struct Writer {
    pub file: Permitted<may::Prepare>,
    target: Target,
    expects: Expects,
    original: Option<Original>,
    run_log: Arc<RunLog>,
}

/// New content that is written, and only has to be synced and take its name.
pub struct Staged {
    target: Target,
    expects: Expects,
    original: Option<Original>,
    content: NewContent,
    digest: Digest,
    /// False if the content must be written into the old file. A new one may lack its owner or group. And on SMB a rename
    /// over a file that anyone has open fails, but deletes that file all the same.
    can_replace: bool,
    /// The outcome of syncing the temporary file, once that has ended.
    sync: Option<Arc<OnceLock<io::Result<()>>>>,
    /// The new file has taken its name, and the old one has the temporary name.
    has_displaced: AtomicBool,
    /// For the audit log.
    pub hashes: Option<Hashes>,
}

impl Writer {
    pub fn take(session: &Session<'_>, target: Target, expects: Expects) -> Result<Self, Refusal> {
        let file = session.prepare(target.clone(), expects)?;
        let take = || {
            let (lock, reservation, metadata) = lock(&file, session.control)?;
            if !file.is_writable(&metadata) {
                return Err(io::Error::other("the file has no write permission. A person can change its mode"));
            }
            Ok(Original {
                lock: Mutex::new(Some(lock)),
                reservation,
                stamp: Stamp::of(&metadata),
                has_other_names: metadata.nlink() > 1,
                digest: None,
            })
        };
        let original = file.exists().then(take).transpose().map_err(failing("write", &target.shown))?;
        Ok(Self { file, target, expects, original, run_log: session.authorizer.journal.run_log.clone() })
    }

    pub fn shown(&self) -> &str {
        &self.target.shown
    }

    /// The present content, or `None` for a new file or one of more than `limit` bytes.
    pub fn content(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Refusal> {
        let Some(Original { lock, stamp, has_other_names, digest, .. }) = &mut self.original else { return Ok(None) };
        let Some(file) = lock.get_mut() else { return Ok(None) };
        let bytes = read_all(file, stamp.size, limit).map_err(failing("read", &self.target.shown))?;
        if *has_other_names || !stamp.is_older_than(Stamp::COARSE_CLOCK_TICK) {
            *digest = bytes.as_deref().map(digest_of);
        }
        Ok(bytes)
    }

    /// A new file that starts with `#!` is made executable.
    pub fn stage(self, bytes: &[u8]) -> Result<Staged, Refusal> {
        let failed = failing("write", self.shown());
        // Rust's `#![no_std]` names no interpreter.
        self.fill(bytes.starts_with(b"#!") && !bytes.starts_with(b"#!["), Some(Digest::of(bytes)), |out| {
            out.write_all(bytes).map_err(failed)
        })
    }

    /// Stages content that is too large to hold.
    pub fn stage_stream<E: From<Refusal>>(
        self,
        produce: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<Staged, E> {
        self.fill(false, None, produce)
    }

    fn fill<E: From<Refusal>>(
        self,
        is_script: bool,
        known_digest: Option<Digest>,
        produce: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<Staged, E> {
        let Self { file, target, expects, mut original, run_log } = self;
        let (failed, temporary) = (failing("write", &target.shown), Temporary::logged_in(&run_log, file.temporary()));
        let old = original.as_mut().and_then(|original| original.lock.get_mut().as_ref());
        let created = if old.is_some() { temporary.place.create_private_file() } else { temporary.place.create_file() };
        let mut sync = None;
        let (content, digest, can_replace) = match created {
            Ok(mut new) => {
                let mut out = BufWriter::with_capacity(64 << 10, &new);
                produce(&mut out)?;
                out.into_inner().map_err(|error| failed(error.into_error()))?;
                // After the content, since a write clears the set-user-id bit. Until now only this user can open it.
                let keep_attributes = |old| platform::set_attributes(&new, &platform::read_attributes(old)?);
                let can_replace =
                    old.map_or(Ok(true), keep_attributes).map_err(&failed)? && !temporary.place.is_on_smb();
                if old.is_none() && is_script {
                    platform::make_executable(&new);
                }
                let read_digest = || new.rewind().and_then(|()| Ok(Digest::of_reader(&new)?.1));
                let digest = known_digest.map_or_else(read_digest, Ok).map_err(&failed)?;
                let stamp = Stamp::of_file(&new).map_err(&failed)?;
                sync = Some(start_sync(new));
                (NewContent::Beside(temporary, stamp), digest, can_replace)
            }
            Err(error) if is_closed(&error) && old.is_some_and(|old| file.is_mounted(old)) => {
                let mut bytes = Vec::new();
                produce(&mut bytes)?;
                let digest = Digest::of(&bytes);
                (NewContent::InMemory(bytes), digest, true)
            }
            Err(error) => return Err(failed(error).into()),
        };
        if !can_replace && original.as_ref().is_some_and(|original| original.has_other_names) {
            return Err(Refusal::failed("write", &target.shown, &IN_PLACE_WITH_LINKS).into());
        }
        let has_displaced = AtomicBool::new(false);
        Ok(Staged { target, expects, original, content, digest, can_replace, sync, has_displaced, hashes: None })
    }
}

impl Content for NewContent {
    fn start(&self, most: usize) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::InMemory(bytes) => Ok(bytes.get(..most).unwrap_or(bytes).into()),
            Self::Beside(temporary, stamp) => {
                let mut bytes = Vec::with_capacity(most.min(stamp.size as usize));
                temporary.place.open()?.take(most as u64).read_to_end(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

impl Staged {
    /// Lets go of the old file, for a call that stages more files than it can hold open.
    pub fn release(&mut self) {
        self.original.iter_mut().for_each(|original| (*original.lock.get_mut(), original.reservation) = (None, None));
    }

    /// Returns once the new content is on the disk.
    pub(super) fn wait_for_sync(&self) -> Result<(), Refusal> {
        let failure = self.sync.as_ref().and_then(|outcome| outcome.wait().as_ref().err());
        failure.map_or(Ok(()), |error| {
            Err(failing("write", &self.target.shown)(io::Error::new(error.kind(), error.to_string())))
        })
    }

    pub(super) fn operation(&self) -> (Target, Operation<'_>) {
        (self.target.clone(), Operation::Write { expects: self.expects, content: Some(&self.content) })
    }

    pub(super) fn new_size_and_digest(&self) -> (u64, Digest) {
        match &self.content {
            NewContent::Beside(_, stamp) => (stamp.size, self.digest),
            NewContent::InMemory(bytes) => (bytes.len() as u64, self.digest),
        }
    }

    pub(super) fn new_bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        self.content.start(usize::MAX)
    }

    pub(super) fn new_attributes(&self) -> io::Result<Attributes> {
        match &self.content {
            NewContent::Beside(temporary, _) => platform::read_attributes(&temporary.place.open()?),
            NewContent::InMemory(_) => Ok(Attributes::default()),
        }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // The last close of a replaced file frees its blocks, which takes as long as writing them.
        if self.has_displaced.load(Relaxed)
            && let Some(old) = self.original.take().and_then(|original| original.lock.into_inner())
        {
            in_background(move || drop(old));
        }
    }
}

/// The plan is judged and recorded while the disk is busy.
fn start_sync(file: File) -> Arc<OnceLock<io::Result<()>>> {
    let outcome = Arc::new(OnceLock::new());
    let shared = outcome.clone();
    in_background(move || {
        let synced = platform::sync(&file);
        drop(file);
        let _ = shared.set(synced);
    });
    outcome
}

fn is_closed(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

fn digest_of(bytes: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(bytes)
}

/// Locks the file that has the name now. Whoever held the lock before may have put a new file there.
fn lock(file: &Permitted<may::Prepare>, control: &Control) -> io::Result<(File, Option<File>, Metadata)> {
    let started = Instant::now();
    while started.elapsed() < LOCK_PATIENCE {
        let reservation = platform::try_reserve(&file.path());
        let old = reservation.is_ok().then(|| file.open_old()).transpose()?;
        // On a filesystem without locks, the check before the rename is all there is.
        let Some(old) = old.filter(|old| !matches!(platform::try_lock(old), Err(TryLockError::WouldBlock))) else {
            control.check().map_err(io::Error::other)?;
            std::thread::sleep(Duration::from_micros(200));
            continue;
        };
        let metadata = Metadata::from_file(&old)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if Stamp::of(&metadata) == Stamp::of(&file.metadata_now()?) {
            return Ok((old, reservation.unwrap_or_default(), metadata));
        }
    }
    Err(io::Error::other("another program keeps it locked. Try again later"))
}
