//! `directory_tree`. The budget is spent breadth first, so the top of a tree always shows.

use std::collections::VecDeque;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::omissions::listing_notes;
use super::reply::{NOTICE_BYTES, continuation, finished, shortened};
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::Refusal;
use crate::budget::Budget;
use crate::fs::{Walk, Walked};
use crate::printable::{self, count};
use crate::sandbox::Kind;

pub static DIRECTORY_TREE: Tool = Tool {
    name: "directory_tree",
    description: "Draw a directory's tree: the best first look at a project. A folder that does not fit is collapsed to its number of entries.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Reads,
    reach: Reach::Open,
    needs: &[],
    handler: handler!(tree),
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TreeArguments {
    /// Directory path
    #[serde(default = "PathArgument::first_root")]
    path: PathArgument,
    /// Globs to leave out, as in .gitignore
    #[serde(default, rename = "exclude_patterns")]
    exclude_patterns: Vec<String>,
    /// Levels to go down; 1 is the directory's own entries
    max_depth: Option<usize>,
    /// json gives [{name, type, children}]
    #[serde(default)]
    format: Format,
    /// Results to skip
    #[serde(default)]
    offset: usize,
}

/// An entry, in depth-first order. The first is the start.
struct Item {
    name: String,
    kind: Kind,
    target: Option<String>,
    depth: usize,
    children: Vec<usize>,
    /// How many of the children are drawn.
    open: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Text,
    Json,
}

fn tree(call: &Call<'_>, arguments: TreeArguments) -> Result<Reply, Failure> {
    let start = call.session.list(call.session.target(&arguments.path)?)?;
    if start.exists() && start.kind() != Kind::Directory {
        return Err(Refusal::failed("list", &start.shown(), &"it is not a directory").into());
    }
    let walk = call.walk(&arguments.path, &arguments.exclude_patterns, arguments.max_depth)?;
    let max_depth = walk.max_depth;
    // One level more than is drawn, for the counts.
    let Walked { found, omissions } =
        Walk { max_depth: max_depth.saturating_add(1), ..walk }.run(&start, &|visit, walked: &mut Walked<Item>| {
            let (name, target) = (printable::name(visit.entry.name()).into_owned(), call.link_target(visit.entry));
            walked.found.push(Item {
                name,
                kind: visit.entry.kind(),
                target,
                depth: visit.depth,
                children: Vec::new(),
                open: 0,
            });
        })?;
    let top = Item {
        name: shortened(start.shown(), 200),
        kind: Kind::Directory,
        target: None,
        depth: 0,
        children: Vec::new(),
        open: 0,
    };
    let mut items: Vec<Item> = std::iter::once(top).chain(found).collect();
    let mut ancestors = vec![0];
    for index in 1..items.len() {
        ancestors.truncate(items[index].depth);
        items[ancestors.last().copied().unwrap_or(0)].children.push(index);
        ancestors.push(index);
    }
    let total = items[0].children.len();
    let offset = arguments.offset.min(total);
    items[0].children.drain(..offset);
    let format = arguments.format;
    let mut footer = listing_notes(&omissions, call.budget);
    let room = call.budget.after(&footer).after(&items[0].name).reserve(2 * NOTICE_BYTES);
    let collapsed = open(&mut items, format, room, max_depth);
    footer += &continuation(arguments.offset..arguments.offset.saturating_add(items[0].open), total);
    if collapsed > 0 {
        let _ = writeln!(
            footer,
            "[{} collapsed to fit. Call directory_tree on one to open it.]",
            count(collapsed, "folder is", "folders are")
        );
    }
    let mut out = String::new();
    Ok(match format {
        Format::Text => {
            let _ = writeln!(out, "{}", items[0].name);
            draw(&items, 0, &mut String::new(), &mut out);
            Reply::text(finished(out + &footer))
        }
        Format::Json => {
            write_json(&items, 0, &mut out);
            Reply::json(out, Some(finished(footer)).filter(|footer| !footer.is_empty()))
        }
    })
}

/// Chooses what to draw, and gives the number of folders that stay closed for want of room.
fn open(items: &mut [Item], format: Format, mut room: Budget, max_depth: usize) -> usize {
    let cost = |item: &Item| {
        let text = item.name.len() + item.target.as_ref().map_or(0, |target| target.len() + 12);
        let escapes = || {
            item.name
                .bytes()
                .chain(item.target.iter().flat_map(|target| target.bytes()))
                .filter(|byte| matches!(byte, b'"' | b'\\'))
                .count()
        };
        match format {
            Format::Text => {
                "│   ".len() * (item.depth - 1)
                    + "├── \n".len()
                    + text
                    + if item.kind == Kind::Directory { 20 } else { 0 }
            }
            Format::Json => text + escapes() + if item.kind == Kind::Directory { 66 } else { 30 },
        }
    };
    let (mut queue, mut collapsed) = (VecDeque::from([0]), 0);
    while let Some(index) = queue.pop_front() {
        let rooms = items[index].children.iter().scan(room, |left, child| {
            // JSON is all on one line.
            let size = Budget { bytes: cost(&items[*child]), lines: usize::from(matches!(format, Format::Text)) };
            *left = left.holds(size).then(|| left.less(size))?;
            Some(*left)
        });
        let (fitting, left) = rooms.enumerate().last().map_or((0, room), |(last, left)| (last + 1, left));
        if index > 0 && fitting < items[index].children.len() {
            collapsed += 1;
            continue;
        }
        (items[index].open, room) = (fitting, left);
        let can_open = |child: &usize| !items[*child].children.is_empty() && items[*child].depth < max_depth;
        queue.extend(items[index].children[..fitting].iter().copied().filter(can_open));
    }
    collapsed
}

fn draw(items: &[Item], parent: usize, indent: &mut String, out: &mut String) {
    let Item { children, open, .. } = &items[parent];
    for (position, &index) in children[..*open].iter().enumerate() {
        let (item, is_last) = (&items[index], position + 1 == children.len());
        out.extend([
            indent.as_str(),
            if is_last { "└── " } else { "├── " },
            &item.name,
            if item.kind == Kind::Directory { "/" } else { "" },
        ]);
        if let Some(target) = &item.target {
            out.extend([" -> ", target]);
        } else if item.open < item.children.len() {
            let _ = write!(out, " ({})", count(item.children.len(), "entry", "entries"));
        }
        out.push('\n');
        let length = indent.len();
        indent.push_str(if is_last { "    " } else { "│   " });
        draw(items, index, indent, out);
        indent.truncate(length);
    }
}

fn write_json(items: &[Item], parent: usize, out: &mut String) {
    let quoted = |text: &str| serde_json::Value::from(text);
    out.push('[');
    for (position, &index) in items[parent].children[..items[parent].open].iter().enumerate() {
        let item = &items[index];
        let _ = write!(
            out,
            r#"{}{{"name":{},"type":"{}""#,
            if position == 0 { "" } else { "," },
            quoted(&item.name),
            item.kind.name()
        );
        if let Some(target) = &item.target {
            let _ = write!(out, r#","target":{}"#, quoted(target));
        } else if item.open < item.children.len() {
            let _ = write!(out, r#","collapsed":{}"#, item.children.len());
        } else if item.kind == Kind::Directory {
            out.push_str(r#","children":"#);
            write_json(items, index, out);
        }
        out.push('}');
    }
    out.push(']');
}
