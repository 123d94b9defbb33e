//! `palisade history`

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Answer, Options, Unusable, output, since};
use crate::budget::Budget;
use crate::control::Control;
use crate::fs::{History, PastChange};
use crate::journal::{Caller, ChangeId, DeniedCall, Header};
use crate::printable;
use crate::tools::{ChangeView, LIST_CHANGES, change_heading};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Show this change with its diff
    id: Option<ChangeId>,
    /// Only from this time on: 10m, 2h, 3d or 2026-05-01T14:30:00Z
    #[arg(long, value_name = "TIME", value_parser = since::parse, conflicts_with = "id")]
    since: Option<Timestamp>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let authorizer = arguments.options.inspecting_authorizer()?;
    let (authorizer, control) = (arguments.options.with_journal(authorizer), Control::unlimited());
    let session = authorizer.session(LIST_CHANGES.name, &control);
    let view = ChangeView { session: &session, only_below: None };
    let mut history = History::new(&session).map_err(|error| Unusable(format!("there is no history: {error}")))?;
    if let Some(id) = arguments.id {
        let past = history.with_id(id);
        return show_one(&view, &history, &past, arguments.json);
    }

    // Newest first. A change that cannot be read has no time, and keeps its place among the others.
    let (mut lines, mut time) = (Vec::new(), Timestamp::MAX);
    let is_wanted = |time: Timestamp| arguments.since.is_none_or(|since| time >= since);
    for past in history {
        time = past.record.as_ref().map_or(time, |change| change.header.time);
        if !is_wanted(time) {
            break;
        }
        lines.push((
            time,
            if arguments.json { change_json(&view, &past).to_string() } else { change_line(&view, &past) },
        ));
    }
    for denied in authorizer.journal.denials_in(authorizer.roots()).iter().rev().filter(|it| is_wanted(it.header.time))
    {
        lines.push((
            denied.header.time,
            if arguments.json { denial_json(denied).to_string() } else { denial_line(denied) },
        ));
    }
    lines.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
    if lines.is_empty() && !arguments.json {
        output::note("no changes");
    }
    output::raw(lines.into_iter().map(|(_, line)| line + "\n").collect::<String>().as_bytes()).map(|()| true)
}

fn show_one(view: &ChangeView<'_>, history: &History<'_>, past: &PastChange, as_json: bool) -> Answer {
    let details = match view.details(history, past, 0, Budget::of_bytes(isize::MAX as usize)) {
        Ok(details) => details,
        Err(refusal) => {
            output::error(&refusal.to_string());
            return Ok(false);
        }
    };
    let (heading, diff) = details.split_once('\n').unwrap_or_default();
    let text = if as_json {
        format!("{}\n", merged(change_json(view, past), json!({"diff": diff})))
    } else {
        let caller = past.record.as_ref().map(|change| who(&change.header.caller)).unwrap_or_default();
        printable::lines(&format!("{heading}  {caller}\n{}", diff.replace("\r\n", "\n")))
    };
    output::raw(text.as_bytes()).map(|()| true)
}

fn change_line(view: &ChangeView<'_>, past: &PastChange) -> String {
    let Ok(change) = &past.record else { return view.summary(past).unwrap_or_default() };
    let none_shown = if change.paths().next().is_some() { "only paths that the rules hide" } else { "no paths" };
    let paths = view.first_paths(change).unwrap_or_else(|| none_shown.into());
    format!("{}  {}  {paths}", change_heading(past, change), who(&change.header.caller))
}

fn denial_line(DeniedCall { header, message }: &DeniedCall) -> String {
    let (tool, caller) = (printable::excerpt(&header.caller.tool), who(&header.caller));
    format!("-  {:.0}  {tool}  {caller}  {}", header.time, printable::name(message))
}

fn who(caller: &Caller) -> String {
    let client = caller.client.as_deref().map(|client| format!(" in {}", printable::excerpt(client)));
    let approved = if caller.approved { ", approved" } else { "" };
    format!("by {}{}{approved}", printable::excerpt(&caller.agent), client.unwrap_or_default())
}

fn change_json(view: &ChangeView<'_>, past: &PastChange) -> Value {
    let change = match &past.record {
        Ok(change) => change,
        Err(error) => return json!({"id": past.id, "error": error.to_string()}),
    };
    let paths = view.paths(change).map(|path| json!({"action": path.verb, "path": path.path, "to": path.to}));
    let rest = json!({
        "undoes": change.header.undo_of.map(|of| of.id),
        "undone_by": past.undone_by,
        "not_kept": change.not_kept.as_ref().map(|(reason, _)| printable::name(reason)),
        "paths": paths.collect::<Vec<_>>(),
    });
    merged(merged(json!({"id": past.id}), header_json(&change.header)), rest)
}

fn denial_json(denied: &DeniedCall) -> Value {
    merged(header_json(&denied.header), json!({"denied": printable::name(&denied.message)}))
}

fn header_json(Header { time, caller, .. }: &Header) -> Value {
    json!({
        "time": format!("{time:.3}"),
        "tool": printable::name(&caller.tool),
        "agent": printable::name(&caller.agent),
        "client": caller.client.as_ref().map(printable::name),
        "user": printable::name(&caller.user),
        "run": printable::name(&caller.run),
        "approved": caller.approved,
    })
}

/// One object with the fields of two.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
