//! The one writer: content goes to a temporary file and is synced, and the commit point renames it into place.
//!
//! The old file is locked against other Palisade processes meanwhile, and checked again just before the rename.

use std::borrow::Cow;
use std::fs::{File, TryLockError};
use std::hash::BuildHasher;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cap_fs_ext::MetadataExt;

use super::{FsError, failing, read_all};
use crate::authz::{Content, Destination, Expects, Hashes, Operation, Permitted, Refusal, Session, Target, may};
use crate::control::Control;
use crate::sandbox::{Kind, Metadata, Place, Stamp, platform};
use crate::threads::in_background;

const LOCK_PATIENCE: Duration = Duration::from_secs(5);
/// The coarsest clock that a filesystem keeps. Within it, two changes can leave the same stamp.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// The file that is being replaced, as it was when the call took it.
#[derive(Debug)]
struct Original {
    lock: Option<File>,
    stamp: Stamp,
    /// Replacing one name of a file moves the change time that its other names show.
    has_other_names: bool,
    /// Of its content, where the stamp is too recent to be trusted or the file has other names.
    digest: Option<u64>,
}

/// A hidden file that is removed unless it takes its target's place.
#[derive(Debug)]
struct Temporary {
    place: Place,
    is_renamed: AtomicBool,
}

#[derive(Debug)]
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
}

/// New content that is on the disk, and only has to take its name.
pub struct Staged {
    target: Target,
    expects: Expects,
    original: Option<Original>,
    content: NewContent,
    /// For the audit log.
    pub hashes: Option<Hashes>,
}

impl Writer {
    pub fn take(session: &Session<'_>, target: Target, expects: Expects) -> Result<Self, Refusal> {
        let file = session.prepare(target.clone(), expects)?;
        let take = || {
            let (lock, metadata) = lock(&file, session.control)?;
            if !file.is_writable(&metadata) {
                return Err(io::Error::other("the file has no write permission. A person can change its mode"));
            }
            Ok(Original {
                lock: Some(lock),
                stamp: Stamp::of(&metadata),
                has_other_names: metadata.nlink() > 1,
                digest: None,
            })
        };
        let original = file.exists().then(take).transpose().map_err(failing("write", &target.shown))?;
        Ok(Self { file, target, expects, original })
    }

    pub fn shown(&self) -> &str {
        &self.target.shown
    }

