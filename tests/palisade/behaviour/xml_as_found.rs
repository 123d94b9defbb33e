//! XML as programs write it, and elements as XML in the reply to a query.

use serde_json::{Value, json};

use super::{assert_has, assert_lacks};
use crate::client::Client;
use crate::world::World;

/// The matches, and the notice if there is one.
fn query(client: &Client<'_>, mut arguments: Value) -> (Value, String) {
    arguments["path"] = "a.xml".into();
    let reply = client.ok("xml_query", arguments);
    let (json, notice) = reply.split_once('\n').unwrap_or((&reply, ""));
    (serde_json::from_str(json).unwrap(), notice.to_owned())
}

/// The reply of each XML tool to `a.xml`.
fn replies(client: &Client<'_>) -> [String; 5] {
    [
        client.ok("xml_query", json!({"path": "a.xml"})),
        client.ok("xml_query", json!({"path": "a.xml", "structureOnly": true})),
        client.ok("xml_structure", json!({"path": "a.xml"})),
        client.ok("xml_to_json_string", json!({"xmlPath": "a.xml"})),
        client.ok("xml_to_json", json!({"xmlPath": "a.xml", "jsonPath": "a.json"})),
    ]
}

#[test]
fn blank_lines_before_the_declaration_are_read_with_a_note() {
    let world = World::new(&[]);
    let client = world.serve(&["--full-access"]);
    let utf16 = "\r\n\r\n<?xml version='1.0'?><a>Ã©</a>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    // These two bytes are also valid UTF-8, so overlooking the declaration would not fail but misread them.
    for bytes in [b"\r\n \n<?xml version='1.0' encoding='ISO-8859-1'?><a>\xC3\xA9</a>".to_vec(), utf16] {
        world.write("a.xml", bytes);
        assert_eq!(query(&client, json!({})).0, json!([{"type": "element", "name": "a", "value": "Ã©", "line": 3}]));
        replies(&client).iter().for_each(|reply| assert_has(reply, &["Note:", "before its XML declaration"]));
    }
    world.write("a.xml", "\n\n<a>&#10;</a>");
    replies(&client).iter().for_each(|reply| assert_lacks(reply, &["Note:"]));
}

#[test]
fn references_to_control_characters_are_read_with_a_note() {
    let report = "<!DOCTYPE a [<!ENTITY bell '&#7;'>]><a b='&#x1B;[0m'>&#27;[31m&#0;&bell;</a>";
    let world = World::new(&[("a.xml", report)]);
    let client = world.serve(&["--full-access"]);
    assert_eq!(query(&client, json!({"query": "concat(//@b, /a)"})).0[0]["value"], "\x1b[0m\x1b[31m\0\x07");
    replies(&client).iter().for_each(|reply| assert_has(reply, &["Note:", "control characters (&#27;)"]));
    assert_has(&world.read("a.json"), &[r"\u001b[31m"]);
}

#[test]
fn an_element_that_holds_elements_also_gives_its_xml() {
    let list =
        "<list xmlns:p=\"urn:p\" n=\"&quot;&#10;\">\n <p:a>1 &lt; 2 &amp; &#27;</p:a><b><c/></b><!--x--><?y z?></list>";
    let world = World::new(&[("a.xml", &format!("<top>{list}<after/></top>"))]);
    let client = world.serve(&[]);
    assert_eq!(query(&client, json!({"query": "//list"})).0[0]["xml"], list);
    let children = query(&client, json!({"query": "//list/*"})).0;
    assert_eq!((children[0].get("xml"), &children[1]["xml"]), (None, &json!("<b><c/></b>")));
    let bare = query(&client, json!({"query": "//list", "includeAttributes": false})).0;
    assert!(bare[0]["xml"].as_str().unwrap().starts_with("<list>\n <p:a>"));
}

#[test]
fn a_long_xml_is_cut_before_the_value_is() {
    let world = World::new(&[("a.xml", &format!("<r><in>first{}last</in>outside</r>", "<e n='1'/>".repeat(50_000)))]);
    let client = world.serve(&["--max-response-bytes", "1000"]);
    let (matches, notice) = query(&client, json!({"query": "//in"}));
    let xml = matches[0]["xml"].as_str().unwrap();
    assert_eq!(matches[0]["value"], "firstlast");
    assert!(xml.starts_with("<in>first<e n=\"1\"/>") && xml.ends_with('…'), "{xml}");
    assert!(matches.to_string().len() + notice.len() <= 1000);
    assert_has(&notice, &["was cut"]);
}

#[test]
fn a_tag_or_doctype_past_its_limit_is_refused() {
    let attributes = |count| (0..count).map(|number| format!(" a{number}=''")).collect::<String>();
    let world = World::new(&[
        ("a.xml", &format!("<r><a{}/></r>", attributes(10_000))),
        ("attributes.xml", &format!("<r><a{}/></r>", attributes(10_001))),
        ("doctype.xml", &format!("<!DOCTYPE a [{}]><a/>", " ".repeat(10_000_000))),
    ]);
    let client = world.serve(&[]);
    assert_eq!(query(&client, json!({"query": "count(//@*)"})).0[0]["value"], "10000");
    for (path, limit) in [("attributes.xml", "limit of 10000 attributes"), ("doctype.xml", "limit of 10 MB")] {
        assert_has(&client.refused("xml_structure", json!({"path": path})), &[limit]);
    }
}
