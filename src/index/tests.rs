//! Two toolboxes serve one tree, and only one of them has an index. Their replies must be the same.

#![expect(clippy::disallowed_methods, reason = "the tests change files as other programs do")]

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::directory::Knowledge;
use super::{Index, Limits};
use crate::authz::{Approver, Authorizer};
use crate::budget::Budget;
use crate::control::Control;
use crate::policy::{Action, Flags};
use crate::sandbox::Confinement;
use crate::sandbox::{Access, Root, Roots, Watcher};
use crate::tools::{self, Toolbox};

const SEARCH: &str = "regex_search_content";
/// So many files match nothing. A search that meets fewer entries has used the index.
const FILLERS: u64 = 100;

struct Pair {
    _scratch: tempfile::TempDir,
    root: PathBuf,
    indexed: Toolbox,
    plain: Toolbox,
}

impl Pair {
    fn new(files: &[(&str, &str)]) -> Self {
        Self::with(files, Limits::DEFAULT.most_bytes, Watcher::new().unwrap())
    }

    fn with(files: &[(&str, &str)], most_bytes: usize, watcher: Watcher) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("app");
        fs::create_dir(&root).unwrap();
        let toolbox = |watcher| {
            let roots = Roots::new(vec![Root::new(&root, Access::ByFlags).unwrap()]);
            let flags = Flags { permitted: vec![(Action::Edit, "--allow-edit")], ..Flags::default() };
            Toolbox::new(Authorizer::new(roots, flags, watcher), Budget::DEFAULT, Confinement::default())
        };
        let (mut indexed, plain) = (toolbox(Some(watcher)), toolbox(None));
        indexed.index = Index::new(Limits { large_tree: FILLERS, most_bytes });
        let pair = Self { _scratch: scratch, root, indexed, plain };
        (0..FILLERS).for_each(|number| pair.write(&format!("0/{number}"), ""));
        files.iter().for_each(|(name, content)| pair.write(name, content));
        (0..2).for_each(|_| assert!(!pair.compare(SEARCH, json!({"regex": "first"})).1));
        pair.refresh(true);
        pair
    }

    fn refresh(&self, is_sweep: bool) {
        self.indexed.index.refresh(&self.indexed.authorizer, is_sweep);
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        let _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content));
    }

    /// Gives the reply, and whether the index was in use.
    #[track_caller]
    fn compare(&self, tool: &str, arguments: Value) -> (String, bool) {
        let [(indexed, work), (plain, _)] = [&self.indexed, &self.plain].map(|toolbox| {
            let (arguments, control) = (serde_json::from_value(arguments.clone()).unwrap(), Control::default());
            let reply = toolbox.call(tools::find(tool).unwrap(), arguments, Approver::Nobody, &control);
            (format!("{:?}", reply.blocks), control.progress())
        });
        // Only the count of hidden entries may lag behind a new rule.
        let without_counts =
            |reply: &str| regex::Regex::new(r"(\\n)?\[Left out: [^\]]*\]").unwrap().replace(reply, "").into_owned();
        assert_eq!(without_counts(&indexed), without_counts(&plain), "{tool} {arguments}");
        (indexed, work < FILLERS)
    }

    /// The search must use the index, and find this many files.
    #[track_caller]
    fn expect(&self, word: &str, files: usize) {
        let (reply, is_indexed) = self.compare(SEARCH, json!({"regex": word, "output": "count"}));
        assert!(is_indexed && reply.matches(":1").count() == files, "{is_indexed}: {reply}");
    }

    fn knowledge_of(&self, name: &str) -> Option<Knowledge> {
        let (path, known) = (self.root.join(name), self.indexed.index.known.read());
        let mut entries = known.slots.get(path.parent()?.as_os_str())?.directory.as_ref()?.entries();
        entries.find(|entry| path.ends_with(entry.to_name())).map(|entry| entry.knowledge)
    }
}

