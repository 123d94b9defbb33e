//! Maps each of the kernel's requests to a call of the view. A trait is implemented in one block, so they are all here.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io;
use std::path::Path;

use fuser::{
    AccessFlags, CopyFileRangeFlags, Errno, FallocateFlags, FileHandle, FileType, Filesystem, FopenFlags, Forget,
    INodeNo, InitFlags, KernelConfig, LockOwner, LockType, OpenFlags, Owner, RenameFlags, ReplyAttr,
    ReplyCopyFileRange, ReplyCreate, ReplyData, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyLock, ReplyLseek,
    ReplyOpen, ReplyStatfs, ReplyStatx, ReplyWrite, ReplyXattr, Request, RequestId, SecurityContext, SetAttr,
    StatxAttr, StatxMask, Whence, WriteFlags, XattrFlags,
};
use rustix::fs::{OFlags, SeekFrom};

use super::View;
use super::content::WriteRange;
use super::dispatch::Requests;
use super::locks::{Range, try_lock_whole};
use super::lookup::EntryReply;
use super::open::Handle;
use super::replies::{FuseResult, answer, answer_bytes, answer_entry};
use crate::authz::{Operation, Session};
use crate::exec::run::Mode::{Alone, Logged, Quiet};
use crate::sandbox::{Kind, Place};

/// For an open mount point, which has nothing to read.
const NO_HANDLE: FileHandle = FileHandle(0);

fn system_flags(flags: OpenFlags) -> OFlags {
    OFlags::from_bits_retain(flags.0 as u32)
}

fn system_mode(mode: fuser::Mode) -> rustix::fs::Mode {
    rustix::fs::Mode::from_raw_mode(mode.bits().into())
}

impl Filesystem for Requests {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let needed = InitFlags::FUSE_ATOMIC_O_TRUNC
            | InitFlags::FUSE_DO_READDIRPLUS
            | InitFlags::FUSE_POSIX_LOCKS
            | InitFlags::FUSE_FLOCK_LOCKS;
        config.add_capabilities(needed).map_err(|lacking| io::Error::other(format!("the kernel lacks {lacking:?}")))?;
        // The real filesystem clears set-user-id bits itself, which saves a request before each write.
        for helpful in
            [InitFlags::FUSE_PARALLEL_DIROPS, InitFlags::FUSE_CACHE_SYMLINKS, InitFlags::FUSE_HANDLE_KILLPRIV_V2]
        {
            let _ = config.add_capabilities(helpful);
        }
        let _ = (config.set_max_write(1 << 20), config.set_max_background(256));
        Ok(())
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> FuseResult<()> {
        if self.0.interrupt(request) { Ok(()) } else { Err(Errno::EAGAIN) }
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let found = self.by_name(Quiet, |view, session| view.lookup(session, parent, name, request.pid()));
        let missing = |error| if self.0.mount_point(parent).is_some() { Errno::ENOENT } else { error };
        answer_entry(reply, found.or_else(|error| self.0.find_mount_point(parent, name).ok_or_else(|| missing(error))));
    }

    fn forget(&self, _: &Request, number: INodeNo, lookups: u64) {
        self.0.nodes.lock().forget(number, lookups);
    }

    fn batch_forget(&self, _: &Request, forgotten: &[Forget]) {
        let mut nodes = self.0.nodes.lock();
        forgotten.iter().for_each(|node| nodes.forget(node.ino(), node.nlookup()));
    }

    fn getattr(&self, _: &Request, number: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        match self.by_name(Quiet, |view, session| view.get_attributes(session, number)) {
            Ok((attributes, lasts)) => reply.attr(&lasts, &attributes),
            Err(error) => reply.error(error),
        }
    }

    fn statx(&self, _: &Request, number: INodeNo, _: Option<FileHandle>, _: StatxMask, reply: ReplyStatx) {
        match self.by_name(Quiet, |view, session| view.get_attributes(session, number)) {
            Ok((attributes, lasts)) => {
                reply.statx(&lasts, &StatxAttr { btime: Some(attributes.crtime), ..attributes.into() })
            }
            Err(error) => reply.error(error),
        }
    }

    fn setattr(
        &self,
        _: &Request,
        number: INodeNo,
        wanted: SetAttr,
        handle: Option<FileHandle>,
        _: bool,
        reply: ReplyAttr,
    ) {
        // Without a handle, cutting a file stores its held content at once.
        let mode = if wanted.size.is_some() && handle.is_none() { Alone } else { Logged };
        let changed = self.by_name(mode, |view, session| {
            view.set_attributes(session, number, wanted, handle.map(|it| it.0))?;
            view.get_attributes(session, number)
        });
        match changed {
            Ok((attributes, lasts)) => reply.attr(&lasts, &attributes),
            Err(error) => reply.error(error),
        }
    }

