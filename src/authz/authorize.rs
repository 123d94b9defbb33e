//! The one function that judges a plan. Every tool, `explain`, the policy commands and the audit log go through it.

use std::sync::Arc;

use super::locate::Located;
use super::new_names::check_new_names;
use super::tree::{Tree, TreeJob};
use super::{Deletion, Denial, Expects, Operation, Permit, Plan, Refusal, Session, Target};
use crate::control::PeriodicCheck;
use crate::policy::{Action, Facts, LinkedFolder, Rules};
use crate::printable;
use crate::sandbox::{Kind, LastLink, LockGuard};

const ENDS_IN_SEPARATOR: &str = "the new path ends in `/`. Give the whole path, with the file's name";

/// An operation with its paths resolved.
pub(super) struct ResolvedOperation<'p> {
    pub operation: &'p Operation<'p>,
    pub target: Located,
    /// Of a move or a copy.
    pub destination: Option<Located>,
    /// Of a move, a copy or a delete.
    pub tree: Option<Tree>,
}

/// A plan that Cedar has allowed.
pub(super) struct Judged<'a, 'p> {
    pub steps: Vec<ResolvedOperation<'p>>,
    pub lock: Option<LockGuard<'a>>,
    pub linked_folders: Arc<[LinkedFolder]>,
    pub newly_hidden: usize,
}

impl<'a> Session<'a> {
    pub fn authorize(&self, plan: &Plan<'_>) -> Result<Permit<'a>, Refusal> {
        self.judge(plan).map(Permit::new)
    }

    /// The rules speak first, so only a path that they allow can be told to be missing or in the way.
    ///
    /// A plan that is to be applied is judged under the change lock, by the rules of that moment. Its permit keeps the
    /// lock, so no other plan is judged until this one is applied or dropped.
    pub(super) fn judge<'p>(&self, plan: &'p Plan<'p>) -> Result<Judged<'a, 'p>, Refusal> {
        let lock = plan.is_to_apply.then(|| self.authorizer.lock.acquire(self.control)).transpose();
        let lock = lock.map_err(|stopped| Refusal::failed("finish", self.tool, &stopped))?;
        let rules = if lock.is_some() { self.refresh_rules() } else { self.rules() };

        // 1. Each path that the plan names needs its own action.
        let mut check = PeriodicCheck::new(self.control);
        let named = plan.operations.iter().map(|(target, operation)| {
            check.step().map_err(|stopped| Refusal::failed("finish", self.tool, &stopped))?;
            self.judge_named(&rules, target, operation)
        });
        let mut steps = named.collect::<Result<Vec<ResolvedOperation<'_>>, _>>()?;

        // 2. Policies, client configuration and git directories need `change_rules` as well, whatever the change.
        let linked_folders = if plan.is_first_look { Arc::default() } else { self.linked_folders_for(&rules, &steps)? };
        self.judge_guarded_paths(&rules, &steps, &linked_folders)?;

        // 3. The plan must make sense: a file to edit exists, a destination does not.
        if !plan.skips_existence_checks {
            steps.iter().try_for_each(check_possible)?;
        }

        // 4. Each entry inside a directory that is moved, copied or deleted needs the action too.
        for step in &mut steps {
            step.tree =
                TreeJob::of(step.operation).map(|job| self.judge_tree(&rules, job, &step.target)).transpose()?;
        }

        // 5. The rules as they would be afterwards must allow each new entry, and no more than before anywhere.
        let newly_hidden = self.judge_result(&rules, &steps, &linked_folders)?;

        Ok(Judged { steps, lock, linked_folders, newly_hidden })
    }

