//! Merges the server and the hook into a client's project configuration. Comments, order and other entries stay.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::commands::{self, COMMAND};

/// Longer than the hook lets itself take.
const HOOK_SECONDS: u64 = 30;
const OTHER_FORM: &str = "it does not have the form that the client expects";
const URL_FIELDS: [&str; 2] = ["url", "httpUrl"];
const IS_REMOTE: &str = "its server `palisade` is reached by a URL. Rename or remove it, and run this again";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Client {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Vscode,
}

/// Gives the new text of a file from the old one, which is empty if there is none.
type Merge = fn(Client, &str, &[String]) -> Result<String, String>;

impl Client {
    /// `exists` says whether the project has a file.
    pub fn files(self, exists: impl Fn(&str) -> bool) -> Vec<(&'static str, Merge)> {
        match self {
            Self::Claude => vec![(".mcp.json", with_server), (".claude/settings.json", with_hooks)],
            Self::Codex => vec![(".codex/config.toml", with_server_in_toml), (".codex/hooks.json", with_hooks)],
            Self::Gemini => vec![(".gemini/settings.json", |client, text, arguments| {
                with_hooks(client, &with_server(client, text, arguments)?, arguments)
            })],
            Self::Opencode => {
                vec![(if exists("opencode.jsonc") { "opencode.jsonc" } else { "opencode.json" }, with_server)]
            }
            Self::Cursor => vec![(".cursor/mcp.json", with_server)],
            Self::Vscode => vec![(".vscode/mcp.json", with_server)],
        }
    }

    /// How its configuration names the project. The others start their servers there.
    pub fn project_variable(self) -> Option<&'static str> {
        matches!(self, Self::Cursor | Self::Vscode).then_some("${workspaceFolder}")
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Claude | Self::Gemini => "The hook counts only when the client is started at the top of the project.",
            Self::Codex => "Codex uses these once you trust the project, and then the hook.",
            Self::Opencode | Self::Cursor | Self::Vscode => {
                "This client has no hook here, so no rule applies to its own tools."
            }
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, it)| (name.clone(), input(it))).collect())
        }
    }
}

fn field(object: &CstObject, name: &str) -> Option<Value> {
    object.get(name)?.value()?.to_serde_value()
}

/// These words are left where they are, with their comments.
fn length_of_same_start(old: &[&str], new: &[String]) -> usize {
    old.iter().zip(new).take_while(|(old, new)| old == new).count()
}

fn add_missing_fields(object: &CstObject, fields: &Value) {
    let missing = fields.as_object().into_iter().flatten().filter(|(name, _)| object.get(name).is_none());
    missing.for_each(|(name, value)| _ = object.append(name, input(value)));
}

fn edit_json(text: &str, edit: impl FnOnce(CstObject) -> Result<(), &'static str>) -> Result<String, String> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())?;
    root.object_value_or_create().ok_or(OTHER_FORM).and_then(edit)?;
    Ok(root.to_string())
}

fn with_server(client: Client, text: &str, arguments: &[String]) -> Result<String, String> {
    let (list, defaults) = match client {
        // Without `alwaysLoad`, the model has to search for the tools first.
        Client::Claude => ("mcpServers", json!({"command": COMMAND, "args": [], "alwaysLoad": true})),
        Client::Opencode => ("mcp", json!({"type": "local", "command": [COMMAND]})),
        Client::Vscode => ("servers", json!({"type": "stdio", "command": COMMAND, "args": []})),
        Client::Codex | Client::Gemini | Client::Cursor => ("mcpServers", json!({"command": COMMAND, "args": []})),
    };
    edit_json(text, |top| {
        let server = top.object_value_or_create(list).and_then(|it| it.object_value_or_create("palisade"));
        let server = server.ok_or(OTHER_FORM)?;
        if URL_FIELDS.iter().any(|name| server.get(name).is_some()) {
            return Err(IS_REMOTE);
        }
        add_missing_fields(&server, &defaults);
        // In opencode's file, `command` is the list of all the words.
        let (name, first) = match client {
            Client::Opencode => ("command", None),
            _ => ("args", field(&server, "command")),
        };
        let Some(Value::Array(rest)) = field(&server, name) else { return Err(OTHER_FORM) };
        let old: Option<Vec<&str>> = first.iter().chain(&rest).map(Value::as_str).collect();
        let old = old.ok_or(OTHER_FORM)?;
        let new = commands::server(&old, arguments)?;
        let (list, same) = (server.array_value(name).ok_or(OTHER_FORM)?, length_of_same_start(&old, &new));
        list.elements().into_iter().skip(same - first.iter().len()).for_each(CstNode::remove);
        new[same..].iter().for_each(|word| _ = list.append(word.into()));
        Ok(())
    })
}

