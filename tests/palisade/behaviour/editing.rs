//! The tools that change files and directories.

use serde_json::{Value, json};

use super::{agents, anchor_of, assert_has, assert_lacks, hash_in};
use crate::client::Client;
use crate::world::World;

const EDITORS: [&str; 3] = ["edit_text_file", "edit_file", "replace_in_files"];

/// The arguments with which `tool` replaces the line `old` of a file.
fn replacing(client: &Client<'_>, tool: &str, path: &str, (old, new): (&str, &str)) -> Value {
    match tool {
        "edit_text_file" => {
            let read = client.ok("read_text_file", json!({"path": path}));
            let operation = json!({"op_type": "replace", "anchor": anchor_of(&read, old), "content": new});
            json!({"path": path, "file_hash": hash_in(&read), "operations": [operation]})
        }
        "edit_file" => json!({"path": path, "edits": [{"oldText": old, "newText": new}]}),
        _ => json!({"path": path, "regex": old, "replacement": new, "literal": true}),
    }
}

/// Sends every call before waiting for any reply, and expects all to succeed.
fn in_parallel(client: &Client<'_>, calls: Vec<(&'static str, Value)>) {
    client.ask(async |service| {
        let send = |(tool, arguments): (&'static str, Value)| {
            let (peer, request) = (service.peer().clone(), rmcp::model::CallToolRequestParams::new(tool));
            let request = request.with_arguments(serde_json::from_value(arguments).unwrap());
            tokio::spawn(async move { peer.call_tool(request).await.unwrap() })
        };
        for call in calls.into_iter().map(send).collect::<Vec<_>>() {
            let result = call.await.unwrap();
            assert_ne!(result.is_error, Some(true), "{result:?}");
        }
    });
}

#[test]
fn an_edit_changes_only_the_bytes_it_names() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let (little, big) = (|text| utf16(text, u16::to_le_bytes), |text| utf16(text, u16::to_be_bytes));
    let cases: [(&[u8], &[u8]); 9] = [
        (b"a\nold\nz\n", b"a\nnew\nmore\nz\n"),
        (b"a\r\nold\r\nz\r\n", b"a\r\nnew\r\nmore\r\nz\r\n"),
        (b"a\nb\r\nold\r\ny\r\nz\n", b"a\nb\r\nnew\r\nmore\r\ny\r\nz\n"),
        (b"a \t\nold", b"a \t\nnew\nmore"),
        (b"\xef\xbb\xbfold\nz", b"\xef\xbb\xbfnew\nmore\nz"),
        (b"caf\xe9\nold\n\xff\xc3\n", b"caf\xe9\nnew\nmore\n\xff\xc3\n"),
        (b"a\rb\x0c\nold\n\n\n", b"a\rb\x0c\nnew\nmore\n\n\n"),
        (&little("\u{feff}😀\r\nold\r\n"), &little("\u{feff}😀\r\nnew\r\nmore\r\n")),
        (&big("\u{feff}old\n行"), &big("\u{feff}new\nmore\n行")),
    ];
    let world = World::new(&[]);
    let client = world.serve(&["--allow-edit"]);
    for tool in EDITORS {
        for (before, after) in cases {
            world.write("a", before);
            client.ok(tool, replacing(&client, tool, "a", ("old", "new\nmore")));
            let written = std::fs::read(world.path("a")).unwrap();
            assert_eq!(written.escape_ascii().to_string(), after.escape_ascii().to_string(), "{tool}");
        }
    }
}

#[test]
fn a_replacement_character_never_takes_the_place_of_bytes() {
    let world = World::new(&[]);
    world.write("a", b"caf\xe9 old\n");
    let client = world.serve(&["--allow-edit"]);
    let (old, new) = ("caf\u{fffd} old", "caf\u{fffd} new");
    for tool in ["edit_text_file", "edit_file"] {
        client.refused(tool, replacing(&client, tool, "a", (old, new)));
    }
    client.refused("write_file", json!({"path": "a", "content": new}));
}

#[test]
fn a_dry_run_shows_the_diff_and_a_misspelt_one_is_an_error() {
    let world = World::new(&[("a", "one\ntwo\n")]);
    let client = world.serve(&["--allow-edit"]);
    for tool in EDITORS {
        let with = |name: &str| {
            let mut arguments = replacing(&client, tool, "a", ("two", "2"));
            arguments[name] = "true".into();
            arguments
        };
        for name in ["dryRun", "dry_run"] {
            assert_has(&client.ok(tool, with(name)), &["-two\n+2"]);
        }
        assert_has(&client.refused(tool, with("dry_rn")), &["`dryRun`", "Nothing was written"]);
        assert_eq!(world.read("a"), "one\ntwo\n");
    }
}

