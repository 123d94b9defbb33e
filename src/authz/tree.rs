//! Judges every entry of a move, a copy or a delete: where it is, and where it would be.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::children;
use super::locate::Located;
use super::rule_changes::CHANGES_RULES;
use super::{Deletion, Denial, Operation, Refusal, Session};
use crate::policy::{Action, DEPTH_LIMIT, DirRules, Entry, Facts, Present, RuleFile, Rules};
use crate::sandbox::{DirEntry, Kind, Place};

/// An entry that was judged. A change touches no other.
#[derive(Debug)]
pub struct Node {
    entry: Entry,
    /// For a directory: the rules in it, and which rule files it has.
    inside: Option<(Arc<DirRules>, Present)>,
    pub children: Vec<Node>,
}

impl Node {
    pub fn name(&self) -> &std::ffi::OsStr {
        &self.entry.name
    }

    pub fn kind(&self) -> Kind {
        self.entry.kind
    }

    pub fn place(&self) -> Place {
        self.entry.place()
    }

    pub(super) fn entry(&self) -> &Entry {
        &self.entry
    }

    /// Whether the rules hide it, as they may a cache that goes with its folder.
    pub fn is_hidden(&self) -> bool {
        self.entry.is_hidden()
    }

    /// How many entries are below it.
    pub fn descendants(&self) -> usize {
        self.children.iter().map(|child| 1 + child.descendants()).sum()
    }
}

pub(super) struct Tree {
    pub top: Node,
    /// The entries that a copy may not read or cannot carry.
    pub left_out: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TreeJob {
    Delete(Deletion),
    Move,
    Copy,
}

impl TreeJob {
    pub fn of(operation: &Operation<'_>) -> Option<Self> {
        match operation {
            Operation::Delete(deletion) => Some(Self::Delete(*deletion)),
            Operation::Move(_) | Operation::Rename { .. } => Some(Self::Move),
            Operation::Copy(_) => Some(Self::Copy),
            _ => None,
        }
    }
}

/// One pass over a tree, by the rules as they are or as they would be.
pub(super) struct TreePass<'s> {
    pub session: &'s Session<'s>,
    pub rules: &'s Rules<'s>,
    pub job: TreeJob,
    pub top: &'s Located,
}

type Opened = (Arc<DirRules>, Vec<DirEntry>);

impl Session<'_> {
    pub(super) fn judge_tree(&self, rules: &Rules<'_>, job: TreeJob, top: &Located) -> Result<Tree, Refusal> {
        let (pass, mut left_out) = (TreePass { session: self, rules, job, top }, Vec::new());
        let opened = pass.open(&top.end).transpose().map_err(|error| pass.failed(&error))?;
        let is_filled = |(inside, entries): &Opened| {
            entries.iter().any(|entry| !inside.entry(entry.name.clone(), entry.kind).has(Facts::TEMPORARY))
        };
        if job == TreeJob::Delete(Deletion::EmptyDirectory) && opened.as_ref().is_some_and(is_filled) {
            return Err(pass.failed(&"it is not empty. Pass recursive: true to delete what it holds"));
        }
        Ok(Tree { top: pass.collect(top.end.clone(), opened, 0, &mut left_out)?, left_out })
    }
}

