//! A directory with the rules in force in it, and an entry with what those rules say about it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Cause, Facts, FileKind, FolderFiles, PathFacts, PolicyLayer, RootRules, RuleFile, RuleKind, Scope, Source,
    Statement,
};
use crate::sandbox::{Folder, Kind, Place, RootId, names};

/// The rules of one root inside one directory.
#[derive(Debug)]
pub struct RootScope {
    pub root: Arc<RootRules>,
    pub scope: Scope,
    pub files: FolderFiles,
}

#[derive(Debug, Default)]
pub struct DirRules {
    pub folder: Arc<Folder>,
    pub parent: Option<Arc<DirRules>>,
    /// One for each root that holds the directory.
    pub scopes: Vec<RootScope>,
    /// The roots that are entries of the directory.
    pub(super) inner_roots: Vec<Arc<RootRules>>,
}

/// A path with what the rules say about it. It need not exist.
#[derive(Clone, Debug)]
pub struct Entry {
    pub parent: Arc<DirRules>,
    pub name: OsString,
    pub kind: Kind,
    /// One for each root that holds it. Empty when it is outside them all.
    pub by_root: SmallVec<(RootId, PathFacts), 1>,
}

impl DirRules {
    pub fn entry(self: &Arc<Self>, name: OsString, kind: Kind) -> Entry {
        let mut by_root = SmallVec::new();
        let inner_root = self.inner_roots.iter().find(|root| root.path.iter().next_back() == Some(&name));
        for RootScope { root, scope, .. } in &self.scopes {
            let mut facts = match inner_root {
                Some(_) if kind == Kind::Directory => scope.clone().facts_toward_root(name.as_encoded_bytes(), kind),
                _ => scope.facts_of(name.as_encoded_bytes(), kind),
            };
            if root.state_directories.iter().any(|state| self.holds_as(&name, state)) {
                facts.facts |= Facts::STATE_DIRECTORY;
            }
            by_root.push((root.id, facts));
        }
        by_root.extend(inner_root.map(|root| (root.id, root.facts.clone())));
        let mut entry = Entry { parent: self.clone(), name, kind, by_root };
        entry.note_if_at_fault(None);
        entry
    }

    /// Whether the entry `name` is `path`, in any letter case.
    fn holds_as(&self, name: &OsStr, path: &Path) -> bool {
        path.file_name()
            .is_some_and(|last| names::fold(last.as_encoded_bytes()) == names::fold(name.as_encoded_bytes()))
            && names::fold_path(&self.folder.join(name)) == names::fold_path(path)
    }

    /// The rules of a root that one of this directory's entries is under.
    #[expect(clippy::expect_used, reason = "an entry takes its roots from these two lists")]
    pub fn root(&self, id: RootId) -> &Arc<RootRules> {
        let mut roots = self.scopes.iter().map(|scope| &scope.root).chain(&self.inner_roots);
        roots.find(|root| root.id == id).expect("the root of one of its entries")
    }

    /// The scope that holds this directory's entry under one of that entry's roots.
    pub fn scope(&self, id: RootId) -> &Scope {
        self.under(id).map_or_else(|| &self.root(id).above, |it| &it.scope)
    }

    pub fn under(&self, root: RootId) -> Option<&RootScope> {
        self.scopes.iter().find(|scope| scope.root.id == root)
    }

    /// What its rules were read from, beyond its own entries.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.scopes.iter().take(1).flat_map(|scope| &scope.files.sources)
    }

    pub fn own_files(&self) -> impl Iterator<Item = &Arc<RuleFile>> {
        self.scopes.iter().take(1).flat_map(|scope| &scope.files.files)
    }

    /// Its own AGENTS.md, if that has rules.
    pub fn agents_file(&self) -> Option<&RuleFile> {
        self.own_files().map(|file| &**file).find(|file| file.kind == FileKind::Agents && file.says_anything())
    }

    /// The mistakes in its own rule files.
    pub fn mistakes(&self) -> impl Iterator<Item = &Arc<Statement>> {
        self.own_files().filter_map(|file| file.mistake.as_ref())
    }
}

impl Entry {
    pub fn path(&self) -> PathBuf {
        self.parent.folder.join(&self.name)
    }

    pub fn place(&self) -> Place {
        Place::new(&self.parent.folder, &self.name)
    }

    pub fn under(&self, root: RootId) -> Option<&PathFacts> {
        self.by_root.iter().find(|(id, _)| *id == root).map(|(_, found)| found)
    }

    pub fn layers(&self) -> impl Iterator<Item = &Arc<PolicyLayer>> {
        self.by_root.iter().flat_map(|(root, _)| &self.parent.root(*root).layers)
    }

    /// Whether it is under the same roots, and in the same `Pattern`s under each.
    pub fn has_the_facts_of(&self, other: &Self) -> bool {
        let ids = |found: &PathFacts| found.statements().iter().map(|it| it.serial).collect::<Vec<_>>();
        let same = |(root, found): &(RootId, PathFacts)| {
            other.under(*root).is_some_and(|other| found.facts == other.facts && ids(found) == ids(other))
        };
        self.by_root.len() == other.by_root.len() && self.by_root.iter().all(same)
    }

    pub fn is(&self, kind: RuleKind) -> bool {
        self.by_root.iter().any(|(_, found)| found.is(kind))
    }

    pub fn is_ignored_or_on_request(&self) -> bool {
        self.by_root.iter().any(|(_, found)| found.is_ignored_or_on_request())
    }

    pub fn is_hidden(&self) -> bool {
        self.by_root.iter().any(|(_, found)| found.is_hidden())
    }

    /// Under any of its roots.
    pub fn has(&self, fact: Facts) -> bool {
        self.by_root.iter().any(|(_, found)| found.facts.contains(fact))
    }

    pub fn with(mut self, facts: Facts) -> Self {
        self.by_root.iter_mut().for_each(|(_, found)| found.facts |= facts);
        self
    }

    /// A hidden directory that shows only for the entries which a `!` pattern lifts.
    pub fn is_passage(&self) -> bool {
        self.has(Facts::PASSAGE) && !self.has(Facts::NAMED)
    }

    /// Takes on what only a look inside a directory shows: its own mistakes, and that it is a cache.
    pub fn learn_from(&mut self, inside: &DirRules) {
        for ((_, found), RootScope { scope, .. }) in self.by_root.iter_mut().zip(&inside.scopes) {
            found.mistakes.clone_from(&scope.inherited.mistakes);
            found.facts |= scope.inherited.facts & Facts::CACHE;
        }
    }

    /// A rule file with a mistake stays readable, unless another file's mistake covers it too. `leads_to` is where the
    /// entry leads, if it is a spelling with links in it.
    pub fn note_if_at_fault(&mut self, leads_to: Option<&Path>) {
        for (_, found) in self.by_root.iter_mut().filter(|(_, found)| !found.mistakes.is_empty()) {
            let path = leads_to.map_or_else(|| self.parent.folder.join(&self.name), Path::to_owned);
            let is_own =
                |mistake: &Arc<Statement>| matches!(&mistake.cause, Cause::Mistake { file, .. } if *file == path);
            found.facts.set(Facts::AT_FAULT, self.kind != Kind::Directory && found.mistakes.iter().all(is_own));
        }
    }
}
