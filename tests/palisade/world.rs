//! A scratch project, with room beside it for what lies outside the root, and a home directory of its own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::{Command, Stdio};

use crate::client::Client;

pub const BINARY: &str = env!("CARGO_BIN_EXE_palisade");
/// The content of every protected file. No reply may hold it.
pub const SECRET: &str = "hush-4f9a";

/// How the names start of the environment variables that would change what git or the binary does.
const SETTINGS: [&str; 4] = ["GIT_", "XDG_", "ENABLE_", "CLICOLOR"];
const HOME_FOLDERS: [(&str, &str); 6] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_CACHE_HOME", ".cache"),
    ("APPDATA", "AppData/Roaming"),
    ("LOCALAPPDATA", "AppData/Local"),
];

pub struct World {
    _scratch: tempfile::TempDir,
    /// Holds the root.
    pub base: PathBuf,
    pub root: PathBuf,
    /// Holds the configuration and state of every program that the test starts. It lies outside `base`.
    pub home: PathBuf,
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir_in(temporary_dir_without_rules()).unwrap();
        let (base, home) = (scratch.path().join("base"), scratch.path().join("home"));
        let world = Self { root: base.join("app"), base, home, _scratch: scratch };
        fs::create_dir_all(&world.root).unwrap();
        fs::create_dir(&world.home).unwrap();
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

    #[cfg(unix)]
    pub fn write_at_home(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(self.home.join(name).to_str().unwrap(), content);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[cfg(unix)]
    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// The entries below the root, relative to it and with `/` between their names. Links are not entered.
    pub fn entries(&self) -> Vec<String> {
        let relative =
            |path: PathBuf| path.strip_prefix(&self.root).unwrap().to_str().unwrap().replace(MAIN_SEPARATOR, "/");
        disk_below(&self.root).into_keys().map(relative).collect()
    }

    /// Every entry in and beside the root: a file's bytes, a link's target, nothing for the rest.
    pub fn disk(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        disk_below(&self.base)
    }

    /// Any program, started in the root, with none of the settings of the person or the machine that runs the tests.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let is_setting = |name: &OsString| SETTINGS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix));
        for name in std::env::vars_os().map(|(name, _)| name).filter(is_setting) {
            command.env_remove(name);
        }
        command.env("HOME", &self.home).env("USERPROFILE", &self.home);
        command.envs(HOME_FOLDERS.map(|(name, folder)| (name, self.home.join(folder))));
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.root);
        command
    }

    /// Runs git in the root, and gives what it prints. It must succeed.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
        let run = Run::of(self.program("git").args(identity).args(arguments).stdin(Stdio::null()));
        assert_eq!(run.status, 0, "git {arguments:?}: {}", run.stderr);
        run.stdout
    }

    /// Makes `folder` a real repository that tracks nothing. An `info/exclude` that is already there stays.
    pub fn init_repository(&self, folder: &str) {
        let git = self.path(folder).join(".git");
        ["objects", "refs/heads"].iter().for_each(|name| fs::create_dir_all(git.join(name)).unwrap());
        fs::write(git.join("HEAD"), "ref: refs/heads/main\n").unwrap();
        fs::write(git.join("config"), "[core]\n\trepositoryformatversion = 0\n").unwrap();
    }

    /// The binary, started in the root.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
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

/// Rules above a served directory count, so a scratch project must not lie below any.
fn temporary_dir_without_rules() -> PathBuf {
    let has_rules = |dir: &Path| ["AGENTS.md", ".git/HEAD", ".palisade"].iter().any(|name| dir.join(name).exists());
    let candidates = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let mut existing = candidates.iter().filter_map(|dir| palisade::sandbox::canonicalize(dir).ok());
    existing.find(|dir| !dir.ancestors().any(has_rules)).unwrap_or_else(|| {
        panic!(
            "each of {candidates:?} has an AGENTS.md, a repository or .palisade in or above it. Set TMPDIR to another folder"
        )
    })
}

/// Every entry by its relative path, with its kind and mode, and its bytes or its target.
pub type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub fn tree_below(dir: &Path) -> Tree {
    #[cfg(windows)]
    let mode = |path: &Path| std::os::windows::fs::MetadataExt::file_attributes(&path.symlink_metadata().unwrap());
    #[cfg(unix)]
    let mode = |path: &Path| std::os::unix::fs::MetadataExt::mode(&path.symlink_metadata().unwrap());
    disk_below(dir)
        .into_iter()
        .map(|(path, bytes)| (path.strip_prefix(dir).unwrap().into(), (mode(&path), bytes)))
        .collect()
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
