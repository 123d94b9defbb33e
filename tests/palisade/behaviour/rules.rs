//! Where rules come from, which of them wins, and what a mistake in one does.

use serde_json::json;

use self::Access::{Hidden, Open, ReadOnly};
use super::{agents, assert_has, assert_lacks};
use crate::world::{SECRET, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Open,
    ReadOnly,
    Hidden,
}

/// Creates each path, and finds its access by reading it, writing it and walking to it.
#[track_caller]
fn assert_access_in(world: &World, paths: &[(&str, Access)]) {
    paths.iter().for_each(|(path, _)| world.write(path, "text"));
    let client = world.serve(&["--full-access"]);
    let walked = world.found_in(&client.call("search_files", json!({"path": ".", "pattern": "*"})).text);
    for &(path, access) in paths {
        let read = client.call("read_file", json!({"path": path}));
        let written = client.call("modify_file", json!({"path": path, "content": "new"}));
        assert_eq!(
            (walked.iter().any(|found| found == path), !read.failed, world.read(path) == "new"),
            (access != Hidden, access != Hidden, access == Open),
            "walk, read and write of {path}, which should be {access:?}:\n{}\n{}",
            read.text,
            written.text
        );
    }
}

/// An AGENTS.md among `sources` is given by its frontmatter.
fn world_of(sources: &[(&str, &str)]) -> World {
    let world = World::new(&[]);
    for (name, text) in sources {
        world.write(name, if name.ends_with("AGENTS.md") { agents(text) } else { text.to_string() });
    }
    world
}

#[track_caller]
fn assert_access(sources: &[(&str, &str)], paths: &[(&str, Access)]) {
    assert_access_in(&world_of(sources), paths);
}

#[test]
fn patterns_have_the_syntax_of_gitignore_and_braces() {
    let patterns = r#"forbidden: ["*.{pem,key}", ./top, /first, docs/*.txt, "log-[0-9]", "a/**/z", cache/, 'x\{1\}']"#;
    let hidden = ["a.pem", "deep/b.key", "top", "first", "docs/a.txt", "log-7", "a/z", "a/b/c/z", "b/cache/x", "x{1}"];
    let open = ["a.pemx", "deep/top", "deep/first", "docs/b/a.txt", "b/docs/a.txt", "log-x", "b/a/z", "cache", "x1"];
    let paths: Vec<_> = hidden.map(|path| (path, Hidden)).into_iter().chain(open.map(|path| (path, Open))).collect();
    assert_access(&[("AGENTS.md", patterns)], &paths);
}

#[test]
fn patterns_are_relative_to_their_file() {
    assert_access(
        &[("sub/AGENTS.md", "forbidden: [/a, b, c/d]")],
        &[("sub/a", Hidden), ("sub/x/b", Hidden), ("sub/c/d", Hidden), ("a", Open), ("b", Open), ("sub/x/a", Open)],
    );
}

#[test]
fn a_pattern_for_all_in_a_directory_covers_the_directory() {
    let world = world_of(&[("AGENTS.md", "forbidden: [vault/**]\nread_only: [kept/**]"), ("vault/a", SECRET)]);
    std::fs::create_dir(world.path("kept")).unwrap();
    let client = world.serve(&["--full-access"]);
    assert_lacks(&client.ok("list_directory", json!({"path": "."})), &["vault"]);
    assert_has(&client.refused("delete_directory", json!({"path": "kept"})), &["AGENTS.md:3"]);
}

#[test]
fn forbidden_and_read_only_disregard_case_and_unicode_form_and_ignore_does_not() {
    assert_access(
        &[("AGENTS.md", "forbidden: [Vault/**, caf\u{e9}]\nread_only: [\"*.LOCK\", E\u{301}te]\nignore: [Build]")],
        &[("VAULT/a", Hidden), ("CAFE\u{301}", Hidden), ("a.lock", ReadOnly), ("\u{e9}te", ReadOnly), ("build", Open)],
    );
}

