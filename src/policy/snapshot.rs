//! The rules at one moment, read as far as they are asked for. What has been read never changes.
//!
//! A snapshot serves call after call until one of its sources changes, and is then dropped whole.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::loader::{Loader, Site};
use super::reader::Reader;
use super::{
    DirRules, Entry, Facts, FileKind, FolderFiles, Handwritten, Overlay, Present, RootRules, RootScope, Scope, Source,
    Store, clients,
};
use crate::control::Control;
use crate::sandbox::{Access, Dependencies, DirEntry, Folder, Kind, Location, Resolver, RootId, Watcher};

/// Past this many directories, the next call starts a new snapshot.
const MOST_DIRECTORIES: usize = 4096;

#[derive(Debug)]
pub struct Snapshot {
    pub resolver: Resolver,
    pub dependencies: Arc<Dependencies>,
    /// Set if these are the rules as a plan would leave them.
    overlay: Option<Overlay>,
    roots: RwLock<HashMap<RootId, Arc<RootRules>>>,
    /// By the folder's address, which the value keeps alive.
    directories: RwLock<HashMap<usize, Arc<DirRules>>>,
}

/// A snapshot in the hands of one call, which may have to wait for a rule file that is being saved.
#[derive(Clone)]
pub struct Rules<'a> {
    pub snapshot: Arc<Snapshot>,
    pub store: &'a Store,
    pub control: &'a Control,
}

impl Snapshot {
    pub fn new(store: &Store, watcher: Option<Arc<Watcher>>, overlay: Option<Overlay>) -> Arc<Self> {
        let dependencies = Arc::new(Dependencies::new(watcher));
        let resolver = Resolver::new(store.roots.clone(), store.flags.links, dependencies.clone());
        Arc::new(Self { resolver, dependencies, overlay, roots: RwLock::default(), directories: RwLock::default() })
    }
}

