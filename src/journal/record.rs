//! What the file of one change holds. These types are format 1: a field may be added with a default, and any other
//! change to them needs a new format.
//!
//! The file is a [`Header`] and then [`Line`]s. It is written piece by piece, and cut back only before it is finished.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored_path::{byte_pairs, link_target};
use super::{Digest, StoredPath};
use crate::sandbox::{Attributes, Kind};

/// Counts up from 1, across all the projects of a user.
pub type ChangeId = u64;

/// Who made a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub tool: String,
    pub agent: String,
    /// The name that the MCP client gave itself.
    pub client: Option<String>,
    pub user: String,
    /// The same for all calls of one process.
    pub run: String,
    /// A person was asked, and approved the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub(super) format: u32,
    pub time: Timestamp,
    #[serde(flatten)]
    pub caller: Caller,
    /// What was served. A reader skips the changes of other projects by this.
    pub roots: Vec<StoredPath>,
    pub undo_of: Option<UndoOf>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct UndoOf {
    pub id: ChangeId,
    /// False if only some of that change's paths were undone.
    pub is_whole: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    /// This many raw bytes follow the line.
    Content(u64),
    Item(Box<Item>),
    /// A command under `exec` is about to change this path for the first time. The items follow when it ends.
    Touched(Box<Touched>),
    /// The change was made, but cannot be undone. It has no items, only the paths that its call named.
    NotKept {
        reason: String,
        paths: Vec<StoredPath>,
    },
    /// The last line of a change that was made.
    Finished,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    /// A tree has one of these for each entry. If a path has several, each starts where the one before it ended.
    Entry {
        path: StoredPath,
        before: State,
        after: State,
        /// The rules hid it. It is a cache that came or went with its folder.
        was_hidden: bool,
    },
    /// A directory has no items for what is in it. `state` is `None` for a file that was too large to read, or could
    /// not be read.
    Move { from: StoredPath, to: StoredPath, state: Option<State> },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Touched {
    pub path: StoredPath,
    pub before: State,
}

/// What is at a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Absent,
    File(FileState),
    Directory(#[serde(with = "StoredAttributes")] Attributes),
    Link(#[serde(with = "link_target")] PathBuf),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileState {
    pub size: u64,
    pub digest: Digest,
    #[serde(with = "StoredAttributes")]
    pub attributes: Attributes,
    /// Old content is always kept. New content is kept only to show a diff, and only if that takes little room.
    pub content: Option<KeptContent>,
}

/// Where in the change's file some content is. New content leaves out the start and the end that it shares with the
/// old content of its item.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KeptContent {
    pub(super) offset: u64,
    pub(super) shared_start: u64,
    pub(super) shared_end: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Attributes")]
struct StoredAttributes {
    mode: u32,
    owner: Option<(u32, u32)>,
    modified: Option<SystemTime>,
    #[serde(with = "byte_pairs")]
    extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Header {
    pub fn new(caller: Caller, roots: Vec<StoredPath>, undo_of: Option<UndoOf>) -> Self {
        Self { format: super::FORMAT, time: Timestamp::now(), caller, roots, undo_of }
    }
}

impl Item {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let (first, second) = match self {
            Self::Entry { path, .. } => (path, None),
            Self::Move { from, to, .. } => (from, Some(to)),
        };
        std::iter::once(first).chain(second).map(|path| &**path)
    }
}

impl State {
    /// `None` if nothing is there.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Absent => None,
            Self::File(_) => Some(Kind::File),
            Self::Directory(_) => Some(Kind::Directory),
            Self::Link(_) => Some(Kind::Link),
        }
    }

    /// Whether both are of one kind, with the same bytes or the same target. Attributes do not count.
    pub fn has_content_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) => (one.size, one.digest) == (other.size, other.digest),
            (Self::Link(one), Self::Link(other)) => one.as_os_str() == other.as_os_str(),
            _ => self.kind() == other.kind(),
        }
    }
}
