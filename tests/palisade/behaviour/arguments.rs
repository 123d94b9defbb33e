//! Arguments as models send them: other agents' names, several mistakes at once, and what may be left out.

use serde_json::{Map, Value, json};

use super::{assert_has, assert_lacks};
use crate::world::World;

const LINES: &str = "one\ntwo\nthree\nfour\nfive\n";

fn project() -> World {
    World::new(&[("a.txt", LINES), ("src/b.rs", "two\n"), ("src/deep/c.rs", "two\n"), ("d.xml", "<a><b/></a>")])
}

#[test]
fn other_agents_names_mean_the_same_as_the_listed_ones() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    for (tool, taught, listed) in [
        ("read_text_file", json!({"file_path": "a.txt"}), json!({"path": "a.txt"})),
        ("read_file", json!({"filePath": "a.txt"}), json!({"path": "a.txt"})),
        ("xml_to_json_string", json!({"file_path": "d.xml"}), json!({"xmlPath": "d.xml"})),
        ("xml_structure", json!({"path": "d.xml", "max_depth": 1}), json!({"path": "d.xml", "depth": 1})),
        ("directory_tree", json!({"depth": 1}), json!({"maxDepth": 1})),
        ("search_files", json!({"pattern": "rs", "depth": 2}), json!({"pattern": "rs", "maxDepth": 2})),
        (
            "regex_search_content",
            json!({"pattern": "two", "glob": "*.rs"}),
            json!({"regex": "two", "filePattern": "*.rs"}),
        ),
        (
            "replace_in_files",
            json!({"pattern": "two", "replacement": "2", "glob": "*.rs", "dry_run": true}),
            json!({"regex": "two", "replacement": "2", "filePattern": "*.rs", "dryRun": true}),
        ),
    ] {
        assert_eq!(client.ok(tool, taught), client.ok(tool, listed), "{tool}");
    }
    let refusal = client.refused("write_file", json!({"path": "x", "file_path": "y", "content": ""}));
    assert_has(&refusal, &["`path` is given twice"]);
}

#[test]
fn other_agents_names_are_not_listed() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    let list = json!(client.tools()).to_string();
    assert_lacks(&list, &["file_path", "\"glob\"", "\"limit\"", "old_string", "maxFileSize", "maxBytesPerFile"]);
    assert_lacks(&client.refused("read_text_file", json!({"path": "a.txt", "limt": 1})), &["limit", "maxBytes"]);
}

#[test]
fn offset_and_limit_choose_lines() {
    let world = project();
    let client = world.serve(&[]);
    for (mut arguments, expected) in [
        (json!({"offset": 2, "limit": 2}), "two\nthree\n"),
        (json!({"offset": "4"}), "four\nfive\n"),
        (json!({"limit": 1}), "one\n"),
        (json!({"offset": 0, "limit": 2}), "one\ntwo\n"),
        (json!({"start_line": 5, "limit": u64::MAX}), "five\n"),
    ] {
        arguments["path"] = "a.txt".into();
        assert_eq!(client.ok("read_file", arguments), expected);
    }
    let tagged = client.ok("read_text_file", json!({"path": "a.txt", "offset": 2, "limit": 2}));
    assert_eq!(tagged, client.ok("read_text_file", json!({"path": "a.txt", "start_line": 2, "end_line": 3})));
    for (arguments, message) in [
        (json!({"path": "a.txt", "limit": 0}), "1 or more"),
        (json!({"path": "a.txt", "limit": 1, "end_line": 3}), "only one of end_line and limit"),
        (json!({"path": "a.txt", "limit": 1, "tail": 3}), "only one of head, tail"),
        (json!({"path": "a.txt", "offset": 1, "start_line": 3}), "given twice"),
    ] {
        assert_has(&client.refused("read_file", arguments), &[message]);
    }
}

#[test]
fn edit_file_takes_old_string_in_an_item_or_in_place_of_the_list() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    client.ok("edit_file", json!({"path": "a.txt", "edits": [{"old_string": "one", "new_string": "1"}]}));
    client.ok("edit_file", json!({"file_path": "a.txt", "old_string": "f", "new_string": "F", "replace_all": "true"}));
    client.ok("edit_file", json!({"path": "a.txt", "edits": null, "old_string": "two\n", "new_string": ""}));
    client.ok("edit_file", json!({"path": "a.txt", "old_string": "three", "new_string": "3", "dry_run": true}));
    assert_eq!(world.read("a.txt"), "1\nthree\nFour\nFive\n");

    let edits = json!([{"oldText": "1", "newText": "2"}]);
    for (arguments, message) in [
        (json!({"path": "a.txt", "old_string": "1"}), "`newText` is missing"),
        (json!({"path": "a.txt", "old_string": null}), "`edits` is missing"),
        (json!({"path": "a.txt", "edits": edits, "replace_all": true}), "`replace_all` is given beside `edits`"),
    ] {
        assert_has(&client.refused("edit_file", arguments), &[message]);
    }
}

