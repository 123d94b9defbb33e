//! Describes past changes, for `list_changes` and `palisade history`.
//!
//! It names only paths that may be read now, and shows content only of files that can be followed until now.

use std::fmt::Write;
use std::path::Path;

use super::reply::{NOTICE_BYTES, shortened};
use crate::authz::{Refusal, Session};
use crate::budget::Budget;
use crate::fs::{History, MOST_DIFF_BYTES, PastChange};
use crate::hashline::Change;
use crate::journal::{ChangeId, ContentReader, FileState, Item, ReadError, RecordedChange, State};
use crate::printable;
use crate::sandbox::Kind;
use crate::text::{Text, is_binary};

/// How many paths the line of a change names.
const MOST_PATHS: usize = 5;

pub struct ChangeView<'v> {
    pub session: &'v Session<'v>,
    /// Leaves out what is not at or below this absolute path.
    pub only_below: Option<&'v Path>,
}

/// What a change did to one path.
pub struct PathChange<'c> {
    /// `created`, `edited`, `deleted` or `moved`, and `changed` where the change was not kept.
    pub verb: &'static str,
    pub path: String,
    /// Where a move led.
    pub to: Option<String>,
    item: Option<&'c Item>,
}

impl std::fmt::Display for PathChange<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.verb, self.path)?;
        self.to.iter().try_for_each(|to| write!(out, " to {to}"))
    }
}

