//! Creates, deletes, moves and copies entries. Only the entries that were judged are touched.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};

use foldhash::HashSet;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::temporary::{Temporary, with_parents};
use super::{FsError, failing, in_parallel};
use crate::authz::{Grant, Location, Logged, Node, Refusal, Removal, Session, Transfer, may};
use crate::control::Control;
use crate::printable;
use crate::sandbox::{Dir, Kind, Metadata, Stamp, platform};

pub fn create_directory(session: &Session<'_>, grant: &Grant<may::Write>) -> Result<(), Refusal> {
    let logged = session.log_change()?;
    let create = |at: Location<'_>| {
        with_parents(at, &logged, |parent| {
            parent.create_dir(at.name).or_else(|error| parent.open_dir(at.name).map(drop).map_err(|_| error))
        })
    };
    grant.location().and_then(create).map_err(failing("create", grant))
}

pub fn delete(session: &Session<'_>, removal: &Removal) -> Result<(), FsError> {
    let Removal { grant, tree } = removal;
    let at = grant.existing().map_err(failing("delete", grant))?;
    check_removal(at.dir, tree).map_err(failing("delete", grant))?;
    let logged = session.log_change()?;
    let mut removed = 0;
    remove(at.dir, tree, &|_, _| Ok(()), &mut removed, &logged).map_err(|error| match removed {
        0 => failing("delete", grant)(error).into(),
        _ => FsError::Partial(format!(
            "{} Before that, {} in it had been deleted.",
            failing("delete", grant)(error),
            printable::count(removed, "entry", "entries")
        )),
    })
}

/// Finds beforehand what would stop a removal half way.
fn check_removal(parent: &Dir, node: &Node) -> io::Result<()> {
    platform::check_removal(parent)?;
    let Some(first) = node.children.first() else { return Ok(()) };
    let dir = parent.open_dir(&node.name)?;
    let filled = node.children.iter().skip(1).filter(|child| !child.children.is_empty());
    std::iter::once(first).chain(filled).try_for_each(|child| check_removal(&dir, child))
}

type Check<'a> = &'a dyn Fn(&Dir, &Node) -> io::Result<()>;

fn remove(parent: &Dir, node: &Node, check: Check<'_>, removed: &mut usize, _logged: &Logged) -> io::Result<()> {
    if !node.children.is_empty() {
        let dir = parent.open_dir(&node.name)?;
        node.children.iter().try_for_each(|child| remove(&dir, child, check, removed, _logged))?;
    }
    check(parent, node)?;
    parent.remove(&node.name, node.kind)?;
    *removed += 1;
    Ok(())
}

pub fn rename(session: &Session<'_>, transfer: &Transfer<may::Remove>) -> Result<(), FsError> {
    let failed = failing("move", &transfer.source);
    let (from, to) = (transfer.source.existing().map_err(&failed)?, transfer.destination.location().map_err(&failed)?);
    let logged = session.log_change()?;
    if Kind::from(from.dir.metadata(from.name).map_err(&failed)?.file_type()) != transfer.tree.kind {
        return Err(failed(io::Error::other("something else replaced it during the call. Try again")).into());
    }
    match with_parents(to, &logged, |parent| from.dir.rename_new(from.name, parent, to.name)) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return Ok(renamed.map_err(failed)?),
    }
    check_removal(from.dir, &transfer.tree).map_err(&failed)?;
    let copier = Copier { control: session.control, purpose: Purpose::Move, copied: Mutex::default() };
    copier.stage(from, &transfer.tree, to).and_then(|mut staged| staged.become_new(to, &logged)).map_err(&failed)?;
    let is_carried = |dir: &Dir, node: &Node| match node.kind {
        Kind::File if !copier.copied.lock().contains(&Stamp::of(&dir.metadata(&node.name)?).of_content()) => {
            Err(io::Error::other("a file changed while it was being copied"))
        }
        _ => Ok(()),
    };
    sync(to.dir, to.missing).and_then(|()| remove(from.dir, &transfer.tree, &is_carried, &mut 0, &logged)).map_err(
        |error| {
            FsError::Partial(format!(
                "{} The copy at {} is whole, but the source is not all removed.",
                failed(error),
                transfer.destination.shown()
            ))
        },
    )
}

pub fn copy(session: &Session<'_>, transfer: &Transfer<may::Read>) -> Result<(), Refusal> {
    let failed = failing("copy", &transfer.source);
    let (from, to) = (transfer.source.existing().map_err(&failed)?, transfer.destination.location().map_err(&failed)?);
    let copier = Copier { control: session.control, purpose: Purpose::Copy, copied: Mutex::default() };
    let mut staged = copier.stage(from, &transfer.tree, to).map_err(&failed)?;
    staged.become_new(to, &session.log_change()?).map_err(failed)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Copy,
    /// The source will be removed, so the copy keeps its times.
    Move,
}

/// Makes the names on the way to a new entry last, before its source is removed.
fn sync(dir: &Dir, below: &[std::ffi::OsString]) -> io::Result<()> {
    platform::as_file(dir)?.as_ref().map_or(Ok(()), File::sync_all)?;
    below.split_first().map_or(Ok(()), |(name, rest)| sync(&dir.open_dir(name)?, rest))
}

struct Copier<'a> {
    control: &'a Control,
    purpose: Purpose,
    copied: Mutex<HashSet<Stamp>>,
}

impl Copier<'_> {
    /// Copies to a hidden name, so that the destination appears whole or not at all.
    fn stage(&self, from: Location<'_>, tree: &Node, to: Location<'_>) -> io::Result<Temporary> {
        let staged = Temporary::beside(to, tree.kind);
        in_parallel(|| self.copy((from.dir, from.name), tree, (&staged.dir, &staged.name)))?;
        Ok(staged)
    }

    fn copy(&self, (from, name): (&Dir, &OsStr), node: &Node, (to, new_name): (&Dir, &OsStr)) -> io::Result<()> {
        self.control.advance(1).map_err(io::Error::other)?;
        match node.kind {
            Kind::File => self.copy_file(&from.open(name)?, &to.create_new(new_name)?),
            Kind::Link => platform::create_link(to, new_name, &from.read_link(name)?),
            Kind::Special => Err(io::Error::other("FIFOs, sockets and devices cannot be copied")),
            Kind::Directory => {
                to.create_dir(new_name)?;
                let (from, to) = (from.open_dir(name)?, to.open_dir(new_name)?);
                node.children
                    .par_iter()
                    .try_for_each(|child| self.copy((&from, &child.name), child, (&to, &child.name)))?;
                let (Some(from), Some(to)) = (platform::as_file(&from)?, platform::as_file(&to)?) else {
                    return Ok(());
                };
                platform::copy_attributes(&from, &to).and_then(|()| to.sync_all())
            }
        }
    }

    fn copy_file(&self, from: &File, mut to: &File) -> io::Result<()> {
        let metadata = Metadata::from_file(from)?;
        if !metadata.is_file() {
            return Err(io::Error::other("something else replaced a file during the call"));
        }
        platform::copy_attributes(from, to)?;
        while io::copy(&mut from.take(32 << 20), &mut to)? > 0 {
            self.control.advance(1).map_err(io::Error::other)?;
        }
        if self.purpose == Purpose::Move {
            platform::restore_mode(from, to)?;
            to.set_modified(metadata.modified()?.into_std())?;
            self.copied.lock().insert(Stamp::of(&metadata).of_content());
        }
        to.sync_all()
    }
}
