//! Separates a document's content from its layout, for either shape.
//!
//! White space is layout if it holds a line break and stands at the edge of an element's only text, or if it stands
//! alone before, after or (with a line break) between child elements. It never is once an element has shown itself to
//! be mixed content, under `xml:space="preserve"`, or when written as CDATA or a reference.

use std::io;
use std::ops::Range;

use quick_xml::events::attributes::Attributes as PseudoAttributes;

use super::Shape;
use crate::xml::json::write_quoted;
use crate::xml::read::syntax::{is_blank, is_space};
use crate::xml::read::{Sink, Spelling, Tag};
use crate::xml::{Attributes, Job, MAX_ATTRIBUTES, MAX_HELD, XmlError};

/// How much a shape may copy, without anything being read, before the job is asked whether to go on.
const CHECK_EVERY: u64 = 64 << 20;

#[derive(Clone, Copy, Default)]
struct Level {
    preserves_space: bool,
    has_text: bool,
    has_children: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Child,
    End,
}

pub(super) struct Content<'a, S> {
    job: &'a Job<'a>,
    copied_before: u64,
    shape: S,
    attributes: Attributes,
    open: Vec<Level>,
    /// The text since the last tag, and the span of it from the first escaped piece to the last.
    text: String,
    escaped: Option<Range<usize>>,
    members: Vec<u8>,
    key: String,
}

impl<'a, S: Shape> Content<'a, S> {
    pub fn new(shape: S, attributes: Attributes, job: &'a Job<'a>) -> Self {
        Self {
            job,
            copied_before: 0,
            shape,
            attributes,
            open: Vec::new(),
            text: String::new(),
            escaped: None,
            members: Vec::new(),
            key: String::new(),
        }
    }

    pub fn finish(mut self) -> Result<S, XmlError> {
        self.shape.finish().map(|()| self.shape)
    }

    fn flush_text(&mut self, next: Next) -> Result<(), XmlError> {
        let Some(level) = self.open.last_mut() else { return Ok(()) };
        let escaped = self.escaped.take();
        let is_only_text = next == Next::End && !level.has_children;
        let is_content = escaped.is_some() || !is_blank(&self.text);
        let parts_words = next == Next::Child && level.has_children && !self.text.contains('\n');
        let kept = if is_only_text && !level.preserves_space {
            without_indentation(&self.text, escaped)
        } else if is_content || parts_words || level.has_text || level.preserves_space {
            &self.text
        } else {
            ""
        };
        level.has_text |= is_content;
        level.has_children = true;
        if !kept.is_empty() {
            self.shape.text(kept)?;
        }
        self.text.clear();
        Ok(())
    }

    fn add_member(&mut self, name: &str, value: &str) -> io::Result<()> {
        if self.attributes == Attributes::Omit {
            return Ok(());
        }
        if !self.members.is_empty() {
            self.members.push(b',');
        }
        self.key.clear();
        self.key.extend(["@_", name]);
        write_quoted(&mut self.members, &self.key)?;
        self.members.push(b':');
        write_quoted(&mut self.members, value)
    }
}

fn without_indentation(text: &str, escaped: Option<Range<usize>>) -> &str {
    let mut start = text.len() - text.trim_start_matches(is_space).len();
    let mut end = text.trim_end_matches(is_space).len();
    if let Some(escaped) = escaped {
        (start, end) = (start.min(escaped.start), end.max(escaped.end));
    }
    let breaks_line = |edge: Option<&str>| edge.is_some_and(|edge| edge.contains('\n'));
    let start = if breaks_line(text.get(..start)) { start } else { 0 };
    let end = if breaks_line(text.get(end..)) { end } else { text.len() };
    text.get(start..end).unwrap_or_default()
}

impl<S: Shape> Sink for Content<'_, S> {
    fn progress(&mut self, _bytes_read: u64) {
        self.copied_before = self.shape.copied();
    }

    fn start(&mut self, tag: &Tag<'_>) -> Result<(), XmlError> {
        self.flush_text(Next::Child)?;
        let mut preserves_space = self.open.last().is_some_and(|parent| parent.preserves_space);
        self.members.clear();
        for attribute in tag.attributes() {
            if attribute.name == "xml:space" {
                preserves_space = attribute.value == "preserve";
            }
            self.add_member(attribute.name, attribute.value).map_err(XmlError::Write)?;
        }
        self.open.push(Level { preserves_space, ..Level::default() });
        self.shape.open(tag.name, &self.members)
    }

    fn end(&mut self) -> Result<(), XmlError> {
        self.flush_text(Next::End)?;
        self.open.pop();
        if self.shape.copied() - self.copied_before > CHECK_EVERY && !(self.job.keep_going)() {
            return Err(XmlError::Interrupted);
        }
        self.shape.close()
    }

    fn text(&mut self, text: &str, spelling: Spelling) -> Result<(), XmlError> {
        if spelling == Spelling::Escaped {
            let start = self.escaped.as_ref().map_or(self.text.len(), |escaped| escaped.start);
            self.escaped = Some(start..self.text.len() + text.len());
        }
        self.text.push_str(text);
        if self.text.len() > MAX_HELD { Err(XmlError::ConversionTooLarge) } else { Ok(()) }
    }

    /// Becomes an element named `?target`, with the data as its attributes if it reads as such, else as its text.
    fn instruction(&mut self, target: &str, data: &str) -> Result<(), XmlError> {
        self.flush_text(Next::Child)?;
        self.members.clear();
        let attributes: Result<Vec<_>, _> = PseudoAttributes::new(data, 0).take(MAX_ATTRIBUTES + 1).collect();
        let attributes = attributes.ok().filter(|attributes| attributes.len() <= MAX_ATTRIBUTES);
        for attribute in attributes.iter().flatten() {
            self.add_member(attribute.key.0, &attribute.value).map_err(XmlError::Write)?;
        }
        self.shape.open(&format!("?{target}"), &self.members)?;
        self.shape.text(if attributes.is_some() { "" } else { data })?;
        self.shape.close()
    }
}
