//! Finds names, and says for how long the kernel may remember the answer.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use cap_fs_ext::MetadataExt;
use fuser::{FileAttr, Generation, INodeNo};
use rustix::io::Errno;

use super::View;
use super::nodes::{Nodes, Watch};
use crate::authz::{Outcome, Permitted, Refusal, Session, SystemCallError, may};
use crate::exec::run::Result;
use crate::sandbox::{Interest, Metadata};

/// How long the kernel may cache an entry that change events will invalidate.
const LASTING: Duration = Duration::from_secs(3600);
/// A change through another name of a file may cause no event here.
const WITH_HARD_LINKS: Duration = Duration::from_secs(1);

/// A name as the kernel gets it.
pub(super) struct EntryReply {
    pub attributes: FileAttr,
    pub generation: Generation,
    pub name_lasts: Duration,
    pub attributes_last: Duration,
}

/// Taken before the disk is read.
#[derive(Clone, Copy)]
pub(super) struct ReadAt {
    batches: u64,
}

impl View {
    pub(super) fn read_at(&self) -> ReadAt {
        ReadAt { batches: self.nodes.lock().batches }
    }

    pub(super) fn lookup(
        &self,
        session: &Session<'_>,
        parent: INodeNo,
        name: &OsStr,
        process: u32,
    ) -> Result<EntryReply> {
        let path = self.watched_path(session, parent)?.join(name);
        let is_replaced = self.is_being_replaced_by_git(session, &path, process)?;
        let read_at = self.read_at();
        let entry = visible(session, path)?;
        let may_be_cached = session.may_read(&entry) && !is_replaced;
        Ok(self.give_out(parent, name, &entry.metadata()?, may_be_cached.then_some(read_at)))
    }

    /// Without `read_at`, the kernel may not remember it.
    pub(super) fn give_out(
        &self,
        parent: INodeNo,
        name: &OsStr,
        found: &Metadata,
        read_at: Option<ReadAt>,
    ) -> EntryReply {
        let mut nodes = self.nodes.lock();
        let (number, generation) = nodes.give_out(parent, name, found);
        let may_last = read_at.is_some_and(|it| it.batches == nodes.batches)
            && nodes.get(parent).is_some_and(|it| it.is_watched());
        let held = nodes.get(number).and_then(|node| node.handles.first().cloned());
        let attributes_last =
            read_at.map_or(Duration::ZERO, |read_at| attributes_last(&mut nodes, number, found, read_at));
        self.wake_if_too_large(nodes.all().len());
        drop(nodes);
        EntryReply {
            attributes: self.attributes(number, found, held.as_deref()),
            generation,
            name_lasts: if may_last { LASTING } else { Duration::ZERO },
            attributes_last,
        }
    }

    /// The path of a directory. From now on changes in it cause events, if they can.
    pub(super) fn watched_path(&self, session: &Session<'_>, directory: INodeNo) -> Result<PathBuf> {
        let path = self.path_of(directory)?;
        if self.nodes.lock().directory(directory).is_some_and(|it| it.watch == Watch::NotTried) {
            self.run.rule_sources.add(self.entry_of(session, directory)?.rule_sources(session));
            self.watch(&mut self.nodes.lock(), directory);
        }
        Ok(path)
    }

    /// Says whether the watch is a new one.
    pub(super) fn watch(&self, nodes: &mut Nodes, number: INodeNo) -> bool {
        let watcher = self.run.authorizer.watcher();
        let id = watcher.zip(nodes.path(number)).and_then(|(watcher, path)| watcher.watch(&path, Interest::Entries));
        let (Some(directory), new) = (nodes.directory(number), id.map_or(Watch::Impossible, Watch::Active)) else {
            return false;
        };
        let old = std::mem::replace(&mut directory.watch, new);
        if let Watch::Active(old) = old {
            nodes.by_watch.remove(&old);
        }
        nodes.by_watch.extend(id.map(|id| (id, number)));
        old != new
    }

    /// What a node's first true name leads to.
    pub(super) fn entry_of(&self, session: &Session<'_>, number: INodeNo) -> Result<Permitted<may::List>> {
        let paths = self.nodes.lock().paths(number);
        for path in paths {
            match visible(session, path) {
                Ok(entry) if self.is_node(number, &entry.metadata()?) => return Ok(entry),
                Err(error) if !is_gone(&error) => return Err(error),
                _ => {}
            }
        }
        Err(Errno::STALE.into())
    }

    pub(super) fn is_node(&self, number: INodeNo, found: &Metadata) -> bool {
        let mut nodes = self.nodes.lock();
        nodes.number_of(found) == number && nodes.get(number).is_some_and(|node| node.kind == found.file_type().into())
    }
}

pub(super) fn attributes_last(nodes: &mut Nodes, number: INodeNo, found: &Metadata, read_at: ReadAt) -> Duration {
    // What changes a directory's times is an event in it, and what changes a file's is one in its directory.
    let watched =
        if found.is_dir() { Some(number) } else { nodes.get(number).and_then(|it| Some(it.names.first()?.0)) };
    match watched.and_then(|number| nodes.get(number)).is_some_and(|it| it.is_watched())
        && read_at.batches == nodes.batches
    {
        true if found.is_dir() || found.nlink() == 1 => LASTING,
        true => WITH_HARD_LINKS,
        false => Duration::ZERO,
    }
}

pub(super) fn is_gone(error: &SystemCallError) -> bool {
    use std::io::ErrorKind::{NotFound, StaleNetworkFileHandle};
    matches!(error, SystemCallError::Io(error) if matches!(error.kind(), NotFound | StaleNetworkFileHandle))
}

/// What the rules hide is missing. What a mistake in them hides is refused, or git would take it for deleted.
fn visible(session: &Session<'_>, path: PathBuf) -> Result<Permitted<may::List>> {
    match session.look_up(path) {
        Err(SystemCallError::Refused(Refusal::Denied(denial))) if !denial.ruling.is_by_mistake() => {
            session.finish(Outcome::Denied);
            Err(Errno::NOENT.into())
        }
        found => found,
    }
}
