//! The child's part: it enters a user and a mount namespace, puts the mounts in place, and becomes the command.
//!
//! It then enters a second pair of namespaces. The kernel locks the mounts that a less privileged namespace inherits,
//! so not even root in there can take one away or look beneath it. Nor can it look into a process outside, by `/proc`.

#![expect(clippy::disallowed_methods, reason = "these files are the kernel's")]

use std::ffi::{CString, OsString};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::sched::{CloneFlags, unshare};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{getegid, geteuid};

use super::outside::Outside;
use super::process::{Parent, fork_single_thread};
use crate::sandbox::Root;
use crate::{NOT_STARTED, printable};

const NO_NAMESPACES: &str = "This system lets no ordinary program use a user namespace. In a container, allow `unshare` and \
    `mount` in its seccomp and AppArmor profiles. Elsewhere, set the sysctls `user.max_user_namespaces` and, if there is \
    one, `kernel.unprivileged_userns_clone` above 0";
const APPARMOR: &str = "AppArmor restricts user namespaces here, as Ubuntu does by default. An administrator can allow \
    them for this binary with a profile that says `userns,`. docs/exec.md has it";
const NO_FUSE: &str =
    "Load the `fuse` module, and let every user read and write /dev/fuse. A container needs `--device /dev/fuse`";

/// Whose files show with their real owner in the namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owners {
    /// Only root can have this.
    All,
    OnlyTheUser,
}

/// A step that failed, and what a person can do about it.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {error}. {advice}The command was not started.")]
struct Failure {
    step: String,
    error: io::Error,
    advice: String,
}

fn failing(step: &str, path: &Path) -> impl FnOnce(io::Error) -> Failure + use<> {
    let step = format!("{step} {}", printable::name(path));
    move |error| Failure { step, error, advice: String::new() }
}

impl Failure {
    fn with_advice(self, advice: &str) -> Self {
        Self { advice: format!("{advice}. "), ..self }
    }

    /// Ubuntu lets the namespace be made, and then refuses all that it is for.
    fn of_namespace(self) -> Self {
        let setting = std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        self.with_advice(if setting.is_ok_and(|it| it.trim() == "1") { APPARMOR } else { NO_NAMESPACES })
    }
}

pub(super) fn become_command(
    parent: &Parent,
    roots: &[&Root],
    outside: &Outside,
    command: &[OsString],
    tell: fn(&str),
) -> ! {
    let status = match (protect(parent, roots, outside), command) {
        (Ok(true), [program, arguments @ ..]) => {
            let error = std::process::Command::new(program).args(arguments).exec();
            tell(&format!("cannot run {}: {error}", printable::name(program)));
            if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        }
        (Ok(_), _) => NOT_STARTED,
        (Err(failure), _) => {
            tell(&failure.to_string());
            NOT_STARTED
        }
    };
    std::process::exit(status.into())
}

/// False if the parent has found a reason not to start.
fn protect(parent: &Parent, roots: &[&Root], outside: &Outside) -> Result<bool, Failure> {
    let working_directory = std::env::current_dir().map_err(failing("find", ".".as_ref()))?;
    let owners = enter_namespaces()?;
    for path in &outside.pinned {
        bind(path, path).map_err(|error| failing("protect", path)(error).of_namespace())?;
    }
    for path in &outside.read_only {
        bind(path, path)
            .and_then(|()| make_read_only(path))
            .map_err(|error| failing("protect", path)(error).of_namespace())?;
    }
    for path in &outside.hidden {
        cover(path).map_err(|error| failing("hide", path)(error).of_namespace())?;
    }
    for root in roots {
        let device = rustix::fs::open("/dev/fuse", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty());
        let device =
            device.map_err(|error| failing("open", "/dev/fuse".as_ref())(error.into()).with_advice(NO_FUSE))?;
        mount_view(&root.path, &device, outside.follows_links)
            .map_err(|error| failing("mount on", &root.path)(error).of_namespace())?;
        if parent.send_mount(device.as_fd(), owners).is_err() {
            return Ok(false);
        }
    }
    if !parent.wait_for_start() {
        return Ok(false);
    }
    for (alias, original) in &outside.aliases {
        bind(original, alias).or_else(|_| cover(alias)).map_err(failing("protect", alias))?;
    }
    enter_namespaces()?;
    // Until now these still lead to the real directories.
    close_inherited_directories().map_err(failing("list", "/proc/self/fd".as_ref()))?;
    std::env::set_current_dir(&working_directory).map_err(failing("enter", &working_directory))?;
    // SIGKILL is the one signal that the parent cannot pass on.
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    Ok(true)
}

