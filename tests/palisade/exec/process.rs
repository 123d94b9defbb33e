//! The command's status, signals and identity, and what happens where it cannot be protected.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::faults::wire::{after_shell, wait_until};
use crate::world::BINARY;

#[test]
fn a_wrong_configuration_never_runs_the_command() {
    let world = World::new(&[("file", ""), ("bad.cedar", "permit (")]);
    for (flags, cause) in [
        (&["--dir", "file"], "only directories"),
        (&["--policy", "bad.cedar"], "bad.cedar"),
        (&["--dir", "missing"], "missing"),
    ] {
        let run = Run::of(&mut world.exec(flags, "echo started"));
        assert_eq!((run.status, &*run.stdout), (125, ""));
        assert_has(&run.stderr, &[cause]);
    }
    world.write("AGENTS.md", agents("forbidden: [unclosed"));
    let run = Run::of(&mut world.exec(&[], "echo started"));
    assert_eq!((run.status, &*run.stdout), (125, ""));
    assert_has(&run.stderr, &["has a mistake"]);
}

with_fuse! {
    fn without_fuse_or_user_namespaces_it_says_what_to_do() {
        let world = project();
        for (setup, advice) in [
            ("mount -t tmpfs none ~; touch ~/null; mount --bind /dev/null ~/null; mount -t tmpfs none /dev; touch /dev/null; mount --bind ~/null /dev/null", "--device /dev/fuse"),
            ("echo 0 > /proc/sys/user/max_user_namespaces", "user namespace"),
        ] {
            let script = format!("{setup}; exec {BINARY} exec -- echo started");
            let run = Run::of(world.program("unshare").args(["-Urm", "sh", "-ec", &script]));
            assert_eq!((run.status, &*run.stdout), (125, ""), "{run:?}");
            assert_has(&run.stderr, &[advice, "not started"]);
        }
    }

    fn the_status_is_the_commands() {
        let world = project();
        assert_eq!(world.shell(FULL, "exit 7").status, 7);
        assert_eq!(world.exec(FULL, "kill -TERM $$").status().unwrap().signal(), Some(Signal::TERM.as_raw()));
        assert_eq!(world.run(&["exec", "--", "no-such-program"]).status, 127);
        assert_eq!(world.run(&["exec", "--", "./src/a.py"]).status, 126);
    }

    fn it_inherits_what_it_would_without_palisade() {
        let world = project();
        let script = "id -u; id -g; pwd; umask; ulimit -n; env | sort; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; stat -c '%i %u' . src/a.py";
        let setup = "umask 027 && ulimit -Sn 300";
        let mut plain = world.program("sh");
        plain.args(["-c", script]).envs(world.exec(&[], "").get_envs().filter_map(|(name, value)| Some((name, value?))));
        assert_eq!(Run::of(&mut after_shell(setup, &world.exec(&[], script))).stdout, Run::of(&mut after_shell(setup, &plain)).stdout);
        assert_eq!(world.work(FULL, "umask 002; : > f; mkdir d; stat -c %a f d"), "664\n775\n");
    }

    fn signals_reach_the_command() {
        let world = project();
        for (name, signal) in [("TERM", Signal::TERM), ("INT", Signal::INT), ("HUP", Signal::HUP), ("USR1", Signal::USR1)] {
            let script = format!("trap 'echo {name} > got; exit 3' {name}; : > ready; for i in `seq 2000`; do sleep 0.01; done");
            world.write("wait.sh", script);
            // A shell cannot trap a signal that it inherits as ignored, as in a background job or under `nohup`.
            let mut palisade = world.exec(FULL, "exec env --default-signal sh wait.sh").spawn().unwrap();
            wait_until("it is ready", Duration::from_secs(10), || fs::remove_file(world.path("ready")).is_ok());
            kill_process(Pid::from_child(&palisade), signal).unwrap();
            assert_eq!((palisade.wait().unwrap().code(), world.read("got")), (Some(3), format!("{name}\n")));
        }
    }

    fn what_outlives_the_view_gets_nothing() {
        let world = project();
        let run = world.shell(FULL, "cat src/a.py; (while ls src >/dev/null; do sleep 0.01; done; cat src/a.py $PWD/.env; echo over) 2>/dev/null &");
        assert_eq!(run.stdout, "one\nover\n");
    }

    fn several_directories_each_have_their_rules() {
        let world = World::new(&[("../other/.env", SECRET), ("../other/b", "b\n"), ("inner/c", "c\n")]);
        let flags = ["--full-access", "--dir", ".", "--dir", "../other", "--read-only-dir", "inner"];
        assert_eq!(world.shell(&flags, "cat ../other/.env; mv ../other/b .; rm inner/c; cat b inner/c").stdout, "b\nc\n");
    }

    fn links_can_be_switched_off() {
        let world = project();
        world.link("link", "src/a.py");
        assert_eq!(world.shell(&[], "cat link").stdout, "one\n");
        assert_eq!(world.shell(&["--no-follow-symlinks"], "cat link; readlink link").stdout, "src/a.py\n");
    }
}

#[test]
#[cfg_attr(not(all(has_fuse, runs_as_root)), ignore = "it needs FUSE, and root to become another user")]
fn it_works_for_a_user_who_is_not_root() {
    let world = project();
    // The device may be root's alone here, so the user gets a node of its own in a private mount namespace.
    let script = format!(
        "cp {BINARY} ../palisade; chown -R 1234:1234 ../..; chown 0:0 conf/plain; chown 1234:50 src/a.py; mkdir ../dev; mount -t tmpfs none ../dev; \
         mknod -m 666 ../dev/fuse c 10 229; mount --bind ../dev/fuse /dev/fuse; exec setpriv --reuid 1234 --regid 1234 --clear-groups \
         ../palisade exec --full-access -- sh -c 'id -u; cat .env; echo two >> src/a.py; cat src/a.py; echo x > conf/plain; mv conf/plain p; cat p; mkdir d; chmod 0 d; chmod 755 d; rmdir d && echo gone; umount -l .'"
    );
    let run = Run::of(world.program("unshare").args(["-m", "sh", "-ec", &script]));
    assert_eq!(run.stdout, "1234\none\ntwo\nplain\ngone\n", "{run:?}");
}

#[test]
#[cfg_attr(not(all(has_fuse, has_script_command)), ignore = "it needs FUSE and the `script` command")]
fn a_terminal_in_raw_mode_gets_no_message() {
    let world = project();
    let on_terminal = |setup: &str| {
        let line =
            format!("{BINARY} exec --full-access -- sh -c 'test -t 0 && {setup} && rm db/schema.sql; echo over'");
        Run::of(world.program("script").args(["-qec", &line, "/dev/null"]).stdin(Stdio::null())).stdout
    };
    assert_has(&on_terminal("true"), &["palisade: Denied", "over"]);
    let raw = on_terminal("stty raw");
    assert!(raw.contains("Permission denied") && !raw.contains("palisade: Denied"), "{raw}");
}
