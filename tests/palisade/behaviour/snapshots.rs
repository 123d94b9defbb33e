//! What people and models read, word for word. `cargo insta review` shows a change.

use serde_json::json;

use super::agents;
use crate::world::World;

const RULES: &str = r#"forbidden: ["secrets/**", "*.pem"]
read_only: [Cargo.lock, db/schema.sql]
ignore: ["!dist/report.html"]"#;

const POLICIES: &str = r#"// Source files are removed by people.
@id("keep-sources")
@reason("source files are not deleted. Ask a person")
forbid (principal, action == Action::"delete", resource is File)
when { resource.extension == "rs" };

forbid (principal, action == Action::"create", resource in Directory::"db");
"#;

fn project() -> World {
    let world = World::new(&[
        ("AGENTS.md", &agents(RULES)),
        (".gitignore", "dist/\n"),
        (".palisade/policies/team.cedar", POLICIES),
        ("vendor/AGENTS.md", &agents("inherit: false\nread_only: \"*\"")),
    ]);
    let files = ".env Cargo.lock db/schema.sql dist/app.js dist/report.html docs/a.md docs/deep/b.md \
                 secrets/key src/lib.rs src/main.rs vendor/lib.c";
    files.split(' ').for_each(|name| world.write(name, "text\n"));
    world.init_repository(".");
    world
}

#[test]
fn compiled_policies() {
    let flags = ["policy", "show", "--allow-edit", "--allow-delete", "--disable-tools", "xml"];
    insta::assert_snapshot!(project().stdout(0, &flags));
}

#[test]
fn policy_map() {
    insta::assert_snapshot!(project().stdout(0, &["policy", "map", "--full-access"]));
}

#[test]
fn tools_list() {
    let world = World::new(&[]);
    let tools = world.serve(&["--full-access"]).tools();
    insta::assert_snapshot!(tools.iter().map(|tool| format!("{}\n\n", json!(tool))).collect::<String>());
}

#[test]
fn help() {
    let world = World::new(&[]);
    let pages = [&["--help"][..], &["explain", "--help"], &["policy", "--help"]].map(|words| world.stdout(0, words));
    insta::assert_snapshot!(pages.join("\n").replace("palisade.exe", "palisade"));
}

#[test]
fn denials() {
    let world = project();
    world.write("broken/AGENTS.md", agents("readonly: [a]"));
    let flags = ["--allow-create", "--allow-edit", "--allow-delete", "--disable-tools", "xml"];
    let client = world.serve(&flags);
    let calls = [
        ("read_file", json!({"path": "secrets/key"})),
        ("read_file", json!({"path": ".env"})),
        ("read_file", json!({"path": "dist/app.js"})),
        ("read_file", json!({"path": "../beside"})),
        ("read_file", json!({"path": "broken/a"})),
        ("write_file", json!({"path": "Cargo.lock", "content": ""})),
        ("write_file", json!({"path": "dist/app.js", "content": ""})),
        ("write_file", json!({"path": ".git/HEAD", "content": ""})),
        ("write_file", json!({"path": "db/new.sql", "content": ""})),
        ("write_file", json!({"path": "AGENTS.md", "content": ""})),
        ("write_file", json!({"path": ".gitignore", "content": ""})),
        ("write_file", json!({"path": ".mcp.json", "content": ""})),
        ("replace_in_files", json!({"path": "db", "regex": "text", "replacement": ""})),
        ("move_file", json!({"source": "docs", "destination": "manual"})),
        ("delete_file", json!({"path": "src/main.rs"})),
        ("delete_directory", json!({"path": "db", "recursive": true})),
        ("delete_directory", json!({"path": "."})),
        ("xml_structure", json!({"path": "a.xml"})),
    ];
    let transcript = calls.map(|(tool, given)| format!("> {tool} {given}\n{}\n", client.refused(tool, given.clone())));
    insta::assert_snapshot!(transcript.join("\n").replace(std::path::MAIN_SEPARATOR, "/"));
}
