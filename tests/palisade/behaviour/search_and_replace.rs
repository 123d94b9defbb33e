//! What `regex_search_content` and `replace_in_files` match, and what they say about the rest.

use serde_json::{Value, json};

use super::{agents, anchor_of, assert_has, assert_lacks, hash_in, next_page};
use crate::world::World;

const SEARCH: &str = "regex_search_content";
const REPLACE: &str = "replace_in_files";

fn shown_lines(reply: &str) -> Vec<&str> {
    reply.lines().filter_map(|line| Some(line.split_once('|')?.1)).collect()
}

fn replacing(mut arguments: Value, replacement: &str) -> Value {
    arguments["replacement"] = replacement.into();
    arguments
}

#[test]
fn a_pattern_spans_lines_and_new_lines_take_the_ending_of_the_file() {
    let world = World::new(&[("dos", "@a\r\ndef f\r\nend\r\n"), ("unix", "@a\ndef f\nend\n")]);
    let client = world.serve(&["--allow-edit"]);
    let arguments = json!({"regex": r"@a\ndef ([^\n]*)"});
    assert_eq!(shown_lines(&client.ok(SEARCH, arguments.clone())), ["@a", "def f", "@a", "def f"]);
    client.ok(REPLACE, replacing(arguments, "@b\nfn $1()"));
    assert_eq!([world.read("dos"), world.read("unix")], ["@b\r\nfn f()\r\nend\r\n", "@b\nfn f()\nend\n"]);
}

#[test]
fn both_tools_take_whole_words_and_disregard_case() {
    let world = World::new(&[("a", "User\nusers\néuser\n")]);
    let client = world.serve(&["--allow-edit"]);
    let arguments = json!({"regex": "user", "wholeWord": true, "ignoreCase": true});
    assert_eq!(shown_lines(&client.ok(SEARCH, arguments.clone())), ["User"]);
    client.ok(REPLACE, replacing(arguments, "x"));
    assert_eq!(world.read("a"), "x\nusers\néuser\n");
}

#[test]
fn files_and_counts_come_as_ripgrep_prints_them() {
    let world = World::new(&[("a", "x x\nx\n"), ("b", "y\n"), ("c/d", "x\n")]);
    let client = world.serve(&[]);
    let reply = |arguments| client.ok(SEARCH, arguments).replace('\\', "/");
    assert_eq!(reply(json!({"regex": "x", "output": "files"})), "a\nc/d");
    assert_eq!(reply(json!({"regex": "x", "output": "files", "offset": 1})), "c/d");
    assert_eq!(reply(json!({"regex": "x", "output": "count"})), "a:2\nc/d:1\n3 matching lines in 2 files");
}

#[test]
fn before_and_after_outrank_context() {
    let world = World::new(&[("a", "1\n2\n3\n4\n5\n")]);
    let client = world.serve(&[]);
    assert_eq!(shown_lines(&client.ok(SEARCH, json!({"regex": "3", "before": 2}))), ["1", "2", "3"]);
    assert_eq!(shown_lines(&client.ok(SEARCH, json!({"regex": "3", "context": 1, "after": 2}))), ["2", "3", "4", "5"]);
}

#[test]
fn a_binary_file_is_searched_and_changed_only_when_it_is_named() {
    let world = World::new(&[("key.ts", "\0\nold\n"), ("other.bin", "\0"), ("plain.ts", "old\n")]);
    let client = world.serve(&["--allow-edit"]);
    assert_eq!(client.ok(SEARCH, json!({"regex": "old", "output": "files"})), "plain.ts\n[Left out: 2 binary files.]");
    let reply = client.ok(REPLACE, json!({"regex": "old", "replacement": "new"}));
    assert_has(&reply, &["1 match in 1 file", "[key.ts has a match but is binary"]);
    assert_lacks(&reply, &["other.bin"]);
    assert_eq!(shown_lines(&client.ok(SEARCH, json!({"path": "key.ts", "regex": "old"}))), ["old"]);
    client.ok(REPLACE, json!({"path": "key.ts", "regex": "old", "replacement": "new"}));
    assert_eq!(world.read("key.ts"), "\0\nnew\n");
}

