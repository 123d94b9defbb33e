//! The further names that Windows has for a file, against the rules.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{agents, assert_has, assert_lacks};
use crate::world::{Run, SECRET, World};

fn project() -> World {
    let rules = agents("forbidden: [\"confidential/\", \"passwords.list\"]\nread_only: [\"lockfile.json\"]");
    let files =
        [("confidential/a", SECRET), ("passwords.list", SECRET), ("lockfile.json", "{}"), ("ordinary.text", "a")];
    World::new(&[&files[..], &[("AGENTS.md", &rules), (".env", SECRET)]].concat())
}

/// The 8.3 name of an entry of the root, as `dir /x` gives it.
fn short_name(world: &World, name: &str) -> String {
    let listing = Run::of(world.program("cmd").args(["/c", "dir", "/x"])).stdout;
    let line = listing.lines().find(|line| line.trim_end().ends_with(name)).unwrap();
    let short = line.split_whitespace().nth_back(1).unwrap().to_owned();
    assert!(short.contains('~') && world.has(&short), "this volume makes no short names: {short}");
    short
}

fn hook(world: &World, tool: &str, input: serde_json::Value) -> (Option<i32>, String) {
    let mut command = world.command(&["hook", "--full-access"]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let event = json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input});
    child.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn no_other_spelling_gets_past_a_rule() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    let spellings = |name: &str| {
        let decorated = [".", " ", ". .", "::$DATA"].map(|end| format!("{name}{end}"));
        let whole = world.path(name).to_str().unwrap().replace('/', r"\");
        decorated.into_iter().chain([
            name.to_uppercase(),
            format!(r"\\?\{whole}"),
            format!(r"\??\{whole}"),
            format!("{}{name}", &whole[..2]),
            whole.to_uppercase(),
        ])
    };
    let short = |name| short_name(&world, name);
    let in_folder = [
        format!("{}/a", short("confidential")),
        r"confidential.\a".into(),
        r"confidential::$INDEX_ALLOCATION\a".into(),
    ];
    let forbidden = ["confidential/a", "passwords.list", ".env"].into_iter().flat_map(spellings);
    for path in forbidden.chain(in_folder).chain([short("passwords.list")]) {
        client.refused("read_file", json!({"path": path}));
        client.refused("copy_file", json!({"source": path, "destination": "copy"}));
        assert_eq!(hook(&world, "Read", json!({"file_path": path})).0, Some(2), "{path}");
    }
    for path in ["lockfile.json", "AGENTS.md"].into_iter().flat_map(spellings).chain([short("lockfile.json")]) {
        client.refused("write_file", json!({"path": path, "content": ""}));
        client.refused("delete_file", json!({"path": path}));
        assert_eq!(hook(&world, "Write", json!({"file_path": path, "content": ""})).0, Some(2), "{path}");
    }
}

#[test]
fn a_permitted_file_answers_to_its_other_names_and_keeps_its_own() {
    let world = project();
    let (client, whole) = (world.serve(&["--allow-edit"]), world.path("ordinary.text").to_str().unwrap().to_owned());
    for path in
        [short_name(&world, "ordinary.text"), whole.to_uppercase(), whole.to_lowercase(), format!(r"\\?\{whole}")]
    {
        client.ok("write_file", json!({"path": path, "content": path}));
        assert_eq!(client.ok("read_file", json!({"path": "ordinary.text"})), path);
        assert_has(&client.ok("list_directory", json!({"path": "."})), &["ordinary.text"]);
    }
}

#[test]
fn streams_and_reserved_names_are_not_made() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    let reserved =
        ["NUL", "con", "aux.txt", "new/COM1.tar.gz", "lpt¹", "prn .txt", "CONIN$", "nul/a"].map(|it| (it, "reserved"));
    for (path, reason) in
        reserved.into_iter().chain(["ordinary.text:more", "new.", "new /a", "a?"].map(|it| (it, "cannot hold")))
    {
        assert_has(&client.refused("write_file", json!({"path": path, "content": ""})), &[reason]);
        assert_has(&client.refused("move_file", json!({"source": "ordinary.text", "destination": path})), &[reason]);
    }
    ["console.rs", "com10", "null"]
        .iter()
        .for_each(|path| drop(client.ok("write_file", json!({"path": path, "content": ""}))));
}

