//! Gives and changes what an entry has beside its name and content.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::MetadataExt;
use fuser::{FileAttr, FileType, INodeNo, SetAttr, TimeOrNow};
use rustix::fs::{Access, AtFlags, CWD, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT, Uid};
use rustix::io::Errno;

use super::View;
use super::content::WriteRange;
use super::lookup::attributes_last;
use super::open::Handle;
use crate::authz::{LoggedAction, Session};
use crate::exec::namespace::Owners;
use crate::exec::run::Result;
use crate::sandbox::{Kind, Metadata, Stamp, platform};

impl View {
    /// `handle` is any of the file's, if it is open.
    pub(super) fn attributes(&self, number: INodeNo, found: &Metadata, handle: Option<&Handle>) -> FileAttr {
        let held = handle.and_then(|handle| Metadata::from_file(&handle.shared.held.lock().as_ref()?.content).ok());
        let content = held.as_ref().unwrap_or(found);
        let time =
            |time: io::Result<cap_std::time::SystemTime>| time.map_or(SystemTime::UNIX_EPOCH, |it| it.into_std());
        // The kernel lets nobody change a file whose owner has no id in the namespace. The real file still decides.
        let (uid, gid) = match self.run.owners {
            Owners::All => (found.uid(), found.gid()),
            Owners::OnlyTheUser => self.run.user,
        };
        FileAttr {
            ino: number,
            size: content.len(),
            blocks: content.blocks(),
            atime: time(found.accessed()),
            mtime: time(content.modified()),
            ctime: platform::changed(found),
            crtime: time(found.created()),
            kind: match rustix::fs::FileType::from_raw_mode(found.mode()) {
                rustix::fs::FileType::Directory => FileType::Directory,
                rustix::fs::FileType::Symlink => FileType::Symlink,
                rustix::fs::FileType::Fifo => FileType::NamedPipe,
                rustix::fs::FileType::Socket => FileType::Socket,
                rustix::fs::FileType::CharacterDevice => FileType::CharDevice,
                rustix::fs::FileType::BlockDevice => FileType::BlockDevice,
                rustix::fs::FileType::RegularFile | rustix::fs::FileType::Unknown => FileType::RegularFile,
            },
            perm: (found.mode() & 0o7777) as u16,
            nlink: found.nlink() as u32,
            uid,
            gid,
            rdev: found.rdev() as u32,
            blksize: found.blksize() as u32,
            flags: 0,
        }
    }

    /// Also gives how long the kernel may remember them.
    pub(super) fn get_attributes(&self, session: &Session<'_>, number: INodeNo) -> Result<(FileAttr, Duration)> {
        if let Some(attributes) = self.mount_point(number) {
            return Ok((attributes, Duration::ZERO));
        }
        if self.nodes.lock().directory(number).is_some() {
            self.watched_path(session, number)?;
        }
        let (read_at, handle) = (self.read_at(), self.any_handle(number));
        let (found, may_be_cached) = match &handle {
            Some(handle) => (Metadata::from_file(&handle.file)?, true),
            None => {
                self.entry_of(session, number).and_then(|entry| Ok((entry.metadata()?, session.may_read(&entry))))?
            }
        };
        let mut nodes = self.nodes.lock();
        nodes.get(number).into_iter().for_each(|node| node.observe(&found));
        let lasts = if may_be_cached { attributes_last(&mut nodes, number, &found, read_at) } else { Duration::ZERO };
        drop(nodes);
        // The kernel has a number of its own for the root, but shows this one.
        let shown = if number == INodeNo::ROOT { INodeNo(found.ino()) } else { number };
        Ok((self.attributes(shown, &found, handle.as_deref()), lasts))
    }

    pub(super) fn set_attributes(
        &self,
        session: &Session<'_>,
        number: INodeNo,
        wanted: SetAttr,
        handle: Option<u64>,
    ) -> Result<()> {
        match (wanted.size, handle) {
            (Some(size), Some(id)) => {
                self.change_content(session, &*self.handle(number, id)?, WriteRange::UpTo(size), |file| {
                    file.set_len(size)
                })?
            }
            (Some(size), None) => {
                let handle = self.open(session, number, OFlags::WRONLY)?.handle;
                self.change_content(session, &handle, WriteRange::UpTo(size), |file| file.set_len(size))
                    .and(self.close(session, &handle))?
            }
            (None, _) => {}
        }
        // Cutting a file has set its time already.
        let modified = wanted.mtime.filter(|time| wanted.size.is_none() || *time != TimeOrNow::Now);
        let times = (wanted.atime.is_some() || modified.is_some())
            .then(|| Timestamps { last_access: time_to_set(wanted.atime), last_modification: time_to_set(modified) });
        let owners = (wanted.uid.is_some() || wanted.gid.is_some())
            .then(|| (wanted.uid.map(Uid::from_raw), wanted.gid.map(Gid::from_raw)));
        let mode = wanted.mode.map(|mode| Mode::from_raw_mode(mode.bits().into()));
        if times.is_none() && owners.is_none() && mode.is_none() {
            return Ok(());
        }
        self.change_attributes(session, number, mode.is_some_and(|mode| !mode.contains(Mode::RUSR)), |path, entry| {
            owners.map_or(Ok(()), |(user, group)| rustix::fs::chownat(entry, "", user, group, AtFlags::EMPTY_PATH))?;
            mode.map_or(Ok(()), |mode| rustix::fs::chmod(path, mode))?;
            Ok(times.as_ref().map_or(Ok(()), |times| rustix::fs::utimensat(CWD, path, times, AtFlags::empty()))?)
        })?;
        let held = self.any_handle(number).and_then(|handle| handle.shared.held.lock().clone());
        Ok(held.zip(times).map_or(Ok(()), |(held, times)| rustix::fs::futimens(&held.content, &times))?)
    }

