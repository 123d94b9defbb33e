//! Killed at any moment, the server leaves every file wholly old or wholly new.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::wire::{Channel, Wire, after_shell, tool_call};
use crate::random::{Random, repeats};
use crate::world::{SECRET, World, disk_below};

pub const TEMPORARY: &str = ".palisade-tmp-";

type Disk = BTreeMap<PathBuf, Vec<u8>>;

/// What is below `dir` by relative path, without the leftovers of unfinished writes.
pub fn finished_entries(dir: &Path) -> Disk {
    let relative = disk_below(dir).into_iter().map(|(path, bytes)| (path.strip_prefix(dir).unwrap().into(), bytes));
    relative.filter(|(path, _): &(PathBuf, _)| !path.to_string_lossy().contains(TEMPORARY)).collect()
}

/// Whether a server has logged temporary files or steps that are not done with.
fn is_in_a_change(world: &World) -> bool {
    let logs = std::fs::read_dir(world.home.join(".local/state/palisade/journal/running")).unwrap();
    logs.flatten().any(|log| log.metadata().is_ok_and(|log| log.len() > 0))
}

/// Kills the server somewhere in a call, many times, and at least twice in the middle of its change. `reset` makes the
/// files below `dir` anew. `check` gets the disk before the call, after the same call when it is left alone, and after
/// the kill. Once the next server has started, the disk must be wholly the first or the second.
pub fn kill_during(
    (tool, arguments): (&str, Value),
    (world, dir): (&World, &Path),
    (reset, start): (impl Fn(), impl Fn() -> Wire),
    check: impl Fn(&Disk, &Disk, &Disk),
) {
    reset();
    let (mut wire, old) = (start(), finished_entries(dir));
    wire.ok("list_directory", json!({"path": "."}));
    let started = Instant::now();
    wire.ok(tool, arguments.clone());
    let (span, new) = (started.elapsed(), finished_entries(dir));
    assert!(old != new);
    let (mut random, mut kills, mut midway) = (Random::new(tool.len()), 0, 0);
    while kills < repeats(6, 100) || midway < 2 {
        assert!(kills < 300, "{tool}: of {kills} kills, {midway} landed in the middle of the change");
        reset();
        wire.ok("list_directory", json!({"path": "."}));
        wire.send(&tool_call(1, tool, arguments.clone()));
        // The change itself may be a small part of the call, so every other kill waits for its first sign.
        let sent = Instant::now();
        while kills % 2 == 1 && !is_in_a_change(world) && sent.elapsed() < 4 * span {}
        let latest = if kills % 2 == 1 { span / 4 } else { span };
        std::thread::sleep(if kills % 4 == 1 {
            Duration::ZERO
        } else {
            latest.mul_f64(random.below(1000) as f64 / 1000.0)
        });
        drop(wire);
        check(&old, &new, &finished_entries(dir));
        (kills, midway) = (kills + 1, midway + usize::from(is_in_a_change(world)));
        wire = start();
        let recovered = finished_entries(dir);
        all_or_nothing(&old, &new, &recovered);
        assert_eq!(disk_below(dir).len(), recovered.len(), "{tool}: temporary files are left");
    }
}

fn kill_in_tree(tool: &str, arguments: Value, check: impl Fn(&Disk, &Disk, &Disk)) {
    let world = World::new(&[]);
    let reset = || {
        for entry in std::fs::read_dir(&world.root).unwrap().map(|entry| entry.unwrap().path()) {
            std::fs::remove_file(&entry).or_else(|_| std::fs::remove_dir_all(&entry)).unwrap();
        }
        world.write("big.txt", format!("first\n{}", "old line of text\n".repeat(30_000)));
        world.write("big.xml", format!("<r>{}</r>", "<a>text</a>".repeat(5000)));
        (0..20).for_each(|file| world.write(&format!("tree/{}/{file}.txt", file % 4), "old line\n".repeat(200)));
    };
    kill_during((tool, arguments), (&world, &world.root), (reset, || Wire::full_access(&world)), check);
}

fn all_or_nothing(old: &Disk, new: &Disk, now: &Disk) {
    assert!(now == old || now == new, "neither old nor new: {:?}", now.keys());
}

