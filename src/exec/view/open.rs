//! Opens, creates and closes files.

use std::ffi::OsStr;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cap_fs_ext::MetadataExt;
use fuser::{FopenFlags, INodeNo};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::View;
use super::content::Writing;
use super::held::Held;
use super::locks::RangeLocks;
use super::lookup::{EntryReply, is_gone};
use crate::authz::{Expects, LoggedAction, Operation, Permitted, Session, may};
use crate::exec::run::{Result, RulesVersion};
use crate::sandbox::{Metadata, Stamp, platform};
use crate::text::Text;

/// One `open` of a file.
pub(super) struct Handle {
    pub id: u64,
    pub node: INodeNo,
    pub file: File,
    pub is_writable: bool,
    /// By which rules it may be read.
    pub read_judged_at: Mutex<Option<RulesVersion>>,
    pub shared: Arc<OpenFile>,
}

/// What all handles of one file share.
#[derive(Default)]
pub(super) struct OpenFile {
    pub writing: Mutex<Writing>,
    /// New content that has not been judged yet. It is replaced only under `writing`.
    pub held: Mutex<Option<Arc<Held>>>,
    pub range_locks: RangeLocks,
    /// The command knows its content, so it may open it again after its last name has gone.
    is_known: AtomicBool,
}

pub(super) struct Opened {
    pub handle: Arc<Handle>,
    pub flags: FopenFlags,
}

impl Handle {
    pub fn has_held_content(&self) -> bool {
        self.shared.held.lock().is_some()
    }
}

/// The flags that the real file is opened with. The others are the kernel's business, or come with each write.
fn real_flags(flags: OFlags) -> OFlags {
    flags & (OFlags::RWMODE | OFlags::SYNC)
}

fn reads(flags: OFlags) -> bool {
    flags & OFlags::RWMODE != OFlags::WRONLY
}

fn writes(flags: OFlags) -> bool {
    flags & OFlags::RWMODE != OFlags::RDONLY || flags.contains(OFlags::TRUNC)
}

/// Opens the very file of another descriptor.
pub(super) fn reopen(file: &File, flags: OFlags) -> rustix::io::Result<File> {
    let path = platform::path_of_open(file);
    rustix::fs::open(path, flags | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty()).map(File::from)
}

impl View {
    pub(super) fn open(&self, session: &Session<'_>, number: INodeNo, flags: OFlags) -> Result<Opened> {
        let rules = self.run.rules_version(session);
        let is_only_to_truncate = writes(flags) && flags & OFlags::RWMODE == OFlags::RDONLY;
        let real_flags = real_flags(flags) | if is_only_to_truncate { OFlags::RDWR } else { OFlags::empty() };
        let readable = if reads(flags) { self.judge_reads(session, number)? } else { None };
        let writable = if writes(flags) { self.judge_writes(session, number, false)? } else { Vec::new() };
        let file = match (writable.first(), readable) {
            (Some(allowed), _) => allowed.place.open_as(real_flags, Mode::empty())?,
            (None, Some(permitted)) if !writes(flags) => permitted.open()?,
            _ => self.reopen_removed(number, real_flags)?,
        };
        let metadata = Metadata::from_file(&file)?;
        if !self.is_node(number, &metadata) {
            return Err(Errno::STALE.into());
        }
        let mut opened = self.add_handle(number, (file, &metadata), flags, rules);
        if writable.iter().any(|allowed| allowed.is_judged_by_content) {
            opened.flags -= FopenFlags::FOPEN_NOFLUSH;
        }
        if flags.contains(OFlags::TRUNC) {
            let mut writing = opened.handle.shared.writing.lock();
            let truncated = self.begin_writing(session, &mut writing, &writable, rules);
            let truncated = truncated.and_then(|()| self.truncate_at_open(&opened.handle, &mut writing));
            drop(writing);
            truncated.inspect_err(|_| _ = self.close(session, &opened.handle))?;
        }
        Ok(opened)
    }

