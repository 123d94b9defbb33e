//! The shapes of the replies, and how they are cut.

use super::*;
use crate::xml::json::cut;

fn small(xml: &str) -> Job<'static> {
    Job { budget: 1_000, ..job(xml) }
}

/// The notice of an answer that was cut properly.
fn notice_of_cut(answer: &Answer) -> &str {
    parsed(answer);
    let notice = answer.notice.as_deref().unwrap();
    assert!((500..=1_000).contains(&(answer.json.len() + notice.len())), "{answer:?}");
    notice
}

#[test]
fn each_kind_of_match_has_its_shape() {
    for (xpath, expected) in [
        (
            "//item[@sku='a']",
            r#"[{"type":"element","name":"item","value":"Tea","attributes":[{"name":"sku","value":"a"}],"line":1}]"#,
        ),
        ("//item[2]", r#"[{"type":"element","name":"item","value":"007","line":1}]"#),
        ("//item/@sku", r#"[{"type":"attribute","name":"sku","value":"a"}]"#),
        ("//item/text()", r#"[{"type":"text","value":"Tea"},{"type":"text","value":"007"}]"#),
        ("count(//item)", r#"[{"type":"number","value":"2"}]"#),
        ("name(/*)", r#"[{"type":"string","value":"shop"}]"#),
        ("not(/)", r#"[{"type":"boolean","value":"false"}]"#),
        ("//none", "[]"),
    ] {
        assert_eq!(ask(SHOP, xpath).unwrap(), Answer { json: expected.to_owned(), notice: None });
    }
}

#[test]
fn options_change_what_a_query_shows() {
    let run = |options| query(SHOP.as_bytes(), &options, &job(SHOP)).unwrap();
    let bare = run(QueryOptions { attributes: Attributes::Omit, ..QueryOptions::default() });
    assert_eq!(
        bare.json,
        r#"[{"type":"element","name":"shop","value":"Tea007","line":1,"xml":"<shop><item>Tea</item><item>007</item></shop>"}]"#
    );
    let tags = run(QueryOptions { mode: QueryMode::StructureOnly, ..QueryOptions::default() });
    assert_eq!(tags.json, r#"{"rootElement":"shop","tags":["shop","item"],"count":3}"#);
    let first = run(QueryOptions { max_results: Some(1), ..asking("//item") });
    assert_eq!(
        first.notice.unwrap(),
        "Showing 1 of 2 matches. For the rest, call xml_query with the query: (//item)[position() > 1]"
    );
}

#[test]
fn the_structure_merges_siblings_of_one_name() {
    let xml = "<r xmlns='urn:d' xmlns:x='urn:x'><a k='1'><b><c/></b></a><a k='2'><x:d/></a></r>";
    assert_eq!(
        structure(xml.as_bytes(), &StructureOptions::default(), &job(xml)).unwrap().json,
        concat!(
            r#"{"rootElement":"r","elements":{"r":1,"a":2,"b":1,"c":1,"x:d":1},"attributes":{"a@k":2},"#,
            r#""namespaces":{"default":"urn:d","x":"urn:x"},"hierarchy":{"name":"r","children":[{"name":"a","children":["#,
            r#"{"name":"b","children":[],"hasChildren":true},{"name":"x:d","children":[]}]}]}}"#
        )
    );
}

#[test]
fn following_the_notices_gives_every_match_once() {
    let xml = catalog(100);
    let (mut next, mut found) = (Some("//item[name]/name".to_owned()), Vec::new());
    while let Some(xpath) = next {
        let answer = query(xml.as_bytes(), &asking(&xpath), &small(&xml)).unwrap();
        found.extend(values_of(&answer));
        next = answer.notice.is_some().then(|| notice_of_cut(&answer).split_once("query: ").unwrap().1.to_owned());
    }
    assert_eq!(found, values(&xml, "//name"));
}

#[test]
fn one_long_value_is_cut_visibly_and_keeps_its_line() {
    let xml = format!("<a k='v'>{}</a>", "é\"\n".repeat(2_000));
    let answer = query(xml.as_bytes(), &asking("/a"), &small(&xml)).unwrap();
    assert!(notice_of_cut(&answer).contains("substring()"));
    assert!(answer.json.ends_with(r#"…","attributes":[{"name":"k","value":"v"}],"line":1}]"#));
}

#[test]
fn a_cut_structure_keeps_every_section() {
    let xml = format!("<r>{}</r>", (0..2_000).map(|n| format!("<e{n} k='1'/>")).collect::<String>());
    let answer = structure(xml.as_bytes(), &StructureOptions::default(), &small(&xml)).unwrap();
    assert!(notice_of_cut(&answer).contains("elements"));
    assert_eq!(parsed(&answer)["hierarchy"]["children"][0]["name"], "e0");
}

#[test]
fn a_cut_conversion_points_to_the_file_tool() {
    let xml = catalog(200);
    for order in [Order::Preserve, Order::GroupByName] {
        let options = ConvertOptions { order, ..ConvertOptions::default() };
        assert!(
            notice_of_cut(&to_json_string(Cursor::new(&xml), &options, &small(&xml)).unwrap()).contains("xml_to_json")
        );
    }
}

#[test]
fn json_can_be_cut_at_any_length() {
    let text = "a\\u\u{1}é\"]},".repeat(8);
    let json = serde_json::json!([{ &text: [text, {}, [[1, 2], "x"]], "k": text }, text]).to_string();
    for room in 2..=json.len() {
        let kept = cut(&json, room);
        assert!(kept.len() <= room && serde_json::from_str::<Value>(&kept).is_ok(), "{room}: {kept}");
    }
}

#[test]
fn max_bytes_closes_the_open_elements_wherever_it_falls() {
    let xml = "<r><a k='é'>é&amp;<![CDATA[x]]></a><!--c--><a/></r>";
    for max_bytes in 0..=xml.len() as u64 {
        let job = Job { max_bytes: Some(max_bytes), ..job(xml) };
        match to_json_string(Cursor::new(xml), &ConvertOptions::default(), &job) {
            Ok(answer) => {
                assert!(parsed(&answer)[0]["r"].is_array() && answer.notice.is_some() == (max_bytes < job.size))
            }
            Err(error) => assert!(max_bytes < 3 && error.to_string().contains("raise maxBytes"), "{error}"),
        }
    }
}
