//! The one pattern matcher.
//!
//! Each pattern is split into its directories and its last name. The directories are matched once for a whole
//! directory, so an entry of a walk costs one look-up of its bare name.

use globset::{Candidate, Glob, GlobBuilder, GlobSet};

use super::glob::{BadPattern, Dialect, Part, Shape};
use super::sieve::Sieve;
use crate::sandbox::{Kind, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Exact,
    /// Letter case and Unicode form do not count. Names are passed in folded.
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The pattern matches the entry.
    Whole,
    /// The entry is a directory that a `!` pattern leads through by a wildcard.
    Way,
    /// The same, and the pattern spells out its name.
    SpelledWay,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    /// The number given to `add`.
    pub pattern: usize,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    Anywhere,
    Top,
    /// In the directories that its globs in `directories` match.
    Below,
}

#[derive(Debug)]
struct Target {
    hit: Hit,
    reach: Reach,
    directories_only: bool,
}

pub(super) struct Builder {
    dialect: Dialect,
    case: Case,
    targets: Vec<Target>,
    names: Vec<String>,
    directories: Vec<(String, usize)>,
}

impl Builder {
    pub fn new(dialect: Dialect, case: Case) -> Self {
        Self { dialect, case, targets: Vec::new(), names: Vec::new(), directories: Vec::new() }
    }

    /// Adds a pattern, given without its `!`.
    pub fn add(&mut self, pattern: usize, text: &str, negated: bool) -> Result<(), BadPattern> {
        for Shape { parts, directories_only } in super::glob::shapes(text, self.dialect)? {
            let hit = |role| Hit { pattern, role };
            if self.dialect == Dialect::Git {
                self.push(hit(Role::Whole), &parts, directories_only);
                continue;
            }
            // `dir/**` is `dir`, whose cover its entries inherit. Lifting has to name the entries as well.
            let dir = parts.strip_suffix(&[Part::AnyDepth]).filter(|dir| !dir.is_empty());
            if let Some(dir) = dir {
                self.push(hit(Role::Whole), dir, true);
            }
            if dir.is_none() || negated {
                self.push(hit(Role::Whole), &parts, directories_only);
            }
            let is_spelled = |part: &Part| matches!(part, Part::Name { literal: true, .. });
            for way in (1..parts.len()).filter(|_| negated).map(|length| &parts[..length]) {
                if way.iter().any(is_spelled) {
                    self.push(
                        hit(if way.last().is_some_and(is_spelled) { Role::SpelledWay } else { Role::Way }),
                        way,
                        true,
                    );
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, hit: Hit, parts: &[Part], directories_only: bool) {
        let (name, above) = match parts.split_last() {
            Some((Part::Name { glob, .. }, above)) => (glob.as_str(), above),
            _ => ("*", parts),
        };
        let joined = |parts: &[Part]| {
            let globs = parts.iter().map(|part| if let Part::Name { glob, .. } = part { glob } else { "**" });
            globs.collect::<Vec<_>>().join("/")
        };
        let cased = |glob: String| if self.case == Case::Folded { names::fold_text(&glob) } else { glob };
        let joined = |parts: &[Part]| cased(joined(parts));
        let target = self.targets.len();
        let reach = match above {
            [] => Reach::Top,
            [Part::AnyDepth] => Reach::Anywhere,
            [dir @ .., Part::AnyDepth] => {
                self.directories.extend([(joined(dir), target), (joined(above), target)]);
                Reach::Below
            }
            _ => {
                self.directories.push((joined(above), target));
                Reach::Below
            }
        };
        self.names.push(cased(name.to_owned()));
        self.targets.push(Target { hit, reach, directories_only });
    }

    pub fn build(self) -> Result<Matcher, BadPattern> {
        let set = |globs: &mut dyn Iterator<Item = &String>, literal_separator: bool| {
            let compile = |glob: &String| {
                GlobBuilder::new(glob).literal_separator(literal_separator).backslash_escape(true).build()
            };
            let globs = globs.map(compile).collect::<Result<Vec<Glob>, _>>();
            globs.and_then(GlobSet::new).map_err(|error| BadPattern::Uncompilable(error.kind().to_string()))
        };
        Ok(Matcher {
            sieve: Sieve::new(self.names.iter().map(String::as_str)),
            // A name has no `/`, and without the setting globset can use its quick tables for `*.x` and `x*`.
            names: set(&mut self.names.iter(), false)?,
            directories: set(&mut self.directories.iter().map(|(glob, _)| glob), true)?,
            target_of_directory: self.directories.iter().map(|(_, target)| *target).collect(),
            targets: self.targets,
            dialect: self.dialect,
            case: self.case,
        })
    }
}

#[derive(Debug)]
pub(super) struct Matcher {
    dialect: Dialect,
    pub case: Case,
    targets: Vec<Target>,
    sieve: Sieve,
    names: GlobSet,
    directories: GlobSet,
    target_of_directory: Vec<usize>,
}

/// What a matcher knows of one directory.
#[derive(Clone, Debug)]
pub(super) enum Place {
    /// The patterns' own folder.
    Top,
    /// Further down, with the targets whose directories match.
    Below(Vec<usize>),
}

impl Matcher {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// `directory` is relative to the patterns' folder, with `/` between its names.
    pub fn place(&self, directory: &[u8]) -> Place {
        if directory.is_empty() {
            return Place::Top;
        }
        let matched = self.directories.matches_candidate(&Candidate::from_bytes(directory));
        Place::Below(matched.into_iter().map(|glob| self.target_of_directory[glob]).collect())
    }

    /// A quick test that most names fail, to go before `hits`.
    pub fn may_hit(&self, name: &[u8]) -> bool {
        self.sieve.lets_through(name)
    }

    pub fn hits(&self, place: &Place, name: &[u8], kind: Kind) -> impl Iterator<Item = Hit> {
        // Git takes a link for a file. In our dialect `dir/` also covers a link that stands in for the directory.
        let is_directory = kind == Kind::Directory || (kind == Kind::Link && self.dialect == Dialect::Ours);
        self.names.matches_candidate(&Candidate::from_bytes(name)).into_iter().filter_map(move |index| {
            let target = &self.targets[index];
            let is_here = match (target.reach, place) {
                (Reach::Anywhere, _) | (Reach::Top, Place::Top) => true,
                (Reach::Below, Place::Below(targets)) => targets.binary_search(&index).is_ok(),
                _ => false,
            };
            (is_here && (is_directory || !target.directories_only)).then_some(target.hit)
        })
    }
}
