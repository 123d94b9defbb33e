//! A [`Plan`] goes in, and a [`Permit`] or a [`Denial`] comes out. Nothing else makes a permit, and only Cedar's answers
//! do. Start reading at `authorize.rs`.
//!
//! The invariant: without `change_rules`, no plan leaves an entry with more access than it had, lifts a rule for a
//! path that does not exist yet, or leaves a rule file broken.

mod access;
mod approval;
mod audit;
mod authorize;
mod comparison;
mod decide;
mod denial;
mod difference;
mod explain;
mod git_directory;
mod git_history;
mod hard_links;
mod imports;
mod lifting;
mod listing;
mod locate;
mod mentions;
mod new_names;
mod other_tools;
mod permit;
mod plan;
mod request;
mod restore;
mod rule_changes;
mod system_calls;
mod trace;
mod tree;

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;

pub use self::approval::{Answer, Approval, Approver, Question};
pub use self::audit::{AuditLog, Hashes, LoggedAction, Outcome};
pub use self::decide::{Decision, Ruling};
pub use self::denial::{Denial, Refusal, Verdict};
pub use self::difference::{AccessChange, ChangedPath, Difference};
pub use self::listing::{Listing, Narrowing};
pub use self::mentions::mentioned_paths;
pub use self::other_tools::Search;
pub use self::permit::{Change, Destination, Permit, Permitted, may};
pub use self::plan::{Content, Deletion, Expects, Operation, Plan, Target};
pub use self::request::Bundle;
pub use self::system_calls::{Allowed, ChangePermit, SystemCallError};
pub use self::tree::Node;
use crate::control::{Control, Stopped};
use crate::journal::{Journal, NotKept};
use crate::policy::{Action, CommandRun, Flags, PolicyLayer, Rules, Snapshot, Store, Tracker};
use crate::sandbox::{ChangeLock, Folder, LockGuard, Roots, Stamp, Watcher};

/// `context.tool` for what a command does under `palisade exec`.
pub const EXEC: &str = "exec";
/// `context.tool` for what `palisade hook` is asked about.
pub const HOOK: &str = "hook";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tracing {
    #[default]
    Off,
    ToStderr,
}

/// All that lasts from call to call.
pub struct Authorizer {
    tracker: Tracker,
    lock: ChangeLock,
    /// The fixed policies alone, for a path that no root holds.
    outside: Arc<PolicyLayer>,
    tracing: Tracing,
    audit: Option<AuditLog>,
    pub journal: Journal,
    /// The name that the MCP client gave itself. It goes into records, and never into a decision.
    pub client: OnceLock<String>,
    surveys: Surveys,
}

/// What was found out about many files at once, and is kept for a command under `exec`.
#[derive(Default)]
struct Surveys {
    histories: git_history::Histories,
    hard_links: hard_links::ProtectedLinks,
    imports: imports::LastLoaded,
}

/// One call: its rules, and the decisions that it keeps for `--explain` and the audit log.
pub struct Session<'a> {
    pub authorizer: &'a Authorizer,
    pub control: &'a Control,
    /// `context.tool`
    tool: &'static str,
    /// The requests are not for one of Palisade's tools. Each gets the fact `OTHER_PROGRAM`.
    is_other_program: bool,
    started: SystemTime,
    snapshot: Mutex<Arc<Snapshot>>,
    trace: trace::Trace,
    approvals: approval::Approvals,
}

impl Authorizer {
    /// Without a `watcher`, each call reads the rules anew.
    pub fn new(roots: Roots, flags: Flags, watcher: Option<Watcher>) -> Self {
        let (lock, store) = (ChangeLock::new(&roots), Store::new(roots, flags));
        let outside = store.layer("".as_ref(), "".as_ref(), Vec::new());
        let (tracker, journal) = (Tracker::new(store, watcher), Journal::off(NotKept::SwitchedOff));
        Self {
            tracker,
            lock,
            outside,
            tracing: Tracing::Off,
            audit: None,
            journal,
            client: OnceLock::new(),
            surveys: Surveys::default(),
        }
    }

    pub fn recording(self, tracing: Tracing, audit: Option<AuditLog>) -> Self {
        Self { tracing, audit, ..self }
    }

    pub fn with_journal(self, journal: Journal) -> Self {
        Self { journal, ..self }
    }

    /// Keeps every plan from being applied meanwhile, for recovery after a crash.
    pub fn lock_changes(&self, control: &Control) -> Result<LockGuard<'_>, Stopped> {
        self.lock.acquire(control)
    }

    pub fn session<'a>(&'a self, tool: &'static str, control: &'a Control) -> Session<'a> {
        let (started, snapshot) = (SystemTime::now(), Mutex::new(self.tracker.current()));
        let is_other_program = tool == EXEC || tool == HOOK;
        let (trace, approvals) = Default::default();
        Session { authorizer: self, control, tool, is_other_program, started, snapshot, trace, approvals }
    }

    /// Makes the next request look again at which files are protected.
    pub fn note_rule_change(&self) {
        self.surveys.histories.forget_open_ones();
        self.surveys.hard_links.forget();
    }

    pub fn audit_log_path(&self) -> Option<&std::path::Path> {
        self.audit.as_ref().map(|log| &*log.source.path)
    }

    pub fn watcher(&self) -> Option<&Watcher> {
        self.tracker.watcher.as_deref()
    }

    pub fn store(&self) -> &Store {
        &self.tracker.store
    }

    pub fn roots(&self) -> &Roots {
        &self.store().roots
    }

    pub fn flags(&self) -> &Flags {
        &self.store().flags
    }
}

impl<'a> Session<'a> {
    /// For `init`, and for a person who takes back what it or a command did. Ignored paths are then ordinary ones.
    pub fn as_other_program(self, is_other_program: bool) -> Self {
        Self { is_other_program, ..self }
    }

    /// For a question on the side, by the same rules. It leaves no trace, and asks nobody.
    fn unrecorded(&self) -> Self {
        let (snapshot, (trace, approvals)) = (Mutex::new(self.snapshot.lock().clone()), Default::default());
        Self { snapshot, trace, approvals, ..*self }
    }

    fn command_run(&self) -> Option<&'a CommandRun> {
        self.authorizer.store().command_run.get()
    }

    pub fn rules(&self) -> Rules<'a> {
        Rules { snapshot: self.snapshot.lock().clone(), store: self.authorizer.store(), control: self.control }
    }

    fn refresh_rules(&self) -> Rules<'a> {
        *self.snapshot.lock() = self.authorizer.tracker.current();
        self.rules()
    }

    /// Whether a directory may have been moved to its place after this call read the rules above it. Another call may
    /// have added a rule for that place first, so they must then be read again.
    fn may_be_newer_than_rules(&self, folder: &Folder) -> bool {
        folder.changed.is_some_and(|changed| changed + Stamp::LOCAL_CLOCK_TICK > self.started)
    }

    /// Whether a flag or a `--policy` permit covers the action anywhere. It chooses the tools to list, and opens nothing.
    pub fn may_ever(&self, action: Action) -> bool {
        let flags = self.authorizer.flags();
        let by_policy = || {
            let files = self.rules().given_policies();
            let mut statements = files.iter().flat_map(|file| &file.statements);
            statements.any(|statement| statement.permits() && statement.may_apply(&flags.agent, action))
        };
        action.flag().is_none()
            || !flags.readonly && (flags.permitted.iter().any(|(permitted, _)| *permitted == action) || by_policy())
    }
}
