//! Undoes a recorded change, as a plan that is judged, recorded and applied like any other.
//!
//! It never overwrites later work: each path must be as the change left it, or already as it was before. Otherwise
//! nothing is restored.

mod compare;
mod operations;
mod sequence;
mod stage;

use std::path::Path;

use self::compare::{NetChange, observe};
use self::operations::Operations;
pub use self::sequence::check_in_turn;
use self::stage::Stager;
use super::commit::commit_plan;
use super::record::state_of;
use super::{Applied, FsError, History, PastChange, Staged};
use crate::authz::{Deletion, Node, Operation, Plan, Refusal, Session};
use crate::journal::{ChangeId, Item, RecordedChange, State, UndoOf};
use crate::sandbox::Kind;

#[derive(Clone, Copy, Debug, Default)]
pub struct UndoOptions<'a> {
    /// Undo only what the change did at or below this absolute path.
    pub only_below: Option<&'a Path>,
    pub is_dry_run: bool,
}

pub struct Undone {
    pub applied: Applied,
    /// What was done, or would be: a line for each file or tree.
    pub lines: Vec<String>,
}

/// What the commit point needs to know of an undo.
pub(super) struct Undoing<'c> {
    pub of: UndoOf,
    change: &'c NetChange<'c>,
}

impl History<'_> {
    /// The record of a change that this history has given out, if nothing in the journal keeps it from being undone.
    pub fn to_undo(&self, past: PastChange, only_below: Option<&Path>) -> Result<RecordedChange, Refusal> {
        let change = past.record.map_err(|error| cannot_undo(past.id, &error))?;
        if let Some(undo) = past.undone_by {
            return Err(cannot_undo(past.id, &format!("change {undo} has undone it. Undo that one to make it again")));
        }
        if let Some((reason, _)) = &change.not_kept {
            return Err(cannot_undo(past.id, &format!("it was not kept, since {}", crate::printable::name(reason))));
        }
        let attempt = format!("undo change {}", past.id);
        for item in &change.items {
            if let Item::Entry { path, before: State::File(_), after, was_hidden: false } = item
                && only_below.is_none_or(|below| path.starts_with(below))
            {
                if after.kind().is_some() {
                    self.session().require_readable(path, Kind::File, &attempt)?;
                }
                self.require_traceable(past.id, path, after, &attempt)?;
            }
        }
        Ok(change)
    }
}

/// `change` comes from [`History::to_undo`].
pub fn undo(session: &Session<'_>, change: &RecordedChange, options: UndoOptions<'_>) -> Result<Undone, FsError> {
    // 1. Compare the record with the disk.
    let net = NetChange::of(change, options.only_below);
    let pending = net.pending(session, &|path, kind, expected| observe(session, change.id, path, kind, expected))?;
    let to_do = Operations::of(session, &net, &pending)?;

    // 2. Make the old content ready under temporary names.
    let stager = Stager::new(session, &net, &to_do)?;
    let files: Vec<Staged> = to_do.rewrite.iter().map(|path| stager.file(path)).collect::<Result<_, _>>()?;
    let trees: Vec<_> = to_do.restore.iter().map(|path| stager.tree(path)).collect::<Result<_, _>>()?;

    // 3. Judge and apply it all as one plan. What frees a name comes before what takes one.
    let target = |path: &Path| session.target_at(path.to_owned());
    let mut operations = Vec::new();
    operations.extend(to_do.delete.iter().map(|path| (target(path), Operation::Delete(Deletion::Anything))));
    operations.extend(pending.moves.iter().map(|moved| (target(moved.to), Operation::Move(Some(target(moved.from))))));
    operations.extend(to_do.emptied.iter().map(|path| (target(path), Operation::RemoveParentOfMove)));
    operations.extend(
        to_do.restore.iter().zip(&trees).map(|(path, (staged, kind))| {
            (target(path), Operation::Restore { kind: *kind, staged: Some(&staged.place) })
        }),
    );
    let applied = if options.is_dry_run {
        let permit = session.authorize(&Plan::to_judge(files.iter().map(Staged::operation).chain(operations)))?;
        Applied { newly_hidden: permit.newly_hidden, ..Applied::default() }
    } else {
        let undoing = Undoing { of: UndoOf { id: change.id, is_whole: net.is_whole }, change: &net };
        commit_plan(session, operations, &files, Some(&undoing))?
    };

    let shown = |path: &Path| session.authorizer.roots().shown(path);
    let restored = to_do.rewrite.iter().chain(&to_do.restore).map(|path| format!("restored {}", shown(path)));
    let moved = pending.moves.iter().map(|moved| format!("moved {} back to {}", shown(moved.to), shown(moved.from)));
    let replaced: foldhash::HashSet<_> = to_do.restore.iter().collect();
    let deleted = to_do
        .delete
        .iter()
        .chain(&to_do.emptied)
        .filter(|path| !replaced.contains(path))
        .map(|path| format!("deleted {}", shown(path)));
    let kept = to_do.kept.iter().map(|path| format!("kept {}, which holds newer entries", shown(path)));
    Ok(Undone { applied, lines: restored.chain(moved).chain(deleted).chain(kept).collect() })
}

impl Undoing<'_> {
    /// Refuses unless each entry of a tree that is to be deleted is one that the change made, as it made it. This runs
    /// under the change lock. A hidden entry is a cache, which Cedar lets go with its folder whatever it holds.
    pub fn expect_as_recorded(&self, session: &Session<'_>, node: &Node) -> Result<(), Refusal> {
        let place = node.place();
        if node.is_hidden() || place.has_temporary_name() {
            return Ok(());
        }
        let (path, now) = (place.path(), state_of(&place, node.kind()));
        let recorded = self.change.entries.get(path.as_path());
        if !recorded.is_some_and(|entry| now.is_ok_and(|now| now.has_content_of(entry.after))) {
            session.require_readable(&path, node.kind(), &format!("undo change {}", self.of.id))?;
            return Err(changed_since(session, self.of.id, &path));
        }
        node.children.iter().try_for_each(|child| self.expect_as_recorded(session, child))
    }

    pub fn was_hidden(&self, path: &Path) -> bool {
        self.change.entries.get(path).is_some_and(|entry| entry.was_hidden)
    }
}

fn cannot_undo(id: ChangeId, problem: &dyn std::fmt::Display) -> Refusal {
    Refusal::failed("undo", &format!("change {id}"), problem)
}

fn changed_since(session: &Session<'_>, id: ChangeId, path: &Path) -> Refusal {
    let shown = session.authorizer.roots().shown(path);
    cannot_undo(id, &format!("{shown} has changed since, and an undo never overwrites later work"))
}
