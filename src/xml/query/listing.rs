//! The matches of a query as a JSON array. All are counted, and only those that the reply may show are kept.

use std::ops::Range;

use super::QueryOptions;
use crate::xml::json::{cut, quoted};
use crate::xml::tree::{Kind, Node, Tree};
use crate::xml::{Answer, Attributes, notice, room_beside};

/// A query longer than this is not repeated in a notice.
const QUOTABLE: usize = 200;

/// One match, in three parts so that a long value can be cut without losing what follows it.
struct Entry {
    before: String,
    value: String,
    after: String,
}

impl Entry {
    fn len(&self) -> usize {
        self.before.len() + self.value.len() + self.after.len()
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
        }
    }

    pub fn matches(&self) -> u64 {
        self.matches
    }

    /// Whether a later match may still be shown.
    pub fn has_room(&self) -> bool {
        self.bytes <= self.budget && self.entries.len() < self.max_results && self.matches < self.positions.end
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
            let details = if tree.kind(node) == Kind::Element { self.details(tree, node) } else { String::new() };
            self.push(kind, name, tree.value(node), details);
        }
        self.matches += 1;
    }

    /// Makes the listing one value of this `kind`, whatever was counted before.
    pub fn set_value(&mut self, kind: &str, value: &str) {
        (self.positions, self.matches) = (0..1, 1);
        self.push(kind, None, value, String::new());
    }

    fn push(&mut self, kind: &str, name: Option<&str>, value: &str, details: String) {
        let name = name.map(|name| format!(r#""name":{},"#, quoted(name))).unwrap_or_default();
        let before = format!(r#"{{"type":"{kind}",{name}"value":"#);
        let entry = Entry { before, value: self.quoted_start(value), after: details + "}" };
        self.bytes += entry.len() + 1;
        self.entries.push(entry);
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
        quoted(value.get(..value.ceil_char_boundary(self.budget)).unwrap_or(value))
    }

    /// `partial` says why the document was not read to its end.
    pub fn finish(mut self, query: &str, partial: Option<String>) -> Answer {
        loop {
            let notice = notice([partial.clone(), self.left_out(query)]);
            let fits = self.bytes <= room_beside(notice.as_deref(), self.budget);
            match self.entries.as_slice() {
                [only] if !fits => return self.shortened(only, notice),
                [.., last] if !fits => self.bytes -= last.len() + 1,
                all => {
                    let all: Vec<_> =
                        all.iter().map(|entry| [&*entry.before, &entry.value, &entry.after].concat()).collect();
                    return Answer { json: format!("[{}]", all.join(",")), notice };
                }
            }
            self.entries.pop();
        }
    }

    fn shortened(&self, entry: &Entry, other: Option<String>) -> Answer {
        let advice = "The result is longer than the reply budget and was cut. Query the nodes inside it, or read its \
                      value in pieces with substring().";
        let notice = notice([other, Some(advice.to_owned())]);
        let room = room_beside(notice.as_deref(), self.budget);
        let Entry { before, value, after } = entry;
        let value = cut(value, room.saturating_sub(before.len() + after.len() + 2).max(room / 3));
        Answer { json: cut(&format!("[{before}{value}{after}]"), room), notice }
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
