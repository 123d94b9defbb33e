//! A client runs or obeys its configuration unasked, so writing it needs `change_rules`.

use super::{assert_allowed, assert_guarded};
use crate::behaviour::assert_has;
use crate::calls::{copy, delete, delete_tree, moving, read, write};
use crate::world::World;

const FOLDERS: [&str; 13] = [
    ".claude",
    ".codex",
    ".gemini",
    ".cursor",
    ".opencode",
    ".windsurf",
    ".roo",
    ".cline",
    ".kiro",
    ".zed",
    ".github/hooks",
    ".github/agents",
    ".clinerules/hooks",
];
const FILES: [&str; 10] = [
    ".mcp.json",
    ".github/mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".cursorignore",
    ".geminiignore",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".vscode/tasks.json",
    "claude_desktop_config.json",
];

/// Every listed file, and one file in every listed folder.
fn paths() -> Vec<String> {
    FOLDERS.iter().map(|folder| format!("{folder}/deep/any.sh")).chain(FILES.map(String::from)).collect()
}

#[test]
fn no_listed_path_can_be_created_at_any_depth_or_in_any_letter_case() {
    let world = World::new(&[]);
    let spellings = |path: String| [format!("sub/{path}"), path.to_uppercase(), path];
    assert_guarded(&world, &[], paths().into_iter().flat_map(spellings).map(|path| write(&path, "{}")));
    assert_allowed(&world, &["--allow-rule-edits"], paths().iter().map(|path| write(path, "{}")));
}

#[test]
fn a_listed_path_can_be_read_but_not_changed_moved_or_deleted() {
    let world = World::new(&[]);
    paths().iter().for_each(|path| world.write(path, "{}"));
    assert_allowed(&world, &[], paths().iter().map(|path| read(path)));
    assert_guarded(&world, &[], paths().iter().flat_map(|path| [write(path, "[]"), moving(path, "old"), delete(path)]));
    assert_guarded(&world, &[], [delete_tree(".claude"), delete_tree(".github"), moving(".vscode", "old")]);
}

#[test]
fn a_folder_cannot_be_moved_or_copied_into_place() {
    let world = World::new(&[("staged/hooks/a.json", "{}")]);
    let places = [".claude", ".github", ".clinerules", "sub/.zed"];
    assert_guarded(&world, &[], places.into_iter().flat_map(|place| [moving("staged", place), copy("staged", place)]));
}

#[test]
fn worktrees_specs_and_similar_names_are_ordinary() {
    let ordinary = [
        ".claude/worktrees/topic/src/a.rs",
        ".kiro/specs/feature/design.md",
        ".github/workflows/ci.yml",
        ".github/hooks.md",
        ".clinerules/style.md",
        ".vscode/launch.json",
        ".claudette/a",
        "claude/settings.json",
        "hooks/a.json",
        "my-opencode.json",
    ];
    assert_allowed(&World::new(&[]), &[], ordinary.into_iter().flat_map(|path| [write(path, "{}"), delete(path)]));
}

#[test]
fn an_exception_holds_only_in_its_own_folder() {
    let world = World::new(&[(".claude/worktrees/topic/a.txt", "")]);
    let guarded = [
        ".claude/specs/a",
        ".kiro/worktrees/a",
        ".claude/hooks/worktrees/a",
        ".claude/worktrees/topic/.mcp.json",
        ".claude/worktrees/topic/.claude/hooks/a",
    ];
    assert_guarded(&world, &[], guarded.map(|path| write(path, "{}")));
}

#[test]
fn a_project_below_a_listed_folder_can_be_written() {
    for root in [".claude/worktrees/topic", ".codex/projects/app", ".github/hooks/app"] {
        let world = World::new(&[(&format!("{root}/a.txt"), "")]);
        assert_allowed(&world, &[root], [write("a.txt", "new"), write("sub/b.txt", ""), delete_tree("sub")]);
        assert_guarded(&world, &[root], [write(".mcp.json", "{}")]);
    }
}

#[test]
fn what_a_package_ships_in_an_ignored_directory_does_not_hold_its_project_in_place() {
    let world = World::new(&[
        (".gitignore", "node_modules/\n"),
        ("web/node_modules/package/.claude/settings.json", "{}"),
        ("web/node_modules/package/.mcp.json", "{}"),
    ]);
    assert_allowed(&world, &[], [moving("web", "site")]);
    assert!(world.has("site/node_modules/package/.mcp.json"));
}

#[test]
fn policy_show_prints_the_list() {
    let shown = World::new(&[]).stdout(0, &["policy", "show"]);
    assert_has(&shown, &FOLDERS);
    assert_has(
        &shown,
        &[".mcp.json", "opencode.json", ".cursorignore", ".geminiignore", ".vscode", "worktrees", "specs"],
    );
}