    fn readlink(&self, _: &Request, number: INodeNo, reply: ReplyData) {
        let read = self.by_name(Quiet, |view, session| match view.entry_of(session, number)? {
            link if session.may_read(&link) => Ok(link.read_link()?),
            _ => Err(rustix::io::Errno::ACCESS.into()),
        });
        match read {
            Ok(target) => reply.data(target.as_os_str().as_encoded_bytes()),
            Err(error) => reply.error(error),
        }
    }

    fn mknod(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        kind: FileType,
        mode: fuser::Mode,
        _: fuser::Mode,
        _: u32,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let made = self.by_name(Logged, |view, session| {
            let special = |kind| {
                view.make(session, (parent, name), Operation::CreateSpecial, |place| {
                    place.make_special(kind, system_mode(mode))
                })
            };
            match kind {
                FileType::NamedPipe => special(rustix::fs::FileType::Fifo),
                FileType::Socket => special(rustix::fs::FileType::Socket),
                FileType::RegularFile => {
                    let (found, opened) =
                        view.create(session, (parent, name), (OFlags::EXCL, system_mode(mode)), request.pid())?;
                    view.close(session, &opened.handle).map(|()| found)
                }
                _ => Err(rustix::io::Errno::PERM.into()),
            }
        });
        answer_entry(reply, made);
    }

    fn mkdir(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: fuser::Mode,
        _: fuser::Mode,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let made = self.by_name(Logged, |view, session| {
            let make = |place: &Place| place.make_directory(system_mode(mode));
            let made = view.make(session, (parent, name), Operation::CreateDirectory, make);
            view.or_mount_point(made, (parent, name, FileType::Directory), request.pid(), |found| found)
        });
        answer_entry(reply, made);
    }

    fn symlink(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        target: &Path,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let made = self.by_name(Alone, |view, session| {
            view.make(session, (parent, name), Operation::CreateLink(target), |place| place.create_link(target))
        });
        answer_entry(reply, made);
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer(
            reply,
            self.by_name(Logged, |view, session| view.remove(session, (parent, name), Kind::File, request.pid())),
        );
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer(
            reply,
            self.by_name(Logged, |view, session| view.remove(session, (parent, name), Kind::Directory, request.pid())),
        );
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        if flags.contains(RenameFlags::RENAME_WHITEOUT) {
            return reply.error(Errno::EINVAL);
        }
        let flags = rustix::fs::RenameFlags::from_bits_retain(flags.bits());
        answer(
            reply,
            self.by_name(Alone, |view, session| view.rename(session, (parent, name), (new_parent, new_name), flags)),
        );
    }

    fn link(&self, _: &Request, number: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        answer_entry(reply, self.by_name(Alone, |view, session| view.hard_link(session, number, (parent, name))));
    }

    fn open(&self, _: &Request, number: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        if self.0.mount_point(number).is_some() {
            let only_reads = system_flags(flags) & OFlags::RWMODE == OFlags::RDONLY;
            return if only_reads { reply.opened(NO_HANDLE, FopenFlags::empty()) } else { reply.error(Errno::EACCES) };
        }
        match self.by_name(Logged, |view, session| view.open(session, number, system_flags(flags))) {
            Ok(opened) => reply.opened(FileHandle(opened.handle.id), opened.flags),
            Err(error) => reply.error(error),
        }
    }

    fn create(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: fuser::Mode,
        _: fuser::Mode,
        flags: OpenFlags,
        _: bool,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyCreate,
    ) {
        let how = (system_flags(flags), system_mode(mode));
        let created = self.by_name(Logged, |view, session| {
            let made = view.create(session, (parent, name), how, request.pid());
            let made = made.map(|(found, opened)| (found, FileHandle(opened.handle.id), opened.flags));
            view.or_mount_point(made, (parent, name, FileType::RegularFile), request.pid(), |found| {
                (found, NO_HANDLE, FopenFlags::empty())
            })
        });
        match created {
            Ok((EntryReply { attributes, generation, name_lasts, attributes_last }, handle, flags)) => {
                reply.created_with_ttls(&attributes_last, &name_lasts, &attributes, generation, handle, flags)
            }
            Err(error) => reply.error(error),
        }
    }

