//! A call that changes several files is all or nothing, wherever it or its recovery is killed.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use super::crashes::TEMPORARY;
use super::wire::{Channel, Wire, after_shell, tool_call, wait_until};
use crate::calls::{Call, delete_tree, replace, write};
use crate::world::{World, disk_below};

const FILES: usize = 150;
/// How often a test tries to stop the server in a stage before it gives up.
const TRIES: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Staging,
    Recording,
    Applying,
    CleaningUp,
}

fn name(file: usize) -> String {
    format!("d/{file:03}")
}

fn project() -> World {
    let world = World::new(&[]);
    (0..FILES).for_each(|file| world.write(&name(file), "old\n"));
    world
}

fn new_files(world: &World) -> usize {
    (0..FILES).filter(|file| world.read(&name(*file)) == "new\n").count()
}

fn has_temporaries(world: &World, directory: &str) -> bool {
    let mut entries = fs::read_dir(world.path(directory)).unwrap().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with(TEMPORARY))
}

/// Judges by the first file and the last, which are changed in that order.
fn stage_of_replacement(world: &World) -> Option<Stage> {
    match [0, FILES - 1].map(|file| world.read(&name(file)) == "new\n") {
        [true, false] => Some(Stage::Applying),
        [true, true] => (fs::read_dir(world.path("d")).unwrap().count() < 2 * FILES && has_temporaries(world, "d"))
            .then_some(Stage::CleaningUp),
        _ if world.home.join(".local/state/palisade/journal/changes/1").exists() => Some(Stage::Recording),
        _ => has_temporaries(world, "d").then_some(Stage::Staging),
    }
}

/// Stops the process as soon as `is_there` holds, and says whether it still holds then.
fn stop_when(wire: &Wire, is_there: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !is_there() && started.elapsed() < Duration::from_secs(3) {}
    wire.signal(Signal::STOP);
    let is_stopped =
        |task: fs::DirEntry| fs::read_to_string(task.path().join("stat")).map_or(true, |it| it.contains(") T "));
    let all_stopped = || fs::read_dir(wire.in_proc("task")).unwrap().flatten().all(is_stopped);
    wait_until("the server stops", Duration::from_secs(30), all_stopped);
    is_there()
}

/// A server that is stopped in the middle of `call`, at a moment when `is_there` holds.
fn stopped_in(call: Call, set_up: impl Fn() -> World, is_there: impl Fn(&World) -> bool) -> (World, Wire) {
    let attempt = |_| {
        let world = set_up();
        let mut wire = Wire::full_access(&world);
        wire.send(&tool_call(1, call.0, call.1.clone()));
        stop_when(&wire, || is_there(&world)).then_some((world, wire))
    };
    (0..TRIES).find_map(attempt).unwrap_or_else(|| panic!("{} was never caught in that stage", call.0))
}

fn replacement_stopped_in(stage: Stage) -> (World, Wire) {
    stopped_in(replace("d", "old", "new"), project, |world| stage_of_replacement(world) == Some(stage))
}

#[test]
fn a_replacement_killed_in_any_stage_is_all_or_nothing() {
    for stage in [Stage::Staging, Stage::Recording, Stage::Applying, Stage::CleaningUp] {
        let (world, killed) = replacement_stopped_in(stage);
        drop(killed);
        assert_eq!(stage_of_replacement(&world), Some(stage));
        let mut next = Wire::full_access(&world);
        assert!(!has_temporaries(&world, "d"), "{stage:?}");
        if stage == Stage::CleaningUp {
            assert_eq!(new_files(&world), FILES);
            next.ok("undo_change", json!({}));
        } else {
            assert_eq!(next.ok("list_changes", json!({})), "No changes.", "{stage:?}");
        }
        assert_eq!(new_files(&world), 0, "{stage:?}");
    }
}

#[test]
fn a_running_server_recovers_before_it_moves_what_a_crash_left_half_done() {
    let attempt = |_| {
        let world = project();
        let (running, mut killed) = (Wire::full_access(&world), Wire::full_access(&world));
        let (tool, arguments) = replace("d", "old", "new");
        killed.send(&tool_call(1, tool, arguments));
        stop_when(&killed, || stage_of_replacement(&world) == Some(Stage::Applying)).then_some((world, running))
    };
    let (world, mut running) = (0..TRIES).find_map(attempt).unwrap();
    running.ok("move_file", json!({"source": "d", "destination": "e"}));
    assert_eq!(disk_below(&world.path("e")).into_values().collect::<Vec<_>>(), vec![b"old\n".to_vec(); FILES]);
}

#[test]
fn a_directory_that_is_moved_away_after_a_crash_is_reported_and_the_record_kept() {
    let (world, killed) = replacement_stopped_in(Stage::Applying);
    drop(killed);
    fs::rename(world.path("d"), world.path("e")).unwrap();
    let run = world.run(&["undo"]);
    assert!(run.stderr.contains("half done") && run.stdout.contains("undid nothing else"), "{run:?}");
    fs::rename(world.path("e"), world.path("d")).unwrap();
    assert_eq!(world.run(&["undo"]).status, 0);
    assert_eq!(new_files(&world), 0);
}

