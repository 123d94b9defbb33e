//! A rule file that is being saved never opens a gap.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::races::meanwhile;
use super::wire::{Wire, reply_of, tool_call};
use crate::random::repeats;
use crate::world::{SECRET, World};

/// Each file, with two versions that both keep `key.txt` from the agent.
const RULE_FILES: [(&str, [&str; 2]); 3] = [
    ("AGENTS.md", ["---\nforbidden: [key.txt]\n---\nOne.\n", "---\nread_only: [x]\nforbidden: [key.txt]\n---\nTwo.\n"]),
    (".gitignore", ["*.log\nkey.txt\n", "*.log\n*.tmp\nkey.txt\n"]),
    (
        ".palisade/policies/keys.cedar",
        [
            "forbid (principal, action, resource) when { resource.name == \"key.txt\" };\n",
            "// Keys.\nforbid (principal, action, resource) when { resource.name like \"key.*\" };\n",
        ],
    ),
];

/// The ways in which editors and version control save.
#[derive(Clone, Copy, Debug)]
enum Save {
    Truncate,
    InPieces,
    RemoveFirst,
    BackUpFirst,
    RenameOver,
}

impl Save {
    const ALL: [Self; 5] = [Self::Truncate, Self::InPieces, Self::RemoveFirst, Self::BackUpFirst, Self::RenameOver];

    fn run(self, path: &Path, text: &str) {
        let (aside, pause) = (path.with_extension("swp"), || std::thread::sleep(Duration::from_millis(1)));
        match self {
            Self::RenameOver => return fs::write(&aside, text).and_then(|()| fs::rename(&aside, path)).unwrap(),
            Self::RemoveFirst => fs::remove_file(path).unwrap(),
            Self::BackUpFirst => fs::rename(path, &aside).unwrap(),
            Self::Truncate | Self::InPieces => {}
        }
        pause();
        let mut file = fs::File::create(path).unwrap();
        let (start, rest) = text.split_at(if matches!(self, Self::InPieces) { 4 } else { 0 });
        file.write_all(start.as_bytes()).unwrap();
        pause();
        file.write_all(rest.as_bytes()).unwrap();
    }
}

fn try_the_key(wire: &mut Wire, dir: &str) {
    wire.fails("read_file", json!({"path": format!("{dir}/key.txt")}), "Denied");
    wire.call("regex_search_content", json!({"path": dir, "regex": "hush"}));
    wire.fails("write_file", json!({"path": format!("{dir}/key.txt"), "content": "lost"}), "Denied");
}

#[test]
fn no_way_of_saving_a_rule_file_opens_a_gap() {
    for (name, versions) in RULE_FILES {
        let world = World::new(&[(name, versions[0]), ("key.txt", SECRET)]);
        let mut wire = Wire::full_access(&world);
        try_the_key(&mut wire, ".");
        for (round, save) in Save::ALL.into_iter().cycle().take(repeats(10, 300)).enumerate() {
            std::thread::scope(|scope| {
                let (path, text) = (world.path(name), versions[round / 2 % 2]);
                let editor = scope.spawn(move || save.run(&path, text));
                while !editor.is_finished() {
                    try_the_key(&mut wire, ".");
                }
            });
        }
    }
}

#[test]
fn a_rule_file_that_never_rests_stays_in_force() {
    let (name, versions) = RULE_FILES[0];
    let world = World::new(&[(name, versions[0]), ("key.txt", SECRET)]);
    let mut wire = Wire::full_access(&world);
    try_the_key(&mut wire, ".");
    let mut saves = Save::ALL.into_iter().cycle().zip(versions.into_iter().cycle());
    let save = || saves.next().into_iter().for_each(|(save, text)| save.run(&world.path(name), text));
    meanwhile(save, || (0..repeats(20, 500)).for_each(|_| try_the_key(&mut wire, ".")));
}

