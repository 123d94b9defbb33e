//! Dependencies and logs that a call may read by naming them, and paths that only a person may change.

use serde_json::json;

use super::rule_changes::assert_guarded;
use super::{agents, assert_has, assert_lacks};
use crate::calls::{delete, delete_tree, edit, moving, write};
use crate::world::{SECRET, World};

fn project(frontmatter: &str) -> World {
    World::new(&[
        (".gitignore", "node_modules/\ndist/\n*.log\n"),
        ("AGENTS.md", &agents(frontmatter)),
        ("main.js", "needle"),
        ("test.log", "needle"),
        ("dist/app.js", "needle"),
        ("node_modules/x/dist/index.js", "needle"),
        ("node_modules/x/.env", SECRET),
        (".venv/.gitignore", "*\n"),
        (".venv/lib/a.py", "needle"),
    ])
}

const ON_REQUEST: &str = "read_on_request: [node_modules/, .venv/, \"*.log\"]";

fn search(world: &World, flags: &[&str], path: &str) -> String {
    world.serve(flags).ok("regex_search_content", json!({"path": path, "regex": "needle|hush"}))
}

#[test]
fn a_named_path_is_read_and_a_wider_walk_leaves_it_out() {
    let world = project(ON_REQUEST);
    let client = world.serve(&[]);
    for path in ["test.log", "node_modules/x/dist/index.js", ".venv/lib/a.py"] {
        assert_eq!(client.ok("read_file", json!({"path": path})), "needle");
    }
    for path in ["dist/app.js", "node_modules/x/.env"] {
        client.refused("read_file", json!({"path": path}));
    }
    assert_has(&search(&world, &[], "."), &["main.js"]);
    assert_lacks(&search(&world, &[], "."), &["index.js", "a.py", "test.log"]);
}

#[test]
fn a_walk_that_starts_inside_sees_all_but_the_forbidden() {
    for (frontmatter, flags) in [(ON_REQUEST, &[][..]), ("title: x", &["--read-ignored"])] {
        let world = project(frontmatter);
        assert_has(&search(&world, flags, "node_modules/x"), &["index.js"]);
        assert_lacks(&search(&world, flags, "node_modules"), &[".env"]);
        assert_has(&search(&world, flags, ".venv/lib"), &["a.py"]);
    }
}

#[test]
fn what_is_read_on_request_never_changes() {
    let world = project("read_on_request: [node_modules/, vendor/]");
    world.write("vendor/a.go", "needle");
    let client = world.serve(&["--full-access"]);
    for (tool, arguments) in [
        edit("node_modules/x/dist/index.js", "needle", "x"),
        write("vendor/a.go", ""),
        write("vendor/new.go", ""),
        delete("vendor/a.go"),
        delete_tree("vendor"),
        moving("vendor/a.go", "a.go"),
    ] {
        assert_has(&client.refused(tool, arguments), &["Denied"]);
    }
}

#[test]
fn an_agent_cannot_open_ignored_files_to_itself() {
    let world = project("title: x");
    let opening = agents("read_on_request: [\"*\"]");
    assert_guarded(&world, &[], [write("AGENTS.md", &opening), write("sub/AGENTS.md", &opening)]);
    // Nor can a dependency.
    world.write("node_modules/x/AGENTS.md", &opening);
    world.serve(&[]).refused("read_file", json!({"path": "node_modules/x/dist/index.js"}));
}

#[test]
fn a_change_that_needs_a_person_is_denied() {
    let world =
        World::new(&[("AGENTS.md", &agents("ask_before_change: [\"db/**\", \"!db/notes\"]")), ("db/1.sql", "a")]);
    let client = world.serve(&["--full-access"]);
    client.ok("read_file", json!({"path": "db/1.sql"}));
    client.ok("write_file", json!({"path": "db/notes", "content": ""}));
    for (tool, arguments) in [write("db/1.sql", ""), write("db/2.sql", ""), delete_tree("db"), moving("db", "old")] {
        assert_has(&client.refused(tool, arguments), &["`db/**`", "AGENTS.md:2"]);
    }
}

#[test]
fn both_keys_show_in_the_policy_commands() {
    let world = project("read_on_request: [node_modules/]\nask_before_change: [main.js]");
    let ids = ["AGENTS.md:read_on_request:node_modules/", "AGENTS.md:ask_before_change:main.js", "AGENTS.md:3"];
    assert_has(&world.stdout(0, &["policy", "show"]), &ids);
    assert_has(&world.stdout(0, &["policy", "map", "--full-access"]), &["AGENTS.md:2", "AGENTS.md:3"]);
}