#[test]
fn the_keys_are_independent_and_only_take_away() {
    assert_access(
        &[
            ("AGENTS.md", "read_only: [config/**, \"!a\"]\nforbidden: [a, \"!b\"]\nignore: [b, \"!config/x\"]"),
            (".gitignore", "master.key\n"),
        ],
        &[("config/master.key", Hidden), ("config/x", ReadOnly), ("a", Hidden), ("b", Hidden)],
    );
}

#[test]
fn the_refusal_of_an_ignored_path_names_the_way_out() {
    let world = World::new(&[(".gitignore", "# built\ndist/\n"), ("dist/a", SECRET)]);
    let client = world.serve(&["--full-access"]);
    assert_has(
        &client.refused("read_file", json!({"path": "dist/a"})),
        &[".gitignore:2", "read_on_request", "--read-ignored"],
    );
    let refusal = client.refused("write_file", json!({"path": "dist/a", "content": ""}));
    assert_has(&refusal, &[r#"`ignore: ["!/dist/a"]`"#]);
    assert_lacks(&refusal, &["--read-ignored"]);
}

#[test]
fn ignore_files_count_up_to_the_top_of_the_repository() {
    let world = world_of(&[("../.git/info/exclude", "a\n"), ("../.gitignore", "b\n/app/c\n/d\n")]);
    world.init_repository("..");
    world.init_repository("nested");
    assert_access_in(&world, &[("a", Hidden), ("b", Hidden), ("c", Hidden), ("d", Open), ("nested/b", Open)]);
    let world = world_of(&[("../.gitignore", "a\n")]);
    world.init_repository(".");
    assert_access_in(&world, &[("a", Open)]);
}

#[test]
fn without_a_repository_ignore_files_count_up_to_the_root() {
    assert_access(&[("../.gitignore", "a\n"), (".gitignore", "b\n")], &[("a", Open), ("b", Hidden)]);
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn a_worktree_shares_the_exclude_file_of_its_repository() {
    let world = world_of(&[("../main/.git/info/exclude", "a\n")]);
    world.init_repository("../main");
    world.git(&["-C", "../main", "commit", "--quiet", "--allow-empty", "--message", "Start"]);
    world.git(&["-C", "../main", "worktree", "add", "--quiet", "../app"]);
    assert_access_in(&world, &[("a", Hidden), ("b", Open)]);
}

#[test]
fn agents_md_beats_gitignore_in_both_directions() {
    assert_access(
        &[("AGENTS.md", "ignore: [a, \"!b\"]"), ("sub/.gitignore", "!a\nb\nc\n")],
        &[("sub/a", Hidden), ("sub/b", Open), ("sub/c", Hidden)],
    );
}

#[test]
fn an_ignore_pattern_that_covers_the_root_is_dropped_and_no_other() {
    let world = world_of(&[("../.gitignore", "*\n*.log\n"), ("../AGENTS.md", "ignore: [app/**]")]);
    world.init_repository("..");
    assert_access_in(&world, &[("a", Open), ("sub/a", Open), ("a.log", Hidden)]);
    assert_access(&[("../AGENTS.md", "forbidden: [app]")], &[("a", Hidden)]);
    assert_access(&[("../AGENTS.md", "read_only: [app]")], &[("a", ReadOnly)]);
}

#[test]
fn the_nearest_file_that_mentions_a_path_wins() {
    assert_access(
        &[
            ("../AGENTS.md", "forbidden: [\"*.pem\"]"),
            ("sub/AGENTS.md", "forbidden: [\"!test*.pem\"]"),
            ("sub/deep/AGENTS.md", "forbidden: [test2.pem]"),
        ],
        &[
            ("test1.pem", Hidden),
            ("sub/a.pem", Hidden),
            ("sub/test2.pem", Open),
            ("sub/deep/test1.pem", Open),
            ("sub/deep/test2.pem", Hidden),
        ],
    );
}

#[test]
fn within_a_file_the_last_pattern_wins() {
    assert_access(
        &[("AGENTS.md", r#"read_only: ["!a.x", "*.x", "!b*.x", bb.x]"#)],
        &[("a.x", ReadOnly), ("b.x", Open), ("bb.x", ReadOnly)],
    );
}

#[test]
fn silence_lifts_nothing() {
    let world = world_of(&[("AGENTS.md", "forbidden: [key]"), ("empty/AGENTS.md", "forbidden: []")]);
    world.write("prose/AGENTS.md", "# Only prose\n");
    assert_access_in(&world, &[("prose/key", Hidden), ("empty/key", Hidden)]);
}

#[test]
fn inherit_false_replaces_the_agents_files_above_and_nothing_else() {
    assert_access(
        &[
            ("AGENTS.md", "forbidden: [a]\nread_only: [b]\nignore: [c]"),
            (".gitignore", "d\n"),
            ("sub/AGENTS.md", "inherit: false\nforbidden: [e]"),
        ],
        &[
            ("a", Hidden),
            ("sub/a", Open),
            ("sub/b", Open),
            ("sub/c", Open),
            ("sub/d", Hidden),
            ("sub/e", Hidden),
            ("sub/.env", Hidden),
        ],
    );
}

#[test]
fn a_lift_reaches_into_a_covered_directory_only_by_spelling_it_out() {
    for key in ["forbidden", "ignore"] {
        let rules = format!(r#"{key}: [dist/**, other, "!dist/report.html", "!dist/a/b", "!*.txt", "!*/c"]"#);
        let world = world_of(&[("AGENTS.md", &rules)]);
        let hidden = ["dist/app.js", "dist/a.txt", "dist/c", "dist/a/x", "other/a.txt"].map(|path| (path, Hidden));
        assert_access_in(&world, &[&hidden[..], &[("dist/report.html", Open), ("dist/a/b", Open)]].concat());
        let listing = world.serve(&[]).ok("list_directory", json!({"path": "dist"}));
        assert_eq!(listing, "[DIR] a\n[FILE] report.html\n[3 entries hidden by rules.]");
    }
}

#[test]
fn rules_inside_a_hidden_directory_restrict_and_never_lift() {
    for key in ["forbidden", "ignore"] {
        assert_access(
            &[
                ("AGENTS.md", &format!(r#"{key}: [dist/**, "!dist/a"]"#)),
                ("dist/AGENTS.md", &format!("inherit: false\n{key}: [\"!b\"]\nread_only: [a]")),
            ],
            &[("dist/a", ReadOnly), ("dist/b", Hidden), ("dist/c", Hidden)],
        );
    }
}

#[test]
fn a_rule_file_that_is_itself_ignored_counts_in_full() {
    assert_access(
        &[(".gitignore", "AGENTS.md\n.gitignore\nb\nc\n"), ("AGENTS.md", "forbidden: [a]\nignore: [\"!b\"]")],
        &[("a", Hidden), ("b", Open), ("c", Hidden)],
    );
}

#[cfg(unix)]
#[test]
fn a_linked_agents_md_is_followed_and_a_dangling_one_is_broken() {
    let world = World::new(&[("../common.md", &agents("forbidden: [/a]")), ("sub/a", SECRET)]);
    world.link("sub/AGENTS.md", "../../common.md");
    world.link("lost/AGENTS.md", "nowhere.md");
    assert_has(&world.serve(&["--no-follow-symlinks"]).refused("read_file", json!({"path": "sub/a"})), &["forbidden"]);
    assert_access_in(&world, &[("sub/a", Hidden), ("sub/b", Open), ("a", Open), ("lost/a", Hidden)]);
}

#[test]
fn well_known_secrets_are_forbidden_until_a_pattern_lifts_them() {
    let hidden = ".env a/.ENV .env.local id_rsa id_dsa id_ecdsa a/id_ed25519 .ssh/a .aws/a .gnupg/a .netrc \
                  .git-credentials .envrc .pypirc .pgpass a/x.tfstate x.tfstate.backup x.tfstate.17.backup";
    let open = ".env.example .env.sample .env.template .env.dist id_rsa.pub b/.env";
    let paths = hidden.split(' ').map(|path| (path, Hidden)).chain(open.split(' ').map(|path| (path, Open)));
    assert_access(&[("AGENTS.md", "forbidden: [\"!b/.env\"]"), (".gitignore", "!.env\n")], &paths.collect::<Vec<_>>());
}

#[test]
fn an_editors_copy_of_a_forbidden_file_is_forbidden() {
    let hidden =
        "key~ key.~12~ #key# .key.swp .key.swo key.bak key.orig key.orig.bak .env~ .env.swp a/#.env# id_rsa.BAK";
    let open = "other~ other.bak .env.example~ b/key.bak keybak";
    let paths = hidden.split(' ').map(|path| (path, Hidden)).chain(open.split(' ').map(|path| (path, Open)));
    assert_access(&[("AGENTS.md", "forbidden: [/key, \"!.env.example~\"]")], &paths.collect::<Vec<_>>());
}

#[test]
fn git_is_ignored_and_no_pattern_makes_it_writable() {
    assert_access(&[], &[(".git/config", Hidden), ("module/.git", Hidden), (".github/a", Open)]);
    assert_access(
        &[("AGENTS.md", "ignore: [\"!.git\"]\nread_only: [\"!.git\", \"!.git/**\"]\ninherit: false")],
        &[(".git/config", ReadOnly), ("module/.git", ReadOnly)],
    );
}

#[test]
fn a_change_to_a_rule_file_holds_from_the_next_call() {
    let world = World::new(&[("sub/aa", "text")]);
    world.init_repository("..");
    let client = world.serve(&[]);
    let is_served = || {
        let is_read = !client.call("read_file", json!({"path": "sub/aa"})).failed;
        assert_eq!(client.ok("directory_tree", json!({"path": "."})).contains("aa"), is_read);
        is_read
    };
    assert!(is_served());
    for name in ["../AGENTS.md", "sub/AGENTS.md", ".gitignore", "../.git/info/exclude"] {
        // Both versions have one size, and may have one time.
        for (pattern, expected) in [("aa", false), ("bb", true)] {
            world.write(
                name,
                if name.ends_with(".md") { agents(&format!("ignore: {pattern}")) } else { pattern.into() },
            );
            assert_eq!(is_served(), expected, "{pattern} in {name}");
        }
    }
    world.write("AGENTS.md", agents("forbidden: aa"));
    assert!(!is_served());
    std::fs::remove_file(world.path("AGENTS.md")).unwrap();
    assert!(is_served());
}

/// Gives each text a folder of its own, and returns the reply to reading `key` there.
fn replies_under<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>) -> Vec<String> {
    let world = World::new(&[]);
    let folders: Vec<usize> = (texts.into_iter().enumerate())
        .map(|(folder, text)| {
            world.write(&format!("{folder}/AGENTS.md"), text);
            world.write(&format!("{folder}/keys/key"), "served");
            folder
        })
        .collect();
    let client = world.serve(&[]);
    folders.iter().map(|folder| client.call("read_file", json!({"path": format!("{folder}/keys/key")})).text).collect()
}

#[test]
fn frontmatter_works_however_it_was_saved() {
    let texts = [
        "\u{feff}---\nforbidden: [key]\n---\n",
        "---\r\nforbidden:\r\n  - key\r\n---\r\n",
        "\n\n---\nforbidden: [key]\n---\n",
        "---\nforbidden: [key]\n---",
        "---\nforbidden: key\n---\n",
        "--- \ntitle: Notes\nforbidden: [key] # private\ntags: [a]\nignore:\n--- \n",
    ];
    for (reply, text) in replies_under(texts).iter().zip(texts) {
        assert!(reply.contains("forbidden by `key`"), "{text:?}: {reply}");
    }
}

#[test]
fn frontmatter_that_is_not_ours_is_left_alone() {
    let texts = [
        "---\ndescription: Notes\nglobs: *.ts\n---\n",
        "---\ntitle: [unclosed\n---\n",
        "---\n\nA rule above, and one below.\n\n---\n",
        "---\nlinter:\n  ignore: [key]\n---\n",
        "# Notes\n\n```yaml\n---\nforbidden: [key]\n---\n```\n",
    ];
    assert_eq!(replies_under(texts), ["served"; 5]);
}

#[test]
fn a_mistake_denies_and_gives_its_place_and_a_suggestion() {
    let cases = [
        ("readonly: [a]", 2, "`read_only`"),
        ("title: a\nforbiden: [a]", 3, "`forbidden`"),
        ("Read-Only: [a]", 2, "`read_only`"),
        ("ignore: [a]\ninherits: false", 3, "`inherit`"),
        ("inherit: maybe", 2, "`true` or `false`"),
        ("ignore:\n  - a\n  - !b", 4, "quotes"),
        ("forbidden:\n  - *.pem", 3, "quotes"),
        ("forbidden:\n\t- a", 3, "spaces"),
        ("forbidden:\n  - a\n  - \"b[\"", 4, "not closed"),
        ("forbidden: [../a]", 2, "bad pattern"),
        ("forbidden: {a: b}", 2, "not a pattern"),
    ];
    let replies = replies_under(cases.map(|(frontmatter, ..)| agents(frontmatter)));
    for (folder, (reply, (_, line, suggestion))) in replies.iter().zip(cases).enumerate() {
        assert_has(reply, &["Denied", &format!("{folder}/AGENTS.md:{line} "), suggestion]);
    }
}

#[test]
fn a_list_in_a_wrong_notation_never_serves_what_it_names() {
    let texts = [
        "forbidden: keys/**, other/**",
        "forbidden:\n  keys/**\n  other/**",
        "forbidden:\n  -keys/**",
        "forbidden:\n  - keys\\**",
        "forbidden:\n  - keys\\key",
        "forbidden: [keys/**]\nforbidden: [other/**]",
        "forbidden:[keys/**]",
        "forbidden = [\"keys/**\"]",
        "forbidden: [“keys/**”]",
    ];
    let replies = replies_under(texts.map(agents));
    let served: Vec<_> = texts.iter().zip(replies).filter(|(_, reply)| !reply.starts_with("Denied")).collect();
    assert!(served.is_empty(), "{served:#?}");
}

#[test]
fn a_rule_file_that_cannot_be_read_denies() {
    assert_has(&replies_under(["#".repeat((1 << 20) + 1)])[0], &["Denied", "1 MiB"]);
    assert_access(&[("sub/AGENTS.md/inside", "")], &[("sub/a", Hidden), ("a", Open)]);
}

#[test]
fn a_broken_file_stays_readable_and_spoils_only_its_folder() {
    let world = world_of(&[("sub/AGENTS.md", "readonly: [a]"), ("sub/deep/AGENTS.md", "inherit: false")]);
    assert_access_in(&world, &[("a", Open), ("sub/b", Hidden), ("sub/deep/b", Hidden)]);
    let client = world.serve(&[]);
    assert_has(&client.ok("read_file", json!({"path": "sub/AGENTS.md"})), &["readonly"]);
    assert_has(&client.ok("directory_tree", json!({"path": "."})), &["sub/AGENTS.md:2"]);
}

#[test]
fn a_broken_file_in_a_forbidden_directory_is_not_quoted() {
    let world = world_of(&[("AGENTS.md", "forbidden: [vault]"), ("vault/a/AGENTS.md", &format!("ignore: {SECRET}["))]);
    let client = world.serve(&[]);
    assert_lacks(&client.refused("read_file", json!({"path": "vault/a/b"})), &["vault/a/AGENTS.md"]);
    assert_lacks(&client.ok("get_permissions", json!({"path": "vault/a/b"})), &["vault/a/AGENTS.md"]);
}

#[test]
fn gitignore_is_forgiving_and_gets_no_extensions() {
    assert_access(
        &[(".gitignore", "\u{feff}first\r\nopen[\n*.{a,b}\n./c\nlast\\")],
        &[("first", Hidden), ("open[", Open), ("x.a", Open), ("x.{a,b}", Hidden), ("c", Open), ("last", Open)],
    );
}
