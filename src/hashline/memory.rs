//! The histories of all files, shared between calls.
//!
//! Their total size is bounded: the file that was used longest ago is forgotten first. Each history has its own lock,
//! so work on a large file holds up no other.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::history::History;
use crate::text::Text;

const MAX_BYTES: usize = 16 << 20;

/// What a file costs beside its path and history: the cache's node, its table slot and allocator headers.
const ENTRY_BYTES: usize = 256;

/// What the server has shown of each file and how its lines have moved since.
///
/// A file is known by its path, so always pass the resolved one.
#[derive(Debug)]
pub struct Memory(Mutex<Files>);

#[derive(Debug)]
struct Files {
    entries: LruCache<PathBuf, Entry>,
    bytes: usize,
}

#[derive(Debug, Default)]
struct Entry {
    history: Arc<Mutex<History>>,
    bytes: usize,
}

impl Default for Memory {
    fn default() -> Self {
        Self(Mutex::new(Files { entries: LruCache::unbounded(), bytes: 0 }))
    }
}

impl Memory {
    /// Runs `work` on a file's history, with `text` as its current version.
    pub(super) fn with_current<T>(&self, path: &Path, text: &Text, work: impl FnOnce(&mut History) -> T) -> T {
        self.with_history(path, |history| {
            history.observe(text);
            work(history)
        })
    }

    pub(super) fn with_history<T>(&self, path: &Path, work: impl FnOnce(&mut History) -> T) -> T {
        let shared = Arc::clone(&self.0.lock().entries.get_or_insert_ref(path, Entry::default).history);
        let mut history = shared.lock();
        let result = work(&mut history);
        let bytes = ENTRY_BYTES + path.as_os_str().len() + history.trim();
        self.0.lock().resize(path, bytes);
        result
    }

    #[cfg(test)]
    pub(super) fn bytes(&self) -> usize {
        self.0.lock().bytes
    }
}

impl Files {
    fn resize(&mut self, path: &Path, bytes: usize) {
        if let Some(entry) = self.entries.get_mut(path) {
            self.bytes = self.bytes - std::mem::replace(&mut entry.bytes, bytes) + bytes;
        }
        while self.bytes > MAX_BYTES
            && let Some((_, entry)) = self.entries.pop_lru()
        {
            self.bytes -= entry.bytes;
        }
    }
}
