//! Gives out ids, and keeps the journal within its limits, oldest change out first.
//!
//! Ids count up with few gaps, so the oldest change is mostly found without a listing. The index is read and
//! written only under a lock on its file. If it is damaged or behind, it is made again from the directory.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};

use cap_std::fs::{Metadata, OpenOptions};
use serde::{Deserialize, Serialize};

use super::{ChangeId, Journal, Storage, lines, open_file};
use crate::threads::in_background;

/// A file takes whole blocks of the disk, so many small changes count for more than their bytes.
const BLOCK_BYTES: u64 = 4096;
/// An empty file that the next change takes. Making a file can take as long as the rest of an edit, and renaming it not.
const SPARE: &str = "spare";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Index {
    next: ChangeId,
    oldest: ChangeId,
    /// Of the finished changes.
    bytes: u64,
}

fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(BLOCK_BYTES)
}

impl Journal {
    /// Removes the changes that are too old. If there are none, it looks at one file.
    pub fn remove_expired(&self) -> io::Result<()> {
        self.storage.as_ref().map_or(Ok(()), |storage| storage.with_index(|index| storage.prune(index, index.next)))
    }
}

impl Storage {
    /// The empty file of a new change. It is locked, which tells readers that the change is not finished.
    pub(super) fn create_change(&self) -> io::Result<(ChangeId, File)> {
        self.with_index(|index| {
            let create = |id: ChangeId| {
                let name = id.to_string();
                let has_spare =
                    !self.changes.try_exists(&name)? && self.changes.rename(SPARE, &self.changes, &name).is_ok();
                open_file(&self.changes, name, OpenOptions::new().read(true).write(true).create_new(!has_spare))
            };
            let file = match create(index.next) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    *index = self.scan()?;
                    create(index.next)?
                }
                created => created?,
            };
            file.lock()?;
            let id = index.next;
            index.next = id.saturating_add(1);
            Ok((id, file))
        })
    }

    /// Returns at once. If it fails, the next change makes its own file.
    pub(super) fn make_spare(&self) {
        let changes = self.changes.clone();
        in_background(move || _ = open_file(&changes, SPARE, OpenOptions::new().write(true).create_new(true)));
    }

    /// Counts a finished change, and makes room for it. False if it took so long that it was pushed out itself.
    pub(super) fn count_finished(&self, id: ChangeId, size: u64) -> io::Result<bool> {
        self.with_index(|index| {
            if id < index.oldest {
                // Its size was taken off when it was pushed out, but had never been added.
                index.bytes = self.scan()?.bytes;
                return Ok(false);
            }
            index.bytes = index.bytes.saturating_add(on_disk(size));
            self.prune(index, id).map(|()| true)
        })
    }

    /// The ids of the changes that are there, oldest first.
    pub(super) fn ids(&self) -> io::Result<Vec<ChangeId>> {
        let mut ids = Vec::new();
        for entry in self.changes.entries()? {
            ids.extend(entry?.file_name().to_str().and_then(|name| name.parse::<ChangeId>().ok()));
        }
        ids.sort_unstable();
        Ok(ids)
    }

    pub(super) fn is_expired(&self, metadata: &Metadata) -> bool {
        let age = metadata.modified().ok().and_then(|time| time.into_std().elapsed().ok());
        age.is_some_and(|age| age > self.limits.age)
    }

    /// Removes changes older than `spared` until the journal is within its limits.
    fn prune(&self, index: &mut Index, spared: ChangeId) -> io::Result<()> {
        // A change that was refused leaves a gap. A long run of gaps is quicker to cross with one listing.
        const MOST_GAPS: usize = 1000;
        let mut gaps = 0;
        while index.oldest < spared {
            let name = index.oldest.to_string();
            match self.changes.symlink_metadata(&name) {
                Ok(metadata) if index.bytes <= self.limits.total_bytes && !self.is_expired(&metadata) => return Ok(()),
                Ok(metadata) => {
                    self.changes.remove_file(&name)?;
                    index.bytes = index.bytes.saturating_sub(on_disk(metadata.len()));
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                Err(_) if gaps < MOST_GAPS => gaps += 1,
                Err(_) => {
                    let first = self.ids()?.into_iter().find(|id| *id > index.oldest);
                    (index.oldest, gaps) = (first.unwrap_or(spared).min(spared), 0);
                    continue;
                }
            }
            index.oldest += 1;
        }
        // At most the newest changes are left, so counting them is cheap, and corrects for files removed by hand.
        if index.bytes > self.limits.total_bytes {
            index.bytes = self.scan()?.bytes;
        }
        Ok(())
    }

    fn scan(&self) -> io::Result<Index> {
        let ids = self.ids()?;
        let sizes = ids.iter().filter_map(|id| self.changes.symlink_metadata(id.to_string()).ok());
        let next = ids.last().map_or(1, |last| last.saturating_add(1));
        Ok(Index { next, oldest: *ids.first().unwrap_or(&next), bytes: sizes.map(|it| on_disk(it.len())).sum() })
    }

    fn with_index<T>(&self, work: impl FnOnce(&mut Index) -> io::Result<T>) -> io::Result<T> {
        let mut file = open_file(&self.top, "index", OpenOptions::new().read(true).write(true).create(true))?;
        file.lock()?;
        let stored: Option<Index> = lines::decode(&lines::next(&mut BufReader::with_capacity(256, &file))?).ok();
        let mut index = stored.map_or_else(|| self.scan(), Ok)?;
        let result = work(&mut index);
        if stored != Some(index) {
            // Only the first line is read, so the end of a longer one may stay. If this write fails, the next reader
            // finds the index damaged or behind.
            let line = lines::encode(&index)?;
            let _ = file.rewind().and_then(|()| file.write_all(&line));
        }
        result
    }
}