impl ChangeView<'_> {
    /// The paths of a change that may be shown.
    pub fn paths<'c>(&self, change: &'c RecordedChange) -> impl Iterator<Item = PathChange<'c>> {
        let named = change.not_kept.iter().flat_map(|(_, paths)| paths);
        let named = named.filter(|path| self.is_wanted(path)).filter_map(|path| {
            Some(PathChange { verb: "changed", path: self.shown(path, Kind::File)?, to: None, item: None })
        });
        let wanted = change.items.iter().filter(|item| item.paths().any(|path| self.is_wanted(path)));
        wanted.filter_map(|item| self.path_change(item)).chain(named)
    }

    /// The first few paths in words. `None` if none may be shown.
    pub fn first_paths(&self, change: &RecordedChange) -> Option<String> {
        let mut paths = self.paths(change).map(|path| path.to_string());
        let first: Vec<String> = paths.by_ref().take(MOST_PATHS).collect();
        (!first.is_empty()).then(|| first.join(", ") + if paths.next().is_some() { ", …" } else { "" })
    }

    /// One line, or `None` if nothing of the change may be shown.
    pub fn summary(&self, past: &PastChange) -> Option<String> {
        match &past.record {
            Ok(change) => Some(format!("{}  {}", change_heading(past, change), self.first_paths(change)?)),
            Err(error) => Some(format!("{}  cannot be read: {error}", past.id)),
        }
    }

    /// Each path from `offset` on with its diff, as many as fit. `past` comes from `history`.
    pub fn details(
        &self,
        history: &History<'_>,
        past: &PastChange,
        offset: usize,
        budget: Budget,
    ) -> Result<String, Refusal> {
        let failed = |error: &ReadError| Refusal::failed("show", &format!("change {}", past.id), error);
        let change = past.record.as_ref().map_err(failed)?;
        self.paths(change).next().ok_or_else(|| failed(&ReadError::Missing))?;
        let content = self.session.authorizer.journal.content_of(past.id).map_err(|error| failed(&error))?;
        let mut out = shortened(change_heading(past, change), budget.bytes / 4) + "\n";
        let mut room = budget.reserve(NOTICE_BYTES).after(&out);
        for (shown, path) in self.paths(change).skip(offset).enumerate() {
            let mut section = shortened(path.to_string(), budget.bytes / 4) + "\n";
            // Each diff may take a whole reply. One that does not fit here starts the next.
            let diff_room = if shown == 0 { room } else { budget }.after(&section);
            section += &self.diff(history, past.id, &content, &path, diff_room).map_err(|error| failed(&error))?;
            if shown > 0 && (!room.holds(Budget::taken_by(&section)) || self.session.control.check().is_err()) {
                let _ = writeln!(out, "[There are more paths. Continue with offset={}.]", offset + shown);
                break;
            }
            room = room.after(&section);
            out += &section;
        }
        Ok(out)
    }

    fn diff(
        &self,
        history: &History<'_>,
        id: ChangeId,
        content: &ContentReader,
        path: &PathChange<'_>,
        budget: Budget,
    ) -> Result<String, ReadError> {
        let Some(Item::Entry { path: absolute, before, after, .. }) = path.item else { return Ok(String::new()) };
        let (old, new) = (file_in(before), file_in(after));
        // The content of a copy is not kept.
        if old.is_none() && new.is_none_or(|new| new.content.is_none()) {
            return Ok(String::new());
        }
        if [old, new].iter().flatten().any(|file| file.size > MOST_DIFF_BYTES as u64 || file.content.is_none()) {
            return Ok("[No diff: it is too large.]\n".into());
        }
        if history.require_traceable(id, absolute, after, "show a diff").is_err() {
            return Ok("[No diff: the file has since gone to a place that is unknown or may not be read.]\n".into());
        }
        let mut old_bytes = Vec::new();
        old.map_or(Ok(()), |old| content.copy_old(old, &mut old_bytes))?;
        let new_bytes = new.map(|new| content.read_new(new, &old_bytes)).transpose()?.flatten().unwrap_or_default();
        if is_binary(&old_bytes, None) || is_binary(&new_bytes, None) {
            return Ok("[No diff: it is binary.]\n".into());
        }
        Ok(Change::by_comparing(Text::new(old_bytes), Text::new(new_bytes)).diff(&path.path, budget))
    }

    fn path_change<'c>(&self, item: &'c Item) -> Option<PathChange<'c>> {
        let (verb, path, to) = match item {
            Item::Entry { was_hidden: true, .. } => return None,
            Item::Entry { path, before, after, .. } => match (before.kind(), after.kind()) {
                (None, None) => return None,
                (None, Some(kind)) => ("created", self.shown(path, kind)?, None),
                (Some(kind), None) => ("deleted", self.shown(path, kind)?, None),
                (Some(kind), Some(_)) => ("edited", self.shown(path, kind)?, None),
            },
            Item::Move { from, to, state } => {
                let kind = state.as_ref().and_then(State::kind).unwrap_or(Kind::File);
                ("moved", self.shown(from, kind)?, Some(self.shown(to, kind)?))
            }
        };
        Some(PathChange { verb, path, to, item: Some(item) })
    }

    fn is_wanted(&self, path: &Path) -> bool {
        self.only_below.is_none_or(|below| path.starts_with(below))
    }

    /// `None` if the path may not be read now.
    fn shown(&self, path: &Path, kind: Kind) -> Option<String> {
        let slash = if kind == Kind::Directory { "/" } else { "" };
        self.session.is_readable(path, kind).then(|| self.session.authorizer.roots().shown(path) + slash)
    }
}

/// The id, the time, the tool, and how the change stands.
pub fn change_heading(past: &PastChange, change: &RecordedChange) -> String {
    let mut line =
        format!("{}  {:.0}  {}", past.id, change.header.time, printable::excerpt(&change.header.caller.tool));
    let part = |is_whole| if is_whole { "" } else { "part of " };
    line.extend(change.header.undo_of.map(|of| format!(" (undoes {}{})", part(of.is_whole), of.id)));
    line.extend(past.undone_by.map(|undo| format!(" (undone by {undo})")));
    line.extend(change.not_kept.as_ref().map(|_| " (cannot be undone)"));
    line
}

fn file_in(state: &State) -> Option<&FileState> {
    if let State::File(file) = state { Some(file) } else { None }
}
