//! How a tool and its parameters are declared, and the flat JSON Schema that clients get from that.

use serde_json::{Map, Value, json};

use super::{Call, Failure, Reply};
use crate::policy::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Filesystem,
    Hashline,
    Xml,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::Filesystem => "filesystem",
            Self::Hashline => "hashline",
            Self::Xml => "xml",
        }
    }
}

/// What a call does to the disk. The annotations follow from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Never touches what exists, and changes nothing when repeated.
    Adds,
    /// Replaces or removes, and changes nothing when repeated.
    Replaces,
    /// May change more each time.
    Edits,
}

/// How much a call may have to go through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The paths that it names, once. A reading tool of this reach calls `afford` first.
    Named,
    /// A tree, or a file with work that its size does not bound.
    Open,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub group: Group,
    pub is_core: bool,
    pub effect: Effect,
    pub reach: Reach,
    /// It is listed if any of these is covered, or if there is none.
    pub needs: &'static [Action],
    pub(super) parameters: &'static [Parameter],
    pub(super) run: fn(&Call<'_>) -> Result<Reply, Failure>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Type {
    Text,
    Path,
    Count,
    Flag,
    Choice(&'static [&'static str]),
    Texts,
    Paths,
    Object(&'static [Parameter]),
    Objects(&'static [Parameter]),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Parameter {
    /// As the schema shows it.
    pub name: &'static str,
    pub kind: Type,
    pub is_required: bool,
    pub description: &'static str,
    /// What other servers call it.
    pub aliases: &'static [&'static str],
}

pub(super) const fn required(name: &'static str, kind: Type, description: &'static str) -> Parameter {
    Parameter { name, kind, is_required: true, description, aliases: &[] }
}

pub(super) const fn optional(name: &'static str, kind: Type, description: &'static str) -> Parameter {
    Parameter { is_required: false, ..required(name, kind, description) }
}

pub(super) const FILE: Parameter = required("path", Type::Path, "File path");
pub(super) const DIRECTORY: Parameter = required("path", Type::Path, "Directory path");
pub(super) const DRY_RUN: Parameter = optional("dryRun", Type::Flag, "Show the diff, write nothing");
pub(super) const EXCLUDE: Parameter = optional("excludePatterns", Type::Texts, "Globs to leave out, as in .gitignore");
pub(super) const MAX_DEPTH: Parameter =
    optional("maxDepth", Type::Count, "Levels to go down; 1 is the directory's own entries");
pub(super) const MAX_RESULTS: Parameter = optional("maxResults", Type::Count, "Most results to show");
pub(super) const OFFSET: Parameter = optional("offset", Type::Count, "Results to skip");

impl Parameter {
    pub const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Type::Text | Type::Path => json!({ "type": "string" }),
            Type::Count => json!({ "type": "integer" }),
            Type::Flag => json!({ "type": "boolean" }),
            Type::Choice(choices) => json!({ "type": "string", "enum": choices }),
            Type::Texts | Type::Paths => json!({ "type": "array", "items": { "type": "string" } }),
            Type::Object(fields) => object_schema(fields).into(),
            Type::Objects(fields) => json!({ "type": "array", "items": object_schema(fields) }),
        };
        schema["description"] = self.description.into();
        schema
    }
}

fn object_schema(parameters: &[Parameter]) -> Map<String, Value> {
    let properties: Map<_, _> =
        parameters.iter().map(|parameter| (parameter.name.into(), parameter.schema())).collect();
    let required: Vec<_> =
        parameters.iter().filter(|parameter| parameter.is_required).map(|parameter| parameter.name).collect();
    let mut schema = Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    schema
}

impl Tool {
    pub fn input_schema(&self) -> Map<String, Value> {
        object_schema(self.parameters)
    }
}
