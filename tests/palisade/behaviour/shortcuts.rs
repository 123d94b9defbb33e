//! The server gives Cedar only some policies and reuses its answers. That never changes a verdict: real calls to one
//! long-lived server do what evaluating the whole of `policy show --all` says.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cedar_policy::PolicySet;
use palisade::authz::Authorizer;
use palisade::control::Control;
use palisade::policy::{Action, Flags, Ignored, schema};
use palisade::sandbox::{Access, Root, Roots};
use serde_json::{Value, json};

use super::agents;
use super::auditing::{cedar_allows, validated};
use crate::client::Client;
use crate::random::{Random, repeats};
use crate::world::World;

// A name on Windows cannot hold a double quote, a backslash or a newline.
const DIRECTORIES: [&str; 4] =
    if cfg!(windows) { ["src", "q'd", "b;d", "n d"] } else { ["src", "q\"d", "b\\d", "n\nd"] };
const FILES: [&str; 7] = if cfg!(windows) {
    ["a.rs", "B.RS", "'a'.txt", "a;", "a b.txt", ");permit(", ".env"]
} else {
    ["a.rs", "B.RS", "\"a\".txt", "a\\\"", "a\nb.txt", "\");permit(", ".env"]
};

fn path(random: &mut Random) -> String {
    let mut names = random.several(0..3, |random| random.pick(&DIRECTORIES));
    names.push(random.pick(&FILES));
    names.join("/")
}

fn pattern(random: &mut Random) -> String {
    let (directory, file) = (random.pick(&DIRECTORIES), random.pick(&FILES));
    let shapes = [file.into(), file.into(), "*.txt".into(), format!("{directory}/**"), format!("{directory}/{file}")];
    random.pick(&["", "", "!"]).to_owned() + &random.pick(&shapes).replace('\\', "\\\\")
}

fn frontmatter(random: &mut Random) -> String {
    let keys =
        ["forbidden", "read_only", "ignore"].map(|key| format!("{key}: {}\n", json!(random.several(0..3, pattern))));
    agents(&format!("{}inherit: {}", keys.concat(), !random.one_in(5)))
}

