//! What the views of one command share, and what each of their requests goes through.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex, RwLock};
use rustix::io::Errno;

use super::events::RuleSources;
use super::namespace::Owners;
use super::report::Reporter;
use super::view::View;
use crate::authz::{Authorizer, EXEC, Outcome, Refusal, Session, SystemCallError};
use crate::control::Control;
use crate::fs::{CommandRecord, Recorded};
use crate::policy::CommandRun;

/// How long to wait after a `flush` for the `release` that marks the last `close`.
const RELEASE_DELAY: Duration = Duration::from_millis(50);

pub(super) type Result<T> = std::result::Result<T, SystemCallError>;

impl From<Errno> for SystemCallError {
    fn from(number: Errno) -> Self {
        io::Error::from(number).into()
    }
}

/// How a request is run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// It only asks about names and attributes, or goes on with an open file. Only a denial is logged.
    Quiet,
    Logged,
    /// Logged, and no other request runs meanwhile. It changes what paths mean, or what the rules are.
    Alone,
}

/// A judgement holds for as long as this stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RulesVersion {
    snapshot: u64,
    relinks: u64,
}

pub(super) struct Run {
    pub authorizer: &'static Authorizer,
    pub owners: Owners,
    /// The ids of the user and the group.
    pub user: (u32, u32),
    pub record: Mutex<CommandRecord<'static>>,
    pub reporter: Reporter,
    pub rule_sources: RuleSources,
    pub requests: RwLock<()>,
    /// Held while the kernel is told of changes. That may wait for a request, so it must not be under way at the end.
    pub notifying: Mutex<()>,
    relinks: AtomicU64,
    /// When each file with held content was last closed, by the address of its state.
    closing: Mutex<HashMap<usize, Instant>>,
    closed: Condvar,
}

impl Run {
    pub fn new(authorizer: &'static Authorizer, owners: Owners, tell: fn(&str)) -> Self {
        Self {
            authorizer,
            owners,
            user: (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()),
            record: Mutex::new(CommandRecord::new(&authorizer.journal)),
            reporter: Reporter::new(tell),
            rule_sources: RuleSources::default(),
            requests: RwLock::default(),
            notifying: Mutex::default(),
            relinks: AtomicU64::default(),
            closing: Mutex::default(),
            closed: Condvar::new(),
        }
    }

    /// Runs `work` by the rules of this moment, and logs and reports its outcome.
    pub fn request<T>(
        &self,
        mode: Mode,
        work: impl FnOnce(&Session<'_>) -> Result<T>,
    ) -> std::result::Result<T, fuser::Errno> {
        let _alone = (mode == Mode::Alone).then(|| self.requests.write());
        let _among_others = (mode != Mode::Alone).then(|| self.requests.read());
        let control = Control::default();
        let session = self.authorizer.session(EXEC, &control);
        let result = catch_unwind(AssertUnwindSafe(|| work(&session))).unwrap_or_else(|_| Err(Errno::IO.into()));
        match &result {
            Err(SystemCallError::Refused(refusal)) => self.refuse(&session, refusal),
            _ if mode == Mode::Quiet || !session.has_decisions() => {}
            Ok(_) => session.finish(Outcome::Ok),
            Err(SystemCallError::Io(_)) => session.finish(Outcome::Failed),
        }
        result.map_err(|error| match error {
            SystemCallError::Refused(_) => fuser::Errno::EACCES,
            SystemCallError::Io(error) => error.into(),
        })
    }

    pub fn refuse(&self, session: &Session<'_>, refusal: &Refusal) {
        session.finish(refusal.outcome());
        self.reporter.report(session, refusal);
    }

    pub fn command(&self) -> Option<&CommandRun> {
        self.authorizer.store().command_run.get()
    }

    pub fn rules_version(&self, session: &Session<'_>) -> RulesVersion {
        RulesVersion { snapshot: session.rules().snapshot.serial, relinks: self.relinks.load(SeqCst) }
    }

    /// A file has got another name, or a link or an import may now lead to one. Open files are judged again.
    pub fn note_relink(&self) {
        self.relinks.fetch_add(1, SeqCst);
    }

    /// Held content is stored at the last `close` of its file, which returns before the view hears of it.
    pub fn note_closing(&self, file: usize) {
        self.closing.lock().insert(file, Instant::now());
    }

    pub fn note_closed(&self, file: usize) {
        if self.closing.lock().remove(&file).is_some() {
            self.closed.notify_all();
        }
    }

    /// Lets a request that follows a `close` see its result.
    pub fn wait_for_closing_files(&self) {
        let mut closing = self.closing.lock();
        while let Some(&latest) = closing.values().max() {
            if self.closed.wait_until(&mut closing, latest + RELEASE_DELAY).timed_out() {
                closing.retain(|_, closed| *closed > latest);
            }
        }
    }

    /// Ends the run. No request is answered afterwards.
    pub fn finish(&self, views: &[&View]) {
        std::mem::forget(self.notifying.lock());
        std::mem::forget(self.requests.write());
        let control = Control::unlimited();
        views.iter().for_each(|view| view.finish(&control));
        let Recorded { id, not_kept } = self.record.lock().finish(&self.authorizer.session(EXEC, &control));
        match (id, not_kept) {
            (_, None) => {}
            (None, Some(reason)) => (self.reporter.tell)(&format!("This run cannot be undone: {reason}.")),
            (Some(id), Some(reason)) => (self.reporter.tell)(&format!(
                "Change {id} is the start of this run. The rest cannot be undone: {reason}."
            )),
        }
    }
}
