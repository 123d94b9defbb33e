//! A scratch project, with room beside it for what lies outside the root.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::client::Client;

pub const BINARY: &str = env!("CARGO_BIN_EXE_palisade");
/// The content of every protected file. No reply may hold it.
pub const SECRET: &str = "hush-4f9a";

pub struct World {
    _scratch: tempfile::TempDir,
    /// Holds the root.
    pub base: PathBuf,
    pub root: PathBuf,
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let base = dunce::canonicalize(scratch.path()).unwrap();
        let world = Self { root: base.join("app"), base, _scratch: scratch };
        fs::create_dir(&world.root).unwrap();
        files.iter().for_each(|(name, content)| world.write(name, content));
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every entry in and beside the root: a file's bytes, a link's target, nothing for the rest.
    pub fn disk(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        disk_below(&self.base)
    }

    /// The binary, started in the root.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(&self.root);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(arguments).stdin(Stdio::null()))
    }

    pub fn serve(&self, arguments: &[&str]) -> Client<'_> {
        Client::start(self, self.command(arguments))
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

pub fn disk_below(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut disk = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        let content = if kind.is_file() {
            fs::read(&path).unwrap()
        } else if kind.is_symlink() {
            fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
        } else {
            disk.extend(kind.is_dir().then(|| disk_below(&path)).into_iter().flatten());
            Vec::new()
        };
        disk.insert(path, content);
    }
    disk
}
