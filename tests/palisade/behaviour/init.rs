//! `palisade init` and `palisade completions`.

use serde_json::{Value, json};

use super::{agents, assert_has, assert_lacks};
use crate::world::{SECRET, World};

#[test]
fn starter_rules_suit_the_project_and_a_second_run_changes_nothing() {
    let world = World::new(&[("web/yarn.lock", ""), ("secrets/a", SECRET), ("tls.pem", SECRET)]);
    assert_has(&world.stdout(0, &["init"]), &["Added to AGENTS.md", "yarn.lock", "secrets/"]);
    assert_lacks(&world.read("AGENTS.md"), &["Cargo.lock"]);
    let after_one = world.disk();
    assert_has(&world.stdout(0, &["init"]), &["already"]);
    assert!(world.disk() == after_one);
    let client = world.serve(&["--full-access"]);
    for path in ["secrets/a", "tls.pem", "web/yarn.lock"] {
        assert_has(&client.refused("write_file", json!({"path": path, "content": ""})), &["AGENTS.md:"]);
    }
}

#[test]
fn what_agents_md_holds_is_kept() {
    for (head, rest) in [
        ("", "# Notes\n\nBe kind.\n"),
        ("", "No final newline"),
        ("", "---\n\nA rule above, and one below.\n\n---\n"),
        ("---\n", "description: Ours # really\ntags: [a]\n---\nProse\n"),
        ("\n---\n", "ignore: [dist]\n---"),
        ("\u{feff}", "# Notes\r\nBe kind.\r\n"),
        ("\u{feff}---\r\n", "title: a\r\n---\r\nProse\r\n"),
    ] {
        let world = World::new(&[("AGENTS.md", &format!("{head}{rest}")), ("Cargo.lock", "")]);
        world.stdout(0, &["init"]);
        let text = world.read("AGENTS.md");
        assert!(text.starts_with(head) && text.ends_with(rest), "{text:?}");
        assert_eq!(text.matches("\r\n").count(), if rest.contains('\r') { text.matches('\n').count() } else { 0 });
        let map = world.stdout(0, &["policy", "map", "--allow-edit"]);
        assert_has(&map, &["read_only Cargo.lock"]);
    }
}

#[test]
fn a_key_that_is_there_is_left_as_it_is() {
    let rules = agents("forbidden: [vault, \"!*.pem\"]");
    let world = World::new(&[("AGENTS.md", &rules)]);
    let report = world.stdout(0, &["init"]);
    assert_has(&report, &["Consider adding: *.key"]);
    assert_eq!(world.read("AGENTS.md"), rules);
}

#[test]
fn a_broken_agents_md_is_reported_and_left_alone() {
    let rules = agents("readonly: [a]");
    let world = World::new(&[("AGENTS.md", &rules)]);
    assert_has(&world.complaint(&["init"]), &["AGENTS.md:2", "`read_only`"]);
    assert_eq!(world.read("AGENTS.md"), rules);
}

#[cfg(unix)]
#[test]
fn a_linked_agents_md_stays_a_link() {
    let world = World::new(&[("CLAUDE.md", "# Notes\n")]);
    world.link("AGENTS.md", "CLAUDE.md");
    world.stdout(0, &["init"]);
    assert!(world.path("AGENTS.md").is_symlink());
    assert_has(&world.read("CLAUDE.md"), &["forbidden:", "# Notes"]);
}

#[test]
fn the_printed_configuration_starts_a_server_from_anywhere() {
    let world = World::new(&[("my project/a", "text")]);
    let printed = world.stdout(0, &["init", "--dir", "my project"]);
    let mut objects = serde_json::Deserializer::from_str(&printed[printed.find('{').unwrap()..]).into_iter::<Value>();
    let server = objects.next().unwrap().unwrap()["mcpServers"]["palisade"].take();
    let mut command = world.program(server["command"].as_str().unwrap());
    command.args(server["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap())).current_dir(&world.base);
    assert_eq!(crate::client::Client::start(&world, command).ok("read_file", json!({"path": "a"})), "text");
    assert!(world.has("my project/AGENTS.md") && !world.has("AGENTS.md"));
}

#[test]
fn completions_know_the_commands_and_flags() {
    let world = World::new(&[]);
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_has(&world.stdout(0, &["completions", shell]), &["palisade", "explain", "allow-rule-edits"]);
    }
}
