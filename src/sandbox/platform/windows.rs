//! Windows.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};

use super::{FileId, Input, Output};
use crate::sandbox::{Attributes, Metadata, Obstacle};

pub const HANDLES_PIN_DIRECTORIES: bool = true;

pub fn open_directory(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Windows has no locks on directories.
pub fn open_to_lock(_directory: &Path) -> Option<File> {
    None
}

#[expect(clippy::disallowed_methods, reason = "rules are read for the server, never for the agent")]
pub fn open_rule_file(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn system_configuration() -> PathBuf {
    std::env::var_os("ProgramData").map_or_else(|| r"C:\ProgramData".into(), PathBuf::from)
}

/// The time of creation stands in for the file's number, which not every way of asking gives.
pub fn file_id(metadata: &Metadata) -> FileId {
    let created = metadata.created().ok().and_then(|time| time.into_std().duration_since(SystemTime::UNIX_EPOCH).ok());
    created.map_or((0, 0), |time| (time.as_secs(), time.subsec_nanos().into()))
}

pub fn rename_exclusively(_from: &Dir, _name: &OsStr, _to: &Dir, _to_name: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn exchange(_one: &Dir, _name: &OsStr, _other: &Dir, _other_name: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// It inherits the access list of the user's profile, which is closed to other users.
pub fn open_private_directory(path: &Path) -> io::Result<Dir> {
    Dir::create_ambient_dir_all(path, cap_std::ambient_authority())?;
    open_directory(path)
}

/// A new file takes the access list of its directory.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    options
}

pub fn user_name() -> String {
    std::env::var("USERNAME").unwrap_or_default()
}

/// The reverse of `OsStr::as_encoded_bytes`, which gives UTF-8 but for unpaired surrogates. Each of those is three
/// bytes, encoded as a character would be.
pub fn name_of_bytes(bytes: Vec<u8>) -> OsString {
    let (mut wide, mut rest) = (Vec::new(), bytes.as_slice());
    while let Some(chunk) = rest.utf8_chunks().next() {
        wide.extend(chunk.valid().encode_utf16());
        rest = match rest.get(chunk.valid().len()..).unwrap_or_default() {
            [0xed, high, low, after @ ..] => {
                wide.push(0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f));
                after
            }
            [_, after @ ..] => {
                wide.push(0xfffd);
                after
            }
            [] => &[],
        };
    }
    std::os::windows::ffi::OsStringExt::from_wide(&wide)
}

pub fn create_link(dir: &Dir, name: &OsStr, target: &Path) -> io::Result<()> {
    DirExt::symlink(dir, target, name)
}

pub fn changed(metadata: &Metadata) -> SystemTime {
    metadata.modified().map_or(SystemTime::UNIX_EPOCH, |time| time.into_std())
}

pub fn permissions(metadata: &Metadata) -> String {
    if metadata.permissions().readonly() { "read-only" } else { "writable" }.into()
}

pub fn can_owner_search(_directory: &Metadata) -> bool {
    true
}

pub fn is_writable(_dir: &Dir, _name: &OsStr, metadata: &Metadata) -> bool {
    !metadata.permissions().readonly()
}

pub fn is_readable(dir: &Dir, name: &OsStr) -> bool {
    dir.open(name).is_ok()
}

/// Only trying tells.
pub fn check_removal(_dir: &Dir) -> io::Result<()> {
    Ok(())
}

/// A new file takes the access list of its directory.
pub fn copy_attributes(_from: &File, _to: &File) -> io::Result<()> {
    Ok(())
}

pub fn read_attributes(file: &File) -> io::Result<Attributes> {
    let metadata = file.metadata()?;
    let mode = if metadata.permissions().readonly() { 0o444 } else { 0o666 };
    Ok(Attributes { mode, modified: metadata.modified().ok(), ..Attributes::default() })
}

pub fn set_attributes(file: &File, attributes: &Attributes) -> io::Result<bool> {
    set_mode(file, attributes.mode).map(|()| true)
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    file.set_permissions(permissions)
}

pub fn restore_mode(from: &File, to: &File) -> io::Result<()> {
    to.set_permissions(from.metadata()?.permissions())
}

pub fn make_executable(_file: &File) {}

/// Windows enforces a lock on every reader, this process too, so the check before the rename stands alone.
pub fn try_lock(_file: &File) -> Result<(), std::fs::TryLockError> {
    Ok(())
}

pub fn as_file(_dir: &Dir) -> io::Result<Option<File>> {
    Ok(None)
}

/// `/C:/dir` is `C:/dir`.
pub fn path_of_uri(decoded: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&decoded).trim_start_matches('/').into()
}

/// Short names such as `SECRET~1` open a file under a name that no rule knows.
pub fn may_be_alias(name: &OsStr) -> bool {
    name.as_encoded_bytes().contains(&b'~')
}

/// Streams (`a:b`) and trailing dots or spaces are further names for a file.
pub fn check_name(name: &OsStr) -> Result<(), Obstacle> {
    let bytes = name.as_encoded_bytes();
    if bytes.contains(&b':') || matches!(bytes.last(), Some(b'.' | b' ')) {
        return Err(Obstacle::Invalid("on Windows a name cannot hold `:` or end in a dot or a space"));
    }
    Ok(())
}

pub fn allow_many_open_files() {}

pub fn stdio() -> io::Result<(Input, Output)> {
    Ok((Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())))
}

pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
