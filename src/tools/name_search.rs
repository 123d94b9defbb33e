//! The tools that find entries by name.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::omissions::{Found, search_notes};
use super::reply::Paging;
use super::walking::{WalkOptions, with_literal_brackets};
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::fs::{Walk, Walked};
use crate::index::{Need, Subject};
use crate::policy::name_glob;
use crate::printable;
use crate::sandbox::{CompactPath, Kind, names};

pub static SEARCH_FILES: Tool = Tool {
    name: "search_files",
    description: "Find files and directories by name, disregarding case. Gives full paths.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Reads,
    reach: Reach::Open,
    needs: &[],
    handler: handler!(by_pattern),
};

pub static FIND_FILES_BY_EXTENSION: Tool = Tool {
    name: "find_files_by_extension",
    description: "Find files by extension, disregarding case. Gives full paths.",
    is_core: false,
    handler: handler!(by_extension),
    ..SEARCH_FILES
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchFilesArguments {
    /// Directory path
    #[serde(default = "PathArgument::first_root")]
    path: PathArgument,
    /// Part of a name, or a glob such as `*.rs` or `src/**/test_*`
    pattern: String,
    #[serde(flatten)]
    walk: WalkOptions,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
struct ExtensionArguments {
    /// Directory path
    #[serde(default = "PathArgument::first_root")]
    path: PathArgument,
    /// Such as `xml`, `.json` or `tar.gz`
    extension: String,
    #[serde(flatten)]
    walk: WalkOptions,
    #[serde(flatten)]
    paging: Paging,
}

fn by_pattern(call: &Call<'_>, arguments: SearchFilesArguments) -> Result<Reply, Failure> {
    let pattern = arguments.pattern.as_str();
    let part = names::fold_text(pattern);
    let part = memchr::memmem::Finder::new(&part);
    // What is no valid glob, like `[id`, may still be part of a name.
    // A piece of a path, like `gen/a`, may start at any depth.
    let is_piece =
        pattern.trim_end_matches('/').contains('/') && !pattern.starts_with(['/', '*']) && !pattern.starts_with("./");
    let anywhere = if is_piece { format!("**/{pattern}") } else { pattern.to_owned() };
    let readings = with_literal_brackets(&anywhere).into_iter().chain([anywhere]);
    let readings = readings.filter(|_| pattern.contains(['*', '?', '[', '{', '/']));
    let globs: Vec<_> = readings.filter_map(|glob| name_glob(&glob).ok()).collect();
    find(call, &arguments.path, &arguments.walk, arguments.paging, |directory, folded, kind| {
        part.find(folded).is_some() || globs.iter().any(|glob| glob.matches(directory, folded, kind))
    })
}

fn by_extension(call: &Call<'_>, arguments: ExtensionArguments) -> Result<Reply, Failure> {
    let ending = match arguments.extension.trim().trim_start_matches(['*', '.']) {
        "" => return Err(Failure::Failed("`extension` is empty. Give one such as `rs`.".into())),
        extension => names::fold_text(&format!(".{extension}")),
    };
    find(call, &arguments.path, &arguments.walk, arguments.paging, |_, folded, kind| {
        kind != Kind::Directory && folded.ends_with(ending.as_bytes())
    })
}

/// `is_wanted` gets an entry's directory relative to `path`, its folded name, and its kind.
fn find(
    call: &Call<'_>,
    path: &str,
    options: &WalkOptions,
    paging: Paging,
    is_wanted: impl Fn(&[u8], &[u8], Kind) -> bool + Sync,
) -> Result<Reply, Failure> {
    let start = call.session.list(call.session.target(path)?)?;
    let shortlist = call.toolbox.index.shortlist(call.session, &start.path(), &|directory, entry| {
        let counts = entry.kind == Kind::Link || is_wanted(directory, &names::fold(entry.name), entry.kind);
        if counts { Need::ToSearch } else { Need::None }
    });
    let walk = Walk { shortlist, ..call.walk(path, &options.exclude_patterns, options.max_depth)? };
    let mut walked = walk.run(&start, &|visit, walked: &mut Walked<CompactPath>| {
        if is_wanted(&visit.directory(), &names::fold(visit.entry.name().as_encoded_bytes()), visit.entry.kind()) {
            walked.found.push(visit.entry.compact_path());
        }
        walked.omissions.links += usize::from(visit.entry.kind() == Kind::Link);
    })?;
    call.toolbox.index.note_search(call.session, &start.path(), Subject::Names);
    let found = Found::of(&walked.found);
    if found == Found::Something {
        // A link's own name was searched. That it was not entered only matters as a reason for finding nothing.
        walked.omissions.links = 0;
    }
    let footer = search_notes(&walked.omissions, found, call.budget);
    Ok(call.page(&walked.found, paging, "No matches.", &footer, |path, out| {
        out.push_str(&printable::name(&path.to_path_buf()))
    }))
}
