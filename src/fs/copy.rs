//! Copies a judged tree to a temporary name. The commit point renames it, so it appears whole or not at all.

use std::fs::File;
use std::io::{self, Read};

use rayon::prelude::*;

use crate::authz::Node;
use crate::control::Control;
use crate::sandbox::{Kind, Metadata, Place, platform};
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
}

impl<'a> Copier<'a> {
    pub fn new(control: &'a Control, purpose: Purpose) -> Self {
        Self { control, purpose }
    }

    /// `to` is an unused temporary name.
    pub fn copy(&self, tree: &Node, to: &Place) -> io::Result<()> {
        in_parallel(|| self.copy_node(tree, to))
    }

    /// A moved entry keeps who may read it. A copy also takes the default access list of its new directory.
    fn copy_attributes(&self, from: &File, to: &File) -> io::Result<()> {
        match self.purpose {
            Purpose::Copy => platform::copy_attributes(from, to),
            Purpose::Move => platform::set_attributes(to, &platform::read_attributes(from)?).map(drop),
        }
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
                self.copy_attributes(&from, &to).and_then(|()| platform::sync(&to))
            }
        }
    }

    fn copy_file(&self, from: &File, mut to: &File) -> io::Result<()> {
        let metadata = Metadata::from_file(from)?;
        if !metadata.is_file() {
            return Err(io::Error::other("something else replaced a file during the call"));
        }
        self.copy_attributes(from, to)?;
        while io::copy(&mut from.take(32 << 20), &mut to)? > 0 {
            self.control.advance(1).map_err(io::Error::other)?;
        }
        if self.purpose == Purpose::Move {
            platform::restore_mode(from, to)?;
            to.set_modified(metadata.modified()?.into_std())?;
        }
        platform::sync(to)
    }
}
