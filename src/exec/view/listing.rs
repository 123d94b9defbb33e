//! Lists directories. The kernel keeps a listing, and is told at each `opendir` whether that is still true.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use fuser::{FileType, FopenFlags, INodeNo, ReplyDirectoryPlus};
use parking_lot::Mutex;

use super::View;
use crate::authz::{Permitted, Session, may};
use crate::exec::run::{Result, RulesVersion};
use crate::sandbox::Stamp;

/// By handle. A listing is read when it is first needed.
pub(super) type OpenListings = Mutex<HashMap<u64, Option<Arc<Entries>>>>;

/// The listing that the kernel has.
#[derive(Clone, Copy)]
pub(super) struct Listed {
    /// `None` if the directory had only just changed.
    stamp: Option<Stamp>,
    rules: RulesVersion,
    digest: u64,
}

pub(super) struct Entries {
    /// Each with its offset, and in that order.
    entries: Vec<(u64, Permitted<may::List>)>,
    rules: RulesVersion,
}

/// An offset is a hash of the name, so that a reader can go on from it whatever has come or gone since.
fn offset_of(entry: &Permitted<may::List>) -> u64 {
    const AFTER_DOTS: u64 = 3;
    (xxhash_rust::xxh3::xxh3_64(entry.name().as_encoded_bytes()) >> 2) + AFTER_DOTS
}

impl View {
    pub(super) fn open_directory(&self, session: &Session<'_>, number: INodeNo) -> Result<(u64, FopenFlags)> {
        self.watched_path(session, number)?;
        let (directory, rules) = (self.entry_of(session, number)?, self.run.rules_version(session));
        let stamp = Stamp::of(&directory.metadata()?);
        let (known, is_watched) = {
            let mut nodes = self.nodes.lock();
            (nodes.directory(number).and_then(|it| it.listed), nodes.get(number).is_some_and(|it| it.is_watched()))
        };
        let (mut entries, mut is_same) = (None, true);
        if !known.is_some_and(|known| known.stamp == Some(stamp) && known.rules == rules) {
            let listed = self.list(session, &directory)?;
            let hasher = foldhash::quality::FixedState::default();
            let digest =
                listed.entries.iter().fold(0, |digest, (offset, it)| hasher.hash_one((digest, offset, it.kind())));
            // A name that now has another inode number has changed the directory's stamp.
            is_same = known.is_some_and(|known| known.digest == digest && known.stamp == Some(stamp));
            let stamp = Some(stamp).filter(|stamp| is_watched && stamp.is_older_than(Stamp::LOCAL_CLOCK_TICK));
            self.nodes
                .lock()
                .directory(number)
                .into_iter()
                .for_each(|it| it.listed = Some(Listed { stamp, rules, digest }));
            entries = Some(listed);
        }
        let id = self.new_handle_id();
        self.listings.lock().insert(id, entries);
        Ok((id, FopenFlags::FOPEN_CACHE_DIR | if is_same { FopenFlags::FOPEN_KEEP_CACHE } else { FopenFlags::empty() }))
    }

    fn list(&self, session: &Session<'_>, directory: &Permitted<may::List>) -> Result<Arc<Entries>> {
        let mut entries: Vec<_> =
            session.listing(directory)?.entries.into_iter().map(|it| (offset_of(&it), it)).collect();
        entries.sort_unstable_by_key(|(offset, _)| *offset);
        Ok(Arc::new(Entries { entries, rules: self.run.rules_version(session) }))
    }

    /// Adds the entries after `offset`, as many as fit.
    pub(super) fn read_directory(
        &self,
        session: &Session<'_>,
        (number, handle): (INodeNo, u64),
        offset: u64,
        reply: &mut ReplyDirectoryPlus,
    ) -> Result<()> {
        let known = self.listings.lock().get(&handle).cloned().flatten();
        let listed = known.map_or_else(|| self.list(session, &self.entry_of(session, number)?), Ok)?;
        let (own, parent) = {
            let mut nodes = self.nodes.lock();
            let parent = nodes.get(number).and_then(|node| Some(node.names.first()?.0)).unwrap_or(number);
            let real = |number| if number == INodeNo::ROOT { INodeNo(nodes.root_id.1) } else { number };
            (real(number), real(parent))
        };
        for (dots, at, inode) in [(".", 1, own), ("..", 2, parent)].into_iter().filter(|(_, at, _)| *at > offset) {
            let _ = reply.add_without_attr(inode, at, FileType::Directory, dots);
        }
        let rest = listed.entries.get(listed.entries.partition_point(|(at, _)| *at <= offset)..).unwrap_or_default();
        // After the end, a reader can only start again, and must then see what is there by then.
        self.listings.lock().insert(handle, (!rest.is_empty()).then(|| listed.clone()));
        let is_current = listed.rules == self.run.rules_version(session);
        for (at, entry) in rest {
            let read_at = self.read_at();
            let Ok(metadata) = entry.metadata() else { continue };
            // By older rules it may show in this listing, but the kernel must ask before it uses the name.
            let is_full = if is_current && session.may_read(entry) {
                let found = self.give_out(number, entry.name(), &metadata, Some(read_at));
                let lasts: [&Duration; 2] = [&found.attributes_last, &found.name_lasts];
                let is_full =
                    reply.add_with_ttls(*at, entry.name(), lasts[0], lasts[1], &found.attributes, found.generation);
                if is_full {
                    self.nodes.lock().forget(found.attributes.ino, 1);
                }
                is_full
            } else {
                let inode = self.nodes.lock().number_of(&metadata);
                reply.add_without_attr(inode, *at, self.attributes(inode, &metadata, None).kind, entry.name())
            };
            if is_full {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn close_directory(&self, handle: u64) {
        self.listings.lock().remove(&handle);
    }
}
