//! `replace_in_files`: every file is judged and staged before any is renamed.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::omissions::{Found, search_notes};
use super::pattern::PatternArguments;
use super::reply::{NOTICE_BYTES, finished, shortened};
use super::walking::FileFilter;
use super::write::editable;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{Content, Expects, Operation, Target};
use crate::budget::Budget;
use crate::control::Control;
use crate::fs::{Staged, Walked, Writer};
use crate::hashline::{Change, Expansion, Replaced, Replacement};
use crate::policy::Action;
use crate::printable::count;
use crate::sandbox::{CompactPath, normalize};
use crate::search::{BinaryFiles, MAX_UNINTERRUPTED_BYTES, Scanner};
use crate::syntax;
use crate::text::{Encoding, NOT_UTF8_NOTICE};
use crate::threads::{abandon_when_stopped, in_parallel};

/// A plan holds each of its paths whole, several times over.
const MAX_PATH_BYTES_IN_ALL: usize = 16 << 20;
/// How much content is kept to show changed lines and to follow anchors. Past it, files are only counted.
const KEPT_BYTES: usize = 64 << 20;

pub static REPLACE_IN_FILES: Tool = Tool {
    name: "replace_in_files",
    description: "Replace a regex or literal text in every file under a path, all or nothing. Use it to rename a symbol. Replies with counts and the changed lines.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Edits,
    reach: Reach::Open,
    needs: &[Action::Edit],
    handler: handler!(replace),
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ReplaceArguments {
    /// Directory or file path
    #[serde(default = "PathArgument::first_root")]
    path: PathArgument,
    #[serde(flatten)]
    pattern: PatternArguments,
    /// `$1` or `${1}` is a group, unless literal
    replacement: String,
    #[serde(flatten)]
    files: FileFilter,
    /// Show the diff, write nothing
    #[serde(default)]
    dry_run: bool,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

struct FileWithMatch {
    path: CompactPath,
    /// It is binary and the call does not name it, so it is reported and not changed.
    is_left_alone: bool,
}

/// What is the same for all files of one call.
struct Replacer<'a> {
    call: &'a Call<'a>,
    replacement: Replacement,
    encoding: Option<Encoding>,
    dry_run: bool,
    kept_bytes: AtomicUsize,
}

struct FileReplacement {
    target: Target,
    /// Free of links.
    path: PathBuf,
    matches: usize,
    change: Option<Change>,
    staged: Option<Staged>,
    /// Where the change breaks the file's syntax.
    breakage: Option<String>,
    needs_encoding: bool,
    is_unchanged: bool,
}

fn replace(call: &Call<'_>, arguments: ReplaceArguments) -> Result<Reply, Failure> {
    if arguments.pattern.regex.is_empty() {
        return Err(Failure::Failed("`regex` is empty, and would match between all characters.".into()));
    }
    let (matcher, encoding) = (arguments.pattern.compile()?, arguments.encoding.parse()?);
    let expansion = if arguments.pattern.literal { Expansion::Literal } else { Expansion::Groups };
    let replacement = Replacement::new(matcher.clone(), &arguments.replacement, expansion)?;
    if !call.session.may_ever(Action::Edit) {
        // Says which flag is missing, rather than that nothing matched.
        call.session.prepare(call.session.target(&arguments.path)?, Expects::File)?;
    }
    let scanner = Scanner { matcher: &matcher, encoding, control: call.session.control };
    let Walked { found, omissions } = call.walk_files(
        &arguments.path,
        &arguments.files,
        None,
        (&scanner, BinaryFiles::Search),
        |visit, omissions| {
            let (lines, summary) = scanner.count_lines(&visit.opened, BinaryFiles::Search, 1)?;
            call.count_omissions(visit, summary, omissions);
            let is_left_alone = summary.is_binary && !visit.is_named;
            Ok((lines > 0).then(|| FileWithMatch { path: visit.file.compact_path(), is_left_alone }))
        },
    )?;
    if let Some(stopped) = omissions.stopped {
        return Err(Failure::Failed(format!("Cannot finish: {stopped}. Narrow the path, or use filePattern.")));
    }
    let (left_alone, to_change): (Vec<_>, Vec<_>) = found.into_iter().partition(|file| file.is_left_alone);
    let targets = targets(call, &arguments.path, &to_change)?;
    // All are judged before any is staged, so that a denial costs no writing.
    let unwritten =
        |target: &Target| (target.clone(), Operation::Write { expects: Expects::FileToEdit, content: None });
    call.authorize_dry_run(targets.iter().map(unwritten)).map_err(with_exclude_advice)?;
    let replacer =
        Replacer { call, replacement, encoding, dry_run: arguments.dry_run, kept_bytes: AtomicUsize::new(0) };
    let planned: Vec<_> = in_parallel(|| targets.into_par_iter().map(|target| replacer.plan(target)).collect());
    call.session.control.check()?;
    let planned = planned.into_iter().filter_map(Result::transpose);
    let mut planned = planned.collect::<Result<Vec<FileReplacement>, _>>().map_err(with_exclude_advice)?;
    let judged = if arguments.dry_run {
        call.authorize_dry_run(planned.iter().map(|file| {
            let content = file.change.as_ref().map(|change| change.after() as &dyn Content);
            (file.target.clone(), Operation::Write { expects: Expects::FileToEdit, content })
        }))
    } else {
        call.commit(Vec::new(), &planned.iter_mut().filter_map(|file| file.staged.take()).collect::<Vec<_>>()).map(drop)
    };
    judged.map_err(
        |failure| if matches!(failure, Failure::Denied(_)) { with_exclude_advice(failure) } else { failure },
    )?;

    let mut notes = file_notes(call, &planned, &left_alone);
    if omissions.not_utf8 == 0 && planned.iter().any(|file| file.needs_encoding) {
        notes += NOT_UTF8_NOTICE;
    }
    if let unchanged @ 1.. = planned.iter().filter(|file| file.is_unchanged).count() {
        let files = count(unchanged, "file stays", "files stay");
        let _ =
            writeln!(notes, "[{files} the same, since the new text is the old. A newline takes the file's ending.]");
    }
    notes += &search_notes(&omissions, Found::of(&planned), call.budget);
    Ok(Reply::text(report(call, &planned, arguments.dry_run, &notes)))
}

/// Each file is judged as the call spelled its `start`, which may be through a link.
fn targets(call: &Call<'_>, start: &str, files: &[FileWithMatch]) -> Result<Vec<Target>, Failure> {
    let start = call.session.target(start)?;
    let real_start = call.session.list(start.clone())?.path();
    let (mut targets, mut path_bytes) = (Vec::with_capacity(files.len()), 0);
    for path in files.iter().map(|file| file.path.to_path_buf()) {
        path_bytes += path.as_os_str().len();
        if path_bytes > MAX_PATH_BYTES_IN_ALL {
            let problem = "The paths of the files with a match are past the limit of 16 MiB in all. Narrow the path.";
            return Err(Failure::Failed(problem.into()));
        }
        let spelled = path.strip_prefix(&real_start).map(|below| normalize(&start.path.join(below)));
        targets.push(call.session.target_at(spelled.unwrap_or(path)));
    }
    Ok(targets)
}

fn with_exclude_advice(failure: Failure) -> Failure {
    let advice = " The file has a match; to go on without it, leave it out with excludePatterns.";
    match failure {
        Failure::Denied(message) => Failure::Denied(message + advice),
        other => Failure::Failed(other.to_string() + advice),
    }
}

impl Replacer<'_> {
    /// Works out one file's change, and stages it unless this is a dry run.
    fn plan(&self, target: Target) -> Result<Option<FileReplacement>, Failure> {
        let (call, control) = (self.call, self.call.session.control);
        control.advance(1)?;
        let mut writer = Writer::take(call.session, target.clone(), Expects::FileToEdit)?;
        let (text, path) = (editable(call, &mut writer, self.encoding)?, writer.file.path());
        let replaced = if text.view().len() <= MAX_UNINTERRUPTED_BYTES {
            self.replacement.apply(&text, control)
        } else {
            let (replacement, text) = (self.replacement.clone(), text.clone());
            abandon_when_stopped(control, move |control: &Control| replacement.apply(&text, control))?
        };
        let replaced = replaced.map_err(|error| Failure::Failed(format!("{}: {error}", target.shown)))?;
        let Some(Replaced { change, count }) = replaced else { return Ok(None) };
        let is_written = !self.dry_run && !change.is_noop();
        let mut staged = is_written.then(|| call.stage(writer, Some(&text), &change)).transpose()?;
        staged.iter_mut().for_each(Staged::release);
        let size = text.bytes().len() + change.after().bytes().len();
        Ok(Some(FileReplacement {
            breakage: syntax::breakage(&path, &text, change.after()),
            needs_encoding: text.needs_encoding(),
            is_unchanged: change.is_noop(),
            change: (self.kept_bytes.fetch_add(size, Relaxed) < KEPT_BYTES).then_some(change),
            target,
            path,
            matches: count,
            staged,
        }))
    }
}

