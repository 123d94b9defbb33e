//! `palisade history` and `palisade undo`.

use serde_json::Value;

use super::*;

#[test]
fn history_gives_the_agent_the_client_and_the_denials() {
    let world = World::new(&[("a", "old\n")]);
    let client = world.serve(&["--allow-edit", "--agent", "fixer"]);
    client.make([write("a", "new \x1b[2J\n")]);
    client.refused("delete_file", json!({"path": "a"}));
    let text = world.stdout(0, &["history"]);
    assert_has(text.lines().next().unwrap(), &["delete_file  by fixer in rmcp  Denied: cannot delete a"]);
    assert_has(text.lines().nth(1).unwrap(), &["write_file  by fixer in rmcp  edited a"]);
    assert_has(&world.stdout(0, &["history", "1"]), &["by fixer", "-old\n+new \\u{1b}[2J\n"]);
    let lines: Vec<Value> = world.stdout(0, &["history", "--json"]).lines().map(|it| it.parse().unwrap()).collect();
    assert_has(lines[0]["denied"].as_str().unwrap(), &["--allow-delete"]);
    assert_eq!((&lines[1]["id"], &lines[1]["paths"][0]["path"]), (&json!(1), &json!("a")));
    assert_eq!(world.stdout(0, &["history", "--since", "2d"]), text);
    assert_eq!(world.stdout(0, &["history", "--since", "2999-01-01"]), "");
    assert_has(&world.complaint(&["history", "--since", "lately"]), &["10m"]);
    assert_eq!(world.run(&["history", "7"]).status, 1);
}

#[test]
fn a_person_undoes_part_of_a_change_and_then_the_rest() {
    let world = World::new(&[("d/x/a", "a"), ("d/x/b", "b"), ("d/c", "c")]);
    let before = tree(&world);
    world.serve(&["--full-access"]).make([delete_tree("d"), write("later", "")]);
    assert_has(&world.stdout(0, &["undo", "--path", "d/x/a", "--dry-run"]), &["Would undo change 1", "restored d"]);
    assert_eq!(world.entries(), ["later"]);
    world.stdout(0, &["undo", "--path", "d/x/a"]);
    assert_eq!(world.entries(), ["d", "d/x", "d/x/a", "later"]);
    assert_eq!(world.run(&["undo", "--readonly"]).status, 1);
    world.stdout(0, &["undo", "1"]);
    world.stdout(0, &["undo"]);
    assert!(tree(&world) == before);
}

#[test]
fn restored_files_share_the_parents_that_are_missing() {
    let world = World::new(&[("p/d/a", "a"), ("p/d/b", "b")]);
    let (client, before) = (world.serve(&["--full-access"]), tree(&world));
    client.make([delete("p/d/a"), delete("p/d/b")]);
    fs::remove_dir_all(world.path("p")).unwrap();
    world.stdout(0, &["undo", "--since", "1h"]);
    assert!(tree(&world) == before);
}

#[test]
fn undo_since_checks_all_changes_before_it_undoes_one() {
    let world = World::new(&[("d/a", "1"), ("b", "1")]);
    let before = tree(&world);
    world.serve(&["--full-access"]).make([write("b", "2"), write("d/a", "2"), moving("d", "e"), write("e/a", "3")]);
    world.write("b", "a person's work");
    let (blocked, run) = (tree(&world), world.run(&["undo", "--since", "10m"]));
    assert_has(&run.stderr, &["b has changed since", "Nothing was written"]);
    assert!(run.status == 1 && tree(&world) == blocked);
    world.write("b", "2");
    assert_has(&world.stdout(0, &["undo", "--since", "10m", "--dry-run"]), &["Would then undo change 1"]);
    world.stdout(0, &["undo", "--since", "10m"]);
    assert!(tree(&world) == before);
    assert_has(&world.run(&["undo", "--since", "10m"]).stderr, &["no change to undo"]);
}

#[test]
#[cfg(unix)]
fn changes_are_listed_below_a_link_to_their_folder() {
    let world = World::new(&[("d/a", "")]);
    world.link("link", "d");
    let client = world.serve(&["--full-access"]);
    client.make([write("link/a", "new")]);
    assert_has(&client.ok("list_changes", json!({"path": "link"})), &["d/a"]);
}
