//! The rules at one moment, read as far as they are asked for. What has been read never changes.
//!
//! A snapshot serves call after call until one of its sources changes, and is then dropped whole.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::loader::{Loader, Site};
use super::reader::Reader;
use super::{
    DirRules, Entry, Facts, FolderFiles, Handwritten, Overlay, PathFacts, Planned, Present, RootRules, RootScope,
    Source, Store,
};
use crate::control::Control;
use crate::sandbox::{Dependencies, DirEntry, Folder, Kind, LastLink, Location, Resolver, RootId, Watcher};

/// Past this many directories, the next call starts a new snapshot.
const MOST_DIRECTORIES: usize = 4096;

#[derive(Debug)]
pub struct Snapshot {
    /// Never the same for two snapshots in one process.
    pub serial: u64,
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
        let resolver = Resolver::new(store.roots.clone(), store.flags.links, store.flags.is_exec, dependencies.clone());
        let serial = super::statement::next_serial();
        Arc::new(Self {
            serial,
            resolver,
            dependencies,
            overlay,
            roots: RwLock::default(),
            directories: RwLock::default(),
        })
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
    pub(super) fn lasting_loader(&self) -> Loader<'_> {
        let reader = Reader { overlay: self.overlay(), dependencies: Some(&self.snapshot.dependencies) };
        Loader { store: self.store, reader, control: self.control }
    }

    pub fn file_at(&self, path: &Path) -> Entry {
        self.entry(&self.snapshot.resolver.resolve(path, LastLink::Keep).end, Kind::File)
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
            && rules.inner_roots.iter().all(|root| root.is_sound());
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
        let under_root = |(id, facts): &(RootId, PathFacts)| {
            let (root, outer, name) =
                (directory.parent.root(*id), directory.parent.scope(*id), directory.name.as_encoded_bytes());
            let opened = Some(&folder).filter(|folder| folder.is_opened());
            let site = Site { root: *id, path: &path, folder: opened, ignores_case: outer.ignores_case() };
            let mut files = present.map(|present| loader.folder_files(site, present)).unwrap_or_default();
            refuse_links_out_of_hiding(&path, facts, &mut files);
            if let Some(run) = self.store.command_run.get() {
                run.refuse_changed_link_target(&self.store.roots, &path, &mut files);
                let is_on_disk = match self.overlay().and_then(|overlay| overlay.get(&path.join("AGENTS.md"))) {
                    Some(Planned::Like(real)) => real.parent() == Some(&folder.path()) && real.ends_with("AGENTS.md"),
                    planned => planned.is_none(),
                };
                if is_on_disk {
                    run.leave_out_own_rules(self.store, &folder, &mut files);
                }
            }
            if self.store.folders_of_undone_command.get().is_some_and(|folders| folders.contains(&path)) {
                files.leave_out_restricting_agents_file();
            }
            let is_root = directory.has(Facts::ROOT);
            let mut scope =
                if is_root { outer.enter_root(name, facts, &files) } else { outer.enter(name, facts, &files) };
            if facts.facts.contains(Facts::ROOT) {
                root.add_personal_rules(&mut scope);
            } else if files.has_cache_tag {
                scope.inherited.facts |= Facts::CACHE;
            }
            RootScope { root: root.clone(), scope, files }
        };
        let scopes: Vec<RootScope> = directory.by_root.iter().map(under_root).collect();
        let parent = Some(directory.parent.clone());
        let is_in_place = folder.parent.as_ref().is_some_and(|above| Arc::ptr_eq(above, &directory.parent.folder));
        let folder = if is_in_place && folder.name == directory.name {
            folder
        } else {
            directory.parent.folder.assume(&directory.name)
        };
        Arc::new(DirRules { inner_roots: self.roots_in(Some(&path)), folder, parent, scopes })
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
        let rules = Arc::new(RootRules::load(id, self.lasting_loader()));
        if rules.is_sound() {
            self.snapshot.roots.write().insert(id, rules.clone());
        }
        rules
    }

    /// What the rules at the top of a root are read from beyond its own entries, and its repository's git directories.
    pub fn sources_at_top(&self, root: RootId) -> (Vec<Source>, Vec<PathBuf>) {
        let mut sources = self.root(root).sources.clone();
        let top = self.entry_at(&self.store.roots.by_id(root).path);
        let folder = top.and_then(|top| self.snapshot.resolver.enter(&top.parent.folder, &top.name).ok());
        let Some(inside) = folder.map(|folder| self.inside(&folder)) else { return (sources, Vec::new()) };
        sources.extend(inside.sources().cloned());
        let repository = inside.under(root).and_then(|it| it.scope.repository());
        (sources, repository.into_iter().flat_map(|(repository, _)| repository.directories.clone()).collect())
    }

    /// From now on this snapshot is dropped when the file at an absolute path is made, written or taken away.
    pub fn depend_on(&self, file: &Path) {
        let (way, _) = self.lasting_loader().reader.follow("".as_ref(), file);
        if way.kind == Some(Kind::File) {
            self.snapshot.dependencies.add_content(&way.end);
        }
    }

    pub fn given_policies(&self) -> Vec<Arc<Handwritten>> {
        self.lasting_loader().given_policies(&mut Vec::new())
    }
}

/// The walk that finds linked rule files stays out of hidden folders, so nothing would guard what a link there leads
/// to. It may only lead to a file in the same hidden folder, which cannot be changed.
fn refuse_links_out_of_hiding(path: &Path, facts: &PathFacts, found: &mut FolderFiles) {
    let hiding = facts.matches.iter().filter(|it| it.kind.hides() && !facts.facts.contains(Facts::PASSAGE));
    let (Some(depth), Some(link)) = (hiding.map(|it| it.depth).min(), &found.agents_link) else { return };
    let hidden: PathBuf = path.iter().take(depth).collect();
    if link.iter().any(|step| !step.starts_with(&hidden)) {
        found.refuse_agents_file(
            path,
            "it is a link out of a hidden folder, where nothing guards its target; make it a copy",
        );
    }
}
