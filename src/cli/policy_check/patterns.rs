//! Warnings about the patterns of AGENTS.md files.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::some_of;
use crate::authz::Session;
use crate::cli::init::KEY_FILES;
use crate::policy::{Entry, Extent, FileKind, Filter, Inventory, InventoryFile, Rule, RuleFile, RuleKind};
use crate::printable;
use crate::sandbox::{Kind, with_slashes};

pub(super) fn warnings(session: &Session<'_>, inventory: &Inventory) -> Vec<String> {
    let (entries, mut warnings) = (entries_of(inventory), Vec::new());
    let (cancelled, mut matched) = (cancelled_by_lifts(&entries), matched(&entries));
    // An ignore file lists what a build may leave, and a file above the root speaks of other folders too.
    let files: Vec<_> =
        inventory.rule_files.iter().filter(|it| it.file.kind == FileKind::Agents && !it.is_above).collect();
    let is_idle =
        |rule: &Rule, matched: &HashSet<String>| !matched.contains(&rule.statement.id) && !is_precaution(rule);
    if files.iter().flat_map(|found| &found.file.rules).any(|rule| is_idle(rule, &matched)) {
        let everything = session.rules().inventory(session.authorizer.roots().ids(), Extent::Everything);
        matched = self::matched(&entries_of(&everything));
    }
    for found in files {
        let label = &found.file.label;
        warnings.extend(found.file.doubtful_line.map(|line| {
            format!("{label}:{line}: this is no rule. Rules are unindented keys between `---` lines at the very top of the file")
        }));
        warnings.extend(
            replaced_files(found, &entries)
                .map(|files| format!("{label}: `inherit: false` cancels the rules of {files}")),
        );
        for rule in &found.file.rules {
            let remark = match cancelled.get(&rule.statement.id) {
                Some(others) => Some(format!("cancels {}", some_of(&others.iter().cloned().collect::<Vec<_>>()))),
                None if is_idle(rule, &matched) => Some("matches nothing".into()),
                None if rule.lifts => Some("cancels nothing".into()),
                None => missed_below(session, found, rule, &entries),
            };
            let pattern = printable::name(rule.statement.pattern().unwrap_or_default());
            warnings.extend(remark.map(|remark| format!("{}: `{pattern}` {remark}", rule.statement.origin)));
        }
    }
    warnings
}

fn entries_of(inventory: &Inventory) -> Vec<&Entry> {
    inventory.trees.iter().flat_map(|tree| tree.all()).map(|found| &found.entry).collect()
}

/// The ids of the patterns that match something.
fn matched(entries: &[&Entry]) -> HashSet<String> {
    let of_entry = |entry: &&Entry| -> Vec<String> {
        entry.parent.scopes.iter().flat_map(|it| it.scope.matching(entry.name.as_encoded_bytes(), entry.kind)).collect()
    };
    entries.iter().flat_map(of_entry).collect()
}

/// A forbidden `*.pem` is there for the day when such a file turns up, and dependencies may not be installed yet.
fn is_precaution(rule: &Rule) -> bool {
    let is_for_keys = rule
        .statement
        .pattern()
        .is_some_and(|it| KEY_FILES.iter().any(|key| key.trim_start_matches('/') == it.trim_start_matches('/')));
    rule.kind == RuleKind::ReadOnRequest || (rule.kind == RuleKind::Forbidden && is_for_keys)
}

/// For the id of each `!` pattern, the rules that it lifts from some entry.
fn cancelled_by_lifts(entries: &[&Entry]) -> BTreeMap<String, BTreeSet<String>> {
    let mut cancelled: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for entry in entries {
        for under_root in &entry.parent.scopes {
            under_root.scope.facts_with_lifts(entry.name.as_encoded_bytes(), entry.kind, |lift, covering| {
                cancelled.entry(lift.statement.id.clone()).or_default().insert(covering.statement.summary());
            });
        }
    }
    cancelled
}

/// The files whose rules stop at one with `inherit: false`.
fn replaced_files(found: &InventoryFile<RuleFile>, entries: &[&Entry]) -> Option<String> {
    let is_its_folder = |entry: &&&Entry| entry.kind == Kind::Directory && entry.path() == found.folder;
    let folder = found.file.replaces.then(|| entries.iter().find(is_its_folder))??;
    let (root, _) = folder.by_root.first()?;
    let labels: Vec<String> = folder.parent.scope(*root).agents_files().map(|file| file.label.clone()).collect();
    Some(if labels.is_empty() { "no file above it".into() } else { some_of(&labels) })
}

/// `config/*.key` is often meant for `config/prod/a.key` too.
fn missed_below(
    session: &Session<'_>,
    found: &InventoryFile<RuleFile>,
    rule: &Rule,
    entries: &[&Entry],
) -> Option<String> {
    let (directory, name) = rule.statement.pattern()?.rsplit_once('/')?;
    if !name.starts_with("*.") || is_precaution(rule) || directory.ends_with("**") {
        return None;
    }
    let deeper = format!("{directory}/**/{name}");
    let filter = Filter::new(&[&deeper]).ok()?;
    let is_missed = |entry: &&&Entry| {
        let matches_in = |directory: &[u8]| filter.matches(directory, entry.name.as_encoded_bytes(), entry.kind);
        let below = || {
            Some(
                with_slashes(entry.parent.folder.path().strip_prefix(&found.folder).ok()?)
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        entry.kind == Kind::File && !entry.is(rule.kind) && below().is_some_and(|it| matches_in(it.as_bytes()))
    };
    let missed: Vec<String> =
        entries.iter().filter(is_missed).map(|it| session.authorizer.roots().shown(&it.path())).collect();
    let fix = printable::name(&deeper);
    (!missed.is_empty())
        .then(|| format!("does not reach deeper folders, so it misses {}. `{fix}` would", some_of(&missed)))
}
