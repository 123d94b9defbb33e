//! Applies a change as a list of steps that can each be reversed, so that it is made whole or not at all.
//!
//! No step destroys anything: what is replaced or deleted only gets a temporary name, and is removed once all steps
//! stand. Each step is logged before it is taken, which lets recovery do after a crash what `roll_back` does here.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;

use super::reverse::reverse;
use super::temporary::Temporary;
use crate::authz::Destination;
use crate::journal::{ChangeId, RunLog, Step, StoredPath};
use crate::sandbox::{Kind, NewDirectory, Place, Stamp, platform};

pub(super) struct Transaction<'a> {
    run_log: &'a Arc<RunLog>,
    taken: Vec<Step<Place>>,
    /// Several operations of one plan may need the same missing parent.
    made: HashMap<PathBuf, NewDirectory>,
    temporaries: Vec<Temporary>,
    /// The directories that a later step removes.
    to_keep_empty: Vec<Place>,
    /// The paths that were changed in a way that has no reverse.
    irreversible: Vec<PathBuf>,
}

impl<'a> Transaction<'a> {
    pub fn begin(run_log: &'a Arc<RunLog>, record: Option<ChangeId>) -> Self {
        run_log.begin(record);
        Self {
            run_log,
            taken: Vec::new(),
            made: HashMap::default(),
            temporaries: Vec::new(),
            to_keep_empty: Vec::new(),
            irreversible: Vec::new(),
        }
    }

    /// Gives back an unused temporary name. What has it is removed when the transaction ends.
    pub fn temporary(&mut self, place: Place) -> Place {
        self.temporaries.push(Temporary::logged_in(self.run_log, place.clone()));
        place
    }

    /// Nothing is set aside in this directory, since a later step removes it.
    pub fn keep_empty(&mut self, directory: &Place) {
        self.to_keep_empty.push(directory.clone());
    }

    /// A temporary name to which `place` can be set aside.
    pub fn temporary_near(&mut self, place: &Place) -> Place {
        let path = place.path();
        let above = self.to_keep_empty.iter().filter(|directory| path.starts_with(directory.path()));
        let outermost = above.min_by_key(|directory| directory.path()).unwrap_or(place);
        self.temporary(outermost.temporary_sibling())
    }

    /// Logs `step`, and has `action` take it.
    pub fn take<T>(&mut self, step: Step<Place>, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let Ok(logged) = step.try_map(|place| Ok::<_, Infallible>(StoredPath(place.path())));
        self.run_log.note_step(logged);
        let result = action()?;
        self.taken.push(step);
        Ok(result)
    }

    pub fn note_irreversible(&mut self, path: PathBuf) {
        self.irreversible.push(path);
    }

    /// Makes the directories that are missing above a destination, and gives its place.
    pub fn make_parents(&mut self, to: &Destination) -> io::Result<Place> {
        let (first, below) = to.way();
        below.iter().try_fold(first.clone(), |place, name| Ok(self.make_directory(&place)?.place(name)))
    }

    pub fn make_directory(&mut self, place: &Place) -> io::Result<NewDirectory> {
        if let Some(made) = self.made.get(&place.path()) {
            return Ok(made.clone());
        }
        let made = self.take(Step::MakeDirectory { path: place.clone() }, || place.create_directory())?;
        self.made.insert(place.path(), made.clone());
        Ok(made)
    }

    pub fn remove_empty_directory(&mut self, place: &Place) -> io::Result<()> {
        let attributes = place.open_directory()?.as_ref().map(platform::read_attributes).transpose()?;
        let step = Step::RemoveDirectory { path: place.clone(), mode: attributes.unwrap_or_default().mode };
        self.take(step, || place.remove(Kind::Directory))
    }

    /// Never overwrites.
    pub fn rename(&mut self, from: &Place, to: &Place) -> io::Result<()> {
        let found = from.metadata()?;
        let (inode, time) = (Stamp::of(&found).inode(), SystemTime::now());
        let step = Step::Rename { from: from.clone(), to: to.clone(), inode, time };
        self.take(step, || from.rename_new(found.file_type().into(), to))
    }

    /// Makes the new directories last through a power loss.
    pub fn sync_new_directories(&self) -> io::Result<()> {
        let mut made = self.taken.iter().filter(|step| matches!(step, Step::MakeDirectory { .. }));
        made.try_for_each(|step| step.path().sync_name())
    }

    /// From here on the change stands, after a crash too.
    pub fn commit(&mut self) {
        self.run_log.note_outcome(true);
        self.taken.clear();
    }

    /// Removes what was set aside.
    pub fn clean_up(&self) -> io::Result<()> {
        self.temporaries.iter().map(Temporary::remove).fold(Ok(()), Result::and)
    }

    /// Reverses the steps, the last first. Gives the paths that stay changed, and the temporary names that hold what
    /// was there before.
    pub fn roll_back(&mut self) -> Vec<PathBuf> {
        let mut changed = std::mem::take(&mut self.irreversible);
        for step in std::mem::take(&mut self.taken).iter().rev() {
            if reverse(step).unwrap_or(false) {
                continue;
            }
            let (path, old) = match step {
                Step::Rename { from, to, .. } if to.is_temporary() => (from, Some(to)),
                Step::Replace { path, old, .. } | Step::Overwrite { path, old, .. } => (path, Some(old)),
                other => (other.path(), None),
            };
            changed.push(path.path());
            changed.extend(old.and_then(save_from_removal));
        }
        self.run_log.note_outcome(!changed.is_empty());
        changed
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // Steps are left only after a panic. What they set aside must not be removed with the temporaries.
        if !self.taken.is_empty() {
            self.roll_back();
        }
        self.temporaries.clear();
        self.run_log.end();
    }
}

/// Gives it a temporary name that nothing will remove.
fn save_from_removal(old: &Place) -> Option<PathBuf> {
    let saved = old.temporary_sibling();
    old.rename_new(old.metadata().ok()?.file_type().into(), &saved).ok().map(|()| saved.path())
}
