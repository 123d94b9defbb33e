//! What a call wants to do, as a value. Making one touches nothing and allows nothing.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use super::{Refusal, Session};
use crate::policy::Entry;
use crate::printable;
use crate::sandbox::{Kind, Place};
use crate::text::Text;

/// A path as a call spells it. It is resolved when the plan is judged.
#[derive(Clone, Debug)]
pub struct Target {
    /// For messages: safe to print.
    pub shown: String,
    /// Absolute.
    pub path: PathBuf,
    pub(super) ends_in_separator: bool,
    /// Spares the resolving, for a question about an entry of an inventory.
    pub(super) entry: Option<Box<Entry>>,
}

/// What a write expects to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expects {
    Nothing,
    File,
    Either,
    /// A file whose content the call shows or matches, which needs `read` too.
    FileToEdit,
}

/// What a delete expects to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    File,
    EmptyDirectory,
    Tree,
    Anything,
}

/// The new content of a file. It matters for the rules and the `@` imports in it.
pub trait Content: Sync {
    /// Up to `most` bytes from its start.
    fn start(&self, most: usize) -> io::Result<Cow<'_, [u8]>>;
}

impl Content for Text {
    fn start(&self, most: usize) -> io::Result<Cow<'_, [u8]>> {
        Ok(Cow::Borrowed(self.bytes().get(..most).unwrap_or(self.bytes())))
    }
}

/// Whatever makes a path also makes the directories above it that are missing, and each of those is judged too.
pub enum Operation<'a> {
    Read,
    List,
    /// The same, but of a link itself.
    Describe,
    /// Only a question: it permits nothing.
    ChangeRules,
    /// Without content, it permits reading the old file and making the new one ready, but no change.
    Write {
        expects: Expects,
        content: Option<&'a dyn Content>,
    },
    /// A write by a client's own tool, whose content cannot be known. It permits nothing.
    WriteUnseen,
    CreateDirectory,
    Delete(Deletion),
    /// Without a destination, it asks whether the target may leave its place at all.
    Move(Option<Target>),
    Copy(Target),
    /// Brings back a file, a link or a whole tree, which is `staged` under a temporary name. Without that, it permits
    /// staging it, but no change.
    Restore {
        kind: Kind,
        staged: Option<&'a Place>,
    },
    /// Removes a directory that a move made, once an earlier operation of the plan has moved the entry out again.
    RemoveParentOfMove,
    /// This and the rest are system calls of a command. None follows a link in the last name.
    CreateLink(&'a Path),
    /// A FIFO or a socket.
    CreateSpecial,
    /// Changes the content or the attributes in place.
    Modify,
    /// Removes one name. The system itself refuses a directory that holds anything.
    Unlink,
    /// Unlike a move, it replaces what is at the destination. In an exchange, that moves too, by an operation of its own.
    Rename {
        to: Target,
        is_exchange: bool,
    },
    HardLink(Target),
}

pub struct Plan<'a> {
    pub(super) operations: Vec<(Target, Operation<'a>)>,
    /// False for a dry run, a question and a read. Their permits hold no change.
    pub(super) is_to_apply: bool,
    /// The same write is judged again with its content, so the search for links to it can wait.
    pub(super) is_first_look: bool,
    /// Another program does the work, and will itself learn what is missing or in the way.
    pub(super) skips_existence_checks: bool,
}

impl<'a> Plan<'a> {
    pub fn to_apply(operations: impl IntoIterator<Item = (Target, Operation<'a>)>) -> Self {
        Self {
            operations: operations.into_iter().collect(),
            is_to_apply: true,
            is_first_look: false,
            skips_existence_checks: false,
        }
    }

    pub fn to_judge(operations: impl IntoIterator<Item = (Target, Operation<'a>)>) -> Self {
        Self { is_to_apply: false, ..Self::to_apply(operations) }
    }
}

impl Session<'_> {
    /// A path argument of a call.
    pub fn target(&self, argument: &str) -> Result<Target, Refusal> {
        let (shown, ends_in_separator) = (printable::excerpt(argument), argument.ends_with(std::path::is_separator));
        match self.authorizer.roots().absolute(argument) {
            Ok(path) => Ok(Target { shown, path, ends_in_separator, entry: None }),
            Err(obstacle) => Err(Refusal::failed("use", if shown.is_empty() { "\"\"" } else { &shown }, &obstacle)),
        }
    }

    /// An absolute path, such as one that a walk found.
    pub fn target_at(&self, path: PathBuf) -> Target {
        Target { shown: self.authorizer.roots().shown(&path), path, ends_in_separator: false, entry: None }
    }
}
