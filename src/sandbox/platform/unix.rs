//! Linux and macOS.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, OpenOptions};
use nix::sys::signal::{SigSet, Signal};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use xattr::FileExt;

use super::{Input, Output};
use crate::sandbox::{Attributes, Metadata, Obstacle};

pub const HANDLES_BLOCK_RENAMES: bool = false;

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

/// Gives `to` the mode of `from`, and its owner and extended attributes as far as the process may.
pub fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let (old, new) = (from.metadata()?, to.metadata()?);
    if (old.uid(), old.gid()) != (new.uid(), new.gid()) {
        let _ = fchown(to, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(to, None, Some(old.gid())));
    }
    for name in from.list_xattr().into_iter().flatten() {
        if let Ok(Some(value)) = from.get_xattr(&name)
            && let Err(error) = to.set_xattr(&name, &value)
            && !matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported)
        {
            return Err(error);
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
        let _ = fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group)));
        found = file.metadata()?;
    }
    for inherited in file.list_xattr().into_iter().flatten() {
        if inherited.as_bytes().starts_with(b"system.posix_acl_") {
            file.remove_xattr(inherited)?;
        }
    }
    for (name, value) in &attributes.extended {
        if let Err(error) = file.set_xattr(OsStr::from_bytes(name), value)
            && !matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported)
        {
            return Err(error);
        }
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

/// The path that another program reaches by this spelling.
pub fn as_others_read(path: PathBuf) -> PathBuf {
    path
}

pub fn path_of_shell_word(word: &str) -> PathBuf {
    word.into()
}

/// For this thread and those that it starts, a write past `ulimit -f` fails, and does not kill the process. Calls that
/// run at once each hold a few files open, so that limit is raised.
pub fn prepare_for_limits() {
    let _ = SigSet::from(Signal::SIGXFSZ).thread_block();
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    // macOS refuses more than 10,240 while it reports no maximum.
    let wanted = Some(maximum.unwrap_or(10_240)).max(current);
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
}

/// Standard input and output. Sockets and pipes are polled, which saves two thread hops a call.
pub fn stdio() -> io::Result<(Input, Output)> {
    let kind = |fd: &OwnedFd| io::Result::Ok(FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode));
    let socket = |fd: OwnedFd| {
        let stream = std::os::unix::net::UnixStream::from(fd);
        stream.set_nonblocking(true)?;
        // A reply that fits goes out in one write.
        let _ = rustix::net::sockopt::set_socket_send_buffer_size(&stream, 1 << 20);
        tokio::net::UnixStream::from_std(stream)
    };
    let (stdin, stdout) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let input: Input = match kind(&stdin)? {
        FileType::Socket => Box::new(socket(stdin)?),
        FileType::Fifo => Box::new(pipe::Receiver::from_owned_fd(stdin)?),
        _ => Box::new(tokio::io::stdin()),
    };
    let output: Output = match kind(&stdout)? {
        FileType::Socket => Box::new(socket(stdout)?),
        FileType::Fifo => Box::new(pipe::Sender::from_owned_fd(stdout)?),
        _ => Box::new(tokio::io::stdout()),
    };
    Ok((input, output))
}

/// Listens from now on, and finishes when the process is asked to end.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
