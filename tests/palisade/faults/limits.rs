//! Input past a limit is refused by name, by a server that has little memory to spend on it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use serde_json::{Value, json};

use super::wire::{Channel, Wire, after_shell};
use crate::world::{SECRET, World};

const MIB: usize = 1 << 20;

/// Runs `calls` with a cap that stops a runaway, and checks that the server never held more than `most_mib`.
#[track_caller]
fn within(world: &World, most_mib: usize, calls: impl FnOnce(&mut Wire)) {
    // The cap also counts what the allocator and the threads' stacks only reserve.
    let command = after_shell("ulimit -c 0 && ulimit -d 3000000", &world.command(&["--full-access"]));
    let mut wire = Wire::start(command, Channel::Pipes);
    calls(&mut wire);
    wire.expect_alive();
    let peak = wire.status("VmHWM") / 1024;
    assert!(peak <= most_mib, "the server took {peak} MiB");
}

/// A file that is mostly a hole.
fn sparse(world: &World, name: &str, start: &str, size: usize, end: &str) {
    let file = File::create(world.path(name)).unwrap();
    file.write_all_at(start.as_bytes(), 0).unwrap();
    file.write_all_at(end.as_bytes(), (size - end.len()) as u64).unwrap();
}

#[test]
fn an_endless_line_is_not_held() {
    within(&World::new(&[]), 200, |wire| {
        wire.send_bytes(br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"x":""#);
        let piece = vec![b'x'; MIB];
        (0..300).for_each(|_| wire.send_bytes(&piece));
        wire.send_bytes(b"\"}}\n");
        assert!(wire.receive()["error"]["message"].as_str().unwrap().contains("32 MiB"));
    });
}

#[test]
fn a_request_of_millions_of_values_is_refused_without_building_them() {
    within(&World::new(&[]), 300, |wire| {
        let params = format!(r#"{{"name":"read_file","arguments":{{"path":[{}0]}}}}"#, "0,".repeat(6 * MIB));
        wire.send_bytes(
            format!("{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{params}}}\n").as_bytes(),
        );
        let answer = wire.receive();
        assert!(answer["id"] == 1 && (answer["error"].is_object() || answer["result"]["isError"] == true), "{answer}");
    });
}

#[test]
fn a_file_past_the_limit_is_not_edited_but_is_read_by_range() {
    let world = World::new(&[]);
    sparse(&world, "huge.txt", &"first\n".repeat(2000), 256 * MIB + 1, "\nlast\n");
    within(&world, 100, |wire| {
        let insert = json!([{"op_type": "insert_after", "anchor": "end", "content": "x"}]);
        wire.fails(
            "edit_text_file",
            json!({"path": "huge.txt", "file_hash": "000000", "operations": insert}),
            "256 MiB",
        );
        wire.fails("edit_file", json!({"path": "huge.txt", "edits": [{"oldText": "last", "newText": ""}]}), "256 MiB");
        wire.fails("write_file", json!({"path": "huge.txt", "content": "", "file_hash": "000000"}), "256 MiB");
        wire.fails("read_media_file", json!({"path": "huge.txt"}), "8 MiB");
        assert_eq!(wire.ok("read_file", json!({"path": "huge.txt", "tail": 1})), "last\n");
        assert_eq!(wire.ok("read_file", json!({"path": "huge.txt", "start_line": 2, "end_line": 2})), "first\n");
    });
    assert_eq!(world.path("huge.txt").metadata().unwrap().len(), 256 * MIB as u64 + 1);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "without optimization, searching 256 MiB comes near the time limit of a call")]
fn a_file_past_the_limit_is_searched_in_pieces() {
    let world = World::new(&[]);
    let start = format!("{}{}needle\n", "first\n".repeat(50_000), "x".repeat(1000));
    sparse(&world, "huge.txt", &start, 256 * MIB + 1, "\nneedle\n");
    let file = File::options().write(true).open(world.path("huge.txt")).unwrap();
    (1..512).for_each(|line| file.write_all_at(b"\n", (line * MIB / 2) as u64).unwrap());
    within(&world, 100, |wire| {
        let reply = wire.ok("regex_search_content", json!({"regex": r"needle\s"}));
        for part in ["2 matching lines", "\n50001:", "start_byte=300900] xx", "\n50514:", "matches that span lines"] {
            assert!(reply.contains(part), "{part} is not in {reply}");
        }
        let reply = wire.ok("read_text_file", json!({"path": "huge.txt", "start_line": 50_001, "maxBytes": 1000}));
        assert!(reply.contains("[Line 50001 goes on. Continue with start_byte=300"), "{reply}");
    });
}

#[test]
fn an_edit_that_would_grow_a_file_past_the_limit_is_refused() {
    let content = "a\n".repeat(100_000);
    let world = World::new(&[("a.txt", &content)]);
    within(&world, 700, |wire| {
        let long = "b".repeat(100_000);
        wire.fails("replace_in_files", json!({"path": ".", "regex": "a", "replacement": long}), "256 MiB");
        let groups = "$0".repeat(20_000);
        wire.fails("replace_in_files", json!({"path": ".", "regex": "(?s).+", "replacement": groups}), "256 MiB");
        let edits = json!([{"oldText": "a", "newText": long, "replaceAll": true}]);
        wire.fails("edit_file", json!({"path": "a.txt", "edits": edits}), "256 MiB");
    });
    assert!(world.read("a.txt") == content);
}

#[test]
fn a_rule_file_past_a_limit_denies_its_folder() {
    let aliases: String = (1..40).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    let world = World::new(&[
        ("aliases/AGENTS.md", &format!("---\nk0: &k0 [x]\n{aliases}forbidden: *k39\n---\n")),
        ("nested/AGENTS.md", &format!("---\nforbidden: {}\n---\n", "[".repeat(200_000))),
        ("braces/AGENTS.md", &format!("---\nforbidden: [key.txt, \"{}\"]\n---\n", "{a,b}".repeat(40))),
        (
            "deep-braces/AGENTS.md",
            &format!("---\nforbidden: \"{}{}\"\n---\n", "{a,".repeat(50_000), "}".repeat(50_000)),
        ),
    ]);
    for dir in ["agents", "gitignore", "aliases", "nested", "braces", "deep-braces"] {
        world.write(&format!("{dir}/key.txt"), SECRET);
    }
    sparse(&world, "agents/AGENTS.md", "prose", 4096 * MIB, "\n");
    sparse(&world, "gitignore/.gitignore", "x\n", MIB + 1, "\n");
    within(&world, 200, |wire| {
        for dir in ["agents", "gitignore"] {
            wire.fails("read_file", json!({"path": format!("{dir}/key.txt")}), "1 MiB");
        }
        for dir in ["aliases", "nested", "braces", "deep-braces"] {
            wire.fails("read_file", json!({"path": format!("{dir}/key.txt")}), "AGENTS.md");
        }
    });
}

#[test]
fn a_policy_that_nests_too_deep_denies_everything() {
    let world = World::new(&[("key.txt", SECRET)]);
    let chained = format!("true{}", " && true".repeat(50_000));
    within(&world, 300, |wire| {
        for condition in [format!("{}true{}", "(".repeat(50_000), ")".repeat(50_000)), chained] {
            world.write(
                ".palisade/policies/deep.cedar",
                format!("forbid (principal, action, resource) when {{ {condition} }};"),
            );
            wire.fails("read_file", json!({"path": "key.txt"}), "deep.cedar");
        }
    });
}

#[test]
fn showing_an_element_without_text_does_not_hold_all_that_is_in_it() {
    // Held whole, these elements would take 72 MB.
    let world = World::new(&[("a.xml", &format!("<r>{}end</r>", "<e/>".repeat(3_000_000)))]);
    within(&world, 64, |wire| assert!(wire.ok("xml_query", json!({"path": "a.xml"})).contains(r#""value":"end""#)));
}

#[test]
fn xml_past_a_limit_is_refused_by_every_tool() {
    let entities: String =
        (1..12).map(|n| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n - 1).repeat(10))).collect();
    let world = World::new(&[
        ("deep.xml", &"<a>".repeat(100_000)),
        ("laughs.xml", &format!("<!DOCTYPE a [<!ENTITY e0 \"{}\">{entities}]><a>&e11;</a>", "ha".repeat(500))),
        (
            "flat.xml",
            &format!("<!DOCTYPE a [<!ENTITY e \"{}\">]><a b=\"{}\"/>", "x".repeat(50_000), "&e;".repeat(50_000)),
        ),
        ("small.xml", "<a/>"),
    ]);
    sparse(&world, "huge.xml", "<a>", 256 * MIB + 1, "</a>");
    within(&world, 200, |wire| {
        for (path, limit) in [("deep.xml", "1000 levels"), ("laughs.xml", "10 MB"), ("flat.xml", "10 MB")] {
            wire.fails("xml_structure", json!({"path": path}), limit);
            wire.fails("xml_query", json!({"path": path, "query": "count(//a[. = @b])"}), limit);
            wire.fails("xml_to_json", json!({"xmlPath": path, "jsonPath": "out.json"}), limit);
        }
        wire.fails("xml_query", json!({"path": "huge.xml", "query": "//a[preceding::a]"}), "256 MiB");
        let nested = format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000));
        wire.fails("xml_query", json!({"path": "small.xml", "query": nested}), "limit");
    });
    assert!(!world.path("out.json").exists());
}

