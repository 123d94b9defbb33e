//! The tools that list and search.

use serde_json::{Value, json};

use super::{anchor_of, assert_has, assert_lacks, hash_in, next_page};
use crate::client::Client;
use crate::world::World;

const BUDGETS: [(usize, &[&str]); 2] = [(1000, &["--max-response-bytes", "1000"]), (38_000, &[])];

fn project() -> World {
    World::new(&[
        ("README.md", "Alpha\n"),
        ("a.tar.gz", "\0alpha"),
        ("app/[id].tsx", "a.b\n"),
        ("app/i.tsx", "axb\n"),
        ("src/deep/Lib.RS", "one\ntwo\nalpha\nfour\nfive\n"),
        ("src/main.rs", "alpha\r\nbeta\r\n"),
    ])
}

/// Follows `offset` to the end, and gives each page.
fn pages(client: &Client<'_>, tool: &str, mut arguments: Value, budget: usize) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let page = client.ok(tool, arguments.clone());
        assert!(page.len() <= budget, "{tool} gave {} bytes", page.len());
        let next = next_page(&page, "offset");
        pages.push(page);
        let Some(next) = next else { return pages };
        assert!(next as u64 > arguments["offset"].as_u64().unwrap_or(0), "{tool} does not advance: {pages:?}");
        arguments["offset"] = next.into();
    }
}

/// The numbers between `((` and `))`.
fn numbers(text: &str) -> Vec<usize> {
    text.split("((").skip(1).map(|rest| rest.split_once("))").unwrap().0.parse().unwrap()).collect()
}

#[test]
fn listings_are_sorted_and_give_kinds_and_sizes() {
    let world = World::new(&[("b", "1"), ("c/x", ""), ("a", "22"), ("d", &"x".repeat(2048))]);
    let client = world.serve(&[]);
    assert_eq!(client.ok("list_directory", json!({"path": "."})), "[FILE] a\n[FILE] b\n[DIR] c\n[FILE] d");
    assert_eq!(
        client.ok("list_directory_with_sizes", json!({"path": ".", "sortBy": "size"})),
        "[FILE] d  2.0 KiB\n[FILE] a  2 B\n[FILE] b  1 B\n[DIR] c\nTotal: 3 files, 1 directory, 2.0 KiB"
    );
    for tool in ["list_directory", "directory_tree"] {
        assert_has(&client.refused(tool, json!({"path": "a"})), &["not a directory"]);
        assert_has(&client.refused(tool, json!({"path": "missing"})), &["does not exist"]);
    }
}

