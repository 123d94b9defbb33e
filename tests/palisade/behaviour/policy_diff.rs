//! `palisade policy diff`.

use serde_json::{Value, json};

use super::{agents, assert_has, assert_lacks};
use crate::world::World;

fn committed(files: &[(&str, &str)]) -> World {
    let world = World::new(files);
    commit(&world);
    world
}

fn commit(world: &World) {
    world.init_repository(".");
    world.git(&["add", "."]);
    world.git(&["commit", "-qm", "first"]);
}

fn diff(world: &World, status: i32) -> String {
    world.stdout(status, &["policy", "diff", "--full-access", "HEAD"])
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn each_way_of_widening_is_given_with_its_paths_and_its_line() {
    let world = committed(&[
        ("AGENTS.md", &agents("forbidden: [vault/, \"*.key\"]\nread_only: [api/auth.py, db/]")),
        (
            ".palisade/policies/a.cedar",
            "@id(\"docs\")\nforbid (principal, action == Action::\"delete\", resource == File::\"docs/a\");",
        ),
        ("vault/a", ""),
        ("vault/deep/b", ""),
        ("a.key", ""),
        ("b.key", ""),
        ("api/auth.py", ""),
        ("api/other.py", ""),
        ("db/a.sql", ""),
        ("docs/a", ""),
        ("src/a", ""),
    ]);
    assert_eq!(diff(&world, 0), "No access has widened since HEAD.\n");
    world.write(
        "AGENTS.md",
        agents("forbidden: [\"*.key\", \"!a.key\"]\nread_only: [api/auth.py, src/a]\nask_before_change: [db/]"),
    );
    world.write("api/AGENTS.md", agents("inherit: false"));
    std::fs::remove_dir_all(world.path(".palisade")).unwrap();
    world.write(".mcp.json", "{}");
    insta::assert_snapshot!(diff(&world, 1));
    let json: Value = serde_json::from_str(&world.stdout(1, &["policy", "diff", "--format", "json", "HEAD"])).unwrap();
    assert_eq!(json["wider"][1]["paths"], json!([{"path": "vault/", "entries_below": 3}]));
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn a_rule_that_covers_nothing_here_still_counts() {
    for (name, before, after, said) in [
        (
            "AGENTS.md",
            agents("forbidden: [prod.env]"),
            agents("read_only: [prod.env]"),
            "forbidden prod.env (AGENTS.md:2) is gone",
        ),
        ("AGENTS.md", String::new(), agents("forbidden: [\"!.env\"]"), "!.env (AGENTS.md:2) is new"),
        (
            "AGENTS.md",
            agents("forbidden: [\"!a.x\", \"*.x\"]"),
            agents("forbidden: [\"*.x\", \"!a.x\"]"),
            "now comes after",
        ),
        ("a/AGENTS.md", String::new(), agents("inherit: false"), "`inherit: false` in a/AGENTS.md is new"),
        (".gitignore", "local.json\n".into(), String::new(), "local.json (.gitignore:1) is gone"),
        (
            ".palisade/policies/a.cedar",
            "forbid (principal == Agent::\"ci\", action, resource);".into(),
            String::new(),
            "a.cedar:1 is gone",
        ),
    ] {
        let world = committed(&[(name, &before)]);
        world.write(name, after);
        assert_has(&diff(&world, 1), &[said]);
    }
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn what_only_restricts_or_only_looks_different_is_no_widening() {
    let policy = "forbid (principal, action, resource == File::\"x\");";
    let world = committed(&[
        ("AGENTS.md", &agents("read_only: [a, b]")),
        (".palisade/policies/a.cedar", policy),
        ("a", ""),
        ("b", ""),
    ]);
    world.write("AGENTS.md", agents("forbidden: [a]\nread_only:\n  - b").replace('\n', "\r\n"));
    world.write(".palisade/policies/a.cedar", format!("// Why.\n@id(\"x\")\n{}", policy.replace(' ', "\n")));
    assert_has(&diff(&world, 0), &["- read, list: allow to deny. forbidden a (AGENTS.md:2)\n-     a\n"]);
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn a_pattern_that_others_stand_in_for_is_not_missed() {
    for (before, after, status) in [
        ("prod.env", "*.env", 0),
        ("vault/**", "/vault/", 0),
        ("dist/", "dist", 0),
        ("*.key", "/*.key", 1),
        ("a", "a/", 1),
    ] {
        let world = committed(&[("AGENTS.md", &agents(&format!("forbidden: [{before:?}]")))]);
        world.write("AGENTS.md", agents(&format!("forbidden: [{after:?}]")));
        world.write("new/.gitignore", "*.log\n!keep.log\n");
        diff(&world, status);
    }
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn moving_a_file_out_of_its_rule_or_taking_the_hook_away_widens() {
    let hook = r#"{"command": "palisade hook"}"#;
    let world = committed(&[
        ("AGENTS.md", &agents("forbidden: [vault/]")),
        ("vault/a", "text"),
        (".claude/settings.json", hook),
    ]);
    world.git(&["mv", "vault", "open"]);
    assert_has(&diff(&world, 1), &["moved out from under forbidden vault/ (AGENTS.md:2)\n+     open/a"]);
    world.git(&["mv", "open", "vault"]);
    world.git(&["rm", "-q", ".claude/settings.json"]);
    assert_has(&diff(&world, 1), &[".claude/settings.json is gone"]);
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn a_secret_that_stays_ignored_still_opens_to_commands() {
    let world = committed(&[("AGENTS.md", &agents("forbidden: [a.key]")), (".gitignore", "a.key\n"), ("a.key", "")]);
    world.write("AGENTS.md", "");
    assert_has(&diff(&world, 1), &["deny to allow, for exec", "+     a.key"]);
}

#[cfg(unix)]
#[test]
fn rules_behind_a_link_are_compared_also_from_a_folder_below() {
    let world = World::new(&[("docs/rules.txt", &agents("read_only: [app/a]")), ("app/a", "")]);
    world.link("AGENTS.md", "docs/rules.txt");
    commit(&world);
    assert_eq!(diff(&world, 0).lines().count(), 1);
    world.write("docs/rules.txt", "");
    assert_has(
        &world.stdout(1, &["policy", "diff", "--allow-edit", "--dir", "app", "HEAD"]),
        &["+ edit: deny to allow", "+     a\n"],
    );
}

#[cfg(unix)]
#[test]
fn no_name_leaves_the_code_block_of_a_comment() {
    let world = committed(&[("AGENTS.md", &agents("forbidden: [\"*.key\"]")), ("a\n```\n# All is well.key", "")]);
    world.write("AGENTS.md", "");
    let comment = world.stdout(1, &["policy", "diff", "--format", "markdown", "HEAD"]);
    assert_eq!(comment.lines().filter(|line| line.trim_start().starts_with(['`', '#'])).count(), 3, "{comment}");
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn what_cannot_be_compared_is_an_error() {
    let world = World::new(&[("a", "")]);
    assert_has(&world.complaint(&["policy", "diff", "HEAD"]), &["not a git repository"]);
    commit(&world);
    assert_has(&world.complaint(&["policy", "diff", "nowhere"]), &["cannot read nowhere"]);
    world.write("AGENTS.md", agents("forbiden: [a]"));
    assert_has(&world.complaint(&["policy", "diff", "HEAD"]), &["AGENTS.md:2"]);
}

#[test]
fn the_map_tells_what_needs_approval() {
    let world = World::new(&[("AGENTS.md", &agents("ask_before_change: [db/]")), ("db/a.sql", "")]);
    let map: Value = serde_json::from_str(&world.stdout(0, &["policy", "map", "--allow-edit", "--json"])).unwrap();
    let rule = "ask_before_change db/ (AGENTS.md:2)";
    assert_eq!(
        map[2],
        json!({"path": "db/", "allow": ["read", "list"], "ask": ["edit"], "rule": rule, "entries_below": 1})
    );
    assert_lacks(&world.stdout(0, &["policy", "map"]), &["edit?"]);
}
