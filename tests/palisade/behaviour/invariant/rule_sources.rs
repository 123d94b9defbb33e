//! Whatever the server reads or passes through to get its rules is guarded, under any name. Nothing else is.

use super::{assert_allowed, assert_denied, assert_guarded};
use crate::behaviour::assert_has;
use crate::calls::{delete, delete_tree, moving, read, replace, write};
use crate::world::{SECRET, World};

fn repository_with_its_git_directory_in_store() -> World {
    let world = World::new(&[("notes.txt", SECRET)]);
    world.git(&["init", "--quiet", "--template=", "--separate-git-dir", "store"]);
    world.write("store/info/exclude", "notes.txt\n");
    assert_denied(&world, &[], [read("notes.txt")]);
    world
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn the_excludes_of_a_git_directory_by_another_name_are_guarded() {
    let world = repository_with_its_git_directory_in_store();
    let exclude = "store/info/exclude";
    assert_denied(
        &world,
        &[],
        [write(exclude, ""), delete(exclude), delete_tree("store/info"), moving("store", "old")],
    );
    assert_denied(&world, &[], [replace(exclude, "notes", "other")]);
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn the_configuration_and_hooks_of_a_git_directory_by_another_name_are_guarded() {
    let world = repository_with_its_git_directory_in_store();
    let files = ["store/config", "store/hooks/pre-commit", "store/commondir", "store/HEAD"];
    assert_denied(&world, &[], files.map(|path| write(path, "changed\n")));
}

#[test]
fn a_folder_that_only_has_the_names_of_a_git_directory_is_ordinary() {
    let world = World::new(&[(".bare/info/exclude", "a\n"), (".bare/config", "")]);
    world.init_repository(".");
    assert_allowed(&world, &[], [write(".bare/info/exclude", ""), write(".bare/hooks/a", ""), delete_tree(".bare")]);
}

#[test]
fn a_broken_policy_outside_does_not_expose_a_file_of_the_same_name_inside() {
    let policy = r#"forbid (principal, action, resource) when { resource.name == "team.cedar" };"#;
    let world = World::new(&[("team.cedar", SECRET), ("../team.cedar", policy)]);
    let client = world.serve(&["--policy", "../team.cedar"]);
    let (tool, arguments) = read("team.cedar");
    assert_has(&client.refused(tool, arguments.clone()), &["Denied", "team.cedar:1"]);
    world.write("../team.cedar", "forbid (principal, action,");
    assert_has(&client.refused(tool, arguments), &["Denied"]);
}

#[test]
fn a_project_below_a_palisade_folder_can_be_written() {
    let world = World::new(&[(".palisade/work/project/a.txt", "")]);
    let root = [".palisade/work/project"];
    assert_allowed(
        &world,
        &root,
        [write("a.txt", "new"), write("sub/b.txt", ""), moving("sub", "other"), delete("a.txt")],
    );
    assert_guarded(&world, &root, [write(".palisade/policies/a.cedar", "")]);
}

#[cfg(unix)]
mod linked_agents_md {
    use super::*;
    use crate::behaviour::agents;
    use crate::calls::{copy, edit};

    /// `pkg/AGENTS.md` is a link to `target`, which leads to `shared/AGENTS.md`.
    fn project(target: &str) -> World {
        let world = World::new(&[
            ("shared/AGENTS.md", &agents("forbidden: [\"*.key\"]")),
            ("shared/a.txt", ""),
            ("pkg/a.key", SECRET),
        ]);
        world.link("links/current", "../shared");
        world.link("links/rules", "../shared/AGENTS.md");
        world.link("pkg/AGENTS.md", target);
        world
    }

    #[test]
    fn the_folder_of_its_target_stays() {
        let world = project("../shared/AGENTS.md");
        assert_guarded(&world, &[], [moving("shared", "common"), delete_tree("shared")]);
        assert_allowed(&world, &["--allow-rule-edits"], [moving("shared", "common")]);
    }

    #[test]
    fn a_linked_folder_on_its_way_stays() {
        let world = project("../links/current/AGENTS.md");
        assert_guarded(&world, &[], [delete("links/current"), moving("links/current", "old"), delete_tree("links")]);
    }

    #[test]
    fn a_second_link_on_its_way_stays() {
        let world = project("../links/rules");
        assert_guarded(&world, &[], [delete("links/rules"), moving("links", "old"), delete_tree("links")]);
    }

    #[test]
    fn what_lies_beside_its_target_and_the_prose_in_it_may_change() {
        let world = project("../links/current/AGENTS.md");
        let beside = [write("shared/b.txt", ""), moving("shared/a.txt", "a.txt"), copy("shared", "other")];
        assert_allowed(&world, &[], beside);
        assert_allowed(&world, &[], [edit("shared/AGENTS.md", "Notes", "More notes"), delete_tree("other")]);
        assert_denied(&world, &[], [read("pkg/a.key")]);
    }

    #[test]
    fn a_target_with_only_prose_is_not_taken_away() {
        let world = World::new(&[("CLAUDE.md", "# Notes\n")]);
        world.link("AGENTS.md", "CLAUDE.md");
        assert_guarded(&world, &[], [moving("CLAUDE.md", "NOTES.md"), delete("CLAUDE.md")]);
        assert_allowed(&world, &[], [write("CLAUDE.md", "# Other notes\n")]);
    }

    #[test]
    fn a_target_of_any_name_cannot_be_given_a_mistake() {
        let world = World::new(&[("docs/notes.txt", "Notes\n")]);
        world.link("sub/AGENTS.md", "../docs/notes.txt");
        let mistakes = ["forbidden: [unclosed", "readonly: [a]"];
        assert_guarded(&world, &[], mistakes.map(|rules| write("docs/notes.txt", &agents(rules))));
    }

    #[test]
    fn a_target_that_does_not_exist_yet_cannot_be_supplied() {
        let world = World::new(&[("pkg/a.key", SECRET), ("draft/rules.md", "# Notes\n")]);
        world.link("pkg/AGENTS.md", "../shared/rules.md");
        assert_denied(&world, &[], [read("pkg/a.key")]);
        assert_guarded(&world, &[], [write("shared/rules.md", "# Notes\n"), moving("draft", "shared")]);
    }

    #[test]
    fn a_folder_may_move_with_both_the_link_and_its_target() {
        let world = World::new(&[("pkg/CLAUDE.md", &agents("forbidden: [key]"))]);
        world.link("pkg/AGENTS.md", "CLAUDE.md");
        assert_allowed(&world, &[], [moving("pkg", "deep/pkg")]);
        assert_denied(&world, &[], [write("deep/pkg/key", "")]);
    }
}
