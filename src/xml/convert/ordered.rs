//! The shape that keeps order: `[{"name":[…content],":@":{…attributes}}]`.
//!
//! Attributes come after the content, so those of the open elements are all that is held.

use std::io::{self, Write};

use super::Shape;
use crate::xml::json::write_quoted;
use crate::xml::{MAX_HELD, XmlError};

pub(super) struct Ordered<'a> {
    out: Output<'a>,
    /// What must come before the next item of the current array.
    separator: &'static [u8],
    attributes: Vec<u8>,
    /// Where each open element's share of `attributes` starts.
    open: Vec<usize>,
}

/// Gathers the many small pieces of an item, so that the writer behind sees few calls.
type Output<'a> = io::BufWriter<&'a mut dyn Write>;

impl<'a> Ordered<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out: Output::new(out), separator: b"[", attributes: Vec::new(), open: Vec::new() }
    }

    fn write_open(&mut self, name: &str) -> io::Result<()> {
        self.out.write_all(std::mem::take(&mut self.separator))?;
        self.out.write_all(b"{")?;
        write_quoted(&mut self.out, name)?;
        self.out.write_all(b":[")
    }

    fn write_text(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, b","))?;
        self.out.write_all(br##"{"#text":"##)?;
        write_quoted(&mut self.out, text)?;
        self.out.write_all(b"}")
    }

    fn write_close(&mut self) -> io::Result<()> {
        let start = self.open.pop().unwrap_or_default();
        self.separator = b",";
        match self.attributes.get(start..).unwrap_or_default() {
            [] => self.out.write_all(b"]}")?,
            members => [br#"],":@":{"#, members, b"}}"].iter().try_for_each(|piece| self.out.write_all(piece))?,
        }
        self.attributes.truncate(start);
        Ok(())
    }
}

impl Shape for Ordered<'_> {
    fn open(&mut self, name: &str, attributes: &[u8]) -> Result<(), XmlError> {
        self.open.push(self.attributes.len());
        self.attributes.extend_from_slice(attributes);
        if self.attributes.len() > MAX_HELD {
            return Err(XmlError::ConversionTooLarge);
        }
        self.write_open(name).map_err(XmlError::Write)
    }

    fn text(&mut self, text: &str) -> Result<(), XmlError> {
        self.write_text(text).map_err(XmlError::Write)
    }

    fn close(&mut self) -> Result<(), XmlError> {
        self.write_close().map_err(XmlError::Write)
    }

    fn finish(&mut self) -> Result<(), XmlError> {
        self.out.write_all(b"]").and_then(|()| self.out.flush()).map_err(XmlError::Write)
    }
}
