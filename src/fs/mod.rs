//! Reads, walks and changes files. Every entry point takes a permit or asks for one, and opens nothing else.
//! Recovery after a crash is the exception: it reverses the steps of a plan that a dead process had a permit for.

mod command_record;
mod commit;
mod copy;
mod history;
mod question;
mod read;
mod record;
mod recover;
mod remove;
mod reverse;
mod temporary;
mod transaction;
mod undo;
mod walk;
mod write;

use std::io;

pub use command_record::{CommandRecord, Recorded};
pub use commit::{Applied, commit};
pub use history::{History, PastChange};
pub use read::{open, read_all};
pub use record::MOST_DIFF_BYTES;
pub use recover::recover;
pub use undo::{UndoOptions, Undone, check_in_turn, undo};
pub use walk::{Omissions, Shortlist, Visit, Walk, Walked};
pub use write::{Staged, Writer};

use crate::authz::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum FsError {
    /// Nothing has changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Some of the change was made. The message says which part.
    #[error("{0}")]
    Partial(String),
}

/// Turns an I/O error into a refusal that names the target and what to do.
pub fn failing(verb: &'static str, shown: &str) -> impl Fn(io::Error) -> Refusal + use<> {
    let shown = shown.to_owned();
    move |error| Refusal::failed(verb, &shown, &advice(&error))
}

fn advice(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "it does not exist. Check the path with list_directory or search_files",
        io::ErrorKind::AlreadyExists => "something else has taken the name, and nothing is overwritten",
        io::ErrorKind::NotADirectory => "it is not a directory",
        io::ErrorKind::DirectoryNotEmpty => "it is not empty",
        io::ErrorKind::PermissionDenied => {
            "the operating system denies permission. A person can change its mode or owner"
        }
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "the disk is full. Try again when there is space",
        io::ErrorKind::ReadOnlyFilesystem => "the filesystem is read-only",
        _ => return error.to_string(),
    }
    .into()
}

fn changed_meanwhile() -> std::io::Error {
    std::io::Error::other("something else changed it during the call. Try again")
}
