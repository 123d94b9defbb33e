//! Every tool works with few descriptors, and with memory in proportion to its job, on wide and on deep trees.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;

use rustix::fs::{Mode, OFlags, mkdirat, openat};
use serde_json::json;

use super::wire::{Channel, Wire, after_shell};
use crate::calls::{Call, copy, delete, delete_tree, edit, moving, read, replace, write};
use crate::random::repeats;
use crate::world::World;

fn with_few_descriptors(world: &World) -> Wire {
    Wire::start(after_shell("ulimit -n 256", &world.command(&["--full-access"])), Channel::Pipes)
}

/// Calls that go through all of `tree`, each with a text that its reply must hold.
fn walks(tree: &str, found: &str) -> Vec<(Call, String)> {
    vec![
        (("regex_search_content", json!({"path": tree, "regex": "needle"})), "|<a>needle".into()),
        (("search_files", json!({"path": tree, "pattern": "**/a.xml", "maxResults": 1})), found.into()),
        (("find_files_by_extension", json!({"path": tree, "extension": "xml", "maxResults": 1})), found.into()),
        (("directory_tree", json!({"path": tree, "excludePatterns": ["*.o"]})), tree.into()),
    ]
}

/// A call of each tool that is not in `walks`. `folder` is in `tree`, and holds `a.xml`.
fn other_calls(tree: &str, folder: &str) -> Vec<Call> {
    let path = |name: &str| format!("{folder}/{name}");
    let (xml, copied, moved) = (path("a.xml"), format!("{tree}-copy"), format!("{tree}-moved"));
    let hash = palisade::text::file_hash(b"one\n").to_string();
    let insertion = json!([{"op_type": "insert_after", "anchor": "end", "content": "two"}]);
    let on_xml =
        ["read_text_file", "read_media_file", "get_file_info", "get_permissions", "xml_query", "xml_structure"];
    let mut calls: Vec<Call> = on_xml.map(|tool| (tool, json!({"path": xml}))).into();
    calls.extend([
        read(&xml),
        ("read_multiple_files", json!({"paths": [xml, xml]})),
        ("list_directory", json!({"path": folder})),
        ("list_directory_with_sizes", json!({"path": tree})),
        ("list_allowed_directories", json!({})),
        ("xml_to_json_string", json!({"xmlPath": xml})),
        ("xml_to_json", json!({"xmlPath": xml, "jsonPath": path("a.json")})),
        ("create_directory", json!({"path": path("new")})),
        ("create_file", json!({"path": path("b"), "content": ""})),
        ("modify_file", json!({"path": path("b"), "content": ""})),
        write(&path("b"), ""),
        ("write_text_file", json!({"path": path("b"), "content": "one\n"})),
        ("edit_text_file", json!({"path": path("b"), "file_hash": hash, "operations": insertion})),
        edit(&path("b"), "two", "three"),
        delete(&path("b")),
        replace(tree, "<a>", "<a>"),
        replace(tree, "</a>", "!</a>"),
        copy(tree, &copied),
        moving(&copied, &moved),
        delete_tree(&moved),
        ("list_changes", json!({"path": folder})),
    ]);
    calls
}

#[track_caller]
fn assert_whole(tool: &str, reply: &crate::client::Reply) {
    let is_whole =
        !reply.failed && !["Skipped", "Left out", "Partial", "Error"].iter().any(|it| reply.text.contains(it));
    assert!(is_whole, "{tool}: {:.600}", reply.text);
}

fn call_every_tool(wire: &mut Wire, tree: &str, folder: &str, found: &str) {
    let mut called = BTreeSet::new();
    let others = other_calls(tree, folder).into_iter().map(|call| (call, String::new()));
    let undo = (("undo_change", json!({})), "restored".to_owned());
    for ((tool, arguments), expected) in walks(tree, found).into_iter().chain(others).chain([undo]) {
        let reply = wire.call(tool, arguments);
        assert_whole(tool, &reply);
        assert!(reply.text.contains(&expected), "{tool}: {:.600}", reply.text);
        called.insert(tool);
    }
    assert_eq!(called, palisade::tools::TOOLS.iter().map(|tool| tool.name).collect(), "a tool is not called");
}