#[test]
fn all_wrong_parameters_are_reported_at_once() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    let edits = json!([{"oldText": "a"}, {"oldText": 1, "newText": ""}]);
    assert_eq!(
        client.refused("edit_file", json!({"dryrn": true, "zzz": 1, "edits": edits, "file_hash": 7})),
        "edit_file: (1) there is no parameter `dryrn`; did you mean `dryRun`? \
         (2) there is no parameter `zzz`. The parameters are path, edits, dryRun, file_hash, encoding. \
         (3) `edits` item 1 is wrong: `newText` is missing (Text to put in its place). \
         (4) `edits` item 2 is wrong: `oldText` must be a string. \
         (5) `file_hash` must be a string. \
         (6) `path` is missing (File path). Nothing was written."
    );
}

#[test]
fn a_report_stops_at_twenty_problems() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    let unknown: Map<String, Value> = (0..1000).map(|number| (format!("z{number}"), 1.into())).collect();
    for arguments in [unknown.into(), json!({"path": "a.txt", "edits": vec![1; 1000]})] {
        let refusal = client.refused("edit_file", arguments);
        assert_has(&refusal, &["(20) ", "There are more problems."]);
        assert_lacks(&refusal, &["(21) "]);
    }
}

#[test]
fn a_walk_without_a_path_starts_at_the_first_directory() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    for (tool, mut arguments) in [
        ("list_directory", json!({})),
        ("list_directory_with_sizes", json!({})),
        ("directory_tree", json!({"path": null})),
        ("search_files", json!({"pattern": "b"})),
        ("find_files_by_extension", json!({"extension": "rs"})),
        ("regex_search_content", json!({"regex": "two"})),
        ("replace_in_files", json!({"regex": "two", "replacement": "2", "dryRun": true})),
    ] {
        let without = client.ok(tool, arguments.clone());
        arguments["path"] = ".".into();
        assert_eq!(without, client.ok(tool, arguments), "{tool}");
        assert_has(&without, &["src"]);
    }
    assert_has(&client.refused("delete_directory", json!({"recursive": true})), &["`path` is missing"]);
}

#[test]
fn read_multiple_files_takes_a_range_after_a_path() {
    let world = project();
    let client = world.serve(&[]);
    let read = |paths: Value| client.ok("read_multiple_files", json!({"paths": paths}));
    assert_eq!(read(json!(["a.txt:2-3", "a.txt:5-99"])), "a.txt:2-3:\ntwo\nthree\n\n---\na.txt:5-99:\nfive\n");
    for wrong in ["a.txt:3-2", "a.txt:9-10", "a.txt:+1-2", "a.txt:1-", "none.txt:1-2"] {
        assert_has(&read(json!([wrong, "src/b.rs"])), &[&format!("{wrong}:\nError: "), "src/b.rs:\ntwo\n"]);
    }
    let tagged = client.ok("read_multiple_files", json!({"paths": "a.txt:2-2", "for_edit": true}));
    assert_has(&tagged, &["|two", "file_hash: "]);
    assert_lacks(&tagged, &["|one", "|three"]);
}

#[cfg(unix)]
#[test]
fn a_file_named_like_a_range_wins_unless_the_rules_hide_it() {
    let world = project();
    world.write("AGENTS.md", super::agents(r#"forbidden: ["*:2-2", "d.xml"]"#));
    world.write("a.txt:1-1", "its own text\n");
    let client = world.serve(&[]);
    let read = |path: &str| client.ok("read_multiple_files", json!({"paths": [path]}));
    assert_eq!(read("a.txt:1-1"), "a.txt:1-1:\nits own text\n");

    let while_absent = read("a.txt:2-2");
    world.write("a.txt:2-2", "hidden\n");
    assert_eq!(read("a.txt:2-2"), while_absent);

    let denied = read("d.xml:1-1");
    assert_has(&denied, &["Error: ", "forbidden"]);
    assert_lacks(&denied, &["<a>"]);
}

#[test]
fn a_zero_in_a_field_that_is_only_filled_in_counts_as_absent() {
    let world = World::new(&[("a", "one\ntwo\n")]);
    let client = world.serve(&[]);
    assert_eq!(
        client.ok("read_file", json!({"path": "a", "head": 0, "tail": 0, "start_line": 0, "end_line": 0})),
        "one\ntwo\n"
    );
    assert_has(&client.ok("read_file", json!({"path": "a", "head": 0, "tail": 1})), &["two"]);
    assert_has(&client.ok("regex_search_content", json!({"regex": "two", "maxResults": 0})), &["|two"]);
    assert_has(&client.ok("directory_tree", json!({"path": ".", "offset": 99})), &["offset=99 is past"]);
}