    /// The present content, or `None` for a new file or one of more than `limit` bytes.
    pub fn content(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Refusal> {
        let Some(Original { lock: Some(file), stamp, has_other_names, digest }) = &mut self.original else {
            return Ok(None);
        };
        let bytes = read_all(file, stamp.size, limit).map_err(failing("read", &self.target.shown))?;
        if *has_other_names || !stamp.changed.elapsed().is_ok_and(|age| age > CLOCK_TICK) {
            *digest = bytes.as_deref().map(digest_of);
        }
        Ok(bytes)
    }

    /// A new file that starts with `#!` is made executable.
    pub fn stage(self, bytes: &[u8]) -> Result<Staged, Refusal> {
        let failed = failing("write", self.shown());
        self.fill(bytes.starts_with(b"#!"), |out| out.write_all(bytes).map_err(failed))
    }

    /// Stages content that is too large to hold.
    pub fn stage_stream<E: From<Refusal>>(
        self,
        produce: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<Staged, E> {
        self.fill(false, produce)
    }

    fn fill<E: From<Refusal>>(
        self,
        is_script: bool,
        produce: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<Staged, E> {
        let Self { file, target, expects, original } = self;
        let (failed, place) = (failing("write", &target.shown), file.temporary());
        let old = original.as_ref().and_then(|original| original.lock.as_ref());
        let content = match place.create_file() {
            Ok(new) => {
                let temporary = Temporary { place, is_renamed: AtomicBool::new(false) };
                // Before the content, so that it is never open to more people than it was.
                match old {
                    Some(old) => platform::copy_attributes(old, &new).map_err(&failed)?,
                    None if is_script => platform::make_executable(&new),
                    None => {}
                }
                let mut out = BufWriter::with_capacity(64 << 10, &new);
                produce(&mut out)?;
                out.flush()
                    .and_then(|()| old.map_or(Ok(()), |old| platform::restore_mode(old, &new)))
                    .map_err(&failed)?;
                NewContent::Beside(temporary, new.sync_all().and_then(|()| Stamp::of_file(&new)).map_err(&failed)?)
            }
            Err(error) if is_closed(&error) && old.is_some_and(|old| file.is_mounted(old)) => {
                let mut bytes = Vec::new();
                produce(&mut bytes)?;
                NewContent::InMemory(bytes)
            }
            Err(error) => return Err(failed(error).into()),
        };
        Ok(Staged { target, expects, original, content, hashes: None })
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
        self.original.iter_mut().for_each(|original| original.lock = None);
    }

    pub(super) fn shown(&self) -> &str {
        &self.target.shown
    }

    pub(super) fn operation(&self) -> (Target, Operation<'_>) {
        (self.target.clone(), Operation::Write { expects: self.expects, content: Some(&self.content) })
    }

    pub(super) fn note_for_log(&self, session: &Session<'_>, to: &Destination) {
        self.hashes.iter().for_each(|hashes| session.note_change(&to.path(), hashes.clone()));
    }

    /// Refuses if the file is no longer the one that the call took.
    pub(super) fn verify(&self, to: &Destination) -> Result<(), Refusal> {
        let Some(original) = &self.original else { return Ok(()) };
        let is_unchanged = |place: &Place| {
            let size = original.stamp.size;
            let digest = || io::Result::Ok(read_all(&place.open()?, size, size as usize)?.as_deref().map(digest_of));
            let same_stamp = |now: Stamp| match original.has_other_names && original.digest.is_some() {
                true => now.of_content() == original.stamp.of_content(),
                false => now == original.stamp,
            };
            Ok((original.digest.is_none() || digest()? == original.digest) && same_stamp(Stamp::of(&place.metadata()?)))
        };
        match to.place().and_then(is_unchanged).map_err(failing("write", self.shown()))? {
            true => Ok(()),
            false => {
                Err(Refusal::failed("write", self.shown(), &"something else changed it during the call. Try again"))
            }
        }
    }

    pub(super) fn put_in_place(&self, session: &Session<'_>, to: &Destination) -> Result<(), FsError> {
        let failed = failing("write", self.shown());
        let NewContent::Beside(temporary, stamp) = &self.content else { return self.write_in_place(to) };
        session.authorizer.store().note_own_write(*stamp);
        // Writing the log, or the files before this one, took time in which another program may have changed it.
        if session.is_audited() || self.original.as_ref().is_some_and(|original| original.lock.is_none()) {
            self.verify(to)?;
        }
        let renamed = match self.original {
            None => to.create(|place| temporary.place.rename_new(Kind::File, place)).map(drop),
            Some(_) => to.place().and_then(|place| temporary.place.rename_over(place)),
        };
        match renamed {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy && self.original.is_some() => {
                self.write_in_place(to)
            }
            Err(error) => Err(failed(error).into()),
            Ok(()) => {
                temporary.is_renamed.store(true, Relaxed);
                Ok(())
            }
        }
    }

    /// A mount point cannot be renamed over. What lengthens the file goes first, so that a full disk spoils nothing.
    fn write_in_place(&self, to: &Destination) -> Result<(), FsError> {
        let failed = failing("write", self.shown());
        let new = self.content.start(usize::MAX).map_err(&failed)?;
        let mut file = to.place().and_then(Place::open_to_overwrite).map_err(&failed)?;
        let old_size = file.seek(io::SeekFrom::End(0)).map_err(&failed)?;
        let (start, growth) = new.split_at(new.len().min(old_size as usize));
        file.write_all(growth).inspect_err(|_| drop(file.set_len(old_size))).map_err(&failed)?;
        let rest = file.rewind().and_then(|()| file.write_all(start)).and_then(|()| file.set_len(new.len() as u64));
        rest.and_then(|()| file.sync_all()).map_err(|error| {
            FsError::Partial(format!("{} It is a mounted file, and may be partly written.", failed(error)))
        })
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // The last close of a replaced file frees its blocks, which takes as long as writing them.
        if let NewContent::Beside(temporary, _) = &self.content
            && temporary.is_renamed.load(Relaxed)
            && let Some(old) = self.original.take().and_then(|original| original.lock)
        {
            in_background(move || drop(old));
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.is_renamed.load(Relaxed) {
            let _ = self.place.remove(Kind::File);
        }
    }
}

fn is_closed(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

fn digest_of(bytes: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(bytes)
}

/// Locks the file that has the name now. Whoever held the lock before may have put a new file there.
fn lock(file: &Permitted<may::Prepare>, control: &Control) -> io::Result<(File, Metadata)> {
    let started = Instant::now();
    while started.elapsed() < LOCK_PATIENCE {
        let old = file.open_old()?;
        // On a filesystem without locks, the check before the rename is all there is.
        if let Err(TryLockError::WouldBlock) = platform::try_lock(&old) {
            control.check().map_err(io::Error::other)?;
            std::thread::sleep(Duration::from_micros(200));
            continue;
        }
        let metadata = Metadata::from_file(&old)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if Stamp::of(&metadata) == Stamp::of(&file.metadata_now()?) {
            return Ok((old, metadata));
        }
    }
    Err(io::Error::other("another program keeps it locked. Try again later"))
}