#[test]
fn anchored_edits_from_one_read_all_land_when_sent_at_once() {
    let text = |word: &str| (0..20).map(|line| format!("{word} {line}\n}}\n")).collect::<String>();
    let world = World::new(&[("a", &text("old"))]);
    let client = world.serve(&["--allow-edit"]);
    let edit = |line| replacing(&client, "edit_text_file", "a", (&format!("old {line}"), &format!("//\nnew {line}")));
    in_parallel(&client, (0..20).map(|line| ("edit_text_file", edit(line * 7 % 20))).collect());
    assert_eq!(world.read("a"), text("//\nnew"));
}

#[test]
fn calls_that_change_one_file_take_effect_in_their_order() {
    let world = World::new(&[]);
    let client = world.serve(&["--full-access"]);
    let mut calls = vec![("create_file", json!({"path": "sub/a", "content": "step 0\n"}))];
    for step in 0..20 {
        let (tool, old, new) = (EDITORS[1 + step % 2], format!("step {step}"), format!("step {}", step + 1));
        calls.push((tool, replacing(&client, tool, "sub/a", (&old, &new))));
    }
    calls.push(("move_file", json!({"source": "sub", "destination": "moved"})));
    in_parallel(&client, calls);
    assert_eq!(world.read("moved/a"), "step 20\n");
}

#[test]
fn a_change_from_outside_is_a_conflict_until_rebase_is_asked_for() {
    let world = World::new(&[("a", "one\ntwo\n")]);
    let client = world.serve(&["--allow-edit"]);
    let mut edit = replacing(&client, "edit_text_file", "a", ("two", "2"));
    world.write("a", "zero\none\ntwo\n");
    assert_has(&client.refused("edit_text_file", edit.clone()), &["Conflict", "3:09|two", "file_hash: "]);
    edit["rebase"] = true.into();
    assert_has(&client.ok("edit_text_file", edit), &["zero"]);
    assert_eq!(world.read("a"), "zero\none\n2\n");
}

#[test]
fn text_edits_apply_in_order_or_not_at_all_and_never_guess() {
    let world = World::new(&[("a", "fn a() {\n\tone();\n\ttwo();\n\ttwo();\n}\n")]);
    let client = world.serve(&["--allow-edit"]);
    let first = json!({"oldText": "fn a() {\n    one();", "newText": "fn a() {\n    uno();"});
    let with = |second: Value| json!({"path": "a", "edits": [first, second]});
    assert_has(&client.refused("edit_file", with(json!({"oldText": "two", "newText": ""}))), &["2 times", "3", "4"]);
    assert_has(&client.refused("edit_file", with(json!({"oldText": "fn b() {", "newText": ""}))), &["fn a() {"]);
    let diff = client.ok("edit_file", with(json!({"oldText": "o()", "newText": "o(1)", "replaceAll": true})));
    assert_has(&diff, &["--- a/a\n+++ b/a\n@@ ", "-\tone();", "+\tuno(1);"]);
    assert_eq!(world.read("a"), "fn a() {\n\tuno(1);\n\ttwo(1);\n\ttwo(1);\n}\n");
}

#[test]
fn a_replacement_across_files_follows_its_options() {
    let world = World::new(&[]);
    let client = world.serve(&["--allow-edit"]);
    for (mut arguments, in_rust, in_text) in [
        (json!({"regex": "(i)d", "replacement": "${1}x"}), "ix ixs", "ix"),
        (json!({"regex": "id", "replacement": "$1", "literal": true}), "$1 $1s", "$1"),
        (json!({"regex": "id", "replacement": "x", "wholeWord": true}), "x ids", "x"),
        (json!({"regex": "id", "replacement": "x", "filePattern": "*.rs"}), "x xs", "id"),
        (json!({"regex": "id", "replacement": "x", "excludePatterns": ["src"]}), "id ids", "x"),
    ] {
        for (name, text) in [("src/a.rs", "id ids"), ("b.txt", "id"), ("binary", "id\0")] {
            world.write(name, text);
        }
        arguments["path"] = ".".into();
        assert_has(&client.ok("replace_in_files", arguments.clone()), &["Replaced", "file_hash: "]);
        assert_eq!(["src/a.rs", "b.txt", "binary"].map(|name| world.read(name)), [in_rust, in_text, "id\0"]);
    }
    client.refused("replace_in_files", json!({"path": ".", "regex": "id", "replacement": "$2"}));
}

