//! What is mounted where, and on which kind of filesystem a path lies.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cap_std::fs::Dir;

/// The filesystems that only this kernel changes: the name in the mount table, and the number from `statfs`.
const LOCAL: [(&str, u32); 7] = [
    ("ext4", 0xef53),
    ("xfs", 0x5846_5342),
    ("btrfs", 0x9123_683e),
    ("tmpfs", 0x0102_1994),
    ("overlay", 0x794c_7630),
    ("f2fs", 0xf2f5_2010),
    ("zfs", 0x2fc1_2fc1),
];

pub struct Mount {
    pub device: Vec<u8>,
    /// The part of the filesystem that it shows.
    pub source: PathBuf,
    pub place: PathBuf,
    pub is_local: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Share {
    Nfs,
    Smb,
}

#[expect(clippy::disallowed_methods, reason = "it is a file of the kernel")]
pub fn mounts() -> Vec<Mount> {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let path = |field: &[u8]| {
        let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
        PathBuf::from(OsString::from_vec(
            escapes.iter().fold(field.to_vec(), |text, (escape, plain)| text.replace(escape, plain)),
        ))
    };
    let of_line = |line: &[u8]| {
        let kind = line.split_once_str(" - ")?.1.split_str(" ").next()?;
        let is_local = LOCAL.iter().any(|(name, _)| name.as_bytes() == kind);
        let [_, _, device, source, place, ..] = line.split_str(" ").collect::<Vec<_>>()[..] else { return None };
        Some(Mount { device: device.into(), source: path(source), place: path(place), is_local })
    };
    table.lines().filter_map(of_line).collect()
}

pub(super) fn is_local(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|found| LOCAL.iter().any(|(_, number)| *number == found.f_type as u32))
}

pub fn is_on_smb(directory: &Dir) -> bool {
    share_of(directory) == Some(Share::Smb)
}

pub(super) fn share_of(file: impl AsFd) -> Option<Share> {
    match rustix::fs::fstatfs(file).ok()?.f_type as u32 {
        0x6969 => Some(Share::Nfs),
        0xff53_4d42 | 0xfe53_4d42 => Some(Share::Smb),
        _ => None,
    }
}
