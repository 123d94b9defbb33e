//! From a path that a call names to the entries that must all be allowed: each spelling, and the end.

use super::{Deletion, Operation, Ruling, Session, Target};
use crate::policy::{Action, Entry, Facts, Ignored, RuleKind, Rules};
use crate::sandbox::{Found, Kind, LastLink, Location, Metadata, Obstacle, Resolution, platform};

#[derive(Debug)]
pub(super) struct Located {
    pub shown: String,
    pub ends_in_separator: bool,
    /// The path as it read at each link.
    pub spellings: Vec<Entry>,
    /// The directories that creating it would create, outermost first.
    pub missing_parents: Vec<Entry>,
    pub end: Entry,
    pub exists: bool,
    pub found: Result<Found, Obstacle>,
    /// A missing path as a directory, so that a denial does not depend on whether one is there.
    as_directory: Option<Entry>,
}

impl Located {
    pub fn metadata(&self) -> Option<&Metadata> {
        self.found.as_ref().ok()?.metadata.as_ref()
    }
}

impl Session<'_> {
    /// Move and delete act on a link itself. A missing path is judged as what the operation expects.
    pub(super) fn locate_for(&self, rules: &Rules<'_>, target: &Target, operation: &Operation<'_>) -> Located {
        let as_spelled = if target.ends_in_separator { Kind::Directory } else { Kind::File };
        let (last, expected) = match operation {
            Operation::Restore { kind, .. } => (LastLink::Keep, *kind),
            Operation::CreateLink(_) => (LastLink::Keep, Kind::Link),
            Operation::CreateSpecial => (LastLink::Keep, Kind::Special),
            Operation::CreateDirectory => (LastLink::Follow, Kind::Directory),
            Operation::Delete(Deletion::EmptyDirectory | Deletion::Tree) => (LastLink::Keep, Kind::Directory),
            Operation::Describe
            | Operation::Delete(_)
            | Operation::Move(_)
            | Operation::RemoveParentOfMove
            | Operation::Modify
            | Operation::Unlink
            | Operation::Rename { .. }
            | Operation::HardLink(_) => (LastLink::Keep, as_spelled),
            Operation::Read
            | Operation::List
            | Operation::ChangeRules
            | Operation::Write { .. }
            | Operation::WriteUnseen
            | Operation::Copy(_) => (LastLink::Follow, as_spelled),
        };
        self.locate(rules, target, last, expected)
    }

    pub(super) fn locate(&self, rules: &Rules<'_>, target: &Target, last: LastLink, expected: Kind) -> Located {
        let found_as_is = |end: Entry| Located {
            shown: target.shown.clone(),
            ends_in_separator: target.ends_in_separator,
            spellings: Vec::new(),
            missing_parents: Vec::new(),
            end: self.as_named(end),
            exists: true,
            found: Ok(Found { metadata: None, is_respelled: false }),
            as_directory: None,
        };
        if let Some(entry) = &target.entry {
            return found_as_is(Entry::clone(entry));
        }
        let Resolution { spellings, end: location, found } = rules.snapshot.resolver.resolve(&target.path, last);
        let metadata = found.as_ref().ok().and_then(|found| found.metadata.as_ref());
        let existing = metadata.map(|metadata| Kind::from(metadata.file_type()));
        let kind = existing.unwrap_or(expected);
        let mut end = rules.entry(&location, kind);
        if existing == Some(Kind::Directory)
            && let Ok(folder) = rules.snapshot.resolver.enter(&location.folder, &location.name)
            // A command must be able to give a directory back the mode without which its rules cannot be read.
            && (self.command_run().is_none() || metadata.is_some_and(platform::can_owner_search))
        {
            end.learn_from(&rules.inside(&folder));
        }
        if matches!(found, Err(Obstacle::ThroughLink)) {
            end = end.with(Facts::THROUGH_LINK);
        }
        if self.command_run().zip(metadata).is_some_and(|(run, metadata)| run.has_made(metadata)) {
            end = end.with(Facts::MADE_BY_COMMAND);
        }
        let spelled = |spelling: &Location| {
            let mut entry = self.as_named(rules.entry(spelling, kind));
            entry.note_if_at_fault(Some(&end.path()));
            entry
        };
        let missing = location.folder.ancestors().take_while(|folder| !folder.is_opened() && existing.is_none());
        let missing =
            missing.filter_map(|it| Some(rules.inside(it.parent.as_ref()?).entry(it.name.clone(), Kind::Directory)));
        let mut missing_parents: Vec<Entry> = missing.take_while(|parent| !parent.by_root.is_empty()).collect();
        missing_parents.reverse();
        let may_be_directory = existing.is_none() && kind != Kind::Directory;
        Located {
            spellings: spellings.iter().map(spelled).collect(),
            missing_parents,
            exists: existing.is_some(),
            found,
            as_directory: may_be_directory.then(|| self.as_named(end.parent.entry(end.name.clone(), Kind::Directory))),
            ..found_as_is(end)
        }
    }

    /// Only a path that can be read by name gets the fact, so that the others keep sharing their decisions.
    pub(super) fn as_named(&self, entry: Entry) -> Entry {
        let may_matter = entry.has(Facts::ON_REQUEST)
            || (self.authorizer.flags().ignored == Ignored::ReadableByName && entry.is(RuleKind::Ignore));
        if may_matter { entry.with(Facts::NAMED) } else { entry }
    }

    /// The first denial among a path's spellings, its end and the directories that it would create, or else a
    /// ruling that allows.
    pub(super) fn ruling_on_located(&self, located: &Located, action: Action) -> Ruling {
        let parents = located.missing_parents.iter().filter(|_| action == Action::Create);
        let only_looks = matches!(action, Action::Read | Action::List);
        let as_directory = located.as_directory.iter().filter(|entry| only_looks && !entry.is_passage());
        let entries = located.spellings.iter().chain([&located.end]).chain(parents).chain(as_directory);
        let mut approved = None;
        for entry in entries.filter(|entry| !self.allows(entry, action)) {
            let ruling = self.ruling(entry, action);
            if !ruling.decision.allowed {
                return ruling;
            }
            approved.get_or_insert(ruling);
        }
        approved.unwrap_or_else(|| self.ruling(&located.end, action))
    }
}
