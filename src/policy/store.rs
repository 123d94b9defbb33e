//! Reads rule files, and compiles one again only when its bytes have changed.
//!
//! Comparing bytes works on every filesystem, however it keeps times.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

use super::handwritten::Trust;
use super::{Flags, Handwritten, Ignored, RuleFile, RuleFiles, Source};
use crate::printable;
use crate::sandbox::{self, Entry, Folder, Kind, Stamp};

pub const RULE_FILE_LIMIT: usize = 1 << 20;
const MOST_FOLDERS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// Editors save by emptying or removing a file and then writing it. A changed file counts once it has been still for
/// `QUIET`, or for `QUIET_WHEN_CUT` if it looks like the first part of what it was.
const QUIET: Duration = Duration::from_millis(40);
const QUIET_WHEN_CUT: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(2);
const PATIENCE: Duration = Duration::from_secs(2);

/// A directory as one root sees it.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub folder: Folder<'a>,
    pub root: usize,
    /// Gives the label of a file in the directory.
    pub label: &'a dyn Fn(&str) -> String,
}

/// Which rule files a directory may hold. A listing saves looking for the others.
#[derive(Clone, Copy, Debug)]
pub struct Present {
    pub agents: bool,
    pub gitignore: bool,
    pub git: bool,
}

impl Present {
    pub const UNKNOWN: Self = Self { agents: true, gitignore: true, git: true };

    pub fn among(entries: &[Entry]) -> Self {
        let has = |name: &str| entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(name));
        Self { agents: has("AGENTS.md"), gitignore: has(".gitignore"), git: has(".git") }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Content {
    Absent,
    Bytes(Vec<u8>),
    Unreadable(String),
}

#[derive(Debug)]
struct Known<T> {
    name: PathBuf,
    content: Content,
    compiled: Arc<T>,
}

/// What each folder held at the last look.
type Cache<T> = Mutex<LruCache<(usize, std::ffi::OsString), Vec<Arc<Known<T>>>>>;

#[derive(Debug)]
pub struct Store {
    ignored: Ignored,
    no_gitignore: bool,
    built_in: OnceLock<Arc<RuleFile>>,
    rule_files: Cache<RuleFile>,
    handwritten: Cache<Handwritten>,
}

impl Store {
    pub fn new(flags: &Flags) -> Self {
        Self {
            ignored: flags.ignored,
            no_gitignore: flags.no_gitignore,
            built_in: OnceLock::new(),
            rule_files: Mutex::new(LruCache::sparse(MOST_FOLDERS)),
            handwritten: Mutex::new(LruCache::sparse(MOST_FOLDERS)),
        }
    }

    pub fn built_in(&self) -> &Arc<RuleFile> {
        self.built_in.get_or_init(|| Arc::new(RuleFile::built_in(self.ignored)))
    }

    pub fn rule_files(&self, site: Site<'_>, present: Present) -> RuleFiles {
        let git = (present.git && !self.no_gitignore).then(|| site.folder.kind_of(".git").ok().flatten()).flatten();
        let exclude = git.map(|kind| git_directory(&site.folder, kind).join("info/exclude"));
        let names = [
            present.agents.then(|| "AGENTS.md".into()),
            (present.gitignore && !self.no_gitignore).then(|| ".gitignore".into()),
            exclude.clone(),
        ];
        let files = refresh(&self.rule_files, site, names.into_iter().flatten().collect(), |name, content| {
            let (source, label) = match name.to_str() {
                Some(name @ "AGENTS.md") => (Source::Agents, name),
                Some(name @ ".gitignore") => (Source::Gitignore, name),
                _ => (Source::GitExclude, ".git/info/exclude"),
            };
            match content {
                Ok(bytes) => RuleFile::compile(source, &(site.label)(label), bytes, self.ignored),
                Err(problem) => RuleFile::broken(source, &(site.label)(label), None, problem.into()),
            }
        });
        let lacking = exclude.filter(|name| !files.iter().any(|known| known.name == *name)).map(|name| (name, false));
        let sources = files.iter().map(|known| (known.name.clone(), true)).chain(lacking);
        RuleFiles {
            sources: sources
                .map(|(name, exists)| sandbox::Source { path: site.folder.path.join(name), exists })
                .collect(),
            files: files.iter().map(|known| known.compiled.clone()).collect(),
            is_repository: git.is_some(),
        }
    }

