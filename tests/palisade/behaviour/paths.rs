//! How an argument becomes a path.

use serde_json::json;

use super::{agents, assert_has, assert_lacks};
use crate::client::Client;
use crate::world::{SECRET, World};

#[test]
fn every_spelling_of_a_path_reads_the_same_file() {
    let world = World::new(&[("my docs/a.txt", "first"), ("../second/my docs/a.txt", "second")]);
    let mut command = world.command(&["../app", "../second"]);
    command.current_dir(world.path("../second")).env("HOME", &world.base).env("USERPROFILE", &world.base);
    let client = Client::start(&world, command);
    let absolute = world.path("my docs/a.txt").to_str().unwrap().replace('\\', "/");
    let in_uri = format!("/{}", absolute.trim_start_matches('/').replace(' ', "%20"));
    for path in [
        "my docs/a.txt",
        "./my docs//a.txt",
        "my docs/../my docs/./a.txt",
        "../app/my docs/a.txt",
        "~/app/my docs/a.txt",
        &absolute,
        &format!("file://{in_uri}"),
        &format!("file://localhost{in_uri}"),
    ] {
        assert_eq!(client.ok("read_file", json!({"path": path})), "first", "{path}");
    }
}

#[test]
fn nothing_else_is_expanded() {
    let names = ["$id.tsx", "$HOME", "${HOME}/a", "%PATH%", "a%20b", "~backup", "a/~/b", "[id].tsx", "{a,b}", " a"];
    let world = World::new(&names.map(|name| (name, name)));
    let client = world.serve(&[]);
    for name in names {
        assert_eq!(client.ok("read_file", json!({"path": name})), name);
    }
}

#[test]
fn containment_is_by_component() {
    let world = World::new(&[("../app-secrets/a", SECRET), ("../a", SECRET), ("sub/a", "")]);
    let client = world.serve(&[]);
    let sibling = world.base.join("app-secrets/a");
    for path in ["../app-secrets/a", "../a", "sub/../../a", "missing/../../a", "..", sibling.to_str().unwrap()] {
        assert_has(&client.refused("read_file", json!({"path": path})), &["outside"]);
    }
}

#[test]
fn what_is_no_path_is_refused_with_the_reason() {
    let world = World::new(&[("a", "")]);
    let client = world.serve(&["--full-access"]);
    for (path, reason) in [("", "empty"), ("a\0b", "NUL"), ("a/b", "a file is in the place"), (".", "directory")] {
        assert_has(&client.refused("write_file", json!({"path": path, "content": ""})), &[reason]);
    }
}

#[test]
fn a_file_never_takes_a_name_that_ends_in_a_slash() {
    let world = World::new(&[("a.txt", "a"), ("sub/b.txt", "b")]);
    let client = world.serve(&["--full-access"]);
    client.refused("move_file", json!({"source": "a.txt", "destination": "archive/"}));
    client.refused("copy_file", json!({"source": "a.txt", "destination": "archive/"}));
    client.refused("write_file", json!({"path": "archive/", "content": ""}));
    client.ok("move_file", json!({"source": "sub/", "destination": "archive/"}));
    assert_eq!(world.read("archive/b.txt"), "b");
}

// Other systems take the two forms for one name.
#[cfg(target_os = "linux")]
mod look_alikes {
    use super::*;

    #[test]
    fn the_only_equivalent_sibling_is_read_but_not_changed() {
        for (stored, typed) in [("cafe\u{301}/a", "caf\u{e9}/a"), ("9.41\u{202f}AM", "9.41 AM"), ("a\u{a0}b", "a b")] {
            let world = World::new(&[(stored, "text")]);
            let client = world.serve(&["--full-access"]);
            assert_eq!(client.ok("read_file", json!({"path": typed})), "text");
            assert_has(&client.refused("write_file", json!({"path": typed, "content": ""})), &[stored]);
            assert_has(&client.refused("delete_file", json!({"path": typed})), &[stored]);
            assert_has(&client.refused("move_file", json!({"source": typed, "destination": "b"})), &[stored]);
            client.ok("write_file", json!({"path": stored, "content": ""}));
        }
    }

    #[test]
    fn two_equivalent_siblings_are_not_guessed_between() {
        let world = World::new(&[("a\u{a0}b", "one"), ("a\u{202f}b", "two")]);
        world.serve(&[]).refused("read_file", json!({"path": "a b"}));
    }

    #[test]
    fn rules_see_the_stored_name() {
        let world = World::new(&[(".gitignore", "cafe\u{301}\n"), ("cafe\u{301}", SECRET)]);
        assert_has(&world.serve(&[]).refused("read_file", json!({"path": "caf\u{e9}"})), &[".gitignore:1"]);
    }
}

#[test]
fn a_hidden_directory_is_refused_alike_whether_or_not_it_exists() {
    let rules = agents("forbidden: [vault/**]");
    let (with, without) =
        (World::new(&[("AGENTS.md", &rules), ("vault/a", SECRET)]), World::new(&[("AGENTS.md", &rules)]));
    let clients = [with.serve(&[]), without.serve(&[])];
    for tool in ["list_directory", "get_file_info", "read_file"] {
        let [there, missing] = clients.each_ref().map(|client| client.refused(tool, json!({"path": "vault"})));
        assert_eq!(there, missing);
    }
}

