//! One tool call's dealings with Cedar.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::engine::{Prepared, Selection};
use super::guarded::Guarded;
use super::question::{Bundle, Question};
use super::resource::{Position, Resource, Side};
use super::trace::Trace;
use super::view::{View, label};
use super::{Authorizer, Decision};
use crate::control::Control;
use crate::policy::{Action, Cover, Handwritten, Key, Mark, Statement};
use crate::sandbox::{Kind, Resolver};

pub struct Session<'a> {
    pub authorizer: &'a Authorizer,
    pub control: &'a Control,
    pub(super) tool: &'a str,
    pub(super) resolver: Resolver<'a>,
    pub(super) started: std::time::SystemTime,
    /// By root.
    pub(super) views: Vec<OnceLock<Arc<View>>>,
    uncovered: Vec<Uncovered>,
    pub(super) given: OnceLock<Vec<Arc<Handwritten>>>,
    /// By the address of the directory's handle, which the position keeps alive.
    pub(super) positions: Mutex<HashMap<usize, Arc<Position>>>,
    pub(super) guarded: OnceLock<Guarded>,
    pub(super) linked_clients: OnceLock<Guarded>,
    pub(super) trace: Trace,
}

/// By action, for files and for directories: the policy sets of a root's paths that no pattern covers.
type Uncovered = [[OnceLock<Vec<Arc<Prepared>>>; 2]; Action::ALL.len()];

/// Which of the requests about one resource gave a decision: the side, and the group of policies.
pub(super) type Seat = (usize, usize);

impl<'a> Session<'a> {
    pub(super) fn new(authorizer: &'a Authorizer, tool: &'a str, control: &'a Control) -> Self {
        Self {
            authorizer,
            control,
            tool,
            resolver: Resolver::new(&authorizer.roots, authorizer.flags.links, &authorizer.recall.handles),
            started: std::time::SystemTime::now(),
            uncovered: authorizer.roots.0.iter().map(|_| Uncovered::default()).collect(),
            views: authorizer.roots.0.iter().map(|_| OnceLock::new()).collect(),
            given: OnceLock::new(),
            positions: Mutex::default(),
            guarded: OnceLock::new(),
            linked_clients: OnceLock::new(),
            trace: Trace::default(),
        }
    }

    pub(super) fn allows(&self, resource: &Resource, action: Action) -> bool {
        self.decide(resource, action, self.tool).0.allowed
    }

    /// Asks under every root and every group of policies. Any denial wins.
    pub(super) fn decide(&self, resource: &Resource, action: Action, tool: &str) -> (Cow<'_, Decision>, Seat) {
        let mut allowed = None;
        for (index, side) in resource.sides.iter().enumerate() {
            let prepared = self.prepare(resource, side, action, tool);
            for group in 0..prepared.len() {
                let decision = match &prepared {
                    Cow::Borrowed(all) => self.ask(&all[group], resource, action, tool, (index, group)),
                    Cow::Owned(all) => {
                        Cow::Owned(self.ask(&all[group], resource, action, tool, (index, group)).into_owned())
                    }
                };
                let objects =
                    !decision.allowed && (group == 0 || !decision.reasons.is_empty() || decision.error.is_some());
                if objects {
                    return (decision, (index, group));
                }
                allowed.get_or_insert(decision);
            }
        }
        let outside = || {
            let prepared = self.prepare_bare(Mark::Outside.bit(), action, tool);
            Cow::Owned(self.ask(&prepared, resource, action, tool, (0, 0)).into_owned())
        };
        (allowed.unwrap_or_else(outside), (0, 0))
    }

