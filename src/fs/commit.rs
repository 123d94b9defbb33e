//! The commit point of the tools and of undo. Each change is authorized, checked, recorded in the journal, logged and
//! applied here, in that order. It touches only the entries that were judged, and is made whole or not at all.

use std::io;
use std::path::{Path, PathBuf};

use super::copy::{Copier, Purpose};
use super::record::PlanRecorder;
use super::remove::{TreeStamps, remove};
use super::temporary::Temporary;
use super::transaction::Transaction;
use super::undo::Undoing;
use super::write::Staged;
use super::{FsError, advice, failing};
use crate::authz::{Change, Destination, LoggedAction, Node, Operation, Plan, Refusal, Session, Target};
use crate::journal::{ChangeId, NotKept, Recorder, StoredPath};
use crate::printable::count;
use crate::sandbox::{Kind, Place};

/// What a commit did, for its reply.
#[derive(Debug, Default)]
pub struct Applied {
    pub newly_hidden: usize,
    /// The entries below those that were moved, copied or deleted.
    pub entries_below: usize,
    /// The entries that a copy did not take.
    pub left_out: usize,
    /// A directory that was to be made was there already.
    pub existed: bool,
    /// From where to where, free of links.
    pub moved: Vec<(PathBuf, PathBuf)>,
    /// Its id in the journal, if it can be undone.
    pub id: Option<ChangeId>,
    /// What the reply must add, a sentence each: above all, that it cannot be undone.
    pub remarks: Vec<String>,
}