#[test]
fn a_listing_counts_hidden_entries_and_names_none() {
    let world = World::new(&[(".env", SECRET), ("id_rsa", SECRET), ("a", "")]);
    let client = world.serve(&[]);
    for tool in ["list_directory", "list_directory_with_sizes", "directory_tree"] {
        let reply = client.ok(tool, json!({"path": "."}));
        assert_has(&reply, &["2 entries hidden"]);
        assert_lacks(&reply, &[".env", "id_rsa"]);
    }
}

#[cfg(unix)]
mod links {
    use super::*;

    #[test]
    fn a_root_that_is_a_link_works_under_both_spellings() {
        let world = World::new(&[("a", "text"), (".env", SECRET)]);
        world.link("../alias", "app");
        for flags in [&["../alias"][..], &["../alias", "--no-follow-symlinks"]] {
            let client = world.serve(flags);
            for root in ["alias", "app"].map(|name| world.base.join(name)) {
                assert_eq!(client.ok("read_file", json!({"path": root.join("a")})), "text");
                client.refused("read_file", json!({"path": root.join(".env")}));
            }
        }
    }

    #[test]
    fn a_link_is_followed_to_any_root() {
        let world = World::new(&[("sub/a", "text"), ("../second/a", "text")]);
        world.link("relative", "sub/a");
        world.link("absolute", world.path("sub/a"));
        world.link("chain", "relative");
        world.link("out-and-in", "../app/sub/a");
        world.link("across", "../second/a");
        let client = world.serve(&[".", "../second"]);
        for path in ["relative", "absolute", "chain", "out-and-in", "across"] {
            assert_eq!(client.ok("read_file", json!({"path": path})), "text", "{path}");
        }
    }

    #[test]
    fn a_write_goes_to_the_target_and_keeps_the_link() {
        let world = World::new(&[("a", "old")]);
        world.link("door", "a");
        world.serve(&["--allow-edit"]).ok("write_file", json!({"path": "door", "content": "new"}));
        assert!(world.path("door").is_symlink());
        assert_eq!(world.read("a"), "new");
    }

    #[test]
    fn a_dangling_link_creates_nothing_where_the_rules_forbid_it() {
        let world = World::new(&[]);
        world.link("out", "../new");
        world.link("secret", ".env");
        let client = world.serve(&["--full-access"]);
        for path in ["out", "secret"] {
            assert_has(&client.refused("write_file", json!({"path": path, "content": ""})), &["Denied"]);
        }
    }

    #[test]
    fn every_link_of_a_chain_must_be_allowed() {
        let world = World::new(&[("a", SECRET)]);
        world.link(".env", "a");
        world.link("door", ".env");
        let client = world.serve(&[]);
        for path in [".env", "door"] {
            assert_has(&client.refused("read_file", json!({"path": path})), &["forbidden"]);
        }
    }

    #[test]
    fn a_loop_is_named() {
        let world = World::new(&[]);
        world.link("a", "b");
        world.link("b", "a");
        assert_has(&world.serve(&[]).refused("read_file", json!({"path": "a"})), &["loop"]);
    }

    #[test]
    fn walks_show_links_and_do_not_enter_them() {
        let world = World::new(&[("sub/a", "text"), (".ssh/key", SECRET)]);
        world.link("door", "sub");
        world.link("peek", ".ssh/key");
        let client = world.serve(&[]);
        let listing = client.ok("list_directory", json!({"path": "."}));
        assert_has(&listing, &["[LINK] door -> sub", "[LINK] peek"]);
        assert_lacks(&listing, &["key"]);
        let found = world.found_in(&client.ok("search_files", json!({"path": ".", "pattern": "*"})));
        assert_eq!(found, ["door", "peek", "sub", "sub/a"]);
        assert_has(&client.ok("regex_search_content", json!({"path": ".", "regex": "."})), &["in 1 file"]);
    }

    #[test]
    fn move_and_delete_act_on_the_link() {
        let world = World::new(&[("sub/a", "text"), ("../beside/a", SECRET)]);
        world.link("door", "sub");
        world.link("holder/out", "../../beside");
        let client = world.serve(&["--full-access"]);
        client.ok("move_file", json!({"source": "door", "destination": "gate"}));
        assert!(world.path("gate").is_symlink());
        client.refused("delete_directory", json!({"path": "gate/", "recursive": true}));
        client.ok("delete_file", json!({"path": "gate"}));
        client.ok("delete_directory", json!({"path": "holder", "recursive": true}));
        assert!(!world.has("gate") && !world.has("holder") && world.has("sub/a") && world.has("../beside/a"));
    }

    #[test]
    fn a_fifo_is_listed_and_never_opened() {
        let world = World::new(&[("a", "text")]);
        assert!(std::process::Command::new("mkfifo").arg(world.path("pipe")).status().unwrap().success());
        let client = world.serve(&["--full-access"]);
        assert_has(&client.ok("list_directory", json!({"path": "."})), &["pipe"]);
        assert_has(&client.ok("regex_search_content", json!({"path": ".", "regex": "."})), &["in 1 file"]);
        for tool in ["read_file", "read_text_file", "read_media_file", "xml_structure"] {
            assert_has(&client.refused(tool, json!({"path": "pipe"})), &["not a regular file"]);
        }
        client.refused("write_file", json!({"path": "pipe", "content": ""}));
        client.refused("copy_file", json!({"source": "pipe", "destination": "new/copy"}));
    }
}
