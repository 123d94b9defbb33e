//! Short ways to write the tool calls that tests send most.

use serde_json::{Value, json};

/// A tool and its arguments.
pub type Call = (&'static str, Value);

pub fn read(path: &str) -> Call {
    ("read_file", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> Call {
    ("write_file", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Call {
    ("edit_file", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
}

pub fn replace(path: &str, regex: &str, replacement: &str) -> Call {
    ("replace_in_files", json!({"path": path, "regex": regex, "replacement": replacement}))
}

pub fn moving(source: &str, destination: &str) -> Call {
    ("move_file", json!({"source": source, "destination": destination}))
}

pub fn copy(source: &str, destination: &str) -> Call {
    ("copy_file", json!({"source": source, "destination": destination}))
}

pub fn delete(path: &str) -> Call {
    ("delete_file", json!({"path": path}))
}

pub fn delete_tree(path: &str) -> Call {
    ("delete_directory", json!({"path": path, "recursive": true}))
}
