//! Adds patterns to the text of an AGENTS.md, and writes tests for them. All else in the text stays as it is.

use std::fmt::Write;

use serde_json::Value;

use super::findings::Suggestion;
use crate::cli::{Unusable, output};
use crate::policy::{Action, RuleKind, frontmatter};

const MOST_CASES_OF_A_KIND: usize = 5;

/// Gives the new text, and a line about each key.
pub(super) fn with_rules(old: &str, suggestions: &[Suggestion]) -> Result<(String, String), Unusable> {
    let (mut text, mut report) = (old.to_owned(), String::new());
    // A new key goes in at the top, so the last comes first.
    for key in RuleKind::ALL.into_iter().rev() {
        let present = frontmatter::parse(text.as_bytes())?.patterns;
        let is_new = |pattern: &&str| {
            // A person's own rule on a path stands, unless it leaves a secret readable.
            let mut settled =
                present.iter().filter(|it| key != RuleKind::Forbidden || it.kind == key || it.text.starts_with('!'));
            !settled.any(|it| it.text.trim_start_matches(['!', '/']) == pattern.trim_start_matches('/'))
        };
        let new: Vec<&str> =
            suggestions.iter().filter(|it| it.kind == key).map(|it| &*it.pattern).filter(is_new).collect();
        if new.is_empty() {
            continue;
        }
        let (name, list) = (key.name(), output::some_of(&new, 12));
        let line = match with_patterns(&text, key, &new) {
            Some(extended) => {
                text = extended;
                format!("Added to AGENTS.md under `{name}`: {list}\n")
            }
            None => format!(
                "Could not extend `{name}` in AGENTS.md. Add these by hand: {}\n",
                output::some_of(&new, usize::MAX)
            ),
        };
        report.insert_str(0, &line);
    }
    Ok((text, if report.is_empty() { "AGENTS.md already has the starter rules.\n".into() } else { report }))
}

/// They go first in their list, so that a `!` which is there still lifts them. Each likely place is tried, and the
/// parser says which is right.
fn with_patterns(text: &str, key: RuleKind, patterns: &[&str]) -> Option<String> {
    let (before, newline) =
        (frontmatter::parse(text.as_bytes()).ok()?, if text.contains("\r\n") { "\r\n" } else { "\n" });
    let quoted = || patterns.iter().map(|pattern| Value::from(*pattern).to_string());
    let items =
        |indent: usize| quoted().map(|pattern| format!("{:indent$}- {pattern}{newline}", "")).collect::<String>();
    let after = |start: usize, mark: char| Some(start + text.get(start..)?.find(mark)? + 1);
    let insertions = match before.lists.iter().find(|list| list.kind == key) {
        Some(list) => {
            let key_start = text.find(&format!("{}:", key.name()))?;
            let in_brackets = quoted().map(|pattern| pattern + ", ").collect();
            [(after(key_start, '\n'), items(list.item_indent.unwrap_or(2))), (after(key_start, '['), in_brackets)]
        }
        None => {
            let block = format!("{}:{newline}{}", key.name(), items(2));
            let below_fence = text.trim_start().starts_with("---").then(|| after(text.find("---")?, '\n')).flatten();
            let whole = format!("---{newline}{block}---{newline}{}", if text.is_empty() { "" } else { newline });
            [(below_fence, block), (before.lists.is_empty().then_some(0), whole)]
        }
    };
    let is_right = |text: &String| {
        frontmatter::parse(text.as_bytes()).is_ok_and(|after| {
            let is_there = |pattern: &&str| after.patterns.iter().any(|it| it.kind == key && it.text == *pattern);
            after.patterns.len() == before.patterns.len() + patterns.len() && patterns.iter().all(is_there)
        })
    };
    let insert = |(at, new): (Option<usize>, String)| {
        text.split_at_checked(at?).map(|(start, end)| format!("{start}{new}{end}"))
    };
    insertions.into_iter().filter_map(insert).find(is_right)
}

/// The text of `.palisade/tests.yaml`. `is_denied` says whether a case holds.
pub(super) fn starter_tests(suggestions: &[Suggestion], is_denied: impl Fn(Action, &str) -> bool) -> String {
    let mut text = String::from("# Run by `palisade policy test`, with the flags that the server gets.\n");
    text += "- {action: read, path: AGENTS.md, expect: allow}\n";
    let of_kind = |kind| {
        suggestions
            .iter()
            .filter(move |it| it.kind == kind)
            .filter_map(|it| it.example.as_deref())
            .take(MOST_CASES_OF_A_KIND)
    };
    let reads = [".env"].into_iter().chain(of_kind(RuleKind::Forbidden)).map(|path| (Action::Read, path));
    let edits = of_kind(RuleKind::ReadOnly).chain(of_kind(RuleKind::AskBeforeChange)).map(|path| (Action::Edit, path));
    for (action, path) in
        reads.chain(edits).filter(|(action, path)| !path.contains(['*', '?', '{']) && is_denied(*action, path))
    {
        let _ = writeln!(text, "- {{action: {}, path: {}, expect: deny}}", action.name(), Value::from(path));
    }
    text
}
