//! The events of Claude Code, Codex and Gemini CLI, and what each of their tools does to paths.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{How, Replacement, Use, patch, shell};
use crate::authz::{Search, mentioned_paths};
use crate::policy::Action;
use crate::sandbox::{expand_home, is_on_other_share, platform};

/// Gemini CLI has pasted the files in by the time that it asks. What comes before this has their real paths.
const PASTED_FILES: &str = "--- Content from referenced files ---";

/// Some of ripgrep's file types. A search of any other is taken to reach every file.
const LANGUAGES: [(&str, &str); 6] = [
    ("go", "*.go"),
    ("java", "*.{java,jsp,jspx,properties}"),
    ("js", "*.{js,jsx,cjs,mjs,vue}"),
    ("py", "*.{py,pyi}"),
    ("rust", "*.rs"),
    ("ts", "*.{ts,tsx,cts,mts}"),
];

#[derive(Debug, Deserialize)]
pub struct Event {
    hook_event_name: String,
    cwd: Option<PathBuf>,
    /// Only Codex sends this.
    turn_id: Option<Value>,
    prompt: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
}

#[derive(Debug, thiserror::Error)]
pub enum EventError {
    #[error("the event has no `{0}`")]
    Missing(&'static str),
    #[error("the command nests too deeply to be judged")]
    TooDeep,
}

impl Event {
    pub fn client(&self) -> Client {
        match (self.hook_event_name.as_str(), self.tool_name.as_deref()) {
            ("BeforeTool" | "BeforeAgent", _) => Client::Gemini,
            (_, Some("apply_patch" | "view_image")) => Client::Codex,
            _ if self.turn_id.is_some() => Client::Codex,
            _ => Client::Claude,
        }
    }

    pub fn can_ask(&self) -> bool {
        self.client() == Client::Claude && self.hook_event_name == "PreToolUse"
    }

    /// `started_in` is the hook's own working directory.
    pub fn uses(&self, started_in: &Path) -> Result<Vec<Use>, EventError> {
        let directory = started_in.join(self.cwd.as_deref().unwrap_or(".".as_ref()));
        match self.hook_event_name.as_str() {
            "PreToolUse" | "BeforeTool" => {
                let tool = self.tool_name.as_deref().ok_or(EventError::Missing("tool_name"))?;
                Input { fields: &self.tool_input, directory: &directory }.uses(tool, self.client())
            }
            // Codex pastes in no file.
            "UserPromptSubmit" | "BeforeAgent" if self.client() != Client::Codex => {
                let prompt = self.prompt.as_deref().ok_or(EventError::Missing("prompt"))?;
                let paths = mentions(prompt, self.client()).into_iter().map(|word| resolve(&directory, &word));
                Ok(paths
                    .filter(|path| !is_on_other_share(path, &directory) && path.exists())
                    .map(|path| Use { path, how: How::Read })
                    .collect())
            }
            _ => Ok(Vec::new()),
        }
    }
}

pub(super) fn resolve(directory: &Path, path: &str) -> PathBuf {
    platform::join_as_others_do(directory, &expand_home(path.as_ref()))
}

/// Each path that an `@` in a prompt may stand for. One can be quoted, have spaces, or end in a line number.
fn mentions(prompt: &str, client: Client) -> Vec<String> {
    const LONGEST: usize = 300;
    // A prompt can have that line itself, so for Gemini CLI all but the last part is looked at.
    let typed =
        prompt.rsplit_once(PASTED_FILES).filter(|_| client == Client::Gemini).map_or(prompt, |(typed, _)| typed);
    let mut found = mentioned_paths(typed);
    for (at, _) in typed.match_indices('@') {
        let rest = typed.get(at + 1..).unwrap_or_default().trim_start_matches('"');
        let ends = rest.char_indices().chain([(rest.len(), ' ')]).take(LONGEST);
        let ends =
            ends.filter(|(_, c)| c.is_whitespace() || (c.is_ascii_punctuation() && !matches!(c, '/' | '-' | '_')));
        // The dot of `.env.example` is no full stop.
        let ends = ends.filter(|(end, c)| *c != '.' || !rest[end + 1..].starts_with(char::is_alphanumeric));
        found.extend(
            ends.map(|(end, _)| &rest[..end]).filter(|it| !it.is_empty() && !it.contains('\n')).map(Into::into),
        );
    }
    found
}

/// The arguments of one tool call.
struct Input<'e> {
    fields: &'e Value,
    directory: &'e Path,
}

