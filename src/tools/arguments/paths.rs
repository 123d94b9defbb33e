//! The types of the arguments that are paths, and how to find those in a call before it is checked.

use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Field, Shape, check, names};
use crate::text::LineSelection;

/// A path as the call spells it.
// `Serialize` lets schemars put a field's default in the schema, where `paths_in` finds it.
#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-path" = true))]
pub struct PathArgument(String);

impl PathArgument {
    /// `.`, where a walk starts unless the call says otherwise.
    pub fn first_root() -> Self {
        Self(".".into())
    }
}

impl Deref for PathArgument {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A path that may end in a range of lines, as in `src/main.rs:10-40`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-path-with-lines" = true))]
pub struct PathWithLines(String);

impl PathWithLines {
    /// As given, with any range.
    pub fn whole(&self) -> &str {
        &self.0
    }

    /// The path before the range, and the lines. `None` if it does not end in a range.
    pub fn split(&self) -> Option<(&str, LineSelection)> {
        split_lines(&self.0)
    }
}

fn split_lines(argument: &str) -> Option<(&str, LineSelection)> {
    // `parse` alone would also take a leading `+`.
    let number = |text: &str| text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()));
    let (path, range) = argument.rsplit_once(':').filter(|(path, _)| !path.is_empty())?;
    let (start, end) = range.split_once('-')?;
    Some((path, LineSelection::Lines { start: Some(number(start)?), end: Some(number(end)?) }))
}

/// The paths that unchecked arguments may mean, with the default of a path that is left out.
/// Of a list, only the first `most` count.
pub fn paths_in(fields: &[Field], given: &Map<String, Value>, most: usize) -> Vec<String> {
    let mut paths = Vec::new();
    for field in fields {
        let item_shape = if let Shape::List(item) = &field.shape { item } else { &field.shape };
        if !matches!(item_shape, Shape::Path | Shape::PathWithLines) {
            continue;
        }
        let means_field = |name: &str| names::find(fields, name).is_some_and(|found| found.name == field.name);
        // A second value is either the same, or makes the call fail.
        let value = given.iter().find(|(name, value)| !value.is_null() && means_field(name)).map(|(_, value)| value);
        let Some(value) = value.or(field.default.as_ref()) else { continue };
        let values = match check::coerce(&field.shape, value.clone()) {
            Ok(Value::Array(values)) => values,
            Ok(one) => vec![one],
            Err(_) => continue,
        };
        for path in values.iter().filter_map(Value::as_str).take(most) {
            paths.push(path.to_owned());
            if matches!(item_shape, Shape::PathWithLines) {
                paths.extend(split_lines(path).map(|(file, _)| file.to_owned()));
            }
        }
    }
    paths
}
