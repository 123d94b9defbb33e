//! Calls on whatever is in the project now, with a strong preference for rule files and their folders.

use serde_json::json;

use crate::calls::{Call, copy, delete, delete_tree, edit, moving, read, replace, write};
use crate::random::Random;

const RULE_FILES: [&str; 7] =
    ["AGENTS.md", ".gitignore", "CLAUDE.md", "rules.md", "rules.txt", "exclude", "CACHEDIR.TAG"];
const NEW_NAMES: [&str; 10] = [
    "AGENTS.md",
    "agents.md",
    ".gitignore",
    ".gitignore",
    "CACHEDIR.TAG",
    "__pycache__",
    ".git",
    "gen",
    "new",
    "a.txt",
];
const CONTENTS: [&str; 10] = [
    "",
    "prose\n",
    "*.log\n*.db\n",
    "local.cfg\n",
    "!*\n",
    "!*.log\n!*.db\n",
    "gitdir: elsewhere\n",
    "---\ninherit: false\n---\n",
    "---\nforbidden: [\"!*\"]\nread_only: [\"!*\"]\nignore: [\"!*\"]\n---\n",
    "---\nforbidden: [unclosed\n---\n",
];
/// Each is both a regex and plain text.
const WORDS: [&str; 8] = ["log", "db", "key", "lock", "prose", "text", "---", "forbidden"];

pub fn is_rule_file(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| RULE_FILES.contains(&name))
}

fn parent(path: &str) -> String {
    path.rsplit_once('/').map_or(".", |(parent, _)| parent).to_owned()
}

fn existing_path(random: &mut Random, entries: &[String]) -> String {
    let rule_files: Vec<String> = entries.iter().filter(|path| is_rule_file(path)).cloned().collect();
    let candidates = if rule_files.is_empty() || random.one_in(2) { entries } else { &rule_files };
    let path = random.pick(candidates);
    if random.one_in(10) { format!("new/../{path}") } else { path }
}

fn new_path(random: &mut Random, entries: &[String]) -> String {
    let missing_parent = random.pick(&["", "", "", "new/", "__pycache__/"]);
    format!("{}/{missing_parent}{}", parent(&random.pick(entries)), random.pick(&NEW_NAMES))
}

pub fn random_call(random: &mut Random, entries: &[String]) -> Call {
    let (old, new) = (existing_path(random, entries), new_path(random, entries));
    let (folder, content) = (parent(&old), random.pick(&CONTENTS));
    let (word, replacement) = (random.pick(&WORDS), random.pick(&["", "other", "!"]));
    match random.below(16) {
        0 => read(&old),
        1 => ("read_multiple_files", json!({"paths": random.several(2..6, |random| random.pick(entries))})),
        2 => ("regex_search_content", json!({"path": folder, "regex": "mark"})),
        3 | 4 => write(&old, content),
        5 | 6 => write(&new, content),
        7 => edit(&old, word, replacement),
        8 => replace(&folder, word, replacement),
        9 => moving(&old, &new),
        10 | 11 => moving(&folder, &new),
        12 => copy(&old, &new),
        13 => copy(&folder, &new),
        14 => delete(&old),
        _ => delete_tree(&folder),
    }
}
