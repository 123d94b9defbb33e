//! A document, or the part of it that is in memory, as the nodes of the XPath data model.
//!
//! Nodes lie in one array in document order, an element followed by its namespace declarations, its attributes and its
//! descendants. Order is therefore a comparison of indices, a subtree is a range, and nothing recurses. All text lies
//! in one string in the same order, so the value of an element is a slice of it.

use std::iter::successors;
use std::ops::Range;

use super::read::Tag;

const XML_NAMESPACE: &str = "http://www.w3.org/XML/1998/namespace";
/// The `end` of an element that is still open.
const OPEN: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Root,
    Element,
    Namespace,
    Attribute,
    Text,
    Comment,
    Instruction,
}

/// A node of a [`Tree`]. Nodes compare in document order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Node {
    pub index: u32,
    /// Every element has namespace nodes of its own for the declarations in scope. Such a node is the element's index
    /// with that of the declaration here; for any other node this is 0.
    declaration: u32,
}

impl Node {
    pub const ROOT: Self = Self::at(0);

    pub const fn at(index: u32) -> Self {
        Self { index, declaration: 0 }
    }

    fn stored_at(self) -> u32 {
        if self.declaration == 0 { self.index } else { self.declaration }
    }
}

#[derive(Clone, Copy)]
struct Record {
    parent: u32,
    /// The index after the last descendant.
    end: u32,
    /// How long `Tree::text` and `Tree::labels` were before this node. Its share ends where the next node's starts.
    text: u32,
    label: u32,
    line: u32,
    name_length: u16,
    kind: Kind,
    is_id: bool,
}

const ROOT: Record =
    Record { parent: 0, end: OPEN, text: 0, label: 0, line: 0, name_length: 0, kind: Kind::Root, is_id: false };

pub(super) struct Tree {
    records: Vec<Record>,
    text: String,
    /// Each node's name and then its value, unless that is in `text`.
    labels: String,
    /// The open elements, outermost first.
    open: Vec<u32>,
}

/// Offsets fit, since the tree's owner holds it to the memory limit.
fn offset(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}

/// Building.
impl Tree {
    pub fn new() -> Self {
        let mut tree = Self { records: vec![ROOT], text: String::new(), labels: String::new(), open: Vec::new() };
        tree.push(Kind::Namespace, "xml", XML_NAMESPACE, 0, false);
        tree
    }

    pub fn start(&mut self, tag: &Tag<'_>) {
        self.open_element(tag.name, u32::try_from(tag.line).unwrap_or(u32::MAX));
        for attribute in tag.attributes() {
            if let Some(prefix) = attribute.declared_prefix() {
                self.push(Kind::Namespace, prefix, attribute.value, 0, false);
            }
        }
        for attribute in tag.attributes().filter(|attribute| attribute.declared_prefix().is_none()) {
            self.push(Kind::Attribute, attribute.name, attribute.value, 0, attribute.is_id);
        }
    }

    pub fn end(&mut self) {
        let end = self.len();
        if let Some(record) = self.open.pop().and_then(|index| self.records.get_mut(index as usize)) {
            record.end = end;
        }
    }

    pub fn text(&mut self, text: &str) {
        let parent = self.innermost();
        if !self.records.last().is_some_and(|last| last.kind == Kind::Text && last.parent == parent) {
            self.push(Kind::Text, "", "", 0, false);
        }
        self.text.push_str(text);
    }

    pub fn comment(&mut self, text: &str) {
        self.push(Kind::Comment, "", text, 0, false);
    }

    pub fn instruction(&mut self, target: &str, data: &str) {
        self.push(Kind::Instruction, target, data, 0, false);
    }

    /// Forgets everything but the open elements, with their attributes and namespaces.
    pub fn keep_open_elements(&mut self) {
        let mut kept = Self::new();
        kept.records.reserve(self.records.len());
        for element in self.open_elements() {
            kept.open_element(self.name(element), self.line(element));
            for node in (element.index + 1..self.first_child(element)).map(Node::at) {
                kept.push(self.kind(node), self.name(node), self.value(node), 0, self.is_id(node));
            }
        }
        *self = kept;
    }

    fn open_element(&mut self, name: &str, line: u32) {
        let index = self.len();
        self.push(Kind::Element, name, "", line, false);
        self.open.push(index);
    }

    fn innermost(&self) -> u32 {
        self.open.last().copied().unwrap_or(0)
    }

