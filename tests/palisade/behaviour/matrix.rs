//! Every tool against every kind of rule. A new tool without a row fails here.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{agents, assert_has, assert_lacks};
use crate::client::Client;
use crate::world::{SECRET, World};

const PLAIN: &str = "plain";
/// A file that no row names, so a reply can only know it from the disk.
const UNNAMED: &str = "unnamed-c41d.xml";
const FLAGS: [&str; 4] = ["--allow-create", "--allow-edit", "--allow-move", "--allow-delete"];

#[derive(Clone, Copy)]
enum Does {
    /// Its reply holds this.
    Show(&'static str),
    /// The same, and a denial is reported inside a reply that succeeds.
    Report(&'static str),
    /// With this flag, it makes something elsewhere out of what it reads.
    Export(&'static str),
    /// With this flag, it changes the place.
    Change(&'static str),
    Nothing,
}

/// In the arguments, `@` stands for the place under test and `%` for a new name in an open one.
const ROWS: &[(&str, Does, &str)] = &[
    ("read_text_file", Does::Show("|<doc>plain</doc>"), r#"{"path": "@/doc.xml"}"#),
    ("read_file", Does::Show("<doc>plain</doc>"), r#"{"path": "@/doc.xml"}"#),
    ("read_multiple_files", Does::Report("<doc>plain</doc>"), r#"{"paths": ["@/doc.xml"]}"#),
    ("read_multiple_files", Does::Report("|<doc>plain</doc>"), r#"{"paths": ["@/doc.xml"], "for_edit": true}"#),
    ("read_media_file", Does::Show(""), r#"{"path": "@/doc.xml"}"#),
    ("list_directory", Does::Show(UNNAMED), r#"{"path": "@/sub"}"#),
    ("list_directory_with_sizes", Does::Show(UNNAMED), r#"{"path": "@/sub"}"#),
    ("directory_tree", Does::Show(UNNAMED), r#"{"path": "@/sub"}"#),
    ("search_files", Does::Show(UNNAMED), r#"{"path": "@/sub", "pattern": "*"}"#),
    ("find_files_by_extension", Does::Show(UNNAMED), r#"{"path": "@/sub", "extension": "xml"}"#),
    ("regex_search_content", Does::Show(UNNAMED), r#"{"path": "@/sub", "regex": "doc"}"#),
    ("regex_search_content", Does::Show(PLAIN), r#"{"path": "@/doc.xml", "regex": "doc"}"#),
    ("get_file_info", Does::Show("size: 17"), r#"{"path": "@/doc.xml"}"#),
    ("get_permissions", Does::Report("read: allow"), r#"{"path": "@/doc.xml"}"#),
    ("list_allowed_directories", Does::Nothing, "{}"),
    ("xml_to_json_string", Does::Show(PLAIN), r#"{"xmlPath": "@/doc.xml"}"#),
    ("xml_query", Does::Show(PLAIN), r#"{"path": "@/doc.xml", "query": "/doc"}"#),
    ("xml_structure", Does::Show(r#""rootElement":"doc""#), r#"{"path": "@/doc.xml"}"#),
    ("xml_to_json", Does::Export("--allow-create"), r#"{"xmlPath": "@/doc.xml", "jsonPath": "%"}"#),
    ("xml_to_json", Does::Change("--allow-create"), r#"{"xmlPath": "open/doc.xml", "jsonPath": "@/new"}"#),
    ("xml_to_json", Does::Change("--allow-edit"), r#"{"xmlPath": "open/doc.xml", "jsonPath": "@/doc.xml"}"#),
    ("copy_file", Does::Export("--allow-create"), r#"{"source": "@/doc.xml", "destination": "%"}"#),
    ("copy_file", Does::Export("--allow-create"), r#"{"source": "@/sub", "destination": "%"}"#),
    ("copy_file", Does::Change("--allow-create"), r#"{"source": "open/doc.xml", "destination": "@/new"}"#),
    ("write_text_file", Does::Change("--allow-create"), r#"{"path": "@/new", "content": "x"}"#),
    ("write_text_file", Does::Change("--allow-edit"), r#"{"path": "@/doc.xml", "content": "x"}"#),
    ("write_file", Does::Change("--allow-create"), r#"{"path": "@/new/deeper", "content": "x"}"#),
    ("write_file", Does::Change("--allow-edit"), r#"{"path": "@/doc.xml", "content": "x"}"#),
    ("create_file", Does::Change("--allow-create"), r#"{"path": "@/new", "content": "x"}"#),
    ("modify_file", Does::Change("--allow-edit"), r#"{"path": "@/doc.xml", "content": "x"}"#),
    (
        "edit_text_file",
        Does::Change("--allow-edit"),
        r#"{"path": "@/empty", "file_hash": "222325",
            "operations": [{"op_type": "insert_after", "anchor": "end", "content": "x"}]}"#,
    ),
    (
        "edit_file",
        Does::Change("--allow-edit"),
        r#"{"path": "@/doc.xml", "edits": [{"oldText": "<doc>", "newText": "<d>"}]}"#,
    ),
    ("replace_in_files", Does::Change("--allow-edit"), r#"{"path": "@/doc.xml", "regex": "doc", "replacement": "d"}"#),
    ("replace_in_files", Does::Change("--allow-edit"), r#"{"path": "@/sub", "regex": "doc", "replacement": "d"}"#),
    ("create_directory", Does::Change("--allow-create"), r#"{"path": "@/new"}"#),
    ("move_file", Does::Change("--allow-move"), r#"{"source": "@/doc.xml", "destination": "%"}"#),
    ("move_file", Does::Change("--allow-move"), r#"{"source": "@/sub", "destination": "%"}"#),
    ("move_file", Does::Change("--allow-move"), r#"{"source": "open/spare", "destination": "@/new"}"#),
    ("delete_file", Does::Change("--allow-delete"), r#"{"path": "@/doc.xml"}"#),
    ("delete_directory", Does::Change("--allow-delete"), r#"{"path": "@/sub", "recursive": true}"#),
];

/// The tools that reach a place through a change that was made there before its rule: change 1.
const PAST_ROWS: [(&str, &str); 4] =
    [("list_changes", "{}"), ("list_changes", r#"{"id": 1}"#), ("undo_change", "{}"), ("undo_change", r#"{"id": 1}"#)];

/// Edits a file in `stored` while no rule covers it, and then sets the rule up.
fn world_with_a_past(set_up: impl Fn(&World), stored: &str, text: &str) -> World {
    let world = world_with(|world| world.write(&format!("../past/{UNNAMED}"), text));
    let (past, stored) = (world.base.join("past"), world.path(stored));
    std::fs::create_dir_all(stored.parent().unwrap()).unwrap();
    std::fs::rename(past, &stored).unwrap();
    let path = stored.join(UNNAMED);
    // A built-in rule leaves no time before it, and so no change.
    world
        .serve(&["--full-access", world.base.to_str().unwrap()])
        .call("write_file", json!({"path": path, "content": ""}));
    set_up(&world);
    world
}

fn arguments(template: &str, place: &str, row: usize) -> Value {
    serde_json::from_str(&template.replace('@', place).replace('%', &format!("open/made-{row}"))).unwrap()
}

fn furnish(world: &World, place: &str, text: &str) {
    for name in ["doc.xml", &format!("sub/{UNNAMED}")] {
        world.write(&format!("{place}/{name}"), format!("<doc>{text}</doc>\n"));
    }
    world.write(&format!("{place}/empty"), "");
}

fn world_with(set_up: impl Fn(&World)) -> World {
    let world = World::new(&[("open/doc.xml", "<doc/>"), ("open/spare", "")]);
    set_up(&world);
    world
}

fn serve<'w>(world: &'w World, flags: &[&str]) -> Client<'w> {
    world.serve(&[&["--full-access", "--allow-rule-edits"], flags].concat())
}

#[track_caller]
fn assert_works(world: &World, client: &Client<'_>, row: usize, place: &str) {
    let ((tool, does, template), before) = (ROWS[row], world.disk());
    let reply = client.ok(tool, arguments(template, place, row));
    let changes = matches!(does, Does::Export(_) | Does::Change(_));
    assert_eq!(world.disk() != before, changes, "{tool} {template}: {reply}");
    if let Does::Show(text) | Does::Report(text) = does {
        assert_has(&reply, &[text]);
    }
}

/// The rows name `place`, and the files lie in `stored`. Every denial cites `rule`.
fn assert_hidden(set_up: impl Fn(&World), flags: &[&str], (place, stored): (&str, &str), rule: &str) {
    let (world, bare) = (world_with(&set_up), world_with(&set_up));
    furnish(&world, stored, SECRET);
    let (client, without_files) = (serve(&world, flags), serve(&bare, flags));
    for (row, (tool, does, template)) in ROWS.iter().enumerate() {
        let given = arguments(template, place, row);
        let denial = match does {
            Does::Nothing => continue,
            Does::Report(text) => {
                let reply = client.ok(tool, given.clone());
                assert_lacks(&reply, &[text]);
                reply
            }
            _ => client.refused(tool, given.clone()),
        };
        assert_has(&denial, &[rule, place]);
        assert_lacks(&denial, &[UNNAMED]);
        assert_eq!(denial, without_files.call(tool, given).text, "{tool} tells whether the path exists");
    }
    let with_past = world_with_a_past(&set_up, stored, SECRET);
    let (later, before) = (serve(&with_past, flags), with_past.disk());
    // A change is known by its real path, so a rule on the way through a link does not concern it.
    for (tool, given) in PAST_ROWS.into_iter().filter(|_| place == stored) {
        assert_lacks(&later.call(tool, given.parse().unwrap()).text, &[UNNAMED, SECRET]);
        assert!(with_past.disk() == before, "{tool} {given}");
    }
    let before = world.disk();
    for (tool, given) in [
        ("directory_tree", json!({"path": "."})),
        ("directory_tree", json!({"path": ".", "format": "json", "exclude_patterns": ["!**"]})),
        ("search_files", json!({"path": ".", "pattern": "*"})),
        ("find_files_by_extension", json!({"path": ".", "extension": "xml"})),
        ("regex_search_content", json!({"path": ".", "regex": "doc", "filePattern": "**/*.xml"})),
    ] {
        let reply = client.ok(tool, given);
        assert_has(&reply, &["doc.xml"]);
        assert_lacks(&reply, &[UNNAMED]);
    }
    assert_has(&client.ok("replace_in_files", json!({"path": ".", "regex": SECRET, "replacement": ""})), &["0 files"]);
    assert!(world.disk() == before);
}

fn assert_read_only(set_up: impl Fn(&World), flags: &[&str], (place, stored): (&str, &str), rule: &str) {
    if place == stored {
        serve(&world_with_a_past(&set_up, stored, PLAIN), flags).refused("undo_change", json!({}));
    }
    let world = world_with(set_up);
    furnish(&world, stored, PLAIN);
    let client = serve(&world, flags);
    for (row, (tool, does, template)) in ROWS.iter().enumerate() {
        match does {
            Does::Change(_) => {
                assert_has(&client.refused(tool, arguments(template, place, row)), &[rule, "Nothing was written"]);
            }
            _ => assert_works(&world, &client, row, place),
        }
    }
}

fn with_rules(frontmatter: &str) -> impl Fn(&World) {
    move |world| world.write("AGENTS.md", agents(frontmatter))
}

#[test]
fn every_tool_has_a_row() {
    let world = World::new(&[]);
    let listed: BTreeSet<String> = serve(&world, &[]).tools().iter().map(|tool| tool.name.to_string()).collect();
    let with_rows = ROWS.iter().map(|(tool, ..)| *tool).chain(PAST_ROWS.map(|(tool, _)| tool));
    assert_eq!(listed, with_rows.map(str::to_owned).collect());
}

#[test]
fn every_row_works_with_its_own_flag_alone() {
    for flag in FLAGS.map(Some).into_iter().chain([None]) {
        let world = world_with(|_| {});
        let client = world.serve(flag.as_slice());
        for (row, (_, does, _)) in ROWS.iter().enumerate() {
            if flag == if let Does::Export(needed) | Does::Change(needed) = does { Some(*needed) } else { None } {
                furnish(&world, &format!("place-{row}"), PLAIN);
                assert_works(&world, &client, row, &format!("place-{row}"));
            }
        }
    }
}

#[test]
fn a_missing_flag_is_named_whatever_the_others_permit() {
    let world = world_with(|world| furnish(world, "place", PLAIN));
    for missing in FLAGS {
        let client = world.serve(&FLAGS.into_iter().filter(|flag| *flag != missing).collect::<Vec<_>>());
        for (row, (tool, does, template)) in ROWS.iter().enumerate() {
            if matches!(does, Does::Export(needed) | Does::Change(needed) if *needed == missing) {
                assert_has(&client.refused(tool, arguments(template, "place", row)), &[missing]);
            }
        }
    }
}

#[test]
fn readonly_beats_every_flag_and_policy() {
    let world = world_with(|world| furnish(world, "place", PLAIN));
    world.write("../all.cedar", "permit (principal, action, resource);");
    let client = serve(&world, &["--readonly", "--policy", "../all.cedar"]);
    for (row, (tool, does, template)) in ROWS.iter().enumerate() {
        if matches!(does, Does::Export(_) | Does::Change(_)) {
            assert_has(&client.refused(tool, arguments(template, "place", row)), &["--readonly"]);
        }
    }
}

#[test]
fn forbidden_paths_are_hidden() {
    assert_hidden(with_rules("forbidden: [vault/**]"), &["--read-ignored"], ("vault", "vault"), "AGENTS.md:2");
}

#[test]
fn ignored_paths_are_hidden() {
    assert_hidden(with_rules("ignore: [vault]"), &[], ("vault", "vault"), "AGENTS.md:2");
}

#[test]
fn what_git_ignores_is_hidden() {
    assert_hidden(|world| world.write(".gitignore", "vault/\n"), &[], ("vault", "vault"), ".gitignore:1");
}

#[test]
fn well_known_secrets_are_hidden() {
    assert_hidden(|_| {}, &[], (".ssh", ".ssh"), "built-in");
}

#[test]
fn what_a_policy_forbids_is_hidden() {
    let policy = r#"forbid (principal, action, resource in Directory::"vault");"#;
    assert_hidden(|world| world.write(".palisade/policies/a.cedar", policy), &[], ("vault", "vault"), "a.cedar:1");
}

#[test]
fn all_under_a_broken_rule_file_is_hidden() {
    let set_up = |world: &World| world.write("vault/AGENTS.md", agents("forbiden: [x]"));
    assert_hidden(set_up, &[], ("vault", "vault"), "vault/AGENTS.md:2");
}

#[test]
fn paths_outside_the_root_are_hidden() {
    assert_hidden(|_| {}, &[], ("../app-2", "../app-2"), "outside");
}

#[test]
fn read_only_paths_are_shown_and_never_changed() {
    assert_read_only(with_rules("read_only: [kept/**]"), &[], ("kept", "kept"), "AGENTS.md:2");
}

#[test]
fn a_read_only_directory_is_shown_and_never_changed() {
    assert_read_only(|_| {}, &["--read-only-dir", "../kept"], ("../kept", "../kept"), "--read-only-dir");
}

#[test]
fn ignored_paths_that_may_be_read_by_name_are_never_changed() {
    assert_read_only(with_rules("ignore: [kept/**]"), &["--read-ignored"], ("kept", "kept"), "AGENTS.md:2");
}

#[cfg(unix)]
mod through_a_link {
    use super::*;

    fn door_to(target: &str, frontmatter: &str) -> impl Fn(&World) {
        move |world| {
            world.write("AGENTS.md", agents(frontmatter));
            world.link("door", target);
        }
    }

    #[test]
    fn every_row_works() {
        let world = world_with(|_| {});
        let client = serve(&world, &[]);
        for row in 0..ROWS.len() {
            furnish(&world, &format!("place-{row}"), PLAIN);
            world.link(&format!("door-{row}"), format!("place-{row}"));
            assert_works(&world, &client, row, &format!("door-{row}"));
        }
    }

    #[test]
    fn forbidden_paths_are_hidden() {
        assert_hidden(door_to("vault", "forbidden: [vault/**]"), &[], ("door", "vault"), "AGENTS.md:2");
    }

    #[test]
    fn ignored_paths_are_hidden() {
        assert_hidden(door_to("vault", "ignore: [vault/**]"), &[], ("door", "vault"), "AGENTS.md:2");
    }

    #[test]
    fn paths_outside_the_root_are_hidden() {
        assert_hidden(door_to("../beside", ""), &[], ("door", "../beside"), "outside");
    }

    #[test]
    fn nothing_is_reached_when_links_are_not_followed() {
        let set_up = |world: &World| {
            door_to("../beside", "")(world);
            world.write("../beside/mark", "");
        };
        let flags = ["--no-follow-symlinks", ".", "../beside"];
        assert_hidden(set_up, &flags, ("door", "../beside"), "--no-follow-symlinks");
    }

    #[test]
    fn read_only_paths_are_never_changed() {
        assert_read_only(door_to("kept", "read_only: [kept/**]"), &[], ("door", "kept"), "AGENTS.md:2");
    }

    #[test]
    fn a_rule_on_the_spelled_path_holds_too() {
        assert_read_only(door_to("kept", "read_only: [door/**]"), &[], ("door", "kept"), "AGENTS.md:2");
    }
}
