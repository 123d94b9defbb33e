//! `palisade exec`

use std::ffi::OsString;
use std::process::ExitCode;

use super::{Options, Unusable, output};
use crate::NOT_STARTED;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Start even though git tracks a file that may not be read, and so can show it
    #[arg(long)]
    allow_git_history: bool,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

/// Returns only if the command cannot be started.
pub(super) fn run(arguments: &Arguments) -> ExitCode {
    let mut options = arguments.options.clone();
    (options.is_exec, options.allows_git_history) = (true, arguments.allow_git_history);
    let Err(Unusable(problem)) = start(&options, &arguments.command);
    output::error(&problem);
    ExitCode::from(NOT_STARTED)
}

#[cfg(target_os = "linux")]
fn start(options: &Options, command: &[OsString]) -> Result<std::convert::Infallible, Unusable> {
    crate::exec::run(options.for_exec()?, command, output::note)?.repeat()
}

#[cfg(not(target_os = "linux"))]
fn start(_: &Options, _: &[OsString]) -> Result<std::convert::Infallible, Unusable> {
    Err(Unusable(
        "exec works only on Linux, so the command was not started. Use a Linux machine, container or WSL 2".into(),
    ))
}
