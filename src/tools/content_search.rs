//! `regex_search_content`. The walk only counts each file's hits; the files that fit the reply are then read again
//! and tagged, so memory does not grow with the number of hits.

use std::cell::RefCell;
use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use grep_matcher::LineTerminator;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Bytes;
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::reply::{NOTICE_BYTES, Paging, continuation, finished, notes, shortened};
use super::walking::FileFilter;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::budget::Budget;
use crate::control::Control;
use crate::fs::{self, Walked};
use crate::hashline::{self, Hits};
use crate::printable::{self, count};
use crate::text::{MAX_TEXT_BYTES, Text, is_binary};

/// A file up to this size is read in one piece.
const BUFFER_BYTES: usize = 256 << 10;

pub static REGEX_SEARCH_CONTENT: Tool = Tool {
    name: "regex_search_content",
    description: "Search the lines of a file or tree. Hits come as tagged lines under each file's path and file_hash, ready for edit_text_file.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Reads,
    reach: Reach::Open,
    needs: &[],
    handler: handler!(search),
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SearchArguments {
    /// Directory or file path
    #[serde(default = "PathArgument::first_root")]
    path: PathArgument,
    /// Rust regex, matched in one line at a time
    regex: String,
    /// Take regex as plain text
    #[serde(default)]
    literal: bool,
    /// Disregard letter case
    #[serde(default)]
    ignore_case: bool,
    #[serde(flatten)]
    files: FileFilter,
    /// Lines to show around each hit
    #[serde(default)]
    context: usize,
    /// Levels to go down; 1 is the directory's own entries
    max_depth: Option<usize>,
    #[serde(flatten)]
    paging: Paging,
}

pub(super) fn invalid_regex(error: &dyn std::fmt::Display) -> Failure {
    let message = error.to_string();
    let reason = printable::excerpt(message.lines().last().unwrap_or_default().trim_start_matches("error: "));
    Failure::Failed(format!(
        "`regex` is not valid: {}. For plain text, pass literal: true.",
        reason.trim_end_matches('.')
    ))
}

fn matcher() -> RegexMatcherBuilder {
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true);
    builder
}

fn searcher() -> SearcherBuilder {
    let mut builder = SearcherBuilder::new();
    builder.line_terminator(LineTerminator::crlf());
    builder
}

/// A reader that notices a cancelled call inside a large file.
struct Watched<'a, R>(R, &'a Control);

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.advance(1).map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}

struct Counter(usize);

impl Sink for Counter {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.0 += 1;
        Ok(true)
    }
}

fn count_hits(matcher: &RegexMatcher, mut file: &File, control: &Control) -> io::Result<usize> {
    thread_local! {
        static TOOLS: RefCell<(Searcher, Vec<u8>)> = RefCell::new((searcher().line_number(false).build(), vec![0; BUFFER_BYTES]));
    }
    TOOLS.with_borrow_mut(|(searcher, buffer)| {
        let mut filled = 0;
        while filled < buffer.len()
            && let read @ 1.. = file.read(&mut buffer[filled..])?
        {
            filled += read;
        }
        let (start, mut hits) = (&buffer[..filled], Counter(0));
        if is_binary(start, None) {
            return Ok(0);
        } else if filled < BUFFER_BYTES {
            searcher.search_slice(matcher, start, &mut hits)?;
        } else {
            // A searcher of its own, since its buffer grows to the longest line.
            let mut searcher = self::searcher().line_number(false).build();
            searcher.search_reader(matcher, Watched(start.chain(LineLimit(file, 0)), control), &mut hits)?;
        }
        Ok(hits.0)
    })
}

/// Fails once a line is too long to hold. It counts the bytes since the last newline.
struct LineLimit<R>(R, usize);

impl<R: Read> Read for LineLimit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        self.1 = memchr::memrchr(b'\n', &buffer[..read]).map_or(self.1 + read, |newline| read - newline);
        if self.1 > MAX_TEXT_BYTES {
            Err(io::Error::other("a line is longer than the limit of 256 MiB"))
        } else {
            Ok(read)
        }
    }
}

/// Whether any one line of a file matches.
pub(super) fn has_match(call: &Call<'_>, pattern: &str, file: &File) -> io::Result<bool> {
    Ok(count_hits(&matcher().build(pattern).map_err(io::Error::other)?, file, call.session.control)? > 0)
}