    /// Each name must allow it. `None` if the file has none left.
    pub(super) fn judge_reads(&self, session: &Session<'_>, number: INodeNo) -> Result<Option<Permitted<may::Read>>> {
        let (paths, mut found) = (self.nodes.lock().paths(number), None);
        for path in paths {
            match session.open_to_read(path) {
                Ok(permitted) if self.is_node(number, &permitted.metadata()?) => found = Some(permitted),
                Err(error) if !is_gone(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Programs do this through `/proc/self/fd`, with a temporary file that they have removed.
    fn reopen_removed(&self, number: INodeNo, flags: OFlags) -> Result<File> {
        match self.any_handle(number) {
            Some(old)
                if old.shared.is_known.load(Relaxed)
                    && self.was_removed(number)
                    && Metadata::from_file(&old.file)?.nlink() == 0 =>
            {
                Ok(reopen(&old.file, flags)?)
            }
            _ => Err(Errno::STALE.into()),
        }
    }

    pub(super) fn create(
        &self,
        session: &Session<'_>,
        (parent, name): (INodeNo, &OsStr),
        (flags, mode): (OFlags, Mode),
        process: u32,
    ) -> Result<(EntryReply, Opened)> {
        let path: PathBuf = self.watched_path(session, parent)?.join(name);
        if self.take_put_off_removal(&path, process) {
            let found = self.lookup(session, parent, name, process)?;
            let opened = self.open(session, found.attributes.ino, flags | OFlags::TRUNC);
            let opened = opened.inspect_err(|_| self.nodes.lock().forget(found.attributes.ino, 1))?;
            return Ok((EntryReply { attributes: fuser::FileAttr { size: 0, ..found.attributes }, ..found }, opened));
        }
        let (rules, empty) = (self.run.rules_version(session), Text::new(Vec::new()));
        let permit = session
            .authorize_in_place([(path, Operation::Write { expects: Expects::Nothing, content: Some(&empty) })])?;
        let [allowed] = &permit.paths[..] else { return Err(Errno::IO.into()) };
        if allowed.metadata.is_some() {
            // Another program has just made it. The kernel looks again, and opens that.
            return Err(if flags.contains(OFlags::EXCL) { Errno::EXIST } else { Errno::STALE }.into());
        }
        session.note_change(&allowed.path, LoggedAction::Create);
        session.log_change()?;
        self.run.record.lock().before(session, allowed, false);
        let read_at = self.read_at();
        let file = allowed.place.open_as(real_flags(flags) | OFlags::CREATE | OFlags::EXCL, mode);
        let file = file.inspect_err(|_| self.run.record.lock().after(&allowed.path, None))?;
        let metadata = Metadata::from_file(&file)?;
        self.note_made(allowed, &metadata);
        let found = self.give_out(parent, name, &metadata, Some(read_at));
        let mut opened = self.add_handle(found.attributes.ino, (file, &metadata), flags, rules);
        if reads(flags) {
            *opened.handle.read_judged_at.lock() = None;
        }
        if allowed.is_judged_by_content {
            opened.flags -= FopenFlags::FOPEN_NOFLUSH;
        }
        opened.handle.shared.is_known.store(true, Relaxed);
        if opened.handle.is_writable {
            opened.handle.shared.writing.lock().begin_creating(allowed, metadata, rules);
        } else {
            self.run.record.lock().after(&allowed.path, Some(&metadata));
        }
        Ok((found, opened))
    }

    fn add_handle(
        &self,
        number: INodeNo,
        (file, metadata): (File, &Metadata),
        flags: OFlags,
        rules: RulesVersion,
    ) -> Opened {
        let mut nodes = self.nodes.lock();
        let parent = nodes.get(number).and_then(|node| Some(node.names.first()?.0));
        let is_watched = parent.and_then(|parent| nodes.get(parent)).is_some_and(|parent| parent.is_watched());
        let shared = nodes.get(number).and_then(|node| Some(node.handles.first()?.shared.clone())).unwrap_or_default();
        shared.is_known.fetch_or(reads(flags), Relaxed);
        let read_judged_at = Mutex::new(reads(flags).then_some(rules));
        let handle = Arc::new(Handle {
            id: self.new_handle_id(),
            node: number,
            file,
            is_writable: writes(flags),
            read_judged_at,
            shared,
        });
        let (mut reply, mut was_stale) = (FopenFlags::empty(), false);
        if let Some(node) = nodes.get(number) {
            node.observe(metadata);
            was_stale = std::mem::take(&mut node.is_stale);
            let is_in_use = node.handles.iter().any(|other| other.is_writable);
            reply.set(FopenFlags::FOPEN_KEEP_CACHE, !was_stale && (node.has_trusted_stamp || is_in_use));
            node.has_trusted_stamp = Stamp::of(metadata).is_older_than(if is_watched {
                Stamp::LOCAL_CLOCK_TICK
            } else {
                Stamp::COARSE_CLOCK_TICK
            });
            node.handles.push(handle.clone());
        }
        drop(nodes);
        // A request at each `close` is needed to end a process's locks, as databases rely on.
        reply.set(FopenFlags::FOPEN_NOFLUSH, flags & OFlags::RWMODE != OFlags::RDWR);
        if was_stale {
            self.drop_cached_attributes(number);
        }
        if handle.is_writable {
            handle.shared.writing.lock().writers += 1;
        }
        Opened { handle, flags: reply }
    }

    pub(super) fn handle(&self, number: INodeNo, id: u64) -> Result<Arc<Handle>> {
        let found = self.nodes.lock().get(number).and_then(|node| node.handles.iter().find(|it| it.id == id).cloned());
        found.ok_or(Errno::BADF.into())
    }

    pub(super) fn any_handle(&self, number: INodeNo) -> Option<Arc<Handle>> {
        self.nodes.lock().get(number)?.handles.first().cloned()
    }

    /// Whether the command has removed the node's last name, as against another program.
    pub(super) fn was_removed(&self, number: INodeNo) -> bool {
        self.nodes.lock().get(number).is_some_and(|node| node.is_removed)
    }

    /// The last `close` of a handle. It fails if held content is refused.
    pub(super) fn close(&self, session: &Session<'_>, handle: &Handle) -> Result<()> {
        let mut writing = handle.shared.writing.lock();
        writing.writers -= usize::from(handle.is_writable);
        let ended = if handle.is_writable && writing.writers == 0 {
            self.end_writing(session, handle, &mut writing)
        } else {
            Ok(())
        };
        drop(writing);
        self.remove_handle(handle);
        ended
    }

    pub(super) fn remove_handle(&self, handle: &Handle) {
        handle.shared.range_locks.end_of_handle(handle.id);
        let mut nodes = self.nodes.lock();
        nodes.get(handle.node).into_iter().for_each(|node| node.handles.retain(|other| other.id != handle.id));
        nodes.forget(handle.node, 0);
        drop(nodes);
        if handle.is_writable {
            self.run.note_closed(Arc::as_ptr(&handle.shared).addr());
        }
    }
}
