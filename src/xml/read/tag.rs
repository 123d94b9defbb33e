//! A start tag and its attributes, whose names are valid and whose values are normalized.

use std::ops::Range;

use quick_xml::events::{BytesStart, attributes::AttrError};

use super::dtd::{AttributeType, BARE_AMPERSAND, Dtd, Replacement};
use super::syntax::{collapse_spaces, is_name, is_space};
use crate::xml::{MAX_ATTRIBUTES, Position, XmlError, error::excerpt};

/// Up to this many attributes, comparing all pairs is quicker than sorting.
const FEW: usize = 8;

pub struct Tag<'a> {
    pub name: &'a str,
    pub line: u64,
    /// What `spans` point into.
    pub(super) text: &'a str,
    pub(super) spans: &'a [Span],
}

impl<'a> Tag<'a> {
    /// The attributes as written, namespace declarations among them.
    pub fn attributes(&self) -> impl Iterator<Item = Attribute<'a>> + use<'a> {
        let text = self.text;
        self.spans.iter().map(move |span| Attribute {
            name: text.get(span.name.clone()).unwrap_or_default(),
            value: text.get(span.value.clone()).unwrap_or_default(),
            is_id: span.is_id,
        })
    }

    pub(super) fn repeated_name(&self) -> Option<&'a str> {
        let names = || self.spans.iter().map(|span| self.text.get(span.name.clone()).unwrap_or_default());
        if self.spans.len() <= FEW {
            let repeats = |&(at, name): &(usize, &str)| names().take(at).any(|earlier| earlier == name);
            return names().enumerate().find(repeats).map(|(_, name)| name);
        }
        let mut sorted: Vec<_> = names().collect();
        sorted.sort_unstable();
        sorted.array_windows().find(|[first, second]| first == second).map(|&[name, _]| name)
    }
}

#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub is_id: bool,
}

impl<'a> Attribute<'a> {
    /// The prefix that this attribute binds, which is empty for the default namespace.
    pub fn declared_prefix(&self) -> Option<&'a str> {
        let rest = self.name.strip_prefix("xmlns")?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix(':').filter(|prefix| !prefix.is_empty()) }
    }
}

/// The attributes of one tag, in buffers that the next tag reuses.
#[derive(Default)]
pub(super) struct AttributeList {
    pub text: String,
    pub spans: Vec<Span>,
}

pub(super) struct Span {
    pub name: Range<usize>,
    pub value: Range<usize>,
    pub is_id: bool,
}

impl AttributeList {
    /// Reads the attributes of `tag`, which stands inside `depth` entities. `locate` gives the position of an offset.
    pub fn read(
        &mut self,
        tag: &BytesStart<'_>,
        dtd: &Dtd,
        depth: usize,
        locate: impl Fn(usize) -> Position,
    ) -> Result<(), XmlError> {
        self.text.clear();
        self.spans.clear();
        if tag.attributes_raw().is_empty() {
            return Ok(());
        }
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| {
                let (offset, problem) = describe(&error);
                locate(offset).malformed(problem)
            })?;
            if self.spans.len() == MAX_ATTRIBUTES {
                return Err(XmlError::TooManyAttributes(locate(0)));
            }
            let name = attribute.key.0;
            let offset = name.as_ptr().addr().saturating_sub(tag.as_ptr().addr());
            if !is_name(name) {
                return Err(locate(offset).malformed(format!("`{}` is not a valid attribute name", excerpt(name))));
            }
            if !tag.get(..offset).is_some_and(|before| before.ends_with(is_space)) {
                return Err(locate(offset).malformed(format!("a space must come before `{}`", excerpt(name))));
            }
            let start = self.text.len();
            self.text.push_str(name);
            let value = self.text.len();
            if attribute.value.bytes().any(|byte| byte < b' ' || byte == b'&' || byte == b'<') {
                // Locating takes a scan of the tag, which only a failure can afford for each attribute.
                let outcome = self.push_value(&attribute.value, dtd, depth, Position::START);
                outcome.map_err(|error| moved(error, locate(offset)))?;
            } else {
                self.text.push_str(&attribute.value);
            }
            let kind = dtd.attribute_type(tag.name().0, name);
            if kind != AttributeType::Text {
                let tokens = collapse_spaces(&self.text.split_off(value));
                self.text.push_str(&tokens);
            }
            self.spans.push(Span {
                name: start..value,
                value: value..self.text.len(),
                is_id: kind == AttributeType::Id,
            });
        }
        Ok(())
    }

    fn push_value(&mut self, raw: &str, dtd: &Dtd, depth: usize, at: Position) -> Result<(), XmlError> {
        let mut characters = raw.chars();
        while let Some(character) = characters.next() {
            match character {
                '<' => return Err(at.malformed("`<` in an attribute value must be written `&lt;`")),
                '&' => {
                    let (name, rest) =
                        characters.as_str().split_once(';').ok_or_else(|| at.malformed(BARE_AMPERSAND))?;
                    characters = rest.chars();
                    match dtd.resolve(name, depth, at)? {
                        Replacement::Character(character) => self.text.push(character),
                        Replacement::Text(text) => self.push_value(&text, dtd, depth + 1, at)?,
                        Replacement::Unloaded => self.text.extend(["&", name, ";"]),
                    }
                }
                _ => self.text.push(if is_space(character) { ' ' } else { character }),
            }
        }
        Ok(())
    }
}

fn moved(error: XmlError, to: Position) -> XmlError {
    match error {
        XmlError::Malformed { problem, .. } => to.malformed(problem),
        XmlError::EntitiesTooDeep(_) => XmlError::EntitiesTooDeep(to),
        XmlError::EntitiesTooLarge(_) => XmlError::EntitiesTooLarge(to),
        other => other,
    }
}

fn describe(error: &AttrError) -> (usize, &'static str) {
    match *error {
        AttrError::ExpectedName(at) => (at, "an attribute name must come before `=`"),
        AttrError::ExpectedEq(at) | AttrError::ExpectedValue(at) => (at, "an attribute is written name=\"value\""),
        AttrError::UnquotedValue(at) => (at, "an attribute value must be in quotes"),
        AttrError::ExpectedQuote(at, _) => (at, "an attribute value lacks its closing quote"),
        AttrError::Duplicated(at, _) => (at, "an attribute is given twice"),
    }
}
