//! Refuses to create a name that would not mean what it seems to.

use std::ffi::OsStr;

use super::Refusal;
use super::locate::Located;
use crate::policy::{Entry, other_spelling};
use crate::printable;
use crate::sandbox::names;

/// Only names that do not exist yet count. `kept_name` is that of the source of a move or a copy, which may stay.
pub(super) fn check_new_names(path: &Located, kept_name: Option<&OsStr>, verb: &str) -> Result<(), Refusal> {
    let last = Some(&path.end).filter(|end| !path.exists && Some(&*end.name) != kept_name);
    if let Some(problem) =
        path.missing_parents.iter().chain((!path.exists).then_some(&path.end)).find_map(differs_from_policy)
    {
        return Err(Refusal::failed(verb, &path.shown, &problem));
    }
    // A path that was written for Windows would make one oddly named file. There, no name holds these.
    if !path
        .missing_parents
        .iter()
        .chain(last)
        .map(|entry| entry.name.to_string_lossy())
        .any(|name| name.contains('\\') || is_drive(&name))
    {
        return Ok(());
    }
    let with_slashes = path.shown.replace('\\', "/");
    let names: Vec<&str> = with_slashes.split('/').collect();
    let problem = match names.iter().rposition(|name| is_drive(name)) {
        Some(drive) => {
            let below = names.get(drive + 1..).unwrap_or_default().join("/");
            let example = if below.is_empty() { String::new() } else { format!(", such as {below}") };
            format!("this system has no drive letters. Give a path in a served directory{example}")
        }
        None => format!("this system separates names with `/`, not with a backslash. You probably mean {with_slashes}"),
    };
    Err(Refusal::failed(verb, &path.shown, &problem))
}

/// Where letter case is disregarded, a new `Frozen` would be the `frozen` of a policy to every program but Cedar.
fn differs_from_policy(new: &Entry) -> Option<String> {
    let layers = new.by_root.iter().flat_map(|(root, _)| &new.parent.root(*root).layers);
    let mut statements = layers.flat_map(|layer| &layer.files).flat_map(|file| &file.statements);
    let problem = statements.find_map(|statement| {
        let spelling = other_spelling(statement.as_written()?, new.name.as_encoded_bytes())?;
        let (origin, spelling) = (&statement.origin, printable::name(&spelling));
        Some(format!(
            "this filesystem disregards letter case, and a policy ({origin}) spells it `{spelling}`. Use that spelling"
        ))
    });
    problem.filter(|_| names::disregards_case(&new.parent.folder))
}

fn is_drive(name: &str) -> bool {
    matches!(name.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic())
}
