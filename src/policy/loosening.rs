//! Finds where a newer version of a rule file is looser than an older one, by its text alone.

use std::sync::Arc;

use super::{PolicyLayer, Rule, RuleFile, RuleKind, Statement};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loosening {
    /// Of the rule, or the label of a file that stops inheriting.
    pub id: String,
    pub text: String,
}

/// `before` and `after` are the files of one folder.
pub fn loosened_files(before: &[Arc<RuleFile>], after: &[Arc<RuleFile>]) -> Vec<Loosening> {
    let counterpart = |files: &[Arc<RuleFile>], of: &RuleFile| files.iter().find(|it| it.kind == of.kind).cloned();
    let about = |rule: &Rule, what| Loosening {
        id: rule.statement.id.clone(),
        text: format!("{} {what}", rule.statement.summary()),
    };
    let mut found = Vec::new();
    for was in before {
        let is = counterpart(after, was);
        let is_kept = |rule: &Rule| is.iter().flat_map(|is| &is.rules).any(|newer| is_as_strict(newer, rule));
        found.extend(was.rules.iter().filter(|rule| !rule.lifts && !is_kept(rule)).map(|rule| about(rule, "is gone")));
    }
    for is in after {
        let was = counterpart(before, is);
        let earlier = was.as_ref().map_or(&[][..], |was| &was.rules);
        for (index, rule) in is.rules.iter().enumerate() {
            match earlier.iter().position(|it| it.statement.id == rule.statement.id) {
                None if rule.lifts || rule.kind == RuleKind::ReadOnRequest => found.push(about(rule, "is new")),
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
            found.push(Loosening { id: is.label.clone(), text: format!("`inherit: false` in {} is new", is.label) });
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
    let about =
        |it: &Statement, what| Loosening { id: it.id.clone(), text: format!("the policy {} {what}", it.summary()) };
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