#[derive(Clone, Debug)]
enum Step {
    Write(&'static str, Vec<&'static str>, &'static encoding_rs::Encoding),
    Append(&'static str, &'static str),
    Rename(&'static str, &'static str),
    Link(&'static str, &'static str),
    Remove(&'static str),
    Rules(&'static str, &'static str),
    Refresh(bool),
    Search(&'static str, Value),
}

fn step() -> impl Strategy<Value = Step> {
    use prop::sample::select;
    let path = || select(&["a", "b", "a/c", "a/d.txt", "b/c", "b/e.log", "a/c/f", "b/c/f", "g.txt", "../outside"][..]);
    let words =
        ["alpha", "Beta_gamma", "tasK", "ta\u{17f}\u{212a}", "Größe", "\n", "\r\n", "\r", " ", "\0", "12", "alp"];
    let word = move || select(words.to_vec());
    let encoding =
        select(vec![encoding_rs::UTF_8, encoding_rs::UTF_8, encoding_rs::WINDOWS_1252, encoding_rs::UTF_16LE]);
    let parts = [
        "alpha",
        "beta",
        "_gamma",
        "task",
        "größe",
        "GRÖSSE",
        "(alp|Beta)",
        "(ha)?",
        r"\n",
        r"\s+",
        r"\b",
        "[a-c]",
        ".",
        r"\d{2}",
        "|",
        "^",
        "(?:ha ){1,2}",
        "[tT]as",
        r"(?-u:\xf6)",
    ];
    let regex = prop::collection::vec(select(parts.to_vec()), 1..4).prop_map(|parts| parts.concat());
    let more = select(vec![
        json!({}),
        json!({"ignoreCase": true}),
        json!({"ignoreCase": true, "wholeWord": true}),
        json!({"encoding": "latin1"}),
        json!({"filePattern": "*.txt"}),
        json!({"excludePatterns": ["c"]}),
        json!({"path": "a"}),
    ]);
    let search = (regex, more, any::<bool>()).prop_map(|(regex, mut arguments, replaces)| {
        arguments["regex"] = regex.into();
        if replaces {
            (arguments["replacement"], arguments["dryRun"]) = ("x".into(), true.into());
        }
        Step::Search(if replaces { "replace_in_files" } else { SEARCH }, arguments)
    });
    let by_name = select(&["c", "*.txt", "a/**/f", "LOG"][..])
        .prop_map(|it| Step::Search("search_files", json!({"pattern": it})));
    let rules = select(
        &[
            (".gitignore", "c\n"),
            (".gitignore", "*.log\n"),
            ("a/.gitignore", "!c\n"),
            ("AGENTS.md", "---\nforbidden: [a]\n---\n"),
            ("AGENTS.md", "---\nignore: [b, \"!b/c/f\"]\n---\n"),
            ("AGENTS.md", "prose"),
        ][..],
    );
    prop_oneof![
        8 => (path(), prop::collection::vec(word(), 0..8), encoding).prop_map(|(path, words, it)| Step::Write(path, words, it)),
        3 => (path(), word()).prop_map(|(path, word)| Step::Append(path, word)),
        3 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        1 => (path(), path()).prop_map(|(from, to)| Step::Link(from, to)),
        2 => path().prop_map(Step::Remove),
        1 => rules.prop_map(|(path, text)| Step::Rules(path, text)),
        6 => any::<bool>().prop_map(Step::Refresh),
        12 => search,
        3 => by_name,
    ]
}

#[test]
fn indexed_and_scanned_searches_agree_whatever_happens_between_them() {
    let cases = if std::env::var_os("PALISADE_SOAK").is_some() { 600 } else { 16 };
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(18),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let (searches, indexed) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let outcome = TestRunner::new(config).run(&prop::collection::vec(step(), 60), |steps| {
        let pair = Pair::new(&[]);
        let at = |name: &str| pair.root.join(name);
        for step in steps {
            match step {
                Step::Write(path, words, encoding) if encoding == encoding_rs::UTF_16LE => pair.write(
                    path,
                    format!("\u{feff}{}", words.concat()).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
                ),
                Step::Write(path, words, encoding) => pair.write(path, encoding.encode(&words.concat()).0),
                Step::Append(path, word) => {
                    _ = fs::File::options().append(true).open(at(path)).map(|mut it| write!(it, "{word}"))
                }
                Step::Rename(from, to) => _ = fs::rename(at(from), at(to)),
                Step::Link(from, to) => _ = fs::hard_link(at(from), at(to)),
                Step::Remove(path) => _ = fs::remove_file(at(path)).or_else(|_| fs::remove_dir_all(at(path))),
                Step::Rules(path, text) => pair.write(path, text),
                Step::Refresh(is_sweep) => pair.refresh(is_sweep),
                Step::Search(tool, arguments) => {
                    searches.set(searches.get() + 1);
                    indexed.set(
                        indexed.get()
                            + usize::from(pair.compare(tool, arguments.clone()).1 && arguments["path"].is_null()),
                    );
                }
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(indexed.get() * 3 > searches.get(), "only {indexed:?} of {searches:?} used the index");
}

#[test]
fn a_change_that_keeps_size_and_time_or_comes_by_another_name_is_seen() {
    let pair = Pair::new(&[("a/b", "word one")]);
    let (path, outside) = (pair.root.join("a/b"), pair.root.join("../link"));
    let (mut file, time) =
        (fs::File::options().write(true).open(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    file.write_all(b"word two").and_then(|()| file.set_modified(time)).unwrap();
    pair.expect("word two", 1);
    pair.refresh(false);
    fs::hard_link(&path, &outside).and_then(|()| fs::write(outside, "word three")).unwrap();
    pair.expect("word three", 1);
}

#[test]
fn a_rule_that_hides_a_file_takes_it_out_and_one_that_shows_it_counts_at_once() {
    let pair = Pair::new(&[(".gitignore", "dist/\n"), ("dist/a", "needle"), ("keys/a", "needle"), ("keys/b", "")]);
    pair.expect("needle", 1);
    assert_eq!([pair.knowledge_of("dist/a"), pair.knowledge_of("keys/a")], [None, Some(Knowledge::Text)]);
    pair.write("keys/AGENTS.md", "---\nforbidden: [a]\n---\n");
    pair.expect("needle", 0);
    pair.write(".gitignore", "other\n");
    pair.expect("needle", 1);
    assert!(pair.indexed.index.known.read().has_new_rules);
    pair.refresh(true);
    assert_eq!(
        [pair.knowledge_of("dist/a"), pair.knowledge_of("keys/a")],
        [Some(Knowledge::Text), Some(Knowledge::Hidden)]
    );
}

#[test]
fn what_a_search_leaves_out_is_counted_as_without_the_index() {
    let pair = Pair::new(&[
        ("a/image", "\0needle"),
        ("b/.env", "needle"),
        ("c/.gitignore", "x"),
        ("c/x", ""),
        ("d/AGENTS.md", "---\nreadonly: [a]\n---\n"),
    ]);
    std::os::unix::fs::symlink("image", pair.root.join("a/link")).unwrap();
    pair.refresh(false);
    let (reply, is_indexed) = pair.compare(SEARCH, json!({"regex": "needle"}));
    assert!(
        is_indexed
            && reply.contains("1 ignored entry, 1 forbidden entry, 1 binary file, 1 link")
            && reply.contains("mistake"),
        "{reply}"
    );
}

#[test]
fn after_the_queue_has_overflowed_nothing_is_ruled_out_until_it_is_checked() {
    let pair = Pair::new(&[("a/b", "before"), ("c/d", ""), ("c/e", "")]);
    let capacity: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    let mut files = ["c/d", "c/e"].map(|name| fs::File::options().append(true).open(pair.root.join(name)).unwrap());
    (0..=capacity).for_each(|number| files[number % 2].write_all(b"\n").unwrap());
    pair.write("a/b", "needle");
    let (reply, is_indexed) = pair.compare(SEARCH, json!({"regex": "needle"}));
    assert!(reply.contains("|needle") && !is_indexed);
    pair.refresh(false);
    pair.expect("needle", 1);
}

#[test]
fn past_the_limit_of_watches_or_of_memory_the_rest_is_scanned() {
    let names: Vec<String> = (0..30).map(|number| format!("d{number}/a")).collect();
    let files: Vec<(&str, &str)> = names.iter().map(|name| (&**name, "before")).collect();
    let whole = Pair::new(&files).indexed.index.known.read().bytes;
    for (most_bytes, most_watches) in [(whole, 30), (whole - 4000, 1000)] {
        let pair = Pair::with(&files, most_bytes, Watcher::new().unwrap().with_limit(most_watches));
        assert!(pair.knowledge_of("d9/a").is_none() && pair.indexed.index.known.read().bytes <= most_bytes);
        pair.write("d9/a", "needle");
        pair.write("0/1", "needle");
        pair.expect("needle", 2);
    }
}

#[test]
fn a_checkout_of_thousands_of_files_is_seen_whole() {
    let pair = Pair::new(&[]);
    let git = |arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-c", "user.name=T", "-c", "user.email=t@example.invalid"]);
        assert!(git.args(arguments).current_dir(&pair.root).output().unwrap().status.success());
    };
    git(&["init", "-q"]);
    for version in ["first", "second"] {
        (0..2000)
            .for_each(|number| pair.write(&format!("d{}/{number}", number % 40), format!("{version} {number} end")));
        git(&["add", "."]);
        git(&["commit", "-qm", version]);
    }
    pair.refresh(true);
    pair.expect("first 1999 end", 0);
    git(&["checkout", "-q", "HEAD^"]);
    assert!(pair.compare(SEARCH, json!({"regex": "first", "output": "files", "maxResults": 1})).0.contains("of 2000"));
    pair.refresh(false);
    pair.expect("first 1999 end", 1);
}

#[test]
fn a_served_directory_that_was_replaced_is_scanned() {
    let pair = Pair::new(&[("a/b", "before")]);
    pair.expect("before", 1);
    fs::rename(&pair.root, pair.root.with_file_name("old")).unwrap();
    pair.write("a/b", "needle");
    assert!(pair.compare(SEARCH, json!({"regex": "needle"})).0.contains("|needle"));
}

#[test]
fn watches_end_when_their_files_are_moved_out() {
    let pair = Pair::new(&[]);
    let share = || pair.indexed.authorizer.watcher().unwrap().share_in_use();
    let at_first = share();
    for round in 0..10 {
        fs::rename(pair.root.join("0"), pair.root.with_file_name(format!("out{round}"))).unwrap();
        (0..FILLERS).for_each(|number| pair.write(&format!("0/{number}"), ""));
        pair.refresh(false);
    }
    assert!(share() < 2.5 * at_first, "{at_first} {}", share());
    let link = pair.root.with_file_name("link");
    fs::hard_link(pair.root.join("0/7"), &link).and_then(|()| fs::write(&link, "needle")).unwrap();
    pair.expect("needle", 1);
}

#[test]
fn a_renamed_folder_is_reported_by_its_latest_path_alone() {
    let pair = Pair::new(&[("g0/a", "before")]);
    for round in 0..5 {
        fs::rename(pair.root.join(format!("g{round}")), pair.root.join(format!("g{}", round + 1))).unwrap();
        pair.refresh(false);
    }
    pair.write("g5/a", "needle");
    pair.expect("needle", 1);
    pair.write("g5/a", "other");
    let changes = pair.indexed.authorizer.watcher().unwrap().drain().unwrap();
    assert!(!changes.is_empty() && changes.iter().all(|change| change.path.ends_with("g5/a")), "{changes:?}");
}