/// A line for each file whose syntax breaks, and for each binary file with a match, in a quarter of the budget.
fn file_notes(call: &Call<'_>, planned: &[FileReplacement], left_alone: &[FileWithMatch]) -> String {
    let broken: Vec<(&str, &str)> =
        planned.iter().filter_map(|file| Some((&*file.target.shown, file.breakage.as_deref()?))).collect();
    let broken_notes = broken.iter().map(|(path, breakage)| format!("Note on {path}: {breakage}"));
    let binary_notes = left_alone.iter().map(|file| {
        let path = call.toolbox.authorizer.roots().shown(&file.path.to_path_buf());
        format!("[{path} has a match but is binary. To change it, give it as path.]")
    });
    let mut room = Budget { bytes: call.budget.bytes / 4, lines: call.budget.lines / 4 };
    let mut out = String::new();
    for (given, note) in broken_notes.chain(binary_notes).enumerate() {
        let note = shortened(note, call.budget.bytes / 5) + "\n";
        if !room.holds(Budget::taken_by(&note)) {
            let more_broken = broken.len().saturating_sub(given);
            let more_binary = broken.len() + left_alone.len() - given - more_broken;
            let _ = writeln!(out, "[Not named: {more_broken} more with broken syntax, {more_binary} more binary.]");
            break;
        }
        room = room.after(&note);
        out += &note;
    }
    out
}

