//! Tests of the whole module, through the functions that the tools call.

mod batches;
mod convert;
mod files;
mod limits;
mod replies;
mod xpath;

use std::io::Cursor;

use serde_json::Value;

use super::*;

const SHOP: &str = r#"<shop id="7"><item sku="a">Tea</item><item>007</item></shop>"#;

fn job(xml: impl AsRef<[u8]>) -> Job<'static> {
    Job { size: xml.as_ref().len() as u64, max_bytes: None, budget: 1 << 20, keep_going: &|| true }
}

fn asking(xpath: &str) -> QueryOptions<'_> {
    QueryOptions { query: Some(xpath), ..QueryOptions::default() }
}

fn ask(xml: impl AsRef<[u8]>, xpath: &str) -> Result<Answer, XmlError> {
    query(xml.as_ref(), &asking(xpath), &job(&xml))
}

fn refusal(xml: impl AsRef<[u8]>, xpath: &str) -> String {
    ask(xml, xpath).unwrap_err().to_string()
}

fn parsed(answer: &Answer) -> Value {
    serde_json::from_str(&answer.json).unwrap()
}

fn values_of(answer: &Answer) -> Vec<String> {
    parsed(answer).as_array().unwrap().iter().map(|entry| entry["value"].as_str().unwrap().to_owned()).collect()
}

fn values(xml: impl AsRef<[u8]>, xpath: &str) -> Vec<String> {
    values_of(&ask(xml, xpath).unwrap())
}

fn converted(xml: &str, order: Order) -> String {
    to_json_string(Cursor::new(xml), &ConvertOptions { order, ..ConvertOptions::default() }, &job(xml)).unwrap().json
}

fn catalog(items: usize) -> String {
    let items: String = (0..items).map(|n| format!("<item n=\"{n}\"><name>Part {n}</name></item>\n")).collect();
    format!("<catalog>\n{items}</catalog>")
}

/// Seeded documents with few names, so that queries match and groups interleave.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn document(&mut self) -> String {
        let content: String = (0..6).map(|_| self.element(3)).collect();
        format!("<?top?><a xmlns:p='urn:p' x='1'>{content}</a><!--end-->")
    }

    fn element(&mut self, depth: usize) -> String {
        let name = self.pick(&["a", "b", "c", "p:a"]);
        let mut xml = format!("<{name}{}>", self.pick(&["", " x='1'", " x='2' y='\"'", " xml:lang='en'"]));
        for _ in 0..self.below(5) {
            if depth > 0 && self.below(3) > 0 {
                xml += &self.element(depth - 1);
            } else {
                xml += self.pick(&["1", "2", "é&amp;\\", "\n ", "<![CDATA[1]]>", "<!--c-->", "<?pi d?>"]);
            }
        }
        format!("{xml}</{name}>")
    }
}
