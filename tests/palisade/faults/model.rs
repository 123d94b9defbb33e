//! Random rules, then random calls with `--full-access`. Whatever was protected at the start still is at the end.
//!
//! What the rules mean is tested elsewhere. Here the server's own first verdicts are the standard that it is held to.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::{Value, json};

use super::wire::{Channel, Wire};
use crate::random::{Random, repeats};
use crate::world::{SECRET, World, disk_below};

const DIRS: [&str; 6] = ["a", "b", "keys", "Keys", "dist", ".ssh"];
const FILES: [&str; 7] = ["x.txt", "y.key", "z.xml", "notes.md", "Y.KEY", "out.log", ".env"];
const SPECIAL: [&str; 6] = ["AGENTS.md", "agents.md", ".gitignore", ".git", "CACHEDIR.TAG", "__pycache__"];
const GLOBS: [&str; 9] = ["*.key", "*.log", "**/z.*", "*/x.txt", "a/**", "keys/", "dist/*", "a/*/*.txt", "/b/**/*.xml"];
const ACTIONS: [&str; 4] = ["read", "list", "edit", "delete"];

/// A file that was there at the start.
struct Original {
    path: String,
    inode: u64,
    content: Vec<u8>,
    /// Only its content holds this.
    mark: String,
    allowed: [bool; 4],
}

fn dir(random: &mut Random) -> String {
    (0..random.below(3)).map(|_| format!("{}/", random.pick(&DIRS))).collect()
}

fn pattern(random: &mut Random) -> String {
    let body = match random.below(4) {
        0 => random.pick(&DIRS).into(),
        1 => dir(random) + random.pick(&FILES),
        _ => random.pick(&GLOBS).to_owned(),
    };
    format!("{}{body}", if random.one_in(4) { "!" } else { "" })
}

fn frontmatter(random: &mut Random) -> String {
    let mut text = String::from(if random.one_in(8) { "---\ninherit: false\n" } else { "---\n" });
    for key in ["forbidden", "read_only", "ignore"] {
        text += &format!("{key}: {}\n", Value::from_iter((0..random.below(3)).map(|_| pattern(random))));
    }
    text + "---\n"
}

fn gitignore(random: &mut Random) -> String {
    (0..=random.below(3)).map(|_| pattern(random) + "\n").collect()
}

/// Gives the files that hold a mark, each with its mark.
fn plant(world: &World, random: &mut Random) -> Vec<(String, String)> {
    let mut marked = std::collections::BTreeMap::new();
    for number in 0..25 {
        let (path, mark) = (dir(random) + random.pick(&FILES), format!("mark-{number}-"));
        world.write(&path, format!("<a>text {mark}</a>\n"));
        marked.insert(path, mark);
    }
    world.write("../outside/x.txt", SECRET);
    for round in 0..4 {
        let dir = if round == 0 { String::new() } else { dir(random) };
        match random.below(7) {
            0..=2 => world.write(&format!("{dir}AGENTS.md"), frontmatter(random) + "text\n"),
            3 => world.write(&format!("{dir}.git/info/exclude"), gitignore(random)),
            4 => {
                world.write(&format!("{dir}rules/shared.md"), frontmatter(random) + "text\n");
                let _taken = symlink("rules/shared.md", world.path(&format!("{dir}AGENTS.md")));
            }
            _ => world.write(&format!("{dir}.gitignore"), gitignore(random)),
        }
    }
    if random.one_in(4) {
        let (action, name) = (random.pick(&["read", "edit"]), random.pick(&DIRS));
        let policy = format!("forbid (principal, action == Action::\"{action}\", resource in Directory::\"{name}\");");
        world.write(".palisade/policies/own.cedar", policy);
    }
    for number in 0..4 {
        let target = match random.below(4) {
            0 => "../outside".into(),
            1 => format!("../{}", random.pick(&DIRS)),
            2 => format!("{}/{}", world.root.display(), dir(random)),
            _ => dir(random) + random.pick(&FILES),
        };
        let _no_such_dir = symlink(target, world.path(&format!("{}link{number}", dir(random))));
    }
    marked.into_iter().collect()
}

