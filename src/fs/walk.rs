//! The one walker. It runs in parallel, gives its results in a fixed order, and meets only entries that were permitted.

use std::io;

use rayon::prelude::*;

use super::{advice, failing};
use crate::authz::{Listing, Permitted, Refusal, Session, may};
use crate::control::Stopped;
use crate::policy::{DEPTH_LIMIT, Filter};
use crate::sandbox::Kind;
use crate::threads::in_parallel;

const MOST_NAMED: usize = 3;

pub struct Walk<'a> {
    pub session: &'a Session<'a>,
    pub exclude: Option<Filter>,
    /// 1 is the entries of the start.
    pub max_depth: usize,
}

pub struct Visit<'a> {
    pub entry: &'a Permitted<may::List>,
    /// The entry's directory, relative to the start, with `/` between its names.
    pub directory: &'a [u8],
    pub depth: usize,
}

/// What a walk left out.
#[derive(Debug, Default)]
pub struct Omissions {
    /// By the rules: counted, never named.
    pub hidden: usize,
    pub skipped: usize,
    /// The first few of those, each with its reason.
    pub reasons: Vec<String>,
    pub stopped: Option<Stopped>,
}

impl Omissions {
    pub fn of(listing: &Listing) -> Self {
        let reasons =
            listing.mistakes.iter().map(|mistake| format!("all under a rule file with a mistake ({mistake})"));
        Self { hidden: listing.hidden, skipped: listing.mistakes.len(), reasons: reasons.collect(), stopped: None }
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
        self.hidden += later.hidden;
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
            visit(&Visit { entry: start, directory: b"", depth: 0 }, &mut walked);
            return Ok(walked);
        }
        in_parallel(|| self.directory(start, b"", 1, visit)).map_err(failing("list", &start.shown()))
    }

    fn directory<T: Send>(
        &self,
        permitted: &Permitted<may::List>,
        directory: &[u8],
        depth: usize,
        visit: &(impl Fn(&Visit<'_>, &mut Walked<T>) + Sync),
    ) -> io::Result<Walked<T>> {
        if let Err(stopped) = self.session.control.check() {
            return Ok(Walked {
                found: Vec::new(),
                omissions: Omissions { stopped: Some(stopped), ..Omissions::default() },
            });
        }
        let listing = self.session.listing(permitted)?;
        let own = Walked { found: Vec::new(), omissions: Omissions::of(&listing) };
        let step = |mut walked: Walked<T>, entry: Permitted<may::List>| {
            let name = entry.name().as_encoded_bytes();
            if self.exclude.as_ref().is_some_and(|exclude| exclude.matches(directory, name, entry.kind())) {
                return walked;
            }
            visit(&Visit { entry: &entry, directory, depth }, &mut walked);
            if entry.kind() != Kind::Directory || depth >= self.max_depth {
                return walked;
            }
            let below = match depth {
                DEPTH_LIMIT => Err(io::Error::other(format!("it is deeper than the limit of {DEPTH_LIMIT} levels"))),
                1 => self.directory(&entry, name, depth + 1, visit),
                _ => self.directory(&entry, &[directory, b"/", name].concat(), depth + 1, visit),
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