    fn judge_named<'p>(
        &self,
        rules: &Rules<'_>,
        target: &Target,
        operation: &'p Operation<'p>,
    ) -> Result<ResolvedOperation<'p>, Refusal> {
        let mut located = self.locate_for(rules, target, operation);
        if located.end.parent.folder.ancestors().any(|folder| self.may_be_newer_than_rules(folder)) {
            located = self.locate_for(&self.refresh_rules(), target, operation);
        }
        let require = |action: Action| self.require(self.ruling_on_located(&located, action), action.name(), &located);
        let mut destination = None;
        match operation {
            Operation::Read => require(Action::Read)?,
            Operation::List | Operation::Describe => require(Action::List)?,
            Operation::ChangeRules => require(Action::ChangeRules)?,
            Operation::CreateDirectory | Operation::Write { expects: Expects::Nothing, .. } => require(Action::Create)?,
            Operation::Write { expects: Expects::File, .. } => require(Action::Edit)?,
            Operation::Write { expects: Expects::FileToEdit, .. } => {
                require(Action::Edit).and_then(|()| require(Action::Read))?
            }
            Operation::Write { expects: Expects::Either, .. } | Operation::WriteUnseen => {
                self.require_create_or_edit(&located)?
            }
            Operation::Restore { .. } | Operation::CreateLink(_) | Operation::CreateSpecial => require(Action::Create)?,
            Operation::Modify => require(Action::Edit)?,
            Operation::Delete(_) | Operation::Unlink => require(Action::Delete)?,
            Operation::Rename { to, is_exchange } => {
                require(Action::Move)?;
                destination = Some(self.judge_new_name(rules, to, &located, *is_exchange)?);
            }
            Operation::HardLink(to) => {
                require(Action::Read).and_then(|()| require(Action::Edit))?;
                let link = self.locate(rules, to, LastLink::Keep, located.end.kind);
                self.require(self.ruling_on_located(&link, Action::Create), "create", &link)?;
                self.require_no_gain(&located.end, &link.end, &located.shown)?;
                destination = Some(link);
            }
            Operation::RemoveParentOfMove => {
                let parent = located.end.clone().with(Facts::PARENT_FOR_MOVE);
                self.require(self.ruling(&parent, Action::Delete), "delete", &located)?
            }
            Operation::Move(to) => {
                require(Action::Move)?;
                destination =
                    to.as_ref().map(|to| self.judge_destination(rules, to, &located, Action::Move)).transpose()?;
            }
            Operation::Copy(to) => {
                // A directory that shows only for its lifted entries cannot be read, but they can.
                require(if located.end.is_passage() { Action::List } else { Action::Read })?;
                destination = Some(self.judge_destination(rules, to, &located, Action::Create)?);
            }
        }
        Ok(ResolvedOperation { operation, target: located, destination, tree: None })
    }

    fn require_create_or_edit(&self, file: &Located) -> Result<(), Refusal> {
        let mut ruling = self.ruling_on_located(file, if file.exists { Action::Edit } else { Action::Create });
        // Which of the two was needed would tell whether a hidden path exists.
        if !ruling.decision.allowed
            && file.exists
            && !self.unrecorded().ruling_on_located(file, Action::List).decision.allowed
        {
            ruling = Some(self.ruling_on_located(file, Action::Create))
                .filter(|create| !create.decision.allowed)
                .unwrap_or(ruling);
        }
        self.require(ruling, "write", file)
    }

    fn judge_destination(
        &self,
        rules: &Rules<'_>,
        to: &Target,
        from: &Located,
        action: Action,
    ) -> Result<Located, Refusal> {
        let destination = self.locate(rules, to, LastLink::Keep, from.end.kind);
        let verb = if action == Action::Move { "move to" } else { "copy to" };
        self.require(self.ruling_on_located(&destination, action), verb, &destination)?;
        for parent in destination.missing_parents.iter().filter(|_| action == Action::Move) {
            let parent = parent.clone().with(Facts::PARENT_FOR_MOVE);
            self.require(self.ruling(&parent, Action::Create), verb, &destination)?;
        }
        Ok(destination)
    }

    /// What a command has made itself is new, so giving it a name creates or edits that path, and moves nothing.
    fn judge_new_name(
        &self,
        rules: &Rules<'_>,
        to: &Target,
        from: &Located,
        is_exchange: bool,
    ) -> Result<Located, Refusal> {
        let destination = self.locate(rules, to, LastLink::Keep, from.end.kind);
        let arrival = match from.end.has(Facts::MADE_BY_COMMAND) {
            true => (!destination.exists).then_some(Action::Create),
            false => Some(Action::Move),
        };
        let replacement = if destination.end.kind == Kind::Directory { Action::Delete } else { Action::Edit };
        for action in arrival.into_iter().chain((destination.exists && !is_exchange).then_some(replacement)) {
            self.require(self.ruling_on_located(&destination, action), "move to", &destination)?;
        }
        Ok(destination)
    }

    /// Refuses a tool that is switched off, before its arguments are looked at.
    pub fn admit(&self) -> Result<(), Refusal> {
        if self.authorizer.flags().switched_off.is_empty() {
            return Ok(());
        }
        let ruling = self.ruling_on_tool();
        if ruling.decision.allowed {
            return Ok(());
        }
        self.record(self.tool, &ruling, &ruling.entry);
        Err(Denial::new(format!("use {}", self.tool), ruling, false).into())
    }
}

