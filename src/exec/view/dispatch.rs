//! Runs a request in a session of the authorizer. For an open file, what it holds decides whether that is needed.

use std::sync::Arc;

use fuser::{Errno, FileHandle, INodeNo, LockOwner};

use super::View;
use super::content::WriteRange;
use super::open::Handle;
use super::replies::FuseResult;
use crate::authz::Session;
use crate::exec::run::Mode::{self, Alone, Quiet};
use crate::exec::run::Result;

/// A longer copy goes on in the next request, so that it does not keep a rename waiting.
const MOST_COPIED: u64 = 32 << 20;

pub(super) struct Requests(pub &'static View);

impl Requests {
    /// For a request that names an entry.
    pub fn by_name<T>(&self, mode: Mode, work: impl FnOnce(&View, &Session<'_>) -> Result<T>) -> FuseResult<T> {
        self.0.run.wait_for_closing_files();
        self.0.run.request(mode, |session| work(self.0, session))
    }

    pub fn by_handle<T>(
        &self,
        mode: Mode,
        handle: &Handle,
        work: impl FnOnce(&View, &Session<'_>, &Handle) -> Result<T>,
    ) -> FuseResult<T> {
        self.0.run.request(mode, |session| work(self.0, session, handle))
    }

    pub fn handle(&self, number: INodeNo, id: FileHandle) -> FuseResult<Arc<Handle>> {
        self.0.handle(number, id.0).map_err(|_| Errno::EBADF)
    }

    pub fn flush_handle(&self, handle: &Handle, owner: LockOwner) -> FuseResult<()> {
        handle.shared.range_locks.end_of_owner(owner);
        if handle.is_writable && handle.has_held_content() {
            self.by_handle(Quiet, handle, View::check_held)
        } else {
            Ok(())
        }
    }

    pub fn close_handle(&self, handle: &Handle) -> FuseResult<()> {
        if !handle.is_writable {
            self.0.remove_handle(handle);
            return Ok(());
        }
        self.by_handle(if handle.has_held_content() { Alone } else { Quiet }, handle, View::close)
    }

    pub fn sync_handle(&self, handle: &Handle, number: INodeNo, only_data: bool) -> FuseResult<()> {
        if handle.has_held_content() {
            self.by_handle(Alone, handle, |view, session, _| view.store_held_of(session, number))?;
        }
        let sync = if only_data { rustix::fs::fdatasync } else { rustix::fs::fsync };
        Ok(sync(&handle.file).map_err(std::io::Error::from)?)
    }

    pub fn copy_range(
        &self,
        (from, mut from_offset): (&Handle, u64),
        (to, mut to_offset): (&Handle, u64),
        length: u64,
    ) -> FuseResult<usize> {
        let length = length.min(MOST_COPIED) as usize;
        self.by_handle(Quiet, to, |view, session, to| {
            view.check_reads(session, from)?;
            // Between held and real content the system answers `EXDEV`. The kernel then reads and writes instead.
            view.change_content(session, to, WriteRange::UpTo(to_offset), |to| {
                view.with_content(from, |from| {
                    Ok(rustix::fs::copy_file_range(from, Some(&mut from_offset), to, Some(&mut to_offset), length)?)
                })
            })
        })
    }
}
