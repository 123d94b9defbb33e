//! The tools that read files.

use std::fmt::Write;
use std::fs::File;

use base64::Engine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{PathArgument, PathWithLines};
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::line_selection::{HeadOrTail, LineRange, selection};
use super::reply::{NOTICE_BYTES, shortened};
use super::{Block, Call, Effect, Failure, Group, MIN_BUDGET, Reach, Reply, Tool, WIRE_LIMIT};
use crate::authz::{Grant, Refusal, may};
use crate::fs;
use crate::hashline;
use crate::policy::Action;
use crate::printable::{count, excerpt};
use crate::sandbox::{Kind, LastLink};
use crate::text::{
    self, Encoding, LineRangeError, LineSelection, MAX_TEXT_BYTES, NOT_UTF8_NOTICE, Text, Window, WindowSpan,
};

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

pub static READ_MEDIA_FILE: Tool = Tool {
    name: "read_media_file",
    description: "Read an image, audio or other binary file of up to about 6 MB.",
    handler: handler!(read_media),
    ..READ_FILE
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

#[derive(Deserialize, JsonSchema)]
struct ReadMediaArguments {
    /// File path
    path: PathArgument,
}

fn read_tagged(call: &Call<'_>, arguments: ReadTaggedArguments) -> Result<Reply, Failure> {
    let (selection, grant) = (selection(&arguments.range, &arguments.head_or_tail)?, readable(call, &arguments.path)?);
    let budget = arguments.max_bytes.map_or(call.budget, |most| most.clamp(MIN_BUDGET, call.budget));
    tagged(call, &grant, arguments.encoding.parse()?, selection, budget).map(Reply::text)
}

fn read_plain(call: &Call<'_>, arguments: ReadPlainArguments) -> Result<Reply, Failure> {
    let (selection, grant) = (selection(&arguments.range, &arguments.head_or_tail)?, readable(call, &arguments.path)?);
    plain(call, &grant, arguments.encoding.parse()?, selection, call.budget, arguments.max_bytes).map(Reply::text)
}

fn size(grant: &Grant<may::Read>) -> u64 {
    grant.metadata().map_or(0, |metadata| metadata.len())
}

fn readable(call: &Call<'_>, path: &str) -> Result<Grant<may::Read>, Failure> {
    let grant = call.session.read(call.locate(path, Kind::File)?)?;
    call.afford(size(&grant)).map(|()| grant)
}

fn tagged(
    call: &Call<'_>,
    grant: &Grant<may::Read>,
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: usize,
) -> Result<String, Failure> {
    let (file, size) = fs::open(grant)?;
    match fs::read_all(&file, size, MAX_TEXT_BYTES).map_err(fs::failing("read", grant))? {
        Some(bytes) => {
            text::expect_text(&bytes, encoding).map_err(fs::failing("read", grant))?;
            Ok(call.toolbox.memory.read(&grant.path(), &Text::decode(bytes, encoding), selection, budget)?)
        }
        None => tagged_from_stream(call, grant, (&file, size), encoding, selection, budget),
    }
}

/// A file too large to edit is read without holding it, and gets no hash.
fn tagged_from_stream(
    call: &Call<'_>,
    grant: &Grant<may::Read>,
    (file, size): (&File, u64),
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: usize,
) -> Result<String, Failure> {
    let failed = fs::failing("read", grant);
    let total = text::count_lines(file, encoding, call.session.control).map_err(&failed)?;
    let lines = selection.resolve(total)?;
    let room = budget.saturating_sub(3 * NOTICE_BYTES + NOT_UTF8_NOTICE.len()).max(80);
    let window = text::window(
        file,
        size,
        encoding,
        WindowSpan::Lines { skip: lines.start, take: lines.len() },
        room,
        call.session.control,
    )
    .map_err(failed)?;
    let (mut out, mut next) = (String::new(), lines.start);
    for line in window.bytes.split_inclusive(|byte| *byte == b'\n') {
        let start = out.len();
        hashline::push_tagged_line(&mut out, next + 1, line, room - 40);
        if start > 0 && (out.len() > room || window.is_cut && !line.ends_with(b"\n")) {
            out.truncate(start);
            break;
        }
        next += 1;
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

/// `most` bounds the text alone, and `budget` the text with any notice.
fn plain(
    call: &Call<'_>,
    grant: &Grant<may::Read>,
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: usize,
    most: Option<usize>,
) -> Result<String, Failure> {
    let span = match selection {
        LineSelection::Tail(lines) => WindowSpan::Last(lines),
        LineSelection::Head(take) => WindowSpan::Lines { skip: 0, take },
        LineSelection::Lines { .. } => {
            let lines = selection.resolve(usize::MAX)?;
            WindowSpan::Lines { skip: lines.start, take: lines.len() }
        }
    };
    let (file, size) = fs::open(grant)?;
    let limit = most.map_or(budget, |most| most.min(budget));
    let window =
        text::window(&file, size, encoding, span, limit, call.session.control).map_err(fs::failing("read", grant))?;
    if let WindowSpan::Lines { skip: skip @ 1.., .. } = span
        && window.bytes.is_empty()
    {
        return Err(LineRangeError::StartPastEnd { start: skip + 1, total: window.skipped }.into());
    }
    let notice = if window.needs_encoding { NOT_UTF8_NOTICE } else { "" };
    let budget = budget - notice.len();
    let mut text = fitted(window, span, limit.min(budget), budget);
    text.insert_str(0, notice);
    Ok(text)
}

/// The text of a window within `limit` bytes, and with the notice of any cut within `budget`.
fn fitted(window: Window, span: WindowSpan, limit: usize, budget: usize) -> String {
    let mut text =
        String::from_utf8(window.bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    if !window.is_cut && text.len() <= limit {
        return text;
    }
    let room = limit.min(budget - NOTICE_BYTES);
    let WindowSpan::Lines { skip, take } = span else {
        let end = &text[text.ceil_char_boundary(text.len().saturating_sub(room))..];
        let (end, what) = match end.split_once('\n') {
            Some((_, whole)) if !whole.is_empty() => (whole, "earlier lines are"),
            _ => (end.trim_start_matches('\u{fffd}'), "the start of the last line is"),
        };
        return format!(
            "[Reply cut: {what} left out. read_text_file with the same tail gives line numbers to continue by.]\n{end}"
        );
    };
    let first_line = window.long_line.unwrap_or_else(|| text.find('\n').unwrap_or(text.len()));
    text.truncate(text.floor_char_boundary(room));
    match text.rfind('\n') {
        Some(newline) => text.truncate(newline + 1),
        None => text += &(hashline::cut_notice(first_line.saturating_sub(text.len())) + "\n"),
    }
    let shown = memchr::memchr_iter(b'\n', text.as_bytes()).count();
    if shown < take && window.has_second_line {
        text += &hashline::page_notice(skip + shown + 1, skip.checked_add(take).filter(|last| *last < usize::MAX));
    }
    text
}

/// The file and the lines that an entry of `paths` means. A file that is really named `a:10-40` wins over lines of `a`.
fn file_and_lines<'a>(call: &Call<'_>, entry: &'a PathWithLines) -> (&'a str, LineSelection) {
    // A file that the rules hide counts as absent, or else the reply would tell that it exists.
    let names_a_visible_file = || {
        call.session.locate(entry.whole(), LastLink::Keep, Kind::File).is_ok_and(|located| {
            let is_allowed = |action| call.session.rule(&located, action).decision.allowed;
            located.exists() && (is_allowed(Action::List) || is_allowed(Action::Read))
        })
    };
    entry.split().filter(|_| !names_a_visible_file()).unwrap_or((entry.whole(), LineSelection::ALL))
}

fn read_multiple(call: &Call<'_>, arguments: ReadMultipleArguments) -> Result<Reply, Failure> {
    let ReadMultipleArguments { paths, for_edit, max_bytes_per_file, max_bytes, encoding } = arguments;
    let encoding = encoding.parse()?;
    if paths.is_empty() || paths.len() > MOST_PATHS {
        return Err(Failure::Failed(format!("`paths` must hold at least one path, and the limit is {MOST_PATHS}.")));
    }
    call.afford(paths.len() as u64 * (16 << 10))?;
    let (files, selections): (Vec<&str>, Vec<LineSelection>) =
        paths.iter().map(|entry| file_and_lines(call, entry)).unzip();
    let grant = |path: &&str| call.session.read(call.session.locate(path, LastLink::Follow, Kind::File)?);
    let grants: Vec<Result<Grant<may::Read>, Refusal>> = files.iter().map(grant).collect();
    call.afford(grants.iter().flatten().map(size).fold(0, u64::saturating_add))?;
    let wanted = |grant: &Result<Grant<may::Read>, Refusal>| {
        let size = grant.as_ref().map_or(0, size) as usize;
        size.saturating_mul(if for_edit { 2 } else { 1 }).saturating_add(2 * NOTICE_BYTES)
    };
    let wants: Vec<usize> = grants.iter().map(wanted).collect();
    let mut out = String::with_capacity(wants.iter().fold(0, |sum, want| call.budget.min(want.saturating_add(sum))));
    for (index, ((path, grant), selection)) in paths.iter().zip(grants).zip(selections).enumerate() {
        let heading =
            format!("{}{}:\n", if index == 0 { "" } else { "\n---\n" }, shortened(excerpt(path.whole()), 200));
        let room = call.budget.saturating_sub(out.len() + heading.len() + NOTICE_BYTES);
        if room < MIN_BUDGET / 2 {
            let left = count(paths.len() - index, "file is", "files are");
            let _ =
                write!(out, "\n[Reply cut: {left} left out. Call again with the paths from number {} on.]", index + 1);
            break;
        }
        // Each later file keeps what it needs, up to an even share, so that one large file cannot crowd out the rest.
        let even = room / (paths.len() - index);
        let share =
            (room - wants[index + 1..].iter().map(|want| even.min(*want)).sum::<usize>()).max(room.min(4 * MIN_BUDGET));
        let most = max_bytes_per_file.or(max_bytes);
        let text = grant.map_err(Failure::from).and_then(|grant| match for_edit {
            true => {
                tagged(call, &grant, encoding, selection, most.map_or(share, |most| most.max(MIN_BUDGET).min(share)))
            }
            false => plain(call, &grant, encoding, selection, share, most),
        });
        out += &heading;
        out += &text.unwrap_or_else(|failure| shortened(format!("Error: {failure}\n"), share));
    }
    Ok(Reply::text(out))
}

fn read_media(call: &Call<'_>, arguments: ReadMediaArguments) -> Result<Reply, Failure> {
    const LARGEST: usize = (WIRE_LIMIT - (64 << 10)) / 4 * 3;
    let grant = readable(call, &arguments.path)?;
    let (file, size) = fs::open(&grant)?;
    let bytes = fs::read_all(&file, size, LARGEST).map_err(fs::failing("read", &grant))?;
    let bytes = bytes.ok_or_else(|| {
        Refusal::failed("read", &grant.shown(), &"encoded, it would pass the limit of 8 MiB for a reply")
    })?;
    let path = grant.path();
    const IN_URI: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let block = Block::Media {
        mime_type: mime_guess::from_path(&path).first_or_octet_stream().to_string(),
        base64: base64::engine::general_purpose::STANDARD.encode(bytes),
        uri: format!("file://{}", percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), IN_URI)),
    };
    Ok(Reply { blocks: vec![block], is_error: false })
}
