//! Turns the paths of an undo into as few operations as it can: one for each whole tree.
//!
//! A directory is deleted only if the change made all that is in it.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::changed_since;
use super::compare::{NetChange, Pending};
use crate::authz::{Refusal, Session};
use crate::fs::failing;
use crate::journal::State;
use crate::sandbox::Kind;

#[derive(Default)]
pub(super) struct Operations<'c> {
    /// Files that get their old bytes.
    pub rewrite: Vec<&'c Path>,
    /// The tops of the trees that come back.
    pub restore: Vec<&'c Path>,
    /// The entries of each directory that comes back.
    pub restored_entries: HashMap<&'c Path, Vec<&'c Path>>,
    /// The tops of the trees that go.
    pub delete: Vec<&'c Path>,
    /// Directories that are empty once the moves are reversed, innermost first.
    pub emptied: Vec<&'c Path>,
    /// Directories that stay for what was put in them later.
    pub kept: Vec<&'c Path>,
}

impl<'c> Operations<'c> {
    pub fn of(session: &Session<'_>, change: &NetChange<'c>, pending: &Pending<'c>) -> Result<Self, Refusal> {
        let mut operations = Self::default();
        let (mut made, mut hidden_in) = (BTreeSet::new(), HashMap::<&Path, usize>::default());
        // A move makes the directories above its destination itself.
        let made_by_moves: HashSet<&Path> = pending.moves.iter().flat_map(|it| it.from.ancestors().skip(1)).collect();
        for (path, entry) in change.entries.iter().filter(|(path, _)| pending.paths.contains(*path)) {
            let parent = path.parent().unwrap_or(path);
            if matches!((entry.before, entry.after), (State::File(_), State::File(_))) && entry.changed_mode().is_none()
            {
                operations.rewrite.push(path);
                continue;
            }
            match entry.after.kind() {
                Some(_) if entry.was_hidden => *hidden_in.entry(parent).or_default() += 1,
                Some(kind) => drop(made.insert((*path, kind == Kind::Directory))),
                None => {}
            }
            let Some(kind) = entry.before.kind().filter(|_| !made_by_moves.contains(path)) else { continue };
            operations.restored_entries.get_mut(parent).unwrap_or(&mut operations.restore).push(path);
            if kind == Kind::Directory {
                operations.restored_entries.insert(path, Vec::new());
            }
        }
        operations.choose_deletions(session, &made, &hidden_in, pending)?;
        let has_others = !pending.moves.is_empty()
            || [&operations.rewrite, &operations.restore, &operations.delete].iter().any(|paths| !paths.is_empty());
        match operations.kept.first() {
            Some(directory) if !has_others => Err(changed_since(session, change.id, directory)),
            _ => Ok(operations),
        }
    }

    /// `made` has each path that the change made, and whether it is a directory. `hidden_in` counts the hidden caches
    /// that it put in each directory.
    fn choose_deletions(
        &mut self,
        session: &Session<'_>,
        made: &BTreeSet<(&'c Path, bool)>,
        hidden_in: &HashMap<&Path, usize>,
        pending: &Pending<'c>,
    ) -> Result<(), Refusal> {
        let mut deleted: HashSet<&Path> = HashSet::default();
        let mut vacated: HashSet<&Path> = pending.moves.iter().map(|moved| moved.to).collect();
        for &(path, is_directory) in made.iter().rev() {
            if !is_directory {
                deleted.insert(path);
                continue;
            }
            let directory = session.describe(session.target_at(path.to_owned()))?;
            let listing = session.listing(&directory).map_err(failing("list", &directory.shown()))?;
            let entries = listing.entries.iter().map(|entry| entry.path());
            let others: Vec<_> = entries.filter(|entry| !deleted.contains(entry.as_path())).collect();
            if listing.ignored + listing.forbidden > hidden_in.get(path).copied().unwrap_or_default()
                || others.iter().any(|entry| !vacated.contains(entry.as_path()))
            {
                self.kept.push(path);
            } else if others.is_empty() {
                deleted.insert(path);
            } else {
                vacated.insert(path);
                self.emptied.push(path);
            }
        }
        let is_top = |path: &&Path| deleted.contains(path) && !path.parent().is_some_and(|it| deleted.contains(it));
        self.delete = made.iter().map(|(path, _)| *path).filter(is_top).collect();
        Ok(())
    }
}
