//! Killed at any moment, the server leaves every file wholly old or wholly new.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::wire::{Channel, Wire, after_shell, tool_call};
use crate::random::{Random, repeats};
use crate::world::{SECRET, World, disk_below};

const TEMPORARY: &str = ".palisade-tmp-";

type Disk = BTreeMap<PathBuf, Vec<u8>>;

/// What is below `dir` by relative path, without the leftovers of unfinished writes.
pub fn finished_entries(dir: &Path) -> Disk {
    let relative = disk_below(dir).into_iter().map(|(path, bytes)| (path.strip_prefix(dir).unwrap().into(), bytes));
    relative.filter(|(path, _): &(PathBuf, _)| !path.to_string_lossy().contains(TEMPORARY)).collect()
}

/// Kills the server somewhere in a call, many times. `check` gets the disk before the call, after the same call when it
/// is left alone, and after the kill.
pub fn kill_during(
    (tool, arguments): (&str, Value),
    dir: &Path,
    fresh_server: impl Fn() -> Wire,
    check: impl Fn(&Disk, &Disk, &Disk),
) {
    let warm_server = || {
        let mut wire = fresh_server();
        wire.ok("list_directory", json!({"path": "."}));
        wire
    };
    let (mut wire, old) = (warm_server(), finished_entries(dir));
    let started = Instant::now();
    wire.ok(tool, arguments.clone());
    let (mut span, new) = (started.elapsed(), finished_entries(dir));
    assert!(old != new);
    let (mut random, kills, mut midway) = (Random::new(tool.len()), repeats(6, 100), 0);
    for kill in 0..kills {
        let modified = || dir.metadata().unwrap().modified().unwrap();
        let (mut wire, untouched) = (warm_server(), modified());
        wire.send(&tool_call(1, tool, arguments.clone()));
        if kill % 2 == 0 {
            std::thread::sleep(span.mul_f64(random.below(1000) as f64 / 1000.0));
        } else {
            // The change itself may be a small part of the call, so every other kill waits for its first sign.
            let sent = Instant::now();
            while modified() == untouched && sent.elapsed() < span {
                std::thread::sleep(Duration::from_micros(50));
            }
        }
        drop(wire);
        let now = finished_entries(dir);
        check(&old, &new, &now);
        let is_midway = disk_below(dir).len() > now.len() || now != old && now != new;
        midway += usize::from(is_midway);
        // Aims the next kill closer to the moment of the change.
        span = span.mul_f64(if now == new { 0.8 } else { 1.1 });
    }
    eprintln!("{tool}: {kills} kills, {midway} of them in the middle of the change");
}

fn kill_in_tree(tool: &str, arguments: Value, check: impl Fn(&Disk, &Disk, &Disk)) {
    let world = World::new(&[]);
    let fresh_server = || {
        std::fs::remove_dir_all(&world.root).unwrap();
        world.write("big.txt", format!("first\n{}", "old line of text\n".repeat(30_000)));
        world.write("big.xml", format!("<r>{}</r>", "<a>text</a>".repeat(5000)));
        (0..20).for_each(|file| world.write(&format!("tree/{}/{file}.txt", file % 4), "old line\n".repeat(200)));
        Wire::full_access(&world)
    };
    kill_during((tool, arguments), &world.root, fresh_server, check);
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
    kill_in_tree("move_file", json!({"source": "tree", "destination": "moved"}), all_or_nothing);
}

#[test]
fn a_killed_copy_leaves_no_tree_or_a_whole_one() {
    kill_in_tree("copy_file", json!({"source": "tree", "destination": "copied"}), all_or_nothing);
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

/// The kernel kills a process that writes past its file size limit, which is a crash at a known point.
fn crash_while_writing(world: &World, tool: &str, arguments: Value) {
    let command = after_shell("ulimit -c 0 && ulimit -f 8", &world.command(&["--full-access"]));
    let mut wire = Wire::start(command, Channel::Pipes);
    wire.send(&tool_call(1, tool, arguments));
    assert_eq!(wire.next(), None);
}

#[test]
fn what_a_crash_leaves_behind_never_shows_and_is_in_nobodys_way() {
    let world = World::new(&[("dir/a.txt", "old\n")]);
    let half_written = format!("{SECRET}\n").repeat(10_000);
    world.write("../source/big.txt", &half_written);
    crash_while_writing(&world, "write_file", json!({"path": "dir/a.txt", "content": half_written}));
    std::fs::rename(world.base.join("source"), world.path("source")).unwrap();
    crash_while_writing(&world, "copy_file", json!({"source": "source", "destination": "dir/copy"}));
    std::fs::remove_dir_all(world.path("source")).unwrap();
    let leftovers: Vec<PathBuf> =
        world.disk().into_keys().filter(|path| path.to_string_lossy().contains(TEMPORARY)).collect();
    assert_eq!((leftovers.len(), world.read("dir/a.txt").as_str()), (3, "old\n"));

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
