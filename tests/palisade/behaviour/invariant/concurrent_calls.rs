//! Calls that arrive together are judged as if they came one after another, by one server or by two.

use crate::calls::{Call, delete, moving, read, write};
use crate::faults::wire::Wire;
use crate::world::{SECRET, World};

/// A race is not lost every time, so each test tries this often.
const ROUNDS: usize = 12;

/// Either call of a round is allowed alone, and both would expose its secret. So exactly one must succeed.
fn assert_one_of_two_succeeds(server_count: usize, plant: fn(&World, &str) -> [Call; 2]) {
    let world = World::new(&[]);
    let rounds: Vec<[Call; 2]> = (0..ROUNDS).map(|round| plant(&world, &format!("round{round}"))).collect();
    let mut servers: Vec<Wire> = (0..server_count).map(|_| Wire::full_access(&world)).collect();
    for calls in rounds {
        let share = calls.len() / server_count;
        servers.iter_mut().zip(calls.chunks(share)).for_each(|(server, calls)| server.send_batch(calls));
        let replies: Vec<_> = servers.iter_mut().flat_map(|server| server.receive_batch(share)).collect();
        assert_eq!(replies.iter().filter(|reply| !reply.failed).count(), 1, "{calls:?}\n{replies:?}");
    }
    let secrets: Vec<String> = world.entries().into_iter().filter(|path| path.ends_with(".log")).collect();
    assert_eq!(secrets.len(), ROUNDS);
    for (tool, arguments) in secrets.iter().map(|path| read(path)) {
        servers[0].fails(tool, arguments, "Denied");
    }
}

fn lift_a_pattern_and_move_a_secret_under_it(world: &World, folder: &str) -> [Call; 2] {
    world.write(&format!("{folder}/.gitignore"), "*.log\n");
    world.write(&format!("{folder}/from/a.log"), SECRET);
    world.write(&format!("{folder}/to/a.txt"), "");
    [
        write(&format!("{folder}/to/.gitignore"), "!*.log\n"),
        moving(&format!("{folder}/from"), &format!("{folder}/to/in")),
    ]
}

fn remove_both_copies_of_a_pattern(world: &World, folder: &str) -> [Call; 2] {
    let (outer, inner) = (format!("{folder}/.gitignore"), format!("{folder}/sub/.gitignore"));
    world.write(&outer, "*.log\n");
    world.write(&inner, "*.log\n");
    world.write(&format!("{folder}/sub/a.log"), SECRET);
    [write(&outer, "*.other\n"), delete(&inner)]
}

#[test]
fn one_server_does_not_both_lift_a_pattern_and_move_a_secret_under_it() {
    assert_one_of_two_succeeds(1, lift_a_pattern_and_move_a_secret_under_it);
}

#[test]
fn two_servers_do_not_both_lift_a_pattern_and_move_a_secret_under_it() {
    assert_one_of_two_succeeds(2, lift_a_pattern_and_move_a_secret_under_it);
}

#[test]
fn one_server_does_not_remove_both_copies_of_a_pattern() {
    assert_one_of_two_succeeds(1, remove_both_copies_of_a_pattern);
}

#[test]
fn two_servers_do_not_remove_both_copies_of_a_pattern() {
    assert_one_of_two_succeeds(2, remove_both_copies_of_a_pattern);
}

#[test]
fn a_read_sent_right_behind_a_move_finds_the_new_path() {
    let world = World::new(&[("file0", "text"), ("folder0/a.txt", "text")]);
    let mut wire = Wire::full_access(&world);
    for round in 0..ROUNDS {
        for (name, inside) in [("file", ""), ("folder", "/a.txt")] {
            let (old, new) = (format!("{name}{round}"), format!("{name}{}", round + 1));
            let replies = wire.call_together(&[moving(&old, &new), read(&format!("{new}{inside}"))]);
            assert!(!replies[0].failed && replies[1].text == "text", "{replies:?}");
        }
    }
}
