//! Git shows a tracked file from its own objects, whatever the rules say about the file. So a command under `exec` gets
//! at a repository only if it may read all that the repository tracks.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::{Ruling, Session};
use crate::policy::{Action, DEPTH_LIMIT, DirRules, Entry, Facts, Present, Rules, TrackedPaths};
use crate::sandbox::{Kind, RootId, platform};

/// By the top of each repository that was looked at: whether it tracks a secret.
#[derive(Default)]
pub(super) struct Histories(Mutex<HashMap<PathBuf, bool>>);

impl Histories {
    /// Taking the secret out of the index would not take it out of the history, so a closed one stays closed.
    pub fn forget_open_ones(&self) {
        self.0.lock().retain(|_, has_secret| *has_secret);
    }
}

impl Session<'_> {
    /// The denial of the first tracked file in a served directory, or in a submodule of it, that may not be read.
    pub fn tracked_secret(&self, root: RootId) -> Option<Ruling> {
        let (rules, path) = (self.rules(), &self.authorizer.roots().by_id(root).path);
        self.tracked_secret_in(&rules, root, &rules.entry_at(path)?)
    }

    /// `entry` is a `.git`, or is in one.
    pub(super) fn has_secret_in_history(&self, entry: &Entry, root: RootId) -> bool {
        let Some(run) = self.command_run().filter(|_| !self.authorizer.flags().allows_git_history) else {
            return false;
        };
        let is_in_git =
            |it: &&Arc<DirRules>| it.under(root).is_some_and(|it| it.scope.inherited.facts.contains(Facts::GIT));
        let Some(top) = std::iter::successors(Some(&entry.parent), |it| it.parent.as_ref()).find(|it| !is_in_git(it))
        else {
            return false;
        };
        let (path, histories) = (top.folder.path(), &self.authorizer.surveys.histories.0);
        if let Some(known) = histories.lock().get(&path) {
            return *known;
        }
        // What the command clones, it has read on the way.
        let is_own = top.folder.metadata(".git".as_ref()).map_or(true, |git| run.has_made(&git));
        let rules = self.rules();
        // Called for its watches: a new rule file in any folder then clears this cache.
        let _ = self.authorizer.tracker.linked_folders(&rules);
        let has_secret =
            !is_own && rules.entry_at(&path).and_then(|top| self.tracked_secret_in(&rules, root, &top)).is_some();
        histories.lock().extend((!is_own).then_some((path, has_secret)));
        has_secret
    }

    fn tracked_secret_in(&self, rules: &Rules<'_>, root: RootId, directory: &Entry) -> Option<Ruling> {
        let inside = rules.enter(directory, directory.parent.folder.enter(&directory.name).ok()?, Present::all());
        let (repository, prefix) = inside.under(root)?.scope.repository()?;
        let survey = TrackedFileScan { session: self, rules, root };
        crate::threads::in_parallel(|| {
            survey.first_secret(&inside, repository.tracked.paths_in(prefix), prefix.len(), 0)
        })
    }
}

/// Goes through the paths of an index. It lists no directory.
struct TrackedFileScan<'s> {
    session: &'s Session<'s>,
    rules: &'s Rules<'s>,
    root: RootId,
}

impl TrackedFileScan<'_> {
    /// `paths` are those below the directory, whose own path is their first `start` bytes.
    fn first_secret(
        &self,
        inside: &Arc<DirRules>,
        mut paths: TrackedPaths<'_>,
        start: usize,
        depth: usize,
    ) -> Option<Ruling> {
        let mut directories = Vec::new();
        while let Some(path) = paths.first() {
            let rest = path.get(start..).unwrap_or_default();
            let entry = |name: &[u8], kind| inside.entry(platform::name_of_bytes(name.into()), kind);
            if let Some(slash) = memchr::memchr(b'/', rest).filter(|_| depth < DEPTH_LIMIT) {
                let (prefix, below);
                (prefix, _) = path.split_at(start + slash + 1);
                (below, paths) = paths.split_off(prefix);
                directories.push((entry(&rest[..slash], Kind::Directory), below, prefix));
                continue;
            }
            let file = entry(rest, Kind::File);
            if !file.has(Facts::GIT) && !self.session.allows(&file, Action::Read) {
                return Some(self.session.ruling(&file, Action::Read));
            }
            paths = paths.without_first();
        }
        let in_directory = |(directory, below, prefix): (Entry, TrackedPaths<'_>, &[u8])| {
            if below.first() == Some(prefix) {
                self.first_secret_in_submodule(&directory, depth + 1)
            } else {
                self.first_secret(&self.rules_inside(&directory), below, prefix.len(), depth + 1)
            }
        };
        directories.into_par_iter().filter(|(it, ..)| !it.has(Facts::GIT)).find_map_first(in_directory)
    }

    fn first_secret_in_submodule(&self, top: &Entry, depth: usize) -> Option<Ruling> {
        let folder = self.rules.entry_at(&top.path())?.parent.folder.enter(&top.name).ok()?;
        let inside = self.rules.enter(top, folder, Present::all());
        let submodule = inside.under(self.root)?.files.repository.clone()?;
        self.first_secret(&inside, submodule.tracked.paths_in(b""), 0, depth)
    }

    /// Only AGENTS.md is looked for, since ignore files keep nothing from a command.
    fn rules_inside(&self, directory: &Entry) -> Arc<DirRules> {
        let folder = directory.parent.folder.assume(&directory.name);
        let has_rules = folder.metadata("AGENTS.md".as_ref()).is_ok();
        if has_rules {
            self.rules.depend_on(&folder.join("AGENTS.md".as_ref()));
        }
        self.rules.enter(directory, folder, if has_rules { Present::AGENTS } else { Present::empty() })
    }
}
