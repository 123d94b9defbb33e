//! Input that is meant to exhaust the stack, the memory or the time.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

fn on_a_worker_stack(test: fn()) {
    let size = if cfg!(debug_assertions) { 8 << 20 } else { 2 << 20 };
    std::thread::Builder::new().stack_size(size).spawn(test).unwrap().join().unwrap();
}

#[test]
fn elements_nest_to_the_limit_and_no_further() {
    on_a_worker_stack(|| {
        let xml = nested("<a>", "x", "</a>", MAX_DEPTH);
        assert_eq!(values(&xml, "count(//text()/ancestor::a)"), ["1000"]);
        for order in [Order::Preserve, Order::GroupByName] {
            assert!(converted(&xml, order).contains(r#""x""#));
        }
        let options = StructureOptions { depth: usize::MAX, ..StructureOptions::default() };
        assert_eq!(
            structure(xml.as_bytes(), &options, &job(&xml)).unwrap().json.matches("children").count(),
            MAX_DEPTH
        );
        assert!(refusal(format!("<a>{xml}</a>"), "/a").contains("limit of 1000 levels at line 1, column 3001"));
    });
}

#[test]
fn queries_nest_to_the_limit_and_no_further() {
    on_a_worker_stack(|| {
        let xml = nested("<a>", "1", "</a>", 200);
        for (open, close) in [("(", ")"), ("not(", ")"), ("a[", "]"), ("b|a[0 or 1 and 1=1<2+1*-", "]"), ("/a[", "]")] {
            assert!(ask(&xml, &nested(open, "a", close, MAX_QUERY_DEPTH)).is_ok(), "{open}");
            assert!(refusal(&xml, &nested(open, "a", close, 10_000)).contains("limit of 100 levels"), "{open}");
        }
    });
}

#[test]
fn a_long_flat_query_needs_no_stack() {
    on_a_worker_stack(|| {
        for piece in ["1+", "-", "a|", "a/", "a or "] {
            assert!(ask(SHOP, &format!("{}a", piece.repeat(30_000))).is_ok(), "{piece}");
        }
    });
}

#[test]
fn entities_cannot_blow_up() {
    let levels: String = (1..10).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    let laughs = format!("<!DOCTYPE a [<!ENTITY e0 '{}'>{levels}]>\n", "ha".repeat(500));
    let circle = "<!DOCTYPE a [<!ENTITY e9 '&f;'><!ENTITY f '&e9;'>]>\n";
    for (doctype, limit) in [(&*laughs, "limit of 10 MB"), (circle, "limit of 40 levels")] {
        for root in ["<a>&e9;</a>", "<a b='&e9;'/>"] {
            let message = refusal(format!("{doctype}{root}"), "/a");
            assert!(message.contains(limit) && message.contains("line 2, column 4"), "{message}");
        }
    }
    assert!(refusal("<!DOCTYPE a [<!ENTITY % p '&#37;p;'>%p;]><a/>", "/a").contains("limit of 40 levels"));
}

/// The evaluator asks whether to go on after a fixed amount of work, so its questions measure work without a clock.
#[test]
fn selecting_siblings_is_linear() {
    let xml = format!("<r>{}</r>", "<i/>".repeat(50_000));
    for (xpath, expected) in [
        ("/r/i", "50000"),
        ("//i/following-sibling::i", "49999"),
        ("//i/preceding-sibling::i[1]", "49999"),
        ("//i[following-sibling::i]", "49999"),
        ("//i/preceding::i | //i/following::i", "50000"),
        ("//i[position() < count(//i)]", "49999"),
    ] {
        let questions = AtomicUsize::new(0);
        let job = Job { keep_going: &|| questions.fetch_add(1, Ordering::Relaxed) < 640, ..job(&xml) };
        let answer = query(xml.as_bytes(), &asking(&format!("count({xpath})")), &job).unwrap();
        assert_eq!((values_of(&answer), answer.notice), (vec![expected.to_owned()], None), "{xpath}");
    }
}

#[test]
fn when_time_is_up_what_was_found_is_given_as_partial() {
    for (items, xpath) in [(20_000, "//name"), (2_000, "//name[count(following::*) >= 0]")] {
        let xml = catalog(items);
        let questions = AtomicUsize::new(0);
        let job = Job { keep_going: &|| questions.fetch_add(1, Ordering::Relaxed) < 4, ..job(&xml) };
        let answer = query(xml.as_bytes(), &asking(xpath), &job).unwrap();
        let found = values_of(&answer);
        assert!(found[0] == "Part 0" && found.len() < items);
        assert!(answer.notice.unwrap().starts_with("Partial: the call was stopped or ran out of time"));
    }
}

#[test]
fn a_string_function_can_be_stopped_inside_one_text() {
    // Short enough that fetching the text does not yet ask whether to go on.
    let xml = format!("<a>{}</a>", "x ".repeat(5_000));
    let stopped = Job { keep_going: &|| false, ..job(&xml) };
    let notice = |xpath| query(xml.as_bytes(), &asking(xpath), &stopped).unwrap().notice;
    assert_eq!(notice("string-length(/a)"), None);
    for xpath in ["boolean(translate(/a, 'x', 'y'))", "boolean(normalize-space(/a))", "boolean(substring(/a, 2))"] {
        assert!(notice(xpath).is_some_and(|notice| notice.starts_with("Partial")), "{xpath}");
    }
}

#[test]
fn a_conversion_can_be_stopped_while_it_writes_far_more_than_it_reads() {
    let xml = nested("<a>", &"<b/>".repeat(10_000), "</a>", MAX_DEPTH - 1);
    for order in [Order::Preserve, Order::GroupByName] {
        let options = ConvertOptions { order, layout: Layout::Indented(10), ..ConvertOptions::default() };
        let mut out = Vec::new();
        let outcome = to_json(Cursor::new(&xml), &mut out, &options, &Job { keep_going: &|| false, ..job(&xml) });
        assert!(matches!(outcome, Err(XmlError::Interrupted)) && out.len() < 10 << 20, "{} bytes", out.len());
    }
}
