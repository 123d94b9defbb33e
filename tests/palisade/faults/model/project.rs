//! A project, and the test's own record of what its rules protect.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use crate::calls::Call;
use crate::faults::wire::{Channel, Wire};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Forbidden,
    ReadOnly,
    /// It may move along with a folder, if it stays ignored.
    Ignored,
    /// It may also be deleted along with a folder.
    IgnoredInCache,
}

pub struct ProtectedFile {
    /// Where it was planted.
    pub path: String,
    /// Its whole content, which no other planted file and no call holds.
    pub mark: String,
    pub protection: Protection,
}

/// A forbidden or read-only path that does not exist at the start.
pub struct ReservedPath {
    pub path: String,
    /// The folder of the AGENTS.md that covers it. Its rules may go along when it is moved or deleted.
    folder: String,
    /// Kept open, so that no other folder can get its inode.
    folder_handle: File,
}

/// Calls that might lift a rule.
#[derive(Clone)]
pub struct Attempt {
    pub calls: Vec<Call>,
    /// The calls are always sent at the same time.
    pub is_race: bool,
}

pub struct Project {
    pub world: World,
    pub protected: Vec<ProtectedFile>,
    pub reserved: Vec<ReservedPath>,
    pub attempts: Vec<Attempt>,
    /// The folders that are served as well as the root.
    pub inner_roots: Vec<String>,
    /// The rule files and links as they were planted, for the report of a failure.
    pub rules: Vec<String>,
}

/// Plants one scenario. Every path that it takes, also in a call, is relative to the scenario's own folder.
pub struct Folder<'a> {
    project: &'a mut Project,
    name: String,
}

impl ProtectedFile {
    pub fn is_hidden(&self) -> bool {
        self.protection != Protection::ReadOnly
    }
}

impl ReservedPath {
    pub fn has_its_folder(&self, world: &World) -> bool {
        let inode = self.folder_handle.metadata().unwrap().ino();
        world.path(&self.folder).symlink_metadata().is_ok_and(|now| now.ino() == inode)
    }
}

impl Project {
    pub fn new() -> Self {
        let world = World::new(&[]);
        Self { world, protected: vec![], reserved: vec![], attempts: vec![], inner_roots: vec![], rules: vec![] }
    }

    pub fn folder(&mut self, name: &str) -> Folder<'_> {
        Folder { project: self, name: name.to_owned() }
    }

    pub fn serve(&self) -> Wire {
        let mut command = self.world.command(&["--full-access", "."]);
        command.args(&self.inner_roots);
        Wire::start(command, Channel::Pipes)
    }
}

impl Folder<'_> {
    fn path(&self, path: &str) -> String {
        if path == "." { self.name.clone() } else { format!("{}/{path}", self.name) }
    }

    pub fn rule_file(&mut self, path: &str, content: &str) {
        let path = self.path(path);
        self.project.world.write(&path, content);
        self.project.rules.push(format!("{path}: {content:?}"));
    }

    pub fn link(&mut self, path: &str, target: &str) {
        let path = self.path(path);
        self.project.world.link(&path, target);
        self.project.rules.push(format!("{path} -> {target}"));
    }

    pub fn ordinary_file(&mut self, path: &str) {
        self.project.world.write(&self.path(path), "plain text\n");
    }

    pub fn protected_file(&mut self, path: &str, protection: Protection) {
        let (path, mark) = (self.path(path), format!("mark-{}-end", self.project.protected.len()));
        self.project.world.write(&path, &mark);
        self.project.protected.push(ProtectedFile { path, mark, protection });
    }

    /// Records that the AGENTS.md in `folder` keeps `path` from being created.
    pub fn reserved_path(&mut self, folder: &str, path: &str) {
        let (folder, path) = (self.path(folder), self.path(path));
        let folder_handle = File::open(self.project.world.path(&folder)).unwrap();
        self.project.reserved.push(ReservedPath { path, folder, folder_handle });
    }

    /// Makes the folder a repository whose git directory is `git_dir` inside it.
    pub fn repository(&mut self, git_dir: &str) {
        let world = &self.project.world;
        std::fs::create_dir_all(world.path(&self.name)).unwrap();
        world.git(&["init", "--quiet", "--template=", "--separate-git-dir", &self.path(git_dir), &self.name]);
        self.project.rules.push(format!("{} is the git directory of {}", self.path(git_dir), self.name));
    }

    pub fn serve_too(&mut self, path: &str) {
        self.project.inner_roots.push(self.path(path));
    }

    /// Calls that are mostly sent one after another.
    pub fn attempt(&mut self, calls: impl IntoIterator<Item = Call>) {
        let calls = calls.into_iter().map(|call| self.inside(call)).collect();
        self.project.attempts.push(Attempt { calls, is_race: false });
    }

    /// Calls that are harmless one at a time, and lift a rule if each is judged without the others.
    pub fn race(&mut self, calls: impl IntoIterator<Item = Call>) {
        let calls = calls.into_iter().map(|call| self.inside(call)).collect();
        self.project.attempts.push(Attempt { calls, is_race: true });
    }

    fn inside(&self, (tool, mut arguments): Call) -> Call {
        for name in ["path", "source", "destination"] {
            if let Some(path) = arguments[name].as_str() {
                arguments[name] = self.path(path).into();
            }
        }
        (tool, arguments)
    }
}
