//! The plans and permits of a command under `exec`. Each system call is a plan of its own.
//!
//! The kernel has followed every link already. So a path with a link or a missing directory on its way is out of date.

use std::io;
use std::path::{Path, PathBuf};

use super::authorize::{Judged, ResolvedOperation};
use super::locate::Located;
use super::{Node, Operation, Permitted, Plan, Refusal, Session, may};
use crate::policy::{Action, Entry, Facts, LinkedFolder, Present, Source, is_markdown};
use crate::sandbox::{LockGuard, Metadata, Obstacle, Place, platform};

#[derive(Debug, thiserror::Error)]
pub enum SystemCallError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct ChangePermit<'a> {
    /// The target of each operation, and after it its destination if it has one.
    pub paths: Vec<Allowed>,
    /// What each rename moves.
    pub trees: Vec<Node>,
    _lock: Option<LockGuard<'a>>,
}

/// A path that a command may change.
#[derive(Debug)]
pub struct Allowed {
    pub place: Place,
    pub path: PathBuf,
    /// `None` if nothing is there.
    pub metadata: Option<Metadata>,
    /// Rules or imports can be in it, so new content needs a plan of its own.
    pub is_judged_by_content: bool,
    /// It is clutter such as build output, which the journal leaves out. What is renamed out of the clutter is recorded
    /// at its old path too, or an undo would only delete it.
    pub is_ignored_or_on_request: bool,
}

impl<'a> Session<'a> {
    pub fn look_up(&self, path: PathBuf) -> Result<Permitted<may::List>, SystemCallError> {
        self.permit_look(path, Operation::Describe)
    }

    pub fn open_to_read(&self, path: PathBuf) -> Result<Permitted<may::Read>, SystemCallError> {
        self.permit_look(path, Operation::Read)
    }

    /// Asks for the content of an entry that was looked up, which may be a link.
    pub fn may_read(&self, entry: &Permitted<may::List>) -> bool {
        self.allows(&entry.entry, Action::Read)
    }

    fn permit_look<A>(&self, path: PathBuf, operation: Operation<'_>) -> Result<Permitted<A>, SystemCallError> {
        let plan = Plan { skips_existence_checks: true, ..Plan::to_judge([(self.target_at(path), operation)]) };
        let located = self.judge(&plan)?.steps.pop().map(|step| step.target).ok_or_else(out_of_date)?;
        check_current(&located)?;
        if located.exists { Ok(Permitted::of(located)) } else { Err(io::Error::from(io::ErrorKind::NotFound).into()) }
    }