    fn read(
        &self,
        _: &Request,
        number: INodeNo,
        id: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        thread_local!(static BUFFER: RefCell<Vec<u8>> = RefCell::default());
        BUFFER.with_borrow_mut(|buffer| {
            buffer.resize(buffer.len().max(size as usize), 0);
            let read = self.handle(number, id).and_then(|handle| {
                self.by_handle(Quiet, &handle, View::check_reads)?;
                Ok(self.0.read(&handle, offset, &mut buffer[..size as usize])?)
            });
            match read {
                Ok(size) => reply.data(&buffer[..size]),
                Err(error) => reply.error(error),
            }
        });
    }

    fn write(
        &self,
        _: &Request,
        number: INodeNo,
        id: FileHandle,
        offset: u64,
        data: &[u8],
        how: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let appends = system_flags(flags).contains(OFlags::APPEND) && !how.contains(WriteFlags::FUSE_WRITE_CACHE);
        let write = |view: &View, session: &Session<'_>, handle: &Handle| {
            view.write(session, handle, (!appends).then_some(offset), data)
        };
        match self.handle(number, id).and_then(|handle| self.by_handle(Quiet, &handle, write)) {
            Ok(size) => reply.written(size as u32),
            Err(error) => reply.error(error),
        }
    }

    fn flush(&self, _: &Request, number: INodeNo, id: FileHandle, owner: LockOwner, reply: ReplyEmpty) {
        if id == NO_HANDLE {
            return reply.ok();
        }
        answer(reply, self.handle(number, id).and_then(|handle| self.flush_handle(&handle, owner)));
    }

    fn release(
        &self,
        _: &Request,
        number: INodeNo,
        id: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        answer(reply, self.handle(number, id).and_then(|handle| self.close_handle(&handle)));
    }

    fn fsync(&self, _: &Request, number: INodeNo, id: FileHandle, only_data: bool, reply: ReplyEmpty) {
        answer(reply, self.handle(number, id).and_then(|handle| self.sync_handle(&handle, number, only_data)));
    }

    fn opendir(&self, _: &Request, number: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        if self.0.mount_point(number).is_some() {
            return reply.opened(NO_HANDLE, FopenFlags::empty());
        }
        match self.by_name(Logged, |view, session| view.open_directory(session, number)) {
            Ok((id, flags)) => reply.opened(FileHandle(id), flags),
            Err(error) => reply.error(error),
        }
    }

    fn readdirplus(&self, _: &Request, number: INodeNo, id: FileHandle, offset: u64, mut reply: ReplyDirectoryPlus) {
        if id == NO_HANDLE {
            return reply.ok();
        }
        match self.by_name(Quiet, |view, session| view.read_directory(session, (number, id.0), offset, &mut reply)) {
            Ok(()) => reply.ok(),
            Err(error) => reply.error(error),
        }
    }

    fn releasedir(&self, _: &Request, _: INodeNo, id: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.0.close_directory(id.0);
        reply.ok();
    }

    fn fsyncdir(&self, _: &Request, number: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        let directory = self.by_name(Quiet, |view, session| view.entry_of(session, number));
        answer(reply, directory.and_then(|directory| Ok(directory.sync_directory()?)));
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        match rustix::fs::statvfs(&self.0.root) {
            Ok(it) => reply.statfs(
                it.f_blocks,
                it.f_bfree,
                it.f_bavail,
                it.f_files,
                it.f_ffree,
                it.f_bsize as u32,
                it.f_namemax as u32,
                it.f_frsize as u32,
            ),
            Err(error) => reply.error(io::Error::from(error).into()),
        }
    }

    fn setxattr(
        &self,
        _: &Request,
        number: INodeNo,
        name: &OsStr,
        value: &[u8],
        flags: XattrFlags,
        _: u32,
        _: bool,
        reply: ReplyEmpty,
    ) {
        let flags = rustix::fs::XattrFlags::from_bits_retain(flags.bits() as u32);
        let set = |path: &Path, _: &_| Ok(rustix::fs::setxattr(path, name, value, flags)?);
        answer(reply, self.by_name(Logged, |view, session| view.change_attributes(session, number, false, set)));
    }

    fn removexattr(&self, _: &Request, number: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let remove = |path: &Path, _: &_| Ok(rustix::fs::removexattr(path, name)?);
        answer(reply, self.by_name(Logged, |view, session| view.change_attributes(session, number, false, remove)));
    }

    fn getxattr(&self, _: &Request, number: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr) {
        let mut buffer = vec![0; room as usize];
        let size = self.by_name(Quiet, |view, session| {
            view.inspect(session, number, |path| Ok(rustix::fs::getxattr(path, name, &mut buffer[..])?))
        });
        answer_bytes(reply, room, size.map(|size| (buffer, size)));
    }

    fn listxattr(&self, _: &Request, number: INodeNo, room: u32, reply: ReplyXattr) {
        let mut buffer = vec![0; room as usize];
        let size = self.by_name(Quiet, |view, session| {
            view.inspect(session, number, |path| Ok(rustix::fs::listxattr(path, &mut buffer[..])?))
        });
        let size = size.or_else(|error| if error == Errno::ENODATA { Ok(0) } else { Err(error) });
        answer_bytes(reply, room, size.map(|size| (buffer, size)));
    }

    fn access(&self, _: &Request, number: INodeNo, wanted: AccessFlags, reply: ReplyEmpty) {
        let wanted = rustix::fs::Access::from_bits_retain(wanted.bits() as u32);
        answer(reply, self.by_name(Quiet, |view, session| view.check_access(session, number, wanted)));
    }

    fn getlk(
        &self,
        _: &Request,
        number: INodeNo,
        id: FileHandle,
        owner: LockOwner,
        start: u64,
        end: u64,
        kind: LockType,
        reply: ReplyLock,
    ) {
        match self
            .handle(number, id)
            .and_then(|handle| Ok(handle.shared.range_locks.conflict(&handle, owner, Range { start, end, kind })?))
        {
            Ok((found, process)) => reply.locked(found.start, found.end, found.kind, process),
            Err(error) => reply.error(error),
        }
    }

    fn setlk(
        &self,
        request: &Request,
        number: INodeNo,
        id: FileHandle,
        owner: LockOwner,
        start: u64,
        end: u64,
        kind: LockType,
        process: u32,
        may_wait: bool,
        reply: ReplyEmpty,
    ) {
        let try_lock = move |handle: &Handle| {
            Range { start, end, kind }.try_lock(&*handle.shared.range_locks.file_of(handle, owner, process)?)
        };
        match self.handle(number, id) {
            Ok(handle) => self.0.lock((request.request_id(), reply), handle, may_wait, try_lock),
            Err(error) => reply.error(error),
        }
    }

    fn flock(
        &self,
        request: &Request,
        number: INodeNo,
        id: FileHandle,
        _: LockOwner,
        kind: LockType,
        _: u32,
        may_wait: bool,
        reply: ReplyEmpty,
    ) {
        match self.handle(number, id) {
            Ok(handle) => self.0.lock((request.request_id(), reply), handle, may_wait, move |handle| {
                try_lock_whole(&handle.file, kind)
            }),
            Err(error) => reply.error(error),
        }
    }

    fn fallocate(
        &self,
        _: &Request,
        number: INodeNo,
        id: FileHandle,
        offset: u64,
        length: u64,
        mode: FallocateFlags,
        reply: ReplyEmpty,
    ) {
        let mode = rustix::fs::FallocateFlags::from_bits_retain(mode.bits() as u32);
        let allocate = |view: &View, session: &Session<'_>, handle: &Handle| {
            view.change_content(session, handle, WriteRange::UpTo(offset + length), |file| {
                Ok(rustix::fs::fallocate(file, mode, offset, length)?)
            })
        };
        answer(reply, self.handle(number, id).and_then(|handle| self.by_handle(Quiet, &handle, allocate)));
    }

    fn lseek(&self, _: &Request, number: INodeNo, id: FileHandle, offset: u64, whence: Whence, reply: ReplyLseek) {
        let wanted = if whence == Whence::Data { SeekFrom::Data(offset) } else { SeekFrom::Hole(offset) };
        match self
            .handle(number, id)
            .and_then(|handle| Ok(self.0.with_content(&handle, |file| Ok(rustix::fs::seek(file, wanted)?))?))
        {
            Ok(found) => reply.offset(found),
            Err(error) => reply.error(error),
        }
    }

    fn copy_file_range(
        &self,
        _: &Request,
        from: INodeNo,
        from_id: FileHandle,
        from_offset: u64,
        to: INodeNo,
        to_id: FileHandle,
        to_offset: u64,
        length: u64,
        _: CopyFileRangeFlags,
        reply: ReplyCopyFileRange,
    ) {
        let copied = self
            .handle(from, from_id)
            .and_then(|from| self.copy_range((&from, from_offset), (&*self.handle(to, to_id)?, to_offset), length));
        match copied {
            Ok(size) => reply.copied(size as u64),
            Err(error) => reply.error(error),
        }
    }
}
