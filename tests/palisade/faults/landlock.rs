//! Landlock behind the rules. It binds one thread, so a test can confine a thread of its own.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use palisade::sandbox::Confinement;
use palisade::sandbox::platform::Restrictions;
use serde_json::json;

use super::wire::Wire;
use crate::world::{BINARY, World, disk_below};

fn confine(writable: &[&Path]) -> Confinement {
    Confinement::start(writable.iter().map(Into::into).collect()).unwrap()
}

/// Runs `attempts` on a confined thread.
fn confined(writable: &[&Path], attempts: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(confine(writable).restrictions, Restrictions::Full);
            attempts();
        });
    });
}

#[track_caller]
fn expect_denied<T>(attempt: io::Result<T>) {
    let kind = attempt.err().map(|error| error.kind());
    assert!(matches!(kind, Some(ErrorKind::PermissionDenied | ErrorKind::CrossesDevices)), "{kind:?}");
}

#[test]
fn get_permissions_says_whether_landlock_is_active() {
    let world = World::new(&[]);
    let (mut wire, root) = (Wire::full_access(&world), world.root.clone());
    let expected = match std::thread::spawn(move || confine(&[&root]).restrictions).join().unwrap() {
        Restrictions::Full => "landlock: active\n",
        Restrictions::Partial => "landlock: active, without",
        Restrictions::NotOnFiles => "landlock: not used for files",
        Restrictions::None => "landlock: not available",
    };
    let text = wire.ok("get_permissions", json!({}));
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_project_that_was_cloned_again_is_still_writable() {
    let world = World::new(&[("a/1.txt", "old"), ("b/2.txt", "old")]);
    let mut wire = Wire::full_access(&world);
    for _ in 0..3 {
        wire.ok("replace_in_files", json!({"path": ".", "regex": "old", "replacement": "new"}));
        wire.ok("write_file", json!({"path": "c/d/3.txt", "content": "made"}));
        wire.ok("move_file", json!({"source": "a", "destination": "c/a"}));
        assert_eq!([world.read("c/a/1.txt"), world.read("c/d/3.txt")], ["new", "made"]);
        fs::remove_dir_all(&world.root).unwrap();
        ["a/1.txt", "b/2.txt"].iter().for_each(|name| world.write(name, "old"));
    }
}

#[test]
#[cfg_attr(not(has_full_landlock), ignore = "this kernel lacks Landlock, or some of its restrictions")]
fn work_in_a_replaced_directory_is_confined_to_that() {
    let world = World::new(&[]);
    let (root, outside) = (world.root.clone(), world.base.join("outside"));
    let (to_thread, replaced) = std::sync::mpsc::sync_channel(0);
    let thread = std::thread::spawn(move || {
        let confinement = confine(&[&root]);
        replaced.iter().take(2).for_each(drop);
        expect_denied(fs::write(root.join("a"), ""));
        confinement.run(move || (fs::write(root.join("a"), ""), fs::write(outside, ""))).unwrap()
    });
    to_thread.send(()).unwrap();
    fs::remove_dir(&world.root).and_then(|()| fs::create_dir(&world.root)).unwrap();
    to_thread.send(()).unwrap();
    let (inside, outside) = thread.join().unwrap();
    inside.unwrap();
    expect_denied(outside);
}

#[test]
#[cfg_attr(not(has_full_landlock), ignore = "this kernel lacks Landlock, or some of its restrictions")]
fn a_confined_thread_writes_only_in_its_directories() {
    let world = World::new(&[("a.txt", "a"), ("../outside/b.txt", "b")]);
    let (outside, file) = (world.base.join("outside"), world.base.join("outside/b.txt"));
    let before = disk_below(&outside);
    confined(&[&world.root], || {
        world.write("new/c.txt", "c");
        fs::rename(world.path("new/c.txt"), world.path("c.txt")).unwrap();
        std::os::unix::fs::symlink(&file, world.path("link")).unwrap();
        expect_denied(fs::write(&file, "lost"));
        expect_denied(fs::write(world.path("link"), "lost"));
        expect_denied(fs::write(outside.join("new"), ""));
        expect_denied(fs::create_dir(outside.join("new")));
        expect_denied(fs::remove_file(&file));
        expect_denied(fs::rename(&file, world.path("taken")));
        expect_denied(fs::rename(world.path("a.txt"), outside.join("given")));
        expect_denied(fs::hard_link(&file, world.path("twin")));
        let truncating = rustix::fs::OFlags::RDONLY | rustix::fs::OFlags::TRUNC;
        expect_denied(rustix::fs::open(&file, truncating, rustix::fs::Mode::empty()).map_err(Into::into));
    });
    confined(&[], || expect_denied(fs::write(world.path("a.txt"), "lost")));
    assert_eq!(disk_below(&outside), before);
}

#[test]
#[cfg_attr(not(has_full_landlock), ignore = "this kernel lacks Landlock, or some of its restrictions")]
fn a_confined_thread_runs_no_program() {
    let run = || Command::new(BINARY).arg("--version").stdin(std::process::Stdio::piped()).output();
    assert!(run().unwrap().status.success());
    confined(&[], || expect_denied(run()));
}

#[test]
#[cfg_attr(not(has_full_landlock), ignore = "this kernel lacks Landlock, or some of its restrictions")]
fn a_confined_thread_neither_connects_nor_listens() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    TcpStream::connect(address).unwrap();
    confined(&[], || {
        expect_denied(TcpStream::connect(address));
        expect_denied(TcpListener::bind("127.0.0.1:0"));
    });
}
