//! The tools that list one directory.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::omissions::listing_notes;
use super::reply::Paging;
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{Listing, Permitted, may};
use crate::control::PeriodicCheck;
use crate::fs::{self, Omissions};
use crate::printable::{self, count};
use crate::sandbox::Kind;

const EMPTY: &str = "No entries.";

pub static LIST_DIRECTORY: Tool = Tool {
    name: "list_directory",
    description: "List a directory's entries by name, as [DIR], [FILE] or [LINK].",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Reads,
    reach: Reach::Named,
    needs: &[],
    handler: handler!(list),
};

pub static LIST_DIRECTORY_WITH_SIZES: Tool = Tool {
    name: "list_directory_with_sizes",
    description: "List a directory's entries with their sizes, and the totals.",
    is_core: false,
    reach: Reach::Open,
    handler: handler!(with_sizes),
    ..LIST_DIRECTORY
};

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    /// Directory path
    #[serde(default = "PathArgument::first_root")]
    path: PathArgument,
    /// Results to skip
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListWithSizesArguments {
    /// Directory path
    #[serde(default = "PathArgument::first_root")]
    path: PathArgument,
    /// By name, or largest first
    #[serde(default)]
    sort_by: SortBy,
    /// Results to skip
    #[serde(default)]
    offset: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SortBy {
    #[default]
    Name,
    Size,
}

fn list(call: &Call<'_>, arguments: ListArguments) -> Result<Reply, Failure> {
    let (listing, footer) = listing(call, &arguments.path)?;
    let paging = Paging::from_offset(arguments.offset);
    Ok(call.page(&listing.entries, paging, EMPTY, &footer, |entry, out| describe(call, entry, out)))
}

fn listing(call: &Call<'_>, path: &str) -> Result<(Listing, String), Failure> {
    let directory = call.session.list(call.session.target(path)?)?;
    // A directory's size grows with its entries, each of which is judged.
    call.require_quick(directory.metadata().map_or(0, |metadata| metadata.len().saturating_mul(12)))?;
    let listing = call.session.listing(&directory).map_err(fs::failing("list", &directory.shown()))?;
    let footer = listing_notes(&Omissions::of(&listing), call.budget);
    Ok((listing, footer))
}

fn describe(call: &Call<'_>, entry: &Permitted<may::List>, out: &mut String) {
    out.push_str(match entry.kind() {
        Kind::Directory => "[DIR] ",
        Kind::File => "[FILE] ",
        Kind::Link => "[LINK] ",
        Kind::Special => "[SPECIAL] ",
    });
    out.push_str(&printable::name(entry.name()));
    if let Some(target) = call.link_target(entry) {
        out.extend([" -> ", &target]);
    }
}

impl Call<'_> {
    /// Where a link points, ready to show. `None` for any other entry.
    pub(super) fn link_target(&self, entry: &Permitted<may::List>) -> Option<String> {
        let shown = || {
            self.session
                .link_target(entry)
                .map_or_else(|| "(hidden)".into(), |target| printable::name(&target).into_owned())
        };
        (entry.kind() == Kind::Link).then(shown)
    }
}

fn with_sizes(call: &Call<'_>, arguments: ListWithSizesArguments) -> Result<Reply, Failure> {
    let (listing, notes) = listing(call, &arguments.path)?;
    let size = |entry: &Permitted<may::List>| {
        (entry.kind() == Kind::File).then(|| entry.metadata().ok()).flatten().map(|found| found.len())
    };
    let mut check = PeriodicCheck::new(call.session.control);
    let sized = listing.entries.iter().map(|entry| check.step().map(|()| (entry, size(entry))));
    let mut entries = sized.collect::<Result<Vec<_>, _>>()?;
    if arguments.sort_by == SortBy::Size {
        entries.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    }
    let of_kind = |kind: Kind| listing.entries.iter().filter(|entry| entry.kind() == kind).count();
    let (files, directories) =
        (count(of_kind(Kind::File), "file", "files"), count(of_kind(Kind::Directory), "directory", "directories"));
    let total = human_size(entries.iter().filter_map(|(_, size)| *size).fold(0, u64::saturating_add));
    let footer = format!("Total: {files}, {directories}, {total}\n{notes}");
    Ok(call.page(&entries, Paging::from_offset(arguments.offset), EMPTY, &footer, |(entry, size), out| {
        describe(call, entry, out);
        out.extend(size.map(|size| format!("  {}", human_size(size))));
    }))
}

fn human_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    match ["KiB", "MiB", "GiB", "TiB"].get((power as usize).wrapping_sub(1)) {
        Some(unit) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << (10 * power)) as f64),
        None => format!("{bytes} B"),
    }
}
