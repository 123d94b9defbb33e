//! Every filesystem operation against every kind of rule.

use std::fs::{File, OpenOptions, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::time::SystemTime;

use rustix::fs::{CWD, FileType, Mode, RenameFlags, XattrFlags};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Needs {
    List,
    Read,
    Create,
    Edit,
    Move,
    Delete,
    MoveAndEdit,
    CreateAndEdit,
}

/// It gets the view and a directory. That holds `file`, `link` and the empty `folder`, and `free` is beside it.
type Operation = fn(&View<'_>, &str) -> io::Result<()>;

fn at(view: &View<'_>, directory: &str, name: &str) -> PathBuf {
    view.path(&format!("{directory}/{name}"))
}

fn free(view: &View<'_>, directory: &str, name: &str) -> PathBuf {
    view.path(directory).with_file_name(name)
}

fn writing(view: &View<'_>, directory: &str) -> io::Result<File> {
    OpenOptions::new().write(true).open(at(view, directory, "file"))
}

fn rename_with(from: PathBuf, to: PathBuf, flags: RenameFlags) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, from, CWD, to, flags)?)
}

const OPERATIONS: &[(&str, Needs, Operation)] = &[
    ("stat", Needs::List, |v, d| at(v, d, "file").metadata().map(drop)),
    ("list", Needs::List, |v, d| fs::read_dir(v.path(d))?.next().ok_or(io::ErrorKind::NotFound.into()).map(drop)),
    ("read", Needs::Read, |v, d| fs::read(at(v, d, "file")).map(drop)),
    ("readlink", Needs::Read, |v, d| at(v, d, "link").read_link().map(drop)),
    ("access", Needs::Read, |v, d| Ok(rustix::fs::access(at(v, d, "file"), rustix::fs::Access::READ_OK)?)),
    ("create", Needs::Create, |v, d| fs::write(at(v, d, "new"), "new")),
    ("mkdir", Needs::Create, |v, d| fs::create_dir(at(v, d, "new"))),
    ("symlink", Needs::Create, |v, d| symlink("file", at(v, d, "new"))),
    ("mkfifo", Needs::Create, |v, d| Ok(rustix::fs::mknodat(CWD, at(v, d, "new"), FileType::Fifo, Mode::RWXU, 0)?)),
    ("mknod", Needs::Create, |v, d| {
        Ok(rustix::fs::mknodat(CWD, at(v, d, "new"), FileType::RegularFile, Mode::RWXU, 0)?)
    }),
    ("write", Needs::Edit, |v, d| writing(v, d)?.write_all(b"X")),
    ("append", Needs::Edit, |v, d| OpenOptions::new().append(true).open(at(v, d, "file"))?.write_all(b"X")),
    ("open to truncate", Needs::Edit, |v, d| {
        OpenOptions::new().write(true).truncate(true).open(at(v, d, "file")).map(drop)
    }),
    ("truncate while reading", Needs::Edit, |v, d| {
        Ok(rustix::fs::open(at(v, d, "file"), rustix::fs::OFlags::TRUNC, Mode::empty()).map(drop)?)
    }),
    ("truncate", Needs::Edit, |v, d| Ok(nix::unistd::truncate(&at(v, d, "file"), 1)?)),
    ("ftruncate", Needs::Edit, |v, d| writing(v, d)?.set_len(1)),
    ("fallocate", Needs::Edit, |v, d| {
        Ok(rustix::fs::fallocate(writing(v, d)?, rustix::fs::FallocateFlags::empty(), 0, 99)?)
    }),
    ("copy into", Needs::Edit, |v, d| io::copy(&mut File::open(free(v, d, "free"))?, &mut writing(v, d)?).map(drop)),
    ("chmod", Needs::Edit, |v, d| fs::set_permissions(at(v, d, "file"), Permissions::from_mode(0o700))),
    ("fchmod", Needs::Edit, |v, d| File::open(at(v, d, "file"))?.set_permissions(Permissions::from_mode(0o700))),
    ("chmod a folder", Needs::Edit, |v, d| fs::set_permissions(at(v, d, "folder"), Permissions::from_mode(0o700))),
    ("chown", Needs::Edit, |v, d| chown(at(v, d, "file"), Some(v.path("").metadata()?.uid()), None)),
    ("set the time", Needs::Edit, |v, d| File::open(at(v, d, "file"))?.set_modified(SystemTime::UNIX_EPOCH)),
    ("setxattr", Needs::Edit, |v, d| {
        match rustix::fs::setxattr(at(v, d, "file"), "user.a", b"b", XattrFlags::empty()) {
            Err(rustix::io::Errno::NOTSUP) => Ok(()),
            set => Ok(set?),
        }
    }),
    ("unlink", Needs::Delete, |v, d| fs::remove_file(at(v, d, "file"))),
    ("unlink a link", Needs::Delete, |v, d| fs::remove_file(at(v, d, "link"))),
    ("rmdir", Needs::Delete, |v, d| fs::remove_dir(at(v, d, "folder"))),
    ("rename", Needs::Move, |v, d| fs::rename(at(v, d, "file"), at(v, d, "new"))),
    ("rename out", Needs::Move, |v, d| fs::rename(at(v, d, "file"), free(v, d, "new"))),
    ("rename in", Needs::Move, |v, d| fs::rename(free(v, d, "free"), at(v, d, "new"))),
    ("rename its folder", Needs::Move, |v, d| fs::rename(v.path(d), free(v, d, "new"))),
    ("rename a folder above", Needs::Move, |v, d| {
        fs::rename(v.path(d).parent().unwrap(), v.path(&d.replace('/', "-")))
    }),
    ("exchange", Needs::Move, |v, d| rename_with(free(v, d, "free"), at(v, d, "file"), RenameFlags::EXCHANGE)),
    ("rename over", Needs::MoveAndEdit, |v, d| fs::rename(free(v, d, "free"), at(v, d, "file"))),
    ("link out", Needs::CreateAndEdit, |v, d| fs::hard_link(at(v, d, "file"), free(v, d, "new"))),
    ("link in", Needs::CreateAndEdit, |v, d| fs::hard_link(free(v, d, "free"), at(v, d, "new"))),
];