fn search(call: &Call<'_>, arguments: SearchArguments) -> Result<Reply, Failure> {
    let mut builder = matcher();
    builder.fixed_strings(arguments.literal).case_insensitive(arguments.ignore_case);
    let matcher = builder.build(&arguments.regex).map_err(|error| invalid_regex(&error))?;
    let Walked::<(PathBuf, usize)> { found, mut omissions } =
        call.walk_files(&arguments.path, &arguments.files, arguments.max_depth, |permitted, file| {
            let hits = count_hits(&matcher, &file, call.session.control)?;
            Ok((hits > 0).then(|| (permitted.path(), hits)))
        })?;
    let total: usize = found.iter().map(|(_, hits)| hits).sum();
    let Paging { max_results, offset } = arguments.paging;
    let mut next = offset;
    let last = next.saturating_add(max_results.unwrap_or(usize::MAX));
    let mut out = match total {
        0 => "No matches.\n".to_owned(),
        _ => {
            format!("{} in {}\n", count(total, "matching line", "matching lines"), count(found.len(), "file", "files"))
        }
    };
    let end = call.budget.after(&notes(&omissions, call.budget)).reserve(2 * NOTICE_BYTES);
    let mut before = 0;
    for (path, hits) in &found {
        let wanted = next.saturating_sub(before)..last.saturating_sub(before).min(*hits);
        before += hits;
        if wanted.is_empty() {
            continue;
        }
        let shown = show(call, &matcher, path, wanted.clone(), arguments.context, end, &mut out).unwrap_or_else(|_| {
            omissions.skipped += 1;
            wanted.len()
        });
        next += shown;
        if shown < wanted.len() {
            break;
        }
    }
    Ok(Reply::text(finished(out + &continuation(offset..next, total) + &notes(&omissions, call.budget))))
}

/// Appends a file's `wanted` hits while `out` stays within `end`, and gives how many of them are dealt with.
fn show(
    call: &Call<'_>,
    matcher: &RegexMatcher,
    path: &Path,
    wanted: std::ops::Range<usize>,
    context: usize,
    end: Budget,
    out: &mut String,
) -> Result<usize, Failure> {
    let permitted = call.session.read(call.session.target_at(path.into()))?;
    let failed = fs::failing("read", &permitted.shown());
    let (file, size) = fs::open(&permitted)?;
    let text = fs::read_all(&file, size, MAX_TEXT_BYTES).map_err(&failed)?.map(Text::new);
    let hash =
        text.as_ref().map_or_else(|| "too large to edit".into(), |text| format!("file_hash: {}", text.file_hash()));
    let start = out.len();
    let _ = writeln!(out, "\n{} ({hash})", shortened(permitted.shown(), call.budget.bytes / 5));
    // A hit takes a line of at least 5 bytes, so more hits than this cannot fit.
    let room = end.after(out);
    let most = wanted.len().min(end.bytes / 5).min(room.lines);
    let (mut seen, mut lines) = (0, Vec::new());
    let sink = Bytes(|number, line| {
        seen += 1;
        if seen > wanted.start {
            let before = out.len();
            if text.is_none() {
                hashline::push_tagged_line(out, number as usize, line, 400);
            }
            if out.len() > end.bytes || lines.len() >= most {
                out.truncate(before);
                return Ok(false);
            }
            lines.push(number as usize - 1);
        }
        Ok(lines.len() < most)
    });
    match &text {
        Some(text) => searcher().bom_sniffing(false).build().search_slice(matcher, text.view(), sink),
        None => searcher().build().search_reader(matcher, Watched(LineLimit(&file, 0), call.session.control), sink),
    }
    .map_err(failed)?;
    let hits = Hits { lines: &lines, context };
    let shown =
        text.map_or(lines.len(), |text| call.toolbox.memory.show_hits(&permitted.path(), &text, hits, room, out));
    if shown == 0 {
        out.truncate(start);
    }
    // A file that lost hits since they were counted has none left to show.
    Ok(if shown == lines.len() && seen - wanted.start.min(seen) == shown && shown < most {
        wanted.len()
    } else {
        shown
    })
}
