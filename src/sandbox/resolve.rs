//! Follows a path one name at a time.
//!
//! Resolving never fails outright. It returns each spelling that it met, so that the rules can refuse a path before
//! anything says whether it exists.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::paths::plain_top;
use super::{Dependencies, Folder, Kind, Metadata, Roots, names, platform};

pub const MOST_LINKS: usize = 40;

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
    #[error("it names a network share or a device, which is outside the served directories")]
    OtherShare,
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

/// A name in a folder. Neither has to exist.
#[derive(Clone, Debug)]
pub struct Location {
    pub folder: Arc<Folder>,
    pub name: OsString,
}

/// The end of a path that stays inside the roots.
#[derive(Clone, Debug)]
pub struct Found {
    /// `None` when nothing is there.
    pub metadata: Option<Metadata>,
    /// A missing name was taken for a sibling that looks the same.
    pub is_respelled: bool,
}

#[derive(Debug)]
pub struct Resolution {
    /// The path as it read at each link inside a root, before the link was followed.
    pub spellings: Vec<Location>,
    /// As far as the path could be followed, with the rest appended.
    pub end: Location,
    pub found: Result<Found, Obstacle>,
}

/// Resolves paths, and remembers the folders on their way for as long as its [`Dependencies`] hold.
#[derive(Debug)]
pub struct Resolver {
    roots: Arc<Roots>,
    links: Links,
    /// A missing name is never taken for one that looks the same.
    is_exact: bool,
    dependencies: Arc<Dependencies>,
    start: Arc<Folder>,
    /// By the parent's address, which the child keeps alive, and then by name.
    folders: RwLock<HashMap<usize, HashMap<OsString, Arc<Folder>>>>,
}

/// A resolution in progress.
struct Progress {
    at: Arc<Folder>,
    /// The names still to go, the next one last.
    ahead: Vec<OsString>,
    spellings: Vec<Location>,
    is_respelled: bool,
    links_followed: usize,
}

impl Progress {
    /// Where the rest of the path leads by its spelling alone.
    fn spelling(&self) -> Location {
        let (last, above) = match self.ahead.split_first() {
            Some((last, above)) if last != ".." => (Some(last), above),
            _ => (None, &self.ahead[..]),
        };
        let step = |at: Arc<Folder>, name: &OsString| if name == ".." { up(&at) } else { at.assume(name) };
        let at = above.iter().rev().fold(self.at.clone(), step);
        match last {
            Some(name) => Location { folder: at, name: name.clone() },
            None => Location { folder: at.parent.clone().unwrap_or_default(), name: at.name.clone() },
        }
    }
}

/// The top of the filesystem is its own parent.
fn up(folder: &Arc<Folder>) -> Arc<Folder> {
    folder.parent.as_ref().filter(|parent| parent.parent.is_some()).unwrap_or(folder).clone()
}

impl Resolver {
    pub fn new(roots: Arc<Roots>, links: Links, is_exact: bool, dependencies: Arc<Dependencies>) -> Self {
        Self { roots, links, is_exact, dependencies, start: Arc::default(), folders: RwLock::default() }
    }

    pub fn resolve(&self, absolute: &Path, last: LastLink) -> Resolution {
        let at = self.start.clone();
        let mut progress =
            Progress { at, ahead: Vec::new(), spellings: Vec::new(), is_respelled: false, links_followed: 0 };
        self.turn_to(&mut progress, absolute);
        let found =
            self.run(&mut progress, last).map(|metadata| Found { metadata, is_respelled: progress.is_respelled });
        Resolution { end: progress.spelling(), spellings: progress.spellings, found }
    }

    /// The directory `name` of `parent`.
    pub fn enter(&self, parent: &Arc<Folder>, name: &OsStr) -> io::Result<Arc<Folder>> {
        self.known(parent, name).map_or_else(|| self.remember(parent, name, || parent.enter(name)), Ok)
    }

    fn known(&self, parent: &Arc<Folder>, name: &OsStr) -> Option<Arc<Folder>> {
        self.folders.read().get(&Arc::as_ptr(parent).addr())?.get(name).cloned()
    }

    fn remember(
        &self,
        parent: &Arc<Folder>,
        name: &OsStr,
        look: impl FnOnce() -> io::Result<Arc<Folder>>,
    ) -> io::Result<Arc<Folder>> {
        if parent.parent.is_some() {
            self.dependencies.add_names(&parent.path(), &[name]);
        }
        let folder = look()?;
        let mut folders = self.folders.write();
        Ok(folders.entry(Arc::as_ptr(parent).addr()).or_default().entry(name.to_owned()).or_insert(folder).clone())
    }

