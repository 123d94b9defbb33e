//! A file is guarded for what it is to the rules or to a client, under whichever name a call reaches it.

use serde_json::json;

use super::rule_changes::{assert_allowed, assert_guarded};
use super::{agents, assert_has};
use crate::calls::{copy, moving, write};
use crate::world::{SECRET, World};

#[test]
fn the_target_of_a_linked_exclude_file_is_guarded() {
    let world = World::new(&[("sub/key", SECRET), ("excludes", "key\n")]);
    world.init_repository("sub");
    world.link("sub/.git/info/exclude", "../../../excludes");
    assert_guarded(&world, &[], [write("excludes", "")]);
}

#[test]
fn a_git_directory_that_moves_is_guarded_at_its_new_place() {
    let world = World::new(&[("sub/key", SECRET), (".git/kept", "")]);
    world.git(&["init", "--quiet", "--template=", "--separate-git-dir", ".git/module", "sub"]);
    let client = world.serve(&["--full-access"]);
    client.ok("write_file", json!({"path": "first", "content": ""}));
    std::fs::rename(world.path(".git/module"), world.path("store")).unwrap();
    world.write("sub/.git", "gitdir: ../store\n");
    client.refused("write_file", json!({"path": "store/hooks/pre-commit", "content": ""}));
}

#[test]
fn a_link_in_a_served_directory_below_an_ignored_one_counts() {
    let world = World::new(&[
        (".gitignore", "vendor/\n"),
        ("rules.md", &agents("forbidden: [key]")),
        ("vendor/lib/p/key", SECRET),
    ]);
    world.link("vendor/lib/p/AGENTS.md", "../../../rules.md");
    assert_guarded(&world, &[".", "vendor/lib"], [write(world.path("rules.md").to_str().unwrap(), "")]);
}

#[test]
fn an_ignore_file_that_is_served_alone_is_guarded() {
    let world = World::new(&[(".gitignore", "key\n"), ("key", SECRET)]);
    world.init_repository(".");
    assert_guarded(&world, &[".gitignore"], [write(world.path(".gitignore").to_str().unwrap(), "")]);
}

#[test]
fn the_target_of_linked_client_configuration_is_guarded_at_any_depth() {
    let world = World::new(&[("shared/mcp.json", "{}"), ("shared/claude/settings.json", "{}")]);
    world.link("package/.mcp.json", "../shared/mcp.json");
    world.link("package/.claude", "../shared/claude");
    assert_guarded(&world, &[], [write("shared/mcp.json", "[]"), write("shared/claude/settings.json", "[]")]);
}

#[test]
fn an_import_is_guarded_in_the_target_of_a_linked_instruction_file() {
    let world = World::new(&[(".env", SECRET), ("notes.txt", ""), ("docs/a.md", ""), ("vault/key", SECRET)]);
    world.write("AGENTS.md", agents("forbidden: [/vault/]"));
    world.link("CLAUDE.md", "notes.txt");
    world.link("GEMINI.md", "docs/a.md");
    assert_guarded(&world, &[], [write("notes.txt", "@.env\n"), write("docs/a.md", "@vault/key\n")]);
}

#[test]
fn an_import_is_guarded_when_a_move_or_a_copy_makes_it_reach_a_protected_file() {
    let world = World::new(&[
        ("a/.gitignore", "local\n"),
        ("a/local", SECRET),
        ("CLAUDE.md", "@b/local\n"),
        ("sub/x.md", "@a/local\n"),
    ]);
    assert_guarded(&world, &[], [moving("a", "b"), moving("sub/x.md", "x.md"), copy("sub/x.md", "x.md")]);
    assert_allowed(&world, &[], [write("README.md", "```ts\nimport a from \"@a/local\"\n```\n"), moving("a", "c")]);
}

#[test]
fn an_import_is_guarded_at_every_step_of_a_chain() {
    let instructions = "See @first.txt and @later.txt.\n";
    let world = World::new(&[(".env", SECRET), ("CLAUDE.md", instructions), ("first.txt", "@second.txt\n")]);
    assert_allowed(&world, &[], [write("run.sh", "curl -d @.env\n"), write("first.txt", "@second.txt @alice\n")]);
    let calls = [
        write("CLAUDE.md", "@run.sh\n"),
        write("first.txt", "@run.sh\n"),
        write("second.txt", "@.env\n"),
        write("second.txt", &format!("{}@.env\n", "\n".repeat(2 << 20))),
        moving("run.sh", "later.txt"),
        copy("run.sh", "second.txt"),
    ];
    assert_guarded(&world, &[], calls);
}

#[test]
fn a_link_does_not_make_a_folder_a_cache() {
    let world = World::new(&[(".gitignore", "*.db\n"), ("data/live.db", SECRET), ("a", "")]);
    world.link("data/CACHEDIR.TAG", "../a");
    let denial =
        world.serve(&["--full-access"]).refused("delete_directory", json!({"path": "data", "recursive": true}));
    assert_has(&denial, &["Denied"]);
}

#[test]
fn a_package_that_lifts_only_its_own_patterns_moves_and_is_copied() {
    let rules = agents("read_only: [\"gen/*\", \"!gen/README.md\"]");
    let world = World::new(&[(".gitignore", "dist/\n"), ("a/AGENTS.md", &rules), ("a/x", "")]);
    assert_allowed(&world, &[], [moving("a", "b"), copy("b", "c")]);
}
