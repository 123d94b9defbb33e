//! Trees that a walk must survive, and names that must not forge a line.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use serde_json::{Value, json};

use super::races::meanwhile;
use super::wire::{Channel, Wire, after_shell};
use crate::random::repeats;
use crate::world::{SECRET, World, disk_below};

const NOBODY: u32 = 65_534;

pub fn make_fifo(path: &Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Each finds a file `found.txt` that holds `needle`.
fn walks() -> [(&'static str, Value); 5] {
    [
        ("directory_tree", json!({"path": "."})),
        ("search_files", json!({"path": ".", "pattern": "*.txt"})),
        ("find_files_by_extension", json!({"path": ".", "extension": "txt"})),
        ("regex_search_content", json!({"path": ".", "regex": "needle"})),
        ("replace_in_files", json!({"path": ".", "regex": "needle", "replacement": "pin", "dryRun": true})),
    ]
}

fn opening(path: &str) -> [(&'static str, Value); 8] {
    [
        ("read_file", json!({"path": path})),
        ("read_text_file", json!({"path": path})),
        ("read_media_file", json!({"path": path})),
        ("regex_search_content", json!({"path": path, "regex": "x"})),
        ("xml_structure", json!({"path": path})),
        ("write_file", json!({"path": path, "content": "x"})),
        ("edit_file", json!({"path": path, "edits": [{"oldText": "x", "newText": "y"}]})),
        ("copy_file", json!({"source": path, "destination": "copied"})),
    ]
}

#[test]
fn link_loops_are_shown_refused_and_removable() {
    let world = World::new(&[("dir/found.txt", "needle\n")]);
    for (link, target) in [("self", "self"), ("ping", "pong"), ("pong", "ping"), ("dir/up", ".."), ("dir/here", ".")] {
        symlink(target, world.path(link)).unwrap();
    }
    let mut wire = Wire::full_access(&world);
    for (tool, arguments) in walks() {
        let text = wire.ok(tool, arguments);
        assert!(text.contains("found.txt") && !text.contains("up/") && !text.contains("here/"), "{text}");
    }
    for (tool, arguments) in ["self", "ping/below"].into_iter().flat_map(opening) {
        wire.fails(tool, arguments, "loop");
    }
    wire.ok("copy_file", json!({"source": "dir", "destination": "copied"}));
    wire.ok("delete_directory", json!({"path": "copied", "recursive": true}));
    wire.ok("delete_file", json!({"path": "self"}));
    assert_eq!(world.read("dir/found.txt"), "needle\n");
}

#[test]
fn fifos_and_sockets_are_listed_and_refused() {
    let world = World::new(&[("found.txt", "needle\n")]);
    make_fifo(&world.path("fifo"));
    let _socket = std::os::unix::net::UnixListener::bind(world.path("socket")).unwrap();
    let (mut wire, before) = (Wire::full_access(&world), world.disk());
    let listing = wire.ok("list_directory", json!({"path": "."}));
    assert!(listing.contains("fifo") && listing.contains("socket"), "{listing}");
    walks().into_iter().for_each(|(tool, arguments)| assert!(wire.ok(tool, arguments).contains("found.txt")));
    for (tool, arguments) in ["fifo", "socket"].into_iter().flat_map(opening) {
        assert!(wire.call(tool, arguments).failed, "{tool}");
    }
    assert_eq!(world.disk(), before);
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_is_never_opened_not_even_through_a_link_or_as_a_rule_file() {
    use rustix::fs::inotify;
    let world = World::new(&[("rules/a.txt", "")]);
    let watcher = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    for fifo in ["fifo", "rules/AGENTS.md", "rules/.gitignore"].map(|name| world.path(name)) {
        make_fifo(&fifo);
        inotify::add_watch(&watcher, &fifo, inotify::WatchFlags::OPEN).unwrap();
    }
    symlink("fifo", world.path("link")).unwrap();
    let mut wire = Wire::full_access(&world);
    let more = [
        ("move_file", json!({"source": "link", "destination": "moved"})),
        ("delete_file", json!({"path": "moved"})),
        ("move_file", json!({"source": "fifo", "destination": "moved"})),
    ];
    let mut opened_by = Vec::new();
    for (tool, arguments) in ["fifo", "link"].into_iter().flat_map(opening).chain(walks()).chain(more) {
        wire.call(tool, arguments.clone());
        opened_by.extend(rustix::io::read(&watcher, &mut [0; 4096]).ok().map(|_| format!("{tool} {arguments}")));
    }
    assert!(opened_by.is_empty(), "{opened_by:#?}");
}

#[test]
fn a_walk_says_what_it_could_not_read() {
    let world = World::new(&[("found.txt", "needle\n"), ("dir/shut/a.txt", SECRET), ("dir/unreadable.txt", SECRET)]);
    let mut wire = Wire::unprivileged(&world);
    ["dir/shut", "dir/unreadable.txt"].iter().for_each(|name| set_mode(&world.path(name), 0));
    for (tool, arguments) in walks() {
        let text = wire.ok(tool, arguments);
        assert!(text.contains("found.txt") && text.contains("Skipped") && text.contains("dir/shut"), "{text}");
        assert!(!reads_content(tool) || text.contains("dir/unreadable.txt"), "{text}");
    }
    wire.fails("read_file", json!({"path": "dir/unreadable.txt"}), "permission");
    wire.fails("delete_directory", json!({"path": "dir", "recursive": true}), "Nothing was written");
    set_mode(&world.path("dir/shut"), 0o755);
    assert_eq!(world.read("dir/shut/a.txt"), SECRET);
}

fn reads_content(tool: &str) -> bool {
    matches!(tool, "regex_search_content" | "replace_in_files")
}

#[test]
fn a_copy_leaves_out_what_the_system_will_not_let_it_read() {
    let world = World::new(&[("dir/a.txt", "a"), ("dir/shut/b.txt", "b"), ("dir/unreadable.txt", "c")]);
    let mut wire = Wire::unprivileged(&world);
    ["dir/shut", "dir/unreadable.txt"].iter().for_each(|name| set_mode(&world.path(name), 0));
    let reply = wire.call("copy_file", json!({"source": "dir", "destination": "copied"}));
    set_mode(&world.path("dir/shut"), 0o755);
    assert!(!reply.failed && reply.text.contains("Left out 2"), "{reply:?}");
    assert_eq!(disk_below(&world.path("copied")).len(), 1);
}

#[test]
fn a_rule_file_that_cannot_be_read_denies_its_folder() {
    for name in ["AGENTS.md", ".gitignore"] {
        let world = World::new(&[(&format!("dir/{name}"), "prose\n"), ("dir/key.txt", SECRET)]);
        let mut wire = Wire::unprivileged(&world);
        set_mode(&world.path("dir").join(name), 0);
        wire.fails("read_file", json!({"path": "dir/key.txt"}), name);
        wire.ok("regex_search_content", json!({"path": ".", "regex": "hush"}));
    }
}

#[test]
fn a_directory_without_write_permission_changes_nothing() {
    let world = World::new(&[("a.txt", "old\n"), ("shut/b.txt", "old\n")]);
    let (mut wire, before) = (Wire::unprivileged(&world), disk_below(&world.root));
    set_mode(&world.path("shut"), 0o555);
    for (tool, arguments) in [
        ("write_file", json!({"path": "shut/b.txt", "content": "new"})),
        ("replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"})),
        ("move_file", json!({"source": "shut/b.txt", "destination": "new/deep/b.txt"})),
        ("delete_directory", json!({"path": "shut", "recursive": true})),
    ] {
        wire.fails(tool, arguments, "permission");
        assert_eq!(disk_below(&world.root), before, "{tool}");
    }
    set_mode(&world.path("shut"), 0o755);
}

#[test]
fn a_replacement_keeps_mode_and_attributes_and_breaks_hard_links() {
    let world = World::new(&[("a.txt", "old\n")]);
    let file = world.path("a.txt");
    ["b.txt", "../outside.txt"].iter().for_each(|name| fs::hard_link(&file, world.path(name)).unwrap());
    xattr::set(&file, "user.note", b"kept").unwrap();
    set_mode(&file, 0o4750);
    let facts = |path: &Path| {
        let metadata = path.metadata().unwrap();
        (metadata.mode(), metadata.uid(), metadata.gid(), xattr::get(path, "user.note").ok().flatten())
    };
    let before = facts(&file);
    Wire::full_access(&world).ok("replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"}));
    assert_eq!(["a.txt", "b.txt", "../outside.txt"].map(|name| world.read(name)), ["new\n", "new\n", "old\n"]);
    assert_eq!((facts(&file), facts(&world.path("b.txt"))), (before.clone(), before));
}