    #[inline]
    fn push(&mut self, kind: Kind, name: &str, value: &str, line: u32, is_id: bool) {
        self.records.push(Record {
            parent: self.innermost(),
            end: if kind == Kind::Element { OPEN } else { self.len() + 1 },
            text: offset(self.text.len()),
            label: offset(self.labels.len()),
            line,
            name_length: u16::try_from(name.len()).unwrap_or(u16::MAX),
            kind,
            is_id,
        });
        for label in [name, value] {
            if !label.is_empty() {
                self.labels.push_str(label);
            }
        }
    }
}

/// Reading.
impl Tree {
    pub fn len(&self) -> u32 {
        offset(self.records.len())
    }

    /// About the fewest bytes of XML that could spell what is held.
    pub fn weight(&self) -> usize {
        self.text.len() + self.labels.len() + self.records.len()
    }

    pub fn open_elements(&self) -> impl ExactSizeIterator<Item = Node> {
        self.open.iter().copied().map(Node::at)
    }

    /// Whether the end of `node` is still to be read.
    pub fn is_open(&self, node: Node) -> bool {
        self.kind(node) == Kind::Element && self.record(node.index).end == OPEN
    }

    pub fn kind(&self, node: Node) -> Kind {
        self.record(node.stored_at()).kind
    }

    /// Whether `node` is an attribute or a namespace, which have a parent without being its child.
    pub fn is_attached(&self, node: Node) -> bool {
        matches!(self.kind(node), Kind::Attribute | Kind::Namespace)
    }

    pub fn is_id(&self, node: Node) -> bool {
        self.record(node.stored_at()).is_id
    }

    pub fn line(&self, node: Node) -> u32 {
        self.record(node.index).line
    }

    /// The name as written, with its prefix.
    pub fn name(&self, node: Node) -> &str {
        let record = self.record(node.stored_at());
        let start = record.label as usize;
        self.labels.get(start..start + usize::from(record.name_length)).unwrap_or_default()
    }

    /// The prefix, which may be empty, and the local part of the name.
    pub fn split_name(&self, node: Node) -> (&str, &str) {
        let name = self.name(node);
        let qualified = matches!(self.kind(node), Kind::Element | Kind::Attribute);
        qualified.then(|| name.split_once(':')).flatten().unwrap_or(("", name))
    }

    /// The string-value of XPath.
    pub fn value(&self, node: Node) -> &str {
        let record = self.record(node.stored_at());
        let next = self.records.get(record.end as usize);
        let value = match record.kind {
            Kind::Root | Kind::Element | Kind::Text => {
                self.text.get(record.text as usize..next.map_or(self.text.len(), |next| next.text as usize))
            }
            Kind::Namespace | Kind::Attribute | Kind::Comment | Kind::Instruction => {
                let start = record.label as usize + usize::from(record.name_length);
                self.labels.get(start..next.map_or(self.labels.len(), |next| next.label as usize))
            }
        };
        value.unwrap_or_default()
    }

    pub fn parent(&self, node: Node) -> Option<Node> {
        let parent = if node.declaration == 0 { self.record(node.index).parent } else { node.index };
        (node != Node::ROOT).then_some(Node::at(parent))
    }

    pub fn ancestors_or_self(&self, node: Node) -> impl Iterator<Item = Node> {
        successors(Some(node), |&node| self.parent(node))
    }

    /// The indices of everything inside `node`, attributes and declarations included. Its end is what follows.
    pub fn inside(&self, node: Node) -> Range<u32> {
        let start = node.index + 1;
        start..if node.declaration == 0 { self.record(node.index).end.min(self.len()) } else { start }
    }

    /// The index of the first child, or the end of [`Self::inside`] if there is none.
    pub fn first_child(&self, node: Node) -> u32 {
        let mut inside = self.inside(node);
        inside.find(|&index| !self.is_attached(Node::at(index))).unwrap_or(inside.end)
    }

    pub fn attributes(&self, node: Node) -> impl Iterator<Item = Node> {
        let attached = self.inside(node).map(Node::at).take_while(|&node| self.is_attached(node));
        attached.filter(|&node| self.kind(node) == Kind::Attribute)
    }

    /// The declarations on `element` and its ancestors as its own namespace nodes, nearest first, shadowed ones too.
    pub fn declarations(&self, element: Node) -> impl Iterator<Item = Node> {
        self.ancestors_or_self(element)
            .flat_map(|owner| self.inside(owner).take_while(|&index| self.record(index).kind == Kind::Namespace))
            .map(move |declaration| Node { index: element.index, declaration })
    }

    fn record(&self, index: u32) -> &Record {
        self.records.get(index as usize).unwrap_or(&ROOT)
    }
}
