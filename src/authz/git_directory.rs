//! Another program may write in a git directory, so that commits work. What makes git run or ignore something needs
//! `change_rules`, unless the command has made that repository itself.

use std::borrow::Cow;

use super::Session;
use crate::policy::{CONFIGURES_GIT, Entry, Facts, GIT_CONFIGURATION, IS_GIT, Source};
use crate::sandbox::{Kind, names};

impl Session<'_> {
    /// Why a change to an entry that is, or is in, a `.git` is a change to the rules.
    pub(super) fn guard_in_git(&self, entry: &Entry) -> Option<&'static str> {
        if !self.is_other_program || !entry.has(Facts::GIT) {
            return None;
        }
        let path = folded_names(entry);
        let depth = 1 + path.iter().position(|name| **name == *b".git")?;
        if depth == path.len() {
            // Such a file says where the git directory of a served worktree is.
            let is_at_top = self.authorizer.roots().iter().any(|root| root.path == entry.parent.folder.path());
            return (is_at_top && entry.kind != Kind::Directory).then_some(CONFIGURES_GIT);
        }
        // Package managers clone into the folders that a project ignores.
        let mut matches = entry.by_root.iter().flat_map(|(_, facts)| &facts.matches);
        let is_of_a_package = matches.any(|found| found.kind.ignores_or_is_on_request() && found.depth < depth);
        (!is_of_a_package && self.configures_git(entry, depth)).then_some(CONFIGURES_GIT)
    }

    /// Why a change to `entry`, which touches `source`, is a change to the rules.
    pub(super) fn guard_of(&self, source: &Source, entry: &Entry) -> Option<&'static str> {
        let is_git_directory = self.is_other_program && source.guarded_because == Some(IS_GIT);
        if !is_git_directory || !entry.parent.folder.path().starts_with(&source.path) {
            return source.guarded_because;
        }
        let holds_data = source.path.ends_with("objects") || source.path.ends_with("refs");
        (!holds_data && self.configures_git(entry, source.path.iter().count())).then_some(CONFIGURES_GIT)
    }

    /// The path of the entry's git directory has `depth` names.
    fn configures_git(&self, entry: &Entry, depth: usize) -> bool {
        let path = folded_names(entry);
        let below: Vec<&[u8]> = path.iter().skip(depth).map(|name| &**name).collect();
        let Some(start) = start_of_configuration(&below) else { return false };
        let holder = entry.parent.folder.ancestors().nth(below.len() - 1 - start).and_then(|folder| folder.id);
        !self.command_run().zip(holder).is_some_and(|(run, id)| run.has_made_directory(id))
    }
}

fn folded_names(entry: &Entry) -> Vec<Cow<'_, [u8]>> {
    let upward = std::iter::once(&entry.name).chain(entry.parent.folder.ancestors().map(|folder| &folder.name));
    let mut path: Vec<_> =
        upward.filter(|name| !name.is_empty()).map(|name| names::fold(name.as_encoded_bytes())).collect();
    path.reverse();
    path
}

/// Which name of a path in a git directory is one of [`GIT_CONFIGURATION`], of the repository or of a submodule.
fn start_of_configuration(path: &[&[u8]]) -> Option<usize> {
    let is_configuration = |name: &&[u8]| GIT_CONFIGURATION.iter().any(|known| known.as_bytes() == *name);
    let start = match path {
        // A submodule's name may have slashes. A branch may be called `config`.
        [b"modules", _, rest @ ..] => {
            let mut names = rest.iter().take_while(|name| !matches!(**name, b"refs" | b"logs" | b"objects"));
            2 + names.position(is_configuration)?
        }
        [b"worktrees", _, b"config.worktree"] => 2,
        [first, ..] if is_configuration(first) => 0,
        _ => return None,
    };
    // `git gc` writes this list for plain HTTP servers.
    (!matches!(path.get(start..), Some([b"info", name]) if name.starts_with(b"refs"))).then_some(start)
}
