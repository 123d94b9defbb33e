//! Reads a document once, from start to end, and tells a [`Sink`] what it holds.
//!
//! quick-xml finds the tokens, all but the plainest. This module adds what makes them well-formed XML, and the limits.
//! A sink sees one root element and balanced tags with entities expanded, even when reading ends early.

mod dtd;
mod input;
mod plain;
mod report;
pub(super) mod syntax;
mod tag;

use std::io::{BufRead, Read};

use quick_xml::Reader;
use quick_xml::errors::{Error, IllFormedError};
use quick_xml::events::{BytesStart, Event, attributes::Attributes};

use super::{Job, MAX_DEPTH, MAX_DOCTYPE, Position, XmlError, error::excerpt};
use dtd::{BARE_AMPERSAND, Dtd, Replacement};
use input::{Halt, Input, MAX_LEADING_BLANKS};
use plain::Token;
use report::Tolerated;
pub(super) use report::{Extent, ReadReport};
use syntax::{is_blank, is_name, is_space};
pub(super) use tag::Tag;
use tag::{AttributeList, Span};

/// Receives a document in order.
pub(super) trait Sink {
    fn start(&mut self, tag: &Tag<'_>) -> Result<(), XmlError>;

    fn end(&mut self) -> Result<(), XmlError>;

    /// A piece of text, never empty. One text may come in many pieces.
    fn text(&mut self, _text: &str, _spelling: Spelling) -> Result<(), XmlError> {
        Ok(())
    }

    fn comment(&mut self, _text: &str) -> Result<(), XmlError> {
        Ok(())
    }

    /// A processing instruction, or the XML declaration under the target `xml`.
    fn instruction(&mut self, _target: &str, _data: &str) -> Result<(), XmlError> {
        Ok(())
    }

    /// Whether the sink has run out of time, and reading should stop.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Told regularly how many bytes of the file have been read.
    fn progress(&mut self, _bytes_read: u64) {}
}

/// How a piece of text was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Plain,
    /// As CDATA or a character reference, so that any white space in it is meant.
    Escaped,
}

pub(super) fn read(source: impl Read, job: &Job<'_>, sink: &mut impl Sink) -> Result<ReadReport, XmlError> {
    let mut document = Document::new(sink);
    let extent = read_tokens(Input::new(source, job)?, &mut document)?;
    let tolerated = Tolerated {
        blanks_before_declaration: document.has_late_declaration,
        control_character: document.dtd.first_control_character(),
    };
    Ok(ReadReport { extent, tolerated })
}

fn read_tokens(mut input: Input<'_, impl Read>, document: &mut Document<'_, impl Sink>) -> Result<Extent, XmlError> {
    let (mut raw, mut spans) = (Vec::new(), Vec::new());
    loop {
        let length = document.plain_tokens(input.available(), &mut spans)?;
        input.consume(length);
        document.sink.progress(input.bytes_read());
        if document.sink.is_interrupted() {
            return document.close_early(Extent::Interrupted(input.bytes_read()));
        }
        if length > 0 {
            continue;
        }
        // This reader sees one token, so pairing tags is left to the document.
        let mut reader = Reader::from_reader(&mut input);
        reader.config_mut().allow_unmatched_ends = true;
        raw.clear();
        match reader.read_event_into(&mut raw) {
            Ok(Event::Eof) => return document.finish(),
            Ok(event) => document.event(event, 0)?,
            Err(Error::Io(error)) => {
                return match input.take_halt() {
                    Some(Halt::MaxBytes) => document.close_early(Extent::MaxBytes(input.bytes_read())),
                    Some(Halt::Interrupted) => document.close_early(Extent::Interrupted(input.bytes_read())),
                    Some(Halt::NodeTooLarge) => Err(XmlError::NodeTooLarge(document.at)),
                    Some(Halt::BadText(problem)) => Err(document.at.after(&raw).malformed(problem)),
                    Some(Halt::Failed(error)) => Err(XmlError::Read(error)),
                    None => Err(XmlError::Read(error.kind().into())),
                };
            }
            Err(Error::IllFormed(IllFormedError::UnclosedReference)) => {
                return Err(document.at.malformed(BARE_AMPERSAND));
            }
            Err(Error::IllFormed(problem)) => return Err(document.at.malformed(excerpt(&problem.to_string()))),
            Err(Error::Syntax(problem)) => return Err(document.at.malformed(problem.to_string())),
            Err(other) => return Err(document.at.malformed(excerpt(&other.to_string()))),
        }
        document.at = document.at.after(&raw);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    Nothing,
    Doctype,
    Root,
}

struct Open {
    /// Where the element's name starts in [`Document::names`].
    name: usize,
    line: u64,
}

struct Document<'a, S> {
    sink: &'a mut S,
    /// Where the current event starts; inside an entity, where the outermost reference does.
    at: Position,
    /// Where the XML declaration may stand: at the start, or after the white space that the file starts with.
    declaration_at: Position,
    has_late_declaration: bool,
    seen: Seen,
    open: Vec<Open>,
    names: String,
    dtd: Dtd,
    attributes: AttributeList,
}

