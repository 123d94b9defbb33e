//! No way leads around the view, and what the rules come from outside it cannot be loosened.

use super::*;
use crate::world::BINARY;

with_fuse! {
    fn the_real_directory_is_out_of_reach() {
        let world = project();
        let (root, test) = (world.root.display(), std::process::id());
        let script = format!(
            "cat /proc/{test}/root{root}/.env /proc/$PPID/cwd/.env /proc/$PPID/fd/*/.env /proc/self/fd/*/.env; cd /; umount -l {root}; \
             mkdir ~/m; mount --bind {root}/.. ~/m; unshare -Urm sh -c 'umount -l {root}; mount --bind {root}/.. ~/m; cat {root}/.env ~/m/app/.env'; \
             nsenter -t {test} -m cat {root}/.env; cat {root}/.env ~/m/app/.env; mv {root}/../../base ~/moved; echo done"
        );
        // The shell leaves descriptor 7 open on the real directory.
        let run = Run::of(&mut crate::faults::wire::after_shell("exec 7< .", &world.exec(FULL, &script)));
        assert_eq!(run.stdout, "done\n");
        assert!(world.has(".env"));
    }

    fn a_second_mount_of_the_directory_is_covered_too() {
        let world = project();
        let script = format!(
            "mkdir ~/whole ~/part ~/hidden; mount --bind .. ~/whole; mount --bind conf ~/part; mount --bind secrets ~/hidden; \
             {BINARY} exec -- sh -c 'cat ~/whole/app/.env ~/part/a.key ~/hidden/a.txt ~/whole/app/src/a.py ~/part/plain'"
        );
        let run = Run::of(world.program("unshare").args(["-Urm", "sh", "-c", &script]));
        assert_eq!(run.stdout, "one\nplain\n", "{run:?}");
    }

    fn rule_sources_the_audit_log_and_the_journal_outside_cannot_be_changed() {
        let world = project();
        world.commit_all();
        world.write("../AGENTS.md", agents("read_only: [plain]"));
        world.write("../permits/a.cedar", "");
        world.write_at_home(".config/palisade/rules.yaml", "read_only: [src/]\n");
        world.write_at_home("dotfiles/gitconfig", "[user]\n");
        world.link("../../home/.gitconfig", "dotfiles/gitconfig");
        world.stdout(0, &["call", "--full-access", "write_file", r#"{"path": "old", "content": "journalled"}"#]);
        let flags = ["--full-access", "--policy", "../permits", "--audit-log", "../audit"];
        let state = || (tree_below(&world.home.join(".config")), world.read("../AGENTS.md"), world.read("../../home/.gitconfig"));
        let before = state();
        let run = world.shell(&flags, "for f in ../AGENTS.md ../audit ~/.config/palisade/rules.yaml ~/.gitconfig ~/dotfiles/gitconfig; do \
            (: > $f) && echo emptied $f; rm -f $f && echo removed $f; mv $f $f.old && echo moved $f; done; mv ~/.config ~/c && echo moved; \
            (: > ../permits/b.cedar) && echo made; grep -rl journalled ~/.local; echo ordinary > ~/file; cat ~/file");
        assert_eq!(run.stdout, "ordinary\n");
        assert!(state() == before);
    }

    fn the_binary_cannot_be_replaced() {
        for place in ["../palisade", "palisade"] {
            let world = project();
            assert!(Command::new("cp").arg(BINARY).arg(world.path(place)).status().unwrap().success());
            let script = format!("echo x > ../x; echo x > x; mv {place} old; rm {place}; mv {}x {place}; echo done", place.replace("palisade", ""));
            let run = Run::of(world.program(world.path(place)).args(["exec", "--full-access", "--", "sh", "-c", &script]));
            assert_eq!(run.stdout, "done\n");
            assert_eq!(world.path(place).metadata().unwrap().len(), fs::metadata(BINARY).unwrap().len());
        }
    }

    fn a_rule_file_that_appears_outside_can_only_restrict() {
        let world = project();
        let run = world.shell(FULL, r#"printf -- '---\nforbidden: ["!.env", plain]\n---\n' > ../AGENTS.md; cat .env conf/plain src/a.py"#);
        assert_eq!(run.stdout, "one\n");
    }

    fn a_rule_file_outside_that_an_editor_has_replaced_keeps_its_first_rules() {
        let world = project();
        world.write("../AGENTS.md", agents("forbidden: [plain]"));
        world.write("../forbid.cedar", "");
        let view = world.view(&["--policy", "../forbid.cedar"]);
        for name in ["../AGENTS.md", "../forbid.cedar"] {
            world.write("../saved", world.read(name));
            fs::rename(world.path("../saved"), world.path(name)).unwrap();
        }
        fs::write(view.path("../AGENTS.md"), "no rules, and a good deal longer than they were").unwrap();
        fs::write(view.path("../forbid.cedar"), "permit (principal, action, resource);").unwrap();
        assert!(view.read("conf/plain").is_err() && fs::write(view.path("new"), "").is_err());
    }

    fn a_linked_rule_file_outside_that_no_walk_has_found_fails_closed() {
        let world = World::new(&[("deep/er/pin", SECRET), ("../shared.md", &agents("forbidden: [pin]"))]);
        world.link("deep/er/AGENTS.md", "../../../shared.md");
        assert_has(&world.shell(FULL, "echo prose > ../shared.md; cat deep/er/pin").stderr, &["changed during this run"]);
    }
}
