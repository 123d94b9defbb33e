//! The matches of a query as a JSON array. All are counted, and only those that the reply may show are kept.

use std::ops::Range;

use super::{QueryOptions, markup};
use crate::xml::json::{cut, quoted};
use crate::xml::tree::{Kind, Node, Tree};
use crate::xml::{Answer, Attributes, notice, room_beside};

/// A query longer than this is not repeated in a notice.
const QUOTABLE: usize = 200;

const XML_KEY: &str = r#","xml":"#;
/// With less room than this, the `xml` of a cut match is left out.
const LEAST_XML_BYTES: usize = 60;

/// One match as pieces of JSON, so that a long value or a long `xml` can be cut without losing the rest.
struct Entry {
    before: String,
    value: String,
    /// The attributes and the line of an element.
    after: String,
    xml: Option<String>,
}

/// A listed element whose end is still to be read. It overflows the reply, so it is the last entry.
struct Unfinished {
    depth: usize,
    /// Its text so far, as far as the reply could show it.
    value: String,
}

impl Entry {
    fn len(&self) -> usize {
        let xml = self.xml.as_ref().map_or(0, |xml| XML_KEY.len() + xml.len());
        self.before.len() + self.value.len() + self.after.len() + xml + "}".len()
    }

    fn json(&self) -> String {
        let (key, xml) = self.xml.as_deref().map_or(("", ""), |xml| (XML_KEY, xml));
        [&self.before, &self.value, &self.after, key, xml, "}"].concat()
    }

    /// An array of this entry alone in `room` bytes. The `xml` gets what the value leaves.
    fn cut_to(mut self, room: usize) -> String {
        let xml = self.xml.take();
        let frame = self.len() - self.value.len() + "[]".len();
        self.value = cut(&self.value, room.saturating_sub(frame).max(room / 3));
        let left = room.saturating_sub(frame + self.value.len() + XML_KEY.len());
        self.xml = xml.filter(|_| left >= LEAST_XML_BYTES).map(|xml| cut(&xml, left));
        cut(&format!("[{}]", self.json()), room)
    }
}

pub struct Listing {
    positions: Range<u64>,
    max_results: usize,
    attributes: Attributes,
    budget: usize,
    entries: Vec<Entry>,
    /// The length of the array of all `entries`.
    bytes: usize,
    matches: u64,
    unfinished: Option<Unfinished>,
}

impl Listing {
    pub fn new(positions: Range<u64>, options: &QueryOptions<'_>, budget: usize) -> Self {
        let max_results = options.max_results.unwrap_or(usize::MAX);
        Self {
            positions,
            max_results,
            attributes: options.attributes,
            budget,
            entries: Vec::new(),
            bytes: 1,
            matches: 0,
            unfinished: None,
        }
    }

    pub fn matches(&self) -> u64 {
        self.matches
    }

    /// Whether a later match may still be shown.
    pub fn has_room(&self) -> bool {
        self.bytes <= self.budget && self.entries.len() < self.max_results && self.matches < self.positions.end
    }

    /// Whether the part of `element` that has been read is already more than a reply can show.
    pub fn overflows_reply(&self, tree: &Tree, element: Node) -> bool {
        tree.value(element).len() > self.budget || self.xml(tree, element).is_some_and(|xml| xml.len() > self.budget)
    }

    pub fn add_node(&mut self, tree: &Tree, node: Node) {
        if self.has_room() && self.positions.contains(&self.matches) {
            let name = Some(tree.name(node));
            let (kind, name) = match tree.kind(node) {
                Kind::Root => ("document", None),
                Kind::Element => ("element", name),
                Kind::Namespace => ("namespace", name),
                Kind::Attribute => ("attribute", name),
                Kind::Text => ("text", None),
                Kind::Comment => ("comment", None),
                Kind::Instruction => ("processing-instruction", name),
            };
            let mut entry = self.entry(kind, name, tree.value(node));
            if tree.kind(node) == Kind::Element {
                entry.after = self.details(tree, node);
                entry.xml = self.xml(tree, node).as_deref().map(quoted);
            }
            self.push(entry);
            if tree.is_open(node) {
                let value = start_of(tree.value(node), self.budget).to_owned();
                self.unfinished = Some(Unfinished { depth: tree.ancestors_or_self(node).skip(1).count(), value });
            }
        }
        self.matches += 1;
    }

    /// Takes each piece of text as it is read, to complete the value of an element that was listed before its end.
    pub fn text_follows(&mut self, text: &str) {
        if let Some(Unfinished { value, .. }) = &mut self.unfinished {
            value.push_str(start_of(text, self.budget.saturating_sub(value.len())));
        }
    }

