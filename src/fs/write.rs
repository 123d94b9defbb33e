//! The one writer: content goes to a temporary file, is synced, and is renamed into place.
//!
//! The old file is locked against other Palisade processes, and checked again just before the rename.

use std::fs::{File, TryLockError};
use std::hash::BuildHasher;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::time::{Duration, Instant};

use cap_fs_ext::MetadataExt;

use super::temporary::Temporary;
use super::{FsError, aside, failing, read_all};
use crate::authz::{Grant, Location, Logged, Refusal, Session, may};
use crate::control::Control;
use crate::policy::RULE_FILE_LIMIT;
use crate::sandbox::{Kind, Metadata, Stamp, platform};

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

#[derive(Debug)]
enum Content {
    Beside(Temporary),
    /// For a mounted file whose directory takes no new entry.
    InMemory(Vec<u8>),
}

/// A file that this call has taken for writing.
pub struct Writer<'a> {
    session: &'a Session<'a>,
    grant: &'a Grant<may::Write>,
    original: Option<Original>,
}

/// New content that is on the disk, and only has to take its name.
pub struct Staged<'a> {
    grant: &'a Grant<may::Write>,
    original: Option<Original>,
    content: Content,
}

impl<'a> Writer<'a> {
    pub fn take(session: &'a Session<'a>, grant: &'a Grant<may::Write>) -> Result<Self, Refusal> {
        let take = |at: Location<'_>| {
            let (file, metadata) = lock(at, session.control)?;
            if !platform::is_writable(at.dir, at.name, &metadata) {
                return Err(io::Error::other("the file has no write permission. A person can change its mode"));
            }
            Ok(Original {
                lock: Some(file),
                stamp: Stamp::of(&metadata),
                has_other_names: metadata.nlink() > 1,
                digest: None,
            })
        };
        let original = grant.exists().then(|| grant.location().and_then(take)).transpose();
        Ok(Self { session, grant, original: original.map_err(failing("write", grant))? })
    }

    /// The present content, or `None` for a new file or one of more than `limit` bytes.
    pub fn content(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Refusal> {
        let Some(Original { lock: Some(file), stamp, has_other_names, digest }) = &mut self.original else {
            return Ok(None);
        };
        let bytes = read_all(file, stamp.size, limit).map_err(failing("read", self.grant))?;
        if *has_other_names || !stamp.changed.elapsed().is_ok_and(|age| age > CLOCK_TICK) {
            *digest = bytes.as_deref().map(digest_of);
        }
        Ok(bytes)
    }

    pub fn stage(self, bytes: &[u8]) -> Result<Staged<'a>, Refusal> {
        self.session.approve(self.grant, bytes)?;
        let failed = failing("write", self.grant);
        self.fill(|out| out.write_all(bytes).map_err(failed))
    }

    /// Stages content that is too large to hold.
    pub fn stage_stream<E: From<Refusal>>(
        self,
        produce: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<Staged<'a>, E> {
        let (session, grant) = (self.session, self.grant);
        let staged = self.fill(produce)?;
        let mut start = Vec::new();
        let read = staged.content.reader().and_then(|all| all.take(RULE_FILE_LIMIT as u64 + 1).read_to_end(&mut start));
        read.map_err(failing("write", grant))?;
        session.approve(grant, &start)?;
        Ok(staged)
    }

    fn fill<E: From<Refusal>>(self, produce: impl FnOnce(&mut dyn Write) -> Result<(), E>) -> Result<Staged<'a>, E> {
        let failed = failing("write", self.grant);
        let at = self.grant.location().map_err(&failed)?;
        let temporary = Temporary::beside(at, Kind::File);
        let old = self.original.as_ref().and_then(|original| original.lock.as_ref());
        let content = match temporary.dir.create_new(&temporary.name) {
            Ok(file) => {
                // Before the content, so that it is never open to more people than it was.
                old.map_or(Ok(()), |old| platform::copy_attributes(old, &file)).map_err(&failed)?;
                let mut out = BufWriter::with_capacity(64 << 10, &file);
                produce(&mut out)?;
                out.flush()
                    .and_then(|()| old.map_or(Ok(()), |old| platform::restore_mode(old, &file)))
                    .map_err(&failed)?;
                file.sync_all().map_err(&failed)?;
                Content::Beside(temporary)
            }
            Err(error) if is_closed(&error) && old.is_some_and(|old| platform::is_mounted(at.dir, old)) => {
                let mut bytes = Vec::new();
                produce(&mut bytes)?;
                Content::InMemory(bytes)
            }
            Err(error) => return Err(failed(error).into()),
        };
        Ok(Staged { grant: self.grant, original: self.original, content })
    }
}

