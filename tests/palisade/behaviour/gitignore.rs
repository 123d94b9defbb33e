//! Random ignore files hide exactly what `git check-ignore` says they do.

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::json;

use crate::random::{Random, repeats};
use crate::world::{Run, World};

const CASES: usize = 150;
const DIRECTORIES: [&str; 5] = ["a", "b", "ab", "d.x", "a b"];
const FILES: [&str; 18] =
    ["c", "C2", "ac", "a.x", "b.y", ".x", "1", "c ", " c", "#c", "!c", "*", "[c]", "c?", "-", "]", "{a,b}", "a\\c"];
/// Pieces of one name in a pattern.
const PIECES: [&str; 36] = [
    "a",
    "b",
    "c",
    "*",
    "*",
    "?",
    ".x",
    "*.x",
    "[ab]",
    "[!a]",
    "[^c]",
    "[a-c]",
    "[c-a]",
    "[]]",
    "[a-]",
    "[!]]",
    "[",
    "[[:digit:]]",
    "[[:upper:]c]",
    "[[:nope:]]",
    "[\\]]",
    "[a/]",
    "\\*",
    "\\?",
    "\\[c]",
    "\\#",
    "\\!",
    "\\ ",
    "\\c",
    "\\\\",
    "\\",
    " ",
    "#",
    "{a,b}",
    ".",
    "-",
];

pub(super) fn line(random: &mut Random) -> String {
    let name = |random: &mut Random| match random.below(10) {
        0 | 1 => random.pick(&["**", "**", "**", "***"]).to_owned(),
        2..=4 => random.pick(&DIRECTORIES).to_owned(),
        5 => random.pick(&FILES).to_owned(),
        6 => "*".to_owned(),
        // Versions of git differ on two stars after the start of a name.
        _ => random.several(1..3, |random| random.pick(&PIECES)).concat().replace("**", "*"),
    };
    let most = random.pick(&[2, 2, 3, 4]);
    let names = random.several(1..most, name).join("/");
    let (start, end) =
        (random.pick(&["", "", "", "/", "!", "!", "!/"]), random.pick(&["", "", "", "", "/", "/", "  ", "\r"]));
    format!("{start}{names}{end}\n")
}

/// Writes one case into its folder, and gives its files and directories.
pub(super) fn write_case(world: &World, folder: &str, random: &mut Random) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    let mut directories = vec![folder.to_owned()];
    for _ in 0..12 {
        let mut path = folder.to_owned();
        for name in random.several(0..4, |random| random.pick(&DIRECTORIES)) {
            path = format!("{path}/{name}");
            directories.push(path.clone());
        }
        path = format!("{path}/{}", random.pick(&FILES));
        world.write(&path, "");
        paths.insert(path);
    }
    for directory in [folder.to_owned(), random.pick(&directories), random.pick(&directories)] {
        world.write(&format!("{directory}/.gitignore"), random.several(1..6, line).concat());
        paths.insert(format!("{directory}/.gitignore"));
    }
    paths.extend(directories);
    paths
}

#[test]
fn walks_and_named_paths_agree_with_git() {
    let mut random = Random::new(0);
    for _ in 0..repeats(2, 200) {
        let world = World::new(&[]);
        world.init_repository(".");
        world.git(&["config", "core.ignoreCase", "false"]);
        // The last line keeps the cases' own folders in.
        let exclude = random.several(2..5, line).concat() + "!/case*/\n";
        world.write(".git/info/exclude", &exclude);
        let paths: Vec<String> =
            (0..CASES / 2).flat_map(|case| write_case(&world, &format!("case{case}"), &mut random)).collect();
        world.write("../paths", paths.iter().map(|path| format!("{path}\0")).collect::<String>());
        let asked = File::open(world.path("../paths")).unwrap();
        let answer = Run::of(world.program("git").args(["check-ignore", "--no-index", "--stdin", "-z"]).stdin(asked));
        assert_eq!(answer.status, 0, "{}", answer.stderr);
        let ignored: BTreeSet<&str> = answer.stdout.split('\0').collect();
        assert!(ignored.len() > paths.len() / 20 && ignored.len() < paths.len());

        let client = world.serve(&["--max-response-bytes", "4000000"]);
        let walk = client.ok("search_files", json!({"path": ".", "pattern": "*"}));
        let walked: BTreeSet<String> = world.found_in(&walk).into_iter().collect();
        for (index, path) in paths.iter().enumerate() {
            let is_ignored = ignored.contains(path.as_str());
            let sources = || {
                let files = path.match_indices('/').map(|(slash, _)| format!("{}/.gitignore", &path[..slash]));
                let texts =
                    files.filter(|file| world.has(file)).map(|file| format!("{file}: {:?}\n", world.read(&file)));
                format!("{path:?}, ignored by git: {is_ignored}\nexclude: {exclude:?}\n{}", texts.collect::<String>())
            };
            assert_eq!(!walked.contains(path), is_ignored, "{}", sources());
            if index % 8 == 0 {
                assert_eq!(client.call("get_file_info", json!({"path": path})).failed, is_ignored, "{}", sources());
            }
        }
    }
}
