//! Puts a staged file in its place, without losing what another program writes to the old one meanwhile.
//!
//! Other programs do not take Palisade's locks, so a check before the rename always leaves a gap. Where the system can
//! exchange two names, the old file is therefore checked afterwards too, and put back if it has changed.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::{NewContent, Original, Staged, digest_of};
use crate::authz::{Destination, Refusal, Session};
use crate::fs::reverse::{carry_appended, write_in_place};
use crate::fs::transaction::Transaction;
use crate::fs::{changed_meanwhile, failing, read_all};
use crate::journal::Step;
use crate::sandbox::{Place, Stamp, platform};

impl Original {
    fn expect_stamp(&self, place: &Place) -> io::Result<()> {
        let now = Stamp::of(&place.metadata()?);
        let is_same = match self.has_other_names && self.digest.is_some() {
            true => now.of_content() == self.stamp.of_content(),
            false => now == self.stamp,
        };
        if is_same { Ok(()) } else { Err(changed_meanwhile()) }
    }

    /// Compares the bytes, where the stamp alone is not proof.
    fn expect_bytes(&self, place: &Place) -> io::Result<()> {
        let Some(digest) = self.digest else { return Ok(()) };
        let bytes = read_all(&place.open()?, self.stamp.size, self.stamp.size as usize)?;
        if bytes.as_deref().map(digest_of) == Some(digest) { Ok(()) } else { Err(changed_meanwhile()) }
    }

    fn expect_unchanged(&self, place: &Place) -> io::Result<()> {
        self.expect_bytes(place).and_then(|()| self.expect_stamp(place))
    }
}

impl Staged {
    /// Refuses if the file is plainly no longer the one that the call took.
    pub(in crate::fs) fn verify_stamp(&self, to: &Destination) -> Result<(), Refusal> {
        let verified = self.original.as_ref().map_or(Ok(()), |original| original.expect_stamp(to.place()?));
        verified.map_err(failing("write", &self.target.shown))
    }

    pub(in crate::fs) fn put_in_place(
        &self,
        session: &Session<'_>,
        transaction: &mut Transaction<'_>,
        to: &Destination,
    ) -> Result<(), Refusal> {
        if let NewContent::Beside(_, stamp) = &self.content {
            session.authorizer.store().note_own_write(*stamp);
        }
        let mut put = || match (&self.content, &self.original) {
            (NewContent::InMemory(bytes), original) => {
                let place = to.place()?;
                original.iter().try_for_each(|original| original.expect_unchanged(place))?;
                let written = write_in_place(place, bytes);
                if written.is_ok() || original.iter().any(|original| original.expect_unchanged(place).is_err()) {
                    transaction.note_irreversible(place.path());
                }
                written
            }
            (NewContent::Beside(new, _), None) => {
                let place = transaction.make_parents(to)?;
                transaction.rename(&new.place, &place)
            }
            (NewContent::Beside(new, _), Some(original)) if !self.can_replace => {
                self.overwrite(transaction, original, to.place()?, &new.place)
            }
            (NewContent::Beside(new, stamp), Some(original)) => {
                match self.replace(transaction, original, to.place()?, (&new.place, *stamp)) {
                    // A mount point cannot be renamed over.
                    Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                        self.overwrite(transaction, original, to.place()?, &new.place)
                    }
                    replaced => replaced,
                }
            }
        };
        put().map_err(failing("write", &self.target.shown))
    }

    fn replace(
        &self,
        transaction: &mut Transaction<'_>,
        original: &Original,
        place: &Place,
        (new, stamp): (&Place, Stamp),
    ) -> io::Result<()> {
        let step = |old: &Place| Step::Replace {
            path: place.clone(),
            old: old.clone(),
            old_inode: original.stamp.inode(),
            new_inode: stamp.inode(),
            new_size: stamp.size,
            new_digest: self.digest,
        };
        match transaction.take(step(new), || original.expect_stamp(place).and_then(|()| new.exchange(place))) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                let old = copy_aside(transaction, place)?;
                original.lock.lock().take_if(|_| platform::HANDLES_BLOCK_RENAMES);
                transaction.take(step(&old), || {
                    platform::retry_while_in_use(|| {
                        original.expect_unchanged(place).and_then(|()| new.rename_over(place))
                    })
                })
            }
            exchanged => exchanged.map(|()| self.has_displaced.store(true, Relaxed)),
        }
    }

    /// Writes into the file itself, which keeps its owner and all else. A copy of the old bytes makes that reversible.
    fn overwrite(
        &self,
        transaction: &mut Transaction<'_>,
        original: &Original,
        place: &Place,
        new: &Place,
    ) -> io::Result<()> {
        let (bytes, old) = (self.new_bytes()?, copy_aside(transaction, place)?);
        // The step counts as taken before the write, which may fail half way.
        let step = Step::Overwrite { path: place.clone(), old, new: new.clone() };
        transaction.take(step, || original.expect_unchanged(place))?;
        write_in_place(place, &bytes)
    }

    /// Refuses if what the exchange displaced is not the file that the call took.
    pub(in crate::fs) fn verify_displaced(&self) -> Result<(), Refusal> {
        let Some((original, old)) = self.displaced() else { return Ok(()) };
        let verify = || {
            // A rename moves the change time, so that no longer counts.
            let has_stamp = Stamp::of(&old.metadata()?).of_size_and_time() == original.stamp.of_size_and_time();
            if has_stamp { original.expect_bytes(old) } else { Err(changed_meanwhile()) }
        };
        verify().map_err(failing("write", &self.target.shown))
    }

    /// Removes the old file once the change stands. A program that had it open may have appended to it even since the
    /// check, and those bytes go to the new file.
    pub(in crate::fs) fn discard_displaced(&self, to: &Destination) {
        let (Some((original, old)), NewContent::Beside(temporary, _)) = (self.displaced(), &self.content) else {
            return;
        };
        let opened = old.open();
        let _ = temporary.remove();
        let _ = opened.and_then(|old| carry_appended(&old, original.stamp.size, to.place()?));
    }

    fn displaced(&self) -> Option<(&Original, &Place)> {
        match (&self.original, &self.content) {
            (Some(original), NewContent::Beside(old, _)) if self.has_displaced.load(Relaxed) => {
                Some((original, &old.place))
            }
            _ => None,
        }
    }
}

fn copy_aside(transaction: &mut Transaction<'_>, place: &Place) -> io::Result<Place> {
    let aside = transaction.temporary(place.temporary_sibling());
    let (mut from, mut to) = (place.open()?, aside.create_private_file()?);
    io::copy(&mut from, &mut to)?;
    platform::set_attributes(&to, &platform::read_attributes(&from)?)?;
    Ok(aside)
}
