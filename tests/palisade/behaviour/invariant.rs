//! Without `change_rules`, no call and no set of concurrent calls leaves any entry with more access than it had, lifts
//! a rule for a path that does not exist yet, or leaves a rule file broken. What loosens nothing stays allowed.

mod client_configuration;
#[cfg(target_os = "linux")]
mod concurrent_calls;
mod decisions;
mod imports;
mod rule_sources;

use super::rule_changes::{assert_allowed, assert_guarded};
use super::{agents, assert_has, assert_lacks};
use crate::calls::{Call, copy, delete, delete_tree, edit, moving, read, replace, write};
use crate::world::{SECRET, World};

/// Each call is denied under `--full-access`, for whatever reason, and changes nothing.
#[track_caller]
fn assert_denied(world: &World, flags: &[&str], calls: impl IntoIterator<Item = Call>) {
    let client = world.serve(&[&["--full-access"], flags].concat());
    for (tool, arguments) in calls {
        let reply = client.refused(tool, arguments.clone());
        assert!(reply.starts_with("Denied"), "{tool} {arguments}: {reply}");
    }
}

/// The reply to a call that succeeds under `--full-access`.
#[track_caller]
fn reply_to(world: &World, (tool, arguments): Call) -> String {
    world.serve(&["--full-access"]).ok(tool, arguments)
}

#[test]
fn one_call_cannot_change_a_pattern_and_its_copy() {
    let world = World::new(&[(".gitignore", "local.cfg\n"), ("sub/local.cfg", SECRET)]);
    assert_allowed(&world, &[], [write("sub/.gitignore", "local.cfg\n")]);
    assert_guarded(&world, &[], [replace(".", "local", "site")]);
    assert_allowed(&world, &["--allow-rule-edits"], [replace(".", "local", "site")]);
}

#[test]
fn a_repeated_pattern_may_go_while_its_copy_stays() {
    let world = World::new(&[(".gitignore", "*.log\n"), ("sub/.gitignore", "*.log\n"), ("sub/a.log", SECRET)]);
    assert_allowed(&world, &[], [write(".gitignore", "# Nothing\n")]);
    assert_guarded(&world, &[], [delete("sub/.gitignore")]);
}

#[test]
fn one_call_may_change_several_ignore_files_if_nothing_comes_back() {
    let world = World::new(&[(".gitignore", "*.log\n*.old\n"), ("sub/.gitignore", "*.old\n"), ("sub/a.log", SECRET)]);
    assert_allowed(&world, &[], [replace(".", "old", "tmp")]);
    assert_eq!([world.read(".gitignore"), world.read("sub/.gitignore")], ["*.log\n*.tmp\n", "*.tmp\n"]);
}

#[test]
fn a_moved_gitignore_is_judged_with_its_old_place_empty() {
    let world = World::new(&[(".gitignore", "*.log\n"), ("a/b/.gitignore", "!*.log\n/x.log\n"), ("a/b/x.log", SECRET)]);
    assert_guarded(&world, &[], [moving("a/b/.gitignore", "a/.gitignore")]);
}

#[test]
fn a_gitignore_may_move_to_where_it_covers_the_same_files() {
    let world = World::new(&[("sub/.gitignore", "*.log\n"), ("sub/a.log", SECRET)]);
    assert_allowed(&world, &[], [moving("sub/.gitignore", ".gitignore")]);
    assert_denied(&world, &[], [read("sub/a.log")]);
}

/// `gen/a.lock` does not exist and is read-only. `vendor/AGENTS.md` would lift that if it came to `gen`.
fn assert_vendor_cannot_become_gen(vendor_rules: &str) {
    let world =
        World::new(&[("AGENTS.md", &agents("read_only: [gen/*.lock]")), ("vendor/AGENTS.md", &agents(vendor_rules))]);
    assert_guarded(&world, &[], [copy("vendor", "gen"), moving("vendor", "gen")]);
    assert_allowed(&world, &["--allow-rule-edits"], [copy("vendor", "gen"), write("gen/a.lock", "")]);
}

#[test]
fn a_folder_cannot_carry_inherit_false_to_a_path_with_rules() {
    assert_vendor_cannot_become_gen("inherit: false");
}

#[test]
fn a_folder_cannot_carry_a_negated_pattern_to_a_path_with_rules() {
    assert_vendor_cannot_become_gen("read_only: [\"!*.lock\"]");
}

#[test]
fn a_folder_whose_rules_only_restrict_may_be_copied_moved_and_deleted() {
    let world =
        World::new(&[("AGENTS.md", &agents("read_only: [\"*.lock\"]")), ("a/AGENTS.md", &agents("forbidden: [key]"))]);
    assert_allowed(&world, &[], [copy("a", "b"), moving("a", "deep/c"), delete_tree("b")]);
    assert_denied(&world, &[], [write("deep/c/key", ""), write("deep/c/a.lock", "")]);
}

