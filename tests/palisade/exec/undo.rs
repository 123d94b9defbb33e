//! One run is one change in the journal.

use super::*;

with_fuse! {
    fn a_run_is_listed_by_its_net_effect_and_undone_whole() {
        let world = project();
        world.write("build/old", "old");
        let before = tree_below(&world.root);
        world.work(FULL, "echo two > src/a.py; : > t; rm t; mv conf/plain p; chmod +x p; echo x > build/new; rm build/old; touch .gitignore");
        let history = world.stdout(0, &["history"]);
        assert!(history.ends_with("exec  by default  deleted conf/plain, created p, edited src/a.py\n"), "{history}");
        assert_has(&world.stdout(0, &["history", "1"]), &["-one\n+two"]);
        world.stdout(0, &["undo"]);
        fs::remove_file(world.path("build/new")).unwrap();
        world.write("build/old", "old");
        assert!(tree_below(&world.root) == before);
    }

    fn a_run_that_changes_nothing_that_counts_leaves_no_record() {
        let world = project();
        world.work(FULL, "cat src/a.py; mkdir build; : > build/out; : > t; rm t; exec 3<> src/a.py");
        assert_eq!(world.stdout(0, &["history"]), "");
    }

    fn ignoring_a_file_first_does_not_keep_it_out_of_the_journal() {
        let world = project();
        let before = tree_below(&world.root);
        world.work(FULL, "printf 'src/\\nout/\\n' >> .gitignore; rm -r src; mkdir out; : > out/x");
        world.stdout(0, &["undo"]);
        fs::remove_dir_all(world.path("out")).unwrap();
        assert!(tree_below(&world.root) == before);
    }

    fn what_is_moved_out_of_an_ignored_path_goes_back_there() {
        let world = project();
        world.write("build/data/x.csv", "precious");
        world.write("build/y.csv", "too");
        let before = tree_below(&world.root);
        world.work(FULL, "mv build/data dataset; mv build/y.csv y.csv");
        world.stdout(0, &["undo"]);
        assert!(tree_below(&world.root) == before);
    }

    fn a_clone_with_rules_of_its_own_is_undone() {
        let world = project();
        world.write("../library/AGENTS.md", agents("read_only: [/LICENSE]"));
        world.write("../library/LICENSE", "free");
        for arguments in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "first"]] {
            world.git(&[&["-C", "../library"], arguments].concat());
        }
        world.work(FULL, "echo two > src/a.py; git clone -q ../library clone");
        world.stdout(0, &["undo"]);
        assert!(world.read("src/a.py") == "one\n" && !world.has("clone/LICENSE"));
    }

    fn a_person_who_saves_a_file_that_the_command_has_open_loses_nothing() {
        for (name, saves_by_rename) in [("a.md", false), ("a.md", true), ("a.txt", false), ("a.txt", true)] {
            let world = World::new(&[(name, "first\n")]);
            let view = world.view(FULL);
            let mut open = fs::OpenOptions::new().append(true).open(view.path(name)).unwrap();
            open.write_all(b"command\n").unwrap();
            if saves_by_rename {
                world.write("new", "first\nthe person\n");
                fs::rename(world.path("new"), world.path(name)).unwrap();
            } else {
                fs::OpenOptions::new().append(true).open(world.path(name)).unwrap().write_all(b"the person\n").unwrap();
            }
            drop(open);
            view.end();
            assert_eq!(world.run(&["undo"]).status, 1, "{name} {saves_by_rename}");
            assert_has(&world.read(name), &["first\n", "the person\n"]);
            assert!(saves_by_rename || world.read(name).contains("command\n"));
        }
    }

    fn held_content_does_not_overwrite_what_a_person_wrote_meanwhile() {
        let world = World::new(&[("a.md", "first\n")]);
        let view = world.view(FULL);
        let mut open = fs::File::create(view.path("a.md")).unwrap();
        open.write_all(b"command\n").unwrap();
        world.write("a.md", "the person\n");
        drop(open);
        assert_has(&view.end(), &["another program changed it"]);
        assert_eq!(world.read("a.md"), "the person\n");
    }

    fn work_of_a_person_during_the_run_is_never_overwritten() {
        for is_changed_again in [false, true] {
            let world = project();
            let view = world.view(FULL);
            let append = || fs::OpenOptions::new().append(true).open(view.path("src/a.py")).unwrap().write_all(b"command\n").unwrap();
            append();
            world.write("src/a.py", "a person's work\n");
            is_changed_again.then(append);
            view.end();
            let run = world.run(&["undo"]);
            assert!(run.status == 1 && run.stderr.contains("src/a.py has changed since"), "{run:?}");
        }
    }

    fn a_run_that_was_killed_can_be_undone() {
        let world = project();
        let (before, view) = (tree_below(&world.root), world.view(FULL));
        fs::rename(view.path("src"), view.path("lib")).unwrap();
        let mut open = fs::File::create(view.path("conf/plain")).unwrap();
        open.write_all(b"half").unwrap();
        drop(view);
        assert_eq!(world.read("conf/plain"), "half");
        world.stdout(0, &["undo"]);
        assert!(tree_below(&world.root) == before);
    }

    fn what_is_too_large_to_keep_is_said_and_spares_the_start_of_the_run() {
        let world = project();
        fs::File::create(world.path("large")).unwrap().set_len(600 << 20).unwrap();
        let run = world.shell(FULL, "echo two > src/a.py; rm large");
        assert_has(&run.stderr, &["Change 1 is the start of this run", "512 MiB"]);
        assert_has(&world.run(&["undo"]).stderr, &["was not kept"]);
        world.stdout(0, &["undo", "1"]);
        assert_eq!(world.read("src/a.py"), "one\n");
        assert_has(&world.shell(&["--full-access", "--no-journal"], "rm src/a.py").stderr, &["cannot be undone"]);
    }
}
