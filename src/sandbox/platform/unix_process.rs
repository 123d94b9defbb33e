//! The limits, standard streams and signals of the process, on Linux and macOS.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use nix::sys::signal::{SigSet, Signal};
use rustix::fs::FileType;
use rustix::process::{Resource, Rlimit};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};

use super::{Input, Output};

/// For this thread and those that it starts, a write past `ulimit -f` fails, and does not kill the process. Calls that
/// run at once each hold a few files open, so that limit is raised.
pub fn prepare_for_limits() {
    let _ = SigSet::from(Signal::SIGXFSZ).thread_block();
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    // macOS refuses more than 10,240 while it reports no maximum.
    let wanted = current.map(|current| current.max(maximum.unwrap_or(10_240)));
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
