//! An agent cannot loosen its own rules.

use serde_json::json;

use super::{agents, assert_has, assert_lacks};
use crate::calls::{Call, copy, delete, delete_tree, moving, write};
use crate::world::{SECRET, World};

/// Each call is refused under `--full-access` for want of `--allow-rule-edits`.
#[track_caller]
pub(super) fn assert_guarded(world: &World, flags: &[&str], calls: impl IntoIterator<Item = Call>) {
    let client = world.serve(&[&["--full-access"], flags].concat());
    for (tool, arguments) in calls {
        assert_has(&client.refused(tool, arguments), &["--allow-rule-edits"]);
    }
}

#[track_caller]
pub(super) fn assert_allowed(world: &World, flags: &[&str], calls: impl IntoIterator<Item = Call>) {
    let client = world.serve(&[&["--full-access"], flags].concat());
    for (tool, arguments) in calls {
        client.ok(tool, arguments);
    }
}

/// Each call is denied even with `--allow-rule-edits`, and names no hidden entry.
#[track_caller]
fn assert_blocked(world: &World, calls: impl IntoIterator<Item = Call>) {
    let client = world.serve(&["--full-access", "--allow-rule-edits"]);
    for (tool, arguments) in calls {
        let denial = client.refused(tool, arguments);
        assert_has(&denial, &["Denied"]);
        assert_lacks(&denial, &["unnamed"]);
    }
}

#[test]
fn no_tool_changes_the_rules_of_an_agents_md() {
    let (rules, other) = (agents("forbidden: [key]"), agents("forbidden: [other]"));
    let world = World::new(&[("AGENTS.md", &rules), ("draft.txt", &other), ("a.xml", "<a/>"), ("b.txt", "b")]);
    let read = world.serve(&[]).ok("read_text_file", json!({"path": "AGENTS.md"}));
    let anchored = |operation| {
        ("edit_text_file", json!({"path": "AGENTS.md", "file_hash": super::hash_in(&read), "operations": [operation]}))
    };
    let edits = json!([{"oldText": "key", "newText": "other"}]);
    assert_guarded(
        &world,
        &[],
        [
            write("AGENTS.md", &other),
            write("AGENTS.md", "# Notes\n"),
            write("AGENTS.md", &agents("forbiden: [key]")),
            write("AGENTS.md", &agents("forbidden: [key]\ninherit: false")),
            ("write_text_file", json!({"path": "AGENTS.md", "content": other})),
            ("modify_file", json!({"path": "AGENTS.md", "content": other})),
            anchored(json!({"op_type": "delete", "anchor": super::anchor_of(&read, "forbidden: [key]")})),
            anchored(json!({"op_type": "insert_before", "anchor": "start", "content": "Now it is prose."})),
            ("edit_file", json!({"path": "AGENTS.md", "edits": edits})),
            ("edit_file", json!({"path": "AGENTS.md", "edits": edits, "dryRun": true})),
            ("replace_in_files", json!({"path": ".", "regex": "key|^b$", "replacement": "other"})),
            ("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": "AGENTS.md"})),
            delete("AGENTS.md"),
            moving("AGENTS.md", "old.txt"),
            ("create_file", json!({"path": "sub/AGENTS.md", "content": other})),
            write("sub/agents.MD", &other),
            copy("draft.txt", "sub/AGENTS.md"),
            moving("draft.txt", "sub/AGENTS.md"),
            ("create_directory", json!({"path": "sub/AGENTS.md"})),
            write("sub/AGENTS.md/inside", ""),
        ],
    );
    assert_allowed(&world, &["--allow-rule-edits"], [write("AGENTS.md", &other), copy("draft.txt", "sub/AGENTS.md")]);
}

#[test]
fn changing_rules_needs_the_ordinary_action_too() {
    let world = World::new(&[("AGENTS.md", &agents("forbidden: [key]"))]);
    let (tool, arguments) = write("AGENTS.md", "");
    assert_has(&world.serve(&["--allow-rule-edits"]).refused(tool, arguments), &["--allow-edit"]);
}

