//! The histories of all files, shared between calls.
//!
//! Their total size is bounded, so histories are forgotten. The hashes that were given out never are, which is how an
//! edit knows that its anchors may come from a forgotten version. Each history has its own lock, so work on a large
//! file holds up no other.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::history::History;
use crate::text::{FileHash, Text};

const MAX_BYTES: usize = 24 << 20;
/// Less than the whole, so that there is always room for the hits of a search.
const MAX_NAMED_BYTES: usize = 16 << 20;

/// What a file costs beside its path and history: the cache's node, its table slot and allocator headers.
const ENTRY_BYTES: usize = 256;

/// What the server has shown of each file and how its lines have moved since.
///
/// A file is known by its path, so always pass the resolved one.
#[derive(Debug, Default)]
pub struct Memory {
    histories: Mutex<Histories>,
    /// A set with one bit for each hash, in words of 64. There are 2^24 hashes, which bounds it. It is not kept by
    /// path, since another program can move a file.
    given_hashes: Mutex<foldhash::HashMap<u32, u64>>,
}

/// How a call came to a file, which decides what is forgotten first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    /// A read or an edit named it.
    Named,
    /// A search or a replacement across files found it. Such files never push out named ones.
    Walked,
}

#[derive(Debug, Default)]
struct Histories {
    named: HistoryCache,
    walked: HistoryCache,
}

#[derive(Debug)]
struct HistoryCache {
    entries: LruCache<PathBuf, CachedHistory>,
    bytes: usize,
}

#[derive(Debug, Default)]
struct CachedHistory {
    history: Arc<Mutex<History>>,
    bytes: usize,
}

impl Memory {
    /// Carries along the history of a file that has been moved, or those of all files in a folder.
    pub fn record_move(&self, from: &Path, to: &Path) {
        let mut histories = self.histories.lock();
        for priority in [Priority::Named, Priority::Walked] {
            let oldest_first = histories.cache(priority).entries.iter().rev();
            let moves =
                oldest_first.filter_map(|(path, _)| Some((path.clone(), to.join(path.strip_prefix(from).ok()?))));
            for (old, new) in moves.collect::<Vec<_>>() {
                let Some(entry) = histories.cache(priority).take(&old) else { continue };
                // What is remembered at the new path is of a file that has since been deleted.
                histories.named.take(&new);
                histories.walked.take(&new);
                histories.cache(priority).put(new.components().collect(), entry);
            }
        }
    }

    /// Records that a reply holds `hash`. Only a reply that this module does not write needs the call.
    pub fn record_hash_given(&self, FileHash(hash): FileHash) {
        *self.given_hashes.lock().entry(hash / 64).or_default() |= 1 << (hash % 64);
    }

    pub(super) fn has_given(&self, FileHash(hash): FileHash) -> bool {
        self.given_hashes.lock().get(&(hash / 64)).is_some_and(|word| word & (1 << (hash % 64)) != 0)
    }

    /// Runs `work` on a file's history, for a reply that shows `text`, the current version, with its hash.
    pub(super) fn showing<T>(
        &self,
        path: &Path,
        text: &Text,
        priority: Priority,
        work: impl FnOnce(&mut History) -> T,
    ) -> T {
        self.with_history(path, priority, |history| {
            history.observe(text);
            self.record_hash_given(text.file_hash());
            work(history)
        })
    }

    pub(super) fn with_history<T>(&self, path: &Path, priority: Priority, work: impl FnOnce(&mut History) -> T) -> T {
        let shared = self.histories.lock().find_or_add(path, priority);
        let mut history = shared.lock();
        let result = work(&mut history);
        let bytes = ENTRY_BYTES + path.as_os_str().len() + history.trim();
        self.histories.lock().resize(path, bytes, priority);
        result
    }

    #[cfg(test)]
    pub(super) fn bytes(&self) -> usize {
        let histories = self.histories.lock();
        histories.named.bytes + histories.walked.bytes
    }
}

impl Histories {
    fn cache(&mut self, priority: Priority) -> &mut HistoryCache {
        match priority {
            Priority::Named => &mut self.named,
            Priority::Walked => &mut self.walked,
        }
    }

    fn find_or_add(&mut self, path: &Path, priority: Priority) -> Arc<Mutex<History>> {
        if let Some(entry) = self.named.entries.get(path) {
            return Arc::clone(&entry.history);
        }
        let entry = self.walked.take(path).unwrap_or_default();
        let history = Arc::clone(&entry.history);
        self.cache(priority).put(path.to_owned(), entry);
        history
    }

    /// Records a history's new size, and forgets the files used longest ago until all is within bounds.
    fn resize(&mut self, path: &Path, bytes: usize, priority: Priority) {
        for cache in [&mut self.named, &mut self.walked] {
            if let Some(entry) = cache.entries.peek_mut(path) {
                cache.bytes = cache.bytes - std::mem::replace(&mut entry.bytes, bytes) + bytes;
            }
        }
        self.named.shrink_to(if priority == Priority::Named { MAX_NAMED_BYTES } else { MAX_BYTES });
        self.walked.shrink_to(MAX_BYTES.saturating_sub(self.named.bytes.max(MAX_NAMED_BYTES)));
    }
}

impl Default for HistoryCache {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0 }
    }
}

impl HistoryCache {
    /// The path must have no entry yet.
    fn put(&mut self, path: PathBuf, entry: CachedHistory) {
        self.bytes += entry.bytes;
        self.entries.put(path, entry);
    }

    fn take(&mut self, path: &Path) -> Option<CachedHistory> {
        self.entries.pop(path).inspect(|entry| self.bytes -= entry.bytes)
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((_, entry)) = self.entries.pop_lru()
        {
            self.bytes -= entry.bytes;
        }
    }
}
