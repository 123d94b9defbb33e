//! Compares the rules before a plan with the rules after it, for the entries that stay where they are.

use std::path::PathBuf;
use std::sync::Arc;

use super::locate::Located;
use super::rule_changes::CHANGES_RULES;
use super::{Refusal, Session};
use crate::policy::{Action, DEPTH_LIMIT, Entry, Facts, FileKind, FolderFiles, Planned, Present, RuleFile, Rules};
use crate::sandbox::{Folder, Kind, LastLink, Location, RootId};

/// Whose rules a source belongs to.
pub(super) enum Owner {
    Folder(Arc<Folder>),
    /// Those that hold for a root from above it.
    Root(RootId),
}

impl Owner {
    /// Sorts an owner before those inside it.
    pub fn key(&self, rules: &Rules<'_>) -> (PathBuf, bool) {
        match self {
            Self::Root(id) => (rules.store.roots.by_id(*id).path.clone(), false),
            Self::Folder(folder) => (folder.path(), true),
        }
    }
}

pub(super) struct Comparison<'s> {
    session: &'s Session<'s>,
    before: &'s Rules<'s>,
    after: &'s Rules<'s>,
    /// The paths of the plan that touch a source, the one being followed first.
    culprits: Vec<&'s Located>,
    may_change_rules: bool,
    newly_hidden: usize,
}

impl<'s> Comparison<'s> {
    pub fn new(session: &'s Session<'s>, before: &'s Rules<'s>, after: &'s Rules<'s>) -> Self {
        Self { session, before, after, culprits: Vec::new(), may_change_rules: false, newly_hidden: 0 }
    }

