//! The walker of the tools. It runs in parallel, gives its results in a fixed order, and meets only entries that were permitted.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{advice, failing};
use crate::authz::{Listing, Narrowing, Permitted, Refusal, Session, may};
use crate::control::Stopped;
use crate::policy::{DEPTH_LIMIT, Filter};
use crate::sandbox::Kind;
use crate::sandbox::platform::FileId;
use crate::threads::in_parallel;

const MOST_NAMED: usize = 3;
/// In a directory with more entries than this, the walk looks at the clock for each entry, and not just once.
const LARGE_DIRECTORY: usize = 4096;

pub struct Walk<'a> {
    pub session: &'a Session<'a>,
    pub exclude: Option<Filter>,
    /// 1 is the entries of the start.
    pub max_depth: usize,
    /// Without one, it visits everything.
    pub shortlist: Option<Shortlist>,
}

/// What the index has not ruled out, in one directory and below it.
#[derive(Debug)]
pub struct Shortlist {
    pub id: FileId,
    pub narrowing: Narrowing,
    /// The binary files that need not be opened.
    pub only_counted: HashSet<OsString>,
    pub below: HashMap<OsString, Shortlist>,
}

impl Shortlist {
    pub fn is_empty(&self) -> bool {
        matches!(&self.narrowing, Narrowing::Only(entries, _) if entries.is_empty())
    }
}

pub struct Visit<'a> {
    pub entry: &'a Permitted<may::List>,
    directory: &'a RelativePath<'a>,
    pub depth: usize,
    pub is_known_as_binary: bool,
}

impl Visit<'_> {
    /// The entry's directory, relative to the start, with `/` between its names.
    pub fn directory(&self) -> Cow<'_, [u8]> {
        self.directory.bytes()
    }
}

/// The path from the start of a walk to one of its directories.
///
/// Every level above an entry keeps its path. A long one is in pieces that deeper levels share, or else memory would
/// grow with the square of the depth.
#[derive(Default)]
struct RelativePath<'a> {
    start: Option<&'a RelativePath<'a>>,
    last_piece: Vec<u8>,
}

impl RelativePath<'_> {
    const PIECE_BYTES: usize = 2048;

    fn join(&self, name: &[u8]) -> RelativePath<'_> {
        match self.last_piece.len() {
            0 => RelativePath { start: None, last_piece: name.to_vec() },
            Self::PIECE_BYTES.. => RelativePath { start: Some(self), last_piece: name.to_vec() },
            _ => RelativePath { start: self.start, last_piece: [&self.last_piece, name].join(&b'/') },
        }
    }

    fn bytes(&self) -> Cow<'_, [u8]> {
        if self.start.is_none() {
            return Cow::Borrowed(&self.last_piece);
        }
        let upward = std::iter::successors(Some(self), |path| path.start);
        let mut pieces: Vec<&[u8]> = upward.map(|path| &*path.last_piece).collect();
        pieces.reverse();
        Cow::Owned(pieces.join(&b'/'))
    }
}

/// What a walk left out.
#[derive(Debug, Default)]
pub struct Omissions {
    /// This and `forbidden` are entries that the rules hide. They are counted, never named.
    pub ignored: usize,
    pub forbidden: usize,
    /// This and the next three are set by the tools that search.
    pub binary: usize,
    pub not_utf8: usize,
    pub links: usize,
    pub is_file_pattern_unmatched: bool,
    /// Entries that could not be read.
    pub skipped: usize,
    /// The first few of those, each with its reason.
    pub reasons: Vec<String>,
    pub stopped: Option<Stopped>,
}

impl Omissions {
    pub fn of(listing: &Listing) -> Self {
        let reasons =
            listing.mistakes.iter().map(|mistake| format!("all under a rule file with a mistake ({mistake})"));
        let Listing { ignored, forbidden, .. } = *listing;
        Self { ignored, forbidden, skipped: listing.mistakes.len(), reasons: reasons.collect(), ..Self::default() }
    }

    pub fn skip(&mut self, path: &str, error: &io::Error) {
        match error.get_ref().and_then(|inner| inner.downcast_ref::<Stopped>()) {
            Some(stopped) => self.stopped = Some(*stopped),
            None => {
                let reason = format!("{path} ({})", advice(error).split(". ").next().unwrap_or_default());
                self.merge(Self { skipped: 1, reasons: vec![reason], ..Self::default() });
            }
        }
    }