    /// The policies in the folder's `.palisade/policies`.
    pub fn repository_policies(&self, site: Site<'_>) -> Vec<Arc<Handwritten>> {
        self.policies(site, cedar_files(site.folder.path, ".palisade/policies".as_ref()), Trust::ForbidOnly)
    }

    /// The policies of one `--policy` argument, which is `name` in the site's folder.
    pub fn given_policies(&self, site: Site<'_>, name: &Path) -> Vec<Arc<Handwritten>> {
        let path = site.folder.path.join(name);
        let is_folder = path.is_dir();
        let names = if is_folder { cedar_files(site.folder.path, name) } else { BTreeSet::from([name.to_owned()]) };
        let found = self.policies(site, names, Trust::MayPermit);
        if found.is_empty() && !is_folder {
            let label = (site.label)(&printable::name(name));
            return vec![Arc::new(Handwritten::compile(path, label, Err("it does not exist"), Trust::MayPermit))];
        }
        found
    }

    fn policies(&self, site: Site<'_>, names: BTreeSet<PathBuf>, trust: Trust) -> Vec<Arc<Handwritten>> {
        let files = refresh(&self.handwritten, site, names, |name, content| {
            let label = (site.label)(&printable::name(name).replace(std::path::MAIN_SEPARATOR, "/"));
            Handwritten::compile(site.folder.path.join(name), label, content, trust)
        });
        files.iter().map(|known| known.compiled.clone()).collect()
    }
}

/// The `.cedar` files of `base/folder`, relative to `base`. A folder that cannot be listed stands for itself, and
/// so counts as a file that cannot be read.
#[expect(clippy::disallowed_methods, reason = "rules are read for the server, never for the agent")]
fn cedar_files(base: &Path, folder: &Path) -> BTreeSet<PathBuf> {
    let names = std::fs::read_dir(base.join(folder)).and_then(|entries| {
        entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect::<io::Result<BTreeSet<_>>>()
    });
    // Editors keep lock files such as `.#a.cedar` beside the real ones.
    let is_policy = |name: &PathBuf| {
        name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cedar"))
            && !name.file_name().is_some_and(|name| {
                name.as_encoded_bytes().starts_with(b".#") || name.as_encoded_bytes().starts_with(b"._")
            })
    };
    match names {
        Ok(names) => names.into_iter().filter(is_policy).collect(),
        Err(error) if is_missing(&error) => BTreeSet::new(),
        Err(_) => BTreeSet::from([folder.to_owned()]),
    }
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// In a worktree or submodule, `.git` is a file that says where the directory is.
fn git_directory(folder: &Folder<'_>, kind: Kind) -> PathBuf {
    let line_of = |name: &Path| match read(folder, name).0 {
        Content::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).trim().to_owned()),
        _ => None,
    };
    let pointer = (kind == Kind::File).then(|| line_of(".git".as_ref())).flatten();
    let Some(own) = pointer.as_deref().and_then(|line| line.strip_prefix("gitdir: ")).map(Path::new) else {
        return ".git".into();
    };
    own.join(line_of(&own.join("commondir")).unwrap_or_default())
}

