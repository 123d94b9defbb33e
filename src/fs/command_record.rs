//! Records all that a command does under `exec` as one change: each path's state before the command first changes it,
//! and its state at the end. A rename counts as a removal and a new entry.
//!
//! Where someone else has changed a path after the command did, its last state is recorded as one that no file has.
//! An undo then refuses, as it does for any later work.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::record::{MOST_PATH_BYTES, keep_file, state_of};
use super::{MOST_DIFF_BYTES, read_all};
use crate::authz::{Allowed, Session};
use crate::journal::{
    ChangeId, ContentReader, Digest, FileState, Interrupted, Item, Journal, NotKept, Recorder, State, StoredPath,
    Touched,
};
use crate::sandbox::{Attributes, Kind, Metadata, Place, Stamp, platform};

/// How often the record shows that the command is still changing files.
const ALIVE_EVERY: Duration = Duration::from_secs(1);
/// New content is kept only for diffs, so the end of a run is not held up by more than this.
const DIFF_BYTES_PER_RUN: u64 = 16 << 20;

pub struct CommandRecord<'j> {
    journal: &'j Journal,
    /// From the first change on.
    recorder: Option<Recorder<'j>>,
    /// By the digest of each path, which takes less memory than the path.
    last_states: HashMap<Digest, LastState>,
    path_bytes: usize,
    last_alive: Instant,
    /// Set once nothing more is recorded.
    outcome: Option<Recorded>,
}

/// What became of a command's changes.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub id: Option<ChangeId>,
    /// Why the rest of them cannot be undone.
    pub not_kept: Option<NotKept>,
}

/// How the command last left a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LastState {
    BeingChanged,
    Absent,
    Directory,
    Other(Stamp),
    /// Someone else changed it between two changes of the command.
    Shared,
}

impl LastState {
    fn of(metadata: Option<&Metadata>) -> Self {
        match metadata {
            None => Self::Absent,
            Some(found) if found.is_dir() => Self::Directory,
            Some(found) => Self::Other(Stamp::of(found).of_size_and_time()),
        }
    }
}

fn key(path: &Path) -> Digest {
    Digest::of(path.as_os_str().as_encoded_bytes())
}

impl<'j> CommandRecord<'j> {
    pub fn new(journal: &'j Journal) -> Self {
        let (last_states, last_alive) = (HashMap::default(), Instant::now());
        Self { journal, recorder: None, last_states, path_bytes: 0, last_alive, outcome: None }
    }

    /// Called before each change. `is_being_written` says that the command has the file open, and has written to it.
    pub fn before(&mut self, session: &Session<'_>, entry: &Allowed, is_being_written: bool) {
        if let Some(last) = self.last_states.get_mut(&key(&entry.path)) {
            let is_own =
                is_being_written || [LastState::BeingChanged, LastState::of(entry.metadata.as_ref())].contains(last);
            *last = if is_own && *last != LastState::Shared { LastState::BeingChanged } else { LastState::Shared };
        } else if !entry.is_ignored_or_on_request
            && self.outcome.is_none()
            && let Err(reason) = self.keep_first_state(session, entry)
        {
            self.give_up(session, entry, reason);
        }
    }

    /// Called after each change, whether or not it succeeded.
    pub fn after(&mut self, path: &Path, now: Option<&Metadata>) {
        if let Some(last) = self.last_states.get_mut(&key(path)).filter(|last| **last != LastState::Shared) {
            *last = LastState::of(now);
            self.note_alive();
        }
    }

    /// Called when the command is done with a file that once had this path. Unless it has taken that name away itself,
    /// someone else has, and what is there now is theirs.
    pub fn after_losing(&mut self, path: &Path, last: Option<&Metadata>) {
        if self.last_states.get(&key(path)) == Some(&LastState::BeingChanged) {
            self.after(path, last);
        }
    }

    /// Someone else has changed a file that the command is writing.
    pub fn note_shared(&mut self, path: &Path) {
        self.last_states.entry(key(path)).and_modify(|last| *last = LastState::Shared);
    }

    pub fn note_alive(&mut self) {
        if self.last_alive.elapsed() > ALIVE_EVERY {
            self.recorder.iter().for_each(Recorder::note_alive);
            self.last_alive = Instant::now();
        }
    }

    /// Nothing is recorded after this.
    pub fn finish(&mut self, session: &Session<'_>) -> Recorded {
        if let Some(recorder) = self.recorder.take() {
            let last_states = std::mem::take(&mut self.last_states);
            let is_own = |path: &Path, now: Option<&Metadata>| {
                last_states
                    .get(&key(path))
                    .is_some_and(|last| [LastState::BeingChanged, LastState::of(now)].contains(last))
            };
            let roots = session.journal_header(None).roots;
            let finished = Ending { roots: &roots, is_own: &is_own, diffed_bytes: 0 }.finish(self.journal, recorder);
            self.journal.run_log.end();
            self.outcome = Some(Recorded { id: finished.clone().ok().flatten(), not_kept: finished.err() });
        }
        self.outcome.get_or_insert_default().clone()
    }

