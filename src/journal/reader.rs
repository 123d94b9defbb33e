//! Reads changes back. Every line is checked against its checksum, and all content against its digest.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use cap_std::fs::OpenOptions;
use serde::Deserialize;

use super::record::Line;
use super::{
    ChangeId, Digest, FORMAT, FileState, Header, Item, Journal, ReadError, Storage, StoredPath, lines, open_file,
};
use crate::sandbox::Roots;

#[derive(Debug)]
pub struct RecordedChange {
    pub id: ChangeId,
    pub header: Header,
    pub items: Vec<Item>,
    /// For a change that cannot be undone: why not, and the paths that its call named.
    pub not_kept: Option<(String, Vec<StoredPath>)>,
}

/// The content that one change keeps.
pub struct ContentReader(File);

impl Journal {
    /// The finished changes that touch something in `roots`, newest first, each with its id. One whose record cannot
    /// be read is among them, unless its header shows that it belongs elsewhere.
    pub fn changes_in<'j>(
        &'j self,
        roots: &'j Roots,
    ) -> Result<impl Iterator<Item = (ChangeId, Result<RecordedChange, ReadError>)> + 'j, ReadError> {
        let storage = self.storage().map_err(ReadError::NoJournal)?;
        let read = move |id| (id, storage.read(id, Some(roots)));
        Ok(storage.ids()?.into_iter().rev().map(read).filter(|(_, read)| !matches!(read, Err(ReadError::Missing))))
    }

    pub fn content_of(&self, id: ChangeId) -> Result<ContentReader, ReadError> {
        self.storage().map_err(ReadError::NoJournal)?.open_change(id).map(ContentReader)
    }

    pub(super) fn is_finished(&self, id: ChangeId) -> bool {
        self.storage.as_ref().is_ok_and(|storage| storage.read(id, None).is_ok())
    }
}

impl Storage {
    pub(super) fn open_change(&self, id: ChangeId) -> Result<File, ReadError> {
        match open_file(&self.changes, id.to_string(), OpenOptions::new().read(true)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ReadError::Missing),
            opened => Ok(opened?),
        }
    }

    fn read(&self, id: ChangeId, roots: Option<&Roots>) -> Result<RecordedChange, ReadError> {
        let file = self.open_change(id)?;
        let is_being_recorded = file.try_lock_shared().is_err();
        let metadata = cap_std::fs::Metadata::from_file(&file)?;
        if is_being_recorded || metadata.len() == 0 || self.is_expired(&metadata) {
            return Err(ReadError::Missing);
        }
        let mut reader = BufReader::new(file);
        let header = decode_header(&lines::next(&mut reader)?)?;
        let overlaps = |theirs: &StoredPath| {
            roots.is_none_or(|roots| roots.iter().any(|root| root.contains(theirs) || root.path.starts_with(&**theirs)))
        };
        if !header.roots.iter().any(overlaps) {
            return Err(ReadError::Missing);
        }
        let mut change = RecordedChange { id, header, items: Vec::new(), not_kept: None };
        loop {
            match lines::decode(&lines::next(&mut reader)?)? {
                Line::Content(size) => reader.seek_relative(i64::try_from(size).map_err(io::Error::other)?)?,
                Line::Item(item) => change.items.push(*item),
                Line::Touched(_) => {}
                Line::NotKept { reason, paths } => change.not_kept = Some((reason, paths)),
                Line::Finished => break,
            }
        }
        // An undo that found nothing left to do has no paths, and still marks its change as undone.
        let is_served = |path| roots.is_none_or(|roots| roots.holding(path).is_some());
        let belongs = change.paths().next().is_none() || change.paths().any(is_served);
        if belongs { Ok(change) } else { Err(ReadError::Missing) }
    }
}

pub(super) fn decode_header(line: &[u8]) -> Result<Header, ReadError> {
    /// All that the headers of every format have in common.
    #[derive(Deserialize)]
    struct AnyHeader {
        format: u32,
    }
    match lines::decode::<AnyHeader>(line)?.format {
        FORMAT => Ok(lines::decode(line)?),
        other => Err(ReadError::NewerFormat(other)),
    }
}

impl RecordedChange {
    pub fn paths(&self) -> impl Iterator<Item = &std::path::Path> {
        let named = self.not_kept.iter().flat_map(|(_, paths)| paths).map(|path| &**path);
        self.items.iter().flat_map(Item::paths).chain(named)
    }
}

impl ContentReader {
    /// Copies old content. If this fails, what `out` got must not be used.
    pub fn copy_old(&self, old: &FileState, out: impl Write) -> io::Result<()> {
        let kept = old.content.ok_or_else(damaged)?;
        let copied = Digest::of_copy(self.part(kept.offset, old.size)?, out)?;
        if copied == (old.size, old.digest) { Ok(()) } else { Err(damaged()) }
    }

    /// The content of `new`, given the old content of the same item. `None` if it was not kept.
    pub fn read_new(&self, new: &FileState, old: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let Some(kept) = new.content else { return Ok(None) };
        let shared = || {
            let start = old.get(..usize::try_from(kept.shared_start).ok()?)?;
            let end = old.get(old.len().checked_sub(usize::try_from(kept.shared_end).ok()?)?..)?;
            Some((start, end, new.size.checked_sub((start.len() + end.len()) as u64)?))
        };
        let (start, end, middle_size) = shared().ok_or_else(damaged)?;
        let mut bytes = start.to_vec();
        self.part(kept.offset, middle_size)?.read_to_end(&mut bytes)?;
        bytes.extend_from_slice(end);
        if Digest::of(&bytes) == new.digest { Ok(Some(bytes)) } else { Err(damaged()) }
    }

    fn part(&self, offset: u64, size: u64) -> io::Result<impl Read> {
        (&self.0).seek(SeekFrom::Start(offset))?;
        Ok((&self.0).take(size))
    }
}

fn damaged() -> io::Error {
    io::Error::other("its content in the journal is damaged")
}
