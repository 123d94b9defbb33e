//! Refuses to create a path that was written for Windows. On Unix it would make one oddly named file.

use std::ffi::OsStr;

use super::Refusal;
use super::locate::Located;

/// Only names that do not exist yet count. `kept_name` is that of the source of a move or a copy, which may stay.
///
/// On Windows no name holds a backslash or a drive letter, so nothing is refused there.
pub(super) fn check_new_names(path: &Located, kept_name: Option<&OsStr>, verb: &str) -> Result<(), Refusal> {
    let last = Some(&path.end).filter(|end| !path.exists && Some(&*end.name) != kept_name);
    let mut new_names = path.missing_parents.iter().chain(last).map(|entry| entry.name.to_string_lossy());
    if !new_names.any(|name| name.contains('\\') || is_drive(&name)) {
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

fn is_drive(name: &str) -> bool {
    matches!(name.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic())
}
