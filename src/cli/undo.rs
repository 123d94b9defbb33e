//! `palisade undo`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use jiff::Timestamp;

use super::{Answer, Options, output, since};
use crate::authz::{Approver, Authorizer, EXEC, Outcome, Refusal, Session};
use crate::control::Control;
use crate::fs::{self, FsError, History, PastChange, UndoOptions, Undone};
use crate::journal::{ChangeId, Item, RecordedChange, State};
use crate::printable;
use crate::sandbox::{expand_home, normalize, real_path_keeping_last_link};
use crate::tools::UNDO_CHANGE;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The change, from `palisade history` [default: the latest that is not undone and is no undo]
    id: Option<ChangeId>,
    /// Undo all changes from this time on: 10m, 2h, 3d or 2026-05-01T14:30:00Z
    #[arg(long, value_name = "TIME", value_parser = since::parse, conflicts_with = "id")]
    since: Option<Timestamp>,
    /// Undo only what was done at or below this path
    #[arg(long, value_name = "PATH")]
    path: Option<PathBuf>,
    /// Check and say what would be undone, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    options: Options,
}

/// The folders that a change made, and gave an AGENTS.md.
fn new_folders_with_rules(change: &RecordedChange) -> Vec<PathBuf> {
    let made = change.items.iter().filter_map(|item| match item {
        Item::Entry { path, before: State::Absent, .. } => Some(&**path),
        _ => None,
    });
    let made: BTreeSet<&Path> = made.collect();
    made.iter().filter(|folder| made.contains(&*folder.join("AGENTS.md"))).map(PathBuf::from).collect()
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let mut options = arguments.options.clone();
    options.is_undo_by_person = true;
    let (authorizer, control) = (options.toolbox(None)?.authorizer, Control::unlimited());
    let notes = if arguments.dry_run || authorizer.flags().readonly { Vec::new() } else { fs::recover(&authorizer) };
    notes.iter().for_each(|note| output::warning(note));
    // The call that crashed is most likely the one that was meant.
    if !notes.is_empty() && arguments.id.is_none() && arguments.since.is_none() {
        output::raw(b"Recovered from a crash, and undid nothing else. `palisade history` shows what stands.\n")?;
        return Ok(true);
    }
    let below = arguments.path.as_deref().map(|path| absolute(&authorizer, path));
    let options = UndoOptions { only_below: below.as_deref(), is_dry_run: arguments.dry_run };

    let mut is_other_program = false;
    let session = authorizer.session(UNDO_CHANGE.name, &control);
    if let Ok(mut history) = History::new(&session) {
        let chosen = choose(&mut history, arguments, options.only_below);
        let changes = chosen.iter().filter_map(|past| past.record.as_ref().ok());
        let runs = changes.clone().filter(|it| it.header.caller.tool == EXEC);
        is_other_program = changes.clone().any(|it| [EXEC, super::init::NAME].contains(&&*it.header.caller.tool));
        let _ = authorizer.store().folders_of_undone_command.set(runs.flat_map(new_folders_with_rules).collect());
    }
    let new_session = || {
        authorizer
            .session(UNDO_CHANGE.name, &control)
            .as_other_program(is_other_program)
            .with_approver(Approver::Assumed)
    };
    let session = new_session();
    let checked = select(&session, arguments, options.only_below).and_then(|changes| {
        // An undo checks itself, so one alone needs no check beforehand.
        if changes.len() > 1 { fs::check_in_turn(&session, &changes, options.only_below) } else { Ok(()) }
            .map(|()| changes)
    });
    let changes = match checked {
        Ok(changes) => changes,
        Err(refusal) => return Ok(fail(&session, &refusal.into(), 0)),
    };
    for (done, change) in changes.iter().enumerate() {
        if arguments.dry_run && done > 0 {
            // The rules can only judge it on the files as the undos before it leave them.
            output::raw(format!("Would then undo {}.\n", name_of(change)).as_bytes())?;
            continue;
        }
        let session = new_session();
        match fs::undo(&session, change, options) {
            Ok(undone) => output::raw(report(change, &undone, arguments.dry_run).as_bytes())?,
            Err(error) => return Ok(fail(&session, &error, done)),
        }
        session.finish(Outcome::Ok);
    }
    Ok(true)
}

