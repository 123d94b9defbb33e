//! The audit log: one JSON line for each call, and never any file content.
//!
//! A change is logged and synced before it is made. If it then fails, a second line says so.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;

use super::trace::Record;
use super::{Approval, Refusal, Session};
use crate::journal::{Caller, DeniedCall, Header, StoredPath, UndoOf};
use crate::policy::Source;
use crate::printable;
use crate::sandbox::{platform, real_path};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Denied,
    Failed,
}

#[derive(Debug, Serialize)]
pub(super) struct LoggedChange {
    path: String,
    #[serde(flatten)]
    action: LoggedAction,
}

/// What a change did to its path.
#[derive(Debug, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum LoggedAction {
    Write(Hashes),
    Move {
        to: String,
    },
    Copy {
        to: String,
    },
    Delete,
    /// An undo brought back what was deleted.
    Restore,
    /// This and the next two are by a command under `exec`, whose content is not known beforehand.
    Create,
    /// It opened the file to write to it, or changed its attributes.
    Modify,
    Link {
        to: String,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Hashes {
    /// `None` for a new file.
    pub hash_before: Option<String>,
    pub hash_after: String,
}

#[derive(Debug)]
pub struct AuditLog {
    /// It is guarded like a rule source.
    pub(super) source: Source,
    file: File,
    /// A full disk may have left half a line, which the next must not continue.
    is_torn: Mutex<bool>,
}

impl AuditLog {
    #[expect(clippy::disallowed_methods, reason = "the user names the log, and it is opened before any call")]
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = std::fs::OpenOptions::new().append(true).create(true).open(path)?;
        let source = Source::new(real_path(&std::path::absolute(path)?), None, false);
        Ok(Self { source, file, is_torn: Mutex::new(false) })
    }

    /// One write for the whole line, so that the lines of two servers do not mix.
    fn append(&self, line: &str) -> io::Result<()> {
        let mut is_torn = self.is_torn.lock();
        let line = format!("{}{line}\n", if *is_torn { "\n" } else { "" });
        let written = (&self.file).write(line.as_bytes())?;
        *is_torn = written < line.len();
        if *is_torn { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn sync(&self) -> io::Result<()> {
        // A pipe or a terminal has nothing to sync.
        if self.file.metadata()?.is_file() { platform::sync(&self.file) } else { Ok(()) }
    }
}

impl Refusal {
    pub fn outcome(&self) -> Outcome {
        if matches!(self, Self::Denied(_)) { Outcome::Denied } else { Outcome::Failed }
    }
}

impl Session<'_> {
    /// For `palisade history`. The denial holds whether or not it is recorded.
    pub fn note_denial(&self, message: String) {
        let _ = self.authorizer.journal.note_denial(&DeniedCall { header: self.journal_header(None), message });
    }

    pub fn is_audited(&self) -> bool {
        self.authorizer.audit.is_some()
    }

    /// Notes a change for the call's line.
    pub fn note_change(&self, path: &Path, action: LoggedAction) {
        self.trace.changes.lock().push(LoggedChange { path: self.authorizer.roots().shown(path), action });
    }

    fn caller(&self) -> Caller {
        Caller {
            tool: self.tool.into(),
            agent: self.authorizer.flags().agent.clone(),
            client: self.authorizer.client.get().cloned(),
            user: platform::user_name(),
            run: self.authorizer.journal.run_log.run.clone(),
            approved: *self.approvals.outcome.lock() == Approval::Given,
        }
    }

    /// Who makes this call, when and where, for the journal.
    pub fn journal_header(&self, undo_of: Option<UndoOf>) -> Header {
        let roots = self.authorizer.roots().iter().map(|root| StoredPath(root.path.clone()));
        Header::new(self.caller(), roots.collect(), undo_of)
    }

    /// The last step before a change. A call that was stopped, or that cannot be logged, gets no further.
    pub fn log_change(&self) -> Result<(), Refusal> {
        self.control.check().map_err(|stopped| Refusal::failed("finish", self.tool, &stopped))?;
        let logged = self.log(Outcome::Ok).and_then(|()| self.authorizer.audit.as_ref().map_or(Ok(()), AuditLog::sync));
        logged.map_err(|error| Refusal::failed("write", "the audit log", &error))
    }

    pub(super) fn log(&self, outcome: Outcome) -> io::Result<()> {
        let mut logged = self.trace.logged.lock();
        let Some(log) = self.authorizer.audit.as_ref().filter(|_| *logged != Some(outcome)) else { return Ok(()) };
        let verdict = |allowed: bool| if allowed { "allow" } else { "deny" };
        let records = self.trace.records.lock();
        let named = || records.iter().filter(|record| record.shown.is_some());
        let entry = |record: &Record| {
            json!({
                // The log may lie where the agent can read it, so a hidden path is only given as the call knew it.
                "path": if record.is_visible { Some(self.authorizer.roots().shown(&record.path)) } else { record.shown.clone() },
                "action": record.ruling.action,
                "verdict": verdict(record.ruling.decision.allowed),
                "policies": record.ruling.decision.reasons.iter().map(|reason| printable::name(&reason.id)).collect::<Vec<_>>(),
            })
        };
        let (caller, approval) = (self.caller(), *self.approvals.outcome.lock());
        let line = json!({
            "version": FORMAT_VERSION,
            "time": format!("{:.3}", jiff::Timestamp::now()),
            "run": caller.run,
            "root": self.authorizer.roots().first().map(|root| printable::name(root.dir())),
            "user": printable::name(&caller.user),
            "client": caller.client.as_ref().map(printable::name),
            "agent": printable::name(&caller.agent),
            "tool": self.tool,
            "verdict": verdict(named().all(|record| record.ruling.decision.allowed)),
            "outcome": outcome,
            "approval": (approval != Approval::Irrelevant).then_some(approval),
            "decisions": named().map(entry).collect::<Vec<_>>(),
            "changes": *self.trace.changes.lock(),
        });
        log.append(&line.to_string())?;
        *logged = Some(outcome);
        Ok(())
    }
}
