//! Keeps a call's decisions, and writes them to stderr for `--explain`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashSet;
use parking_lot::Mutex;

use super::audit::LoggedChange;
use super::{Approval, Outcome, Ruling, Session, Tracing};
use crate::policy::{Action, Entry, Facts};
use crate::printable;
use crate::sandbox::{Folder, Kind};

#[derive(Debug)]
pub(super) struct Record {
    /// `None` for an entry that a walk left out.
    pub shown: Option<String>,
    pub path: PathBuf,
    pub ruling: Ruling,
    /// The agent may know the path.
    pub is_visible: bool,
}

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub records: Mutex<Vec<Record>>,
    /// A write is judged before it is made ready and again before it is applied, but shows once.
    recorded: Mutex<HashSet<(PathBuf, Action, bool)>>,
    pub changes: Mutex<Vec<LoggedChange>>,
    /// What the audit log has been told so far.
    pub logged: Mutex<Option<Outcome>>,
    judged: AtomicUsize,
}

impl Trace {
    pub fn count(&self, entries: usize) {
        self.judged.fetch_add(entries, Relaxed);
    }

    /// The approval that some decisions assumed was not given.
    pub fn forget_approved(&self) {
        self.records.lock().retain(|record| record.ruling.approval != Approval::Given);
    }
}

impl Session<'_> {
    pub(super) fn is_recording(&self) -> bool {
        self.authorizer.tracing != Tracing::Off || self.is_audited()
    }

    /// Whether there is anything for `--explain` or the audit log.
    pub fn has_decisions(&self) -> bool {
        self.is_recording() && !self.trace.records.lock().is_empty()
    }

    /// The ruling stands for `entry`, whose name may be hidden though the name that was judged is not.
    pub(super) fn record(&self, shown: &str, ruling: &Ruling, entry: &Entry) {
        if self.is_recording() {
            let is_visible = self.allows(&ruling.entry, Action::List) && self.allows(entry, Action::List);
            self.push(Some(shown.into()), ruling, is_visible);
        }
    }

    pub(super) fn record_hidden(&self, entry: &Entry, action: Action) {
        if self.authorizer.tracing != Tracing::Off && !entry.has(Facts::TEMPORARY) {
            self.push(None, &self.ruling_without_approval(entry, action), false);
        }
    }

    fn push(&self, shown: Option<String>, ruling: &Ruling, is_visible: bool) {
        let path = ruling.entry.path();
        if shown.is_none() || self.trace.recorded.lock().insert((path.clone(), ruling.action, ruling.decision.allowed))
        {
            self.trace.records.lock().push(Record { shown, path, ruling: ruling.clone(), is_visible });
        }
    }

    /// A ruling as `--explain` shows it.
    pub fn ruling_text(&self, ruling: &Ruling) -> String {
        let Ruling { entry, action, decision, .. } = ruling;
        let verdict = if decision.allowed { "ALLOW" } else { "DENY" };
        let kind = if entry.kind == Kind::Directory { "directory" } else { "file" };
        let mut out = format!("{verdict} {} {kind} {}\n", action.name(), self.authorizer.roots().shown(&entry.path()));
        for reason in &decision.reasons {
            let _ = writeln!(out, "  by {}", reason.origin);
            out.extend(reason.as_mistake().map(|mistake| format!("    // {mistake}\n")));
            for line in printable::lines(&reason.text()).lines() {
                let _ = writeln!(out, "    {line}");
            }
        }
        match ruling.approval {
            Approval::Irrelevant => {}
            Approval::Given => out += "  with a person's approval\n",
            Approval::Missing | Approval::Asked | Approval::Refused => out += "  unless a person approves the call\n",
        }
        if let Some(error) = &decision.error {
            let _ = writeln!(out, "  since the evaluation failed: {}", printable::name(error));
        } else if decision.reasons.is_empty() {
            let _ = writeln!(out, "  since {}", ruling.why_not(true));
        } else if let Some(changes) = ruling.how_to_lift().filter(|_| !decision.allowed) {
            let _ = writeln!(out, "  lift it by {changes}");
        }
        out
    }

    /// Ends the call: writes its trace and its audit line.
    pub fn finish(&self, outcome: Outcome) {
        // The next call will not use them, and they may be in the way of the person's own programs.
        if !self.snapshot.lock().dependencies.can_hold() {
            Folder::close_handles();
        }
        if self.authorizer.tracing == Tracing::ToStderr {
            let records = self.trace.records.lock();
            let (named, mut hidden): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.shown.is_some());
            hidden.sort_by_key(|record| &record.path);
            let mut out =
                format!("palisade: {} by agent {}\n", self.tool, printable::name(&self.authorizer.flags().agent));
            for record in named.iter().chain(&hidden) {
                out += &self.ruling_text(&record.ruling);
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
