//! Everything that differs between operating systems. Each offers the same functions, except those that only `exec` uses.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod linux_landlock;
#[cfg(target_os = "linux")]
mod linux_locks;
#[cfg(target_os = "linux")]
mod linux_mounts;
#[cfg(target_os = "linux")]
mod linux_place;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unix_attributes;
#[cfg(unix)]
mod unix_process;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use self::{linux::*, linux_landlock::*, linux_locks::*, linux_mounts::*, linux_place::*};
#[cfg(unix)]
pub use self::{unix::*, unix_attributes::*, unix_process::*};
#[cfg(not(target_os = "linux"))]
pub use portable::*;
#[cfg(windows)]
pub use windows::*;

pub type Input = Box<dyn tokio::io::AsyncRead + Send + Unpin>;
pub type Output = Box<dyn tokio::io::AsyncWrite + Send + Unpin>;

/// One event from an `EventQueue`.
pub struct Event<'a> {
    pub watch: i32,
    /// `None` when it concerns what is watched itself.
    pub name: Option<&'a std::ffi::OsStr>,
    pub has_appeared: bool,
    pub removes_directory: bool,
    pub ends_watch: bool,
}

/// Tells a file from every other on the machine.
pub type FileId = (u64, u64);

/// What the kernel keeps a thread from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Restrictions {
    #[default]
    None,
    /// With this kernel or filesystem, restricting files could refuse a permitted write.
    NotOnFiles,
    /// An older kernel, which lacks some of the restrictions.
    Partial,
    Full,
}
