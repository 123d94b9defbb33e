//! What lasts from one snapshot of the rules to the next: compiled files, each with the bytes that it came from.
//!
//! A file is compiled again only when its bytes differ. One that is being saved is waited for, so that the moment in
//! which an editor has emptied it never counts.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use lru::LruCache;
use parking_lot::Mutex;

use super::reader::{Content, Reading, ResolvedPath};
use super::tracked::Indexes;
use super::{CommandRun, Flags, Handwritten, PolicyLayer, RuleFile, Statement};
use crate::control::Control;
use crate::sandbox::{Roots, Stamp};

const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// A changed file counts once it has been still for `QUIET`, or for `QUIET_WHEN_CUT` if it is gone or looks like the
/// first part of what it was.
const QUIET: Duration = Duration::from_millis(40);
const QUIET_WHEN_CUT: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(2);
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Compiled<T> {
    name: PathBuf,
    real_path: PathBuf,
    content: Content,
    file: Arc<T>,
}

/// What each folder held at the last look. The key is the folder, and the start of its files' labels.
pub(super) type Folders<T> = Mutex<LruCache<(PathBuf, String), Vec<Arc<Compiled<T>>>>>;

#[derive(Debug)]
pub struct Store {
    pub roots: Arc<Roots>,
    pub flags: Flags,
    /// Set just before a command starts under `exec`.
    pub command_run: OnceLock<CommandRun>,
    /// Set before a person undoes a command's run: the folders that it made. Their own AGENTS.md did not bind the command,
    /// so it does not keep them from going.
    pub folders_of_undone_command: OnceLock<BTreeSet<PathBuf>>,
    fixed: OnceLock<Vec<Arc<Statement>>>,
    built_in: OnceLock<Arc<RuleFile>>,
    pub(super) rule_files: Folders<RuleFile>,
    pub(super) handwritten: Folders<Handwritten>,
    pub(super) indexes: Arc<Indexes>,
    /// By base and root.
    layers: Mutex<HashMap<(PathBuf, PathBuf), Arc<PolicyLayer>>>,
    /// The files that this process wrote. They were whole before they got their names.
    own_writes: Mutex<LruCache<Stamp, ()>>,
}

impl Store {
    pub fn new(roots: Roots, flags: Flags) -> Self {
        Self {
            roots: Arc::new(roots),
            flags,
            command_run: OnceLock::new(),
            folders_of_undone_command: OnceLock::new(),
            fixed: OnceLock::new(),
            built_in: OnceLock::new(),
            rule_files: Mutex::new(LruCache::sparse(MOST_REMEMBERED)),
            handwritten: Mutex::new(LruCache::sparse(MOST_REMEMBERED)),
            indexes: Arc::default(),
            layers: Mutex::default(),
            own_writes: Mutex::new(LruCache::sparse(MOST_REMEMBERED)),
        }
    }

    /// The fixed policies and those of the flags. They are parsed at the first decision, which keeps start-up short.
    pub fn fixed(&self) -> &[Arc<Statement>] {
        self.fixed.get_or_init(|| self.flags.statements(&self.roots))
    }

    pub fn built_in(&self) -> &Arc<RuleFile> {
        self.built_in.get_or_init(|| Arc::new(RuleFile::built_in(self.flags.ignored)))
    }

    /// The same layer as last time if it has the same files, so that decisions made under it still count.
    pub fn layer(&self, base: &Path, root: &Path, files: Vec<Arc<Handwritten>>) -> Arc<PolicyLayer> {
        let (mut layers, key) = (self.layers.lock(), (base.to_owned(), root.to_owned()));
        match layers.get(&key) {
            Some(known) if known.files.iter().map(Arc::as_ptr).eq(files.iter().map(Arc::as_ptr)) => known.clone(),
            _ => {
                let layer = Arc::new(PolicyLayer::new(base.into(), root.into(), files));
                layers.insert(key, layer.clone());
                layer
            }
        }
    }

    pub fn note_own_write(&self, stamp: Stamp) {
        self.own_writes.lock().put(stamp.of_content(), ());
    }

    pub(super) fn is_own_write(&self, stamp: Stamp) -> bool {
        self.own_writes.lock().contains(&stamp.of_content())
    }