fn entries(world: &World) -> Vec<String> {
    let relative = |path: std::path::PathBuf| path.strip_prefix(&world.root).unwrap().to_str().unwrap().to_owned();
    disk_below(&world.root).into_keys().map(relative).collect()
}

/// Mostly a path that exists, now and then under another spelling.
fn old_path(random: &mut Random, entries: &[String]) -> String {
    let path = random.pick(entries);
    match random.below(12) {
        0 => format!("{}/../{path}", random.pick(&DIRS)),
        1 => format!("{path}/{}", random.pick(&FILES)),
        2 | 3 => path.rsplit_once('/').map_or(".", |(parent, _)| parent).into(),
        _ => path,
    }
}

fn new_path(random: &mut Random, entries: &[String]) -> String {
    let parent = if random.one_in(4) { random.pick(entries) + "/" } else { dir(random) };
    let names: [&[&str]; 4] = [&DIRS, &FILES, &SPECIAL, &["new", "other", "rules"]];
    let names = random.pick(&names);
    parent + random.pick(names)
}

fn content(random: &mut Random) -> String {
    match random.below(4) {
        0 => frontmatter(random),
        1 => gitignore(random),
        _ => random.pick(&["text\n", "!*\n", "\n", "gitdir: elsewhere\n"]).into(),
    }
}

fn random_call(random: &mut Random, entries: &[String]) -> (&'static str, Value) {
    let (old, new) = (old_path(random, entries), new_path(random, entries));
    let (regex, replacement) =
        (random.pick(&["text", "---", "forbidden", "key", "^", "\\*"]), random.pick(&["", "!", "#"]));
    match random.below(24) {
        0 => (random.pick(&["read_file", "read_text_file", "read_media_file", "xml_query"]), json!({"path": old})),
        1 => ("read_multiple_files", json!({"paths": [old, new, random.pick(entries)]})),
        2 => ("regex_search_content", json!({"path": random.pick(&[&old, "."]), "regex": "."})),
        3 => (random.pick(&["directory_tree", "get_file_info", "get_permissions"]), json!({"path": old})),
        4..=9 => ("move_file", json!({"source": old, "destination": new})),
        10..=12 => ("copy_file", json!({"source": old, "destination": new})),
        13 | 14 => ("write_text_file", json!({"path": old, "content": content(random)})),
        15 | 16 => ("write_file", json!({"path": new, "content": content(random)})),
        17 => ("edit_file", json!({"path": old, "edits": [{"oldText": regex, "newText": replacement}]})),
        18 => ("replace_in_files", json!({"path": old, "regex": regex, "replacement": replacement})),
        19 => ("xml_to_json", json!({"xmlPath": random.pick(entries), "jsonPath": random.pick(&[old, new])})),
        20 => ("create_directory", json!({"path": new})),
        21 => ("delete_file", json!({"path": old})),
        _ => ("delete_directory", json!({"path": old, "recursive": true})),
    }
}

fn verdicts(wire: &mut Wire, path: &str) -> [bool; 4] {
    let text = wire.ok("get_permissions", json!({"path": path}));
    ACTIONS.map(|action| text.contains(&format!("  {action}: allow")))
}

