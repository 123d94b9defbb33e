//! The served directories, and how an argument becomes an absolute path. Containment is by component.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::names::{fold, fold_path};
use super::{
    Kind, Obstacle, canonicalize, expand_home, file_id_at, is_on_other_share, normalize, platform, real_path,
    with_slashes,
};
use crate::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ByFlags,
    ReadOnly,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot serve {}: {source}", printable::name(path))]
pub struct RootError {
    path: PathBuf,
    source: io::Error,
}

/// A served directory or single file.
#[derive(Debug)]
pub struct Root {
    /// Absolute and free of links.
    pub path: PathBuf,
    pub kind: Kind,
    pub access: Access,
}

impl Root {
    pub fn new(given: &Path, access: Access) -> Result<Self, RootError> {
        let path = canonicalize(&expand_home(given)).map_err(|source| RootError { path: given.into(), source })?;
        let kind = if path.is_dir() { Kind::Directory } else { Kind::File };
        Ok(Self { path, kind, access })
    }

    /// A read-only directory that does not exist yet.
    pub fn missing(given: &Path) -> io::Result<Self> {
        let path = real_path(&std::path::absolute(expand_home(given))?);
        Ok(Self { path, kind: Kind::Directory, access: Access::ReadOnly })
    }

    /// The directory that paths in this root are relative to.
    pub fn dir(&self) -> &Path {
        if self.kind == Kind::Directory { &self.path } else { self.path.parent().unwrap_or(&self.path) }
    }

    pub fn contains(&self, path: &Path) -> bool {
        if self.kind == Kind::Directory { path.starts_with(&self.path) } else { path == self.path }
    }

    /// The top of the filesystem or the home directory: too much to serve unless the user asks for it by name.
    pub fn is_everything(&self) -> bool {
        let home = std::env::home_dir().and_then(|home| canonicalize(&home).ok());
        self.path.parent().is_none() || home.as_ref() == Some(&self.path)
    }
}

/// A root's place among the arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RootId(usize);

impl RootId {
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Debug)]
pub struct Roots(Vec<Root>);

impl std::ops::Deref for Roots {
    type Target = [Root];

    fn deref(&self) -> &[Root] {
        &self.0
    }
}

impl Roots {
    pub fn new(roots: Vec<Root>) -> Self {
        Self(roots)
    }

    pub fn ids(&self) -> impl Iterator<Item = RootId> + use<> {
        (0..self.0.len()).map(RootId)
    }

    pub fn by_id(&self, id: RootId) -> &Root {
        &self.0[id.0]
    }

    /// The outermost root that holds `path`.
    pub fn holding(&self, path: &Path) -> Option<&Root> {
        self.0.iter().filter(|root| root.contains(path)).min_by_key(|root| root.path.as_os_str().len())
    }

    /// The absolute path that an argument spells, without looking at the disk.
    pub fn absolute(&self, argument: &str) -> Result<PathBuf, Obstacle> {
        let first = self.0.first().ok_or(Obstacle::NothingServed)?;
        let path = match argument.strip_prefix("file://") {
            Some(rest) => {
                let rest = rest.strip_prefix("localhost").unwrap_or(rest);
                if !rest.starts_with('/') {
                    return Err(Obstacle::Invalid("a file:// URI must be on this machine and start with file:///"));
                }
                platform::path_of_uri(percent_encoding::percent_decode_str(rest).collect())
            }
            None if argument.is_empty() => return Err(Obstacle::Invalid("the path is empty; `.` is the directory")),
            None => expand_home(argument.as_ref()),
        };
        if path.as_os_str().as_encoded_bytes().contains(&0) {
            return Err(Obstacle::Invalid("a path cannot hold a NUL character"));
        }
        if path.as_os_str().len() > 32_768 || path.iter().count() > 2048 {
            return Err(Obstacle::Invalid("the path is longer than the limit of 32,768 bytes or 2,048 names"));
        }
        let path = normalize(&first.dir().join(path));
        if self.is_on_other_share(&path) { Err(Obstacle::OtherShare) } else { Ok(path) }
    }

    /// See [`is_on_other_share`].
    pub fn is_on_other_share(&self, path: &Path) -> bool {
        self.0.iter().all(|root| is_on_other_share(path, &root.path))
    }

    /// The name on the way to a root that `path` ends in, if it is spelled in another letter case or as a short name.
    pub(super) fn stored_name(&self, path: &Path) -> Option<&OsStr> {
        let (parent, name) = (path.parent(), path.file_name().unwrap_or(path.as_os_str()));
        let is_spelled_so = |stored: &OsStr| {
            platform::may_be_alias(name) || fold(stored.as_encoded_bytes()) == fold(name.as_encoded_bytes())
        };
        let siblings = self.0.iter().flat_map(|root| root.path.ancestors()).filter(|it| it.parent() == parent);
        let mut named = siblings.map(|sibling| (sibling, sibling.file_name().unwrap_or(sibling.as_os_str())));
        let is_same = |sibling: &Path| file_id_at(sibling).is_some_and(|one| file_id_at(path) == Some(one));
        named.find(|(sibling, stored)| is_spelled_so(stored) && is_same(sibling)).map(|(_, stored)| stored)
    }

    /// `path` as an argument would spell it most briefly.
    pub fn shorten<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        match self.0.first().and_then(|root| path.strip_prefix(root.dir()).ok()) {
            Some(rest) if rest.as_os_str().is_empty() => Path::new(".").into(),
            Some(rest) if !rest.starts_with("~") => with_slashes(rest),
            _ => path.into(),
        }
    }

    /// The same, safe to print.
    pub fn shown(&self, path: &Path) -> String {
        printable::name(&*self.shorten(path)).into_owned()
    }

    /// Where an argument leads for now, links and all, and in any letter case. Good for scheduling a call, never for opening a file.
    pub fn guess(&self, argument: &str) -> Vec<PathBuf> {
        let Ok(spelled) = self.absolute(argument) else { return Vec::new() };
        [real_path(&spelled), spelled].map(|path| platform::name_of_bytes(fold_path(&path)).into()).into()
    }
}