#[test]
fn a_pattern_or_path_past_a_limit_is_refused() {
    within(&World::new(&[("a.txt", "a\n")]), 400, |wire| {
        for regex in [format!("{}a{}", "(".repeat(10_000), ")".repeat(10_000)), "((a{1000}){1000}){1000}".into()] {
            for (tool, mut arguments) in
                [("regex_search_content", json!({})), ("replace_in_files", json!({"replacement": ""}))]
            {
                (arguments["path"], arguments["regex"]) = (".".into(), regex.as_str().into());
                wire.fails(tool, arguments, "`regex` is not valid");
            }
        }
        let braces = format!("{}{}", "{a,".repeat(50_000), "}".repeat(50_000));
        wire.fails("directory_tree", json!({"path": ".", "excludePatterns": [braces]}), "bad pattern");
        wire.fails("create_directory", json!({"path": "a/".repeat(100_000)}), "limit");
        wire.fails("read_multiple_files", json!({"paths": vec!["a.txt"; 100_000]}), "limit");
    });
}

#[test]
fn no_count_is_too_large_or_too_small_for_any_tool() {
    let world = World::new(&[("a.xml", "<a>\n<b>one</b>\n</a>\n")]);
    within(&world, 200, |wire| {
        let tools = wire.ask("tools/list", json!({}))["result"]["tools"].take();
        for tool in tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true) {
            let schema = &tool["inputSchema"];
            let required = schema["required"].as_array().into_iter().flatten().map(|name| name.as_str().unwrap());
            let base: Value = required.map(|name| (name, if name == "regex" { "one" } else { "a.xml" })).collect();
            let counts = schema["properties"].as_object().unwrap().iter().filter(|(_, of)| of["type"] == "integer");
            for name in counts.map(|(name, _)| name.as_str()).chain(["maxBytes", "maxBytesPerFile", "maxResponseBytes"])
            {
                for count in [0, 1, u64::from(u32::MAX), u64::MAX] {
                    let mut arguments = base.clone();
                    arguments[name] = count.into();
                    assert!(wire.call(tool["name"].as_str().unwrap(), arguments).text.len() <= 38_000);
                }
            }
        }
        wire.call(
            "xml_to_json",
            json!({"xmlPath": "a.xml", "jsonPath": "a.json", "options": {"indentSize": u32::MAX}}),
        );
        assert!(world.path("a.json").metadata().map_or(0, |metadata| metadata.len()) < MIB as u64);
    });
}
