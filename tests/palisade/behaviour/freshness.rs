//! A server that has long been answering from what it remembers sees every change at the next call.

use std::fs;
use std::time::Duration;

use serde_json::json;

use super::{agents, assert_has};
use crate::world::World;

const FORBID: &str = "forbid (principal, action, resource is File);";
const PATH: &str = "sub/deep/a";

/// `PATH` is served until `change`, and then denied by `rule`.
#[track_caller]
fn assert_seen(files: &[(&str, &str)], flags: &[&str], change: impl Fn(&World), rule: &str) {
    let world = World::new(&[(PATH, "text")]);
    files.iter().for_each(|(name, content)| world.write(name, content));
    assert_seen_in(&world, flags, change, rule);
}

#[track_caller]
fn assert_seen_in(world: &World, flags: &[&str], change: impl Fn(&World), rule: &str) {
    let client = world.serve(flags);
    // The server remembers only what has been still for a while.
    for _ in 0..3 {
        client.ok("read_file", json!({"path": PATH}));
        std::thread::sleep(Duration::from_millis(40));
    }
    change(world);
    assert_has(&client.refused("read_file", json!({"path": PATH})), &[rule]);
}

#[test]
fn a_directory_that_is_listed_again_shows_its_changes() {
    let world = World::new(&[("sub/a", ""), ("sub/b", ""), ("sub/.gitignore", "none\n")]);
    let client = world.serve(&[]);
    let list = || client.ok("list_directory", json!({"path": "sub"}));
    let after = |change: &dyn Fn()| {
        std::thread::sleep(Duration::from_millis(60));
        assert_eq!(list(), list());
        change();
        list()
    };
    assert_eq!(after(&|| world.write("sub/c", "")), "[FILE] .gitignore\n[FILE] a\n[FILE] b\n[FILE] c");
    assert_eq!(after(&|| fs::remove_file(world.path("sub/a")).unwrap()), "[FILE] .gitignore\n[FILE] b\n[FILE] c");
    assert_eq!(
        after(&|| world.write("sub/.gitignore", "b\n")),
        "[FILE] .gitignore\n[FILE] c\n[1 entry hidden by rules.]"
    );
}

#[test]
fn a_new_rule_file_is_seen() {
    let rules = agents("forbidden: a");
    let given = [("../given/old.cedar", "// None\n"), (".palisade/tests.yaml", "")];
    for (name, content) in [
        ("../AGENTS.md", rules.as_str()),
        ("AGENTS.md", &rules),
        ("sub/deep/AGENTS.md", &rules),
        ("sub/.gitignore", "a\n"),
        (".git/info/exclude", "a\n"),
        (".palisade/policies/new.cedar", FORBID),
        ("../.palisade/policies/new.cedar", FORBID),
        ("../given/new.cedar", FORBID),
    ] {
        let rule = name.rsplit('/').next().unwrap();
        let world = World::new(&given);
        world.write(PATH, "text");
        world.init_repository(".");
        assert_seen_in(&world, &["--policy", "../given"], |world| world.write(name, content), rule);
    }
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_seen() {
    for name in ["../AGENTS.md", "sub/AGENTS.md"] {
        let change = |world: &World| {
            let modified = world.path(name).metadata().unwrap().modified().unwrap();
            world.write(name, agents("forbidden: a"));
            fs::File::options().write(true).open(world.path(name)).unwrap().set_modified(modified).unwrap();
        };
        assert_seen(&[(name, &agents("forbidden: b"))], &[], change, "AGENTS.md:2");
    }
}

#[test]
fn a_new_repository_above_brings_its_ignore_file_in() {
    assert_seen(&[("../.gitignore", "a\n")], &[], |world| world.init_repository(".."), ".gitignore:1");
}

#[cfg(unix)]
mod on_unix {
    use super::*;

    #[test]
    fn a_directory_that_is_swapped_is_looked_at_again() {
        for swapped in ["sub", "../app"] {
            let change = |world: &World| {
                let place = fs::canonicalize(world.path(swapped)).unwrap();
                fs::rename(&place, world.base.join("old")).unwrap();
                fs::rename(world.base.join("new"), place).unwrap();
            };
            assert_seen(&[("../new/AGENTS.md", &agents("forbidden: a"))], &[], change, "AGENTS.md:2");
        }
    }

    #[test]
    fn a_directory_that_is_moved_out_and_linked_is_outside() {
        let change = |world: &World| {
            fs::rename(world.path("sub"), world.path("../old")).unwrap();
            world.link("sub", "../old");
        };
        assert_seen(&[], &[], change, "outside");
    }

    #[test]
    fn a_change_behind_a_link_is_seen() {
        let (before, after) = (agents("forbidden: b"), agents("forbidden: a"));
        let retarget = |world: &World| {
            fs::remove_file(world.path("../common/current")).unwrap();
            world.link("../common/current", "two");
        };
        let rewrite = |world: &World| world.write("../common/one/rules.md", &after);
        for change in [&retarget as &dyn Fn(&World), &rewrite] {
            let world =
                World::new(&[(PATH, "text"), ("../common/one/rules.md", &before), ("../common/two/rules.md", &after)]);
            world.link("../common/current", "one");
            world.link("sub/AGENTS.md", "../../common/current/rules.md");
            assert_seen_in(&world, &[], change, "sub/AGENTS.md:2");
        }
    }
}