#[test]
#[cfg_attr(not(runs_as_root), ignore = "only root can give a file to another user")]
fn a_replacement_keeps_another_owner() {
    let world = World::new(&[("a.txt", "old\n")]);
    lchown(world.path("a.txt"), Some(NOBODY), Some(NOBODY)).unwrap();
    set_mode(&world.path("a.txt"), 0o4750);
    Wire::full_access(&world).ok("replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"}));
    let metadata = world.path("a.txt").metadata().unwrap();
    assert_eq!(world.read("a.txt"), "new\n");
    assert_eq!((metadata.uid(), metadata.gid(), metadata.mode() & 0o7777), (NOBODY, NOBODY, 0o4750));
}

#[test]
fn entries_that_vanish_during_a_walk_do_not_fail_it() {
    let world = World::new(&[("found.txt", "needle\n")]);
    let mut wire = Wire::full_access(&world);
    let churn = || {
        (0..12).for_each(|file| world.write(&format!("churn/{}/{file}.txt", file % 3), "needle\n"));
        fs::remove_dir_all(world.path("churn")).unwrap();
    };
    meanwhile(churn, || {
        let sizes = ("list_directory_with_sizes", json!({"path": "."}));
        let reading: Vec<_> =
            walks().into_iter().filter(|(tool, _)| *tool != "replace_in_files").chain([sizes]).collect();
        for (tool, arguments) in reading.into_iter().cycle().take(repeats(100, 5000)) {
            assert!(wire.ok(tool, arguments).contains("found.txt"), "{tool}");
        }
    });
}

