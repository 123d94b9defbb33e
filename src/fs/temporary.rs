//! A hidden name beside a target, where new content is made ready. It is removed unless it takes the target's place.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;

use crate::authz::{Location, Logged};
use crate::policy::TEMPORARY_PREFIX;
use crate::sandbox::{Dir, Kind};

#[derive(Debug)]
pub(super) struct Temporary {
    pub dir: Arc<Dir>,
    pub name: OsString,
    /// `None` once it has been renamed.
    kind: Option<Kind>,
}

impl Temporary {
    /// Chooses the name. The caller creates the entry.
    pub fn beside(target: Location<'_>, kind: Kind) -> Self {
        let name = format!("{TEMPORARY_PREFIX}{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { dir: target.dir.clone(), name: name.into(), kind: Some(kind) }
    }

    pub fn replace(&mut self, target: Location<'_>, _: &Logged) -> io::Result<()> {
        self.dir.rename_over(&self.name, target.dir, target.name)?;
        self.kind = None;
        Ok(())
    }

    pub fn become_new(&mut self, target: Location<'_>, logged: &Logged) -> io::Result<()> {
        with_parents(target, logged, |parent| self.dir.rename_new(&self.name, parent, target.name))?;
        self.kind = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = match self.kind {
            Some(Kind::Directory) => self.dir.remove_tree(&self.name),
            Some(kind) => self.dir.remove(&self.name, kind),
            None => Ok(()),
        };
    }
}

/// Makes a target's missing directories and runs `action` in the last. If it fails they are taken back.
pub(super) fn with_parents(
    target: Location<'_>,
    _: &Logged,
    action: impl FnOnce(&Dir) -> io::Result<()>,
) -> io::Result<()> {
    let (mut parent, mut made) = (target.dir.clone(), Vec::new());
    let descend = target.missing.iter().try_for_each(|name| {
        match parent.create_dir(name) {
            Ok(()) => made.push((parent.clone(), name)),
            // A parallel call may have made it.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        parent = Arc::new(parent.open_dir(name)?);
        Ok(())
    });
    descend.and_then(|()| action(&parent)).inspect_err(|_| {
        made.iter().rev().for_each(|(dir, name)| drop(dir.remove(name, Kind::Directory)));
    })
}
