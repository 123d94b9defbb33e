//! `--explain`, `palisade explain` and the audit log.

use cedar_policy::{Authorizer, Context, Decision, Entities, PolicySet, Request, Schema, ValidationMode, Validator};
use serde_json::{Value, json};

use super::{agents, assert_has, assert_lacks};
use crate::world::{SECRET, World};

/// Cedar's own verdict on a request and entities in the form that its command line takes.
pub fn cedar_allows(policies: &PolicySet, schema: &Schema, request: &Value, entities: Value) -> bool {
    let [principal, action, resource] =
        ["principal", "action", "resource"].map(|part| request[part].as_str().unwrap().parse().unwrap());
    let context = Context::from_json_value(request["context"].clone(), Some((schema, &action))).unwrap();
    let request = Request::new(principal, action, resource, context, Some(schema)).unwrap();
    let entities = Entities::from_json_value(entities, Some(schema)).unwrap();
    Authorizer::new().is_authorized(&request, policies, &entities).decision() == Decision::Allow
}

/// Parses policies, and validates them strictly.
pub fn validated(policies: &str, schema: &Schema) -> PolicySet {
    let set: PolicySet = policies.parse().unwrap();
    let checked = Validator::new(schema.clone()).validate(&set, ValidationMode::Strict);
    assert!(checked.validation_passed(), "{checked}");
    set
}

fn project() -> World {
    World::new(&[
        ("AGENTS.md", &agents("forbidden: [vault/**]\nread_only: [kept]")),
        ("vault/key", SECRET),
        ("kept", ""),
        ("a", "one\ntwo\nthree\n"),
    ])
}

