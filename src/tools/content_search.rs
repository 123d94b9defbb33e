//! `regex_search_content`. The walk only counts each file's hits; the files that fit the reply are then read again
//! and tagged, so memory does not grow with the number of hits.

use std::fmt::Write;
use std::fs::File;
use std::io;
use std::ops::{ControlFlow, Range};

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::omissions::{Found, search_notes};
use super::pattern::PatternArguments;
use super::reply::{NOTICE_BYTES, Paging, continuation, finished, shortened};
use super::walking::FileFilter;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::budget::Budget;
use crate::fs::{self, Omissions, Walked};
use crate::hashline::{self, Hit, Hits};
use crate::printable::count;
use crate::sandbox::CompactPath;
use crate::search::{BinaryFiles, MatchingLine, Scanner};
use crate::text::{self, MAX_TEXT_BYTES, NOT_UTF8_NOTICE, Text};

const NO_MATCHES: &str = "No matches.";

pub static REGEX_SEARCH_CONTENT: Tool = Tool {
    name: "regex_search_content",
    description: "Search a file or tree. Hits come as tagged lines under each file's path and file_hash, ready for edit_text_file.",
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
    #[serde(flatten)]
    pattern: PatternArguments,
    /// files gives only paths; count adds lines per file
    #[serde(default)]
    output: OutputMode,
    #[serde(flatten)]
    files: FileFilter,
    /// Lines to show around each hit
    #[serde(default)]
    context: usize,
    /// Lines above each hit
    before: Option<usize>,
    /// Lines below each hit
    after: Option<usize>,
    /// Levels to go down; 1 is the directory's own entries
    max_depth: Option<usize>,
    #[serde(flatten)]
    paging: Paging,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    #[default]
    Lines,
    Files,
    Count,
}

struct MatchingFile {
    path: CompactPath,
    /// Its number of matching lines.
    hits: usize,
}

fn search(call: &Call<'_>, arguments: SearchArguments) -> Result<Reply, Failure> {
    let matcher = arguments.pattern.compile()?;
    let scanner = Scanner { matcher: &matcher, encoding: arguments.encoding.parse()?, control: call.session.control };
    let most_hits = if arguments.output == OutputMode::Files { 1 } else { usize::MAX };
    let Walked { found, omissions } = call.walk_files(
        &arguments.path,
        &arguments.files,
        arguments.max_depth,
        (&scanner, BinaryFiles::Skip),
        |visit, omissions| {
            let binary_files = if visit.is_named { BinaryFiles::Search } else { BinaryFiles::Skip };
            let (hits, summary) = scanner.count_lines(&visit.opened, binary_files, most_hits)?;
            call.count_omissions(visit, summary, omissions);
            Ok((hits > 0).then(|| MatchingFile { path: visit.file.compact_path(), hits }))
        },
    )?;
    if arguments.output == OutputMode::Lines {
        let (before, after) =
            (arguments.before.unwrap_or(arguments.context), arguments.after.unwrap_or(arguments.context));
        let page = HitPage { call, scanner, before, after, out: String::new(), needs_encoding: false };
        return Ok(Reply::text(page.write(&found, arguments.paging, omissions)));
    }
    let has_counts = arguments.output == OutputMode::Count;
    let mut footer = search_notes(&omissions, Found::of(&found), call.budget);
    if has_counts && !found.is_empty() {
        footer.insert_str(0, &totals(&found));
    }
    Ok(call.page(&found, arguments.paging, NO_MATCHES, &footer, |file, out| {
        out.push_str(&call.toolbox.authorizer.roots().shown(&file.path.to_path_buf()));
        out.extend(has_counts.then(|| format!(":{}", file.hits)));
    }))
}

fn total_hits(files: &[MatchingFile]) -> usize {
    files.iter().map(|file| file.hits).sum()
}

fn totals(files: &[MatchingFile]) -> String {
    format!(
        "{} in {}\n",
        count(total_hits(files), "matching line", "matching lines"),
        count(files.len(), "file", "files")
    )
}

/// A reply of tagged lines that is being written.
struct HitPage<'a> {
    call: &'a Call<'a>,
    scanner: Scanner<'a>,
    /// Lines of context above and below each hit.
    before: usize,
    after: usize,
    out: String,
    /// A file that is shown has bytes that are not UTF-8.
    needs_encoding: bool,
}

/// How many of a file's wanted hits were found again, and how many of those fit in the reply.
struct ShownHits {
    found: usize,
    shown: usize,
}