fn check_possible(
    ResolvedOperation { operation, target, destination, .. }: &ResolvedOperation<'_>,
) -> Result<(), Refusal> {
    let verb = match operation {
        Operation::Read => "read",
        Operation::List | Operation::Describe | Operation::ChangeRules => "list",
        Operation::Write { .. } | Operation::WriteUnseen | Operation::CreateDirectory | Operation::Modify => "write",
        Operation::CreateLink(_) | Operation::CreateSpecial | Operation::HardLink(_) => "create",
        Operation::Restore { .. } => "restore",
        Operation::Delete(_) | Operation::RemoveParentOfMove | Operation::Unlink => "delete",
        Operation::Move(_) | Operation::Rename { .. } => "move",
        Operation::Copy(_) => "copy",
    };
    let only_reads = matches!(operation, Operation::Read | Operation::List | Operation::Describe | Operation::Copy(_));
    check_reachable(target, verb, only_reads)?;
    destination.iter().try_for_each(|to| check_reachable(to, &format!("{verb} to"), false))?;
    match (operation, destination) {
        (Operation::Write { expects: Expects::Nothing | Expects::Either, .. } | Operation::CreateDirectory, _) => {
            check_new_names(target, None, verb)?
        }
        (_, Some(to)) => check_new_names(to, Some(&target.end.name), &format!("{verb} to"))?,
        _ => {}
    }
    let problem = match (operation, target.exists.then_some(target.end.kind), destination) {
        (Operation::Write { expects: Expects::Nothing | Expects::Either, .. }, None, _) if target.ends_in_separator => {
            ENDS_IN_SEPARATOR
        }
        (Operation::Write { expects: Expects::File | Expects::FileToEdit, .. }, None, _) => {
            "it does not exist. write_file creates a file"
        }
        (Operation::Write { .. }, Some(Kind::Directory), _) => "it is a directory",
        (Operation::Write { .. }, Some(Kind::Special), _) => "it is not a regular file",
        (Operation::Write { expects: Expects::Nothing, .. }, Some(_), _) => {
            "it already exists. write_file replaces a file"
        }
        (Operation::RemoveParentOfMove, found, _) if found != Some(Kind::Directory) => "it is no longer a directory",
        (Operation::CreateDirectory, Some(kind), _) if kind != Kind::Directory => "a file has that name",
        (Operation::Delete(_) | Operation::Move(_) | Operation::Copy(_), None, _) => "it does not exist",
        (Operation::Delete(Deletion::File), Some(Kind::Directory), _) => "it is a directory. Use delete_directory",
        (Operation::Delete(Deletion::EmptyDirectory | Deletion::Tree), Some(kind), _) if kind != Kind::Directory => {
            "it is not a directory. Use delete_file"
        }
        (_, _, Some(to)) if to.exists => {
            &format!("{} already exists, and nothing is overwritten. Give the whole new path", to.shown)
        }
        (_, Some(kind), Some(to)) if to.ends_in_separator && kind != Kind::Directory => ENDS_IN_SEPARATOR,
        (_, _, Some(to)) if to.end.path().starts_with(target.end.path()) => "the destination is inside it",
        _ => return Ok(()),
    };
    Err(Refusal::failed(verb, &target.shown, &problem))
}

/// A change must name its target exactly. A read may reach it by a name that looks the same.
fn check_reachable(located: &Located, verb: &str, only_reads: bool) -> Result<(), Refusal> {
    match &located.found {
        Err(obstacle) => Err(Refusal::failed(verb, &located.shown, obstacle)),
        Ok(found) if found.is_respelled && !only_reads => {
            let stored = located.end.path().to_string_lossy().into_owned();
            let (shown, escaped) = (printable::name(&stored), stored.escape_default());
            let problem = format!("its name is stored in another Unicode form, as {shown} ({escaped}). Use that");
            Err(Refusal::failed(verb, &located.shown, &problem))
        }
        Ok(_) => Ok(()),
    }
}