impl Input<'_> {
    fn uses(&self, tool: &str, client: Client) -> Result<Vec<Use>, EventError> {
        let one = |path: PathBuf, how| Ok(vec![Use { path, how }]);
        match tool {
            "Read" | "read_file" | "view_image" | "LSP" => one(self.file()?, How::Read),
            "list_directory" | "LS" => one(self.folder(), How::Read),
            "Write" | "write_file" => one(self.file()?, How::Write(self.text("content").map(Into::into))),
            "NotebookEdit" => one(self.file()?, How::Write(None)),
            "Edit" | "replace" => one(self.file()?, How::Edit(vec![replacement(self.fields)])),
            "MultiEdit" => {
                let edits = self.fields["edits"].as_array().into_iter().flatten();
                one(self.file()?, How::Edit(edits.map(replacement).collect()))
            }
            "apply_patch" => Ok(patch::uses(self.command()?, self.directory)),
            "Grep" | "grep_search" | "search_file_content" => {
                let glob = ["glob", "include_pattern", "include"].iter().find_map(|name| self.text(name));
                let of_type = LANGUAGES.iter().find(|(name, _)| self.text("type") == Some(name)).map(|(_, glob)| *glob);
                one(self.folder(), self.search(Action::Read, glob.or(of_type)))
            }
            "Glob" | "glob" => Ok(vec![self.search_by_glob(Action::List, self.text("pattern").unwrap_or("*"))]),
            "read_many_files" => {
                let globs = ["paths", "include"].iter().filter_map(|name| self.fields[name].as_array()).flatten();
                Ok(globs.filter_map(Value::as_str).map(|glob| self.search_by_glob(Action::Read, glob)).collect())
            }
            "PowerShell" => shell::uses_of_powershell(self.command()?, &self.folder()),
            "Bash" | "run_shell_command" if platform::HAS_POWERSHELL && client != Client::Claude => {
                shell::uses_of_powershell(self.command()?, &self.folder())
            }
            "Bash" | "run_shell_command" => shell::uses(self.command()?, &self.folder()),
            "Monitor" => shell::uses(self.text("command").unwrap_or_default(), self.directory),
            // Palisade's own tools judge for themselves, and what another server's arguments mean is unknown.
            _ if tool.starts_with("mcp_") => Ok(Vec::new()),
            _ => {
                Ok(self.file().into_iter().map(|path| Use { path, how: How::Word { is_likely_path: true } }).collect())
            }
        }
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.fields[name].as_str().filter(|text| name == "content" || !text.is_empty())
    }

    fn command(&self) -> Result<&str, EventError> {
        self.fields["command"].as_str().ok_or(EventError::Missing("command"))
    }

    fn file(&self) -> Result<PathBuf, EventError> {
        let names = ["file_path", "notebook_path", "filePath", "absolute_path", "scriptPath", "path"];
        let path = names.iter().find_map(|name| self.text(name)).ok_or(EventError::Missing("file_path"))?;
        Ok(resolve(self.directory, path))
    }

    fn folder(&self) -> PathBuf {
        let path = ["path", "dir_path", "directory", "workdir"].iter().find_map(|name| self.text(name));
        resolve(self.directory, path.unwrap_or("."))
    }

    fn search(&self, action: Action, glob: Option<&str>) -> How {
        let sees_ignored = self.fields["no_ignore"] == true || self.fields["respect_git_ignore"] == false;
        // Claude Code takes several globs, with spaces or commas between them.
        let parts = glob.into_iter().flat_map(|glob| glob.split([' ', ',']).filter(|_| !glob.contains('{')));
        let globs = glob.into_iter().chain(parts).filter(|glob| !glob.is_empty()).map(Into::into).collect();
        How::Search(Search { action, globs, sees_ignored })
    }

    /// The start of a glob may lead anywhere.
    fn search_by_glob(&self, action: Action, glob: &str) -> Use {
        let literal = glob.split(['*', '?', '[', '{']).next().unwrap_or_default();
        let (start, rest) = glob.split_at(literal.rfind(std::path::is_separator).map_or(0, |slash| slash + 1));
        Use { path: resolve(&self.folder(), start), how: self.search(action, Some(rest)) }
    }
}

fn replacement(fields: &Value) -> Replacement {
    let text = |name: &str| fields[name].as_str().unwrap_or_default().replace("\r\n", "\n");
    let is_for_all = fields["replace_all"] == true || fields["allow_multiple"] == true;
    Replacement { old: text("old_string"), new: text("new_string"), is_for_all }
}