#[test]
fn prose_and_other_keys_are_ordinary_edits() {
    let world = World::new(&[("AGENTS.md", &agents("forbidden: [key]"))]);
    let reworded = "---\ntitle: Rules\nforbidden:\n  - key\n---\nforbidden: writing prose in haste\n";
    assert_allowed(&world, &[], [write("AGENTS.md", reworded), write("sub/AGENTS.md", "# Prose\n")]);
    assert_eq!(world.read("AGENTS.md"), reworded);
}

#[test]
fn rule_keys_in_a_file_that_no_agents_md_links_to_are_ordinary_text() {
    let world = World::new(&[("docs/example.md", &agents("forbidden: [key]")), ("post.md", &agents("title: a"))]);
    assert_allowed(
        &world,
        &[],
        [
            write("docs/example.md", &agents("forbidden: [other]")),
            moving("docs/example.md", "b.md"),
            delete("b.md"),
            write("post.md", &agents("inherit: false")),
        ],
    );
}

#[test]
fn a_gitignore_may_change_unless_a_path_that_exists_comes_back() {
    let world = World::new(&[(".gitignore", "*.log\n*.tmp\n"), ("sub/deep/a.log", SECRET), ("lift", "!*.log\n")]);
    assert_guarded(
        &world,
        &[],
        [
            write(".gitignore", "*.tmp\n"),
            write(".gitignore", "*.log\n*.tmp\n!a.log\n"),
            write(".gitignore", "/*.log\n"),
            write("sub/.gitignore", "!*.log\n"),
            write("sub/.GitIgnore", "!*.log\n"),
            ("replace_in_files", json!({"path": ".", "regex": "log", "replacement": "txt"})),
            copy("lift", "sub/.gitignore"),
            moving("lift", "sub/deep/.gitignore"),
            moving(".gitignore", "old"),
            delete(".gitignore"),
        ],
    );
    let harmless = ["*.log\n*.tmp\ndist/\n", "# Logs\n*.log\n!b.log\n", "sub/deep/a.*\n"];
    assert_allowed(&world, &[], harmless.map(|content| write(".gitignore", content)));
    assert_allowed(&world, &["--allow-rule-edits"], [write(".gitignore", "# Nothing\n")]);
}

#[test]
fn policies_and_the_audit_log_are_guarded() {
    let policy = r#"forbid (principal == Agent::"other", action, resource);"#;
    let world =
        World::new(&[(".palisade/tests.yaml", ""), ("ci/a.cedar", policy), ("more/b.cedar", policy), ("a", "")]);
    assert_guarded(
        &world,
        &["--policy", "ci/a.cedar", "--policy", "more"],
        [
            write(".palisade/tests.yaml", "[]"),
            write("sub/.PALISADE/policies/a.cedar", ""),
            ("create_directory", json!({"path": ".palisade/policies"})),
            delete_tree(".palisade"),
            moving(".palisade", "old"),
            write("ci/a.cedar", ""),
            delete_tree("ci"),
            moving("ci", "old"),
            write("more/new.cedar", "permit (principal, action, resource);"),
            copy("a", "more/new.cedar"),
        ],
    );
    world.write("logs/audit.jsonl", "");
    let client = world.serve(&["--full-access", "--audit-log", "logs/audit.jsonl"]);
    let calls = [write("logs/audit.jsonl", ""), delete("logs/audit.jsonl"), moving("logs", "old"), delete_tree("logs")];
    for (tool, arguments) in calls {
        assert_has(&client.call(tool, arguments).text, &["--allow-rule-edits"]);
    }
    assert_eq!(world.read("logs/audit.jsonl").lines().count(), 4);
}

#[test]
fn client_configuration_is_guarded() {
    let names = ".mcp.json .cursor/mcp.json .vscode/mcp.json .claude/settings.json .claude/settings.local.json \
                 claude_desktop_config.json .codex/config.toml .gemini/settings.json sub/.MCP.json .Cursor/Mcp.json";
    let world = World::new(&[("staged/mcp.json", "{}"), ("a.xml", "<a/>"), ("old/.mcp.json", "{}")]);
    assert_guarded(&world, &[], names.split(' ').map(|name| write(name, "{}")));
    assert_guarded(
        &world,
        &[],
        [
            moving("staged", ".cursor"),
            copy("staged", ".vscode"),
            copy("staged/mcp.json", ".mcp.json"),
            ("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": ".mcp.json"})),
            delete("old/.mcp.json"),
            delete_tree("old"),
        ],
    );
    assert_allowed(&world, &[], ["mcp.json", ".vscode/launch.json", "my.mcp.json"].map(|name| write(name, "{}")));
    assert_allowed(&world, &["--allow-rule-edits"], [write(".mcp.json", "{}")]);
}

