//! The XML tools.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Write};

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::write::ExpectedHash;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{Expects, Hashes};
use crate::fs;
use crate::policy::Action;
use crate::printable::count;
use crate::text::{FileHash, MAX_TEXT_BYTES, file_hash};
use crate::xml::{
    self, Answer, Attributes, ConvertOptions, Job, Layout, Order, QueryMode, QueryOptions, StructureOptions, XmlError,
};

pub static XML_TO_JSON: Tool = Tool {
    name: "xml_to_json",
    description: "Convert an XML file to a JSON file. Values stay strings.",
    group: Group::Xml,
    is_core: false,
    effect: Effect::Replaces,
    reach: Reach::Open,
    needs: &[Action::Create, Action::Edit],
    handler: handler!(to_file),
};

pub static XML_TO_JSON_STRING: Tool = Tool {
    name: "xml_to_json_string",
    description: "Convert an XML file to JSON in the reply. Values stay strings.",
    effect: Effect::Reads,
    needs: &[],
    handler: handler!(to_string),
    ..XML_TO_JSON
};

pub static XML_QUERY: Tool = Tool {
    name: "xml_query",
    description: "Query an XML file of any size with XPath 1.0. A name without a prefix also matches the default namespace. An element that holds others also gives its xml.",
    handler: handler!(query),
    ..XML_TO_JSON_STRING
};

