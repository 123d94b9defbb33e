//! Judges every entry of a move, copy or delete before anything changes.

use std::ffi::OsString;
use std::io;
use std::path::Component;

use super::listing::Opened;
use super::locate::ENDS_IN_SEPARATOR;
use super::resource::Resource;
use super::rule_changes::{CHANGES_RULES, changes_frontmatter, is_markdown, is_named, rule_text};
use super::{DEPTH_LIMIT, Grant, Located, Location, Refusal, Session, may};
use crate::policy::{Action, Key, Mark, RULE_FILE_LIMIT, TEMPORARY_PREFIX};
use crate::sandbox::{Kind, platform};

/// An entry that was judged. Executors touch no other.
#[derive(Debug)]
pub struct Node {
    pub name: OsString,
    pub kind: Kind,
    pub children: Vec<Node>,
}

impl Node {
    /// How many entries are below it.
    pub fn descendants(&self) -> usize {
        self.children.iter().map(|child| 1 + child.descendants()).sum()
    }
}

#[derive(Debug)]
pub struct Removal {
    pub grant: Grant<may::Remove>,
    pub tree: Node,
}

#[derive(Debug)]
pub struct Transfer<Source> {
    pub source: Grant<Source>,
    pub destination: Grant<may::Write>,
    pub tree: Node,
    /// The entries that a copy may not read or cannot carry.
    pub left_out: usize,
}

/// What a delete expects to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recursion {
    File,
    EmptyDirectory,
    Tree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Job {
    Delete,
    Move,
    Copy,
}

impl Job {
    fn verb(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Move => "move",
            Self::Copy => "copy",
        }
    }
}

/// One pass over a tree.
struct Survey<'s> {
    session: &'s Session<'s>,
    job: Job,
    shown: String,
    /// Every tool's name: a policy may keep just one of them away from a path.
    tools: &'s [&'s str],
    left_out: usize,
}

/// An entry where it is, or where it would be.
struct Spot {
    resource: Resource,
    in_cache: bool,
}

