//! `palisade policy show`, `check`, `test` and `map`.

use super::auditing::validated;
use super::{agents, assert_has, assert_lacks};
use crate::world::{Run, World};

const FORBID: &str = r#"forbid (principal == Agent::"bot", action, resource) when { context.tool == "read_file" };"#;

fn repository() -> World {
    let world = World::new(&[
        (".gitignore", "dist/\n"),
        ("AGENTS.md", &agents("forbidden: [vault/**]\nread_only: [kept]")),
        (".palisade/policies/team.cedar", FORBID),
        ("vault/key", ""),
        ("kept", ""),
    ]);
    world.init_repository(".");
    world
}

#[test]
fn show_is_valid_cedar_and_the_same_on_every_machine() {
    let (clean, used) = (repository(), repository());
    used.write("../AGENTS.md", agents("forbidden: [from-above]"));
    used.write("../.palisade/policies/mine.cedar", FORBID);
    used.write(".git/info/exclude", "from-exclude\n");
    used.write("dist/.gitignore", "from-a-build\n");
    used.write(".cache/.gitignore", "*\n");
    let shown = clean.stdout(0, &["policy", "show", "--full-access"]);
    assert_eq!(used.stdout(0, &["policy", "show", "--full-access"]), shown);
    let all = used.stdout(0, &["policy", "show", "--all"]);
    assert_has(&all, &["from-above", "mine.cedar", "from-exclude"]);
    assert_lacks(&all, &[used.base.to_str().unwrap()]);
    for policies in [shown, all] {
        validated(&policies, palisade::policy::schema());
    }
}

#[test]
fn show_has_the_rules_that_hold_in_ignored_directories_when_those_can_be_read() {
    let world = World::new(&[(".gitignore", "vendor/\n"), ("vendor/AGENTS.md", &agents("forbidden: [key]"))]);
    assert_has(&world.stdout(1, &["explain", "read", "vendor/key", "--read-ignored"]), &["vendor/AGENTS.md:2"]);
    assert_has(&world.stdout(0, &["policy", "show", "--all", "--read-ignored"]), &["vendor/AGENTS.md:2"]);
}

#[test]
fn show_check_fails_with_a_diff_when_the_file_is_stale() {
    let world = repository();
    let (shown, check) =
        (world.stdout(0, &["policy", "show"]), ["policy", "show", "--check", ".palisade/compiled.cedar"]);
    assert_has(&world.complaint(&check), &["compiled.cedar"]);
    for saved in [shown.replace('\n', "\r\n"), shown] {
        world.write(".palisade/compiled.cedar", saved);
        assert_eq!(world.stdout(0, &check), "");
    }
    assert_has(&world.stdout(1, &[&check[..], &["--allow-edit"]].concat()), &["+@id(\"--allow-edit\")"]);
    world.write("AGENTS.md", agents("forbidden: [vault/**, \"!vault/key\"]"));
    assert_has(&world.stdout(1, &check), &["-@id(\"AGENTS.md:read_only:kept\")", "!vault/key"]);
}

#[test]
fn check_warns_of_idle_patterns_and_fails_on_mistakes() {
    let world = repository();
    std::fs::remove_dir_all(world.path(".git")).unwrap();
    assert_has(&world.stdout(0, &["policy", "check"]), &["0 errors, 0 warnings"]);
    world.write("sub/AGENTS.md", agents("read_only:\n  - AGENTS.md\n  - schema.sqll"));
    let report = world.stdout(0, &["policy", "check"]);
    assert_has(&report, &["sub/AGENTS.md:4: `schema.sqll` matches nothing", "0 errors, 1 warning"]);
    world.write("other/AGENTS.md", agents("readonly: a"));
    world.write(".palisade/policies/bad.cedar", "forbid (principal, action, resorce);");
    let report = world.stdout(1, &["policy", "check"]);
    assert_has(&report, &["other/AGENTS.md:2", "`read_only`", "bad.cedar:1", "action, resorce);", "2 errors"]);
}

