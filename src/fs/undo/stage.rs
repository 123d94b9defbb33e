//! Copies old content out of the journal to temporary names, beside the places where it belongs.
//!
//! All content is checked against its digest and synced here, before the first path changes.

use std::io;
use std::path::Path;

use super::changed_since;
use super::compare::NetChange;
use super::operations::Operations;
use crate::authz::{Expects, Hashes, Refusal, Session};
use crate::fs::temporary::Temporary;
use crate::fs::{Staged, Writer, failing};
use crate::journal::{ContentReader, Digest, State};
use crate::policy::DEPTH_LIMIT;
use crate::sandbox::{Kind, Place, Stamp, platform};
use crate::text::{MAX_TEXT_BYTES, file_hash};

/// With more entries than this, one sync of the whole filesystem is quicker than one for each file.
const MOST_SYNCED_SINGLY: usize = 64;

pub(super) struct Stager<'s> {
    session: &'s Session<'s>,
    change: &'s NetChange<'s>,
    operations: &'s Operations<'s>,
    content: ContentReader,
    syncs_singly: bool,
}

impl<'s> Stager<'s> {
    pub fn new(
        session: &'s Session<'s>,
        change: &'s NetChange<'s>,
        operations: &'s Operations<'s>,
    ) -> Result<Self, Refusal> {
        let content =
            session.authorizer.journal.content_of(change.id).map_err(|it| super::cannot_undo(change.id, &it))?;
        let entries: usize = operations.restored_entries.values().map(Vec::len).sum();
        let syncs_singly = entries <= MOST_SYNCED_SINGLY || !platform::CAN_SYNC_FILESYSTEM;
        Ok(Self { session, change, operations, content, syncs_singly })
    }

    /// The old bytes of a file that is still there. It keeps the attributes that it has now.
    pub fn file(&self, path: &Path) -> Result<Staged, Refusal> {
        let changed = || changed_since(self.session, self.change.id, path);
        let Some((State::File(old), State::File(new))) = self.change.entries.get(path).map(|it| (it.before, it.after))
        else {
            return Err(changed());
        };
        self.session.control.advance(1).map_err(|stopped| super::cannot_undo(self.change.id, &stopped))?;
        let mut writer = Writer::take(self.session, self.session.target_at(path.to_owned()), Expects::FileToEdit)?;
        let failed = failing("restore", writer.shown());
        // Compared again now that the writer has the file. From here on the commit point notices any change.
        let current = writer.content(MAX_TEXT_BYTES)?;
        let digest = match &current {
            Some(bytes) => Digest::of(bytes),
            None => writer.file.open_old().and_then(Digest::of_reader).map_err(&failed)?.1,
        };
        if digest != new.digest || writer.file.path() != path {
            return Err(changed());
        }
        let mut staged = writer.stage_stream(|out| self.content.copy_old(old, out).map_err(&failed))?;
        if self.session.is_audited() {
            let hash_before = current.map(|bytes| file_hash(&bytes).to_string());
            staged.hashes =
                Some(Hashes { hash_before, hash_after: file_hash(&staged.new_bytes().map_err(&failed)?).to_string() });
        }
        staged.release();
        Ok(staged)
    }

    /// A file, a link or a whole tree that is gone, with the attributes that it had.
    pub fn tree(&self, path: &Path) -> Result<(Temporary, Kind), Refusal> {
        let kind = self.change.entries.get(path).and_then(|entry| entry.before.kind()).unwrap_or(Kind::File);
        let permitted = self.session.prepare_restore(self.session.target_at(path.to_owned()), kind)?;
        let staged = Temporary::new(self.session, permitted.temporary());
        let fill = || {
            self.fill(path, &staged.place, 0)?;
            let directory = (kind == Kind::Directory && !self.syncs_singly).then(|| staged.place.open_directory());
            directory.transpose()?.flatten().map_or(Ok(()), |directory| platform::sync_filesystem(&directory))
        };
        fill().map_err(failing("restore", &permitted.shown()))?;
        Ok((staged, kind))
    }

    fn fill(&self, path: &Path, place: &Place, depth: usize) -> io::Result<()> {
        self.session.control.advance(1).map_err(io::Error::other)?;
        let (file, attributes) = match self.change.entries.get(path).map(|entry| entry.before) {
            None | Some(State::Absent) => return Ok(()),
            Some(State::Link(target)) => return place.create_link(target),
            Some(State::File(old)) => {
                let file = place.create_private_file()?;
                self.content.copy_old(old, &file)?;
                (Some(file), &old.attributes)
            }
            Some(State::Directory(_)) if depth > DEPTH_LIMIT => return Err(io::Error::other("it nests too deeply")),
            Some(State::Directory(attributes)) => {
                let made = place.create_directory()?;
                // Closed to other users while it is filled, since it may have been closed to them before.
                place.open_directory()?.iter().for_each(|directory| drop(platform::set_mode(directory, 0o700)));
                for entry in self.operations.restored_entries.get(path).into_iter().flatten() {
                    let name = entry.file_name().ok_or(io::ErrorKind::InvalidInput)?;
                    self.fill(entry, &made.place(name), depth + 1)?;
                }
                (place.open_directory()?, attributes)
            }
        };
        let Some(file) = file else { return Ok(()) };
        attributes.modified.map_or(Ok(()), |time| file.set_modified(time))?;
        platform::set_attributes(&file, attributes)?;
        self.session.authorizer.store().note_own_write(Stamp::of_file(&file)?);
        if self.syncs_singly || depth == 0 { platform::sync(&file) } else { Ok(()) }
    }
}
