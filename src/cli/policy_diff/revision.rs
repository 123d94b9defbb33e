//! Reads the rule files of a git revision, to be laid over those of the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::cli::git;
use crate::policy::{Planned, Present};
use crate::sandbox::{canonicalize, normalize};

/// One repository at the revision.
pub(super) struct Revision {
    top: PathBuf,
    tree: String,
    entries: BTreeMap<PathBuf, TreeEntry>,
}

/// How the working tree differs from the revision.
#[derive(Default)]
pub(super) struct Changes {
    pub paths: BTreeSet<PathBuf>,
    /// From where to where.
    pub moved: Vec<(PathBuf, PathBuf)>,
}

struct TreeEntry {
    mode: String,
    object: String,
}

const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

impl Revision {
    /// Of the repository that holds `directory`.
    pub fn read(directory: &Path, name: &str) -> io::Result<Self> {
        let line = |arguments: &[&str]| git::run(directory, arguments, b"").map(|it| it.trim_end().to_owned());
        let top = canonicalize(&line(&["rev-parse", "--show-toplevel"])?.to_path_lossy())?;
        let tree = line(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{tree}}")])?
            .to_str_lossy()
            .into_owned();
        let entry = |line: &[u8]| {
            let (fields, path) = line.split_once_str("\t")?;
            let [mode, _, object] = fields.to_str().ok()?.split(' ').collect::<Vec<_>>()[..] else { return None };
            let path = normalize(&top.join(path.to_path_lossy()));
            Some((path, TreeEntry { mode: mode.into(), object: object.into() }))
        };
        let entries = git::run(&top, &["ls-tree", "-r", "-z", &tree], b"")?.split_str("\0").filter_map(entry).collect();
        Ok(Self { top, tree, entries })
    }

    /// Each path that rules can come from, as it was then. `policies` are the paths of the `--policy` arguments. Files
    /// that git ignores belong to this machine, and stay as they are.
    pub fn rule_files(&self, policies: &[PathBuf]) -> io::Result<Vec<(PathBuf, Planned)>> {
        let links = self.contents(|_, entry| entry.mode == LINK)?;
        let links: Vec<(PathBuf, PathBuf)> =
            links.into_iter().map(|(path, to)| (path, to.to_path_lossy().into())).collect();
        let more_names = links.iter().map(|(_, target)| target).chain(policies).filter_map(|path| path.file_name());
        let more_names: BTreeSet<OsString> = more_names.map(Into::into).collect();
        let may_hold_rules = |path: &Path| {
            path.file_name().is_some_and(|name| !Present::of(name).is_empty() || more_names.contains(name))
                || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cedar"))
                || path.ends_with(".palisade")
                || path.ends_with(".palisade/policies")
        };
        let today = git::paths(&self.top, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        let mut planned: BTreeMap<PathBuf, Planned> = today
            .into_iter()
            .filter(|path| may_hold_rules(path) && !is_directory(path))
            .map(|path| (path, Planned::Nothing))
            .collect();
        let files = self.contents(|path, entry| entry.mode.starts_with("100") && may_hold_rules(path))?;
        let files = files.into_iter().map(|(path, bytes)| (path, Planned::Bytes(bytes)));
        for (path, then) in files.chain(links.into_iter().map(|(path, target)| (path, Planned::Link(target)))) {
            let folders = path.ancestors().skip(1).take_while(|folder| *folder != self.top);
            planned.extend(folders.filter(|folder| !is_directory(folder)).map(|it| (it.into(), Planned::NewDirectory)));
            planned.insert(path, then);
        }
        Ok(planned.into_iter().collect())
    }

    pub fn changes(&self) -> io::Result<Changes> {
        let diff = ["diff", "--name-status", "--find-renames", "--no-relative", "-z", &self.tree, "--"];
        let output = git::run(&self.top, &diff, b"")?;
        let (mut fields, mut changes) = (output.split_str("\0"), Changes::default());
        let path = |field: &[u8]| normalize(&self.top.join(field.to_path_lossy()));
        while let Some((status, first)) = fields.next().zip(fields.next().map(path)) {
            let second = status.starts_with(b"R").then(|| fields.next()).flatten().map(path);
            changes.moved.extend(second.clone().map(|second| (first.clone(), second)));
            changes.paths.extend(second.into_iter().chain([first]));
        }
        changes.paths.append(&mut git::paths(&self.top, &["ls-files", "-z", "--others", "--exclude-standard"])?);
        Ok(changes)
    }

    pub fn is_submodule(&self, path: &Path) -> bool {
        self.entries.get(path).is_some_and(|entry| entry.mode == SUBMODULE)
    }

    /// Whether a file named Palisade then.
    pub fn named_palisade(&self, file: &Path) -> bool {
        self.contents(|path, _| path == file)
            .is_ok_and(|found| found.iter().any(|(_, text)| text.contains_str("palisade")))
    }

    fn contents(&self, is_wanted: impl Fn(&Path, &TreeEntry) -> bool) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
        let wanted: Vec<_> = self.entries.iter().filter(|(path, entry)| is_wanted(path, entry)).collect();
        let objects: String = wanted.iter().map(|(_, entry)| format!("{}\n", entry.object)).collect();
        let output = git::run(&self.top, &["cat-file", "--batch=%(objectsize)"], objects.as_bytes())?;
        let mut rest = &output[..];
        let mut next = || {
            let (size, after) = rest.split_once_str("\n")?;
            let (content, after) = after.split_at_checked(size.to_str().ok()?.parse().ok()?)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        let contents = wanted.into_iter().map(|(path, _)| Some((path.clone(), next()?)));
        contents.collect::<Option<_>>().ok_or_else(|| io::Error::other("git lacks one of its rule files"))
    }
}

fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
