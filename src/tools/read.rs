//! The tools that read files.

use std::fmt::Write;
use std::fs::File;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{PathArgument, PathWithLines};
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::line_selection::{HeadOrTail, LineRange, selection};
use super::read_plain::{plain, span_of};
use super::reply::{NOTICE_BYTES, shortened};
use super::{Call, Effect, Failure, Group, MIN_BUDGET, Reach, Reply, Tool};
use crate::authz::{Permitted, Refusal, may};
use crate::budget::Budget;
use crate::fs;
use crate::hashline;
use crate::printable::{count, excerpt};
use crate::text::{self, Encoding, LineSelection, MAX_TEXT_BYTES, NOT_UTF8_NOTICE, Text, WindowSpan};

pub(super) const MOST_PATHS: usize = 1000;

pub static READ_TEXT_FILE: Tool = Tool {
    name: "read_text_file",
    description: "Read a file as tagged lines, `12:af|text`, followed by its file_hash. `12:af` is the anchor that edit_text_file takes; it is not part of the text.",
    group: Group::Hashline,
    is_core: true,
    effect: Effect::Reads,
    reach: Reach::Named,
    needs: &[],
    handler: handler!(read_tagged),
};

pub static READ_FILE: Tool = Tool {
    name: "read_file",
    description: "Read a file as plain text, whole or in part. To edit by anchor afterwards, use read_text_file instead.",
    group: Group::Filesystem,
    is_core: false,
    handler: handler!(read_plain),
    ..READ_TEXT_FILE
};