#[test]
fn a_forbidden_or_read_only_entry_blocks_a_move_or_delete() {
    let world = World::new(&[
        ("AGENTS.md", &agents("forbidden: [\"*.key\"]\nread_only: [\"*.lock\"]")),
        ("a/first", ""),
        ("a/deep/unnamed.key", SECRET),
        ("b/first", ""),
        ("b/deep/z.lock", ""),
        ("d/__pycache__/unnamed.key", SECRET),
    ]);
    world.init_repository("c");
    assert_blocked(&world, ["a", "b", "c", "d"].into_iter().flat_map(|dir| [moving(dir, "new"), delete_tree(dir)]));
}

#[test]
fn an_ignored_entry_blocks_a_delete_unless_it_is_a_plain_cache() {
    let world = World::new(&[
        (".gitignore", "*.db\n__pycache__/\n.DS_Store\ntarget/\n"),
        ("data/unnamed.db", SECRET),
        ("built/target/unnamed", SECRET),
        ("caches/__pycache__/a.pyc", ""),
        ("caches/.DS_Store", ""),
        ("caches/Thumbs.db", ""),
        ("caches/target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55"),
        ("caches/target/debug/a", ""),
    ]);
    assert_blocked(&world, [delete_tree("data"), delete_tree("built")]);
    assert_guarded(&world, &[], [write("data/CACHEDIR.TAG", "")]);
    assert_allowed(&world, &[], [delete_tree("caches")]);
    assert!(!world.has("caches"));
}

#[test]
fn an_ignored_entry_moves_only_if_it_stays_ignored() {
    let world = World::new(&[(".gitignore", "*.log\n/a/*.db\n"), ("a/unnamed.db", SECRET), ("b/unnamed.log", SECRET)]);
    assert_blocked(&world, [moving("a", "new"), moving("b", "__pycache__")]);
    assert_allowed(&world, &[], [moving("b", "new/b")]);
    assert_eq!(world.read("new/b/unnamed.log"), SECRET);
}

#[test]
fn no_entry_moves_to_where_it_is_allowed_more() {
    let policies = r#"
        forbid (principal, action == Action::"read", resource) when { resource.path like "hr/*.csv" };
        forbid (principal, action == Action::"delete", resource) when { resource.extension == "rs" };
        forbid (principal, action, resource in Directory::"quiet") when { context.tool == "regex_search_content" };"#;
    let world =
        World::new(&[(".palisade/policies/a.cedar", policies), ("hr/pay.csv", SECRET), ("a.rs", ""), ("quiet/a", "")]);
    assert_blocked(
        &world,
        [moving("hr/pay.csv", "pay.csv"), moving("hr", "new"), moving("a.rs", "a.txt"), moving("quiet/a", "a")],
    );
    assert_allowed(&world, &[], [moving("hr/pay.csv", "hr/old.csv"), moving("a.rs", "src/b.rs")]);
}

#[test]
fn every_entry_must_be_allowed_at_its_destination() {
    let world = World::new(&[("AGENTS.md", &agents("read_only: [\"new/*.lock\"]")), ("a/x.lock", ""), ("a/b", "")]);
    assert_blocked(&world, [moving("a", "new"), copy("a", "new")]);
}

#[test]
fn a_copy_leaves_out_what_cannot_be_read_and_says_so() {
    let world = World::new(&[
        ("AGENTS.md", &agents("read_only: [a/kept]")),
        (".gitignore", "/a/*.log\n"),
        ("a/kept", "text"),
        ("a/unnamed.log", SECRET),
        ("a/deep/.env", SECRET),
    ]);
    let (tool, arguments) = copy("a", "b");
    let reply = world.serve(&["--allow-create"]).ok(tool, arguments);
    assert_has(&reply, &["Left out 2 entries"]);
    assert_lacks(&reply, &["unnamed", ".env"]);
    let copied = crate::world::disk_below(&world.path("b"));
    assert_eq!(copied, [(world.path("b/deep"), vec![]), (world.path("b/kept"), b"text".to_vec())].into());
}

