//! From a path that a call names to a grant or a refusal.
//!
//! The rules speak first. Only a path that they allow can be told to be missing or in a loop.

use std::path::Path;

use super::grant::Named;
use super::resource::Resource;
use super::session::Seat;
use super::{Bundle, Decision, Grant, Refusal, Session, may};
use crate::policy::{Action, Mark, Present};
use crate::printable;
use crate::sandbox::{Kind, LastLink, Obstacle, Resolution, Trail};

pub(super) const ENDS_IN_SEPARATOR: &str = "the new path ends in `/`. Give the whole path, with the file's name";

/// A resolved path with its standing, before any action is asked for.
#[derive(Debug)]
pub struct Located {
    pub(super) shown: String,
    pub(super) spellings: Vec<Resource>,
    /// The directories that creating it would create.
    pub(super) missing: Vec<Resource>,
    pub(super) end: Resource,
    pub(super) named: Result<Box<Named>, Obstacle>,
    respelled: bool,
    /// The argument ends in a separator.
    pub(super) spells_directory: bool,
    /// A missing path as a directory, so that a denial does not depend on whether one is there.
    as_directory: Option<Resource>,
}

/// The decision on one action for a located path.
#[derive(Debug)]
pub struct Ruling<'a> {
    pub action: Action,
    pub decision: Decision,
    pub(super) resource: &'a Resource,
    pub(super) seat: Seat,
}

/// What a writing call expects to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    New,
    Existing,
    Either,
    /// An existing file whose content the call shows or matches.
    Edit,
    Directory,
}

impl Ruling<'_> {
    /// The spelling that was judged.
    pub fn path(&self) -> std::path::PathBuf {
        self.resource.path()
    }
}

impl Located {
    pub fn exists(&self) -> bool {
        self.named.as_ref().is_ok_and(|named| named.metadata.is_some())
    }

    pub fn kind(&self) -> Kind {
        self.end.kind
    }

    /// Where it leads, as far as that could be followed.
    pub fn path(&self) -> std::path::PathBuf {
        self.end.path()
    }

    pub(super) fn into_grant<A>(self, verb: &str) -> Result<Grant<A>, Refusal> {
        let named = self.named.map_err(|obstacle| Refusal::failed(verb, &self.shown, &obstacle))?;
        Ok(Grant::new(self.end, Some(named)))
    }

    /// A change must name its target exactly.
    pub(super) fn into_exact_grant<A>(self, verb: &str) -> Result<Grant<A>, Refusal> {
        if self.respelled {
            let stored = self.end.path().to_string_lossy().into_owned();
            let escaped: String = stored.chars().flat_map(char::escape_default).collect();
            let problem = format!(
                "its name is stored in another Unicode form, as {} ({escaped}). Use that",
                printable::name(&stored)
            );
            return Err(Refusal::failed(verb, &self.shown, &problem));
        }
        self.into_grant(verb)
    }
}

