//! The kernel's wall behind the rules. It binds one thread, so a test can stand behind it.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use palisade::sandbox::platform::{Confinement, confine};
use serde_json::json;

use super::wire::{Channel, Wire};
use crate::world::{BINARY, World, disk_below};

fn this_kernel() -> Confinement {
    std::thread::spawn(|| confine(&[])).join().unwrap()
}

/// Runs `attempts` on a confined thread.
fn confined(writable: &[&Path], attempts: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(confine(writable), Confinement::Full);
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
    let mut wire = Wire::full_access(&world);
    let expected = match this_kernel() {
        Confinement::Full => "landlock: active\n",
        Confinement::Partial => "landlock: active, without",
        Confinement::Unavailable => "landlock: not available",
    };
    let text = wire.ok("get_permissions", json!({}));
    assert!(text.contains(expected), "{text}");
}

/// The rules go by path and Landlock by inode, so a new directory at the root's path is allowed by one wall only.
#[test]
#[cfg_attr(not(has_landlock), ignore = "this kernel has no Landlock")]
fn the_server_itself_stands_behind_the_wall() {
    let world = World::new(&[]);
    let log = world.base.join("audit.log");
    let mut wire = Wire::start(world.command(&["--full-access", "--audit-log", log.to_str().unwrap()]), Channel::Pipes);
    wire.ok("write_file", json!({"path": "a.txt", "content": "a"}));
    assert!(fs::read_to_string(&log).unwrap().contains("a.txt"));
    fs::rename(&world.root, world.base.join("earlier")).unwrap();
    world.write("b.txt", "b");
    assert!(wire.ok("get_permissions", json!({"path": "a.txt"})).contains("create: allow"));
    assert!(wire.call("write_file", json!({"path": "a.txt", "content": "a"})).failed);
    assert!(wire.call("copy_file", json!({"source": "b.txt", "destination": "c.txt"})).failed);
    assert_eq!(disk_below(&world.root).len(), 1);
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
