//! Anchors across moves and restarts.

use serde_json::{Value, json};

use super::{anchor_of, assert_has, hash_in};
use crate::world::World;

fn operation(path: &str, reply: &str, op_type: &str, anchor: &str) -> Value {
    json!({"path": path, "file_hash": hash_in(reply), "operations": [{"op_type": op_type, "anchor": anchor, "content": "new"}]})
}

#[test]
fn a_move_of_a_file_or_its_folder_carries_its_anchors_along() {
    for (source, destination, moved) in [("dir/a", "b", "b"), ("dir", "other/dir", "other/dir/a")] {
        let world = World::new(&[("dir/a", "one\ntwo\n")]);
        let client = world.serve(&["--full-access"]);
        let read = client.ok("read_text_file", json!({"path": "dir/a"}));
        client.ok("edit_text_file", operation("dir/a", &read, "insert_before", "start"));
        client.ok("move_file", json!({"source": source, "destination": destination}));
        client.ok("edit_text_file", operation(moved, &read, "replace", anchor_of(&read, "two")));
        assert_eq!(world.read(moved), "new\none\nnew\n");
    }
}

#[test]
fn after_a_restart_only_a_hash_that_the_new_server_never_gave_is_taken_at_face_value() {
    let world = World::new(&[("a", "one\ntwo\n")]);
    let read = world.serve(&[]).ok("read_text_file", json!({"path": "a"}));
    let edit = operation("a", &read, "replace", anchor_of(&read, "two"));
    for (tool, arguments) in [
        ("read_text_file", json!({"path": "a", "head": 1})),
        ("write_file", json!({"path": "a", "content": "", "file_hash": "000000"})),
    ] {
        let client = world.serve(&["--allow-edit"]);
        assert_eq!(hash_in(&client.call(tool, arguments).text), hash_in(&read));
        assert_has(&client.refused("edit_text_file", edit.clone()), &["does not remember", "2:09|two"]);
    }
    world.serve(&["--allow-edit"]).ok("edit_text_file", edit);
    assert_eq!(world.read("a"), "one\nnew\n");
}

#[test]
fn a_bracket_is_not_taken_for_another_that_was_indented_to_its_depth() {
    let world = World::new(&[("a", "f(\n  a,\n)\nif (\n  b\n  ):\n  c\nend\n")]);
    let client = world.serve(&["--allow-edit"]);
    let read = client.ok("read_text_file", json!({"path": "a"}));
    world.write("a", "try\n  f(\n    a,\n  ):\n  if (\n    b\n    ):\n    c\nend\n");
    let operations = json!([{"op_type": "delete", "anchor": anchor_of(&read, "  ):")}]);
    let arguments = json!({"path": "a", "file_hash": hash_in(&read), "operations": operations, "rebase": true});
    client.refused("edit_text_file", arguments);
}

#[test]
fn a_bracket_is_not_taken_for_that_of_a_new_block_around_its_own() {
    let world = World::new(&[("a", "if a {\n  b\n}\nend\n")]);
    let client = world.serve(&["--allow-edit"]);
    let read = client.ok("read_text_file", json!({"path": "a"}));
    world.write("a", "if c {\n  if a {\n    b\n  }\n}\nend\n");
    let operations = json!([{"op_type": "insert_after", "anchor": anchor_of(&read, "}"), "content": "d"}]);
    let arguments = json!({"path": "a", "file_hash": hash_in(&read), "operations": operations, "rebase": true});
    client.refused("edit_text_file", arguments);
}
