//! Replies have the size and the form that agent clients pass on whole.

use std::collections::BTreeSet;

use rmcp::ServiceExt;
use rmcp::model::{CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation};
use rmcp::transport::TokioChildProcess;
use serde_json::{Value, json};

use super::{anchor_of, assert_has, hash_in, next_page};
use crate::world::World;

const MOST_BYTES: usize = 38_000;
const MOST_LINES: usize = 1900;

/// Lines so short that the limit on lines is reached before the one on bytes.
fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

#[track_caller]
fn assert_fits(reply: &str, what: &str) {
    let (bytes, lines) = (reply.len(), reply.lines().count());
    assert!(bytes <= MOST_BYTES && lines <= MOST_LINES, "{what}: {bytes} bytes in {lines} lines");
}

#[test]
fn every_tool_keeps_to_the_line_limit() {
    let long = numbers(3000);
    let xml = format!("<svg>\n{}</svg>", "<g/>\n".repeat(3000));
    let world = World::new(&[("a", &long), ("anchored", "one\n"), ("text", "one\n"), ("a.svg", &xml)]);
    let small_files: Vec<String> = (0..2500).map(|number| format!("d/{number}.x")).collect();
    small_files.iter().for_each(|name| world.write(name, "x\n"));
    let client = world.serve(&["--full-access"]);
    let shown = client.ok("read_text_file", json!({"path": "anchored"}));
    let operations = json!([{"op_type": "replace", "anchor": anchor_of(&shown, "one"), "content": long}]);
    let anchored = json!({"path": "anchored", "file_hash": hash_in(&shown), "operations": operations});
    let mut anchored_dry_run = anchored.clone();
    anchored_dry_run["dryRun"] = true.into();

    // Each call, and what its reply says about the rest. Nothing is expected of a reply that is short anyway.
    let calls = [
        ("read_text_file", json!({"path": "a"}), "start_line="),
        ("read_file", json!({"path": "a"}), "start_line="),
        ("read_file", json!({"path": "a", "maxResponseBytes": 1_000_000}), "start_line="),
        ("read_file", json!({"path": "a", "tail": 2500}), "earlier lines are left out"),
        ("read_multiple_files", json!({"paths": ["a", "a", "d/7.x"]}), "start_line="),
        ("read_multiple_files", json!({"paths": ["a", "a"], "for_edit": true}), "start_line="),
        ("read_multiple_files", json!({"paths": small_files[..1000]}), "Call again with the paths from"),
        ("read_media_file", json!({"path": "a.svg"}), "start_line="),
        ("list_directory", json!({"path": "d"}), "offset="),
        ("list_directory_with_sizes", json!({"path": "d"}), "offset="),
        ("directory_tree", json!({"path": "d"}), "offset="),
        ("directory_tree", json!({"path": "d", "format": "json"}), "offset="),
        ("search_files", json!({"pattern": ".x"}), "offset="),
        ("find_files_by_extension", json!({"extension": "x"}), "offset="),
        ("regex_search_content", json!({"path": "a", "regex": "."}), "offset="),
        ("regex_search_content", json!({"path": "a", "regex": "[13579]$"}), "offset="),
        ("regex_search_content", json!({"path": "a", "regex": "0$", "context": 4}), "offset="),
        ("regex_search_content", json!({"path": "d", "regex": "x"}), "offset="),
        ("regex_search_content", json!({"path": "a", "regex": format!("{long}(")}), ""),
        ("edit_text_file", anchored_dry_run, "diff is cut"),
        ("edit_text_file", anchored, "start_line="),
        ("edit_file", json!({"path": "text", "edits": [{"oldText": "one\n", "newText": long}]}), "diff is cut"),
        ("edit_file", json!({"path": "a.svg", "edits": [{"oldText": "<g/>", "newText": ""}]}), "file_hash"),
        (
            "replace_in_files",
            json!({"path": "a", "regex": "^(.)", "replacement": "-$1", "dryRun": true}),
            "diff is cut",
        ),
        ("replace_in_files", json!({"path": "d", "regex": "x", "replacement": "y", "dryRun": true}), "not listed"),
        ("replace_in_files", json!({"path": "a", "regex": "^(.)", "replacement": "-$1"}), "lines more"),
        ("write_text_file", json!({"path": "b", "content": long}), "start_line="),
        ("write_file", json!({"path": "b", "content": long}), ""),
        ("modify_file", json!({"path": "b", "content": long}), ""),
        ("create_file", json!({"path": "c", "content": long}), ""),
        ("xml_query", json!({"path": "a.svg", "query": "//g"}), "position() >"),
        ("xml_structure", json!({"path": "a.svg"}), ""),
        ("xml_to_json_string", json!({"xmlPath": "a.svg"}), ""),
        ("xml_to_json", json!({"xmlPath": "a.svg", "jsonPath": "a.json"}), ""),
        ("get_file_info", json!({"path": "d"}), ""),
        ("get_permissions", json!({"path": "d"}), ""),
        ("list_allowed_directories", json!({}), ""),
        ("create_directory", json!({"path": "e"}), ""),
        ("copy_file", json!({"source": "a", "destination": "e/a"}), ""),
        ("move_file", json!({"source": "d", "destination": "e/d"}), ""),
        ("delete_file", json!({"path": "a"}), ""),
        ("delete_directory", json!({"path": "e", "recursive": true}), ""),
        ("list_changes", json!({}), "delete_directory"),
        ("list_changes", json!({"id": 1}), "diff is cut"),
        ("undo_change", json!({}), "restored e"),
        ("list_changes", json!({"id": 13}), "offset="),
    ];
    let listed = client.tools();
    let called: BTreeSet<&str> = calls.iter().map(|(tool, ..)| *tool).collect();
    assert_eq!(called, listed.iter().map(|tool| &*tool.name).collect(), "every tool needs a call here");
    for (row, (tool, arguments, notice)) in calls.into_iter().enumerate() {
        let reply = client.call(tool, arguments).text;
        assert_fits(&reply, &format!("row {row}, {tool}"));
        assert!(reply.contains(notice), "row {row}, {tool} ends with {:?}", reply.lines().last());
    }
}

