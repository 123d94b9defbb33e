//! Takes arguments as models send them, and checks them against the fields of a tool's struct.
//!
//! Afterwards every name and every value's type is as declared. An unknown name is an error, except the size caps
//! of other servers.

use serde_json::{Map, Value};

use super::{Field, Shape, listed, names};
use crate::printable::excerpt;

/// What is wrong with a value. Each problem ends in a full stop or a question mark.
type Problems = Vec<String>;

/// How many problems a reply names. Checking stops soon after, so a huge wrong call costs little.
const MOST_PROBLEMS: usize = 20;

/// The problems on one line, numbered if there are several.
pub(super) fn report(problems: &[String]) -> String {
    if let [only] = problems {
        return only.clone();
    }
    let numbered =
        problems.iter().take(MOST_PROBLEMS).zip(1..).map(|(problem, number)| format!("({number}) {problem}"));
    let more = (problems.len() > MOST_PROBLEMS).then(|| "There are more problems.".to_owned());
    numbered.chain(more).collect::<Vec<_>>().join(" ")
}

/// Checks an object that has `fields`. It may also hold the `tolerated` ones, which no message suggests.
pub(super) fn object(
    fields: &[Field],
    tolerated: &[Field],
    given: Map<String, Value>,
) -> Result<Map<String, Value>, Problems> {
    let inline_list = inline_list(fields);
    let (mut checked, mut inline_item) = (Map::new(), Map::new());
    let (mut unknown, mut problems) = (Vec::new(), Problems::new());
    // The fields that have a value, right or wrong.
    let mut present: Vec<&str> = Vec::new();
    for (name, value) in given {
        if unknown.len() + problems.len() > MOST_PROBLEMS {
            return Err([unknown_names(&unknown, fields), problems].concat());
        }
        match names::find(fields, &name).or_else(|| names::find(tolerated, &name)) {
            Some(_) if value.is_null() => {}
            Some(field) => {
                present.push(&field.name);
                problems.extend(insert(&mut checked, field, value).err().unwrap_or_default());
            }
            None if inline_list.is_some_and(|(_, item_fields)| names::find(item_fields, &name).is_some()) => {
                inline_item.extend((!value.is_null()).then_some((name, value)));
            }
            None => unknown.push(name),
        }
    }
    if let Some((list, item_fields)) = inline_list
        && let Some(name) = inline_item.keys().next()
    {
        if present.contains(&list.name.as_str()) {
            problems.push(format!(
                "`{}` is given beside `{}`. Put it in an item of the list.",
                excerpt(name),
                list.name
            ));
        } else {
            present.push(&list.name);
            match object(item_fields, &[], inline_item) {
                Ok(item) => checked.extend([(list.name.clone(), Value::Array(vec![item.into()]))]),
                Err(found) => problems.extend(found),
            }
        }
    }
    let missing = fields.iter().filter(|field| field.is_required && !present.contains(&field.name.as_str()));
    problems.extend(missing.map(|field| format!("`{}` is missing ({}).", field.name, field.description)));
    if unknown.is_empty() && problems.is_empty() {
        Ok(checked)
    } else {
        Err([unknown_names(&unknown, fields), problems].concat())
    }
}

/// The list whose single item may be given in its place, and the fields of an item.
fn inline_list(fields: &[Field]) -> Option<(&Field, &[Field])> {
    let list = fields.iter().find(|field| field.allows_inline_item)?;
    let Shape::List(item) = &list.shape else { return None };
    let Shape::Object(item_fields) = &**item else { return None };
    Some((list, item_fields))
}

fn insert(checked: &mut Map<String, Value>, field: &Field, value: Value) -> Result<(), Problems> {
    let value = coerce(&field.shape, value).map_err(|found| prefixed(&format!("`{}`", field.name), found))?;
    if checked.get(&field.name).is_some_and(|earlier| *earlier != value) {
        return Err(vec![format!("`{}` is given twice, with different values.", field.name)]);
    }
    checked.insert(field.name.clone(), value);
    Ok(())
}

