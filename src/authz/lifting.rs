//! Tells a person exactly what to write so that the patterns behind a denial no longer cover its path.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Ruling;
use crate::policy::{Action, DirRules, FileKind, PatternMatch, RuleFile, RuleKind, escape_glob};
use crate::printable;
use crate::sandbox::RootId;

/// A list on one line is repeated whole up to this length.
const LONGEST_LINE: usize = 400;

/// The file in which a new pattern outranks the others, and the path as that file would spell it.
struct Spot<'a> {
    label: String,
    file: Option<&'a Arc<RuleFile>>,
    pattern: String,
}

impl Ruling {
    /// Each change as `adding the line … to …`. `None` where no new line can do it, or no pattern is in the way.
    pub fn how_to_lift(&self) -> Option<String> {
        let root = self.decided_by?.root;
        let denies = |found: &&PatternMatch| self.decision.reasons.iter().any(|it| it.serial == found.statement.serial);
        let mut changes = BTreeSet::new();
        for found in self.entry.under(root)?.matches.iter().filter(denies) {
            let Spot { label, file, pattern } = self.spot(root, found)?;
            let only_looks = matches!(self.action, Action::Read | Action::List);
            let change = match found.kind {
                RuleKind::Ignore if only_looks => addition(&label, file, RuleKind::ReadOnRequest, &pattern),
                kind => addition(&label, file, kind, &format!("!{pattern}")),
            };
            changes.insert(change);
        }
        // From the bottom up, so that no change moves the line of a later one.
        let changes: Vec<String> = changes.into_iter().rev().map(|(_, change)| change).collect();
        (!changes.is_empty()).then(|| changes.join(", and "))
    }

    /// A rule of the user or the system yields only to its own file. Any other yields to the nearest AGENTS.md that has
    /// rules and is not in a hidden directory, or else to one at the top of the root.
    fn spot(&self, root: RootId, found: &PatternMatch) -> Option<Spot<'_>> {
        let upward = std::iter::successors(Some(&self.entry.parent), |directory| directory.parent.as_ref());
        let mut scopes = upward.map_while(|directory: &Arc<DirRules>| Some((directory, directory.under(root)?)));
        let rules = self.entry.parent.root(root);
        let (directory, file) = scopes.find_map(|(directory, scope)| {
            let is_top = directory.folder.path() == rules.path;
            let file = match found.file_kind() {
                kind if kind.is_personal() => rules.personal.iter().find(|file| file.kind == kind).filter(|_| is_top),
                _ => scope
                    .files
                    .files
                    .iter()
                    .find(|file| file.kind == FileKind::Agents && (file.says_anything() || !file.lists.is_empty())),
            };
            let may_lift = !scope.scope.inherited.is_hidden();
            (may_lift && (is_top || file.is_some())).then_some((directory, file))
        })?;
        let base = directory.folder.path();
        if found.file_kind() == FileKind::Agents && found.file_depth() > base.iter().count() {
            return None;
        }
        let path = self.entry.path();
        let names =
            path.strip_prefix(&base).ok()?.iter().map(|name| name.to_str().filter(|it| printable::name(it) == *it));
        let pattern: String = names.map(|name| Some(format!("/{}", escape_glob(name?)))).collect::<Option<_>>()?;
        // A pattern that starts with the path of its own folder would be taken for a mistake.
        let pattern = if std::path::Path::new(&pattern).starts_with(&base) { format!(".{pattern}") } else { pattern };
        let label = file.map_or_else(|| format!("{}AGENTS.md", rules.label), |file| file.label.clone());
        Some(Spot { label, file, pattern })
    }
}

/// How to put `pattern` last under a key, in the style in which the file writes that list, and at which line.
fn addition(label: &str, file: Option<&Arc<RuleFile>>, kind: RuleKind, pattern: &str) -> (usize, String) {
    let (key, quoted) = (kind.name(), |pattern: &str| serde_json::Value::from(pattern).to_string());
    let indent =
        file.and_then(|file| file.lists.first()).map_or(Some(0), |list| list.key_indent).map(|it| " ".repeat(it));
    let Some((file, list)) = file.and_then(|file| Some((file, file.lists.iter().find(|list| list.kind == kind)?)))
    else {
        let place = if file.is_some_and(|file| file.kind.is_personal()) { "" } else { "the frontmatter of " };
        let (what, indent) = indent.map_or(("key", String::new()), |indent| ("line", indent));
        return (0, format!("adding the {what} `{indent}{key}: [{}]` to {place}{label}", quoted(pattern)));
    };
    if let Some(indent) = list.item_indent {
        let line = list.last_line;
        return (line, format!("adding the line `{:indent$}- {}` after {label}:{line}", "", quoted(pattern)));
    }
    let present = file.rules.iter().filter(|rule| rule.kind == kind).filter_map(|rule| rule.statement.pattern());
    let all = present.chain([pattern]).map(quoted).collect::<Vec<_>>().join(", ");
    let change = match indent {
        Some(indent)
            if all.len() <= LONGEST_LINE && list.first_line == list.last_line && printable::lines(&all) == all =>
        {
            format!("changing {label}:{} to `{indent}{key}: [{all}]`", list.first_line)
        }
        _ => format!("adding `{}` to the end of the `{key}` list at {label}:{}", quoted(pattern), list.first_line),
    };
    (list.first_line, change)
}
