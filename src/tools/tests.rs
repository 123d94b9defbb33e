//! What the binary cannot be made to do on demand: run out of time, and panic.

#![expect(clippy::disallowed_methods, reason = "tests set up files of their own")]

use serde_json::json;

use super::*;
use crate::authz::Tracing;
use crate::policy::{Action, Flags};
use crate::sandbox::{Access, Root, Roots};

fn project() -> (tempfile::TempDir, Toolbox) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("src")).unwrap();
    std::fs::write(dir.path().join("src/a.txt"), "old\n").unwrap();
    let roots = Roots(vec![Root::new(dir.path(), Access::ByFlags).unwrap()]);
    let flags = Flags { permitted: Action::WRITES.map(|action| (action, "--full-access")).into(), ..Flags::default() };
    (dir, Toolbox::new(Authorizer::new(roots, flags, Tracing::Off, None), 48_000, Confinement::Unavailable))
}

fn call(toolbox: &Toolbox, tool: &'static Tool, arguments: Value, control: &Control) -> (bool, String) {
    let reply = toolbox.call(tool, serde_json::from_value(arguments).unwrap(), control);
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
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
        assert_eq!(std::fs::read_to_string(dir.path().join("src/a.txt")).unwrap(), "old\n");
    }
}

#[test]
fn a_panic_fails_one_call() {
    fn panics(_: &Call<'_>, _: name_search::SearchFilesArguments) -> Result<Reply, Failure> {
        crate::fs::in_parallel(|| panic!("on purpose"))
    }
    static PANICS: Tool = Tool { handler: declaration::handler!(panics), ..name_search::SEARCH_FILES };
    let ((_dir, toolbox), arguments) = (project(), json!({"path": ".", "pattern": "a.txt"}));
    let (failed, text) = call(&toolbox, &PANICS, arguments.clone(), &Control::default());
    assert!(failed && text.contains("internal error"), "{text}");
    let (failed, text) = call(&toolbox, &name_search::SEARCH_FILES, arguments, &Control::default());
    assert!(!failed && text.contains("a.txt"), "{text}");
}