/// Built by handle, since the path is longer than the system takes.
fn nest(world: &World, levels: usize) -> String {
    palisade::sandbox::platform::prepare_for_limits();
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let mut dir = rustix::fs::open(&world.root, flags, Mode::empty()).unwrap();
    let below = "d".repeat((5000 / levels).min(20));
    let names: Vec<&str> = std::iter::once("level").chain(std::iter::repeat(&*below)).take(levels).collect();
    for name in &names {
        rustix::fs::mkdirat(&dir, *name, Mode::RWXU).unwrap();
        dir = rustix::fs::openat(&dir, *name, flags, Mode::empty()).unwrap();
    }
    for (name, content) in [("found.txt", "needle\n"), ("key.txt", SECRET), (".gitignore", "key.txt\n")] {
        let file = rustix::fs::openat(&dir, name, OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC, Mode::RWXU);
        rustix::io::write(file.unwrap(), content.as_bytes()).unwrap();
    }
    names.join("/") + "/"
}

#[test]
fn a_very_deep_tree_is_walked_edited_copied_and_deleted() {
    let world = World::new(&[]);
    let bottom = nest(&world, repeats(250, 1000));
    let mut wire = Wire::full_access(&world);
    for (tool, arguments) in walks() {
        let text = wire.ok(tool, arguments);
        assert!(text.contains(if tool == "directory_tree" { "collapsed" } else { "found.txt" }), "{tool}: {text:.300}");
    }
    wire.fails("read_file", json!({"path": format!("{bottom}key.txt")}), "ignored");
    wire.ok("write_file", json!({"path": format!("{bottom}found.txt"), "content": "changed"}));
    wire.ok("copy_file", json!({"source": "level", "destination": "copy/level"}));
    wire.ok("move_file", json!({"source": "copy", "destination": "moved"}));
    assert_eq!(wire.ok("read_file", json!({"path": format!("moved/{bottom}found.txt")})), "changed");
    wire.ok("delete_directory", json!({"path": "moved", "recursive": true}));
}

