//! Nothing lost and nothing leaked under faults, races and bad input.
//!
//! `PALISADE_SOAK=1` runs the long tests at their full size.

mod approval;
mod crashes;
#[cfg(target_os = "linux")]
mod every_tool;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod large_texts;
#[cfg(target_os = "linux")]
mod limits;
mod long_calls;
#[cfg(target_os = "linux")]
mod memory;
mod model;
#[cfg(target_os = "linux")]
mod mounts;
mod odd_trees;
mod protocol;
mod races;
mod recovery;
mod replacing;
mod rule_saves;
pub mod wire;
