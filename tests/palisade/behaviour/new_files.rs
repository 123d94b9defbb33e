//! What is particular to creating a file on Unix.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::assert_has;
use crate::calls::{copy, moving, write};
use crate::world::World;

#[test]
fn no_tool_creates_a_windows_path() {
    let world = World::new(&[("a.xml", "<a/>")]);
    let client = world.serve(&["--full-access"]);
    for (path, meaning) in [
        (r"src\util\b.ts", "You probably mean src/util/b.ts"),
        (r"src\util/b.ts", "You probably mean src/util/b.ts"),
        ("D:/work/a.ts", "no drive letters. Give a path in a served directory, such as work/a.ts"),
        (r"c:\work\a.ts", "no drive letters. Give a path in a served directory, such as work/a.ts"),
    ] {
        for (tool, arguments) in [
            write(path, "x"),
            ("write_text_file", json!({"path": path, "content": "x"})),
            ("create_file", json!({"path": path, "content": "x"})),
            ("create_directory", json!({"path": path})),
            ("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": path})),
            copy("a.xml", path),
            moving("a.xml", path),
        ] {
            assert_has(&client.refused(tool, arguments), &[meaning]);
        }
    }
}

#[test]
fn a_windows_name_that_exists_stays_usable() {
    let world = World::new(&[(r"a\b", "old"), ("D:/kept", "")]);
    let client = world.serve(&["--full-access"]);
    for (tool, arguments) in [write(r"a\b", "new"), write("D:/added", ""), write("a:b", ""), moving(r"a\b", r"D:/a\b")]
    {
        client.ok(tool, arguments);
    }
    assert_eq!(world.entries(), ["D:", r"D:/a\b", "D:/added", "D:/kept", "a:b"]);
}

#[test]
fn a_rust_attribute_is_no_interpreter_line() {
    let world = World::new(&[]);
    world.serve(&["--allow-create"]).ok("write_file", json!({"path": "lib.rs", "content": "#![no_std]\n"}));
    assert_eq!(fs::metadata(world.path("lib.rs")).unwrap().permissions().mode() & 0o111, 0);
}

#[test]
fn a_new_script_is_executable_and_a_replaced_file_keeps_its_mode() {
    let world = World::new(&[("old.sh", "")]);
    fs::set_permissions(world.path("old.sh"), Permissions::from_mode(0o640)).unwrap();
    let client = world.serve(&["--full-access"]);
    for (tool, arguments) in
        [write("new.sh", "#!/bin/sh\n"), write("old.sh", "#!/bin/sh\n"), write("a.md", "# Title\n")]
    {
        client.ok(tool, arguments);
    }
    let mode = |name| world.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("new.sh") & 0o100, mode("old.sh"), mode("a.md") & 0o111), (0o100, 0o640, 0));
}
