//! Asking a person, over both eras of the protocol.

use serde_json::{Value, json};

use super::wire::{Channel, Wire, cancellation, reply_of, request, tool_call};
use crate::behaviour::{agents, assert_has, assert_lacks};
use crate::client::Reply;
use crate::world::{SECRET, World};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Era {
    /// The server sends a request of its own.
    Handshake,
    /// The client repeats the call with the answer.
    Stateless,
}

const ERAS: [Era; 2] = [Era::Handshake, Era::Stateless];

fn project() -> World {
    let rules = agents("ask_before_change: [db/]\nread_only: [db/lock]\nforbidden: [db/key]");
    World::new(&[("AGENTS.md", &rules), ("db/a.sql", "one\n"), ("db/lock", ""), ("db/key", SECRET), ("src/a", "one\n")])
}

fn start(world: &World, era: Era, flags: &[&str]) -> Wire {
    let mut wire = Wire::open(world.command(flags), Channel::Pipes);
    if era == Era::Handshake {
        let client = json!({"name": "test", "version": "0"});
        wire.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}, "clientInfo": client}),
        );
        wire.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    }
    wire
}

fn params(era: Era, tool: &str, arguments: &Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
    });
    json!({"name": tool, "arguments": arguments, "_meta": if era == Era::Stateless { meta } else { json!({}) }})
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

/// Gives the reply and the questions. `person` may use the server meanwhile.
fn call(
    wire: &mut Wire,
    era: Era,
    (tool, arguments): (&str, Value),
    mut person: impl FnMut(&mut Wire) -> Value,
) -> (Reply, Vec<String>) {
    let (mut params, mut questions) = (params(era, tool, &arguments), Vec::new());
    wire.send(&request(0, "tools/call", params.clone()));
    loop {
        let message = wire.receive();
        let asked = if era == Era::Handshake { &message } else { &message["result"]["inputRequests"]["approve"] };
        let Some(question) = asked["params"]["message"].as_str() else { return (reply_of(&message), questions) };
        assert_lacks(question, &[SECRET]);
        questions.push(question.to_owned());
        let answer = person(wire);
        params["inputResponses"] = json!({"approve": answer});
        params["requestState"] = message["result"]["requestState"].clone();
        wire.send(&match era {
            Era::Handshake => json!({"jsonrpc": "2.0", "id": message["id"], "result": answer}),
            Era::Stateless => request(questions.len(), "tools/call", params.clone()),
        });
    }
}

fn write(content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": "db/a.sql", "content": content}))
}

#[test]
fn a_yes_covers_one_call_and_anything_else_is_a_no() {
    for era in ERAS {
        let world = project();
        let log = world.home.join("audit");
        let mut wire = start(&world, era, &["--full-access", "--audit-log", log.to_str().unwrap()]);
        let (reply, questions) = call(&mut wire, era, write("two\u{1b}[2J\n"), |_| yes());
        assert!(!reply.failed && questions.len() == 1, "{reply:?}");
        assert_has(&questions[0], &["write_file", "edit db/a.sql", "AGENTS.md:2", "-one\n+two\\u{1b}[2J"]);
        let before = world.disk();
        let unticked = json!({"action": "accept", "content": {"approve": false}});
        for answer in [json!({"action": "decline"}), json!({"action": "cancel"}), json!({"action": "accept"}), unticked]
        {
            let (reply, questions) = call(&mut wire, era, write("three\n"), |_| answer.clone());
            assert!(reply.failed && questions.len() == 1 && world.disk() == before, "{era:?} {answer}");
            assert_has(&reply.text, &["did not approve"]);
        }
        let summary = |line: &str| {
            let line: Value = serde_json::from_str(line).unwrap();
            ["verdict", "outcome", "approval"].map(|field| line[field].as_str().unwrap().to_owned()).join(" ")
        };
        let logged: Vec<String> = std::fs::read_to_string(log).unwrap().lines().take(4).map(summary).collect();
        assert_eq!(logged, ["deny denied asked", "allow ok given", "deny denied asked", "deny denied refused"]);
        assert_has(&world.stdout(0, &["history"]), &["by default in test, approved  edited db/a.sql"]);
        world.stdout(0, &["undo"]);
        assert_eq!(world.read("db/a.sql"), "one\n");
    }
}

