//! A rule that could never work is a mistake, and `policy check` warns of one that may not mean what it seems.

use serde_json::json;

use super::{agents, assert_has, assert_lacks};
use crate::world::{SECRET, World};

const POLICY: &str = ".palisade/policies/team.cedar";

/// With this file in place, nothing can be read, and both the denial and `policy check` say each of `parts`.
#[track_caller]
fn assert_mistake(world: &World, file: &str, text: &str, parts: &[&str]) {
    let client = world.serve(&[]);
    world.write(file, text);
    assert_has(&client.refused("read_file", json!({"path": "db/key"})), parts);
    assert_has(&world.stdout(1, &["policy", "check"]), parts);
}

fn project() -> World {
    World::new(&[("db/key", SECRET), ("open", "")])
}

#[test]
fn rules_that_slipped_out_of_the_frontmatter_are_a_mistake() {
    for (text, line) in [
        ("<<<<<<< HEAD\n---\nforbidden: [db/]\n---\n=======\n# Notes\n>>>>>>> other\n", 3),
        ("---\n---\nforbidden:\n  - db/\n---\n", 3),
        ("<!-- Ours -->\n---\nforbidden: [db/]\n---\n", 3),
        ("# Title\n\n---\nforbidden: db/\n---\n", 4),
        ("<<<<<<< HEAD\n---\nforbidden:\n  # Keys\n\n  - db/\n---\n=======\n>>>>>>> other\n", 3),
        ("---\n---\nforbidden:\n  [db/]\n---\n", 3),
        ("---\n---\nforbidden: *.key, db/\n---\n", 3),
        ("---\n---\n  title: x\n  forbidden: [db/]\n---\n", 4),
        ("---\n---\n\"Forbidden\" : [db/]\n---\n", 3),
        ("forbidden: [db/]\n---\n# Title\n", 1),
        ("---\nread_only: [open]\n---\nforbidden: [db/]\n---\n", 4),
    ] {
        assert_mistake(&project(), "AGENTS.md", text, &[&format!("AGENTS.md:{line}"), "outside the frontmatter"]);
    }
}

#[test]
fn the_same_words_in_a_code_fence_or_in_prose_are_no_mistake() {
    for text in [
        "# Title\n\n```yaml\n---\nforbidden: [db/]\n---\n```\n",
        "# Title\n\n~~~\nforbidden:\n  - db/\n~~~\n",
        "# Title\n\n---\n\nforbidden: pushing to main without a review\n\n---\n",
        "# Title\n\n    forbidden: [db/]\n",
        "# Notes\n\n---\n\n## Review\n\nignore:\n- node_modules\n- dist\n\n---\n",
        "# Agent\nrole: reviewer\nread_only: true\n",
        "# Title\n\n<!--\n---\nforbidden: [db/]\n---\n-->\n",
        "# Title\n---\nlint:\n  ignore: [db/]\n---\n",
        "# Title\n\n---\n\n- Forbidden: `eval`\n- Ignore: warnings\n\n---\n",
    ] {
        World::new(&[("AGENTS.md", text), ("open", "")]).serve(&[]).ok("read_file", json!({"path": "open"}));
    }
}

#[test]
fn rules_under_a_key_of_their_own_are_a_mistake() {
    assert_mistake(&project(), "AGENTS.md", &agents("palisade:\n  forbidden: [db/]"), &["AGENTS.md:2", "unindent"]);
}

#[test]
fn a_pattern_written_as_a_whole_path_is_a_mistake() {
    let world = project();
    let whole = world.path("db/key").to_str().unwrap().replace('\\', "/");
    for (pattern, advice) in [("~/app/db/key", "`~/`"), (whole.as_str(), "write `/db/key`")] {
        let text = agents(&format!("forbidden: [{}]", json!(pattern)));
        assert_mistake(&world, "AGENTS.md", &text, &["AGENTS.md:2", advice]);
    }
}

