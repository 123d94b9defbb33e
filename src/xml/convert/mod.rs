//! `xml_to_json` and `xml_to_json_string`: a document in the two shapes of fast-xml-parser, every value a string.
//!
//! Both shapes are written as compact JSON while the document is read. Indenting and cutting happen on that stream.

mod census;
mod content;
mod grouped;
mod ordered;
mod stoppable;

use std::io::{self, BufWriter, Read, Seek, Write};

use super::json::{Indenter, cut};
use super::read::{Extent, ReadReport, read};
use super::{Answer, Attributes, Job, XmlError, notice, room_beside};
use census::Census;
use content::Content;
use grouped::Grouped;
use ordered::Ordered;
use stoppable::Stoppable;

const BUFFER: usize = 64 << 10;
/// The widest indentation, as in `JSON.stringify`.
const MAX_INDENT: usize = 10;
/// An element of about this many bytes is worth a first pass that lets it be grouped without being held.
const LARGE_ELEMENT: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct ConvertOptions {
    pub attributes: Attributes,
    pub order: Order,
    /// Applies to [`to_json`]. A reply is always compact.
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// An element is an array of its content.
    #[default]
    Preserve,
    /// An element is an object of its children by name.
    GroupByName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Compact,
    /// By this many spaces a level, up to 10.
    Indented(usize),
}

impl Default for Layout {
    fn default() -> Self {
        Self::Indented(2)
    }
}

/// Writes the whole document to `out`, or fails. What was written before a failure is to be discarded.
///
/// Gives a notice if there is something to say about the document.
pub fn to_json(
    source: impl Read + Seek,
    out: &mut dyn Write,
    options: &ConvertOptions,
    job: &Job<'_>,
) -> Result<Option<String>, XmlError> {
    if let Some(max_bytes) = job.max_bytes.filter(|&max_bytes| max_bytes < job.size) {
        return Err(XmlError::PartialConversion { size: job.size, max_bytes });
    }
    let mut out = BufWriter::with_capacity(BUFFER, Stoppable::new(out, job));
    let converted = match options.layout {
        Layout::Compact | Layout::Indented(0) => convert(source, &mut out, options, job, LARGE_ELEMENT),
        Layout::Indented(width) => {
            convert(source, &mut Indenter::new(&mut out, width.min(MAX_INDENT)), options, job, LARGE_ELEMENT)
        }
    };
    let written = converted.and_then(|report| {
        out.write_all(b"\n").and_then(|()| out.flush()).map_err(XmlError::Write)?;
        Ok(report)
    });
    match written {
        Ok(report) if report.extent == Extent::Whole => Ok(report.notice(job)),
        Err(error) if !out.get_ref().is_stopped() => Err(error),
        _ => Err(XmlError::Interrupted),
    }
}

/// Gives as much of the converted document as fits the budget.
pub fn to_json_string(source: impl Read + Seek, options: &ConvertOptions, job: &Job<'_>) -> Result<Answer, XmlError> {
    // The slack keeps a character that is split at the end of the head outside the budget.
    let mut head = Head { kept: Vec::new(), room: job.budget.saturating_add(4), total: 0 };
    let partial = convert(source, &mut head, options, job, LARGE_ELEMENT)?.notice(job);
    let advice = (head.kept.len() > room_beside(partial.as_deref(), job.budget)).then(|| {
        format!(
            "The JSON has {} bytes and was cut to fit the reply. xml_to_json writes all of it to a file, and xml_query \
             selects a part.",
            head.total
        )
    });
    let notice = notice([partial, advice]);
    Ok(Answer { json: cut(&String::from_utf8_lossy(&head.kept), room_beside(notice.as_deref(), job.budget)), notice })
}

pub(super) fn convert(
    mut source: impl Read + Seek,
    out: &mut dyn Write,
    options: &ConvertOptions,
    job: &Job<'_>,
    large: usize,
) -> Result<ReadReport, XmlError> {
    if options.order == Order::Preserve {
        return pass(source, Ordered::new(out), options, job).map(|(_, report)| report);
    }
    if job.bytes_to_read() < large as u64 {
        return pass(source, Grouped::new(out, Census::new(large)), options, job).map(|(_, report)| report);
    }
    let (census, _) = pass(&mut source, Census::new(large), options, job)?;
    source.rewind().map_err(XmlError::Read)?;
    pass(source, Grouped::new(out, census), options, job).map(|(_, report)| report)
}

fn pass<S: Shape>(
    source: impl Read,
    shape: S,
    options: &ConvertOptions,
    job: &Job<'_>,
) -> Result<(S, ReadReport), XmlError> {
    let mut content = Content::new(shape, options.attributes, job);
    let report = read(source, job, &mut content)?;
    Ok((content.finish()?, report))
}

/// Receives the content of a document, balanced and in order.
trait Shape {
    /// `attributes` holds the members of a JSON object, without its braces.
    fn open(&mut self, name: &str, attributes: &[u8]) -> Result<(), XmlError>;

    fn text(&mut self, text: &str) -> Result<(), XmlError>;

    fn close(&mut self) -> Result<(), XmlError>;

    fn finish(&mut self) -> Result<(), XmlError>;

    /// The bytes that closing elements has copied so far. Deep nesting can make that far more than was read.
    fn copied(&self) -> u64 {
        0
    }
}

/// Keeps the start of what is written to it, and counts all of it.
struct Head {
    kept: Vec<u8>,
    room: usize,
    total: u64,
}

impl Write for Head {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.kept.extend_from_slice(bytes.get(..self.room - self.kept.len()).unwrap_or(bytes));
        self.total += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
