//! Holds aside what a command writes to a file that can have rules or imports in it. Half a file cannot be judged.
//!
//! The command reads back what it wrote. Everyone else, the rules too, sees the old content until the new one has been
//! judged whole: at the last `close`, at `fsync`, or before a rename.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, OFlags};
use rustix::io::Errno;

use super::View;
use super::content::{WriteRange, Writing};
use super::open::{Handle, reopen};
use crate::authz::{Content, Expects, Operation, Refusal, Session};
use crate::exec::run::Result;
use crate::sandbox::{Kind, Metadata, Stamp};
use crate::text::MAX_TEXT_BYTES;

pub(super) struct Held {
    /// In memory.
    pub content: File,
    /// A shell empties a file and closes one copy of its descriptor before it writes. That is not worth judging.
    is_written: AtomicBool,
    /// The real file when the holding began.
    base: Mutex<Stamp>,
    has_only_appended: AtomicBool,
}

impl Held {
    /// It is empty. `base` is the real file.
    fn new(base: &File) -> io::Result<Self> {
        let (content, base) = (rustix::fs::memfd_create("held", MemfdFlags::CLOEXEC)?.into(), Stamp::of_file(base)?);
        Ok(Self { content, is_written: false.into(), base: base.of_content().into(), has_only_appended: false.into() })
    }

    fn copy_of(base: &File) -> io::Result<Self> {
        let held = Self { has_only_appended: true.into(), ..Self::new(base)? };
        if let size @ 1.. = held.base.lock().size {
            io::copy(&mut reopen(base, OFlags::RDONLY)?.take(size), &mut &held.content)?;
        }
        Ok(held)
    }

    /// The command has changed the attributes of the real file.
    pub fn note_own_change(&self, before: &Metadata, now: &Metadata) {
        let mut base = self.base.lock();
        if *base == Stamp::of(before).of_content() {
            *base = Stamp::of(now).of_content();
        }
    }
}

impl Content for Held {
    fn start(&self, most: usize) -> io::Result<Cow<'_, [u8]>> {
        let mut bytes = vec![0; most.min(self.content.metadata()?.len() as usize)];
        self.content.read_exact_at(&mut bytes, 0).map(|()| bytes.into())
    }
}

impl View {
    pub(super) fn hold_empty(&self, handle: &Handle) -> Result<()> {
        *handle.shared.held.lock() = Some(Held::new(&handle.file)?.into());
        Ok(())
    }

    pub(super) fn change_held<T>(
        &self,
        handle: &Handle,
        extent: WriteRange,
        change: impl FnOnce(&File) -> io::Result<T>,
    ) -> Result<T> {
        let known = handle.shared.held.lock().clone();
        let size = known.as_ref().map_or(&handle.file, |held| &held.content).metadata()?.len();
        let end = if let WriteRange::UpTo(end) = extent { end } else { 0 };
        if size.max(end) > MAX_TEXT_BYTES as u64 {
            return Err(Errno::FBIG.into());
        }
        let held = match known {
            Some(held) => held,
            None => handle.shared.held.lock().insert(Held::copy_of(&handle.file)?.into()).clone(),
        };
        held.is_written.store(true, Relaxed);
        held.has_only_appended.fetch_and(extent == WriteRange::AtTheEnd, Relaxed);
        Ok(change(&held.content)?)
    }

    /// The held content, if there is any. What was only appended goes after what others have written meanwhile. Any other
    /// change would overwrite their work, and is refused.
    fn current_held(&self, session: &Session<'_>, handle: &Handle) -> Result<Option<Arc<Held>>> {
        let Some(held) = handle.shared.held.lock().clone() else { return Ok(None) };
        let (real, base) = (Stamp::of_file(&handle.file)?.of_content(), *held.base.lock());
        if real == base {
            return Ok(Some(held));
        }
        if !held.has_only_appended.load(Relaxed) || real.size > MAX_TEXT_BYTES as u64 {
            let shown = session.authorizer.roots().shown(&self.path_of(handle.node)?);
            return Err(Refusal::failed("write", &shown, &"another program changed it while it was open").into());
        }
        let merged = Held { is_written: true.into(), ..Held::copy_of(&handle.file)? };
        (&merged.content).write_all(held.start(usize::MAX)?.get(base.size as usize..).unwrap_or_default())?;
        self.note_shared(handle);
        Ok(Some(handle.shared.held.lock().insert(merged.into()).clone()))
    }

    fn operations<'h>(&self, handle: &Handle, writing: &Writing, held: &'h Held) -> Vec<(PathBuf, Operation<'h>)> {
        let expects = if writing.is_new { Expects::Nothing } else { Expects::File };
        let paths = self.nodes.lock().paths(handle.node);
        paths.into_iter().map(|path| (path, Operation::Write { expects, content: Some(held) })).collect()
    }

    /// Lets `close` fail if the content would be refused. More may be written yet, so nothing is stored or reported.
    pub(super) fn check_held(&self, session: &Session<'_>, handle: &Handle) -> Result<()> {
        let writing = handle.shared.writing.lock();
        let held = self.current_held(session, handle).map_err(|_| Errno::ACCESS)?;
        let Some(held) = held.filter(|held| held.is_written.load(Relaxed)) else { return Ok(()) };
        self.run.note_closing(Arc::as_ptr(&handle.shared).addr());
        let judged = session.authorize_in_place(self.operations(handle, &writing, &held));
        judged.map(drop).map_err(|_| Errno::ACCESS.into())
    }

    /// The request must run alone, so that nobody reads rules from the file meanwhile.
    pub(super) fn store_held(&self, session: &Session<'_>, handle: &Handle, writing: &mut Writing) -> Result<()> {
        let Some(held) = self.current_held(session, handle)? else { return Ok(()) };
        let permit = session.authorize_change(self.operations(handle, writing, &held))?;
        let is_here =
            |allowed: &crate::authz::Allowed| allowed.metadata.as_ref().is_some_and(|it| self.is_node(handle.node, it));
        if !permit.paths.iter().all(is_here) || (permit.paths.is_empty() && !self.was_removed(handle.node)) {
            return Err(Errno::STALE.into());
        }
        let (bytes, modified) = (held.start(usize::MAX)?, held.content.metadata()?.modified()?);
        // A file whose last name has gone may still have another, which was not judged.
        if !permit.paths.is_empty() {
            self.change_real_file(handle, writing, |file| {
                // It is never empty in between, so a crash does not take all the rules away.
                file.write_all_at(&bytes, 0)?;
                file.set_len(bytes.len() as u64)?;
                // Only a file's owner may set its times.
                let _ = file.set_modified(modified);
                Ok(())
            })?;
            *handle.shared.held.lock() = None;
        }
        self.run.authorizer.store().note_own_write(Stamp::of_file(&handle.file)?);
        self.run.note_relink();
        Ok(())
    }

    /// A file that was made only for the refused content goes too.
    pub(super) fn discard_held(&self, session: &Session<'_>, handle: &Handle, writing: &mut Writing) {
        *handle.shared.held.lock() = None;
        let names = self.nodes.lock().get(handle.node).map(|node| {
            node.is_stale = true;
            node.names.clone()
        });
        self.drop_cached_attributes(handle.node);
        if writing.is_new && Metadata::from_file(&handle.file).is_ok_and(|found| found.len() == 0) {
            for (parent, name) in names.into_iter().flatten() {
                let _ = self.remove_name(session, (parent, &name), Kind::File, true);
            }
        }
    }
}