#[cfg(unix)]
#[test]
fn a_name_cannot_forge_a_line_of_a_listing() {
    let world = World::new(&[("a\n[FILE] b", "")]);
    assert_eq!(world.serve(&[]).ok("list_directory", json!({"path": "."})), r#"[FILE] "a\n[FILE] b""#);
}

#[test]
fn a_tree_is_drawn_or_given_as_json() {
    let world = project();
    let client = world.serve(&[]);
    assert_eq!(client.ok("directory_tree", json!({"path": "src"})), "src\n├── deep/\n│   └── Lib.RS\n└── main.rs");
    assert_eq!(
        client.ok("directory_tree", json!({"path": ".", "maxDepth": 1, "excludePatterns": ["*.{md,gz}"]})),
        ".\n├── app/ (2 entries)\n└── src/ (2 entries)"
    );
    let tree = client.ok("directory_tree", json!({"path": "src", "format": "json"}));
    assert_eq!(
        serde_json::from_str::<Value>(&tree).unwrap(),
        json!([
            {"name": "deep", "type": "directory", "children": [{"name": "Lib.RS", "type": "file"}]},
            {"name": "main.rs", "type": "file"},
        ])
    );
}

#[test]
fn a_tree_spends_its_budget_breadth_first() {
    let world = World::new(&[("z/small", "")]);
    (0..200).for_each(|number| world.write(&format!("a/file-{number}"), ""));
    let client = world.serve(BUDGETS[0].1);
    let text = client.ok("directory_tree", json!({"path": "."}));
    assert_has(&text, &["a/ (200 entries)", "small", "collapsed"]);
    for path in [".", "a"] {
        let result = client.result("directory_tree", json!({"path": path, "format": "json"}));
        let [tree, notice] = [0, 1].map(|block| result.content[block].as_text().unwrap().text.as_str());
        assert!(serde_json::from_str::<Value>(tree).is_ok() && tree.len() + notice.len() <= 1000, "{tree}");
    }
}

#[test]
fn a_tree_that_is_too_wide_goes_on_without_loss_or_repeat() {
    let world = World::new(&[]);
    (100..200).for_each(|number| world.write(&format!("(({number})).{}", ["a", "b"][number % 2]), ""));
    let client = world.serve(BUDGETS[0].1);
    for (excluded, step) in [("*.c", 1), ("*.b", 2)] {
        let mut arguments = json!({"path": ".", "exclude_patterns": [excluded]});
        let tree = client.ok("directory_tree", arguments.clone());
        let tool = if tree.contains("list_directory") { "list_directory" } else { "directory_tree" };
        arguments["offset"] = next_page(&tree, "offset").unwrap().into();
        if tool == "list_directory" {
            arguments.as_object_mut().unwrap().remove("exclude_patterns");
        }
        let mut seen = numbers(&(tree + &pages(&client, tool, arguments, 1000).concat()));
        seen.retain(|number| number % step == 0);
        assert_eq!(seen, (100..200).step_by(step).collect::<Vec<_>>(), "without {excluded}");
    }
}

#[test]
fn names_are_found_by_part_glob_and_extension() {
    let world = project();
    let client = world.serve(&[]);
    for (mut arguments, expected) in [
        (json!({"pattern": "MAIN"}), "src/main.rs"),
        (json!({"pattern": "dee"}), "src/deep"),
        (json!({"pattern": "*.rs"}), "src/deep/Lib.RS src/main.rs"),
        (json!({"pattern": "src/*.rs"}), "src/main.rs"),
        (json!({"pattern": "**/deep/*"}), "src/deep/Lib.RS"),
        (json!({"pattern": "[id].tsx"}), "app/[id].tsx app/i.tsx"),
        (json!({"pattern": "[id"}), "app/[id].tsx"),
        (json!({"pattern": "*.rs", "maxDepth": 2}), "src/main.rs"),
        (json!({"pattern": "*.rs", "maxResults": 1}), "src/deep/Lib.RS"),
        (json!({"pattern": "*.rs", "excludePatterns": ["deep"]}), "src/main.rs"),
        (json!({"pattern": "*.rs", "exclude_patterns": ["**/deep/**"]}), "src/main.rs"),
        (json!({"pattern": "*.tsx", "excludePatterns": ["*.tsx", "!i.tsx"]}), "app/i.tsx"),
        (json!({"extension": "rs"}), "src/deep/Lib.RS src/main.rs"),
        (json!({"extension": ".MD"}), "README.md"),
        (json!({"extension": "tar.gz"}), "a.tar.gz"),
        (json!({"extension": "sx"}), ""),
    ] {
        let tool = if arguments.get("pattern").is_some() { "search_files" } else { "find_files_by_extension" };
        arguments["path"] = ".".into();
        assert_eq!(world.found_in(&client.ok(tool, arguments.clone())).join(" "), expected, "{arguments}");
    }
    let bad = json!({"path": ".", "pattern": "a", "excludePatterns": ["a["]});
    assert_has(&client.refused("search_files", bad), &["`a[`", "not closed"]);
}

#[test]
fn content_is_found_in_text_files() {
    let world = project();
    let client = world.serve(&[]);
    for (mut arguments, expected) in [
        (json!({"regex": "alpha"}), "alpha alpha"),
        (json!({"regex": "^alpha$", "ignoreCase": true}), "Alpha alpha alpha"),
        (json!({"regex": "a.b"}), "a.b axb"),
        (json!({"regex": "a.b", "literal": true}), "a.b"),
        (json!({"regex": "a$", "filePattern": "*.rs"}), "alpha beta"),
        (json!({"regex": "a$", "excludePatterns": ["src/**"]}), "Alpha"),
        (json!({"regex": "a$", "maxDepth": 1}), "Alpha"),
        (json!({"regex": "a$", "maxResults": 2}), "Alpha alpha"),
        (json!({"regex": "alpha", "filePattern": "src/deep/*", "context": 1}), "two alpha four"),
        (json!({"regex": "alpha\\s+beta"}), "alpha beta"),
    ] {
        arguments["path"] = ".".into();
        let reply = client.ok("regex_search_content", arguments.clone());
        let shown: Vec<&str> = reply.lines().filter_map(|line| Some(line.split_once('|')?.1)).collect();
        assert_eq!(shown.join(" "), expected, "{arguments}");
    }
    assert_has(&client.refused("regex_search_content", json!({"path": ".", "regex": "a("})), &["literal"]);
}

#[test]
fn a_hit_is_ready_for_an_edit() {
    let world = project();
    let client = world.serve(&["--allow-edit"]);
    let hits = client.ok("regex_search_content", json!({"path": ".", "regex": "beta"}));
    let path = hits.lines().find_map(|line| line.split_once(" (file_hash")).unwrap().0;
    let operation = json!({"op_type": "replace", "anchor": anchor_of(&hits, "beta"), "content": "gamma"});
    client.ok("edit_text_file", json!({"path": path, "file_hash": hash_in(&hits), "operations": [operation]}));
    assert_eq!(world.read("src/main.rs"), "alpha\r\ngamma\r\n");
}

#[test]
fn lists_continue_without_loss_or_repeat() {
    for (budget, flags) in BUDGETS {
        let (world, wanted) = (World::new(&[(".env", "")]), (1000..1020 + budget / 80).collect::<Vec<_>>());
        wanted.iter().for_each(|number| world.write(&format!("(({number})){}.txt", "x".repeat(80)), ""));
        let client = world.serve(flags);
        for (tool, arguments) in [
            ("list_directory", json!({"path": "."})),
            ("list_directory_with_sizes", json!({"path": ".", "sortBy": "size"})),
            ("search_files", json!({"path": ".", "pattern": "x"})),
            ("find_files_by_extension", json!({"path": ".", "extension": "txt", "maxResults": 500})),
        ] {
            let pages = pages(&client, tool, arguments, budget);
            assert!(pages.len() > 1 && numbers(&pages.concat()) == wanted, "{tool}");
        }
    }
}

#[test]
fn hits_continue_without_loss_or_repeat() {
    for (budget, flags) in BUDGETS {
        let (world, wanted) = (World::new(&[(".env", "")]), (0..budget / 16).collect::<Vec<_>>());
        for (file, chunk) in wanted.chunks(37).enumerate() {
            let padding = |number: usize| "é".repeat(if number % 500 == 20 { budget } else { number % 13 });
            let text: String =
                chunk.iter().map(|number| format!("(({number})) {}\n.\n.\n", padding(*number))).collect();
            world.write(&format!("dir-{:03}/file-{file:03}", file / 5), text);
        }
        let client = world.serve(flags);
        for context in [0, 1] {
            let arguments = json!({"path": ".", "regex": r"\d", "context": context});
            let pages = pages(&client, "regex_search_content", arguments, budget);
            assert!(pages.len() > 1 && numbers(&pages.concat()) == wanted, "context {context}");
            pages.iter().for_each(|page| assert_has(page, &["file_hash: "]));
        }
    }
}

#[test]
fn more_context_than_fits_still_shows_every_hit() {
    let text: String =
        (0..300).map(|line| if line % 100 == 50 { format!("(({line}))\n") } else { "filler\n".into() }).collect();
    let world = World::new(&[("a", &text)]);
    let arguments = json!({"path": "a", "regex": r"\d", "context": 1000});
    let pages = pages(&world.serve(BUDGETS[0].1), "regex_search_content", arguments, 1000).concat();
    assert_eq!(numbers(&pages), [50, 150, 250]);
    assert_lacks(&pages, &["Skipped"]);
}