pub static READ_MULTIPLE_FILES: Tool = Tool {
    name: "read_multiple_files",
    description: "Read several files at once, each under its path. A file that fails is reported in its place.",
    group: Group::Filesystem,
    handler: handler!(read_multiple),
    ..READ_TEXT_FILE
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ReadTaggedArguments {
    /// File path
    path: PathArgument,
    #[serde(flatten)]
    range: LineRange,
    #[serde(flatten)]
    head_or_tail: HeadOrTail,
    /// Most bytes of the reply
    #[schemars(extend("x-unlisted" = true))]
    max_bytes: Option<usize>,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ReadPlainArguments {
    /// File path
    path: PathArgument,
    #[serde(flatten)]
    head_or_tail: HeadOrTail,
    #[serde(flatten)]
    range: LineRange,
    /// Most bytes of text to show
    max_bytes: Option<usize>,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ReadMultipleArguments {
    /// File paths
    paths: Vec<PathWithLines>,
    /// Tag the lines and give each file_hash, for edit_text_file
    #[serde(default, rename = "for_edit")]
    for_edit: bool,
    /// Most bytes to show of each file
    #[schemars(extend("x-unlisted" = true))]
    max_bytes_per_file: Option<usize>,
    /// Stands in for maxBytesPerFile
    #[schemars(extend("x-unlisted" = true))]
    max_bytes: Option<usize>,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

fn read_tagged(call: &Call<'_>, arguments: ReadTaggedArguments) -> Result<Reply, Failure> {
    let (selection, file) = (selection(&arguments.range, &arguments.head_or_tail)?, readable(call, &arguments.path)?);
    let budget = arguments.max_bytes.map_or(call.budget, |most| call.budget.at_most(most.max(MIN_BUDGET)));
    let encoding = arguments.encoding.parse()?;
    // Part of a line has no anchor, so it comes as plain text, and the lines after it are left to another read.
    let text = match arguments.range.start_byte() {
        Some(offset) => plain(call, &file, encoding, WindowSpan::FromByte { offset, take: 1 }, budget, None),
        None => tagged(call, &file, encoding, selection, budget),
    };
    text.map(Reply::text)
}

fn read_plain(call: &Call<'_>, arguments: ReadPlainArguments) -> Result<Reply, Failure> {
    let (selection, file) = (selection(&arguments.range, &arguments.head_or_tail)?, readable(call, &arguments.path)?);
    let span = match arguments.range.start_byte() {
        // A call that still has the range of the read that was cut wants no more than the rest of the line.
        Some(offset) => {
            WindowSpan::FromByte { offset, take: if selection == LineSelection::ALL { usize::MAX } else { 1 } }
        }
        None => span_of(selection)?,
    };
    plain(call, &file, arguments.encoding.parse()?, span, call.budget, arguments.max_bytes).map(Reply::text)
}

fn size(file: &Permitted<may::Read>) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn readable(call: &Call<'_>, path: &str) -> Result<Permitted<may::Read>, Failure> {
    let file = call.session.read(call.session.target(path)?)?;
    call.require_quick(size(&file)).map(|()| file)
}

fn tagged(
    call: &Call<'_>,
    file: &Permitted<may::Read>,
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: Budget,
) -> Result<String, Failure> {
    let (opened, size) = fs::open(file)?;
    match fs::read_all(&opened, size, MAX_TEXT_BYTES).map_err(fs::failing("read", &file.shown()))? {
        Some(bytes) => {
            text::expect_text(&bytes, encoding).map_err(fs::failing("read", &file.shown()))?;
            let text = Text::try_decode(bytes, encoding, call.session.control)?;
            Ok(call.toolbox.memory.read(&file.path(), &text, selection, budget)?)
        }
        None => tagged_from_stream(call, file, (&opened, size), encoding, selection, budget),
    }
}

/// A file too large to edit is read without holding it, and gets no hash.
fn tagged_from_stream(
    call: &Call<'_>,
    file: &Permitted<may::Read>,
    (opened, size): (&File, u64),
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: Budget,
) -> Result<String, Failure> {
    let failed = fs::failing("read", &file.shown());
    let total = text::count_lines(opened, encoding, call.session.control).map_err(&failed)?;
    let lines = selection.resolve(total)?;
    let Budget { bytes, lines: most_lines } =
        budget.reserve(3 * NOTICE_BYTES + hashline::START_BYTE_NOTICE_BYTES + NOT_UTF8_NOTICE.len());
    let room = bytes.max(80);
    let window = text::window(
        opened,
        size,
        encoding,
        WindowSpan::Lines { skip: lines.start, take: lines.len() },
        room,
        call.session.control,
    )
    .map_err(failed)?;
    let (mut out, mut next, mut line_start) = (String::new(), lines.start, window.offset);
    for line in window.bytes.split_inclusive(|byte| *byte == b'\n').take(most_lines) {
        let start = out.len();
        let cut_at = hashline::push_tagged_line(&mut out, next + 1, line, room - 40);
        if start > 0 && (out.len() > room || window.is_cut && !line.ends_with(b"\n")) {
            out.truncate(start);
            break;
        }
        next += 1;
        if let Some(shown) = cut_at {
            out += &hashline::start_byte_notice(next, line_start + shown);
            break;
        }
        line_start += line.len();
    }
    if let Some(length) = window.long_line {
        let _ = writeln!(out, "[Line {next} has {length} bytes in all.]");
    }
    if next < lines.end {
        let _ = writeln!(out, "{}", hashline::page_notice(next + 1, Some(lines.end)));
    }
    out.extend(window.needs_encoding.then_some(NOT_UTF8_NOTICE));
    Ok(format!(
        "{out}---\nhashline_version: 1\ntotal_lines: {total}\n[No hash: the file is past the limit of 256 MiB for an edit.]\n"
    ))
}

/// The file and the lines that an entry of `paths` means. A file that is really named `a:10-40` wins over lines of `a`.
fn file_and_lines<'a>(call: &Call<'_>, entry: &'a PathWithLines) -> (&'a str, LineSelection) {
    entry.split().filter(|_| !call.names_a_visible_entry(entry.whole())).unwrap_or((entry.whole(), LineSelection::ALL))
}

fn read_multiple(call: &Call<'_>, arguments: ReadMultipleArguments) -> Result<Reply, Failure> {
    let ReadMultipleArguments { paths, for_edit, max_bytes_per_file, max_bytes, encoding } = arguments;
    let encoding = encoding.parse()?;
    if paths.is_empty() || paths.len() > MOST_PATHS {
        return Err(Failure::Failed(format!("`paths` must hold at least one path, and the limit is {MOST_PATHS}.")));
    }
    call.require_quick(paths.len() as u64 * (16 << 10))?;
    let (files, selections): (Vec<&str>, Vec<LineSelection>) =
        paths.iter().map(|entry| file_and_lines(call, entry)).unzip();
    let permit = |path: &&str| call.session.read(call.session.target(path)?);
    let permits: Vec<Result<Permitted<may::Read>, Refusal>> = files.iter().map(permit).collect();
    call.require_quick(permits.iter().flatten().map(size).fold(0, u64::saturating_add))?;
    let wanted = |file: &Result<Permitted<may::Read>, Refusal>| {
        let size = file.as_ref().map_or(0, size) as usize;
        let bytes = size.saturating_mul(if for_edit { 2 } else { 1 }).saturating_add(2 * NOTICE_BYTES);
        // The lines are not counted yet. Few files average under 10 bytes a line.
        Budget { bytes, lines: bytes / 10 }
    };
    let wants: Vec<Budget> = permits.iter().map(wanted).collect();
    let mut out =
        String::with_capacity(wants.iter().fold(0, |sum, want| call.budget.bytes.min(want.bytes.saturating_add(sum))));
    for (index, ((path, file), selection)) in paths.iter().zip(permits).zip(selections).enumerate() {
        call.session.control.check()?;
        let heading =
            format!("{}{}:\n", if index == 0 { "" } else { "\n---\n" }, shortened(excerpt(path.whole()), 200));
        let room = call.budget.after(&out).after(&heading).reserve(NOTICE_BYTES);
        if !room.holds(Budget { bytes: MIN_BUDGET / 2, lines: 20 }) {
            let left = count(paths.len() - index, "file is", "files are");
            let _ =
                write!(out, "\n[Reply cut: {left} left out. Call again with the paths from number {} on.]", index + 1);
            break;
        }
        // Each later file keeps what it needs, up to an even share, so that one large file cannot crowd out the rest.
        let share = |room: usize, least: usize, wanted: fn(&Budget) -> usize| {
            let even = room / (paths.len() - index);
            let kept: usize = wants.iter().skip(index + 1).map(|want| even.min(wanted(want))).sum();
            (room - kept).max(room.min(least))
        };
        let share = Budget {
            bytes: share(room.bytes, 4 * MIN_BUDGET, |want| want.bytes),
            lines: share(room.lines, 200, |want| want.lines),
        };
        let most = max_bytes_per_file.or(max_bytes);
        let text = file.map_err(Failure::from).and_then(|file| match for_edit {
            true => {
                tagged(call, &file, encoding, selection, most.map_or(share, |most| share.at_most(most.max(MIN_BUDGET))))
            }
            false => plain(call, &file, encoding, span_of(selection)?, share, most),
        });
        out += &heading;
        out += &text.unwrap_or_else(|failure| shortened(format!("Error: {failure}\n"), share.bytes));
    }
    Ok(Reply::text(out))
}