/// A relative path starts at the first served directory, as in a call. A link in the last place stays.
fn absolute(authorizer: &Authorizer, path: &Path) -> PathBuf {
    let start = authorizer.roots().first().map_or(Path::new(""), |root| root.dir());
    real_path_keeping_last_link(&normalize(&start.join(expand_home(path))))
}

fn select(session: &Session<'_>, arguments: &Arguments, below: Option<&Path>) -> Result<Vec<RecordedChange>, Refusal> {
    let mut history = History::new(session).map_err(|error| Refusal::failed("undo", "a change", &error))?;
    let chosen = choose(&mut history, arguments, below);
    if chosen.is_empty() {
        return Err(Refusal::Failed("There is no change to undo. `palisade history` shows them all.".into()));
    }
    chosen.into_iter().map(|past| history.to_undo(past, below)).collect()
}

/// The changes to undo, newest first.
fn choose(history: &mut History<'_>, arguments: &Arguments, below: Option<&Path>) -> Vec<PastChange> {
    let is_wanted = |past: &PastChange| match (&past.record, below) {
        (Ok(change), Some(below)) => change.paths().any(|path| path.starts_with(below)),
        _ => true,
    };
    let mut chosen: Vec<PastChange> = match (arguments.id, arguments.since) {
        (Some(id), _) => vec![history.with_id(id)],
        (None, None) => std::iter::from_fn(|| history.latest_to_undo()).find(is_wanted).into_iter().collect(),
        (None, Some(since)) => standing_since(history, since),
    };
    chosen.retain(is_wanted);
    chosen
}

/// The changes since a time, without those that cancel each other out.
fn standing_since(history: &mut History<'_>, since: Timestamp) -> Vec<PastChange> {
    let is_recent = |past: &PastChange| !past.record.as_ref().is_ok_and(|change| change.header.time < since);
    let mut recent: Vec<PastChange> = history.take_while(is_recent).collect();
    let ids: HashSet<ChangeId> = recent.iter().map(|past| past.id).collect();
    let undoes_recent = |change: &RecordedChange| change.header.undo_of.is_some_and(|of| ids.contains(&of.id));
    recent.retain(|past| past.undone_by.is_none() && !past.record.as_ref().is_ok_and(undoes_recent));
    recent
}

fn name_of(change: &RecordedChange) -> String {
    format!("change {} ({})", change.id, printable::excerpt(&change.header.caller.tool))
}

fn report(change: &RecordedChange, undone: &Undone, is_dry_run: bool) -> String {
    let as_change = undone.applied.id.map(|id| format!(", as change {id}")).unwrap_or_default();
    let mut text = format!("{} {}{as_change}.\n", if is_dry_run { "Would undo" } else { "Undid" }, name_of(change));
    text.extend(undone.lines.is_empty().then_some("  Everything is already as it was before it.\n"));
    text.extend(undone.lines.iter().chain(&undone.applied.remarks).map(|line| format!("  {line}\n")));
    text
}

/// Says why, and gives the command's answer.
fn fail(session: &Session<'_>, error: &FsError, already_undone: usize) -> bool {
    session.finish(if matches!(error, FsError::Refused(Refusal::Denied(_))) {
        Outcome::Denied
    } else {
        Outcome::Failed
    });
    output::error(&match (error, already_undone) {
        (FsError::Partial(_), _) => error.to_string(),
        (_, 0) => format!("{error} Nothing was written."),
        (_, _) => format!("{error} The undos above stand, and the older changes are not undone."),
    });
    false
}
