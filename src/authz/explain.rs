//! Answers "would this be allowed?" by judging the plan of the plainest call that does it.

use std::sync::Arc;

use foldhash::HashSet;

use super::request::Request;
use super::{Approval, Approver, Bundle, Deletion, Expects, Operation, Plan, Refusal, Ruling, Session, Target};
use crate::policy::{Action, Entry, Facts, PathFacts, Statement};
use crate::sandbox::Kind;

impl Session<'_> {
    /// A create is of an empty file, or of a directory if the path ends in a separator. An edit keeps the rules in the
    /// file. A delete or a move is of all that is in it. A call that would fail for another reason counts as allowed.
    ///
    /// Nobody is asked. A denial says that approval is missing only if that would let the whole call through.
    pub fn explain(&self, target: &Target, action: Action) -> Ruling {
        if !self.approvals.is_by_nobody() {
            return self.unrecorded().explain(target, action);
        }
        let ruling = self.judge_plainest_call(target, action);
        let if_approved = || self.unrecorded().with_approver(Approver::Assumed).judge_plainest_call(target, action);
        (ruling.approval == Approval::Missing).then(if_approved).filter(|it| !it.decision.allowed).unwrap_or(ruling)
    }

    fn judge_plainest_call(&self, target: &Target, action: Action) -> Ruling {
        let empty = crate::text::Text::new(Vec::new());
        let operation = || match action {
            Action::Read => Operation::Read,
            Action::List => Operation::List,
            Action::ChangeRules => Operation::ChangeRules,
            Action::Create if target.ends_in_separator => Operation::CreateDirectory,
            Action::Create => Operation::Write { expects: Expects::Nothing, content: Some(&empty) },
            Action::Edit => Operation::Write { expects: Expects::File, content: None },
            Action::Move => Operation::Move(None),
            Action::Delete => Operation::Delete(Deletion::Anything),
        };
        match self.authorize(&Plan::to_judge([(target.clone(), operation())])) {
            Err(Refusal::Denied(denial)) => denial.ruling,
            Ok(_) | Err(Refusal::Failed(_)) => {
                self.ruling_on_located(&self.locate_for(&self.rules(), target, &operation()), action)
            }
        }
    }

    /// An entry of an inventory.
    pub fn target_of(&self, entry: &Entry) -> Target {
        let known = (entry.kind != Kind::Link).then(|| entry.clone().into());
        Target { entry: known, ..self.target_at(entry.path()) }
    }

    /// The request behind a ruling, for the Cedar command line.
    pub fn bundle(&self, Ruling { entry, action, decided_by, approval, .. }: &Ruling) -> Result<Bundle, String> {
        let outside = PathFacts::of(Facts::OUTSIDE);
        let facts = decided_by.and_then(|by| entry.under(by.root)).unwrap_or(&outside);
        let layer = decided_by.map_or(&self.authorizer.outside, |by| &entry.parent.root(by.root).layers[by.layer]);
        let more_facts =
            decided_by.map(|by| self.facts_for_asker(entry, (by.root, facts), *action)).unwrap_or_default();
        let request = Request {
            store: self.authorizer.store(),
            layer,
            entry,
            facts,
            more_facts,
            action: *action,
            context: self.context(*approval == Approval::Given),
        };
        request.bundle().map_err(|error| error.to_string())
    }

    /// Every policy that the ruling's request could meet, whether or not it was given to Cedar.
    pub fn policies_behind(&self, Ruling { entry, decided_by, .. }: &Ruling) -> Vec<Arc<Statement>> {
        let mut all: Vec<&Arc<Statement>> = self.authorizer.store().fixed().iter().collect();
        if let Some(by) = decided_by {
            all.extend(entry.parent.scope(by.root).patterns());
            all.extend(entry.under(by.root).into_iter().flat_map(PathFacts::statements));
            all.extend(entry.parent.root(by.root).layers[by.layer].files.iter().flat_map(|file| &file.statements));
        }
        let mut seen = HashSet::default();
        all.into_iter().filter(|statement| seen.insert(statement.serial)).cloned().collect()
    }
}
