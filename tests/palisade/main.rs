//! Tests of the real binary. They are one crate, so that they link once.

#![expect(clippy::disallowed_methods, reason = "tests set up files of their own")]

mod behaviour;
mod calls;
mod client;
mod docs;
#[cfg(target_os = "linux")]
mod exec;
#[cfg(target_os = "linux")]
mod faults;
mod random;
mod world;
