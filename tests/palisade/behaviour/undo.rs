//! `list_changes`, `undo_change`, `palisade history` and `palisade undo`.

mod commands;
mod property;
mod rules;
#[cfg(unix)]
mod stored;

use std::fs;
#[cfg(unix)]
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use super::{anchor_of, assert_has, assert_lacks, hash_in};
use crate::calls::{Call, copy, delete, delete_tree, edit, moving, replace, write};
use crate::client::Client;
use crate::world::{Tree, World, tree_below};

fn tree(world: &World) -> Tree {
    tree_below(&world.base)
}

#[cfg(unix)]
fn chmod(world: &World, name: &str, mode: u32) {
    fs::set_permissions(world.path(name), fs::Permissions::from_mode(mode)).unwrap();
}

impl Client<'_> {
    #[track_caller]
    fn make(&self, calls: impl IntoIterator<Item = Call>) {
        calls.into_iter().for_each(|(tool, arguments)| drop(self.ok(tool, arguments)));
    }

    #[track_caller]
    fn undo(&self) -> String {
        self.ok("undo_change", json!({}))
    }
}

#[test]
fn changes_are_listed_newest_first_and_each_has_a_diff() {
    let world = World::new(&[("a.txt", "one\ntwo\n"), ("d/b.txt", "b\n"), ("binary", "\0")]);
    let client = world.serve(&["--full-access"]);
    assert_eq!(client.ok("list_changes", json!({})), "No changes.");
    client.make([edit("a.txt", "two", "2"), moving("d", "e"), write("n/new", "fresh\n"), delete("binary")]);
    client.undo();
    let listed = client.ok("list_changes", json!({}));
    let without_time: Vec<_> = listed.lines().map(|line| line.split_once("Z  ").unwrap().1).collect();
    let expected = [
        "undo_change (undoes 4)  created binary",
        "delete_file (undone by 5)  deleted binary",
        "write_file  created n/, created n/new",
        "move_file  moved d/ to e/",
        "edit_file  edited a.txt",
    ];
    assert_eq!(without_time, expected);
    assert_eq!(client.ok("list_changes", json!({"path": "e"})), listed.lines().nth(3).unwrap());
    for (id, text) in [(1, " one\n-two\n+2"), (3, "+fresh"), (4, "it is binary")] {
        assert_has(&client.ok("list_changes", json!({"id": id})), &[text]);
    }
    assert_has(&client.refused("list_changes", json!({"id": 99})), &["no such change"]);
}

#[test]
fn an_undo_is_undone_by_its_id_and_never_repeated() {
    let world = World::new(&[("a", "old\n")]);
    let client = world.serve(&["--full-access"]);
    client.make([write("a", "new\n")]);
    assert_eq!(client.undo(), "Undid change 1 (write_file), as change 2.\nrestored a");
    assert_has(&client.refused("undo_change", json!({})), &["no change to undo"]);
    assert_has(&client.refused("undo_change", json!({"id": 1})), &["change 2 has undone it"]);
    client.ok("undo_change", json!({"id": 2}));
    assert_eq!(world.read("a"), "new\n");
    client.undo();
    assert_eq!(world.read("a"), "old\n");
}

#[test]
fn later_work_stops_the_whole_undo_and_is_named() {
    for (call, later) in [
        (replace("d", "old", "new"), "d/b"),
        (delete_tree("d"), "d/b"),
        (copy("d", "e"), "e/b"),
        (write("n", "new\n"), "n"),
        (moving("d/a", "m"), "m"),
        (moving("d/a", "m"), "d/a"),
    ] {
        let world = World::new(&[("d/a", "old\n"), ("d/b", "old\n")]);
        let client = world.serve(&["--full-access"]);
        client.make([call]);
        world.write(later, "a person's work\n");
        assert_has(&client.refused("undo_change", json!({})), &[&format!("{later} has changed since")]);
    }
}

#[test]
fn a_new_directory_stays_for_what_others_have_put_in_it() {
    let world = World::new(&[(".gitignore", "*.log\n")]);
    let client = world.serve(&["--full-access"]);
    for (directory, later) in [("m", "m/mine"), ("n", "n/hidden.log")] {
        client.make([write(&format!("{directory}/deep/new"), "x")]);
        world.write(later, "kept");
        assert_has(&client.undo(), &[&format!("deleted {directory}/deep\nkept {directory},")]);
        assert_eq!(world.read(later), "kept");
    }
}

#[test]
fn a_change_that_someone_has_reversed_by_hand_does_not_block_older_ones() {
    let world = World::new(&[("a", "old\n")]);
    let client = world.serve(&["--full-access"]);
    client.make([write("b", "b"), write("a", "new\n")]);
    world.write("a", "old\n");
    assert_has(&client.undo(), &["already as before"]);
    assert_has(&client.undo(), &["deleted b"]);
}

