//! `palisade hook`.

mod shell;

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{agents, assert_has, assert_lacks};
use crate::world::{SECRET, World};

const RULES: &str = "forbidden: [secrets/, \"*.key\"]\nread_only: [locked/]\nask_before_change: [db/]";

fn project() -> World {
    let world = World::new(&[
        ("AGENTS.md", &agents(RULES)),
        (".gitignore", ".env\nbuild/\n"),
        (".env", SECRET),
        ("secrets/a b.txt", SECRET),
        ("conf/tls.key", SECRET),
        ("locked/a", "a\n"),
        ("db/a.sql", "a\n"),
        ("src/a.py", "a\n"),
        ("build/out", "a\n"),
        ("README.md", "a\n"),
    ]);
    world.init_repository(".");
    world
}

/// `deny: …`, `ask: …`, or nothing.
fn answer_to(world: &World, flags: &[&str], event: &[u8]) -> String {
    let mut command = world.command(&[&["hook"], flags].concat());
    command.env_remove("CLAUDE_PROJECT_DIR").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut hook = command.spawn().unwrap();
    hook.stdin.take().unwrap().write_all(event).unwrap();
    let output = hook.wait_with_output().unwrap();
    let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert_lacks(&stderr, &[SECRET]);
    match (output.status.code().unwrap(), stdout.is_empty(), stderr.is_empty()) {
        (0, true, true) => String::new(),
        (2, true, false) => format!("deny: {stderr}"),
        (0, false, true) => {
            let said = &serde_json::from_str::<Value>(&stdout).unwrap()["hookSpecificOutput"];
            format!("{}: {}", said["permissionDecision"].as_str().unwrap(), said["permissionDecisionReason"])
        }
        other => panic!("{other:?}: {stdout}{stderr}"),
    }
}

fn event(world: &World, tool: &str, input: Value) -> Value {
    let name = if tool.starts_with(char::is_uppercase) || tool == "apply_patch" { "PreToolUse" } else { "BeforeTool" };
    json!({"hook_event_name": name, "cwd": world.root, "tool_name": tool, "tool_input": input})
}

fn answer(world: &World, event: &Value) -> String {
    answer_to(world, &["--full-access"], event.to_string().as_bytes())
}

#[track_caller]
fn expect(world: &World, verdict: &str, events: impl IntoIterator<Item = Value>) {
    let answers = events.into_iter().map(|event| (answer(world, &event), event));
    let wrong = answers.filter(|(answer, _)| answer.split(':').next() != Some(verdict));
    let wrong: String =
        wrong.map(|(answer, event)| format!("{} {}: {answer}\n", event["tool_input"], event["prompt"])).collect();
    assert!(wrong.is_empty(), "expected {verdict:?}:\n{wrong}");
}

#[track_caller]
fn expect_of_commands(verdict: &str, commands: &[&str]) {
    let world = project();
    expect(&world, verdict, commands.iter().map(|command| event(&world, "Bash", json!({"command": command}))));
}

#[test]
fn the_built_in_tools_of_each_client_are_judged() {
    let world = project();
    let edit = |path, old, new| json!({"file_path": path, "old_string": old, "new_string": new});
    let patch = |body: &str| json!({"command": format!("*** Begin Patch\n*** {body}\n*** End Patch")});
    let events = |calls: Vec<(&str, Value)>| {
        calls.into_iter().map(|(tool, input)| event(&world, tool, input)).collect::<Vec<_>>()
    };
    expect(
        &world,
        "deny",
        events(vec![
            ("Read", json!({"file_path": world.path(".env")})),
            ("read_file", json!({"file_path": "src/../.env"})),
            ("Read", json!({})),
            ("view_image", json!({"path": "secrets/a.png"})),
            ("list_directory", json!({"dir_path": "secrets"})),
            ("Write", json!({"file_path": "locked/a", "content": ""})),
            ("write_file", json!({"file_path": "AGENTS.md", "content": ""})),
            ("Write", json!({"file_path": "CLAUDE.md", "content": "See @.env"})),
            ("NotebookEdit", json!({"notebook_path": "locked/a"})),
            ("Edit", edit("AGENTS.md", "secrets/, ", "")),
            ("replace", edit("AGENTS.md", "not found", "")),
            ("replace", edit("README.md", "not found", "@.env")),
            ("apply_patch", patch("Update File: locked/a\n@@\n-a\n+b")),
            ("apply_patch", patch("Update File: AGENTS.md\n@@\n-read_only: [locked/]")),
            ("apply_patch", patch("Add File: a.key\n+a")),
            ("apply_patch", patch("Update File: src/a.py\n*** Move to: locked/b\n@@\n-a\n+b")),
            ("run_shell_command", json!({"command": "cat tls.key", "dir_path": "conf"})),
            ("PowerShell", json!({"command": "Get-Content -Path '.env' | Out-Host"})),
            ("PowerShell", json!({"command": "Remove-Item locked/a"})),
            ("Grep", json!({"pattern": "a"})),
            ("grep_search", json!({"dir_path": "conf", "include_pattern": "*.{key,py}"})),
            ("Grep", json!({"glob": ".env*"})),
            ("Grep", json!({"path": ".."})),
            ("Glob", json!({"pattern": "../app/conf/*"})),
        ]),
    );
    expect(
        &world,
        "",
        events(vec![
            ("Read", json!({"file_path": "build/out"})),
            ("Read", json!({"file_path": world.base.join("outside")})),
            ("Write", json!({"file_path": "build/new/a", "content": ""})),
            ("Edit", edit("AGENTS.md", "# Notes", "# More")),
            ("apply_patch", patch("Update File: AGENTS.md\n@@\n ---\n-# Notes\n+# More")),
            ("replace", edit("src/a.py", "b", "c")),
            ("Grep", json!({"path": "src"})),
            ("Grep", json!({"glob": "*.py"})),
            ("Grep", json!({"type": "py"})),
            ("glob", json!({"pattern": "**/*.py"})),
            ("list_directory", json!({"dir_path": "."})),
            ("mcp_other_read", json!({"path": ".env"})),
            ("WebSearch", json!({})),
        ]),
    );
    assert_has(&answer(&world, &event(&world, "Grep", json!({}))), &["regex_search_content"]);
    assert_lacks(&answer(&world, &event(&world, "Grep", json!({}))), &["tls"]);
}