    fn merge(&mut self, later: Self) {
        self.ignored += later.ignored;
        self.forbidden += later.forbidden;
        self.binary += later.binary;
        self.not_utf8 += later.not_utf8;
        self.links += later.links;
        self.skipped += later.skipped;
        self.stopped = self.stopped.or(later.stopped);
        self.reasons.extend(later.reasons);
        self.reasons.truncate(MOST_NAMED);
    }
}

#[derive(Debug)]
pub struct Walked<T> {
    /// Depth first, by name.
    pub found: Vec<T>,
    pub omissions: Omissions,
}

impl<T> Default for Walked<T> {
    fn default() -> Self {
        Self { found: Vec::new(), omissions: Omissions::default() }
    }
}

impl<T> Walked<T> {
    fn then(mut self, mut later: Self) -> Self {
        if self.found.is_empty() {
            self.found = later.found
        } else {
            self.found.append(&mut later.found)
        }
        self.omissions.merge(later.omissions);
        self
    }
}

impl Walk<'_> {
    /// Visits everything below `start`, or `start` itself if it is no directory. `visit` adds what it finds.
    pub fn run<T: Send>(
        &self,
        start: &Permitted<may::List>,
        visit: &(impl Fn(&Visit<'_>, &mut Walked<T>) + Sync),
    ) -> Result<Walked<T>, Refusal> {
        start.metadata().map_err(failing("list", &start.shown()))?;
        if start.kind() != Kind::Directory {
            let mut walked = Walked::default();
            visit(
                &Visit { entry: start, directory: &RelativePath::default(), depth: 0, is_known_as_binary: false },
                &mut walked,
            );
            return Ok(walked);
        }
        in_parallel(|| self.directory((start, self.shortlist.as_ref()), &RelativePath::default(), 1, visit))
            .map_err(failing("list", &start.shown()))
    }

    fn directory<T: Send>(
        &self,
        (directory, shortlist): (&Permitted<may::List>, Option<&Shortlist>),
        path: &RelativePath<'_>,
        depth: usize,
        visit: &(impl Fn(&Visit<'_>, &mut Walked<T>) + Sync),
    ) -> io::Result<Walked<T>> {
        if let Err(stopped) = self.session.control.check() {
            return Ok(Walked {
                found: Vec::new(),
                omissions: Omissions { stopped: Some(stopped), ..Omissions::default() },
            });
        }
        let listing = self.session.narrowed_listing(directory, shortlist.map(|it| (it.id, &it.narrowing)))?;
        let shortlist = shortlist.filter(|_| listing.is_narrowed);
        let is_large = listing.entries.len() > LARGE_DIRECTORY;
        let own = Walked { found: Vec::new(), omissions: Omissions::of(&listing) };
        let step = |mut walked: Walked<T>, entry: Permitted<may::List>| {
            if is_large && let Err(stopped) = self.session.control.check() {
                walked.omissions.stopped = Some(stopped);
                return walked;
            }
            let name = entry.name().as_encoded_bytes();
            if self.exclude.as_ref().is_some_and(|exclude| exclude.matches(&path.bytes(), name, entry.kind())) {
                return walked;
            }
            let is_known_as_binary = shortlist.is_some_and(|it| it.only_counted.contains(entry.name()));
            visit(&Visit { entry: &entry, directory: path, depth, is_known_as_binary }, &mut walked);
            if entry.kind() != Kind::Directory || depth >= self.max_depth {
                return walked;
            }
            let below = match depth {
                DEPTH_LIMIT => Err(io::Error::other(format!("it is deeper than the limit of {DEPTH_LIMIT} levels"))),
                _ => {
                    let shortlist = shortlist.and_then(|it| it.below.get(entry.name()));
                    self.directory((&entry, shortlist), &path.join(name), depth + 1, visit)
                }
            };
            match below {
                Ok(below) => walked.then(below),
                Err(error) => {
                    walked.omissions.skip(&self.session.authorizer.roots().shown(&entry.path()), &error);
                    walked
                }
            }
        };
        Ok(own.then(listing.entries.into_par_iter().fold(Walked::default, step).reduce(Walked::default, Walked::then)))
    }
}
