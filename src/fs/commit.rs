//! The one commit point. Every change to a served directory is authorized, checked, logged and applied here, in that
//! order, and touches only the entries that were judged.

use std::io;
use std::path::PathBuf;

use super::copy::{Copier, Purpose};
use super::write::Staged;
use super::{FsError, failing};
use crate::authz::{Change, Destination, Node, Operation, Plan, Refusal, Session, Target};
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
}

/// Applies `operations`, and puts each of `files` in its place.
pub fn commit(
    session: &Session<'_>,
    operations: Vec<(Target, Operation<'_>)>,
    files: &[Staged],
) -> Result<Applied, FsError> {
    let permit = session.authorize(&Plan::to_apply(files.iter().map(Staged::operation).chain(operations)))?;
    let with_files = || permit.changes.iter().zip(files.iter().map(Some).chain(std::iter::repeat(None)));
    with_files().try_for_each(|(change, file)| check(session, change, file))?;
    session.log_change()?;
    let mut applied = Applied { newly_hidden: permit.newly_hidden, ..Applied::default() };
    for (done, (change, file)) in with_files().enumerate() {
        apply(session, change, file, &mut applied).map_err(|error| match files.get(..done) {
            None | Some([]) => error,
            Some(changed) => {
                let names: Vec<&str> = changed.iter().map(Staged::shown).collect();
                let number = count(done, "file was", "files were");
                FsError::Partial(format!(
                    "{error} Before it, {number} changed, and none after it:\n{}",
                    names.join("\n")
                ))
            }
        })?;
    }
    Ok(applied)
}

/// Finds beforehand what would stop the plan half way.
fn check(session: &Session<'_>, change: &Change, file: Option<&Staged>) -> Result<(), Refusal> {
    match (change, file) {
        (Change::Write(to), Some(file)) => file.verify(to).map(|()| file.note_for_log(session, to)),
        (Change::Delete { shown, tree }, _) => check_removal(tree).map_err(failing("delete", shown)),
        _ => Ok(()),
    }
}

fn apply(session: &Session<'_>, change: &Change, file: Option<&Staged>, applied: &mut Applied) -> Result<(), FsError> {
    let store = session.authorizer.store();
    match change {
        Change::Write(to) => file.map_or(Ok(()), |file| file.put_in_place(session, to))?,
        Change::CreateDirectory(to) if to.exists => applied.existed = true,
        Change::CreateDirectory(to) => {
            to.create(|place| place.create_directory().map(drop)).map_err(failing("create", &to.shown))?;
        }
        Change::Delete { shown, tree } => {
            store.note_own_removal(&tree.place().path());
            delete(shown, tree)?;
            applied.entries_below += tree.descendants();
        }
        Change::Move { shown, tree, to } => {
            store.note_own_removal(&tree.place().path());
            rename(session, shown, tree, to)?;
            applied.entries_below += tree.descendants();
            applied.moved.push((tree.place().path(), to.path()));
        }
        Change::Copy { shown, tree, to, left_out } => {
            Copier::new(session.control, Purpose::Copy).copy(tree, to).map_err(failing("copy", shown))?;
            applied.entries_below += tree.descendants();
            applied.left_out += left_out;
        }
    }
    Ok(())
}

fn check_removal(node: &Node) -> io::Result<()> {
    node.place().check_removal()?;
    // One entry speaks for all in its directory.
    let filled = node.children.iter().skip(1).filter(|child| !child.children.is_empty());
    node.children.first().into_iter().chain(filled).try_for_each(check_removal)
}

fn delete(shown: &str, tree: &Node) -> Result<(), FsError> {
    let mut removed = 0;
    remove(tree, &|_| Ok(()), &mut removed).map_err(failing("delete", shown)).map_err(|refusal| match removed {
        0 => refusal.into(),
        _ => FsError::Partial(format!(
            "{refusal} Before that, {} in it had been deleted.",
            count(removed, "entry", "entries")
        )),
    })
}

fn remove(node: &Node, check: &dyn Fn(&Node) -> io::Result<()>, removed: &mut usize) -> io::Result<()> {
    node.children.iter().try_for_each(|child| remove(child, check, removed))?;
    check(node)?;
    node.place().remove(node.kind())?;
    *removed += 1;
    Ok(())
}

fn rename(session: &Session<'_>, shown: &str, tree: &Node, to: &Destination) -> Result<(), FsError> {
    let (failed, from) = (failing("move", shown), tree.place());
    if Kind::from(from.metadata().map_err(&failed)?.file_type()) != tree.kind() {
        return Err(failed(io::Error::other("something else replaced it during the call. Try again")).into());
    }
    match to.create(|place| from.rename_new(tree.kind(), place)) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return Ok(renamed.map(drop).map_err(failed)?),
    }
    check_removal(tree).map_err(&failed)?;
    let copier = Copier::new(session.control, Purpose::Move);
    let new_places = copier.copy(tree, to).map_err(&failed)?;
    let synced = new_places.iter().try_for_each(Place::sync_name);
    synced.and_then(|()| remove(tree, &|node| copier.expect_unchanged(node), &mut 0)).map_err(|error| {
        FsError::Partial(format!(
            "{} The copy at {} is whole, but the source is not all removed.",
            failed(error),
            to.shown
        ))
    })
}