impl Session<'_> {
    pub fn delete(&self, located: Located, recursion: Recursion) -> Result<Removal, Refusal> {
        self.require(&located, Action::Delete)?;
        let grant: Grant<may::Remove> = located.into_exact_grant("delete")?;
        let failed = |problem: &str| Err(Refusal::failed("delete", &grant.shown(), &problem));
        match (grant.kind() == Kind::Directory, recursion == Recursion::File) {
            _ if !grant.exists() => return failed("it does not exist"),
            (true, true) => return failed("it is a directory. Use delete_directory"),
            (false, false) => return failed("it is not a directory. Use delete_file"),
            _ => {}
        }
        let is_leftover = |name: &OsString| name.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes());
        let is_empty = || {
            grant
                .existing()
                .and_then(|at| at.dir.list(at.name))
                .map(|(_, entries)| entries.iter().all(|entry| is_leftover(&entry.name)))
        };
        if recursion == Recursion::EmptyDirectory && matches!(is_empty(), Ok(false)) {
            return failed("it is not empty. Pass recursive: true to delete what it holds");
        }
        self.approve_entry(&grant)?;
        self.approve_content(&grant, b"")?;
        let mut survey = Survey { session: self, job: Job::Delete, shown: grant.shown(), tools: &[], left_out: 0 };
        let tree = survey.start(&grant, None)?;
        // Something may have arrived since the look above.
        if recursion != Recursion::Tree && tree.children.iter().any(|child| !is_leftover(&child.name)) {
            return failed("it is not empty");
        }
        Ok(Removal { grant, tree })
    }

    pub fn move_to(
        &self,
        source: Located,
        destination: Located,
        tools: &[&str],
    ) -> Result<Transfer<may::Remove>, Refusal> {
        self.require(&source, Action::Move)?;
        self.transfer(Job::Move, source.into_exact_grant("move")?, destination, tools)
    }

    pub fn copy_to(&self, source: Located, destination: Located) -> Result<Transfer<may::Read>, Refusal> {
        // A directory that shows only for its lifted entries cannot be read, but they can.
        self.require(&source, if source.end.is_passage() { Action::List } else { Action::Read })?;
        self.transfer(Job::Copy, source.into_grant("copy")?, destination, &[])
    }

    fn transfer<A>(
        &self,
        job: Job,
        source: Grant<A>,
        destination: Located,
        tools: &[&str],
    ) -> Result<Transfer<A>, Refusal> {
        let (action, verb) = if job == Job::Move { (Action::Move, "move to") } else { (Action::Create, "copy to") };
        self.enforce(self.rule(&destination, action), verb, &destination.shown)?;
        for parent in destination.missing.iter().filter(|_| job == Job::Move) {
            // A move makes its own parents, unless a policy forbids creating them.
            let ruling = self.ruling(parent, Action::Create);
            if !ruling.decision.allowed && !ruling.decision.reasons.is_empty() {
                self.enforce(ruling, verb, &destination.shown)?;
            }
        }
        let spells_directory = destination.spells_directory;
        let destination: Grant<may::Write> = destination.into_exact_grant(verb)?;
        let failed = |problem: &dyn std::fmt::Display| Refusal::failed(job.verb(), &source.shown(), problem);
        let at = source.existing().map_err(|_| failed(&"it does not exist"))?;
        if destination.exists() {
            return Err(failed(&format!(
                "{} already exists, and nothing is overwritten. Give the whole new path",
                destination.shown()
            )));
        }
        if spells_directory && source.kind() != Kind::Directory {
            return Err(failed(&ENDS_IN_SEPARATOR));
        }
        if destination.path().starts_with(source.path()) {
            return Err(failed(&"the destination is inside it"));
        }
        self.approve_entry(&destination)?;
        let content = match source.kind() {
            Kind::File if is_named(destination.name(), ".gitignore") || is_named(destination.name(), "agents.md") => {
                let mut all = Vec::new();
                let read = |file: std::fs::File| {
                    io::Read::read_to_end(&mut io::Read::take(file, RULE_FILE_LIMIT as u64 + 1), &mut all)
                };
                at.dir.open(at.name).and_then(read).map(|_| all)
            }
            kind => rule_text(at, kind, &source.resource.parent.path),
        };
        self.approve_content(&destination, &content.map_err(|error| failed(&error))?)?;
        let mut survey = Survey { session: self, job, shown: source.shown(), tools, left_out: 0 };
        if job == Job::Move {
            self.approve_entry(&source)?;
            self.approve_content(&source, b"")?;
            survey.no_looser(&source.resource, &source.resource, &destination.resource)?;
        }
        let tree = survey.start(&source, Some(&destination.resource))?;
        Ok(Transfer { left_out: survey.left_out, source, destination, tree })
    }
}

