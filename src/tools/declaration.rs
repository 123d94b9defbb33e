//! How a tool is declared.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::arguments::{Checked, Field, fields_of, object_schema};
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
    /// The tool is listed if a flag or a policy may permit one of these, or if there are none.
    pub needs: &'static [Action],
    pub(super) handler: Handler,
}

/// A tool's function and the fields of its argument struct, in one type for all tools. `handler!` makes one.
pub(super) struct Handler {
    pub fields: LazyLock<Vec<Field>>,
    pub run: fn(&Call<'_>, Checked) -> Result<Reply, Failure>,
}

/// The [`Handler`] of a `fn(&Call, A) -> Result<Reply, Failure>`, where `A` is the tool's argument struct.
macro_rules! handler {
    ($function:path) => {
        $crate::tools::declaration::Handler {
            fields: std::sync::LazyLock::new(|| $crate::tools::declaration::fields_taken_by($function)),
            run: |call, checked| $function(call, checked.into_struct()?),
        }
    };
}
pub(super) use handler;

/// Lets `handler!` infer the argument struct from the function, so that the two cannot disagree.
pub(super) fn fields_taken_by<A: JsonSchema>(_: fn(&Call<'_>, A) -> Result<Reply, Failure>) -> Vec<Field> {
    fields_of::<A>()
}

impl Tool {
    pub(super) fn fields(&self) -> &[Field] {
        &self.handler.fields
    }

    pub fn input_schema(&self) -> Map<String, Value> {
        object_schema(self.fields())
    }
}
