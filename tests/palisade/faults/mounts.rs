//! Full disks, read-only filesystems and mount points, in a mount namespace that only the test sees.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::crashes::{finished_entries, kill_during};
use super::wire::{Channel, Wire};
use crate::world::{BINARY, World, disk_below};

/// A process that keeps the namespace alive, so that the mounts outlive a killed server.
struct Mounts<'a> {
    world: &'a World,
    keeper: Child,
}

impl<'a> Mounts<'a> {
    /// Runs `script` in the root.
    fn new(world: &'a World, script: &str) -> Self {
        let mut keeper = world.program("unshare");
        keeper.args((!is_root()).then_some("--map-root-user"));
        keeper.args(["--mount", "--propagation", "private", "sh", "-ec", &format!("{script}; echo ready; read _")]);
        let mut mounts = Self { world, keeper: keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap() };
        assert_eq!(BufReader::new(mounts.keeper.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
        mounts
    }

    /// A path in the root, as the namespace has it.
    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}", self.keeper.id(), self.world.path(name).display()).into()
    }

    fn serve(&self, flags: &[&str]) -> Wire {
        let mut command = self.world.program("nsenter");
        command.args(["--target", &self.keeper.id().to_string(), "--mount"]);
        command.args(if is_root() { &[][..] } else { &["--user", "--preserve-credentials"] });
        command.args([BINARY, "--full-access"]).args(flags).arg(&self.world.root);
        Wire::start(command, Channel::Pipes)
    }

    #[track_caller]
    fn expect_refusals(&self, wire: &mut Wire, why: &str, calls: Vec<(&str, Value)>) {
        let before = disk_below(&self.path(""));
        for (tool, arguments) in calls {
            let text = wire.fails(tool, arguments, why);
            assert!(text.contains("Nothing was written"), "{text}");
            assert!(disk_below(&self.path("")) == before, "{tool} changed the disk");
        }
    }
}