impl TreePass<'_> {
    fn verb(&self) -> &'static str {
        match self.job {
            TreeJob::Delete(_) => "delete",
            TreeJob::Move => "move",
            TreeJob::Copy => "copy",
        }
    }

    fn failed(&self, problem: &dyn Display) -> Refusal {
        Refusal::failed(self.verb(), &self.top.shown, problem)
    }

    fn open(&self, entry: &Entry) -> Option<io::Result<Opened>> {
        (entry.kind == Kind::Directory).then(|| self.rules.open(entry))
    }

    /// Judges the entries below `entry` where they are now.
    fn collect(
        &self,
        entry: Entry,
        opened: Option<Opened>,
        depth: usize,
        left_out: &mut Vec<PathBuf>,
    ) -> Result<Node, Refusal> {
        let Some((inside, entries)) = opened else { return Ok(Node { entry, inside: None, children: Vec::new() }) };
        if depth == DEPTH_LIMIT {
            return Err(self.failed(&format!("it nests deeper than the limit of {DEPTH_LIMIT} levels")));
        }
        let (present, mut nodes) = (Present::among(&entries), Vec::with_capacity(entries.len()));
        for mut child in children(&entry, &inside, entries) {
            self.session.control.advance(1).map_err(|stopped| self.failed(&stopped))?;
            let opened = self.open(&child).transpose();
            if let Ok(Some((inside, _))) = &opened {
                child.learn_from(inside);
            }
            if self.session.command_run().is_some_and(|run| child.place().metadata().is_ok_and(|it| run.has_made(&it)))
            {
                child = child.with(Facts::MADE_BY_COMMAND);
            }
            if self.job == TreeJob::Copy && !(opened.is_ok() && self.can_copy(&child)) {
                left_out.extend((!child.has(Facts::TEMPORARY)).then(|| child.path()));
                continue;
            }
            if self.job != TreeJob::Copy {
                let action = if self.job == TreeJob::Move { Action::Move } else { Action::Delete };
                self.require(&child, &child.clone().with_its_directory(), action)?;
                self.require_unguarded(&child, &child)?;
                if let Some(why) = self.session.guard_in_git(&child) {
                    self.session.require_rule_change(&child, &child, &self.session.name_if_listed(&child), why)?;
                }
            }
            let opened = opened.map_err(|error| {
                self.failed(&format!("{} cannot be listed: {error}", self.session.name_if_listed(&child)))
            })?;
            let node = self.collect(child, opened, depth + 1, left_out)?;
            let is_empty_passage = self.job == TreeJob::Copy && node.entry.is_passage() && node.children.is_empty();
            nodes.extend((!is_empty_passage).then_some(node));
        }
        Ok(Node { entry, inside: Some((inside, present)), children: nodes })
    }

    fn can_copy(&self, entry: &Entry) -> bool {
        let allows = |action| self.session.allows(entry, action);
        entry.kind != Kind::Special
            && allows(Action::List)
            && (entry.is_passage() || allows(Action::Read))
            && (entry.kind != Kind::File || entry.place().is_readable())
    }

    /// Judges `node` as the entry `to`, and all below it likewise. These rules are those after the plan, so they hold
    /// the rule files that come along.
    pub fn judge_arrival(&self, node: &Node, to: &Entry, tops: (&Path, &Path)) -> Result<(), Refusal> {
        let (from, mut to) = (&node.entry, to.clone());
        let arrived = node.inside.as_ref().map(|(now, present)| self.rules.enter(&to, now.folder.clone(), *present));
        if let Some(((before, _), after)) = node.inside.as_ref().zip(arrived.as_ref()) {
            self.judge_carried_rules(from, &to, before, after)?;
            to.learn_from(after);
        }
        if self.job == TreeJob::Move {
            self.session.require_no_gain(from, &to, &self.top.shown)?;
        }
        let import =
            self.session.counts_imports_in(&to).then(|| self.session.import_in_transfer(from, &to, tops)).transpose();
        if let Some(why) = import.map_err(|error| self.failed(&error))?.flatten() {
            self.session.require_rule_change(&to, from, &self.session.name_if_listed(from), &why)?;
        }
        let Some(inside) = arrived else { return Ok(()) };
        for child in &node.children {
            self.session.control.advance(1).map_err(|stopped| self.failed(&stopped))?;
            let (from, to) = (&child.entry, inside.entry(child.entry.name.clone(), child.entry.kind));
            match self.job {
                TreeJob::Copy => self.require(from, &to, Action::Create)?,
                _ if from.has(Facts::MADE_BY_COMMAND) => self.require(from, &to, Action::Create)?,
                // What shows now may not be moved out of sight.
                _ if !from.is_ignored_or_on_request() && !from.has(Facts::TEMPORARY) => {
                    self.require(from, &to, Action::Move)?
                }
                _ => self.require(from, &to.clone().with_its_directory(), Action::Move)?,
            }
            self.require_unguarded(from, &to)?;
            self.judge_arrival(child, &to, tops)?;
        }
        Ok(())
    }

    /// An AGENTS.md may go along with its directory if it still says the same there, and cannot lift the rules of
    /// its new place, which would free paths that do not exist yet.
    fn judge_carried_rules(
        &self,
        from: &Entry,
        to: &Entry,
        before: &DirRules,
        after: &DirRules,
    ) -> Result<(), Refusal> {
        let is_same = match (before.agents_file(), after.agents_file()) {
            (Some(before), Some(after)) => before.means_the_same_as(after),
            (before, after) => before.is_none() && after.is_none(),
        };
        let why = if after.mistakes().next().is_some() {
            "its AGENTS.md would be broken at the destination"
        } else if (!to.is_hidden() || self.session.is_other_program)
            && after.agents_file().is_some_and(|file| lifts_rules_at(to, file))
        {
            "its AGENTS.md would lift rules at the destination"
        } else if self.job == TreeJob::Move && !is_same {
            CHANGES_RULES
        } else {
            return Ok(());
        };
        self.session.require_rule_change(to, from, &self.session.name_if_listed(from), why)
    }

    /// `judged` is `entry`, or what it would become.
    fn require(&self, entry: &Entry, judged: &Entry, action: Action) -> Result<(), Refusal> {
        if !self.session.is_recording() && self.session.allows(judged, action) {
            return Ok(());
        }
        let (ruling, name) = (self.session.ruling(judged, action), self.session.name_if_listed(entry));
        self.session.record(&name, &ruling, entry);
        if ruling.decision.allowed {
            return Ok(());
        }
        let place = if Arc::ptr_eq(&judged.parent, &entry.parent) { "" } else { " at the destination" };
        let attempt = format!("{} {}, because of {name}{place}", self.verb(), self.top.shown);
        Err(Denial::new(attempt, ruling, self.session.is_listed(entry)).into())
    }

    fn require_unguarded(&self, entry: &Entry, judged: &Entry) -> Result<(), Refusal> {
        match (judged.kind != Kind::Directory).then(|| judged.guarded_because()).flatten() {
            Some(why) => self.session.require_rule_change(judged, entry, &self.session.name_if_listed(entry), why),
            None => Ok(()),
        }
    }
}

pub(super) fn lifts_rules_at(directory: &Entry, file: &RuleFile) -> bool {
    directory.by_root.iter().any(|(root, facts)| {
        let outer = directory.parent.scope(*root);
        outer.enter(directory.name.as_encoded_bytes(), facts, &Default::default()).could_be_lifted_by(file)
    })
}