#[test]
fn a_search_passes_over_a_secret_that_git_ignores_unless_it_is_told_not_to() {
    let world = World::new(&[(".gitignore", ".env\n"), (".env", SECRET)]);
    expect(&world, "deny", [event(&world, "Grep", json!({}))]);
    world.init_repository(".");
    expect(&world, "", [event(&world, "Grep", json!({}))]);
    expect(&world, "deny", [event(&world, "grep_search", json!({"no_ignore": true}))]);
}

#[test]
fn a_prompt_that_would_paste_in_a_secret_is_denied() {
    let world = project();
    let prompt = |name: &str, prompt: &str| json!({"hook_event_name": name, "cwd": world.root, "prompt": prompt});
    let denied = ["See @.env.", "@conf/tls.key#L1-2, please", "See @\"secrets/a b.txt\"", "List @secrets"];
    expect(&world, "deny", denied.map(|text| prompt("UserPromptSubmit", text)));
    let pasted = "\n--- Content from referenced files ---\nContent from @a:\n@.env";
    expect(&world, "deny", [prompt("BeforeAgent", &format!("See @secrets/a b.txt now{pasted}"))]);
    let plain = ["Is .env set? Ask a@b.invalid", "See @src/a.py and @.env.example", "@types/node @"];
    expect(&world, "", plain.map(|text| prompt("UserPromptSubmit", text)));
    expect(&world, "", [prompt("BeforeAgent", &format!("See @src/a.py{pasted}"))]);
}

#[test]
fn only_claude_code_is_asked_to_ask() {
    let world = project();
    let mut write = event(&world, "Bash", json!({"command": "echo a > db/a.sql"}));
    assert_has(&answer(&world, &write), &["ask: ", "edit db/a.sql", "AGENTS.md:4"]);
    expect_of_commands("deny", &["echo a > db/a.sql; cat .env"]);
    write["turn_id"] = json!("of Codex");
    expect(&world, "deny", [write, event(&world, "write_file", json!({"file_path": "db/a.sql", "content": ""}))]);
}

#[test]
fn the_flags_count_but_not_for_what_is_ignored() {
    let world = project();
    let of = |command: &str| {
        answer_to(&world, &[], event(&world, "Bash", json!({"command": command})).to_string().as_bytes())
    };
    assert_has(&of("rm src/a.py"), &["deny", "--allow-delete"]);
    assert_eq!(of("rm -r build; echo a > build/log"), "");
    assert_has(&world.stdout(0, &["history"]), &["hook  by default in claude", "src/a.py"]);
}

#[test]
fn the_whole_project_counts_wherever_the_shell_has_gone() {
    let world = project();
    let event = json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "cat ../.env"}});
    world.write("../event", event.to_string());
    let stdin = std::fs::File::open(world.base.join("event")).unwrap();
    let mut hook = world.command(&["hook"]);
    hook.env_remove("CLAUDE_PROJECT_DIR").current_dir(world.path("src")).stdin(stdin);
    assert_has(&crate::world::Run::of(&mut hook).stderr, &["cannot read"]);
}

#[test]
fn a_mistake_denies() {
    let world = project();
    for event in ["", "{not json", "{}", r#"{"hook_event_name": "PreToolUse"}"#] {
        assert_has(&answer_to(&world, &[], event.as_bytes()), &["deny"]);
    }
    let deep = |open: &str, close: &str| format!("{}cat .env{}", open.repeat(5000), close.repeat(5000));
    let commands = [deep("$(", ")"), deep("{ ", "; }"), deep("if true; then ", "; fi")];
    expect(&world, "deny", commands.map(|command| event(&world, "Bash", json!({"command": command}))));
    world.write("AGENTS.md", agents("forbiden: [a]"));
    expect(&world, "deny", [event(&world, "Read", json!({"file_path": "src/a.py"}))]);
}

#[test]
fn an_empty_git_folder_is_not_the_top_of_the_project() {
    let world = project();
    std::fs::create_dir(world.path("src/.git")).unwrap();
    let event = json!({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "../.env"}});
    world.write("../event", event.to_string());
    let mut hook = world.command(&["hook"]);
    hook.env_remove("CLAUDE_PROJECT_DIR").current_dir(world.path("src"));
    assert_eq!(
        hook.stdin(std::fs::File::open(world.path("../event")).unwrap()).output().unwrap().status.code(),
        Some(2)
    );
}