#[test]
#[cfg(unix)]
fn the_journal_does_not_change_through_a_hard_link_or_an_open_file() {
    for call in [write("a", "new\n"), delete("a")] {
        let world = World::new(&[("a", "old\n")]);
        fs::hard_link(world.path("a"), world.base.join("twin")).unwrap();
        let mut open = fs::File::options().append(true).open(world.path("a")).unwrap();
        let client = world.serve(&["--full-access"]);
        client.make([call]);
        world.write("../twin", "through the link\n");
        open.write_all(b"through the descriptor\n").unwrap();
        client.undo();
        assert_eq!(world.read("a"), "old\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn odd_names_come_back_and_forge_no_line() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    let world = World::new(&[("d/a\n9  forged \x1b[2J", "x"), ("d/100%41", "y")]);
    fs::write(world.path("d").join(OsStr::from_bytes(b"caf\xe9")), "z").unwrap();
    world.link("d/link", OsStr::from_bytes(b"../\xff"));
    let (client, before) = (world.serve(&["--full-access", "--agent", "a\nb\x1b"]), tree(&world));
    client.make([delete_tree("d")]);
    for listed in [client.ok("list_changes", json!({})), world.stdout(0, &["history"])] {
        assert!(listed.lines().count() == 1 && listed.contains(r"caf\xe9") && !listed.contains('\x1b'), "{listed}");
    }
    client.undo();
    assert!(tree(&world) == before);
}

#[test]
fn an_anchor_follows_an_undo_or_is_refused() {
    let world = World::new(&[("a", "top\nsame\nmiddle\nsame\nend\n")]);
    let client = world.serve(&["--full-access"]);
    let original = client.ok("read_text_file", json!({"path": "a"}));
    client.make([edit("a", "top\nsame\n", "")]);
    let edited = client.ok("read_text_file", json!({"path": "a"}));
    client.undo();
    let change = |shown: &str, text: &str, rebase: bool| {
        let operations = json!([{"op_type": "replace", "anchor": anchor_of(shown, text), "content": "hit"}]);
        json!({"path": "a", "file_hash": hash_in(shown), "operations": operations, "rebase": rebase})
    };
    // In the edited file, line 2 was the second `same`. The undo has put the first one there.
    client.refused("edit_text_file", change(&edited, "same", false));
    assert_has(&client.refused("edit_text_file", change(&edited, "same", true)), &["uncertain"]);
    client.ok("edit_text_file", change(&original, "middle", true));
    assert_eq!(world.read("a"), "top\nsame\nhit\nsame\nend\n");
}

#[test]
fn a_change_that_is_not_kept_is_made_and_says_so() {
    let world = World::new(&[("a", "old\n")]);
    let without = world.serve(&["--full-access", "--no-journal"]);
    assert_has(&without.ok("delete_file", json!({"path": "a"})), &["cannot be undone", "--no-journal"]);
    assert_has(&without.refused("undo_change", json!({})), &["--no-journal"]);
    let state = world.home.join(if cfg!(windows) { "AppData/Local/palisade/journal" } else { ".local" });
    assert!(!world.has("a") && !state.exists());

    fs::write(&state, "a file in the way").unwrap();
    let reply = world.serve(&["--full-access"]).ok("write_file", json!({"path": "a", "content": "x"}));
    assert_has(&reply, &["cannot be undone", "no state directory"]);
    fs::remove_file(state).unwrap();

    let client = world.serve(&["--full-access"]);
    assert_lacks(&client.ok("write_file", json!({"path": "a", "content": "y"})), &["undone"]);
    fs::File::create(world.path("huge")).unwrap().set_len(600 << 20).unwrap();
    assert_has(&client.ok("delete_file", json!({"path": "huge"})), &["cannot be undone", "512 MiB"]);
    assert_has(&client.refused("undo_change", json!({})), &["change 2", "not kept"]);
}

#[test]
fn projects_share_the_journal_but_not_their_changes() {
    let world = World::new(&[("one/a", "old\n"), ("two/a", "old\n")]);
    let (one, two) = (world.serve(&["--full-access", "one"]), world.serve(&["--full-access", "two"]));
    one.make([write("a", "one\n")]);
    two.make([write("a", "two\n")]);
    assert_has(&one.refused("undo_change", json!({"id": 2})), &["no such change"]);
    one.undo();
    assert_eq!([world.read("one/a"), world.read("two/a")], ["old\n", "two\n"]);
    assert_eq!(world.serve(&[]).ok("list_changes", json!({})).lines().count(), 3);
}

#[test]
fn audit_lines_say_who_made_each_kind_of_change() {
    let world = World::new(&[("a", "old\n")]);
    let client = world.serve(&["--full-access", "--audit-log", "../log"]);
    client.make([write("a", "new\n"), copy("a", "b"), moving("b", "c"), delete("c"), ("undo_change", json!({}))]);
    let lines: Vec<serde_json::Value> = world.read("../log").lines().map(|it| it.parse().unwrap()).collect();
    let hash = |bytes: &[u8]| palisade::text::file_hash(bytes).to_string();
    let changes = json!([
        [{"path": "a", "action": "write", "hash_before": hash(b"old\n"), "hash_after": hash(b"new\n")}],
        [{"path": "a", "action": "copy", "to": "b"}],
        [{"path": "b", "action": "move", "to": "c"}],
        [{"path": "c", "action": "delete"}],
        [{"path": "c", "action": "restore"}],
    ]);
    assert_eq!(lines.iter().map(|line| line["changes"].clone()).collect::<serde_json::Value>(), changes);
    for line in &lines {
        assert_eq!(
            (&line["root"], &line["client"], &line["run"]),
            (&json!(world.root), &json!("rmcp"), &lines[0]["run"])
        );
        assert!(["user", "run"].iter().all(|field| line[field].as_str().is_some_and(|text| !text.is_empty())));
    }
}
