//! `tools/list` in the form that every client takes.

use serde_json::{Value, json};

use super::assert_has;
use crate::world::World;

fn assert_flat(schema: &Value, place: &str) {
    let allowed = ["type", "description", "properties", "required", "items", "enum"];
    let keywords = schema.as_object().unwrap();
    assert!(keywords.keys().all(|keyword| allowed.contains(&keyword.as_str())), "{place}: {schema}");
    match schema["type"].as_str().unwrap() {
        "array" => assert_flat(&schema["items"], place),
        "object" => {
            for (name, property) in schema["properties"].as_object().unwrap() {
                assert!(property["description"].as_str().is_some_and(|text| !text.is_empty()), "{place}.{name}");
                assert_flat(property, &format!("{place}.{name}"));
            }
            let mut required = schema["required"].as_array().into_iter().flatten();
            assert!(required.all(|name| schema["properties"].get(name.as_str().unwrap()).is_some()), "{place}");
        }
        other => assert!(["string", "integer", "boolean"].contains(&other), "{place}"),
    }
}

#[test]
fn every_tool_has_a_flat_schema_and_all_annotations() {
    let world = World::new(&[]);
    let client = world.serve(&["--full-access"]);
    for tool in client.tools().iter().map(|tool| json!(tool)) {
        let name = tool["name"].as_str().unwrap();
        assert_flat(&tool["inputSchema"], name);
        assert!(tool.get("outputSchema").is_none() && tool["description"].as_str().unwrap().len() < 2048, "{name}");
        for hint in ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"] {
            assert!(tool["annotations"][hint].is_boolean(), "{name} lacks {hint}");
        }
    }
    let instructions = client.ask(async |service| service.peer_info().unwrap().instructions.clone().unwrap());
    assert!(instructions.len() < 2048);
    assert_has(&instructions, &["read_text_file", "edit_text_file"]);
}

#[test]
fn the_list_is_small() {
    let world = World::new(&[]);
    for (flags, most) in [(&["--full-access"][..], 24_000), (&["--full-access", "--tools", "core"], 12_000)] {
        let size = json!({"tools": world.serve(flags).tools()}).to_string().len();
        assert!(size <= most, "{flags:?}: {size} bytes");
    }
}

#[test]
fn every_tool_names_a_misspelt_or_missing_parameter() {
    let world = World::new(&[]);
    let client = world.serve(&["--full-access"]);
    for tool in client.tools() {
        let schema = json!(tool.input_schema);
        for name in schema["properties"].as_object().unwrap().keys() {
            let refusal = client.refused(&tool.name, json!({format!("{name}z"): 1}));
            assert_has(&refusal, &[&format!("did you mean `{name}`")]);
        }
        if let Some(first) = schema["required"][0].as_str() {
            assert_has(&client.refused(&tool.name, json!({first: null})), &[&format!("`{first}` is missing")]);
        }
    }
}