/// A problem for each name. The last also lists the right names.
fn unknown_names(unknown: &[String], fields: &[Field]) -> Problems {
    let describe = |name: &String| {
        let name = excerpt(name);
        match names::nearest(fields, &name) {
            Some(nearest) => format!("there is no parameter `{name}`; did you mean `{}`?", nearest.name),
            None => format!("there is no parameter `{name}`."),
        }
    };
    let mut problems: Problems = unknown.iter().map(describe).collect();
    if let Some(last) = problems.last_mut() {
        let all = listed(fields).map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
        *last += &if all.is_empty() { " It takes none.".into() } else { format!(" The parameters are {all}.") };
    }
    problems
}

fn prefixed(prefix: &str, problems: Problems) -> Problems {
    problems.iter().map(|problem| format!("{prefix} {problem}")).collect()
}

fn must_be(expected: &str) -> Problems {
    vec![format!("must be {expected}.")]
}

/// Converts a value to its shape, where its meaning is clear: `"3"` to `3`, or `"a"` to `["a"]`.
pub(super) fn coerce(shape: &Shape, value: Value) -> Result<Value, Problems> {
    match shape {
        Shape::Text | Shape::Path | Shape::PathWithLines => {
            Some(value).filter(Value::is_string).ok_or_else(|| must_be("a string"))
        }
        Shape::Choice(choices) => {
            let chosen =
                value.as_str().and_then(|text| choices.iter().find(|choice| names::is_same_name(choice, text)));
            chosen
                .map(|choice| choice.as_str().into())
                .ok_or_else(|| must_be(&format!("one of {}", choices.join(", "))))
        }
        Shape::Flag => {
            let flag = value.as_bool().or_else(|| value.as_str()?.trim().to_ascii_lowercase().parse().ok());
            flag.map(Value::from).ok_or_else(|| must_be("true or false"))
        }
        Shape::Count => {
            let number = json_in_string(&value).unwrap_or(value).as_f64();
            let count = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
            count.map(|count| Value::from(count as usize)).ok_or_else(|| must_be("a whole number, 0 or more"))
        }
        Shape::Object(fields) => match json_in_string(&value).unwrap_or(value) {
            Value::Object(given) => {
                object(fields, &[], given).map(Value::from).map_err(|found| prefixed("is wrong:", found))
            }
            _ => Err(must_be("an object")),
        },
        Shape::List(item) if matches!(**item, Shape::Object(_)) => match json_in_string(&value).unwrap_or(value) {
            Value::Array(items) => coerce_items(item, items),
            one @ Value::Object(_) => coerce_items(item, vec![one]),
            _ => Err(must_be("an array of objects")),
        },
        // A string that holds JSON other than an array, such as the path `2024`, is one item.
        Shape::List(item) => {
            let items = match json_in_string(&value).filter(Value::is_array).unwrap_or(value) {
                Value::Array(items) => items,
                one => vec![one],
            };
            let holds_strings = matches!(**item, Shape::Text | Shape::Path | Shape::PathWithLines);
            coerce_items(item, items)
                .map_err(|found| if holds_strings { must_be("an array of strings") } else { found })
        }
    }
}

fn coerce_items(shape: &Shape, items: Vec<Value>) -> Result<Value, Problems> {
    let (mut checked, mut problems) = (Vec::with_capacity(items.len()), Problems::new());
    for (index, item) in items.into_iter().enumerate() {
        match coerce(shape, item) {
            Ok(item) => checked.push(item),
            Err(found) => problems.extend(prefixed(&format!("item {}", index + 1), found)),
        }
        if problems.len() > MOST_PROBLEMS {
            break;
        }
    }
    if problems.is_empty() { Ok(checked.into()) } else { Err(problems) }
}

/// The value that a string spells in JSON. `None` for any other string, and for what is not a string.
fn json_in_string(value: &Value) -> Option<Value> {
    let text = value.as_str().filter(|text| !has_too_many_values(text.as_bytes()))?;
    serde_json::from_str(text).ok()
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
