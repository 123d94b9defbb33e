//! Reverses one step of a change that did not finish. It never overwrites what another program has done since.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::time::SystemTime;

use crate::journal::{Digest, Step};
use crate::sandbox::{Kind, Place, platform};

/// The step must have happened. False if it stays, because someone has worked on its result.
pub(super) fn reverse(step: &Step<Place>) -> io::Result<bool> {
    match step {
        Step::MakeDirectory { path } => match path.remove(Kind::Directory) {
            // A directory that someone else has filled is theirs now.
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty) => {
                Ok(true)
            }
            removed => removed.map(|()| true),
        },
        Step::RemoveDirectory { path, mode } => {
            if path.metadata_if_present()?.is_none() {
                path.create_directory()?;
                path.open_directory()?.map_or(Ok(()), |directory| platform::set_mode(&directory, *mode))?;
            }
            Ok(true)
        }
        Step::Rename { from, to, time, .. } => rename_back(from, to, *time),
        Step::Replace { path, old, new_size, new_digest, .. } => put_back(path, old, (*new_size, *new_digest)),
        Step::Overwrite { path, old, new } => write_back(path, old, new),
    }
}

fn rename_back(from: &Place, to: &Place, renamed_at: SystemTime) -> io::Result<bool> {
    if from.metadata_if_present()?.is_some() {
        return Ok(false);
    }
    let kind = to.metadata()?.file_type().into();
    to.rename_new(kind, from)?;
    // What goes back to a temporary name is about to be removed.
    if from.is_temporary() && is_modified_after(from, renamed_at).unwrap_or(true) {
        return from.rename_new(kind, to).map(|()| false);
    }
    Ok(true)
}

fn is_modified_after(temporary: &Place, time: SystemTime) -> io::Result<bool> {
    let found = temporary.metadata()?;
    if found.modified()?.into_std() > time {
        return Ok(true);
    }
    for (entry, _) in if found.is_dir() { temporary.temporary_entries()? } else { Vec::new() } {
        if is_modified_after(&entry, time)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Gives the old file its name again. What another program has appended to the new one goes along.
fn put_back(path: &Place, old: &Place, new: (u64, Digest)) -> io::Result<bool> {
    if !path.metadata_if_present()?.is_some_and(|found| found.is_file()) {
        return Ok(false);
    }
    let current = path.open()?;
    if Digest::of_reader((&current).take(new.0))? != new {
        return Ok(false);
    }
    match old.exchange(path) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => old.rename_over(path)?,
        exchanged => exchanged?,
    }
    carry_appended(&current, new.0, path).map(|()| true)
}

/// Appends to `to` what the file `from` has beyond its first `size` bytes.
pub(super) fn carry_appended(mut from: &File, size: u64, to: &Place) -> io::Result<()> {
    if from.metadata()?.len() <= size {
        return Ok(());
    }
    let mut appended = Vec::new();
    from.seek(io::SeekFrom::Start(size))?;
    from.read_to_end(&mut appended)?;
    // One write, so that it does not mix with the lines that are still being appended.
    to.open_to_append()?.write_all(&appended)
}

/// The write may have stopped anywhere, so the file counts as untouched since if each byte is the old or the new one.
fn write_back(path: &Place, old: &Place, new: &Place) -> io::Result<bool> {
    let read = |place: &Place| {
        let mut bytes = Vec::new();
        place.open()?.read_to_end(&mut bytes).map(|_| bytes)
    };
    let (current, old, new) = (read(path)?, read(old)?, read(new)?);
    let is_ours = |(at, byte)| old.get(at) == Some(byte) || new.get(at) == Some(byte);
    if current.len() < old.len().min(new.len()) || !current.iter().enumerate().all(is_ours) {
        return Ok(false);
    }
    if current != old {
        write_in_place(path, &old)?;
    }
    Ok(true)
}

/// What lengthens the file goes first, so that a full disk spoils nothing.
pub(super) fn write_in_place(path: &Place, bytes: &[u8]) -> io::Result<()> {
    let mut file = path.open_to_overwrite()?;
    let old_size = file.seek(io::SeekFrom::End(0))?;
    let (start, growth) = bytes.split_at(bytes.len().min(old_size as usize));
    file.write_all(growth).inspect_err(|_| drop(file.set_len(old_size)))?;
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(bytes.len() as u64)?;
    platform::sync(&file)
}
