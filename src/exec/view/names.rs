//! Makes, removes and renames entries.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_fs_ext::MetadataExt;
use fuser::INodeNo;
use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::View;
use super::lookup::EntryReply;
use crate::authz::{Allowed, LoggedAction, Operation, Refusal, Session, SystemCallError};
use crate::exec::run::Result;
use crate::policy::{Action, RULE_FILE_LIMIT};
use crate::sandbox::{Kind, Metadata, Place, Stamp};

/// A directory, and a name in it.
type At<'n> = (INodeNo, &'n OsStr);

/// Git replaces a file by removing it and making a new one. For a rule file the first step alone is refused, though
/// the two together may change only its prose. So git is told that the file is gone, and what it makes is an edit.
pub(super) struct PutOffRemoval {
    process: u32,
    /// Reported if git makes no new file.
    pub refusal: Refusal,
}

fn needs_rule_change(error: &SystemCallError) -> Option<&Refusal> {
    match error {
        SystemCallError::Refused(refusal @ Refusal::Denied(denial)) if denial.ruling.action == Action::ChangeRules => {
            Some(refusal)
        }
        _ => None,
    }
}

#[expect(clippy::disallowed_methods, reason = "it is a file of the kernel")]
pub(super) fn name_of_process(process: u32) -> Option<String> {
    std::fs::read_to_string(format!("/proc/{process}/comm")).ok()
}

impl View {
    /// Makes a directory, a link, a FIFO or a socket.
    pub(super) fn make(
        &self,
        session: &Session<'_>,
        (parent, name): At<'_>,
        operation: Operation<'_>,
        make: impl FnOnce(&Place) -> io::Result<()>,
    ) -> Result<EntryReply> {
        let (path, is_link) =
            (self.watched_path(session, parent)?.join(name), matches!(operation, Operation::CreateLink(_)));
        let permit = if is_link {
            session.authorize_change([(path, operation)])
        } else {
            session.authorize_in_place([(path, operation)])
        }?;
        let [allowed] = &permit.paths[..] else { return Err(Errno::IO.into()) };
        if allowed.metadata.is_some() {
            return Err(Errno::EXIST.into());
        }
        let read_at = self.read_at();
        let made = self.change(session, allowed, LoggedAction::Create, false, make)?.ok_or(Errno::NOENT)?;
        self.note_made(allowed, &made);
        if is_link {
            self.run.note_relink();
        }
        Ok(self.give_out(parent, name, &made, Some(read_at)))
    }

    pub(super) fn note_made(&self, allowed: &Allowed, made: &Metadata) {
        self.run.command().inspect(|command| command.note_made(made));
        if allowed.is_judged_by_content {
            self.run.authorizer.store().note_own_write(Stamp::of(made));
        }
    }

    /// Logs, records and makes a change to one path. Gives what is there afterwards.
    pub(super) fn change(
        &self,
        session: &Session<'_>,
        allowed: &Allowed,
        action: LoggedAction,
        is_being_written: bool,
        change: impl FnOnce(&Place) -> io::Result<()>,
    ) -> Result<Option<Metadata>> {
        let is_removal = matches!(action, LoggedAction::Delete);
        session.note_change(&allowed.path, action);
        session.log_change()?;
        self.run.record.lock().before(session, allowed, is_being_written);
        let changed = change(&allowed.place);
        let now = if is_removal && changed.is_ok() { None } else { allowed.place.metadata().ok() };
        self.run.record.lock().after(&allowed.path, now.as_ref());
        Ok(changed.map(|()| now)?)
    }

    /// Whether the command has the entry open for writing. The record then learns its last state only later.
    fn is_being_written(&self, found: Option<&Metadata>) -> bool {
        let mut nodes = self.nodes.lock();
        let number = found.map(|found| nodes.number_of(found));
        number.and_then(|number| nodes.get(number)).is_some_and(|node| node.handles.iter().any(|it| it.is_writable))
    }

    pub(super) fn remove(&self, session: &Session<'_>, at: At<'_>, kind: Kind, process: u32) -> Result<()> {
        if self.remove_mount_point(at.0, at.1) {
            return Ok(());
        }
        let removed = self.remove_name(session, at, kind, false);
        let Some(refusal) = removed.as_ref().err().and_then(needs_rule_change) else { return removed };
        let path = self.path_of(at.0)?.join(at.1);
        let is_editable = session.authorize_in_place([(path.clone(), Operation::Modify)]).is_ok_and(|permit| {
            permit.paths.iter().all(|it| it.is_judged_by_content && it.metadata.as_ref().is_some_and(Metadata::is_file))
        });
        if !is_editable || name_of_process(process).as_deref() != Some("git\n") {
            return removed;
        }
        self.replaced_by_git.lock().insert(path, PutOffRemoval { process, refusal: refusal.clone() });
        self.nodes.lock().remove_name(at.0, at.1);
        Ok(())
    }

