//! What a reply says when a change breaks a file's syntax.

use serde_json::json;

use super::{anchor_of, assert_has, assert_lacks, hash_in};
use crate::world::World;

#[test]
fn a_change_that_breaks_a_file_is_applied_and_the_reply_says_where() {
    let world = World::new(&[]);
    let client = world.serve(&["--allow-edit"]);
    for tool in ["edit_text_file", "edit_file", "write_file", "write_text_file"] {
        let change = |new: &str| {
            world.write("a.json", "[\n1\n]");
            let read = client.ok("read_text_file", json!({"path": "a.json"}));
            let operation = json!({"op_type": "replace", "anchor": anchor_of(&read, "1"), "content": new});
            let mut arguments = match tool {
                "edit_text_file" => json!({"file_hash": hash_in(&read), "operations": [operation]}),
                "edit_file" => json!({"edits": [{"oldText": "1", "newText": new}]}),
                _ => json!({"content": format!("[\n{new}\n]")}),
            };
            arguments["path"] = "a.json".into();
            client.ok(tool, arguments)
        };
        assert_lacks(&change("2"), &["JSON"]);
        assert_has(&change("2,"), &["no longer valid JSON", "Line 3, column 1"]);
        assert_eq!(world.read("a.json"), "[\n2,\n]");
    }
}
