//! Windows.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};
use etcetera::BaseStrategy;

use super::{Input, Output};
use crate::sandbox::{Attributes, Metadata, Obstacle, names};

/// An open directory cannot be renamed, and nothing can be renamed over an open file.
pub const HANDLES_BLOCK_RENAMES: bool = true;
/// Codex and Gemini CLI run their commands in it.
pub const HAS_POWERSHELL: bool = true;

/// `FILE_FLAG_BACKUP_SEMANTICS` opens a directory too, and `FILE_FLAG_OPEN_REPARSE_POINT` follows no link.
const ENTRY_ITSELF: u32 = 0x0200_0000 | 0x0020_0000;

pub fn open_directory(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Opens the empty file that stands for `path` in locking. Those are among the user's application data.
#[expect(clippy::disallowed_methods, reason = "it is Palisade's own file")]
fn open_stand_in(path: &Path, options: &mut std::fs::OpenOptions) -> io::Result<File> {
    let locks = etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir().join(r"palisade\locks");
    std::fs::create_dir_all(&locks)?;
    let name = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&names::fold_path(path)));
    options.read(true).write(true).create(true).open(locks.join(name))
}

/// Windows has no locks on directories.
pub fn open_to_lock(directory: &Path) -> Option<File> {
    open_stand_in(directory, &mut File::options()).ok()
}

/// Keeps other Palisade processes from replacing a file, for as long as the result lives.
pub fn try_reserve(path: &Path) -> Result<Option<File>, TryLockError> {
    const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    match open_stand_in(path, File::options().share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE)) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION) => Err(TryLockError::WouldBlock),
        opened => Ok(opened.ok()),
    }
}

#[expect(clippy::disallowed_methods, reason = "rules are read for the server, never for the agent")]
pub fn open_rule_file(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn system_configuration() -> PathBuf {
    std::env::var_os("ProgramData").map_or_else(|| r"C:\ProgramData".into(), PathBuf::from)
}

/// Of a link itself, not of its target. Only a handle gives the file's id and its number of links.
#[expect(clippy::disallowed_methods, reason = "the handle gives no access to the content")]
pub fn metadata_at(path: &Path) -> io::Result<Metadata> {
    Metadata::from_file(&File::options().access_mode(0).custom_flags(ENTRY_ITSELF).open(path)?)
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
pub fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    restore_mode(from, to)
}

/// Makes an entry removable that is marked read-only.
pub fn allow_removal(dir: &Dir, name: &OsStr) {
    const FILE_READ_ATTRIBUTES: u32 = 0x80;
    const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
    let mut options = OpenOptions::new();
    cap_std::fs::OpenOptionsExt::access_mode(&mut options, FILE_WRITE_ATTRIBUTES | FILE_READ_ATTRIBUTES);
    cap_std::fs::OpenOptionsExt::custom_flags(&mut options, ENTRY_ITSELF);
    if dir.symlink_metadata(name).is_ok_and(|found| found.permissions().readonly() && !found.is_symlink()) {
        let _ = dir.open_with(name, &options).and_then(|file| set_mode(&file.into_std(), 0o666));
    }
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

#[expect(clippy::disallowed_methods, reason = "this is the one caller")]
pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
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

/// Streams (`a:b`) and trailing dots or spaces are further names for a file. Some names are devices in every folder.
pub fn check_name(name: &OsStr) -> Result<(), Obstacle> {
    let name = name.to_string_lossy().to_ascii_uppercase();
    if name.contains([':', '<', '>', '"', '|', '?', '*']) || name.ends_with(['.', ' ']) {
        return Err(Obstacle::Invalid("on Windows a name cannot hold any of `:<>\"|?*`, or end in a dot or a space"));
    }
    let stem = name.split('.').next().unwrap_or_default().trim_end_matches(' ');
    let port = stem.strip_suffix(|last: char| last.is_ascii_digit() || "¹²³".contains(last));
    if ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem) || matches!(port, Some("COM" | "LPT")) {
        return Err(Obstacle::Invalid("on Windows that name is reserved for a device, with any extension"));
    }
    Ok(())
}

/// The path that another program reaches by this spelling, from `directory`.
///
/// `.env.`, `.env::$DATA` and `C:.env` are all `.env`, and `\??\` is `\\?\`.
pub fn join_as_others_do(directory: &Path, path: &Path) -> PathBuf {
    let mut below_drive = path.components();
    let is_on_same_drive = !path.has_root() && below_drive.next() == directory.components().next();
    let path = match path.to_str().and_then(|text| text.strip_prefix(r"\??\")) {
        Some(rest) => format!(r"\\?\{rest}").into(),
        None => directory.join(if is_on_same_drive { below_drive.as_path() } else { path }),
    };
    let path = if path.has_root() { path } else { std::path::absolute(&path).unwrap_or(path) };
    let plain = |part| match part {
        Component::Normal(name) if let Some(text) = name.to_str() => {
            OsStr::new(text.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']))
        }
        other => other.as_os_str(),
    };
    path.components().map(plain).collect()
}

/// The shell that clients use here is Git Bash, in which `/c/dir` is `C:/dir`.
pub fn path_of_shell_word(word: &str) -> PathBuf {
    match word.strip_prefix('/').map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
        Some((drive, rest)) if matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic()) => {
            format!("{drive}:/{rest}").into()
        }
        _ => word.into(),
    }
}

pub fn prepare_for_limits() {}

pub fn stdio() -> io::Result<(Input, Output)> {
    Ok((Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())))
}

pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

/// A rename fails while any program has the old file open, as a virus scanner does for a moment.
pub fn retry_while_in_use(rename: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match rename() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                if started.elapsed() > Duration::from_secs(1) {
                    return Err(io::Error::other("another program has it open, or it may not be replaced"));
                }
                std::thread::sleep(Duration::from_millis(5));
            }
            done => return done,
        }
    }
}
