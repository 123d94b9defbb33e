//! The questions that only the journal raises: whether a tree may come back, and whether a past path may be shown.
//!
//! A restored entry is judged as a new one, by the rules as they would be afterwards. So an undo brings back nothing
//! that may not be created, except the caches that could be deleted along with their folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::locate::Located;
use super::tree::lifts_rules_at;
use super::{Denial, Refusal, Session};
use crate::policy::{Action, DEPTH_LIMIT, DirRules, Entry, FileKind, Present, Rules};
use crate::sandbox::{Kind, LastLink, Place};

/// One pass over a staged tree.
struct RestorePass<'s> {
    session: &'s Session<'s>,
    after: &'s Rules<'s>,
    /// The top of the tree, for messages.
    shown: &'s str,
    /// The paths that a client's instructions name after an `@`.
    imported: BTreeSet<PathBuf>,
}

impl Session<'_> {
    pub(super) fn judge_restored(
        &self,
        after: &Rules<'_>,
        top: &Located,
        staged: &Place,
        kind: Kind,
    ) -> Result<(), Refusal> {
        let to = after.inside(&top.end.parent.folder).entry(top.end.name.clone(), kind);
        let imported = self.imported_paths().map_err(|error| Refusal::failed("check", &top.shown, &error))?;
        RestorePass { session: self, after, shown: &top.shown, imported }.judge(staged, to, 0)
    }

    /// Refuses `attempt` unless a path from the journal may be read now, whether or not it exists. The agent did not
    /// name the path, so the denial does not name it either.
    pub fn require_readable(&self, path: &Path, kind: Kind, attempt: &str) -> Result<(), Refusal> {
        match self.unreadable(path, kind) {
            None => Ok(()),
            Some((entry, action)) => {
                let ruling = self.ruling_without_approval(&entry, action);
                self.record("a hidden entry", &ruling, &entry);
                Err(Denial::new(format!("{attempt}, because of a path that may not be read now"), ruling, false).into())
            }
        }
    }

    /// The same question, without a denial.
    pub fn is_readable(&self, path: &Path, kind: Kind) -> bool {
        self.unreadable(path, kind).is_none()
    }

    /// The entry and the action that Cedar denies, if any. The path is judged as a walk would meet it, and both as
    /// the `kind` that it was and as what is there now.
    fn unreadable(&self, path: &Path, kind: Kind) -> Option<(Entry, Action)> {
        let located = self.locate(&self.rules(), &self.target_at(path.into()), LastLink::Keep, kind);
        let as_walked = |entry: &Entry, kind| entry.parent.entry(entry.name.clone(), kind);
        let as_it_was = located.spellings.iter().chain([&located.end]).map(|entry| as_walked(entry, kind));
        as_it_was.chain([located.end.clone()]).find_map(|entry| {
            // A hidden directory on the way to a lifted entry shows, but cannot be read.
            let needed = if entry.is_passage() { &[Action::List][..] } else { &[Action::List, Action::Read] };
            let denied = needed.iter().find(|action| !self.allows(&entry, **action))?;
            Some((entry, *denied))
        })
    }
}

impl RestorePass<'_> {
    /// Judges what is `staged` as the entry `to`, and all below it likewise.
    fn judge(&self, staged: &Place, mut to: Entry, depth: usize) -> Result<(), Refusal> {
        let failed = |problem: &dyn std::fmt::Display| Refusal::failed("restore", self.shown, problem);
        if to.kind != Kind::Directory {
            self.require_create(&to, depth)?;
            let import = self.session.import_in_restore(staged, &to, self.imported.contains(&to.path()));
            let import = import.map_err(|error| failed(&error))?;
            let why = to.guarded_because().or(import.as_deref());
            return why.map_or(Ok(()), |why| self.require_rule_change(&to, why));
        }
        if depth > DEPTH_LIMIT {
            return Err(failed(&format!("it nests deeper than the limit of {DEPTH_LIMIT} levels")));
        }
        let (folder, entries) = staged.list_temporary().map_err(|error| failed(&error))?;
        self.session.control.advance(entries.len()).map_err(|stopped| failed(&stopped))?;
        let inside = self.after.enter(&to, folder.clone(), Present::among(&entries));
        self.judge_rule_files(&to, &inside)?;
        to.learn_from(&inside);
        self.require_create(&to, depth)?;
        entries.into_iter().try_for_each(|entry| {
            self.judge(&Place::new(&folder, &entry.name), inside.entry(entry.name, entry.kind), depth + 1)
        })
    }

    /// A `!` or an `inherit: false` that comes back would lift today's rules for all that is made there later.
    fn judge_rule_files(&self, directory: &Entry, inside: &DirRules) -> Result<(), Refusal> {
        let lifts = inside.own_files().any(|file| file.kind == FileKind::Agents && lifts_rules_at(directory, file));
        if inside.mistakes().next().is_some() {
            self.require_rule_change(directory, "it would bring back a broken rule file")
        } else if lifts && !directory.is_hidden() {
            self.require_rule_change(directory, "its AGENTS.md would lift rules")
        } else {
            Ok(())
        }
    }

    fn require_create(&self, entry: &Entry, depth: usize) -> Result<(), Refusal> {
        let judged = if depth == 0 { entry.clone() } else { entry.clone().with_its_directory() };
        if !self.session.is_recording() && self.session.allows(&judged, Action::Create) {
            return Ok(());
        }
        let (ruling, name) = (self.session.ruling(&judged, Action::Create), self.session.name_if_listed(entry));
        self.session.record(&name, &ruling, entry);
        if ruling.decision.allowed {
            return Ok(());
        }
        let is_listed = self.session.is_listed(entry);
        Err(Denial::new(format!("restore {}, because of {name}", self.shown), ruling, is_listed).into())
    }

    fn require_rule_change(&self, entry: &Entry, why: &str) -> Result<(), Refusal> {
        self.session.require_rule_change(entry, entry, &self.session.name_if_listed(entry), why)
    }
}
