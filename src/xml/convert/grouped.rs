//! The shape that groups children by name: `{"name":[…],"#text":"…","@_attribute":"…"}`.
//!
//! Whether a name gets an array is known only when its parent ends, so an element is normally held until then. One
//! whose totals the census knows is *flowing*: its groups are written one after the other as they fill, and only the
//! children that come before their group's turn are held.

use std::io::{self, BufWriter, Write};

use super::Shape;
use super::census::{Census, NAME_OVERHEAD, Totals};
use crate::xml::json::write_quoted;
use crate::xml::name_map::NameMap;
use crate::xml::read::syntax::is_blank;
use crate::xml::{MAX_HELD, XmlError};

/// The children of one name.
#[derive(Default)]
struct Group {
    /// Their values with commas between, less what has been written.
    json: Vec<u8>,
    ended: u64,
    /// How many there will be, if the parent is flowing.
    total: Option<u64>,
    key_written: bool,
}

#[derive(Default)]
struct Element {
    /// Its group among those of its parent.
    slot: usize,
    /// Present if it is flowing.
    totals: Option<Totals>,
    groups: NameMap<Group>,
    /// The first group that is not completely written.
    turn: usize,
    text: String,
    attributes: Vec<u8>,
    /// The bytes that it has taken in and not written.
    held: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Open,
    Ended,
}

impl Element {
    /// Writes the groups as far as they are ready.
    fn write_groups(&mut self, out: &mut impl Write, progress: Progress) -> io::Result<()> {
        while let Some((name, group)) = self.groups.at(self.turn) {
            let is_array = group.total.unwrap_or(group.ended) > 1;
            if !std::mem::replace(&mut group.key_written, true) {
                out.write_all(if self.turn == 0 { b"{" } else { b"," })?;
                write_quoted(out, name)?;
                out.write_all(if is_array { b":[" } else { b":" })?;
            }
            out.write_all(&group.json)?;
            self.held = self.held.saturating_sub(group.json.len());
            group.json.clear();
            if progress == Progress::Open && group.total != Some(group.ended) {
                break;
            }
            out.write_all(if is_array { b"]" } else { b"" })?;
            group.json = Vec::new();
            self.turn += 1;
        }
        Ok(())
    }

    /// Writes all that is left of the element's value.
    fn write_rest(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.groups.is_empty() && self.attributes.is_empty() {
            return write_quoted(out, &self.text);
        }
        self.write_groups(out, Progress::Ended)?;
        let mut separator: &[u8] = if self.groups.is_empty() { b"{" } else { b"," };
        // With the order gone, spaces that only stood between children part nothing.
        if !self.text.is_empty() && (self.groups.is_empty() || !is_blank(&self.text)) {
            out.write_all(std::mem::replace(&mut separator, b","))?;
            out.write_all(br##""#text":"##)?;
            write_quoted(out, &self.text)?;
        }
        if !self.attributes.is_empty() {
            out.write_all(separator)?;
            out.write_all(&self.attributes)?;
        }
        out.write_all(b"}")
    }
}

pub(super) struct Grouped<'a> {
    out: BufWriter<&'a mut dyn Write>,
    census: Census,
    elements: u64,
    current: Element,
    /// The elements around `current`, starting with the document, and what they hold together.
    outer: Vec<Element>,
    outer_held: usize,
    copied: u64,
}

impl<'a> Grouped<'a> {
    pub fn new(out: &'a mut dyn Write, mut census: Census) -> Self {
        let current = Element { totals: census.take(0), ..Element::default() };
        Self { out: BufWriter::new(out), census, elements: 0, current, outer: Vec::new(), outer_held: 0, copied: 0 }
    }

    fn check_size(&self) -> Result<(), XmlError> {
        if self.outer_held + self.current.held > MAX_HELD { Err(XmlError::ConversionTooLarge) } else { Ok(()) }
    }

    fn end_element(&mut self) -> io::Result<()> {
        let Some(parent) = self.outer.pop() else { return Ok(()) };
        self.outer_held -= parent.held;
        let mut child = std::mem::replace(&mut self.current, parent);
        if let Some((_, group)) = self.current.groups.at(child.slot) {
            let before = group.json.len();
            match child.totals {
                Some(_) => child.write_rest(&mut self.out)?,
                None => child.write_rest(&mut group.json)?,
            }
            group.ended += 1;
            self.current.held += group.json.len() - before;
            self.copied += (group.json.len() - before) as u64;
        }
        if self.current.totals.is_some() { self.current.write_groups(&mut self.out, Progress::Open) } else { Ok(()) }
    }
}

impl Shape for Grouped<'_> {
    fn open(&mut self, name: &str, attributes: &[u8]) -> Result<(), XmlError> {
        let parent = &mut self.current;
        let first = || {
            parent.held += name.len() + NAME_OVERHEAD;
            let total = match &parent.totals {
                Some(totals) => Some(*totals.get(name)?),
                None => None,
            };
            Some(Group { total, ..Group::default() })
        };
        // A child that the census did not count would break the brackets already written.
        let slot = parent.groups.slot_or_insert(name, first).ok_or(XmlError::Changed)?;
        let (_, group) =
            parent.groups.at(slot).filter(|(_, group)| group.total != Some(group.ended)).ok_or(XmlError::Changed)?;
        if group.ended > 0 {
            group.json.push(b',');
            parent.held += 1;
        }
        self.elements += 1;
        let may_flow = parent.totals.is_some() && slot == parent.turn;
        let totals = if may_flow { self.census.take(self.elements) } else { None };
        if totals.is_some() {
            parent.write_groups(&mut self.out, Progress::Open).map_err(XmlError::Write)?;
        }
        self.outer_held += parent.held;
        let child =
            Element { slot, totals, attributes: attributes.to_vec(), held: attributes.len(), ..Element::default() };
        self.outer.push(std::mem::replace(parent, child));
        self.check_size()
    }

    fn text(&mut self, text: &str) -> Result<(), XmlError> {
        self.current.text.push_str(text);
        self.current.held += text.len();
        self.check_size()
    }

    fn close(&mut self) -> Result<(), XmlError> {
        self.end_element().map_err(XmlError::Write)
    }

    fn copied(&self) -> u64 {
        self.copied
    }

    fn finish(&mut self) -> Result<(), XmlError> {
        self.current.write_rest(&mut self.out).and_then(|()| self.out.flush()).map_err(XmlError::Write)
    }
}