#[test]
fn a_killed_recovery_is_finished_by_the_next() {
    let is_reversing = |world: &World| world.read(&name(FILES / 2)) == "old\n" && world.read(&name(0)) == "new\n";
    let is_cleaning_up = |world: &World| {
        world.read(&name(0)) == "old\n"
            && (FILES + 1..2 * FILES).contains(&fs::read_dir(world.path("d")).unwrap().count())
    };
    for is_there in [&is_reversing as &dyn Fn(&World) -> bool, &is_cleaning_up] {
        let attempt = |_| {
            let is_half_done =
                |world: &World| world.read(&name(FILES / 2)) == "new\n" && world.read(&name(FILES - 1)) == "old\n";
            let (world, killed) = stopped_in(replace("d", "old", "new"), project, is_half_done);
            drop(killed);
            let recovering = Wire::open(world.command(&["--full-access"]), Channel::Pipes);
            stop_when(&recovering, || is_there(&world)).then_some(world)
        };
        let world = (0..TRIES).find_map(attempt).unwrap();
        Wire::full_access(&world);
        assert_eq!((new_files(&world), has_temporaries(&world, "d")), (0, false));
    }
}

#[test]
fn recovery_leaves_a_living_server_alone() {
    for stage in [Stage::Staging, Stage::Applying] {
        let (world, mut stopped) = replacement_stopped_in(stage);
        let before = world.disk();
        assert_eq!(Wire::full_access(&world).ok("list_changes", json!({})), "No changes.");
        assert!(world.disk() == before);
        stopped.signal(Signal::CONT);
        assert!(!super::wire::reply_of(&stopped.receive()).failed);
        assert_eq!(new_files(&world), FILES);
    }
}

#[test]
fn recovery_keeps_what_a_person_wrote_after_the_crash() {
    let (world, killed) = replacement_stopped_in(Stage::Applying);
    drop(killed);
    world.write(&name(0), "a person's work\n");
    let run = world.run(&["history"]);
    assert!(run.stderr.contains("d/000 was changed after a crash"), "{run:?}");
    assert_eq!((world.read(&name(0)).as_str(), new_files(&world)), ("a person's work\n", 0));
}

#[test]
fn a_failure_midway_reverses_the_files_before_it() {
    let (world, mut stopped) = stopped_in(replace("d", "old", "new"), project, |world| {
        world.read(&name(0)) == "new\n" && world.read(&name(FILES - 3)) == "old\n"
    });
    world.write(&name(FILES - 1), "a person's work\n");
    stopped.signal(Signal::CONT);
    let reply = super::wire::reply_of(&stopped.receive());
    assert!(reply.failed && reply.text.contains("Nothing was written"), "{reply:?}");
    assert_eq!((new_files(&world), has_temporaries(&world, "d")), (0, false));
    assert_eq!(world.read(&name(FILES - 1)), "a person's work\n");
}

#[test]
fn a_killed_delete_or_its_killed_undo_leaves_the_whole_tree_or_none() {
    let (world, killed) = stopped_in(delete_tree("d"), project, |world| has_temporaries(world, ""));
    drop(killed);
    Wire::full_access(&world);
    assert!([0, FILES + 1].contains(&world.entries().len()) && !has_temporaries(&world, ""));

    let deleted = || {
        let world = project();
        Wire::full_access(&world).ok("delete_directory", delete_tree("d").1);
        world
    };
    let (world, killed) = stopped_in(("undo_change", json!({})), deleted, |world| has_temporaries(world, ""));
    drop(killed);
    let mut next = Wire::full_access(&world);
    assert!(world.entries().is_empty());
    next.ok("undo_change", json!({}));
    assert_eq!(world.entries().len(), FILES + 1);
}

#[test]
fn two_servers_record_every_change_once_and_undo_each_others() {
    let world = World::new(&[]);
    let mut servers = [Wire::full_access(&world), Wire::full_access(&world)];
    for (server, wire) in servers.iter_mut().enumerate() {
        wire.send_batch(&(0..20).map(|file| write(&format!("{server}-{file}"), "x")).collect::<Vec<_>>());
    }
    assert!(servers.iter_mut().flat_map(|wire| wire.receive_batch(20)).all(|reply| !reply.failed));
    let listed = servers[0].ok("list_changes", json!({}));
    assert!(listed.lines().map(|line| line.split(' ').next().unwrap().parse::<u32>().unwrap()).eq((1..=40).rev()));
    // Sent together, an undo still waits for the changes before it.
    let mut calls = vec![write("last", "x")];
    calls.extend(vec![("undo_change", json!({})); 41]);
    assert!(servers[1].call_together(&calls).iter().all(|reply| !reply.failed));
    assert!(world.entries().is_empty());
}

#[test]
fn a_wide_and_deep_tree_is_deleted_and_restored_with_few_descriptors() {
    let world = World::new(&[(&format!("d/{}a", "x/".repeat(300)), "deep")]);
    (0..600).for_each(|file| world.write(&format!("d/{}/{file}", file % 300), "x"));
    let before = disk_below(&world.root);
    let mut wire = Wire::start(after_shell("ulimit -n 256", &world.command(&["--full-access"])), Channel::Pipes);
    assert!(!wire.ok("delete_directory", delete_tree("d").1).contains("undone") && world.entries().is_empty());
    wire.ok("undo_change", json!({}));
    assert!(disk_below(&world.root) == before);
}