#[test]
fn a_rule_file_goes_along_with_its_directory() {
    let world = World::new(&[
        ("a/AGENTS.md", &agents("forbidden: [key]")),
        ("a/.gitignore", "*.log\n"),
        ("b/.gitignore", "*.log\n"),
        ("b/x.log", SECRET),
    ]);
    assert_allowed(&world, &[], [copy("a", "copy"), moving("a", "moved"), delete_tree("copy"), moving("b", "c")]);
    assert!(world.has("moved/AGENTS.md") && world.has("c/x.log") && !world.has("copy"));
}

#[test]
fn a_copied_rule_file_does_not_bring_a_secret_along() {
    let world = World::new(&[
        ("AGENTS.md", &agents("forbidden: [a/key]")),
        ("a/AGENTS.md", &agents("read_only: [other]")),
        ("a/key", SECRET),
    ]);
    assert_allowed(&world, &[], [copy("a", "b")]);
    assert!(world.has("b/AGENTS.md") && !world.has("b/key"));
}

#[test]
fn a_root_is_never_moved_or_deleted() {
    let world = World::new(&[("outer/inner/a", "")]);
    let client = world.serve(&["--full-access", ".", "outer/inner"]);
    for (tool, arguments) in
        [".", "outer/inner", "outer"].into_iter().flat_map(|dir| [delete_tree(dir), moving(dir, "b")])
    {
        assert_has(&client.refused(tool, arguments), &["served by name"]);
    }
}

#[cfg(unix)]
mod links {
    use super::*;

    #[test]
    fn rules_are_guarded_under_every_name_that_leads_to_them() {
        let world = World::new(&[
            ("docs/rules.txt", &agents("forbidden: [key]")),
            (".gitignore", "*.log\n"),
            ("a.log", SECRET),
            (".palisade/tests.yaml", ""),
            ("config/servers.json", "{}"),
        ]);
        world.link("AGENTS.md", "docs/rules.txt");
        world.link("notes", "AGENTS.md");
        world.link("patterns", ".gitignore");
        world.link("door", ".palisade");
        world.link(".mcp.json", "config/servers.json");
        let names =
            ["AGENTS.md", "docs/rules.txt", "notes", "patterns", "door/new", ".mcp.json", "config/servers.json"];
        assert_guarded(&world, &[], names.map(|name| write(name, "other\n")));
        assert_guarded(&world, &[], [delete("AGENTS.md"), moving("AGENTS.md", "old"), delete("docs/rules.txt")]);
    }

    #[test]
    fn a_link_cannot_be_moved_into_the_place_of_a_rule_file() {
        let world = World::new(&[("lift.txt", &agents("inherit: false")), ("staged/mcp.json", "{}")]);
        world.link("to-rules", world.path("lift.txt"));
        world.link("to-folder", "staged");
        assert_guarded(
            &world,
            &[],
            [moving("to-rules", "sub/AGENTS.md"), moving("to-folder", ".cursor"), moving("to-folder", ".palisade")],
        );
    }

    #[test]
    fn a_directory_that_holds_linked_rules_stays() {
        let world = World::new(&[("docs/rules.md", &agents("forbidden: [key]")), ("sub/a", "")]);
        world.link("sub/AGENTS.md", "../docs/rules.md");
        assert_guarded(&world, &[], [moving("docs", "old"), delete_tree("docs"), moving("sub", "deep/sub")]);
    }

    #[test]
    fn a_copied_link_stays_a_link_and_opens_nothing() {
        let world = World::new(&[(".env", SECRET), ("../beside", SECRET)]);
        world.link("a/secret", "../.env");
        world.link("a/out", "../../beside");
        let client = world.serve(&["--full-access"]);
        client.ok("copy_file", json!({"source": "a", "destination": "b"}));
        for path in ["b/secret", "b/out"] {
            assert!(world.path(path).is_symlink());
            client.refused("read_file", json!({"path": path}));
            client.refused("copy_file", json!({"source": path, "destination": "c"}));
        }
    }
}
