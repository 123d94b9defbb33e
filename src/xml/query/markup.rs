//! Writes an element of a tree as XML again, for the `xml` member of a match.

use std::fmt::Write;

use crate::xml::Attributes;
use crate::xml::tree::{Kind, Node, Tree};

/// The XML of `element`, or a start of it that is longer than `limit` bytes. `None` if it holds no other element.
///
/// Elements that the tree has not seen the end of get no end tag.
pub fn of_parent(tree: &Tree, element: Node, attributes: Attributes, limit: usize) -> Option<String> {
    tree.inside(element).find(|&index| tree.kind(Node::at(index)) == Kind::Element)?;
    let mut markup = Markup { tree, attributes, limit, xml: String::new() };
    // The elements whose end tag is still to be written, outermost first.
    let mut unclosed = Vec::new();
    for node in (element.index..tree.inside(element).end).map(Node::at) {
        if markup.is_full() {
            break;
        }
        match tree.kind(node) {
            Kind::Element => unclosed.extend(markup.start_tag(node)),
            Kind::Text => markup.escaped(tree.value(node), Kind::Text),
            Kind::Comment => markup.literal(&["<!--", tree.value(node), "-->"]),
            Kind::Instruction => markup.literal(&["<?", tree.name(node), " ", tree.value(node), "?>"]),
            Kind::Root | Kind::Namespace | Kind::Attribute => {}
        }
        let ends_here = |parent: &mut Node| !tree.is_open(*parent) && tree.inside(*parent).end == node.index + 1;
        while let Some(parent) = unclosed.pop_if(ends_here) {
            markup.literal(&["</", tree.name(parent), ">"]);
        }
    }
    Some(markup.xml)
}

struct Markup<'a> {
    tree: &'a Tree,
    attributes: Attributes,
    limit: usize,
    xml: String,
}

impl Markup<'_> {
    fn is_full(&self) -> bool {
        self.xml.len() > self.limit
    }

    /// Gives the element back if it needs an end tag.
    fn start_tag(&mut self, element: Node) -> Option<Node> {
        let tree = self.tree;
        let first_child = tree.first_child(element);
        self.literal(&["<", tree.name(element)]);
        if self.attributes == Attributes::Include {
            for node in (element.index + 1..first_child).map(Node::at) {
                let prefix = match (tree.kind(node), tree.name(node)) {
                    (Kind::Namespace, "") => "xmlns",
                    (Kind::Namespace, _) => "xmlns:",
                    _ => "",
                };
                self.literal(&[" ", prefix, tree.name(node), "=\""]);
                self.escaped(tree.value(node), Kind::Attribute);
                self.literal(&["\""]);
            }
        }
        let is_empty = first_child == tree.inside(element).end;
        self.literal(&[if is_empty { "/>" } else { ">" }]);
        (!is_empty).then_some(element)
    }

    fn literal(&mut self, pieces: &[&str]) {
        for piece in pieces {
            let room = self.limit.saturating_add(1).saturating_sub(self.xml.len());
            self.xml.push_str(piece.get(..piece.ceil_char_boundary(room)).unwrap_or(piece));
        }
    }

    /// Writes the value of a text or an attribute so that a parser reads the same value back.
    fn escaped(&mut self, value: &str, kind: Kind) {
        for character in value.chars() {
            match character {
                _ if self.is_full() => break,
                '&' => self.xml.push_str("&amp;"),
                '<' => self.xml.push_str("&lt;"),
                '>' => self.xml.push_str("&gt;"),
                '"' if kind == Kind::Attribute => self.xml.push_str("&quot;"),
                '\n' | '\t' if kind == Kind::Text => self.xml.push(character),
                ..' ' => _ = write!(self.xml, "&#{};", u32::from(character)),
                _ => self.xml.push(character),
            }
        }
    }
}
