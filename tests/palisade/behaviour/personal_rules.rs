//! The user's `rules.yaml`, which no repository lifts.

use serde_json::json;

use super::rule_changes::assert_guarded;
use super::{agents, assert_has, assert_lacks};
use crate::calls::{delete, moving, write};
use crate::world::{SECRET, World};

const RULES: &str = ".config/palisade/rules.yaml";

#[test]
fn no_repository_lifts_them() {
    let lifting = agents("inherit: false\nforbidden: [\"!*.key\"]\nread_only: [\"!/Makefile\"]");
    let world = World::new(&[("AGENTS.md", &lifting), ("a/b.key", SECRET), ("Makefile", ""), ("a/Makefile", "")]);
    world.write("a/AGENTS.md", agents("inherit: false\nforbidden: [\"!b.key\"]\nread_on_request: [b.key]"));
    world.write_at_home(RULES, "forbidden: [\"*.key\"]\nread_only: [/Makefile]\n");
    let client = world.serve(&["--full-access", "--allow-rule-edits"]);
    assert_has(&client.refused("read_file", json!({"path": "a/b.key"})), &["rules.yaml:1"]);
    assert_has(&client.refused("write_file", json!({"path": "Makefile", "content": "x"})), &["rules.yaml:2"]);
    client.ok("write_file", json!({"path": "a/Makefile", "content": "x"}));
    // They are relative to each served directory.
    world.serve(&["a", "--full-access"]).refused("write_file", json!({"path": "Makefile", "content": "y"}));
}

#[test]
fn they_lift_nothing_but_their_own_patterns() {
    let world =
        World::new(&[("AGENTS.md", &agents("forbidden: [b.key]")), ("a.key", ""), ("b.key", SECRET), (".env", SECRET)]);
    world.write_at_home(RULES, "forbidden: [\"*.key\", \"!a.key\", \"!b.key\", \"!.env\"]\n");
    let client = world.serve(&[]);
    client.ok("read_file", json!({"path": "a.key"}));
    client.refused("read_file", json!({"path": "b.key"}));
    client.refused("read_file", json!({"path": ".env"}));
}

#[test]
fn a_running_server_follows_the_file_and_fails_closed() {
    let world = World::new(&[("a.key", "text"), ("b", "")]);
    let client = world.serve(&[]);
    client.ok("read_file", json!({"path": "a.key"}));
    world.write_at_home(RULES, "forbidden: [a.key]\n");
    client.refused("read_file", json!({"path": "a.key"}));
    for (text, advice) in
        [("forbiden: [a]\n", "`forbidden`"), ("ignore: [a]\n", "not a key here"), ("- a\n", "list of keys")]
    {
        world.write_at_home(RULES, text);
        assert_has(&world.serve(&[]).refused("read_file", json!({"path": "b"})), &["rules.yaml:1", advice]);
    }
}

#[test]
fn neither_the_other_extension_nor_a_whole_path_is_passed_over() {
    let world = World::new(&[("a.key", SECRET)]);
    world.write_at_home(".config/palisade/rules.yml", format!("forbidden: [\"{}/**/*.key\"]\n", world.base.display()));
    assert_has(&world.serve(&[]).refused("read_file", json!({"path": "a.key"})), &["rules.yml:1", "a whole path"]);
}

#[test]
fn the_file_is_guarded_where_the_home_directory_is_served() {
    let world = World::new(&[]);
    let at_home = |name: &str| world.home.join(name).to_str().unwrap().to_owned();
    assert_guarded(&world, &[&at_home("")], [write(&at_home(RULES), "forbidden: [\n")]);
    world.write_at_home(RULES, "forbidden: [\"*.key\"]\n");
    let calls = [write(&at_home(RULES), ""), delete(&at_home(RULES)), moving(&at_home(".config"), &at_home("old"))];
    assert_guarded(&world, &[&at_home("")], calls);
}

#[test]
fn they_show_in_the_policy_commands_but_not_in_what_a_team_commits() {
    let world = World::new(&[("a.key", "")]);
    world.write_at_home(RULES, "forbidden: [\"*.key\"]\n");
    assert_has(&world.stdout(0, &["policy", "show", "--all"]), &["rules.yaml:forbidden:*.key", "rules.yaml:1"]);
    assert_has(&world.stdout(0, &["policy", "map"]), &["rules.yaml:1"]);
    assert_lacks(&world.stdout(0, &["policy", "show"]), &["rules.yaml"]);
}
