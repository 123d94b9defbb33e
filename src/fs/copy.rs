//! Copies a judged tree to a hidden name and then renames it, so that the destination appears whole or not at all.

use std::fs::File;
use std::io::{self, Read};

use foldhash::HashSet;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::authz::{Destination, Node};
use crate::control::Control;
use crate::sandbox::{Kind, Metadata, Place, Stamp, platform};
use crate::threads::in_parallel;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Copy,
    /// The source will be removed, so the copy keeps its times.
    Move,
}

pub(super) struct Copier<'a> {
    control: &'a Control,
    purpose: Purpose,
    copied: Mutex<HashSet<Stamp>>,
}

impl<'a> Copier<'a> {
    pub fn new(control: &'a Control, purpose: Purpose) -> Self {
        Self { control, purpose, copied: Mutex::default() }
    }

    /// Gives the places that are new, outermost first.
    pub fn copy(&self, tree: &Node, to: &Destination) -> io::Result<Vec<Place>> {
        let temporary = to.temporary();
        let copied = in_parallel(|| self.copy_node(tree, &temporary));
        copied.and_then(|()| to.create(|place| temporary.rename_new(tree.kind(), place))).inspect_err(|_| {
            let _ =
                if tree.kind() == Kind::Directory { temporary.remove_tree() } else { temporary.remove(tree.kind()) };
        })
    }

    /// Fails for a file of a move that is no longer as it was copied.
    pub fn expect_unchanged(&self, node: &Node) -> io::Result<()> {
        if node.kind() == Kind::File && !self.copied.lock().contains(&Stamp::of(&node.place().metadata()?).of_content())
        {
            return Err(io::Error::other("a file changed while it was being copied"));
        }
        Ok(())
    }

    fn copy_node(&self, node: &Node, to: &Place) -> io::Result<()> {
        self.control.advance(1).map_err(io::Error::other)?;
        let from = node.place();
        match node.kind() {
            Kind::File => self.copy_file(&from.open()?, &to.create_file()?),
            Kind::Link => to.create_link(&from.read_link()?),
            Kind::Special => Err(io::Error::other("FIFOs, sockets and devices cannot be copied")),
            Kind::Directory => {
                let made = to.create_directory()?;
                node.children.par_iter().try_for_each(|child| self.copy_node(child, &made.place(child.name())))?;
                let (Some(from), Some(to)) = (from.open_directory()?, to.open_directory()?) else { return Ok(()) };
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