    fn keep_first_state(&mut self, session: &Session<'_>, entry: &Allowed) -> Result<(), NotKept> {
        self.path_bytes += entry.path.as_os_str().len();
        if self.path_bytes > MOST_PATH_BYTES {
            return Err(NotKept::TooManyPaths);
        }
        let recorder = match &mut self.recorder {
            Some(recorder) => recorder,
            none => {
                let recorder = self.journal.begin(&session.journal_header(None))?;
                self.journal.run_log.begin_command(recorder.id());
                none.insert(recorder)
            }
        };
        let before = match entry.metadata.as_ref().map(|found| Kind::from(found.file_type())) {
            None | Some(Kind::Special) => State::Absent,
            Some(Kind::File) => State::File(keep_file(recorder, &entry.place)?.0),
            Some(kind) => state_of(&entry.place, kind)?,
        };
        recorder.add_touched(Touched { path: StoredPath(entry.path.clone()), before })?;
        self.last_states.insert(key(&entry.path), LastState::BeingChanged);
        recorder.flush()
    }

    /// Ends the record with what it has. A second one marks the rest, so that an undo does not pass over it unnoticed.
    fn give_up(&mut self, session: &Session<'_>, entry: &Allowed, reason: NotKept) {
        let id = self.finish(session).id;
        let _ = self.journal.begin(&session.journal_header(None)).and_then(|mut rest| {
            rest.keep_only_paths(&reason, vec![StoredPath(entry.path.clone())])?;
            rest.finish()
        });
        self.outcome = Some(Recorded { id, not_kept: Some(reason) });
    }
}

/// Finishes the record of a command whose Palisade died. What has changed since then is not the command's.
pub(super) fn finish_interrupted(journal: &Journal, id: ChangeId) -> io::Result<()> {
    let Some(Interrupted { recorder, header, last_alive }) = journal.resume(id)? else { return Ok(()) };
    let is_own = |_: &Path, now: Option<&Metadata>| {
        now.is_none_or(|found| found.is_dir() || platform::changed(found) <= last_alive + 2 * ALIVE_EVERY)
    };
    let ending = Ending { roots: &header.roots, is_own: &is_own, diffed_bytes: DIFF_BYTES_PER_RUN };
    ending.finish(journal, recorder).map(drop).map_err(io::Error::other)
}

/// Compares each touched path with the disk, and writes the items.
struct Ending<'e> {
    roots: &'e [StoredPath],
    /// Whether what is at a path is what the command left there.
    is_own: &'e dyn Fn(&Path, Option<&Metadata>) -> bool,
    diffed_bytes: u64,
}

impl Ending<'_> {
    /// `None` if all is as it was.
    fn finish(mut self, journal: &Journal, mut recorder: Recorder<'_>) -> Result<Option<ChangeId>, NotKept> {
        let mut touched = recorder.end_touching()?;
        touched.sort_by(|a, b| a.path.0.cmp(&b.path.0));
        let content = journal.content_of(recorder.id()).map_err(io::Error::other)?;
        let (mut has_items, mut has_only_copy) = (false, false);
        for Touched { path, before } in touched {
            let root = self.roots.iter().find(|root| path.starts_with(&***root) && path != **root);
            let Some(root) = root else { continue };
            let place = Place::below(root, &path).ok();
            let metadata = place.as_ref().and_then(|place| place.metadata().ok());
            let mut after = match place.as_ref().zip(metadata.as_ref().map(|found| Kind::from(found.file_type()))) {
                None | Some((_, Kind::Special)) => State::Absent,
                Some((place, kind)) => state_of(place, kind).unwrap_or_else(|_| unknown_state()),
            };
            if is_unchanged(&before, &after) {
                continue;
            }
            if !(self.is_own)(&path, metadata.as_ref()) {
                after = unknown_state();
            } else if let (State::File(new), Some(place)) = (&mut after, &place) {
                self.keep_for_diff(&mut recorder, &content, (&before, new), place);
            }
            (has_items, has_only_copy) = (true, has_only_copy || matches!(before, State::File(_)));
            recorder.add(Item::Entry { path, before, after, was_hidden: false })?;
        }
        if has_only_copy {
            recorder.sync()?;
        }
        has_items.then(|| recorder.finish()).transpose()
    }

    fn keep_for_diff(
        &mut self,
        recorder: &mut Recorder<'_>,
        content: &ContentReader,
        (before, new): (&State, &mut FileState),
        place: &Place,
    ) {
        let old = if let State::File(old) = before { Some(old) } else { None };
        let bytes = new.size + old.map_or(0, |old| old.size);
        if self.diffed_bytes + bytes > DIFF_BYTES_PER_RUN {
            return;
        }
        self.diffed_bytes += bytes;
        let mut old_bytes = Vec::new();
        let new_bytes = place.open().and_then(|file| read_all(&file, new.size, MOST_DIFF_BYTES)).ok().flatten();
        if let Some(new_bytes) = new_bytes.filter(|bytes| Digest::of(bytes) == new.digest)
            && old.is_none_or(|old| content.copy_old(old, &mut old_bytes).is_ok())
        {
            new.content = recorder.keep_difference(&old_bytes, &new_bytes).ok().flatten();
        }
    }
}

fn is_unchanged(before: &State, after: &State) -> bool {
    let mode = |state: &State| if let State::File(file) = state { Some(file.attributes.mode) } else { None };
    before.has_content_of(after) && mode(before) == mode(after)
}

/// No file has this size with this digest.
fn unknown_state() -> State {
    State::File(FileState { size: u64::MAX, digest: Digest::of(b""), attributes: Attributes::default(), content: None })
}
