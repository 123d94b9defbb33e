//! Reads the fields of an argument struct from its derived schema, and writes the flat schema that clients get.
//!
//! Some clients reject `$ref`, `anyOf`, `const`, `format` and arrays of types, all of which schemars writes. The flat
//! schema has only `type`, `description`, `properties`, `required`, `items` and `enum`.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// One field of an argument struct.
#[derive(Debug)]
pub struct Field {
    /// As the schema shows it, and as serde expects it.
    pub name: String,
    pub description: String,
    pub shape: Shape,
    pub is_required: bool,
    pub is_listed: bool,
    /// The field is a list of objects, and the fields of a single one may be given in its place.
    pub allows_inline_item: bool,
    pub default: Option<Value>,
}

/// The JSON values that a field takes.
#[derive(Debug)]
pub enum Shape {
    Text,
    Path,
    PathWithLines,
    Count,
    Flag,
    Choice(Vec<String>),
    List(Box<Shape>),
    Object(Vec<Field>),
}

pub fn fields_of<A: JsonSchema>() -> Vec<Field> {
    let mut generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    read_fields(A::json_schema(&mut generator).as_value())
}

/// The fields that the schema and the docs show.
pub fn listed(fields: &[Field]) -> impl Iterator<Item = &Field> {
    fields.iter().filter(|field| field.is_listed)
}

fn read_fields(object: &Value) -> Vec<Field> {
    let read_field = |(name, schema): (&String, &Value)| Field {
        name: name.clone(),
        description: schema["description"].as_str().unwrap_or_default().replace('\n', " "),
        shape: read_shape(schema),
        is_required: items(&object["required"]).any(|required| required == name),
        is_listed: schema["x-unlisted"] != true,
        allows_inline_item: schema["x-inline-item"] == true,
        default: schema.get("default").cloned(),
    };
    object["properties"].as_object().into_iter().flatten().map(read_field).collect()
}

#[expect(clippy::panic, reason = "the schema comes from a struct, not from input, and the tests list every tool")]
fn read_shape(schema: &Value) -> Shape {
    // An `Option<T>` is either `anyOf: [T, null]` or `type: [T, "null"]`.
    if let Some(inner) = items(&schema["anyOf"]).find(|inner| inner["type"] != "null") {
        return read_shape(inner);
    }
    let choices = read_choices(schema);
    if !choices.is_empty() {
        return Shape::Choice(choices);
    }
    match items(&schema["type"]).find(|name| *name != "null").unwrap_or(&schema["type"]).as_str() {
        Some("string") if schema["x-path-with-lines"] == true => Shape::PathWithLines,
        Some("string") if schema["x-path"] == true => Shape::Path,
        Some("string") => Shape::Text,
        Some("integer") if schema["minimum"] == 0 => Shape::Count,
        Some("boolean") => Shape::Flag,
        Some("array") => Shape::List(Box::new(read_shape(&schema["items"]))),
        Some("object") => Shape::Object(read_fields(schema)),
        _ => panic!("a tool's argument cannot have this type: {schema}"),
    }
}

/// The variants of an enum. Those with a doc comment come as `oneOf: [{const}]`, and the others as `enum`.
fn read_choices(schema: &Value) -> Vec<String> {
    let own = items(&schema["enum"]).chain(schema.get("const")).filter_map(Value::as_str).map(str::to_owned);
    own.chain(items(&schema["oneOf"]).flat_map(read_choices)).collect()
}

/// The items of an array, and none for any other value.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The flat schema of an object with these fields.
pub fn object_schema(fields: &[Field]) -> Map<String, Value> {
    let property = |field: &Field| {
        let mut schema = shape_schema(&field.shape);
        schema["description"] = field.description.as_str().into();
        (field.name.clone(), schema)
    };
    let properties: Map<_, _> = listed(fields).map(property).collect();
    let required: Vec<_> = listed(fields).filter(|field| field.is_required).map(|field| field.name.as_str()).collect();
    let mut schema = Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    schema
}

fn shape_schema(shape: &Shape) -> Value {
    match shape {
        Shape::Text | Shape::Path | Shape::PathWithLines => json!({ "type": "string" }),
        Shape::Count => json!({ "type": "integer" }),
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Choice(choices) => json!({ "type": "string", "enum": choices }),
        Shape::List(item) => json!({ "type": "array", "items": shape_schema(item) }),
        Shape::Object(fields) => object_schema(fields).into(),
    }
}