/// One change of a permit, checked, and with all that it needs at hand.
enum Ready<'p> {
    Write {
        file: &'p Staged,
        to: &'p Destination,
    },
    CreateDirectory(&'p Destination),
    Delete {
        shown: &'p str,
        tree: &'p Node,
        stamps: TreeStamps,
    },
    RemoveEmptyDirectory(&'p Destination),
    Move {
        shown: &'p str,
        tree: &'p Node,
        to: &'p Destination,
    },
    /// A copy or a restored tree takes its name. The copy is removed if it does not.
    Publish {
        staged: Place,
        kind: Kind,
        to: &'p Destination,
        _copy: Option<Temporary>,
    },
}

/// Applies `operations`, and puts each of `files` in its place.
pub fn commit(
    session: &Session<'_>,
    operations: Vec<(Target, Operation<'_>)>,
    files: &[Staged],
) -> Result<Applied, FsError> {
    // Recovery goes by paths, so it must come before another server's crashed change is moved or deleted.
    let takes_away = operations.iter().any(|(_, it)| matches!(it, Operation::Move(_) | Operation::Delete(_)));
    let has_recovered =
        takes_away && !session.authorizer.flags().readonly && !super::recover(session.authorizer).is_empty();
    let mut applied = commit_plan(session, operations, files, None)?;
    applied.remarks.extend(has_recovered.then(|| "Before this, a crash of another server was recovered from.".into()));
    Ok(applied)
}

pub(super) fn commit_plan(
    session: &Session<'_>,
    operations: Vec<(Target, Operation<'_>)>,
    files: &[Staged],
    undoing: Option<&Undoing<'_>>,
) -> Result<Applied, FsError> {
    // Those of the first look at each file are judged again now.
    session.take_assumed_approvals();
    let permit = session.authorize(&Plan::to_apply(files.iter().map(Staged::operation).chain(operations)))?;
    let describe = |needed: &_| super::question::describe(session, (&permit.changes, files), needed);
    session.require_approval(|needed| describe(needed).map_err(failing("describe", "the change")))?;
    let mut applied = Applied { newly_hidden: permit.newly_hidden, ..Applied::default() };
    let mut ready = Vec::with_capacity(permit.changes.len());
    for (index, change) in permit.changes.iter().enumerate() {
        ready.extend(make_ready(session, change, files.get(index), undoing, &mut applied)?);
    }
    if ready.is_empty() && undoing.is_none() {
        return Ok(session.log_change().map(|()| applied)?);
    }

    let journal = &session.authorizer.journal;
    let recorder = journal.begin(&session.journal_header(undoing.map(|undoing| undoing.of)));
    let mut transaction = Transaction::begin(&journal.run_log, recorder.as_ref().ok().map(Recorder::id));
    let (recorder, not_kept) = match recorder {
        Ok(recorder) => record(session, recorder, &ready, undoing, &mut applied),
        Err(reason) => (None, Some(reason)),
    };
    files.iter().try_for_each(Staged::wait_for_sync)?;
    // A call that was stopped while it was being recorded must not go on without its record.
    session.control.check().map_err(|stopped| Refusal::failed("finish", "the call", &stopped))?;
    session.log_change()?;

    for change in &ready {
        if let Ready::RemoveEmptyDirectory(to) = change {
            to.place().into_iter().for_each(|directory| transaction.keep_empty(directory));
        }
    }
    let mut outcome = ready.iter().try_for_each(|change| apply(session, &mut transaction, change));
    outcome = outcome.and_then(|()| files.iter().try_for_each(Staged::verify_displaced));
    if let Err(refusal) = outcome {
        return Err(roll_back(session, &mut transaction, recorder, refusal));
    }
    transaction.commit();

    let finished = recorder.map(Recorder::finish).transpose();
    match not_kept.map_or(finished, Err) {
        Ok(id) => applied.id = id,
        Err(reason) => applied.remarks.push(format!("This change cannot be undone: {reason}.")),
    }
    for change in &ready {
        if let Ready::Write { file, to } = change {
            file.discard_displaced(to);
        }
    }
    if let Err(error) = transaction.clean_up() {
        applied
            .remarks
            .push(format!("Some of what was deleted is still there under a hidden name: {}.", advice(&error)));
    }
    Ok(applied)
}

/// Finds beforehand what would stop the change, and notes it for the audit log. `None` if there is nothing to do.
fn make_ready<'p>(
    session: &Session<'_>,
    change: &'p Change,
    file: Option<&'p Staged>,
    undoing: Option<&Undoing<'_>>,
    applied: &mut Applied,
) -> Result<Option<Ready<'p>>, Refusal> {
    let shown_path = |to: &Destination| session.authorizer.roots().shown(&to.path());
    Ok(Some(match change {
        Change::Write(to) => {
            let Some(file) = file else { return Ok(None) };
            file.verify_stamp(to)?;
            file.hashes.iter().for_each(|hashes| session.note_change(&to.path(), LoggedAction::Write(hashes.clone())));
            Ready::Write { file, to }
        }
        Change::CreateDirectory(to) if to.exists => {
            applied.existed = true;
            return Ok(None);
        }
        Change::CreateDirectory(to) => Ready::CreateDirectory(to),
        Change::Delete { shown, tree } => {
            let stamps = TreeStamps::take(tree).map_err(failing("delete", shown))?;
            undoing.map_or(Ok(()), |undoing| undoing.expect_as_recorded(session, tree))?;
            session.note_change(&tree.place().path(), LoggedAction::Delete);
            applied.entries_below += tree.descendants();
            Ready::Delete { shown, tree, stamps }
        }
        Change::RemoveEmptyDirectory(to) => {
            session.note_change(&to.path(), LoggedAction::Delete);
            Ready::RemoveEmptyDirectory(to)
        }
        Change::Move { shown, tree, to } => {
            session.note_change(&tree.place().path(), LoggedAction::Move { to: shown_path(to) });
            applied.entries_below += tree.descendants();
            applied.moved.push((tree.place().path(), to.path()));
            Ready::Move { shown, tree, to }
        }
        Change::Copy { shown, tree, to, left_out } => {
            let copy = Temporary::new(session, to.temporary());
            Copier::new(session.control, Purpose::Copy).copy(tree, &copy.place).map_err(failing("copy", shown))?;
            session.note_change(&tree.place().path(), LoggedAction::Copy { to: shown_path(to) });
            applied.entries_below += tree.descendants();
            applied.left_out += left_out;
            Ready::Publish { staged: copy.place.clone(), kind: tree.kind(), to, _copy: Some(copy) }
        }
        Change::Restore { staged, kind, to } => {
            session.note_change(&to.path(), LoggedAction::Restore);
            Ready::Publish { staged: staged.clone(), kind: *kind, to, _copy: None }
        }
    }))
}

/// Gives the recorder back if it has something to finish, and says why the change cannot be undone if it cannot.
fn record<'j>(
    session: &Session<'_>,
    mut recorder: Recorder<'j>,
    ready: &[Ready<'_>],
    undoing: Option<&Undoing<'_>>,
    applied: &mut Applied,
) -> (Option<Recorder<'j>>, Option<NotKept>) {
    let mut plan = PlanRecorder::new(&mut recorder, session.control);
    let is_hidden = |path: &Path| undoing.is_some_and(|undoing| undoing.was_hidden(path));
    let recorded = ready.iter().try_for_each(|change| match change {
        Ready::Write { file, to } => plan.write(file, to),
        Ready::CreateDirectory(to) => plan.new_directory(to),
        Ready::Delete { tree, stamps, .. } => plan.removed_tree(tree, stamps.bytes()),
        Ready::RemoveEmptyDirectory(to) => plan.removed_directory(to.place()?),
        Ready::Move { tree, to, .. } => plan.moved(tree, to),
        Ready::Publish { staged, kind, to, .. } => plan.new_tree((staged, *kind), to, &is_hidden),
    });
    let special = plan.special_entries;
    // After a delete the journal has the only copy. An edit has no time for a second sync.
    let deletes = ready.iter().any(|change| matches!(change, Ready::Delete { .. }));
    match recorded.and_then(|()| if deletes { recorder.sync() } else { recorder.flush() }) {
        Ok(()) => {
            let entries = count(special, "FIFO, socket or device", "FIFOs, sockets or devices");
            applied.remarks.extend((special > 0).then(|| format!("An undo would not bring back {entries}.")));
            (Some(recorder), None)
        }
        Err(reason) => {
            let paths = ready.iter().map(|change| StoredPath(change.path())).collect();
            (recorder.keep_only_paths(&reason, paths).ok().map(|()| recorder), Some(reason))
        }
    }
}

impl Ready<'_> {
    fn path(&self) -> PathBuf {
        match self {
            Self::Delete { tree, .. } => tree.place().path(),
            Self::Write { to, .. } | Self::Move { to, .. } | Self::Publish { to, .. } => to.path(),
            Self::CreateDirectory(to) | Self::RemoveEmptyDirectory(to) => to.path(),
        }
    }
}