    /// The rule files at or below `path` are gone for good, so nobody need wait for them to come back.
    pub fn note_own_removal(&self, path: &Path) {
        fn forget<T>(folders: &Folders<T>, path: &Path) {
            for ((folder, _), known) in folders.lock().iter_mut() {
                known.retain(|it| !it.real_path.starts_with(path) && !folder.join(&it.name).starts_with(path));
            }
        }
        forget(&self.rule_files, path);
        forget(&self.handwritten, path);
    }

    /// The files of one folder, and the way to each. Those known from before are looked for too, in case one is being
    /// replaced. `compile` gets a file's name, its real path and its content.
    pub(super) fn refresh<T>(
        &self,
        (folders, key): (&Folders<T>, (PathBuf, String)),
        mut names: BTreeSet<PathBuf>,
        control: &Control,
        read: impl Fn(&Path) -> Reading,
        compile: impl Fn(&Path, &Path, Result<&[u8], &str>) -> T,
    ) -> (Vec<Arc<T>>, Vec<(PathBuf, ResolvedPath)>) {
        let before = folders.lock().get(&key).cloned().unwrap_or_default();
        names.extend(before.iter().map(|known| known.name.clone()));
        let (mut now, mut ways, mut is_lasting) = (Vec::new(), Vec::new(), true);
        for name in names {
            let known = before.iter().find(|known| known.name == name);
            let last = known.map_or(&Content::Absent, |known| &known.content);
            let (Reading { content, way, .. }, has_settled) = self.settle(|| read(&name), last, control);
            is_lasting &= has_settled && !way.is_planned;
            let file = match (known, &content) {
                (Some(known), _) if known.content == content && known.real_path == way.end => {
                    now.push(known.clone());
                    None
                }
                (_, Content::Absent) => None,
                (_, Content::Bytes(bytes)) => Some(compile(&name, &way.end, Ok(bytes))),
                (_, Content::Unreadable(problem)) => Some(compile(&name, &way.end, Err(problem))),
            };
            now.extend(file.map(|file| {
                Arc::new(Compiled { name: name.clone(), real_path: way.end.clone(), content, file: file.into() })
            }));
            ways.push((name, way));
        }
        let files = now.iter().map(|known| known.file.clone()).collect();
        if is_lasting && !now.iter().map(Arc::as_ptr).eq(before.iter().map(Arc::as_ptr)) {
            folders.lock().put(key, now);
        }
        (files, ways)
    }

    /// Reads a file until it is what it was, or has been still for long enough. False if that never happens.
    fn settle(&self, read: impl Fn() -> Reading, last: &Content, control: &Control) -> (Reading, bool) {
        let (mut seen, started) = (read(), Instant::now());
        let mut seen_since = started;
        let is_own = |stamp: Stamp| self.is_own_write(stamp);
        while seen.content != *last && !seen.way.is_planned && !seen.stamp.is_some_and(is_own) {
            let looks_cut = match (&seen.content, last) {
                (Content::Bytes(now), Content::Bytes(before)) => before.starts_with(now),
                (Content::Bytes(now), _) => now.is_empty(),
                (Content::Unreadable(_), Content::Absent) => false,
                _ => true,
            };
            let in_folder = || seen.way.end.parent()?.metadata().ok()?.modified().ok();
            let changed = seen.stamp.map(|stamp| stamp.changed).or_else(in_folder);
            let still_for = changed.and_then(|time| time.elapsed().ok()).unwrap_or_default().max(seen_since.elapsed());
            // A file that is being emptied loses its content a moment before its change time moves.
            // On a first visit the look is brief, since a tree may hold many files that were always empty.
            let second_look = if *last == Content::Absent { PAUSE } else { QUIET };
            let needs_second_look = looks_cut && seen.stamp.is_some() && seen_since.elapsed() < second_look;
            if !needs_second_look && still_for >= if looks_cut { QUIET_WHEN_CUT } else { QUIET } {
                break;
            }
            if started.elapsed() > PATIENCE || !control.pause(PAUSE) {
                seen.content = Content::Unreadable("it keeps changing; try again when it is saved".into());
                return (seen, false);
            }
            let again = read();
            if again != seen {
                (seen, seen_since) = (again, Instant::now());
            }
        }
        (seen, true)
    }
}
