//! Files, directories and names, on Linux and macOS.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, OpenOptions};
use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use crate::sandbox::{Metadata, Obstacle};

pub const HANDLES_BLOCK_RENAMES: bool = false;
pub const HAS_POWERSHELL: bool = false;

pub fn open_directory(path: &Path) -> io::Result<Dir> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

pub fn open_to_lock(directory: &Path) -> Option<File> {
    open_directory(directory).ok().map(Dir::into_std_file)
}

/// Never blocks, even when a FIFO has taken the file's place.
pub fn open_rule_file(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

pub fn system_configuration() -> PathBuf {
    "/etc".into()
}

/// Of a link itself, not of its target.
#[expect(clippy::disallowed_methods, reason = "here it is complete")]
pub fn metadata_at(path: &Path) -> io::Result<Metadata> {
    path.symlink_metadata().map(Metadata::from_just_metadata)
}

pub fn rename_exclusively(from: &Dir, name: &OsStr, to: &Dir, to_name: &OsStr) -> io::Result<()> {
    rename_with(from, name, to, to_name, RenameFlags::NOREPLACE)
}

pub fn exchange(one: &Dir, name: &OsStr, other: &Dir, other_name: &OsStr) -> io::Result<()> {
    rename_with(one, name, other, other_name, RenameFlags::EXCHANGE)
}

pub fn retry_while_in_use(rename: impl Fn() -> io::Result<()>) -> io::Result<()> {
    rename()
}

/// Fails with `Unsupported` on a filesystem that lacks the flag. Linux answers `EINVAL` there, and macOS `ENOTSUP`.
fn rename_with(from: &Dir, name: &OsStr, to: &Dir, to_name: &OsStr, flags: RenameFlags) -> io::Result<()> {
    let renamed = rustix::fs::renameat_with(from, name, to, to_name, flags).map_err(io::Error::from);
    renamed.map_err(|error| if is_unsupported(&error) { io::ErrorKind::Unsupported.into() } else { error })
}

/// Makes the directory and its parents if they are missing, and closes it to all other users.
pub fn open_private_directory(path: &Path) -> io::Result<Dir> {
    let create = || std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    let directory = open_directory(path).or_else(|_| create().and_then(|()| open_directory(path)))?;
    let found = rustix::fs::fstat(&directory)?;
    if found.st_uid != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it belongs to another user"));
    }
    if found.st_mode & 0o077 != 0 {
        rustix::fs::fchmod(&directory, Mode::RWXU)?;
    }
    Ok(directory)
}

/// A file that is made with these options is open to its owner alone, whatever the directory's default ACL says.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    cap_std::fs::OpenOptionsExt::mode(options, 0o600)
}

/// The name of the user who runs the process, or else the user's id.
pub fn user_name() -> String {
    let named = ["USER", "LOGNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
    named.unwrap_or_else(|| rustix::process::getuid().as_raw().to_string())
}

/// The reverse of `OsStr::as_encoded_bytes`.
pub fn name_of_bytes(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

pub fn create_link(dir: &Dir, name: &OsStr, target: &Path) -> io::Result<()> {
    Ok(rustix::fs::symlinkat(target, dir, name)?)
}

/// The last change to content or metadata, which unlike the modification time no program can set.
pub fn changed(metadata: &Metadata) -> SystemTime {
    use cap_std::fs::MetadataExt;
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32)
}

pub fn permissions(metadata: &Metadata) -> String {
    format!("{:o}", cap_std::fs::MetadataExt::mode(metadata) & 0o7777)
}

pub fn can_owner_search(directory: &Metadata) -> bool {
    cap_std::fs::MetadataExt::mode(directory) & 0o100 != 0
}

/// The mode bits count for root too: they say what the owner wants.
pub fn is_writable(dir: &Dir, name: &OsStr, metadata: &Metadata) -> bool {
    !metadata.permissions().readonly()
        && rustix::fs::accessat(dir, name, rustix::fs::Access::WRITE_OK, AtFlags::empty()) != Err(Errno::ACCESS)
}

pub fn is_readable(dir: &Dir, name: &OsStr) -> bool {
    rustix::fs::accessat(dir, name, rustix::fs::Access::READ_OK, AtFlags::empty()).is_ok()
}

/// Fails as removing an entry of `dir` would, for want of permission or on a read-only filesystem.
pub fn check_removal(dir: &Dir) -> io::Result<()> {
    Ok(rustix::fs::accessat(dir, ".", rustix::fs::Access::WRITE_OK, AtFlags::empty())?)
}

/// Here the file itself can be locked.
pub fn try_reserve(_path: &Path) -> Result<Option<File>, TryLockError> {
    Ok(None)
}

/// Makes a file or a directory last through a power loss.
#[expect(clippy::disallowed_methods, reason = "this is the one caller")]
pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // There it asks the drive to empty its cache, which a share cannot pass on.
        Err(error) if cfg!(target_os = "macos") && is_unsupported(&error) => Ok(rustix::fs::fsync(file)?),
        done => done,
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    [Errno::NOTSUP, Errno::NOTTY, Errno::INVAL].map(Some).contains(&Errno::from_io_error(error))
}

/// A directory as a file, to copy its attributes or to sync it.
pub fn as_file(dir: &Dir) -> io::Result<Option<File>> {
    Ok(Some(rustix::fs::openat(dir, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into()))
}

pub fn path_of_uri(decoded: Vec<u8>) -> PathBuf {
    OsString::from_vec(decoded).into()
}

pub fn may_be_alias(_name: &OsStr) -> bool {
    false
}

pub fn check_name(_name: &OsStr) -> Result<(), Obstacle> {
    Ok(())
}

/// The path that another program reaches by this spelling, from `directory`.
pub fn join_as_others_do(directory: &Path, path: &Path) -> PathBuf {
    directory.join(path)
}

/// Makes an entry removable that is marked read-only. Here only its directory counts.
pub fn allow_removal(_dir: &Dir, _name: &OsStr) {}

pub fn path_of_shell_word(word: &str) -> PathBuf {
    word.into()
}
