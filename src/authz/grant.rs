//! The proof that Cedar allowed one action on one resolved target. Executors take no other path.

use std::ffi::{OsStr, OsString};
use std::io;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use super::resource::Resource;
use crate::sandbox::{Dir, Kind, Metadata};

/// What a grant allows.
pub mod may {
    #[derive(Debug)]
    pub enum Read {}
    #[derive(Debug)]
    pub enum List {}
    /// Create, or edit what is there: whichever the target needed.
    #[derive(Debug)]
    pub enum Write {}
    /// Delete, or move away.
    #[derive(Debug)]
    pub enum Remove {}
}

/// Where a target is, by handle.
#[derive(Clone, Copy, Debug)]
pub struct Location<'a> {
    /// The deepest directory on the way that exists.
    pub dir: &'a Arc<Dir>,
    /// The directories between that one and the target.
    pub missing: &'a [OsString],
    pub name: &'a OsStr,
}

/// What resolving a call's own path found. The entries of a walk need none of it.
#[derive(Clone, Debug)]
pub(super) struct Named {
    pub shown: String,
    pub dir: Arc<Dir>,
    pub missing: Vec<OsString>,
    pub name: OsString,
    pub metadata: Option<Metadata>,
    /// The path as it was spelled through links.
    pub spellings: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Grant<A> {
    pub(super) resource: Resource,
    pub(super) named: Option<Box<Named>>,
    allows: PhantomData<fn() -> A>,
}

impl<A> Grant<A> {
    pub(super) fn new(resource: Resource, named: Option<Box<Named>>) -> Self {
        Self { resource, named, allows: PhantomData }
    }

    pub fn name(&self) -> &OsStr {
        &self.resource.name
    }

    /// For a target that does not exist, the kind that the call expected.
    pub fn kind(&self) -> Kind {
        self.resource.kind
    }

    /// Absolute and free of links.
    pub fn path(&self) -> PathBuf {
        self.resource.path()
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

    pub fn location(&self) -> io::Result<Location<'_>> {
        match (&self.named, &self.resource.parent.handle) {
            (Some(named), _) => Ok(Location { dir: &named.dir, missing: &named.missing, name: &named.name }),
            (None, Some(dir)) => Ok(Location { dir, missing: &[], name: &self.resource.name }),
            (None, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// The location of a target that was there when it was judged.
    pub fn existing(&self) -> io::Result<Location<'_>> {
        if self.exists() { self.location() } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Of a link itself, not of its target.
    pub fn metadata(&self) -> io::Result<Metadata> {
        match self.named.as_ref().and_then(|named| named.metadata.clone()) {
            Some(metadata) => Ok(metadata),
            None => self.existing().and_then(|at| at.dir.metadata(at.name)),
        }
    }
}