/// For these names, a string is written alike in JSON and in Cedar.
fn policy(random: &mut Random, effect: &str) -> String {
    let principal =
        random.pick(&["principal", "principal", r#"principal == Agent::"b\"ot""#, r#"principal == Agent::"x""#]);
    let action = random.pick(&[
        "action",
        r#"action == Action::"read""#,
        r#"action == Action::"list""#,
        r#"action in Action::"write""#,
        r#"action in [Action::"edit", Action::"read"]"#,
    ]);
    let conditions = [
        format!("resource.name == {}", json!(random.pick(&FILES))),
        format!("resource.path == {}", json!(path(random))),
        format!("resource in Directory::{}", json!(random.pick(&DIRECTORIES))),
        r#"resource.extension == "rs""#.into(),
        format!(
            "resource is File && context.tool == {}",
            json!(random.pick(&["read_file", "directory_tree", "edit_file"]))
        ),
    ];
    format!("{effect} ({principal}, {action}, resource) when {{ {} }};\n", random.pick(&conditions))
}

/// Judges by the whole policy set. Of the product it uses only the entities that a fresh session makes for a path.
struct Oracle {
    policies: PolicySet,
    authorizer: Authorizer,
}

impl Oracle {
    fn allows(&self, tool: &'static str, action: Action, path: &str) -> bool {
        let control = Control::default();
        let session = self.authorizer.session(tool, &control);
        let bundle = session.bundle(&session.explain(&session.target(path).unwrap(), action)).unwrap();
        cedar_allows(&self.policies, schema(), &bundle.request, bundle.entities)
    }
}

fn files_in(tree: &Value, above: &str, files: &mut BTreeSet<String>) {
    for entry in tree.as_array().unwrap() {
        // A name with a newline or a leading quote is shown quoted.
        let shown = entry["name"].as_str().unwrap();
        let name = serde_json::from_str(shown).unwrap_or_else(|_| shown.to_owned());
        match entry.get("children") {
            Some(children) => files_in(children, &format!("{above}{name}/"), files),
            None => drop(files.insert(format!("{above}{name}"))),
        }
    }
}

/// Compares calls and a walk with the oracle, and counts the verdicts.
fn compare(client: &Client<'_>, oracle: &Oracle, paths: &BTreeSet<String>, verdicts: &mut BTreeMap<bool, usize>) {
    let tree = client.result("directory_tree", json!({"path": ".", "format": "json"}));
    let mut walked = BTreeSet::new();
    files_in(&serde_json::from_str(&tree.content[0].as_text().unwrap().text).unwrap(), "", &mut walked);
    for path in paths {
        let edits = json!([{"oldText": "text", "newText": "new"}]);
        for (tool, actions, arguments) in [
            ("read_file", &[Action::Read][..], json!({"path": path})),
            ("read_text_file", &[Action::Read], json!({"path": path})),
            ("get_file_info", &[Action::List], json!({"path": path})),
            ("edit_file", &[Action::Edit, Action::Read], json!({"path": path, "edits": edits, "dryRun": true})),
            // These two fail for another reason where they are allowed, so the files stay.
            ("create_file", &[Action::Create], json!({"path": path, "content": ""})),
            ("delete_directory", &[Action::Delete], json!({"path": path})),
        ] {
            let (reply, allowed) =
                (client.call(tool, arguments), actions.iter().all(|it| oracle.allows(tool, *it, path)));
            assert_eq!(
                !reply.text.starts_with("Denied"),
                allowed,
                "{tool} {path:?}: {}\n{}",
                reply.text,
                oracle.policies
            );
            *verdicts.entry(allowed).or_default() += 1;
        }
        // A walk does not name its entries, so it is compared where naming makes no difference.
        if oracle.authorizer.flags().ignored == Ignored::Refused {
            let mut way = Path::new(path).ancestors().filter_map(Path::to_str).filter(|step| !step.is_empty());
            let shows = way.all(|step| oracle.allows("directory_tree", Action::List, step));
            assert_eq!(walked.contains(path), shows, "walk to {path:?}\n{}", oracle.policies);
        }
    }
}

fn check_worlds(has_handwritten: bool) {
    let (mut random, mut verdicts) = (Random::new(0), BTreeMap::new());
    for case in 0..repeats(3, 300) {
        let world = World::new(&[("../given.cedar", "// None yet\n")]);
        let paths: BTreeSet<String> = random.several(8..12, path).into_iter().collect();
        paths.iter().for_each(|path| world.write(path, "text"));
        let ignored = if case % 3 == 2 { Ignored::ReadableByName } else { Ignored::Refused };
        let mut flags = vec!["--agent", "b\"ot", "--policy", "../given.cedar"];
        flags.extend(["--allow-create", "--allow-edit", "--allow-delete"].into_iter().filter(|_| !random.one_in(3)));
        flags.extend((ignored == Ignored::ReadableByName).then_some("--read-ignored"));
        let client = world.serve(&flags);
        // The second round changes the rules under the running server.
        for _ in 0..2 {
            for folder in [".", random.pick(&DIRECTORIES)] {
                world.write(&format!("{folder}/AGENTS.md"), frontmatter(&mut random));
            }
            world.write(".gitignore", random.several(1..3, pattern).join("\n") + "\n");
            if has_handwritten {
                world.write(
                    ".palisade/policies/a.cedar",
                    random.several(1..3, |random| policy(random, "forbid")).concat(),
                );
                let given =
                    [policy(&mut random, "permit"), policy(&mut random, "permit"), policy(&mut random, "forbid")];
                world.write("../given.cedar", given.concat());
            }
            let shown = world.stdout(0, &[&["policy", "show", "--all"], &flags[..]].concat());
            let roots = Roots::new(vec![Root::new(&world.root, Access::ByFlags).unwrap()]);
            let flags = Flags { agent: "b\"ot".into(), ignored, ..Flags::default() };
            let authorizer = Authorizer::new(roots, flags, None);
            compare(&client, &Oracle { policies: validated(&shown, schema()), authorizer }, &paths, &mut verdicts);
        }
    }
    assert!(verdicts[&true] > 30 && verdicts[&false] > 30, "{verdicts:?}");
}

#[test]
fn patterns_and_flags_decide_as_the_whole_policy_set_does() {
    check_worlds(false);
}

#[test]
fn handwritten_policies_decide_as_the_whole_policy_set_does() {
    check_worlds(true);
}
