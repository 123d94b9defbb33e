//! The command line and the environment.

use serde_json::{Value, json};

use super::{agents, assert_has, assert_lacks};
use crate::client::Client;
use crate::world::{Run, SECRET, World};

fn names(client: &Client<'_>) -> Vec<String> {
    let mut names: Vec<String> = client.tools().iter().map(|tool| tool.name.to_string()).collect();
    names.sort();
    names
}

fn served(client: &Client<'_>) -> Value {
    serde_json::from_str(&client.ok("list_allowed_directories", json!({}))).unwrap()
}

#[test]
fn a_tool_is_listed_only_if_a_flag_covers_its_action() {
    let world = World::new(&[]);
    let client = world.serve(&[]);
    assert!(client.tools().iter().all(|tool| tool.annotations.as_ref().unwrap().read_only_hint == Some(true)));
    let reading = names(&client);
    for (flags, added) in [
        ("--allow-create", "copy_file create_directory create_file undo_change write_file write_text_file xml_to_json"),
        (
            "--allow-edit",
            "edit_file edit_text_file modify_file replace_in_files undo_change write_file write_text_file xml_to_json",
        ),
        ("--allow-move", "move_file undo_change"),
        ("--allow-delete", "delete_directory delete_file undo_change"),
        ("--allow-rule-edits", ""),
        ("--full-access --readonly", ""),
        ("--read-only --allow-edit", ""),
    ] {
        let mut listed = names(&world.serve(&flags.split(' ').collect::<Vec<_>>()));
        listed.retain(|name| !reading.contains(name));
        assert_eq!(listed.join(" "), added, "{flags}");
    }
}

#[test]
fn tools_are_chosen_by_name_and_by_group() {
    let world = World::new(&[]);
    for (flags, listed) in [
        ("--tools hashline", "edit_text_file read_text_file write_text_file"),
        ("--tools xml,read_file", "read_file xml_query xml_structure xml_to_json xml_to_json_string"),
        ("--tools hashline --disable-tools write_text_file", "edit_text_file read_text_file"),
        ("--disable-tools filesystem,xml --disable-tools edit_text_file", "read_text_file write_text_file"),
        (
            "--tools core",
            "delete_file directory_tree edit_file edit_text_file list_changes list_directory move_file \
             read_media_file read_multiple_files read_text_file regex_search_content replace_in_files search_files \
             undo_change write_text_file",
        ),
    ] {
        let flags: Vec<_> = flags.split(' ').chain(["--full-access"]).collect();
        assert_eq!(names(&world.serve(&flags)).join(" "), listed, "{flags:?}");
    }
}

#[test]
fn a_tools_variable_beats_its_groups_and_flags_beat_both() {
    let world = World::new(&[]);
    let (own, group) = ("ENABLE_LIST_DIRECTORY", "ENABLE_FILESYSTEM_TOOLS");
    for (variables, flags, off_by) in [
        (&[(own, "false")][..], &[][..], Some(own)),
        (&[(group, "FALSE")], &[], Some(group)),
        (&[("ENABLE_XML_TOOLS", "false")], &[], None),
        (&[(group, "false"), (own, "true")], &[], None),
        (&[(group, "true"), (own, "false")], &[], Some(own)),
        (&[(group, "false"), (own, "false")], &["--tools", "core"], None),
        (&[(own, "true")], &["--disable-tools", "filesystem"], Some("--disable-tools")),
        (&[(own, "true")], &["--tools", "xml"], Some("--tools")),
    ] {
        let mut command = world.command(flags);
        command.envs(variables.iter().copied());
        let client = Client::start(&world, command);
        assert_eq!(names(&client).contains(&"list_directory".into()), off_by.is_none(), "{variables:?} {flags:?}");
        match off_by {
            Some(switch) => assert_has(&client.refused("list_directory", json!({"path": "."})), &[switch]),
            None => drop(client.ok("list_directory", json!({"path": "."}))),
        }
    }
}

#[test]
fn the_working_directory_is_served_unless_a_directory_is_named() {
    let world = World::new(&[("../other/a", "")]);
    let other = world.base.join("other");
    assert_eq!(served(&world.serve(&[])), json!([world.root]));
    assert_eq!(served(&world.serve(&["../other"])), json!([other]));
    assert_eq!(served(&world.serve(&["../other", ".", "../other/"])), json!([other, world.root]));
    assert_eq!(served(&world.serve(&["--read-only-dir", "../other"])), json!([world.root, other]));
}

