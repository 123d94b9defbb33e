//! The XML tools' parameters reach the converter and the query engine.

use serde_json::{Value, json};

use super::{assert_has, hash_in};
use crate::world::{SECRET, World};

const SHOP: &str = r#"<shop id="7"><item sku="a">Tea</item><item>007</item></shop>"#;

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn replies_have_the_documented_shapes() {
    let world = World::new(&[("a.xml", SHOP)]);
    let client = world.serve(&[]);
    let items = json!([{"item": [{"#text": "Tea"}], ":@": {"@_sku": "a"}}, {"item": [{"#text": "007"}]}]);
    for (tool, mut arguments, expected) in [
        ("xml_to_json_string", json!({}), json!([{"shop": items, ":@": {"@_id": "7"}}])),
        (
            "xml_to_json_string",
            json!({"options": {"preserveOrder": false}}),
            json!({"shop": {"item": [{"#text": "Tea", "@_sku": "a"}, "007"], "@_id": "7"}}),
        ),
        (
            "xml_to_json_string",
            json!({"options": r#"{"preserve_order": "false", "ignoreAttributes": true}"#}),
            json!({"shop": {"item": ["Tea", "007"]}}),
        ),
        (
            "xml_query",
            json!({"query": "//item[@sku=\"a\"]"}),
            json!([{"type": "element", "name": "item", "value": "Tea", "line": 1,
                    "attributes": [{"name": "sku", "value": "a"}]}]),
        ),
        (
            "xml_query",
            json!({"query": "//item[1]", "includeAttributes": false}),
            json!([{"type": "element", "name": "item", "value": "Tea", "line": 1}]),
        ),
        ("xml_query", json!({"query": "//item/@sku"}), json!([{"type": "attribute", "name": "sku", "value": "a"}])),
        ("xml_query", json!({"query": "count(//item)"}), json!([{"type": "number", "value": "2"}])),
        ("xml_query", json!({"query": "//text()", "maxResults": 1}), json!([{"type": "text", "value": "Tea"}])),
        (
            "xml_query",
            json!({"structureOnly": true}),
            json!({"rootElement": "shop", "tags": ["shop", "item"], "count": 3}),
        ),
        (
            "xml_structure",
            json!({"maxDepth": 2}),
            json!({"rootElement": "shop", "elements": {"shop": 1, "item": 2},
                   "attributes": {"shop@id": 1, "item@sku": 1}, "namespaces": {},
                   "hierarchy": {"name": "shop", "children": [{"name": "item", "children": []}]}}),
        ),
    ] {
        arguments[if tool == "xml_to_json_string" { "xmlPath" } else { "path" }] = "a.xml".into();
        let result = client.result(tool, arguments.clone());
        assert_eq!(parsed(&result.content[0].as_text().unwrap().text), expected, "{tool} {arguments}");
    }
}

#[test]
fn a_conversion_is_written_as_its_options_say() {
    let world = World::new(&[("a.xml", "<a>1</a>")]);
    let client = world.serve(&["--full-access"]);
    for (options, expected) in [
        (json!({"preserveOrder": false}), "{\n  \"a\": \"1\"\n}"),
        (json!({"preserveOrder": false, "indentSize": 4}), "{\n    \"a\": \"1\"\n}"),
        (json!({"format": false}), r##"[{"a":[{"#text":"1"}]}]"##),
    ] {
        let reply = client.ok("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": "out/a.json", "options": options}));
        assert_eq!(world.read("out/a.json").trim_end(), expected);
        assert_eq!(hash_in(&reply), hash_in(&client.ok("read_text_file", json!({"path": "out/a.json"}))));
    }
    client.refused("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": "out/a.json", "file_hash": "222325"}));
    client.refused("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": "./a.xml"}));
}

#[test]
fn malformed_xml_is_refused_with_its_place_and_writes_nothing() {
    let world = World::new(&[("a.xml", "<a>\n<b></a>"), ("old.json", "{}")]);
    let client = world.serve(&["--full-access"]);
    for target in ["old.json", "new/a.json"] {
        assert_has(&client.refused("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": target})), &["line 2"]);
    }
    assert_has(&client.refused("xml_structure", json!({"path": "a.xml"})), &["line 2", "column"]);
}

#[test]
fn an_external_entity_is_never_loaded() {
    let world = World::new(&[("a.xml", r#"<!DOCTYPE a [<!ENTITY e SYSTEM ".env">]><a>&e;</a>"#), (".env", SECRET)]);
    let reply = world.serve(&[]).call("xml_to_json_string", json!({"xmlPath": "a.xml"}));
    assert!(!reply.text.contains(SECRET), "{}", reply.text);
}

#[test]
fn a_cut_reply_is_valid_json_with_the_notice_in_a_second_block() {
    let items: String = (0..300).map(|number| format!("<item{number}>é {number}</item{number}>")).collect();
    let world = World::new(&[("a.xml", &format!("<all>{items}</all>"))]);
    let client = world.serve(&["--max-response-bytes", "1000"]);
    for (tool, arguments) in [
        ("xml_to_json_string", json!({"xmlPath": "a.xml"})),
        ("xml_to_json_string", json!({"xmlPath": "a.xml", "options": {"preserveOrder": false}})),
        ("xml_query", json!({"path": "a.xml", "query": "/all/*"})),
        ("xml_query", json!({"path": "a.xml", "query": "string(/all)"})),
        ("xml_query", json!({"path": "a.xml", "structureOnly": true})),
        ("xml_query", json!({"path": "a.xml", "query": "/all/*", "maxBytes": 60})),
        ("xml_structure", json!({"path": "a.xml"})),
        ("xml_structure", json!({"path": "a.xml", "maxBytes": 60})),
    ] {
        let result = client.result(tool, arguments.clone());
        let blocks: Vec<&str> = result.content.iter().map(|block| block.as_text().unwrap().text.as_str()).collect();
        assert!(blocks.len() == 2 && blocks.concat().len() <= 1000, "{tool} {arguments}: {blocks:?}");
        parsed(blocks[0]);
    }
}
