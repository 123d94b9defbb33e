//! The entries of a directory, each with its decision.

use std::io;
use std::sync::Arc;

use super::resource::Resource;
use super::{Grant, Location, Session, may};
use crate::policy::{Action, Cause, Key, Mark, Present, RuleFiles};
use crate::sandbox::{Dir, Entry, Kind, LastLink, normalize};

/// How deep a walk goes below its start.
pub const DEPTH_LIMIT: usize = 2000;

#[derive(Debug, Default)]
pub struct Listing {
    /// Sorted by name.
    pub entries: Vec<Grant<may::List>>,
    pub hidden: usize,
    /// The mistakes in this directory's own rule files.
    pub mistakes: Vec<String>,
}

/// A directory that was read, with nothing left out. It never leaves this module's parent.
#[derive(Clone)]
pub(super) struct Opened {
    pub dir: Arc<Dir>,
    pub entries: Vec<Entry>,
    pub files: Vec<RuleFiles>,
}

impl Session<'_> {
    pub(super) fn open(&self, directory: &Resource, at: Location<'_>) -> io::Result<Opened> {
        let (dir, entries) = at.dir.list_sorted(at.name)?;
        Ok(self.opened(directory, Arc::new(dir), entries))
    }

    fn opened(&self, directory: &Resource, dir: Arc<Dir>, entries: Vec<Entry>) -> Opened {
        Opened { files: self.rule_files(directory, &dir, Present::among(&entries)), dir, entries }
    }

    /// Opens a directory that the call named, which the next call may name again for another page.
    fn open_named(&self, directory: &Grant<may::List>) -> io::Result<Opened> {
        let at = directory.existing()?;
        let (dir, entries) = self
            .authorizer
            .recall
            .handles
            .list(&directory.path(), &directory.metadata()?, || at.dir.list_sorted(at.name))?;
        Ok(self.opened(&directory.resource, dir, entries))
    }

    /// Opens a directory that is an entry of another.
    pub(super) fn open_entry(&self, directory: &Resource) -> io::Result<Opened> {
        let dir = directory.parent.handle.as_ref().ok_or(io::ErrorKind::NotFound)?;
        self.open(directory, Location { dir, missing: &[], name: &directory.name })
    }

    /// Judges the entries of `opened` as entries of `directory`.
    pub(super) fn children(&self, directory: &Resource, opened: Opened) -> impl Iterator<Item = Resource> {
        let position = self.enter(directory, Some(opened.dir), &opened.files);
        let ignoring = |resource: &Resource| -> Vec<u64> {
            let covers = resource.sides.iter().flat_map(|side| &side.standing.covers);
            covers.filter(|cover| cover.key == Key::Ignore).map(|cover| cover.statement.serial).collect()
        };
        let named = directory.has(Mark::Named).then(|| ignoring(directory));
        opened.entries.into_iter().map(move |Entry { name, kind }| {
            let mut child = self.judge(&position, name, kind);
            if named.as_ref().is_some_and(|named| ignoring(&child).iter().all(|serial| named.contains(serial))) {
                child.mark(Mark::Named);
            }
            child
        })
    }

    pub fn listing(&self, directory: &Grant<may::List>) -> io::Result<Listing> {
        let opened =
            if directory.named.is_some() { self.open_named(directory) } else { self.open_entry(&directory.resource) }?;
        let broken = opened.files.iter().take(1).flat_map(|found| &found.files).filter_map(|file| file.broken.as_ref());
        let mistakes = broken.filter_map(|broken| match &broken.cause {
            Cause::Broken { problem, .. } => Some(format!("{}: {problem}", broken.origin)),
            _ => None,
        });
        let mut listing =
            Listing { mistakes: mistakes.collect(), entries: Vec::with_capacity(opened.entries.len()), hidden: 0 };
        self.trace.count(opened.entries.len());
        let _ = self.control.advance(opened.entries.len());
        for child in self.children(&directory.resource, opened) {
            if self.permits_entry(&child, Action::List) && (!child.is_passage() || self.leads_somewhere(&child, 0)) {
                listing.entries.push(Grant::new(child, None));
            } else if !child.has(Mark::Temporary) {
                listing.hidden += 1;
            }
        }
        Ok(listing)
    }

    /// Whether a passage holds anything that shows. If not, its own name stays hidden.
    fn leads_somewhere(&self, passage: &Resource, depth: usize) -> bool {
        let Ok(opened) = self.open_entry(passage) else { return false };
        let shows = |child: Resource| {
            self.allows(&child, Action::List) && (!child.is_passage() || self.leads_somewhere(&child, depth + 1))
        };
        depth < DEPTH_LIMIT && self.control.check().is_ok() && self.children(passage, opened).any(shows)
    }

    /// Asks for the content of an entry that a walk met.
    pub fn read_entry(&self, entry: &Grant<may::List>) -> Option<Grant<may::Read>> {
        self.permits_entry(&entry.resource, Action::Read)
            .then(|| Grant::new(entry.resource.clone(), entry.named.clone()))
    }

    fn permits_entry(&self, entry: &Resource, action: Action) -> bool {
        let (decision, _) = self.decide(entry, action, self.tool);
        if !decision.allowed {
            self.record_hidden(entry, action, &decision);
        }
        decision.allowed
    }

    /// Where a link points, unless that would name something that the rules hide.
    pub fn link_target(&self, link: &Grant<may::List>) -> Option<std::path::PathBuf> {
        let at = link.existing().ok().filter(|_| link.kind() == Kind::Link)?;
        let target = at.dir.read_link(at.name).ok()?;
        let mut located =
            self.locate_path(&normalize(&link.resource.parent.path.join(&target)), LastLink::Keep, Kind::File);
        located.end.sides.iter_mut().for_each(|side| side.standing.marks &= !Mark::ThroughLink.bit());
        let mut named = located.spellings.iter().chain([&located.end]);
        named.all(|resource| resource.sides.is_empty() || self.allows(resource, Action::List)).then_some(target)
    }
}