impl HitPage<'_> {
    fn write(mut self, files: &[MatchingFile], paging: Paging, mut omissions: Omissions) -> String {
        let notes = |omissions: &Omissions| search_notes(omissions, Found::of(files), self.call.budget);
        let budget = self.call.budget.after(&notes(&omissions)).reserve(2 * NOTICE_BYTES);
        self.out = if files.is_empty() { format!("{NO_MATCHES}\n") } else { totals(files) };
        let last = paging.offset.saturating_add(paging.most());
        let (mut next, mut hits_before) = (paging.offset, 0);
        for file in files {
            let wanted = next.saturating_sub(hits_before)..last.saturating_sub(hits_before).min(file.hits);
            hits_before += file.hits;
            if wanted.is_empty() {
                continue;
            }
            let length = self.out.len();
            let done = self.append_file(&file.path, wanted.clone(), budget).unwrap_or_else(|_| {
                self.out.truncate(length);
                omissions.stopped = omissions.stopped.or(self.scanner.control.check().err());
                if omissions.stopped.is_some() {
                    return 0;
                }
                omissions.skipped += 1;
                wanted.len()
            });
            next += done;
            if done < wanted.len() {
                break;
            }
        }
        let encoding_notice = if self.needs_encoding && omissions.not_utf8 == 0 { NOT_UTF8_NOTICE } else { "" };
        finished(
            self.out + &continuation(paging.offset..next, total_hits(files)) + encoding_notice + &notes(&omissions),
        )
    }

    /// Appends a file's `wanted` hits while the reply stays within `budget`, and gives how many of them are dealt with.
    fn append_file(&mut self, path: &CompactPath, wanted: Range<usize>, budget: Budget) -> Result<usize, Failure> {
        let session = self.call.session;
        let file = session.read(session.target_at(path.to_path_buf()))?;
        let failed = fs::failing("read", &file.shown());
        let (opened, size) = fs::open(&file)?;
        let bytes = fs::read_all(&opened, size, MAX_TEXT_BYTES).map_err(&failed)?;
        let text = bytes.map(|bytes| Text::try_decode(bytes, self.scanner.encoding, session.control)).transpose()?;
        let hash =
            text.as_ref().map_or_else(|| "too large to edit".into(), |text| format!("file_hash: {}", text.file_hash()));
        let start = self.out.len();
        let _ = writeln!(self.out, "\n{} ({hash})", shortened(file.shown(), self.call.budget.bytes / 5));

        let room = budget.after(&self.out);
        // A hit takes a line of at least 5 bytes, so more hits than this cannot fit.
        let most = wanted.len().min(room.bytes / 5).min(room.lines);
        let sought = wanted.start..wanted.start + most;
        let ShownHits { found, shown } = match &text {
            Some(text) => self.append_tagged(&file.path(), text, sought, room)?,
            None => self.append_streamed(&opened, sought, room).map_err(failed)?,
        };
        if shown == 0 {
            self.out.truncate(start);
        }
        // A file that lost hits since they were counted has none left to show.
        Ok(if shown == found && found < most { wanted.len() } else { shown })
    }

    fn append_tagged(
        &mut self,
        path: &std::path::Path,
        text: &Text,
        sought: Range<usize>,
        room: Budget,
    ) -> Result<ShownHits, Failure> {
        let lines = self.scanner.matcher.find_lines(text, sought, self.scanner.control)?.wanted;
        let as_hit = |line: &MatchingLine| Hit {
            line: text.line_at(line.bytes.start),
            match_start: line.match_start - line.bytes.start,
        };
        let hits: Vec<Hit> = lines.iter().map(as_hit).collect();
        let in_context = Hits { lines: &hits, before: self.before, after: self.after };
        let shown = self.call.toolbox.memory.show_hits(path, text, in_context, room, &mut self.out);
        self.needs_encoding |= shown > 0 && text.needs_encoding();
        Ok(ShownHits { found: hits.len(), shown })
    }

    /// For a file that is too large to hold. Its hits come without context.
    fn append_streamed(&mut self, file: &File, sought: Range<usize>, mut room: Budget) -> io::Result<ShownHits> {
        let newlines = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count();
        let (scanner, mut hits) = (self.scanner, ShownHits { found: 0, shown: 0 });
        let (mut hits_before, mut lines_before) = (0, 0);
        let mut block_start = text::first_offset(file, scanner.encoding)?;
        scanner.for_each_block(file, BinaryFiles::Search, |block| {
            let in_block = sought.start.saturating_sub(hits_before)..sought.end - hits_before;
            let lines = scanner.matcher.find_lines(block, in_block, scanner.control).map_err(io::Error::other)?;
            let part = |range: Range<usize>| block.as_ref().get(range).unwrap_or_default();
            hits.found += lines.wanted.len();
            let mut counted_to = 0;
            for MatchingLine { bytes, match_start } in lines.wanted {
                lines_before += newlines(part(counted_to..bytes.start));
                counted_to = bytes.start;
                let hit = Hit { line: lines_before, match_start: match_start - bytes.start };
                let tagged = hashline::tagged_hit(hit, block_start + bytes.start, part(bytes));
                if !room.holds(Budget::taken_by(&tagged)) {
                    return Ok(ControlFlow::Break(()));
                }
                room = room.after(&tagged);
                self.out += &tagged;
                hits.shown += 1;
            }
            lines_before += newlines(part(counted_to..block.as_ref().len()));
            hits_before += lines.count;
            block_start += block.as_ref().len();
            Ok(if hits_before < sought.end { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(hits)
    }
}