#[test]
fn a_killed_write_leaves_the_old_file_or_the_new() {
    kill_in_tree("write_file", json!({"path": "big.txt", "content": "new line\n".repeat(30_000)}), all_or_nothing);
}

#[test]
fn a_killed_edit_leaves_the_old_file_or_the_new() {
    let edits = json!([{"oldText": "first", "newText": "the very first"}]);
    kill_in_tree("edit_file", json!({"path": "big.txt", "edits": edits}), all_or_nothing);
}

#[test]
fn a_killed_conversion_leaves_no_file_or_a_whole_one() {
    kill_in_tree("xml_to_json", json!({"xmlPath": "big.xml", "jsonPath": "big.json"}), all_or_nothing);
}

#[test]
fn a_killed_move_leaves_the_tree_in_one_place() {
    // One rename is too brief to aim at, so the move also makes many parents.
    let arguments = json!({"source": "tree", "destination": format!("{}moved", "p/".repeat(60))});
    kill_in_tree("move_file", arguments, |old, new, now| {
        let files = |disk: &Disk| disk.clone().into_iter().filter(|(_, bytes)| !bytes.is_empty()).collect();
        all_or_nothing(&files(old), &files(new), &files(now));
    });
}

#[test]
fn a_killed_copy_leaves_no_tree_or_a_whole_one() {
    kill_in_tree("copy_file", json!({"source": "tree", "destination": "copied"}), all_or_nothing);
}

#[test]
fn a_killed_delete_leaves_no_tree_or_a_whole_one() {
    kill_in_tree("delete_directory", json!({"path": "tree", "recursive": true}), all_or_nothing);
}

#[test]
fn a_killed_replacement_leaves_each_file_old_or_new() {
    kill_in_tree(
        "replace_in_files",
        json!({"path": "tree", "regex": "old", "replacement": "newer"}),
        |old, new, now| {
            assert!(now.keys().eq(old.keys()));
            now.iter()
                .for_each(|(path, bytes)| assert!(*bytes == old[path] || *bytes == new[path], "{path:?} is torn"));
        },
    );
}

#[test]
fn a_write_past_the_limit_on_file_size_fails_and_the_server_goes_on() {
    let world = World::new(&[("a.txt", "old\n")]);
    let before = world.disk();
    let mut wire = Wire::start(after_shell("ulimit -f 8", &world.command(&["--full-access"])), Channel::Pipes);
    wire.fails("write_file", json!({"path": "a.txt", "content": "x".repeat(100_000)}), "too large");
    assert_eq!(world.disk(), before);
    wire.ok("write_file", json!({"path": "a.txt", "content": "new\n"}));
}

#[test]
fn what_a_crash_without_a_journal_leaves_behind_never_shows_and_is_in_nobodys_way() {
    let world = World::new(&[("dir/a.txt", "old\n")]);
    let leftovers = ["1", "2", "2/big.txt"].map(|name| format!("dir/{TEMPORARY}{name}"));
    [&leftovers[0], &leftovers[2]].iter().for_each(|name| world.write(name, SECRET));

    let mut wire = Wire::full_access(&world);
    for (tool, arguments) in [
        ("list_directory", json!({"path": "dir"})),
        ("list_directory_with_sizes", json!({"path": "dir"})),
        ("directory_tree", json!({"path": "."})),
        ("search_files", json!({"path": ".", "pattern": "*"})),
        ("regex_search_content", json!({"path": ".", "regex": "."})),
    ] {
        let text = wire.ok(tool, arguments);
        assert!(text.contains("a.txt") && !text.contains(TEMPORARY) && !text.contains("hidden"), "{text}");
    }
    leftovers.iter().for_each(|path| drop(wire.fails("read_file", json!({"path": path}), "Denied")));
    wire.ok("write_file", json!({"path": "dir/a.txt", "content": "new\n"}));
    wire.ok("copy_file", json!({"source": "dir", "destination": "copied"}));
    assert_eq!(disk_below(&world.path("copied")).len(), 1);
    wire.ok("move_file", json!({"source": "dir", "destination": "moved"}));
    wire.ok("delete_directory", json!({"path": "moved", "recursive": true}));
}