/// Nests `levels` folders of one `name` in `tree`, and puts `a.xml` in the last. Gives that folder.
fn nest(world: &World, tree: &str, name: &str, levels: usize) -> String {
    let mut folder = File::open(&world.root).unwrap();
    let names = || std::iter::once(tree).chain(std::iter::repeat_n(name, levels));
    for name in names() {
        mkdirat(&folder, name, Mode::RWXU).unwrap();
        folder = openat(&folder, name, OFlags::DIRECTORY, Mode::empty()).unwrap().into();
    }
    let file = openat(&folder, "a.xml", OFlags::CREATE | OFlags::WRONLY, Mode::RUSR | Mode::WUSR).unwrap();
    File::from(file).write_all(b"<a>needle</a>").unwrap();
    names().collect::<Vec<_>>().join("/")
}

#[test]
fn on_thousands_of_folders() {
    let world = World::new(&[]);
    (0..repeats(2000, 5000)).for_each(|number| world.write(&format!("wide/{number}/a.xml"), "<a>needle</a>"));
    let mut wire = with_few_descriptors(&world);
    call_every_tool(&mut wire, "wide", "wide/7", "a.xml");
    let paths: Vec<String> = (0..500).map(|number| format!("wide/{number}/a.xml")).collect();
    let reply = wire.ok("read_multiple_files", json!({"paths": paths}));
    assert_eq!(reply.matches("needle!").count(), 500);
}

#[test]
fn on_a_deep_tree() {
    let world = World::new(&[]);
    let bottom = nest(&world, "deep", "d", repeats(300, 1900));
    call_every_tool(&mut with_few_descriptors(&world), "deep", &bottom, "a.xml");
}

#[test]
fn with_many_calls_in_flight() {
    let world = World::new(&[]);
    let mut calls = Vec::new();
    for tree in (0..32).map(|number| format!("tree{number}")) {
        let bottom = nest(&world, &tree, "d", 60);
        let own = walks(&tree, "").into_iter().map(|(call, _)| call).chain(other_calls(&tree, &bottom));
        calls.extend(own.enumerate());
    }
    // Each tree's calls keep their order, and the trees take turns.
    calls.sort_by_key(|(position, _)| *position);
    let calls: Vec<Call> = calls.into_iter().map(|(_, call)| call).collect();
    let mut wire = with_few_descriptors(&world);
    for batch in calls.chunks(32) {
        batch.iter().zip(wire.call_together(batch)).for_each(|((tool, _), reply)| assert_whole(tool, &reply));
    }
}

#[test]
fn a_walk_does_not_keep_the_path_of_each_level() {
    let (world, levels) = (World::new(&[]), repeats(800, 1900));
    let bottom = nest(&world, "deep", &"n".repeat(250), levels);
    let mut wire = with_few_descriptors(&world);
    wire.ok("list_directory", json!({"path": "."}));
    let at_start = wire.status("VmHWM");
    assert!(wire.ok("search_files", json!({"pattern": "n"})).contains("nnn"));
    // Keeping the path of each level, even once, would take all of this.
    let (grown, all_paths) = (wire.status("VmHWM") - at_start, levels * bottom.len() / 2 / 1024);
    assert!(grown < all_paths, "the server grew by {grown} KiB, and the paths have {all_paths} KiB");
}

#[test]
fn a_folder_that_has_just_changed_is_still_entered_by_its_handle() {
    let world = World::new(&[]);
    // No system call takes a path this long.
    let bottom = nest(&world, "deep", &"n".repeat(250), 30);
    let step = |folder: File, name| File::from(openat(&folder, name, OFlags::DIRECTORY, Mode::empty()).unwrap());
    let changing = bottom.split('/').take(25).fold(File::open(&world.root).unwrap(), step);
    let mut wire = Wire::full_access(&world);
    std::thread::scope(|scope| {
        let search = scope.spawn(|| wire.call("regex_search_content", json!({"regex": "needle"})));
        while !search.is_finished() {
            rustix::fs::fchmod(&changing, Mode::RWXU).unwrap();
        }
        assert_whole("regex_search_content", &search.join().unwrap());
    });
}

#[test]
fn on_a_deep_tree_with_long_names() {
    let (world, levels) = (World::new(&[("deep/a.xml", "<a>needle</a>")]), repeats(400, 650));
    let bottom = nest(&world, "deep/below", &"n".repeat(250), levels);
    let mut wire = with_few_descriptors(&world);
    // The path of the bottom is too long for a call to name.
    call_every_tool(&mut wire, "deep", "deep", "a.xml");
    // Each thread that went to the bottom keeps its stack, which is in proportion to the depth. An undo holds the
    // paths of its change, which the journal limits.
    let (peak, all_paths) = (wire.status("VmHWM") / 1024, (levels * bottom.len() / 2) >> 20);
    assert!(peak < 64 + levels / 8 + 5 * all_paths, "the server took {peak} MiB");
}
