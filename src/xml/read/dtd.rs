//! The internal subset of a DOCTYPE: its entities and the types of its attributes.
//!
//! Every expansion passes through [`Dtd::charge`], which is what bounds their size and depth. External entities are
//! only noted.

use std::{cell::Cell, rc::Rc};

use foldhash::HashMap;

use super::syntax::{built_in, continues_name, control_character, is_name, is_space};
use crate::xml::{MAX_ENTITY_DEPTH, MAX_EXPANSION, Position, XmlError, error::excerpt};

pub(super) const BARE_AMPERSAND: &str = "`&` must start a reference such as `&amp;`";

/// What a reference stands for.
pub(super) enum Replacement {
    Character(char),
    Text(Rc<str>),
    /// Something in another file. The reference stays as it is written, so that the gap shows.
    Unloaded,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AttributeType {
    Text,
    Tokens,
    Id,
}

/// Replacement texts by name; `None` for an external entity.
type Entities = HashMap<String, Option<Rc<str>>>;

#[derive(Default)]
pub(super) struct Dtd {
    general: Entities,
    parameter: Entities,
    attribute_types: HashMap<String, HashMap<String, AttributeType>>,
    /// Part of the DTD is in another file, which may declare any entity.
    incomplete: bool,
    expanded: Cell<usize>,
    first_control_character: Cell<Option<char>>,
}

impl Dtd {
    /// Reads what stands between `<!DOCTYPE` and the closing `>`, which starts at `at`.
    pub fn parse(doctype: &str, at: Position) -> Result<Self, XmlError> {
        let mut dtd = Self::default();
        let mut cursor = Cursor { rest: doctype };
        cursor.name().ok_or_else(|| at.malformed("the DOCTYPE needs a name"))?;
        while cursor.name().is_some() || cursor.literal().is_some() {
            dtd.incomplete = true;
        }
        if cursor.eat("[") {
            let outcome = dtd.declarations(&mut cursor, 0, at);
            let here = at.after(doctype.strip_suffix(cursor.rest).unwrap_or_default().as_bytes());
            match outcome {
                Err(XmlError::Malformed { problem, .. }) => return Err(here.malformed(problem)),
                other => other?,
            }
            if !cursor.eat("]") {
                return Err(here.malformed(cursor.unexpected()));
            }
        }
        if cursor.at_end() { Ok(dtd) } else { Err(at.malformed(cursor.unexpected())) }
    }

    /// Resolves `&reference;`, met inside `depth` other entities.
    pub fn resolve(&self, reference: &str, depth: usize, at: Position) -> Result<Replacement, XmlError> {
        if let Some(character) = built_in(reference) {
            return Ok(Replacement::Character(character));
        }
        if let Some(character) = control_character(reference) {
            self.first_control_character.update(|first| first.or(Some(character)));
            return Ok(Replacement::Character(character));
        }
        let problem = match self.general.get(reference) {
            Some(Some(text)) => return self.charge(text, depth, at).map(Replacement::Text),
            Some(None) => return Ok(Replacement::Unloaded),
            None if reference.starts_with('#') => format!("`&{};` is not a character of XML", excerpt(reference)),
            None if !is_name(reference) => BARE_AMPERSAND.to_owned(),
            None if self.incomplete => return Ok(Replacement::Unloaded),
            None => format!("the entity `&{};` is not declared", excerpt(reference)),
        };
        Err(at.malformed(problem))
    }

    /// The first control character that [`Self::resolve`] has given.
    pub fn first_control_character(&self) -> Option<char> {
        self.first_control_character.get()
    }

    pub fn declares_attributes(&self) -> bool {
        !self.attribute_types.is_empty()
    }

    pub fn attribute_type(&self, element: &str, attribute: &str) -> AttributeType {
        let declared = self.attribute_types.get(element).and_then(|types| types.get(attribute));
        if attribute == "xml:id" { AttributeType::Id } else { declared.copied().unwrap_or(AttributeType::Text) }
    }

    fn charge(&self, text: &Rc<str>, depth: usize, at: Position) -> Result<Rc<str>, XmlError> {
        self.expanded.set(self.expanded.get() + text.len());
        if depth >= MAX_ENTITY_DEPTH {
            Err(XmlError::EntitiesTooDeep(at))
        } else if self.expanded.get() > MAX_EXPANSION {
            Err(XmlError::EntitiesTooLarge(at))
        } else {
            Ok(Rc::clone(text))
        }
    }

