//! `xml_query`: runs an XPath expression over a document, holding as little of it as the expression allows.
//!
//! The answer is the same however the document is divided into batches.

mod batches;
mod listing;
mod markup;
mod plan;

use std::io::Read;

use super::read::{ReadReport, read};
use super::{Answer, Attributes, Job, MAX_HELD, XmlError, structure, xpath};
use batches::Batches;
use listing::Listing;
use plan::{Goal, Plan};

/// About how many bytes of XML are evaluated at a time: enough to amortize a pass, few enough to stay in the cache.
const BATCH_WEIGHT: usize = 32 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct QueryOptions<'a> {
    /// An XPath 1.0 expression. Without one, the root element is selected.
    pub query: Option<&'a str>,
    pub mode: QueryMode,
    pub attributes: Attributes,
    pub max_results: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueryMode {
    #[default]
    Matches,
    /// The root's name, the distinct tags and the number of elements, whatever the query.
    StructureOnly,
}

/// Lists what an XPath expression selects or computes.
pub fn query(source: impl Read, options: &QueryOptions<'_>, job: &Job<'_>) -> Result<Answer, XmlError> {
    match options.mode {
        QueryMode::Matches => in_batches(source, options, job, BATCH_WEIGHT),
        QueryMode::StructureOnly => structure::tags(source, job),
    }
}

pub(super) fn in_batches(
    source: impl Read,
    options: &QueryOptions<'_>,
    job: &Job<'_>,
    batch_weight: usize,
) -> Result<Answer, XmlError> {
    let query = options.query.filter(|query| !query.trim().is_empty()).unwrap_or("/*");
    let parsed = xpath::parse(query)?;
    let plan = Plan::new(&parsed.expr);
    if plan.holds.is_none() && job.bytes_to_read() > MAX_HELD as u64 {
        return Err(XmlError::QueryTooLarge);
    }
    let shown = if let Goal::Nodes(positions) = &plan.goal { positions.clone() } else { 0..0 };
    let mut batches = Batches::new(&parsed, plan, Listing::new(shown, options, job.budget), job, batch_weight);
    let report = read(source, job, &mut batches)?;
    let (listing, extent) = batches.finish(report.extent)?;
    Ok(listing.finish(query, ReadReport { extent, ..report }.notice(job)))
}