fn report(call: &Call<'_>, planned: &[FileReplacement], dry_run: bool, notes: &str) -> String {
    let matches = count(planned.iter().map(|file| file.matches).sum(), "match", "matches");
    let verb = if dry_run { "Dry run, nothing was written. Would replace" } else { "Replaced" };
    let mut out = format!("{verb} {matches} in {}.\n", count(planned.len(), "file", "files"));
    let end = call.budget.after(notes).reserve(NOTICE_BYTES);
    let mut unlisted = 0;
    for (index, file) in planned.iter().enumerate() {
        let path = &file.path;
        let committed =
            file.change.as_ref().filter(|_| !dry_run).map(|change| (change, call.toolbox.memory.commit(path, change)));
        let hash = committed
            .as_ref()
            .map(|(change, _)| format!(", file_hash: {}", change.after().file_hash()))
            .unwrap_or_default();
        let heading = format!("\n{} ({}{hash})\n", file.target.shown, count(file.matches, "match", "matches"));
        // The heading with the blank line above it, and a line that says how many changed lines are left out.
        let frame = Budget { bytes: heading.len() + 40, lines: 3 };
        if unlisted > 0 || !end.after(&out).holds(frame) {
            unlisted += 1;
            continue;
        }
        let room = end.after(&out).less(frame);
        out += &heading;
        // Lines give way to the headings of the files that follow.
        let share = |room: usize, frame: usize| room.saturating_sub((planned.len() - index - 1) * frame).max(room / 8);
        let room = Budget { bytes: share(room.bytes, frame.bytes), lines: share(room.lines, frame.lines) };
        match (committed, &file.change) {
            (Some((_, committed)), _) => {
                if let left @ 1.. = committed.append_changed_lines(room, &mut out) {
                    let _ = writeln!(out, "[{} more]", count(left, "line", "lines"));
                }
            }
            (None, Some(change)) if room.holds(Budget { bytes: 2 * NOTICE_BYTES + 2 * heading.len(), lines: 8 }) => {
                out += &change.diff(&file.target.shown, room)
            }
            _ => {}
        }
    }
    if unlisted > 0 {
        let _ = writeln!(
            out,
            "[{} not listed. {} shows them.]",
            count(unlisted, "more file is", "more files are"),
            if dry_run { "regex_search_content" } else { "list_changes" }
        );
    }
    finished(out + notes)
}
