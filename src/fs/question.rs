//! Puts a plan into words for the person who is to approve it, and into a digest that binds the answer to it.

use std::fmt::Write;
use std::io;
use std::path::Path;

use bstr::ByteSlice;

use super::{MOST_DIFF_BYTES, Staged, read_all};
use crate::authz::{Change, Destination, Node, Ruling, Session};
use crate::budget::Budget;
use crate::hashline;
use crate::journal::Digest;
use crate::printable::{self, count};
use crate::sandbox::{Kind, Place, Stamp};
use crate::text::{Text, is_binary};

/// More than a person reads in a dialog.
const DIFFS: Budget = Budget { bytes: 24_000, lines: 400 };
const MOST_LISTED: usize = 40;

struct Description<'d> {
    session: &'d Session<'d>,
    /// A line for each change.
    steps: Vec<String>,
    /// Safe to print.
    diffs: Vec<String>,
    not_shown: Vec<String>,
    /// All that tells this plan from another, on other files or on these files at another time.
    identity: String,
}

/// `files` belong to the first of the `changes`. `needed` are the requests that need approval.
pub(super) fn describe(
    session: &Session<'_>,
    (changes, files): (&[Change], &[Staged]),
    needed: &[Ruling],
) -> io::Result<(String, Digest)> {
    let mut plan =
        Description { session, steps: Vec::new(), diffs: Vec::new(), not_shown: Vec::new(), identity: String::new() };
    let needed_paths: foldhash::HashSet<_> = needed.iter().map(|ruling| ruling.entry.path()).collect();
    // The writes that need approval come first, so that harmless ones cannot push them out of sight.
    let mut ordered: Vec<_> = changes.iter().enumerate().collect();
    ordered.sort_by_key(|(_, change)| matches!(change, Change::Write(to) if !needed_paths.contains(&to.path())));
    for (index, change) in ordered {
        session.control.check().map_err(io::Error::other)?;
        plan.add(change, files.get(index))?;
    }
    let mut requests: Vec<String> = needed.iter().map(|ruling| session.request_in_words(ruling)).collect();
    requests.dedup();
    let _ = write!(plan.identity, "{requests:?} {:?}", plan.steps);
    let mut text = format!("{}\nThe whole call:\n{}", listed(&requests), listed(&plan.steps));
    text.extend(
        (!plan.not_shown.is_empty()).then(|| {
            format!("\nToo many, too large, binary or unreadable, and NOT SHOWN:\n{}", listed(&plan.not_shown))
        }),
    );
    let (mut diffs, mut is_cut) = (String::new(), false);
    for (index, diff) in plan.diffs.iter().enumerate() {
        let (room, left) = (DIFFS.after(&diffs), plan.diffs.len() - index);
        let short = shortened(diff, Budget { bytes: room.bytes / left, lines: room.lines / left });
        is_cut |= short.is_some();
        diffs += short.as_ref().unwrap_or(diff);
    }
    text += &format!("{}\n{diffs}", if is_cut { "\nThe diff is TOO LONG TO SHOW WHOLE." } else { "" });
    Ok((text, Digest::of(plan.identity.as_bytes())))
}

