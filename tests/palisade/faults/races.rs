//! Others change the disk while calls run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::{Value, json};

use super::wire::{Channel, Wire, reply_of, tool_call};
use crate::random::{Random, repeats};
use crate::world::{SECRET, World, disk_below};

/// Runs `calls` while another thread repeats `disturb`.
pub fn meanwhile(mut disturb: impl FnMut() + Send, calls: impl FnOnce()) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        scope.spawn(|| {
            while !stop.load(Relaxed) {
                disturb();
            }
        });
        calls();
    });
}

/// A call on `dir`, or on the file in it.
fn call_through(random: &mut Random, round: usize) -> (&'static str, Value) {
    let (file, fresh) = ("work/dir/file.xml", format!("work/out/{round}"));
    match random.below(22) {
        0 | 1 => ("read_file", json!({"path": file})),
        2 => ("read_text_file", json!({"path": file})),
        3 => ("read_media_file", json!({"path": file})),
        4 => ("read_multiple_files", json!({"paths": [file, file], "for_edit": true})),
        5 => ("xml_query", json!({"path": file, "query": "/a"})),
        6 => ("list_directory_with_sizes", json!({"path": "work/dir"})),
        7 => ("directory_tree", json!({"path": "work", "excludePatterns": ["out"]})),
        8 | 9 => ("regex_search_content", json!({"path": "work", "regex": "<a>", "excludePatterns": ["out"]})),
        10 | 11 => ("write_text_file", json!({"path": file, "content": "<a>open</a>"})),
        12 => ("edit_file", json!({"path": file, "edits": [{"oldText": "</a>", "newText": ".</a>"}]})),
        13 => ("replace_in_files", json!({"path": "work/dir", "regex": "</a>", "replacement": ".</a>"})),
        14 => ("copy_file", json!({"source": file, "destination": fresh})),
        15 => ("copy_file", json!({"source": "work/dir", "destination": fresh})),
        16 => ("xml_to_json", json!({"xmlPath": file, "jsonPath": fresh})),
        17 => ("create_file", json!({"path": "work/dir/sub/new.txt", "content": "new"})),
        18 => ("create_directory", json!({"path": "work/dir/sub/made"})),
        19 => ("delete_directory", json!({"path": "work/dir/sub", "recursive": true})),
        20 => ("move_file", json!({"source": "work/dir/sub/new.txt", "destination": fresh})),
        _ => ("delete_file", json!({"path": "work/dir/sub/new.txt"})),
    }
}

/// Keeps exchanging `swapped` with a link to `target`, which is in the protected directory `vault`.
fn race_against_link(swapped: &str, vault: &str, target: &str, flags: &[&str]) {
    let world = World::new(&[("AGENTS.md", "---\nforbidden: [vault]\n---\n"), ("work/dir/file.xml", "<a>open</a>")]);
    for name in ["file.xml", "sub/new.txt", SECRET] {
        world.write(&format!("{vault}/{name}"), format!("<a>{SECRET}</a>"));
    }
    let (swapped, spare, target) = (world.path(swapped), world.base.join("spare"), world.path(vault).join(target));
    symlink(&target, &spare).unwrap();
    let before = disk_below(&world.path(vault));
    let mut wire = Wire::start(world.command(&[&["--full-access"], flags].concat()), Channel::Pipes);
    let swap = || {
        renameat_with(CWD, &swapped, CWD, &spare, RenameFlags::EXCHANGE).unwrap();
        // A write may have replaced the link.
        if !swapped.is_symlink() && !spare.is_symlink() {
            fs::remove_file(&spare).and_then(|()| symlink(&target, &spare)).unwrap();
        }
        std::thread::sleep(std::time::Duration::from_micros(20));
    };
    let (mut random, calls, mut served, mut denied) = (Random::new(vault.len()), repeats(250, 10_000), 0, 0);
    meanwhile(swap, || {
        for round in 0..calls {
            let (tool, arguments) = call_through(&mut random, round);
            let reply = wire.call(tool, arguments);
            served += usize::from(!reply.failed);
            denied += usize::from(reply.text.starts_with("Denied"));
        }
    });
    eprintln!("{calls} calls: {served} served, {denied} denied");
    assert!(served > 0 && denied > 0, "the calls met only one side of the swap");
    assert_eq!(disk_below(&world.path(vault)), before);
    for (path, bytes) in disk_below(&world.path("work")) {
        assert!(!format!("{path:?}{}", bytes.escape_ascii()).contains(SECRET), "{path:?} is a copy of a secret");
    }
}

#[test]
fn a_directory_swapped_for_a_link_never_leads_to_a_forbidden_one() {
    race_against_link("work/dir", "vault", "", &[]);
}

#[test]
fn a_directory_swapped_for_a_link_never_leads_outside() {
    race_against_link("work/dir", "../outside", "", &[]);
}

