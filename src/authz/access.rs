//! Compares what is allowed on one entry before a plan and after it.

use super::request::CallContext;
use super::{Denial, Refusal, Session};
use crate::policy::{Action, Entry, Facts, PolicyInputs, RuleKind};

impl Entry {
    /// The entry as it is judged when its directory is moved or deleted.
    pub(super) fn with_its_directory(mut self) -> Self {
        for (_, found) in &mut self.by_root {
            found.facts |= Facts::MOVES_ALONG;
            found.facts.set(Facts::DISPOSABLE, found.facts.contains(Facts::CACHE));
        }
        self
    }
}

impl Session<'_> {
    /// The first thing that is allowed on `after` and not on `before`, in words: for any action and any context, under all
    /// the entry's roots together, or under one of them alone as another server would see it.
    pub(super) fn gained_access(&self, before: &Entry, after: &Entry) -> Option<String> {
        let store = self.authorizer.store();
        let any_policy = |reads: fn(&PolicyInputs) -> bool| {
            let mut layers = before.layers().chain(after.layers());
            layers.any(|layer| Action::ALL.into_iter().any(|action| reads(&layer.policies(action, store).inputs)))
        };
        if before.has_the_facts_of(after) && !any_policy(PolicyInputs::tell_paths_apart) {
            return None;
        }
        let in_both = before.by_root.iter().filter_map(|(root, was)| Some((*root, was, after.under(*root)?)));
        let roots = in_both.clone().map(|(root, ..)| Some(root)).filter(|_| before.by_root.len() > 1);
        let tools = if any_policy(|inputs| inputs.tool) { &store.flags.tools[..] } else { &[self.tool] };
        let (before, after) = (&self.as_named(before.clone()), &self.as_named(after.clone()));
        let along = (before.clone().with_its_directory(), after.clone().with_its_directory());
        let alone = Action::ALL.map(|action| (action, before, after));
        let with_directory = [Action::Move, Action::Delete].map(|action| (action, &along.0, &along.1));
        for root in std::iter::once(None).chain(roots) {
            for (action, before, after) in alone.into_iter().chain(with_directory) {
                for context in
                    tools.iter().flat_map(|tool| [false, true].map(|approved| CallContext { tool, approved }))
                {
                    let (was, _) = self.decide(before, action, context, root);
                    if !was.allowed && self.decide(after, action, context, root).0.allowed {
                        return Some(format!("`{}`, which {} denies now", action.name(), was.summary(action)));
                    }
                }
            }
        }
        // A policy may keep this agent from the entry either way, but not the next one.
        let mut in_both = in_both.filter(|_| !self.is_other_program);
        in_both
            .any(|(_, was, is)| was.is(RuleKind::Ignore) && !is.is(RuleKind::Ignore))
            .then(|| "what is ignored now".into())
    }

    /// Refuses to give the entry `from` the name `to` if more is allowed there. `top` is what the call names.
    pub(super) fn require_no_gain(&self, from: &Entry, to: &Entry, top: &str) -> Result<(), Refusal> {
        let Some(gain) = self.gained_access(from, to) else { return Ok(()) };
        let (ruling, name) =
            (self.ruling(&to.clone().with(Facts::GAINS_ACCESS), Action::Move), self.name_if_listed(from));
        self.record(&name, &ruling, from);
        if ruling.decision.allowed {
            return Ok(());
        }
        Err(Denial::new(format!("move {top}, since {name} would gain {gain}"), ruling, false).into())
    }
}
