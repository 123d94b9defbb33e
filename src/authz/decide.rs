//! Asks Cedar about one action on one entry: under each root that holds it, and each layer of policies.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::locate::Located;
use super::request::{CallContext, Request};
use super::{Approval, Denial, EXEC, Refusal, Session};
use crate::policy::{Action, DirRules, Entry, Facts, PathFacts, PolicyInputs, RuleKind, Statement};
use crate::sandbox::{Kind, RootId};

const MOST_CACHED: usize = 2048;

/// Cedar's answer. Denials, `--explain`, `palisade explain` and the audit log all show this value.
#[derive(Debug, Default)]
pub struct Decision {
    pub allowed: bool,
    /// The policies that decided. A denial has none when nothing permits the action.
    pub reasons: Vec<Arc<Statement>>,
    /// Cedar skips a policy that fails, even a `forbid`, so any failure denies.
    pub error: Option<String>,
}

/// A decision, with the request that it answers.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub entry: Entry,
    pub action: Action,
    pub decision: Arc<Decision>,
    pub approval: Approval,
    /// `None` for an entry outside the roots.
    pub(super) decided_by: Option<DecidedBy>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct DecidedBy {
    pub root: RootId,
    pub layer: usize,
}

/// All that the policies of a layer can see of a request. Two requests with the same key get the same answer.
#[derive(PartialEq, Eq, Hash)]
struct DecisionKey {
    layer: u64,
    action: Action,
    is_directory: bool,
    facts: Facts,
    patterns: SmallVec<u64, 2>,
    tool: Option<&'static str>,
    approved: bool,
    path: Option<Box<PathKey>>,
}

/// What policies that read neither `name` nor `path` can tell of a path.
#[derive(PartialEq, Eq, Hash)]
struct PathKey {
    /// The deepest path that they name which is this one or a directory above it. That settles all the others.
    within: String,
    is_named: bool,
    extension: Option<String>,
}

thread_local! {
    /// Each thread has its own, so that the threads of a walk never wait for each other.
    static DECISIONS: RefCell<HashMap<DecisionKey, Arc<Decision>>> = RefCell::default();
}