fn log_lines(world: &World) -> Vec<Value> {
    world.read("../log").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_trace_goes_to_stderr_and_explain_prints_the_same() {
    let world = project();
    let explained = world.stdout(1, &["explain", "read", "vault/key"]);
    assert_has(&explained, &["DENY read file vault/key", "AGENTS.md:2", "forbid (principal, action, resource in"]);
    let call = ["call", "read_file", r#"{"path": "vault/key"}"#];
    let (plain, traced) = (world.run(&call), world.run(&[&call[..], &["--explain"]].concat()));
    assert_eq!((plain.stdout, plain.stderr), (traced.stdout, String::new()));
    assert_has(&traced.stderr, &["read_file", &explained]);
    assert_eq!(world.serve(&["--explain"]).ok("read_file", json!({"path": "kept"})), "");
}

#[test]
fn the_trace_of_a_walk_gives_its_denials_and_one_summary() {
    let trace = project().run(&["call", "directory_tree", r#"{"path": "."}"#, "--explain"]).stderr;
    assert_has(&trace, &["ALLOW list directory .", "DENY list directory vault", "4 entries judged, 1 denied"]);
    assert_lacks(&trace, &["kept"]);
}

#[test]
fn explain_gives_json() {
    let world = project();
    let explain = |status, path| -> Value {
        let arguments = ["explain", "edit", path, "--json", "--full-access", "--agent", "bot"];
        serde_json::from_str(&world.stdout(status, &arguments)).unwrap()
    };
    for (answer, verdict, id, origin) in [
        (explain(1, "kept"), "deny", "AGENTS.md:read_only:kept", "AGENTS.md:3"),
        (explain(0, "a"), "allow", "--allow-edit", "--full-access"),
    ] {
        let policy = &answer["policies"][0];
        assert_eq!([&answer["verdict"], &answer["agent"], &answer["action"]], [verdict, "bot", "edit"]);
        assert_eq!([&policy["id"], &policy["origin"]], [id, origin]);
        assert!(policy["text"].as_str().unwrap().parse::<PolicySet>().is_ok());
    }
}

#[test]
fn cedar_reaches_the_same_verdict_on_a_bundle() {
    let world = project();
    let above = r#"forbid (principal, action, resource == File::"app/up") when { context.tool == "read_file" };"#;
    let failing = r#"forbid (principal, action, resource == File::"fails") when { 9223372036854775807 + 1 > 0 };"#;
    world.write("../.palisade/policies/up.cedar", above);
    world.write(".palisade/policies/own.cedar", failing);
    world.write("broken/AGENTS.md", agents("readonly: a"));
    world.write(".gitignore", "dist/\n");
    for (arguments, allowed) in [
        ("read a", true),
        ("edit a", false),
        ("edit a --allow-edit", true),
        ("edit a --allow-edit --readonly", false),
        ("edit kept --full-access", false),
        ("list vault/", false),
        ("read ../outside", false),
        ("read dist/a", false),
        ("read dist/a --read-ignored", true),
        ("read broken/a", false),
        ("read broken/AGENTS.md", true),
        ("read up --tool read_file", false),
        ("read up --tool read_text_file", true),
        ("read a --tool read_file --tools xml", false),
        ("read fails", false),
        ("create .mcp.json --full-access", false),
        ("delete AGENTS.md --full-access", false),
        ("delete . --full-access", false),
    ] {
        let command: Vec<&str> = ["explain", "--bundle", "../bundle"].into_iter().chain(arguments.split(' ')).collect();
        world.stdout(i32::from(!allowed), &command);
        let [policies, schema, request, entities] =
            ["policies.cedar", "schema.cedarschema", "request.json", "entities.json"]
                .map(|name| world.read(&format!("../bundle/{name}")));
        let schema: Schema = schema.parse().unwrap();
        let [request, entities] = [request, entities].map(|text| serde_json::from_str(&text).unwrap());
        assert_eq!(cedar_allows(&validated(&policies, &schema), &schema, &request, entities), allowed, "{arguments}");
    }
}

#[test]
fn an_audit_line_of_version_1_has_this_shape() {
    let world = project();
    let client = world.serve(&["--allow-edit", "--agent", "bot", "--audit-log", "../log"]);
    client.ok("write_file", json!({"path": "a", "content": ""}));
    let mut line = log_lines(&world).remove(0);
    assert!(line["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    // Version 1 was released without these. The rest must stay as it was.
    for added in ["run", "root", "user", "client", "approval"] {
        line.as_object_mut().unwrap().shift_remove(added).unwrap();
    }
    line["changes"][0].as_object_mut().unwrap().shift_remove("action").unwrap();
    line["time"] = "TIME".into();
    assert_eq!(
        line.to_string(),
        concat!(
            r#"{"version":1,"time":"TIME","agent":"bot","tool":"write_file","verdict":"allow","outcome":"ok","#,
            r#""decisions":[{"path":"a","action":"edit","verdict":"allow","policies":["--allow-edit"]}],"#,
            r#""changes":[{"path":"a","hash_before":"687d4d","hash_after":"222325"}]}"#,
        )
    );
}

#[test]
fn the_audit_log_gets_one_line_for_each_call_and_no_content() {
    let world = project();
    world.write("../log", "{}\n");
    let client = world.serve(&["--full-access", "--audit-log", "../log"]);
    let calls = [
        ("read_file", json!({"path": "a"}), "allow ok"),
        ("read_file", json!({"path": "vault/key"}), "deny denied"),
        ("read_file", json!({"path": "missing"}), "allow failed"),
        ("create_file", json!({"path": "b", "content": "three"}), "allow ok"),
        ("edit_file", json!({"path": "a", "edits": [{"oldText": "three!", "newText": ""}]}), "allow failed"),
        ("replace_in_files", json!({"path": ".", "regex": "three", "replacement": "3"}), "allow ok"),
        ("move_file", json!({"source": "b", "destination": "c"}), "allow ok"),
        ("delete_directory", json!({"path": "."}), "deny denied"),
        ("delete_directory", json!({"path": "full"}), "allow failed"),
    ];
    world.write("full/a", "");
    calls.iter().for_each(|(tool, arguments, _)| drop(client.call(tool, arguments.clone())));
    let lines = log_lines(&world);
    let summary = |line: &Value| ["tool", "verdict", "outcome"].map(|key| line[key].as_str().unwrap()).join(" ");
    let expected = calls.map(|(tool, _, result)| format!("{tool} {result}"));
    assert_eq!(lines[1..].iter().map(summary).collect::<Vec<_>>(), expected);
    assert_eq!(lines[2]["decisions"][0]["policies"], json!(["AGENTS.md:forbidden:vault/**"]));
    assert_eq!(lines[4]["changes"][0]["hash_before"], Value::Null);
    assert_eq!(lines[6]["changes"].as_array().unwrap().len(), 2);
    assert_eq!([0, 1].map(|end| &lines[7]["decisions"][end]["path"]), ["b", "c"]);
    assert_lacks(&world.read("../log"), &["three", SECRET]);
}

#[test]
fn the_audit_log_names_no_hidden_entry() {
    let world = World::new(&[(".gitignore", "*.db\n"), ("a/unnamed.db", SECRET)]);
    let client = world.serve(&["--full-access", "--audit-log", "../log"]);
    client.ok("directory_tree", json!({"path": "."}));
    client.ok("move_file", json!({"source": "a", "destination": "b"}));
    assert!(client.call("delete_directory", json!({"path": "b", "recursive": true})).failed);
    assert_lacks(&world.read("../log"), &["unnamed"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_change_that_cannot_be_logged_does_not_happen() {
    let world = World::new(&[("dir/a", "<a/>")]);
    let client = world.serve(&["--full-access", "--audit-log", "/dev/full"]);
    for (tool, arguments) in [
        ("write_file", json!({"path": "new/a", "content": ""})),
        ("edit_file", json!({"path": "dir/a", "edits": [{"oldText": "a", "newText": "b"}]})),
        ("replace_in_files", json!({"path": ".", "regex": "a", "replacement": "b"})),
        ("xml_to_json", json!({"xmlPath": "dir/a", "jsonPath": "new/a"})),
        ("create_directory", json!({"path": "new"})),
        ("copy_file", json!({"source": "dir", "destination": "new/dir"})),
        ("move_file", json!({"source": "dir", "destination": "new/dir"})),
        ("delete_file", json!({"path": "dir/a"})),
        ("delete_directory", json!({"path": "dir", "recursive": true})),
    ] {
        assert_has(&client.refused(tool, arguments), &["audit log"]);
    }
}