#[test]
fn every_kind_of_change_is_asked_about_once_and_shows_what_arrives() {
    let world =
        World::new(&[("AGENTS.md", &agents("ask_before_change: [db/]")), ("db/a.sql", "one\n"), ("src/a", "one\n")]);
    let mut wire = start(&world, Era::Handshake, &["--full-access"]);
    for (tool, arguments, shown) in [
        ("replace_in_files", json!({"regex": "one", "replacement": "two"}), "edit db/a.sql\nedit src/a\n"),
        ("edit_file", json!({"path": "db/a.sql", "edits": [{"oldText": "two", "newText": "three"}]}), "+three"),
        ("copy_file", json!({"source": "src", "destination": "db/src"}), "+++ b/db/src/a\n@@ -0,0 +1 @@\n+two"),
        ("move_file", json!({"source": "src/a", "destination": "db/b"}), "move src/a to db/b"),
        ("create_directory", json!({"path": "db/new"}), "create db/new/"),
        ("delete_directory", json!({"path": "db/src", "recursive": true}), "delete db/src (1 entry)"),
        ("undo_change", json!({}), "restore db/src"),
    ] {
        let before = world.disk();
        let unchanged_meanwhile = |_: &mut Wire| {
            assert!(world.disk() == before);
            yes()
        };
        let (reply, questions) = call(&mut wire, Era::Handshake, (tool, arguments), unchanged_meanwhile);
        assert!(!reply.failed && questions.len() == 1 && world.disk() != before, "{tool}: {reply:?} {questions:?}");
        assert_has(&questions[0], &[shown]);
    }
}

#[test]
fn what_is_added_is_never_pushed_out_of_the_question_unnoticed() {
    let world = project();
    world.write("db/a.sql", (0..900).map(|line| format!("old {line}\n")).collect::<String>());
    let mut wire = start(&world, Era::Handshake, &["--full-access"]);
    let mut question =
        |content: &str| call(&mut wire, Era::Handshake, write(content), |_| json!({"action": "decline"})).1.remove(0);
    assert_has(&question("DROP\0\n"), &["TOO LONG", "[898 more removed lines]\n+DROP\\u{0}"]);
    assert_has(&question(&"new\n".repeat(900)), &["TOO LONG", "+new", "[Not shown: "]);
}

#[test]
fn nobody_is_asked_where_a_yes_would_not_help_or_is_not_needed() {
    let world = project();
    let mut wire = start(&world, Era::Handshake, &["--full-access"]);
    for (tool, arguments, is_denied) in [
        ("write_file", json!({"path": "db/lock", "content": "a"}), true),
        ("delete_directory", json!({"path": "db", "recursive": true}), true),
        ("move_file", json!({"source": "db/a.sql", "destination": "src/free.sql"}), true),
        ("write_file", json!({"path": "src/a", "content": "a"}), false),
        ("get_permissions", json!({"path": "db/a.sql"}), false),
        ("replace_in_files", json!({"regex": "one", "replacement": "two", "dryRun": true}), false),
    ] {
        let (reply, _) = call(&mut wire, Era::Handshake, (tool, arguments), |_| panic!("{tool} asks"));
        assert_eq!(reply.failed, is_denied, "{tool}: {reply:?}");
    }
    assert_has(
        &Wire::full_access(&world).call("delete_file", json!({"path": "db/a.sql"})).text,
        &["nobody can be asked"],
    );
    assert_lacks(&world.stdout(1, &["explain", "--full-access", "delete", "db"]), &["unless a person approves"]);
}