impl Session<'_> {
    /// Without approval.
    #[inline]
    pub fn allows(&self, entry: &Entry, action: Action) -> bool {
        self.decide(entry, action, self.context(false), None).0.allowed
    }

    pub(super) fn context(&self, approved: bool) -> CallContext {
        CallContext { tool: self.tool, approved }
    }

    pub(super) fn ruling_without_approval(&self, entry: &Entry, action: Action) -> Ruling {
        let (decision, decided_by) = self.decide(entry, action, self.context(false), None);
        Ruling { entry: entry.clone(), action, decision, approval: Approval::Irrelevant, decided_by }
    }

    /// For a request that a plan needs, and that a person may therefore be asked about.
    pub(super) fn ruling(&self, entry: &Entry, action: Action) -> Ruling {
        let plain = self.ruling_without_approval(entry, action);
        if plain.decision.allowed || plain.decision.error.is_some() {
            return plain;
        }
        let (decision, decided_by) = self.decide(entry, action, self.context(true), None);
        match decision.allowed.then(|| self.approval_of(&plain)) {
            Some(Approval::Given) => Ruling { decision, decided_by, approval: Approval::Given, ..plain },
            Some(approval) => Ruling { approval, ..plain },
            None => plain,
        }
    }

    /// Records a ruling on a path that the call names. A denial says that the agent cannot `verb` it.
    pub(super) fn require(&self, ruling: Ruling, verb: &str, located: &Located) -> Result<(), Refusal> {
        self.record(&located.shown, &ruling, &ruling.entry);
        if ruling.decision.allowed {
            return Ok(());
        }
        // Where a link leads may be a name that the agent must not learn.
        let is_spelled = located.spellings.first().is_none_or(|first| first.path() == ruling.entry.path());
        let may_name_path = is_spelled || self.allows(&ruling.entry, Action::List);
        Err(Denial::new(format!("{verb} {}", located.shown), ruling, may_name_path).into())
    }

    /// Any denial wins. With `only_root`, the entry's other roots are left out.
    pub(super) fn decide(
        &self,
        entry: &Entry,
        action: Action,
        context: CallContext,
        only_root: Option<RootId>,
    ) -> (Arc<Decision>, Option<DecidedBy>) {
        let mut allowed = None;
        for (root, facts) in entry.by_root.iter().filter(|(root, _)| only_root.is_none_or(|only| only == *root)) {
            let (store, more_facts) = (self.authorizer.store(), self.facts_for_asker(entry, (*root, facts), action));
            for (index, layer) in entry.parent.root(*root).layers.iter().enumerate() {
                let decision = cached(&Request { store, layer, entry, facts, more_facts, action, context });
                let decided_by = Some(DecidedBy { root: *root, layer: index });
                // A layer above the root has no permit. It is only asked whether one of its forbids applies.
                if !decision.allowed && (index == 0 || !decision.reasons.is_empty() || decision.error.is_some()) {
                    return (decision, decided_by);
                }
                allowed.get_or_insert((decision, decided_by));
            }
        }
        allowed.unwrap_or_else(|| (self.decide_by_fixed_policies(entry, Facts::OUTSIDE, action, context), None))
    }

    /// The facts that only another program's request has.
    #[inline]
    pub(super) fn facts_for_asker(&self, entry: &Entry, (root, facts): (RootId, &PathFacts), action: Action) -> Facts {
        if !self.is_other_program {
            return Facts::empty();
        }
        let mut more = Facts::OTHER_PROGRAM;
        if action == Action::List {
            let is_tracked = || entry.parent.scope(root).tracks(entry.name.as_encoded_bytes());
            more.set(Facts::TRACKED, self.tool == EXEC && facts.is(RuleKind::Forbidden) && is_tracked());
        } else if facts.facts.contains(Facts::GIT) {
            more.set(Facts::SECRET_IN_HISTORY, self.has_secret_in_history(entry, root));
        }
        more
    }

    /// Whether the tool may run at all, whatever its paths.
    pub(super) fn ruling_on_tool(&self) -> Ruling {
        let entry = Arc::new(DirRules::default()).entry(".".into(), Kind::Directory);
        let decision = self.decide_by_fixed_policies(&entry, Facts::empty(), Action::List, self.context(false));
        Ruling { entry, action: Action::List, decision, approval: Approval::Irrelevant, decided_by: None }
    }

    fn decide_by_fixed_policies(
        &self,
        entry: &Entry,
        facts: Facts,
        action: Action,
        context: CallContext,
    ) -> Arc<Decision> {
        let (store, facts) = (self.authorizer.store(), &PathFacts::of(facts));
        cached(&Request {
            store,
            layer: &self.authorizer.outside,
            entry,
            facts,
            more_facts: Facts::empty(),
            action,
            context,
        })
    }
}

fn cached(request: &Request<'_>) -> Arc<Decision> {
    let Request { layer, entry, facts, more_facts, action, context, .. } = *request;
    let inputs = &request.policies().inputs;
    if inputs.name_or_path {
        return Arc::new(request.evaluate());
    }
    let key = DecisionKey {
        layer: layer.serial,
        action,
        is_directory: entry.kind == Kind::Directory,
        facts: facts.facts | more_facts,
        patterns: facts
            .matches
            .iter()
            .map(|found| &found.statement)
            .chain(&facts.mistakes)
            .map(|it| it.serial)
            .collect(),
        tool: inputs.tool.then_some(context.tool),
        approved: context.approved,
        path: inputs.tell_paths_apart().then(|| PathKey::of(&request.relative_path(), inputs).into()),
    };
    DECISIONS.with_borrow_mut(|decisions| {
        if let Some(known) = decisions.get(&key) {
            return known.clone();
        }
        if decisions.len() == MOST_CACHED {
            decisions.clear();
        }
        let decision = Arc::new(request.evaluate());
        // An error's message may name the entry.
        decisions.extend(decision.error.is_none().then(|| (key, decision.clone())));
        decision
    })
}

impl PathKey {
    fn of(path: &str, inputs: &PolicyInputs) -> Self {
        let mut upward = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
        let within = upward.find(|path| inputs.paths.contains(*path)).unwrap_or(".");
        let extension = inputs.extension.then(|| super::request::extension(path));
        Self { within: within.into(), is_named: within == path, extension }
    }
}