    pub(super) fn remove_name(
        &self,
        session: &Session<'_>,
        (parent, name): At<'_>,
        kind: Kind,
        is_own_file: bool,
    ) -> Result<()> {
        let unlink = || Ok::<_, SystemCallError>([(self.path_of(parent)?.join(name), Operation::Unlink)]);
        // No rule depends on a plain file, so its removal need not wait for the change lock.
        let is_plain = |it: &Allowed| !it.is_judged_by_content && it.metadata.as_ref().is_some_and(Metadata::is_file);
        let permit = match (kind == Kind::File).then(|| session.authorize_in_place(unlink()?)).transpose()? {
            Some(permit) if permit.paths.iter().all(is_plain) => permit,
            _ => session.authorize_change(unlink()?)?,
        };
        let [allowed] = &permit.paths[..] else { return Err(Errno::IO.into()) };
        let is_being_written = is_own_file || self.is_being_written(allowed.metadata.as_ref());
        self.before_taking_away(allowed);
        self.change(session, allowed, LoggedAction::Delete, is_being_written, |place| place.remove(kind))?;
        self.note_unlinked((parent, name), allowed);
        Ok(())
    }

    /// Otherwise the rules would wait for the file to come back, as it does when an editor saves.
    fn before_taking_away(&self, allowed: &Allowed) {
        if allowed.is_judged_by_content || allowed.metadata.as_ref().is_some_and(Metadata::is_dir) {
            self.run.authorizer.store().note_own_removal(&allowed.path);
        }
    }

    fn note_unlinked(&self, (parent, name): At<'_>, allowed: &Allowed) {
        let Some(old) = &allowed.metadata else { return };
        self.nodes.lock().unlink(parent, name, old);
        if old.is_dir() || old.nlink() == 1 {
            self.run.command().inspect(|command| command.note_gone(old));
        } else {
            // An open handle must not go on writing to a file that is left with a name that is not known here.
            self.run.note_relink();
        }
    }

    /// Fails with `NOENT` for the git that is to take the path for gone.
    pub(super) fn is_being_replaced_by_git(&self, session: &Session<'_>, path: &Path, process: u32) -> Result<bool> {
        let mut removals = self.replaced_by_git.lock();
        match removals.get(path).map(|removal| removal.process) {
            Some(git) if git == process => Err(Errno::NOENT.into()),
            Some(git) if name_of_process(git).is_none() => {
                removals.remove(path).inspect(|removal| self.run.reporter.report(session, &removal.refusal));
                Ok(false)
            }
            git => Ok(git.is_some()),
        }
    }

    pub(super) fn take_put_off_removal(&self, path: &Path, process: u32) -> bool {
        let mut removals = self.replaced_by_git.lock();
        removals.get(path).is_some_and(|removal| removal.process == process) && removals.remove(path).is_some()
    }

    pub(super) fn hard_link(
        &self,
        session: &Session<'_>,
        number: INodeNo,
        (parent, name): At<'_>,
    ) -> Result<EntryReply> {
        let to = session.target_at(self.watched_path(session, parent)?.join(name));
        let permit = session.authorize_change([(self.entry_of(session, number)?.path(), Operation::HardLink(to))])?;
        let [from, to] = &permit.paths[..] else { return Err(Errno::IO.into()) };
        // Its content could then be changed under a name that is not judged so. Programs fall back on a copy.
        if from.is_judged_by_content || to.is_judged_by_content {
            return Err(Errno::PERM.into());
        }
        let (action, read_at) =
            (LoggedAction::Link { to: session.authorizer.roots().shown(&from.path) }, self.read_at());
        let made = self.change(session, to, action, false, |to| from.place.hard_link(to))?.ok_or(Errno::NOENT)?;
        self.note_own_attributes(number, from.metadata.as_ref(), &made);
        self.run.note_relink();
        Ok(self.give_out(parent, name, &made, Some(read_at)))
    }

