//! The tools that read files and describe paths.

use rmcp::model::ReadResourceRequestParams;
use serde_json::json;

use super::{agents, assert_has, assert_lacks, next_page};
use crate::world::{SECRET, World};

const BUDGETS: [(usize, &[&str]); 2] = [(1000, &["--max-response-bytes", "1000"]), (38_000, &[])];

/// Lines of uneven length with characters of up to four bytes, enough for several pages.
fn lines(budget: usize) -> Vec<String> {
    (0..budget / 10).map(|number| format!("line {number} {}", "aé行😀".repeat(number % 9))).collect()
}

#[test]
fn tagged_lines_have_the_documented_hashes() {
    let world = World::new(&[("a", "one\ntwo\nthree\n"), ("empty", "")]);
    let client = world.serve(&[]);
    assert_eq!(
        client.ok("read_text_file", json!({"path": "a"})).trim_end(),
        "1:af|one\n2:09|two\n3:a3|three\n---\nhashline_version: 1\ntotal_lines: 3\nfile_hash: 687d4d"
    );
    assert_has(&client.ok("read_text_file", json!({"path": "empty"})), &["total_lines: 0", "file_hash: 222325"]);
}

#[test]
fn a_whole_file_is_read_with_nothing_added() {
    let texts = ["", "no ending", "a\r\nb\n\n", "  \t"];
    let world = World::new(&[]);
    let client = world.serve(&[]);
    for text in texts {
        world.write("a", text);
        assert_eq!(client.ok("read_file", json!({"path": "a"})), text);
    }
}

#[test]
fn both_readers_select_the_same_lines() {
    let world = World::new(&[("a", "1\n2\n3\n4\n")]);
    let client = world.serve(&[]);
    for (mut arguments, expected) in [
        (json!({"head": 2}), "1\n2\n"),
        (json!({"tail": "1"}), "4\n"),
        (json!({"tail": 9, "head": null}), "1\n2\n3\n4\n"),
        (json!({"startLine": 3}), "3\n4\n"),
        (json!({"start_line": 2, "end_line": 3}), "2\n3\n"),
        (json!({"end_line": 9}), "1\n2\n3\n4\n"),
    ] {
        arguments["path"] = "a".into();
        assert_eq!(client.ok("read_file", arguments.clone()), expected, "{arguments}");
        let tagged = client.ok("read_text_file", arguments.clone());
        let shown: String = tagged.split_inclusive('\n').filter_map(|line| Some(line.split_once('|')?.1)).collect();
        assert_eq!(shown, expected, "{arguments}");
    }
    for tool in ["read_file", "read_text_file"] {
        assert_has(&client.refused(tool, json!({"path": "a", "start_line": 5})), &["4 lines"]);
        assert_has(&client.refused(tool, json!({"path": "a", "start_line": 3, "end_line": 2})), &["before"]);
        assert_has(&client.refused(tool, json!({"path": "a", "head": 1, "tail": 1})), &["only one"]);
        assert_has(&client.refused(tool, json!({"path": "."})), &["list_directory"]);
    }
}

#[test]
fn pages_continue_without_loss_or_repeat() {
    for (budget, flags) in BUDGETS {
        let lines = lines(budget);
        let world = World::new(&[("a", &lines.join("\n"))]);
        let client = world.serve(flags);
        for tool in ["read_file", "read_text_file"] {
            let (mut seen, mut next, mut pages) = (Vec::new(), Some(1), 0);
            while let Some(start) = next {
                assert_eq!(start, seen.len() + 1, "{tool}");
                let page = client.ok(tool, json!({"path": "a", "start_line": start}));
                assert!(page.len() <= budget, "{tool} gave {} bytes", page.len());
                let texts = page.lines().map(|line| line.split_once('|').map_or(line, |(_, text)| text));
                seen.extend(texts.filter(|text| text.starts_with("line ")).map(str::to_owned));
                (next, pages) = (next_page(&page, "start_line"), pages + 1);
                assert!(next != Some(start));
            }
            assert!(seen == lines && (3..12).contains(&pages), "{tool} took {pages} pages");
        }
    }
}

#[test]
fn a_tail_that_is_too_long_keeps_the_end() {
    for (budget, flags) in BUDGETS {
        let lines = lines(budget);
        let world = World::new(&[("a", &lines.join("\n"))]);
        let reply = world.serve(flags).ok("read_file", json!({"path": "a", "tail": lines.len()}));
        assert!(reply.len() <= budget);
        let (notice, end) = reply.split_once('\n').unwrap();
        assert_has(notice, &["left out"]);
        assert!(lines.join("\n").ends_with(&format!("\n{end}")));
    }
}

#[test]
fn an_enormous_line_is_cut_visibly_and_reading_goes_on_after_it() {
    let long = "行".repeat(2000);
    let world = World::new(&[("a", &format!("{long}\nmiddle\n{long}\n"))]);
    let client = world.serve(BUDGETS[0].1);
    for tool in ["read_file", "read_text_file"] {
        let (mut all, mut next) = (String::new(), Some(1));
        while let Some(start) = next {
            let page = client.ok(tool, json!({"path": "a", "start_line": start}));
            next = next_page(&page, "start_line");
            assert!(page.len() <= 1000 && next != Some(start), "{page}");
            all += &page;
        }
        assert_eq!((all.matches("[line cut: ").count(), all.matches("middle").count()), (2, 1), "{all}");
        assert_lacks(&all, &["\u{fffd}"]);
    }
}

