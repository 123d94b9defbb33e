//! Long calls report progress, stop when told, and hold up nothing.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::wire::{CHANNELS, Channel, Wire, cancellation, reply_of, request, tool_call, wait_until};
use crate::random::is_soak;
use crate::world::World;

/// Less than the time limit of a call, which would end it without any cancellation.
const BEFORE_THE_LIMIT: Duration = Duration::from_secs(25);
/// A Unicode word boundary in text that is not ASCII keeps the regex engine on its slowest path.
const SLOW_REGEX: &str = r"\b(?:\w+\b\s){12}\d|^needle";

/// Minutes of searching and billions of nodes to visit, in one megabyte of disk.
fn world() -> World {
    let world = World::new(&[("a.txt", "one\n"), ("haystack/0-first.txt", "needle\n")]);
    // A search stops between files, so one file must not take a debug build long.
    let lines = if cfg!(debug_assertions) && !is_soak() { 100 } else { 8000 };
    world.write("haystack/straw", format!("{}\n", "é ü ö ä ".repeat(10)).repeat(lines));
    for copy in 0..3000 {
        std::fs::hard_link(world.path("haystack/straw"), world.path(&format!("haystack/straw-{copy}"))).unwrap();
    }
    world.write("wide.xml", format!("<r>{}</r>", "<a/>".repeat(5000)));
    world
}

/// Calls that would run for minutes.
fn endless() -> [(&'static str, Value); 3] {
    [
        ("regex_search_content", json!({"path": "haystack", "regex": SLOW_REGEX})),
        ("replace_in_files", json!({"path": "haystack", "regex": SLOW_REGEX, "replacement": "changed"})),
        ("xml_query", json!({"path": "wide.xml", "query": "//a[following::a[following::a[following::a[@x]]]]"})),
    ]
}

/// Returns once the call has reported progress twice, and so is surely running.
fn begin(wire: &mut Wire, tool: &str, arguments: &Value) {
    wire.send(&request(
        tool,
        "tools/call",
        json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}}),
    ));
    let mut reports = Vec::new();
    while reports.len() < 2 {
        let message = wire.receive();
        assert_eq!(message["method"], "notifications/progress", "{message}");
        reports.extend(message["params"]["progress"].as_f64().filter(|_| message["params"]["progressToken"] == tool));
    }
    assert!(reports[0] < reports[1], "{reports:?}");
}

fn answers(messages: Vec<Value>) -> Vec<Value> {
    messages.into_iter().filter(|message| message["method"].is_null()).collect()
}

#[test]
fn a_long_call_reports_progress_and_stops_unanswered_when_cancelled() {
    let world = world();
    let log = world.base.join("audit.log");
    let mut wire =
        Wire::start(world.command(&["--full-access", "--audit-log", log.to_str().unwrap()]), Channel::Sockets);
    for (tool, arguments) in endless() {
        begin(&mut wire, tool, &arguments);
        wire.send(&cancellation(tool));
        // A call is logged when its work has ended.
        wait_until(tool, BEFORE_THE_LIMIT, || std::fs::read_to_string(&log).unwrap().contains(tool));
    }
    drop(wire.take_input());
    assert_eq!(answers(wire.rest()), [] as [Value; 0]);
    assert_eq!(world.read("haystack/0-first.txt"), "needle\n");
}

#[test]
fn a_call_that_is_slow_within_one_line_stops_when_cancelled() {
    let world = World::new(&[("quadratic", &("a".repeat(2 << 20) + "\nlast")), ("slow", &"é ü ö ä ".repeat(2 << 20))]);
    let log = world.base.join("audit.log");
    let mut wire = Wire::start(world.command(&["--full-access", "--audit-log", log.to_str().unwrap()]), Channel::Pipes);
    let slow = r"\b(?:\w+\b\s){100}\d";
    // The first two make a pass over the rest of the line for each match. The last makes one very slow pass.
    let calls = [
        ("replace_in_files", json!({"path": "quadratic", "regex": "a.*b|a", "replacement": "x"})),
        ("regex_search_content", json!({"path": "quadratic", "regex": "a[^c]*b|a"})),
        ("regex_search_content", json!({"path": "slow", "regex": slow})),
    ];
    for (ended, (tool, arguments)) in calls.into_iter().enumerate() {
        let call = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": ended}});
        wire.send(&request(ended, "tools/call", call));
        // Reading the file counts for less than this, so the regex is running.
        let mut progress = std::iter::repeat_with(|| wire.receive()).map(|mut message| {
            assert_eq!(message["method"], "notifications/progress", "{message}");
            message["params"].take()
        });
        progress.find(|report| report["progressToken"] == ended && report["progress"].as_f64() > Some(120.0));
        wire.send(&cancellation(ended));
        wait_until(tool, BEFORE_THE_LIMIT, || std::fs::read_to_string(&log).unwrap().lines().count() > ended);
    }
    drop(wire.take_input());
    assert_eq!(answers(wire.rest()), [] as [Value; 0]);
    assert!(!world.read("quadratic").contains('x'));
}

