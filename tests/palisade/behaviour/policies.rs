//! Hand-written policies, from `--policy` and from the repository.

use serde_json::json;

use super::{agents, assert_has, assert_lacks};
use crate::world::{SECRET, World};

const IN_REPOSITORY: &str = ".palisade/policies/team.cedar";

#[test]
fn a_given_policy_permits_and_its_tools_are_listed() {
    let policy = r#"permit (principal, action in [Action::"create", Action::"edit"], resource in Directory::"docs");"#;
    let world = World::new(&[("../a.cedar", policy), ("AGENTS.md", &agents("read_only: [docs/kept]"))]);
    let client = world.serve(&["--policy", "../a.cedar"]);
    let listed = json!(client.tools()).to_string();
    assert_has(&listed, &[r#""name":"create_file""#, r#""name":"edit_file""#]);
    assert_lacks(&listed, &[r#""name":"delete_file""#]);
    client.ok("write_file", json!({"path": "docs/deep/a", "content": ""}));
    for path in ["a", "docs-2/a", "docs/kept", "docs/.env"] {
        client.refused("write_file", json!({"path": path, "content": ""}));
    }
}

#[test]
fn no_permit_opens_what_is_outside_or_in_git() {
    let world = World::new(&[("../all.cedar", "permit (principal, action, resource);"), ("../a", SECRET)]);
    let client = world.serve(&["--policy", "../all.cedar"]);
    client.ok("write_file", json!({"path": "a", "content": ""}));
    client.refused("read_file", json!({"path": "../a"}));
    client.refused("write_file", json!({"path": ".git/hooks/pre-commit", "content": ""}));
}

#[test]
fn the_principal_is_the_agent_flag() {
    let policies = r#"permit (principal == Agent::"writer", action == Action::"create", resource);
                      forbid (principal == Agent::"default", action == Action::"read", resource);"#;
    let world = World::new(&[("../folder/a.cedar", policies), ("../folder/notes.txt", "not Cedar"), ("a", "")]);
    for (flags, creates, reads) in
        [(&["--agent", "writer"][..], true, true), (&["--agent", "Writer"], false, true), (&[], false, false)]
    {
        let client = world.serve(&[&["--policy", "../folder"], flags].concat());
        assert_eq!(client.tools().iter().any(|tool| tool.name == "create_file"), creates, "{flags:?}");
        assert_eq!(!client.call("create_directory", json!({"path": "new"})).failed, creates, "{flags:?}");
        assert_eq!(!client.call("read_file", json!({"path": "a"})).failed, reads, "{flags:?}");
    }
}

#[test]
fn a_policy_sees_the_attributes_the_ancestors_and_the_tool() {
    let world = World::new(&[("docs/deep/Plan.V2.MD", ""), ("other", "")]);
    let root = format!("resource.root == {} && resource.path like \"docs/*\"", json!(world.root));
    let conditions = [
        r#"resource.path == "docs/deep/Plan.V2.MD""#,
        r#"resource.name == "Plan.V2.MD""#,
        r#"resource.extension == "md""#,
        r#"resource.extension != """#,
        r#"resource == File::"docs/deep/Plan.V2.MD""#,
        r#"resource is File && resource in Directory::"docs" && resource in Directory::".""#,
        r#"context.tool == "read_file" && resource in Directory::"docs/deep""#,
        &root,
    ];
    let client = world.serve(&[]);
    for condition in conditions {
        world.write(IN_REPOSITORY, format!("forbid (principal, action, resource) when {{ {condition} }};"));
        assert_has(&client.refused("read_file", json!({"path": "docs/deep/Plan.V2.MD"})), &["team.cedar:1 forbids"]);
        client.ok("read_file", json!({"path": "other"}));
    }
}

#[test]
fn list_shows_an_entry_and_every_use_of_content_needs_read() {
    let policy = r#"forbid (principal, action == Action::"read", resource) when { resource.extension == "csv" };"#;
    let world = World::new(&[(IN_REPOSITORY, policy), ("data/pay.csv", SECRET)]);
    let client = world.serve(&["--full-access"]);
    let path = "data/pay.csv";
    assert_eq!(client.ok("list_directory", json!({"path": "data"})), "[FILE] pay.csv");
    client.ok("get_file_info", json!({"path": path}));
    assert_has(
        &client.ok("regex_search_content", json!({"path": "data", "regex": "."})),
        &["No matches", "1 forbidden"],
    );
    assert_has(&client.ok("replace_in_files", json!({"path": "data", "regex": ".", "replacement": ""})), &["0 files"]);
    for (tool, arguments) in [
        ("edit_file", json!({"path": path, "edits": [{"oldText": "hush", "newText": ""}], "dryRun": true})),
        ("edit_text_file", json!({"path": path, "file_hash": "222325", "operations": []})),
        ("write_file", json!({"path": path, "content": "", "file_hash": "222325"})),
        ("copy_file", json!({"source": path, "destination": "copy"})),
    ] {
        assert_has(&client.refused(tool, arguments), &["Denied: cannot read"]);
    }
    client.ok("write_text_file", json!({"path": path, "content": "new"}));
}

#[test]
fn a_policy_above_the_root_sees_paths_relative_to_its_folder() {
    let policy = r#"forbid (principal, action, resource) when { ["app/a", "b"].contains(resource.path) };"#;
    let world = World::new(&[("../.palisade/policies/up.cedar", policy), ("a", SECRET), ("b", "")]);
    let client = world.serve(&[]);
    assert_has(&client.refused("read_file", json!({"path": "a"})), &["../.palisade/policies/up.cedar:1"]);
    assert_eq!(client.ok("list_directory", json!({"path": "."})), "[FILE] b\n[1 entry hidden by rules.]");
}

#[test]
fn a_repository_policy_holds_only_below_its_folder() {
    let world = World::new(&[(IN_REPOSITORY, "forbid (principal, action, resource is File);"), ("../other/a", "")]);
    let client = world.serve(&[".", "../other"]);
    client.refused("read_file", json!({"path": IN_REPOSITORY}));
    client.ok("read_file", json!({"path": "../other/a"}));
}

#[test]
fn a_repository_policy_may_only_forbid() {
    for place in [IN_REPOSITORY, "../.palisade/policies/team.cedar"] {
        let world = World::new(&[(place, "// Ours\npermit (principal, action, resource);")]);
        assert_has(&world.complaint(&[]), &["team.cedar:2", "only forbid", "permit (principal, action, resource);"]);
    }
}

#[test]
fn a_mistake_stops_start_up_and_is_shown_with_its_source_line() {
    let world = World::new(&[]);
    let mistakes = [
        (r#"forbid (principal, action == Action::"raed", resource);"#, "unrecognized action"),
        (r#"forbid (principal, action, resource) when { resource.pth == "a" };"#, "path"),
        ("forbid (principal, action, resource) when { resource.path == 1 };", "String"),
        (r#"forbid (principal, action, resource in Folder::"a");"#, "Folder"),
        ("forbid (principal, action resource);", "unexpected"),
        ("forbid (principal == ?principal, action, resource);", "template"),
    ];
    for (number, (line, _)) in mistakes.iter().enumerate() {
        world.write(&format!("../{number}.cedar"), format!("// One\n\n{line}\n"));
    }
    for (number, (line, hint)) in mistakes.iter().enumerate() {
        let complaint = world.complaint(&["--policy", &format!("../{number}.cedar")]);
        assert_has(&complaint, &[&format!("{number}.cedar:3"), line, hint]);
    }
}

#[test]
fn a_changed_policy_holds_from_the_next_call_and_a_broken_one_denies_everything() {
    let forbidding = |name: &str| format!("forbid (principal, action, resource == File::\"{name}\");");
    for (place, flags) in [(IN_REPOSITORY, &[][..]), ("../a.cedar", &["--policy", "../a.cedar"])] {
        let world = World::new(&[(place, &forbidding("a")), ("a", ""), ("b", "")]);
        let client = world.serve(flags);
        let readable = || ["a", "b"].map(|path| !client.call("read_file", json!({"path": path})).failed);
        assert_eq!(readable(), [false, true]);
        world.write(place, forbidding("b"));
        assert_eq!(readable(), [true, false]);
        world.write(place, "\nforbid (principal, action, resourse);");
        assert_eq!(readable(), [false, false]);
        assert_has(&client.refused("list_directory", json!({"path": "."})), &[".cedar:2", "mistake"]);
        world.write(place, forbidding("c"));
        assert_eq!(readable(), [true, true]);
    }
}

#[test]
fn a_given_policy_that_disappears_denies_everything() {
    for given in ["../folder/a.cedar", "../folder"] {
        let world = World::new(&[("../folder/a.cedar", "forbid (principal, action, resource);"), ("a", SECRET)]);
        let client = world.serve(&["--policy", given]);
        client.refused("read_file", json!({"path": "a"}));
        std::fs::remove_dir_all(world.path("../folder")).unwrap();
        assert_has(&client.refused("read_file", json!({"path": "a"})), &["does not exist"]);
    }
}

#[test]
fn a_policy_that_fails_to_evaluate_denies() {
    let overflow = r#"when { resource.name == "a" && 9223372036854775807 + 1 > 0 };"#;
    for effect in ["forbid", "permit"] {
        let policy = format!("{effect} (principal, action, resource) {overflow}");
        let world = World::new(&[("../a.cedar", &policy), ("a", SECRET), ("b", "")]);
        let client = world.serve(&["--policy", "../a.cedar"]);
        assert_has(&client.refused("read_file", json!({"path": "a"})), &["a.cedar:1", "failed to evaluate"]);
        assert_eq!(client.ok("list_directory", json!({"path": "."})), "[FILE] b\n[1 entry hidden by rules.]");
        assert_has(&world.stdout(1, &["explain", "read", "a", "--policy", "../a.cedar"]), &["overflow"]);
    }
}