/// Brings a folder's files up to date. Those known from before are looked for too, in case one is being replaced.
fn refresh<T>(
    cache: &Cache<T>,
    site: Site<'_>,
    mut names: BTreeSet<PathBuf>,
    compile: impl Fn(&Path, Result<&[u8], &str>) -> T,
) -> Vec<Arc<Known<T>>> {
    let key = (site.root, site.folder.path.into());
    let before = cache.lock().get(&key).cloned().unwrap_or_default();
    names.extend(before.iter().map(|known| known.name.clone()));
    let mut changed = false;
    let current = names.into_iter().filter_map(|name| {
        let known = before.iter().find(|known| known.name == name);
        let last = known.map_or(&Content::Absent, |known| &known.content);
        let Some(content) = change(&site.folder, &name, last) else { return known.cloned() };
        changed = true;
        let compiled = match &content {
            Content::Absent => return None,
            Content::Bytes(bytes) => compile(&name, Ok(bytes)),
            Content::Unreadable(problem) => compile(&name, Err(problem)),
        };
        Some(Arc::new(Known { name, content, compiled: Arc::new(compiled) }))
    });
    let current: Vec<Arc<Known<T>>> = current.collect();
    if changed {
        cache.lock().put(key, current.clone());
    }
    current
}

/// The file's content once it has settled, or `None` if that is `last`.
fn change(folder: &Folder<'_>, name: &Path, last: &Content) -> Option<Content> {
    let started = Instant::now();
    let (mut seen, mut since) = (read(folder, name), started);
    while seen.0 != *last {
        let looks_cut = match (&seen.0, last) {
            (Content::Bytes(now), Content::Bytes(before)) => before.starts_with(now),
            (Content::Bytes(now), _) => now.is_empty(),
            _ => true,
        };
        let changed = seen
            .1
            .map(|stamp| stamp.changed)
            .or_else(|| folder.path.join(name).parent()?.metadata().ok()?.modified().ok());
        let still_for = changed.and_then(|time| time.elapsed().ok()).unwrap_or_default().max(since.elapsed());
        // A file that is being emptied loses its content a moment before its change time moves.
        // On a first visit the look is brief, since a tree may hold many files that were always empty.
        let second_look = if *last == Content::Absent { PAUSE } else { QUIET };
        let needs_second_look = looks_cut && matches!(seen.0, Content::Bytes(_)) && since.elapsed() < second_look;
        if !needs_second_look && still_for >= if looks_cut { QUIET_WHEN_CUT } else { QUIET } {
            return Some(seen.0);
        }
        if started.elapsed() > PATIENCE {
            return Some(Content::Unreadable("it keeps changing; try again when it is saved".into()));
        }
        std::thread::sleep(PAUSE);
        let again = read(folder, name);
        if again != seen {
            (seen, since) = (again, Instant::now());
        }
    }
    None
}

fn read(folder: &Folder<'_>, name: &Path) -> (Content, Option<Stamp>) {
    let unreadable = |problem: &dyn std::fmt::Display| Content::Unreadable(format!("it cannot be read: {problem}"));
    let is_link = || name.to_str().is_some_and(|name| matches!(folder.kind_of(name), Ok(Some(Kind::Link))));
    // Git takes a `.gitignore` that is a link or a directory for none.
    let is_gitignore = name == Path::new(".gitignore");
    let opened = match folder.open_following(name) {
        Err(error) if is_missing(&error) && (is_gitignore || !is_link()) => return (Content::Absent, None),
        Err(error) if is_missing(&error) => return (unreadable(&"it is a link to nothing"), None),
        _ if is_gitignore && is_link() => return (Content::Absent, None),
        opened => opened,
    };
    let content = opened.and_then(|file| {
        let Some(file) = file else {
            return Ok((if is_gitignore { Content::Absent } else { unreadable(&"it is not a file") }, None));
        };
        let mut bytes = Vec::with_capacity(4096);
        (&file).take(RULE_FILE_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
        let content = match bytes.len() {
            ..=RULE_FILE_LIMIT => Content::Bytes(bytes),
            _ => Content::Unreadable("it is larger than the limit of 1 MiB for a rule file".into()),
        };
        // Taken after the read, so that a write during it shows as recent.
        Ok((content, Some(Stamp::of_file(&file)?)))
    });
    content.unwrap_or_else(|error| (unreadable(&error), None))
}
