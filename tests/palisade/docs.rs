//! The docs are true. With `UPDATE_DOCS=1`, what is generated in them is written anew.

use std::fs;
use std::path::{Path, PathBuf};

use crate::world::{Run, World, disk_below};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn project(name: &str) -> PathBuf {
    Path::new(PROJECT).join(name)
}

fn pages() -> Vec<(PathBuf, String)> {
    let entries = [project(""), project("docs")].into_iter().flat_map(|dir| fs::read_dir(dir).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

#[track_caller]
fn expect_file(path: &Path, expected: &str) {
    if fs::read_to_string(path).unwrap_or_default() == expected {
        return;
    }
    assert!(
        std::env::var_os("UPDATE_DOCS").is_some(),
        "{path:?} is stale. `UPDATE_DOCS=1 cargo test docs` gives:\n{expected}"
    );
    fs::write(path, expected).unwrap();
}

fn copy_into(world: &World, from: &str, to: &str) {
    for (path, content) in disk_below(&project(from)).into_iter().filter(|(path, _)| path.is_file()) {
        world.write(Path::new(to).join(path.strip_prefix(project(from)).unwrap()).to_str().unwrap(), content);
    }
}

/// A copy of `examples`, whose root is the shop.
fn examples() -> World {
    let world = World::new(&[]);
    copy_into(&world, "examples/shop", "");
    copy_into(&world, "examples/policies", "../policies");
    world
}

fn run_line(world: &World, line: &str) -> Run {
    let words = shlex::split(&line.replace("\\\n", "")).unwrap();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words.as_slice() {
        ["palisade", arguments @ .., ">", file] => {
            let run = world.run(arguments);
            world.write(file, &run.stdout);
            Run { stdout: String::new(), ..run }
        }
        ["palisade", arguments @ ..] => world.run(arguments),
        _ => panic!("a transcript can only run palisade: {line}"),
    }
}

#[test]
fn transcripts_show_what_their_commands_print() {
    for (path, page) in pages() {
        let (world, mut fresh) = (examples(), page.clone());
        for block in blocks(&page, "console") {
            let mut transcript = String::new();
            for step in format!("\n{block}").split("\n$ ").skip(1) {
                let length = 1 + step.lines().take_while(|line| line.ends_with('\\')).count();
                let command = step.lines().take(length).collect::<Vec<_>>().join("\n");
                let run = run_line(&world, &command);
                assert!(run.status < 2 && !run.stdout.contains("FAIL"), "{command}: {run:?}");
                transcript += &format!("$ {command}\n{}", run.stdout);
            }
            fresh = fresh.replace(&format!("```console\n{block}```"), &format!("```console\n{transcript}```"));
        }
        expect_file(&path, &fresh);
    }
}

#[test]
fn the_first_command_of_the_readme_reads_one_file_and_is_refused_another() {
    let readme = fs::read_to_string(project("README.md")).unwrap();
    let command = blocks(&readme, "sh")[0].replace("\\\n", "");
    let words = shlex::split(command.lines().find_map(|line| line.strip_prefix("cargo run -q -- ")).unwrap()).unwrap();
    let world = World::new(&[]);
    copy_into(&world, "examples", "examples");
    let run = Run::of(world.command(&[]).args(words));
    assert_eq!(run.status, 0);
    assert!(run.stdout.contains("|TAX_PERCENT = 19") && run.stdout.contains("AGENTS.md:3"), "{run:?}");
    assert!(!run.stdout.contains("no agent should see"));
}

#[test]
fn the_tool_reference_matches_the_declarations() {
    let page = fs::read_to_string(project("docs/tools.md")).unwrap();
    let (written, _) = page.split_once("-->\n").unwrap();
    expect_file(&project("docs/tools.md"), &format!("{written}-->\n{}", palisade::tools::reference()));
}

#[test]
fn examples_in_the_docs_are_valid() {
    let policies = disk_below(&project("examples/policies"));
    for (path, page) in pages() {
        for json in blocks(&page, "json") {
            let value: serde_json::Value =
                serde_json::from_str(json).unwrap_or_else(|error| panic!("{path:?}: {error}"));
            let servers = value.get("mcpServers").or(value.get("servers"));
            if let Some(arguments) = servers.and_then(|servers| servers["palisade"]["args"].as_array()) {
                let flags = arguments.iter().filter_map(|word| word.as_str()).filter(|word| word.starts_with("--"));
                assert!(
                    examples()
                        .serve(&flags.collect::<Vec<_>>())
                        .tools()
                        .iter()
                        .any(|tool| tool.name == "edit_text_file")
                );
            }
        }
        for yaml in blocks(&page, "yaml").into_iter().filter(|yaml| !yaml.contains("jobs:")) {
            // One without fences is a rules.yaml, which takes the same keys.
            let file = if yaml.starts_with("---") { yaml.to_owned() } else { format!("---\n{yaml}---\n") };
            let run = World::new(&[("AGENTS.md", &file)]).run(&["policy", "show"]);
            assert!(run.status == 0 && run.stdout.contains("AGENTS.md:2"), "{path:?}: {run:?}");
        }
        for cedar in blocks(&page, "cedar") {
            assert!(
                policies.values().any(|file| file == cedar.as_bytes()),
                "{path:?} shows no tested example:\n{cedar}"
            );
        }
    }
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn the_job_for_ci_works_straight_after_init() {
    let (page, world) =
        (fs::read_to_string(project("docs/teams.md")).unwrap(), World::new(&[("a.key", ""), ("go.sum", "")]));
    world.init_repository(".");
    world.stdout(0, &["init", "--client", "claude"]);
    world.git(&["add", "."]);
    world.git(&["commit", "-qm", "rules"]);
    let job = blocks(&page, "yaml").into_iter().find(|yaml| yaml.contains("jobs:")).unwrap().replace("HEAD^", "HEAD");
    let commands = job.lines().filter_map(|line| line.find("palisade policy").map(|start| &line[start..]));
    let statuses: Vec<i32> = commands.map(|line| run_line(&world, line.split(" ||").next().unwrap()).status).collect();
    assert_eq!(statuses, [0, 0, 0]);
}

#[test]
fn links_lead_somewhere() {
    for (path, page) in pages() {
        let targets = page.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for target in targets.filter(|target| !target.starts_with("https://")) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let is_heading = |line: &str| {
                line.starts_with('#') && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == heading
            };
            assert!(
                file.exists() && (heading.is_empty() || fs::read_to_string(file).unwrap().lines().any(is_heading)),
                "{path:?}: {target}"
            );
        }
    }
}

#[test]
fn this_repository_holds_to_its_own_rules() {
    let run = |command: &str| {
        let run = World::new(&[]).run(&["policy", command, "--full-access", "--dir", PROJECT]);
        assert_eq!(run.status, 0, "{run:?}");
        run.stdout
    };
    // The example project's secret is made up, and work on the rules may be under way.
    let is_expected = |line: &&str| line.contains("examples/shop/secrets") || line.contains("not committed");
    let report = run("check");
    assert_eq!(report.lines().filter(|line| !is_expected(line)).count(), 1, "{report}");
    assert!(run("test").contains(" 0 failed"));
    expect_file(&project(".palisade/compiled.cedar"), &run("show"));
}