impl Survey<'_> {
    fn start<A>(&mut self, top: &Grant<A>, destination: Option<&Resource>) -> Result<Node, Refusal> {
        let spot = |resource: &Resource| Spot { resource: resource.clone(), in_cache: false };
        let children = match top.kind() {
            Kind::Directory => {
                let opened = top.existing().and_then(|at| self.session.open(&top.resource, at));
                self.directory(
                    &spot(&top.resource),
                    destination.map(spot).as_ref(),
                    opened.map_err(|error| self.failed(&error))?,
                    0,
                )?
            }
            _ => Vec::new(),
        };
        Ok(Node { name: top.name().into(), kind: top.kind(), children })
    }

    fn failed(&self, problem: &dyn std::fmt::Display) -> Refusal {
        Refusal::failed(self.job.verb(), &self.shown, problem)
    }

    fn directory(
        &mut self,
        from: &Spot,
        to: Option<&Spot>,
        opened: Opened,
        depth: usize,
    ) -> Result<Vec<Node>, Refusal> {
        let session = self.session;
        session.control.advance(opened.entries.len()).map_err(|stopped| self.failed(&stopped))?;
        if depth == DEPTH_LIMIT {
            return Err(self.failed(&format!("it nests deeper than the limit of {DEPTH_LIMIT} levels")));
        }
        let has = |name: &str, kind: Kind| opened.entries.iter().any(|entry| entry.name == name && entry.kind == kind);
        let (is_tagged, agents_is_link) = (has("CACHEDIR.TAG", Kind::File), has("AGENTS.md", Kind::Link));
        let spots = |parent: &Spot, opened: Opened| -> Vec<Spot> {
            let in_cache = parent.in_cache || is_tagged || parent.resource.name == "__pycache__";
            session.children(&parent.resource, opened).map(|resource| Spot { resource, in_cache }).collect()
        };
        // The rule files go along, so the destination is judged with those of the source.
        let mut destinations = to.map(|to| spots(to, opened.clone())).unwrap_or_default().into_iter();
        let mut nodes = Vec::new();
        for from in spots(from, opened) {
            let to = destinations.next();
            let inside = (from.resource.kind == Kind::Directory).then(|| session.open_entry(&from.resource));
            if self.job == Job::Copy && !self.can_copy(&from.resource, inside.as_ref()) {
                self.left_out += usize::from(!from.resource.has(Mark::Temporary));
                continue;
            }
            self.entry(&from, to.as_ref(), inside.as_ref().and_then(|inside| inside.as_ref().ok()))?;
            self.rules_along(&from.resource, to.as_ref().map(|to| &to.resource), agents_is_link)?;
            let children = match inside {
                Some(Ok(opened)) => self.directory(&from, to.as_ref(), opened, depth + 1)?,
                Some(Err(error)) => {
                    return Err(self.failed(&format!("{} cannot be listed: {error}", self.name(&from.resource))));
                }
                None => Vec::new(),
            };
            let is_empty_passage = self.job == Job::Copy && from.resource.is_passage() && children.is_empty();
            nodes.extend((!is_empty_passage).then_some(Node {
                name: from.resource.name,
                kind: from.resource.kind,
                children,
            }));
        }
        Ok(nodes)
    }

    fn can_copy(&self, entry: &Resource, inside: Option<&io::Result<Opened>>) -> bool {
        let allows = |action| self.session.allows(entry, action);
        let is_closed = entry.kind == Kind::File
            && entry.parent.handle.as_ref().is_some_and(|dir| !platform::is_readable(dir, &entry.name));
        entry.kind != Kind::Special
            && !is_closed
            && !matches!(inside, Some(Err(_)))
            && allows(Action::List)
            && (entry.is_passage() || allows(Action::Read))
    }

    fn entry(&self, from: &Spot, to: Option<&Spot>, inside: Option<&Opened>) -> Result<(), Refusal> {
        let is_cache = |spot: &Spot| {
            spot.in_cache
                || ["__pycache__", ".DS_Store", "Thumbs.db"].iter().any(|name| spot.resource.name == *name)
                || inside.is_some_and(|inside| inside.entries.iter().any(|entry| entry.name == "CACHEDIR.TAG"))
        };
        let Some(to) = to else {
            return self.require(&from.resource, &excused(&from.resource, is_cache(from)), Action::Delete);
        };
        if self.job == Job::Copy {
            return self.require(&from.resource, &to.resource, Action::Create);
        }
        let stays_ignored =
            from.resource.is(Key::Ignore) && to.resource.is(Key::Ignore) && is_cache(to) <= is_cache(from);
        let (here, there) = (excused(&from.resource, stays_ignored), excused(&to.resource, stays_ignored));
        self.require(&from.resource, &here, Action::Move)?;
        self.require(&from.resource, &there, Action::Move)?;
        self.no_looser(&from.resource, &here, &there)
    }

    /// An AGENTS.md or `.gitignore` may go along with its directory. Rules that may hold elsewhere may not.
    fn rules_along(&self, from: &Resource, to: Option<&Resource>, agents_is_link: bool) -> Result<(), Refusal> {
        let changed = [(self.job != Job::Copy).then_some(from), to];
        for resource in changed.into_iter().flatten().filter(|resource| resource.kind != Kind::Directory) {
            if let Some(why) = self.session.why_guarded(&resource.path(), resource.kind) {
                self.session.require_rule_change(resource, &self.name(from), why)?;
            }
        }
        let Some(dir) = &from.parent.handle else { return Ok(()) };
        let holds_elsewhere = if is_named(&from.name, "agents.md") {
            let leaves = |target: std::path::PathBuf| target.components().any(|part| part == Component::ParentDir);
            to.is_some() && from.kind == Kind::Link && dir.read_link(&from.name).is_ok_and(leaves)
        } else if is_markdown(&from.name) && self.job != Job::Copy && !agents_is_link {
            let text = rule_text(Location { dir, missing: &[], name: &from.name }, from.kind, &from.parent.path);
            // Named as no Markdown file, so that only sound rules count.
            text.is_ok_and(|text| changes_frontmatter(&[], &text, b""))
        } else {
            false
        };
        if holds_elsewhere { self.session.require_rule_change(from, &self.name(from), CHANGES_RULES) } else { Ok(()) }
    }

    /// Asks about `judged`, which is `entry` or what it would become.
    fn require(&self, entry: &Resource, judged: &Resource, action: Action) -> Result<(), Refusal> {
        let (decision, _) = self.session.decide(judged, action, self.session.tool);
        if decision.allowed && !self.session.is_recording() {
            return Ok(());
        }
        let name = self.name(entry);
        self.session.record(&name, (judged, entry), action, &decision);
        let place = if judged.parent.path == entry.parent.path { "" } else { " at the destination" };
        let denial = || {
            Refusal::denied(self.job.verb(), &format!("{}, because of {name}{place}", self.shown), action, &decision)
        };
        if decision.allowed { Ok(()) } else { Err(denial()) }
    }

    /// Refuses when anything is allowed at `there` that is denied at `here`.
    fn no_looser(&self, entry: &Resource, here: &Resource, there: &Resource) -> Result<(), Refusal> {
        let session = self.session;
        let mut files =
            here.sides.iter().flat_map(|side| &session.view(side.root).groups).flat_map(|group| &group.files);
        let tools = if files.any(|file| file.reads_context) { self.tools } else { std::slice::from_ref(&session.tool) };
        for (tool, action) in tools.iter().flat_map(|tool| Action::ALL.map(|action| (*tool, action))) {
            let (decision, _) = session.decide(here, action, tool);
            if !decision.allowed && session.decide(there, action, tool).0.allowed {
                let name = self.name(entry);
                session.record(&name, (here, entry), action, &decision);
                let rule = decision.summary(action);
                return Err(Refusal::Denied(format!(
                    "Denied: cannot move {}: `{}` would be allowed on {name} at the destination, and is not here: {rule}. A person can move it.",
                    self.shown,
                    action.name()
                )));
            }
        }
        Ok(())
    }

    /// An entry's path, if it would show in a walk.
    fn name(&self, entry: &Resource) -> String {
        if self.session.allows(entry, Action::List) && !entry.is_passage() {
            self.session.authorizer.roots.shown(&entry.path())
        } else {
            "a hidden entry".into()
        }
    }
}

/// An entry without what does not stand in the way of its directory: being a leftover, or with cause, being ignored.
fn excused(resource: &Resource, from_ignoring: bool) -> Resource {
    let mut resource = resource.clone();
    for side in &mut resource.sides {
        side.standing.marks &= !Mark::Temporary.bit();
        side.standing.covers.retain(|cover| !(from_ignoring && cover.key == Key::Ignore));
    }
    resource
}
