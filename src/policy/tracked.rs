//! The paths in a repository's index. Git's ignore patterns do not apply to them.
//!
//! The index is read when an ignore pattern first matches. One that cannot be read tracks nothing, which hides more.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gix_index::entry::Mode;
use lru::LruCache;
use parking_lot::Mutex;

use crate::sandbox::{Metadata, Stamp, metadata_at, real_path};

const MOST_INDEXES: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// The indexes that were read last. Git replaces an index whole, so its stamp tells whether it is the same.
#[derive(Debug)]
pub(super) struct Indexes(Mutex<LruCache<Stamp, Arc<SortedPaths>>>);

impl Default for Indexes {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MOST_INDEXES)))
    }
}

#[derive(Debug)]
pub struct Tracked {
    index: PathBuf,
    uses_sha256: bool,
    indexes: Arc<Indexes>,
    paths: OnceLock<Arc<SortedPaths>>,
}

/// A third of the memory that the whole index takes.
#[derive(Debug, Default)]
struct SortedPaths {
    bytes: Vec<u8>,
    ranges: Vec<(u32, u32)>,
}

/// Some of the tracked paths, in order.
#[derive(Clone, Copy)]
pub struct TrackedPaths<'a> {
    bytes: &'a [u8],
    ranges: &'a [(u32, u32)],
}

impl<'a> TrackedPaths<'a> {
    pub fn first(self) -> Option<&'a [u8]> {
        self.ranges.first().map(|range| self.path_at(range))
    }

    pub fn without_first(self) -> Self {
        Self { ranges: self.ranges.get(1..).unwrap_or_default(), ..self }
    }

    /// The paths at the start that begin with `prefix`, and the rest.
    pub fn split_off(self, prefix: &[u8]) -> (Self, Self) {
        let (inside, rest) =
            self.ranges.split_at(self.ranges.partition_point(|it| self.path_at(it).starts_with(prefix)));
        (Self { ranges: inside, ..self }, Self { ranges: rest, ..self })
    }

    fn path_at(self, &(start, end): &(u32, u32)) -> &'a [u8] {
        self.bytes.get(start as usize..end as usize).unwrap_or_default()
    }
}

impl Tracked {
    pub(super) fn new(index: PathBuf, uses_sha256: bool, indexes: Arc<Indexes>) -> Self {
        Self { index, uses_sha256, indexes, paths: OnceLock::new() }
    }

    /// `path` is relative to the top of the repository, with `/` between its names. A directory's ends in `/`, and is
    /// tracked itself only if it is a submodule.
    pub fn has(&self, path: &[u8]) -> bool {
        self.starting_at(path).first() == Some(path)
    }

    /// `directory` ends in `/`.
    pub fn has_files_in(&self, directory: &[u8]) -> bool {
        self.starting_at(directory).first().is_some_and(|found| found.starts_with(directory))
    }

    /// `directory` is empty or ends in `/`.
    pub fn paths_in(&self, directory: &[u8]) -> TrackedPaths<'_> {
        self.starting_at(directory).split_off(directory).0
    }

    fn starting_at(&self, path: &[u8]) -> TrackedPaths<'_> {
        let SortedPaths { bytes, ranges } = &**self.paths.get_or_init(|| self.load().unwrap_or_default());
        let all = TrackedPaths { bytes, ranges };
        TrackedPaths { ranges: ranges.split_at(ranges.partition_point(|range| all.path_at(range) < path)).1, bytes }
    }

    fn load(&self) -> Option<Arc<SortedPaths>> {
        let stamp = Stamp::of(&metadata_at(&real_path(&self.index)).ok().filter(Metadata::is_file)?);
        let known = self.indexes.0.lock().get(&stamp).cloned();
        known.or_else(|| {
            let paths = Arc::new(SortedPaths::read(&self.index, self.uses_sha256)?);
            self.indexes.0.lock().put(stamp, paths.clone());
            Some(paths)
        })
    }
}

impl SortedPaths {
    fn read(index: &Path, uses_sha256: bool) -> Option<Self> {
        let hash = if uses_sha256 { gix_hash::Kind::Sha256 } else { gix_hash::Kind::Sha1 };
        let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let index = gix_index::File::at(index, hash, true, options).ok()?;
        let mut paths = Self { bytes: Vec::with_capacity(index.path_backing().len()), ranges: Vec::new() };
        for entry in index.entries() {
            let start = u32::try_from(paths.bytes.len()).ok()?;
            paths.bytes.extend_from_slice(entry.path(&index));
            // A sparse index names a directory that is left out of the checkout with a `/` too. It stands for no file.
            match entry.mode {
                Mode::COMMIT => paths.bytes.push(b'/'),
                Mode::DIR => continue,
                _ => {}
            }
            paths.ranges.push((start, u32::try_from(paths.bytes.len()).ok()?));
        }
        // Only a submodule's added `/` can disturb the index's own order.
        let Self { bytes, ranges } = &mut paths;
        ranges.sort_by_key(|&(start, end)| bytes.get(start as usize..end as usize));
        Some(paths)
    }
}
