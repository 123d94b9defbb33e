//! The journal is no way around the rules.

use super::super::agents;
use super::*;
use crate::world::SECRET;

#[test]
fn an_undo_needs_the_flag_of_what_it_does() {
    for (call, flag) in [
        (write("a", "new"), "--allow-edit"),
        (write("n", "new"), "--allow-delete"),
        (delete_tree("d"), "--allow-create"),
        (moving("a", "new/parents/a"), "--allow-move"),
    ] {
        let world = World::new(&[("a", "old"), ("d/b", "old")]);
        let before = tree(&world);
        world.serve(&["--full-access"]).make([call]);
        assert_has(&world.serve(&[]).refused("undo_change", json!({})), &["Denied", flag]);
        world.serve(&[flag]).undo();
        assert!(tree(&world) == before, "{flag}");
    }
}

#[test]
fn an_undo_loosens_no_rule() {
    let lifting = agents("forbidden: ['!*.key']");
    for call in
        [write(".gitignore", "*.log\n"), write("AGENTS.md", "# Notes\n"), delete_tree("open"), delete_tree("ide")]
    {
        let world = World::new(&[
            (".gitignore", ""),
            ("a.log", SECRET),
            ("AGENTS.md", &agents("forbidden: ['*.key']")),
            ("open/AGENTS.md", &lifting),
            ("ide/deep/.mcp.json", "{}"),
        ]);
        let trusted = world.serve(&["--full-access", "--allow-rule-edits"]);
        trusted.make([call]);
        assert_has(&world.serve(&["--full-access"]).refused("undo_change", json!({})), &["--allow-rule-edits"]);
        assert_eq!(world.run(&["undo"]).status, 1);
        trusted.undo();
    }
}

#[test]
fn a_tree_does_not_come_back_with_what_may_not_be_created() {
    let world = World::new(&[("d/a", "a"), ("d/deep/pin.txt", SECRET)]);
    let client = world.serve(&["--full-access"]);
    client.make([delete_tree("d")]);
    for kind in ["forbidden", "ignore", "read_only"] {
        world.write("AGENTS.md", agents(&format!("{kind}: ['pin.*']")));
        let denial = client.refused("undo_change", json!({}));
        assert_has(&denial, &["Denied", "AGENTS.md:2"]);
        if kind != "read_only" {
            assert_lacks(&(denial + &client.ok("list_changes", json!({"id": 1}))), &["pin.txt"]);
        }
    }
}

#[test]
fn a_folder_comes_back_with_its_ignored_caches_which_never_show() {
    let world = World::new(&[
        (".gitignore", "target/\n"),
        ("d/.gitignore", "__pycache__/\n"),
        ("d/__pycache__/a.pyc", SECRET),
        ("d/target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n"),
        ("d/target/debug/a.o", SECRET),
    ]);
    let (client, before) = (world.serve(&["--full-access"]), tree(&world));
    client.make([delete_tree("d")]);
    assert_lacks(&client.ok("list_changes", json!({"id": 1})), &["a.pyc", "a.o"]);
    client.undo();
    assert!(tree(&world) == before);
    client.ok("undo_change", json!({"id": 2}));
    assert!(!world.has("d"));
    (1..=3).for_each(|id| assert_lacks(&client.ok("list_changes", json!({"id": id})), &["a.pyc", "a.o"]));
}

#[test]
fn old_content_is_hidden_with_the_file_wherever_that_has_gone() {
    for is_moved_by_a_call in [true, false] {
        let world = World::new(&[("d/a", SECRET)]);
        let client = world.serve(&["--full-access"]);
        client.make([write("d/a", "x")]);
        if is_moved_by_a_call {
            client.make([moving("d", "vault")]);
        } else {
            fs::rename(world.path("d"), world.path("vault")).unwrap();
        }
        world.write("AGENTS.md", agents("forbidden: [vault/**]"));
        assert_has(&client.ok("list_changes", json!({"id": 1})), &["No diff"]);
        // A file that looks like the one that the change left.
        client.make([write("d/a", "x")]);
        assert_has(&client.ok("list_changes", json!({"id": 1})), &["No diff"]);
        assert_lacks(&client.refused("undo_change", json!({"id": 1})), &["vault/a"]);
    }
}