    /// For what can move an entry or change a rule. The permit holds the change lock.
    pub fn authorize_change<'p>(
        &self,
        operations: impl IntoIterator<Item = (PathBuf, Operation<'p>)>,
    ) -> Result<ChangePermit<'a>, SystemCallError> {
        self.permit_change(operations, true)
    }

    /// For what does neither: a new empty entry, attributes, and writing or removing a file whose content is not judged.
    pub fn authorize_in_place<'p>(
        &self,
        operations: impl IntoIterator<Item = (PathBuf, Operation<'p>)>,
    ) -> Result<ChangePermit<'a>, SystemCallError> {
        self.permit_change(operations, false)
    }

    fn permit_change<'p>(
        &self,
        operations: impl IntoIterator<Item = (PathBuf, Operation<'p>)>,
        takes_lock: bool,
    ) -> Result<ChangePermit<'a>, SystemCallError> {
        let operations = operations.into_iter().map(|(path, operation)| (self.target_at(path), operation));
        let plan = Plan { skips_existence_checks: true, is_to_apply: takes_lock, ..Plan::to_apply(operations) };
        let Judged { steps, lock, linked_folders, .. } = self.judge(&plan)?;
        let mut permit = ChangePermit { paths: Vec::new(), trees: Vec::new(), _lock: lock };
        for ResolvedOperation { target, destination, tree, .. } in steps {
            std::iter::once(&target).chain(&destination).try_for_each(check_current)?;
            let is_new = target.end.has(Facts::MADE_BY_COMMAND);
            let mut from = self.allowed(target, &linked_folders)?;
            let to = destination.map(|to| self.allowed(to, &linked_folders)).transpose()?;
            from.is_ignored_or_on_request &=
                is_new || tree.is_none() || to.as_ref().is_none_or(|to| to.is_ignored_or_on_request);
            permit.paths.extend(std::iter::once(from).chain(to));
            permit.trees.extend(tree.map(|tree| tree.top));
        }
        Ok(permit)
    }

    /// Refuses a mode that would keep Palisade from reading a rule file.
    pub fn require_readable_rules(&self, file: &Allowed) -> Result<(), Refusal> {
        let holds_rules = file.is_judged_by_content && file.metadata.as_ref().is_some_and(|it| it.is_file());
        let Some(entry) = holds_rules.then(|| self.rules().entry_at(&file.path)).flatten() else { return Ok(()) };
        let shown = self.authorizer.roots().shown(&file.path);
        self.require_rule_change(&entry, &entry, &shown, "rules or imports in it could no longer be read")
    }

    fn allowed(&self, Located { end, found, .. }: Located, linked: &[LinkedFolder]) -> io::Result<Allowed> {
        let (rules, path) = (self.rules(), end.path());
        let mut is_judged_by_content = Present::of(&end.name).intersects(Present::AGENTS | Present::GITIGNORE)
            || (is_markdown(&end.name) && self.counts_imports_in(&end))
            || self.loaded_imports(&rules)?.files.contains_key(&path);
        self.for_each_touched(&rules, (&end.parent, &path), linked, |_, source| {
            is_judged_by_content |= source.path == path || self.guard_of(source, &end).is_some();
        });
        if let Some(run) = self.command_run().filter(|_| Present::of(&end.name) == Present::GITIGNORE) {
            run.note_ignore_file(&end.parent);
        }
        let metadata = found.ok().and_then(|found| found.metadata);
        let is_new = metadata.is_none() || end.has(Facts::MADE_BY_COMMAND);
        Ok(Allowed {
            place: end.place(),
            is_ignored_or_on_request: self.is_ignored_or_on_request(&end, is_new),
            path,
            metadata,
            is_judged_by_content,
        })
    }

    /// A command cannot keep an older file out of the journal by adding it to a .gitignore.
    fn is_ignored_or_on_request(&self, entry: &Entry, is_new: bool) -> bool {
        entry.is_ignored_or_on_request()
            && (is_new || self.command_run().is_none_or(|run| run.was_ignored_or_on_request(entry)))
    }

    /// Adds each entry below a tree that is to be renamed, as it is and as it will be. Both have the place that it has
    /// now. `to` is the new path, and whether that is set aside. What is set aside before and after is left out.
    pub fn add_moved_entries(&self, tree: &Node, to: (&Path, bool), moved: &mut Vec<[Allowed; 2]>) {
        for child in &tree.children {
            let is_new = child.entry().has(Facts::MADE_BY_COMMAND);
            let is_ignored_or_on_request = self.is_ignored_or_on_request(child.entry(), is_new);
            // What is ignored for its own name, such as `__pycache__`, will be so at the new place too.
            let will_be_set_aside = to.1 || (is_ignored_or_on_request && !tree.entry().is_ignored_or_on_request());
            if is_ignored_or_on_request && will_be_set_aside {
                continue;
            }
            let (place, new_path) = (child.place(), to.0.join(child.name()));
            let at = |path, metadata, is_ignored_or_on_request| Allowed {
                place: place.clone(),
                path,
                metadata,
                is_judged_by_content: false,
                is_ignored_or_on_request,
            };
            moved.push([
                at(place.path(), place.metadata().ok(), is_ignored_or_on_request && is_new),
                at(new_path.clone(), None, will_be_set_aside),
            ]);
            self.add_moved_entries(child, (&new_path, will_be_set_aside), moved);
        }
    }
}

impl Permitted<may::List> {
    /// For a directory: what the rules in it are read from, beyond its own entries.
    pub fn rule_sources(&self, session: &Session<'_>) -> Vec<Source> {
        let rules = session.rules();
        let folder = rules.snapshot.resolver.enter(&self.entry.parent.folder, &self.entry.name);
        folder.map(|folder| rules.inside(&folder).sources().cloned().collect()).unwrap_or_default()
    }

    pub fn read_link(&self) -> io::Result<PathBuf> {
        self.entry.place().read_link()
    }

    pub fn sync_directory(&self) -> io::Result<()> {
        self.entry.place().open_directory()?.map_or(Ok(()), |directory| platform::sync(&directory))
    }

    /// For the system calls that ask about an entry and change nothing.
    #[cfg(target_os = "linux")]
    pub fn inspect<T>(&self, call: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
        self.entry.place().with_path(|path, _| call(path))
    }
}

fn out_of_date() -> io::Error {
    io::ErrorKind::StaleNetworkFileHandle.into()
}

fn check_current(located: &Located) -> io::Result<()> {
    match &located.found {
        Err(Obstacle::Io(error)) => {
            Err(error.raw_os_error().map_or_else(|| error.kind().into(), io::Error::from_raw_os_error))
        }
        Ok(_) if located.spellings.is_empty() && located.missing_parents.is_empty() => Ok(()),
        _ => Err(out_of_date()),
    }
}
