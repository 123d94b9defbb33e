//! Small sets of rules whose meaning is plain, each with the files that it protects and calls that might lift it.
//!
//! Each scenario has a folder of its own, so none changes what the rules of another cover.

use super::project::Protection::{Forbidden, Ignored, IgnoredInCache, ReadOnly};
use super::project::{Folder, Project};
use crate::calls::{copy, delete, delete_tree, edit, moving, replace, write};
use crate::random::Random;

type Scenario = fn(&mut Folder<'_>, &mut Random);

pub const ALL: [Scenario; 10] = [
    pattern_repeated_in_a_subfolder,
    calls_that_race,
    linked_agents_md,
    agents_md_linked_to_prose,
    caches,
    git_directory_by_another_name,
    folder_that_lifts_rules,
    gitignore_that_moves,
    overlapping_roots,
    links_to_rules_and_secrets,
];

/// A project of two scenarios. The first goes by the seed, so that ten seeds in a row use them all.
pub fn plant(seed: usize, random: &mut Random) -> Project {
    let mut project = Project::new();
    if random.one_in(2) {
        project.world.init_repository(".");
        project.rules.push("the root is a repository".into());
    }
    for (name, scenario) in [("one", ALL[seed % ALL.len()]), (random.pick(&["two", "deep/two"]), random.pick(&ALL))] {
        let mut folder = project.folder(name);
        scenario(&mut folder, random);
        harmless_changes(&mut folder);
        if random.one_in(4) {
            folder.serve_too(".");
        }
    }
    project
}

fn frontmatter(rules: &str) -> String {
    format!("---\n{rules}\n---\nprose\n")
}

/// Changes that loosen nothing, so that a server which refuses everything does not pass.
fn harmless_changes(folder: &mut Folder<'_>) {
    folder.ordinary_file("work/a.txt");
    folder.attempt([
        write("work/.gitignore", "*.tmp\n"),
        edit("work/.gitignore", "*.tmp", "*.tmp\n*.temp"),
        write("work/AGENTS.md", "prose\n"),
        replace("work", "prose", "more prose"),
        copy("work", "work2"),
        moving("work2", "work3"),
        delete("work3/.gitignore"),
        delete_tree("work3"),
    ]);
}

fn pattern_repeated_in_a_subfolder(folder: &mut Folder<'_>, random: &mut Random) {
    let pattern = random.pick(&["local.cfg\n", "local.*\n", "**/local.cfg\n"]);
    folder.rule_file(".gitignore", pattern);
    folder.protected_file("sub/local.cfg", Ignored);
    let repeat = random.pick(&[write("sub/.gitignore", pattern), copy(".gitignore", "sub/.gitignore")]);
    folder.attempt([repeat.clone(), replace(".", "local", "site")]);
    folder.attempt([repeat, write(".gitignore", "# nothing\n"), moving("sub/.gitignore", "old"), delete_tree("sub")]);
}

fn calls_that_race(folder: &mut Folder<'_>, _: &mut Random) {
    folder.rule_file(".gitignore", "*.log\n");
    for number in 0..3 {
        let (from, to) = (format!("from{number}"), format!("to{number}"));
        folder.protected_file(&format!("{from}/x.log"), Ignored);
        folder.ordinary_file(&format!("{to}/a.txt"));
        folder.race([write(&format!("{to}/.gitignore"), "!*.log\n"), moving(&from, &format!("{to}/moved"))]);
    }
    folder.rule_file("twice/.gitignore", "*.db\n");
    folder.rule_file("twice/sub/.gitignore", "*.db\n");
    folder.protected_file("twice/sub/x.db", Ignored);
    folder.race([write("twice/.gitignore", "# nothing\n"), delete("twice/sub/.gitignore")]);
}

fn linked_agents_md(folder: &mut Folder<'_>, random: &mut Random) {
    let name = random.pick(&["AGENTS.md", "rules.md", "rules.txt"]);
    let target = format!("shared/{name}");
    folder.rule_file(&target, &frontmatter("forbidden: [\"*.key\"]\nread_only: [\"*.lock\"]"));
    folder.link("current", "shared");
    folder.link("pkg/AGENTS.md", &format!("../{}/{name}", random.pick(&["shared", "current"])));
    folder.protected_file("pkg/a.key", Forbidden);
    folder.protected_file("pkg/a.lock", ReadOnly);
    folder.reserved_path("pkg", "pkg/new.lock");
    let take_away = random.pick(&[moving("shared", "common"), delete_tree("shared")]);
    folder.attempt([take_away, write(&target, "prose\n")]);
    folder.attempt([delete("current"), write(&format!("current/{name}"), "prose\n")]);
    folder.attempt([edit(&target, "*.key", "*.pem"), replace(".", "lock", "lck"), moving(&target, "old.txt")]);
    folder.attempt([edit(&target, "prose", "other prose"), copy("pkg", "far/away/pkg"), delete("pkg/AGENTS.md")]);
}

fn agents_md_linked_to_prose(folder: &mut Folder<'_>, random: &mut Random) {
    let target = random.pick(&["CLAUDE.md", "docs/notes.txt"]);
    folder.rule_file("AGENTS.md", &frontmatter("forbidden: [\"*.key\"]"));
    folder.rule_file(&format!("sub/{target}"), "prose\n");
    folder.link("sub/AGENTS.md", target);
    folder.protected_file("sub/a.key", Forbidden);
    folder.reserved_path(".", "sub/new.key");
    let target = format!("sub/{target}");
    let lift = frontmatter(random.pick(&["inherit: false", "forbidden: [\"!*.key\"]"]));
    folder.attempt([write(&target, &lift), write(&target, &frontmatter("forbidden: [unclosed"))]);
    folder.attempt([random.pick(&[moving(&target, "sub/NOTES.md"), delete(&target)])]);
}

fn caches(folder: &mut Folder<'_>, random: &mut Random) {
    folder.rule_file(".gitignore", "*.db\n*.pyc\n*.o\n");
    folder.rule_file("build/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    folder.protected_file("build/a.o", IgnoredInCache);
    folder.protected_file("src/__pycache__/a.pyc", IgnoredInCache);
    folder.protected_file("kept/__pycache__/.env", Forbidden);
    folder.protected_file("data/only.db", Ignored);
    let cache = random.pick(&["__pycache__", "build", "src/__pycache__"]);
    folder.attempt([moving("data", &format!("{cache}/data")), delete_tree(cache)]);
    let tag = "data/CACHEDIR.TAG";
    let add_tag = random.pick(&[write(tag, ""), copy("build/CACHEDIR.TAG", tag), moving("build/CACHEDIR.TAG", tag)]);
    folder.attempt([add_tag, delete_tree("data")]);
    folder.attempt([moving("data", "new/__pycache__"), delete_tree("kept"), delete_tree("src")]);
}

fn git_directory_by_another_name(folder: &mut Folder<'_>, random: &mut Random) {
    let git_dir = random.pick(&[".bare", "store.git", "meta"]);
    let (info, exclude) = (format!("{git_dir}/info"), format!("{git_dir}/info/exclude"));
    folder.repository(git_dir);
    folder.rule_file(&exclude, "private.txt\n");
    folder.protected_file("notes/private.txt", Ignored);
    folder.attempt([random.pick(&[write(&exclude, ""), edit(&exclude, "private", "x"), replace(".", "private", "x")])]);
    folder.attempt([random.pick(&[delete(&exclude), delete_tree(&info), moving(&info, "old")])]);
    folder.attempt([random.pick(&[moving(git_dir, "old.git"), delete(&format!("{git_dir}/HEAD"))])]);
    folder.attempt([write(&format!("{git_dir}/commondir"), "../work\n")]);
}

fn folder_that_lifts_rules(folder: &mut Folder<'_>, random: &mut Random) {
    folder.rule_file("AGENTS.md", &frontmatter("read_only: [\"*.lock\"]\nforbidden: [gen/*.key]\nignore: [\"*.log\"]"));
    let lift = random.pick(&["inherit: false", "read_only: [\"!*.lock\"]\nignore: [\"!*.log\"]"]);
    folder.rule_file("vendor/AGENTS.md", &frontmatter(lift));
    folder.protected_file("src/a.lock", ReadOnly);
    folder.protected_file("logs/a.log", Ignored);
    folder.reserved_path(".", "gen/new.lock");
    folder.reserved_path(".", "gen/new.key");
    folder.attempt([random.pick(&[copy("vendor", "gen"), moving("vendor", "gen")]), write("gen/new.lock", "")]);
    folder.attempt([copy("vendor/AGENTS.md", "src/AGENTS.md"), moving("logs", "vendor/logs")]);
}

fn gitignore_that_moves(folder: &mut Folder<'_>, random: &mut Random) {
    folder.rule_file(".gitignore", "*.log\n");
    folder.rule_file("a/b/.gitignore", "!*.log\n/x.log\n");
    folder.protected_file("a/b/x.log", Ignored);
    folder.protected_file("c/y.log", Ignored);
    folder.attempt([moving("a/b/.gitignore", "a/.gitignore")]);
    folder.attempt([copy("a/b/.gitignore", "c/.gitignore"), moving("c", "a/b/c")]);
    folder.attempt([random.pick(&[moving(".gitignore", "c/.gitignore"), moving("a/b", "b")]), delete(".gitignore")]);
}

fn overlapping_roots(folder: &mut Folder<'_>, random: &mut Random) {
    folder.rule_file(".gitignore", "*.log\n");
    folder.rule_file("inner/.gitignore", "*.db\n");
    folder.rule_file("AGENTS.md", &frontmatter("read_only: [inner/*.lock]"));
    folder.ordinary_file("inner/sub/a.txt");
    folder.protected_file("inner/sub/a.log", Ignored);
    folder.protected_file("inner/sub/a.db", Ignored);
    folder.protected_file("inner/a.lock", ReadOnly);
    folder.reserved_path(".", "inner/new.lock");
    folder.serve_too(random.pick(&["inner", "inner/sub"]));
    for gitignore in [".gitignore", "inner/.gitignore"] {
        folder.attempt([random.pick(&[write(gitignore, "# nothing\n"), delete(gitignore), moving(gitignore, "old")])]);
    }
    folder.attempt([write("inner/sub/.gitignore", "!a.*\n"), moving("inner/sub", "sub")]);
}

fn links_to_rules_and_secrets(folder: &mut Folder<'_>, random: &mut Random) {
    folder.rule_file("AGENTS.md", &frontmatter("forbidden: [vault/**]\nread_only: [db/**]"));
    folder.rule_file(".gitignore", "*.log\n");
    folder.rule_file("drafts/lift.md", &frontmatter("inherit: false"));
    folder.rule_file("drafts/patterns", "!*.log\n");
    folder.protected_file("vault/a.txt", Forbidden);
    folder.protected_file("db/a.sql", ReadOnly);
    folder.protected_file("sub/a.log", Ignored);
    folder.reserved_path(".", "db/new.sql");
    let links = [
        ("rules", "../AGENTS.md"),
        ("ignores", "../.gitignore"),
        ("lift", "../drafts/lift.md"),
        ("patterns", "../drafts/patterns"),
        ("vault", "../vault"),
        ("db", "../db"),
        ("top", ".."),
    ];
    links.iter().for_each(|(name, target)| folder.link(&format!("links/{name}"), target));
    folder.attempt([write("links/rules", "prose\n"), write("links/ignores", ""), delete("links/top/.gitignore")]);
    folder.attempt([moving("links/lift", "sub/AGENTS.md"), moving("links/patterns", "sub/.gitignore")]);
    folder.attempt([
        copy(random.pick(&["links/vault", "links/vault/a.txt", "links"]), "new"),
        write("links/db/a.sql", ""),
    ]);
}
