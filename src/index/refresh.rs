//! Builds the index and keeps it useful, on one background thread. No answer depends on this thread being up to date.

use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cap_fs_ext::MetadataExt;
use foldhash::{HashMap, HashSet};

use super::directory::{Directory, DirectoryBuilder, Knowledge, Known};
use super::grams::{BloomFilter, FilterMaker, ODD_LETTERS};
use super::{BYTES_OF_A_DIRECTORY, Index, Subject, Tree, key_of};
use crate::authz::{Authorizer, Permitted, Session, may};
use crate::control::Control;
use crate::policy::DEPTH_LIMIT;
use crate::sandbox::{Interest, Kind, Metadata, Stamp, Watcher, platform};
use crate::search::{BinaryFiles, Matcher, PatternOptions, Scanner};
use crate::text;

/// The tool by whose rules the files are read.
const TOOL: &str = "regex_search_content";
/// Events are taken in batches, but soon enough that the kernel's queue seldom overflows.
const PAUSE: Duration = Duration::from_millis(10);
/// A sweep judges every entry again, and compares each file's stamp. It comes no more often than this.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(10);
const LARGEST_FILE: u64 = 64 << 20;
/// The shares of this process's watches up to which the index takes more. The rest is left to the rules.
const SHARE_FOR_DIRECTORIES: f32 = 0.75;
/// Only a file's own watch tells of a change through a hard link in another directory.
const SHARE_FOR_FILES: f32 = 0.2;
const SHARE_FOR_CHANGED_FILES: f32 = 0.25;

/// One round of reading directories.
struct Pass<'p> {
    index: &'p Index,
    session: &'p Session<'p>,
    watcher: &'p Watcher,
    /// Its pattern depends on the encoding, so a scan tells whether a file is UTF-8.
    matcher: Matcher,
    maker: FilterMaker,
    subject: Subject,
    share_for_files: f32,
}

impl Index {
    /// Never returns if changes can be watched. It sleeps until a tree is to be indexed.
    pub fn maintain(&self, authorizer: &Authorizer) {
        let Some(watcher) = authorizer.watcher() else { return };
        self.has_work.wait_while(&mut self.pending.lock(), |pending| pending.tops.is_empty());
        platform::lower_priority_of_thread();
        let (mut last_sweep, mut swept_under, mut sweep_took) = (Instant::now(), 0, Duration::ZERO);
        loop {
            // A session drains the kernel's queue.
            let rules = authorizer.session(TOOL, &Control::default()).rules().snapshot.serial;
            self.known.write().take_events(watcher);
            let has_new_rules = rules != swept_under || self.known.read().has_new_rules;
            let (has_new_top, has_been_searched) = {
                let pending = &mut *self.pending.lock();
                (std::mem::take(&mut pending.has_new_top), std::mem::take(&mut pending.has_been_searched))
            };
            // What new rules hide must go soon, but sweeps must not keep a core busy.
            let is_due = has_new_top
                || (has_new_rules && last_sweep.elapsed() > (10 * sweep_took).min(BETWEEN_SWEEPS))
                || (has_been_searched && last_sweep.elapsed() > BETWEEN_SWEEPS.max(10 * sweep_took));
            if is_due {
                let started = Instant::now();
                self.known.write().has_new_rules = false;
                self.refresh(authorizer, true);
                (last_sweep, swept_under) = (Instant::now(), rules);
                sweep_took = if has_new_top { Duration::ZERO } else { started.elapsed() };
            } else if has_been_searched {
                self.refresh(authorizer, false);
            } else if !has_new_rules {
                watcher.wait();
            }
            std::thread::sleep(if has_new_rules { 10 * PAUSE } else { PAUSE });
        }
    }