#[test]
#[cfg(unix)]
fn a_directory_that_has_become_a_link_is_not_followed() {
    let world = World::new(&[("d/a", "old"), ("other/b", "")]);
    let client = world.serve(&["--full-access"]);
    client.make([delete("d/a")]);
    for target in ["other", ".."] {
        let _ = fs::remove_dir(world.path("d")).or_else(|_| fs::remove_file(world.path("d")));
        world.link("d", target);
        client.refused("undo_change", json!({}));
    }
}

#[test]
#[cfg(unix)]
fn the_state_directory_is_private_and_never_served() {
    let world = World::new(&[]);
    let state = world.home.join(".local/state/palisade");
    fs::create_dir_all(&state).unwrap();
    fs::write(world.home.join("a"), SECRET).unwrap();
    let serve = |flags: &[&str], root: &std::path::Path| world.serve(&[flags, &[root.to_str().unwrap()]].concat());
    let everything = ["--full-access", "--allow-rule-edits", "--read-ignored"];
    serve(&everything, &world.home).make([delete("a")]);
    let modes = [state.clone(), state.join("journal/changes/1")].map(|path| path.metadata().unwrap().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
    for flags in [&everything[..], &["--full-access", "--no-journal"]] {
        let client = serve(flags, &world.home);
        let record = ".local/state/palisade/journal/changes/1";
        for (tool, arguments) in
            [crate::calls::read(record), write(record, ""), moving(".local", "x"), delete_tree(".local")]
        {
            assert_has(&client.refused(tool, arguments), &["never serves it"]);
        }
        assert_lacks(&client.ok("directory_tree", json!({"path": "."})), &["palisade"]);
    }
    assert_has(
        &serve(&[], &state.join("journal")).refused("read_file", json!({"path": "changes/1"})),
        &["never serves"],
    );
}

#[test]
#[cfg(unix)]
fn old_content_stays_hidden_once_a_person_has_put_the_file_or_its_directory_away() {
    let world = World::new(&[("key", SECRET), ("old/key", SECRET), ("AGENTS.md", &agents("forbidden: [vault/]"))]);
    let client = world.serve(&["--full-access"]);
    client.make([write("key", "new"), delete("old/key")]);
    std::fs::rename(world.path("old"), world.path("vault")).unwrap();
    std::fs::rename(world.path("key"), world.path("vault/moved")).unwrap();
    world.link("key", "vault/moved");
    for id in [1, 2] {
        assert_lacks(&client.call("list_changes", json!({"id": id})).text, &[SECRET]);
        client.refused("undo_change", json!({"id": id}));
    }
}

#[test]
#[cfg(unix)]
fn the_default_journal_is_not_served_while_another_is_in_use() {
    let world = World::new(&[("key", SECRET)]);
    world.stdout(0, &["call", "--allow-delete", "delete_file", r#"{"path": "key"}"#]);
    let mut command = world.command(&[world.home.to_str().unwrap()]);
    command.env("XDG_STATE_HOME", world.home.join("elsewhere"));
    let client = crate::client::Client::start(&world, command);
    client.refused("read_file", json!({"path": ".local/state/palisade/journal/changes/1"}));
}

#[test]
#[cfg(unix)]
fn a_private_directory_comes_back_private_when_one_of_its_files_does() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new(&[("d/a", ""), ("d/b", "")]);
    std::fs::set_permissions(world.path("d"), std::fs::Permissions::from_mode(0o700)).unwrap();
    world.stdout(0, &["call", "--allow-delete", "delete_directory", r#"{"path": "d", "recursive": true}"#]);
    world.stdout(0, &["undo", "--path", "d/a"]);
    assert_eq!(world.entries(), ["d", "d/a"]);
    assert_eq!(world.path("d").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}
