//! The two JSON shapes, and writing them out.

use super::*;
use crate::xml::convert::convert;

fn written(xml: &str, options: ConvertOptions, job: &Job<'_>) -> Result<String, XmlError> {
    let mut out = Vec::new();
    to_json(Cursor::new(xml), &mut out, &options, job).map(|_| String::from_utf8(out).unwrap())
}

#[test]
fn the_shapes_are_those_of_fast_xml_parser() {
    for (xml, ordered, grouped) in [
        (
            SHOP,
            r##"[{"shop":[{"item":[{"#text":"Tea"}],":@":{"@_sku":"a"}},{"item":[{"#text":"007"}]}],":@":{"@_id":"7"}}]"##,
            r##"{"shop":{"item":[{"#text":"Tea","@_sku":"a"},"007"],"@_id":"7"}}"##,
        ),
        ("<a/>", r#"[{"a":[]}]"#, r#"{"a":""}"#),
        ("<a><b/><c/><b/></a>", r#"[{"a":[{"b":[]},{"c":[]},{"b":[]}]}]"#, r#"{"a":{"b":["",""],"c":""}}"#),
        (
            "<?xml version='1.0'?><?run it?><a>x<!--c-->y</a>",
            r##"[{"?xml":[{"#text":""}],":@":{"@_version":"1.0"}},{"?run":[{"#text":"it"}]},{"a":[{"#text":"xy"}]}]"##,
            r#"{"?xml":{"@_version":"1.0"},"?run":"it","a":"xy"}"#,
        ),
    ] {
        assert_eq!(converted(xml, Order::Preserve), ordered);
        assert_eq!(converted(xml, Order::GroupByName), grouped);
    }
}

#[test]
fn indentation_goes_and_meant_spaces_stay() {
    for (xml, expected) in [
        ("<a>\n  <b>\n    x y\n  </b>\n  <c>\n  </c>\n</a>", &["x y"][..]),
        ("<p>Hello <b>big</b> <i>wide</i>\nworld </p>", &["Hello ", "big", " ", "wide", "\nworld "]),
        ("<p><b>big </b> <i>wide</i></p>", &["big ", " ", "wide"]),
        ("<a>\n  <![CDATA[\n x\n]]>\n</a>", &["\n x\n"]),
        ("<a xml:space='preserve'>\n<b>\nx</b></a>", &["\n", "\nx"]),
    ] {
        let json = converted(xml, Order::Preserve);
        let texts = json.split(r##""#text":"##).skip(1).map(|rest| rest.split_once('}').unwrap().0);
        let texts: Vec<String> = texts.map(|text| serde_json::from_str(text).unwrap()).collect();
        assert_eq!(texts, expected, "{xml}");
    }
}

#[test]
fn attributes_can_be_left_out() {
    let options = ConvertOptions { attributes: Attributes::Omit, order: Order::GroupByName, layout: Layout::Compact };
    assert_eq!(written(SHOP, options, &job(SHOP)).unwrap(), "{\"shop\":{\"item\":[\"Tea\",\"007\"]}}\n");
}

#[test]
fn a_file_is_indented_as_serde_json_would() {
    let mut random = Random(2);
    for order in [Order::Preserve, Order::GroupByName].repeat(10) {
        let xml = random.document();
        let value: Value = serde_json::from_str(&converted(&xml, order)).unwrap();
        let options = ConvertOptions { order, ..ConvertOptions::default() };
        assert_eq!(written(&xml, options, &job(&xml)).unwrap(), format!("{value:#}\n"));
    }
}

#[test]
fn grouping_in_two_passes_gives_the_same_json() {
    let mut random = Random(3);
    let options = ConvertOptions { order: Order::GroupByName, ..ConvertOptions::default() };
    for large in 0..150 {
        let (xml, mut out) = (random.document(), Vec::new());
        convert(Cursor::new(&xml), &mut out, &options, &job(&xml), large).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), converted(&xml, Order::GroupByName), "{xml}");
    }
}

#[test]
fn a_part_of_a_document_is_never_a_finished_file() {
    let xml = catalog(10_000);
    for order in [Order::Preserve, Order::GroupByName] {
        let options = ConvertOptions { order, ..ConvertOptions::default() };
        let stopped = written(&xml, options, &Job { keep_going: &|| false, ..job(&xml) });
        assert!(matches!(stopped, Err(XmlError::Interrupted)));
        let capped = written(&xml, options, &Job { max_bytes: Some(100), ..job(&xml) });
        assert!(matches!(capped, Err(XmlError::PartialConversion { .. })));
    }
}

#[test]
fn a_full_disk_is_an_error() {
    let outcome = to_json(Cursor::new(SHOP), &mut [0_u8; 10].as_mut_slice(), &ConvertOptions::default(), &job(SHOP));
    assert!(matches!(outcome, Err(XmlError::Write(_))));
}