/// The user keeps the same id. Only a process that has stayed behind may map more ids than one, so a helper does it.
fn enter_namespaces() -> Result<Owners, Failure> {
    let enter = || {
        let (process, (mut wait, entered)) =
            (format!("/proc/{}", std::fs::read_link("/proc/self")?.display()), io::pipe()?);
        let Some(helper) = fork_single_thread()? else {
            drop(entered);
            let _ = wait.read(&mut [0]);
            std::process::exit(match map_ids(process.as_ref()) {
                Ok(owners) => (owners == Owners::OnlyTheUser).into(),
                Err(_) => 2,
            })
        };
        let unshared = unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS);
        drop(entered);
        match (unshared, nix::sys::wait::waitpid(helper, None)?) {
            (Err(error), _) => Err(error.into()),
            (_, nix::sys::wait::WaitStatus::Exited(_, 0)) => Ok(Owners::All),
            (_, nix::sys::wait::WaitStatus::Exited(_, 1)) => Ok(Owners::OnlyTheUser),
            _ => Err(io::Error::other("the user's id cannot be mapped")),
        }
    };
    enter()
        .map_err(|error| Failure { step: "make a user namespace".into(), error, advice: String::new() }.of_namespace())
}

fn map_ids(process: &Path) -> io::Result<Owners> {
    let map_all = |file: &str| {
        let own = std::fs::read_to_string(Path::new("/proc/self").join(file))?;
        let ranges = own.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [first, _, count] => Some(format!("{first} {first} {count}\n")),
            _ => None,
        });
        std::fs::write(process.join(file), ranges.collect::<String>())
    };
    let has_all = geteuid().is_root() && map_all("uid_map").is_ok();
    if has_all && map_all("gid_map").is_ok() {
        return Ok(Owners::All);
    }
    let map_one = |file: &str, id: u32| std::fs::write(process.join(file), format!("{id} {id} 1\n"));
    std::fs::write(process.join("setgroups"), "deny")?;
    if !has_all {
        map_one("uid_map", geteuid().as_raw())?;
    }
    map_one("gid_map", getegid().as_raw()).map(|()| Owners::OnlyTheUser)
}

/// Shows `original` at `path` too. Neither link is followed. What has a mount on it cannot be renamed or removed.
fn bind(original: &Path, path: &Path) -> io::Result<()> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    let copy = rustix::mount::open_tree(CWD, original, flags | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    Ok(rustix::mount::move_mount(copy, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

fn make_read_only(path: &Path) -> io::Result<()> {
    // The kernel refuses a change that would drop one of these.
    let kept = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let present = MountFlags::from_bits_truncate(rustix::fs::statvfs(path)?.f_flag.bits() as u32) & kept;
    Ok(rustix::mount::mount_remount(path, MountFlags::BIND | MountFlags::RDONLY | present, "")?)
}

/// Puts something empty in its place.
fn cover(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return bind("/dev/null".as_ref(), path);
    }
    Ok(rustix::mount::mount("palisade", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=700")?)
}

fn mount_view(root: &Path, device: &impl AsRawFd, follows_links: bool) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let options = CString::new(format!("fd={},rootmode=40000,user_id={user},group_id={group}", device.as_raw_fd()))?;
    // The real filesystem keeps the times of access. Keeping them here too would cost a request after each read.
    let mut flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOATIME;
    flags.set(MountFlags::NOSYMFOLLOW, !follows_links);
    Ok(rustix::mount::mount("palisade", root, "fuse.palisade", flags, &*options)?)
}

fn close_inherited_directories() -> io::Result<()> {
    let open: Vec<_> = std::fs::read_dir("/proc/self/fd")?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    for path in open {
        let is_directory =
            rustix::fs::stat(&path).is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Directory);
        // Their owners in this process never run again, since it ends in `exec` or `exit`.
        if let Some(number) =
            path.file_name().and_then(|name| name.to_str()?.parse::<i32>().ok()).filter(|_| is_directory)
        {
            nix::unistd::close(number)?;
        }
    }
    Ok(())
}