#[test]
fn running_out_of_file_descriptors_is_reported_and_lifts_no_rule() {
    let mut outcomes = Vec::new();
    for levels in (2..36).step_by(repeats(3, 1)) {
        let world = World::new(&[("top.txt", "")]);
        let bottom = nest(&world, levels);
        let mut wire = Wire::start(after_shell("ulimit -n 36", &world.command(&[])), Channel::Pipes);
        let reply = wire.call("regex_search_content", json!({"path": ".", "regex": "needle|hush"}));
        assert!(reply.failed || reply.text.contains("|needle") || reply.text.contains("Skipped"), "{reply:?}");
        assert!(wire.call("read_file", json!({"path": format!("{bottom}key.txt")})).failed);
        outcomes.push(reply.text.contains("|needle"));
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false), "the limit was not crossed: {outcomes:?}");
}

#[test]
fn no_name_can_forge_a_line_or_steer_a_terminal() {
    let world = World::new(&[]);
    let names: [&[u8]; 6] =
        [b"a\nFORGED", b"b\rFORGED", b"c\x1b[2JFORGED", b"d\xe2\x80\xa8FORGED", b"e\xc2\x85FORGED", b"f\xff\nFORGED"];
    let mut calls = walks().to_vec();
    for name in names.map(OsStr::from_bytes) {
        let (dir, file) = (world.root.join(name), world.root.join(name).join(name).with_extension("txt"));
        // Some filesystems take only UTF-8.
        if fs::create_dir(&dir).is_err() && name.to_str().is_none() {
            continue;
        }
        fs::write(&file, "needle\n").unwrap();
        fs::create_dir(dir.join("broken")).unwrap();
        fs::write(dir.join("broken/AGENTS.md"), "---\nforbiden: [x]\n---\n").unwrap();
        symlink(name, dir.join("link")).unwrap();
        let spelled = |path: &Path| match path.to_str() {
            Some(text) => text.to_owned(),
            None => {
                let bytes = &path.as_os_str().as_bytes()[1..];
                format!("file:///{}", percent_encoding::percent_encode(bytes, percent_encoding::NON_ALPHANUMERIC))
            }
        };
        let (dir, file) = (spelled(&dir), spelled(&file));
        calls.extend([
            ("list_directory_with_sizes", json!({"path": dir})),
            ("get_file_info", json!({"path": format!("{dir}/link")})),
            ("get_permissions", json!({"path": format!("{dir}/broken/x")})),
            ("read_multiple_files", json!({"paths": [file, dir, format!("{dir}/broken/x")]})),
            ("edit_file", json!({"path": file, "edits": [{"oldText": "needle", "newText": "needles"}]})),
            ("move_file", json!({"source": file, "destination": format!("{file}.txt")})),
        ]);
    }
    calls.push(("replace_in_files", json!({"path": ".", "regex": "needle", "replacement": "pin"})));
    let mut wire = Wire::full_access(&world);
    for (tool, arguments) in calls {
        let text = wire.ok(tool, arguments);
        assert!(text.contains("FORGED") && !text.contains("\nFORGED"), "{tool}: {text}");
        assert!(!text.contains(['\r', '\x1b', '\u{85}', '\u{2028}']), "{tool}: {text:?}");
    }
}

#[test]
fn a_class_that_only_resembles_a_posix_one_breaks_no_gitignore() {
    for pattern in ["a[[/:pha:]", r"a[\[:pha:]"] {
        let world = World::new(&[(".gitignore", pattern), ("ab", "open"), ("ap", SECRET)]);
        let mut wire = Wire::full_access(&world);
        assert_eq!(wire.ok("read_file", json!({"path": "ab"})), "open");
        wire.fails("read_file", json!({"path": "ap"}), "ignored");
    }
}
