//! Files that are not UTF-8.

use serde_json::json;

use super::{anchor_of, assert_has, assert_lacks, hash_in};
use crate::world::World;

/// `行`, then `old`, in Shift_JIS.
const SHIFT_JIS: &[u8] = b"\x8d\x73\r\nold\r\n";

#[test]
fn every_reader_decodes_or_names_the_parameter() {
    let world = World::new(&[]);
    world.write("a", SHIFT_JIS);
    let client = world.serve(&[]);
    for (tool, mut arguments) in [
        ("read_file", json!({"path": "a"})),
        ("read_file", json!({"path": "a", "tail": 2})),
        ("read_text_file", json!({"path": "a"})),
        ("read_multiple_files", json!({"paths": ["a"]})),
    ] {
        assert_has(&client.ok(tool, arguments.clone()), &["not UTF-8", "encoding"]);
        arguments["encoding"] = "Shift_JIS".into();
        let decoded = client.ok(tool, arguments.clone());
        assert_has(&decoded, &["行"]);
        assert_lacks(&decoded, &["UTF-8"]);
        arguments["encoding"] = "klingon".into();
        assert_has(&client.refused(tool, arguments), &["`encoding`", "klingon"]);
    }
}

#[test]
fn every_writer_encodes_and_never_mixes_encodings() {
    let world = World::new(&[]);
    let client = world.serve(&["--full-access"]);
    for tool in ["edit_text_file", "edit_file", "write_file", "write_text_file", "modify_file"] {
        world.write("a", SHIFT_JIS);
        let read = client.ok("read_text_file", json!({"path": "a"}));
        let arguments = |new: &str, encoding: &str| {
            let operation = json!({"op_type": "replace", "anchor": anchor_of(&read, "old"), "content": new});
            let mut arguments = match tool {
                "edit_text_file" => json!({"file_hash": hash_in(&read), "operations": [operation]}),
                "edit_file" => json!({"edits": [{"oldText": "old", "newText": new}]}),
                _ => json!({"content": format!("行\r\n{new}\r\n")}),
            };
            (arguments["path"], arguments["encoding"]) = ("a".into(), encoding.into());
            arguments
        };
        assert_has(&client.refused(tool, arguments("あ", "")), &["not valid UTF-8", "encoding"]);
        assert_has(&client.refused(tool, arguments("é", "sjis")), &["cannot hold", "U+00E9"]);
        client.ok(tool, arguments("あ", "sjis"));
        assert_eq!(std::fs::read(world.path("a")).unwrap(), b"\x8d\x73\r\n\x82\xa0\r\n", "{tool}");
    }
    client.ok("create_file", json!({"path": "b", "content": "é", "encoding": "latin1"}));
    assert_eq!(std::fs::read(world.path("b")).unwrap(), b"\xe9");
}

#[test]
fn reading_in_another_encoding_is_no_conflict() {
    let world = World::new(&[]);
    world.write("a", SHIFT_JIS);
    let client = world.serve(&["--allow-edit"]);
    let read = client.ok("read_text_file", json!({"path": "a", "encoding": "sjis"}));
    client.ok("edit_file", json!({"path": "a", "edits": [{"oldText": "old", "newText": "new"}]}));
    let operation = json!({"op_type": "delete", "anchor": anchor_of(&read, "行")});
    client.ok(
        "edit_text_file",
        json!({"path": "a", "file_hash": hash_in(&read), "operations": [operation], "encoding": "sjis"}),
    );
    assert_eq!(world.read("a"), "new\r\n");
}