/// Tries each operation in a directory of its own, which is called `name`.
fn check(name: &str, files: &[(&str, &str)], flags: &[&str], is_allowed: impl Fn(Needs) -> bool) {
    let world = World::new(files);
    for index in 0..OPERATIONS.len() {
        world.write(&format!("{index}/{name}/file"), "content\n");
        world.write(&format!("{index}/free"), "free\n");
        world.link(&format!("{index}/{name}/link"), "file");
        fs::create_dir(world.path(&format!("{index}/{name}/folder"))).unwrap();
    }
    let view = world.view(flags);
    let state = |index: usize| {
        let file = world.path(&format!("{index}/{name}/file")).metadata().ok().map(|it| (it.ctime(), it.ctime_nsec()));
        (world.path(&index.to_string()).exists().then(|| tree_below(&world.path(&index.to_string()))), file)
    };
    for (index, (operation, needs, run)) in OPERATIONS.iter().enumerate() {
        let (before, outcome) = (state(index), run(&view, &format!("{index}/{name}")));
        assert_eq!(outcome.is_ok(), is_allowed(*needs), "{operation} in {name} under {files:?} {flags:?}: {outcome:?}");
        assert!(outcome.is_ok() || state(index) == before, "{operation} in {name} was refused, but changed something");
    }
    view.end();
}

fn only_looks(needs: Needs) -> bool {
    matches!(needs, Needs::List | Needs::Read)
}

