//! The two processes: the fork, the messages between them, and passing on signals and the exit status.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::libc::SI_KERNEL;
use nix::sys::signal::{SigSet, Signal, kill, raise};
use nix::sys::signalfd::SignalFd;
use nix::unistd::{ForkResult, Pid};
use rustix::fs::{Mode, OFlags};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::process::{Resource, Rlimit, WaitOptions};

use super::namespace::Owners;
use crate::sandbox::platform;

/// A terminal sends these to both processes itself.
const FROM_TERMINAL: [Signal; 6] =
    [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU, Signal::SIGWINCH];

pub(super) enum Fork {
    Parent(Child),
    Child(Parent),
}

/// The child, as the parent has it. Dropping this before `start` ends the child.
pub(super) struct Child {
    id: Pid,
    socket: UnixStream,
    signals: SignalFd,
}

/// The parent, as the child has it.
pub(super) struct Parent(UnixStream);

/// How the command ended.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Status(u8),
    Signal(i32),
}

/// `None` in the child.
#[expect(unsafe_code, reason = "a new user namespace needs a process with one thread, and std has no fork")]
pub(super) fn fork_single_thread() -> io::Result<Option<Pid>> {
    // The directory has two links more than the process has threads.
    if rustix::fs::stat("/proc/self/task")?.st_nlink != 3 {
        return Err(io::Error::other("the process has several threads"));
    }
    // SAFETY: no other thread exists, so none holds a lock or is in the middle of an allocation.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

/// All that the parent needs changed about itself is changed after the fork, so the command inherits none of it.
pub(super) fn fork() -> io::Result<Fork> {
    let (in_parent, in_child) = UnixStream::pair()?;
    let Some(id) = fork_single_thread()? else { return Ok(Fork::Child(Parent(in_child))) };
    #[expect(unsafe_code, reason = "fuser has no other way to set the stack size of its threads")]
    // SAFETY: the process had one thread a moment ago, and has started none since.
    unsafe {
        std::env::set_var("RUST_MIN_STACK", crate::threads::STACK_BYTES.to_string());
    }
    SigSet::all().thread_block()?;
    platform::prepare_for_limits();
    // A pipe ends when the command closes it, as it would without Palisade.
    let nothing = rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
    rustix::stdio::dup2_stdin(&nothing).and_then(|()| rustix::stdio::dup2_stdout(&nothing))?;
    Ok(Fork::Parent(Child { id, socket: in_parent, signals: SignalFd::new(&SigSet::all())? }))
}

impl Parent {
    pub fn send_mount(&self, device: BorrowedFd<'_>, owners: Owners) -> io::Result<()> {
        let (mut space, devices) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [device]);
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&devices));
        let message = [u8::from(owners == Owners::All)];
        rustix::net::sendmsg(&self.0, &[IoSlice::new(&message)], &mut attached, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    /// False if the parent has given up.
    pub fn wait_for_start(&self) -> bool {
        (&self.0).read_exact(&mut [0]).is_ok()
    }
}

impl Child {
    pub fn id(&self) -> Pid {
        self.id
    }

    /// The FUSE device of each mount. `None` if the child has given up.
    pub fn receive_mounts(&self, count: usize) -> io::Result<Option<(Vec<OwnedFd>, Owners)>> {
        let (mut devices, mut message) = (Vec::new(), [0]);
        while devices.len() < count {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut attached = RecvAncillaryBuffer::new(&mut space);
            rustix::net::recvmsg(
                &self.socket,
                &mut [IoSliceMut::new(&mut message)],
                &mut attached,
                RecvFlags::CMSG_CLOEXEC,
            )?;
            let Some(RecvAncillaryMessage::ScmRights(received)) = attached.drain().next() else { return Ok(None) };
            devices.extend(received);
        }
        Ok(Some((devices, if message == [1] { Owners::All } else { Owners::OnlyTheUser })))
    }

    pub fn start(&self) -> io::Result<()> {
        // The kernel applies the command's own mask before it asks the view.
        rustix::process::umask(Mode::empty());
        (&self.socket).write_all(&[1])
    }

    /// Passes signals on until the child ends.
    pub fn wait(&self) -> io::Result<Ending> {
        let id = rustix::process::Pid::from_raw(self.id.as_raw());
        loop {
            if let Some((_, status)) = rustix::process::waitpid(id, WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
                match (status.exit_status(), status.terminating_signal()) {
                    (Some(status), _) => return Ok(Ending::Status(status as u8)),
                    (_, Some(signal)) => return Ok(Ending::Signal(signal)),
                    // The shell waits for this process, so it must stop too. Whoever stops only the child will also
                    // continue only the child.
                    _ if status.stopping_signal() != Some(Signal::SIGSTOP as i32) || is_in_foreground() => {
                        raise(Signal::SIGSTOP)?
                    }
                    _ => {}
                }
            }
            let Some(received) = self.signals.read_signal()? else { continue };
            let Ok(signal) = Signal::try_from(received.ssi_signo as i32) else { continue };
            let has_it_already = received.ssi_code == SI_KERNEL && FROM_TERMINAL.contains(&signal);
            if !has_it_already && signal != Signal::SIGCHLD && received.ssi_pid != std::process::id() {
                kill(self.id, signal)?;
            }
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "it is the terminal")]
fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp()))
}

impl Ending {
    /// Ends this process in the same way.
    pub fn repeat(self) -> ! {
        let status = match self {
            Self::Status(status) => status.into(),
            Self::Signal(number) => {
                let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
                let _ = Signal::try_from(number)
                    .and_then(|signal| SigSet::from(signal).thread_unblock().and_then(|()| raise(signal)));
                // The signal was one that Rust's runtime ignores or handles. A shell shows it as this status.
                128 + number
            }
        };
        std::process::exit(status)
    }
}