impl Rules<'_> {
    /// The rules as they would be once the disk is as `overlay` says.
    pub fn after(&self, overlay: Overlay) -> Self {
        Self { snapshot: Snapshot::new(self.store, None, Some(overlay)), ..*self }
    }

    pub fn overlay(&self) -> Option<&Overlay> {
        self.snapshot.overlay.as_ref()
    }

    /// What this loader reads stays in the snapshot, so it is watched.
    fn lasting_loader(&self) -> Loader<'_> {
        let reader = Reader { overlay: self.overlay(), dependencies: Some(&self.snapshot.dependencies) };
        Loader { store: self.store, reader, control: self.control }
    }

    pub fn entry(&self, location: &Location, kind: Kind) -> Entry {
        self.inside(&location.folder).entry(location.name.clone(), kind)
    }

    /// The rules inside a folder that the resolver gave.
    pub fn inside(&self, folder: &Arc<Folder>) -> Arc<DirRules> {
        let (key, directories) = (Arc::as_ptr(folder).addr(), &self.snapshot.directories);
        if let Some(known) = directories.read().get(&key) {
            return known.clone();
        }
        let Some(parent) = &folder.parent else {
            let inner_roots = self.roots_in(None);
            return Arc::new(DirRules { folder: folder.clone(), inner_roots, ..DirRules::default() });
        };
        let entry = self.inside(parent).entry(folder.name.clone(), Kind::Directory);
        let exists = folder.is_opened() || self.overlay().is_some();
        let rules = self.load(&entry, folder.clone(), exists.then(Present::all), self.lasting_loader());
        // A mistake may pass without any change to the file: it was being saved, or could not be read.
        let is_sound = rules.scopes.iter().all(|it| it.scope.inherited.mistakes.is_empty())
            && rules.inner_roots.iter().all(|root| root.facts.mistakes.is_empty());
        // The resolver makes a missing folder anew each time, so nobody would ask for it again.
        if is_sound && (exists || self.store.roots.iter().any(|root| root.path.starts_with(folder.path()))) {
            let mut directories = directories.write();
            directories.insert(key, rules.clone());
            if directories.len() > MOST_DIRECTORIES {
                self.snapshot.dependencies.give_up();
            }
        }
        rules
    }

    /// Lists a directory, and reads its rules for this call alone.
    pub fn open(&self, directory: &Entry) -> io::Result<(Arc<DirRules>, Vec<DirEntry>)> {
        let (folder, entries) = directory.parent.folder.list(&directory.name)?;
        Ok((self.enter(directory, folder, Present::among(&entries)), entries))
    }

    /// The rules inside `directory`, for this call alone. `folder` is where its entries are now, even if it is to move.
    pub fn enter(&self, directory: &Entry, folder: Arc<Folder>, present: Present) -> Arc<DirRules> {
        let reader = Reader { overlay: self.overlay(), dependencies: None };
        let may_gain_files = self.overlay().is_some_and(|overlay| overlay.changes_names_in(&directory.path()));
        let present = if may_gain_files { Present::all() } else { present };
        self.load(directory, folder, Some(present), Loader { reader, ..self.lasting_loader() })
    }

    /// `present` is `None` for a directory that does not exist.
    fn load(
        &self,
        directory: &Entry,
        folder: Arc<Folder>,
        present: Option<Present>,
        loader: Loader<'_>,
    ) -> Arc<DirRules> {
        let path = directory.path();
        let under_root = |(id, facts): &(RootId, super::PathFacts)| {
            let site = Site { root: *id, path: &path, folder: Some(&folder).filter(|folder| folder.is_opened()) };
            let files = present.map(|present| loader.folder_files(site, present)).unwrap_or_default();
            let mut scope = directory.parent.scope(*id).enter(directory.name.as_encoded_bytes(), facts, &files);
            if files.has_cache_tag && !facts.facts.contains(Facts::ROOT) {
                scope.inherited.facts |= Facts::CACHE;
            }
            RootScope { root: directory.parent.root(*id).clone(), scope, files }
        };
        let scopes: Vec<RootScope> = directory.by_root.iter().map(under_root).collect();
        let may_be_git_directory = directory.parent.may_be_git_directory || scopes.iter().any(|it| it.files.has_head);
        let parent = Some(directory.parent.clone());
        let is_in_place = folder.parent.as_ref().is_some_and(|above| Arc::ptr_eq(above, &directory.parent.folder));
        let folder = if is_in_place && folder.name == directory.name {
            folder
        } else {
            directory.parent.folder.assume(&directory.name)
        };
        Arc::new(DirRules { inner_roots: self.roots_in(Some(&path)), folder, parent, scopes, may_be_git_directory })
    }

    fn roots_in(&self, directory: Option<&Path>) -> Vec<Arc<RootRules>> {
        let roots = &self.store.roots;
        let is_inside =
            |id: &RootId| roots.by_id(*id).path.parent().map(Path::as_os_str) == directory.map(Path::as_os_str);
        roots.ids().filter(is_inside).map(|id| self.root(id)).collect()
    }

    pub fn root(&self, id: RootId) -> Arc<RootRules> {
        if let Some(known) = self.snapshot.roots.read().get(&id) {
            return known.clone();
        }
        let rules = Arc::new(self.load_root(id));
        if rules.facts.mistakes.is_empty() {
            self.snapshot.roots.write().insert(id, rules.clone());
        }
        rules
    }

    pub fn given_policies(&self) -> Vec<Arc<Handwritten>> {
        self.lasting_loader().given_policies(&mut Vec::new())
    }

    fn load_root(&self, id: RootId) -> RootRules {
        let (root, loader, mut sources) = (self.store.roots.by_id(id), self.lasting_loader(), Vec::new());
        let site = |path| Site { root: id, path, folder: None };
        let mut own_policies = loader.given_policies(&mut sources);
        own_policies.extend(loader.repository_policies(site(root.dir()), &mut sources));
        let mut layers = vec![self.store.layer(root.dir(), root.dir(), own_policies)];
        for directory in root.dir().ancestors().skip(1) {
            let files = loader.repository_policies(site(directory), &mut sources);
            layers.extend((!files.is_empty()).then(|| self.store.layer(directory, root.dir(), files)));
        }
        // Ignore files count from the top of the repository that holds the root, so the search for it goes upward.
        let is_repository = |directory| loader.folder_files(site(directory), Present::GIT).is_repository;
        let top = root.dir().ancestors().find(|directory| is_repository(directory)).unwrap_or(root.dir());
        let mut files_above: Vec<(PathBuf, FolderFiles)> = Vec::new();
        for directory in root.path.ancestors().skip(1) {
            let is_in_top = directory.starts_with(top);
            let present = if is_in_top { Present::AGENTS | Present::GITIGNORE | Present::GIT } else { Present::AGENTS };
            let mut found = loader.folder_files(site(directory), present);
            found.files.retain(|file| is_in_top || file.kind == FileKind::Agents);
            // These matter where another root holds the directory, or serves one of its files.
            let own = Present::NAMES.map(|name| Source::new(directory.join(name), None, false));
            sources.extend(own.into_iter().chain(found.sources.iter().cloned()));
            files_above.insert(0, (directory.into(), found));
        }
        let last_name = |path: &Path| path.file_name().map(OsStr::as_encoded_bytes).unwrap_or_default().to_vec();
        let mut above = Scope::outermost(self.store.built_in());
        for (directory, found) in &files_above {
            let facts = above.facts_toward_root(&last_name(directory), Kind::Directory);
            above = above.enter(&last_name(directory), &facts, found);
        }
        let mut facts = above.facts_toward_root(&last_name(&root.path), root.kind);
        facts.mistakes.extend(layers.iter().flat_map(|layer| &layer.files).filter_map(|file| file.mistake.clone()));
        facts.facts |= Facts::ROOT;
        facts.facts.set(Facts::READ_ONLY_DIR, root.access == Access::ReadOnly);
        facts.facts.set(Facts::UNDO_BY_PERSON, self.store.flags.is_undo_by_person);
        let state_directory = self.store.flags.state_directory.clone();
        facts.facts.set(Facts::STATE_DIRECTORY, state_directory.as_ref().is_some_and(|it| root.path.starts_with(it)));
        let state_directory = state_directory.filter(|it| root.contains(it));
        let (path, depth, top, client_sources) =
            (root.path.clone(), files_above.len() + 1, top.into(), Default::default());
        RootRules { id, path, depth, above, facts, files_above, top, layers, sources, client_sources, state_directory }
    }

    /// Where the links among the client configuration of a root, and of its repository, lead.
    pub fn client_sources<'r>(&self, root: &'r RootRules) -> &'r [Source] {
        root.client_sources.get_or_init(|| {
            let mut directories = vec![self.store.roots.by_id(root.id).dir(), &root.top];
            directories.dedup();
            directories.iter().flat_map(|it| clients::linked_sources(self.lasting_loader().reader, it)).collect()
        })
    }
}
