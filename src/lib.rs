//! Palisade gives a coding agent files over MCP, under rules that compile to Cedar.
//!
//! The product is the `palisade` binary. This library exists for it, its tests and its fuzz targets, and is not a
//! stable interface. Imports point down the table in `docs/architecture.md`.

pub mod authz;
pub mod budget;
pub mod cli;
pub mod control;
#[cfg(target_os = "linux")]
pub mod exec;
pub mod fs;
pub mod hashline;
pub mod hook;
pub mod images;
pub mod index;
pub mod journal;
pub mod policy;
pub mod printable;
pub mod sandbox;
pub mod search;
pub mod server;
pub mod syntax;
pub mod text;
pub mod threads;
pub mod tools;
pub mod xml;

/// The exit status of `palisade exec` when it has not started the command, as `env` and `timeout` have it.
const NOT_STARTED: u8 = 125;
