//! XML: summaries, XPath 1.0 queries and conversion to JSON.
//!
//! Everything here is pure over a reader. No path is opened, so an external entity or DTD cannot be loaded, and memory
//! and stack are bounded whatever the input. Every [`Answer`] is valid JSON that fits the budget along with its notice.

mod convert;
mod error;
mod json;
mod name_map;
mod query;
mod read;
mod structure;
#[cfg(test)]
mod tests;
mod tree;
mod xpath;

pub use convert::{ConvertOptions, Layout, Order, to_json, to_json_string};
pub use error::{Position, XmlError};
pub use query::{QueryMode, QueryOptions, query};
pub use structure::{StructureOptions, structure};

/// How deep elements may nest.
const MAX_DEPTH: usize = 1_000;
/// How many bytes all the entity references of one document may stand for.
const MAX_EXPANSION: usize = 10_000_000;
/// How deep entities may refer to other entities.
const MAX_ENTITY_DEPTH: usize = 40;
/// How many bytes a DOCTYPE may have. It is parsed in one step, which cannot be interrupted.
const MAX_DOCTYPE: usize = 10_000_000;
/// How many attributes an element may have. Each takes many times its length in memory while its tag is read.
const MAX_ATTRIBUTES: usize = 10_000;
/// How many bytes of a document may be in memory at once.
const MAX_HELD: usize = 256 << 20;
/// How deep the parentheses, predicates and calls of a query may nest.
const MAX_QUERY_DEPTH: usize = 100;

/// The bounds of one call.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The size of the file in bytes.
    pub size: u64,
    /// Read no more than this many bytes, and close the elements that are then open.
    pub max_bytes: Option<u64>,
    /// The most bytes that the JSON and the notice of an [`Answer`] may take together; at least 1,000.
    pub budget: usize,
    /// Asked regularly whether to go on.
    pub keep_going: &'a (dyn Fn() -> bool + Sync),
}

impl Job<'_> {
    fn bytes_to_read(&self) -> u64 {
        self.max_bytes.map_or(self.size, |max| max.min(self.size))
    }
}

/// The reply to one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// Compact JSON, valid also when it was cut.
    pub json: String,
    /// What was left out, and which call gets the rest.
    pub notice: Option<String>,
}

/// Whether attributes show in the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attributes {
    #[default]
    Include,
    Omit,
}

/// Joins the sentences of a notice.
fn notice<const N: usize>(sentences: [Option<String>; N]) -> Option<String> {
    sentences.into_iter().flatten().reduce(|all, next| format!("{all} {next}"))
}

/// The bytes of `budget` that `notice` leaves for the JSON.
fn room_beside(notice: Option<&str>, budget: usize) -> usize {
    budget.saturating_sub(notice.map_or(0, str::len))
}
