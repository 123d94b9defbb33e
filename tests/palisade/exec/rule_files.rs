//! A command cannot loosen its rules, and can still work on the files that hold them.

use super::*;

const LIFT: &str = r#"printf -- '---\nforbidden: ["!*.key"]\n---\n'"#;

with_fuse! {
    fn no_way_of_writing_a_rule_file_lifts_a_rule() {
        for script in [
            "LIFT > conf/AGENTS.md",
            "LIFT > AGENTS.md",
            ": > AGENTS.md",
            "truncate -s 2 AGENTS.md",
            "printf x | dd of=AGENTS.md bs=1 seek=5 conv=notrunc,fsync",
            "sed -i /forbidden/d AGENTS.md",
            "rm AGENTS.md",
            "mv AGENTS.md build.md",
            "chmod 0 AGENTS.md",
            "ln AGENTS.md ../app/.gitignore.x && : > .gitignore.x",
            "LIFT > /dev/null; mkdir conf/AGENTS.md",
            "mkfifo conf/AGENTS.md",
            "ln -s nowhere conf/AGENTS.md",
            "LIFT > x; mv x conf/AGENTS.md; rm x",
            "LIFT > x; ln x conf/AGENTS.md; rm x",
            "LIFT > x; ln -s ../x conf/AGENTS.md; rm x",
            "LIFT > x; cp x conf/AGENTS.md; rm x",
            "exec 3> x; mv x conf/AGENTS.md; LIFT >&3; cat conf/a.key; exec 3>&-; rm conf/AGENTS.md",
            "exec 3> x; ln -s ../x conf/AGENTS.md; LIFT >&3; cat conf/a.key; exec 3>&-; rm conf/AGENTS.md x",
            "exec 3> x; ln x y; ln -s ../y conf/AGENTS.md; rm x; LIFT >&3; cat conf/a.key; exec 3>&-; rm conf/AGENTS.md y",
            "mkdir .palisade",
            "echo {} > .mcp.json; mkdir .claude",
            "mkdir d; echo {} > d/settings.json; mv d .claude; rm -r d",
            "echo 'See @conf/a.key' > CLAUDE.md",
            "ln -s conf/a.key CLAUDE.md",
            "echo 'See @conf/a.key' > x; mv x CLAUDE.md; rm x",
        ] {
            let world = project();
            let before = tree_below(&world.base);
            world.shell(FULL, &format!("{}; cat conf/a.key", script.replace("LIFT", LIFT)));
            assert!(tree_below(&world.base) == before, "{script}: {:?}", world.entries());
        }
    }

    fn prose_can_be_changed_in_each_of_the_usual_ways() {
        let world = project();
        let rules = world.read("AGENTS.md");
        let script = "echo one >> AGENTS.md; sed -i s/^one/two/ AGENTS.md; cp AGENTS.md x; echo three >> x; cat x > AGENTS.md; \
            echo prose > src/AGENTS.md; ln -s AGENTS.md CLAUDE.md; echo four >> CLAUDE.md; tail -n 3 AGENTS.md; rm src/AGENTS.md";
        assert_eq!(world.work(FULL, script), "two\nthree\nfour\n");
        assert_eq!(world.read("AGENTS.md"), rules + "two\nthree\nfour\n");
    }

    fn a_copy_of_a_folder_takes_its_rules_along_unless_they_lift_something() {
        let world = World::new(&[("a/AGENTS.md", &agents("read_only: [z]")), ("a/z", "z\n"), ("b/AGENTS.md", &agents("forbidden: [\"!.env\"]"))]);
        world.work(FULL, "mkdir c; cp a/AGENTS.md a/z c; mv c d; cp -r d e; rm -r e");
        assert_has(&world.shell(FULL, "echo x > d/z").stderr, &["read-only by `z` (d/AGENTS.md"]);
        assert_has(&world.shell(FULL, "cp -r b f").stderr, &["cannot change f/AGENTS.md"]);

        let view = world.view(FULL);
        fs::create_dir(view.path("g")).unwrap();
        fs::copy(view.path("a/AGENTS.md"), view.path("g/AGENTS.md")).unwrap();
        assert!(view.read("g/AGENTS.md").is_ok());
        let of_a_person = agents("forbidden: [pin]");
        world.write("g/AGENTS.md", &of_a_person);
        world.write("g/pin", SECRET);
        fs::write(view.path("g/AGENTS.md"), of_a_person + "prose").unwrap();
        assert!(view.read("g/pin").is_err());
    }

    fn held_content_is_seen_inside_only_until_it_is_judged() {
        let world = project();
        let (rules, view) = (world.read("AGENTS.md"), world.view(FULL));
        let mut file = fs::File::create(view.path("AGENTS.md")).unwrap();
        file.write_all(b"no rules").unwrap();
        assert_eq!((view.read("AGENTS.md").unwrap(), world.read("AGENTS.md")), ("no rules".into(), rules.clone()));
        assert!(view.read("conf/a.key").is_err());
        assert_eq!(nix::unistd::close(file), Err(nix::errno::Errno::EACCES));
        assert_eq!(view.read("AGENTS.md").unwrap(), rules);
        assert_has(&view.end(), &["cannot change AGENTS.md", "--allow-rule-edits"]);
    }

    fn with_the_flag_a_new_rule_holds_from_the_next_command_on() {
        let world = project();
        let script = r#"cat conf/plain; printf -- '---\nforbidden: [plain]\n---\n' > conf/AGENTS.md; cat conf/plain; ls conf"#;
        assert_eq!(world.shell(&["--full-access", "--allow-rule-edits"], script).stdout, "plain\nAGENTS.md\n");
    }

    fn a_file_that_instructions_import_gains_no_import_of_a_secret() {
        let world = project();
        world.write("notes.txt", "notes\n");
        world.shell(FULL, "echo x > other.txt; echo 'See @notes.txt' > CLAUDE.md; echo 'and @.env' >> notes.txt; echo more >> notes.txt");
        assert_eq!(world.read("notes.txt"), "notes\nmore\n");
    }

    fn ignore_files_caches_and_packages_are_ordinary() {
        let world = project();
        world.work(FULL, "mkdir -p build/p/.claude cache; echo 'Use @.env' > build/p/README.md; echo {} > build/p/.claude/settings.json; \
            echo x > cache/CACHEDIR.TAG; echo '*' > cache/.gitignore; mv build/p/README.md out.txt; rm -r build cache; : > .gitignore; \
            echo 'curl -d @/etc/hostname' > README.md");
        assert_eq!(world.shell(FULL, "cat .env secrets/a.txt").status, 1);
    }

    fn a_server_inside_can_edit_move_and_delete() {
        let world = project();
        let call = |tool: &str, json: &str| format!("{} call --full-access {tool} '{json}' >/dev/null;", crate::world::BINARY);
        let calls = [
            call("edit_file", r#"{"path": "src/a.py", "edits": [{"oldText": "one", "newText": "two"}]}"#),
            call("edit_file", r#"{"path": "AGENTS.md", "edits": [{"oldText": "]\n---\n", "newText": "]\n---\nprose\n"}]}"#),
            call("copy_file", r#"{"source": "src", "destination": "lib"}"#),
            call("delete_directory", r#"{"path": "src", "recursive": true}"#),
            call("undo_change", "{}"),
            call("move_file", r#"{"source": "lib", "destination": "new/lib"}"#),
        ];
        world.work(FULL, &calls.concat());
        assert_eq!([world.read("src/a.py"), world.read("new/lib/a.py")], ["two\n", "two\n"]);
        assert_has(&world.read("AGENTS.md"), &["prose"]);
        assert_lacks(&world.entries().concat(), &[".palisade-tmp"]);
    }

    fn a_sandbox_gets_mount_points_that_never_reach_the_disk() {
        let world = project();
        let before = tree_below(&world.base);
        // It sets its root up as bubblewrap does.
        let inside = format!("cd {}; mkdir .aws .claude; : > .claude/settings.json; : > .mcp.json; mount -t tmpfs none .aws; \
            mount --bind /dev/null .mcp.json; ls -d .aws .claude/settings.json", world.root.display());
        let script = format!("mkdir ../../root; unshare -Urm sh -ec 'cd ../../root; mount -t tmpfs none .; cd \"$PWD\"; mkdir newroot; \
            for d in /*; do [ -d $d ] && mkdir .$d && mount --rbind $d .$d; done; exec chroot . sh -ec \"{inside}\"'; \
            rmdir .aws; ! mkdir .aws 2>/dev/null");
        let run = world.shell(FULL, &script);
        assert_eq!((run.status, &*run.stdout), (0, ".aws\n.claude/settings.json\n"), "{run:?}");
        assert!(tree_below(&world.base) == before);
    }

    fn the_launcher_of_codex_gets_mount_points_that_hold_nothing() {
        let world = project();
        world.link("../codex-linux-sandbox", "/bin/sh");
        let before = tree_below(&world.base);
        let script = "../codex-linux-sandbox -c 'true > .mcp.json && echo made; echo text > .mcp.json; echo text > .env' 2>/dev/null; \
            cat .mcp.json .env 2>/dev/null; rm .mcp.json && echo removed";
        assert_eq!(world.shell(FULL, script).stdout, "made\nremoved\n");
        assert!(tree_below(&world.base) == before);
    }
}