with_fuse! {
    fn ignored_paths_are_as_ordinary_as_any() {
        check("plain", &[], FULL, |_| true);
        check("build", &[(".gitignore", "build/\n")], FULL, |_| true);
        check("deps", &[("AGENTS.md", &agents("read_on_request: [deps/]"))], FULL, |_| true);
    }

    fn forbidden_paths_allow_nothing() {
        check("secrets", &[("AGENTS.md", &agents("forbidden: [secrets/]"))], FULL, |_| false);
        check(".ssh", &[], FULL, |_| false);
        let policy = r#"forbid (principal, action, resource) when { context.tool == "exec" && resource.path like "*/closed*" };"#;
        check("closed", &[(".palisade/policies/a.cedar", policy)], FULL, |_| false);
    }

    fn read_only_paths_allow_no_change() {
        check("locked", &[("AGENTS.md", &agents("read_only: [locked/]"))], FULL, only_looks);
        check("asked", &[("AGENTS.md", &agents("ask_before_change: [asked/]"))], FULL, only_looks);
        check("plain", &[], &["--full-access", "--readonly"], only_looks);
        check("plain", &[], &["--full-access", "--read-only-dir", "."], only_looks);
    }

    fn each_change_needs_its_flag() {
        check("plain", &[], &[], only_looks);
        for (flags, permitted) in [
            (&["--allow-create"][..], &[Needs::Create][..]),
            (&["--allow-edit"], &[Needs::Edit]),
            (&["--allow-move"], &[Needs::Move]),
            (&["--allow-delete"], &[Needs::Delete]),
            (&["--allow-move", "--allow-edit"], &[Needs::Move, Needs::Edit, Needs::MoveAndEdit]),
            (&["--allow-create", "--allow-edit"], &[Needs::Create, Needs::Edit, Needs::CreateAndEdit]),
        ] {
            check("plain", &[], flags, |needs| only_looks(needs) || permitted.contains(&needs));
        }
    }

    fn a_command_may_rename_and_remove_its_own_temporary_files() {
        let world = project();
        world.commit_all();
        let script = "sed -i s/one/two/ src/a.py; mkdir t; echo x > t/x; mv t u; rm -r u; git commit -qam two; git status --short";
        assert_eq!(world.work(&["--allow-create", "--allow-edit"], script), "");
        assert_eq!(world.read("src/a.py"), "two\n");
        assert_has(&world.shell(&["--allow-create"], "sed -i s/two/three/ src/a.py").stderr, &["--allow-edit"]);
        assert_eq!(world.entries().iter().filter(|path| path.starts_with("src/")).count(), 1);
    }

    fn hidden_names_are_missing_and_a_mistake_is_a_refusal() {
        let world = project();
        world.write("broken/AGENTS.md", agents("forbidden: [unclosed"));
        world.write("broken/a", SECRET);
        let view = world.view(FULL);
        assert_eq!(view.names(""), [".gitignore", "AGENTS.md", "broken", "conf", "db", "src"]);
        assert_eq!(view.names("conf"), ["plain"]);
        assert_eq!(view.read("conf/a.key").unwrap_err().kind(), io::ErrorKind::NotFound);
        assert_eq!(view.read("broken/a").unwrap_err().kind(), io::ErrorKind::PermissionDenied);
        assert_has(&view.end(), &["broken/AGENTS.md", "mistake"]);
    }

    fn a_hard_link_is_no_way_to_a_protected_file() {
        let world = project();
        world.write("notes.txt", "prose\n");
        for (protected, other) in [("db/schema.sql", "one"), ("AGENTS.md", "two"), ("src/a.py", "three")] {
            fs::hard_link(world.path(protected), world.path(other)).unwrap();
        }
        let (schema, rules) = (world.read("db/schema.sql"), world.read("AGENTS.md"));
        let run = world.shell(FULL, "echo x > one; chmod 0 one; true > two; echo more >> three; \
            ln notes.txt other; ln -s ../notes.txt conf/AGENTS.md; printf -- '---\\ninherit: false\\n---\\n' > other; cat conf/a.key");
        assert_has(&run.stderr, &["hard link to db/schema.sql", "hard link to rules"]);
        assert_eq!([world.read("db/schema.sql"), world.read("AGENTS.md")], [schema, rules]);
        assert_eq!([world.read("src/a.py"), world.read("notes.txt")], ["one\nmore\n", "prose\n"]);
    }

    fn a_refusal_is_told_once_a_path_and_is_traced_and_logged() {
        let world = project();
        let log = world.home.join("audit.jsonl");
        let script = "echo x > db/schema.sql; rm db/schema.sql; cat src/a.py; echo y > new; cat .env";
        let run = world.shell(&["--full-access", "--audit-log", log.to_str().unwrap()], script);
        assert_eq!(run.stderr.matches("palisade: Denied").count(), 1, "{run:?}");
        assert_has(&run.stderr, &["read-only by `db/schema.sql` (AGENTS.md:3)"]);
        let lines: Vec<serde_json::Value> = fs::read_to_string(log).unwrap().lines().map(|line| line.parse().unwrap()).collect();
        let has = |path: &str, action: &str, outcome: &str| {
            let is_it = |it: &serde_json::Value| it["path"] == path && it["action"] == action;
            lines.iter().any(|line| line["tool"] == "exec" && line["outcome"] == outcome && is_it(&line["decisions"][0]))
        };
        assert!(has("db/schema.sql", "edit", "denied") && has("db/schema.sql", "delete", "denied"), "{lines:?}");
        assert!(has("src/a.py", "read", "ok") && has("new", "create", "ok") && has(".env", "list", "denied"), "{lines:?}");
        assert_has(&world.shell(&["--explain"], "cat src/a.py .env").stderr, &["ALLOW read file src/a.py", "DENY list file .env"]);
        assert_has(&world.stdout(0, &["history"]), &["cannot edit db/schema.sql", "created new"]);
        world.stdout(0, &["explain", "--tool", "exec", "read", "build/out"]);
        world.stdout(1, &["explain", "read", "build/out"]);
    }
}
