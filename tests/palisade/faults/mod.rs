//! Nothing lost and nothing leaked under faults, races and bad input.
//!
//! `PALISADE_SOAK=1` runs the long tests at their full size.

mod chance;
mod crashes;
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
mod rule_saves;
mod wire;

fn is_soak() -> bool {
    std::env::var_os("PALISADE_SOAK").is_some_and(|value| value == "1")
}

/// How often a long test repeats.
fn repeats(usually: usize, in_soak: usize) -> usize {
    if is_soak() { in_soak } else { usually }
}