    /// `change` gets a path that leads to the entry itself, and a descriptor of it.
    pub(super) fn change_attributes(
        &self,
        session: &Session<'_>,
        number: INodeNo,
        makes_unreadable: bool,
        change: impl FnOnce(&Path, &File) -> io::Result<()>,
    ) -> Result<()> {
        let handle = self.any_handle(number);
        let mut writing = handle.as_ref().map(|handle| handle.shared.writing.lock());
        let is_being_written = writing.as_ref().is_some_and(|writing| writing.has_begun());
        let names = self.judge_writes(session, number, writing.as_ref().is_some_and(|writing| writing.is_new))?;
        let Some((first, others)) = names.split_first() else {
            let removed =
                handle.as_ref().filter(|handle| Metadata::from_file(&handle.file).is_ok_and(|it| it.nlink() == 0));
            let file = &removed.filter(|_| self.was_removed(number)).ok_or(Errno::STALE)?.file;
            return Ok(change(&platform::path_of_open(file), file)?);
        };
        if makes_unreadable {
            names.iter().try_for_each(|name| session.require_readable_rules(name))?;
        }
        others.iter().for_each(|other| self.run.record.lock().before(session, other, is_being_written));
        let changed = self.change(session, first, LoggedAction::Modify, is_being_written, |place| {
            place.with_path(|path, entry| change(&path, entry))
        });
        let now = changed?.ok_or(Errno::STALE)?;
        others.iter().for_each(|other| self.run.record.lock().after(&other.path, Some(&now)));
        self.note_own_attributes(number, first.metadata.as_ref(), &now);
        let held = handle.as_ref().and_then(|handle| handle.shared.held.lock().clone());
        held.zip(first.metadata.as_ref()).inspect(|(held, before)| held.note_own_change(before, &now));
        if first.is_judged_by_content {
            self.run.authorizer.store().note_own_write(Stamp::of(&now));
        }
        writing
            .iter_mut()
            .filter(|writing| writing.has_begun())
            .for_each(|writing| writing.last_own = Some(now.clone()));
        Ok(())
    }

    /// The kernel knows of the change from `before` to `now`.
    pub(super) fn note_own_attributes(&self, number: INodeNo, before: Option<&Metadata>, now: &Metadata) {
        if let Some(node) = self.nodes.lock().get(number) {
            before
                .filter(|_| node.stamp != Stamp::of(now))
                .into_iter()
                .for_each(|before| node.observe_between_writes(before));
            node.stamp = Stamp::of(now);
        }
    }

    /// Answers as opening the file would, so that an editor shows a protected file as read-only.
    pub(super) fn check_access(&self, session: &Session<'_>, number: INodeNo, wanted: Access) -> Result<()> {
        if self.mount_point(number).is_some() {
            return if wanted.contains(Access::WRITE_OK) { Err(Errno::ACCESS.into()) } else { Ok(()) };
        }
        let entry = self.entry_of(session, number)?;
        let is_refused = entry.kind() == Kind::File
            && ((wanted.intersects(Access::READ_OK | Access::EXEC_OK) && !session.may_read(&entry))
                || (wanted.contains(Access::WRITE_OK) && self.judge_writes(session, number, false).is_err()));
        if is_refused {
            return Err(Errno::ACCESS.into());
        }
        if wanted.is_empty() { Ok(()) } else { Ok(entry.inspect(|path| Ok(rustix::fs::access(path, wanted)?))?) }
    }

    /// Runs `read` with a path that leads to the entry itself. Extended attributes count as content.
    pub(super) fn inspect<T>(
        &self,
        session: &Session<'_>,
        number: INodeNo,
        read: impl FnOnce(PathBuf) -> io::Result<T>,
    ) -> Result<T> {
        if let Some(handle) = self.any_handle(number) {
            return Ok(read(platform::path_of_open(&handle.file))?);
        }
        match self.entry_of(session, number)? {
            entry if entry.kind() == Kind::Directory || session.may_read(&entry) => Ok(entry.inspect(read)?),
            _ => Err(Errno::NODATA.into()),
        }
    }
}

fn time_to_set(time: Option<TimeOrNow>) -> Timespec {
    let special = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
    match time {
        None => special(UTIME_OMIT),
        Some(TimeOrNow::Now) => special(UTIME_NOW),
        Some(TimeOrNow::SpecificTime(time)) => match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Timespec::try_from(after).unwrap_or_default(),
            Err(before) => -Timespec::try_from(before.duration()).unwrap_or_default(),
        },
    }
}
