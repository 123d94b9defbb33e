//! `start_byte` goes on inside a line that a read has cut.

use serde_json::json;

use super::{assert_has, next_page};
use crate::world::World;

#[test]
fn following_start_byte_gives_all_of_a_line_in_any_encoding() {
    let line: String = (0..900).map(|number| format!("é{number} ")).collect();
    let text = format!("first\r\n{line}\nlast\n");
    let latin1: Vec<u8> = text.chars().map(|character| character as u8).collect();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let world = World::new(&[]);
    let client = world.serve(&["--max-response-bytes", "1000"]);
    for (bytes, encoding, expected) in [
        (format!("\u{feff}{text}").into_bytes(), "", line.clone()),
        (utf16, "", line.clone()),
        (latin1.clone(), "latin1", line.clone()),
        (latin1, "", line.replace('é', "\u{fffd}")),
    ] {
        world.write("a", bytes);
        for tool in ["read_file", "read_text_file"] {
            let mut arguments = json!({"path": "a", "start_line": 2, "encoding": encoding});
            let mut seen = String::new();
            loop {
                let reply = client.ok(tool, arguments.clone());
                assert!(reply.len() <= 1000, "{reply}");
                let piece = reply.lines().find(|line| !line.starts_with('[')).unwrap();
                seen += piece.rsplit('|').next().unwrap().split(" [line cut").next().unwrap();
                let Some(next) = next_page(&reply, "start_byte") else { break };
                assert_has(&reply, &["[Line 2 goes on."]);
                arguments["start_byte"] = next.into();
            }
            assert_eq!(seen, expected, "{tool} {encoding}");
        }
    }
}

#[test]
fn start_byte_is_an_offset_in_the_file() {
    let world = World::new(&[("a", "\u{feff}one\ntwo\n")]);
    let client = world.serve(&[]);
    assert_eq!(client.ok("read_file", json!({"path": "a", "start_byte": 4})), "ne\ntwo\n");
    assert_eq!(client.ok("read_text_file", json!({"path": "a", "start_byte": 4})), "ne\n");
    assert_has(&client.ok("read_text_file", json!({"path": "a", "start_byte": 0})), &["|one", "file_hash"]);
    assert_has(&client.refused("read_file", json!({"path": "a", "start_byte": 99})), &["ends at 11"]);
}

#[test]
fn a_file_whose_lines_end_in_cr_alone_is_one_line_and_the_reply_says_so() {
    let world = World::new(&[("a", "one\rtwo\r")]);
    let client = world.serve(&["--allow-edit"]);
    assert_has(&client.ok("read_text_file", json!({"path": "a"})), &["|one␍two␍", "CR alone"]);
    assert_has(&client.ok("regex_search_content", json!({"regex": r"one\ntwo"})), &["No matches", "CR alone"]);
    let edit = json!({"path": "a", "old_string": "one\ntwo", "new_string": ""});
    assert_has(&client.refused("edit_file", edit), &["CR alone"]);
}
