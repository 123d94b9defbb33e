//! Decides every access with Cedar, and is the only source of a [`Grant`].
//!
//! A [`Session`] is one tool call. It reads the rule files that the call meets, asks Cedar, and keeps the decisions for
//! `--explain` and the audit log.

mod audit;
mod denial;
mod engine;
mod grant;
mod guarded;
mod inventory;
mod listing;
mod locate;
mod question;
mod recall;
mod resource;
mod reuse;
mod rule_changes;
mod session;
mod trace;
mod tree;
mod view;

use std::sync::{Arc, OnceLock};

pub use audit::{AuditLog, Logged, Outcome};
pub use denial::Refusal;
pub use engine::Decision;
pub use grant::{Grant, Location, may};
pub use inventory::{Extent, Inventory, Sighting, Sourced};
pub use listing::{DEPTH_LIMIT, Listing};
pub use locate::{Located, Ruling, Writing};
pub use question::Bundle;
pub use session::Session;
pub use tree::{Node, Recursion, Removal, Transfer};

use crate::control::Control;
use crate::policy::{Action, Flags, Statement, Store};
use crate::sandbox::Roots;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tracing {
    #[default]
    Off,
    ToStderr,
}

pub struct Authorizer {
    pub roots: Roots,
    pub flags: Flags,
    tracing: Tracing,
    audit: Option<AuditLog>,
    store: Store,
    engine: engine::Engine,
    recall: recall::Recall,
    fixed: OnceLock<Vec<Arc<Statement>>>,
}

impl Authorizer {
    pub fn new(roots: Roots, flags: Flags, tracing: Tracing, audit: Option<AuditLog>) -> Self {
        let (store, engine) = (Store::new(&flags), engine::Engine::default());
        Self {
            recall: recall::Recall::new(roots.0.len()),
            roots,
            flags,
            tracing,
            audit,
            store,
            engine,
            fixed: OnceLock::new(),
        }
    }

    pub fn session<'a>(&'a self, tool: &'a str, control: &'a Control) -> Session<'a> {
        Session::new(self, tool, control)
    }

    /// The fixed policies and those of the flags. Parsed at the first decision, which keeps start-up short.
    pub fn fixed(&self) -> &[Arc<Statement>] {
        self.fixed.get_or_init(|| self.flags.statements(&self.roots))
    }
}

impl Session<'_> {
    /// Whether a flag or a `--policy` permit covers the action anywhere. It chooses the tools to list, and opens nothing.
    pub fn may_ever(&self, action: Action) -> bool {
        let flags = &self.authorizer.flags;
        let by_policy = || {
            let mut statements = self.given_policies().iter().flat_map(|file| &file.statements);
            statements.any(|statement| statement.permits() && statement.may_apply(&flags.agent, action))
        };
        action.flag().is_none()
            || !flags.readonly && (flags.permitted.iter().any(|(permitted, _)| *permitted == action) || by_policy())
    }
}
