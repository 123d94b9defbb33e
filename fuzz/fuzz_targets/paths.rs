//! Paths. A byte below 16 stands for a name in the project, so that the fuzzer gets far into it.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use palisade::authz::{Authorizer, Expects};
use palisade::control::Control;
use palisade_fuzz::SECRET;

const NAMES: [&str; 14] =
    ["a", "d", "x", "v", "l", "u", "o", "back", "app", "app2", "out", "..", "s.k\u{e9}y", "cafe\u{301}"];

static PROJECT: LazyLock<(PathBuf, Authorizer)> = LazyLock::new(|| palisade_fuzz::project("paths"));

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (root, authorizer) = &*PROJECT;
    let spell = |c: char| match c as usize {
        14 => format!("{}/", root.display()),
        15 => format!("file://{}/", root.display()),
        code => NAMES.get(code).map_or_else(|| c.into(), |name| format!("{name}/")),
    };
    let argument: String = input.chars().map(spell).collect();
    let control = Control::default();
    let session = authorizer.session("edit_file", &control);
    let target = || session.target(&argument);

    match target().and_then(|target| session.read(target)) {
        Ok(file) => {
            let path = file.path();
            assert!(path.starts_with(root) && !path.starts_with(root.join("v")), "{path:?} is permitted");
            assert_eq!(path.canonicalize().ok(), file.exists().then(|| path.clone()), "the system resolves otherwise");
            if let Ok(opened) = file.open() {
                assert_ne!(std::io::read_to_string(opened).unwrap(), SECRET);
            }
        }
        Err(refusal) => {
            assert!(!refusal.to_string().contains(char::is_control), "{refusal:?}");
            assert!(target().and_then(|target| session.prepare(target, Expects::Either)).is_err());
        }
    }
});
