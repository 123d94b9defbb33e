//! One request to Cedar, with its entities.

use std::path::Path;
use std::sync::LazyLock;

use cedar_policy::{Context, Entities, Entity, Request, RestrictedExpression};
use serde_json::{Value, json};

use crate::policy::uid::{self, Type};
use crate::policy::{Action, schema};
use crate::sandbox::Kind;

/// The actions with their groups, as the schema declares them.
static ACTIONS: LazyLock<Entities> = LazyLock::new(|| schema().action_entities().unwrap_or_default());

pub(super) type Failure = Box<dyn std::error::Error>;

#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub agent: &'a str,
    pub tool: &'a str,
    pub action: Action,
    pub kind: Kind,
    pub path: &'a Path,
    /// The directory that the policies see `path` relative to.
    pub base: &'a Path,
    pub root: &'a Path,
}

/// A request as the Cedar command line takes it.
#[derive(Debug)]
pub struct Bundle {
    pub request: Value,
    pub entities: Value,
}

impl Question<'_> {
    pub fn request(&self, patterns: &[String]) -> Result<(Request, Entities), Failure> {
        let resource = self.resource(patterns)?;
        let action = uid::of(Type::Action, self.action.name());
        let context = Context::from_pairs([("tool".to_owned(), RestrictedExpression::new_string(self.tool.into()))])?;
        let declared = ACTIONS.get(&action).cloned().ok_or("the schema lacks the action")?;
        let request = Request::new(uid::of(Type::Agent, self.agent), action, resource.uid(), context, Some(schema()))?;
        Ok((request, Entities::from_entities([resource, declared], None)?))
    }

    pub fn bundle(&self, patterns: &[String]) -> Result<Bundle, Failure> {
        let resource = self.resource(patterns)?;
        let request = json!({
            "principal": uid::of(Type::Agent, self.agent).to_string(),
            "action": uid::of(Type::Action, self.action.name()).to_string(),
            "resource": resource.uid().to_string(),
            "context": { "tool": self.tool },
        });
        let entities = Entities::from_entities(ACTIONS.iter().cloned().chain([resource]), None)?;
        Ok(Bundle { request, entities: entities.to_json_value()? })
    }

    pub fn relative_path(&self) -> String {
        match self.path.strip_prefix(self.base) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            below => below.unwrap_or(self.path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
        }
    }

    pub fn extension(path: &str) -> String {
        Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    fn resource(&self, patterns: &[String]) -> Result<Entity, Failure> {
        let path = self.relative_path();
        let above = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        let top = (path != "." && self.path.starts_with(self.base)).then_some(".");
        let directories = above.chain(top).map(|directory| uid::of(Type::Directory, directory));
        let parents = directories.chain(patterns.iter().map(|pattern| uid::of(Type::Pattern, pattern)));
        let id = uid::of(if self.kind == Kind::Directory { Type::Directory } else { Type::File }, &path);
        let attributes = [
            ("path", path.clone()),
            // A root's own name is that of the checkout, which no policy should depend on.
            ("name", path.rsplit('/').next().unwrap_or_default().to_owned()),
            ("extension", Self::extension(&path)),
            ("root", self.root.to_string_lossy().into_owned()),
        ];
        let attributes = attributes.map(|(name, value)| (name.to_owned(), RestrictedExpression::new_string(value)));
        Ok(Entity::new_with_tags(id, attributes, parents, [])?)
    }
}