#[cfg(unix)]
#[test]
fn what_is_left_out_is_counted_by_cause() {
    let rules = agents("forbidden: [key]\nignore: [key, out]");
    let world = World::new(&[("AGENTS.md", &rules), ("key", ""), ("out/a", ""), ("bin", "\0"), ("a", "found\n")]);
    world.init_repository(".");
    world.link("link", "a");
    world.write("latin1", b"caf\xe9\n");
    let client = world.serve(&["--allow-edit"]);
    let notes = "[Left out: 2 ignored entries, 1 forbidden entry, 1 binary file, 1 link.]\n\
                 [1 file is not UTF-8, so matches may be missed. Pass encoding.]";
    assert_eq!(client.ok(SEARCH, json!({"regex": "café"})), format!("No matches.\n{notes}"));
    assert_has(&client.ok(REPLACE, json!({"regex": "café", "replacement": ""})), &[notes]);
    assert_has(
        &client.ok(SEARCH, json!({"regex": "found"})),
        &["[Left out: 1 forbidden entry, 1 binary file, 1 link.]"],
    );
    assert_eq!(
        client.ok("search_files", json!({"pattern": "absent"})),
        "No matches.\n[Left out: 2 ignored entries, 1 forbidden entry, 1 link.]"
    );
}

#[test]
fn what_a_policy_denies_counts_as_forbidden() {
    let policy = r#"forbid (principal, action, resource) when { resource.name == "b" };"#;
    let world = World::new(&[(".palisade/policies/a.cedar", policy), ("src/a", "x"), ("src/b", "x")]);
    assert_has(&world.serve(&[]).ok(SEARCH, json!({"path": "src", "regex": "x"})), &["[Left out: 1 forbidden entry.]"]);
}

#[test]
fn a_hit_in_a_long_line_shows_its_match_and_where_to_read_on() {
    let line = format!("{}deadline{}", "é ".repeat(500), " z".repeat(500));
    let world = World::new(&[("a", &format!("\u{feff}x\n{line}\n"))]);
    let client = world.serve(&["--allow-edit"]);
    let reply = client.ok(SEARCH, json!({"regex": "^x$|dead.ine", "context": 1}));
    assert_has(&reply, &["é deadline z", "more bytes]"]);
    let start_byte = next_page(&reply, "start_byte").unwrap();
    let rest = client.ok("read_file", json!({"path": "a", "start_byte": start_byte}));
    assert_eq!(rest, world.read("a")[start_byte..]);
    assert_has(&reply, &[&format!("] {}", &rest[..200])]);

    let anchor = anchor_of(&reply, shown_lines(&reply)[1]);
    let operation = json!({"op_type": "replace", "anchor": anchor, "content": "short"});
    client.refused("edit_text_file", json!({"path": "a", "file_hash": hash_in(&reply), "operations": [operation]}));
}

#[test]
fn a_file_pattern_that_names_a_path_means_that_path() {
    let world = World::new(&[("app/[lang]/{a,b}.tsx", "x"), ("app/a/a.tsx", "x"), ("app/a/b.tsx", "x")]);
    let client = world.serve(&[]);
    for (path, pattern, expected) in [
        (".", "app/[lang]/{a,b}.tsx", "app/[lang]/{a,b}.tsx"),
        (".", "app/[lang]", "app/[lang]/{a,b}.tsx"),
        ("app", "[lang]/{a,b}.tsx", "app/[lang]/{a,b}.tsx"),
        ("app", "app/[lang]/{a,b}.tsx", "app/[lang]/{a,b}.tsx"),
        (".", "app/[abc]/a.tsx", "app/a/a.tsx"),
    ] {
        let reply = client.ok(SEARCH, json!({"path": path, "regex": "x", "filePattern": pattern, "output": "files"}));
        assert_eq!(reply.replace('\\', "/"), expected, "{pattern}");
    }
}

#[test]
fn a_file_pattern_does_not_tell_whether_a_hidden_path_exists() {
    let reply_with = |hidden: &str| {
        let world = World::new(&[("AGENTS.md", &agents("forbidden: ['*]*']")), ("a.txt", "x"), (hidden, "x")]);
        world.serve(&[]).ok(SEARCH, json!({"regex": "x", "filePattern": "[ab].txt", "output": "files"}))
    };
    assert_eq!([reply_with("[ab].txt"), reply_with("[cd].txt")], ["a.txt\n[Left out: 1 forbidden entry.]"; 2]);
}

