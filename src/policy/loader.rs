//! Finds and compiles the rule files of one directory, and reports the sources that it used.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::handwritten::Trust;
use super::reader::{Content, Reader};
use super::{FileKind, Handwritten, RuleFile, Source, Store};
use crate::control::Control;
use crate::printable;
use crate::sandbox::{DirEntry, Folder, Kind, RootId};

pub const HOLDS_POLICIES: &str = "it holds policies";
const IS_GIT: &str = "it belongs to a git directory";

bitflags::bitflags! {
    /// Which of the names that the loader looks for a directory may hold. A listing saves looking for the others.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Present: u8 {
        const AGENTS = 1;
        const GITIGNORE = 1 << 1;
        const GIT = 1 << 2;
        const CACHE_TAG = 1 << 3;
        const HEAD = 1 << 4;
    }
}

impl Present {
    /// In the order of the flags.
    pub const NAMES: [&str; 5] = ["AGENTS.md", ".gitignore", ".git", "CACHEDIR.TAG", "HEAD"];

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
    /// The top of a repository, where the ignore files from above stop counting.
    pub is_repository: bool,
    pub has_cache_tag: bool,
    /// Every git directory has a `HEAD`, so some other folder's `.git` file may point here.
    pub has_head: bool,
    /// What was used beyond the directory's own entries.
    pub sources: Vec<Source>,
}

/// A directory as one root sees it.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub root: RootId,
    pub path: &'a Path,
    pub folder: Option<&'a Arc<Folder>>,
}

#[derive(Clone, Copy)]
pub(super) struct Loader<'a> {
    pub store: &'a Store,
    pub reader: Reader<'a>,
    pub control: &'a Control,
}

impl Loader<'_> {
    /// How origins start for the files in a directory: relative to the root, and so the same on every machine.
    fn label(&self, root: RootId, directory: &Path) -> String {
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
        let has = |flag: Present, name: &str| present.contains(flag) && self.kind_of(site, name) == Some(Kind::File);
        let mut found = FolderFiles {
            has_cache_tag: has(Present::CACHE_TAG, "CACHEDIR.TAG"),
            has_head: has(Present::HEAD, "HEAD"),
            ..FolderFiles::default()
        };
        let git_directory =
            present.contains(Present::GIT).then(|| self.git_directory(site, &mut found.sources)).flatten();
        let uses_git = !self.store.flags.no_gitignore;
        found.is_repository = git_directory.is_some();
        let names = [
            present.contains(Present::AGENTS).then(|| "AGENTS.md".into()),
            (present.contains(Present::GITIGNORE) && uses_git).then(|| ".gitignore".into()),
            git_directory.filter(|_| uses_git).map(|directory| directory.join("info/exclude")),
        ];
        let label = self.label(site.root, site.path);
        let (files, ways) = self.store.refresh(
            (&self.store.rule_files, (site.path.into(), label.clone())),
            names.into_iter().flatten().collect(),
            self.control,
            |name| self.reader.read(site.path, site.folder, name),
            |name, path, content| {
                let (kind, name) = match name.to_str() {
                    Some(name @ "AGENTS.md") => (FileKind::Agents, name),
                    Some(name @ ".gitignore") => (FileKind::Gitignore, name),
                    _ => (FileKind::GitExclude, ".git/info/exclude"),
                };
                RuleFile::compile(kind, &format!("{label}{name}"), path, content, self.store.flags.ignored)
            },
        );
        found.sources.extend(ways.iter().filter(|way| !way.passed.is_empty()).flat_map(|way| way.sources(None)));
        FolderFiles { files, ..found }
    }

    fn kind_of(&self, site: Site<'_>, name: &str) -> Option<Kind> {
        match self.reader.place(site.path, site.folder, name.as_ref()).map(|place| place.metadata()) {
            Some(metadata) if !metadata.as_ref().is_ok_and(|it| it.is_symlink()) => {
                Some(metadata.ok()?.file_type().into())
            }
            _ => self.reader.follow(site.path, name.as_ref()).0.kind,
        }
    }

    /// The directory that holds a repository's `info/exclude`. In a worktree or a submodule, `.git` is a file that
    /// says where the directory is.
    fn git_directory(&self, site: Site<'_>, sources: &mut Vec<Source>) -> Option<PathBuf> {
        let kind = self.kind_of(site, ".git");
        let mut follow = |base: &Path, path: &Path| {
            let (way, _) = self.reader.follow(base, path);
            // Nothing named `.git` can be written, so it needs no guard.
            sources.extend(way.sources(Some(IS_GIT)).filter(|source| !source.path.iter().any(|name| name == ".git")));
            way.end
        };
        let line_of = |base: &Path, name: &str| match self.reader.read(base, None, name.as_ref()).content {
            Content::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).trim().to_owned()),
            _ => None,
        };
        let dot_git = follow(site.path, ".git".as_ref());
        if kind? != Kind::File {
            return Some(dot_git);
        }
        let Some(pointer) = line_of(site.path, ".git") else { return Some(dot_git) };
        let own = follow(site.path, pointer.strip_prefix("gitdir: ").unwrap_or(".git").as_ref());
        Some(line_of(&own, "commondir").map(|common| follow(&own, common.as_ref())).unwrap_or(own))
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
            Some(Ok(entries)) => {
                entries.iter().map(|entry| name.join(entry.file_name())).filter(|it| is_policy(it)).collect()
            }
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
            let name = printable::name(name).replace(std::path::MAIN_SEPARATOR, "/");
            Handwritten::compile(path.into(), format!("{label}{name}"), content, trust)
        };
        let key = (directory.to_owned(), format!("{label}{}", name.display()));
        let (files, ways) = self.store.refresh((&self.store.handwritten, key), names, self.control, read, compile);
        sources.extend(ways.iter().flat_map(|way| way.sources(Some(HOLDS_POLICIES))));
        files
    }
}

/// Editors keep lock files such as `.#a.cedar` beside the real ones.
fn is_policy(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cedar"))
        && !name.starts_with(b".#")
        && !name.starts_with(b"._")
}
