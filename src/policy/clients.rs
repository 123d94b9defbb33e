//! The names that are guarded wherever they are: Palisade's own folder, and the files that configure a client.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::loader::HOLDS_POLICIES;
use super::reader::Reader;
use super::{Entry, Source};
use crate::sandbox::{Kind, names};

const CLIENT_FILES: &str = include_str!("../../policies/clients.txt");
pub const CONFIGURES_A_CLIENT: &str = "it configures a client";

struct GuardedName {
    names: Vec<&'static str>,
    is_exception: bool,
    why: &'static str,
}

/// The lines of the list, as `policy show` prints them.
pub fn client_files() -> impl Iterator<Item = &'static str> {
    CLIENT_FILES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

static GUARDED: LazyLock<Vec<GuardedName>> = LazyLock::new(|| {
    let lines = client_files().map(|line| (line, CONFIGURES_A_CLIENT)).chain([(".palisade/", HOLDS_POLICIES)]);
    let parse = |(line, why): (&'static str, _)| GuardedName {
        names: line.trim_matches(['!', '/']).split('/').collect(),
        is_exception: line.starts_with('!'),
        why,
    };
    lines.map(parse).collect()
});

/// The last line that matches a path by its first names.
fn last_match(path: &[&[u8]], kind: Kind) -> Option<&'static GuardedName> {
    GUARDED.iter().rfind(|guarded| {
        // A link named `.vscode` decides what `.vscode/tasks.json` is.
        let is_long_enough = path.len() >= guarded.names.len() || (kind == Kind::Link && !guarded.is_exception);
        is_long_enough && guarded.names.iter().zip(path).all(|(name, found)| name.as_bytes() == *found)
    })
}

impl Entry {
    /// Why its name makes a change to it a change to the rules. Names above its roots do not count, nor do those
    /// inside an ignored directory, where packages ship them.
    pub fn guarded_because(&self) -> Option<&'static str> {
        let upward = std::iter::once(&self.name).chain(self.parent.folder.ancestors().map(|folder| &folder.name));
        let mut folded: Vec<_> =
            upward.filter(|name| !name.is_empty()).map(|name| names::fold(name.as_encoded_bytes())).collect();
        folded.reverse();
        let path: Vec<&[u8]> = folded.iter().map(|name| &**name).collect();
        self.by_root.iter().find_map(|(root, found)| {
            let ignoring = found.matches.iter().filter(|found| found.kind.ignores_or_is_on_request());
            let last_depth = ignoring.map(|found| found.depth).min().unwrap_or(path.len());
            let mut starts = (self.parent.root(*root).depth..=last_depth).filter_map(|depth| path.get(depth - 1..));
            starts.find_map(|rest| last_match(rest, self.kind).filter(|guarded| !guarded.is_exception)).map(|it| it.why)
        })
    }
}

/// Where the links among the guarded names of one directory lead.
pub(super) fn linked_sources(reader: Reader<'_>, directory: &Path) -> Vec<Source> {
    let of_name = |guarded: &GuardedName| {
        let (way, _) = reader.follow(directory, &guarded.names.iter().collect::<PathBuf>());
        way.sources(Some(guarded.why)).filter(|_| !way.passed.is_empty()).collect::<Vec<_>>()
    };
    GUARDED.iter().filter(|guarded| !guarded.is_exception).flat_map(of_name).collect()
}

/// The Markdown files that clients load without being told to.
pub fn is_instructions(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let has_name = || {
        let name = name.to_string_lossy().to_lowercase();
        ["agents.", "claude.", "gemini."].iter().any(|start| name.starts_with(start))
    };
    is_markdown(name) && (has_name() || path.iter().any(|folder| folder == ".claude" || folder == ".gemini"))
}

/// Clients take such files for instructions.
pub fn is_markdown(name: &OsStr) -> bool {
    const EXTENSIONS: [&str; 6] = ["md", "markdown", "mdx", "mdc", "mdown", "mkd"];
    Path::new(name).extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)))
}
