//! The past changes in the served directories, newest first: which are undone, and whose content may be shown.
//!
//! Old content belongs to a file, not to the path that it had. So it is shown or restored only if the file can be
//! followed through all later changes, and every name that it has had since may be read now.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::authz::{Refusal, Session};
use crate::journal::{ChangeId, Item, ReadError, RecordedChange, State};
use crate::sandbox::{Kind, moved_along};

type Records<'s> = Box<dyn Iterator<Item = (ChangeId, Result<RecordedChange, ReadError>)> + 's>;

pub struct History<'s> {
    session: &'s Session<'s>,
    records: Records<'s>,
    undone_by: HashMap<ChangeId, ChangeId>,
    /// Of the changes that were given out so far, newest first.
    moves: Vec<PastMove>,
    writes: HashMap<PathBuf, Vec<PastWrite>>,
}

pub struct PastChange {
    pub id: ChangeId,
    pub record: Result<RecordedChange, ReadError>,
    /// The undo that reversed it, unless that was undone in turn.
    pub undone_by: Option<ChangeId>,
}

struct PastMove {
    id: ChangeId,
    from: PathBuf,
    to: PathBuf,
}

/// A change that made, replaced or deleted a file.
struct PastWrite {
    id: ChangeId,
    existed: bool,
    exists: bool,
}

impl Iterator for History<'_> {
    type Item = PastChange;

    /// Ends early if the call is stopped.
    fn next(&mut self) -> Option<PastChange> {
        self.session.control.advance(1).ok()?;
        let (id, record) = self.records.next()?;
        let undone_by = self.undone_by.get(&id).copied();
        if let Ok(change) = &record {
            let undo_of = change.header.undo_of.filter(|of| of.is_whole && undone_by.is_none());
            self.undone_by.extend(undo_of.map(|of| (of.id, id)));
            change.items.iter().rev().for_each(|item| self.remember(id, item));
        }
        Some(PastChange { id, record, undone_by })
    }
}

impl<'s> History<'s> {
    pub fn new(session: &'s Session<'s>) -> Result<Self, ReadError> {
        let records = Box::new(session.authorizer.journal.changes_in(session.authorizer.roots())?);
        Ok(Self { session, records, undone_by: HashMap::default(), moves: Vec::new(), writes: HashMap::default() })
    }

    pub(super) fn session(&self) -> &Session<'s> {
        self.session
    }

    /// Goes back as far as the change `id`.
    pub fn with_id(&mut self, id: ChangeId) -> PastChange {
        let found = self.find(|past| past.id <= id).filter(|past| past.id == id);
        found.unwrap_or(PastChange { id, record: Err(ReadError::Missing), undone_by: None })
    }

    /// Goes back to the latest change that is not undone and is no undo. One that cannot be read might be that.
    pub fn latest_to_undo(&mut self) -> Option<PastChange> {
        self.find(|past| past.undone_by.is_none() && !past.record.as_ref().is_ok_and(|it| it.header.undo_of.is_some()))
    }

    /// Refuses `attempt` unless the file that change `id` left at `path`, or deleted there, can be followed until now
    /// and may be read under each of its later names. `id` must have been given out.
    pub fn require_traceable(&self, id: ChangeId, path: &Path, after: &State, attempt: &str) -> Result<(), Refusal> {
        let lost = || {
            let shown = self.session.authorizer.roots().shown(path);
            Refusal::Failed(format!("Cannot {attempt}: another program has moved or deleted {shown} since."))
        };
        let (mut name, mut since, mut exists) = (path.to_owned(), id, after.kind() == Some(Kind::File));
        for later in self.moves.iter().rev().filter(|later| later.id > id) {
            if let Some(moved) = moved_along(&name, &later.from, &later.to) {
                exists = self.exists_after(&name, exists, since, later.id).ok_or_else(lost)?;
                (name, since) = (moved, later.id);
                self.session.require_readable(&name, Kind::File, attempt)?;
            } else if name.starts_with(&later.to) {
                // A move never overwrites, so the name was free.
                self.exists_after(&name, exists, since, later.id).filter(|exists| !exists).ok_or_else(lost)?;
                (since, exists) = (later.id, self.is_there(&name));
            }
        }
        match self.exists_after(&name, exists, since, ChangeId::MAX) {
            Some(true) if self.is_there(&name) => Ok(()),
            Some(false) if !self.session.is_readable(&name, Kind::File) => {
                self.session.require_readable(&name, Kind::File, attempt)
            }
            Some(false) if self.session.authorizer.flags().is_undo_by_person || self.has_its_directories(&name, id) => {
                Ok(())
            }
            _ => Err(lost()),
        }
    }

    /// Whether the file exists after the changes between two ids. `None` if one found it gone without a record of that.
    fn exists_after(&self, path: &Path, exists: bool, since: ChangeId, until: ChangeId) -> Option<bool> {
        let writes = self.writes.get(path).into_iter().flatten().rev();
        let mut between = writes.filter(|write| since < write.id && write.id < until);
        between.try_fold(exists, |exists, write| (write.existed || !exists).then_some(write.exists))
    }

    /// A link does not count, since that is how a file is often replaced when it goes to a safer place.
    fn is_there(&self, path: &Path) -> bool {
        self.session.is_readable(path, Kind::File) && self.kind_at(path) == Some(Kind::File)
    }

    /// Whether each directory above a deleted file is still there, or was deleted by change `id` or a later one. One that
    /// another program has moved may be under other rules now.
    fn has_its_directories(&self, path: &Path, id: ChangeId) -> bool {
        let roots = self.session.authorizer.roots();
        let was_deleted =
            |directory: &Path| self.writes.get(directory).into_iter().flatten().any(|it| it.id >= id && !it.exists);
        let nearest = path.ancestors().skip(1).find(|directory| !was_deleted(directory));
        nearest.is_none_or(|it| roots.holding(it).is_none() || self.kind_at(it) == Some(Kind::Directory))
    }

    fn kind_at(&self, path: &Path) -> Option<Kind> {
        let found = self.session.describe(self.session.target_at(path.into())).ok()?;
        (found.exists() && found.path() == path).then(|| found.kind())
    }

    fn remember(&mut self, id: ChangeId, item: &Item) {
        match item {
            Item::Move { from, to, .. } => self.moves.push(PastMove { id, from: from.0.clone(), to: to.0.clone() }),
            Item::Entry { path, before, after, .. } => {
                let write = PastWrite { id, existed: before.kind().is_some(), exists: after.kind().is_some() };
                self.writes.entry(path.0.clone()).or_default().push(write);
            }
        }
    }
}
