//! Where no rule is in the way, the view does what a plain directory does.

use std::fs::{File, OpenOptions, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{CWD, FlockOperation, RenameFlags};

use super::*;
use crate::faults::wire::wait_until;
use crate::random::{Random, runs};

/// Markdown is held aside while it is written. Two names look the same, and one has a backslash.
const NAMES: [&str; 7] = ["a", "b", "d", "notes.md", "x y", "x\u{a0}y", "c\\d"];

/// One system call, chosen by `seed`, in the directory `top`. It gives what the call saw.
fn random_call(seed: usize, top: &Path, open: &mut Vec<File>) -> (usize, Result<String, Option<i32>>) {
    let mut random = Random::new(seed);
    let mut path = || top.join(random.several(1..3, |random| random.pick(&NAMES)).join("/"));
    let (one, other) = (path(), path());
    let (kind, number, text) = (random.below(19), random.below(6000), format!("text {seed}\n"));
    let file = open.get(number % open.len().max(1)).ok_or(io::Error::from(io::ErrorKind::NotFound));
    let done = |()| String::new();
    let outcome = match kind {
        0 | 1 => fs::write(&one, text).map(done),
        2 => OpenOptions::new().append(true).open(&one).and_then(|mut file| file.write_all(text.as_bytes())).map(done),
        3 => fs::read_to_string(&one),
        4 | 5 => fs::create_dir(&one).map(done),
        6 => fs::remove_file(&one).map(done),
        7 => fs::remove_dir(&one).map(done),
        8 | 9 => fs::rename(&one, &other).map(done),
        10 => rustix::fs::renameat_with(
            CWD,
            &one,
            CWD,
            &other,
            random.pick(&[RenameFlags::EXCHANGE, RenameFlags::NOREPLACE]),
        )
        .map(done)
        .map_err(Into::into),
        11 => symlink(random.pick(&NAMES), &one).map(done),
        12 if one.is_file() => {
            fs::set_permissions(&one, Permissions::from_mode(random.pick(&[0o600, 0o755]))).map(done)
        }
        13 => OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&one)
            .map(|file| open.push(file))
            .map(done),
        14 => file.and_then(|file| file.write_all_at(text.as_bytes(), number as u64)).map(done),
        15 => file.and_then(|file| file.set_len(number as u64)).map(done),
        16 => file.and_then(|file| {
            let mut bytes = vec![0; 8000];
            file.read_at(&mut bytes, 0).map(|size| String::from_utf8_lossy(&bytes[..size]).into())
        }),
        17 => Ok(open.pop().map(drop).map(done).unwrap_or_default()),
        _ => one.symlink_metadata().map(|it| format!("{:o} {}", it.mode(), if it.is_dir() { 0 } else { it.len() })),
    };
    (kind, outcome.map_err(|error| error.raw_os_error()))
}

with_fuse! {
    fn random_calls_give_what_they_give_in_a_plain_directory_and_are_undone_whole() {
        let mut succeeded = std::collections::BTreeSet::new();
        for seed in 0..runs(8, 300) {
            let files = [("a", "a\n"), ("d/notes.md", "notes\n"), ("d/b", "b\n"), ("b/d/a", "deep\n")];
            let (world, twin) = (World::new(&files), World::new(&files));
            let (before, view) = (tree_below(&world.root), world.view(FULL));
            let (mut open, mut twin_open) = (Vec::new(), Vec::new());
            for call in (0..250).map(|step| seed * 1000 + step) {
                let outcome = random_call(call, &view.path(""), &mut open);
                assert_eq!(outcome, random_call(call, &twin.root, &mut twin_open), "call {call}");
                succeeded.extend(outcome.1.is_ok().then_some(outcome.0));
            }
            assert!(tree_below(&view.path("")) == tree_below(&twin.root), "seed {seed}");
            assert_eq!(view.end(), "", "seed {seed}");
            assert!(tree_below(&world.root) == tree_below(&twin.root), "seed {seed}");
            let undo = world.run(&["undo"]);
            assert_eq!(undo.status, 0, "seed {seed}: {undo:?}");
            assert!(tree_below(&world.root) == before, "seed {seed}: {:?}", world.entries());
        }
        assert_eq!(succeeded.len(), 19);
    }

    fn a_directory_can_be_emptied_while_it_is_read() {
        let world = World::new(&[]);
        (0..1500).for_each(|number| world.write(&format!("build/a-rather-long-name-{number}"), ""));
        let view = world.view(&["--full-access", "--no-journal"]);
        assert_eq!(view.names("build").len(), 1500);
        fs::read_dir(view.path("build")).unwrap().for_each(|entry| fs::remove_file(entry.unwrap().path()).unwrap());
        fs::remove_dir(view.path("build")).unwrap();
    }

    fn hard_links_share_content_and_number() {
        let world = project();
        let script = "ln src/a.py b; echo two >> b; cat src/a.py; stat -c %h b; test src/a.py -ef b; rm src/a.py; echo three >> b; cat b";
        assert_eq!(world.work(FULL, script), "one\ntwo\n2\none\ntwo\nthree\n");
    }

    fn programs_pipes_sockets_and_removed_files_work() {
        let world = project();
        let script = "cp /bin/sh own-shell; ./own-shell -c 'echo ran'; mkfifo pipe; echo piped > pipe & cat pipe; \
            exec 3> gone; rm gone; echo kept >&3; cat /proc/self/fd/3; cp -p src/a.py copy.md; test ! copy.md -nt src/a.py";
        assert_eq!(world.work(FULL, script), "ran\npiped\nkept\n");
        let view = world.view(FULL);
        let listener = std::os::unix::net::UnixListener::bind(view.path("s")).unwrap();
        std::os::unix::net::UnixStream::connect(view.path("s")).unwrap();
        listener.accept().unwrap();
    }

    fn locks_hold_inside_and_against_programs_outside() {
        let world = project();
        let view = world.view(FULL);
        let open = |path: PathBuf| OpenOptions::new().read(true).write(true).open(path).unwrap();
        let (inside, outside) = (open(view.path("src/a.py")), open(world.path("src/a.py")));
        outside.lock().unwrap();
        assert!(inside.try_lock_shared().is_err());
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| inside.lock().map(|()| view.read("src/a.py").unwrap()));
            outside.write_all_at(b"two", 0).unwrap();
            outside.unlock().unwrap();
            assert_eq!(waiter.join().unwrap().unwrap(), "two\n");
        });
        assert!(outside.try_lock().is_err() && open(view.path("src/a.py")).try_lock().is_err());
        drop(inside);
        wait_until("closing has unlocked it", Duration::from_secs(10), || outside.try_lock().is_ok());

        let inside = open(view.path("src/a.py"));
        rustix::fs::fcntl_lock(&inside, FlockOperation::NonBlockingLockExclusive).unwrap();
        assert!(rustix::fs::fcntl_lock(&outside, FlockOperation::NonBlockingLockShared).is_err());
        drop(inside);
        rustix::fs::fcntl_lock(&outside, FlockOperation::NonBlockingLockShared).unwrap();
    }

    fn a_signal_ends_the_wait_for_a_lock() {
        let world = project();
        let holder = File::open(world.path("src/a.py")).unwrap();
        holder.lock().unwrap();
        assert_eq!(world.shell(FULL, "timeout 0.2 flock src/a.py true").status, 124);
    }

    fn a_very_deep_tree_does_not_bring_the_view_down() {
        let world = World::new(&[]);
        let script = "mkdir -p $(printf 'd/%.0s' $(seq 300)); mv d e; find e | wc -l; rm -r e";
        assert_eq!(world.work(FULL, script), "300\n");
    }
}
