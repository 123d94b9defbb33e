//! Tidies up after Palisade processes that died: reverses the change that one was applying, unless all its steps stood,
//! and removes its temporary files.
//!
//! It holds the change lock, reads only the logs of dead processes, and acts only inside the writable roots, whatever a
//! log says. It can be killed at any point and run again.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::command_record::finish_interrupted;
use super::reverse::reverse;
use super::temporary::remove_temporary;
use crate::authz::Authorizer;
use crate::control::Control;
use crate::journal::{DeadRun, Step, StoredPath};
use crate::printable;
use crate::sandbox::{Access, Place, Root, Roots, Stamp, is_temporary_name};

/// Gives what a person should be told. With nothing to recover, it lists one directory and takes no change lock.
pub fn recover(authorizer: &Authorizer) -> Vec<String> {
    let (run_log, mut notes) = (&authorizer.journal.run_log, Vec::new());
    for name in run_log.names().unwrap_or_default() {
        if let Err(error) = recover_run(authorizer, &name, &mut notes) {
            notes.push(format!("cannot recover from the crash of run {}: {error}", printable::name(&name)));
            run_log.remove_if_expired(&name);
        }
    }
    let _ = authorizer.journal.remove_expired();
    notes
}

fn recover_run(authorizer: &Authorizer, name: &OsString, notes: &mut Vec<String>) -> io::Result<()> {
    let (journal, roots) = (&authorizer.journal, authorizer.roots());
    let is_served = |path: &StoredPath| root_of(roots, path).is_some();
    let Some(run) = journal.run_log.read_if_dead(name)? else { return Ok(()) };
    if let Some(record) = run.command {
        return finish_interrupted(journal, record).and_then(|()| run.remove());
    }
    // A change is reversed whole, so it waits for a process that serves all of it.
    let can_reverse =
        run.open_steps.iter().all(|step| step.try_map(|it| is_served(it).then_some(()).ok_or(())).is_ok());
    let serves_some = !run.open_steps.is_empty() || run.temporaries.is_empty() || run.temporaries.iter().any(is_served);
    if !(can_reverse && serves_some) {
        journal.run_log.remove_if_expired(name);
        return Ok(());
    }
    if run.open_steps.is_empty() && run.temporaries.is_empty() && run.change.is_none() {
        return run.remove();
    }
    let _lock = authorizer.lock_changes(&Control::default()).map_err(io::Error::other)?;
    // Another process may have recovered it while this one waited.
    let Some(run) = journal.run_log.read_if_dead(name)? else { return Ok(()) };
    let stands = run.is_applied || !reverse_steps(roots, &run, notes)?;
    match run.change {
        Some(id) if stands => journal.finish_abandoned(id).unwrap_or_else(|_| journal.remove_abandoned(id)),
        Some(id) => journal.remove_abandoned(id),
        None => {}
    }
    for temporary in run.temporaries.iter().filter(|path| is_served(path)) {
        unless_gone(place_of(roots, temporary).and_then(|place| remove_temporary(&place)))?;
    }
    if run.temporaries.iter().all(is_served) { run.remove() } else { Ok(()) }
}

/// Says whether all were reversed.
fn reverse_steps(roots: &Roots, run: &DeadRun<'_>, notes: &mut Vec<String>) -> io::Result<bool> {
    let (mut reversed, mut left) = (0, 0);
    for logged in run.open_steps.iter().rev() {
        let Some(step) = unless_gone(logged.try_map(|path| place_of(roots, path)))? else {
            // Any other step may be in a directory that the change was to make, or that an earlier recovery removed.
            if let Some(path) = set_aside_by(logged) {
                left += 1;
                notes.push(format!(
                    "the directory of {} has gone since a crash, so the change stays half done",
                    roots.shown(path)
                ));
            }
            continue;
        };
        if !has_happened(&step)? {
            continue;
        }
        if reverse(&step)? {
            reversed += 1;
        } else {
            left += 1;
            let path = match &step {
                Step::Rename { from, to, .. } if to.is_temporary() => from.path(),
                other => other.path().path(),
            };
            notes.push(format!("{} was changed after a crash, and stays as it is", roots.shown(&path)));
        }
    }
    notes.extend((reversed > 0).then(|| "reversed a change that a crash had left unfinished".into()));
    Ok(left == 0)
}

/// The path whose old content a step moves to a temporary name.
fn set_aside_by(step: &Step<StoredPath>) -> Option<&Path> {
    match step {
        Step::Replace { path, .. } | Step::Overwrite { path, .. } => Some(path),
        Step::Rename { from, to, .. } if is_temporary(to) => Some(from),
        _ => None,
    }
}

fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|it| is_temporary_name(it.as_encoded_bytes()))
}

/// False too if an earlier recovery has reversed it.
fn has_happened(step: &Step<Place>) -> io::Result<bool> {
    let inode_at = |place: &Place| io::Result::Ok(place.metadata_if_present()?.map(|it| Stamp::of(&it).inode()));
    Ok(match step {
        Step::MakeDirectory { .. } | Step::RemoveDirectory { .. } => true,
        // Nothing else takes a temporary name, so there the inode is not needed.
        Step::Rename { to, .. } if to.is_temporary() => inode_at(to)?.is_some(),
        Step::Rename { to, inode, .. } => inode_at(to)? == Some(*inode),
        Step::Replace { path, old, old_inode, new_inode, .. } => {
            inode_at(old)?.is_some_and(|found| found != *new_inode) && inode_at(path)? != Some(*old_inode)
        }
        Step::Overwrite { path, old, new } => {
            inode_at(path)?.is_some() && inode_at(old)?.is_some() && inode_at(new)?.is_some()
        }
    })
}

/// The writable root in which a change may have touched `path`. A single served file has its temporary files beside it.
fn root_of<'r>(roots: &'r Roots, path: &Path) -> Option<&'r Root> {
    let holds = |root: &&Root| root.contains(path) || (is_temporary(path) && path.parent() == Some(root.dir()));
    let is_read_only = roots.iter().any(|root| root.access == Access::ReadOnly && root.contains(path));
    roots.iter().filter(holds).find(|root| root.access == Access::ByFlags && !is_read_only && path != root.dir())
}

fn place_of(roots: &Roots, path: &Path) -> io::Result<Place> {
    let root = root_of(roots, path).ok_or_else(|| io::Error::other("it is outside the served directories"))?;
    Place::below(root.dir(), path)
}

/// `None` if a directory on the way is no longer there.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