    /// Puts the names of `path` before those that are still to go.
    fn turn_to(&self, progress: &mut Progress, path: &Path) {
        let is_name = |part: &Component<'_>| matches!(part, Component::Normal(_) | Component::ParentDir);
        progress.ahead.extend(path.components().rev().filter(is_name).map(|part| part.as_os_str().to_owned()));
        let is_top = |part: &Component<'_>| matches!(part, Component::Prefix(_) | Component::RootDir);
        let top: PathBuf = path.components().take_while(is_top).map(plain_top).collect();
        if !top.as_os_str().is_empty() {
            progress.ahead.push(top.into_os_string());
            progress.at = self.start.clone();
        }
    }

    /// Leaves the last name in `ahead`, and gives what is there.
    fn run(&self, progress: &mut Progress, last: LastLink) -> Result<Option<Metadata>, Obstacle> {
        loop {
            let Some(name) = progress.ahead.last().cloned() else {
                // The path ended on `..`, so its last name is that of the folder it is in.
                let Location { folder, name } = progress.spelling();
                (progress.at, progress.ahead) = (folder, vec![name]);
                continue;
            };
            let is_last = progress.ahead.len() == 1;
            let next = if name == ".." {
                up(&progress.at)
            } else if !is_last && let Some(known) = self.known(&progress.at, &name) {
                known
            } else if progress.at.is_opened() || self.roots.holding(&progress.at.join(&name)).is_some() {
                let Some((name, metadata)) = look_up(progress, name, self.is_exact)? else { return Ok(None) };
                match Kind::from(metadata.file_type()) {
                    Kind::Link if !is_last || last == LastLink::Follow => {
                        self.follow_inner_link(progress, &name)?;
                        continue;
                    }
                    _ if is_last => return Ok(Some(metadata)),
                    Kind::Directory if self.is_served_directory(&progress.at, &name) => {
                        self.enter(&progress.at, &name)?
                    }
                    _ => return Err(Obstacle::NotADirectory),
                }
            } else {
                let path = progress.at.join(&name);
                if self.roots.is_on_other_share(&path) {
                    return Err(Obstacle::Outside);
                }
                let leads_to_root = self.roots.iter().any(|root| root.path.starts_with(&path));
                if !leads_to_root && let Some(stored) = self.roots.stored_name(&path).filter(|it| *it != name) {
                    progress.ahead.pop();
                    progress.ahead.push(stored.into());
                    continue;
                }
                match std::fs::read_link(&path) {
                    Ok(target) => {
                        self.follow(progress, &target)?;
                        continue;
                    }
                    Err(_) if is_last => return Err(Obstacle::Outside),
                    Err(_) if leads_to_root => self.remember(&progress.at, &name, || Ok(progress.at.assume(&name)))?,
                    Err(_) => progress.at.assume(&name),
                }
            };
            progress.ahead.pop();
            progress.at = next;
        }
    }

    /// False where a directory has taken the place of a single served file.
    fn is_served_directory(&self, parent: &Folder, name: &OsStr) -> bool {
        parent.is_opened() || self.roots.holding(&parent.join(name)).is_some_and(|root| root.kind == Kind::Directory)
    }

    fn follow_inner_link(&self, progress: &mut Progress, name: &OsStr) -> Result<(), Obstacle> {
        if self.links == Links::Refuse {
            return Err(Obstacle::ThroughLink);
        }
        progress.spellings.push(progress.spelling());
        self.follow(progress, &super::Place::new(&progress.at, name).read_link()?)
    }

    fn follow(&self, progress: &mut Progress, target: &Path) -> Result<(), Obstacle> {
        progress.links_followed += 1;
        if progress.links_followed > MOST_LINKS {
            return Err(Obstacle::Loop);
        }
        progress.ahead.pop();
        self.turn_to(progress, target);
        Ok(())
    }
}

/// Finds the next name, and puts its stored spelling in its place. `None` if it, and so all after it, could be created.
fn look_up(progress: &mut Progress, name: OsString, is_exact: bool) -> Result<Option<(OsString, Metadata)>, Obstacle> {
    let folder = progress.at.clone();
    if !folder.is_opened() {
        // A root. Its path was settled at start-up, and its directory is not ours to create.
        return match folder.metadata(&name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && progress.ahead.len() == 1 => Ok(None),
            found => Ok(Some((name, found?))),
        };
    }
    platform::check_name(&name)?;
    let (stored, metadata) = match folder.metadata(&name) {
        Ok(metadata) => (names::stored(&folder, name, &metadata)?, metadata),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            match (!is_exact).then(|| names::look_alike(&folder, &name)).flatten() {
                Some(stored) => {
                    progress.spellings.push(progress.spelling());
                    progress.is_respelled = true;
                    let metadata = folder.metadata(&stored)?;
                    (stored, metadata)
                }
                None if progress.ahead.iter().any(|name| name == "..") => return Err(error.into()),
                None => return progress.ahead.iter().try_for_each(|name| platform::check_name(name)).map(|()| None),
            }
        }
        Err(error) => return Err(error.into()),
    };
    progress.ahead.last_mut().into_iter().for_each(|next| next.clone_from(&stored));
    Ok(Some((stored, metadata)))
}
