//! Merges the server and the hook into a client's project configuration. Comments, order and other entries stay.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

/// Found on each developer's `PATH`, so that the configuration can be committed.
pub(super) const COMMAND: &str = "palisade";
/// Longer than the hook lets itself take.
const HOOK_SECONDS: u64 = 30;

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

/// Leaves the other fields of `object`, and those that are right already.
fn set_fields(object: &CstObject, fields: &Value) {
    for (name, value) in fields.as_object().into_iter().flatten() {
        match object.get(name) {
            Some(field) if field.value().and_then(|it| it.to_serde_value()).as_ref() == Some(value) => {}
            Some(field) => field.set_value(input(value)),
            None => _ = object.append(name, input(value)),
        }
    }
}

/// `edit` gives `None` where a value has an unexpected type.
fn edit_json(text: &str, edit: impl FnOnce(CstObject) -> Option<()>) -> Result<String, String> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())?;
    root.object_value_or_create().and_then(edit).ok_or("it does not have the form that the client expects")?;
    Ok(root.to_string())
}

fn with_server(client: Client, text: &str, arguments: &[String]) -> Result<String, String> {
    let (list, server) = match client {
        // Without `alwaysLoad`, the model has to search for the tools first.
        Client::Claude => ("mcpServers", json!({"command": COMMAND, "args": arguments, "alwaysLoad": true})),
        Client::Opencode => ("mcp", json!({"type": "local", "command": ([&[COMMAND.to_owned()], arguments].concat())})),
        Client::Vscode => ("servers", json!({"type": "stdio", "command": COMMAND, "args": arguments})),
        Client::Codex | Client::Gemini | Client::Cursor => {
            ("mcpServers", json!({"command": COMMAND, "args": arguments}))
        }
    };
    edit_json(text, |top| {
        top.object_value_or_create(list)?.object_value_or_create("palisade").map(|it| set_fields(&it, &server))
    })
}

fn with_hooks(client: Client, text: &str, arguments: &[String]) -> Result<String, String> {
    let words = [COMMAND, "hook"].into_iter().chain(arguments.iter().map(String::as_str));
    let command = shlex::try_join(words).map_err(|error| error.to_string())?;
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
    let is_ours = |hook: &CstObject| {
        hook.to_serde_value().is_some_and(|it| it["command"].as_str().is_some_and(|it| it.contains("palisade hook")))
    };
    edit_json(text, |top| {
        for event in events {
            let groups = top.object_value_or_create("hooks")?.array_value_or_create(event)?;
            let lists = groups.elements().into_iter().filter_map(|group| group.as_object()?.array_value("hooks"));
            match lists.flat_map(|list| list.elements()).filter_map(|hook| hook.as_object()).find(is_ours) {
                Some(ours) => set_fields(&ours, &hook),
                None => _ = groups.append(input(&json!({"hooks": [hook]}))),
            }
        }
        Some(())
    })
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
    server.insert("command", toml_edit::value(COMMAND));
    server.insert("args", toml_edit::value(toml_edit::Array::from_iter(arguments)));
    let merged = document.to_string();
    Ok(if text.contains("\r\n") { merged.replace("\r\n", "\n").replace('\n', "\r\n") } else { merged })
}