    /// Reads declarations up to the first thing that is not one.
    fn declarations(&mut self, cursor: &mut Cursor<'_>, depth: usize, at: Position) -> Result<(), XmlError> {
        loop {
            let understood = if cursor.eat("<!--") {
                cursor.through("-->").map(drop)
            } else if cursor.eat("<?") {
                cursor.through("?>").map(drop)
            } else if cursor.eat("<!ENTITY") {
                self.entity(cursor)
            } else if cursor.eat("<!ATTLIST") {
                self.attribute_list(cursor)
            } else if cursor.eat("<!ELEMENT") || cursor.eat("<!NOTATION") {
                while cursor.name().is_some() || cursor.literal().is_some() {}
                cursor.through(">").map(drop)
            } else if cursor.eat("%") {
                let name = cursor.name().filter(|_| cursor.eat(";"));
                self.include(name.ok_or_else(|| at.malformed(cursor.unexpected()))?, depth, at)?;
                Some(())
            } else {
                return Ok(());
            };
            understood.ok_or_else(|| at.malformed(cursor.unexpected()))?;
        }
    }

    fn include(&mut self, parameter: &str, depth: usize, at: Position) -> Result<(), XmlError> {
        let Some(Some(text)) = self.parameter.get(parameter) else {
            self.incomplete = true;
            return Ok(());
        };
        let text = self.charge(text, depth, at)?;
        let mut cursor = Cursor { rest: &text };
        self.declarations(&mut cursor, depth + 1, at)?;
        if cursor.at_end() { Ok(()) } else { Err(at.malformed(cursor.unexpected())) }
    }

    fn entity(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let entities = if cursor.eat("%") { &mut self.parameter } else { &mut self.general };
        let name = cursor.name().filter(|name| is_name(name))?;
        let text = match cursor.literal() {
            Some(literal) => Some(replacement_text(literal)?.into()),
            None => {
                cursor.name().filter(|keyword| matches!(*keyword, "SYSTEM" | "PUBLIC"))?;
                while cursor.literal().is_some() || cursor.name().is_some() {}
                None
            }
        };
        entities.entry(name.to_owned()).or_insert(text);
        cursor.eat(">").then_some(())
    }

    fn attribute_list(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let types = self.attribute_types.entry(cursor.name()?.to_owned()).or_default();
        while !cursor.eat(">") {
            let name = cursor.name()?;
            let kind = match cursor.name() {
                Some("CDATA") => AttributeType::Text,
                Some("ID") => AttributeType::Id,
                _ => AttributeType::Tokens,
            };
            if cursor.eat("(") {
                cursor.through(")")?;
            }
            if !cursor.eat("#REQUIRED") && !cursor.eat("#IMPLIED") {
                cursor.eat("#FIXED");
                cursor.literal()?;
            }
            types.entry(name.to_owned()).or_insert(kind);
        }
        Some(())
    }
}

/// An entity's value with its character references resolved. Other references, and those to control
/// characters, wait until the entity is used.
fn replacement_text(literal: &str) -> Option<String> {
    let mut text = String::new();
    let mut rest = literal;
    while let Some((before, after)) = rest.split_once('&') {
        let (reference, after) = after.split_once(';')?;
        text.push_str(before);
        if is_name(reference) || control_character(reference).is_some() {
            text.extend(["&", reference, ";"]);
        } else {
            text.push(built_in(reference)?);
        }
        rest = after;
    }
    Some(text + rest)
}

/// Takes tokens off the front of a text, skipping the white space before each.
struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    fn at_end(&mut self) -> bool {
        self.rest = self.rest.trim_start_matches(is_space);
        self.rest.is_empty()
    }

    fn eat(&mut self, token: &str) -> bool {
        !self.at_end() && self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn through(&mut self, end: &str) -> Option<&'a str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }

    fn name(&mut self) -> Option<&'a str> {
        let start = self.rest.trim_start_matches(is_space);
        self.rest = start.trim_start_matches(continues_name);
        start.strip_suffix(self.rest).filter(|name| !name.is_empty())
    }

    fn literal(&mut self) -> Option<&'a str> {
        let quote = ["\"", "'"].into_iter().find(|quote| self.eat(quote))?;
        self.through(quote)
    }

    fn unexpected(&self) -> String {
        format!("the DOCTYPE has a mistake at or before `{}`", excerpt(self.rest.lines().next().unwrap_or_default()))
    }
}
