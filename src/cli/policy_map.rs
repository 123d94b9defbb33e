//! `palisade policy map`: the tree with each path's access. A folder whose entries all have its access is one line.

use std::fmt::Write;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::options::require_valid_policies;
use super::{Answer, Options, output};
use crate::authz::{Ruling, Session, Verdict};
use crate::control::Control;
use crate::policy::{Action, Extent, Facts, InventoryEntry};
use crate::printable::{self, count};
use crate::sandbox::Kind;

const SHOWN: [Action; 6] = [Action::Read, Action::List, Action::Create, Action::Edit, Action::Move, Action::Delete];

#[derive(PartialEq, Eq)]
struct Access {
    allowed: Vec<Action>,
    /// Those that a person can approve.
    asked: Vec<Action>,
    rule: String,
}

struct Mapped {
    name: String,
    path: String,
    access: Access,
    /// Empty where all below have the same access.
    children: Vec<Mapped>,
    descendants: usize,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

pub(super) fn run(Arguments { json, options }: &Arguments) -> Answer {
    let (authorizer, control) = (require_valid_policies(options.inspecting_authorizer()?)?, Control::unlimited());
    let session = authorizer.session("", &control);
    let inventory = session.rules().inventory(authorizer.roots().ids(), Extent::Reachable);
    let mut rows = Vec::new();
    let trees: Vec<Mapped> =
        crate::threads::in_parallel(|| inventory.trees.iter().map(|tree| map(&session, tree, Depth::Top)).collect());
    if *json {
        let mut entries = Vec::new();
        trees.iter().for_each(|tree| add_as_json(tree, &mut entries));
        return output::raw(format!("{:#}\n", Value::from(entries)).as_bytes()).map(|()| true);
    }
    for (tree, found) in trees.iter().zip(&inventory.trees) {
        rows.push((authorizer.roots().shown(&found.entry.path()), &tree.access));
        draw(tree, "", &mut rows);
    }
    let name_width = rows.iter().map(|(name, _)| output::width(name)).max().unwrap_or(0).min(60);
    let access_width = rows.iter().map(|(_, access)| access.words().len()).max().unwrap_or(0);
    let mut out = String::new();
    for (name, access) in rows {
        let style = match access.allowed.last() {
            None => output::BAD,
            Some(action) if action.is_write() => output::GOOD,
            Some(_) => output::WARY,
        };
        let (words, rule) = (
            output::paint(style, &output::pad(&access.words(), access_width)),
            output::paint(output::FAINT, &access.rule),
        );
        let _ = writeln!(out, "{}  {words}  {rule}", output::pad(&name, name_width));
    }
    output::print(&out)?;
    Ok(true)
}

fn add_as_json(Mapped { path, access, children, descendants, .. }: &Mapped, entries: &mut Vec<Value>) {
    let entries_below = children.is_empty().then_some(descendants);
    entries.push(json!({"path": path, "allow": access.allowed, "ask": access.asked, "rule": access.rule, "entries_below": entries_below}));
    children.iter().for_each(|child| add_as_json(child, entries));
}

impl Access {
    fn words(&self) -> String {
        let asked = self.asked.iter().map(|action| format!(" {}?", action.name()));
        std::iter::once(self.allowed_in_words()).chain(asked).collect()
    }

    fn allowed_in_words(&self) -> String {
        match self.allowed.len() {
            0 => "none".into(),
            all if all == SHOWN.len() => "all".into(),
            // `list` goes without saying beside `read`.
            _ => self
                .allowed
                .iter()
                .filter(|action| **action != Action::List || self.allowed[0] != Action::Read)
                .map(|action| action.name())
                .collect::<Vec<_>>()
                .join(" "),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Top,
    Below,
}

fn map(session: &Session<'_>, found: &InventoryEntry, depth: Depth) -> Mapped {
    let target = session.target_of(&found.entry);
    let rulings = SHOWN.map(|action| session.explain(&target, action));
    let [allowed, asked] = [Verdict::Allow, Verdict::Ask].map(|verdict| {
        SHOWN
            .into_iter()
            .zip(&rulings)
            .filter(|(_, ruling)| ruling.verdict() == verdict)
            .map(|(action, _)| action)
            .collect()
    });
    let decisions = rulings.map(|Ruling { action, decision, .. }| (action, decision));
    // The rule that takes away is the one to know. Where there is none, those that permit changes.
    let objection = decisions.iter().find(|(action, decision)| {
        !decision.allowed && (!decision.reasons.is_empty() || *action == Action::ChangeRules)
    });
    // That a root stays where it is goes without saying.
    let objection = objection.filter(|(_, decision)| {
        decision.reasons.iter().all(|reason| Facts::ROOT.ids().all(|id| reason.id != id)) || decision.reasons.len() > 1
    });
    let rule = objection.map(|(action, decision)| decision.summary(*action)).unwrap_or_else(|| {
        let permitting = decisions.iter().filter(|(action, decision)| decision.allowed && action.is_write());
        let mut rules: Vec<String> = permitting.map(|(action, decision)| decision.summary(*action)).collect();
        rules.dedup();
        if rules.is_empty() { "no flag permits changes".into() } else { rules.join(", ") }
    });
    let access = Access { allowed, asked, rule };
    let mut children: Vec<Mapped> = found.children.par_iter().map(|child| map(session, child, Depth::Below)).collect();
    let descendants = children.iter().map(|child| 1 + child.descendants).sum();
    let slash = if found.entry.kind == Kind::Directory { "/" } else { "" };
    let mut name = printable::name(&found.entry.name).into_owned() + slash;
    if depth == Depth::Below
        && descendants > 0
        && children.iter().all(|child| child.children.is_empty() && child.access == access)
    {
        children.clear();
        let _ = write!(name, " ({})", count(descendants, "entry", "entries"));
    }
    Mapped { name, path: target.shown + slash, access, children, descendants }
}

fn draw<'a>(parent: &'a Mapped, indent: &str, rows: &mut Vec<(String, &'a Access)>) {
    for (index, child) in parent.children.iter().enumerate() {
        let (branch, below) =
            if index + 1 == parent.children.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
        rows.push((format!("{indent}{branch}{}", child.name), &child.access));
        draw(child, &format!("{indent}{below}"), rows);
    }
}
