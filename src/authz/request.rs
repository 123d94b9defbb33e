//! One request to Cedar, with its policies and entities.

use std::path::Path;
use std::sync::Arc;

use cedar_policy::{AuthorizationError, Context, Entities, Entity, EntityUid, PolicyId, RestrictedExpression};
use serde_json::{Value, json};

use super::Decision;
use crate::policy::uid::{self, Type};
use crate::policy::{Action, ActionPolicies, Entry, Facts, PathFacts, PolicyLayer, Statement, Store};
use crate::sandbox::{Kind, with_slashes};

type CedarError = Box<dyn std::error::Error>;

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub store: &'a Store,
    pub layer: &'a PolicyLayer,
    pub entry: &'a Entry,
    pub facts: &'a PathFacts,
    /// Those that depend on who asks.
    pub more_facts: Facts,
    pub action: Action,
    pub context: CallContext,
}

/// Cedar's `context`.
#[derive(Clone, Copy)]
pub(super) struct CallContext {
    pub tool: &'static str,
    pub approved: bool,
}

/// A request as the Cedar command line takes it.
#[derive(Debug)]
pub struct Bundle {
    pub request: Value,
    pub entities: Value,
}

pub(super) fn extension(path: &str) -> String {
    Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Request<'_> {
    pub fn policies(&self) -> &ActionPolicies {
        self.layer.policies(self.action, self.store)
    }

    pub fn evaluate(&self) -> Decision {
        self.ask_cedar().unwrap_or_else(|error| Decision { error: Some(error.to_string()), ..Decision::default() })
    }

    /// Of the patterns, Cedar gets only those that cover the path. The others cannot apply.
    fn ask_cedar(&self) -> Result<Decision, CedarError> {
        let (policies, covering) = (self.policies(), self.facts.statements());
        let mut set = std::borrow::Cow::Borrowed(policies.set.as_ref().map_err(String::as_str)?);
        covering.iter().try_for_each(|statement| statement.add_to(set.to_mut()))?;
        // A policy can ask only about the directories that it names, and a deep path has very many.
        let (resource, entities) = self.entities(|directory| policies.inputs.paths.contains(directory))?;
        let context = Context::from_pairs([
            ("tool".to_owned(), RestrictedExpression::new_string(self.context.tool.into())),
            ("approved".to_owned(), RestrictedExpression::new_bool(self.context.approved)),
        ])?;
        let request = cedar_policy::Request::new(self.principal(), self.action(), resource, context, None)?;
        let response = cedar_policy::Authorizer::new().is_authorized(&request, &set, &entities);
        let with_ids = |ids: Vec<&PolicyId>| -> Vec<Arc<Statement>> {
            // A hand-written policy comes last, so that a denial names a pattern first.
            let fixed = self.store.fixed();
            let is_fixed = |statement: &&Arc<Statement>| fixed.iter().any(|fixed| fixed.serial == statement.serial);
            let named = |statement: &&Arc<Statement>| ids.contains(&&statement.policy_id());
            let (fixed, handwritten): (Vec<_>, Vec<_>) = policies.statements.iter().filter(named).partition(is_fixed);
            fixed.into_iter().chain(covering.iter().copied().filter(named)).chain(handwritten).cloned().collect()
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

    pub fn bundle(&self) -> Result<Bundle, CedarError> {
        let (resource, entities) = self.entities(|_| true)?;
        let request = json!({
            "principal": self.principal().to_string(),
            "action": self.action().to_string(),
            "resource": resource.to_string(),
            "context": { "tool": self.context.tool, "approved": self.context.approved },
        });
        Ok(Bundle { request, entities: entities.to_json_value()? })
    }

    fn principal(&self) -> EntityUid {
        uid::of(Type::Agent, &self.store.flags.agent)
    }

    fn action(&self) -> EntityUid {
        uid::of(Type::Action, self.action.name())
    }

    pub fn relative_path(&self) -> String {
        let path = self.entry.path();
        match path.strip_prefix(&self.layer.base) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            below => with_slashes(below.unwrap_or(&path)).to_string_lossy().into_owned(),
        }
    }

    /// The resource's id, and the entities of the resource and the action. The resource is in each wanted directory
    /// above it.
    fn entities(&self, is_wanted: impl Fn(&str) -> bool) -> Result<(EntityUid, Entities), CedarError> {
        let path = self.relative_path();
        let above = path.match_indices('/').map(|(slash, _)| &path[..slash]).chain((path != ".").then_some("."));
        let directories =
            above.filter(|directory| is_wanted(directory)).map(|directory| uid::of(Type::Directory, directory));
        let patterns = (self.facts.facts | self.more_facts)
            .ids()
            .chain(self.facts.statements().into_iter().map(|it| it.id.clone()));
        let parents = directories.chain(patterns.map(|pattern| uid::of(Type::Pattern, &pattern)));
        let id = uid::of(if self.entry.kind == Kind::Directory { Type::Directory } else { Type::File }, &path);
        let attributes = [
            ("path", path.clone()),
            // A root's own name is that of the checkout, which no policy should depend on.
            ("name", path.rsplit('/').next().unwrap_or_default().to_owned()),
            ("extension", extension(&path)),
            ("root", self.layer.root.to_string_lossy().into_owned()),
        ];
        let attributes = attributes.map(|(name, value)| (name.to_owned(), RestrictedExpression::new_string(value)));
        let resource = Entity::new_with_tags(id.clone(), attributes, parents, [])?;
        let group = self.action.is_write().then(|| uid::of(Type::Action, "write"));
        let action = Entity::new_no_attrs(self.action(), group.into_iter().collect());
        Ok((id, Entities::from_entities([resource, action], None)?))
    }
}
