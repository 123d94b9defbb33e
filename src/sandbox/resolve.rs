//! Follows a path one name at a time, and keeps the handle of every directory on the way.
//!
//! Resolving never fails outright. It returns each spelling that it met, so that the rules can refuse a path before
//! anything says whether it exists.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::roots::normalize;
use super::{Dir, Handles, Kind, Metadata, Roots, names, platform};

const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Links {
    #[default]
    Follow,
    Refuse,
}

/// What to do when the last name of a path is a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastLink {
    Follow,
    Keep,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Obstacle {
    #[error(
        "no directory is served, because the server was started in `/` or the home directory without naming one. Add \
         your project's absolute path to the server's \"args\" in the client's configuration"
    )]
    NothingServed,
    #[error("{0}")]
    Invalid(&'static str),
    #[error("it is outside the served directories")]
    Outside,
    #[error("it goes through a link")]
    ThroughLink,
    #[error("its links form a loop")]
    Loop,
    #[error("a file is in the place of one of its directories")]
    NotADirectory,
    #[error("{0}")]
    Io(Arc<io::Error>),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

/// An absolute path, with the handles of the directories along it that exist inside a root.
#[derive(Clone, Debug, Default)]
pub struct Trail {
    pub path: PathBuf,
    /// Outermost first, each with its path.
    pub dirs: Vec<(PathBuf, Arc<Dir>)>,
}

/// The end of a path that stays inside the roots.
#[derive(Clone, Debug)]
pub struct Found {
    /// `None` when nothing is there.
    pub metadata: Option<Metadata>,
    /// A missing name was taken for a sibling that looks the same.
    pub respelled: bool,
}

#[derive(Debug)]
pub struct Resolution {
    /// The path as it read at each link inside a root, before the link was followed.
    pub spellings: Vec<Trail>,
    /// As far as the path could be followed, with the rest appended.
    pub end: Trail,
    pub found: Result<Found, Obstacle>,
}

/// Resolves the paths of one call. A directory is opened once, so the whole call sees the same one.
#[derive(Debug)]
pub struct Resolver<'a> {
    roots: &'a Roots,
    links: Links,
    kept: &'a Handles,
    opened: Mutex<HashMap<OsString, Arc<Dir>>>,
}

struct Journey {
    at: Trail,
    /// The names still to go, the next one last.
    ahead: Vec<OsString>,
    spellings: Vec<Trail>,
    respelled: bool,
    links_followed: usize,
}

impl Journey {
    fn divert(&mut self, target: &Path) {
        let top: PathBuf =
            target.components().take_while(|c| matches!(c, Component::Prefix(_) | Component::RootDir)).collect();
        let rest = target.components().rev().filter(|c| matches!(c, Component::Normal(_) | Component::ParentDir));
        self.ahead.extend(rest.map(|component| component.as_os_str().to_owned()));
        if !top.as_os_str().is_empty() {
            self.at = Trail { path: self.at.path.join(top), dirs: Vec::new() };
        }
    }

    fn follow(&mut self, target: &Path) -> Result<(), Obstacle> {
        self.links_followed += 1;
        if self.links_followed > MOST_LINKS {
            return Err(Obstacle::Loop);
        }
        self.at.path.pop();
        self.divert(target);
        Ok(())
    }

    fn spelling(&self) -> Trail {
        let mut path = self.at.path.clone();
        path.extend(self.ahead.iter().rev());
        let path = if self.ahead.is_empty() { path } else { normalize(&path) };
        let dirs = self.at.dirs.iter().filter(|(dir, _)| path.starts_with(dir)).cloned().collect();
        Trail { path, dirs }
    }
}

impl<'a> Resolver<'a> {
    pub fn new(roots: &'a Roots, links: Links, kept: &'a Handles) -> Self {
        Self { roots, links, kept, opened: Mutex::default() }
    }

    pub fn resolve(&self, absolute: &Path, last: LastLink) -> Resolution {
        let mut journey = Journey {
            at: Trail::default(),
            ahead: Vec::new(),
            spellings: Vec::new(),
            respelled: false,
            links_followed: 0,
        };
        // A root's own path has no links, so there is no need to look at the directories above it.
        let start = self.roots.holding(absolute).and_then(|root| root.path.parent());
        match start.and_then(|start| Some((start, absolute.strip_prefix(start).ok()?))) {
            Some((start, rest)) => {
                journey.at.path = start.to_owned();
                journey.divert(rest);
            }
            None => journey.divert(absolute),
        }
        let found = self.travel(&mut journey, last).map(|metadata| Found { metadata, respelled: journey.respelled });
        let end = if journey.ahead.is_empty() { journey.at } else { journey.spelling() };
        Resolution { spellings: journey.spellings, end, found }
    }

