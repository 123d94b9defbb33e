//! The tools that read files.

use std::fmt::Write;
use std::fs::File;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{PathArgument, PathWithLines};
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::line_selection::{HeadOrTail, LineRange, selection};
use super::reply::{NOTICE_BYTES, shortened};
use super::{Call, Effect, Failure, Group, MIN_BUDGET, Reach, Reply, Tool};
use crate::authz::{Permitted, Refusal, may};
use crate::budget::Budget;
use crate::fs;
use crate::hashline;
use crate::policy::Action;
use crate::printable::{count, excerpt};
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
    let (selection, permitted) =
        (selection(&arguments.range, &arguments.head_or_tail)?, readable(call, &arguments.path)?);
    let budget = arguments.max_bytes.map_or(call.budget, |most| call.budget.at_most(most.max(MIN_BUDGET)));
    tagged(call, &permitted, arguments.encoding.parse()?, selection, budget).map(Reply::text)
}

fn read_plain(call: &Call<'_>, arguments: ReadPlainArguments) -> Result<Reply, Failure> {
    let (selection, permitted) =
        (selection(&arguments.range, &arguments.head_or_tail)?, readable(call, &arguments.path)?);
    plain(call, &permitted, arguments.encoding.parse()?, selection, call.budget, arguments.max_bytes).map(Reply::text)
}

fn size(permitted: &Permitted<may::Read>) -> u64 {
    permitted.metadata().map_or(0, |metadata| metadata.len())
}

fn readable(call: &Call<'_>, path: &str) -> Result<Permitted<may::Read>, Failure> {
    let permitted = call.session.read(call.session.target(path)?)?;
    call.afford(size(&permitted)).map(|()| permitted)
}

fn tagged(
    call: &Call<'_>,
    permitted: &Permitted<may::Read>,
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: Budget,
) -> Result<String, Failure> {
    let (file, size) = fs::open(permitted)?;
    match fs::read_all(&file, size, MAX_TEXT_BYTES).map_err(fs::failing("read", &permitted.shown()))? {
        Some(bytes) => {
            text::expect_text(&bytes, encoding).map_err(fs::failing("read", &permitted.shown()))?;
            Ok(call.toolbox.memory.read(&permitted.path(), &Text::decode(bytes, encoding), selection, budget)?)
        }
        None => tagged_from_stream(call, permitted, (&file, size), encoding, selection, budget),
    }
}

/// A file too large to edit is read without holding it, and gets no hash.
fn tagged_from_stream(
    call: &Call<'_>,
    permitted: &Permitted<may::Read>,
    (file, size): (&File, u64),
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: Budget,
) -> Result<String, Failure> {
    let failed = fs::failing("read", &permitted.shown());
    let total = text::count_lines(file, encoding, call.session.control).map_err(&failed)?;
    let lines = selection.resolve(total)?;
    let Budget { bytes, lines: most_lines } = budget.reserve(3 * NOTICE_BYTES + NOT_UTF8_NOTICE.len());
    let room = bytes.max(80);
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
    for line in window.bytes.split_inclusive(|byte| *byte == b'\n').take(most_lines) {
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
pub(super) fn plain(
    call: &Call<'_>,
    permitted: &Permitted<may::Read>,
    encoding: Option<Encoding>,
    selection: LineSelection,
    budget: Budget,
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
    let (file, size) = fs::open(permitted)?;
    let limit = budget.at_most(most.unwrap_or(usize::MAX));
    let window = text::window(&file, size, encoding, span, limit.bytes, call.session.control)
        .map_err(fs::failing("read", &permitted.shown()))?;
    if let WindowSpan::Lines { skip: skip @ 1.., .. } = span
        && window.bytes.is_empty()
    {
        return Err(LineRangeError::StartPastEnd { start: skip + 1, total: window.skipped }.into());
    }
    let notice = if window.needs_encoding { NOT_UTF8_NOTICE } else { "" };
    let budget = budget.after(notice);
    let mut text = fitted(window, span, budget.at_most(limit.bytes), budget);
    text.insert_str(0, notice);
    Ok(text)
}

/// The text of a window within `limit`, and with the notice of any cut within `budget`.
fn fitted(window: Window, span: WindowSpan, limit: Budget, budget: Budget) -> String {
    let mut text =
        String::from_utf8(window.bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    if !window.is_cut && limit.holds(Budget::taken_by(&text)) {
        return text;
    }
    let room = budget.reserve(NOTICE_BYTES).at_most(limit.bytes);
    let WindowSpan::Lines { skip, take } = span else {
        let end = room.end_of(&text);
        let (end, what) = match end.split_once('\n') {
            Some((_, whole)) if !whole.is_empty() => (whole, "earlier lines are"),
            _ => (end.trim_start_matches('\u{fffd}'), "the start of the last line is"),
        };
        return format!(
            "[Reply cut: {what} left out. read_text_file with the same tail gives line numbers to continue by.]\n{end}"
        );
    };
    let first_line = window.long_line.unwrap_or_else(|| text.find('\n').unwrap_or(text.len()));
    text.truncate(room.start_of(&text).len());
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
        call.session.target(entry.whole()).is_ok_and(|target| {
            let is_allowed = |action| call.session.explain(&target, action).decision.allowed;
            target.path.symlink_metadata().is_ok() && (is_allowed(Action::List) || is_allowed(Action::Read))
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
    let permitted = |path: &&str| call.session.read(call.session.target(path)?);
    let permits: Vec<Result<Permitted<may::Read>, Refusal>> = files.iter().map(permitted).collect();
    call.afford(permits.iter().flatten().map(size).fold(0, u64::saturating_add))?;
    let wanted = |permitted: &Result<Permitted<may::Read>, Refusal>| {
        let size = permitted.as_ref().map_or(0, size) as usize;
        let bytes = size.saturating_mul(if for_edit { 2 } else { 1 }).saturating_add(2 * NOTICE_BYTES);
        // The lines are not counted yet. Few files average under 10 bytes a line.
        Budget { bytes, lines: bytes / 10 }
    };
    let wants: Vec<Budget> = permits.iter().map(wanted).collect();
    let mut out =
        String::with_capacity(wants.iter().fold(0, |sum, want| call.budget.bytes.min(want.bytes.saturating_add(sum))));
    for (index, ((path, permitted), selection)) in paths.iter().zip(permits).zip(selections).enumerate() {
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
        let text = permitted.map_err(Failure::from).and_then(|permitted| match for_edit {
            true => tagged(
                call,
                &permitted,
                encoding,
                selection,
                most.map_or(share, |most| share.at_most(most.max(MIN_BUDGET))),
            ),
            false => plain(call, &permitted, encoding, selection, share, most),
        });
        out += &heading;
        out += &text.unwrap_or_else(|failure| shortened(format!("Error: {failure}\n"), share.bytes));
    }
    Ok(Reply::text(out))
}