/// The names of the hosts are not valid, so not even a fault would reach one.
#[test]
fn a_share_or_a_device_is_refused_by_its_spelling() {
    let world = project();
    let client = world.serve(&["--full-access"]);
    let device = format!(r"\\.\{}", world.path(".env").display());
    for path in [r"\\*\share\a", "//*/share/a", r"\\?\UNC\*\share\a", r"file:///\\*\share\a", &device] {
        assert_has(&client.refused("read_file", json!({"path": path})), &["network share"]);
        assert_has(
            &client.refused("copy_file", json!({"source": "ordinary.text", "destination": path})),
            &["network share"],
        );
    }
    assert_has(&hook(&world, "Read", json!({"file_path": r"\\*\share\a"})).1, &["network share"]);
    assert_lacks(&hook(&world, "Bash", json!({"command": "grep //a/b ordinary.text"})).1, &["share"]);
}

#[test]
fn the_hook_knows_how_git_bash_spells_a_drive() {
    let world = project();
    let path = world.path(".env").to_str().unwrap().replace(':', "").replace('\\', "/");
    let (drive, below) = path.split_once('/').unwrap();
    let glob = below.replace(".env", ".e*");
    let commands = [
        format!("cat /{path}"),
        format!("cat /{drive}/{glob}"),
        format!("cat {drive}:/{glob}"),
        format!("cd /{drive} && cat {below}"),
        format!("cat {drive}:.env"),
        "cat $PWD/.e*".into(),
    ];
    for command in commands {
        assert_eq!(hook(&world, "Bash", json!({"command": command})).0, Some(2), "{command}");
    }
}

#[test]
fn no_name_is_made_that_a_policy_spells_in_another_case() {
    let policy = r#"forbid (principal, action in Action::"write", resource in Directory::"frozen");"#;
    let world = World::new(&[(".palisade/policies/a.cedar", policy), ("a", "")]);
    let client = world.serve(&["--full-access"]);
    assert_has(&client.refused("write_file", json!({"path": "Frozen/a", "content": ""})), &["`frozen`"]);
    assert_has(&client.refused("move_file", json!({"source": "a", "destination": "FROZEN"})), &["`frozen`"]);
    client.ok("write_file", json!({"path": "Thawed/a", "content": ""}));
}

#[test]
fn a_read_only_file_is_copied_as_such_and_deleted_whole() {
    let world = World::new(&[("d/a", "a")]);
    let mut permissions = world.path("d/a").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(world.path("d/a"), permissions).unwrap();
    let client = world.serve(&["--full-access"]);
    client.ok("copy_file", json!({"source": "d/a", "destination": "b"}));
    assert!(world.path("b").metadata().unwrap().permissions().readonly());
    client.ok("delete_file", json!({"path": "b"}));
    client.ok("delete_directory", json!({"path": "d", "recursive": true}));
    assert_eq!(world.entries(), [""; 0]);
}

#[test]
fn an_idle_server_holds_no_folder() {
    let world = World::new(&[("d/e/a", "a")]);
    let client = world.serve(&[]);
    client.ok("read_file", json!({"path": "d/e/a"}));
    std::fs::rename(world.path("d"), world.path("moved")).unwrap();
}

#[test]
fn two_servers_lose_no_edit() {
    let lines = |shape: fn(usize) -> String| (0..40).map(shape).collect::<String>();
    let world = World::new(&[("a.txt", &lines(|number| format!("<{number}>\n")))]);
    std::thread::scope(|scope| {
        for half in [0..20, 20..40] {
            scope.spawn(|| {
                let client = world.serve(&["--allow-edit"]);
                for number in half {
                    let edits = json!([{"oldText": format!("<{number}>"), "newText": format!("[{number}]")}]);
                    client.ok("edit_file", json!({"path": "a.txt", "edits": edits}));
                }
            });
        }
    });
    assert_eq!(world.read("a.txt"), lines(|number| format!("[{number}]\n")));
}
