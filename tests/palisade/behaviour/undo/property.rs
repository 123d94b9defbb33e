//! Any sequence of calls, undone, gives back the same tree. So does undoing the undos.

use super::*;
use crate::random::{Random, runs};

const NAMES: [&str; 5] = ["a", "b", "d", "e", "run.sh"];

fn random_call(random: &mut Random, world: &World) -> Call {
    let entries = world.entries();
    let existing = if entries.is_empty() { "a".into() } else { random.pick(&entries) };
    let fresh = random.several(1..4, |random| random.pick(&NAMES)).join("/");
    let text = random.pick(&["", "item\r\nitem", "#!/bin/sh\nitem\n", "\u{feff}other\n"]);
    match random.below(10) {
        0 => write(&existing, text),
        1 => write(&fresh, text),
        2 => replace(".", "item", "item 2"),
        3 | 4 => moving(&existing, &fresh),
        5 => copy(&existing, &fresh),
        6 => delete(&existing),
        7 | 8 => delete_tree(&existing),
        _ => ("create_directory", json!({"path": fresh})),
    }
}

fn project() -> World {
    let files = [("a", "item\n"), ("d/run.sh", "item\n"), ("d/e/b", "\0\x01"), ("e/a", ""), ("e/d/b", "item")];
    let world = World::new(&files);
    fs::create_dir(world.path("d/empty")).unwrap();
    #[cfg(unix)]
    {
        world.link("d/link", "../a");
        world.link("e/dangling", "nowhere");
        for (name, mode) in [("d/run.sh", 0o751), ("d/e", 0o700), ("e/a", 0o400), ("a", 0o640)] {
            chmod(&world, name, mode);
        }
    }
    world
}

#[test]
fn undoing_random_calls_passes_back_through_every_state() {
    let mut tools_undone = std::collections::BTreeSet::new();
    for seed in 0..runs(12, 500) {
        let (world, mut random) = (project(), Random::new(seed));
        let client = world.serve(&["--full-access"]);
        let (mut states, mut calls) = (vec![tree(&world)], Vec::new());
        let latest = || client.ok("list_changes", json!({}));
        for _ in 0..16 {
            let ((tool, arguments), listed) = (random_call(&mut random, &world), latest());
            client.call(tool, arguments.clone());
            if latest() == listed {
                assert!(states.last() == Some(&tree(&world)), "seed {seed}: {tool} {arguments} was not recorded");
            } else {
                states.push(tree(&world));
                calls.push((tool, arguments));
            }
        }
        if seed % 3 == 0 {
            world.stdout(0, &["undo", "--since", "1h"]);
            assert!(states[0] == tree(&world), "seed {seed}: {calls:?}");
            continue;
        }
        let mut undos = Vec::new();
        for (state, call) in states.iter().zip(&calls).rev() {
            let reply = client.undo();
            assert!(*state == tree(&world), "seed {seed}: undoing {call:?} of {calls:?}: {reply}");
            undos.push(reply.split_once("as change ").unwrap().1.split_once('.').unwrap().0.parse::<u64>().unwrap());
            tools_undone.insert(call.0);
        }
        for (state, id) in states.iter().skip(1).zip(undos.iter().rev()) {
            client.ok("undo_change", json!({"id": id}));
            assert!(*state == tree(&world), "seed {seed}: undoing undo {id} of {calls:?}");
        }
    }
    assert_eq!(tools_undone.len(), 7, "{tools_undone:?}");
}
