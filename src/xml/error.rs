//! What can go wrong, and where. A message quotes only a short piece of the input, so it fits any reply budget.

use std::{fmt, io};

use super::{MAX_ATTRIBUTES, MAX_DEPTH, MAX_DOCTYPE, MAX_ENTITY_DEPTH, MAX_EXPANSION, MAX_HELD, MAX_QUERY_DEPTH};

/// Why an XML call gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum XmlError {
    #[error("could not read the XML: {0}")]
    Read(#[source] io::Error),
    #[error("could not write the JSON: {0}")]
    Write(#[source] io::Error),
    #[error("malformed XML at {position}: {problem}")]
    Malformed { position: Position, problem: String },
    #[error("the encoding `{0}` is not supported; save the file as UTF-8")]
    UnsupportedEncoding(String),
    #[error("elements nest deeper than the limit of {MAX_DEPTH} levels at {0}")]
    TooDeep(Position),
    #[error("the element at {0} has more than the limit of {MAX_ATTRIBUTES} attributes")]
    TooManyAttributes(Position),
    #[error("the DOCTYPE is larger than the limit of {} MB", MAX_DOCTYPE / 1_000_000)]
    DoctypeTooLarge,
    #[error("entities expand to more than the limit of {} MB at {}", MAX_EXPANSION / 1_000_000, .0)]
    EntitiesTooLarge(Position),
    #[error("an entity refers to itself, or entities nest deeper than the limit of {MAX_ENTITY_DEPTH} levels, at {0}")]
    EntitiesTooDeep(Position),
    #[error("the text or tag at {} is larger than the limit of {} MiB held in memory", .0, MAX_HELD >> 20)]
    NodeTooLarge(Position),
    #[error(
        "this query needs more than the limit of {} MiB of XML in memory; pass maxBytes, or use a downward query such \
         as //tag[@a=\"v\"], (//tag)[1] or count(//tag), which works at any size",
        MAX_HELD >> 20
    )]
    QueryTooLarge,
    #[error(
        "this conversion needs more than the limit of {} MiB in memory; with preserveOrder true only one text is held \
         at a time",
        MAX_HELD >> 20
    )]
    ConversionTooLarge,
    #[error("invalid XPath at column {column} of `{query}`: {problem}")]
    InvalidQuery { query: String, column: usize, problem: String },
    #[error("the XPath nests deeper than the limit of {MAX_QUERY_DEPTH} levels at column {column}")]
    QueryTooDeep { column: usize },
    #[error("the document does not declare the prefix `{0}`; xml_structure lists those that it does")]
    UnknownPrefix(String),
    #[error("the first {0} bytes end before the root element; raise maxBytes")]
    NoRootWithin(u64),
    #[error("the file has {size} bytes and maxBytes is {max_bytes}; a partial conversion is never written to a file")]
    PartialConversion { size: u64, max_bytes: u64 },
    #[error("the call ran out of time or was cancelled")]
    Interrupted,
    #[error("the file changed while it was being converted; try again")]
    Changed,
}

/// A place in a document, counted in characters from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

impl Position {
    pub(super) const START: Self = Self { line: 1, column: 1 };

    /// The place reached by reading `utf8` from here.
    pub(super) fn after(mut self, utf8: &[u8]) -> Self {
        for &byte in utf8 {
            let starts_character = byte & 0xC0 != 0x80;
            self.line += u64::from(byte == b'\n');
            self.column = if byte == b'\n' { 1 } else { self.column + u64::from(starts_character) };
        }
        self
    }

    pub(super) fn malformed(self, problem: impl Into<String>) -> XmlError {
        XmlError::Malformed { position: self, problem: problem.into() }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line, self.column)
    }
}

/// The start of `input`, short enough to quote.
pub(super) fn excerpt(input: &str) -> String {
    match input.split_at_checked(input.floor_char_boundary(120)) {
        Some((start, rest)) if !rest.is_empty() => format!("{start}…"),
        _ => input.to_owned(),
    }
}
