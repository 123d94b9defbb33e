//! Takes arguments as models send them, and checks them against a tool's declaration.
//!
//! Afterwards every name is in snake_case and every value has its declared type. Nothing is dropped silently.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::declaration::{Parameter, Type, optional};
use super::{Failure, Tool};
use crate::printable::excerpt;

/// Other servers' size caps, which every tool accepts.
const SIZE_CAPS: [Parameter; 4] = [
    optional("maxBytes", Type::Count, ""),
    optional("maxBytesPerFile", Type::Count, ""),
    optional("maxResponseBytes", Type::Count, ""),
    optional("maxFileSize", Type::Count, ""),
];

#[derive(Debug, Default)]
pub(super) struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn check(tool: &Tool, given: Map<String, Value>) -> Result<Self, Failure> {
        object(tool.parameters, &SIZE_CAPS, given)
            .map(Self)
            .map_err(|problem| Failure::Failed(format!("{}: {problem}.", tool.name)))
    }

    /// Empty when it is absent, which a required one never is.
    pub fn text(&self, name: &str) -> &str {
        self.optional_text(name).unwrap_or_default()
    }

    pub fn optional_text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn count(&self, name: &str) -> Option<usize> {
        self.0.get(name)?.as_u64().map(|count| usize::try_from(count).unwrap_or(usize::MAX))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    pub fn texts(&self, name: &str) -> Vec<&str> {
        match self.0.get(name) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            one => one.and_then(Value::as_str).into_iter().collect(),
        }
    }

    pub fn object(&self, name: &str) -> Self {
        Self(self.0.get(name).and_then(Value::as_object).cloned().unwrap_or_default())
    }

    pub fn parse<T: DeserializeOwned>(&self, name: &str) -> Result<T, Failure> {
        T::deserialize(self.0.get(name).unwrap_or(&Value::Null))
            .map_err(|error| Failure::Failed(format!("`{name}`: {error}.")))
    }
}

/// A parsed value takes some 40 times the two bytes that can spell it, so their number has a limit of its own.
pub fn has_too_many_values(json: &[u8]) -> bool {
    const MOST_VALUES: usize = 500_000;
    let (mut in_string, mut escaped) = (false, false);
    let starts_value = |byte: &&u8| {
        in_string ^= **byte == b'"' && !escaped;
        escaped = in_string && **byte == b'\\' && !escaped;
        !in_string && matches!(byte, b',' | b'[' | b'{')
    };
    json.len() > MOST_VALUES && json.iter().filter(starts_value).nth(MOST_VALUES).is_some()
}

/// The paths among arguments that have not been checked yet.
pub(super) fn paths(tool: &Tool, given: &Map<String, Value>) -> Vec<String> {
    let of_argument = |(name, value): (&String, &Value)| {
        let parameter = tool
            .parameters
            .iter()
            .find(|known| matches!(known.kind, Type::Path | Type::Paths) && answers_to(known, name))?;
        match coerce(parameter.kind, value.clone()).ok()? {
            Value::Array(paths) => Some(paths),
            path => Some(vec![path]),
        }
    };
    let paths = given.iter().filter_map(of_argument).flatten().take(super::read::MOST_PATHS);
    paths.filter_map(|path| String::deserialize(path).ok()).collect()
}

fn answers_to(parameter: &Parameter, name: &str) -> bool {
    let letters = |name| str::bytes(name).filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    std::iter::once(&parameter.name).chain(parameter.aliases).any(|known| letters(known).eq(letters(name)))
}

fn snake_case(name: &str) -> String {
    name.chars()
        .flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]))
        .collect()
}

fn object(
    declared: &[Parameter],
    tolerated: &[Parameter],
    given: Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    let mut checked = Map::new();
    for (name, value) in given {
        let parameter = declared
            .iter()
            .chain(tolerated)
            .find(|known| answers_to(known, &name))
            .ok_or_else(|| unknown(&name, declared))?;
        if value.is_null() {
            continue;
        }
        let value = coerce(parameter.kind, value).map_err(|problem| format!("`{}` {problem}", parameter.name))?;
        let key = snake_case(parameter.name);
        if checked.get(&key).is_some_and(|earlier| *earlier != value) {
            return Err(format!("`{}` is given twice, with different values", parameter.name));
        }
        checked.insert(key, value);
    }
    match declared.iter().find(|known| known.is_required && !checked.contains_key(&snake_case(known.name))) {
        Some(missing) => Err(format!("`{}` is missing ({})", missing.name, missing.description)),
        None => Ok(checked),
    }
}

