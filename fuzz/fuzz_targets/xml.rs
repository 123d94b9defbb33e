//! XML and XPath. The fields are a document and a query, which also runs on a fixed document.

#![no_main]

use std::io::Cursor;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use palisade::xml::{self, Answer, ConvertOptions, Job, Order, QueryMode, QueryOptions, StructureOptions, XmlError};
use serde::de::IgnoredAny;
use serde_json::Value;

const BUDGET: usize = 1000;
const SAMPLE: &[u8] = b"<a xmlns:p='u' k='1'><b k='2'>x<c/>y</b><!--z--><p:b>3</p:b><b><b>4</b></b><?i j?></a>";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [document, query] = palisade_fuzz::fields(input);
    if let Ok(query) = str::from_utf8(query) {
        [SAMPLE, document].into_iter().for_each(|document| check_query(document, query));
    }
    check_document(document);
});

/// An answer that is whole. Whole or cut, it must be valid JSON within the budget.
fn whole(document: &[u8], work: impl FnOnce(&Job<'_>) -> Result<Answer, XmlError>) -> Option<Value> {
    let asked = AtomicUsize::new(0);
    let keep_going = || asked.fetch_add(1, Relaxed) < 10_000;
    let job = Job { size: document.len() as u64, max_bytes: None, budget: BUDGET, keep_going: &keep_going };
    let Answer { json, notice } = work(&job).ok()?;
    assert!(json.len() + notice.as_ref().map_or(0, String::len) <= BUDGET);
    assert!(serde_json::from_str::<IgnoredAny>(&json).is_ok(), "{json}");
    serde_json::from_str(&json).ok().filter(|_| notice.is_none())
}

fn ask(document: &[u8], query: &str, mode: QueryMode) -> Option<Value> {
    whole(document, |job| xml::query(document, &QueryOptions { query: Some(query), mode, ..Default::default() }, job))
}

/// A union with itself selects the same nodes, but is planned another way.
fn check_query(document: &[u8], query: &str) {
    let Some(plain) = ask(document, query, QueryMode::Matches) else { return };
    let union = ask(document, &format!("({query}) | ({query})"), QueryMode::Matches);
    assert!(union.as_ref().is_none_or(|union| *union == plain), "{plain} against {union:?}");
}

fn check_document(document: &[u8]) {
    whole(document, |job| xml::structure(document, &StructureOptions::default(), job));
    let counted = ask(document, "count(//*)", QueryMode::Matches);
    if let (Some(counted), Some(tags)) = (&counted, ask(document, "", QueryMode::StructureOnly)) {
        assert_eq!(counted[0]["value"], tags["count"].to_string());
    }
    for order in [Order::Preserve, Order::GroupByName] {
        let options = ConvertOptions { order, ..Default::default() };
        let Some(reply) = whole(document, |job| xml::to_json_string(Cursor::new(document), &options, job)) else {
            continue;
        };
        let job = Job { size: document.len() as u64, max_bytes: None, budget: BUDGET, keep_going: &|| true };
        let mut file = Vec::new();
        xml::to_json(Cursor::new(document), &mut file, &options, &job).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&file).unwrap(), reply);
    }
}