#[test]
fn the_home_directory_is_served_only_by_name() {
    let world = World::new(&[("a", "text")]);
    let at_home = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        command.env("HOME", &world.root).env("USERPROFILE", &world.root);
        command
    };
    let client = Client::start(&world, at_home(&[]));
    for (tool, arguments) in [
        ("read_file", json!({"path": "a"})),
        ("read_file", json!({"path": world.path("a")})),
        ("list_allowed_directories", json!({})),
        ("get_permissions", json!({})),
    ] {
        assert_has(&client.refused(tool, arguments), &["\"args\"", "configuration"]);
    }
    assert_has(&Run::of(at_home(&[]).stdin(std::process::Stdio::null())).stderr, &["\"args\""]);
    assert_eq!(Client::start(&world, at_home(&["~"])).ok("read_file", json!({"path": "a"})), "text");
}

#[test]
fn a_single_file_is_served_without_its_neighbours() {
    let world =
        World::new(&[("a.txt", "old"), ("b.txt", SECRET), ("c.txt", ""), ("AGENTS.md", &agents("read_only: c*"))]);
    let client = world.serve(&["--full-access", "a.txt", "c.txt"]);
    client.ok("write_file", json!({"path": "a.txt", "content": "new"}));
    assert_eq!(client.ok("read_file", json!({"path": world.path("a.txt")})), "new");
    assert_has(&client.ok("regex_search_content", json!({"path": "a.txt", "regex": "."})), &["|new"]);
    assert_has(&client.refused("write_file", json!({"path": "c.txt", "content": "new"})), &["AGENTS.md:2"]);
    client.refused("read_file", json!({"path": "b.txt"}));
    client.refused("list_directory", json!({"path": "."}));
    client.refused("write_file", json!({"path": "new.txt", "content": ""}));
    client.refused("delete_file", json!({"path": "a.txt"}));
}

#[test]
fn a_missing_directory_is_a_warning_while_another_is_usable() {
    let world = World::new(&[]);
    let run = world.run(&["call", "list_allowed_directories", "--dir", "missing", "--dir", "."]);
    assert_eq!((run.status, run.stdout.trim()), (0, json!([world.root]).to_string().as_str()));
    assert_has(&run.stderr, &["warning", "missing"]);
    assert_has(&world.complaint(&["missing"]), &["error", "missing"]);
}

#[test]
fn where_roots_overlap_any_denial_wins() {
    let world = World::new(&[
        ("AGENTS.md", &super::agents("forbidden: [dist/]")),
        ("dist/a", SECRET),
        ("kept/inner/a", ""),
        ("a", ""),
    ]);
    for roots in [[".", "dist"], ["dist", "."]] {
        world.serve(&roots).refused("read_file", json!({"path": world.path("dist/a")}));
    }
    for (flags, path) in [
        (&[".", "--read-only-dir", "kept"][..], "kept/inner/a"),
        (&["kept/inner", "--read-only-dir", "kept"], "kept/inner/a"),
        (&[".", "--read-only-dir", "."], "a"),
        (&[".", "--read-only-dir", "a"], "a"),
    ] {
        let client = world.serve(&[&["--full-access"], flags].concat());
        let refusal = client.refused("write_file", json!({"path": world.path(path), "content": "new"}));
        assert_has(&refusal, &["--read-only-dir"]);
    }
    let client = world.serve(&["--full-access", ".", "--read-only-dir", "kept/inner"]);
    client.refused("delete_directory", json!({"path": "kept", "recursive": true}));
    client.ok("write_file", json!({"path": "kept/b", "content": ""}));
    assert_eq!(world.found_in(&client.ok("search_files", json!({"path": "kept", "pattern": "a"}))), ["kept/inner/a"]);
}

#[test]
fn read_ignored_opens_what_is_named_and_keeps_it_out_of_walks() {
    let world = World::new(&[
        (".gitignore", "vendor/\n*.log\n"),
        ("vendor/lib/a.js", "text"),
        ("vendor/lib/b.log", "text"),
        ("vendor/.env", SECRET),
    ]);
    let client = world.serve(&["--read-ignored"]);
    assert_lacks(&client.ok("directory_tree", json!({"path": "."})), &["vendor"]);
    assert_has(&client.ok("regex_search_content", json!({"path": ".", "regex": "text"})), &["No matches"]);
    let found = world.found_in(&client.ok("search_files", json!({"path": "vendor", "pattern": "*"})));
    assert_eq!(found, ["vendor/lib", "vendor/lib/a.js", "vendor/lib/b.log"]);
    assert_eq!(client.ok("read_file", json!({"path": "vendor/lib/b.log"})), "text");
    client.refused("read_file", json!({"path": "vendor/.env"}));
}

