//! `replace_in_files`: every file is judged and staged before any is renamed.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::content_search::invalid_regex;
use super::declaration::handler;
use super::reply::{NOTICE_BYTES, finished, notes};
use super::walking::FileFilter;
use super::write::editable;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{Content, Expects, Operation, Refusal, Target};
use crate::budget::Budget;
use crate::fs::{self, Staged, Walked, Writer};
use crate::hashline::{Change, Expansion, Replaced, Replacement};
use crate::policy::Action;
use crate::printable::count;
use crate::sandbox::normalize;
use crate::text::{MAX_TEXT_BYTES, Text, is_binary};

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
    /// Rust regex; ^ and $ match at each line
    regex: String,
    /// `$1` or `${1}` is a group, unless literal
    replacement: String,
    /// Take regex as plain text
    #[serde(default)]
    literal: bool,
    /// Match whole words only
    #[serde(default)]
    whole_word: bool,
    #[serde(flatten)]
    files: FileFilter,
    /// Show the diff, write nothing
    #[serde(default)]
    dry_run: bool,
}

struct Planned {
    target: Target,
    /// Free of links.
    path: PathBuf,
    matches: usize,
    change: Option<Change>,
    staged: Option<Staged>,
}

fn replace(call: &Call<'_>, arguments: ReplaceArguments) -> Result<Reply, Failure> {
    let regex = regex(&arguments)?;
    let expansion = if arguments.literal { Expansion::Literal } else { Expansion::Groups };
    let replacement = Replacement::new(regex.clone(), &arguments.replacement, expansion)?;
    if !call.session.may_ever(Action::Edit) {
        // Says which flag is missing, rather than that nothing matched.
        call.session.prepare(call.session.target(&arguments.path)?, Expects::File)?;
    }
    let Walked { found, omissions } = files_with_a_match(call, &arguments, &regex)?;
    if let Some(stopped) = omissions.stopped {
        return Err(Failure::Failed(format!("Cannot finish: {stopped}. Narrow the path, or use filePattern.")));
    }
    // Each file is judged as the call spelled its start, which may be through a link.
    let start = call.session.target(&arguments.path)?;
    let real = call.session.list(start.clone())?.path();
    let spelled = |path: PathBuf| {
        path.strip_prefix(&real).map_or_else(|_| path.clone(), |below| normalize(&start.path.join(below)))
    };
    let targets: Vec<Target> = found.into_iter().map(|path| call.session.target_at(spelled(path))).collect();
    // All are judged before any is staged, so that a denial costs no writing.
    let unwritten =
        |target: &Target| (target.clone(), Operation::Write { expects: Expects::FileToEdit, content: None });
    call.rehearse(targets.iter().map(unwritten)).map_err(in_the_way)?;
    let kept = AtomicUsize::new(0);
    let planned: Vec<_> = crate::threads::in_parallel(|| {
        targets.into_par_iter().map(|target| plan(call, target, &replacement, arguments.dry_run, &kept)).collect()
    });
    let planned = planned.into_iter().filter_map(Result::transpose);
    let mut planned = planned.collect::<Result<Vec<Planned>, _>>().map_err(in_the_way)?;
    let judged = if arguments.dry_run {
        call.rehearse(planned.iter().map(|file| {
            let content = file.change.as_ref().map(|change| change.after() as &dyn Content);
            (file.target.clone(), Operation::Write { expects: Expects::FileToEdit, content })
        }))
    } else {
        call.commit(Vec::new(), &planned.iter_mut().filter_map(|file| file.staged.take()).collect::<Vec<_>>()).map(drop)
    };
    judged.map_err(|failure| if matches!(failure, Failure::Denied(_)) { in_the_way(failure) } else { failure })?;
    Ok(Reply::text(report(call, &planned, arguments.dry_run, &notes(&omissions, call.budget))))
}

fn regex(arguments: &ReplaceArguments) -> Result<Regex, Failure> {
    let given = &arguments.regex;
    if given.is_empty() {
        return Err(Failure::Failed("`regex` is empty, and would match between all characters.".into()));
    }
    let build = |pattern: &str| {
        RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|error| invalid_regex(&error))
    };
    let pattern = if arguments.literal { regex::escape(given) } else { given.to_owned() };
    // Built alone first, so that a stray `)` cannot pair with the group around it.
    let alone = build(&pattern)?;
    if arguments.whole_word { build(&format!(r"\b{{start-half}}(?:{pattern})\b{{end-half}}")) } else { Ok(alone) }
}

fn in_the_way(failure: Failure) -> Failure {
    let advice = " The file has a match; to go on without it, leave it out with excludePatterns.";
    match failure {
        Failure::Denied(message) => Failure::Denied(message + advice),
        other => Failure::Failed(other.to_string() + advice),
    }
}

fn files_with_a_match(
    call: &Call<'_>,
    arguments: &ReplaceArguments,
    regex: &Regex,
) -> Result<Walked<PathBuf>, Failure> {
    call.walk_files(&arguments.path, &arguments.files, None, |permitted, mut file| {
        let size = file.metadata()?.len();
        let is_match = match fs::read_all(&file, size, MAX_TEXT_BYTES)?.map(Text::new) {
            Some(text) => !is_binary(text.bytes(), None) && regex.is_match(text.view()),
            // Too large to edit, which matters only if it has a match.
            None => {
                let mut start = [0; 8000];
                std::io::Read::read_exact(&mut file, &mut start)?;
                std::io::Seek::rewind(&mut file)?;
                !is_binary(&start, None) && super::content_search::has_match(call, regex.as_str(), &file)?
            }
        };
        Ok(is_match.then(|| permitted.path()))
    })
}

fn plan(
    call: &Call<'_>,
    target: Target,
    replacement: &Replacement,
    dry_run: bool,
    kept: &AtomicUsize,
) -> Result<Option<Planned>, Failure> {
    call.session.control.advance(1).map_err(|stopped| Refusal::failed("edit", &target.shown, &stopped))?;
    let mut writer = Writer::take(call.session, target.clone(), Expects::FileToEdit)?;
    let (text, path) = (editable(&mut writer, None)?, writer.file.path());
    let replaced = replacement
        .apply(&text, call.session.control)
        .map_err(|refusal| Failure::Failed(format!("{}: {refusal}", target.shown)))?;
    let Some(Replaced { change, count }) = replaced else { return Ok(None) };
    let mut staged = (!dry_run && !change.is_noop()).then(|| call.stage(writer, Some(&text), &change)).transpose()?;
    staged.iter_mut().for_each(Staged::release);
    let is_kept = kept.fetch_add(text.bytes().len() + change.after().bytes().len(), Relaxed) < KEPT_BYTES;
    Ok(Some(Planned { target, path, matches: count, change: is_kept.then_some(change), staged }))
}

fn report(call: &Call<'_>, planned: &[Planned], dry_run: bool, notes: &str) -> String {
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
            "[{} not listed. regex_search_content shows them.]",
            count(unlisted, "more file is", "more files are")
        );
    }
    finished(out + notes)
}