impl Content {
    fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Beside(temporary) => Box::new(temporary.dir.open(&temporary.name)?),
            Self::InMemory(bytes) => Box::new(bytes.as_slice()),
        })
    }
}

impl Staged<'_> {
    /// Lets go of the old file until the commit, for a call that stages more files than it can hold open.
    pub fn release(&mut self) {
        self.original.iter_mut().for_each(|original| original.lock = None);
    }

    /// Refuses if the file is no longer the one that the call took.
    pub fn verify(&self) -> Result<(), Refusal> {
        let Some(original) = &self.original else { return Ok(()) };
        let is_unchanged = |at: Location<'_>| {
            let same_content = |digest: u64| {
                let size = original.stamp.size;
                Ok::<_, io::Error>(
                    read_all(&at.dir.open(at.name)?, size, size as usize)?.as_deref().map(digest_of) == Some(digest),
                )
            };
            let same_stamp = |now: Stamp| match original.has_other_names && original.digest.is_some() {
                true => now.of_content() == original.stamp.of_content(),
                false => now == original.stamp,
            };
            Ok(original.digest.map_or(Ok(true), same_content)? && same_stamp(Stamp::of(&at.dir.metadata(at.name)?)))
        };
        match self.grant.location().and_then(is_unchanged).map_err(failing("write", self.grant))? {
            true => Ok(()),
            false => Err(Refusal::failed(
                "write",
                &self.grant.shown(),
                &"something else changed it during the call. Try again",
            )),
        }
    }

    pub fn commit(mut self, logged: &Logged) -> Result<(), FsError> {
        let failed = failing("write", self.grant);
        let at = self.grant.location().map_err(&failed)?;
        // Once a change is logged it goes on, whatever the call is told.
        if let Some(Original { lock: held @ None, .. }) = &mut self.original {
            *held = Some(lock(at, &Control::default()).map_err(&failed)?.0);
        }
        self.verify()?;
        let renamed = match (&mut self.content, &self.original) {
            (Content::Beside(temporary), None) => temporary.become_new(at, logged),
            (Content::Beside(temporary), Some(_)) => temporary.replace(at, logged),
            (Content::InMemory(_), _) => Err(io::ErrorKind::ResourceBusy.into()),
        };
        match renamed {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy && self.original.is_some() => {
                self.write_in_place(at)
            }
            Err(error) => Err(failed(error).into()),
            Ok(()) => {
                // The last close of the old file frees its blocks, which takes as long as writing them.
                if let Some(old) = self.original.and_then(|original| original.lock) {
                    aside(move || drop(old));
                }
                Ok(())
            }
        }
    }

    /// A mount point cannot be renamed over. What lengthens the file goes first, so that a full disk spoils nothing.
    fn write_in_place(&self, at: Location<'_>) -> Result<(), FsError> {
        let failed = failing("write", self.grant);
        let mut new = Vec::new();
        self.content.reader().and_then(|mut all| all.read_to_end(&mut new)).map_err(&failed)?;
        let mut file = at.dir.open_to_overwrite(at.name).map_err(&failed)?;
        let old_size = file.seek(io::SeekFrom::End(0)).map_err(&failed)?;
        let (start, growth) = new.split_at(new.len().min(old_size as usize));
        file.write_all(growth).inspect_err(|_| drop(file.set_len(old_size))).map_err(&failed)?;
        let rest = file.rewind().and_then(|()| file.write_all(start)).and_then(|()| file.set_len(new.len() as u64));
        rest.and_then(|()| file.sync_all()).map_err(|error| {
            FsError::Partial(format!("{} It is a mounted file, and may be partly written.", failed(error)))
        })
    }
}

fn is_closed(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

fn digest_of(bytes: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(bytes)
}

/// Locks the file that has the name now. Whoever held the lock before may have put a new file there.
fn lock(at: Location<'_>, control: &Control) -> io::Result<(File, Metadata)> {
    let started = Instant::now();
    while started.elapsed() < LOCK_PATIENCE {
        let file = at.dir.open(at.name)?;
        // On a filesystem without locks, the check before the rename is all there is.
        if let Err(TryLockError::WouldBlock) = platform::try_lock(&file) {
            control.check().map_err(io::Error::other)?;
            std::thread::sleep(Duration::from_micros(200));
            continue;
        }
        let metadata = Metadata::from_file(&file)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if Stamp::of(&metadata) == Stamp::of(&at.dir.metadata(at.name)?) {
            return Ok((file, metadata));
        }
    }
    Err(io::Error::other("another program keeps it locked. Try again later"))
}
