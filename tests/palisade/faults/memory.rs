//! Memory, threads and file descriptors stay bounded, however many calls come and however fast.

use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};

use super::wire::{Wire, cancellation, reply_of, request, tool_call};
use crate::random::repeats;
use crate::world::{SECRET, World};

/// Ever new names, patterns and contents, so that any cache without a bound grows.
fn mixed_call(round: usize) -> (&'static str, Value) {
    let (file, moved) = (format!("work/{}/a.txt", round / 16), format!("work/{}/b.txt", round / 16));
    match round % 16 {
        0 => ("write_text_file", json!({"path": file, "content": format!("line {round}\n{}", "text\n".repeat(50))})),
        1 => ("read_text_file", json!({"path": file})),
        2 => ("edit_file", json!({"path": file, "edits": [{"oldText": "line", "newText": "row"}]})),
        3 => ("regex_search_content", json!({"path": "work", "regex": format!("row|x{round}")})),
        4 => ("move_file", json!({"source": file, "destination": moved})),
        5 => ("read_multiple_files", json!({"paths": [moved, "a.xml", "vault/key"], "for_edit": true})),
        6 => ("directory_tree", json!({"path": ".", "excludePatterns": [format!("*.{round}")]})),
        7 => ("search_files", json!({"path": ".", "pattern": format!("*{round}*")})),
        8 => ("xml_query", json!({"path": "a.xml", "query": format!("//b[@n={round}]")})),
        9 => ("get_permissions", json!({"path": format!("vault/{round}")})),
        10 => ("get_file_info", json!({"path": moved})),
        11 => ("list_directory", json!({"path": "work"})),
        12 => ("delete_directory", json!({"path": format!("work/{}", round / 16), "recursive": true})),
        13 => ("read_file", json!({"path": format!("vault/{round}")})),
        14 => ("read_file", json!({"path": file})),
        _ => ("read_file", json!({format!("path{round}"): 1})),
    }
}

#[test]
fn memory_and_descriptors_stay_flat_over_mixed_calls() {
    let rules = "---\nforbidden: [vault]\n---\n";
    let world = World::new(&[("AGENTS.md", rules), ("vault/key", SECRET), ("a.xml", "<a><b n='1'/></a>")]);
    let mut wire = Wire::full_access(&world);
    let fifth = repeats(320, 20_000);
    let mut after_fifth = |part: usize| {
        for round in part * fifth..(part + 1) * fifth {
            let (tool, arguments) = mixed_call(round);
            let reply = wire.call(tool, arguments);
            assert_eq!(reply.failed, round % 16 >= 13, "{tool}: {reply:?}");
        }
        (wire.status("RssAnon"), fs::read_dir(wire.in_proc("fd")).unwrap().count())
    };
    let samples: Vec<(usize, usize)> = (0..5).map(&mut after_fifth).collect();
    eprintln!("KiB and descriptors after each {fifth} calls: {samples:?}");
    // Two caches fill slowly: up to 16 MiB of shown lines, and up to twice 64 open directories.
    assert!(samples[4].0 < samples[0].0 + (24 << 10) && samples[4].1 < 160, "{samples:?}");
}

#[test]
fn two_thousand_folders_with_rule_files_take_under_100_mb() {
    let world = World::new(&[]);
    for number in 0..2000 {
        world.write(&format!("p{number}/AGENTS.md"), format!("---\nforbidden: [key{number}, \"*.pem\"]\n---\n"));
        world.write(&format!("p{number}/.gitignore"), format!("dist{number}/\n*.log\n"));
        world.write(&format!("p{number}/key{number}"), SECRET);
    }
    let mut wire = Wire::full_access(&world);
    assert!(!wire.ok("regex_search_content", json!({"path": ".", "regex": "hush"})).contains(SECRET));
    wire.ok("write_file", json!({"path": "p0/new", "content": ""}));
    assert!(wire.status("RssAnon") < 100 << 10, "{} KiB", wire.status("RssAnon"));
}

#[test]
fn a_flood_of_blocked_calls_takes_a_bounded_number_of_threads() {
    let world = World::new(&[]);
    let lock = |file: usize| {
        world.write(&file.to_string(), "old");
        File::open(world.path(&file.to_string())).and_then(|file| file.lock().map(|()| file)).unwrap()
    };
    let locks: Vec<File> = (0..150).map(lock).collect();
    let mut wire = Wire::full_access(&world);
    (0..150).for_each(|id| wire.send(&tool_call(id, "write_file", json!({"path": id.to_string(), "content": "new"}))));
    super::wire::wait_until("calls are running", Duration::from_secs(60), || wire.status("Threads") > 16);
    std::thread::sleep(Duration::from_millis(100));
    let threads = wire.status("Threads");
    locks.iter().for_each(|file| file.unlock().unwrap());
    drop(wire.take_input());
    assert_eq!(wire.rest().iter().filter(|answer| !reply_of(answer).failed).count(), 150);
    assert!(threads <= 70, "{threads} threads");
}

#[test]
fn a_client_that_writes_without_reading_is_made_to_wait_and_loses_nothing() {
    const CALLS: usize = 420;
    let world = World::new(&[("a.txt", &"line\n".repeat(8000))]);
    let mut wire = Wire::full_access(&world);
    let (mut input, sent, padding) = (wire.take_input(), AtomicUsize::new(0), " ".repeat(128 << 10));
    std::thread::scope(|scope| {
        let sent = &sent;
        scope.spawn(move || {
            for id in 0..CALLS {
                let line = format!("{}{padding}\n", tool_call(id, "read_file", json!({"path": "a.txt"})));
                input.write_all(line.as_bytes()).unwrap();
                sent.fetch_add(1, Relaxed);
            }
        });
        let mut accepted = usize::MAX;
        while accepted != sent.load(Relaxed) {
            accepted = sent.load(Relaxed);
            std::thread::sleep(Duration::from_millis(300));
        }
        assert_eq!(wire.rest().len(), CALLS);
        assert!(accepted < CALLS, "the server took in every call");
    });
}

#[test]
fn cancelled_calls_do_not_pile_up_behind_a_blocked_one() {
    let world = World::new(&[("a.txt", "old")]);
    let lock = File::open(world.path("a.txt")).unwrap();
    lock.lock().unwrap();
    let mut wire = Wire::full_access(&world);
    wire.send(&tool_call("blocked", "write_file", json!({"path": "a.txt", "content": "new"})));
    let content = "x".repeat(2 << 20);
    for id in 0..60 {
        let call = tool_call(id, "write_file", json!({"path": "a.txt", "content": "?"})).to_string();
        wire.send_bytes(format!("{}\n{}\n", call.replace('?', &content), cancellation(id)).as_bytes());
    }
    wire.send(&request("last", "ping", json!({})));
    while wire.receive()["id"] != "last" {}
    let peak = wire.status("VmHWM") / 1024;
    assert!(peak < 120, "the server took {peak} MiB");
}
