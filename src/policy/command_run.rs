//! What the rules must remember while one command runs under `exec`.
//!
//! Outside the served directories the command can write without being asked. So a rule file there counts as it was at
//! the start, and any later version of it can only restrict.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::{
    DirRules, Entry, FileKind, FolderFiles, Handwritten, PatternMatch, RootRules, RuleFile, Rules, Source, Store,
};
use crate::sandbox::platform::{self, FileId};
use crate::sandbox::{Folder, Metadata, RootId, Roots, Stamp, file_id, file_id_at, metadata_at};

#[derive(Debug)]
pub struct CommandRun {
    started: SystemTime,
    rules_at_start: Vec<Arc<RootRules>>,
    /// The files outside the roots that the command cannot write, for as long as they stay the same files.
    read_only_outside: HashSet<FileId>,
    /// Palisade's own binary.
    pub binary: Source,
    /// What the command has made. The time of creation tells it from a later file with the same number.
    made: Mutex<HashMap<FileId, Option<cap_std::time::SystemTime>>>,
    /// The directories that the command has made and given an AGENTS.md, as a copy or a checkout does.
    with_own_rules: Mutex<HashSet<FileId>>,
    /// By folder: the ids of the patterns that its .gitignore had before the command first changed that.
    first_patterns: Mutex<HashMap<PathBuf, HashSet<String>>>,
}

impl CommandRun {
    pub fn new(rules: &Rules<'_>, binary: PathBuf, read_only_outside: &[PathBuf]) -> Self {
        Self {
            started: SystemTime::now(),
            rules_at_start: rules.store.roots.ids().map(|id| rules.root(id)).collect(),
            read_only_outside: read_only_outside.iter().filter_map(|path| file_id_at(path)).collect(),
            binary: Source::new(binary, None, false),
            made: Mutex::default(),
            with_own_rules: Mutex::default(),
            first_patterns: Mutex::default(),
        }
    }

    pub fn note_made(&self, new: &Metadata) {
        self.made.lock().insert(file_id(new), new.created().ok());
    }

    pub fn note_gone(&self, old: &Metadata) {
        self.made.lock().remove(&file_id(old));
    }

    pub fn has_made(&self, found: &Metadata) -> bool {
        self.made.lock().get(&file_id(found)) == Some(&found.created().ok())
    }

    pub fn has_made_directory(&self, id: FileId) -> bool {
        self.made.lock().contains_key(&id)
    }

    /// Says whether a change of a folder's AGENTS.md from `was` to `is` only gives a new directory of the command rules
    /// that lift nothing. Those bind from the next run on, or a copy could not get its read-only files.
    pub fn note_own_rules(&self, folder: &Folder, was: Option<&RuleFile>, is: Option<&RuleFile>) -> bool {
        let Some(id) = folder.id.filter(|id| self.has_made_directory(*id)) else { return false };
        let is_own = was.is_none() && is.is_none_or(RuleFile::only_restricts);
        let mut with_own_rules = self.with_own_rules.lock();
        _ = if is_own { with_own_rules.insert(id) } else { with_own_rules.remove(&id) };
        is_own
    }

    /// Leaves out such an AGENTS.md, for as long as it is what the command wrote.
    pub(super) fn leave_out_own_rules(&self, store: &Store, folder: &Folder, found: &mut FolderFiles) {
        let is_as_written = || folder.metadata("AGENTS.md".as_ref()).is_ok_and(|it| store.is_own_write(Stamp::of(&it)));
        if folder.id.is_some_and(|id| self.with_own_rules.lock().contains(&id)) && is_as_written() {
            found.leave_out_restricting_agents_file();
        }
    }

    /// Called before the command changes the .gitignore of a directory.
    pub fn note_ignore_file(&self, directory: &DirRules) {
        let rules = directory.own_files().filter(|file| file.kind == FileKind::Gitignore).flat_map(|file| &file.rules);
        let ids = || rules.map(|rule| rule.statement.id.clone()).collect();
        self.first_patterns.lock().entry(directory.folder.path()).or_insert_with(ids);
    }

    /// Whether an entry is ignored or read on request, by a pattern that the command has not added itself.
    pub fn was_ignored_or_on_request(&self, entry: &Entry) -> bool {
        let first_patterns = self.first_patterns.lock();
        let is_new = |found: &PatternMatch| {
            let of_folder = || first_patterns.get(&entry.path().iter().take(found.file_depth()).collect::<PathBuf>());
            found.file_kind() == FileKind::Gitignore
                && !first_patterns.is_empty()
                && of_folder().is_some_and(|ids| !ids.contains(&found.statement.id))
        };
        entry
            .by_root
            .iter()
            .flat_map(|(_, facts)| &facts.matches)
            .any(|found| found.kind.ignores_or_is_on_request() && !is_new(found))
    }

    pub(super) fn rules_at_start(&self, root: RootId) -> Option<&Arc<RootRules>> {
        self.rules_at_start.get(root.index())
    }

    /// Puts back the policies outside the roots that a layer had at the start, and takes the permits out of newer ones.
    pub(super) fn keep_first_policies(
        &self,
        roots: &Roots,
        (root, base): (RootId, &Path),
        files: &mut Vec<Arc<Handwritten>>,
    ) {
        let layers = self.rules_at_start(root).into_iter().flat_map(|rules| &rules.layers);
        let first: Vec<_> = layers.filter(|layer| layer.base == base).flat_map(|layer| &layer.files).collect();
        let is_outside = |file: &Handwritten| roots.holding(&file.path).is_none();
        for file in files.iter_mut().filter(|file| is_outside(file) && !first.iter().any(|it| Arc::ptr_eq(it, file))) {
            *file = Arc::new(Handwritten {
                path: file.path.clone(),
                label: file.label.clone(),
                statements: file.statements.iter().filter(|statement| !statement.permits()).cloned().collect(),
                mistake: file.mistake.clone(),
            });
        }
        for file in first.into_iter().filter(|file| is_outside(file)) {
            files.extend((!files.iter().any(|it| Arc::ptr_eq(it, file))).then(|| file.clone()));
        }
    }

    /// A folder's AGENTS.md may be a link to a file outside, which no walk has found at the start. If that file has
    /// changed since, its first rules are unknown.
    pub(super) fn refuse_changed_link_target(&self, roots: &Roots, directory: &Path, found: &mut FolderFiles) {
        let may_be_forged = |step: Metadata| {
            !step.is_dir()
                && platform::changed(&step) >= self.started
                && !self.read_only_outside.contains(&file_id(&step))
        };
        let outside = found.agents_link.iter().flatten().filter(|step| roots.holding(step).is_none());
        if outside.filter_map(|step| metadata_of(step)).any(may_be_forged) {
            let problem = "it leads out of the served directories to a file that changed during this run; start the command again";
            found.refuse_agents_file(directory, problem);
        }
    }
}

/// Makes `files` those of the start again, and gives the versions that have come since. Git's files are left as they
/// are, since they keep nothing from a command.
pub(super) fn keep_first_versions(files: &mut Vec<Arc<RuleFile>>, first: &[Arc<RuleFile>]) -> Vec<Arc<RuleFile>> {
    let mut later: Vec<_> = files.extract_if(.., |file| !file.kind.is_from_git()).collect();
    later.retain(|file| !first.iter().any(|it| it.label == file.label && it.means_the_same_as(file)));
    files.extend(first.iter().filter(|file| !file.kind.is_from_git()).cloned());
    later
}

fn metadata_of(path: &Path) -> Option<Metadata> {
    metadata_at(path).ok()
}