    /// Takes the owners in the order of their keys, and gives the number of entries that become hidden.
    pub fn run(mut self, owners: impl Iterator<Item = &'s (Owner, &'s Located)> + Clone) -> Result<usize, Refusal> {
        self.culprits = owners.clone().map(|(_, culprit)| *culprit).collect();
        let mut to_walk: Vec<(usize, PathBuf)> = Vec::new();
        for (index, (owner, _)) in owners.enumerate() {
            let (path, _) = owner.key(self.before);
            // A folder that is taken away takes its rules along. One that arrives is judged with its tree.
            if self.goes_away(&path) {
                continue;
            }
            self.culprits.swap(0, index);
            let differs = self.compare_owner(owner)?;
            self.culprits.swap(0, index);
            if differs && !to_walk.last().is_some_and(|(_, outer)| path.starts_with(outer)) {
                to_walk.push((index, path));
            }
        }
        for (index, path) in to_walk {
            self.culprits.swap(0, index);
            let resolved = self.before.snapshot.resolver.resolve(&path, LastLink::Keep);
            if let Some(metadata) = resolved.found.ok().and_then(|found| found.metadata) {
                let entry = |rules: &Rules<'_>, at: &Location| rules.entry(at, metadata.file_type().into());
                self.compare_entry(&entry(self.before, &resolved.end), &entry(self.after, &resolved.end), 0)?;
            }
        }
        Ok(self.newly_hidden)
    }

    fn goes_away(&self, path: &std::path::Path) -> bool {
        matches!(self.after.overlay().and_then(|overlay| overlay.get(path)), Some(Planned::Nothing))
    }

    fn require_rule_change(&mut self, why: &str) -> Result<(), Refusal> {
        for Located { end, shown, .. } in self.culprits.iter().filter(|_| !self.may_change_rules) {
            self.session.require_rule_change(end, end, shown, why)?;
        }
        self.may_change_rules = true;
        Ok(())
    }

    /// Says whether any pattern differs.
    fn compare_owner(&mut self, owner: &Owner) -> Result<bool, Refusal> {
        let folder = match owner {
            Owner::Folder(folder) => folder,
            Owner::Root(id) => return self.compare_above(*id),
        };
        let (before, after) = (self.before.inside(folder), self.after.inside(folder));
        if let Some(run) = self.session.command_run()
            && after.mistakes().next().is_none()
            && !self.culprits.iter().all(|it| self.session.allows(&it.end, Action::ChangeRules))
            && run.note_own_rules(folder, before.agents_file(), after.agents_file())
        {
            return Ok(false);
        }
        let mut pairs = before.scopes.iter().zip(&after.scopes);
        pairs
            .try_fold(false, |differs, (before, after)| Ok(self.compare_files(&before.files, &after.files)? || differs))
    }

    fn compare_above(&mut self, root: RootId) -> Result<bool, Refusal> {
        let (before, after, mut any_differs) = (self.before.root(root), self.after.root(root), false);
        for ((directory, before), (_, after)) in before.files_above.iter().zip(&after.files_above) {
            let differs = self.compare_files(before, after)?;
            if differs && self.before.store.roots.holding(directory).is_none() {
                self.require_rule_change("its patterns cover paths that are not served")?;
            }
            any_differs |= differs;
        }
        Ok(any_differs)
    }

    /// Any change to an AGENTS.md counts, since its rules also hold for paths that do not exist. An ignore file is
    /// judged by the entries that it covers.
    fn compare_files(&mut self, before: &FolderFiles, after: &FolderFiles) -> Result<bool, Refusal> {
        // What is ignored is ordinary to another program, so it may change what that is.
        let minds_ignored = !self.session.is_other_program;
        if minds_ignored && after.has_cache_tag && !before.has_cache_tag {
            self.require_rule_change("it would let ignored files be deleted")?;
        }
        let mut differs = minds_ignored && before.repository.is_some() != after.repository.is_some();
        for kind in FileKind::OF_A_FOLDER {
            let of_kind =
                |found: &FolderFiles| found.files.iter().find(|it| it.kind == kind && it.says_anything()).cloned();
            let (was, is) = (of_kind(before), of_kind(after));
            let is_broken = |file: &Option<Arc<RuleFile>>| file.as_ref().is_some_and(|file| file.mistake.is_some());
            match (&was, &is) {
                (None, None) => continue,
                (Some(was), Some(is)) if was.means_the_same_as(is) => continue,
                _ if is_broken(&is) => self.require_rule_change("it would leave a rule file broken")?,
                _ if is_broken(&was) || kind == FileKind::Agents => self.require_rule_change(CHANGES_RULES)?,
                _ => {}
            }
            differs |= minds_ignored || kind == FileKind::Agents;
        }
        Ok(differs)
    }

    /// A folder that cannot be listed might hold anything, so no pattern that reaches into it may go.
    fn compare_unlisted(&mut self, before: &Entry, after: &Entry) -> Result<(), Refusal> {
        let inside =
            |rules: &Rules<'_>, at: &Entry| rules.enter(at, at.parent.folder.assume(&at.name), Present::empty());
        let (was, is) = (inside(self.before, before), inside(self.after, after));
        if is.scopes.iter().zip(&was.scopes).all(|(is, was)| is.scope.covers_all_of(&was.scope)) {
            return Ok(());
        }
        let folder = self.session.name_if_listed(before);
        self.require_rule_change(&format!("it might stop ignoring something in {folder}, which cannot be listed"))
    }

    fn compare_entry(&mut self, before: &Entry, after: &Entry, depth: usize) -> Result<(), Refusal> {
        if !self.may_change_rules
            && !before.has_the_facts_of(after)
            && self.session.gained_access(before, after).is_some()
        {
            self.require_rule_change("a path that exists would stop being ignored")?;
        }
        self.newly_hidden += usize::from(!before.is_hidden() && after.is_hidden() && !after.has(Facts::PASSAGE));
        // All in a hidden directory gains with it or not at all, unless a `!` reaches in or another root starts inside.
        let holds_root = || self.before.store.roots.iter().any(|root| root.path.starts_with(before.path()));
        let is_open =
            |entry: &Entry| entry.by_root.iter().any(|(_, it)| !it.is_hidden() || it.facts.contains(Facts::PASSAGE));
        if before.kind != Kind::Directory || !(is_open(before) || holds_root()) {
            return Ok(());
        }
        let Some((inside, entries)) = (depth < DEPTH_LIMIT).then(|| self.before.open(before).ok()).flatten() else {
            return self.compare_unlisted(before, after);
        };
        let stopped = |stopped| Refusal::failed("finish", self.session.tool, &stopped);
        self.session.control.advance(entries.len()).map_err(stopped)?;
        let inside_after = self.after.enter(after, inside.folder.clone(), Present::among(&entries));
        if inside_after.mistakes().count() > inside.mistakes().count() {
            self.require_rule_change("it would leave a rule file broken")?;
        }
        let loses_entries = self.after.overlay().is_some_and(|overlay| overlay.changes_names_in(&before.path()));
        for entry in entries {
            let before = inside.entry(entry.name.clone(), entry.kind);
            if !(loses_entries && self.goes_away(&before.path()) || before.has(Facts::TEMPORARY)) {
                self.compare_entry(&before, &inside_after.entry(entry.name, entry.kind), depth + 1)?;
            }
        }
        Ok(())
    }
}
