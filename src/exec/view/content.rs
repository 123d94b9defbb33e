//! Reads and writes open files. A file that is open is judged again when the rules or its names have changed.

use std::fs::File;
use std::io::{self, IoSlice};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use cap_fs_ext::MetadataExt;
use fuser::INodeNo;
use rustix::io::{Errno, ReadWriteFlags};

use super::View;
use super::lookup::is_gone;
use super::open::Handle;
use crate::authz::{Allowed, Expects, LoggedAction, Operation, Session};
use crate::exec::run::{Result, RulesVersion};
use crate::sandbox::{Metadata, Stamp};

/// The state of a file while any handle may write to it.
#[derive(Default)]
pub(super) struct Writing {
    pub writers: usize,
    /// By which rules it may be written. `None` until it is, when its old state goes to the journal.
    judged_at: Option<RulesVersion>,
    /// New content is held aside.
    is_judged_by_content: bool,
    /// The command has just made it, so writing it needs `create` and not `edit`.
    pub is_new: bool,
    /// As the command last left it.
    pub last_own: Option<Metadata>,
    /// The names that it had when it was last judged.
    paths: Vec<PathBuf>,
}

/// Where a change lies in its file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WriteRange {
    AtTheEnd,
    /// It gives the file at least this size.
    UpTo(u64),
}

impl Writing {
    pub fn begin_creating(&mut self, file: &Allowed, metadata: Metadata, rules: RulesVersion) {
        let (writers, is_judged_by_content) = (self.writers, file.is_judged_by_content);
        let (last_own, paths) = (Some(metadata), vec![file.path.clone()]);
        *self = Self { writers, judged_at: Some(rules), is_judged_by_content, is_new: true, last_own, paths };
    }

    pub fn has_begun(&self) -> bool {
        self.judged_at.is_some()
    }
}

impl View {
    /// Gives the file to read from, which is the held content if there is any.
    pub(super) fn with_content<T>(&self, handle: &Handle, read: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        let held = handle.shared.held.lock().clone();
        read(held.as_ref().map_or(&handle.file, |held| &held.content))
    }

    pub(super) fn check_reads(&self, session: &Session<'_>, handle: &Handle) -> Result<()> {
        let rules = Some(self.run.rules_version(session));
        if *handle.read_judged_at.lock() != rules {
            self.judge_reads(session, handle.node)?;
            *handle.read_judged_at.lock() = rules;
        }
        Ok(())
    }

    /// Fills as much of `buffer` as the file has.
    pub(super) fn read(&self, handle: &Handle, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.with_content(handle, |file| {
            let mut filled = 0;
            while let Some(rest) = buffer.get_mut(filled..).filter(|rest| !rest.is_empty()) {
                match file.read_at(rest, offset + filled as u64)? {
                    0 => break,
                    read => filled += read,
                }
            }
            Ok(filled)
        })
    }

    /// Each name must allow it. Empty if the file has none left.
    pub(super) fn judge_writes(&self, session: &Session<'_>, number: INodeNo, is_new: bool) -> Result<Vec<Allowed>> {
        let (paths, mut all) = (self.nodes.lock().paths(number), Vec::new());
        for path in paths {
            let operation =
                if is_new { Operation::Write { expects: Expects::Nothing, content: None } } else { Operation::Modify };
            match session.authorize_in_place([(path, operation)]) {
                Ok(permit) => all.extend(permit.paths),
                Err(error) if !is_gone(&error) => return Err(error),
                Err(_) => {}
            }
        }
        all.retain(|allowed| allowed.metadata.as_ref().is_some_and(|found| self.is_node(number, found)));
        Ok(all)
    }

    pub(super) fn begin_writing(
        &self,
        session: &Session<'_>,
        writing: &mut Writing,
        names: &[Allowed],
        rules: RulesVersion,
    ) -> Result<()> {
        if !writing.has_begun() && !names.is_empty() {
            names.iter().for_each(|name| session.note_change(&name.path, LoggedAction::Modify));
            session.log_change()?;
        }
        names.iter().for_each(|name| self.run.record.lock().before(session, name, writing.has_begun()));
        writing.is_judged_by_content = names.iter().any(|name| name.is_judged_by_content);
        writing.judged_at = Some(rules);
        if !names.is_empty() {
            writing.paths = names.iter().map(|name| name.path.clone()).collect();
        }
        Ok(())
    }