pub static XML_STRUCTURE: Tool = Tool {
    name: "xml_structure",
    description: "Summarize an XML file of any size: counts of elements and attributes, namespaces, and the hierarchy.",
    handler: handler!(structure),
    ..XML_TO_JSON_STRING
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ToFileArguments {
    /// XML file path
    xml_path: PathArgument,
    /// JSON file to create or replace
    json_path: PathArgument,
    /// How to convert
    #[serde(default)]
    options: FileOptions,
    #[serde(flatten)]
    expected: ExpectedHash,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ToStringArguments {
    /// XML file path
    xml_path: PathArgument,
    /// How to convert
    #[serde(default)]
    options: ContentOptions,
    /// Read only this much of the file
    #[schemars(extend("x-unlisted" = true))]
    max_bytes: Option<usize>,
}

/// What the JSON holds.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ContentOptions {
    /// Leave out attributes
    #[serde(default)]
    ignore_attributes: bool,
    /// Default true; false groups children by name
    preserve_order: Option<bool>,
}

/// What a JSON file holds, and how it is laid out.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FileOptions {
    #[serde(flatten)]
    content: ContentOptions,
    /// Indent; default true
    format: Option<bool>,
    /// Spaces; default 2
    indent_size: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct QueryArguments {
    /// File path
    path: PathArgument,
    /// XPath, such as `//item[@id="7"]/name`
    query: Option<String>,
    /// Give only the root, the tags and their number
    #[serde(default)]
    structure_only: bool,
    /// Default true
    include_attributes: Option<bool>,
    /// Read only this much of the file
    max_bytes: Option<usize>,
    /// Most results to show
    max_results: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StructureArguments {
    /// File path
    path: PathArgument,
    /// Levels of hierarchy; default 2
    depth: Option<usize>,
    /// Default true
    include_attributes: Option<bool>,
    /// Read only this much of the file
    max_bytes: Option<usize>,
}

fn to_string(call: &Call<'_>, arguments: ToStringArguments) -> Result<Reply, Failure> {
    let options = arguments.options.with_layout(Layout::default());
    answer(call, &arguments.xml_path, arguments.max_bytes, |file, job| xml::to_json_string(file, &options, job))
}

fn query(call: &Call<'_>, arguments: QueryArguments) -> Result<Reply, Failure> {
    let options = QueryOptions {
        query: arguments.query.as_deref().filter(|query| !query.is_empty()),
        mode: if arguments.structure_only { QueryMode::StructureOnly } else { QueryMode::Matches },
        attributes: attributes(arguments.include_attributes),
        max_results: arguments.max_results,
    };
    answer(call, &arguments.path, arguments.max_bytes, |file, job| xml::query(file, &options, job))
}

fn structure(call: &Call<'_>, arguments: StructureArguments) -> Result<Reply, Failure> {
    let depth = arguments.depth.unwrap_or(StructureOptions::default().depth);
    let options = StructureOptions { depth, attributes: attributes(arguments.include_attributes) };
    answer(call, &arguments.path, arguments.max_bytes, |file, job| xml::structure(file, &options, job))
}

fn attributes(include: Option<bool>) -> Attributes {
    if include == Some(false) { Attributes::Omit } else { Attributes::Include }
}

impl ContentOptions {
    fn with_layout(&self, layout: Layout) -> ConvertOptions {
        ConvertOptions {
            attributes: attributes(Some(!self.ignore_attributes)),
            order: if self.preserve_order == Some(false) { Order::GroupByName } else { Order::Preserve },
            layout,
        }
    }
}

impl FileOptions {
    fn convert_options(&self) -> ConvertOptions {
        self.content.with_layout(match self.format {
            Some(false) => Layout::Compact,
            _ => self.indent_size.map_or_else(Layout::default, Layout::Indented),
        })
    }
}

fn with_source<T>(
    call: &Call<'_>,
    path: &str,
    max_bytes: Option<usize>,
    work: impl FnOnce(File, &Job<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let (file, size) = fs::open(&call.session.read(call.session.target(path)?)?)?;
    let max_bytes = max_bytes.map(|most| most as u64);
    work(
        file,
        &Job { size, max_bytes, budget: call.budget.bytes, keep_going: &|| call.session.control.advance(1).is_ok() },
    )
}

fn answer(
    call: &Call<'_>,
    path: &str,
    max_bytes: Option<usize>,
    work: impl FnOnce(File, &Job<'_>) -> Result<Answer, XmlError>,
) -> Result<Reply, Failure> {
    with_source(call, path, max_bytes, |file, job| {
        Ok(work(file, job).map(|Answer { json, notice }| Reply::json(json, notice))?)
    })
}

/// Counts and hashes what passes through.
struct Tally<'a> {
    out: &'a mut dyn Write,
    hasher: &'a mut fnv::FnvHasher,
    bytes: &'a mut usize,
}

impl Write for Tally<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.hasher.write(&bytes[..written]);
        *self.bytes += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn to_file(call: &Call<'_>, arguments: ToFileArguments) -> Result<Reply, Failure> {
    // No `maxBytes`: a file is never made from part of the XML.
    with_source(call, &arguments.xml_path, None, |file, job| {
        let mut writer = call.take_to_replace(&arguments.json_path, &arguments.expected, Expects::Either)?;
        let shown = writer.shown().to_owned();
        if call.session.read(call.session.target(&arguments.xml_path)?)?.path() == writer.file.path() {
            return Err(Failure::Failed("`jsonPath` is the XML file itself. Give another path.".into()));
        }
        let wants_hash = arguments.expected.parse()?.is_some() || call.session.is_audited();
        let before =
            wants_hash.then(|| writer.content(MAX_TEXT_BYTES)).transpose()?.flatten().as_deref().map(file_hash);
        arguments.expected.verify(call, &writer, before)?;
        let (mut hasher, mut bytes, mut notice) = (fnv::FnvHasher::default(), 0, None);
        let mut staged = writer.stage_stream(|out| {
            let out = &mut Tally { out, hasher: &mut hasher, bytes: &mut bytes };
            let converted = xml::to_json(file, out, &arguments.options.convert_options(), job);
            converted.map(|given| notice = given).map_err(|error| match error {
                XmlError::Write(error) => fs::failing("write", &shown)(error).into(),
                error => Failure::from(error),
            })
        })?;
        let after = FileHash::from_hasher(&hasher);
        call.toolbox.memory.record_hash_given(after);
        staged.hashes =
            Some(Hashes { hash_before: before.map(|hash| hash.to_string()), hash_after: after.to_string() });
        call.commit(Vec::new(), &[staged])?;
        let (size, notice) = (count(bytes, "byte", "bytes"), notice.map(|notice| notice + "\n").unwrap_or_default());
        Ok(Reply::text(format!("Wrote {} ({size}).\n{notice}file_hash: {after}", shown)))
    })
}
