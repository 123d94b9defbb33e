//! The lines at the end of a reply that say what a walk left out. They take at most a third of the budget.

use std::fmt::Write;

use super::reply::shortened;
use crate::budget::Budget;
use crate::fs::Omissions;
use crate::printable::count;

/// Whether a search had any result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Nothing,
    Something,
}

impl Found {
    pub fn of<T>(results: &[T]) -> Self {
        if results.is_empty() { Self::Nothing } else { Self::Something }
    }
}

/// For a listing or a tree.
pub(super) fn listing_notes(omissions: &Omissions, budget: Budget) -> String {
    let hidden = match omissions.ignored + omissions.forbidden {
        0 => String::new(),
        hidden => format!("[{} hidden by rules.]\n", count(hidden, "entry", "entries")),
    };
    with_failures(hidden, omissions, budget)
}

/// For a search or a replacement. Nearly every project ignores something, so that is told only if nothing was found.
pub(super) fn search_notes(omissions: &Omissions, found: Found, budget: Budget) -> String {
    let causes = [
        (if found == Found::Nothing { omissions.ignored } else { 0 }, "ignored entry", "ignored entries"),
        (omissions.forbidden, "forbidden entry", "forbidden entries"),
        (omissions.binary, "binary file", "binary files"),
        (omissions.links, "link", "links"),
    ];
    let counted: Vec<String> = causes
        .into_iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, one, many)| count(number, one, many))
        .collect();
    let mut notes = String::new();
    if omissions.is_file_pattern_unmatched {
        notes += "[filePattern matches no file. It is a glob, relative to path.]\n";
    }
    if !counted.is_empty() {
        let _ = writeln!(notes, "[Left out: {}.]", counted.join(", "));
    }
    if omissions.not_utf8 > 0 {
        let files = count(omissions.not_utf8, "file is", "files are");
        let _ = writeln!(notes, "[{files} not UTF-8, so matches may be missed. Pass encoding.]");
    }
    with_failures(notes, omissions, budget)
}

/// Adds that the walk was stopped, and the entries that it failed on.
fn with_failures(mut notes: String, omissions: &Omissions, budget: Budget) -> String {
    if let Some(stopped) = omissions.stopped {
        notes.insert_str(0, &format!("[Partial: {stopped}. Narrow the path or exclude more.]\n"));
    }
    if omissions.skipped > 0 {
        let more = if omissions.skipped > omissions.reasons.len() { "; …" } else { "" };
        let reasons =
            shortened(omissions.reasons.join("; ") + more, (budget.bytes / 3).saturating_sub(notes.len() + 40));
        let _ = writeln!(notes, "[Skipped {}: {reasons}]", omissions.skipped);
    }
    notes
}
