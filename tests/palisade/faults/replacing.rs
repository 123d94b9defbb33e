//! Replacing a file loses neither what another program appends, nor who may read the file.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;

use super::wire::Wire;
use crate::calls::{delete, edit};
use crate::world::World;

const ACCESS_LIST: &str = "system.posix_acl_access";

/// An access control list as Linux stores it, which also lets `user` read.
fn list_with_reader(user: u32) -> Vec<u8> {
    let entries =
        [(0x01_u16, 6_u16, u32::MAX), (0x02, 4, user), (0x04, 4, u32::MAX), (0x10, 4, u32::MAX), (0x20, 0, u32::MAX)];
    let bytes =
        entries.map(|(tag, rights, id)| [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    [2_u32.to_le_bytes().to_vec(), bytes.concat()].concat()
}

#[test]
fn lines_that_a_program_appends_during_edits_are_kept() {
    let world = World::new(&[("log", "state: 0\n")]);
    let (mut wire, is_done) = (Wire::full_access(&world), AtomicBool::new(false));
    let (mut edits, mut refusals) = (0, 0);
    let in_time = std::thread::scope(|scope| {
        let appender = scope.spawn(|| {
            let mut in_time = Vec::new();
            for line in (0..).take_while(|_| !is_done.load(Relaxed)) {
                let mut file = fs::File::options().append(true).open(world.path("log")).unwrap();
                file.write_all(format!("line {line}\n").as_bytes()).unwrap();
                // A write to a file that has already lost its last name is beyond any check.
                in_time.extend((file.metadata().unwrap().nlink() > 0).then_some(line));
                std::thread::sleep(Duration::from_micros(200 << (line % 8)));
            }
            in_time
        });
        while (edits < 60 || refusals < 20) && edits + refusals < 5000 {
            let (tool, arguments) = edit("log", &format!("state: {edits}\n"), &format!("state: {}\n", edits + 1));
            *(if wire.call(tool, arguments).failed { &mut refusals } else { &mut edits }) += 1;
        }
        is_done.store(true, Relaxed);
        appender.join().unwrap()
    });
    let log = world.read("log");
    assert!(edits >= 60 && refusals >= 20, "the two did not meet: {edits} edits, {refusals} refusals");
    assert!(log.starts_with(&format!("state: {edits}\n")));
    let not_once: Vec<_> = in_time.iter().filter(|line| log.matches(&format!("line {line}\n")).count() != 1).collect();
    assert!(not_once.is_empty(), "of {} lines, these are lost or doubled: {not_once:?}", in_time.len());
}

#[test]
fn a_replaced_or_restored_file_keeps_its_own_access_list() {
    let world = World::new(&[("d/plain", "old\n"), ("d/shared", "old\n")]);
    xattr::set(world.path("d/shared"), ACCESS_LIST, &list_with_reader(1234)).unwrap();
    xattr::set(world.path("d"), "system.posix_acl_default", &list_with_reader(4321)).unwrap();
    let access =
        |name: &str| (xattr::get(world.path(name), ACCESS_LIST).unwrap(), world.path(name).metadata().unwrap().mode());
    let mut wire = Wire::full_access(&world);
    for name in ["d/plain", "d/shared"] {
        let before = access(name);
        for (tool, arguments) in [edit(name, "old", "new"), delete(name), ("undo_change", json!({}))] {
            wire.ok(tool, arguments);
            assert!(tool == "delete_file" || access(name) == before, "{tool} {name}");
        }
    }
    wire.ok("write_file", json!({"path": "d/new", "content": ""}));
    assert!(access("d/new").0.is_some(), "the directory's default list is not in force");
}

#[test]
#[cfg_attr(not(runs_as_root), ignore = "only root can make a file that belongs to someone else")]
fn a_file_that_a_member_of_its_group_edits_keeps_its_owner() {
    let world = World::new(&[("a", "old\n")]);
    let mut wire = Wire::unprivileged(&world);
    chown(world.path("a"), Some(1234), None).unwrap();
    fs::set_permissions(world.path("a"), fs::Permissions::from_mode(0o660)).unwrap();
    for ((tool, arguments), content) in
        [(edit("a", "old", "longer"), "longer\n"), (("undo_change", json!({})), "old\n")]
    {
        wire.ok(tool, arguments);
        let found = world.path("a").metadata().unwrap();
        assert_eq!((found.uid(), found.mode() & 0o777, world.read("a").as_str()), (1234, 0o660, content));
        assert_eq!(world.entries(), ["a"]);
    }
    fs::hard_link(world.path("a"), world.base.join("twin")).unwrap();
    wire.fails("write_file", json!({"path": "a", "content": "x"}), "hard links");
}