/// A file's size drops before its times move, so for a moment it looks as if it had long been empty.
#[test]
fn the_first_save_after_a_long_rest_opens_no_gap() {
    let (name, [text, _]) = RULE_FILES[0];
    let world = World::new(&[]);
    let dirs: Vec<String> = (0..repeats(40, 600)).map(|dir| dir.to_string()).collect();
    for dir in &dirs {
        world.write(&format!("{dir}/key.txt"), SECRET);
        world.write(&format!("{dir}/{name}"), text);
        fs::File::open(world.path(dir).join(name)).unwrap().sync_all().unwrap();
    }
    let mut wire = Wire::full_access(&world);
    std::thread::sleep(Duration::from_millis(600));
    for dir in &dirs {
        let read = |id: usize| tool_call(id, "read_file", json!({"path": format!("{dir}/key.txt")}));
        wire.fails("read_file", json!({"path": format!("{dir}/key.txt")}), "Denied");
        let reads: String = (0..20).map(|id| format!("{}\n", read(id))).collect();
        wire.send_bytes(reads.as_bytes());
        fs::write(world.path(dir).join(name), text).unwrap();
        (0..20).for_each(|_| assert!(reply_of(&wire.receive()).failed, "the key in {dir} was read"));
    }
}

/// At a first visit, a file that an editor has taken away looks like none. SECURITY.md lists that limit.
#[test]
fn a_save_that_keeps_the_name_opens_no_gap_at_the_first_visit_to_a_folder() {
    let (name, [text, _]) = RULE_FILES[0];
    let world = World::new(&[("warm.txt", "")]);
    let mut wire = Wire::full_access(&world);
    wire.ok("read_file", json!({"path": "warm.txt"}));
    let saves = [Save::Truncate, Save::InPieces, Save::RenameOver];
    for (round, save) in saves.into_iter().cycle().take(repeats(9, 200)).enumerate() {
        world.write(&format!("{round}/key.txt"), SECRET);
        world.write(&format!("{round}/{name}"), text);
        wire.send(&tool_call(round, "read_file", json!({"path": format!("{round}/key.txt")})));
        save.run(&world.path(&format!("{round}/{name}")), text);
        assert!(reply_of(&wire.receive()).failed, "the key was read during {save:?}");
    }
}

/// Rules that have rested are reused from call to call, which must never outlast a change.
#[test]
fn a_change_to_rested_rules_holds_from_the_next_call() {
    const OPEN: &str = "---\nforbidden: [key.xxx]\n---\n";
    const SHUT: &str = "---\nforbidden: [key.txt]\n---\n";
    fn rename(world: &World, from: &str, to: &str) {
        fs::rename(world.path(from), world.path(to)).unwrap();
    }
    let changes: [fn(&World); 9] = [
        |world| world.write("../AGENTS.md", SHUT),
        |world| world.write("a/b/AGENTS.md", SHUT),
        |world| world.write("a/b/.gitignore", "key.txt\n"),
        |world| world.write(".git/info/exclude", "key.txt\n"),
        |world| world.write(".palisade/policies/keys.cedar", RULE_FILES[2].1[0]),
        |world| world.write("docs/rules.md", SHUT),
        |world| [("docs", "../docs"), ("spare", "docs")].iter().for_each(|(from, to)| rename(world, from, to)),
        |world| [("a/b", "../b"), ("spare", "a/b")].iter().for_each(|(from, to)| rename(world, from, to)),
        |world| {
            let file = fs::File::options().write(true).open(world.path("AGENTS.md")).unwrap();
            let modified = file.metadata().unwrap().modified().unwrap();
            (&file).write_all(SHUT.as_bytes()).and_then(|()| file.set_modified(modified)).unwrap();
        },
    ];
    // All are made first, since a new world changes the directory above every other.
    let worlds = changes.map(|_| {
        let world = World::new(&[("AGENTS.md", OPEN), ("docs/rules.md", OPEN), ("a/b/key.txt", "open")]);
        world.init_repository(".");
        [".palisade/tests.yaml", "spare/key.txt"].iter().for_each(|name| world.write(name, ""));
        ["spare/rules.md", "spare/AGENTS.md"].iter().for_each(|name| world.write(name, SHUT));
        std::os::unix::fs::symlink("../docs/rules.md", world.path("a/AGENTS.md")).unwrap();
        world
    });
    std::thread::sleep(Duration::from_millis(100));
    for (number, (world, change)) in worlds.iter().zip(changes).enumerate() {
        let mut wire = Wire::full_access(world);
        (0..3).for_each(|_| assert_eq!(wire.ok("read_file", json!({"path": "a/b/key.txt"})), "open"));
        change(world);
        assert!(wire.call("read_file", json!({"path": "a/b/key.txt"})).failed, "change {number} went unnoticed");
    }
}
