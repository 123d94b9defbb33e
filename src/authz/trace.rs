//! Keeps a call's decisions, and writes them to stderr for `--explain`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::audit::Change;
use super::resource::Resource;
use super::{Decision, Outcome, Ruling, Session, Tracing};
use crate::policy::{Action, Cause, Mark};
use crate::printable;
use crate::sandbox::Kind;

#[derive(Debug)]
pub(super) struct Record {
    /// `None` for an entry that a walk left out.
    pub shown: Option<String>,
    pub path: PathBuf,
    pub kind: Kind,
    pub action: Action,
    pub decision: Decision,
    /// The agent may know the path.
    pub is_visible: bool,
}

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub records: Mutex<Vec<Record>>,
    pub changes: Mutex<Vec<Change>>,
    /// What the audit log has been told so far.
    pub logged: Mutex<Option<Outcome>>,
    judged: AtomicUsize,
}

impl Trace {
    pub fn count(&self, entries: usize) {
        self.judged.fetch_add(entries, Relaxed);
    }
}

impl Session<'_> {
    pub(super) fn is_recording(&self) -> bool {
        self.authorizer.tracing != Tracing::Off || self.is_audited()
    }

    /// `resource` was judged. It stands for `entry`, whose name may be hidden though its own is not.
    pub(super) fn record(
        &self,
        shown: &str,
        (resource, entry): (&Resource, &Resource),
        action: Action,
        decision: &Decision,
    ) {
        if self.is_recording() {
            let is_visible = self.allows(resource, Action::List) && self.allows(entry, Action::List);
            self.push(Some(shown.into()), resource, action, decision, is_visible);
        }
    }

    pub(super) fn record_hidden(&self, entry: &Resource, action: Action, decision: &Decision) {
        if self.authorizer.tracing != Tracing::Off && !entry.has(Mark::Temporary) {
            self.push(None, entry, action, decision, false);
        }
    }

    fn push(&self, shown: Option<String>, resource: &Resource, action: Action, decision: &Decision, is_visible: bool) {
        let record = Record {
            shown,
            path: resource.path(),
            kind: resource.kind,
            action,
            decision: decision.clone(),
            is_visible,
        };
        self.trace.records.lock().push(record);
    }

    /// A ruling as `--explain` shows it.
    pub fn describe(&self, ruling: &Ruling<'_>) -> String {
        self.render(&ruling.resource.path(), ruling.resource.kind, ruling.action, &ruling.decision)
    }

    fn render(&self, path: &std::path::Path, kind: Kind, action: Action, decision: &Decision) -> String {
        let verdict = if decision.allowed { "ALLOW" } else { "DENY" };
        let kind = if kind == Kind::Directory { "directory" } else { "file" };
        let mut out = format!("{verdict} {} {kind} {}\n", action.name(), self.authorizer.roots.shown(path));
        for reason in &decision.reasons {
            let _ = writeln!(out, "  by {}", reason.origin);
            if let Cause::Broken { problem, .. } = &reason.cause {
                let _ = writeln!(out, "    // {problem}");
            }
            for line in printable::lines(&reason.text()).lines() {
                let _ = writeln!(out, "    {line}");
            }
        }
        if let Some(error) = &decision.error {
            let _ = writeln!(out, "  since the evaluation failed: {}", printable::name(error));
        } else if decision.reasons.is_empty() {
            let _ = writeln!(out, "  since {}", decision.why_not(action));
        }
        out
    }

    /// Ends the call: writes its trace and its audit line.
    pub fn finish(&self, outcome: Outcome) {
        if self.authorizer.tracing == Tracing::ToStderr {
            let records = self.trace.records.lock();
            let (named, mut hidden): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.shown.is_some());
            hidden.sort_by_key(|record| &record.path);
            let mut out =
                format!("palisade: {} by agent {}\n", self.tool, printable::name(&self.authorizer.flags.agent));
            for record in named.iter().chain(&hidden) {
                out += &self.render(&record.path, record.kind, record.action, &record.decision);
            }
            if let judged @ 1.. = self.trace.judged.load(Relaxed) {
                let _ = writeln!(
                    out,
                    "walk: {} judged, {} denied",
                    printable::count(judged, "entry", "entries"),
                    hidden.len()
                );
            }
            let _ = std::io::stderr().write_all(out.as_bytes());
        }
        if let Err(error) = self.log(outcome) {
            let _ = writeln!(std::io::stderr(), "palisade: cannot write the audit log: {error}");
        }
    }
}
