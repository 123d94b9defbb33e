//! The proof that Cedar allowed a plan. It offers the permitted operations, and never a directory's handle.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::path::PathBuf;

use super::authorize::{Judged, ResolvedOperation};
use super::locate::Located;
use super::{Expects, Node, Operation, Plan, Refusal, Session, Target};
use crate::policy::Entry;
use crate::sandbox::{CompactPath, Kind, LockGuard, Metadata, Place};

/// What a [`Permitted`] entry may be used for.
pub mod may {
    #[derive(Debug)]
    pub enum Read {}
    #[derive(Debug)]
    pub enum List {}
    /// Take the old file and make a new one ready beside it. Putting it in place takes a plan with its content.
    #[derive(Debug)]
    pub enum Prepare {}
}

pub struct Permit<'a> {
    /// In the order of the plan. Empty unless it is to be applied.
    pub changes: Vec<Change>,
    /// How many entries that show now would be hidden afterwards.
    pub newly_hidden: usize,
    first: Option<Located>,
    _lock: Option<LockGuard<'a>>,
}

#[derive(Debug)]
pub enum Change {
    Write(Destination),
    CreateDirectory(Destination),
    Delete { shown: String, tree: Node },
    Move { shown: String, tree: Node, to: Destination },
    Copy { shown: String, tree: Node, to: Destination, left_out: usize },
    Restore { staged: Place, kind: Kind, to: Destination },
    RemoveEmptyDirectory(Destination),
}

/// Where a change puts something.
#[derive(Debug)]
pub struct Destination {
    pub shown: String,
    pub exists: bool,
    /// The first place on the way that may not exist.
    first: Place,
    /// The names below that one.
    below: Vec<OsString>,
}

/// One entry on which Cedar allowed one action.
#[derive(Debug)]
pub struct Permitted<A> {
    pub(super) entry: Entry,
    /// `None` for an entry that a walk met.
    pub(super) named: Option<Box<Named>>,
    action: PhantomData<fn() -> A>,
}

#[derive(Clone, Debug)]
pub(super) struct Named {
    shown: String,
    metadata: Option<Metadata>,
    /// In the deepest directory on the way that exists.
    nearest: Option<Place>,
}

impl<'a> Permit<'a> {
    pub(super) fn new(Judged { steps, lock, newly_hidden, .. }: Judged<'a, '_>) -> Self {
        let mut steps = steps.into_iter();
        let first = lock.is_none().then(|| steps.next()).flatten().map(|step| step.target);
        let changes = steps.filter(|_| lock.is_some()).filter_map(Change::of).collect();
        Self { changes, newly_hidden, first, _lock: lock }
    }
}

impl Change {
    fn of(ResolvedOperation { operation, target, destination, tree }: ResolvedOperation<'_>) -> Option<Self> {
        let (shown, to) = (target.shown.clone(), destination.map(Destination::of));
        Some(match (operation, tree, to) {
            (Operation::Write { content: Some(_), .. }, ..) => Self::Write(Destination::of(target)),
            (Operation::CreateDirectory, ..) => Self::CreateDirectory(Destination::of(target)),
            (Operation::Delete(_), Some(tree), _) => Self::Delete { shown, tree: tree.top },
            (Operation::Move(_), Some(tree), Some(to)) => Self::Move { shown, tree: tree.top, to },
            (Operation::Copy(_), Some(tree), Some(to)) => {
                Self::Copy { shown, left_out: tree.left_out.len(), tree: tree.top, to }
            }
            (Operation::Restore { kind, staged: Some(staged) }, ..) => {
                Self::Restore { staged: Place::clone(staged), kind: *kind, to: Destination::of(target) }
            }
            (Operation::RemoveParentOfMove, ..) => Self::RemoveEmptyDirectory(Destination::of(target)),
            _ => return None,
        })
    }
}

