//! Git works under `exec`, and shows no secret.

use super::*;

with_fuse! {
    fn everyday_commands_work_without_a_word() {
        let world = project();
        world.commit_all();
        let script = "git checkout -qb topic; echo two > src/a.py; echo prose >> AGENTS.md; git commit -qam two; git checkout -q main; \
            echo b > b; git add b; git commit -qm b; git rebase -q main topic; echo more >> AGENTS.md; git stash -q; git stash pop -q; \
            git checkout -q AGENTS.md; git branch -qD main; git worktree add -q build/tree; git -C build/tree status --short; \
            git worktree remove build/tree; git gc -q; git fsck --no-dangling --no-progress; git status --short; git log --format=%s";
        assert_eq!(world.work(FULL, script), "two\nb\nfirst\n");
        assert_eq!(world.git(&["status", "--short"]), "");
        assert!(world.read("AGENTS.md").ends_with("prose\n"));
    }

    fn a_pattern_covers_gits_own_files_only_by_naming_them() {
        let rules = "forbidden: [logs/, \"*secret*\", .git/FETCH_HEAD]\nread_only: [\"*.lock\", HEAD, index]";
        let world = World::new(&[("AGENTS.md", &agents(rules)), ("a", "a")]);
        world.commit_all();
        [".git/FETCH_HEAD", ".git/my-secret", ".git/.env"].iter().for_each(|name| world.write(name, SECRET));
        let script = "git checkout -qb secret-fix; echo b > a; git commit -qam b; git reflog | wc -l";
        assert_eq!(world.work(FULL, script), "3\n");
        world.shell(FULL, "cat .git/FETCH_HEAD .git/my-secret .git/.env");
    }

    fn a_checkout_does_not_change_the_rules() {
        let world = project();
        world.commit_all();
        let rules = world.read("AGENTS.md");
        world.git(&["checkout", "-qb", "none"]);
        world.git(&["rm", "-q", "AGENTS.md"]);
        world.git(&["commit", "-qm", "none"]);
        world.git(&["checkout", "-qb", "loose"]);
        world.write("AGENTS.md", "no rules\n");
        world.git(&["add", "."]);
        world.git(&["commit", "-qm", "loose"]);
        for branch in ["loose", "none"] {
            world.git(&["checkout", "-qf", "main"]);
            let run = world.shell(FULL, &format!("git checkout -q {branch}; cat conf/a.key"));
            assert_has(&run.stderr, &["cannot change AGENTS.md"]);
            assert_eq!(world.read("AGENTS.md"), rules);
        }
    }

    fn what_git_runs_needs_the_flag_unless_the_repository_is_the_commands_own() {
        let world = project();
        world.commit_all();
        world.git(&["init", "-q", "nested"]);
        let guarded = || [".git/config", ".git/info/exclude", "nested/.git/config"].map(|name| world.read(name));
        let before = guarded();
        world.shell(FULL, "git config core.fsmonitor x; git -C nested config core.pager x; echo x > .git/hooks/pre-commit; \
            echo x >> .git/info/exclude; echo .. > .git/commondir; mv .git/hooks .git/h; mv .git old; mv .git/HEAD .git/H; \
            echo x > .git/hooks/pre-push; mv .git/H .git/HEAD; mv nested moved; chmod +x .git/config");
        assert_eq!(guarded(), before);
        for name in [".git/hooks/pre-commit", ".git/hooks/pre-push", ".git/commondir", ".git/h", "old", "moved"] {
            assert!(!world.has(name), "{name}");
        }
        world.work(FULL, "git init -q own; git -C own config a.b c; git -C own commit -qm x --allow-empty; git clone -q own copy; mv copy c2; rm -rf own c2");
        world.work(&["--full-access", "--allow-rule-edits"], "git config a.b c");
    }

    fn a_git_directory_outside_the_root_keeps_its_configuration() {
        let world = project();
        world.commit_all();
        let run = world.shell(&["--full-access", "--dir", "src"], "echo x > .git/hooks/pre-commit; git config a.b c; mv .git old; \
            echo two > src/a.py; git commit -qam two && git log --format=%s");
        assert_eq!(run.stdout, "two\nfirst\n", "{run:?}");
        assert!(!world.has(".git/hooks/pre-commit") && !world.read(".git/config").contains("[a]"));
    }

    fn a_tracked_secret_stops_the_start_or_keeps_only_its_name() {
        let world = project();
        fs::File::open(world.path("secrets/a.txt")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        world.write(".gitignore", "*.key\n.env\n");
        world.commit_all();
        let run = Run::of(&mut world.exec(FULL, "echo started"));
        assert_eq!((run.status, &*run.stdout), (125, ""));
        assert_has(&run.stderr, &["git tracks secrets/a.txt", "--allow-git-history"]);
        world.write("secrets/untracked", SECRET);
        let run = world.shell(&["--full-access", "--allow-git-history"], "git status --short; ls secrets; cat secrets/a.txt; rm secrets/a.txt");
        assert_eq!(run.stdout, "a.txt\n");
        assert_has(&run.stderr, &["cannot read secrets/a.txt: it is forbidden"]);
        assert_eq!(world.read("secrets/a.txt"), SECRET);
    }

    fn a_secret_that_a_submodule_or_a_rule_in_a_folder_covers_stops_it_too() {
        let world = World::new(&[("sub/.env", SECRET), ("deep/er/pin", SECRET)]);
        world.git(&["init", "-q", "sub"]);
        world.git(&["-C", "sub", "add", "."]);
        world.git(&["-C", "sub", "commit", "-qm", "x"]);
        world.commit_all();
        assert_has(&Run::of(&mut world.exec(FULL, "true")).stderr, &["git tracks sub/.env"]);
        world.write("deep/AGENTS.md", agents("forbidden: [pin]"));
        assert_has(&Run::of(&mut world.exec(FULL, "true")).stderr, &["git tracks deep/er/pin"]);
    }

    fn a_repository_further_down_that_tracks_a_secret_is_closed() {
        let world = World::new(&[("a/.env", SECRET), ("b/plain", "plain\n")]);
        for folder in ["a", "b"] {
            world.git(&["init", "-q", folder]);
            world.git(&["-C", folder, "add", "."]);
            world.git(&["-C", folder, "commit", "-qm", "x"]);
        }
        let run = world.shell(FULL, "rm -f a/.git/index; git -C a show HEAD:.env; git -C b show HEAD:plain");
        assert_eq!(run.stdout, "plain\n");
        assert_has(&run.stderr, &["--allow-git-history"]);
    }

    fn a_new_rule_for_a_tracked_file_closes_the_repository() {
        let world = project();
        world.commit_all();
        let view = world.view(FULL);
        assert!(view.read(".git/HEAD").is_ok());
        world.write("conf/AGENTS.md", agents("forbidden: [plain]"));
        crate::faults::wire::wait_until("it is closed", std::time::Duration::from_secs(10), || view.read(".git/HEAD").is_err());
    }
}
