//! Runs git, for the commands that a person starts. The server never runs a program.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

/// Gives what git prints. If it fails, the error is its complaint.
pub(super) fn run(directory: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]).args(arguments);
    let mut git =
        command.current_dir(directory).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = git.stdin.take();
    // On a thread of its own, since git answers while it reads.
    let output = std::thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        git.wait_with_output()
    })?;
    if output.status.success() { Ok(output.stdout) } else { Err(io::Error::other(output.stderr.trim().to_str_lossy())) }
}

/// For a command that prints paths relative to `directory`, each followed by a NUL.
pub(super) fn paths(directory: &Path, arguments: &[&str]) -> io::Result<BTreeSet<PathBuf>> {
    let output = run(directory, arguments, b"")?;
    Ok(output
        .split_str("\0")
        .filter(|path| !path.is_empty())
        .map(|path| directory.join(path.to_path_lossy()))
        .collect())
}
