//! Which names a parameter answers to.

use super::{Field, listed};

/// A parameter's name, and what other agents' tools call it. These hold in every tool that has the parameter.
const ALIASES: [(&str, &[&str]); 9] = [
    ("path", &["file_path"]),
    ("xmlPath", &["path", "file_path"]),
    ("regex", &["pattern"]),
    ("filePattern", &["glob"]),
    ("maxDepth", &["depth"]),
    ("depth", &["maxDepth"]),
    ("start_line", &["offset"]),
    ("oldText", &["old_string"]),
    ("newText", &["new_string"]),
];

/// Compares without regard to case or underscores, so that `dryRun` is `dry_run`.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    let letters = |name| str::bytes(name).filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters(one).eq(letters(other))
}

/// The field that a given name means. A field's own name wins over another field's alias.
pub(super) fn find<'a>(fields: &'a [Field], given: &str) -> Option<&'a Field> {
    let has_alias = |field: &&Field| {
        let mut aliases = ALIASES.iter().filter(|(name, _)| *name == field.name).flat_map(|(_, aliases)| *aliases);
        aliases.any(|alias| is_same_name(alias, given))
    };
    fields.iter().find(|field| is_same_name(&field.name, given)).or_else(|| fields.iter().find(has_alias))
}

/// The listed field that an unknown name is most likely a misspelling of.
pub(super) fn nearest<'a>(fields: &'a [Field], given: &str) -> Option<&'a Field> {
    let given = snake_case(given);
    let scored = listed(fields).map(|field| (strsim::jaro_winkler(&given, &snake_case(&field.name)), field));
    let (similarity, field) = scored.max_by(|(one, _), (other, _)| one.total_cmp(other))?;
    (similarity > 0.7).then_some(field)
}

fn snake_case(name: &str) -> String {
    name.chars()
        .flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]))
        .collect()
}