#[test]
fn no_gitignore_leaves_the_other_rules_in_force() {
    let world =
        World::new(&[(".gitignore", "a\n"), (".git/info/exclude", "b\n"), ("AGENTS.md", &agents("ignore: [c]"))]);
    world.init_repository(".");
    ["a", "b", "c"].into_iter().for_each(|name| world.write(name, ""));
    let client = world.serve(&["--no-gitignore"]);
    let found = world.found_in(&client.ok("search_files", json!({"path": ".", "pattern": "*"})));
    assert_eq!(found, [".gitignore", "AGENTS.md", "a", "b"]);
}

#[cfg(unix)]
#[test]
fn without_following_links_info_move_and_delete_act_on_the_link() {
    let world = World::new(&[("a", "text")]);
    world.link("door", "a");
    assert_has(&world.serve(&[]).ok("get_file_info", json!({"path": "door"})), &["type: file", "size: 4"]);
    let client = world.serve(&["--full-access", "--no-follow-symlinks"]);
    assert_has(&client.refused("read_file", json!({"path": "door"})), &["--no-follow-symlinks"]);
    assert_has(&client.refused("write_file", json!({"path": "door", "content": ""})), &["--no-follow-symlinks"]);
    let info = client.ok("get_file_info", json!({"path": "door"}));
    assert_has(&info, &["link", "size: 1", "move, delete"]);
    assert_lacks(&info, &["read", "edit"]);
    client.ok("move_file", json!({"source": "door", "destination": "gate"}));
    client.ok("delete_file", json!({"path": "gate"}));
    assert_eq!(world.disk().into_keys().collect::<Vec<_>>(), [world.root.clone(), world.path("a")]);
}

#[test]
fn commands_exit_0_for_yes_and_1_for_no() {
    let world = World::new(&[("a", "text\n")]);
    assert_eq!(world.stdout(0, &["call", "read_file", r#"{"path": "a"}"#]), "text\n");
    assert_has(&world.stdout(1, &["call", "read_file", r#"{"path": "b"}"#]), &["does not exist"]);
    assert_has(&world.stdout(1, &["call", "delete_file", r#"{"path": "a"}"#]), &["--allow-delete"]);
    world.stdout(0, &["explain", "read", "a"]);
    world.stdout(1, &["explain", "edit", "a"]);
    assert_eq!(world.stdout(0, &[]), "");
}

#[test]
fn a_wrong_command_line_exits_2_and_says_what_is_wrong() {
    let world = World::new(&[]);
    for (arguments, problem) in [
        ("--allow-edits", "--allow-edit"),
        ("--tools read_fil", "`read_file`"),
        ("--disable-tools xlm", "xml"),
        ("--max-response-bytes 10", "1000"),
        ("--policy missing.cedar", "missing.cedar"),
        ("--audit-log missing/log", "audit log"),
        ("call read_fil {}", "`read_file`"),
        ("call read_file [", "JSON object"),
        ("explain write a", "edit"),
        ("explain read a --tool read_fil", "`read_file`"),
        ("--allow-edit explain edit a", "after the command"),
        ("completions dos", "bash"),
    ] {
        assert_has(&world.complaint(&arguments.split(' ').collect::<Vec<_>>()), &[problem]);
    }
    let run = Run::of(world.command(&["call", "get_permissions"]).env("ENABLE_READ_FILE", "flase"));
    assert_eq!(run.status, 2);
    assert_has(&run.stderr, &["ENABLE_READ_FILE"]);
}

#[test]
fn the_names_of_other_servers_fail_with_their_replacement() {
    let world = World::new(&[]);
    let cases: [(&[&str], &str); 7] = [
        (&["--allow-rename", "."], "--allow-move"),
        (&["call", "--allow-rename", "read_file"], "--allow-move"),
        (&["--cwd"], "--dir"),
        (&["--cwd=."], "--dir"),
        (&["call", "rename_file"], "`move_file`"),
        (&["--tools", "rename_file"], "`move_file`"),
        (&["call", "json_query"], "`regex_search_content`"),
    ];
    for (arguments, replacement) in cases {
        let run = world.run(arguments);
        assert!(run.status == 2 && run.stderr.contains(replacement), "{arguments:?}: {run:?}");
    }
}
