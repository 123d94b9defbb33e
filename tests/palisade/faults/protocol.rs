//! Every line gets its answer, in every revision, and the server ends cleanly.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::wire::{CHANNELS, Channel, Wire, cancellation, greeting, reply_of, request, tool_call, wait_until};
use crate::random::{Random, repeats};
use crate::world::World;

const WITH_HANDSHAKE: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const STATELESS: &str = "2026-07-28";
const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INVALID_PARAMS: i64 = -32602;

fn world() -> World {
    World::new(&[("a.txt", "one\n")])
}

fn stateless(revision: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    params
}

fn read_a() -> Value {
    json!({"name": "read_file", "arguments": {"path": "a.txt"}})
}

#[test]
fn every_revision_with_a_handshake_is_served() {
    let world = world();
    for (revision, channel) in WITH_HANDSHAKE.into_iter().flat_map(|revision| CHANNELS.map(|of| (revision, of))) {
        let mut wire = Wire::open(world.command(&[]), channel);
        assert_eq!(wire.ask("initialize", greeting(revision))["result"]["protocolVersion"], revision);
        assert!(wire.ask("tools/list", json!({}))["result"]["tools"][0]["name"].is_string());
        assert_eq!(wire.ok("read_file", json!({"path": "a.txt"})), "one\n");
    }
}

#[test]
fn an_unknown_revision_is_offered_a_known_one() {
    let world = world();
    let mut wire = Wire::open(world.command(&[]), Channel::Pipes);
    let refusal = wire.ask("tools/call", stateless("2099-01-01", read_a()));
    assert!(refusal["error"].to_string().contains(STATELESS), "{refusal}");
    let offer = wire.ask("initialize", greeting("2099-01-01"));
    assert!(WITH_HANDSHAKE.contains(&offer["result"]["protocolVersion"].as_str().unwrap()), "{offer}");
}

#[test]
fn the_stateless_revision_needs_no_handshake() {
    let world = world();
    for channel in CHANNELS {
        let mut wire = Wire::open(world.command(&[]), channel);
        for _ in 0..2 {
            let answer = wire.ask("tools/call", stateless(STATELESS, read_a()));
            assert_eq!(reply_of(&answer).text, "one\n");
            assert_eq!(answer["result"]["resultType"], "complete");
        }
        assert!(wire.ask("tools/list", stateless(STATELESS, json!({})))["result"]["tools"].is_array());
    }
}

#[test]
fn discovery_names_every_revision_and_a_handshake_may_follow() {
    let world = world();
    let mut wire = Wire::open(world.command(&[]), Channel::Sockets);
    let offered = wire.ask("server/discover", stateless(STATELESS, json!({})))["result"].to_string();
    assert!(WITH_HANDSHAKE.iter().chain([&STATELESS]).all(|revision| offered.contains(revision)), "{offered}");
    assert_eq!(wire.ask("initialize", greeting("2025-06-18"))["result"]["protocolVersion"], "2025-06-18");
    assert_eq!(wire.ok("read_file", json!({"path": "a.txt"})), "one\n");
}