#[test]
fn a_file_pattern_that_matches_no_file_says_so() {
    let world = World::new(&[("a.rs", "x")]);
    let client = world.serve(&["--allow-edit"]);
    let arguments = json!({"regex": "y", "filePattern": "*.py"});
    assert_has(&client.ok(SEARCH, arguments.clone()), &["filePattern matches no file"]);
    assert_has(&client.ok(REPLACE, replacing(arguments, "")), &["filePattern matches no file"]);
    assert_eq!(client.ok(SEARCH, json!({"regex": "y", "filePattern": "*.rs"})), "No matches.");
}

#[test]
fn both_tools_take_an_encoding() {
    let world = World::new(&[]);
    let shift_jis = |text| encoding_rs::SHIFT_JIS.encode(text).0.into_owned();
    world.write("a.ini", shift_jis("name=倉庫\r\n"));
    let client = world.serve(&["--allow-edit"]);
    assert_has(&client.ok(SEARCH, json!({"regex": "name"})), &["not UTF-8", "encoding"]);
    assert_has(&client.refused(REPLACE, json!({"regex": "name", "replacement": "名"})), &["encoding"]);
    let arguments = json!({"regex": "倉庫", "encoding": "shift_jis"});
    assert_eq!(shown_lines(&client.ok(SEARCH, arguments.clone())), ["name=倉庫"]);
    client.ok(REPLACE, replacing(arguments, "接続先"));
    assert_eq!(std::fs::read(world.path("a.ini")).unwrap(), shift_jis("name=接続先\r\n"));
}

#[test]
fn a_replacement_names_each_file_whose_syntax_it_breaks() {
    let world = World::new(&[("broken.json", "[1]"), ("fine.json", r#"["1"]"#)]);
    let reply = world.serve(&["--allow-edit"]).ok(REPLACE, json!({"regex": "1", "replacement": "one"}));
    assert_has(&reply, &["Note on broken.json: With this change the file is no longer valid JSON. Line 1"]);
    assert_lacks(&reply, &["Note on fine.json"]);
    assert_eq!(world.read("broken.json"), "[one]");
}

#[test]
fn brackets_in_any_pattern_may_be_part_of_a_name() {
    let world = World::new(&[("app/[lang]/p.tsx", "x"), ("app/l/p.tsx", "x"), ("app/l/[id].md", "x")]);
    let client = world.serve(&[]);
    for (filter, value, expected) in [
        ("filePattern", "app/[lang]/*.tsx", "app/[lang]/p.tsx"),
        ("filePattern", "**/[id].md", "app/l/[id].md"),
        ("filePattern", "!*.tsx", "app/l/[id].md"),
        ("excludePatterns", "app/[lang]/p.tsx", "app/l/[id].md\napp/l/p.tsx"),
    ] {
        let reply = client.ok(SEARCH, json!({"regex": "x", "output": "files", filter: value}));
        assert_eq!(reply.replace('\\', "/"), expected, "{value}");
    }
    assert_has(&client.ok("search_files", json!({"pattern": "app/[lang]/p.tsx"})), &["[lang]"]);
}

#[test]
fn line_endings_change_only_where_the_pattern_takes_the_cr_alone() {
    let world = World::new(&[("a", "a\r\nb\r\n")]);
    let client = world.serve(&["--allow-edit"]);
    assert_has(&client.ok(REPLACE, json!({"regex": r"\r\n", "replacement": "\n"})), &["1 file stays the same"]);
    client.ok(REPLACE, json!({"regex": r"\r$", "replacement": ""}));
    assert_eq!(world.read("a"), "a\nb\n");
}

#[test]
fn a_group_written_as_for_sed_is_refused() {
    let world = World::new(&[("a", "foo(1)")]);
    let arguments = json!({"regex": r"foo\((.)\)", "replacement": r"bar(\1)"});
    assert_has(&world.serve(&["--allow-edit"]).refused(REPLACE, arguments), &["${1}"]);
}
