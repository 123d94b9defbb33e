//! What the binary does not show: the checked JSON, the paths for ordering, and types that no tool has.

use serde_json::json;

use super::*;

fn check(tool: &str, given: Value) -> Result<Value, String> {
    let given = given.as_object().unwrap().clone();
    Checked::new(crate::tools::find(tool).unwrap(), given)
        .map(|checked| checked.0.into())
        .map_err(|failure| failure.to_string())
}

#[test]
fn takes_arguments_as_models_send_them() {
    let edits = r#"[{"old_text": "a", "newText": "", "replaceAll": "True"}]"#;
    assert_eq!(
        check("edit_file", json!({"path": "x", "edits": edits, "dry_run": "true", "maxBytes": "9"})),
        Ok(
            json!({"path": "x", "edits": [{"oldText": "a", "newText": "", "replaceAll": true}], "dryRun": true, "maxBytes": 9})
        )
    );
    assert_eq!(
        check("directory_tree", json!({"path": ".", "excludePatterns": "[id].tsx", "max_depth": 2.0, "format": null})),
        Ok(json!({"path": ".", "exclude_patterns": ["[id].tsx"], "maxDepth": 2}))
    );
}

#[test]
fn names_what_is_wrong() {
    for (given, message) in [
        (json!({"path": "x", "edits": [], "dryrn": true}), "did you mean `dryRun`?"),
        (json!({"path": "x", "edits": [], "dry-run": true}), "did you mean `dryRun`?"),
        (json!({"path": "x", "edits": [], "dryRun": true, "dry_run": false}), "given twice"),
        (json!({"path": "x", "edits": [], "dryRun": "yes"}), "must be true or false"),
        (json!({"path": "x", "edits": [{"oldText": "a"}]}), "item 1 is wrong: `newText` is missing"),
        (json!({"path": 1, "edits": []}), "`path` must be a string"),
        (json!({"path": null, "edits": []}), "`path` is missing"),
    ] {
        let problem = check("edit_file", given).unwrap_err();
        assert!(problem.contains(message), "{problem}");
    }
}

#[test]
fn finds_the_paths_that_order_a_call() {
    for (tool, given, expected) in [
        ("write_file", json!({"content": "b", "file_path": "a"}), &["a"][..]),
        ("move_file", json!({"source": "a", "destination": "b"}), &["a", "b"]),
        ("xml_to_json", json!({"path": "a", "json_path": "b"}), &["a", "b"]),
        ("replace_in_files", json!({"regex": "a", "path": null}), &["."]),
        ("replace_in_files", json!({"path": "src"}), &["src"]),
        ("read_multiple_files", json!({"paths": r#"["a", "b:1-2"]"#}), &["a", "b:1-2", "b"]),
        ("get_permissions", json!({"path": "a"}), &["a"]),
        ("get_permissions", json!({}), &[]),
        ("read_file", json!({"path": 1}), &[]),
    ] {
        let fields = crate::tools::find(tool).unwrap().fields();
        assert_eq!(paths_in(fields, given.as_object().unwrap(), 10), expected, "{tool} {given}");
    }
}

#[test]
fn a_large_string_is_moved_into_the_struct() {
    #[derive(Deserialize)]
    struct Arguments {
        content: String,
    }
    let content = "x".repeat(1 << 20);
    let address = content.as_ptr();
    let given = Map::from_iter([("path".into(), "a".into()), ("content".into(), content.into())]);
    let checked = Checked::new(crate::tools::find("write_file").unwrap(), given).unwrap();
    assert_eq!(checked.into_struct::<Arguments>().unwrap().content.as_ptr(), address);
}

#[test]
#[expect(dead_code, reason = "only the schema is used")]
fn optional_and_documented_types_give_a_flat_schema() {
    #[derive(JsonSchema)]
    enum Output {
        Lines,
        /// Only the names.
        Files,
    }
    #[derive(JsonSchema)]
    struct Arguments {
        /// On two
        /// lines
        output: Option<Output>,
        /// Numbers
        lines: Option<Vec<usize>>,
    }
    assert_eq!(
        Value::from(object_schema(&fields_of::<Arguments>())),
        json!({"type": "object", "properties": {
            "output": {"type": "string", "enum": ["Lines", "Files"], "description": "On two lines"},
            "lines": {"type": "array", "items": {"type": "integer"}, "description": "Numbers"},
        }})
    );
}
