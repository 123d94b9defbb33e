//! One root as a call sees it: the rules from above it, and the hand-written policies that hold in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Session;
use crate::policy::{Handwritten, Mark, Present, RuleFile, Scope, Site, Source, Standing};
use crate::printable;
use crate::sandbox::{self, Access, Folder, Kind, Roots};

/// Hand-written policies that see paths relative to one directory.
#[derive(Debug)]
pub(super) struct Group {
    pub base: PathBuf,
    pub files: Vec<Arc<Handwritten>>,
}

#[derive(Debug)]
pub(super) struct View {
    /// The scope that holds the root.
    pub above: Scope,
    pub standing: Standing,
    /// The rule files above the root, outermost first, each with its directory.
    pub files_above: Vec<(PathBuf, Arc<RuleFile>)>,
    /// The top of the repository that holds the root, or else the root.
    pub top: PathBuf,
    /// The first is the root's own, with `--policy`. The others lie above it and can only object.
    pub groups: Vec<Group>,
}

/// How origins show the file at `path`: relative to the root, and so the same on every machine.
pub(super) fn label(roots: &Roots, root: usize, dir: &Path, name: &str) -> String {
    let base = roots.0[root].dir();
    let prefix = match base.file_name() {
        _ if root == 0 => String::new(),
        name => format!("[{} {}] ", root + 1, printable::name(name.unwrap_or_default())),
    };
    let way = match dir.strip_prefix(base) {
        Ok(below) => below.iter().map(|name| format!("{}/", printable::name(name))).collect(),
        Err(_) => "../".repeat(base.strip_prefix(dir).map_or(0, |up| up.iter().count())),
    };
    format!("{prefix}{way}{name}")
}

impl Session<'_> {
    pub(super) fn view(&self, root: usize) -> &Arc<View> {
        self.views[root].get_or_init(|| self.recall_view(root).unwrap_or_else(|| self.look_above(root)))
    }

    pub(super) fn given_policies(&self) -> &[Arc<Handwritten>] {
        self.given.get_or_init(|| {
            let roots = &self.authorizer.roots;
            let of_argument = |(index, path): (usize, &PathBuf)| {
                let dir = path.parent().unwrap_or(path);
                let label = |name: &str| match roots.0.first() {
                    Some(root) if dir.starts_with(root.dir()) => format!("--policy {}", label(roots, 0, dir, name)),
                    _ if index == 0 => format!("--policy {name}"),
                    _ => format!("--policy #{} {name}", index + 1),
                };
                // Numbered after the roots, so that each argument has a place of its own in the store.
                let site =
                    Site { folder: Folder { path: dir, handle: None }, root: roots.0.len() + index, label: &label };
                self.authorizer.store.given_policies(site, path.file_name().unwrap_or_default().as_ref())
            };
            self.authorizer.flags.policies.iter().enumerate().flat_map(of_argument).collect()
        })
    }

    fn look_above(&self, index: usize) -> Arc<View> {
        let (roots, store) = (&self.authorizer.roots, &self.authorizer.store);
        let root = &roots.0[index];
        let has_git = |path: &&Path| matches!(Folder { path, handle: None }.kind_of(".git"), Ok(Some(_)));
        let top = root.dir().ancestors().find(has_git).unwrap_or(root.dir());
        let mut scope = Scope::outermost(store.built_in());
        let mut files_above = Vec::new();
        let mut groups = vec![Group { base: root.dir().into(), files: self.given_policies().to_vec() }];
        let mut in_repository = false;
        let existing = |path: &Path| sandbox::Source { path: path.into(), exists: true };
        let mut sources: Vec<_> = self.authorizer.flags.policies.iter().map(|path| existing(path)).collect();
        for dir in root.dir().ancestors().collect::<Vec<_>>().into_iter().rev() {
            let label = |name: &str| label(roots, index, dir, name);
            let site = Site { folder: Folder { path: dir, handle: None }, root: index, label: &label };
            let (policies, depth) = (store.repository_policies(site), dir.as_os_str().len());
            sources.push(existing(dir));
            if site.folder.kind_of(".palisade").is_ok_and(|kind| kind.is_some()) {
                let path = dir.join(".palisade/policies");
                sources.push(sandbox::Source { exists: path.exists(), path });
            }
            if depth == root.dir().as_os_str().len() {
                groups[0].files.extend(policies);
            } else if !policies.is_empty() {
                groups.push(Group { base: dir.into(), files: policies });
            }
            if depth < root.path.as_os_str().len() {
                let is_top = depth == top.as_os_str().len();
                in_repository |= is_top;
                let mut found = store.rule_files(site, Present { agents: true, gitignore: in_repository, git: is_top });
                found.files.retain(|file| in_repository || file.source == Source::Agents);
                let name = dir.file_name().unwrap_or_default().as_encoded_bytes();
                let standing = scope.judge_toward_root(name, Kind::Directory);
                scope = scope.enter(name, &standing, &found);
                sources.extend(found.sources);
                files_above.extend(found.files.into_iter().map(|file| (dir.to_owned(), file)));
            }
        }
        let mut standing =
            scope.judge_toward_root(root.path.file_name().unwrap_or_default().as_encoded_bytes(), root.kind);
        standing.broken.extend(groups.iter().flat_map(|group| &group.files).filter_map(|file| file.broken.clone()));
        standing.marks |= Mark::Root.bit() | if root.access == Access::ReadOnly { Mark::ReadOnlyDir.bit() } else { 0 };
        sources.extend(groups.iter().flat_map(|group| &group.files).map(|file| existing(&file.path)));
        let view = Arc::new(View { above: scope, standing, files_above, top: top.into(), groups });
        self.keep_view(index, &view, sources);
        view
    }
}
