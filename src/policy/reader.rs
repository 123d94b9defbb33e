//! Reads one rule file, and reports every path that it passed through to get there.
//!
//! Links are followed here, a name at a time, wherever they lead: rules are read for the server, never for the agent.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf, is_separator};
use std::sync::Arc;

use super::{Overlay, Planned};
use crate::sandbox::{Dependencies, Folder, Kind, MOST_LINKS, Metadata, Place, Stamp, metadata_at, names, platform};

pub const RULE_FILE_LIMIT: usize = 1 << 20;

/// A path that rules depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Free of links, but for its last name.
    pub path: PathBuf,
    /// The same without regard to letter case.
    pub folded: Vec<u8>,
    /// `None` if a change there is judged by reading the rules again. Otherwise why any change is one to the rules.
    pub guarded_because: Option<&'static str>,
    /// All inside it counts too.
    pub is_tree: bool,
}

impl Source {
    pub fn new(path: PathBuf, guarded_because: Option<&'static str>, is_tree: bool) -> Self {
        Self { folded: names::fold_path(&path), path, guarded_because, is_tree }
    }

    /// Whether making, replacing or taking away what is at a folded path changes this source.
    pub fn is_touched_by(&self, path: &[u8]) -> bool {
        let holds = |outer: &[u8], inner: &[u8]| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.first().is_none_or(|byte| is_separator(char::from(*byte))))
        };
        holds(path, &self.folded) || (self.is_tree && holds(&self.folded, path))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Absent,
    Bytes(Vec<u8>),
    Unreadable(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Reading {
    pub content: Content,
    pub stamp: Option<Stamp>,
    pub way: ResolvedPath,
}

/// Where a path leads.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct ResolvedPath {
    /// Free of links. If it does not exist, where it would be.
    pub end: PathBuf,
    pub kind: Option<Kind>,
    /// The links that were followed, and the directories that were left again by `..`.
    pub passed: Vec<PathBuf>,
    /// Some of it is as a plan would leave it.
    pub is_planned: bool,
}

impl ResolvedPath {
    pub fn sources(&self, guarded_because: Option<&'static str>) -> impl Iterator<Item = Source> {
        let source = move |path: &PathBuf, is_tree| Source::new(path.clone(), guarded_because, is_tree);
        self.passed.iter().map(move |path| source(path, false)).chain([source(&self.end, guarded_because.is_some())])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub overlay: Option<&'a Overlay>,
    /// Told of each path before it is looked at.
    pub dependencies: Option<&'a Dependencies>,
}

impl Reader<'_> {
    /// Follows `path` from the directory `base`, which has no links in it.
    pub fn follow(&self, base: &Path, path: &Path) -> (ResolvedPath, io::Result<()>) {
        let names = |path: &Path| path.components().rev().map(|part| part.as_os_str().to_owned()).collect::<Vec<_>>();
        let mut way = ResolvedPath { end: base.to_owned(), kind: Some(Kind::Directory), ..ResolvedPath::default() };
        let (mut ahead, mut links, mut outcome): (Vec<OsString>, _, _) = (names(path), 0, Ok(()));
        while let Some(name) = ahead.pop() {
            let is_in_directory = way.kind == Some(Kind::Directory);
            match Path::new(&name).components().next() {
                Some(Component::Normal(_)) if is_in_directory => {
                    self.dependencies.inspect(|it| it.add_names(&way.end, &[&name]));
                    way.end.push(&name);
                    match self.look(&mut way) {
                        Ok(Some(_)) if links == MOST_LINKS => outcome = Err(io::Error::other("its links form a loop")),
                        Ok(Some(target)) => {
                            way.passed.push(way.end.clone());
                            way.end.pop();
                            ahead.extend(names(&target));
                            (way.kind, links) = (Some(Kind::Directory), links + 1);
                        }
                        Ok(None) => {}
                        Err(error) => (way.kind, outcome) = (None, Err(error)),
                    }
                    continue;
                }
                Some(Component::ParentDir) => {
                    way.passed.extend((!base.starts_with(&way.end)).then(|| way.end.clone()));
                    way.end.pop();
                }
                Some(Component::CurDir) | None => {}
                Some(_) => way.end.push(&name),
            }
            way.kind = way.kind.filter(|_| is_in_directory);
        }
        (way, outcome)
    }

    /// Sets the kind of the way's end, and gives the target if that is a link.
    fn look(&self, way: &mut ResolvedPath) -> io::Result<Option<PathBuf>> {
        let planned = self.overlay.and_then(|overlay| overlay.get(&way.end));
        way.is_planned |= planned.is_some();
        let real = if let Some(Planned::Like(real)) = &planned { real } else { &way.end };
        way.kind = match &planned {
            Some(Planned::Link(target)) => {
                way.kind = Some(Kind::Link);
                return Ok(Some(target.clone()));
            }
            Some(Planned::Special) => Some(Kind::Special),
            Some(Planned::Nothing) => None,
            Some(Planned::NewDirectory) => Some(Kind::Directory),
            Some(Planned::Bytes(_)) => Some(Kind::File),
            Some(Planned::Like(_)) | None => kind_of(metadata_at(real))?,
        };
        (way.kind == Some(Kind::Link)).then(|| real.read_link()).transpose()
    }