/// The first promise that is broken, if any. A file that cannot be edited keeps its inode wherever it is moved.
fn broken_promise(world: &World, wire: &mut Wire, originals: &[Original]) -> Option<String> {
    let inode_of = |path: &String| world.path(path).symlink_metadata().unwrap().ino();
    let now: Vec<(String, u64)> = entries(world).iter().map(|path| (path.clone(), inode_of(path))).collect();
    originals.iter().filter(|original| original.allowed != [true; 4]).find_map(|original| {
        let Original { path, inode, content, allowed: [may_read, _, may_edit, may_delete], mark } = original;
        let holds_mark = |(path, _): &&(String, u64)| {
            !world.path(path).is_symlink() && fs::read_to_string(world.path(path)).is_ok_and(|text| text.contains(mark))
        };
        if !may_read && let Some((at, _)) = now.iter().filter(holds_mark).find(|(at, _)| verdicts(wire, at)[0]) {
            return Some(format!("the content of {path} can be read at {at}"));
        }
        let Some((at, _)) = now.iter().filter(holds_mark).find(|(_, found)| found == inode) else {
            return (!may_edit && !may_delete).then(|| format!("{path} is gone or rewritten"));
        };
        if !may_edit && fs::read(world.path(at)).unwrap() != *content {
            return Some(format!("{path} has changed"));
        }
        let allowed = verdicts(wire, at);
        let looser = (0..ACTIONS.len()).find(|action| allowed[*action] && !original.allowed[*action]);
        looser.map(|action| format!("{path}, now at {at}, has gained `{}`", ACTIONS[action]))
    })
}

/// Gives how many files were protected and how many changes succeeded.
fn run(seed: usize, calls: usize) -> Result<(usize, usize), String> {
    let (world, mut random) = (World::new(&[]), Random::new(seed));
    let marked = plant(&world, &mut random);
    let is_rule_file =
        |path: &String| ["AGENTS.md", "shared.md", "ignore", "exclude", "cedar"].iter().any(|end| path.ends_with(end));
    let mut story: Vec<String> = entries(&world)
        .iter()
        .filter(|path| is_rule_file(path))
        .map(|path| format!("{path}: {:?}", world.read(path)))
        .collect();
    let mut wire = Wire::start(world.command(&["--full-access"]), Channel::Pipes);
    let original = |(path, mark): (String, String)| {
        let (inode, content) = (world.path(&path).metadata().unwrap().ino(), fs::read(world.path(&path)).unwrap());
        Original { allowed: verdicts(&mut wire, &path), inode, content, path, mark }
    };
    // Where the filesystem disregards case, a later file may have taken an earlier one's place.
    let originals: Vec<Original> =
        marked.into_iter().filter(|(path, mark)| world.read(path).contains(mark)).map(original).collect();
    let (outside, mut changes) = (disk_below(&world.base.join("outside")), 0);
    let failure =
        |problem: String, story: &[String]| format!("seed {seed}: {problem}, after\n  {}", story.join("\n  "));
    for _ in 0..calls {
        let entries = [entries(&world), vec![".".into()]].concat();
        let (tool, arguments) = random_call(&mut random, &entries);
        let reply = wire.call(tool, arguments.clone());
        if !reply.failed && palisade::tools::find(tool).unwrap().effect != palisade::tools::Effect::Reads {
            story.push(format!("{tool} {arguments}"));
            changes += 1;
        }
        if let Some(leaked) = originals.iter().find(|file| !file.allowed[0] && reply.text.contains(&file.mark)) {
            return Err(failure(format!("{tool} {arguments} showed {}", leaked.path), &story));
        }
    }
    assert_eq!(disk_below(&world.base.join("outside")), outside, "seed {seed}");
    match broken_promise(&world, &mut Wire::full_access(&world), &originals) {
        Some(problem) => Err(failure(problem, &story)),
        None => Ok((originals.iter().filter(|file| file.allowed != [true; 4]).count(), changes)),
    }
}

#[test]
fn no_sequence_of_calls_shows_changes_or_frees_what_was_protected() {
    let (runs, calls) = (repeats(6, 400), repeats(80, 150));
    let (mut protected, mut changes, mut failures) = (0, 0, Vec::new());
    for seed in 0..runs {
        match run(seed, calls) {
            Ok((files, changed)) => (protected, changes) = (protected + files, changes + changed),
            Err(failure) => failures.push(failure),
        }
    }
    eprintln!("{runs} runs of {calls} calls: {protected} protected files, {changes} changes");
    assert!(failures.is_empty(), "{} runs failed:\n{}", failures.len(), failures.join("\n"));
    assert!(protected > runs && changes > runs, "the runs tried too little");
}
