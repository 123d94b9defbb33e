//! Some clients paste the file after an `@path` into the prompt. Adding one that the agent may not read needs
//! `change_rules`.

use super::{assert_allowed, assert_guarded};
use crate::behaviour::agents;
use crate::calls::{Call, copy, edit, moving, replace, write};
use crate::world::{SECRET, World};

fn project() -> World {
    let world = World::new(&[
        ("AGENTS.md", &agents("forbidden: [vault/**]\nread_only: [deps.lock]")),
        (".gitignore", "*.log\n"),
        (".env", SECRET),
        ("vault/key.txt", SECRET),
        ("debug.log", SECRET),
        ("../outside.txt", SECRET),
        ("deps.lock", ""),
        ("docs/style.md", "See the notes.\n"),
    ]);
    std::fs::write(world.home.join("token.txt"), SECRET).unwrap();
    world
}

fn importing(file: &str, path: &str) -> Call {
    write(file, &format!("# Notes\n\nSee @{path} for more.\n"))
}

#[test]
fn an_import_of_a_forbidden_or_ignored_file_is_guarded() {
    let world = project();
    let paths = [".env", "./.env", "vault/key.txt", "docs/../vault/key.txt", "debug.log"];
    assert_guarded(&world, &[], paths.map(|path| importing("CLAUDE.md", path)));
    assert_guarded(&world, &[], [write("GEMINI.md", "@.env"), write("GEMINI.md", "- @docs/style.md\n- @.env\n")]);
    assert_allowed(&world, &["--allow-rule-edits"], [importing("CLAUDE.md", ".env")]);
}

#[test]
fn an_import_counts_in_any_markdown_file_and_starts_at_its_folder() {
    assert_guarded(&project(), &[], [importing("docs/new.md", "../vault/key.txt"), importing("README.MD", ".env")]);
}

#[test]
fn an_import_from_the_home_directory_is_guarded() {
    assert_guarded(&project(), &[], [importing("CLAUDE.md", "~/token.txt")]);
}

#[test]
fn an_import_by_an_absolute_path_or_from_outside_is_guarded() {
    let world = project();
    let paths = [world.path(".env"), world.base.join("outside.txt"), "../outside.txt".into()];
    assert_guarded(&world, &[], paths.map(|path| importing("CLAUDE.md", path.to_str().unwrap())));
}

#[cfg(unix)]
#[test]
fn an_import_through_a_link_is_guarded() {
    let world = project();
    world.link("settings.txt", ".env");
    world.link("shortcut", "vault");
    assert_guarded(&world, &[], ["settings.txt", "shortcut/key.txt"].map(|path| importing("CLAUDE.md", path)));
}

#[test]
fn an_edit_or_replacement_cannot_add_an_import() {
    let calls = [edit("docs/style.md", "the notes.", "@../.env"), replace("docs", "the notes.", "@../.env")];
    assert_guarded(&project(), &[], calls);
}

#[test]
fn a_move_or_copy_cannot_add_an_import() {
    let world = project();
    assert_allowed(&world, &[], [importing("draft.txt", ".env"), importing("docs/draft.md", "vault/key.txt")]);
    assert_guarded(&world, &[], [moving("draft.txt", "CLAUDE.md"), copy("draft.txt", "CLAUDE.md")]);
    // From the root, the same words name the forbidden file.
    assert_guarded(&world, &[], [moving("docs/draft.md", "CLAUDE.md")]);
}

#[test]
fn readable_paths_addresses_and_mentions_pass() {
    let world = project();
    let absolute = format!("See @{}", world.path("docs/style.md").display());
    let texts = [
        "See @docs/style.md and @deps.lock",
        "See @docs/not-written-yet.md",
        &absolute,
        "Write to ada@example.invalid or ada@debug.log",
        "Thanks to @ada, who added @types/node",
    ];
    assert_allowed(&world, &[], texts.map(|text| write("CLAUDE.md", text)));
}

#[test]
fn a_file_that_already_has_an_import_may_be_edited_and_may_lose_it() {
    let world = project();
    world.write("CLAUDE.md", "# Notes\n\nSee @.env\n");
    assert_allowed(&world, &[], [edit("CLAUDE.md", "Notes", "More notes"), edit("CLAUDE.md", "@.env", "nothing")]);
}
