//! Says no in a sentence or two: the action, the path, the rule, and what a person would change.

use std::fmt::Display;

use super::Decision;
use crate::policy::{Action, Cause, Ignored, Key, Statement};
use crate::printable;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// Cedar said no.
    #[error("{0}")]
    Denied(String),
    /// The rules allow it, but it cannot be done.
    #[error("{0}")]
    Failed(String),
}

impl Refusal {
    pub(super) fn denied(verb: &str, shown: &str, action: Action, decision: &Decision) -> Self {
        Self::Denied(format!("Denied: cannot {verb} {shown}: {}.", decision.why_not(action)))
    }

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

    /// The reason for a denial, as the end of a sentence.
    pub fn why_not(&self, action: Action) -> String {
        match (&self.error, self.reasons.first()) {
            // Cedar's message may quote the attributes of a hidden path, so it goes only to people.
            (Some(_), failed) => {
                let policy =
                    failed.map_or_else(|| "a policy".into(), |failed| format!("the policy at {}", failed.origin));
                format!("{policy} failed to evaluate. A person can see why with `palisade explain`, and fix it")
            }
            (None, Some(statement)) => objection(statement, action),
            (None, None) => format!(
                "no flag or policy permits `{}`. A person can start the server with {}",
                action.name(),
                action.flag().unwrap_or("a --policy that does")
            ),
        }
    }
}

fn objection(statement: &Statement, action: Action) -> String {
    let origin = &statement.origin;
    match &statement.cause {
        Cause::Broken { problem, .. } => {
            format!("{origin} has a mistake: {problem}. Everything under it is denied until a person fixes that")
        }
        Cause::Pattern { key, pattern, ignored } => {
            let state = match key {
                Key::Forbidden => "forbidden",
                Key::Ignore => "ignored",
                Key::ReadOnly => "made read-only",
            };
            let by_name =
                *key == Key::Ignore && *ignored == Ignored::Refused && matches!(action, Action::Read | Action::List);
            format!(
                "it is {state} by `{}` ({origin}). A person can lift that with a `!` pattern under `{}` in AGENTS.md{}",
                printable::excerpt(pattern),
                key.name(),
                if by_name { ", or start the server with --read-ignored" } else { "" }
            )
        }
        Cause::Written { .. } => match statement.reason().map(printable::excerpt) {
            Some(reason) => match reason.trim_end_matches('.').split_once(". ") {
                Some((first, rest)) => format!("{first} ({origin}). {rest}"),
                None => format!("{} ({origin})", reason.trim_end_matches('.')),
            },
            None => format!("the policy {} forbids it. A person can change that policy", statement.summary()),
        },
    }
}

impl Statement {
    /// The rule in a few words, for tables.
    pub fn summary(&self) -> String {
        match &self.cause {
            Cause::Pattern { key, pattern, .. } => {
                format!("{} {} ({})", key.name(), printable::name(pattern), self.origin)
            }
            Cause::Broken { .. } => format!("mistake in {}", self.origin),
            Cause::Written { .. } => match self.name() {
                Some(name) => format!("{} ({})", printable::excerpt(name.trim_start_matches("palisade:")), self.origin),
                None => self.origin.clone(),
            },
        }
    }

    /// The author's `@id`, unless it is the flag that the origin already gives.
    fn name(&self) -> Option<&str> {
        self.policy().ok()?.annotation("id").filter(|name| !name.starts_with("--") && *name != self.origin)
    }
}