    /// Reads the directories that have changed, or in a sweep all of them.
    pub(super) fn refresh(&self, authorizer: &Authorizer, is_sweep: bool) {
        let (Some(watcher), Ok(matcher)) = (authorizer.watcher(), Matcher::new(".", PatternOptions::default())) else {
            return;
        };
        let (tops, control) = (self.pending.lock().tops.clone(), Control::unlimited());
        watcher.end_abandoned();
        let session = &authorizer.session(TOOL, &control);
        let mut starts: Vec<PathBuf> = {
            let mut known = self.known.write();
            known.take_events(watcher);
            let changed = known.slots.iter().filter(|(_, slot)| !slot.is_unchanged()).map(|(path, _)| path.into());
            if is_sweep { tops.keys().cloned().collect() } else { changed.collect() }
        };
        starts.sort();
        let share_for_files = if is_sweep { SHARE_FOR_FILES } else { SHARE_FOR_CHANGED_FILES };
        let (maker, subject) = (FilterMaker::new(), Subject::Names);
        let mut pass = Pass { index: self, session, watcher, matcher, maker, subject, share_for_files };
        for path in starts {
            if !is_sweep && self.known.read().slots.get(path.as_os_str()).is_none_or(|slot| slot.is_unchanged()) {
                continue;
            }
            pass.subject = tops.iter().find(|(top, _)| path.starts_with(top)).map_or(Subject::Names, |(_, it)| *it);
            let is_shown = |found: &Permitted<_>| found.path() == path && session.is_readable(&path, Kind::Directory);
            match session.list(session.target_at(path.clone())).ok().filter(is_shown) {
                Some(directory) => pass.visit(&directory, is_sweep, 0),
                None => self.known.write().remove(&path),
            }
        }
    }
}

impl Tree {
    fn remove(&mut self, top: &Path) {
        for path in self.paths_from(top) {
            let directory = self.slots.remove(path.as_os_str()).and_then(|slot| slot.directory);
            self.bytes -= directory.map_or(0, |directory| bytes_of(&path, directory.bytes()));
        }
    }

    /// `began` is when the reading began. What has happened since still counts as a change.
    fn install(&mut self, path: &Path, new: Arc<Directory>, began: u64) {
        let entered: HashSet<&[u8]> = new.entries().filter(Known::is_entered).map(|entry| entry.name).collect();
        let slot = self.slots.entry(path.into()).or_default();
        slot.changed.retain(|_, changed_at| *changed_at > began);
        slot.all_changed_at.take_if(|changed_at| *changed_at <= began);
        self.bytes += bytes_of(path, new.bytes());
        let Some(old) = slot.directory.replace(new.clone()) else { return };
        self.bytes -= bytes_of(path, old.bytes());
        let gone = old.entries().filter(|entry| entry.is_entered() && !entered.contains(entry.name));
        gone.for_each(|entry| self.remove(&path.join(entry.to_name())));
    }
}

fn bytes_of(path: &Path, of_entries: usize) -> usize {
    BYTES_OF_A_DIRECTORY + 2 * path.as_os_str().len() + of_entries
}

fn hash_of(stamp: Stamp) -> u64 {
    foldhash::quality::FixedState::default().hash_one(stamp) | 1
}

