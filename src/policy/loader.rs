//! Finds and compiles the rule files of one directory, and reports the sources that it used.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::git::CONFIGURES_GIT;
use super::handwritten::Trust;
use super::reader::{Content, Reader, Reading};
use super::{FileKind, Handwritten, Origin, Repository, RuleFile, Source, Store};
use crate::control::Control;
use crate::printable;
use crate::sandbox::{DirEntry, Folder, Kind, RootId, with_slashes};

pub const HOLDS_POLICIES: &str = "it holds policies";
const HOLDS_PERSONAL_RULES: &str = "it holds rules for every project";

bitflags::bitflags! {
    /// Which of the names that the loader looks for a directory may hold. A listing saves looking for the others.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Present: u8 {
        const AGENTS = 1;
        const GITIGNORE = 1 << 1;
        const GIT = 1 << 2;
        const CACHE_TAG = 1 << 3;
    }
}

impl Present {
    /// In the order of the flags.
    pub const NAMES: [&str; 4] = ["AGENTS.md", ".gitignore", ".git", "CACHEDIR.TAG"];

    #[inline]
    pub fn of(name: &OsStr) -> Self {
        let index = Self::NAMES.iter().position(|known| name.eq_ignore_ascii_case(known));
        index.map_or(Self::empty(), |index| Self::from_bits_truncate(1 << index))
    }

    pub fn among(entries: &[DirEntry]) -> Self {
        entries.iter().map(|entry| Self::of(&entry.name)).collect()
    }
}

/// What the loader found in one directory.
#[derive(Clone, Debug, Default)]
pub struct FolderFiles {
    pub files: Vec<Arc<RuleFile>>,
    /// Files that a command under `exec` may have written. They can lift nothing.
    pub(super) untrusted: Vec<Arc<RuleFile>>,
    /// The top of a repository, where the ignore files from above stop counting.
    pub repository: Option<Arc<Repository>>,
    pub has_cache_tag: bool,
    /// Each step of the way to a linked AGENTS.md.
    pub(super) agents_link: Option<Vec<PathBuf>>,
    /// What was used beyond the directory's own entries.
    pub sources: Vec<Source>,
}

impl FolderFiles {
    pub(super) fn leave_out_restricting_agents_file(&mut self) {
        self.files.retain(|file| file.kind != FileKind::Agents || !file.only_restricts());
    }

    /// Takes the AGENTS.md of the directory at `path` for one with a mistake.
    pub(super) fn refuse_agents_file(&mut self, path: &Path, problem: &str) {
        for file in self.files.iter_mut().filter(|file| file.kind == FileKind::Agents) {
            *file = Arc::new(file.with_mistake(&path.join("AGENTS.md"), problem));
        }
    }
}

/// A directory as one root sees it.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub root: RootId,
    pub path: &'a Path,
    pub folder: Option<&'a Arc<Folder>>,
    /// `core.ignoreCase` of the repository around it.
    pub ignores_case: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Loader<'a> {
    pub store: &'a Store,
    pub reader: Reader<'a>,
    pub control: &'a Control,
}