    /// Takes each end tag as it is read. The root element is at depth 1.
    pub fn element_ends(&mut self, depth: usize) {
        if let Some(finished) = self.unfinished.take_if(|unfinished| unfinished.depth == depth)
            && let Some(entry) = self.pop()
        {
            self.push(Entry { value: quoted(&finished.value), ..entry });
        }
    }

    /// Makes the listing one value of this `kind`, whatever was counted before.
    pub fn set_value(&mut self, kind: &str, value: &str) {
        (self.positions, self.matches) = (0..1, 1);
        self.push(self.entry(kind, None, value));
    }

    fn entry(&self, kind: &str, name: Option<&str>, value: &str) -> Entry {
        let name = name.map(|name| format!(r#""name":{},"#, quoted(name))).unwrap_or_default();
        let before = format!(r#"{{"type":"{kind}",{name}"value":"#);
        Entry { before, value: self.quoted_start(value), after: String::new(), xml: None }
    }

    fn push(&mut self, entry: Entry) {
        self.bytes += entry.len() + 1;
        self.entries.push(entry);
    }

    fn pop(&mut self) -> Option<Entry> {
        self.entries.pop().inspect(|entry| self.bytes -= entry.len() + 1)
    }

    fn xml(&self, tree: &Tree, element: Node) -> Option<String> {
        markup::of_parent(tree, element, self.attributes, self.budget)
    }

    fn details(&self, tree: &Tree, element: Node) -> String {
        let mut list = String::new();
        for attribute in tree.attributes(element).take_while(|_| self.attributes == Attributes::Include) {
            let (name, value) = (quoted(tree.name(attribute)), self.quoted_start(tree.value(attribute)));
            list += &format!(r#"{}{{"name":{name},"value":{value}}}"#, if list.is_empty() { "" } else { "," });
            if list.len() > self.budget {
                break;
            }
        }
        let attributes = if list.is_empty() { list } else { format!(r#","attributes":[{list}]"#) };
        format!(r#"{attributes},"line":{}"#, tree.line(element))
    }

    /// Enough of `value` to overflow the budget, if all of it would.
    fn quoted_start(&self, value: &str) -> String {
        quoted(start_of(value, self.budget))
    }

    /// `about_reading` is what there is to say about how the document was read.
    pub fn finish(mut self, query: &str, about_reading: Option<String>) -> Answer {
        loop {
            let notice = notice([about_reading.clone(), self.left_out(query)]);
            if self.entries.is_empty() || self.bytes <= room_beside(notice.as_deref(), self.budget) {
                let all: Vec<_> = self.entries.iter().map(Entry::json).collect();
                return Answer { json: format!("[{}]", all.join(",")), notice };
            }
            if let Some(only) = self.pop().filter(|_| self.entries.is_empty()) {
                return self.shortened(only, notice);
            }
        }
    }

    fn shortened(&self, entry: Entry, other: Option<String>) -> Answer {
        let advice = "The result is longer than the reply budget and was cut. Query the nodes inside it, or read its \
                      value in pieces with substring().";
        let notice = notice([other, Some(advice.to_owned())]);
        Answer { json: entry.cut_to(room_beside(notice.as_deref(), self.budget)), notice }
    }

    fn left_out(&self, query: &str) -> Option<String> {
        let (start, shown) = (self.positions.start, self.entries.len() as u64);
        let total = self.matches.min(self.positions.end).saturating_sub(start);
        if shown >= total {
            return None;
        }
        // Continuing a continuation replaces its predicate, so that the query neither grows nor stops streaming.
        let continued = query.trim().strip_suffix(']').and_then(|query| query.rsplit_once('['));
        let (nodes, skipped) = match continued {
            Some((nodes, _)) if start > 0 && self.positions.end == u64::MAX => (nodes.to_owned(), start + shown),
            _ => (format!("({})", query.trim()), shown),
        };
        let next = if nodes.len() <= QUOTABLE {
            format!("{nodes}[position() > {skipped}]")
        } else {
            format!("(this query)[position() > {shown}]")
        };
        Some(format!("Showing {shown} of {total} matches. For the rest, call xml_query with the query: {next}"))
    }
}

/// The first `bytes` bytes of `text`, and the rest of the character that they end in.
fn start_of(text: &str, bytes: usize) -> &str {
    text.get(..text.ceil_char_boundary(bytes)).unwrap_or(text)
}
