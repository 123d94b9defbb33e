//! Files that are not UTF-8.

use serde_json::json;

use super::{anchor_of, assert_has, assert_lacks, hash_in};
use crate::calls::{edit, replace};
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

#[test]
fn a_match_that_may_hold_part_of_a_character_is_refused() {
    let world = World::new(&[]);
    let client = world.serve(&["--allow-edit"]);
    for (bytes, (tool, arguments)) in [
        (&b"\x95\x5c\x8e\xa6"[..], replace("a", r"\\", "/")),
        (b"\x95\x5c\x8e\xa6", edit("a", "\\", "/")),
        (b"name=Jos\xe9 Z", replace("a", "^name=.*", "name=X")),
        (b"a\0 \0=\0 \x001\0", edit("a", "1", "22")),
        (b"a\0 \0=\0 \x001\0", ("read_text_file", json!({"path": "a"}))),
    ] {
        world.write("a", bytes);
        assert_has(&client.refused(tool, arguments), &["encoding"]);
    }
    world.write("a", b"Jos\xe9 old");
    client.ok("replace_in_files", json!({"regex": "o.d", "replacement": "new"}));
    assert_eq!(std::fs::read(world.path("a")).unwrap(), b"Jos\xe9 new");
}

#[test]
fn a_search_says_when_other_bytes_may_have_hidden_a_match() {
    let world = World::new(&[]);
    world.write("a", [&b"filler\n".repeat(2000)[..], b"\x93foo\x94 name=Jos\xe9;"].concat());
    for arguments in [json!({"regex": "foo", "wholeWord": true}), json!({"regex": "name=.*;"})] {
        assert_has(&world.serve(&[]).ok("regex_search_content", arguments), &["not UTF-8"]);
    }
}

#[test]
fn an_edit_adds_no_second_byte_order_mark() {
    let world = World::new(&[("a", "\u{feff}old\n")]);
    let (tool, arguments) = edit("a", "old", "\u{feff}new");
    world.serve(&["--allow-edit"]).ok(tool, arguments);
    assert_eq!(world.read("a"), "\u{feff}new\n");
}
