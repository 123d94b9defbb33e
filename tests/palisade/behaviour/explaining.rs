//! `explain`, `policy test` and `get_permissions` say what a real call then does, for random trees, rules and flags.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::agents;
use crate::calls::{Call, delete, delete_tree, moving, read, write};
use crate::client::Client;
use crate::random::{Random, runs};
use crate::world::World;

const ACTIONS: [&str; 6] = ["read", "list", "create", "edit", "delete", "move"];
const FOLDERS: [&str; 6] = ["a", "a", "b", "b", "dist", "__pycache__"];
const FILES: [&str; 6] = ["x.txt", "y.md", "z.key", "out.log", "deps.lock", ".env"];
/// Names that mean something to the server, whether a file or a folder has them.
const SPECIAL_NAMES: [&str; 7] =
    ["AGENTS.md", ".gitignore", "CACHEDIR.TAG", ".mcp.json", ".claude", ".palisade", ".git"];
const PATTERNS: [&str; 9] = ["*.key", "*.log", "*.lock", "dist/", "a/b/", "b/*.txt", "/x.txt", "!*.log", "!dist/y.md"];
const CONDITIONS: [&str; 5] = [
    r#"resource.extension == "md""#,
    r#"resource in Directory::"b""#,
    r#"resource.name == "new""#,
    r#"resource is Directory && resource.name == "a""#,
    r#"["read_file", "create_file", "delete_directory"].contains(context.tool)"#,
];

/// A project and the way it is served.
struct Setup {
    world: World,
    /// The options that every command and the server get.
    flags: Vec<&'static str>,
    roots: Vec<&'static str>,
    /// The rule files as they were written, for the report of a failure.
    rules: BTreeMap<String, String>,
}

/// What `explain` is asked, and the real calls that its answer speaks of. They all use one tool.
struct Question {
    action: &'static str,
    path: String,
    calls: Vec<Call>,
}

fn folder(random: &mut Random) -> String {
    random.several(0..3, |random| format!("{}/", random.pick(&FOLDERS))).concat()
}

fn frontmatter(random: &mut Random) -> String {
    let mut list = || json!(random.several(0..2, |random| random.pick(&PATTERNS)));
    let rules = format!("forbidden: {}\nread_only: {}\nignore: {}", list(), list(), list());
    agents(&if random.one_in(5) { rules + "\ninherit: false" } else { rules })
}

fn setup(random: &mut Random) -> Setup {
    let world = World::new(&[("a/x.txt", "text\n"), ("b/y.md", "text\n")]);
    for _ in 0..24 {
        world.write(&(folder(random) + random.pick(&FILES)), "text\n");
    }
    let mut rules = BTreeMap::new();
    for _ in 0..2 {
        rules.insert(folder(random) + "AGENTS.md", frontmatter(random));
        rules.insert(folder(random) + ".gitignore", random.several(1..3, |random| random.pick(&PATTERNS)).join("\n"));
    }
    rules.insert(folder(random) + random.pick(&["CACHEDIR.TAG", ".mcp.json"]), String::new());
    rules.insert("shared/rules.md".into(), frontmatter(random));
    if random.one_in(2) {
        let (action, condition) = (random.pick(&ACTIONS), random.pick(&CONDITIONS));
        let policy = format!("forbid (principal, action == Action::\"{action}\", resource) when {{ {condition} }};");
        rules.insert(".palisade/policies/own.cedar".into(), policy);
    }
    rules.iter().for_each(|(path, content)| world.write(path, content));
    world.link("linked/AGENTS.md", "../shared/rules.md");
    world.link("linked/file", format!("../{}{}", folder(random), random.pick(&FILES)));
    world.link("linked/folder", "../a");
    if random.one_in(2) {
        world.init_repository(".");
    }
    let mut flags = vec!["--allow-create", "--allow-edit", "--allow-move", "--allow-delete"];
    flags.retain(|_| !random.one_in(8));
    for options in
        [&["--allow-rule-edits"][..], &["--read-ignored"], &["--no-follow-symlinks"], &["--read-only-dir", "b"]]
    {
        if random.one_in(5) {
            flags.extend(options);
        }
    }
    let roots = if random.one_in(4) { vec![".", "a"] } else { vec!["."] };
    Setup { world, flags, roots, rules }
}

/// A question whose calls would succeed if no rule stood in their way. `None` if the project has no path for it.
fn question(world: &World, action: &'static str, random: &mut Random) -> Option<Question> {
    let mut entries = world.entries();
    entries.retain(|path| !path.starts_with(".git/"));
    let is_folder = |path: &String| world.path(path).symlink_metadata().unwrap().is_dir();
    match action {
        "read" | "edit" => entries.retain(|path| world.path(path).is_file()),
        "list" if random.one_in(3) => entries.retain(|path| path.ends_with(".env") && world.path(path).exists()),
        // get_file_info may describe a link itself, while explain speaks of where it leads.
        "list" => entries.retain(|path| world.path(path).is_dir() || !world.path(path).is_symlink()),
        "delete" | "move" if random.one_in(2) => entries.retain(is_folder),
        "create" => return question_about_a_new_path(world, random),
        _ => {}
    }
    let path = (!entries.is_empty()).then(|| random.pick(&entries))?;
    let calls = match action {
        "read" => vec![read(&path)],
        "edit" => vec![write(&path, &world.read(&path))],
        "list" if world.path(&path).is_dir() => vec![("list_directory", json!({"path": path}))],
        "list" => vec![("get_file_info", json!({"path": path}))],
        "delete" if is_folder(&path) => vec![delete_tree(&path)],
        "delete" => vec![delete(&path)],
        _ => {
            let name = path.rsplit('/').next().unwrap();
            [format!("{path}-moved"), format!("elsewhere/{name}")].map(|destination| moving(&path, &destination)).into()
        }
    };
    Some(Question { action, path, calls })
}

