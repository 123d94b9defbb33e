//! The owner, mode and extended attributes of a file, on Linux and macOS.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use rustix::fs::Mode;
use xattr::FileExt;

use crate::sandbox::Attributes;

fn set_owner_if_possible(file: &File, (user, group): (u32, u32)) {
    let _ = fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group)));
}

fn set_xattr_if_possible(file: &File, name: &OsStr, value: &[u8]) -> io::Result<()> {
    match file.set_xattr(name, value) {
        Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) => Ok(()),
        done => done,
    }
}

/// Gives `to` the mode of `from`, and its owner and extended attributes as far as the process may.
pub fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let (old, new) = (from.metadata()?, to.metadata()?);
    if (old.uid(), old.gid()) != (new.uid(), new.gid()) {
        set_owner_if_possible(to, (old.uid(), old.gid()));
    }
    for name in from.list_xattr().into_iter().flatten() {
        if let Ok(Some(value)) = from.get_xattr(&name) {
            set_xattr_if_possible(to, &name, &value)?;
        }
    }
    restore_mode(from, to)
}

pub fn read_attributes(file: &File) -> io::Result<Attributes> {
    let metadata = file.metadata()?;
    let with_value = |name: OsString| Some((name.as_bytes().to_vec(), file.get_xattr(&name).ok()??));
    Ok(Attributes {
        mode: metadata.mode() & 0o7777,
        owner: Some((metadata.uid(), metadata.gid())),
        modified: metadata.modified().ok(),
        extended: file.list_xattr().into_iter().flatten().filter_map(with_value).collect(),
    })
}

/// Gives a new file or directory these attributes, but for the time, and no access list that it inherited. Says whether
/// it has their owner and group. If it has not, the bits that would grant something to the wrong one are left out.
pub fn set_attributes(file: &File, attributes: &Attributes) -> io::Result<bool> {
    let mut found = file.metadata()?;
    let (user, group) = attributes.owner.unwrap_or((found.uid(), found.gid()));
    if (user, group) != (found.uid(), found.gid()) {
        set_owner_if_possible(file, (user, group));
        found = file.metadata()?;
    }
    for inherited in file.list_xattr().into_iter().flatten() {
        if inherited.as_bytes().starts_with(b"system.posix_acl_") {
            file.remove_xattr(inherited)?;
        }
    }
    for (name, value) in &attributes.extended {
        set_xattr_if_possible(file, OsStr::from_bytes(name), value)?;
    }
    let mut mode = attributes.mode & 0o7777;
    if found.uid() != user {
        mode &= !0o4000;
    }
    if found.gid() != group {
        // The new group gets no more than everybody has.
        mode &= !0o2070 | (mode & 0o007) << 3;
    }
    // Filesystems without modes refuse to set one, but then every file already shows the same.
    if file.metadata()?.mode() & 0o7777 != mode {
        set_mode(file, mode)?;
    }
    Ok((found.uid(), found.gid()) == (user, group))
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(std::fs::Permissions::from_mode(mode & 0o7777))
}

/// Needed again after a write, which clears the set-user-id bit.
pub fn restore_mode(from: &File, to: &File) -> io::Result<()> {
    let old = from.metadata()?;
    // Filesystems without modes refuse to set one, but then both files already show the same.
    if old.mode() == to.metadata()?.mode() { Ok(()) } else { to.set_permissions(old.permissions()) }
}

/// Whoever may read the file may run it. A filesystem without modes refuses, and needs none.
pub fn make_executable(file: &File) {
    let with_execute = |mode: u32| Mode::from_raw_mode((mode | (mode & 0o444) >> 2) as rustix::fs::RawMode);
    let _ = file.metadata().map(|metadata| rustix::fs::fchmod(file, with_execute(metadata.mode())));
}