impl Loader<'_> {
    /// How origins start for the files in a directory: relative to the root, and so the same on every machine.
    pub fn label(&self, root: RootId, directory: &Path) -> String {
        let base = self.store.roots.by_id(root).dir();
        let of_root = match root.index() {
            0 => String::new(),
            index => format!("[{} {}] ", index + 1, printable::name(base.file_name().unwrap_or_default())),
        };
        let way = match directory.strip_prefix(base) {
            Ok(below) => below.iter().map(|name| format!("{}/", printable::name(name))).collect(),
            Err(_) => "../".repeat(base.strip_prefix(directory).map_or(0, |up| up.iter().count())),
        };
        of_root + &way
    }

    pub fn folder_files(&self, site: Site<'_>, present: Present) -> FolderFiles {
        self.reader.dependencies.inspect(|it| it.add_names(site.path, &Present::NAMES));
        let mut sources = Vec::new();
        let has = |flag: Present, name: &str| present.contains(flag).then(|| self.kind_of(site, name)).flatten();
        let has_cache_tag = has(Present::CACHE_TAG, "CACHEDIR.TAG") == Some(Kind::File);
        let repository = has(Present::GIT, ".git").and_then(|_| self.repository(site, &mut sources));
        let uses_git = !self.store.flags.no_gitignore;
        let git = repository.as_deref().filter(|_| uses_git);
        let global_excludes = git.and_then(|git| git.settings.global_excludes.as_ref());
        let mut names: BTreeSet<PathBuf> = git.map(|git| git.exclude_file.clone()).into_iter().collect();
        names.extend(global_excludes.map(|path| site.path.join(path)));
        names.extend(present.contains(Present::AGENTS).then(|| "AGENTS.md".into()));
        names.extend((present.contains(Present::GITIGNORE) && uses_git).then(|| ".gitignore".into()));
        let ignores_case = repository.as_ref().map_or(site.ignores_case, |git| git.settings.ignores_case);
        let compile = |name: &Path, path: &Path, content: Result<&[u8], &str>| {
            let start = self.label(site.root, site.path);
            let (kind, label) = match name.to_str() {
                Some(name @ "AGENTS.md") => (FileKind::Agents, format!("{start}{name}")),
                Some(name @ ".gitignore") => (FileKind::Gitignore, format!("{start}{name}")),
                _ if name.ends_with("info/exclude") => (FileKind::GitExclude, format!("{start}.git/info/exclude")),
                _ => (FileKind::GlobalExcludes, label_from_home(name)),
            };
            let ignored = self.store.flags.ignored;
            RuleFile::compile(Origin { kind, label: &label, path, folder: site.path, ignores_case, ignored }, content)
        };
        let read = |name: &Path| {
            let reading = self.reader.read(site.path, site.folder, name);
            // Git's own files count only while git uses them, and git passes over what it cannot find or is no file.
            let is_in_use = |git: &Repository| {
                name == git.exclude_file || global_excludes.is_some_and(|it| site.path.join(it) == name)
            };
            let is_void = name.is_absolute() && (reading.way.kind != Some(Kind::File) || !git.is_some_and(is_in_use));
            if is_void { Reading { content: Content::Absent, ..reading } } else { reading }
        };
        let key = (site.path.into(), format!("{} {ignores_case}", site.root.index()));
        let (mut files, ways) = self.store.refresh((&self.store.rule_files, key), names, self.control, read, compile);
        if let Some((path, problem)) = git.and_then(|git| git.settings.mistake.as_ref()) {
            files.push(Arc::new(compile(path, path, Err(problem))));
        }
        for (name, way) in ways.iter().filter(|(name, way)| name.is_absolute() || !way.passed.is_empty()) {
            // The user's global excludes hold for other repositories too, which cannot be compared from here.
            sources.extend(way.sources((global_excludes == Some(name)).then_some(CONFIGURES_GIT)));
        }
        let linked = ways.into_iter().find(|(name, way)| name == "AGENTS.md" && !way.passed.is_empty());
        let agents_link = linked.map(|(_, way)| [way.passed, vec![way.end]].concat());
        FolderFiles { files, untrusted: Vec::new(), repository, has_cache_tag, agents_link, sources }
    }

    /// Of a link itself.
    fn kind_of(&self, site: Site<'_>, name: &str) -> Option<Kind> {
        match self.reader.place(site.path, site.folder, name.as_ref()) {
            Some(place) => Some(place.metadata().ok()?.file_type().into()),
            None => {
                let (way, _) = self.reader.follow(site.path, name.as_ref());
                if way.passed.is_empty() { way.kind } else { Some(Kind::Link) }
            }
        }
    }

    /// The `rules.yaml` of the user and of the system, with their patterns relative to the served `directory`.
    pub fn personal_rules(&self, directory: &Path, sources: &mut Vec<Source>) -> Vec<Arc<RuleFile>> {
        let of_file = |(kind, file): &(FileKind, PathBuf)| {
            let read = |name: &Path| {
                let reading = self.reader.read("".as_ref(), None, name);
                // A home directory that cannot be entered has no rules for this user.
                let has_folder = || name.parent().is_some_and(|folder| folder.symlink_metadata().is_ok());
                if reading.way.kind.is_some() || has_folder() {
                    reading
                } else {
                    Reading { content: Content::Absent, ..reading }
                }
            };
            let (label, ignored) = (label_from_home(file), self.store.flags.ignored);
            let compile = |_: &Path, path: &Path, content: Result<&[u8], &str>| {
                RuleFile::compile(
                    Origin { kind: *kind, label: &label, path, folder: directory, ignores_case: false, ignored },
                    content,
                )
            };
            let folders = (&self.store.rule_files, (directory.into(), label.clone()));
            let (files, ways) = self.store.refresh(folders, [file.clone()].into(), self.control, read, compile);
            sources.extend(ways.iter().flat_map(|(_, way)| way.sources(Some(HOLDS_PERSONAL_RULES))));
            files
        };
        self.store.flags.personal_rules.iter().flat_map(of_file).collect()
    }

    /// The policies in a directory's `.palisade/policies`.
    pub fn repository_policies(&self, site: Site<'_>, sources: &mut Vec<Source>) -> Vec<Arc<Handwritten>> {
        let label = self.label(site.root, site.path);
        self.policies((site.path, ".palisade/policies".as_ref()), label, Trust::ForbidOnly, sources)
    }

    /// The policies of the `--policy` arguments.
    pub fn given_policies(&self, sources: &mut Vec<Source>) -> Vec<Arc<Handwritten>> {
        let of_argument = |(index, path): (usize, &PathBuf)| {
            let (directory, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
            let label = match self.store.roots.ids().next() {
                Some(first) if directory.starts_with(self.store.roots.by_id(first).dir()) => {
                    self.label(first, directory)
                }
                _ if index == 0 => String::new(),
                _ => format!("#{} ", index + 1),
            };
            self.policies((directory, name.as_ref()), format!("--policy {label}"), Trust::MayPermit, sources)
        };
        self.store.flags.policies.iter().enumerate().flat_map(of_argument).collect()
    }

    /// `name` in `directory` is a policy file, or a folder of them.
    fn policies(
        &self,
        (directory, name): (&Path, &Path),
        label: String,
        trust: Trust,
        sources: &mut Vec<Source>,
    ) -> Vec<Arc<Handwritten>> {
        let (way, outcome) = self.reader.follow(directory, name);
        sources.extend(way.sources(Some(HOLDS_POLICIES)).filter(|_| way.kind.is_some() || !way.passed.is_empty()));
        let names = match (way.kind == Some(Kind::Directory)).then(|| self.reader.list(&way.end)) {
            Some(Ok(entries)) => entries.iter().map(|entry| name.join(entry)).filter(|it| is_policy(it)).collect(),
            None if trust == Trust::ForbidOnly && outcome.is_ok() => BTreeSet::new(),
            // A folder that cannot be listed counts as a file that cannot be read.
            _ => BTreeSet::from([name.to_owned()]),
        };
        let read = |file: &Path| {
            let mut reading = self.reader.read(directory, None, file);
            if trust == Trust::MayPermit && file == name && reading.content == Content::Absent {
                reading.content = Content::Unreadable("it does not exist".into());
            }
            reading
        };
        let compile = |name: &Path, path: &Path, content: Result<&[u8], &str>| {
            let name = printable::name(&*with_slashes(name)).into_owned();
            Handwritten::compile(path.into(), format!("{label}{name}"), content, trust, &self.store.flags.tools)
        };
        let key = (directory.to_owned(), format!("{label}{}", name.display()));
        let (files, ways) = self.store.refresh((&self.store.handwritten, key), names, self.control, read, compile);
        sources.extend(ways.iter().flat_map(|(_, way)| way.sources(Some(HOLDS_POLICIES))));
        files
    }
}

fn label_from_home(path: &Path) -> String {
    let below_home = std::env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    printable::name(&*with_slashes(below_home.as_deref().unwrap_or(path))).into_owned()
}

/// Editors keep lock files such as `.#a.cedar` beside the real ones.
fn is_policy(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cedar"))
        && !name.starts_with(b".#")
        && !name.starts_with(b"._")
}
