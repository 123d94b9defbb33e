//! Linux: directory listing without an allocation for each call, and Landlock.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, StatxFlags};

use super::Confinement;
use crate::sandbox::{Dir, Entry, Kind};

pub fn list(parent: &Dir, name: &OsStr) -> io::Result<(Dir, Vec<Entry>)> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let dir = Dir::new(rustix::fs::openat(&parent.handle, name, flags, Mode::empty())?);
    let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
    let mut reader = RawDir::new(&dir.handle, &mut buffer);
    let mut entries = Vec::new();
    while let Some(entry) = reader.next() {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            _ if name == "." || name == ".." => continue,
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Link,
            FileType::Unknown => dir.metadata(name).map_or(Kind::Special, |metadata| metadata.file_type().into()),
            _ => Kind::Special,
        };
        entries.push(Entry { name: name.to_owned(), kind });
    }
    Ok((dir, entries))
}

/// Whether every change at `path` shows at once in a change time. Network, FUSE and FAT filesystems do not promise it.
pub fn keeps_change_times(path: &Path) -> bool {
    // ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS and ZFS.
    const LOCAL: [u32; 7] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0xf2f5_2010, 0x2fc1_2fc1];
    rustix::fs::statfs(path).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
}

/// Whether a file is mounted over its name in `dir`, as a container's single-file volume is.
pub fn is_mounted(dir: &Dir, file: &std::fs::File) -> bool {
    let mount = |fd| rustix::fs::statx(fd, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).map(|found| found.stx_mnt_id);
    mount(dir.handle.as_fd()) != mount(file.as_fd())
}

/// From now on this thread, and those that it starts, can write only below `writable` and to files already open,
/// and can neither run programs nor use TCP. Reading stays free, since rule files lie above the roots.
pub fn confine(writable: &[&Path]) -> Confinement {
    let restrict = || -> Result<RulesetStatus, RulesetError> {
        let writes = AccessFs::from_write(ABI::V3);
        let devices = AccessFs::MakeChar | AccessFs::MakeBlock;
        let ruleset = Ruleset::default()
            .handle_access(writes | AccessFs::Execute)?
            .handle_access(AccessNet::from_all(ABI::V4))?
            .scope(Scope::from_all(ABI::V6))?;
        Ok(ruleset.create()?.add_rules(path_beneath_rules(writable, writes & !devices))?.restrict_self()?.ruleset)
    };
    match restrict() {
        Ok(RulesetStatus::FullyEnforced) => Confinement::Full,
        Ok(RulesetStatus::PartiallyEnforced) => Confinement::Partial,
        Ok(RulesetStatus::NotEnforced) | Err(_) => Confinement::Unavailable,
    }
}
