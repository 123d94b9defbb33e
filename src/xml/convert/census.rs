//! The first pass of grouping a large document: how many children of each name its large elements have.
//!
//! Elements are known by their number in document order, the document itself being 0. The parent of a large element
//! is large.

use foldhash::HashMap;

use super::Shape;
use crate::xml::name_map::NameMap;
use crate::xml::{MAX_HELD, XmlError};

/// About what one more name costs in a map, here and in the second pass.
pub(super) const NAME_OVERHEAD: usize = 128;

pub(super) type Totals = NameMap<u64>;

#[derive(Default)]
struct Level {
    number: u64,
    bytes_before: u64,
    totals: Totals,
    held: usize,
}

pub(super) struct Census {
    large: u64,
    elements: u64,
    bytes: u64,
    held: usize,
    open: Vec<Level>,
    totals: HashMap<u64, Totals>,
}

impl Census {
    /// Elements of about `large` bytes or more are recorded.
    pub fn new(large: usize) -> Self {
        let open = vec![Level::default()];
        Self { large: large as u64, elements: 0, bytes: 0, held: 0, open, totals: HashMap::default() }
    }

    /// The totals of element `number`, if it is large.
    pub fn take(&mut self, number: u64) -> Option<Totals> {
        self.totals.remove(&number)
    }
}

impl Shape for Census {
    fn open(&mut self, name: &str, attributes: &[u8]) -> Result<(), XmlError> {
        if let Some(parent) = self.open.last_mut() {
            let first = || {
                parent.held += name.len() + NAME_OVERHEAD;
                self.held += name.len() + NAME_OVERHEAD;
                Some(0)
            };
            if let Some(total) = parent.totals.get_or_insert(name, first) {
                *total += 1;
            }
        }
        self.elements += 1;
        self.open.push(Level { number: self.elements, bytes_before: self.bytes, ..Level::default() });
        self.bytes += (name.len() + attributes.len() + "</>".len()) as u64;
        if self.held > MAX_HELD { Err(XmlError::ConversionTooLarge) } else { Ok(()) }
    }

    fn text(&mut self, text: &str) -> Result<(), XmlError> {
        self.bytes += text.len() as u64;
        Ok(())
    }

    fn close(&mut self) -> Result<(), XmlError> {
        match self.open.pop() {
            Some(level) if self.bytes - level.bytes_before >= self.large => {
                self.totals.insert(level.number, level.totals);
            }
            Some(level) => self.held -= level.held,
            None => {}
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), XmlError> {
        self.close()
    }
}
