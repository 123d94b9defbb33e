//! A walk shows the files of `git ls-files --cached --others --exclude-standard`, in every kind of checkout.

use std::collections::BTreeSet;

use serde_json::json;

use super::gitignore::{line, write_case};
use super::rule_changes::assert_guarded;
use super::{agents, assert_has};
use crate::calls::write;
use crate::random::{Random, runs};
use crate::world::{SECRET, World};

#[derive(Clone, Copy, Debug)]
enum Checkout {
    Plain,
    Worktree,
    WithSubmodule,
    Sparse,
}

/// Git's files below `folder`, with those of its submodules. A sparse checkout lists files that are not on disk.
fn shown_by_git(world: &World, folder: &str) -> BTreeSet<String> {
    let listed = world.git(&["-C", folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let mut files = BTreeSet::new();
    for name in listed.split_terminator('\0') {
        let path = if folder == "." { name.to_owned() } else { format!("{folder}/{name}") };
        if world.path(&path).is_file() {
            files.insert(path);
        } else if world.has(&format!("{path}/.git")) {
            files.extend(shown_by_git(world, path.trim_end_matches('/')));
        }
    }
    files
}

fn walked(world: &World, flags: &[&str], start: &str) -> BTreeSet<String> {
    let client = world.serve(&[flags, &["--max-response-bytes", "4000000"]].concat());
    let walk = client.ok("search_files", json!({"path": world.path(start), "pattern": "*"}));
    world.found_in(&walk).into_iter().filter(|path| world.path(path).is_file()).collect()
}

fn names(paths: &[&str]) -> BTreeSet<String> {
    paths.iter().map(|path| path.to_string()).collect()
}

/// A repository of random files and patterns. A third of the files are committed, whatever the patterns say.
fn commit_random_cases(world: &World, top: &str, random: &mut Random) {
    world.init_repository(top);
    let paths: Vec<String> = (0..6).flat_map(|case| write_case(world, &format!("{top}/case{case}"), random)).collect();
    let chosen = paths.iter().filter(|path| world.path(path).is_file() && random.one_in(3));
    let chosen: Vec<&str> = chosen.map(|path| &path[top.len() + 1..]).collect();
    world.git(&[&["-C", top, "--literal-pathspecs", "add", "--force", "--"], &chosen[..]].concat());
    world.git(&["-C", top, "commit", "--quiet", "--message", "Add some files"]);
}

fn check_out(world: &World, checkout: Checkout, random: &mut Random) {
    let top = if matches!(checkout, Checkout::Worktree) { "../first" } else { "." };
    commit_random_cases(world, top, random);
    match checkout {
        Checkout::Plain => drop(world.git(&["update-index", "--index-version", random.pick(&["2", "4"])])),
        Checkout::Worktree => drop(world.git(&["-C", top, "worktree", "add", "--quiet", "../app"])),
        Checkout::WithSubmodule => {
            commit_random_cases(world, "../library", random);
            let library = world.path("../library");
            let add = ["-c", "protocol.file.allow=always", "submodule", "add", "--force"];
            world.git(&[&add[..], &[library.to_str().unwrap(), "case0/module"]].concat());
            write_case(world, "case0/module/case1", random);
        }
        Checkout::Sparse => {
            world.git(&["clean", "--quiet", "--force", "-dx"]);
            world.git(&[
                "sparse-checkout",
                "set",
                random.pick(&["--sparse-index", "--no-sparse-index"]),
                "case1",
                "case2",
            ]);
        }
    }
    // New files, some of them in place of committed ones.
    write_case(world, "case1", random);
    world.write(&format!("{top}/.git/info/exclude"), random.several(0..3, line).concat() + "!/case*/\n");
}

fn configure(world: &World, random: &mut Random) {
    let excludes = random.pick(&[".config/git/ignore", "my excludes"]);
    world.write_at_home(excludes, random.several(1..4, line).concat());
    if excludes == "my excludes" {
        world.git(&["config", random.pick(&["--global", "--local"]), "core.excludesFile", "~/my excludes"]);
    }
    world.git(&["config", random.pick(&["--global", "--local"]), "core.ignoreCase", random.pick(&["true", "false"])]);
}

#[test]
fn walks_show_the_files_that_git_lists() {
    let checkouts = [Checkout::Plain, Checkout::Worktree, Checkout::WithSubmodule, Checkout::Sparse];
    let (mut tracked_despite_patterns, mut hidden) = (0, 0);
    for seed in 0..runs(12, 400) {
        let (world, checkout, mut random) = (World::new(&[]), checkouts[seed % 4], Random::new(seed));
        check_out(&world, checkout, &mut random);
        configure(&world, &mut random);
        let (expected, found) = (shown_by_git(&world, "."), walked(&world, &[], "."));
        let (missing, extra): (Vec<_>, Vec<_>) =
            (expected.difference(&found).collect(), found.difference(&expected).collect());
        assert!(
            missing.is_empty() && extra.is_empty(),
            "seed {seed}, {checkout:?}: hidden {missing:?}, shown {extra:?}"
        );
        tracked_despite_patterns +=
            world.git(&["ls-files", "--cached", "--ignored", "--exclude-standard"]).lines().count();
        hidden += world.git(&["ls-files", "--others", "--ignored", "--exclude-standard"]).lines().count();
    }
    assert!(tracked_despite_patterns > 20 && hidden > 20, "{tracked_despite_patterns} and {hidden} prove little");
}

#[test]
fn a_file_is_shown_from_the_moment_that_git_tracks_it() {
    let world = World::new(&[(".gitignore", "build/\n"), ("build/make.sh", "source"), ("build/out", SECRET)]);
    world.init_repository(".");
    let client = world.serve(&["--full-access"]);
    client.refused("read_file", json!({"path": "build/make.sh"}));
    world.git(&["add", "--force", "build/make.sh"]);
    client.ok("modify_file", json!({"path": "build/make.sh", "content": "changed"}));
    assert_eq!(client.ok("list_directory", json!({"path": "build"})).lines().next(), Some("[FILE] make.sh"));
    client.refused("read_file", json!({"path": "build/out"}));
    world.git(&["rm", "--quiet", "--cached", "--force", "build/make.sh"]);
    client.refused("read_file", json!({"path": "build/make.sh"}));
}

#[test]
fn a_damaged_git_index_shows_nothing_that_is_ignored() {
    let world = World::new(&[(".gitignore", "build/\n"), ("src/a", "source"), ("build/out", SECRET)]);
    world.init_repository(".");
    world.git(&["add", "src"]);
    world.git(&["write-tree"]);
    let (sound, client) = (std::fs::read(world.path(".git/index")).unwrap(), world.serve(&[]));
    for place in (0..sound.len()).step_by(4) {
        let mut damaged = sound.clone();
        damaged[place] = 0xff;
        world.write(".git/index.new", damaged);
        std::fs::rename(world.path(".git/index.new"), world.path(".git/index")).unwrap();
        client.refused("read_file", json!({"path": "build/out"}));
        assert_eq!(client.ok("read_file", json!({"path": "src/a"})), "source");
    }
}

#[test]
fn our_own_rules_cover_tracked_files() {
    let rules = agents("forbidden: [key]\nignore: [generated]");
    let world = World::new(&[("AGENTS.md", &rules), ("key", SECRET), ("generated", ""), (".env", SECRET)]);
    world.init_repository(".");
    world.git(&["add", "."]);
    assert_eq!(walked(&world, &[], "."), names(&["AGENTS.md"]));
}

#[test]
fn only_a_real_repository_stops_the_patterns_above_it() {
    let world = World::new(&[(".gitignore", "*.log\n"), ("left/a.log", SECRET), ("real/a.log", "")]);
    world.init_repository(".");
    world.init_repository("real");
    std::fs::create_dir(world.path("left/.git")).unwrap();
    assert_eq!(walked(&world, &[], "."), names(&[".gitignore", "real/a.log"]));
    assert_eq!(walked(&world, &["left"], "left"), names(&[]));
}

#[test]
fn a_pattern_that_would_hide_all_of_a_served_directory_is_dropped_for_it() {
    for patterns in ["code/\n*.log\n", "*.log\n*\n!*/\n"] {
        let world =
            World::new(&[(".gitignore", patterns), ("code/app/main.c", ""), ("code/app/a.log", ""), ("code/b", "")]);
        world.init_repository(".");
        for roots in [&["code/app"][..], &[".", "code/app"]] {
            assert_eq!(walked(&world, roots, "code/app"), names(&["code/app/main.c"]), "{patterns:?} {roots:?}");
            world.serve(roots).refused("read_file", json!({"path": world.path("code/b")}));
        }
    }
}

#[test]
fn an_include_may_depend_on_the_remote_of_the_repository() {
    let world = World::new(&[("a.private", SECRET), ("b", "")]);
    world.init_repository(".");
    world.git(&["remote", "add", "origin", "https://example.invalid/team/app"]);
    world.write_at_home(
        ".gitconfig",
        "[includeIf \"hasconfig:remote.*.url:https://example.invalid/**\"]\npath = team\n",
    );
    world.write_at_home("team", "[core]\nexcludesFile = ~/excludes\n");
    world.write_at_home("excludes", "*.private\n");
    assert_eq!(walked(&world, &[], "."), names(&["b"]));
}

#[test]
fn global_excludes_have_an_origin_and_a_guard() {
    let world = World::new(&[("notes.private", SECRET), ("dotfiles/ignore", "*.private\n"), ("dotfiles/more", "")]);
    world.init_repository(".");
    world.git(&["config", "--global", "core.excludesFile", world.path("dotfiles/ignore").to_str().unwrap()]);
    world.git(&["config", "--global", "include.path", world.path("dotfiles/more").to_str().unwrap()]);
    assert_has(&world.serve(&[]).refused("read_file", json!({"path": "notes.private"})), &["`*.private`", "ignore:1"]);
    assert_has(&world.stdout(0, &["policy", "show", "--all"]), &["*.private"]);
    assert_guarded(
        &world,
        &[],
        [write("dotfiles/ignore", ""), write("dotfiles/more", "[core]\nexcludesFile = /dev/null\n")],
    );
}