fn listed(lines: &[String]) -> String {
    let more = lines.len().checked_sub(MOST_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more\n"));
    lines.iter().take(MOST_LISTED).map(|line| format!("{line}\n")).chain(more).collect()
}

/// `None` if it is too large for a diff.
fn content_of(file: &Place) -> io::Result<Option<Vec<u8>>> {
    read_all(&file.open()?, file.metadata()?.len(), MOST_DIFF_BYTES)
}

impl Description<'_> {
    fn add(&mut self, change: &Change, file: Option<&Staged>) -> io::Result<()> {
        let shown = |to: &Destination| self.session.authorizer.roots().shown(&to.path());
        let with_entries = |tree: &Node| {
            let entries = (tree.descendants() > 0).then(|| count(tree.descendants(), "entry", "entries"));
            let path = self.session.authorizer.roots().shown(&tree.place().path());
            path + &entries.map(|entries| format!(" ({entries})")).unwrap_or_default()
        };
        self.steps.push(match change {
            Change::Write(to) => format!("{} {}", if to.exists { "edit" } else { "create" }, shown(to)),
            Change::CreateDirectory(to) => format!("create {}/", shown(to)),
            Change::Delete { tree, .. } => format!("delete {}", with_entries(tree)),
            Change::RemoveEmptyDirectory(to) => format!("delete {}/", shown(to)),
            Change::Move { tree, to, .. } => format!("move {} to {}", with_entries(tree), shown(to)),
            Change::Copy { tree, to, .. } => format!("copy {} to {}", with_entries(tree), shown(to)),
            Change::Restore { to, .. } => format!("restore {}", shown(to)),
        });
        match (change, file) {
            (Change::Write(to), Some(file)) => self.add_write(to, file),
            (Change::Delete { tree, .. }, _) => self.add_tree(tree, None),
            (Change::Move { tree, to, .. } | Change::Copy { tree, to, .. }, _) => self.add_tree(tree, Some(&to.path())),
            (Change::Restore { staged, kind, to }, _) => self.add_restored(staged, *kind, &to.path()),
            _ => Ok(()),
        }
    }

    fn add_write(&mut self, to: &Destination, file: &Staged) -> io::Result<()> {
        let (old, (size, digest)) = (to.exists.then(|| to.place()).transpose()?, file.new_size_and_digest());
        let stamp = old.map(Place::metadata).transpose()?.as_ref().map(Stamp::of);
        // Two changes within one tick of the clock leave the same stamp.
        let old_digest = old.map(|old| Digest::of_reader(old.open()?)).transpose()?;
        let _ = writeln!(self.identity, "{stamp:?} {old_digest:?} {digest:?}");
        self.add_diff(&to.path(), (to.exists, size), || {
            Ok(old.map_or(Ok(Some(Vec::new())), content_of)?.zip(Some(file.new_bytes()?.into_owned())))
        })
    }

    /// What arrives at `to` is new there, so it is shown too.
    fn add_tree(&mut self, node: &Node, to: Option<&Path>) -> io::Result<()> {
        self.session.control.check().map_err(io::Error::other)?;
        let place = node.place();
        let stamp = Stamp::of(&place.metadata()?);
        let _ = writeln!(self.identity, "{:?} {:?}", place.path(), (node.kind() != Kind::Directory).then_some(stamp));
        if let Some(to) = to.filter(|_| node.kind() == Kind::Link && !node.is_hidden()) {
            let (link, target) = (self.session.authorizer.roots().shown(to), place.read_link()?);
            self.steps.push(format!("make {link} a link to {}", printable::name(&target)));
        }
        if let Some(to) = to.filter(|_| node.kind() == Kind::File && !node.is_hidden()) {
            let is_readable = self.session.is_readable(&place.path(), Kind::File);
            self.add_diff(to, (false, stamp.size), || {
                Ok(Some(Vec::new()).zip(is_readable.then(|| content_of(&place)).transpose()?.flatten()))
            })?;
        }
        let add = |child: &Node| self.add_tree(child, to.map(|to| to.join(child.name())).as_deref());
        node.children.iter().filter(|child| !child.place().has_temporary_name()).try_for_each(add)
    }

    fn add_restored(&mut self, staged: &Place, kind: Kind, to: &Path) -> io::Result<()> {
        let digest = (kind == Kind::File).then(|| Digest::of_reader(staged.open()?)).transpose()?;
        let _ = writeln!(self.identity, "{to:?} {digest:?}");
        if let Some((size, _)) = digest {
            self.add_diff(to, (true, size), || Ok(Some(Vec::new()).zip(content_of(staged)?)))?;
        }
        let mut entries = if kind == Kind::Directory { staged.temporary_entries()? } else { Vec::new() };
        entries.sort_by(|a, b| a.0.name().cmp(b.0.name()));
        entries.iter().try_for_each(|(entry, kind)| self.add_restored(entry, *kind, &to.join(entry.name())))
    }

    /// The question passes through the client, so it has no old content that the agent may not read.
    fn add_diff(
        &mut self,
        path: &Path,
        (has_old_content, new_size): (bool, u64),
        read: impl FnOnce() -> io::Result<Option<(Vec<u8>, Vec<u8>)>>,
    ) -> io::Result<()> {
        let shown = self.session.authorizer.roots().shown(path);
        let can_be_shown = self.diffs.len() < MOST_LISTED
            && new_size <= MOST_DIFF_BYTES as u64
            && (!has_old_content || self.session.is_readable(path, Kind::File));
        let is_text = |bytes: &[u8]| !is_binary(bytes, None) || str::from_utf8(bytes).is_ok();
        let Some((old, new)) = can_be_shown.then(read).transpose()?.flatten().filter(|(_, new)| is_text(new)) else {
            self.not_shown.push(format!("{shown} ({})", count(new_size as usize, "byte", "bytes")));
            return Ok(());
        };
        let _ = writeln!(self.identity, "{:?}", Digest::of(&new));
        let has_same_endings = old.is_empty() || old.contains_str("\r\n") == new.contains_str("\r\n");
        let diff = hashline::Change::by_comparing(Text::new(old), Text::new(new))
            .diff(&shown, Budget::of_bytes(4 * MOST_DIFF_BYTES));
        self.diffs.push(printable::lines(&if has_same_endings { diff.replace("\r\n", "\n") } else { diff }));
        Ok(())
    }
}

/// What is removed gives way first, since what is added is what will run. `None` if all fits.
fn shortened(diff: &str, room: Budget) -> Option<String> {
    const SHOWN_OF_REMOVED: usize = 2;
    if room.holds(Budget::taken_by(diff)) {
        return None;
    }
    let (lines, mut kept): (Vec<&str>, _) = (diff.split_inclusive('\n').collect(), String::new());
    for run in lines.chunk_by(|line, next| line.starts_with('-') && next.starts_with('-')) {
        kept.extend(run.iter().take(SHOWN_OF_REMOVED).copied());
        if let more @ 1.. = run.len().saturating_sub(SHOWN_OF_REMOVED) {
            let _ = writeln!(kept, "[{}]", count(more, "more removed line", "more removed lines"));
        }
    }
    let (start, rest) = kept.split_at(room.start_of(&kept).len());
    let notice = (!rest.is_empty())
        .then(|| format!("\n[Not shown: {}]\n", count(rest.lines().count(), "more line", "more lines")));
    Some(start.to_owned() + &notice.unwrap_or_default())
}