#[test]
fn a_match_that_cannot_be_edited_stops_the_whole_replacement() {
    let world = World::new(&[("AGENTS.md", &agents("read_only: [z.lock]")), ("a", "old"), ("z.lock", "old")]);
    let client = world.serve(&["--allow-edit"]);
    let mut arguments = json!({"path": ".", "regex": "old", "replacement": "new"});
    assert_has(&client.refused("replace_in_files", arguments.clone()), &["z.lock", "excludePatterns"]);
    arguments["excludePatterns"] = json!(["z.lock"]);
    assert_has(&client.ok("replace_in_files", arguments), &["1 match in 1 file", "|new"]);
}

#[test]
fn a_pattern_may_spell_a_path_as_replies_do() {
    let world = World::new(&[("src/made/a", "old"), ("src/b", "old")]);
    let client = world.serve(&["--allow-edit"]);
    let hits = client.ok("regex_search_content", json!({"path": "src", "regex": "old", "filePattern": "src/made/*"}));
    assert_has(&hits, &["in 1 file"]);
    let arguments = json!({"path": "src", "regex": "old", "replacement": "new", "excludePatterns": ["src/made/a"]});
    client.ok("replace_in_files", arguments);
    assert_eq!([world.read("src/made/a"), world.read("src/b")], ["old", "new"]);
}

#[test]
fn replies_to_large_changes_stay_within_the_budget() {
    let world = World::new(&[]);
    let client = world.serve(&["--full-access", "--max-response-bytes", "1000"]);
    let large: String = (0..300).map(|line| format!("row {line} {}\n", "é".repeat(line * 3))).collect();
    let mut replies = vec![client.ok("write_text_file", json!({"path": "large", "content": large}))];
    for (tool, dry_run) in EDITORS.into_iter().flat_map(|tool| [(tool, true), (tool, false)]) {
        world.write("a", "old\n");
        let mut arguments = replacing(&client, tool, "a", ("old", &large));
        arguments["dryRun"] = dry_run.into();
        replies.push(client.ok(tool, arguments));
    }
    (0..40).for_each(|number| world.write(&format!("many/{number}"), "old\n"));
    replies.push(client.ok("replace_in_files", replacing(&client, "replace_in_files", "many", ("old", "new"))));
    replies.push(client.refused("edit_file", json!({"path": "large", "edits": [{"oldText": "row", "newText": ""}]})));
    replies.push(client.refused("write_file", json!({"path": "x".repeat(5000), "content": ""})));
    replies.iter().for_each(|reply| assert!(reply.len() <= 1000, "{} bytes: {reply}", reply.len()));
}

#[test]
fn whole_file_writes_differ_in_what_they_expect_to_find() {
    let world = World::new(&[("there", "old")]);
    let client = world.serve(&["--full-access"]);
    assert_has(&client.refused("create_file", json!({"path": "there", "content": ""})), &["already exists"]);
    assert_has(&client.refused("modify_file", json!({"path": "new/a", "content": ""})), &["does not exist"]);
    for tool in ["write_file", "write_text_file", "create_file"] {
        let path = format!("{tool}/deep/a");
        assert_eq!(hash_in(&client.ok(tool, json!({"path": path, "content": "one\ntwo\nthree\n"}))), "687d4d");
        assert_eq!(world.read(&path), "one\ntwo\nthree\n");
    }
}

#[test]
fn a_stale_hash_or_a_pasted_reply_is_never_written() {
    let world = World::new(&[]);
    let client = world.serve(&["--full-access"]);
    for tool in ["write_file", "write_text_file", "modify_file"] {
        world.write("a", "one\ntwo\nthree\n");
        let pasted = client.ok("read_text_file", json!({"path": "a"}));
        assert_has(&client.refused(tool, json!({"path": "a", "content": pasted})), &["pasted"]);
        assert_has(&client.refused(tool, json!({"path": "a", "content": "", "file_hash": "222325"})), &["changed"]);
        client.ok(tool, json!({"path": "a", "content": "new", "fileHash": "687d4d"}));
        assert_eq!(world.read("a"), "new");
    }
}