#[test]
fn pages_cut_by_lines_join_up() {
    let world = World::new(&[("a", &numbers(5000))]);
    (1..=2500).for_each(|number| world.write(&format!("d/{number:04}"), ""));
    let client = world.serve(&[]);
    for (tool, mut arguments, parameter, count) in [
        ("read_file", json!({"path": "a"}), "start_line", 5000),
        ("read_text_file", json!({"path": "a"}), "start_line", 5000),
        ("regex_search_content", json!({"path": "a", "regex": "."}), "offset", 5000),
        ("list_directory", json!({"path": "d"}), "offset", 2500),
    ] {
        let mut seen: Vec<usize> = Vec::new();
        loop {
            let page = client.ok(tool, arguments.clone());
            assert_fits(&page, tool);
            let texts = page.lines().map(|line| line.rsplit('|').next().unwrap().trim_start_matches("[FILE] "));
            seen.extend(texts.filter_map(|text| text.parse::<usize>().ok()));
            let Some(next) = next_page(&page, parameter) else { break };
            assert!(page.lines().count() > MOST_LINES - 20, "{tool}: the page was not cut by lines");
            arguments[parameter] = next.into();
        }
        assert!(seen.into_iter().eq(1..=count), "{tool}");
    }
}

#[test]
fn a_file_of_exactly_the_line_limit_is_read_whole() {
    let world = World::new(&[("fits", &numbers(MOST_LINES)), ("over", &numbers(MOST_LINES + 1))]);
    let client = world.serve(&[]);
    assert_eq!(client.ok("read_file", json!({"path": "fits"})), numbers(MOST_LINES));
    assert_has(&client.ok("read_file", json!({"path": "over"})), &["start_line="]);
}

#[test]
fn a_budget_on_the_command_line_has_no_line_limit() {
    let world = World::new(&[("a", &numbers(5000))]);
    let client = world.serve(&["--max-response-bytes", "38000"]);
    assert_eq!(client.ok("read_file", json!({"path": "a"})), numbers(5000));
    assert!(client.ok("read_text_file", json!({"path": "a"})).lines().count() > MOST_LINES);
}

/// The result of reading `list.json`, for a client with this name.
async fn result_for(world: &World, client_name: &str) -> Value {
    let child = TokioChildProcess::new(tokio::process::Command::from(world.command(&[]))).unwrap();
    let config = ClientConfig::new(ClientCapabilities::default(), Implementation::new(client_name, "1"));
    let service = config.serve(child).await.unwrap();
    let arguments = serde_json::from_value(json!({"path": "list.json"})).unwrap();
    let result = service.call_tool(CallToolRequestParams::new("read_file").with_arguments(arguments)).await.unwrap();
    service.cancel().await.unwrap();
    json!(result)
}

#[tokio::test]
async fn only_gemini_cli_gets_structured_content_beside_the_same_text() {
    let world = World::new(&[("list.json", "[1]")]);
    let (gemini, other) = (result_for(&world, "gemini-cli-mcp-client").await, result_for(&world, "claude-code").await);
    assert_eq!((gemini.get("structuredContent"), other.get("structuredContent")), (Some(&json!({})), None));
    assert_eq!((&gemini["content"][0]["text"], &gemini["content"]), (&json!("[1]"), &other["content"]));
}