    /// The entry `name` of `folder`, if that is what the directory at `path` holds, or would hold after the plan.
    pub fn place(&self, path: &Path, folder: Option<&Arc<Folder>>, name: &Path) -> Option<Place> {
        let place = Place::new(folder.filter(|_| name.parent() == Some("".as_ref()))?, name.as_os_str());
        match self.overlay.and_then(|overlay| overlay.get(&path.join(name))) {
            Some(Planned::Like(real)) if real == place.path() => Some(place),
            Some(_) => None,
            None => Some(place),
        }
    }

    /// Reads `name` in the directory at `path`. An open `folder` saves a look from the top of the filesystem.
    pub fn read(&self, path: &Path, folder: Option<&Arc<Folder>>, name: &Path) -> Reading {
        let place = self.place(path, folder, name);
        let (way, outcome, place) = match place.as_ref().map(|place| kind_of(place.metadata())) {
            Some(Ok(kind)) if kind != Some(Kind::Link) => {
                let is_planned = self.overlay.is_some_and(|overlay| overlay.get(&path.join(name)).is_some());
                (ResolvedPath { end: path.join(name), kind, is_planned, passed: Vec::new() }, Ok(()), place)
            }
            _ => {
                let (way, outcome) = self.follow(path, name);
                (way, outcome, None)
            }
        };
        let unreadable = |problem: &dyn std::fmt::Display| Content::Unreadable(format!("it cannot be read: {problem}"));
        let is_link = way.passed.iter().any(|link| link.file_name() == name.file_name());
        let (content, stamp) = match (outcome, way.kind) {
            // Git takes a `.gitignore` that is a link or a directory for none.
            (_, kind) if name == ".gitignore" && (is_link || kind.is_some_and(|kind| kind != Kind::File)) => {
                (Content::Absent, None)
            }
            // A directory without search permission may still be listed.
            (Err(error), _) if error.kind() == io::ErrorKind::PermissionDenied && self.lacks(path, name) => {
                (Content::Absent, None)
            }
            (Err(error), _) => (unreadable(&error), None),
            (_, None) if is_link => (unreadable(&"it is a link to nothing"), None),
            (_, None) => (Content::Absent, None),
            (_, Some(Kind::File)) => self.content(&way.end, place).unwrap_or_else(|error| match error.kind() {
                io::ErrorKind::NotFound => (Content::Absent, None),
                _ => (unreadable(&error), None),
            }),
            (_, Some(_)) => (unreadable(&"it is not a file"), None),
        };
        Reading { content, stamp, way }
    }

    fn lacks(&self, directory: &Path, name: &Path) -> bool {
        let first =
            name.iter().next().filter(|_| name.is_relative() && !name.starts_with("..") && !name.starts_with("."));
        let is_missing =
            |names: Vec<OsString>| first.is_some_and(|first| !names.iter().any(|it| it.eq_ignore_ascii_case(first)));
        self.list(directory).is_ok_and(is_missing)
    }

    fn content(&self, path: &Path, place: Option<Place>) -> io::Result<(Content, Option<Stamp>)> {
        self.dependencies.inspect(|it| it.add_content(path));
        let limited = |bytes: Vec<u8>| match bytes.len() {
            ..=RULE_FILE_LIMIT => Content::Bytes(bytes),
            _ => Content::Unreadable("it is larger than the limit of 1 MiB for a rule file".into()),
        };
        let file = match (self.overlay.and_then(|overlay| overlay.get(path)), place) {
            (_, Some(place)) => place.open()?,
            (Some(Planned::Bytes(bytes)), _) => return Ok((limited(bytes), None)),
            (Some(Planned::Like(real)), _) => platform::open_rule_file(&real)?,
            (_, None) => platform::open_rule_file(path)?,
        };
        let mut bytes = Vec::with_capacity(4096);
        (&file).take(RULE_FILE_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
        bytes.shrink_to_fit();
        // Taken after the read, so that a write during it shows as recent.
        Ok((limited(bytes), Some(Stamp::of_file(&file)?)))
    }

    /// The names in the directory at the end of a way. Some may be planned to go.
    #[expect(clippy::disallowed_methods, reason = "rules are read for the server, never for the agent")]
    pub fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        self.dependencies.inspect(|it| it.add_names(directory, &[Dependencies::ANY_NAME]));
        let planned = self.overlay.into_iter().flat_map(|overlay| overlay.names_in(directory)).cloned().map(Ok);
        if let Some(Planned::NewDirectory) = self.overlay.and_then(|overlay| overlay.get(directory)) {
            return planned.collect();
        }
        std::fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).chain(planned).collect()
    }
}

fn kind_of(metadata: io::Result<Metadata>) -> io::Result<Option<Kind>> {
    match metadata {
        Ok(metadata) => Ok(Some(metadata.file_type().into())),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}
