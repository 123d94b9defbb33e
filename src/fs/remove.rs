//! Takes a judged tree away in one rename, and then checks that it held what was judged and recorded, and nothing else.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::changed_meanwhile;
use super::transaction::Transaction;
use crate::authz::Node;
use crate::sandbox::{Kind, Place, Stamp};

/// The entries of a tree at one moment, before anything is copied from them. A directory has no stamp.
pub(super) struct TreeStamps(HashMap<PathBuf, Option<Stamp>>);

impl TreeStamps {
    /// Also finds beforehand what would keep the tree from being removed.
    pub fn take(tree: &Node) -> io::Result<Self> {
        let mut stamps = Self(HashMap::default());
        tree.place().check_removal()?;
        stamps.add(tree).map(|()| stamps)
    }

    fn add(&mut self, node: &Node) -> io::Result<()> {
        let place = node.place();
        if place.is_temporary() {
            return Ok(());
        }
        if node.kind() == Kind::Directory && place.open_directory()?.is_some_and(|it| place.is_mounted(&it)) {
            return Err(io::Error::other("a filesystem is mounted in it. A person can unmount that"));
        }
        self.0.insert(place.path(), stamp_of(&place, node.kind())?);
        // One entry speaks for all in its directory.
        node.children.first().map_or(Ok(()), |first| first.place().check_removal())?;
        node.children.iter().try_for_each(|child| self.add(child))
    }

    /// The size of all the files.
    pub fn bytes(&self) -> u64 {
        self.0.values().flatten().fold(0, |sum, stamp| sum.saturating_add(stamp.size))
    }

    /// Checks what was at `path`, and is now `aside`.
    fn expect_unchanged(&self, path: &Path, aside: &Place, kind: Kind) -> io::Result<()> {
        if self.0.get(path) != Some(&stamp_of(aside, kind)?) {
            return Err(changed_meanwhile());
        }
        let entries = if kind == Kind::Directory { aside.temporary_entries()? } else { Vec::new() };
        let mut judged = entries.iter().filter(|(entry, _)| !entry.has_temporary_name());
        judged.try_for_each(|(entry, kind)| self.expect_unchanged(&path.join(entry.name()), entry, *kind))
    }
}

fn stamp_of(place: &Place, kind: Kind) -> io::Result<Option<Stamp>> {
    (kind != Kind::Directory).then(|| Ok(Stamp::of(&place.metadata()?).of_size_and_time())).transpose()
}

pub(super) fn remove(transaction: &mut Transaction<'_>, tree: &Node, stamps: &TreeStamps) -> io::Result<()> {
    set_aside(transaction, tree, &tree.place(), stamps)
}

fn set_aside(transaction: &mut Transaction<'_>, node: &Node, top: &Place, stamps: &TreeStamps) -> io::Result<()> {
    let (place, aside) = (node.place(), transaction.temporary_near(top));
    match transaction.rename(&place, &aside) {
        Ok(()) if place.is_temporary() => Ok(()),
        Ok(()) => stamps.expect_unchanged(&place.path(), &aside, aside.metadata()?.file_type().into()),
        // An overlay filesystem, as in a container, does not rename the directories of its image.
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices && node.kind() == Kind::Directory => {
            node.children.iter().try_for_each(|child| set_aside(transaction, child, top, stamps))?;
            transaction.remove_empty_directory(&place)
        }
        // A full disk may have no room for the new name, and deleting is how to get some. Landlock renames no device.
        Err(error)
            if node.children.is_empty()
                && (error.kind() == io::ErrorKind::StorageFull || node.kind() == Kind::Special) =>
        {
            place.remove(node.kind()).map(|()| transaction.note_irreversible(place.path()))
        }
        Err(error) => Err(error),
    }
}
