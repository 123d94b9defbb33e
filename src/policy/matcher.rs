//! The one pattern matcher.
//!
//! A path is matched one name at a time. A [`Progress`] says how far each pattern has come on the way to a directory,
//! so an entry of a walk costs one look-up of its bare name.

use std::borrow::Cow;
use std::collections::BTreeSet;

use gix_glob::wildmatch::Mode;

use super::glob::{BadPattern, Dialect, Part, Shape};
use super::prefilter::LiteralPrefilter;
use crate::sandbox::{Kind, names};

/// Braces multiply patterns, so the size of a file does not bound them.
const MOST_TARGETS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Exact,
    /// The case of ASCII letters does not count, as under git's `core.ignoreCase`.
    AsciiFolded,
    /// Letter case and Unicode form do not count.
    Folded,
}

impl Case {
    /// A name as a matcher takes it. `folded` is what `names::fold` gives for it.
    #[inline]
    pub fn apply<'a>(self, name: &'a [u8], folded: &'a [u8]) -> Cow<'a, [u8]> {
        match self {
            Self::Exact => name.into(),
            Self::AsciiFolded if !name.is_ascii() => name.to_ascii_lowercase().into(),
            Self::AsciiFolded | Self::Folded => folded.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The pattern matches the entry.
    Whole,
    /// The entry is a directory that a `!` pattern leads through by a wildcard.
    WildcardParent,
    /// The same, and the pattern spells out its name.
    LiteralParent,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hit {
    /// The number given to `add`.
    pub pattern: usize,
    pub role: Role,
}

/// One way for a pattern to hit: a glob for the entry's name, and the parts that lead to its directory.
#[derive(Debug)]
struct Target {
    hit: Hit,
    above: Box<[Part]>,
    name: Box<str>,
    directories_only: bool,
}

#[derive(Debug)]
pub(super) struct Matcher {
    dialect: Dialect,
    pub case: Case,
    targets: Vec<Target>,
    prefilter: LiteralPrefilter,
}

/// How far the targets have come in one directory.
#[derive(Clone, Debug)]
pub(super) struct Progress {
    /// It is the patterns' own folder.
    is_top: bool,
    /// Each target that names directories, with how many of its parts have matched. Sorted.
    matched: Vec<(usize, usize)>,
}

impl Matcher {
    pub fn new(dialect: Dialect, case: Case) -> Self {
        Self { dialect, case, targets: Vec::new(), prefilter: LiteralPrefilter::default() }
    }

    /// Adds a pattern, given without its `!`.
    pub fn add(&mut self, pattern: usize, text: &str, negated: bool) -> Result<(), BadPattern> {
        for Shape { parts, directories_only } in super::glob::shapes(text, self.dialect)? {
            if self.targets.len() > MOST_TARGETS && self.dialect == Dialect::Ours {
                return Err(BadPattern::TooManyInFile);
            }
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
                        hit(if way.last().is_some_and(is_spelled) {
                            Role::LiteralParent
                        } else {
                            Role::WildcardParent
                        }),
                        way,
                        true,
                    );
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, hit: Hit, parts: &[Part], directories_only: bool) {
        let cased = |glob: &str| match self.case {
            Case::Exact => glob.to_owned(),
            Case::AsciiFolded => glob.to_ascii_lowercase(),
            Case::Folded => names::fold_text(glob),
        };
        let (name, above) = match parts.split_last() {
            Some((Part::Name { glob, .. }, above)) => (cased(glob), above),
            _ => ("*".to_owned(), parts),
        };
        let above = above.iter().map(|part| match part {
            Part::Name { glob, literal } => Part::Name { glob: cased(glob), literal: *literal },
            Part::AnyDepth => Part::AnyDepth,
        });
        let target = Target { hit, above: above.collect(), name: name.into(), directories_only };
        self.prefilter.add(self.targets.len(), &target.name);
        self.targets.push(target);
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    pub fn top(&self) -> Progress {
        let names_directories = |index: &usize| !matches!(*self.targets[*index].above, [] | [Part::AnyDepth]);
        self.progress(true, (0..self.targets.len()).filter(names_directories).map(|index| (index, 0)))
    }

    /// The progress inside the directory `name`.
    pub fn enter(&self, progress: &Progress, name: &[u8]) -> Progress {
        let step = |&(index, matched): &(usize, usize)| match self.targets[index].above.get(matched)? {
            Part::AnyDepth => Some((index, matched)),
            Part::Name { glob, .. } => glob_matches(glob, name).then_some((index, matched + 1)),
        };
        self.progress(false, progress.matched.iter().filter_map(step))
    }

    fn progress(&self, is_top: bool, reached: impl Iterator<Item = (usize, usize)>) -> Progress {
        let mut all = Vec::new();
        for (index, matched) in reached {
            all.push((index, matched));
            // `**` also stands for no directory at all.
            all.extend(
                (self.targets[index].above.get(matched) == Some(&Part::AnyDepth)).then_some((index, matched + 1)),
            );
        }
        all.sort_unstable();
        all.dedup();
        Progress { is_top, matched: all }
    }

    /// The patterns that could hit something in or below a directory that lies below their folder.
    pub fn reaching(&self, progress: &Progress) -> BTreeSet<usize> {
        let anywhere = self.targets.iter().filter(|target| *target.above == [Part::AnyDepth]);
        let on_the_way = progress.matched.iter().map(|(index, _)| &self.targets[*index]);
        anywhere.chain(on_the_way).map(|target| target.hit.pattern).collect()
    }

    /// A pattern may hit more than once, and the hits come in no order.
    #[inline]
    pub fn for_each_hit<'p>(
        &self,
        progress: impl Fn() -> &'p Progress,
        name: &[u8],
        kind: Kind,
        mut on_hit: impl FnMut(Hit),
    ) {
        // Git takes a link for a file. In our dialect `dir/` also covers a link that stands in for the directory.
        let is_directory = kind == Kind::Directory || (kind == Kind::Link && self.dialect == Dialect::Ours);
        self.prefilter.for_each_candidate(name, |index| {
            let target = &self.targets[index];
            let is_here = || match &*target.above {
                [] => progress().is_top,
                [Part::AnyDepth] => true,
                above => progress().matched.binary_search(&(index, above.len())).is_ok(),
            };
            if (is_directory || !target.directories_only) && glob_matches(&target.name, name) && is_here() {
                on_hit(target.hit);
            }
        });
    }
}

fn glob_matches(glob: &str, name: &[u8]) -> bool {
    gix_glob::wildmatch(glob.into(), name.into(), Mode::empty())
}
