//! Cedar decides everything, and `explain`, the other commands and the audit log give the verdict that a call gets.

use rmcp::model::ReadResourceRequestParams;
use serde_json::{Value, json};

use super::{assert_allowed, assert_denied};
use crate::behaviour::{agents, assert_has, assert_lacks};
use crate::calls::{Call, delete_tree, moving, write};
use crate::world::{SECRET, World};

/// The call is denied, and so say `explain`, `policy test` and `get_permissions`.
#[track_caller]
fn assert_all_deny(world: &World, flag: &str, action: &str, path: &str, (tool, arguments): Call) {
    let client = world.serve(&[flag]);
    assert_has(&client.refused(tool, arguments), &["Denied"]);
    assert_has(&world.stdout(1, &["explain", flag, action, path]), &["DENY"]);
    world.write("../cases.yaml", json!([{"action": action, "path": path, "expect": "deny"}]).to_string());
    world.stdout(0, &["policy", "test", flag, "../cases.yaml"]);
    assert_has(&client.ok("get_permissions", json!({"path": path})), &[&format!("  {action}: deny")]);
}

/// What `file://system` gives, or the error in its place.
fn system_resource(world: &World, flags: &[&str]) -> String {
    let request = ReadResourceRequestParams::new("file://system");
    let answer = world.serve(flags).ask(async |service| service.read_resource(request).await);
    answer.map_or_else(|error| error.to_string(), |resource| json!(resource).to_string())
}

fn only_log_line(world: &World) -> Value {
    let log = world.read("../log");
    assert_eq!(log.lines().count(), 1, "{log}");
    serde_json::from_str(&log).unwrap()
}

#[test]
fn explain_denies_a_new_cache_tag() {
    assert_all_deny(&World::new(&[]), "--full-access", "create", "CACHEDIR.TAG", write("CACHEDIR.TAG", ""));
}

#[test]
fn explain_of_a_delete_speaks_of_all_that_is_in_the_directory() {
    let world = World::new(&[
        ("AGENTS.md", &agents("read_only: [\"*.lock\"]\nignore: [\"*.db\", __pycache__/]")),
        ("forbidden/deep/.env", SECRET),
        ("read-only/deep/a.lock", ""),
        ("ignored/deep/a.db", SECRET),
        ("client/.mcp.json", "{}"),
        ("cached/__pycache__/a.pyc", ""),
    ]);
    for folder in ["forbidden", "read-only", "ignored", "client"] {
        assert_all_deny(&world, "--full-access", "delete", folder, delete_tree(folder));
    }
    assert_has(&world.stdout(0, &["explain", "--full-access", "delete", "cached"]), &["ALLOW"]);
    assert_allowed(&world, &[], [delete_tree("cached")]);
}

#[test]
fn a_move_does_not_create_a_parent_that_a_policy_forbids() {
    let policy =
        r#"forbid (principal, action == Action::"create", resource is Directory) when { resource.name == "no" };"#;
    let world = World::new(&[(".palisade/policies/a.cedar", policy), ("a.txt", "")]);
    assert_denied(&world, &[], [moving("a.txt", "no/a.txt"), moving("a.txt", "yes/no/deep/a.txt")]);
    assert_allowed(&world, &[], [moving("a.txt", "yes/deep/a.txt")]);
}

#[test]
fn the_parents_that_a_move_makes_are_allowed_by_a_policy_in_the_log() {
    let world = World::new(&[("a.txt", "")]);
    let (tool, arguments) = moving("a.txt", "new/a.txt");
    world.serve(&["--allow-move", "--audit-log", "../log"]).ok(tool, arguments);
    let line = only_log_line(&world);
    assert_eq!([&line["verdict"], &line["outcome"]], ["allow", "ok"], "{line}");
    let parent = line["decisions"].as_array().unwrap().iter().find(|decision| decision["path"] == "new");
    assert!(parent.is_some_and(|parent| parent["verdict"] == "allow" && parent["policies"][0].is_string()), "{line}");
}

#[test]
fn a_policy_can_keep_a_cache_from_going_with_its_folder() {
    let policy = r#"forbid (principal, action == Action::"delete", resource) when { resource.extension == "pyc" };"#;
    let world = World::new(&[(".palisade/policies/a.cedar", policy), (".gitignore", "__pycache__/\n")]);
    world.write("a/__pycache__/a.pyc", "");
    world.write("b/__pycache__/b.txt", "");
    assert_denied(&world, &[], [delete_tree("a")]);
    assert_allowed(&world, &[], [delete_tree("b")]);
}

#[test]
fn the_system_resource_is_decided_and_logged() {
    let world = World::new(&[("AGENTS.md", &agents("read_only: [kept]"))]);
    assert_has(&system_resource(&world, &["--audit-log", "../log"]), &["read_only kept"]);
    let line = only_log_line(&world);
    assert_eq!([&line["tool"], &line["verdict"]], ["file://system", "allow"], "{line}");
    assert_eq!(line["decisions"][0]["action"], "list", "{line}");
}

#[test]
fn the_system_resource_shows_no_rules_of_a_root_that_may_not_be_listed() {
    let world = World::new(&[
        ("AGENTS.md", &agents("read_only: [open-pattern]")),
        ("../closed/AGENTS.md", &agents("read_only: [closed-pattern]")),
        (
            "../a.cedar",
            r#"forbid (principal, action == Action::"list", resource) when { resource.root like "*closed" };"#,
        ),
    ]);
    let summary = system_resource(&world, &["--policy", "../a.cedar", "--audit-log", "../log", ".", "../closed"]);
    assert_lacks(&summary, &["closed-pattern"]);
    assert_has(&summary, &["open-pattern"]);
    let line = only_log_line(&world);
    assert!(line["decisions"].as_array().unwrap().iter().any(|decision| decision["verdict"] == "deny"), "{line}");
}