fn with_hooks(client: Client, text: &str, arguments: &[String]) -> Result<String, String> {
    let command = commands::hook(&format!("{COMMAND} hook"), arguments)?;
    let (events, hook) = match client {
        Client::Gemini => (
            ["BeforeTool", "BeforeAgent"].as_slice(),
            json!({"type": "command", "command": command, "timeout": HOOK_SECONDS * 1000}),
        ),
        _ => (
            // Codex pastes no file into a prompt.
            if client == Client::Codex { &["PreToolUse"][..] } else { &["PreToolUse", "UserPromptSubmit"] },
            json!({"type": "command", "command": command, "timeout": HOOK_SECONDS, "onFailure": "block"}),
        ),
    };
    edit_json(text, |top| {
        for event in events {
            let groups = top.object_value_or_create("hooks").and_then(|it| it.array_value_or_create(event));
            let groups = groups.ok_or(OTHER_FORM)?;
            let lists = groups.elements().into_iter().filter_map(|group| group.as_object()?.array_value("hooks"));
            let mut has_ours = false;
            for entry in lists.flat_map(|list| list.elements()).filter_map(|it| it.as_object()) {
                if let Some(Value::String(old)) = field(&entry, "command")
                    && let Some(new) = commands::hook(&old, arguments)?
                {
                    entry.get("command").filter(|_| new != old).inspect(|command| command.set_value(new.into()));
                    add_missing_fields(&entry, &hook);
                    has_ours = true;
                }
            }
            if !has_ours {
                groups.append(input(&json!({"hooks": [hook]})));
            }
        }
        Ok(())
    })
}

fn replace_from(list: &mut toml_edit::Array, start: usize, words: &[String]) {
    // A comment after the last word that stays is stored as the prefix of the next.
    let prefix = list.get(start).and_then(|next| next.decor().prefix()?.as_str()).map(str::to_owned);
    (start..list.len()).rev().for_each(|place| _ = list.remove(place));
    list.extend(words);
    match (prefix, list.get_mut(start)) {
        (Some(prefix), Some(next)) => next.decor_mut().set_prefix(prefix),
        (Some(prefix), None) if prefix.contains('#') => list.set_trailing(
            [prefix.trim_end(), "\n", list.trailing().as_str().unwrap_or_default().trim_start()].concat(),
        ),
        _ => {}
    }
}

fn with_server_in_toml(_: Client, text: &str, arguments: &[String]) -> Result<String, String> {
    // The whole error would quote the file, which may hold a token.
    let mut document = text.parse::<toml_edit::DocumentMut>().map_err(|error| error.message().to_owned())?;
    let mut server: &mut dyn toml_edit::TableLike = document.as_table_mut();
    for name in ["mcp_servers", "palisade"] {
        let mut new = toml_edit::Table::new();
        new.set_implicit(true);
        server = server.entry(name).or_insert(new.into()).as_table_like_mut().ok_or(format!("`{name}` is no table"))?;
    }
    if URL_FIELDS.iter().any(|name| server.contains_key(name)) {
        return Err(IS_REMOTE.into());
    }
    let command = server.entry("command").or_insert(toml_edit::value(COMMAND)).as_str().map(str::to_owned);
    let list = server.entry("args").or_insert(toml_edit::value(toml_edit::Array::new()));
    let list = list.as_array_mut().ok_or(OTHER_FORM)?;
    let old: Option<Vec<&str>> = [command.as_deref()].into_iter().chain(list.iter().map(|it| it.as_str())).collect();
    let old = old.ok_or(OTHER_FORM)?;
    let new = commands::server(&old, arguments)?;
    let same = length_of_same_start(&old, &new);
    replace_from(list, same - 1, &new[same..]);
    let merged = document.to_string();
    Ok(if text.contains("\r\n") { merged.replace("\r\n", "\n").replace('\n', "\r\n") } else { merged })
}
