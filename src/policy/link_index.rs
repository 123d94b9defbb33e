//! Finds the entries that can make a path elsewhere a rule source: a `.git`, and a link that has the name of
//! instructions or of client configuration. They may lie in folders that no call has visited.
//!
//! One walk finds them, and change events then say what to look at again. The walk stays out of hidden folders: a
//! linked AGENTS.md in one may only lead to a file in it, which cannot be changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::{DEPTH_LIMIT, Entry, Facts, Rules, Snapshot, Source, Tracker, is_instructions, is_markdown};
use crate::control::Stopped;
use crate::sandbox::{Folder, Interest, Kind, LastLink};

/// A folder whose rules, instructions or client configuration come from somewhere else.
#[derive(Debug)]
pub struct LinkedFolder {
    pub folder: Arc<Folder>,
    pub sources: Vec<Source>,
}

/// It may hold paths that are gone.
#[derive(Debug, Default)]
pub(super) struct LinkIndex {
    found: Found,
    /// What the links lead to, and the snapshot that this was read under.
    followed: Option<(Weak<Snapshot>, Arc<[LinkedFolder]>)>,
}

#[derive(Debug, Default)]
struct Found {
    links: BTreeSet<PathBuf>,
    instructions: BTreeSet<PathBuf>,
    /// The folders that were hidden or could not be listed. Each new snapshot takes another look at them.
    not_entered: BTreeSet<PathBuf>,
}

impl Tracker {
    pub fn linked_folders(&self, rules: &Rules<'_>) -> Result<Arc<[LinkedFolder]>, Stopped> {
        let mut index = self.index.lock();
        // Taken together, so that the walk goes by rules no older than the events.
        let (appeared, now) = {
            let mut state = self.state.lock();
            (state.appeared.replace(BTreeSet::new()), Rules { snapshot: state.snapshot.clone(), ..*rules })
        };
        let followed = index.followed.take().filter(|(under, _)| under.as_ptr() == Arc::as_ptr(&now.snapshot));
        let mut starts = appeared.unwrap_or_else(|| self.store.roots.iter().map(|root| root.path.clone()).collect());
        if followed.is_none() {
            starts.append(&mut index.found.not_entered);
        }
        let mut new = self.walk_from(&now, &starts).inspect_err(|_| self.state.lock().appeared = None)?;
        let is_still_true = new.links.is_subset(&index.found.links);
        // The snapshot watches the rules that hide a folder only once that folder has been a start.
        let may_be_kept = self.watcher.is_none() || new.not_entered.is_subset(&starts);
        index.found.links.append(&mut new.links);
        index.found.instructions.extend(new.instructions);
        index.found.not_entered.extend(new.not_entered);
        let linked = match followed {
            Some((_, linked)) if is_still_true => linked,
            _ => index.found.links.iter().filter_map(|path| Some(now.linked_folder(&now.entry_at(path)?))).collect(),
        };
        index.followed = may_be_kept.then(|| (Arc::downgrade(&now.snapshot), linked.clone()));
        Ok(linked)
    }

    /// The files and links outside hidden folders that clients load, as of the last [`Self::linked_folders`].
    pub fn instruction_files(&self) -> Vec<PathBuf> {
        let Found { instructions, links, .. } = &self.index.lock().found;
        instructions.iter().chain(links.iter().filter(|link| is_instructions(link))).cloned().collect()
    }

    fn walk_from(&self, rules: &Rules<'_>, starts: &BTreeSet<PathBuf>) -> Result<Found, Stopped> {
        let walk = Walk { tracker: self, rules, found: Mutex::default() };
        let starts: Vec<Entry> = starts.iter().filter_map(|start| rules.entry_at(start)).collect();
        if starts.iter().any(is_entered) {
            crate::threads::in_parallel(|| starts.par_iter().try_for_each(|start| walk.visit(start, 0)))?;
        } else {
            starts.iter().try_for_each(|start| walk.visit(start, 0))?;
        }
        Ok(walk.found.into_inner())
    }
}

impl Rules<'_> {
    /// The entry that has this very path, with no link on its way.
    pub fn entry_at(&self, path: &Path) -> Option<Entry> {
        let resolved = self.snapshot.resolver.resolve(path, LastLink::Keep);
        let kind = resolved.found.ok()?.metadata?.file_type().into();
        resolved.spellings.is_empty().then(|| self.entry(&resolved.end, kind))
    }

    fn linked_folder(&self, link: &Entry) -> LinkedFolder {
        let (way, _) = self.lasting_loader().reader.follow(&link.parent.folder.path(), link.name.as_ref());
        let own = way.sources(link.guarded_because()).filter(|_| link.kind == Kind::Link);
        LinkedFolder {
            folder: link.parent.folder.clone(),
            sources: link.parent.sources().cloned().chain(own).collect(),
        }
    }
}

fn is_entered(entry: &Entry) -> bool {
    // A client reads its folder whether or not git ignores it.
    let is_open = || !entry.is_hidden() || entry.has(Facts::PASSAGE) || entry.guarded_because().is_some();
    entry.kind == Kind::Directory && !entry.has(Facts::GIT) && is_open()
}

struct Walk<'a> {
    tracker: &'a Tracker,
    rules: &'a Rules<'a>,
    found: Mutex<Found>,
}

impl Walk<'_> {
    fn visit(&self, entry: &Entry, depth: usize) -> Result<(), Stopped> {
        let note = |set: fn(&mut Found) -> &mut BTreeSet<PathBuf>| _ = set(&mut self.found.lock()).insert(entry.path());
        match entry.kind {
            _ if entry.name.eq_ignore_ascii_case(".git") => note(|found| &mut found.links),
            Kind::Link if is_markdown(&entry.name) || entry.guarded_because().is_some() => {
                note(|found| &mut found.links)
            }
            Kind::File if is_markdown(&entry.name) && is_instructions(&entry.path()) => {
                note(|found| &mut found.instructions)
            }
            Kind::Directory if !(is_entered(entry) && depth <= DEPTH_LIMIT && self.enter(entry, depth)?) => {
                note(|found| &mut found.not_entered);
            }
            _ => {}
        }
        Ok(())
    }

    /// False if the directory cannot be listed.
    fn enter(&self, directory: &Entry, depth: usize) -> Result<bool, Stopped> {
        let is_watched =
            self.tracker.watcher.as_ref().is_none_or(|it| it.watch(&directory.path(), Interest::Names).is_some());
        let Ok((inside, mut entries)) = self.rules.open(directory) else { return Ok(false) };
        if !is_watched {
            self.tracker.state.lock().appeared = None;
        }
        self.rules.control.advance(entries.len())?;
        entries.retain(|it| it.kind != Kind::File || is_markdown(&it.name) || it.name.eq_ignore_ascii_case(".git"));
        entries.into_par_iter().try_for_each(|it| self.visit(&inside.entry(it.name, it.kind), depth + 1)).map(|()| true)
    }
}
