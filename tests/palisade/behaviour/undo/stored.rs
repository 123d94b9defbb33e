//! A journal as it is found on the disk: one that format 1 wrote, and damaged or forged ones.

use xxhash_rust::xxh3::xxh3_64;

use std::path::PathBuf;

use super::*;

/// The stored records were made in a project at this path. Never write them anew: users have journals like them.
const STORED_ROOT: &str = "/tmp/format-1/app";
const STORED: [&[u8]; 4] = [
    include_bytes!("format-1/1"),
    include_bytes!("format-1/2"),
    include_bytes!("format-1/3"),
    include_bytes!("format-1/4"),
];

fn record_path(world: &World, id: usize) -> PathBuf {
    world.home.join(format!(".local/state/palisade/journal/changes/{id}"))
}

/// Replaces text in the JSON lines of a record, and gives them checksums that fit. Content has offsets, so those are
/// moved by as much as the lines before them have grown.
fn rewritten(record: &[u8], from: &str, to: &str) -> Vec<u8> {
    let (mut out, mut rest, mut offsets) = (Vec::new(), record, Vec::new());
    while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
        let mut json = str::from_utf8(&rest[17..end]).unwrap().replace(from, to);
        for (old, new) in &offsets {
            // The space keeps an offset from being replaced twice.
            json = json.replace(&format!("\"offset\":{old},"), &format!("\"offset\": {new},"));
        }
        out.extend(format!("{:016x} {json}\n", xxh3_64(json.as_bytes())).bytes());
        rest = &rest[end + 1..];
        if let Some(size) = json.parse::<serde_json::Value>().unwrap()["content"].as_u64() {
            offsets.push((record.len() - rest.len(), out.len()));
            out.extend(rest.split_off(..size as usize).unwrap());
        }
    }
    out
}

#[test]
fn a_journal_of_format_1_is_listed_and_undone() {
    let world = World::new(&[("renamed.txt", "one\n2\n"), ("n/new.txt", "new\n")]);
    for (index, record) in STORED.iter().enumerate() {
        fs::create_dir_all(record_path(&world, 1).parent().unwrap()).unwrap();
        fs::write(record_path(&world, index + 1), rewritten(record, STORED_ROOT, world.root.to_str().unwrap()))
            .unwrap();
    }
    assert_has(&world.stdout(0, &["history", "1"]), &["edit_file  by fixer", "-two\n+2"]);
    (0..4).for_each(|_| drop(world.stdout(0, &["undo"])));
    assert_eq!(world.entries(), ["a.txt", "d", "d/café", "d/link", "d/run.sh"]);
    assert_eq!([world.read("d/link"), world.read("d/run.sh")], ["one\ntwo\n", "#!/bin/sh\n"]);
    assert_eq!(world.path("d/run.sh").metadata().unwrap().mode() & 0o777, 0o750);
}

#[test]
fn a_damaged_or_forged_record_restores_nothing() {
    let world = World::new(&[("d/a", "first file\n"), ("d/b", "second file\n"), ("older", "")]);
    let client = world.serve(&["--full-access"]);
    client.make([delete("older"), delete_tree("d")]);
    let whole = fs::read(record_path(&world, 2)).unwrap();
    let altered = |from: &str, to: &str| String::from_utf8(whole.clone()).unwrap().replace(from, to).into_bytes();
    for (record, why) in [
        (whole[..whole.len() - 30].to_vec(), "damaged (it is cut short)"),
        (altered("d/b", "d/c"), "checksum"),
        (altered("second", "SECOND"), "content in the journal is damaged"),
        (rewritten(&whole, "\"format\":1", "\"format\":2"), "newer Palisade"),
        (rewritten(&whole, "app/d/b", "app/../b"), "damaged"),
        (rewritten(&whole, "app/d/b", "outside"), "outside the served directories"),
        (rewritten(&whole, "app/d/b", "app/.git/config"), "`.git` (built-in)"),
    ] {
        fs::write(record_path(&world, 2), record).unwrap();
        assert_has(&client.refused("undo_change", json!({})), &[why]);
    }
    client.ok("undo_change", json!({"id": 1}));
}

#[test]
fn recovery_stays_inside_the_served_directories_whatever_a_log_says() {
    let world = World::new(&[("a", "kept"), ("../outside/.palisade-tmp-1", "kept"), ("../outside/b", "kept")]);
    world.link("link", "../outside");
    let (running, before) = (world.home.join(".local/state/palisade/journal/running"), tree(&world));
    fs::create_dir_all(&running).unwrap();
    let rename_back = |from: &str, to: &str| {
        let (inode, time) = (
            world.path(to).metadata().unwrap().ino(),
            json!({"secs_since_epoch": 1_u64 << 40, "nanos_since_epoch": 0}),
        );
        json!({"step": {"rename": {"from": world.path(from), "to": world.path(to), "inode": inode, "time": time}}})
    };
    let lines = [
        json!({"temporary": world.path("a")}),
        json!({"temporary": world.base.join("outside/.palisade-tmp-1")}),
        json!({"temporary": world.path("link/.palisade-tmp-1")}),
        rename_back("taken", "link/b"),
        rename_back("taken", "../outside/b"),
    ];
    for (run, line) in lines.iter().map(|line| line.to_string()).enumerate() {
        fs::write(running.join(run.to_string()), format!("{:016x} {line}\n", xxh3_64(line.as_bytes()))).unwrap();
    }
    assert_has(&world.run(&["history"]).stderr, &["run 0: it is not a temporary file", "run 4"]);
    assert!(tree(&world) == before);
}
