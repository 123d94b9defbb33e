//! `list_changes` and `undo_change`.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::change_view::ChangeView;
use super::declaration::handler;
use super::reply::{NOTICE_BYTES, finished, shortened};
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::Refusal;
use crate::budget::Budget;
use crate::fs::{self, History, UndoOptions};
use crate::journal::ChangeId;
use crate::policy::Action;
use crate::sandbox::Kind;

const MOST_CHANGES: usize = 50;

pub static LIST_CHANGES: Tool = Tool {
    name: "list_changes",
    description: "List the changes made through Palisade, newest first. With id, show that change's diff.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Reads,
    reach: Reach::Open,
    needs: &[],
    handler: handler!(list_changes),
};

pub static UNDO_CHANGE: Tool = Tool {
    name: "undo_change",
    description: "Reverse one earlier call whole. Refuses if its files have changed since. An undo can be undone by its id.",
    effect: Effect::Edits,
    reach: Reach::Named,
    needs: &Action::WRITES,
    handler: handler!(undo_change),
    ..LIST_CHANGES
};

#[derive(Deserialize, JsonSchema)]
struct ListChangesArguments {
    /// Only changes at or below this path
    path: Option<PathArgument>,
    /// The change to show
    id: Option<usize>,
    /// Results to skip
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
struct UndoArguments {
    /// From list_changes. Default: the latest that is not undone and is no undo
    id: Option<usize>,
}

fn list_changes(call: &Call<'_>, arguments: ListChangesArguments) -> Result<Reply, Failure> {
    let real_path = |path: &str| {
        let target = call.session.target(path)?;
        let named = call.session.describe(target.clone())?;
        // A change through a link is recorded where the link leads.
        let followed = (named.kind() == Kind::Link).then(|| call.session.list(target).ok()).flatten();
        Ok::<_, Refusal>(followed.filter(|it| it.exists()).map_or_else(|| named.path(), |it| it.path()))
    };
    let below = arguments.path.as_deref().map(real_path).transpose()?;
    let view = ChangeView { session: call.session, only_below: below.as_deref() };
    let mut history = History::new(call.session).map_err(|error| Refusal::failed("list", "changes", &error))?;
    if let Some(id) = arguments.id {
        let past = history.with_id(id as ChangeId);
        call.session.control.check()?;
        return Ok(Reply::text(finished(view.details(&history, &past, arguments.offset, call.budget)?)));
    }
    let (room, mut out) = (call.budget.reserve(NOTICE_BYTES), String::new());
    for (shown, line) in history.filter_map(|past| view.summary(&past)).skip(arguments.offset).enumerate() {
        let line = shortened(line, room.bytes - 1) + "\n";
        if shown == MOST_CHANGES || !room.after(&out).holds(Budget::taken_by(&line)) {
            let _ = writeln!(out, "[There are older changes. Continue with offset={}.]", arguments.offset + shown);
            break;
        }
        out += &line;
    }
    call.session.control.check()?;
    Ok(Reply::text(if out.is_empty() { "No changes.".into() } else { finished(out) }))
}

fn undo_change(call: &Call<'_>, arguments: UndoArguments) -> Result<Reply, Failure> {
    let mut history = History::new(call.session).map_err(|error| Refusal::failed("undo", "a change", &error))?;
    let past = arguments.id.map(|id| history.with_id(id as ChangeId)).or_else(|| history.latest_to_undo());
    call.session.control.check()?;
    let past =
        past.ok_or_else(|| Failure::Failed("There is no change to undo. list_changes shows them all.".into()))?;
    let change = history.to_undo(past, None)?;
    let undone = fs::undo(call.session, &change, UndoOptions::default())?;
    call.take_note_of(&undone.applied);
    let as_change = undone.applied.id.map(|id| format!(", as change {id}")).unwrap_or_default();
    let heading =
        format!("Undid change {} ({}){as_change}.", change.id, crate::printable::excerpt(&change.header.caller.tool));
    if undone.lines.is_empty() {
        return Ok(Reply::text(format!("{heading} Everything was already as before it.")));
    }
    let room = call.budget.reserve(NOTICE_BYTES);
    let (mut out, mut left) = (heading + "\n", undone.lines.len());
    for line in undone.lines.iter().take(room.lines.min(MOST_CHANGES)) {
        if out.len() + line.len() >= room.bytes {
            break;
        }
        let _ = writeln!(out, "{line}");
        left -= 1;
    }
    out.extend((left > 0).then(|| format!("[{left} more. list_changes with the id shows them.]")));
    Ok(Reply::text(finished(out)))
}
