//! Writes one change to the journal, piece by piece.
//!
//! Content is always copied, never linked, so nothing that happens to the file later can alter it. A change counts
//! only once it is finished: a recorder that is dropped before that removes its file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use cap_std::fs::OpenOptions;

use super::record::Line;
use super::{ChangeId, Digest, Header, Item, Journal, KeptContent, NotKept, Storage, StoredPath, lines, open_file};
use crate::sandbox::platform;

/// New content that differs from the old by more than this is not kept, and the change has no diff.
const MOST_NEW_BYTES: usize = 1 << 20;

pub struct Recorder<'j> {
    pub(super) storage: &'j Storage,
    pub(super) id: ChangeId,
    pub(super) out: BufWriter<File>,
    pub(super) header: Vec<u8>,
    pub(super) length: u64,
    pub(super) is_finished: bool,
}

impl Journal {
    pub fn begin(&self, header: &Header) -> Result<Recorder<'_>, NotKept> {
        let (storage, header) = (self.storage()?, lines::encode(header)?);
        let (id, file) = storage.create_change().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => NotKept::NoStateDirectory("it was deleted; restart the server".into()),
            _ => error.into(),
        })?;
        let out = BufWriter::with_capacity(32 << 10, file);
        let mut recorder = Recorder { storage, id, out, length: header.len() as u64, header, is_finished: false };
        recorder.out.write_all(&recorder.header)?;
        Ok(recorder)
    }

    /// Finishes the record of a change that was made by a process which then died.
    pub fn finish_abandoned(&self, id: ChangeId) -> io::Result<()> {
        let Ok(storage) = &self.storage else { return Ok(()) };
        if self.is_finished(id) {
            return Ok(());
        }
        match open_file(&storage.changes, id.to_string(), OpenOptions::new().append(true)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            opened => {
                let mut file = opened?;
                file.write_all(&lines::encode(&Line::Finished)?)?;
                storage.count_finished(id, file.metadata()?.len()).map(drop)
            }
        }
    }

    /// Removes the record of a change that was reversed after a crash.
    pub fn remove_abandoned(&self, id: ChangeId) {
        if let Ok(storage) = &self.storage {
            let _ = storage.changes.remove_file(id.to_string());
        }
    }
}

impl Recorder<'_> {
    pub fn id(&self) -> ChangeId {
        self.id
    }

    /// Fails if this many more bytes would be too many. Asking first spares copying most of a large tree in vain.
    pub fn check_room(&self, bytes: u64) -> Result<(), NotKept> {
        if self.length.saturating_add(bytes) > self.storage.limits.change_bytes {
            return Err(NotKept::TooLarge);
        }
        Ok(())
    }

    pub fn keep_bytes(&mut self, bytes: &[u8]) -> Result<KeptContent, NotKept> {
        let kept = self.announce(bytes.len() as u64)?;
        self.out.write_all(bytes)?;
        Ok(kept)
    }

    /// Keeps the `size` bytes of a file without holding them in memory.
    pub fn keep_stream(&mut self, size: u64, file: impl Read) -> Result<(KeptContent, Digest), NotKept> {
        let kept = self.announce(size)?;
        match Digest::of_copy(file.take(size), &mut self.out)? {
            (copied, digest) if copied == size => Ok((kept, digest)),
            _ => Err(NotKept::Failed("a file changed while it was being copied".into())),
        }
    }

    /// Keeps the part of `new` that differs from `old`, unless that is large.
    pub fn keep_difference(&mut self, old: &[u8], new: &[u8]) -> Result<Option<KeptContent>, NotKept> {
        // Whole blocks compare far faster than single bytes, and a few equal bytes too many cost little.
        const BLOCK: usize = 128;
        let equal_bytes = |pairs: &mut dyn Iterator<Item = (&[u8], &[u8])>| {
            pairs.take_while(|(old, new)| old == new).map(|(block, _)| block.len()).sum::<usize>()
        };
        let start = equal_bytes(&mut old.chunks(BLOCK).zip(new.chunks(BLOCK)));
        let (old, new) = (old.get(start..).unwrap_or_default(), new.get(start..).unwrap_or_default());
        let end = equal_bytes(&mut old.rchunks(BLOCK).zip(new.rchunks(BLOCK)));
        let middle = new.get(..new.len() - end).unwrap_or_default();
        if middle.len() > MOST_NEW_BYTES {
            return Ok(None);
        }
        Ok(Some(KeptContent { shared_start: start as u64, shared_end: end as u64, ..self.keep_bytes(middle)? }))
    }

    pub fn add(&mut self, item: Item) -> Result<(), NotKept> {
        self.write_line(&Line::Item(item.into()))
    }

    /// Hands all that was added to the operating system, after which it outlasts the process.
    pub fn flush(&mut self) -> Result<(), NotKept> {
        Ok(self.out.flush()?)
    }

    /// The same, and it outlasts a power loss.
    pub fn sync(&mut self) -> Result<(), NotKept> {
        self.flush()?;
        Ok(platform::sync(self.out.get_ref())?)
    }

    /// Drops the items so far, and records only that something was changed. An undo then stops at this change, and
    /// does not take the one before it for the latest.
    pub fn keep_only_paths(&mut self, reason: &NotKept, paths: Vec<StoredPath>) -> Result<(), NotKept> {
        self.cut_to(0)?;
        self.out.write_all(&self.header)?;
        self.length = self.header.len() as u64;
        self.write_line(&Line::NotKept { reason: reason.to_string(), paths })?;
        self.flush()
    }

    /// Says that the change was made.
    pub fn finish(mut self) -> Result<ChangeId, NotKept> {
        self.write_line(&Line::Finished)?;
        self.flush()?;
        self.is_finished = self.storage.count_finished(self.id, self.length)?;
        self.storage.make_spare();
        if self.is_finished { Ok(self.id) } else { Err(NotKept::Failed("newer changes pushed it out".into())) }
    }

    /// Starts `size` bytes of content, which the caller then writes.
    fn announce(&mut self, size: u64) -> Result<KeptContent, NotKept> {
        self.check_room(size)?;
        self.write_line(&Line::Content(size))?;
        let offset = self.length;
        self.length += size;
        Ok(KeptContent { offset, shared_start: 0, shared_end: 0 })
    }

    pub(super) fn write_line(&mut self, line: &Line) -> Result<(), NotKept> {
        let line = lines::encode(line)?;
        self.length += line.len() as u64;
        Ok(self.out.write_all(&line)?)
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = self.storage.changes.remove_file(self.id.to_string());
        }
    }
}
