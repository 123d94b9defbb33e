//! Asks Cedar, with only the policies that can apply, and reuses the answers that cannot depend on the path.

use std::borrow::Cow;
use std::sync::Arc;

use cedar_policy::{AuthorizationError, Authorizer, PolicySet};
use foldhash::HashMap;
use parking_lot::RwLock;

use super::question::{Failure, Question};
use super::reuse::Reuse;
use crate::policy::{Action, Handwritten, Mark, Statement};
use crate::sandbox::Kind;

const MOST_PREPARED: usize = 2048;

/// Cedar's answer. Denials, `--explain`, `palisade explain` and the audit log all show this value.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub allowed: bool,
    /// The policies that decided. A denial has none when nothing permits the action.
    pub reasons: Vec<Arc<Statement>>,
    /// Cedar skips a policy that fails, even a `forbid`, so any failure denies.
    pub error: Option<String>,
}

/// All that selects the policies for a request.
pub(super) struct Selection<'a> {
    pub agent: &'a str,
    pub tool: &'a str,
    pub action: Action,
    pub kind: Kind,
    pub marks: u8,
    pub fixed: &'a [Arc<Statement>],
    /// The statements of the patterns that cover the path.
    pub covering: Vec<&'a Arc<Statement>>,
    pub handwritten: &'a [Arc<Handwritten>],
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CacheKey {
    tool: String,
    action: Action,
    is_directory: bool,
    marks: u8,
    serials: Vec<u64>,
}

/// A policy set, ready for the requests of one selection.
#[derive(Debug)]
pub(super) struct Prepared {
    statements: Vec<Arc<Statement>>,
    set: Result<PolicySet, String>,
    /// The ids of the `Pattern`s that the resource is in.
    pub patterns: Vec<String>,
    pub reuse: Reuse,
}

#[derive(Default)]
pub(super) struct Engine {
    prepared: RwLock<HashMap<CacheKey, Arc<Prepared>>>,
}

impl Engine {
    pub fn prepare(&self, selection: &Selection<'_>) -> Arc<Prepared> {
        let Selection { agent, tool, action, kind, marks, fixed, covering, handwritten } = selection;
        // A file is compiled whole, so its first statement stands for all of them.
        let firsts = fixed.first().into_iter().chain(handwritten.iter().filter_map(|file| file.statements.first()));
        let serials = firsts.chain(covering.iter().copied()).map(|statement| statement.serial).collect();
        let key = CacheKey {
            tool: (*tool).into(),
            action: *action,
            is_directory: *kind == Kind::Directory,
            marks: *marks,
            serials,
        };
        if let Some(prepared) = self.prepared.read().get(&key) {
            return prepared.clone();
        }
        let applies = |statement: &&Arc<Statement>| statement.may_apply(agent, *action);
        let written: Vec<_> = handwritten.iter().flat_map(|file| &file.statements).filter(applies).collect();
        let reuse = Reuse::under(&written);
        let statements: Vec<_> =
            fixed.iter().filter(applies).chain(covering.iter().copied()).chain(written).cloned().collect();
        let policies: Result<Vec<_>, _> = statements.iter().map(|statement| statement.policy().cloned()).collect();
        let set =
            policies.map_err(str::to_owned).and_then(|all| PolicySet::from_policies(all).map_err(|e| e.to_string()));
        let marked = Mark::ALL.into_iter().filter(|mark| marks & mark.bit() != 0).map(|mark| mark.id().to_owned());
        let patterns = marked.chain(covering.iter().map(|statement| statement.id.clone())).collect();
        let prepared = Arc::new(Prepared { statements, set, patterns, reuse });
        let mut cache = self.prepared.write();
        if cache.len() >= MOST_PREPARED {
            cache.clear();
        }
        cache.insert(key, prepared.clone());
        prepared
    }
}

impl Prepared {
    pub fn decide(&self, question: &Question<'_>) -> Cow<'_, Decision> {
        let failed = |error: Failure| Decision { error: Some(error.to_string()), ..Decision::default() };
        self.reuse.answer(question, || self.evaluate(question).unwrap_or_else(failed))
    }

    fn evaluate(&self, question: &Question<'_>) -> Result<Decision, Failure> {
        let (request, entities) = question.request(&self.patterns)?;
        let response = Authorizer::new().is_authorized(&request, self.set.as_ref().map_err(String::as_str)?, &entities);
        let with_ids = |ids: Vec<&cedar_policy::PolicyId>| -> Vec<Arc<Statement>> {
            let is_named =
                |statement: &&Arc<Statement>| statement.policy().is_ok_and(|policy| ids.contains(&policy.id()));
            self.statements.iter().filter(is_named).cloned().collect()
        };
        Ok(match response.diagnostics().errors().next() {
            Some(AuthorizationError::PolicyEvaluationError(error)) => Decision {
                allowed: false,
                reasons: with_ids(vec![error.policy_id()]),
                error: Some(error.inner().to_string()),
            },
            None => Decision {
                allowed: response.decision() == cedar_policy::Decision::Allow,
                reasons: with_ids(response.diagnostics().reason().collect()),
                error: None,
            },
        })
    }
}