impl<'a, S: Sink> Document<'a, S> {
    fn new(sink: &'a mut S) -> Self {
        Self {
            sink,
            at: Position::START,
            declaration_at: Position::START,
            has_late_declaration: false,
            seen: Seen::Nothing,
            open: Vec::new(),
            names: String::new(),
            dtd: Dtd::default(),
            attributes: AttributeList::default(),
        }
    }

    /// Takes the plain tokens that `text` starts with, and gives their length.
    fn plain_tokens(&mut self, text: &str, spans: &mut Vec<Span>) -> Result<usize, XmlError> {
        let mut rest = text;
        while let Some(open) = self.open.last()
            && let Some((token, spelled)) = plain::token(rest, self.names.get(open.name..).unwrap_or_default(), spans)
        {
            match token {
                Token::Text => self.sink.text(spelled, Spelling::Plain)?,
                Token::Character(character) => self.sink.text(character.encode_utf8(&mut [0; 4]), Spelling::Escaped)?,
                Token::Start(_) | Token::Empty(_) if !spans.is_empty() && self.dtd.declares_attributes() => break,
                Token::Start(name) | Token::Empty(name) => {
                    self.enter(&Tag { name, line: self.at.line, text: spelled, spans })?;
                    if matches!(token, Token::Empty(_)) {
                        self.end()?;
                    }
                }
                Token::End => self.end()?,
            }
            if matches!(token, Token::Text) || !spelled.is_ascii() {
                self.at = self.at.after(spelled.as_bytes());
            } else {
                self.at.column += spelled.len() as u64;
            }
            rest = rest.get(spelled.len()..).unwrap_or_default();
        }
        Ok(text.len() - rest.len())
    }

