//! Compares a recorded change with what is there now, to find the paths that an undo has to act on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::changed_since;
use crate::authz::{Refusal, Session};
use crate::fs::record::state_of_file;
use crate::fs::{failing, open};
use crate::journal::{ChangeId, Item, RecordedChange, State};
use crate::sandbox::{Attributes, Kind};

/// A change with one entry for each path, from its first state to its last.
pub(super) struct NetChange<'c> {
    pub id: ChangeId,
    /// A directory sorts before what is in it.
    pub entries: BTreeMap<&'c Path, NetEntry<'c>>,
    /// The last first.
    pub moves: Vec<NetMove<'c>>,
    /// No path was left out.
    pub is_whole: bool,
}

pub(super) struct NetEntry<'c> {
    pub before: &'c State,
    pub after: &'c State,
    pub was_hidden: bool,
}

#[derive(Clone, Copy)]
pub(super) struct NetMove<'c> {
    pub from: &'c Path,
    pub to: &'c Path,
    state: Option<&'c State>,
}

/// The part of a change that still stands.
#[derive(Default)]
pub(super) struct Pending<'c> {
    pub paths: BTreeSet<&'c Path>,
    pub moves: Vec<NetMove<'c>>,
}

/// Gives what is at a path that was of some kind, and that is expected to be in some state.
pub(super) type Observer<'o> = &'o dyn Fn(&Path, Kind, Option<&State>) -> Result<Observed, Refusal>;

pub(super) enum Observed {
    Known(State),
    /// Something is there, which was not read.
    Unread,
}

impl Observed {
    fn is(&self, state: &State) -> bool {
        matches!(self, Self::Known(known) if known.has_content_of(state))
    }
}

impl NetEntry<'_> {
    /// The mode that a file had, if the change gave it another.
    pub fn changed_mode(&self) -> Option<u32> {
        match (self.before, self.after) {
            (State::File(old), State::File(new)) => Some(old.attributes.mode).filter(|it| *it != new.attributes.mode),
            _ => None,
        }
    }

    fn is_reversed(&self, now: &Observed) -> bool {
        let has_mode = |mode| matches!(now, Observed::Known(State::File(file)) if file.attributes.mode == mode);
        now.is(self.before) && self.changed_mode().is_none_or(has_mode)
    }
}

impl<'c> NetChange<'c> {
    pub fn of(change: &'c RecordedChange, only_below: Option<&Path>) -> Self {
        let mut net = Self { id: change.id, entries: BTreeMap::new(), moves: Vec::new(), is_whole: true };
        for item in &change.items {
            let is_wanted = |below: &Path| match item {
                // The deleted directories above it come back too, so that they have their old modes.
                Item::Entry { path, before: State::Directory(_), .. } if below.starts_with(&**path) => true,
                _ => item.paths().any(|path| path.starts_with(below)),
            };
            match item {
                _ if !only_below.is_none_or(is_wanted) => net.is_whole = false,
                Item::Move { from, to, state } => net.moves.push(NetMove { from, to, state: state.as_ref() }),
                Item::Entry { path, before, after, was_hidden } => {
                    net.entries.entry(path).or_insert(NetEntry { before, after, was_hidden: *was_hidden }).after = after
                }
            }
        }
        net.moves.reverse();
        net
    }

    /// Refuses if a path is neither as the change left it nor as it was before.
    pub fn pending(&self, session: &Session<'_>, observe: Observer<'_>) -> Result<Pending<'c>, Refusal> {
        let mut pending = Pending::default();
        for (path, entry) in &self.entries {
            let parent = path.parent().filter(|parent| pending.paths.contains(parent));
            let parent = parent.and_then(|parent| self.entries.get(parent));
            let Some(kind) = entry.after.kind().or(entry.before.kind()) else { continue };
            // Nothing is inside a directory that is gone, and a hidden cache only comes and goes with its directory.
            let is_in_deleted = parent.is_some_and(|parent| parent.after.kind() != Some(Kind::Directory));
            if is_in_deleted || entry.was_hidden {
                pending.paths.extend(parent.map(|_| *path));
                continue;
            }
            match observe(path, kind, Some(entry.after))? {
                now if entry.is_reversed(&now) => {}
                now if now.is(entry.after) => drop(pending.paths.insert(path)),
                _ => return Err(changed_since(session, self.id, path)),
            }
        }
        for moved in &self.moves {
            let kind = moved.state.and_then(State::kind).unwrap_or(Kind::File);
            let (at_from, at_to) = (observe(moved.from, kind, moved.state)?, observe(moved.to, kind, moved.state)?);
            let is_it = |now: &Observed| moved.state.map_or(!now.is(&State::Absent), |state| now.is(state));
            match (at_from.is(&State::Absent), at_to.is(&State::Absent)) {
                (true, false) if is_it(&at_to) => pending.moves.push(*moved),
                (false, true) if is_it(&at_from) => {}
                (true, _) => return Err(changed_since(session, self.id, moved.to)),
                (false, _) => return Err(changed_since(session, self.id, moved.from)),
            }
        }
        Ok(pending)
    }
}

/// What is on the disk. Comparing tells about the content, so the path must be one that may be read. A file is read
/// only if there is a state to compare it with.
pub(super) fn observe(
    session: &Session<'_>,
    id: ChangeId,
    path: &Path,
    kind: Kind,
    expected: Option<&State>,
) -> Result<Observed, Refusal> {
    session.control.advance(1).map_err(|stopped| super::cannot_undo(id, &stopped))?;
    session.require_readable(path, kind, &format!("undo change {id}"))?;
    let target = session.target_at(path.to_owned());
    let found = match session.describe(target.clone()) {
        // Only a missing path is denied now, for a rule that would cover a directory of that name.
        Err(Refusal::Denied(_)) => return Ok(Observed::Known(State::Absent)),
        found => found?,
    };
    // One of its directories has become a link.
    if found.path() != path {
        return Err(changed_since(session, id, path));
    }
    Ok(Observed::Known(match (found.exists().then_some(found.kind()), expected) {
        (None, _) => State::Absent,
        (Some(Kind::Directory), _) => State::Directory(Attributes::default()),
        (Some(Kind::Link), _) => match (session.link_target(&found), expected) {
            (Some(link_target), _) => State::Link(link_target),
            // The rules hide its target. The commit point compares it before it deletes the link.
            (None, Some(link @ State::Link(_))) => link.clone(),
            (None, _) => return Ok(Observed::Unread),
        },
        (Some(Kind::File), Some(_)) => {
            let failed = failing("read", &target.shown);
            state_of_file(&open(&session.read(target)?)?.0).map_err(failed)?
        }
        (Some(Kind::File | Kind::Special), _) => return Ok(Observed::Unread),
    }))
}
