//! The paths that hold policies, the audit log or a client's configuration, whatever is in them.

use std::path::{Path, PathBuf};

use super::Session;
use crate::sandbox::{Kind, names, real_path};

const CLIENT_FILES: [&str; 8] = [
    ".mcp.json",
    "claude_desktop_config.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".gemini/settings.json",
];

const POLICIES: &str = "it holds policies";
const CLIENT: &str = "it configures an MCP client";

/// The guarded paths that no name gives away, folded, each with its reason. They count wherever their links lead.
pub(super) type Guarded = Vec<(String, &'static str)>;

fn folded(path: &Path) -> String {
    names::fold_text(&path.to_string_lossy()).replace(std::path::MAIN_SEPARATOR, "/")
}

fn configures_a_client(path: &str, kind: Kind) -> bool {
    let ends_in = |end: &str| path.strip_suffix(end).is_some_and(|rest| rest.ends_with('/'));
    let is_their_folder =
        |file: &str| kind == Kind::Link && file.split_once('/').is_some_and(|(folder, _)| ends_in(folder));
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    CLIENT_FILES.iter().any(|file| ends_in(file) || is_their_folder(file))
        || folder.ends_with("/.claude") && name.starts_with("settings") && name.ends_with(".json")
}

impl Session<'_> {
    pub(super) fn why_guarded(&self, path: &Path, kind: Kind) -> Option<&'static str> {
        let path = folded(path);
        if path.split('/').any(|name| name == ".palisade") {
            return Some(POLICIES);
        }
        if configures_a_client(&path, kind) {
            return Some(CLIENT);
        }
        let is_under =
            |guarded: &str| path.strip_prefix(guarded).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let find = |guarded: &Guarded| guarded.iter().find(|(guarded, _)| is_under(guarded)).map(|(_, why)| *why);
        let may_configure = path.ends_with(".json") || path.ends_with(".toml");
        find(self.guarded.get_or_init(|| self.own_files()))
            .or_else(|| may_configure.then(|| find(self.linked_clients.get_or_init(|| self.client_files()))).flatten())
    }

    fn own_files(&self) -> Guarded {
        let groups = (0..self.views.len()).flat_map(|root| &self.view(root).groups);
        let given = &self.authorizer.flags.policies;
        let loaded = groups
            .flat_map(|group| &group.files)
            .flat_map(|file| [Some(&*file.path), file.path.parent().filter(|dir| dir.ends_with(".palisade/policies"))]);
        let real: Vec<PathBuf> = given.iter().map(PathBuf::as_path).chain(loaded.flatten()).map(real_path).collect();
        let log = self.authorizer.audit.iter().map(|log| (folded(&log.path), "it is the audit log"));
        given.iter().chain(&real).map(|path| (folded(path), POLICIES)).chain(log).collect()
    }

    fn client_files(&self) -> Guarded {
        let homes =
            self.authorizer.roots.0.iter().enumerate().flat_map(|(index, root)| [root.dir(), &self.view(index).top]);
        homes.flat_map(|home| CLIENT_FILES.map(|file| (folded(&real_path(&home.join(file))), CLIENT))).collect()
    }
}
