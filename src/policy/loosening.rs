//! Finds where a newer version of a rule file is looser than an older one, whether or not any path shows it.

use std::sync::Arc;

use super::{DirRules, PolicyLayer, Present, Rule, RuleFile, RuleKind, Rules, Statement};
use crate::sandbox::Kind;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loosening {
    /// Of the rule, or the label of a file that stops inheriting.
    pub id: String,
    pub text: String,
    pattern: Option<(RuleKind, String)>,
}

impl Loosening {
    fn new(id: &str, text: String) -> Self {
        Self { id: id.into(), text, pattern: None }
    }

    /// False for a pattern that has gone if others cover what it did, and for a new `!` of one path that nothing covered.
    /// Both rules are those inside the folder of its file.
    pub fn may_matter(&self, before: (&Rules<'_>, &Arc<DirRules>), after: (&Rules<'_>, &Arc<DirRules>)) -> bool {
        let Some((kind, pattern)) = &self.pattern else { return true };
        let is_covered = |(rules, inside): (&Rules<'_>, &Arc<DirRules>), sample: &str, kinds: &[RuleKind]| {
            let (folders, name) = sample.rsplit_once('/').unwrap_or(("", sample));
            let enter = |inside: Arc<DirRules>, name: &str| {
                rules.enter(
                    &inside.entry(name.into(), Kind::Directory),
                    inside.folder.assume(name.as_ref()),
                    Present::empty(),
                )
            };
            let entry = folders.split_terminator('/').fold(inside.clone(), enter).entry(name.into(), Kind::File);
            kinds.iter().any(|kind| entry.is(*kind))
        };
        match pattern.strip_prefix('!') {
            _ if pattern.contains(['?', '[', '{', '\\']) => true,
            Some(lifted) => lifted.contains('*') || samples(lifted).iter().any(|it| is_covered(before, it, &[*kind])),
            None => !samples(pattern).iter().all(|it| is_covered(after, it, &[*kind, RuleKind::Forbidden])),
        }
    }
}

/// Paths that a pattern covers, with names in them that no other pattern spells out.
fn samples(pattern: &str) -> Vec<String> {
    let (path, is_for_folders) =
        pattern.strip_suffix("/**").or(pattern.strip_suffix('/')).map_or((pattern, false), |it| (it, true));
    let is_anchored = pattern.trim_end_matches('/').contains('/');
    let path = path.trim_start_matches("./").trim_start_matches('/');
    let deep = if is_anchored { path.to_owned() } else { format!("**/{path}") };
    let paths = [
        deep.replace("**/", "").replace('*', "\u{1}"),
        deep.replace("**/", "\u{2}/\u{3}/").replace('*', "\u{4}.\u{5}"),
    ];
    paths
        .into_iter()
        .flat_map(|path| [Some(format!("{path}/\u{6}")), (!is_for_folders).then_some(path)])
        .flatten()
        .collect()
}

/// `before` and `after` are the files of one folder.
pub fn loosened_files(before: &[Arc<RuleFile>], after: &[Arc<RuleFile>]) -> Vec<Loosening> {
    let counterpart = |files: &[Arc<RuleFile>], of: &RuleFile| files.iter().find(|it| it.kind == of.kind).cloned();
    let about = |rule: &Rule, what| Loosening::new(&rule.statement.id, format!("{} {what}", rule.statement.summary()));
    let with_pattern = |rule: &Rule, what| Loosening {
        pattern: rule.statement.pattern().map(|pattern| (rule.kind, pattern.into())),
        ..about(rule, what)
    };
    let mut found = Vec::new();
    for was in before {
        let is = counterpart(after, was);
        let is_kept = |rule: &Rule| is.iter().flat_map(|is| &is.rules).any(|newer| is_as_strict(newer, rule));
        found.extend(
            was.rules.iter().filter(|rule| !rule.lifts && !is_kept(rule)).map(|rule| with_pattern(rule, "is gone")),
        );
    }
    for is in after {
        let was = counterpart(before, is);
        let earlier = was.as_ref().map_or(&[][..], |was| &was.rules);
        for (index, rule) in is.rules.iter().enumerate() {
            match earlier.iter().position(|it| it.statement.id == rule.statement.id) {
                None if rule.lifts => found.push(with_pattern(rule, "is new")),
                None if rule.kind == RuleKind::ReadOnRequest => found.push(about(rule, "is new")),
                // A `!` lifts only what comes before it.
                Some(old_index) if rule.lifts => {
                    let came_after =
                        |it: &Rule| earlier[old_index..].iter().any(|old| old.statement.id == it.statement.id);
                    let outranks_more =
                        is.rules[..index].iter().any(|it| !it.lifts && it.kind == rule.kind && came_after(it));
                    found.extend(outranks_more.then(|| about(rule, "now comes after a pattern that it can lift")));
                }
                _ => {}
            }
        }
        if is.replaces && !was.is_some_and(|was| was.replaces) {
            found.push(Loosening::new(&is.label, format!("`inherit: false` in {} is new", is.label)));
        }
    }
    found
}

fn is_as_strict(newer: &Rule, older: &Rule) -> bool {
    let is_stricter = newer.kind == RuleKind::Forbidden
        || (newer.kind == RuleKind::ReadOnly && older.kind == RuleKind::AskBeforeChange);
    newer.statement.pattern() == older.statement.pattern() && (newer.kind == older.kind || is_stricter)
}

/// Also says whether the hand-written policies differ at all.
pub fn loosened_policies(before: &[Arc<PolicyLayer>], after: &[Arc<PolicyLayer>]) -> (Vec<Loosening>, bool) {
    let [before, after] = [before, after].map(|layers| {
        let files = layers.iter().flat_map(|layer| layer.files.iter().map(move |file| (layer, file)));
        let statements =
            files.flat_map(|(layer, file)| file.statements.iter().chain(&file.mistake).map(move |it| (layer, it)));
        statements.map(|(layer, it)| ((layer.base.clone(), meaning(it)), it.clone())).collect::<Vec<_>>()
    });
    let only_in = |one: &[(_, Arc<Statement>)], other: &[(_, Arc<Statement>)]| -> Vec<Arc<Statement>> {
        one.iter().filter(|(key, _)| !other.iter().any(|(other, _)| other == key)).map(|(_, it)| it.clone()).collect()
    };
    let (gone, new) = (only_in(&before, &after), only_in(&after, &before));
    let about = |it: &Statement, what| Loosening::new(&it.id, format!("the policy {} {what}", it.summary()));
    let forbids = gone.iter().filter(|it| !it.permits()).map(|it| about(it, "is gone or changed"));
    let permits = new.iter().filter(|it| it.permits()).map(|it| about(it, "is new or changed, and permits"));
    (forbids.chain(permits).collect(), !gone.is_empty() || !new.is_empty())
}

/// A policy without its layout, comments and annotations.
fn meaning(statement: &Statement) -> Option<serde_json::Value> {
    let mut tree = statement.as_written()?.to_json().unwrap_or_else(|_| statement.text().into());
    tree.as_object_mut().map(|fields| fields.remove("annotations"));
    Some(tree)
}
