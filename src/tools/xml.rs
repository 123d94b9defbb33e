//! The XML tools.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Write};

use super::arguments::Arguments;
use super::declaration::{FILE, MAX_RESULTS, Parameter, Type, optional, required};
use super::write::IF_HASH;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::Writing;
use crate::fs::{self, Writer};
use crate::hashline::{FileHash, MAX_TEXT_BYTES, file_hash};
use crate::policy::Action;
use crate::printable::count;
use crate::sandbox::Kind;
use crate::xml::{
    self, Answer, Attributes, ConvertOptions, Job, Layout, Order, QueryMode, QueryOptions, StructureOptions, XmlError,
};

const XML_PATH: Parameter = required("xmlPath", Type::Path, "XML file path").also(&["path"]);
const IGNORE_ATTRIBUTES: Parameter = optional("ignoreAttributes", Type::Flag, "Leave out attributes");
const PRESERVE_ORDER: Parameter = optional("preserveOrder", Type::Flag, "Default true; false groups children by name");
const INCLUDE_ATTRIBUTES: Parameter = optional("includeAttributes", Type::Flag, "Default true");
const MAX_BYTES: Parameter = optional("maxBytes", Type::Count, "Read only this much of the file");

pub static XML_TO_JSON: Tool = Tool {
    name: "xml_to_json",
    description: "Convert an XML file to a JSON file. Values stay strings.",
    group: Group::Xml,
    is_core: false,
    effect: Effect::Replaces,
    reach: Reach::Open,
    needs: &[Action::Create, Action::Edit],
    parameters: &[
        XML_PATH,
        required("jsonPath", Type::Path, "JSON file to create or replace"),
        optional(
            "options",
            Type::Object(&[
                IGNORE_ATTRIBUTES,
                PRESERVE_ORDER,
                optional("format", Type::Flag, "Indent; default true"),
                optional("indentSize", Type::Count, "Spaces; default 2"),
            ]),
            "How to convert",
        ),
        IF_HASH,
    ],
    run: to_file,
};

pub static XML_TO_JSON_STRING: Tool = Tool {
    name: "xml_to_json_string",
    description: "Convert an XML file to JSON in the reply. Values stay strings.",
    effect: Effect::Reads,
    needs: &[],
    parameters: &[XML_PATH, optional("options", Type::Object(&[IGNORE_ATTRIBUTES, PRESERVE_ORDER]), "How to convert")],
    run: |call| answer(call, "xml_path", |file, job| xml::to_json_string(file, &convert_options(&call.arguments), job)),
    ..XML_TO_JSON
};

pub static XML_QUERY: Tool = Tool {
    name: "xml_query",
    description: "Query an XML file of any size with XPath 1.0. A name without a prefix also matches the default namespace.",
    parameters: &[
        FILE,
        optional("query", Type::Text, "XPath, such as `//item[@id=\"7\"]/name`"),
        optional("structureOnly", Type::Flag, "Give only the root, the tags and their number"),
        INCLUDE_ATTRIBUTES,
        MAX_BYTES,
        MAX_RESULTS,
    ],
    run: |call| {
        let options = QueryOptions {
            query: call.arguments.optional_text("query").filter(|query| !query.is_empty()),
            mode: if call.arguments.is_set("structure_only") { QueryMode::StructureOnly } else { QueryMode::Matches },
            attributes: attributes(call.arguments.flag("include_attributes")),
            max_results: call.arguments.count("max_results"),
        };
        answer(call, "path", |file, job| xml::query(file, &options, job))
    },
    ..XML_TO_JSON_STRING
};

pub static XML_STRUCTURE: Tool = Tool {
    name: "xml_structure",
    description: "Summarize an XML file of any size: counts of elements and attributes, namespaces, and the hierarchy.",
    parameters: &[
        FILE,
        optional("depth", Type::Count, "Levels of hierarchy; default 2").also(&["maxDepth"]),
        INCLUDE_ATTRIBUTES,
        MAX_BYTES,
    ],
    run: |call| {
        let depth = call.arguments.count("depth").unwrap_or(StructureOptions::default().depth);
        let options = StructureOptions { depth, attributes: attributes(call.arguments.flag("include_attributes")) };
        answer(call, "path", |file, job| xml::structure(file, &options, job))
    },
    ..XML_TO_JSON_STRING
};

fn attributes(include: Option<bool>) -> Attributes {
    if include == Some(false) { Attributes::Omit } else { Attributes::Include }
}

fn convert_options(arguments: &Arguments) -> ConvertOptions {
    let options = arguments.object("options");
    ConvertOptions {
        attributes: attributes(options.flag("ignore_attributes").map(|ignore| !ignore)),
        order: if options.flag("preserve_order") == Some(false) { Order::GroupByName } else { Order::Preserve },
        layout: match options.flag("format") {
            Some(false) => Layout::Compact,
            _ => options.count("indent_size").map_or_else(Layout::default, Layout::Indented),
        },
    }
}

fn with_source<T>(
    call: &Call<'_>,
    parameter: &str,
    work: impl FnOnce(File, &Job<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let (file, size) = fs::open(&call.session.read(call.locate(parameter, Kind::File)?)?)?;
    let max_bytes = call.arguments.count("max_bytes").map(|most| most as u64);
    work(file, &Job { size, max_bytes, budget: call.budget, keep_going: &|_| call.session.control.advance(1).is_ok() })
}

fn answer(
    call: &Call<'_>,
    parameter: &str,
    work: impl FnOnce(File, &Job<'_>) -> Result<Answer, XmlError>,
) -> Result<Reply, Failure> {
    with_source(call, parameter, |file, job| {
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

fn to_file(call: &Call<'_>) -> Result<Reply, Failure> {
    with_source(call, "xml_path", |file, job| {
        let grant = call.grant_to_replace("json_path", Writing::Either)?;
        if call.locate("xml_path", Kind::File)?.path() == grant.path() {
            return Err(Failure::Failed("`jsonPath` is the XML file itself. Give another path.".into()));
        }
        let mut writer = Writer::take(call.session, &grant)?;
        let wants_hash = call.file_hash()?.is_some() || call.session.is_audited();
        let before =
            wants_hash.then(|| writer.content(MAX_TEXT_BYTES)).transpose()?.flatten().as_deref().map(file_hash);
        call.expect_hash(&grant, before)?;
        let (mut hasher, mut bytes) = (fnv::FnvHasher::default(), 0);
        // A file is never made from part of the XML.
        let job = Job { max_bytes: None, ..*job };
        let staged = writer.stage_stream(|out| {
            let out = &mut Tally { out, hasher: &mut hasher, bytes: &mut bytes };
            xml::to_json(file, out, &convert_options(&call.arguments), &job).map_err(|error| match error {
                XmlError::Write(error) => fs::failing("write", &grant)(error).into(),
                error => Failure::from(error),
            })
        })?;
        let after = FileHash::from_hasher(&hasher);
        call.session.note_change(&grant, || (before.map(|hash| hash.to_string()), after.to_string()));
        staged.commit(&call.session.log_change()?)?;
        Ok(Reply::text(format!("Wrote {} ({}).\nfile_hash: {after}", grant.shown(), count(bytes, "byte", "bytes"))))
    })
}