#[test]
fn an_ignored_file_cannot_move_below_a_cache_folder() {
    let tag = ("build/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    let world = World::new(&[(".gitignore", "*.db\n"), ("data/only.db", SECRET), ("old/__pycache__/a.pyc", ""), tag]);
    let caches = ["__pycache__/data", "old/__pycache__/data", "build/data", "build/deep/data"];
    assert_denied(&world, &[], caches.map(|destination| moving("data", destination)));
    assert_denied(&world, &[], [moving("build/CACHEDIR.TAG", "data/CACHEDIR.TAG")]);
    assert_allowed(&world, &[], [moving("data", "store/data"), delete_tree("old"), delete_tree("build")]);
}

#[test]
fn overlapping_roots_keep_a_gitignore_guarded() {
    for roots in [[".", "sub"], ["sub", "."], [".", "sub/deep"]] {
        let world = World::new(&[(".gitignore", "*.log\n"), ("sub/deep/a.log", SECRET), ("sub/deep/a.txt", "")]);
        // In a repository, the outer .gitignore counts under the inner root too.
        world.init_repository(".");
        let [outer, inner] = [".gitignore", "sub/.gitignore"].map(|name| world.path(name).display().to_string());
        assert_guarded(&world, &roots, [write(&outer, "# Nothing\n"), delete(&outer), write(&inner, "!*.log\n")]);
        assert_allowed(&world, &roots, [write(&outer, "*.log\n*.tmp\n"), write(&inner, "*.old\n")]);
    }
}

#[test]
fn a_read_only_dir_that_is_missing_at_start_still_binds() {
    let world = World::new(&[("a.txt", "")]);
    let client = world.serve(&["--full-access", ".", "--read-only-dir", "gen"]);
    let refuse = |(tool, arguments): Call| assert_has(&client.refused(tool, arguments), &["Denied", "read-only"]);
    [write("gen/new", ""), moving("a.txt", "gen/a.txt")].into_iter().for_each(refuse);
    world.write("gen/built", "later");
    [write("gen/built", ""), delete("gen/built")].into_iter().for_each(refuse);
    for (tool, arguments) in [read("gen/built"), write("general.txt", "")] {
        client.ok(tool, arguments);
    }
}

#[test]
fn a_change_that_hides_existing_entries_says_how_many() {
    let world = World::new(&[("a.log", ""), ("b.log", ""), ("sub/c.log", ""), ("a.tmp", ""), ("b.tmp", "")]);
    assert_has(&reply_to(&world, write(".gitignore", "*.log\n")), &["3 existing entries are now hidden."]);
    let more = edit(".gitignore", "*.log", "*.log\n*.tmp");
    assert_has(&reply_to(&world, more), &["2 existing entries are now hidden."]);
}

#[test]
fn a_replacement_copy_or_move_that_hides_existing_entries_says_how_many() {
    for call in [replace(".gitignore", "none", "log"), copy("list", "sub/.gitignore"), moving("list", "sub/.gitignore")]
    {
        let world =
            World::new(&[(".gitignore", "*.none\n"), ("list", "*.log\n"), ("sub/a.log", ""), ("sub/b.log", "")]);
        assert_has(&reply_to(&world, call), &["2 existing entries are now hidden."]);
    }
}

#[test]
fn a_change_that_hides_nothing_new_does_not_speak_of_hiding() {
    let world = World::new(&[(".gitignore", "*.log\n"), ("a.log", SECRET)]);
    assert_lacks(&reply_to(&world, write(".gitignore", "*.log\na.*\n*.tmp\n")), &["hidden"]);
}

#[cfg(target_os = "linux")]
mod with_an_unreadable_folder {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::client::Reply;
    use crate::faults::wire::Wire;

    /// Rewrites the `.gitignore` of a project whose folder `closed` the server cannot list.
    fn rewrite_gitignore(old: &str, new: &str) -> Reply {
        let world = World::new(&[(".gitignore", old), ("closed/a.log", SECRET), ("open/a.txt", "")]);
        let mut wire = Wire::unprivileged(&world);
        set_permissions(world.path("closed"), Permissions::from_mode(0o000)).unwrap();
        let (tool, arguments) = write(".gitignore", new);
        let reply = wire.call(tool, arguments);
        set_permissions(world.path("closed"), Permissions::from_mode(0o755)).unwrap();
        assert_eq!(world.read(".gitignore"), if reply.failed { old } else { new });
        reply
    }

    #[test]
    fn a_gitignore_may_lose_a_pattern_that_cannot_match_in_it() {
        for old in ["*.log\n/old.txt\n", "*.log\nopen/*.tmp\n"] {
            let reply = rewrite_gitignore(old, "*.log\n");
            assert!(!reply.failed, "{old:?}: {}", reply.text);
        }
    }

    #[test]
    fn a_gitignore_may_gain_a_pattern() {
        let reply = rewrite_gitignore("*.log\n", "*.log\n*.tmp\n");
        assert!(!reply.failed, "{}", reply.text);
    }

    #[test]
    fn a_gitignore_keeps_a_pattern_that_might_match_in_it_and_the_refusal_names_the_folder() {
        let reply = rewrite_gitignore("*.log\n", "# Nothing\n");
        assert!(reply.failed, "{}", reply.text);
        assert_has(&reply.text, &["closed"]);
    }
}