    /// The request must run alone.
    pub(super) fn rename(&self, session: &Session<'_>, from: At<'_>, to: At<'_>, flags: RenameFlags) -> Result<()> {
        let is_exchange = flags.contains(RenameFlags::EXCHANGE);
        let paths = [self.watched_path(session, from.0)?.join(from.1), self.watched_path(session, to.0)?.join(to.1)];
        let numbers = [from, to].map(|(parent, name)| self.nodes.lock().child(parent, name));
        for number in numbers.iter().take(1 + usize::from(is_exchange)).flatten() {
            self.store_held_of(session, *number)?;
        }
        let towards = |from: &PathBuf, to: &PathBuf| {
            (from.clone(), Operation::Rename { to: session.target_at(to.clone()), is_exchange })
        };
        let back = is_exchange.then(|| towards(&paths[1], &paths[0]));
        let permit = match session.authorize_change(std::iter::once(towards(&paths[0], &paths[1])).chain(back)) {
            // As on a filesystem that has no exchange. Programs then rename one way, which may well be allowed.
            Err(SystemCallError::Refused(_)) if is_exchange => return Err(Errno::INVAL.into()),
            Err(error)
                if flags.is_empty() && needs_rule_change(&error).is_some() && have_same_bytes(session, &paths) =>
            {
                // Git rewrites its configuration like this even when nothing in it changes, as to delete a branch.
                self.remove_name(session, from, Kind::File, false)?;
                self.nodes.lock().remove_name(to.0, to.1);
                return Ok(());
            }
            judged => judged?,
        };
        let (pairs, _) = permit.paths.as_chunks::<2>();
        let Some([source, destination]) = pairs.first() else { return Err(Errno::IO.into()) };
        let has_other_names = |it: &Allowed| it.metadata.as_ref().is_some_and(|it| it.is_file() && it.nlink() > 1);
        if pairs.iter().any(|[from, to]| to.is_judged_by_content && has_other_names(from)) {
            // As for a hard link. `mv` then copies it.
            return Err(Errno::XDEV.into());
        }
        // The rename would fail anyway, but by then the journal would have recorded the paths below as absent.
        if !is_exchange
            && destination.metadata.as_ref().is_some_and(Metadata::is_dir)
            && destination.place.has_entries()
        {
            return Err(Errno::NOTEMPTY.into());
        }
        let mut below = Vec::new();
        for (tree, [_, to]) in permit.trees.iter().zip(pairs) {
            session.add_moved_entries(tree, (&to.path, to.is_ignored_or_on_request), &mut below);
        }
        session
            .note_change(&source.path, LoggedAction::Move { to: session.authorizer.roots().shown(&destination.path) });
        session.log_change()?;
        self.record_rename(session, &pairs.iter().chain(&below).collect::<Vec<_>>(), || {
            pairs.iter().for_each(|[from, _]| self.before_taking_away(from));
            source.place.rename_with(&destination.place, flags)
        })?;

        if !is_exchange {
            self.note_unlinked(to, destination);
        }
        let mut nodes = self.nodes.lock();
        [from, to].into_iter().for_each(|(parent, name)| _ = nodes.remove_name(parent, name));
        let arrivals = numbers.into_iter().zip([to, from]).zip(pairs);
        arrivals.clone().for_each(|((number, at), _)| number.into_iter().for_each(|it| nodes.add_name(at.0, at.1, it)));
        drop(nodes);
        for ((number, _), [from, to]) in arrivals {
            let Ok(now) = to.place.metadata() else { continue };
            number.into_iter().for_each(|number| self.note_own_attributes(number, from.metadata.as_ref(), &now));
            if to.is_judged_by_content {
                self.run.authorizer.store().note_own_write(Stamp::of(&now));
            }
        }
        self.run.note_relink();
        Ok(())
    }

    /// `moved` has each entry as it is, and as it will be.
    fn record_rename(
        &self,
        session: &Session<'_>,
        moved: &[&[Allowed; 2]],
        rename: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        // Sources first: in an exchange a path is both, and only its entry as a source has its old state.
        let touched = || moved.iter().map(|[from, _]| from).chain(moved.iter().map(|[_, to]| to));
        for allowed in touched() {
            let is_being_written = self.is_being_written(allowed.metadata.as_ref());
            self.run.record.lock().before(session, allowed, is_being_written);
        }
        let (renamed, mut record) = (rename(), self.run.record.lock());
        if renamed.is_ok() {
            moved.iter().for_each(|[from, _]| record.after(&from.path, None));
            moved.iter().for_each(|[from, to]| record.after(&to.path, from.metadata.as_ref()));
        } else {
            touched().rev().for_each(|allowed| record.after(&allowed.path, allowed.metadata.as_ref()));
        }
        renamed
    }

    /// The request must run alone.
    pub(super) fn store_held_of(&self, session: &Session<'_>, number: INodeNo) -> Result<()> {
        let writer =
            self.nodes.lock().get(number).and_then(|node| node.handles.iter().find(|it| it.is_writable).cloned());
        writer.map_or(Ok(()), |handle| self.store_held(session, &handle, &mut handle.shared.writing.lock()))
    }
}

fn have_same_bytes(session: &Session<'_>, paths: &[PathBuf; 2]) -> bool {
    let read = |path: &PathBuf| {
        let (file, mut bytes) =
            (session.open_to_read(path.clone()).ok().filter(|it| it.path() == *path)?.open().ok()?, Vec::new());
        file.take(RULE_FILE_LIMIT as u64)
            .read_to_end(&mut bytes)
            .ok()
            .filter(|size| *size < RULE_FILE_LIMIT)
            .map(|_| bytes)
    };
    read(&paths[0]).is_some_and(|bytes| read(&paths[1]) == Some(bytes))
}