#[test]
fn a_malformed_line_is_answered_with_its_id_before_and_after_the_handshake() {
    let deep = format!(r#"{{"jsonrpc":"2.0","id":9,"method":"ping","params":{}}}"#, "[".repeat(100_000));
    let cases: [(&[u8], Value, i64); 14] = [
        (b"hello", Value::Null, PARSE_ERROR),
        (b"\xff\xfe\x00", Value::Null, PARSE_ERROR),
        (br#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"#, json!(7), PARSE_ERROR),
        (br#"{"method":"tools/call","params":{"id":1,,},"jsonrpc":"2.0","id":"la\"st"}"#, json!("la\"st"), PARSE_ERROR),
        (br#"{"method":"tools/call","params":{"arguments":{"id":1}"#, Value::Null, PARSE_ERROR),
        (b"{\"jsonrpc\":\"2.0\",\"id\":8,\"method\":\"\xff\"}", json!(8), PARSE_ERROR),
        (br#"{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"\ud800"}}"#, json!(3), PARSE_ERROR),
        (deep.as_bytes(), json!(9), PARSE_ERROR),
        (b"42", Value::Null, INVALID_REQUEST),
        (br#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#, Value::Null, INVALID_REQUEST),
        (br#"{"jsonrpc":"1.0","id":4,"method":"ping"}"#, json!(4), INVALID_REQUEST),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, Value::Null, INVALID_REQUEST),
        (br#"{"jsonrpc":"2.0","id":5}"#, json!(5), INVALID_REQUEST),
        (br#"{"jsonrpc":"2.0","id":6,"method":"tools/call","params":{"name":1}}"#, json!(6), INVALID_PARAMS),
    ];
    let world = world();
    for mut wire in [Wire::open(world.command(&[]), Channel::Pipes), Wire::start(world.command(&[]), Channel::Sockets)]
    {
        for (line, id, code) in &cases {
            wire.send_bytes(&[line, &b"\n"[..]].concat());
            let answer = wire.receive();
            assert_eq!((&answer["id"], &answer["error"]["code"]), (id, &json!(code)), "{:.90}", line.escape_ascii());
            wire.expect_alive();
        }
    }
}

#[test]
fn a_request_that_cannot_be_served_gets_an_error_and_the_server_goes_on() {
    let world = world();
    let mut wire = Wire::open(world.command(&[]), Channel::Pipes);
    assert!(wire.ask("tools/call", read_a())["error"].is_object());
    assert!(wire.ask("initialize", json!({"protocolVersion": 7}))["error"].is_object());
    assert!(wire.ask("initialize", greeting("2025-06-18"))["result"].is_object());
    assert_eq!(wire.ask("no/such", json!({}))["error"]["code"], -32601);
    assert_eq!(wire.ask("tools/call", json!({"name": "no_such"}))["error"]["code"], INVALID_PARAMS);
    for params in [json!({"uri": 7}), json!({})] {
        assert_eq!(wire.ask("resources/read", params)["error"]["code"], INVALID_PARAMS);
    }
    wire.expect_alive();
}

#[test]
fn a_batch_is_answered_in_one_line_in_the_revision_that_has_batches() {
    let world = world();
    let mut wire = Wire::open(world.command(&["--allow-edit"]), Channel::Pipes);
    wire.ask("initialize", greeting("2025-03-26"));
    let (note, ping) =
        (json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), |id| request(id, "ping", json!({})));
    wire.send(&json!([note]));
    let write = json!({"name": "write_file", "arguments": {"path": "a.txt", "content": "two"}});
    let (write, read) = (request(11, "tools/call", write), request(12, "tools/call", read_a()));
    wire.send(&json!([write, note, read, 42, ping(12), ping(13), cancellation(13)]));
    let answers = wire.receive().as_array().unwrap().clone();
    let of = |id: u64| answers.iter().find(|answer| answer["id"] == id && answer["result"].is_object()).unwrap();
    assert!(!reply_of(of(11)).failed && reply_of(of(12)).text == "two");
    assert_eq!((answers.len(), answers.iter().filter(|it| it["error"]["code"] == INVALID_REQUEST).count()), (4, 2));
    for size in [0, 65] {
        wire.send(&(100..100 + size).map(ping).collect());
        assert_eq!(wire.receive()["error"]["code"], INVALID_REQUEST);
    }
    world.write("large.bin", vec![0; 4 << 20]);
    let large = |id| tool_call(id, "read_media_file", json!({"path": "large.bin"}));
    wire.send(&json!([large(21), large(22)]));
    assert_eq!(wire.receive().to_string().matches("Send fewer calls at once").count(), 1);
    wire.send(&(100..164).map(ping).collect());
    drop(wire.take_input());
    assert_eq!(wire.rest().iter().map(|line| line.as_array().unwrap().len()).collect::<Vec<_>>(), [64]);
}

#[test]
fn audio_is_a_resource_in_the_revision_that_has_no_audio_block() {
    let world = World::new(&[("a.wav", "RIFF\0\0\0\0WAVE")]);
    for (revision, kind) in [("2024-11-05", "resource"), ("2025-03-26", "audio")] {
        let mut wire = Wire::open(world.command(&[]), Channel::Pipes);
        wire.ask("initialize", greeting(revision));
        let answer = wire.ask("tools/call", json!({"name": "read_media_file", "arguments": {"path": "a.wav"}}));
        assert_eq!(answer["result"]["content"][0]["type"], kind, "{answer}");
    }
}

#[test]
fn what_is_no_request_gets_no_answer() {
    let world = world();
    let mut wire = Wire::start(world.command(&[]), Channel::Pipes);
    wire.send_bytes(b"\n \r\n");
    wire.send(&json!({"jsonrpc": "2.0", "method": "notifications/unknown"}));
    wire.send(&json!({"jsonrpc": "2.0", "method": "tools/call", "params": read_a()}));
    wire.send(&json!({"jsonrpc": "2.0", "id": 1, "result": {}}));
    wire.send(&cancellation(99));
    wire.expect_alive();
    drop(wire.take_input());
    assert_eq!(wire.rest(), [] as [Value; 0]);
}

#[test]
fn a_line_may_come_byte_by_byte_with_a_bom_and_crlf() {
    let world = world();
    for channel in CHANNELS {
        let mut wire = Wire::start(world.command(&[]), channel);
        for byte in format!("\u{feff}{}\r\n", request("é", "tools/call", read_a())).bytes() {
            wire.send_bytes(&[byte]);
            std::thread::yield_now();
        }
        assert_eq!(reply_of(&wire.receive()).text, "one\n");
    }
}

#[test]
fn an_oversized_line_is_answered_with_its_id_wherever_that_stands() {
    let world = world();
    let params =
        format!(r#"{{"name":"write_file","arguments":{{"path":"a.txt","content":"{}"}}}}"#, "x".repeat(33 << 20));
    let id_first = format!("{{\"jsonrpc\":\"2.0\",\"id\":41,\"method\":\"tools/call\",\"params\":{params}}}\n");
    let id_last = format!("{{\"method\":\"tools/call\",\"params\":{params},\"jsonrpc\":\"2.0\",\"id\":41}}\n");
    for (line, channel) in [id_first, id_last].iter().zip(CHANNELS) {
        let mut wire = Wire::start(world.command(&["--full-access"]), channel);
        wire.send_bytes(line.as_bytes());
        let answer = wire.receive();
        assert!(answer["id"] == 41 && answer["error"]["message"].as_str().unwrap().contains("32 MiB"), "{answer}");
        assert_eq!(wire.ok("read_file", json!({"path": "a.txt"})), "one\n");
    }
}

#[test]
fn a_reply_that_escaping_takes_past_the_wire_limit_becomes_an_error() {
    let world = world();
    world.write("controls.txt", "\u{1}".repeat(2 << 20));
    let mut wire = Wire::start(world.command(&["--max-response-bytes", "8000000"]), Channel::Sockets);
    let answer = wire.ask("tools/call", json!({"name": "read_file", "arguments": {"path": "controls.txt"}}));
    assert!(answer["error"]["message"].as_str().unwrap().contains("8 MiB"));
    wire.expect_alive();
}

#[test]
fn requests_that_share_an_id_are_all_answered() {
    let world = world();
    let mut wire = Wire::full_access(&world);
    (0..5).for_each(|_| wire.send(&tool_call(1, "directory_tree", json!({"path": "."}))));
    drop(wire.take_input());
    assert_eq!(wire.rest().iter().filter(|answer| !reply_of(answer).failed).count(), 5);
}

#[test]
fn damaged_requests_never_stop_the_server() {
    let world = world();
    let mut wire = Wire::start(world.command(&[]), Channel::Pipes);
    let sound = request(1, "tools/call", read_a()).to_string().into_bytes();
    wire.send_bytes(b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"read_file\",\"x\":\"\xff\"}}\n");
    let (mut random, mut unparsable) = (Random::new(1), 1);
    for _ in 0..repeats(500, 10_000) {
        let mut line = sound.clone();
        for _ in 0..=random.below(3) {
            let at = random.below(line.len());
            line.splice(at..at + random.below(2), random.one_in(2).then(|| random.pick(b"{}[]\",:\\0-e\xff\0")));
        }
        unparsable += usize::from(serde_json::from_slice::<Value>(&line).is_err());
        wire.send_bytes(&[&line, &b"\n"[..]].concat());
    }
    drop(wire.take_input());
    assert_eq!(wire.rest().iter().filter(|answer| answer["error"]["code"] == PARSE_ERROR).count(), unparsable);
}

#[test]
fn changes_to_one_file_take_effect_in_the_order_they_arrived() {
    let world = world();
    std::os::unix::fs::symlink("a.txt", world.path("link")).unwrap();
    let mut wire = Wire::full_access(&world);
    let spellings = ["a.txt", "./a.txt", "link", world.path("a.txt").to_str().unwrap()].map(str::to_owned);
    wire.send(&tool_call("first", "write_file", json!({"path": "a.txt", "content": "<0>"})));
    for step in 0..100 {
        let (path, old, new) = (&spellings[step % 4], format!("<{step}>"), format!("<{}>", step + 1));
        wire.send(&match step % 3 {
            0 => tool_call(step, "replace_in_files", json!({"path": ".", "regex": old, "replacement": new})),
            _ => tool_call(step, "edit_file", json!({"path": path, "edits": [{"oldText": old, "newText": new}]})),
        });
    }
    wire.send(&tool_call("move", "move_file", json!({"source": "a.txt", "destination": "dir/b.txt"})));
    wire.send(&tool_call("create", "create_file", json!({"path": "a.txt", "content": "again"})));
    wire.send(&tool_call("move again", "move_file", json!({"source": "dir", "destination": "moved"})));
    drop(wire.take_input());
    let answers = wire.rest();
    assert_eq!(answers.len(), 104);
    answers.iter().for_each(|answer| assert!(!reply_of(answer).failed, "{answer}"));
    assert_eq!((world.read("moved/b.txt"), world.read("a.txt")), ("<100>".into(), "again".into()));
}

#[test]
fn input_may_end_at_any_point_and_every_whole_request_is_answered() {
    let lines = [
        request(0, "server/discover", stateless(STATELESS, json!({}))),
        request(1, "initialize", greeting("2025-06-18")),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        tool_call(3, "write_file", json!({"path": "a.txt", "content": "two\n"})),
        tool_call(4, "directory_tree", json!({"path": "."})),
    ];
    let script: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let ends: Vec<usize> = script.match_indices('\n').map(|(at, _)| at).collect();
    let near_an_end = |cut: &usize| ends.iter().any(|end| cut.abs_diff(*end) <= 1);
    for cut in (0..=script.len()).filter(|cut| near_an_end(cut) || cut % repeats(150, 3) == 0) {
        let world = world();
        let mut wire = Wire::open(world.command(&["--full-access"]), CHANNELS[cut % 2]);
        wire.send_bytes(&script.as_bytes()[..cut]);
        drop(wire.take_input());
        let answers = wire.rest();
        for (line, end) in lines.iter().zip(&ends).filter(|(line, _)| line["id"].is_number()) {
            let is_answered = answers.iter().any(|answer| answer["id"] == line["id"] && answer["result"].is_object());
            assert_eq!(is_answered, cut >= *end, "cut at {cut}: {line}");
        }
        assert_eq!(world.read("a.txt"), if cut >= ends[3] { "two\n" } else { "one\n" });
    }
}

#[test]
fn requests_may_come_from_a_file_and_go_to_one() {
    let world = world();
    let (input, output) = (world.base.join("in"), world.base.join("out"));
    std::fs::write(&input, request(1, "tools/call", stateless(STATELESS, read_a())).to_string()).unwrap();
    let mut command = world.command(&[]);
    command.stdin(std::fs::File::open(input).unwrap()).stdout(std::fs::File::create(&output).unwrap());
    assert!(command.status().unwrap().success());
    assert_eq!(reply_of(&serde_json::from_slice(&std::fs::read(output).unwrap()).unwrap()).text, "one\n");
}

#[test]
fn a_signal_to_stop_is_a_clean_exit() {
    let world = world();
    for (signal, channel) in [Signal::TERM, Signal::INT].into_iter().zip(CHANNELS) {
        for mut wire in [Wire::open(world.command(&[]), channel), Wire::start(world.command(&[]), channel)] {
            wire.expect_alive();
            wire.signal(signal);
            assert_eq!(wire.rest(), [] as [Value; 0]);
        }
    }
}

#[test]
fn the_server_ends_when_nobody_reads_its_output_any_more() {
    let world = world();
    for channel in CHANNELS {
        let (output, stdout) = channel.pair();
        let mut child = world.command(&[]).stdin(Stdio::piped()).stdout(stdout).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        writeln!(input, "{}", request(0, "initialize", greeting("2025-06-18"))).unwrap();
        BufReader::new(std::fs::File::from(output)).read_line(&mut String::new()).unwrap();
        // Another test's child may hold the closed end for a moment, between its fork and its exec.
        wait_until("the server exits", Duration::from_secs(60), || {
            let _ = writeln!(input, "{}", request(1, "ping", json!({})));
            child.try_wait().unwrap().is_some()
        });
        assert_eq!(child.wait().unwrap().code(), Some(0));
    }
}

#[test]
fn a_closed_stderr_does_not_stop_a_server_that_explains() {
    let world = world();
    let mut command = world.command(&["--explain", ".", "missing"]);
    command.stderr(Channel::Pipes.pair().1);
    let mut wire = Wire::start(command, Channel::Pipes);
    assert_eq!(wire.ok("read_file", json!({"path": "a.txt"})), "one\n");
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(not(has_script_command), ignore = "the `script` command, which provides the terminal, is missing")]
fn a_person_at_a_terminal_is_told_what_the_server_waits_for() {
    let world = world();
    let mut script = world.program("script");
    script.args(["--quiet", "--return", "--command", "exec \"$PALISADE\"", "/dev/null"]);
    script.env("PALISADE", crate::world::BINARY).env("SHELL", "/bin/sh");
    let output = script.stdin(Stdio::null()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("waiting for an MCP client"), "{output:?}");
    assert!(output.status.success());
}