fn apply(session: &Session<'_>, transaction: &mut Transaction<'_>, change: &Ready<'_>) -> Result<(), Refusal> {
    let store = session.authorizer.store();
    match change {
        Ready::Write { file, to } => file.put_in_place(session, transaction, to),
        Ready::CreateDirectory(to) => {
            let made = transaction.make_parents(to).and_then(|place| transaction.make_directory(&place));
            made.map(drop).map_err(failing("create", &to.shown))
        }
        Ready::Delete { shown, tree, stamps } => {
            store.note_own_removal(&tree.place().path());
            remove(transaction, tree, stamps).map_err(failing("delete", shown))
        }
        Ready::RemoveEmptyDirectory(to) => {
            to.place().and_then(|place| transaction.remove_empty_directory(place)).map_err(failing("delete", &to.shown))
        }
        Ready::Move { shown, tree, to } => {
            store.note_own_removal(&tree.place().path());
            move_tree(session, transaction, tree, to).map_err(failing("move", shown))
        }
        Ready::Publish { staged, to, .. } => {
            let renamed = transaction.make_parents(to).and_then(|place| transaction.rename(staged, &place));
            renamed.map_err(failing("create", &to.shown))
        }
    }
}

fn move_tree(
    session: &Session<'_>,
    transaction: &mut Transaction<'_>,
    tree: &Node,
    to: &Destination,
) -> io::Result<()> {
    let from = tree.place();
    if Kind::from(from.metadata()?.file_type()) != tree.kind() {
        return Err(io::Error::other("something else replaced it during the call. Try again"));
    }
    let place = transaction.make_parents(to)?;
    match transaction.rename(&from, &place) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed,
    }
    let stamps = TreeStamps::take(tree)?;
    let copy = transaction.temporary(to.temporary());
    Copier::new(session.control, Purpose::Move).copy(tree, &copy)?;
    transaction.rename(&copy, &place)?;
    // The copy must outlast a power loss before the source goes.
    transaction.sync_new_directories().and_then(|()| place.sync_name())?;
    remove(transaction, tree, &stamps)
}

fn roll_back(
    session: &Session<'_>,
    transaction: &mut Transaction<'_>,
    recorder: Option<Recorder<'_>>,
    refusal: Refusal,
) -> FsError {
    let changed = transaction.roll_back();
    if changed.is_empty() {
        return refusal.into();
    }
    // An undo skips the paths that are as they were, so the record serves for the rest.
    let _ = recorder.map(Recorder::finish);
    let names: Vec<String> = changed.iter().map(|path| session.authorizer.roots().shown(path)).collect();
    FsError::Partial(format!(
        "{refusal} The call was reversed, except at these paths. A temporary name holds what was there before.\n{}",
        names.join("\n")
    ))
}
