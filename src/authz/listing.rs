//! The entries of a permitted directory, each with a decision of its own.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Permitted, Session, may};
use crate::control::PeriodicCheck;
use crate::policy::{Action, DEPTH_LIMIT, DirRules, Entry, Facts, Present, RuleKind};
use crate::sandbox::platform::FileId;
use crate::sandbox::{DirEntry, Kind, LastLink, normalize};

#[derive(Debug, Default)]
pub struct Listing {
    /// Sorted by name.
    pub entries: Vec<Permitted<may::List>>,
    /// How many entries are hidden by an ignore pattern, or as a git directory.
    pub ignored: usize,
    /// How many are hidden by a `forbidden` pattern or a policy.
    pub forbidden: usize,
    /// The mistakes in this directory's own rule files.
    pub mistakes: Vec<String>,
    /// For the index, which must know that there is something.
    pub hidden: Vec<DirEntry>,
    pub id: Option<FileId>,
    /// The directory was the expected one, so only some of its entries were judged.
    pub is_narrowed: bool,
}

/// Which entries of a directory a search has to look at.
#[derive(Debug)]
pub enum Narrowing {
    /// They are sorted by name. The directory holds these rule files, and need not be read.
    Only(Vec<DirEntry>, Present),
    AllBut(HashSet<OsString>),
}

/// A call that names a hidden directory names all in it, but for a `.git`.
pub(super) fn children<'r>(
    directory: &Entry,
    inside: &'r Arc<DirRules>,
    entries: Vec<DirEntry>,
) -> impl Iterator<Item = Entry> + use<'r> {
    let named = if directory.has(Facts::NAMED) { Facts::NAMED } else { Facts::empty() };
    let is_in_git = directory.has(Facts::GIT);
    entries.into_iter().map(move |entry| match inside.entry(entry.name, entry.kind) {
        child if named.is_empty() || child.has(Facts::GIT) != is_in_git => child,
        child => child.with(named),
    })
}

impl Session<'_> {
    pub fn listing(&self, directory: &Permitted<may::List>) -> io::Result<Listing> {
        self.narrowed_listing(directory, None)
    }

    /// `narrowing` counts only for the directory with that identity.
    pub fn narrowed_listing(
        &self,
        directory: &Permitted<may::List>,
        narrowing: Option<(FileId, &Narrowing)>,
    ) -> io::Result<Listing> {
        if !directory.exists() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let (above, name) = (&directory.entry.parent.folder, &directory.entry.name);
        let known = match narrowing {
            Some((id, Narrowing::Only(entries, present))) => Some(above.enter(name)?)
                .filter(|folder| folder.id == Some(id))
                .map(|it| (*present, it, entries.clone())),
            _ => None,
        };
        let is_known = known.is_some();
        let list = || above.list(name).map(|(folder, entries)| (Present::among(&entries), folder, entries));
        let (present, folder, mut entries) = known.map_or_else(list, Ok)?;
        let (id, mut is_narrowed) = (folder.id, is_known);
        if let Some((_, Narrowing::AllBut(unwanted))) = narrowing.filter(|(expected, _)| id == Some(*expected)) {
            entries.retain(|entry| !unwanted.contains(&entry.name));
            is_narrowed = true;
        }
        let mut inside = self.rules().enter(&directory.entry, folder, present);
        if self.may_be_newer_than_rules(&inside.folder) {
            let rules = self.refresh_rules();
            let entry = rules.entry_at(&directory.path()).ok_or(io::ErrorKind::NotFound)?;
            let again = Some(entry.parent.folder.enter(name)?).filter(|again| again.id == id);
            inside = rules.enter(&entry, again.ok_or(io::ErrorKind::NotFound)?, present);
        }
        let mistakes = inside.mistakes().filter_map(|it| Some(format!("{}: {}", it.origin, it.as_mistake()?)));
        let mut listing = Listing {
            mistakes: mistakes.collect(),
            entries: Vec::with_capacity(entries.len()),
            id,
            is_narrowed,
            ..Listing::default()
        };
        self.trace.count(entries.len());
        let _ = self.control.advance(entries.len());
        let mut check = PeriodicCheck::new(self.control);
        for child in children(&directory.entry, &inside, entries) {
            check.step().map_err(io::Error::other)?;
            if self.permits_entry(&child, Action::List) && (!child.is_passage() || self.leads_somewhere(&child, 0)) {
                listing.entries.push(Permitted::new(child, None));
                continue;
            }
            if !child.has(Facts::TEMPORARY) {
                let is_ignored = !child.is(RuleKind::Forbidden) && (child.is_hidden() || child.has(Facts::GIT));
                *(if is_ignored { &mut listing.ignored } else { &mut listing.forbidden }) += 1;
            }
            listing.hidden.push(DirEntry { name: child.name, kind: child.kind });
        }
        Ok(listing)
    }

    /// Whether a passage holds anything that shows. If not, its own name stays hidden.
    fn leads_somewhere(&self, passage: &Entry, depth: usize) -> bool {
        let Ok((inside, entries)) = self.rules().open(passage) else { return false };
        let shows = |child: Entry| {
            self.allows(&child, Action::List) && (!child.is_passage() || self.leads_somewhere(&child, depth + 1))
        };
        depth < DEPTH_LIMIT && self.control.check().is_ok() && children(passage, &inside, entries).any(shows)
    }

    /// Asks for the content of an entry that a walk met.
    pub fn read_entry(&self, listed: &Permitted<may::List>) -> Option<Permitted<may::Read>> {
        self.permits_entry(&listed.entry, Action::Read)
            .then(|| Permitted::new(listed.entry.clone(), listed.named.clone()))
    }

    fn permits_entry(&self, entry: &Entry, action: Action) -> bool {
        let is_allowed = self.allows(entry, action);
        if !is_allowed {
            self.record_hidden(entry, action);
        }
        is_allowed
    }

    /// Whether its name may be shown.
    pub(super) fn is_listed(&self, entry: &Entry) -> bool {
        self.allows(entry, Action::List) && !entry.is_passage()
    }

    /// An entry's path for a message, if it would show in a walk.
    pub(super) fn name_if_listed(&self, entry: &Entry) -> String {
        if self.is_listed(entry) { self.authorizer.roots().shown(&entry.path()) } else { "a hidden entry".into() }
    }

    /// Where a link points, unless that would name something that the rules hide.
    pub fn link_target(&self, link: &Permitted<may::List>) -> Option<std::path::PathBuf> {
        let target = (link.kind() == Kind::Link).then(|| link.entry.place().read_link())?.ok()?;
        let path = normalize(&link.entry.parent.folder.path().join(&target));
        let located = self.locate(&self.rules(), &self.target_at(path), LastLink::Keep, Kind::File);
        // The link's own text is shown, so what counts is each name as it is spelled there.
        let as_spelled = |entry: &Entry| self.as_named(entry.parent.entry(entry.name.clone(), entry.kind));
        let mut named = located.spellings.iter().chain([&located.end]).map(as_spelled);
        named.all(|entry| entry.by_root.is_empty() || self.allows(&entry, Action::List)).then_some(target)
    }
}