#[test]
fn the_server_goes_on_meanwhile_and_a_yes_is_void_if_a_file_has_changed() {
    let copy = ("copy_file", json!({"source": "src/a", "destination": "db/b"}));
    for era in ERAS {
        let world = project();
        let mut wire = start(&world, era, &["--full-access"]);
        let (reply, _) = call(&mut wire, era, copy.clone(), |wire| {
            let swap = params(era, "write_file", &json!({"path": "src/a", "content": "ONE\n"}));
            assert!(!reply_of(&wire.ask("tools/call", swap)).failed);
            yes()
        });
        assert!(reply.failed && !world.has("db/b"));
        let (reply, _) = call(&mut wire, era, write("two\n"), |_| {
            world.write("db/a.sql", "ONE\n");
            yes()
        });
        assert_has(&reply.text, &["changed while the person was asked"]);
        assert_eq!(world.read("db/a.sql"), "ONE\n");
    }
}

#[test]
fn a_token_cannot_be_made_up_used_twice_or_used_for_another_call() {
    let world = project();
    let mut wire = start(&world, Era::Stateless, &["--full-access"]);
    let mut repeat = |path: &str, token: &Value| {
        let mut params = params(Era::Stateless, "create_directory", &json!({"path": path}));
        (params["inputResponses"], params["requestState"]) = (json!({"approve": yes()}), token.clone());
        wire.ask("tools/call", params)["result"]["requestState"].clone()
    };
    let for_another = repeat("db/other", &json!("made up"));
    let token = repeat("db/new", &for_another);
    assert!(token.is_string() && !world.has("db/new") && !world.has("db/other"));
    assert!(repeat("db/new", &token).is_null() && world.has("db/new"));
    std::fs::remove_dir(world.path("db/new")).unwrap();
    assert!(repeat("db/new", &token).is_string() && !world.has("db/new"));
}

#[test]
fn a_question_ends_with_its_call_and_with_the_input() {
    let world = project();
    let (mut wire, (tool, arguments)) = (start(&world, Era::Handshake, &["--full-access"]), write("two\n"));
    wire.send(&tool_call(1, tool, arguments.clone()));
    let question = wire.receive()["id"].take();
    wire.send(&cancellation(1));
    assert_eq!(wire.receive()["params"]["requestId"], question);
    wire.send(&json!({"jsonrpc": "2.0", "id": question, "result": yes()}));
    wire.send(&tool_call(2, tool, arguments));
    assert_eq!(wire.receive()["method"], "elicitation/create");
    drop(wire.take_input());
    let last = std::iter::from_fn(|| wire.next()).last().unwrap();
    assert!(last["id"] == 2 && reply_of(&last).failed && world.read("db/a.sql") == "one\n");
}

#[test]
fn a_policy_can_ask_before_a_read_and_no_walk_gets_past_it() {
    let policy = "forbid (principal, action == Action::\"read\", resource in Directory::\"people\") unless { context.approved };";
    for era in ERAS {
        let world = World::new(&[
            (".palisade/policies/a.cedar", policy),
            ("people/a", "Ann"),
            ("people/b", "Bob"),
            ("open", "text"),
        ]);
        let mut wire = start(&world, era, &[]);
        let read = ("read_multiple_files", json!({"paths": ["people/a", "people/b", "open"]}));
        let (reply, questions) = call(&mut wire, era, read.clone(), |_| yes());
        assert_has(&[reply.text, questions.join("|")].concat(), &["Ann", "Bob", "a.cedar:1\nread people/b"]);
        let (reply, _) = call(&mut wire, era, read, |_| json!({"action": "decline"}));
        assert!(reply.text.contains("text") && !reply.text.contains("Ann"));
        let (reply, _) = call(&mut wire, era, ("regex_search_content", json!({"regex": "A.n"})), |_| panic!("it asks"));
        assert_lacks(&reply.text, &["Ann"]);
    }
}
