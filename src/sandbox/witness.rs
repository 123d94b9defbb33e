//! Shows with one `stat` a path that nothing has changed since an earlier call looked.
//!
//! A stamp counts as proof only on a local filesystem that keeps change times, and only once the clock has moved on
//! from it, so that any later change must leave another. Everywhere else there is no proof, and the caller looks again.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lru::LruCache;
use parking_lot::Mutex;

use super::{Dir, Entry, Metadata, Stamp, platform};

/// How many directories stay open between calls.
pub const MOST_KEPT: NonZeroUsize = NonZeroUsize::new(64).unwrap();

fn is_proof(path: &Path, stamp: &Stamp, since: SystemTime) -> bool {
    let in_whole_seconds =
        stamp.changed.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() == 0);
    let tick = Duration::from_millis(if in_whole_seconds { 2000 } else { 30 });
    since.duration_since(stamp.changed).is_ok_and(|age| age > tick) && platform::keeps_change_times(path)
}

fn stamp_at(path: &Path) -> std::io::Result<Option<Stamp>> {
    match path.metadata() {
        Ok(metadata) => Ok(Some(Stamp::of(&Metadata::from_just_metadata(metadata)))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// A path that a result depends on. A directory stands for the names in it.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub exists: bool,
}

#[derive(Debug)]
pub struct Witnesses(Vec<(PathBuf, Option<Stamp>)>);

impl Witnesses {
    /// Stamps for sources that were read after `since`, if each is proof that it still is as it was read.
    pub fn gather(sources: impl IntoIterator<Item = Source>, since: SystemTime) -> Option<Self> {
        let witness = |Source { path, exists }| match stamp_at(&path).ok()? {
            None if !exists => Some((path, None)),
            Some(stamp) if exists && is_proof(&path, &stamp, since) => Some((path, Some(stamp))),
            _ => None,
        };
        sources.into_iter().map(witness).collect::<Option<_>>().map(Self)
    }

    pub fn hold(&self) -> bool {
        self.0.iter().all(|(path, stamp)| stamp_at(path).is_ok_and(|now| now == *stamp))
    }
}

/// Directory handles that outlive a call. One is given out again only while its directory has the same names in it.
#[derive(Debug)]
pub struct Handles {
    by_path: Mutex<LruCache<OsString, (Stamp, Arc<Dir>)>>,
    listed_last: Mutex<Option<(Stamp, Listed)>>,
}

type Listed = (Arc<Dir>, Vec<Entry>);

impl Default for Handles {
    fn default() -> Self {
        Self { by_path: Mutex::new(LruCache::sparse(MOST_KEPT)), listed_last: Mutex::default() }
    }
}

impl Handles {
    /// `now` describes what is at `path`, without following a link.
    pub(super) fn get(&self, path: &Path, now: &Metadata) -> Option<Arc<Dir>> {
        let mut handles = self.by_path.lock();
        handles.get(path.as_os_str()).filter(|(stamp, _)| *stamp == Stamp::of(now)).map(|(_, dir)| dir.clone())
    }

    pub(super) fn offer(&self, path: &Path, dir: &Arc<Dir>) {
        let since = SystemTime::now();
        match dir.handle.dir_metadata().map(|metadata| Stamp::of(&metadata)) {
            Ok(stamp) if is_proof(path, &stamp, since) => {
                drop(self.by_path.lock().put(path.into(), (stamp, dir.clone())))
            }
            _ => drop(self.by_path.lock().pop(path.as_os_str())),
        }
    }

    /// What `read` gives for the directory at `path`, or gave last time if it has not changed since.
    pub fn list(
        &self,
        path: &Path,
        now: &Metadata,
        read: impl FnOnce() -> std::io::Result<(Dir, Vec<Entry>)>,
    ) -> std::io::Result<Listed> {
        const MOST_ENTRIES: usize = 100_000;
        if let Some((_, listed)) = self.listed_last.lock().as_ref().filter(|(stamp, _)| *stamp == Stamp::of(now)) {
            return Ok(listed.clone());
        }
        let since = SystemTime::now();
        let (dir, entries) = read()?;
        let (stamp, listed) = (Stamp::of(&dir.handle.dir_metadata()?), (Arc::new(dir), entries));
        *self.listed_last.lock() =
            (listed.1.len() <= MOST_ENTRIES && is_proof(path, &stamp, since)).then(|| (stamp, listed.clone()));
        Ok(listed)
    }

    pub fn keeps(&self, path: &Path, dir: &Arc<Dir>) -> bool {
        self.by_path.lock().peek(path.as_os_str()).is_some_and(|(_, kept)| Arc::ptr_eq(kept, dir))
    }
}