    fn travel(&self, journey: &mut Journey, last: LastLink) -> Result<Option<Metadata>, Obstacle> {
        loop {
            if journey.at.dirs.is_empty() {
                self.enter_root(journey)?;
            }
            let Some(name) = journey.ahead.pop() else {
                // The path ended on a directory that was entered: a root, or the end of a link's `..`.
                return Ok(Some(journey.at.dirs.last().ok_or(Obstacle::Outside)?.1.metadata(".".as_ref())?));
            };
            if name == ".." {
                if journey.at.path.pop() {
                    journey.at.dirs.pop();
                }
                continue;
            }
            journey.at.path.push(&name);
            if journey.at.dirs.is_empty() {
                match self.roots.holding(&journey.at.path) {
                    Some(root) if root.kind == Kind::Directory => continue,
                    Some(root) => journey.at.dirs.push((root.dir().into(), self.open_root(root.dir())?)),
                    None => {
                        if let Ok(target) = std::fs::read_link(&journey.at.path) {
                            journey.follow(&target)?;
                        }
                        continue;
                    }
                }
            }
            if let Some(end) = self.step(journey, name, last)? {
                return Ok(end);
            }
        }
    }

    fn enter_root(&self, journey: &mut Journey) -> io::Result<()> {
        if self.roots.0.iter().any(|root| root.kind == Kind::Directory && root.path == journey.at.path) {
            journey.at.dirs.push((journey.at.path.clone(), self.open_root(&journey.at.path)?));
        }
        Ok(())
    }

    fn open_root(&self, path: &Path) -> io::Result<Arc<Dir>> {
        let known = self.opened.lock().get(path.as_os_str()).cloned();
        if let Some(known) = known {
            return Ok(known);
        }
        let dir = match self.kept.get(path, &Metadata::from_just_metadata(path.symlink_metadata()?)) {
            Some(kept) => kept,
            None => self.keep(path, platform::open_root(path)?),
        };
        Ok(self.remember(path, dir))
    }

    fn keep(&self, path: &Path, dir: Dir) -> Arc<Dir> {
        let dir = Arc::new(dir);
        self.kept.offer(path, &dir);
        dir
    }

    fn remember(&self, path: &Path, dir: Arc<Dir>) -> Arc<Dir> {
        self.opened.lock().entry(path.into()).or_insert(dir).clone()
    }

    /// Takes one name inside a root. Gives `Some` where the journey ends.
    fn step(
        &self,
        journey: &mut Journey,
        name: OsString,
        last: LastLink,
    ) -> Result<Option<Option<Metadata>>, Obstacle> {
        let is_last = journey.ahead.is_empty();
        if !is_last && let Some(known) = self.opened.lock().get(journey.at.path.as_os_str()) {
            journey.at.dirs.push((journey.at.path.clone(), known.clone()));
            return Ok(None);
        }
        let dir = journey.at.dirs.last().ok_or(Obstacle::Outside)?.1.clone();
        platform::check_name(&name)?;
        let metadata = dir.metadata(&name);
        if !is_last && let Some(kept) = metadata.as_ref().ok().and_then(|now| self.kept.get(&journey.at.path, now)) {
            journey.at.dirs.push((journey.at.path.clone(), self.remember(&journey.at.path, kept)));
            return Ok(None);
        }
        let Some((name, metadata)) = look_up(&dir, &name, metadata, journey)? else {
            return if journey.ahead.iter().any(|name| name == "..") {
                Err(io::Error::from(io::ErrorKind::NotFound).into())
            } else {
                journey.ahead.iter().try_for_each(|name| platform::check_name(name)).map(|()| Some(None))
            };
        };
        match Kind::from(metadata.file_type()) {
            Kind::Link if !is_last || last == LastLink::Follow => {
                if self.links == Links::Refuse {
                    return Err(Obstacle::ThroughLink);
                }
                journey.spellings.push(journey.spelling());
                journey.follow(&dir.read_link(&name)?)?;
                if self.roots.holding(&journey.at.path).is_none() {
                    journey.at.dirs.clear();
                }
            }
            _ if is_last => return Ok(Some(Some(metadata))),
            Kind::Directory
                if self.roots.holding(&journey.at.path).is_some_and(|root| root.kind == Kind::Directory) =>
            {
                let entered = self.remember(&journey.at.path, self.keep(&journey.at.path, dir.open_dir(&name)?));
                journey.at.dirs.push((journey.at.path.clone(), entered));
            }
            _ => return Err(Obstacle::NotADirectory),
        }
        Ok(None)
    }
}

/// Finds a name in `dir`, and puts its stored spelling at the end of the journey's path.
fn look_up(
    dir: &Dir,
    name: &OsStr,
    metadata: io::Result<Metadata>,
    journey: &mut Journey,
) -> io::Result<Option<(OsString, Metadata)>> {
    let (stored, metadata) = match metadata {
        Ok(metadata) => (names::stored(dir, name, &metadata)?, metadata),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let Some(stored) = names::look_alike(dir, name) else { return Ok(None) };
            journey.spellings.push(journey.spelling());
            journey.respelled = true;
            let metadata = dir.metadata(&stored)?;
            (stored, metadata)
        }
        Err(error) => return Err(error),
    };
    if stored != name {
        journey.at.path.set_file_name(&stored);
    }
    Ok(Some((stored, metadata)))
}