    /// Runs `change` on the file, or on its held content.
    pub(super) fn change_content<T>(
        &self,
        session: &Session<'_>,
        handle: &Handle,
        extent: WriteRange,
        change: impl FnOnce(&File) -> io::Result<T>,
    ) -> Result<T> {
        let (mut writing, rules) = (handle.shared.writing.lock(), self.run.rules_version(session));
        if writing.judged_at != Some(rules) {
            let names = self.judge_writes(session, handle.node, writing.is_new)?;
            // It has a name that is not known here, and so not judged.
            if names.is_empty() && Metadata::from_file(&handle.file)?.nlink() > 0 {
                return Err(Errno::STALE.into());
            }
            self.begin_writing(session, &mut writing, &names, rules)?;
        }
        if writing.is_judged_by_content || handle.has_held_content() {
            return self.change_held(handle, extent, change);
        }
        Ok(self.change_real_file(handle, &mut writing, change)?)
    }

    pub(super) fn truncate_at_open(&self, handle: &Handle, writing: &mut Writing) -> Result<()> {
        if writing.is_judged_by_content || handle.has_held_content() {
            return self.hold_empty(handle);
        }
        Ok(self.change_real_file(handle, writing, |file| file.set_len(0))?)
    }

    /// Looks at the file before and after, to tell this change from those of other programs.
    pub(super) fn change_real_file<T>(
        &self,
        handle: &Handle,
        writing: &mut Writing,
        change: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        let before = Metadata::from_file(&handle.file)?;
        let content_of = |found: &Metadata| Stamp::of(found).of_content();
        if writing.last_own.as_ref().is_some_and(|own| content_of(own) != content_of(&before)) {
            self.note_shared(handle);
        }
        let result = change(&handle.file);
        let after = Metadata::from_file(&handle.file)?;
        if let Some(node) = self.nodes.lock().get(handle.node) {
            node.observe_between_writes(&before);
            (node.stamp, node.has_trusted_stamp) = (Stamp::of(&after), false);
        }
        writing.last_own = Some(after);
        self.run.record.lock().note_alive();
        result
    }

    /// Someone else has changed a file that the command is writing.
    pub(super) fn note_shared(&self, handle: &Handle) {
        let paths = self.nodes.lock().paths(handle.node);
        paths.iter().for_each(|path| self.run.record.lock().note_shared(path));
    }

    pub(super) fn write(
        &self,
        session: &Session<'_>,
        handle: &Handle,
        offset: Option<u64>,
        data: &[u8],
    ) -> Result<usize> {
        let extent = offset.map_or(WriteRange::AtTheEnd, |offset| WriteRange::UpTo(offset + data.len() as u64));
        self.change_content(session, handle, extent, |file| match offset {
            Some(offset) => file.write_all_at(data, offset).map(|()| data.len()),
            // The end is where the real file has it, also if another program has just appended.
            None => Ok(rustix::io::pwritev2(file, &[IoSlice::new(data)], 0, ReadWriteFlags::APPEND)?),
        })
    }

    /// Called when the last writer closes the file.
    pub(super) fn end_writing(&self, session: &Session<'_>, handle: &Handle, writing: &mut Writing) -> Result<()> {
        let stored = self.store_held(session, handle, writing);
        if stored.is_err() {
            self.discard_held(session, handle, writing);
        }
        if writing.has_begun() {
            let now = writing.last_own.take().or_else(|| Metadata::from_file(&handle.file).ok());
            let paths = self.nodes.lock().paths(handle.node);
            paths.iter().for_each(|path| self.run.record.lock().after(path, now.as_ref()));
            writing.paths.iter().for_each(|path| self.run.record.lock().after_losing(path, now.as_ref()));
        }
        *writing = Writing { writers: writing.writers, ..Writing::default() };
        stored
    }
}