impl Drop for Mounts<'_> {
    fn drop(&mut self) {
        let _ = self.keeper.kill();
        let _ = self.keeper.wait();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn fill(path: &Path) {
    assert_eq!(fs::write(path, vec![b'x'; 1 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
}

fn world() -> World {
    World::new(&[("a.txt", "old\n"), ("a.xml", "<a/>"), ("tree/b.txt", "b\n"), ("disk/a.txt", "old\n")])
}

/// Calls that put new content into `disk`. The replacement also has a match outside it.
fn writes() -> Vec<(&'static str, Value)> {
    let insert = json!([{"op_type": "insert_after", "anchor": "end", "content": "new"}]);
    let hash = palisade::text::file_hash(b"old\n").to_string();
    vec![
        ("write_file", json!({"path": "disk/a.txt", "content": "new\n"})),
        ("create_file", json!({"path": "disk/new/deep/b.txt", "content": "new\n"})),
        ("edit_file", json!({"path": "disk/a.txt", "edits": [{"oldText": "old", "newText": "new"}]})),
        ("edit_text_file", json!({"path": "disk/a.txt", "file_hash": hash, "operations": insert})),
        ("replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"})),
        ("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": "disk/a.txt"})),
        ("copy_file", json!({"source": "tree", "destination": "disk/new/tree"})),
        ("move_file", json!({"source": "tree", "destination": "disk/new/tree"})),
        ("move_file", json!({"source": "a.txt", "destination": "disk/moved.txt"})),
    ]
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_full_disk_is_named_and_changes_nothing() {
    let world = world();
    let mounts = Mounts::new(&world, "mount -t tmpfs -o size=256k none disk; cp a.txt disk");
    fill(&mounts.path("disk/filler"));
    let mut wire = mounts.serve(&[]);
    mounts.expect_refusals(&mut wire, "disk is full", writes());
    wire.ok("delete_file", json!({"path": "disk/filler"}));
    let too_large = vec![("write_file", json!({"path": "disk/a.txt", "content": "x".repeat(1 << 20)}))];
    mounts.expect_refusals(&mut wire, "disk is full", too_large);
    wire.ok("write_file", json!({"path": "disk/a.txt", "content": "new\n"}));
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_read_only_filesystem_is_named_and_changes_nothing() {
    let world = world();
    let script = "mount -t tmpfs none disk; cp -r a.txt tree disk; mount -o remount,bind,ro disk";
    let mounts = Mounts::new(&world, script);
    let mut calls = writes();
    calls.extend([
        ("create_directory", json!({"path": "disk/new/deep"})),
        ("delete_file", json!({"path": "disk/a.txt"})),
        ("delete_directory", json!({"path": "disk/tree", "recursive": true})),
        ("move_file", json!({"source": "disk/a.txt", "destination": "disk/b.txt"})),
    ]);
    mounts.expect_refusals(&mut mounts.serve(&[]), "read-only", calls);
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_move_out_of_a_read_only_filesystem_changes_nothing() {
    let world = world();
    let script = "mount -t tmpfs none disk; cp a.txt disk; mount -o remount,bind,ro disk";
    let mounts = Mounts::new(&world, script);
    let calls = vec![("move_file", json!({"source": "disk/a.txt", "destination": "b.txt"}))];
    mounts.expect_refusals(&mut mounts.serve(&[]), "read-only", calls);
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_write_that_a_full_disk_keeps_out_of_the_audit_log_does_not_happen() {
    let world = world();
    let mounts = Mounts::new(&world, "mkdir ../log; mount -t tmpfs -o size=64k none ../log");
    fill(&mounts.path("../log/filler"));
    let mut wire = mounts.serve(&["--audit-log", world.base.join("log/audit").to_str().unwrap()]);
    let mut calls = writes();
    calls.extend([("delete_file", json!({"path": "a.txt"})), ("create_directory", json!({"path": "new"}))]);
    mounts.expect_refusals(&mut wire, "audit log", calls);
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_mounted_file_is_written_in_place_even_in_a_read_only_directory() {
    for directory in ["true", "mount --bind disk disk; mount -o remount,bind,ro disk"] {
        let world = world();
        world.write("../host.txt", "a line from the host\n");
        let mounts = Mounts::new(&world, &format!("{directory}; mount --bind ../host.txt disk/a.txt"));
        let mut wire = mounts.serve(&[]);
        for content in ["short\n", "a line that is longer than any before it\n", ""] {
            wire.ok("write_file", json!({"path": "disk/a.txt", "content": content}));
            assert_eq!(world.read("../host.txt"), content);
            assert_eq!(disk_below(&mounts.path("disk")).len(), 1);
        }
    }
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_mounted_file_on_a_full_disk_stays_as_it_was() {
    let world = world();
    let script = "mount -t tmpfs -o size=64k none disk; cp a.txt disk; mount --bind disk/a.txt a.txt";
    let mounts = Mounts::new(&world, script);
    let calls = vec![("write_file", json!({"path": "a.txt", "content": "x".repeat(1 << 20)}))];
    mounts.expect_refusals(&mut mounts.serve(&[]), "disk is full", calls);
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_move_across_filesystems_carries_every_entry() {
    let world = world();
    world.write("tree/.gitignore", "*.log\n");
    world.write("tree/deep/ignored.log", "ignored\n");
    fs::create_dir(world.path("tree/empty")).unwrap();
    symlink("nowhere", world.path("tree/dangling")).unwrap();
    fs::hard_link(world.path("tree/b.txt"), world.path("tree/deep/twin.txt")).unwrap();
    fs::set_permissions(world.path("tree/b.txt"), fs::Permissions::from_mode(0o751)).unwrap();
    fs::set_permissions(world.path("tree/deep"), fs::Permissions::from_mode(0o700)).unwrap();
    let mounts = Mounts::new(&world, "mount -t tmpfs none disk");
    let facts = |tree: PathBuf| {
        let (file, dir) = (tree.join("b.txt").metadata().unwrap(), tree.join("deep").metadata().unwrap());
        (finished_entries(&tree), file.mode(), file.modified().unwrap(), dir.mode())
    };
    let before = facts(world.path("tree"));
    let mut wire = mounts.serve(&[]);
    wire.ok("move_file", json!({"source": "tree", "destination": "disk/new/tree"}));
    assert_eq!(facts(mounts.path("disk/new/tree")), before);
    assert!(!world.path("tree").exists());
    wire.ok("undo_change", json!({}));
    assert_eq!((facts(world.path("tree")), disk_below(&mounts.path("disk")).len()), (before, 0));
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_killed_move_across_filesystems_leaves_a_whole_tree_on_one_side() {
    let world = World::new(&[("disk/hidden by the mount", "")]);
    let mounts = Mounts::new(&world, "mount -t tmpfs none disk");
    let reset = || {
        fs::read_dir(mounts.path("disk")).unwrap().for_each(|entry| fs::remove_dir_all(entry.unwrap().path()).unwrap());
        (0..40).for_each(|file| world.write(&format!("tree/{}/{file}.txt", file % 4), "line\n".repeat(5000)));
    };
    let call = ("move_file", json!({"source": "tree", "destination": "disk/tree"}));
    kill_during(call, (&world, &mounts.path("")), (reset, || mounts.serve(&[])), |old, new, now| {
        let has_all_of_new = new.iter().all(|(path, bytes)| now.get(path) == Some(bytes));
        assert!(now == old || has_all_of_new, "{:?}", now.keys());
    });
}

#[test]
#[cfg_attr(not(has_mount_namespaces), ignore = "this user cannot mount in a private namespace")]
fn a_full_state_disk_stops_no_change_and_is_named() {
    let world = world();
    world.write("big", "x".repeat(100_000));
    let mounts = Mounts::new(&world, "mkdir -p $XDG_STATE_HOME; mount -t tmpfs -o size=64k none $XDG_STATE_HOME");
    let (mut wire, filler) = (mounts.serve(&[]), mounts.path("../../home/.local/state/filler"));
    let expect_not_kept =
        |text: String| assert!(text.contains("cannot be undone: the journal's disk is full"), "{text}");
    expect_not_kept(wire.ok("delete_file", json!({"path": "big"})));
    wire.fails("undo_change", json!({}), "not kept");
    fill(&filler);
    expect_not_kept(wire.ok("replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"})));
    assert!(world.read("disk/a.txt") == "new\n" && !world.path("big").exists());
    fs::remove_file(filler).unwrap();
    wire.ok("write_file", json!({"path": "a.txt", "content": "newer\n"}));
    wire.ok("undo_change", json!({}));
    assert_eq!(world.read("a.txt"), "new\n");
}

#[test]
#[cfg_attr(not(all(has_mount_namespaces, runs_as_root)), ignore = "this user cannot mount an overlay")]
fn a_tree_from_the_image_of_a_container_is_deleted_and_restored() {
    let world = World::new(&[("../image/tree/deep/a.txt", "old\n"), ("../image/tree/b.txt", "old\n"), ("disk/a", "")]);
    let script = "mkdir ../layer; mount -t tmpfs none ../layer; mkdir ../layer/upper ../layer/work; \
        mount -t overlay -o lowerdir=../image,upperdir=../layer/upper,workdir=../layer/work,redirect_dir=off none disk";
    let mounts = Mounts::new(&world, script);
    let (mut wire, before) = (mounts.serve(&[]), disk_below(&mounts.path("disk")));
    wire.ok("write_file", json!({"path": "disk/tree/b.txt", "content": "new\n"}));
    wire.ok("delete_directory", json!({"path": "disk/tree", "recursive": true}));
    assert!(disk_below(&mounts.path("disk")).is_empty());
    (0..2).for_each(|_| drop(wire.ok("undo_change", json!({}))));
    assert!(disk_below(&mounts.path("disk")) == before);
    wire.fails("delete_directory", json!({"path": "disk", "recursive": true}), "mounted");
}