#[test]
fn a_move_or_copy_makes_parents_and_never_overwrites() {
    for tool in ["move_file", "copy_file"] {
        let world = World::new(&[("a", "a"), ("b", "b"), ("dir/deep/c", "c")]);
        let client = world.serve(&["--full-access"]);
        for (source, destination, problem) in [
            ("a", "b", "already exists"),
            ("a", "a", "already exists"),
            ("a", "dir", "already exists"),
            ("dir", "dir/deep/dir", "inside it"),
            ("missing", "new/a", "does not exist"),
        ] {
            assert_has(&client.refused(tool, json!({"source": source, "destination": destination})), &[problem]);
        }
        for source in ["a", "dir"] {
            client.ok(tool, json!({"source": source, "destination": format!("new/place/{source}")}));
            assert_eq!(world.has(source), tool == "copy_file");
        }
        assert_eq!([world.read("new/place/a"), world.read("new/place/dir/deep/c")], ["a", "c"]);
    }
}

#[test]
fn directories_are_created_and_deleted_only_as_asked() {
    let world = World::new(&[("a", "")]);
    let client = world.serve(&["--full-access"]);
    for reply in ["Created", "already exists"] {
        assert_has(&client.ok("create_directory", json!({"path": "dir/deep/end"})), &[reply]);
    }
    for (tool, path, problem) in [
        ("create_directory", "a", "a file"),
        ("delete_file", "dir", "delete_directory"),
        ("delete_file", "missing", "does not exist"),
        ("delete_directory", "a", "delete_file"),
        ("delete_directory", "dir", "recursive"),
    ] {
        assert_has(&client.refused(tool, json!({"path": path})), &[problem]);
    }
    client.ok("delete_directory", json!({"path": "dir/deep/end"}));
    client.ok("delete_directory", json!({"path": "dir", "recursive": "true"}));
    assert!(!world.has("dir"));
}

#[test]
fn a_leftover_temporary_file_never_shows() {
    let world = World::new(&[("dir/.palisade-tmp-1", "half"), ("dir/a", "")]);
    let client = world.serve(&["--full-access"]);
    assert_eq!(client.ok("list_directory", json!({"path": "dir"})), "[FILE] a");
    assert_lacks(&client.ok("regex_search_content", json!({"path": ".", "regex": "."})), &["half", "hidden"]);
    client.ok("delete_directory", json!({"path": "dir", "recursive": true}));
}

#[cfg(unix)]
mod on_unix {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_mode_stays_and_a_hard_link_is_broken() {
        let world = World::new(&[]);
        let client = world.serve(&["--allow-edit"]);
        for tool in EDITORS.into_iter().chain(["write_file"]) {
            let other_name = format!("../{tool}");
            world.write(tool, "old\n");
            fs::set_permissions(world.path(tool), Permissions::from_mode(0o750)).unwrap();
            fs::hard_link(world.path(tool), world.path(&other_name)).unwrap();
            let whole = (tool == "write_file").then(|| json!({"path": tool, "content": "new\n"}));
            client.ok(tool, whole.unwrap_or_else(|| replacing(&client, tool, tool, ("old", "new"))));
            assert_eq!([world.read(tool), world.read(&other_name)], ["new\n", "old\n"], "{tool}");
            assert_eq!(world.path(tool).metadata().unwrap().permissions().mode() & 0o7777, 0o750, "{tool}");
        }
    }

    #[test]
    fn a_file_without_write_permission_is_refused() {
        let world = World::new(&[("a", "old\n")]);
        fs::set_permissions(world.path("a"), Permissions::from_mode(0o444)).unwrap();
        let client = world.serve(&["--allow-edit"]);
        for tool in EDITORS {
            assert_has(&client.refused(tool, replacing(&client, tool, "a", ("old", "new"))), &["write permission"]);
        }
    }
}

#[test]
fn new_lines_after_one_loosely_matched_line_are_not_indented_twice() {
    let world = World::new(&[("a.py", "if a:\n    x()  \nz()\n")]);
    let client = world.serve(&["--allow-edit"]);
    let with = |new: &str| json!({"path": "a.py", "edits": [{"oldText": "x()\n", "newText": new}]});
    assert_has(&client.refused("edit_file", with("x()\n    q()\n")), &["indentation"]);
    client.ok("edit_file", with("x()\nq()\n"));
    assert_eq!(world.read("a.py"), "if a:\n    x()  \n    q()\nz()\n");
}
