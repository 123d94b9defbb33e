//! All that holds for a root before its own folders are read: the rules from above it, the rules of the user and the
//! system, and the hand-written policies.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command_run::keep_first_versions;
use super::loader::{Loader, Site};
use super::{Facts, FileKind, FolderFiles, PathFacts, PolicyLayer, Present, RuleFile, Scope, Source, clients};
use crate::sandbox::{Access, Kind, RootId};

#[derive(Debug)]
pub struct RootRules {
    pub id: RootId,
    pub path: PathBuf,
    /// How many names its path has.
    pub(super) depth: usize,
    /// The scope that holds the root.
    pub(super) above: Scope,
    pub(super) facts: PathFacts,
    /// The directories above the root, outermost first.
    pub files_above: Vec<(PathBuf, FolderFiles)>,
    /// The top of the repository that holds the root, or else the root's directory.
    pub top: PathBuf,
    /// The root's own comes first.
    pub layers: Vec<Arc<PolicyLayer>>,
    pub sources: Vec<Source>,
    /// The rules of the user and of the system.
    pub personal: Vec<Arc<RuleFile>>,
    /// Versions of those that a command under `exec` may have written.
    untrusted_personal: Vec<Arc<RuleFile>>,
    /// How the origins of the rule files at its top start.
    pub label: String,
    /// Palisade's state directory, if it lies below the root.
    pub(super) state_directories: Vec<PathBuf>,
}

impl RootRules {
    pub(super) fn load(id: RootId, loader: Loader<'_>) -> Self {
        let (root, mut sources) = (loader.store.roots.by_id(id), Vec::new());
        let layers = policy_layers(id, loader, &mut sources);
        let at_start = loader.store.command_run.get().and_then(|run| run.rules_at_start(id));
        let mut personal = loader.personal_rules(root.dir(), &mut sources);
        let untrusted_personal =
            at_start.map(|it| keep_first_versions(&mut personal, &it.personal)).unwrap_or_default();
        let top = top_of_repository(id, loader, &mut sources).unwrap_or(root.dir());
        if top != root.path {
            sources.extend(clients::linked_sources(loader.reader, top));
        }
        let name_of = |path: &Path| path.file_name().map(OsStr::as_encoded_bytes).unwrap_or_default().to_vec();
        let (mut above, mut files_above) = (Scope::outermost(loader.store.built_in()), Vec::new());
        for path in root.path.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            // Ignore files count from the top of the repository that holds the root.
            let is_in_top = path.starts_with(top);
            let present = if is_in_top { Present::AGENTS | Present::GITIGNORE | Present::GIT } else { Present::AGENTS };
            let mut found =
                loader.folder_files(Site { root: id, path, folder: None, ignores_case: above.ignores_case() }, present);
            found.files.retain(|file| is_in_top || file.kind == FileKind::Agents);
            if let Some((_, first)) = at_start.and_then(|it| it.files_above.get(files_above.len()))
                && loader.store.roots.holding(path).is_none()
            {
                found.untrusted = keep_first_versions(&mut found.files, &first.files);
            }
            // These matter where another root holds the directory, or serves one of its files.
            sources.extend(Present::NAMES.map(|name| Source::new(path.join(name), None, false)));
            sources.extend(found.sources.iter().cloned());
            let facts = above.facts_toward_root(&name_of(path), Kind::Directory);
            above = above.enter(&name_of(path), &facts, &found);
            files_above.push((path.to_owned(), found));
        }
        if root.kind != Kind::Directory {
            personal.iter().for_each(|file| above.add(file, true));
        }
        let mut facts = above.facts_toward_root(&name_of(&root.path), root.kind);
        facts.mistakes.extend(layers.iter().flat_map(|layer| &layer.files).filter_map(|file| file.mistake.clone()));
        facts.facts |= Facts::ROOT;
        facts.facts.set(Facts::READ_ONLY_DIR, root.access == Access::ReadOnly);
        facts.facts.set(Facts::UNDO_BY_PERSON, loader.store.flags.is_undo_by_person);
        let flags = &loader.store.flags;
        let all_state = || flags.state_directory.iter().chain(&flags.default_state_directory);
        facts.facts.set(Facts::STATE_DIRECTORY, all_state().any(|it| root.path.starts_with(it)));
        let state_directories = all_state().filter(|it| root.contains(it)).cloned().collect();
        let (path, depth, label) = (root.path.clone(), files_above.len() + 1, loader.label(id, root.dir()));
        Self {
            id,
            path,
            depth,
            above,
            facts,
            files_above,
            top: top.into(),
            layers,
            sources,
            personal,
            untrusted_personal,
            label,
            state_directories,
        }
    }

    pub(super) fn add_personal_rules(&self, scope: &mut Scope) {
        self.personal.iter().for_each(|file| scope.add(file, true));
        self.untrusted_personal.iter().for_each(|file| scope.add(file, false));
    }

    pub(super) fn is_sound(&self) -> bool {
        self.facts.mistakes.is_empty()
            && self.personal.iter().chain(&self.untrusted_personal).all(|file| file.mistake.is_none())
    }
}

fn policy_layers(id: RootId, loader: Loader<'_>, sources: &mut Vec<Source>) -> Vec<Arc<PolicyLayer>> {
    let (root, mut layers) = (loader.store.roots.by_id(id).dir(), Vec::new());
    for path in root.ancestors() {
        let mut files = if path == root { loader.given_policies(sources) } else { Vec::new() };
        files.extend(loader.repository_policies(Site { root: id, path, folder: None, ignores_case: false }, sources));
        if let Some(run) = loader.store.command_run.get() {
            run.keep_first_policies(&loader.store.roots, (id, path), &mut files);
        }
        layers.extend((path == root || !files.is_empty()).then(|| loader.store.layer(path, root, files)));
    }
    layers
}

fn top_of_repository<'a>(id: RootId, loader: Loader<'a>, sources: &mut Vec<Source>) -> Option<&'a Path> {
    let top = loader.store.roots.by_id(id).dir().ancestors().find(|path| loader.is_repository(path, sources));
    if top.is_none() {
        loader.report_global_git_sources(sources);
    }
    top
}
