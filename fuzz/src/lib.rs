//! What the fuzz targets share: how an input is cut into fields, and a small project on disk.

#![expect(clippy::disallowed_methods, reason = "the targets set up files of their own")]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use palisade::authz::Authorizer;
use palisade::policy::{Action, Flags};
use palisade::sandbox::{Access, Root, Roots};

/// The content of every protected file.
pub const SECRET: &str = "hush-4f9a";
/// The files that the rules leave open, with their content.
pub const OPEN_FILES: [(&str, &str); 3] =
    [("a", "one\n  two é\r\n\nthree"), ("d/x", "<a k='v'><b>one</b><b/></a>\n"), ("d/caf\u{e9}", "open\n")];

/// The first `N` fields of an input, which `\x1f` separates. Those that it lacks are empty.
pub fn fields<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut fields = input.splitn(N, |byte| *byte == 0x1f);
    std::array::from_fn(|_| fields.next().unwrap_or_default())
}

/// Makes the project anew in the fuzz crate's `target`, and gives its root and an authorizer that permits edits.
pub fn project(name: &str) -> (PathBuf, Authorizer) {
    let base = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("target/projects").join(name);
    let _absent = fs::remove_dir_all(&base);
    let rules = [("AGENTS.md", "---\nforbidden: [v, \"*.k\u{e9}y\"]\n---\n"), (".gitignore", "i\n")];
    let protected = ["v/a", "d/s.ke\u{301}y", "d/i", ".env", "../o/a", "../app2/a"].map(|name| (name, SECRET));
    for (name, content) in OPEN_FILES.into_iter().chain(rules).chain(protected) {
        let path = base.join("app").join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }
    let root = Root::new(&base.join("app"), Access::ByFlags).unwrap();
    let links = [("l", "d"), ("d/u", ".."), ("d/v", "../v"), ("o", "../o"), ("e", ".env"), ("loop", "loop")];
    for (link, target) in links.into_iter().chain([("../o/back", "../app"), ("v/out", "../a")]) {
        symlink(target, root.path.join(link)).unwrap();
    }
    let flags = Flags { agent: "default".into(), permitted: vec![(Action::Edit, "--allow-edit")], ..Flags::default() };
    (root.path.clone(), Authorizer::new(Roots::new(vec![root]), flags, None))
}
