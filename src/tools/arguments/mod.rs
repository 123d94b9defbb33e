//! Turns the JSON that a model sends into the argument struct of a tool.
//!
//! The struct is the only declaration of a tool's parameters. It derives `Deserialize` and `JsonSchema`, and the doc
//! comment of each field is the description that clients see. To add a parameter, add a field:
//!
//! | Field | Parameter |
//! |---|---|
//! | `String`, `usize`, `bool`, an enum of unit variants, a struct | Required. |
//! | `Vec` of strings, paths or structs | Required. One item may come without the array. |
//! | `Option<T>`, or `#[serde(default)]` | Optional. |
//! | [`PathArgument`] | A string, by which the server also puts calls in order. |
//! | `#[serde(flatten)]` | A group of parameters that tools share. |
//! | `#[schemars(extend("x-unlisted" = true))]` | Accepted, but left out of the schema and the docs. |
//! | `#[schemars(extend("x-inline-item" = true))]` | A list of structs. One item's fields may come in its place. |
//!
//! `fields` reads a struct's schema, once. `check` corrects each call's JSON against the result, so that serde only
//! sees exact names and types.

mod check;
mod fields;
mod names;
mod paths;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::check::has_too_many_values;
pub(super) use self::fields::{Field, Shape, fields_of, listed, object_schema};
pub(super) use self::paths::{PathArgument, PathWithLines, paths_in};
use super::{Failure, Tool};

/// Other servers' size caps, which every tool accepts. A tool that obeys one has a field of the same name.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "only the cap on the reply applies to every tool")]
struct SizeCaps {
    max_bytes: Option<usize>,
    max_bytes_per_file: Option<usize>,
    max_response_bytes: Option<usize>,
    max_file_size: Option<usize>,
}

/// Arguments in which every name and type is as the tool's struct declares it.
pub(super) struct Checked(Map<String, Value>);

impl Checked {
    /// A failure names all that is wrong with the arguments.
    pub fn new(tool: &Tool, given: Map<String, Value>) -> Result<Self, Failure> {
        static SIZE_CAPS: std::sync::LazyLock<Vec<Field>> = std::sync::LazyLock::new(fields_of::<SizeCaps>);
        check::object(tool.fields(), &SIZE_CAPS, given)
            .map(Self)
            .map_err(|problems| Failure::Failed(format!("{}: {}", tool.name, check::report(&problems))))
    }

    pub fn max_response_bytes(&self) -> Option<usize> {
        SizeCaps::deserialize(&self.0).ok()?.max_response_bytes
    }

    /// Strings are moved into the struct, not copied.
    pub fn into_struct<A: DeserializeOwned>(self) -> Result<A, Failure> {
        serde_json::from_value(Value::Object(self.0))
            .map_err(|error| Failure::Failed(format!("The arguments are not valid: {error}.")))
    }
}
