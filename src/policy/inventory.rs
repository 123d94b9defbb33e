//! A look at all the rules and all the paths, for the people who audit them.

use std::path::PathBuf;
use std::sync::Arc;

use super::{DEPTH_LIMIT, Entry, Facts, FileKind, Handwritten, Ignored, RuleFile, RuleKind, Rules, Statement};
use crate::sandbox::{Kind, LastLink, RootId};

#[derive(Debug)]
pub struct InventoryFile<T> {
    pub file: Arc<T>,
    /// Every clone of the repository has it.
    pub is_shared: bool,
    /// What its patterns or paths are relative to.
    pub folder: PathBuf,
    /// It lies above the root, and sees paths relative to its own folder.
    pub is_above: bool,
}

/// A path, hidden or not.
#[derive(Debug)]
pub struct InventoryEntry {
    pub entry: Entry,
    pub children: Vec<InventoryEntry>,
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub rule_files: Vec<InventoryFile<RuleFile>>,
    pub handwritten: Vec<InventoryFile<Handwritten>>,
    /// One for each root.
    pub trees: Vec<InventoryEntry>,
}

/// Which directories an inventory enters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Roots,
    /// Those that a walk enters, and under `--read-ignored` the ignored ones.
    Reachable,
    /// Hidden ones too, but for `.git`.
    Everything,
}

impl Inventory {
    pub fn mistakes(&self) -> impl Iterator<Item = &Arc<Statement>> {
        let of_rules = self.rule_files.iter().filter_map(|found| found.file.mistake.as_ref());
        self.handwritten.iter().filter_map(|found| found.file.mistake.as_ref()).chain(of_rules)
    }

    fn add(&mut self, file: &Arc<RuleFile>, folder: PathBuf, is_shared: bool, is_above: bool) {
        // One file of the user's holds in each repository and each root.
        let is_of_user = file.kind == FileKind::GlobalExcludes || file.kind.is_personal();
        if !(is_of_user && self.rule_files.iter().any(|known| known.file.label == file.label)) {
            let is_shared = is_shared && !is_of_user && file.kind != FileKind::GitExclude;
            self.rule_files.push(InventoryFile { file: file.clone(), is_shared, folder, is_above });
        }
    }
}

impl InventoryEntry {
    /// It and all below it.
    pub fn all(&self) -> Vec<&Self> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(&found) = all.get(next) {
            all.extend(&found.children);
            next += 1;
        }
        all
    }
}

impl Rules<'_> {
    /// The rule files above these roots and in them.
    pub fn inventory(&self, roots: impl IntoIterator<Item = RootId>, extent: Extent) -> Inventory {
        let mut inventory = Inventory::default();
        inventory.add(self.store.built_in(), PathBuf::new(), true, false);
        for id in roots {
            let root = self.root(id);
            root.personal
                .iter()
                .for_each(|file| inventory.add(file, self.store.roots.by_id(id).dir().into(), false, false));
            for (directory, found) in &root.files_above {
                found
                    .files
                    .iter()
                    .for_each(|file| inventory.add(file, directory.clone(), directory.starts_with(&root.top), true));
            }
            for (layer, file) in root.layers.iter().flat_map(|layer| layer.files.iter().map(move |file| (layer, file)))
            {
                if !inventory.handwritten.iter().any(|known| Arc::ptr_eq(&known.file, file)) {
                    let (is_shared, is_above) = (file.path.starts_with(&root.top), !layer.is_own());
                    inventory.handwritten.push(InventoryFile {
                        file: file.clone(),
                        is_shared,
                        folder: layer.base.clone(),
                        is_above,
                    });
                }
            }
            let location = self.snapshot.resolver.resolve(&root.path, LastLink::Keep).end;
            let top = self.entry(&location, self.store.roots.by_id(id).kind);
            let tree = self.take_stock(top, id, (extent, 0), &mut inventory);
            inventory.trees.push(tree);
        }
        inventory
    }

    fn take_stock(
        &self,
        mut entry: Entry,
        root: RootId,
        (extent, depth): (Extent, usize),
        inventory: &mut Inventory,
    ) -> InventoryEntry {
        let is_readable_by_name =
            self.store.flags.ignored == Ignored::ReadableByName && !entry.is(RuleKind::ReadOnRequest);
        let is_closed = entry.is(RuleKind::Forbidden) || (entry.is_hidden() && !is_readable_by_name);
        let is_within = match extent {
            Extent::Roots => false,
            Extent::Reachable => !is_closed || entry.is_passage(),
            Extent::Everything => true,
        };
        let enters = depth == 0 || (is_within && !entry.has(Facts::GIT) && depth <= DEPTH_LIMIT);
        let opened = (entry.kind == Kind::Directory && enters).then(|| self.open(&entry).ok()).flatten();
        let Some((inside, entries)) = opened else { return InventoryEntry { entry, children: Vec::new() } };
        entry.learn_from(&inside);
        let children = entries.into_iter().map(|child| inside.entry(child.name, child.kind));
        let children: Vec<Entry> = children.filter(|child| !child.has(Facts::TEMPORARY)).collect();
        for file in inside.scopes.iter().filter(|scope| scope.root.id == root).flat_map(|scope| &scope.files.files) {
            inventory.add(file, entry.path(), is_shared(file, &entry, &children), false);
        }
        let of_child = |child: Entry| self.take_stock(child, root, (extent, depth + 1), inventory);
        InventoryEntry { children: children.into_iter().map(of_child).collect(), entry }
    }
}

/// A rule file that git ignores is this machine's own, like the `*` that a tool drops into its cache. Projects that
/// ignore all dotfiles commit their `.gitignore` by force, so any other of those counts as shared.
fn is_shared(file: &RuleFile, directory: &Entry, entries: &[Entry]) -> bool {
    let git_ignores =
        |entry: &Entry| entry.by_root.iter().flat_map(|(_, it)| &it.matches).any(|it| it.file_kind().is_from_git());
    let name = if file.kind == FileKind::Agents { "AGENTS.md" } else { ".gitignore" };
    let may_be_forced =
        file.kind == FileKind::Gitignore && file.rules.iter().any(|rule| rule.statement.pattern() != Some("*"));
    (may_be_forced && !git_ignores(directory)) || !entries.iter().any(|entry| entry.name == name && git_ignores(entry))
}