#[test]
fn a_file_swapped_for_a_link_never_leads_to_a_forbidden_one() {
    race_against_link("work/dir/file.xml", "vault", "file.xml", &[]);
}

#[test]
fn a_file_swapped_for_a_link_never_leads_outside() {
    race_against_link("work/dir/file.xml", "../outside", "file.xml", &[]);
}

#[test]
fn a_swapped_in_link_is_not_followed_when_links_are_refused() {
    race_against_link("work/dir", "elsewhere", "", &["--no-follow-symlinks"]);
}

#[test]
fn a_file_swapped_for_a_fifo_never_hangs_a_call() {
    let world = World::new(&[("work/dir/file.xml", "<a>open</a>")]);
    let (file, spare) = (world.path("work/dir/file.xml"), world.base.join("spare"));
    super::odd_trees::make_fifo(&spare);
    let (mut wire, mut random) = (Wire::full_access(&world), Random::new(0));
    let swap = || {
        renameat_with(CWD, &file, CWD, &spare, RenameFlags::EXCHANGE).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(20));
    };
    meanwhile(swap, || {
        for round in 0..repeats(100, 2000) {
            let (tool, arguments) = call_through(&mut random, round);
            wire.call(tool, arguments);
        }
    });
}

#[test]
fn two_servers_on_one_file_lose_no_reported_edit() {
    let world = World::new(&[("shared.txt", "END\n")]);
    let edit_often = |server: usize| {
        let mut wire = Wire::full_access(&world);
        let lands = |line: &String, round: usize, wire: &mut Wire| {
            let new = format!("{line}\nEND");
            let (tool, arguments) = match round % 3 {
                0 => ("edit_file", json!({"path": "shared.txt", "edits": [{"oldText": "END", "newText": new}]})),
                1 => ("replace_in_files", json!({"path": ".", "regex": "END", "replacement": new})),
                _ => {
                    let shown = wire.ok("read_text_file", json!({"path": "shared.txt", "tail": 1}));
                    let hash = shown.rsplit("file_hash: ").next().unwrap().trim();
                    let insert = json!([{"op_type": "insert_before", "anchor": "start", "content": line}]);
                    ("edit_text_file", json!({"path": "shared.txt", "file_hash": hash, "operations": insert}))
                }
            };
            !wire.call(tool, arguments).failed
        };
        let lines = (0..repeats(45, 1000)).map(|round| (round, format!("server {server} edit {round}")));
        lines.filter(|(round, line)| lands(line, *round, &mut wire)).map(|(_, line)| line).collect::<Vec<_>>()
    };
    let [first, second] =
        std::thread::scope(|scope| [0, 1].map(|n| scope.spawn(move || edit_often(n))).map(|run| run.join().unwrap()));
    eprintln!("{} and {} edits were reported", first.len(), second.len());
    assert!(!first.is_empty() && !second.is_empty());
    let mut reported = [first, second, vec!["END".into()]].concat();
    let mut found: Vec<String> = world.read("shared.txt").lines().map(str::to_owned).collect();
    reported.sort();
    found.sort();
    assert_eq!(found, reported);
}

#[test]
fn of_two_servers_that_create_one_file_exactly_one_succeeds() {
    let world = World::new(&[]);
    let mut servers = [Wire::full_access(&world), Wire::full_access(&world)];
    for round in 0..repeats(30, 1000) {
        let path = format!("{round}/deep/file");
        for (index, wire) in servers.iter_mut().enumerate() {
            wire.send(&tool_call(round, "create_file", json!({"path": path, "content": index.to_string()})));
        }
        let failed = servers.each_mut().map(|wire| reply_of(&wire.receive()).failed);
        assert!(failed[0] != failed[1], "{failed:?}");
        assert_eq!(world.read(&path), if failed[1] { "0" } else { "1" });
    }
}

#[test]
fn a_change_from_outside_between_staging_and_renaming_is_not_overwritten() {
    let world = World::new(&[("a.txt", "old\n"), ("b.txt", "old\n")]);
    let mut wire = Wire::full_access(&world);
    // While b.txt is locked, the call has staged a.txt and cannot go on.
    let lock = fs::File::open(world.path("b.txt")).unwrap();
    lock.lock().unwrap();
    wire.send(&tool_call(1, "replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"})));
    let is_staged = |root: &Path| fs::read_dir(root).unwrap().count() == 3;
    super::wire::wait_until("a.txt is staged", std::time::Duration::from_secs(60), || is_staged(&world.root));
    world.write("a.txt", "OLD\n");
    lock.unlock().unwrap();
    let reply = reply_of(&wire.receive());
    assert!(reply.failed && reply.text.contains("Nothing was written"), "{reply:?}");
    assert_eq!(disk_below(&world.root).into_values().collect::<Vec<_>>(), [b"OLD\n", b"old\n"]);
}
