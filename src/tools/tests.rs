//! What the binary cannot be made to do on demand: run out of time, and panic.

#![expect(clippy::disallowed_methods, reason = "tests set up files of their own")]

use serde_json::json;

use super::*;
use crate::journal::{Journal, Limits};
use crate::policy::{Action, Flags};
use crate::sandbox::{Access, Root, Roots};

fn project() -> (tempfile::TempDir, Toolbox) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("src")).unwrap();
    std::fs::write(dir.path().join("src/a.txt"), "old\n").unwrap();
    let roots = Roots::new(vec![Root::new(dir.path(), Access::ByFlags).unwrap()]);
    let flags = Flags { permitted: Action::WRITES.map(|action| (action, "--full-access")).into(), ..Flags::default() };
    let journal = Journal::open(&dir.path().join(".git/state"), Limits::DEFAULT);
    (
        dir,
        Toolbox::new(
            Authorizer::new(roots, flags, None).with_journal(journal),
            Budget::DEFAULT,
            Confinement::default(),
        ),
    )
}

fn call(toolbox: &Toolbox, tool: &'static Tool, arguments: Value, control: &Control) -> (bool, String) {
    let reply = toolbox.call(tool, serde_json::from_value(arguments).unwrap(), Default::default(), control);
    (reply.is_error, format!("{:?}", reply.blocks))
}

#[test]
fn a_search_past_the_time_limit_is_marked_partial() {
    let (_dir, toolbox) = project();
    for (tool, arguments) in [
        ("search_files", json!({"path": ".", "pattern": "a"})),
        ("regex_search_content", json!({"path": ".", "regex": "old"})),
        ("directory_tree", json!({"path": "."})),
    ] {
        let (failed, text) = call(&toolbox, find(tool).unwrap(), arguments, &Control::expired());
        assert!(!failed && text.contains("Partial: the limit of 30 s"), "{tool}: {text}");
    }
}

#[test]
fn a_change_past_the_time_limit_changes_nothing() {
    let (dir, toolbox) = project();
    for (tool, arguments) in [
        ("replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"})),
        ("delete_directory", json!({"path": "src", "recursive": true})),
        ("move_file", json!({"source": "src", "destination": "lib"})),
        ("copy_file", json!({"source": "src", "destination": "lib"})),
    ] {
        let (failed, text) = call(&toolbox, find(tool).unwrap(), arguments, &Control::expired());
        assert!(failed && text.contains("30 s") && text.contains("Nothing was written"), "{tool}: {text}");
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 2, "more than src and the journal");
        assert_eq!(std::fs::read_to_string(dir.path().join("src/a.txt")).unwrap(), "old\n");
    }
}

#[test]
fn every_tool_whose_work_can_grow_stops_at_the_time_limit() {
    // These look at one path, or at none.
    let brief = ["create_directory", "delete_file", "get_file_info", "get_permissions", "list_allowed_directories"];
    let (dir, toolbox) = project();
    (0..1100).for_each(|number| std::fs::write(dir.path().join(format!("src/{number}")), "").unwrap());
    std::fs::write(dir.path().join("a.xml"), format!("<r>{}</r>", "<a/>\n".repeat(100_000))).unwrap();
    image::RgbImage::new(2001, 1).save(dir.path().join("a.png")).unwrap();
    let insertion = json!([{"op_type": "insert_after", "anchor": "end", "content": "x"}]);
    for tool in TOOLS.iter().filter(|tool| !brief.contains(&tool.name)) {
        let arguments = match tool.name {
            "read_text_file" | "xml_query" | "xml_structure" => json!({"path": "a.xml"}),
            "read_file" => json!({"path": "a.xml", "start_line": 90_000}),
            "read_multiple_files" => json!({"paths": ["a.xml"]}),
            "read_media_file" => json!({"path": "a.png"}),
            "write_text_file" | "write_file" | "modify_file" => json!({"path": "a.xml", "content": ""}),
            "create_file" => json!({"path": "new", "content": "é", "encoding": "latin1"}),
            "edit_text_file" => json!({"path": "a.xml", "file_hash": "000000", "operations": insertion}),
            "edit_file" => json!({"path": "a.xml", "old_string": "<r>", "new_string": ""}),
            "replace_in_files" => json!({"path": "a.xml", "regex": "a", "replacement": "b"}),
            "regex_search_content" => json!({"path": "a.xml", "regex": "a"}),
            "search_files" => json!({"pattern": "a"}),
            "find_files_by_extension" => json!({"extension": "a"}),
            "list_directory" | "list_directory_with_sizes" | "directory_tree" => json!({"path": "src"}),
            "move_file" | "copy_file" => json!({"source": "src", "destination": "lib"}),
            "delete_directory" => json!({"path": "src", "recursive": true}),
            "xml_to_json" => json!({"xmlPath": "a.xml", "jsonPath": "a.json"}),
            "xml_to_json_string" => json!({"xmlPath": "a.xml"}),
            "list_changes" | "undo_change" => json!({}),
            other => panic!("{other} needs a call here"),
        };
        let (_, text) = call(&toolbox, tool, arguments, &Control::expired());
        assert!(["30 s", "out of time"].iter().any(|it| text.contains(it)), "{}: {text:.400}", tool.name);
    }
}

#[test]
fn a_panic_fails_one_call() {
    fn panics(_: &Call<'_>, _: name_search::SearchFilesArguments) -> Result<Reply, Failure> {
        crate::threads::in_parallel(|| panic!("on purpose"))
    }
    static PANICS: Tool = Tool { handler: declaration::handler!(panics), ..name_search::SEARCH_FILES };
    let ((_dir, toolbox), arguments) = (project(), json!({"path": ".", "pattern": "a.txt"}));
    let (failed, text) = call(&toolbox, &PANICS, arguments.clone(), &Control::default());
    assert!(failed && text.contains("internal error"), "{text}");
    let (failed, text) = call(&toolbox, &name_search::SEARCH_FILES, arguments, &Control::default());
    assert!(!failed && text.contains("a.txt"), "{text}");
}
