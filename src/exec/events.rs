//! Follows what other programs change, on a thread of its own, so that the kernel can cache what the views tell it.
//!
//! No decision waits for this thread: every open is judged by the rules of its moment. It only keeps what `stat` says,
//! and the pages of files that are open already, from going stale.

use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::RwLock;

use super::run::Run;
use super::view::View;
use crate::authz::EXEC;
use crate::control::Control;
use crate::policy::{Source, is_markdown};
use crate::printable;
use crate::sandbox::{Changed, names};

/// The command's own changes cause events too. Taking them in batches saves a wake-up for each. The pause after a batch
/// doubles for as long as the next is already waiting.
const PAUSES: RangeInclusive<Duration> = Duration::from_micros(500)..=Duration::from_millis(8);
/// Without events, this often the thread looks whether a view has too many nodes.
const IDLE_TIME: Duration = Duration::from_secs(1);

/// What the rules of the directories in the views are read from, beyond the AGENTS.md in each.
#[derive(Default)]
pub(super) struct RuleSources(RwLock<HashMap<PathBuf, Source>>);

impl RuleSources {
    pub fn add(&self, sources: Vec<Source>) {
        if !sources.is_empty() {
            self.0.write().extend(sources.into_iter().map(|source| (source.path.clone(), source)));
        }
    }

    fn are_touched_by(&self, path: &Path) -> bool {
        let folded = names::fold_path(path);
        self.0.read().values().any(|source| source.is_touched_by(&folded))
            || path.iter().any(|name| name == ".palisade")
    }
}

pub(super) fn follow(run: &'static Run, views: Vec<&'static View>, command: Pid) -> io::Result<()> {
    let watcher = run.authorizer.watcher();
    watcher.inspect(|watcher| drop(watcher.take_changes()));
    note_top_sources(run);
    let follow = move || {
        let mut pause = *PAUSES.start();
        loop {
            let waiting_since = Instant::now();
            watcher.map_or_else(|| std::thread::sleep(IDLE_TIME), |watcher| watcher.wait());
            pause = if waiting_since.elapsed() < pause { (pause * 2).min(*PAUSES.end()) } else { *PAUSES.start() };
            let notifying = run.notifying.lock();
            // A session drains the kernel's queue.
            drop(run.authorizer.session(EXEC, &Control::default()));
            let changes = watcher.map_or(Some(Vec::new()), |watcher| watcher.take_changes());
            apply(run, &views, changes.as_deref());
            if let Some(view) = views.iter().find(|view| !view.has_its_root()) {
                let root = printable::name(&view.root);
                (run.reporter.tell)(&format!("{root} was moved or replaced from outside, so the command is ended."));
                let _ = kill(command, Signal::SIGKILL);
                return;
            }
            drop(notifying);
            std::thread::sleep(pause);
        }
    };
    std::thread::Builder::new().spawn(follow).map(drop)
}

/// `changes` is `None` if anything may have changed.
fn apply(run: &Run, views: &[&View], changes: Option<&[Changed]>) {
    let known = changes.unwrap_or_default();
    let has_new_rules = changes.is_none() || known.iter().any(|change| run.rule_sources.are_touched_by(&change.path));
    if has_new_rules {
        note_top_sources(run);
    }
    if has_new_rules || known.iter().any(View::is_of_rule_file) {
        run.authorizer.note_rule_change();
    }
    if known.iter().any(|change| change.has_appeared && is_markdown(change.path.as_os_str())) {
        run.note_relink();
    }
    for view in views {
        view.refresh(changes, has_new_rules);
        view.shrink();
    }
}

fn note_top_sources(run: &Run) {
    let control = Control::default();
    let rules = run.authorizer.session(EXEC, &control).rules();
    run.authorizer.roots().ids().for_each(|root| run.rule_sources.add(rules.sources_at_top(root).0));
}