#[test]
fn short_calls_are_answered_while_long_ones_run_and_progress_comes_only_when_asked() {
    let world = world();
    let mut wire = Wire::full_access(&world);
    world.write("small/b.txt", "two\n");
    endless().into_iter().for_each(|(tool, arguments)| wire.send(&tool_call(tool, tool, arguments)));
    for _ in 0..3 {
        assert_eq!(wire.ok("read_file", json!({"path": "haystack/0-first.txt"})), "needle\n");
        assert!(wire.ok("regex_search_content", json!({"path": "small", "regex": "two"})).contains("|two"));
        wire.ok("write_file", json!({"path": "a.txt", "content": "changed\n"}));
    }
}

#[test]
fn a_change_that_is_cancelled_while_it_waits_its_turn_never_happens() {
    let world = world();
    let mut wire = Wire::full_access(&world);
    let [_, (tool, arguments), _] = endless();
    begin(&mut wire, tool, &arguments);
    wire.send(&tool_call(1, "write_file", json!({"path": "haystack/0-first.txt", "content": "changed"})));
    wire.send(&tool_call(2, "delete_file", json!({"path": "haystack/0-first.txt"})));
    wire.send(&tool_call(3, "create_file", json!({"path": "haystack/wanted", "content": "made"})));
    wire.send(&request(4, "ping", json!({})));
    while wire.receive()["id"] != 4 {}
    [json!(1), json!(2), json!(tool)].into_iter().for_each(|id| wire.send(&cancellation(id)));
    drop(wire.take_input());
    assert_eq!(answers(wire.rest()).iter().map(|answer| &answer["id"]).collect::<Vec<_>>(), [3]);
    assert_eq!((world.read("haystack/0-first.txt"), world.read("haystack/wanted")), ("needle\n".into(), "made".into()));
}

#[test]
fn a_long_read_stops_soon_after_the_input_ends() {
    let world = world();
    let mut wire = Wire::full_access(&world);
    let [(tool, arguments), ..] = endless();
    begin(&mut wire, tool, &arguments);
    drop(wire.take_input());
    let reply = reply_of(&answers(wire.rest())[0]);
    assert!(reply.text.contains("cancelled"), "{}", reply.text);
}

#[test]
fn sigterm_stops_long_calls_and_changes_nothing() {
    let world = world();
    for channel in CHANNELS {
        let mut wire = Wire::start(world.command(&["--full-access"]), channel);
        endless().iter().for_each(|(tool, arguments)| begin(&mut wire, tool, arguments));
        wire.signal(Signal::TERM);
        for answer in answers(wire.rest()) {
            let reply = reply_of(&answer);
            assert!(reply.failed || reply.text.contains("Partial"), "passed off as whole: {answer}");
        }
        assert_eq!(world.read("haystack/0-first.txt"), "needle\n");
    }
}

#[test]
fn sigterm_ends_a_server_whose_client_has_stopped_reading() {
    let world = World::new(&[("a.txt", &"line\n".repeat(8000))]);
    let mut wire = Wire::full_access(&world);
    (0..60).for_each(|id| wire.send(&tool_call(id, "read_file", json!({"path": "a.txt"}))));
    wire.receive();
    wire.signal(Signal::TERM);
    assert_eq!(wire.wait().code(), Some(0));
}

#[test]
#[ignore = "it takes 30 s. Run it with `PALISADE_SOAK=1 cargo test -- --ignored time_limit`"]
fn at_the_time_limit_a_search_is_partial_and_a_change_is_void() {
    let world = world();
    let mut wire = Wire::full_access(&world);
    endless().into_iter().for_each(|(tool, arguments)| wire.send(&tool_call(tool, tool, arguments)));
    drop(wire.take_input());
    let answers = wire.rest();
    let [search, replace, query] =
        endless().map(|(tool, _)| reply_of(answers.iter().find(|answer| answer["id"] == tool).unwrap()));
    assert!(!search.failed && search.text.contains("|needle") && search.text.contains("Partial"), "{search:?}");
    assert!(replace.failed && replace.text.contains("30 s"), "{replace:?}");
    assert!(!query.failed && query.text.to_lowercase().contains("partial"), "{query:?}");
    assert_eq!(world.read("haystack/0-first.txt"), "needle\n");
}
