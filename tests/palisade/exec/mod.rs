//! `palisade exec`. Most tests keep an idle command running, and make their own system calls on its view.

/// Declares tests that need FUSE and user namespaces.
macro_rules! with_fuse {
    ($($test:item)*) => {
        $(
            #[test]
            #[cfg_attr(not(has_fuse), ignore = "this user has no /dev/fuse, or cannot mount in a user namespace")]
            $test
        )*
    };
}
pub(crate) use with_fuse;

mod filesystem;
mod freshness;
mod git;
mod matrix;
mod outside;
mod process;
mod rule_files;
mod undo;

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::behaviour::{agents, assert_has, assert_lacks};
use crate::world::{Run, SECRET, World, tree_below};

const FULL: &[&str] = &["--full-access"];

/// A running `palisade exec`.
pub struct View<'w> {
    world: &'w World,
    palisade: Child,
    command: u32,
}

impl World {
    fn exec(&self, flags: &[&str], script: &str) -> Command {
        let mut command = self.command(&["exec"]);
        command.args(flags).args(["--", "sh", "-c", script]);
        for who in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{who}_NAME"), "Test").env(format!("GIT_{who}_EMAIL"), "test@example.invalid");
        }
        command
    }

    /// Runs a script, which must start and must show no secret.
    #[track_caller]
    fn shell(&self, flags: &[&str], script: &str) -> Run {
        let run = Run::of(self.exec(flags, &format!("echo started; {script}")).stdin(Stdio::null()));
        assert_lacks(&format!("{run:?}"), &[SECRET]);
        let stdout = run.stdout.strip_prefix("started\n").unwrap_or_else(|| panic!("it did not start: {run:?}")).into();
        Run { stdout, ..run }
    }

    /// The same, and every command in it must succeed without a word on stderr.
    #[track_caller]
    fn work(&self, flags: &[&str], script: &str) -> String {
        let run = self.shell(flags, &format!("set -e; {script}"));
        assert!(run.status == 0 && run.stderr.is_empty(), "{run:?}");
        run.stdout
    }

    pub fn view(&self, flags: &[&str]) -> View<'_> {
        let mut command = self.exec(flags, "echo $$; read _");
        let stderr = fs::File::create(self.home.join("stderr")).unwrap();
        let mut palisade = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        let line = BufReader::new(palisade.stdout.take().unwrap()).lines().next();
        let line = line.unwrap_or_else(|| panic!("{}", fs::read_to_string(self.home.join("stderr")).unwrap()));
        View { world: self, palisade, command: line.unwrap().parse().unwrap() }
    }

    fn commit_all(&self) {
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.git(&["add", "."]);
        self.git(&["commit", "--quiet", "--message=first"]);
    }
}

impl View<'_> {
    /// A path in the root, as the command has it.
    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}", self.command, self.world.path(name).display()).into()
    }

    pub fn read(&self, name: &str) -> io::Result<String> {
        fs::read_to_string(self.path(name))
    }

    fn names(&self, directory: &str) -> Vec<String> {
        let names = fs::read_dir(self.path(directory)).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<String> = names.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Lets the command end, and gives what Palisade has said.
    pub fn end(mut self) -> String {
        self.palisade.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert!(self.palisade.wait().unwrap().success());
        fs::read_to_string(self.world.home.join("stderr")).unwrap()
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        let _ = self.palisade.kill();
        let _ = self.palisade.wait();
    }
}

fn project() -> World {
    let rules = agents("forbidden: [secrets/, \"*.key\"]\nread_only: [db/schema.sql]");
    World::new(&[
        ("AGENTS.md", &rules),
        (".gitignore", "secrets/\n*.key\n.env\nbuild/\n"),
        ("secrets/a.txt", SECRET),
        ("conf/a.key", SECRET),
        ("conf/plain", "plain\n"),
        (".env", SECRET),
        ("db/schema.sql", "create\n"),
        ("src/a.py", "one\n"),
    ])
}