    fn ask<'p>(
        &self,
        prepared: &'p Prepared,
        resource: &Resource,
        action: Action,
        tool: &str,
        seat: Seat,
    ) -> Cow<'p, Decision> {
        let evaluate = || self.with_question(resource, action, tool, seat, |question| prepared.decide(question));
        prepared.reuse.constant().map_or_else(evaluate, Cow::Borrowed)
    }

    /// The request behind a decision, for the Cedar command line.
    pub(super) fn bundle_of(&self, resource: &Resource, action: Action, seat: Seat) -> Result<Bundle, String> {
        let prepared = match resource.sides.get(seat.0) {
            Some(side) => self.prepare(resource, side, action, self.tool)[seat.1].clone(),
            None => self.prepare_bare(Mark::Outside.bit(), action, self.tool),
        };
        let bundle =
            self.with_question(resource, action, self.tool, seat, |question| question.bundle(&prepared.patterns));
        bundle.map_err(|error| error.to_string())
    }

    /// Whether the tool may run at all, whatever its paths.
    pub(super) fn decide_tool(&self) -> Decision {
        let (agent, path) = (self.authorizer.flags.agent.as_str(), Path::new("."));
        let question =
            Question { agent, tool: self.tool, action: Action::List, kind: Kind::File, path, base: path, root: path };
        let prepared = self.prepare_bare(0, Action::List, self.tool);
        prepared.decide(&question).into_owned()
    }

    fn with_question<T>(
        &self,
        resource: &Resource,
        action: Action,
        tool: &str,
        seat: Seat,
        ask: impl FnOnce(&Question<'_>) -> T,
    ) -> T {
        let (base, root) = resource.sides.get(seat.0).map_or((Path::new("."), Path::new("")), |side| {
            (&self.view(side.root).groups[seat.1].base, self.authorizer.roots.0[side.root].dir())
        });
        let agent = &self.authorizer.flags.agent;
        ask(&Question { agent, tool, action, kind: resource.kind, path: &resource.path(), base, root })
    }

    fn prepare_bare(&self, marks: u8, action: Action, tool: &str) -> Arc<Prepared> {
        let (agent, fixed) = (self.authorizer.flags.agent.as_str(), self.authorizer.fixed());
        let selection =
            Selection { agent, tool, action, kind: Kind::File, marks, fixed, covering: Vec::new(), handwritten: &[] };
        self.authorizer.engine.prepare(&selection)
    }

    /// One policy set for each group of the side's root.
    fn prepare(&self, resource: &Resource, side: &Side, action: Action, tool: &str) -> Cow<'_, [Arc<Prepared>]> {
        let (view, standing) = (self.view(side.root), &side.standing);
        let select = || {
            let covering = self.covering(resource, side, action);
            let of_group = |(index, group): (usize, &super::view::Group)| {
                self.authorizer.engine.prepare(&Selection {
                    agent: &self.authorizer.flags.agent,
                    tool,
                    action,
                    kind: resource.kind,
                    marks: standing.marks,
                    fixed: if index == 0 { self.authorizer.fixed() } else { &[] },
                    covering: covering.clone(),
                    handwritten: &group.files,
                })
            };
            view.groups.iter().enumerate().map(of_group).collect()
        };
        let is_uncovered = standing.covers.is_empty() && standing.broken.is_empty();
        if is_uncovered && standing.marks == view.standing.marks & !Mark::Root.bit() && std::ptr::eq(tool, self.tool) {
            let slot = &self.uncovered[side.root][action as usize][usize::from(resource.kind == Kind::Directory)];
            return Cow::Borrowed(slot.get_or_init(select));
        }
        Cow::Owned(select())
    }

    /// The patterns that the resource is in for this action, in the order in which a denial should name them.
    fn covering<'s>(&self, resource: &Resource, side: &'s Side, action: Action) -> Vec<&'s Arc<Statement>> {
        let is_own_mistake = |broken: &Statement| {
            matches!(action, Action::Read | Action::List) && self.is_file_of(broken, side.root, resource)
        };
        let passes = matches!(action, Action::List | Action::Create);
        let mut covers: Vec<_> = side.standing.covers.iter().filter(|cover| !(passes && cover.passable)).collect();
        covers.sort_by_key(|cover| cover.key);
        let broken = side.standing.broken.iter().filter(|broken| !is_own_mistake(broken));
        let mut covering: Vec<&Arc<Statement>> = Vec::new();
        // A mistake quotes its file, which must not speak from inside a hidden directory.
        let (hiding, others) = covers.split_at(covers.partition_point(|cover| cover.key != Key::ReadOnly));
        let statements = |covers: &[&'s Cover]| covers.iter().map(|cover| &cover.statement).collect::<Vec<_>>();
        for statement in statements(hiding).into_iter().chain(broken).chain(statements(others)) {
            if !covering.iter().any(|seen| seen.serial == statement.serial) {
                covering.push(statement);
            }
        }
        covering
    }

    /// Whether a mistake is in the file `resource`, which then stays readable so that the agent can report on it.
    pub(super) fn is_file_of(&self, broken: &Statement, root: usize, resource: &Resource) -> bool {
        let label = label(&self.authorizer.roots, root, &resource.parent.path, &crate::printable::name(&resource.name));
        broken.id.trim_start_matches("--policy ").strip_suffix(":broken") == Some(&label)
    }
}