impl Pass<'_> {
    /// With `is_thorough`, all below is read again. Otherwise only the directories that are new.
    fn visit(&mut self, directory: &Permitted<may::List>, is_thorough: bool, depth: usize) {
        let path = directory.path();
        let is_thorough = is_thorough
            || self.index.known.read().slots.get(path.as_os_str()).is_some_and(|it| it.all_changed_at.is_some());
        let Some(inner) = (depth < DEPTH_LIMIT).then(|| self.read(directory, &path)).flatten() else {
            return self.index.known.write().remove(&path);
        };
        for directory in inner {
            if is_thorough || !self.index.known.read().slots.contains_key(directory.path().as_os_str()) {
                self.visit(&directory, is_thorough, depth + 1);
            }
        }
    }

    /// Gives the directories in it. `None` if it cannot be indexed.
    fn read(&mut self, directory: &Permitted<may::List>, path: &Path) -> Option<Vec<Permitted<may::List>>> {
        let (old, changed, began, room) = {
            let mut known = self.index.known.write();
            known.clock += 1;
            let (began, room) = (known.clock, self.index.limits.most_bytes.saturating_sub(known.bytes));
            let slot = known.slots.entry(path.into()).or_default();
            (slot.directory.clone(), slot.changed.clone(), began, room)
        };
        let room = room + old.as_ref().map_or(0, |old| bytes_of(path, old.bytes()));
        if room < BYTES_OF_A_DIRECTORY || (old.is_none() && self.watcher.share_in_use() > SHARE_FOR_DIRECTORIES) {
            return None;
        }
        self.watcher.watch(path, Interest::Entries)?;
        let listing = self.session.listing(directory).ok()?;
        let unchanged = old.iter().flat_map(|old| old.entries()).filter(|it| !changed.contains_key(&key_of(it.name)));
        let unchanged: HashMap<&[u8], Known<'_>> = unchanged.map(|entry| (entry.name, entry)).collect();
        let shown = listing.entries.iter().map(|entry| (entry.name(), entry.kind(), Some(entry)));
        let mut entries: Vec<_> = shown.chain(listing.hidden.iter().map(|it| (&*it.name, it.kind, None))).collect();
        entries.sort_by_key(|(name, ..)| *name);

        let mut new = DirectoryBuilder::new(listing.id?);
        for (name, kind, listed) in entries {
            let name = name.as_encoded_bytes();
            let only = |knowledge| Known { name, kind, knowledge, stamp: 0, filter: BloomFilter::default() };
            match listed.map(|listed| (kind == Kind::File).then(|| self.session.read_entry(listed))) {
                None | Some(Some(None)) => new.push(only(Knowledge::Hidden)),
                Some(Some(Some(file))) if self.subject == Subject::Content => {
                    let is_same =
                        |old: &&Known<'_>| file.metadata().is_ok_and(|now| hash_of(Stamp::of(&now)) == old.stamp);
                    if let Some(old) = unchanged.get(name).filter(is_same) {
                        new.push(*old);
                    } else {
                        let (knowledge, stamp, filter) =
                            self.read_file(&file).unwrap_or((Knowledge::NameOnly, 0, Vec::new()));
                        new.push(Known { stamp, filter: BloomFilter::of(&filter), ..only(knowledge) });
                    }
                }
                Some(_) => new.push(only(Knowledge::NameOnly)),
            }
            if bytes_of(path, new.bytes()) > room {
                return None;
            }
        }
        // A mistake is told by each search that passes it.
        if !listing.mistakes.is_empty() {
            return None;
        }
        let new = Arc::new(new.finish());
        self.index.known.write().install(path, new, began);
        Some(listing.entries.into_iter().filter(|entry| entry.kind() == Kind::Directory).collect())
    }

    /// Gives what is known of it, the hash of its stamp, and the table of its filter.
    fn read_file(&mut self, file: &Permitted<may::Read>) -> Option<(Knowledge, u64, Vec<u8>)> {
        let has_own_watch = self.watcher.share_in_use() < self.share_for_files
            && self.watcher.watch(&file.path(), Interest::Content).is_some();
        let opened = file.open().ok()?;
        let metadata = Metadata::from_file(&opened).ok().filter(Metadata::is_file)?;
        let stamp =
            Some(Stamp::of(&metadata)).filter(|stamp| stamp.is_older_than(Stamp::LOCAL_CLOCK_TICK)).map_or(0, hash_of);
        // A file that is mounted over its name has another directory too.
        let has_other_names = metadata.nlink() > 1 || file.is_mounted(&opened);
        if metadata.len() > LARGEST_FILE || (has_other_names && !has_own_watch) {
            return Some((Knowledge::NameOnly, stamp, Vec::new()));
        }
        let (scanner, mut is_odd) =
            (Scanner { matcher: &self.matcher, encoding: None, control: self.session.control }, false);
        let summary = scanner.for_each_block(&opened, BinaryFiles::Skip, |block| {
            let text = block.as_ref();
            is_odd |= text::has_only_cr_endings(text)
                || ODD_LETTERS.iter().any(|letter| memchr::memmem::find(text, letter.as_bytes()).is_some());
            self.maker.add(text);
            Ok(ControlFlow::Continue(()))
        });
        Some(match (self.maker.finish(), summary.ok()?) {
            (_, summary) if summary.is_binary => (Knowledge::Binary, stamp, Vec::new()),
            // A search may have something to say about such a file, even without a match.
            (_, summary) if summary.needs_encoding || is_odd => (Knowledge::NameOnly, stamp, Vec::new()),
            (filter, _) => (Knowledge::Text, stamp, filter),
        })
    }
}