#[test]
fn size_caps_of_other_servers_are_accepted() {
    let world = World::new(&[("a", &lines(38_000).join("\n"))]);
    let client = world.serve(&[]);
    for (tool, arguments) in [
        ("read_file", json!({"path": "a", "maxBytes": 1500})),
        ("read_text_file", json!({"path": "a", "maxResponseBytes": "1500"})),
        ("read_multiple_files", json!({"paths": ["a"], "maxBytesPerFile": 1500})),
        ("regex_search_content", json!({"path": ".", "regex": "line", "maxFileSize": 1500})),
    ] {
        assert!(client.ok(tool, arguments).len() < 1700, "{tool}");
    }
    assert!(client.ok("read_file", json!({"path": "a", "maxResponseBytes": 1_000_000})).len() <= 38_000);
}

#[test]
fn several_files_come_in_order_with_failures_in_place() {
    let world = World::new(&[("a", "one\n"), ("b", "two\n"), (".env", SECRET)]);
    let client = world.serve(&[]);
    let reply = client.ok("read_multiple_files", json!({"paths": r#"["b", "missing", ".env", "a"]"#}));
    let parts: Vec<&str> = reply.split("\n---\n").collect();
    assert_eq!((parts.len(), parts[0], parts[3]), (4, "b:\ntwo\n", "a:\none\n"));
    assert_has(parts[1], &["missing:", "does not exist"]);
    assert_has(parts[2], &[".env:", "Denied"]);
    let tagged = client.ok("read_multiple_files", json!({"paths": ["a", "b"], "forEdit": true}));
    assert_has(&tagged, &["1:af|one", "1:09|two", "file_hash: "]);
}

#[test]
fn several_files_share_the_budget_and_say_which_are_left() {
    for (budget, flags) in BUDGETS {
        let names: Vec<String> = (0..40).map(|number| format!("file-{number}")).collect();
        let world = World::new(&[]);
        names.iter().for_each(|name| world.write(name, lines(budget).join("\n")));
        let client = world.serve(flags);
        for for_edit in [false, true] {
            let mut left = &names[..];
            while !left.is_empty() {
                let reply = client.ok("read_multiple_files", json!({"paths": left, "for_edit": for_edit}));
                let shown = left.iter().take_while(|name| reply.contains(&format!("{name}:\n"))).count();
                assert!(reply.len() <= budget && shown > 0, "{} bytes for {shown} files", reply.len());
                assert_eq!(reply.matches("start_line=").count(), shown);
                assert_eq!(reply.contains(&format!("from number {} on", shown + 1)), shown < left.len());
                left = &left[shown..];
            }
        }
    }
}

#[test]
fn media_comes_as_the_block_of_its_kind_whatever_the_budget() {
    let world = World::new(&[]);
    let client = world.serve(BUDGETS[0].1);
    for (name, kind, data, mime_type) in
        [("a.mp3", "audio", "", "audio/mpeg"), ("a.pdf", "resource", "/resource", "application/pdf")]
    {
        world.write(name, [0, 0xff, 0xfe].repeat(1000));
        let block = json!(client.result("read_media_file", json!({"path": name})).content[0]);
        let holder = block.pointer(data).unwrap();
        assert_eq!((&block["type"], &holder["mimeType"]), (&json!(kind), &json!(mime_type)));
        assert_eq!(holder.get("data").or(holder.get("blob")), Some(&json!("AP/+".repeat(1000))));
        assert_has(&client.refused("read_file", json!({"path": name})), &["read_media_file"]);
    }
}

#[test]
fn info_and_permissions_say_what_the_agent_may_do() {
    let world = World::new(&[("AGENTS.md", &agents("read_only: [kept]")), ("kept", "12345"), ("open", "")]);
    let client = world.serve(&["--allow-edit", "--allow-delete"]);
    let info = client.ok("get_file_info", json!({"path": "kept"}));
    assert_has(&info, &["type: file\n", "size: 5\n", "created: ", "accessed: ", "permissions: "]);
    let modified = info.lines().find_map(|line| line.strip_prefix("modified: ")).unwrap();
    let on_disk = jiff::Timestamp::try_from(world.path("kept").metadata().unwrap().modified().unwrap()).unwrap();
    assert_eq!(modified.parse::<jiff::Timestamp>().unwrap().as_second(), on_disk.as_second());
    for (path, allowed) in [("kept", "read, list"), ("open", "edit, delete"), ("AGENTS.md", "list, edit")] {
        assert!(client.ok("get_file_info", json!({"path": path})).ends_with(allowed), "{path}");
    }
    assert_has(
        &client.ok("get_permissions", json!({})),
        &["edit: true", "create: false", "symlinks", "directories: 1"],
    );
    assert_has(
        &client.ok("get_permissions", json!({"path": "kept"})),
        &["read: allow", "edit: deny, read_only kept (AGENTS.md:2)"],
    );
}

#[test]
fn the_system_resource_sums_up_directories_permissions_and_rules() {
    let world = World::new(&[("AGENTS.md", &agents("read_only: [kept]")), (".env", SECRET)]);
    let client = world.serve(&["--allow-edit"]);
    let listed = client.ask(async |service| service.list_all_resources().await.unwrap());
    assert_eq!(json!(listed)[0]["uri"], "file://system");
    let request = ReadResourceRequestParams::new("file://system");
    let read = json!(client.ask(async |service| service.read_resource(request).await.unwrap()));
    let summary = read["contents"][0]["text"].as_str().unwrap();
    assert_has(summary, &[world.root.to_str().unwrap(), "--allow-edit", "read_only kept (AGENTS.md:2)"]);
}
