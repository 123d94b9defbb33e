//! The files that the kernel knows of, with their names. No I/O, and no open directory.
//!
//! A node's number is the file's own inode number, since programs such as git keep those. So hard links share a node,
//! and a request for it must be allowed under all the names that it has here.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::MetadataExt;
use foldhash::HashMap;
use fuser::{Generation, INodeNo};
use smallvec::SmallVec;

use super::listing::Listed;
use super::open::Handle;
use crate::policy::DEPTH_LIMIT;
use crate::sandbox::platform::FileId;
use crate::sandbox::{Kind, Metadata, Stamp, WatchId, file_id};

/// A directory, and the name of an entry in it.
pub(super) type Name = (INodeNo, Arc<OsStr>);

pub(super) struct Node {
    pub names: SmallVec<Name, 1>,
    /// How often the kernel was given it, and has not yet forgotten it.
    lookups: u64,
    /// Tells the kernel that the number is now that of another file.
    generation: u32,
    /// The command has removed its last name.
    pub is_removed: bool,
    pub kind: Kind,
    /// As it was last seen.
    pub stamp: Stamp,
    /// Someone else has changed it, and the kernel may have older pages or attributes.
    pub is_stale: bool,
    /// It had not changed for a while when it was last opened, so no change can hide behind the same stamp.
    pub has_trusted_stamp: bool,
    pub handles: Vec<Arc<Handle>>,
    pub directory: Option<Box<Directory>>,
}

#[derive(Default)]
pub(super) struct Directory {
    pub children: HashMap<Arc<OsStr>, INodeNo>,
    pub watch: Watch,
    pub listed: Option<Listed>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Watch {
    #[default]
    NotTried,
    Active(WatchId),
    Impossible,
}

pub(super) struct Nodes {
    root: PathBuf,
    pub root_id: FileId,
    by_number: HashMap<INodeNo, Node>,
    pub by_watch: HashMap<WatchId, INodeNo>,
    /// Counts the batches of change events. What was read from the disk before a batch may have missed its event.
    pub batches: u64,
}

impl Node {
    fn new(found: &Metadata, generation: u32) -> Self {
        Self {
            names: SmallVec::new(),
            lookups: 0,
            generation,
            is_removed: false,
            kind: found.file_type().into(),
            stamp: Stamp::of(found),
            is_stale: false,
            has_trusted_stamp: false,
            handles: Vec::new(),
            directory: found.is_dir().then(Box::default),
        }
    }

    /// Takes note of how the file is now. A difference is someone else's doing, unless a write is under way.
    pub fn observe(&mut self, found: &Metadata) {
        if !self.handles.first().is_some_and(|handle| handle.shared.writing.is_locked()) {
            self.observe_between_writes(found);
        }
    }

    pub fn observe_between_writes(&mut self, found: &Metadata) {
        let stamp = Stamp::of(found);
        self.is_stale |= stamp != std::mem::replace(&mut self.stamp, stamp);
    }

    pub fn is_watched(&self) -> bool {
        self.directory.as_ref().is_some_and(|directory| matches!(directory.watch, Watch::Active(_)))
    }
}

impl Nodes {
    pub fn new(root: &Path, found: &Metadata) -> Self {
        let by_number = HashMap::from_iter([(INodeNo::ROOT, Node { lookups: 1, ..Node::new(found, 0) })]);
        Self { root: root.into(), root_id: file_id(found), by_number, by_watch: HashMap::default(), batches: 0 }
    }

    pub fn number_of(&self, found: &Metadata) -> INodeNo {
        match file_id(found) {
            id if id == self.root_id => INodeNo::ROOT,
            (device, inode) if device == self.root_id.0 && inode > INodeNo::ROOT.0 => INodeNo(inode),
            // A filesystem that is mounted inside has numbers of its own.
            (device, inode) => INodeNo(xxhash_rust::xxh3::xxh3_64_with_seed(&inode.to_ne_bytes(), device) | 1 << 63),
        }
    }

    pub fn get(&mut self, number: INodeNo) -> Option<&mut Node> {
        self.by_number.get_mut(&number)
    }

    pub fn directory(&mut self, number: INodeNo) -> Option<&mut Directory> {
        self.get(number)?.directory.as_deref_mut()
    }