impl Session<'_> {
    /// `expected` is the kind to judge a missing path as.
    pub fn locate(&self, argument: &str, last: LastLink, expected: Kind) -> Result<Located, Refusal> {
        let shown = printable::excerpt(argument);
        match self.authorizer.roots.absolute(argument) {
            Ok(path) => Ok(Located {
                spells_directory: argument.ends_with(std::path::is_separator),
                ..self.locate_as(shown, &path, last, expected)
            }),
            Err(obstacle) => Err(Refusal::failed("use", if shown.is_empty() { "\"\"" } else { &shown }, &obstacle)),
        }
    }

    /// Locates an argument as the tools would for this action: move and delete act on a link itself.
    pub fn locate_for(&self, action: Action, argument: &str) -> Result<Located, Refusal> {
        let last = if matches!(action, Action::Move | Action::Delete) { LastLink::Keep } else { LastLink::Follow };
        self.locate(
            argument,
            last,
            if argument.ends_with(std::path::is_separator) { Kind::Directory } else { Kind::File },
        )
    }

    /// Locates an absolute path, such as one that a walk found.
    pub fn locate_path(&self, path: &Path, last: LastLink, expected: Kind) -> Located {
        self.locate_as(self.authorizer.roots.shown(path), path, last, expected)
    }

    fn locate_as(&self, shown: String, path: &Path, last: LastLink, expected: Kind) -> Located {
        let Resolution { spellings, end: trail, found } = self.resolver.resolve(path, last);
        let metadata = found.as_ref().ok().and_then(|found| found.metadata.as_ref());
        let kind = metadata.map_or(expected, |metadata| metadata.file_type().into());
        let exists = metadata.is_some();
        let (missing, mut end) = self.follow(&trail, kind);
        let spellings: Vec<Resource> = spellings.iter().map(|spelling| self.follow(spelling, kind).1).collect();
        if matches!(found, Err(Obstacle::ThroughLink)) {
            end.mark(Mark::ThroughLink);
        }
        // A broken AGENTS.md that is a link stays readable too.
        for side in &mut end.sides {
            side.standing
                .broken
                .retain(|broken| !spellings.iter().any(|link| self.is_file_of(broken, side.root, link)));
        }
        let respelled = found.as_ref().is_ok_and(|found| found.respelled);
        let named = found.and_then(|found| {
            let (dir_path, dir) = trail.dirs.last().ok_or(Obstacle::Outside)?;
            let is_entered = dir_path.as_os_str().len() == trail.path.as_os_str().len();
            Ok(Box::new(Named {
                shown: shown.clone(),
                dir: dir.clone(),
                missing: missing.iter().map(|directory| directory.name.clone()).collect(),
                name: if is_entered { ".".into() } else { end.name.clone() },
                metadata: found.metadata,
                spellings: spellings.iter().map(Resource::path).collect(),
            }))
        });
        if exists
            && kind == Kind::Directory
            && let Ok(named) = &named
        {
            self.add_own_mistakes(&mut end, named);
        }
        let as_directory = (!exists && kind != Kind::Directory).then(|| self.follow(&trail, Kind::Directory).1);
        Located { shown, spellings, missing, end, named, respelled, spells_directory: false, as_directory }
    }

    /// A mistake in a directory's own rule file covers the directory, so that listing it says what is wrong.
    fn add_own_mistakes(&self, directory: &mut Resource, named: &Named) {
        let Ok(dir) = named.dir.open_dir(&named.name) else { return };
        let files = self.rule_files(directory, &dir, Present::UNKNOWN);
        for (side, found) in directory.sides.iter_mut().zip(files) {
            side.standing.broken.extend(found.files.iter().filter_map(|file| file.broken.clone()));
        }
    }

    pub(super) fn ruling<'r>(&self, resource: &'r Resource, action: Action) -> Ruling<'r> {
        let (decision, seat) = self.decide(resource, action, self.tool);
        Ruling { action, decision: decision.into_owned(), resource, seat }
    }

    /// Every spelling of the path, its end, and any directory that it would create must all be allowed.
    pub fn rule<'l>(&self, located: &'l Located, action: Action) -> Ruling<'l> {
        let denied = |ruling: &Ruling<'_>| !ruling.decision.allowed;
        let mut spellings = located.spellings.iter().map(|spelling| self.ruling(spelling, action));
        let own = spellings.find(denied).unwrap_or_else(|| self.ruling(&located.end, action));
        let parents = located.missing.iter().filter(|_| action == Action::Create && !denied(&own));
        parents.map(|parent| self.ruling(parent, Action::Create)).find(denied).unwrap_or(own)
    }

    pub fn bundle(&self, ruling: &Ruling<'_>) -> Result<Bundle, String> {
        self.bundle_of(ruling.resource, ruling.action, ruling.seat)
    }

    pub(super) fn require(&self, located: &Located, action: Action) -> Result<(), Refusal> {
        let mut ruling = self.rule(located, action);
        if let Some(resource) = &located.as_directory
            && ruling.decision.allowed
            && !action.is_write()
            && !resource.is_passage()
        {
            let as_directory = self.ruling(resource, action);
            if !as_directory.decision.allowed {
                ruling = as_directory;
            }
        }
        self.enforce(ruling, action.name(), &located.shown)
    }

    pub(super) fn enforce(&self, ruling: Ruling<'_>, verb: &str, shown: &str) -> Result<(), Refusal> {
        self.enforce_as(ruling, shown, verb, shown)
    }

    /// Records a ruling on `shown`. A denial says that the agent cannot `verb` `object`.
    pub(super) fn enforce_as(&self, ruling: Ruling<'_>, shown: &str, verb: &str, object: &str) -> Result<(), Refusal> {
        self.record(shown, (ruling.resource, ruling.resource), ruling.action, &ruling.decision);
        if ruling.decision.allowed {
            Ok(())
        } else {
            Err(Refusal::denied(verb, object, ruling.action, &ruling.decision))
        }
    }

    /// Refuses a tool that is switched off, before its arguments are looked at.
    pub fn admit(&self) -> Result<(), Refusal> {
        if self.authorizer.flags.switched_off.is_empty() {
            return Ok(());
        }
        let decision = self.decide_tool();
        if decision.allowed {
            return Ok(());
        }
        let (_, nowhere) = self.follow(&Trail { path: ".".into(), dirs: Vec::new() }, Kind::Directory);
        self.enforce(Ruling { action: Action::List, decision, resource: &nowhere, seat: (0, 0) }, "use", self.tool)
    }

    pub fn read(&self, located: Located) -> Result<Grant<may::Read>, Refusal> {
        self.require(&located, Action::Read)?;
        located.into_grant("read")
    }

    pub fn list(&self, located: Located) -> Result<Grant<may::List>, Refusal> {
        self.require(&located, Action::List)?;
        located.into_grant("list")
    }

    pub fn write(&self, located: Located, writing: Writing) -> Result<Grant<may::Write>, Refusal> {
        let (exists, spells_directory) = (located.exists(), located.spells_directory);
        match writing {
            Writing::New | Writing::Directory => self.require(&located, Action::Create)?,
            Writing::Existing => self.require(&located, Action::Edit)?,
            Writing::Edit => {
                [Action::Edit, Action::Read].into_iter().try_for_each(|action| self.require(&located, action))?
            }
            Writing::Either => {
                let mut ruling = self.rule(&located, if exists { Action::Edit } else { Action::Create });
                // Which of the two was needed would tell whether a hidden path exists.
                if !ruling.decision.allowed && exists && !self.rule(&located, Action::List).decision.allowed {
                    ruling = Some(self.rule(&located, Action::Create))
                        .filter(|create| !create.decision.allowed)
                        .unwrap_or(ruling);
                }
                self.enforce(ruling, "write", &located.shown)?;
            }
        }
        let grant: Grant<may::Write> = located.into_exact_grant("write")?;
        let problem = match (writing, exists.then(|| grant.kind())) {
            (Writing::Directory, None) => return self.approve_entry(&grant).map(|()| grant),
            (Writing::New | Writing::Either, None) if spells_directory => ENDS_IN_SEPARATOR,
            (Writing::Directory, Some(Kind::Directory)) | (Writing::New | Writing::Either, None) => return Ok(grant),
            (Writing::Directory, Some(_)) => "a file has that name",
            (_, Some(Kind::Directory)) => "it is a directory",
            (_, Some(Kind::Special)) => "it is not a regular file",
            (Writing::New, Some(_)) => "it already exists. write_file replaces a file",
            (_, None) => "it does not exist. write_file creates a file",
            (_, Some(_)) => return Ok(grant),
        };
        Err(Refusal::failed("write", &grant.shown(), &problem))
    }
}
