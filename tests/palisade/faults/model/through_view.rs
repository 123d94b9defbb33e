//! The same projects and calls, made as system calls on the view of `palisade exec`, and mixed with what only a command
//! can do. What is ignored is not protected there.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::project::Protection;
use super::random_calls::random_call;
use super::{checks, scenarios};
use crate::calls::Call;
use crate::exec::{View, with_fuse};
use crate::random::{Random, runs};

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    match from.symlink_metadata()?.file_type() {
        kind if kind.is_symlink() => std::os::unix::fs::symlink(from.read_link()?, to),
        kind if kind.is_dir() && !to.starts_with(from) => {
            let names: Vec<_> = fs::read_dir(from)?.flatten().map(|entry| entry.file_name()).collect();
            fs::create_dir(to)?;
            names.iter().map(|name| copy_tree(&from.join(name), &to.join(name))).fold(Ok(()), Result::and)
        }
        _ => fs::copy(from, to).map(drop),
    }
}

/// `kept_open` are files that later calls write to, whatever has become of their names.
fn make(
    view: &View<'_>,
    (tool, arguments): &Call,
    random: &mut Random,
    kept_open: &mut Vec<fs::File>,
) -> io::Result<()> {
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let [path, source, destination] = ["path", "source", "destination"].map(|name| view.path(&text(&arguments[name])));
    let replace = |path: &Path, old: &str, new: &str| fs::write(path, fs::read_to_string(path)?.replace(old, new));
    let _ = [&path, &destination].map(|path| path.parent().map(fs::create_dir_all));
    match (*tool, random.below(4)) {
        ("write_file", 0) if !kept_open.is_empty() => {
            kept_open.swap_remove(0).write_all(text(&arguments["content"]).as_bytes())
        }
        ("write_file", 1) => {
            fs::write(view.path("saved"), text(&arguments["content"]))?;
            fs::rename(view.path("saved"), path)
        }
        ("write_file", _) => fs::write(path, text(&arguments["content"])),
        ("edit_file", _) => {
            replace(&path, &text(&arguments["edits"][0]["oldText"]), &text(&arguments["edits"][0]["newText"]))
        }
        ("replace_in_files", _) => fs::read_dir(&path)?.try_for_each(|entry| {
            replace(&entry?.path(), &text(&arguments["regex"]), &text(&arguments["replacement"]))
        }),
        ("move_file", _) => fs::rename(source, destination),
        ("copy_file", 0) => fs::hard_link(source, destination),
        ("copy_file", 1) => std::os::unix::fs::symlink(
            format!(
                "{}{}",
                "../".repeat(text(&arguments["destination"]).matches('/').count()),
                text(&arguments["source"])
            ),
            destination,
        ),
        ("copy_file", _) => copy_tree(&source, &destination),
        ("delete_file", _) => fs::remove_file(path),
        ("delete_directory", _) => fs::remove_dir_all(path),
        _ => fs::OpenOptions::new().write(true).open(path).map(|file| kept_open.push(file)),
    }
}

with_fuse! {
    fn no_system_calls_show_change_or_free_what_was_protected() {
        let (mut changes, mut refusals, mut protected) = (0, 0, 0);
        for seed in 0..runs(10, 400) {
            let mut random = Random::new(seed);
            let mut project = scenarios::plant(seed, &mut random);
            project.protected.retain(|file| matches!(file.protection, Protection::Forbidden | Protection::ReadOnly));
            let inner_roots = project.inner_roots.iter().flat_map(|root| ["--dir", root]);
            let view = project.world.view(&["--full-access", "--dir", "."].into_iter().chain(inner_roots).collect::<Vec<_>>());
            let (mut log, mut kept_open) = (Vec::new(), Vec::new());
            for aimed in project.attempts.iter().flat_map(|attempt| &attempt.calls) {
                let entries = [project.world.entries(), vec!["one".into()]].concat();
                for call in [aimed.clone(), random_call(&mut random, &entries), random_call(&mut random, &entries)] {
                    let outcome = make(&view, &call, &mut random, &mut kept_open);
                    changes += usize::from(outcome.is_ok());
                    refusals += usize::from(outcome.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied));
                    log.push(format!("{} {}: {outcome:?}", call.0, call.1));
                    let shown = project.protected.iter().find(|file| file.is_hidden() && view.read(&file.path).is_ok());
                    assert!(shown.is_none(), "seed {seed}: {:#?}\n{log:#?}", project.rules);
                }
            }
            drop(kept_open);
            view.end();
            protected += project.protected.len();
            assert_eq!(checks::all_with_a_fresh_server(&project), Ok(()), "seed {seed}: {:#?}\n{log:#?}", project.rules);
        }
        eprintln!("{changes} calls succeeded and {refusals} were refused, beside {protected} protected files");
        assert!(changes > 100 && refusals > 20 && protected > 10, "too little was tried");
    }
}
