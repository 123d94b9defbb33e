//! Linux: quick directory listing, and change events.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::Dir;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, StatxFlags};

use super::Event;
use super::linux_mounts::is_local;
use crate::sandbox::{DirEntry, Interest, Kind};

pub fn list(parent: &Dir, name: &OsStr) -> io::Result<(Dir, Vec<DirEntry>)> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let dir = Dir::from(rustix::fs::openat(parent, name, flags, Mode::empty())?);
    let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
    let mut reader = RawDir::new(&dir, &mut buffer);
    let mut entries = Vec::new();
    while let Some(entry) = reader.next() {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            _ if name == "." || name == ".." => continue,
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Link,
            FileType::Unknown => dir.symlink_metadata(name).map_or(Kind::Special, |found| found.file_type().into()),
            _ => Kind::Special,
        };
        entries.push(DirEntry { name: name.to_owned(), kind });
    }
    Ok((dir, entries))
}

#[derive(Debug)]
pub struct EventQueue {
    inotify: OwnedFd,
    /// A mount over a watched directory causes no event, but shows on this file.
    mounts: OwnedFd,
    /// Ends a `wait` for an event that another thread has drained.
    waker: OwnedFd,
}

impl EventQueue {
    /// Also gives how many watches the user may have.
    #[expect(clippy::disallowed_methods, reason = "it is a setting of the kernel")]
    pub fn new() -> Option<(Self, usize)> {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        let queue = Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            mounts: rustix::fs::open("/proc/self/mountinfo", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?,
            waker: rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok()?,
        };
        Some((queue, limit.trim().parse().ok()?))
    }

    /// Gives the watch's number. On a network or FUSE filesystem, changes made elsewhere would cause no event.
    pub fn watch(&self, path: &Path, interest: Interest) -> Option<i32> {
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR;
        let content = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
        let events = match interest {
            Interest::Names => names,
            Interest::Content => content,
            Interest::Entries => names | content | WatchFlags::ATTRIB,
        };
        let add = || inotify::add_watch(&self.inotify, path, events | WatchFlags::DONT_FOLLOW | WatchFlags::MASK_ADD);
        is_local(path).then(add)?.ok()
    }

    /// False if it had ended already.
    pub fn end_watch(&self, watch: i32) -> bool {
        inotify::remove_watch(&self.inotify, watch).is_ok()
    }

    pub fn wait(&self) {
        let mut polled = [PollFd::new(&self.inotify, PollFlags::IN), PollFd::new(&self.waker, PollFlags::IN)];
        let _ = rustix::event::poll(&mut polled, None);
        let _ = rustix::io::read(&self.waker, &mut [0; 8]);
    }

    pub fn wake(&self) {
        let _ = rustix::io::write(&self.waker, &1_u64.to_ne_bytes());
    }

    /// Passes on every queued event. False if some change has none.
    pub fn drain(&self, mut on_event: impl FnMut(Event<'_>)) -> bool {
        let mut polled = [PollFd::new(&self.inotify, PollFlags::IN), PollFd::new(&self.mounts, PollFlags::PRI)];
        match rustix::event::poll(&mut polled, Some(&Timespec::default())) {
            Ok(0) => return true,
            Ok(_) => {}
            Err(_) => return false,
        }
        let mut is_complete = polled[1].revents().is_empty();
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(error) => return is_complete && error == rustix::io::Errno::AGAIN,
            };
            let flags = event.events();
            is_complete &= !flags.contains(ReadFlags::QUEUE_OVERFLOW);
            on_event(Event {
                watch: event.wd(),
                name: event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())),
                has_appeared: flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO),
                removes_directory: flags.contains(ReadFlags::DELETE | ReadFlags::ISDIR),
                ends_watch: flags.contains(ReadFlags::IGNORED),
            });
        }
    }
}

/// Whether a file is mounted over its name in `dir`, as a container's single-file volume is.
pub fn is_mounted(dir: &Dir, file: &std::fs::File) -> bool {
    let mount = |fd| rustix::fs::statx(fd, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).map(|found| found.stx_mnt_id);
    mount(dir.as_fd()) != mount(file.as_fd())
}

/// On Linux, a priority belongs to one thread.
pub fn lower_priority_of_thread() {
    let _ = rustix::process::nice(10);
}

/// Whether `sync_filesystem` can stand in for a sync of each file.
pub const CAN_SYNC_FILESYSTEM: bool = true;

/// Syncs all that was written to the filesystem that holds `file`.
pub fn sync_filesystem(file: &std::fs::File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}
