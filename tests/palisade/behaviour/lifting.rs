//! A denial prints the line that would lift it. A person who follows it opens that path and no other.

use serde_json::json;

use super::agents;
use crate::calls::{Call, read, write};
use crate::world::World;

/// Makes each change that a denial spells out, as a person would.
#[track_caller]
fn follow(world: &World, denial: &str) {
    let (_, advice) = denial.split_once("can lift that by ").unwrap_or_else(|| panic!("no advice in: {denial}"));
    for change in advice.split(", and ") {
        let [before, new_line, after] = change.splitn(3, '`').collect::<Vec<_>>()[..] else { panic!("{change}") };
        let place =
            before.strip_prefix("changing ").unwrap_or(after).split(' ').find(|word| word.contains("AGENTS.md"));
        let place = place.unwrap().trim_end_matches('.');
        let (file, number) = place.split_once(':').map_or((place, 1), |(file, line)| (file, line.parse().unwrap()));
        let text = if world.has(file) { world.read(file) } else { "---\n---\n".into() };
        let mut lines: Vec<&str> = text.lines().collect();
        if before.starts_with("changing") {
            lines[number - 1] = new_line;
        } else {
            lines.insert(number, new_line);
        }
        world.write(file, lines.join("\n") + "\n");
    }
}

#[test]
fn the_printed_line_lifts_the_denial_and_nothing_else() {
    let rule_files: [&[(&str, String)]; 9] = [
        &[(".gitignore", "d/\n".into())],
        &[(".gitignore", "d/\n".into()), ("AGENTS.md", agents("read_on_request: []\nignore:"))],
        &[(".gitignore", "d/\n".into()), ("AGENTS.md", agents("  title: x\n  forbidden: [d]"))],
        &[(".gitignore", "d/\n".into()), ("AGENTS.md", agents("forbidden: [\"d/**\"]"))],
        &[("AGENTS.md", agents("forbidden:\n    - d/\n    # The rest\nread_only: [\"*\"]"))],
        &[("AGENTS.md", agents("forbidden: d/e/")), ("d/e/AGENTS.md", agents("read_only: [other]"))],
        &[("d/AGENTS.md", agents("forbidden:\n- \"/e/*\"")), ("AGENTS.md", agents("ignore: [\"d/e/*\"]"))],
        &[("AGENTS.md", agents("ignore: [d]\nask_before_change: [d/]"))],
        &[("d/e/.gitignore", "*\n".into()), ("AGENTS.md", agents("title: x"))],
    ];
    let names: &[&str] = if cfg!(unix) { &["plain", "[a] {b,c}*?\\ ", "#é\"!"] } else { &["plain", "[a] {b,c}"] };
    let calls: [fn(&str) -> Call; 2] = [read, |path| write(path, "new")];
    for (index, files) in rule_files.into_iter().enumerate() {
        for call in calls {
            let path = format!("d/e/{}", names[index % names.len()]);
            let world = World::new(&[(&path, "text"), ("d/e/other", "text")]);
            files.iter().for_each(|(name, text)| world.write(name, text));
            let (tool, arguments) = call(&path);
            let denial = world.serve(&["--full-access"]).refused(tool, arguments.clone());
            follow(&world, &denial);
            let client = world.serve(&["--full-access"]);
            let reply = client.call(tool, arguments);
            assert!(!reply.failed, "{files:?}\n{denial}\n{}", reply.text);
            client.refused("read_file", json!({"path": "d/e/other"}));
        }
    }
}

#[test]
fn no_line_is_offered_in_place_of_one_that_holds_other_keys() {
    let world = World::new(&[("AGENTS.md", &agents("{forbidden: [a], read_only: [b]}")), ("a", "")]);
    let denial = world.serve(&[]).refused("read_file", json!({"path": "a"}));
    super::assert_has(&denial, &["adding `\"!/a\"` to the end of the `forbidden` list"]);
}

#[test]
fn the_line_for_a_built_in_rule_works_without_any_rule_file() {
    let world = World::new(&[("a/.env", "text"), (".env", "text")]);
    follow(&world, &world.serve(&[]).refused("read_file", json!({"path": "a/.env"})));
    let client = world.serve(&[]);
    client.ok("read_file", json!({"path": "a/.env"}));
    client.refused("read_file", json!({"path": ".env"}));
}