#[test]
fn check_does_not_call_a_pattern_idle_that_matches_a_hidden_path() {
    let world = World::new(&[
        (".gitignore", "config/\n"),
        ("AGENTS.md", &agents("forbidden: [config/master.key]")),
        ("config/master.key", ""),
    ]);
    assert_has(&world.stdout(0, &["policy", "check"]), &["0 warnings"]);
}

#[test]
fn check_warns_of_a_line_that_may_be_meant_as_a_rule() {
    let world = World::new(&[("AGENTS.md", "# Notes\n\nSome prose.\nforbidden: [key]\n\nMore prose.\n"), ("key", "")]);
    assert_has(&world.stdout(0, &["policy", "check"]), &["AGENTS.md", "1 warning"]);
}

#[test]
fn test_runs_the_cases_under_the_given_flags() {
    let world = repository();
    world.write(
        ".palisade/tests.yaml",
        "- {action: read, path: vault/key, expect: deny}\n\
         - {action: edit, path: new, expect: allow}\n\
         - {action: read, path: kept, expect: deny, agent: bot, tool: read_file}\n\
         - {action: read, path: kept, expect: allow, agent: bot}\n\
         - {action: read, path: kept, expect: allow, tool: read_file}\n\
         - {action: list, path: dist/, expect: deny}\n\
         - {action: edit, path: .palisade/tests.yaml, expect: deny}\n",
    );
    assert_has(&world.stdout(0, &["policy", "test", "--allow-edit"]), &["7 passed, 0 failed"]);
    let report = world.stdout(1, &["policy", "test"]);
    assert_has(report.lines().nth(1).unwrap(), &["FAIL", "new", "--allow-edit", "expected allow"]);
    assert_has(&report, &["6 passed, 1 failed"]);
}

#[test]
fn test_refuses_cases_that_it_cannot_understand() {
    let world = World::new(&[]);
    assert_has(&world.complaint(&["policy", "test"]), &["tests.yaml", "palisade init"]);
    for (cases, problem) in [
        ("[]", "no cases"),
        ("- {action: read, path: a, expect: denied}", "`deny`"),
        ("- {action: raed, path: a, expect: deny}", "`read`"),
        ("- {action: read, path: a, expect: deny, agnet: bot}", "`agent`"),
        ("- {action: read, path: a, expect: deny, tool: read_fil}", "`read_file`"),
        ("- {action: read, path: a}", "expect"),
    ] {
        world.write(".palisade/tests.yaml", cases);
        assert_has(&world.complaint(&["policy", "test"]), &[problem]);
    }
}

#[test]
fn test_does_not_pass_because_a_rule_file_is_broken() {
    let cases = "- {action: read, path: key, expect: deny}";
    let world = World::new(&[("AGENTS.md", &agents("forbiden: [other]")), (".palisade/tests.yaml", cases)]);
    let run = world.run(&["policy", "test"]);
    assert_ne!(run.status, 0, "{}", run.stdout);
}

#[test]
fn output_is_coloured_only_where_colour_is_wanted() {
    let world = repository();
    world.write(".palisade/tests.yaml", "- {action: read, path: kept, expect: allow}");
    world.write("sub/AGENTS.md", agents("ignore: idle"));
    for command in ["policy show", "policy check", "policy test", "policy map", "explain read kept"] {
        let with = |variables: &[&str]| {
            let mut command = world.command(&command.split(' ').collect::<Vec<_>>());
            command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").envs(variables.iter().map(|name| (name, "1")));
            Run::of(&mut command).stdout
        };
        let (piped, coloured) = (with(&[]), with(&["CLICOLOR_FORCE"]));
        assert!(coloured.contains('\x1b') && !piped.contains('\x1b'), "{command}");
        assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), piped);
        assert_eq!(with(&["CLICOLOR_FORCE", "NO_COLOR"]), piped);
    }
}
