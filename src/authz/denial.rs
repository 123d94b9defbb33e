//! Says no in a sentence or two: the action, the path, the rule, and what a person would change.

use std::fmt::Display;

use super::{Approval, Decision, Ruling};
use crate::policy::{Action, Cause, Ignored, RuleKind, Statement};
use crate::printable;

/// Cedar said no.
#[derive(Clone, Debug, thiserror::Error)]
#[error("Denied: cannot {attempt}: {}.{}", ruling.why_not(*may_name_path), about(ruling.approval))]
pub struct Denial {
    /// What cannot be done, such as `read secrets/key`.
    attempt: String,
    pub ruling: Ruling,
    /// False where the entry that was denied is one whose name the agent must not learn.
    may_name_path: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Denied(Box<Denial>),
    /// The rules allow it, but it cannot be done.
    #[error("{0}")]
    Failed(String),
}

fn about(approval: Approval) -> &'static str {
    match approval {
        Approval::Missing => " It needs a person's approval, but nobody can be asked here.",
        Approval::Refused => " The person was asked, and did not approve it.",
        Approval::Irrelevant | Approval::Asked | Approval::Given => "",
    }
}

impl Denial {
    pub(super) fn new(attempt: String, ruling: Ruling, may_name_path: bool) -> Self {
        Self { attempt, ruling, may_name_path }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial.into())
    }
}

impl Refusal {
    pub fn failed(verb: &str, shown: &str, problem: &dyn Display) -> Self {
        Self::Failed(format!("Cannot {verb} {shown}: {problem}."))
    }
}

impl Decision {
    /// The deciding rule in a few words, for tables.
    pub fn summary(&self, action: Action) -> String {
        match (self.reasons.first(), &self.error) {
            (Some(reason), None) => reason.summary(),
            (Some(reason), Some(_)) => format!("{} failed to evaluate", reason.origin),
            (None, Some(_)) => "the evaluation failed".into(),
            (None, None) => format!("needs {}", action.flag().unwrap_or("a policy")),
        }
    }
}

/// What comes of a request, from the least access to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Deny,
    /// Denied unless a person approves.
    Ask,
    Allow,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Ask => "ask",
            Self::Allow => "allow",
        }
    }
}

impl Ruling {
    pub fn verdict(&self) -> Verdict {
        match (self.decision.allowed, self.approval) {
            (true, _) => Verdict::Allow,
            (false, Approval::Irrelevant) => Verdict::Deny,
            (false, _) => Verdict::Ask,
        }
    }

    /// A rule file's mistake or a policy's failure denied, and no rule that someone meant.
    pub fn is_by_mistake(&self) -> bool {
        let mut reasons = self.decision.reasons.iter();
        self.decision.error.is_some() || reasons.next().is_some_and(|first| first.as_mistake().is_some())
    }

    /// The reason for a denial, as the end of a sentence.
    pub fn why_not(&self, may_name_path: bool) -> String {
        let action = self.action;
        match (&self.decision.error, self.decision.reasons.first()) {
            // Cedar's message may quote the attributes of a hidden path, so it goes only to people.
            (Some(_), failed) => {
                let policy =
                    failed.map_or_else(|| "a policy".into(), |failed| format!("the policy at {}", failed.origin));
                format!("{policy} failed to evaluate. A person can see why with `palisade explain`, and fix it")
            }
            (None, Some(statement)) => objection(statement, self, may_name_path),
            (None, None) => format!(
                "no flag or policy permits `{}`. A person can start Palisade with {}",
                action.name(),
                action.flag().unwrap_or("a --policy that does")
            ),
        }
    }
}

fn objection(statement: &Statement, ruling: &Ruling, may_name_path: bool) -> String {
    let origin = &statement.origin;
    match &statement.cause {
        Cause::Mistake { mistake, .. } => {
            format!("{origin} has a mistake: {mistake}. Everything under it is denied until a person fixes that")
        }
        Cause::Pattern { kind, pattern, ignored } => {
            let state = match kind {
                RuleKind::Forbidden => "is forbidden",
                RuleKind::ReadOnRequest => "is only to be read on request",
                RuleKind::Ignore => "is ignored",
                RuleKind::ReadOnly => "is made read-only",
                RuleKind::AskBeforeChange => "is listed under ask_before_change",
            };
            let way_out = match ruling.how_to_lift() {
                Some(changes) if may_name_path => format!("A person can lift that by {changes}"),
                Some(_) => "`palisade explain` shows a person how to lift that".into(),
                None => "A person can remove that pattern".into(),
            };
            let only_ignored = ruling
                .decision
                .reasons
                .iter()
                .all(|it| matches!(it.cause, Cause::Pattern { kind: RuleKind::Ignore, .. }));
            let by_flag =
                only_ignored && *ignored == Ignored::Refused && matches!(ruling.action, Action::Read | Action::List);
            let flag = if by_flag { ". Starting the server with --read-ignored does it too" } else { "" };
            format!("it {state} by `{}` ({origin}). {way_out}{flag}", printable::excerpt(pattern))
        }
        Cause::Written(_) => {
            match statement.as_written().and_then(|policy| policy.annotation("reason")).map(printable::excerpt) {
                Some(reason) => match reason.trim_end_matches('.').split_once(". ") {
                    Some((first, rest)) => format!("{first} ({origin}). {rest}"),
                    None => format!("{} ({origin})", reason.trim_end_matches('.')),
                },
                None => format!("the policy {} forbids it. A person can change that policy", statement.summary()),
            }
        }
    }
}

impl Statement {
    /// The rule in a few words, for tables.
    pub fn summary(&self) -> String {
        match &self.cause {
            Cause::Pattern { kind, pattern, .. } => {
                format!("{} {} ({})", kind.name(), printable::name(pattern), self.origin)
            }
            Cause::Mistake { .. } => format!("mistake in {}", self.origin),
            Cause::Written(_) => match self.name() {
                Some(name) => format!("{} ({})", printable::excerpt(name.trim_start_matches("palisade:")), self.origin),
                None => self.origin.clone(),
            },
        }
    }

    /// The author's `@id`, unless it is the flag that the origin already gives.
    fn name(&self) -> Option<&str> {
        self.as_written()?.annotation("id").filter(|name| !name.starts_with("--") && *name != self.origin)
    }
}
