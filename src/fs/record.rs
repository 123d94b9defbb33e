//! Records a permitted plan in the journal, before any of it is applied: all that it replaces or removes, and enough
//! of what it makes to tell later whether that has changed.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::read_all;
use super::write::Staged;
use crate::authz::{Destination, Node};
use crate::control::Control;
use crate::journal::{Digest, FileState, Item, NotKept, Recorder, State, StoredPath};
use crate::sandbox::{Attributes, Kind, Place, platform};

/// A larger file is copied to the journal in blocks, and its change has no diff.
pub const MOST_DIFF_BYTES: usize = 8 << 20;
/// A larger file is moved without being read.
const MOST_MOVED_BYTES: u64 = 64 << 20;
/// An undo holds each path of a change whole, several times over.
pub(super) const MOST_PATH_BYTES: usize = 64 << 20;

pub(super) struct PlanRecorder<'r, 'j> {
    recorder: &'r mut Recorder<'j>,
    control: &'r Control,
    new_directories: HashSet<PathBuf>,
    path_bytes: usize,
    /// How many FIFOs, sockets and devices are deleted. They cannot be brought back.
    pub special_entries: usize,
}

impl<'r, 'j> PlanRecorder<'r, 'j> {
    pub fn new(recorder: &'r mut Recorder<'j>, control: &'r Control) -> Self {
        Self { recorder, control, new_directories: HashSet::default(), path_bytes: 0, special_entries: 0 }
    }

    pub fn write(&mut self, file: &Staged, to: &Destination) -> Result<(), NotKept> {
        self.missing_parents(to)?;
        let (before, old_bytes) = match to.exists {
            true => keep_file(self.recorder, to.place()?).map(|(old, bytes)| (Some(old), bytes))?,
            false => (None, Some(Vec::new())),
        };
        let (size, digest) = file.new_size_and_digest();
        let content = match old_bytes.filter(|_| size <= MOST_DIFF_BYTES as u64) {
            Some(old) => self.recorder.keep_difference(&old, &file.new_bytes()?)?,
            None => None,
        };
        let attributes = match &before {
            Some(old) => Attributes { modified: None, ..old.attributes.clone() },
            None => file.new_attributes()?,
        };
        let after = State::File(FileState { size, digest, attributes, content });
        self.entry(to.path(), before.map_or(State::Absent, State::File), after, false)
    }

    pub fn new_directory(&mut self, to: &Destination) -> Result<(), NotKept> {
        self.missing_parents(to)?;
        self.directory_once(to.path())
    }

    /// `bytes` is the size of all the files in the tree.
    pub fn removed_tree(&mut self, tree: &Node, bytes: u64) -> Result<(), NotKept> {
        self.recorder.check_room(bytes)?;
        self.removed_node(tree)
    }

    pub fn removed_directory(&mut self, place: &Place) -> Result<(), NotKept> {
        self.entry(place.path(), state_of(place, Kind::Directory)?, State::Absent, false)
    }

    pub fn moved(&mut self, tree: &Node, to: &Destination) -> Result<(), NotKept> {
        self.missing_parents(to)?;
        let from = tree.place();
        let is_small = from.metadata()?.len() <= MOST_MOVED_BYTES || tree.kind() == Kind::Directory;
        let state = is_small.then(|| state_of(&from, tree.kind()).ok()).flatten();
        self.recorder.add(Item::Move { from: StoredPath(from.path()), to: StoredPath(to.path()), state })
    }

    /// A copy or a restored tree, which is `staged` under a temporary name.
    pub fn new_tree(
        &mut self,
        (staged, kind): (&Place, Kind),
        to: &Destination,
        is_hidden: &dyn Fn(&Path) -> bool,
    ) -> Result<(), NotKept> {
        self.missing_parents(to)?;
        let mut pending = vec![(staged.clone(), kind, to.path())];
        while let Some((place, kind, path)) = pending.pop() {
            let entries = if kind == Kind::Directory { place.temporary_entries()? } else { Vec::new() };
            pending
                .extend(entries.into_iter().rev().map(|(entry, kind)| (entry.clone(), kind, path.join(entry.name()))));
            let was_hidden = is_hidden(&path);
            self.entry(path, State::Absent, state_of(&place, kind)?, was_hidden)?;
        }
        Ok(())
    }

    fn removed_node(&mut self, node: &Node) -> Result<(), NotKept> {
        let place = node.place();
        let before = match node.kind() {
            _ if place.has_temporary_name() => return Ok(()),
            Kind::Special => {
                self.special_entries += 1;
                return Ok(());
            }
            Kind::File => State::File(keep_file(self.recorder, &place)?.0),
            kind => state_of(&place, kind)?,
        };
        self.entry(place.path(), before, State::Absent, node.is_hidden())?;
        node.children.iter().try_for_each(|child| self.removed_node(child))
    }

    fn missing_parents(&mut self, to: &Destination) -> Result<(), NotKept> {
        to.missing_parents().into_iter().try_for_each(|parent| self.directory_once(parent))
    }

    fn directory_once(&mut self, path: PathBuf) -> Result<(), NotKept> {
        if !self.new_directories.insert(path.clone()) {
            return Ok(());
        }
        self.entry(path, State::Absent, State::Directory(Attributes::default()), false)
    }

    fn entry(&mut self, path: PathBuf, before: State, after: State, was_hidden: bool) -> Result<(), NotKept> {
        self.control.advance(1).map_err(io::Error::other)?;
        self.recorder.check_room(0)?;
        self.path_bytes += path.as_os_str().len();
        if self.path_bytes > MOST_PATH_BYTES {
            return Err(NotKept::TooManyPaths);
        }
        self.recorder.add(Item::Entry { path: StoredPath(path), before, after, was_hidden })
    }
}

/// Copies a file to the journal. Also gives its content, unless that is large.
pub(super) fn keep_file(recorder: &mut Recorder<'_>, place: &Place) -> Result<(FileState, Option<Vec<u8>>), NotKept> {
    let (file, size) = open_regular(place)?;
    let attributes = platform::read_attributes(&file)?;
    let bytes = read_all(&file, size, MOST_DIFF_BYTES)?;
    let (size, (kept, digest)) = match &bytes {
        Some(bytes) => (bytes.len() as u64, (recorder.keep_bytes(bytes)?, Digest::of(bytes))),
        None => (size, recorder.keep_stream(size, &file)?),
    };
    Ok((FileState { size, digest, attributes, content: Some(kept) }, bytes))
}

/// What is at a place now. No content is kept.
pub(super) fn state_of(place: &Place, kind: Kind) -> io::Result<State> {
    match kind {
        Kind::File => state_of_file(&open_regular(place)?.0),
        Kind::Link => Ok(State::Link(place.read_link()?)),
        Kind::Directory => {
            let attributes = place.open_directory()?.as_ref().map(platform::read_attributes).transpose()?;
            Ok(State::Directory(attributes.unwrap_or_default()))
        }
        Kind::Special => Err(io::Error::other("it is a FIFO, a socket or a device")),
    }
}

pub(super) fn state_of_file(file: &File) -> io::Result<State> {
    let (size, digest) = Digest::of_reader(file)?;
    Ok(State::File(FileState { size, digest, attributes: platform::read_attributes(file)?, content: None }))
}

fn open_regular(place: &Place) -> io::Result<(File, u64)> {
    let file = place.open()?;
    match file.metadata()? {
        metadata if metadata.is_file() => Ok((file, metadata.len())),
        _ => Err(io::Error::other("something else replaced a file during the call")),
    }
}
