//! Empty entries that exist only in the view, for a client's own sandbox to mount on.
//!
//! Codex and Claude Code have bubblewrap cover names such as `.aws` and `.mcp.json`, and those that are missing are made
//! first. Where the rules refuse that, the sandbox would not start. It gets one of these instead, which never reaches
//! the disk, is in no listing, and can hold nothing but more of its kind. So a program gains nothing by posing as a sandbox.

use std::ffi::OsStr;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use fuser::{FileAttr, FileType, Generation, INodeNo};
use parking_lot::Mutex;

use super::View;
use super::lookup::EntryReply;
use super::names::name_of_process;
use crate::authz::SystemCallError;
use crate::exec::run::Result;

const MOST: usize = 4096;

#[derive(Default)]
pub(super) struct MountPoints(Mutex<HashMap<INodeNo, FileType>>);

/// No file has such a number, for all practical purposes.
fn number_of(parent: INodeNo, name: &OsStr) -> INodeNo {
    INodeNo(xxhash_rust::xxh3::xxh3_64_with_seed(name.as_encoded_bytes(), parent.0) | 1 << 63)
}

/// While it sets a sandbox up, its root holds the old root and the new one.
fn is_bubblewrap(process: u32) -> bool {
    std::path::Path::new(&format!("/proc/{process}/root/newroot")).symlink_metadata().is_ok()
}

/// Codex makes the mount points before it starts bubblewrap. The kernel keeps 15 bytes of `codex-linux-sandbox`.
fn is_launcher_of_codex(process: u32) -> bool {
    name_of_process(process).is_some_and(|name| name == "codex-linux-san\n")
}

impl View {
    /// Passes on the outcome of making an entry, unless a sandbox was refused.
    pub(super) fn or_mount_point<T>(
        &self,
        made: Result<T>,
        (parent, name, kind): (INodeNo, &OsStr, FileType),
        process: u32,
        convert: impl FnOnce(EntryReply) -> T,
    ) -> Result<T> {
        let is_refused = matches!(made, Err(SystemCallError::Refused(_))) || self.mount_point(parent).is_some();
        if !is_refused
            || !(is_bubblewrap(process) || is_launcher_of_codex(process))
            || self.mount_points.0.lock().len() == MOST
        {
            return made;
        }
        self.mount_points.0.lock().insert(number_of(parent, name), kind);
        self.find_mount_point(parent, name).map_or(made, |found| Ok(convert(found)))
    }

    pub(super) fn find_mount_point(&self, parent: INodeNo, name: &OsStr) -> Option<EntryReply> {
        let attributes = self.mount_point(number_of(parent, name))?;
        Some(EntryReply {
            attributes,
            generation: Generation(0),
            name_lasts: Duration::ZERO,
            attributes_last: Duration::ZERO,
        })
    }

    /// False if there is none of that name.
    pub(super) fn remove_mount_point(&self, parent: INodeNo, name: &OsStr) -> bool {
        self.mount_points.0.lock().remove(&number_of(parent, name)).is_some()
            && self.nodes.lock().child(parent, name).is_none()
    }

    pub(super) fn mount_point(&self, number: INodeNo) -> Option<FileAttr> {
        let (kind, time, (uid, gid)) =
            (*self.mount_points.0.lock().get(&number)?, SystemTime::UNIX_EPOCH, self.run.user);
        let perm = if kind == FileType::Directory { 0o555 } else { 0o444 };
        let (atime, mtime, ctime, crtime) = (time, time, time, time);
        Some(FileAttr {
            ino: number,
            size: 0,
            blocks: 0,
            atime,
            mtime,
            ctime,
            crtime,
            kind,
            perm,
            nlink: 1,
            uid,
            gid,
            rdev: 0,
            blksize: 4096,
            flags: 0,
        })
    }
}