    /// Takes an event that stands inside `depth` entities.
    fn event(&mut self, event: Event<'_>, depth: usize) -> Result<(), XmlError> {
        match event {
            Event::Start(tag) => self.start(&tag, depth),
            Event::Empty(tag) => self.start(&tag, depth).and_then(|()| self.end()),
            Event::End(tag) if self.open.last().and_then(|open| self.names.get(open.name..)) == Some(&tag) => {
                self.end()
            }
            Event::End(tag) => Err(self.at.malformed(match self.innermost() {
                Some(element) => format!("`</{}>` comes before {element} is closed", excerpt(&tag)),
                None => format!("`</{}>` closes nothing", excerpt(&tag)),
            })),
            Event::Text(text) if self.open.is_empty() && is_blank(&text) => {
                if self.at == Position::START && text.len() <= MAX_LEADING_BLANKS {
                    self.declaration_at = self.at.after(text.as_bytes());
                }
                Ok(())
            }
            Event::Text(text) if self.open.is_empty() => {
                let offset = text.len() - text.trim_start_matches(is_space).len();
                Err(self.outside_root(locate(self.at, "", &text, offset, depth)))
            }
            Event::CData(_) | Event::GeneralRef(_) if self.open.is_empty() => Err(self.outside_root(self.at)),
            Event::Text(text) => match text.bytes().any(|byte| byte == b']').then(|| text.find("]]>")).flatten() {
                Some(offset) => {
                    Err(locate(self.at, "", &text, offset, depth).malformed("`]]>` in text must be written `]]&gt;`"))
                }
                None => self.text(&text, Spelling::Plain),
            },
            Event::CData(text) => self.text(&text, Spelling::Escaped),
            Event::GeneralRef(name) => self.reference(&name, depth),
            Event::Comment(text) => match text.find("--").or_else(|| text.strip_suffix('-').map(str::len)) {
                Some(offset) => {
                    Err(locate(self.at, "<!--", &text, offset, depth).malformed("a comment cannot hold `--`"))
                }
                None => self.sink.comment(&text),
            },
            Event::Decl(_) if self.at != self.declaration_at => {
                Err(self.at.malformed("the XML declaration must be the first thing in the file"))
            }
            Event::Decl(declaration) => match declaration.trim_start_matches("xml").trim_matches(is_space) {
                data if is_declaration(data) => {
                    self.has_late_declaration = self.at != Position::START;
                    self.sink.instruction("xml", data)
                }
                _ => Err(self.at.malformed(r#"the XML declaration is written <?xml version="1.0" encoding="UTF-8"?>"#)),
            },
            Event::PI(instruction) => match instruction.target() {
                target if is_name(target) && !target.eq_ignore_ascii_case("xml") => {
                    self.sink.instruction(target, instruction.content().trim_start_matches(is_space))
                }
                target => Err(self.at.malformed(format!("`<?{}` is not a valid instruction", excerpt(target)))),
            },
            Event::DocType(doctype) if doctype.len() > MAX_DOCTYPE => Err(XmlError::DoctypeTooLarge),
            Event::DocType(doctype) if self.seen == Seen::Nothing => {
                self.seen = Seen::Doctype;
                self.dtd = Dtd::parse(&doctype, self.at.after(b"<!DOCTYPE "))?;
                Ok(())
            }
            Event::DocType(_) => Err(self.at.malformed("a document has one DOCTYPE, before its root element")),
            Event::Eof => Ok(()),
        }
    }

    fn start(&mut self, tag: &BytesStart<'_>, depth: usize) -> Result<(), XmlError> {
        let (name, at) = (tag.name().0, self.at);
        if !is_name(name) {
            let name = excerpt(name);
            return Err(at.malformed(format!("`<{name}` is not a valid start of a tag; in text, write `<` as `&lt;`")));
        }
        if self.open.is_empty() && self.seen == Seen::Root {
            return Err(at.malformed(format!("`<{}>` is a second root element", excerpt(name))));
        }
        self.seen = Seen::Root;
        let mut attributes = std::mem::take(&mut self.attributes);
        attributes.read(tag, &self.dtd, depth, |offset| locate(at, "<", tag, offset, depth))?;
        self.enter(&Tag { name, line: at.line, text: &attributes.text, spans: &attributes.spans })?;
        self.attributes = attributes;
        Ok(())
    }

    fn enter(&mut self, tag: &Tag<'_>) -> Result<(), XmlError> {
        if self.open.len() >= MAX_DEPTH {
            return Err(XmlError::TooDeep(self.at));
        }
        if let Some(name) = tag.repeated_name() {
            return Err(self.at.malformed(format!("the attribute `{}` is given twice", excerpt(name))));
        }
        self.open.push(Open { name: self.names.len(), line: tag.line });
        self.names.push_str(tag.name);
        self.sink.start(tag)
    }

    fn end(&mut self) -> Result<(), XmlError> {
        if let Some(open) = self.open.pop() {
            self.names.truncate(open.name);
        }
        self.sink.end()
    }

    fn text(&mut self, text: &str, spelling: Spelling) -> Result<(), XmlError> {
        if text.is_empty() { Ok(()) } else { self.sink.text(text, spelling) }
    }

    fn reference(&mut self, name: &str, depth: usize) -> Result<(), XmlError> {
        let text = match self.dtd.resolve(name, depth, self.at)? {
            Replacement::Character(character) => {
                return self.text(character.encode_utf8(&mut [0; 4]), Spelling::Escaped);
            }
            Replacement::Unloaded => return self.text(&format!("&{name};"), Spelling::Plain),
            Replacement::Text(text) => text,
        };
        let already_open = self.open.len();
        let mut reader = Reader::from_str(&text);
        loop {
            match reader.read_event() {
                Ok(Event::Eof) if self.open.len() == already_open => return Ok(()),
                Ok(Event::Eof) | Err(_) => {
                    return Err(self.at.malformed(format!("the entity `&{};` is not well-formed", excerpt(name))));
                }
                Ok(event) => self.event(event, depth + 1)?,
            }
        }
    }

    fn finish(&self) -> Result<Extent, XmlError> {
        match self.innermost() {
            Some(element) => Err(self.at.malformed(format!("the file ends before {element} is closed"))),
            None if self.seen == Seen::Root => Ok(Extent::Whole),
            None => Err(self.at.malformed("there is no root element")),
        }
    }

    fn close_early(&mut self, extent: Extent) -> Result<Extent, XmlError> {
        match extent {
            _ if self.seen == Seen::Root => {}
            Extent::MaxBytes(read) => return Err(XmlError::NoRootWithin(read)),
            Extent::Whole | Extent::Interrupted(_) => return Err(XmlError::Interrupted),
        }
        while !self.open.is_empty() {
            self.end()?;
        }
        Ok(extent)
    }

    fn innermost(&self) -> Option<String> {
        let open = self.open.last()?;
        Some(format!("`<{}>` of line {}", excerpt(self.names.get(open.name..)?), open.line))
    }

    fn outside_root(&self, at: Position) -> XmlError {
        at.malformed(match self.seen {
            Seen::Root => "there is text after the root element",
            Seen::Nothing | Seen::Doctype => "there is text before the root element; is this an XML file?",
        })
    }
}

/// The position of `offset` in the `content` of an event that begins with `opening` at `start`.
fn locate(start: Position, opening: &str, content: &str, offset: usize, entity_depth: usize) -> Position {
    if entity_depth > 0 {
        return start;
    }
    start.after(opening.as_bytes()).after(content.as_bytes().get(..offset).unwrap_or_default())
}

/// Strict, since a misspelt `encoding` would otherwise be passed over.
fn is_declaration(data: &str) -> bool {
    // A fourth name is enough to refuse it.
    let names: Result<Vec<_>, _> =
        Attributes::new(data, 0).take(4).map(|attribute| attribute.map(|it| it.key.0)).collect();
    matches!(
        names.as_deref(),
        Ok(["version"] | ["version", "encoding" | "standalone"] | ["version", "encoding", "standalone"])
    )
}
