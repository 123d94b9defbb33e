//! What other programs change while a command runs.

use std::io::Read;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::*;
use crate::faults::wire::wait_until;
use crate::random::repeats;

const PATIENCE: Duration = Duration::from_secs(10);

with_fuse! {
    fn an_open_or_a_listing_sees_each_change_at_once() {
        let world = project();
        let view = world.view(FULL);
        for round in 0..repeats(100, 5000) {
            let (text, new) = (format!("{}\n", round * 37 % 120), format!("src/{}", round % 2));
            assert!(view.read(&new).is_err() && view.names("src") == ["a.py"], "round {round}");
            world.write(&new, &text);
            if round % 3 == 0 {
                world.write("saved", &text);
                fs::rename(world.path("saved"), world.path("src/a.py")).unwrap();
            } else {
                world.write("src/a.py", &text);
            }
            assert_eq!([view.read("src/a.py").unwrap(), view.read(&new).unwrap()], [text.clone(), text], "round {round}");
            assert_eq!(view.names("src").len(), 2, "round {round}");
            fs::remove_file(world.path(&new)).unwrap();
        }
    }

    fn a_removed_name_never_leads_to_the_file_that_got_its_number() {
        let world = project();
        let view = world.view(FULL);
        for round in 0..repeats(300, 5000) {
            let (old, new) = (format!("src/{round}"), format!("src/{}", round + 1));
            world.write(&old, "old");
            view.read(&old).unwrap();
            fs::remove_file(world.path(&old)).unwrap();
            world.write(&new, "new");
            assert!(view.read(&new).is_ok() && view.read(&old).is_err(), "round {round}");
        }
    }

    fn cached_attributes_and_open_files_follow() {
        let world = project();
        let view = world.view(FULL);
        let (open, size) = (fs::File::open(view.path("src/a.py")).unwrap(), || view.path("src/a.py").metadata().map(|it| it.len()));
        let start = || {
            let mut bytes = [0; 3];
            open.read_exact_at(&mut bytes, 0).map(|()| bytes).unwrap()
        };
        assert_eq!((size().unwrap(), &start()), (4, b"one"));
        fs::OpenOptions::new().write(true).open(world.path("src/a.py")).unwrap().write_all(b"two").unwrap();
        wait_until("the page is new", PATIENCE, || &start() == b"two");
        world.write("src/a.py", "longer\n");
        wait_until("the size is new", PATIENCE, || size().unwrap() == 7);
        fs::rename(world.path("src"), world.path("lib")).unwrap();
        wait_until("the old name is gone", PATIENCE, || size().is_err());
        assert_eq!(view.path("lib/a.py").metadata().unwrap().len(), 7);
        world.write("lib/a.py", "x");
        wait_until("the moved folder is watched", PATIENCE, || view.path("lib/a.py").metadata().unwrap().len() == 1);
    }

    fn a_new_rule_hides_what_the_kernel_has_cached_and_a_lifted_one_shows_it() {
        for (rule_file, rules) in [
            ("conf/AGENTS.md", agents("forbidden: [plain]")),
            ("../AGENTS.md", agents("forbidden: [plain]")),
            ("../../home/.config/palisade/rules.yaml", "forbidden: [plain]\n".into()),
            (".palisade/policies/a.cedar", r#"forbid (principal, action, resource == File::"conf/plain");"#.into()),
        ] {
            let world = project();
            let view = world.view(FULL);
            let mut open = fs::File::open(view.path("conf/plain")).unwrap();
            assert!(view.read("conf/plain").is_ok() && view.names("conf") == ["plain"]);
            world.write(rule_file, rules);
            assert!(view.read("conf/plain").is_err() && !view.names("conf").contains(&"plain".into()), "{rule_file}");
            wait_until("its name is gone", PATIENCE, || !view.path("conf/plain").exists());
            assert!(open.read(&mut [0; 9]).is_err(), "{rule_file}");
            fs::remove_file(world.path(rule_file)).unwrap();
            assert!(view.read("conf/plain").is_ok() && view.names("conf") == ["plain"], "{rule_file}");
        }
    }

    fn a_new_rule_stops_a_writer_that_has_the_file_open() {
        let world = project();
        let view = world.view(FULL);
        let mut open = fs::File::create(view.path("src/a.py")).unwrap();
        open.write_all(b"before").unwrap();
        world.write("src/AGENTS.md", agents("read_only: [a.py]"));
        assert!(open.write_all(b" after").is_err());
        assert_eq!(world.read("src/a.py"), "before");
    }

    fn a_file_that_is_moved_to_a_forbidden_name_is_gone() {
        let world = project();
        let view = world.view(FULL);
        let folder = rustix::fs::open(view.path("src"), rustix::fs::OFlags::DIRECTORY, rustix::fs::Mode::empty()).unwrap();
        assert!(view.read("src/a.py").is_ok());
        fs::rename(world.path("src"), world.path("secrets/src")).unwrap();
        assert!(rustix::fs::openat(&folder, "a.py", rustix::fs::OFlags::RDONLY, rustix::fs::Mode::empty()).is_err());
        world.link("src", "secrets/src");
        assert!(view.read("src/a.py").is_err());
    }

    fn the_command_ends_if_its_directory_is_replaced() {
        let world = project();
        let mut view = world.view(FULL);
        fs::rename(&world.root, world.base.join("old")).unwrap();
        wait_until("it has ended", PATIENCE, || view.palisade.try_wait().unwrap().is_some());
        assert_has(&fs::read_to_string(world.home.join("stderr")).unwrap(), &["moved or replaced"]);
    }
}