fn unknown(name: &str, declared: &[Parameter]) -> String {
    let name = excerpt(name);
    let likeness = |known: &Parameter| strsim::jaro_winkler(&snake_case(&name), &snake_case(known.name));
    let names: Vec<&str> = declared.iter().map(|known| known.name).collect();
    let all =
        if names.is_empty() { "It takes none".into() } else { format!("The parameters are {}", names.join(", ")) };
    match declared.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|best| likeness(best) > 0.7) {
        Some(best) => format!("there is no parameter `{name}`; did you mean `{}`? {all}", best.name),
        None => format!("there is no parameter `{name}`. {all}"),
    }
}

fn coerce(kind: Type, value: Value) -> Result<Value, String> {
    let parsed = |text: &str| {
        (!has_too_many_values(text.as_bytes())).then(|| serde_json::from_str::<Value>(text).ok()).flatten()
    };
    match (kind, value) {
        (Type::Text | Type::Path, text @ Value::String(_)) | (Type::Flag, text @ Value::Bool(_)) => Ok(text),
        (Type::Text | Type::Path, _) => Err("must be a string".into()),
        (Type::Choice(choices), value) => {
            let chosen = choices
                .iter()
                .find(|choice| value.as_str().is_some_and(|text| answers_to(&optional(choice, kind, ""), text)));
            chosen.map(|choice| Value::from(*choice)).ok_or_else(|| format!("must be one of {}", choices.join(", ")))
        }
        (Type::Flag, value) => {
            let flag = value.as_str().and_then(|text| text.trim().to_ascii_lowercase().parse::<bool>().ok());
            flag.map(Value::from).ok_or_else(|| "must be true or false".into())
        }
        (Type::Count, value) => {
            let number = value.as_str().and_then(parsed).unwrap_or(value).as_f64();
            let count = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
            count.map(|count| Value::from(count as u64)).ok_or_else(|| "must be a whole number, 0 or more".into())
        }
        (Type::Texts | Type::Paths, value) => {
            match value.as_str().and_then(parsed).filter(Value::is_array).unwrap_or(value) {
                Value::Array(items) if items.iter().all(Value::is_string) => Ok(items.into()),
                one @ Value::String(_) => Ok(vec![one].into()),
                _ => Err("must be an array of strings".into()),
            }
        }
        (Type::Object(fields), value) => match value.as_str().and_then(parsed).unwrap_or(value) {
            Value::Object(given) => {
                object(fields, &[], given).map(Value::from).map_err(|problem| format!("is wrong: {problem}"))
            }
            _ => Err("must be an object".into()),
        },
        (Type::Objects(fields), value) => {
            let items = match value.as_str().and_then(parsed).unwrap_or(value) {
                Value::Array(items) => items,
                one @ Value::Object(_) => vec![one],
                _ => return Err("must be an array of objects".into()),
            };
            let check = |(index, item)| {
                coerce(Type::Object(fields), item).map_err(|problem| format!("item {} {problem}", index + 1))
            };
            items.into_iter().enumerate().map(check).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(tool: &str, given: Value) -> Result<Value, String> {
        let given = given.as_object().unwrap().clone();
        Arguments::check(crate::tools::find(tool).unwrap(), given)
            .map(|checked| checked.0.into())
            .map_err(|failure| failure.to_string())
    }

    #[test]
    fn takes_arguments_as_models_send_them() {
        let edits = r#"[{"old_text": "a", "newText": "", "replaceAll": "True"}]"#;
        assert_eq!(
            check("edit_file", json!({"path": "x", "edits": edits, "dry_run": "true", "maxBytes": "9"})),
            Ok(
                json!({"path": "x", "edits": [{"old_text": "a", "new_text": "", "replace_all": true}], "dry_run": true, "max_bytes": 9})
            )
        );
        assert_eq!(
            check(
                "directory_tree",
                json!({"path": ".", "excludePatterns": "[id].tsx", "max_depth": 2.0, "format": null})
            ),
            Ok(json!({"path": ".", "exclude_patterns": ["[id].tsx"], "max_depth": 2}))
        );
    }

    #[test]
    fn names_what_is_wrong() {
        for (given, message) in [
            (json!({"path": "x", "edits": [], "dryrn": true}), "did you mean `dryRun`?"),
            (json!({"path": "x", "edits": [], "dry-run": true}), "did you mean `dryRun`?"),
            (json!({"path": "x", "edits": [], "dryRun": true, "dry_run": false}), "given twice"),
            (json!({"path": "x", "edits": [], "dryRun": "yes"}), "must be true or false"),
            (json!({"path": "x", "edits": [{"oldText": "a"}]}), "item 1 is wrong: `newText` is missing"),
            (json!({"path": 1, "edits": []}), "`path` must be a string"),
            (json!({"path": null, "edits": []}), "`path` is missing"),
        ] {
            let problem = check("edit_file", given).unwrap_err();
            assert!(problem.contains(message), "{problem}");
        }
    }
}
