//! Paths. A byte below 16 stands for a name in the project, so that the fuzzer gets far into it.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use palisade::authz::{Authorizer, Writing};
use palisade::control::Control;
use palisade::sandbox::{Kind, LastLink};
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
    let locate = || session.locate(&argument, LastLink::Follow, Kind::File);

    match locate().and_then(|located| session.read(located)) {
        Ok(grant) => {
            let path = grant.path();
            assert!(path.starts_with(root) && !path.starts_with(root.join("v")), "{path:?} is granted");
            assert_eq!(path.canonicalize().ok(), grant.exists().then(|| path.clone()), "the system resolves otherwise");
            if let Ok((file, _)) = palisade::fs::open(&grant) {
                assert_ne!(std::io::read_to_string(file).unwrap(), SECRET);
            }
        }
        Err(refusal) => {
            assert!(!refusal.to_string().contains(char::is_control), "{refusal:?}");
            assert!(locate().and_then(|located| session.write(located, Writing::Either)).is_err());
        }
    }
});
