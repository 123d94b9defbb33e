//! The patterns that a tool call passes to narrow a walk. They never bring back what a rule hides.

use super::glob::{BadPattern, Dialect};
use super::matcher::{Case, Matcher, Role};
use crate::sandbox::{Kind, names};

/// A list of patterns in which the last that matches wins.
#[derive(Debug)]
pub struct Filter {
    matcher: Matcher,
    negated: Vec<bool>,
}

impl Filter {
    /// Fails with the pattern at fault.
    pub fn new<'a>(patterns: &[&'a str]) -> Result<Self, (&'a str, BadPattern)> {
        Self::with_case(patterns, Case::Exact)
    }

    fn with_case<'a>(patterns: &[&'a str], case: Case) -> Result<Self, (&'a str, BadPattern)> {
        let mut matcher = Matcher::new(Dialect::Ours, case);
        for (index, pattern) in patterns.iter().enumerate() {
            let text = pattern.strip_prefix('!').unwrap_or(pattern);
            // Treated as a lift so that `dir/**` matches the entries too: a filter inherits nothing.
            matcher.add(index, text, true).map_err(|bad| (*pattern, bad))?;
        }
        Ok(Self { matcher, negated: patterns.iter().map(|pattern| pattern.starts_with('!')).collect() })
    }

    /// Whether the entry `name` of `directory`, which is relative to the start of the walk, matches.
    pub fn matches(&self, directory: &[u8], name: &[u8], kind: Kind) -> bool {
        let fold = |text| if self.matcher.case == Case::Folded { names::fold(text) } else { text.into() };
        let (name, directory) = (fold(name), std::cell::LazyCell::new(|| fold(directory)));
        // Most entries fail on their name, and never need their directory looked at.
        let place = std::cell::LazyCell::new(|| {
            let names = directory.split(|byte| *byte == b'/').filter(|name| !name.is_empty());
            names.fold(self.matcher.top(), |place, name| self.matcher.enter(&place, name))
        });
        let mut last = None;
        self.matcher.for_each_hit(
            || &*place,
            &name,
            kind,
            |hit| last = last.max((hit.role == Role::Whole).then_some(hit.pattern)),
        );
        last.is_some_and(|pattern| !self.negated[pattern])
    }

    /// Whether the entry or a directory above it matches.
    pub fn covers(&self, directory: &[u8], name: &[u8], kind: Kind) -> bool {
        let (mut directory, mut name, mut kind) = (directory, name, kind);
        while !self.matches(directory, name, kind) {
            if directory.is_empty() {
                return false;
            }
            kind = Kind::Directory;
            (directory, name) = match memchr::memrchr(b'/', directory) {
                Some(slash) => (&directory[..slash], &directory[slash + 1..]),
                None => (&[][..], directory),
            };
        }
        true
    }
}

/// One pattern that disregards letter case.
pub fn name_glob(pattern: &str) -> Result<Filter, BadPattern> {
    Filter::with_case(&[pattern], Case::Folded).map_err(|(_, bad)| bad)
}
