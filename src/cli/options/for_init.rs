//! The options as `init` uses them itself, and as it writes them into a client's configuration.

use std::path::{Path, PathBuf};

use super::Options;
use crate::sandbox::{expand_home, real_path};

impl Options {
    /// What `init` itself needs in order to write.
    pub fn for_setting_up(&self) -> Self {
        let (dirs, no_journal) = (self.dirs.iter().take(1).cloned().collect(), self.no_journal);
        Self { dirs, no_journal, allow_create: true, allow_edit: true, allow_rule_edits: true, ..Self::default() }
    }

    /// The same options for a client's configuration. Without a permission flag or a policy, they permit creating and editing.
    ///
    /// With `project_as`, paths are spelled from there or from `~`, so that they hold on other machines.
    pub fn to_arguments(&self, project: &Path, project_as: Option<&str>) -> std::io::Result<Vec<String>> {
        let spelled = |path: &PathBuf| {
            let path = real_path(&std::path::absolute(expand_home(path))?);
            let starts = project_as.map(|start| [(Some(project.to_owned()), start), (std::env::home_dir(), "~")]);
            let portable = starts.into_iter().flatten().find_map(|(folder, start)| {
                let names = path.strip_prefix(folder?).ok()?.iter().map(|name| format!("/{}", name.to_string_lossy()));
                Some(start.to_owned() + &names.collect::<String>())
            });
            std::io::Result::Ok(portable.unwrap_or_else(|| path.to_string_lossy().into_owned()))
        };
        // Every field is named, so that a new option cannot be forgotten.
        let Self {
            dirs,
            read_only_dirs,
            no_follow_symlinks,
            allow_create,
            allow_edit,
            allow_move,
            allow_delete,
            full_access,
            readonly,
            allow_rule_edits,
            read_ignored,
            no_gitignore,
            policies,
            agent,
            tools,
            disable_tools,
            max_response_bytes,
            explain,
            audit_log,
            no_journal,
            is_undo_by_person: _,
            is_exec: _,
            allows_git_history: _,
        } = self;
        let has_none = policies.is_empty()
            && ![allow_create, allow_edit, allow_move, allow_delete, full_access, readonly].contains(&&true);
        let switches = [
            ("--allow-create", *allow_create || has_none),
            ("--allow-edit", *allow_edit || has_none),
            ("--allow-move", *allow_move),
            ("--allow-delete", *allow_delete),
            ("--full-access", *full_access),
            ("--readonly", *readonly),
            ("--allow-rule-edits", *allow_rule_edits),
            ("--no-follow-symlinks", *no_follow_symlinks),
            ("--read-ignored", *read_ignored),
            ("--no-gitignore", *no_gitignore),
            ("--explain", *explain),
            ("--no-journal", *no_journal),
        ];
        let mut words: Vec<String> =
            switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).into()).collect();
        let list = |names: &[String]| (!names.is_empty()).then(|| names.join(","));
        let values = [
            ("--agent", agent.clone()),
            ("--tools", list(tools)),
            ("--disable-tools", list(disable_tools)),
            ("--max-response-bytes", max_response_bytes.map(|bytes| bytes.to_string())),
        ];
        words.extend(values.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten());
        let is_implied = project_as == Some(".") && dirs.len() <= 1;
        let dirs: Vec<PathBuf> =
            (!is_implied).then(|| project.into()).into_iter().chain(dirs.iter().skip(1).cloned()).collect();
        let paths = [
            ("--policy", &policies[..]),
            ("--audit-log", audit_log.as_slice()),
            ("--read-only-dir", read_only_dirs),
            ("--dir", &dirs),
        ];
        for (flag, path) in paths.into_iter().flat_map(|(flag, paths)| paths.iter().map(move |path| (flag, path))) {
            words.extend([flag.into(), spelled(path)?]);
        }
        Ok(words)
    }
}
