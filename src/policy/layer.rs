//! The Cedar policies that are written out as text, grouped by the directory that they see paths relative to.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cedar_policy::pst::{Clause, Expr, Var};
use cedar_policy::{ActionConstraint, EntityUid, Policy, PolicySet, PrincipalConstraint};
use foldhash::HashSet;

use super::statement::next_serial;
use super::{Action, Handwritten, Statement, Store, uid};

#[derive(Debug)]
pub struct PolicyLayer {
    /// Never the same for two layers in one process.
    pub serial: u64,
    pub base: PathBuf,
    /// The served directory that it is used for.
    pub root: PathBuf,
    pub files: Vec<Arc<Handwritten>>,
    by_action: [OnceLock<ActionPolicies>; Action::ALL.len()],
}

/// The policies of a layer whose scope fits the agent and one action. Cedar would skip the others.
#[derive(Debug)]
pub struct ActionPolicies {
    pub statements: Vec<Arc<Statement>>,
    pub set: Result<PolicySet, String>,
    pub inputs: PolicyInputs,
}

/// What some policies read of a request, by Cedar's own syntax tree of them.
#[derive(Debug, Default)]
pub struct PolicyInputs {
    pub tool: bool,
    pub name_or_path: bool,
    pub extension: bool,
    /// The ids of the files and directories that they name.
    pub paths: HashSet<String>,
}

impl PolicyLayer {
    pub(super) fn new(base: PathBuf, root: PathBuf, files: Vec<Arc<Handwritten>>) -> Self {
        Self { serial: next_serial(), base, root, files, by_action: Default::default() }
    }

    /// A root's own layer has the fixed policies too. One above the root only holds forbids.
    pub fn is_own(&self) -> bool {
        self.base == self.root
    }

    pub fn policies(&self, action: Action, store: &Store) -> &ActionPolicies {
        self.by_action[action as usize].get_or_init(|| {
            let fixed = store.fixed().iter().filter(|_| self.is_own());
            let all = fixed.chain(self.files.iter().flat_map(|file| &file.statements));
            let fits = |statement: &&Arc<Statement>| statement.may_apply(&store.flags.agent, action);
            let statements: Vec<_> = all.filter(fits).cloned().collect();
            let (mut set, mut inputs) = (PolicySet::new(), PolicyInputs::default());
            statements.iter().filter_map(|statement| statement.as_written()).for_each(|policy| inputs.add(policy));
            let filled = statements.iter().try_for_each(|statement| statement.add_to(&mut set));
            ActionPolicies { set: filled.map(|()| set).map_err(|error| error.to_string()), statements, inputs }
        })
    }
}

impl Statement {
    /// False only when the policy's scope rules out this agent or action.
    pub fn may_apply(&self, agent: &str, action: Action) -> bool {
        let Some(policy) = self.as_written() else { return true };
        let covers_action = |named: &EntityUid| {
            let name = named.id().unescaped();
            name == action.name() || (name == "write" && action.is_write())
        };
        let action_fits = match policy.action_constraint() {
            ActionConstraint::Any => true,
            ActionConstraint::Eq(named) => covers_action(&named),
            ActionConstraint::In(named) => named.iter().any(covers_action),
        };
        let is_for_another = |named| named != uid::of(uid::Type::Agent, agent);
        action_fits
            && !matches!(policy.principal_constraint(), PrincipalConstraint::Eq(named) if is_for_another(named.clone()))
    }
}

impl PolicyInputs {
    fn add(&mut self, policy: &Policy) {
        let is_path = |named: &&EntityUid| matches!(named.type_name().basename(), "File" | "Directory");
        self.paths.extend(policy.entity_literals().iter().filter(is_path).map(|named| named.id().unescaped().into()));
        if !policy.has_non_scope_constraint() {
            return;
        }
        // A policy that has no syntax tree might read anything.
        let tree = policy.to_pst();
        let has = |test: &dyn Fn(&Expr) -> bool| {
            let in_clause = |(Clause::When(condition) | Clause::Unless(condition)): &Clause| {
                condition.reduce(&|part| test(part).then_some(true), &|left, right| left || right, false)
            };
            tree.as_ref().map_or(true, |tree| tree.body().clauses().iter().any(in_clause))
        };
        let reads = |name: &str| has(&|part| matches!(part, Expr::GetAttr { attr, .. } if attr == name));
        self.tool |= has(&|part| matches!(part, Expr::Var(Var::Context)));
        self.name_or_path |= reads("name") || reads("path");
        self.extension |= reads("extension");
    }

    pub fn tell_paths_apart(&self) -> bool {
        self.name_or_path || self.extension || !self.paths.is_empty()
    }
}
