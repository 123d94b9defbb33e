//! Warnings that need git: forbidden files that it holds, and rules that it does not. Without git there are none.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::some_of;
use crate::authz::Session;
use crate::cli::git;
use crate::policy::{FileKind, Inventory, RuleKind, frontmatter};
use crate::sandbox::{Kind, is_top_of_repository};

/// Going through the whole history of a very large project takes minutes.
const MOST_COMMITS: &str = "--max-count=20000";

pub(super) fn warnings(session: &Session<'_>, inventory: &Inventory) -> Vec<String> {
    let roots = session.authorizer.roots().iter().filter(|root| root.kind == Kind::Directory);
    let mut warnings: Vec<String> = roots.flat_map(|root| forbidden_in_git(session, &root.path)).collect();
    warnings.extend(uncommitted_rules(inventory));
    warnings
}

fn forbidden_in_git(session: &Session<'_>, root: &Path) -> Vec<String> {
    let tracked = git::paths(root, &["ls-files", "-z"]).unwrap_or_default();
    let log = [
        "log",
        "--all",
        MOST_COMMITS,
        "--no-show-signature",
        "--no-renames",
        "--diff-filter=A",
        "--name-only",
        "--relative",
        "--format=",
        "-z",
    ];
    let (rules, mut by_rule) = (session.rules(), BTreeMap::<_, Vec<String>>::new());
    for path in tracked.union(&git::paths(root, &log).unwrap_or_default()) {
        let entry = rules.file_at(path);
        let mut matches = entry.by_root.iter().flat_map(|(_, found)| &found.matches);
        if let Some(found) = matches.find(|found| found.kind == RuleKind::Forbidden) {
            let key = (found.statement.origin.clone(), tracked.contains(path));
            by_rule.entry(key).or_default().push(session.authorizer.roots().shown(path));
        }
    }
    let describe = |((origin, is_tracked), paths): ((String, bool), Vec<String>)| {
        let verb = if is_tracked { "tracks" } else { "once tracked" };
        format!("{origin}: git {verb} the forbidden {}, so `git show` can print it", some_of(&paths))
    };
    by_rule.into_iter().map(describe).collect()
}

fn uncommitted_rules(inventory: &Inventory) -> Vec<String> {
    let with_rules = inventory.rule_files.iter().filter(|found| found.is_shared && found.file.says_anything());
    let of_patterns = with_rules.filter_map(|found| match found.file.kind {
        FileKind::Agents => Some((&found.file.label, found.folder.join("AGENTS.md"))),
        FileKind::Gitignore => Some((&found.file.label, found.folder.join(".gitignore"))),
        _ => None,
    });
    let policies = inventory.handwritten.iter().filter(|found| found.is_shared);
    let files: Vec<_> = of_patterns.chain(policies.map(|found| (&found.file.label, found.file.path.clone()))).collect();
    let changed = changed_files(files.iter().map(|(_, path)| &**path));
    let uncommitted = files.iter().filter(|(_, path)| changed.contains(path) && !has_only_new_prose(path));
    uncommitted
        .map(|(label, _)| format!("{label}: its rules are not committed, so `git stash -u` takes them away"))
        .collect()
}

/// Those of `files` that are new or differ from the last commit. Git is asked once for each repository.
fn changed_files<'a>(files: impl Iterator<Item = &'a Path>) -> BTreeSet<PathBuf> {
    let mut by_top: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
    for file in files {
        let top = file.ancestors().find(|folder| is_top_of_repository(folder));
        if let Some((top, path)) = top.zip(file.to_str()) {
            by_top.entry(top).or_default().push(path);
        }
    }
    let mut changed = BTreeSet::new();
    for (top, paths) in &by_top {
        // In parts, since a command line has a limit.
        for paths in paths.chunks(200) {
            let status =
                [&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"], paths].concat();
            let lines = git::run(top, &status, b"").unwrap_or_default();
            changed.extend(lines.split_str("\0").filter_map(|line| Some(top.join(line.get(3..)?.to_path_lossy()))));
        }
    }
    changed
}

#[expect(clippy::disallowed_methods, reason = "it is a rule file, read for a person")]
fn has_only_new_prose(path: &Path) -> bool {
    let rules = |bytes: Vec<u8>| {
        let parsed = frontmatter::parse(&bytes).ok()?;
        Some((parsed.replaces, parsed.patterns.into_iter().map(|it| (it.kind, it.text)).collect::<Vec<_>>()))
    };
    let committed = path
        .parent()
        .filter(|_| path.ends_with("AGENTS.md"))
        .and_then(|folder| git::run(folder, &["show", "HEAD:./AGENTS.md"], b"").ok());
    committed.is_some_and(|committed| rules(committed) == std::fs::read(path).ok().and_then(rules))
}