impl Destination {
    fn of(Located { shown, exists, missing_parents, end, .. }: Located) -> Self {
        let first = missing_parents.first().unwrap_or(&end).place();
        Self {
            shown,
            exists,
            first,
            below: missing_parents.into_iter().chain([end]).skip(1).map(|it| it.name).collect(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.below.iter().fold(self.first.path(), |path, name| path.join(name))
    }

    /// The directories that are missing above it, outermost first.
    pub fn missing_parents(&self) -> Vec<PathBuf> {
        let mut parents: Vec<PathBuf> =
            self.path().ancestors().skip(1).take(self.below.len()).map(Into::into).collect();
        parents.reverse();
        parents
    }

    /// The place of a destination whose directory exists.
    pub fn place(&self) -> io::Result<&Place> {
        if self.below.is_empty() { Ok(&self.first) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// A hidden name on the same filesystem.
    pub fn temporary(&self) -> Place {
        self.first.temporary_sibling()
    }

    /// The first place on the way that may not exist, and the names below it. All but the last are to be directories.
    pub fn way(&self) -> (&Place, &[OsString]) {
        (&self.first, &self.below)
    }
}

impl Session<'_> {
    pub fn read(&self, target: Target) -> Result<Permitted<may::Read>, Refusal> {
        self.permit_one(target, Operation::Read)
    }

    pub fn list(&self, target: Target) -> Result<Permitted<may::List>, Refusal> {
        self.permit_one(target, Operation::List)
    }

    /// The same, but of a link itself.
    pub fn describe(&self, target: Target) -> Result<Permitted<may::List>, Refusal> {
        self.permit_one(target, Operation::Describe)
    }

    pub fn prepare(&self, target: Target, expects: Expects) -> Result<Permitted<may::Prepare>, Refusal> {
        self.permit_one(target, Operation::Write { expects, content: None })
    }

    pub fn prepare_restore(&self, target: Target, kind: Kind) -> Result<Permitted<may::Prepare>, Refusal> {
        self.permit_one(target, Operation::Restore { kind, staged: None })
    }

    #[expect(clippy::expect_used, reason = "the plan has one operation")]
    fn permit_one<A>(&self, target: Target, operation: Operation<'_>) -> Result<Permitted<A>, Refusal> {
        let permit = self.authorize(&Plan { is_first_look: true, ..Plan::to_judge([(target, operation)]) })?;
        Ok(Permitted::of(permit.first.expect("its step")))
    }
}

impl<A> Permitted<A> {
    pub(super) fn of(Located { shown, missing_parents, end, found, .. }: Located) -> Self {
        let (metadata, nearest) =
            (found.ok().and_then(|found| found.metadata), missing_parents.first().map(Entry::place));
        Self::new(end, Some(Box::new(Named { shown, metadata, nearest })))
    }

    pub(super) fn new(entry: Entry, named: Option<Box<Named>>) -> Self {
        Self { entry, named, action: PhantomData }
    }

    pub fn name(&self) -> &OsStr {
        &self.entry.name
    }

    /// For a path that does not exist, the kind that the call expected.
    pub fn kind(&self) -> Kind {
        self.entry.kind
    }

    /// Absolute and free of links.
    pub fn path(&self) -> PathBuf {
        self.entry.path()
    }

    /// The same path, for keeping many.
    pub fn compact_path(&self) -> CompactPath {
        CompactPath::new(self.entry.place())
    }

    /// The path for messages: as the call gave it, and safe to print.
    pub fn shown(&self) -> String {
        self.named
            .as_ref()
            .map_or_else(|| crate::printable::name(&self.path()).into_owned(), |named| named.shown.clone())
    }

    pub fn exists(&self) -> bool {
        self.named.as_ref().is_none_or(|named| named.metadata.is_some())
    }

    /// Whether the `opened` file is mounted over its name.
    pub fn is_mounted(&self, opened: &File) -> bool {
        self.entry.place().is_mounted(opened)
    }

    /// Of a link itself, not of its target.
    pub fn metadata(&self) -> io::Result<Metadata> {
        match &self.named {
            Some(named) => named.metadata.clone().ok_or_else(|| io::ErrorKind::NotFound.into()),
            None => self.entry.place().metadata(),
        }
    }
}

impl Permitted<may::Read> {
    /// Whatever has taken the file's place since it was judged is not followed, and does not block.
    pub fn open(&self) -> io::Result<File> {
        match self.exists().then_some(self.kind()) {
            Some(Kind::File) => self.entry.place().open(),
            Some(Kind::Directory) => Err(io::Error::other("it is a directory. Use list_directory")),
            Some(_) => Err(io::Error::other("it is not a regular file. FIFOs, sockets and devices are never opened")),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

impl Permitted<may::Prepare> {
    pub fn open_old(&self) -> io::Result<File> {
        self.entry.place().open_to_lock()
    }

    pub fn metadata_now(&self) -> io::Result<Metadata> {
        self.entry.place().metadata()
    }

    pub fn is_writable(&self, metadata: &Metadata) -> bool {
        self.entry.place().is_writable(metadata)
    }

    /// A hidden name on the same filesystem.
    pub fn temporary(&self) -> Place {
        let nearest = self.named.as_ref().and_then(|named| named.nearest.as_ref());
        nearest.map_or_else(|| self.entry.place().temporary_sibling(), Place::temporary_sibling)
    }
}