#[test]
fn a_forbid_on_a_value_that_no_request_has_is_a_mistake() {
    for (rest, advice) in [
        (r#"resource in Directory::"db/")"#, "write `db`"),
        (r#"resource in Directory::"./db")"#, "write `db`"),
        (r#"resource) when { resource.path like "/db/*" }"#, "write `db/*`"),
        (r#"resource is File) when { resource.extension == ".pem" }"#, "write `pem`"),
        (r#"resource is File) when { ["key", "PEM"].contains(resource.extension) }"#, "write `pem`"),
        (r#"resource) when { context.tool == "raed_file" }"#, "`read_file`"),
        (r#"resource) when { context.tool like "raed_*" }"#, "no such tool"),
        (r#"resource == File::"db/*.sql")"#, "no wildcard"),
        (r#"resource) when { resource.name != "" && resource.name == "*.sql" }"#, "no wildcard"),
        (r#"resource in Pattern::"db/**")"#, "no Pattern"),
    ] {
        assert_mistake(&project(), POLICY, &format!("\nforbid (principal, action, {rest};"), &["team.cedar:2", advice]);
    }
}

#[test]
fn yaml_aliases_cannot_blow_up() {
    let mut bomb = format!("a0: &a0 [{}]\n", vec!["x"; 50_000].join(","));
    bomb += &format!("forbidden: [{}]", vec!["*a0"; 50_000].join(","));
    let world = World::new(&[("sub/AGENTS.md", &agents(&bomb)), ("sub/key", SECRET)]);
    let client = world.serve(&["--full-access"]);
    assert_has(&client.refused("read_file", json!({"path": "sub/key"})), &["sub/AGENTS.md", "mistake"]);
    client.ok("write_file", json!({"path": "notes.md", "content": agents(&bomb)}));
    world.write("AGENTS.md", agents("shared: &keys [key]\nforbidden: *keys"));
    assert_has(&client.refused("read_file", json!({"path": "key"})), &["forbidden by `key`"]);
}

#[test]
fn check_warns_of_the_doubtful() {
    let by_name = r#"forbid (principal, action, resource) when { resource.name == "db" };"#;
    for (files, warning) in [
        (&[(POLICY, r#"forbid (principal, action, resource in Directory::"bd");"#)][..], "there is no directory `bd`"),
        (&[(POLICY, r#"forbid (principal, action, resource == File::"db");"#)], "`db` is a Directory"),
        (&[(POLICY, by_name)], "db/key stays readable"),
        (&[("AGENTS.md", "forbidden: [db/*.x]"), ("db/a.x", ""), ("db/old/b.x", "")], "misses db/old/b.x"),
        (&[("AGENTS.md", "forbidden: [key]"), ("db/AGENTS.md", "forbidden: [\"!key\"]")], "`!key` cancels"),
        (&[("AGENTS.md", "forbidden: [key]"), ("db/AGENTS.md", "inherit: false")], "cancels the rules of AGENTS.md"),
    ] {
        let world = project();
        for (name, text) in files {
            world.write(name, if name.ends_with(".md") { agents(text) } else { text.to_string() });
        }
        assert_has(&world.stdout(0, &["policy", "check"]), &[warning]);
    }
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn check_warns_of_what_git_holds_and_of_what_it_does_not() {
    let world = project();
    world.init_repository(".");
    let commit = || [world.git(&["add", "--all"]), world.git(&["commit", "--quiet", "--message", "Save"])];
    let check = || world.stdout(0, &["policy", "check"]);
    commit();
    world.write("AGENTS.md", agents("forbidden: [db/]"));
    assert_has(&check(), &["git tracks the forbidden db/key", "AGENTS.md: its rules are not committed"]);
    world.write(".gitignore", "db/\n");
    world.git(&["rm", "--quiet", "--cached", "db/key"]);
    commit();
    world.write("AGENTS.md", agents("forbidden: [db/]") + "More prose.\n");
    assert_has(&check(), &["git once tracked the forbidden db/key"]);
    assert_lacks(&check(), &["not committed"]);
}

#[test]
fn a_glob_in_a_policy_test_is_an_error() {
    let world = World::new(&[(".palisade/tests.yaml", "- {action: read, path: \"db/*\", expect: allow}\n")]);
    assert_has(&world.complaint(&["policy", "test"]), &["`db/*` is a pattern"]);
}