fn question_about_a_new_path(world: &World, random: &mut Random) -> Option<Question> {
    let names: &[&str] = if random.one_in(3) { &SPECIAL_NAMES } else { &FILES };
    let path = folder(random) + random.pick(&["", "", "new/"]) + random.pick(names);
    let is_below_a_file = Path::new(&path).ancestors().any(|above| world.root.join(above).is_file());
    if world.has(&path) || is_below_a_file {
        return None;
    }
    Some(if random.one_in(3) {
        Question {
            action: "create",
            path: format!("{path}/"),
            calls: vec![("create_directory", json!({"path": path}))],
        }
    } else {
        Question { action: "create", calls: vec![("create_file", json!({"path": path, "content": ""}))], path }
    })
}

impl Setup {
    /// Runs a command that exits with 0 for yes and 1 for no.
    fn says_yes(&self, command: &[&str]) -> (bool, String) {
        let roots: Vec<&str> = self.roots.iter().flat_map(|root| ["--dir", root]).collect();
        let run = self.world.run(&[command, &self.flags, &roots].concat());
        assert!(run.status < 2, "{command:?}: {}\n{:#?}", run.stderr, self.rules);
        (run.status == 0, run.stdout)
    }

    /// Whether `explain` allows it. An error names a command or call that says otherwise.
    fn compare(&self, client: &Client<'_>, Question { action, path, calls }: &Question) -> Result<bool, String> {
        let tool = calls[0].0;
        let (is_allowed, explanation) = self.says_yes(&["explain", "--tool", tool, action, path]);
        assert!(explanation.starts_with(if is_allowed { "ALLOW" } else { "DENY" }), "{explanation}");
        let verdict = if is_allowed { "allow" } else { "deny" };
        let disagreement = |other: String| Err(format!("explain says {verdict} to {action} {path}, but {other}"));

        let case = json!([{"action": action, "path": path, "tool": tool, "expect": verdict}]);
        self.world.write("../case.yaml", case.to_string());
        let (passes, printed) = self.says_yes(&["policy", "test", "../case.yaml"]);
        // A case that is denied by a broken rule file always fails. An earlier call may have been allowed to break one.
        if !passes && (is_allowed || !printed.contains("mistake")) {
            return disagreement(format!("policy test prints {printed}"));
        }

        // get_permissions cannot ask on behalf of another tool.
        if !self.rules.values().any(|content| content.contains("context.tool")) {
            let permissions = client.ok("get_permissions", json!({"path": path}));
            if !permissions.contains(&format!("  {action}: {verdict}")) {
                return disagreement(format!("get_permissions gives {permissions}"));
            }
        }

        // explain knows no destination, so a move that it allows may still be denied.
        for (tool, arguments) in calls.iter().filter(|_| !(*action == "move" && is_allowed)) {
            let reply = client.call(tool, arguments.clone());
            let agrees = if is_allowed { !reply.failed } else { reply.failed && reply.text.starts_with("Denied") };
            if !agrees {
                return disagreement(format!("{tool} {arguments} gives: {}", reply.text));
            }
        }
        Ok(is_allowed)
    }
}

#[test]
fn explain_denies_exactly_what_a_call_is_denied() {
    let (mut verdicts, mut disagreements) = (BTreeMap::new(), Vec::new());
    let projects = runs(10, 200);
    for seed in 0..projects {
        let mut random = Random::new(seed);
        let setup = setup(&mut random);
        let client = setup.world.serve(&[&setup.flags[..], &setup.roots].concat());
        for action in [ACTIONS, ACTIONS].concat().into_iter().chain(["list", "create", "delete"]) {
            let Some(question) = question(&setup.world, action, &mut random) else { continue };
            match setup.compare(&client, &question) {
                Ok(is_allowed) => *verdicts.entry((action, is_allowed)).or_insert(0) += 1,
                Err(problem) => {
                    let Setup { flags, roots, rules, .. } = &setup;
                    disagreements.push(format!("seed {seed}: {problem}\n  {flags:?} {roots:?}\n  {rules:?}"));
                }
            }
        }
    }
    eprintln!("{} disagreements. Agreements, by action and whether it was allowed: {verdicts:?}", disagreements.len());
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    for kind in ACTIONS.into_iter().flat_map(|action| [(action, true), (action, false)]) {
        assert!(verdicts.get(&kind).is_some_and(|count| *count >= projects / 3), "too few of {kind:?}");
    }
}