    pub fn child(&mut self, parent: INodeNo, name: &OsStr) -> Option<INodeNo> {
        self.directory(parent)?.children.get(name).copied()
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = (&INodeNo, &Node)> {
        self.by_number.iter()
    }

    /// One for each file that is open for writing.
    pub fn writable_handles(&self) -> Vec<Arc<Handle>> {
        self.by_number
            .values()
            .filter_map(|node| node.handles.iter().find(|handle| handle.is_writable).cloned())
            .collect()
    }

    pub fn path(&self, number: INodeNo) -> Option<PathBuf> {
        match self.by_number.get(&number)?.names.first() {
            Some(name) => self.path_of_name(name),
            None => (number == INodeNo::ROOT).then(|| self.root.clone()),
        }
    }

    pub fn paths(&self, number: INodeNo) -> SmallVec<PathBuf, 1> {
        match self.by_number.get(&number) {
            Some(node) if node.names.len() > 1 => {
                node.names.iter().filter_map(|name| self.path_of_name(name)).collect()
            }
            _ => self.path(number).into_iter().collect(),
        }
    }

    /// The limit also ends the circle that names can form while moves by other programs are not yet known.
    fn path_of_name(&self, (parent, name): &Name) -> Option<PathBuf> {
        let (mut upward, mut at) = (SmallVec::<&OsStr, 16>::from_iter([&**name]), *parent);
        while at != INodeNo::ROOT {
            let (parent, name) = self.by_number.get(&at)?.names.first().filter(|_| upward.len() <= DEPTH_LIMIT)?;
            upward.push(name);
            at = *parent;
        }
        let mut path =
            PathBuf::with_capacity(self.root.as_os_str().len() + upward.iter().map(|it| it.len() + 1).sum::<usize>());
        path.push(&self.root);
        path.extend(upward.iter().rev());
        Some(path)
    }

    /// Counts that the kernel is given this entry.
    pub fn give_out(&mut self, parent: INodeNo, name: &OsStr, found: &Metadata) -> (INodeNo, Generation) {
        let number = self.number_of(found);
        // Another program may have removed a file, and made one that got its number. The kernel may still know the
        // old name, which must not lead to the new file.
        let has_lost_its_names = !found.is_dir() && found.nlink() == 1 && self.child(parent, name) != Some(number);
        let is_another_file = |node: &Node| {
            node.kind != found.file_type().into()
                || ((node.is_removed || has_lost_its_names) && node.handles.is_empty())
        };
        let old = self
            .by_number
            .get(&number)
            .filter(|node| is_another_file(node))
            .map(|node| (node.lookups, node.generation));
        if let Some((lookups, generation)) = old {
            self.remove(number);
            self.by_number.insert(number, Node { lookups, ..Node::new(found, generation.wrapping_add(1)) });
        }
        let node = self.by_number.entry(number).or_insert_with(|| Node::new(found, 0));
        node.lookups += 1;
        node.observe(found);
        let generation = Generation(node.generation.into());
        self.add_name(parent, name, number);
        (number, generation)
    }

    /// Gives the name to the node of a directory or an open file that was moved there. Gives the names that it had.
    pub fn follow_move(&mut self, parent: INodeNo, name: &OsStr, found: &Metadata) -> Option<SmallVec<Name, 1>> {
        let number = self.number_of(found);
        let is_moved = |node: &&Node| {
            !node.is_removed && node.kind == found.file_type().into() && (found.is_dir() || !node.handles.is_empty())
        };
        let old_names = self.by_number.get(&number).filter(is_moved)?.names.clone();
        self.add_name(parent, name, number);
        Some(old_names)
    }

    pub fn add_name(&mut self, parent: INodeNo, name: &OsStr, number: INodeNo) {
        if self.child(parent, name) == Some(number) || number == INodeNo::ROOT {
            return;
        }
        self.remove_name(parent, name);
        // A directory has one name.
        if let Some((old_parent, old_name)) =
            self.get(number).filter(|it| it.kind == Kind::Directory).and_then(|it| it.names.first().cloned())
        {
            self.remove_name(old_parent, &old_name);
        }
        let name: Arc<OsStr> = name.into();
        if let Some(directory) = self.directory(parent) {
            directory.children.insert(name.clone(), number);
            self.get(number).into_iter().for_each(|node| node.names.push((parent, name.clone())));
        }
    }

    pub fn remove_name(&mut self, parent: INodeNo, name: &OsStr) -> Option<INodeNo> {
        let number = self.directory(parent)?.children.remove(name)?;
        self.get(number)?.names.retain(|it| it.0 != parent || *it.1 != *name);
        Some(number)
    }

    /// The same, where the command has removed the name of `old`. The kernel then takes a directory for dead.
    pub fn unlink(&mut self, parent: INodeNo, name: &OsStr, old: &Metadata) {
        // Its event may have come first, and taken the name away already.
        self.remove_name(parent, name);
        if let Some(node) = self.get(self.number_of(old)) {
            node.is_removed = node.names.is_empty();
        }
    }

    pub fn forget(&mut self, number: INodeNo, lookups: u64) {
        let Some(node) = self.get(number) else { return };
        node.lookups = node.lookups.saturating_sub(lookups);
        if node.lookups == 0 && node.handles.is_empty() && number != INodeNo::ROOT {
            self.remove(number);
        }
    }

    fn remove(&mut self, number: INodeNo) {
        let Some(Node { names, directory, .. }) = self.by_number.remove(&number) else { return };
        for (parent, name) in names {
            self.directory(parent).into_iter().for_each(|parent| _ = parent.children.remove(&name));
        }
        let Some(directory) = directory else { return };
        for child in directory.children.values() {
            self.get(*child).into_iter().for_each(|child| child.names.retain(|(parent, _)| *parent != number));
        }
        if let Watch::Active(watch) = directory.watch {
            self.by_watch.remove(&watch);
        }
    }
}
