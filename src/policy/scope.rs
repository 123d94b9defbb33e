//! Which patterns cover a path. This is where precedence and `!` are settled, without any I/O.

use std::sync::Arc;

use super::matcher::{Case, Matcher, Place, Role};
use super::{Key, RuleFile, Source, Statement};
use crate::sandbox::{Kind, names};

pub const TEMPORARY_PREFIX: &str = ".palisade-tmp-";

/// A fact about a path that the fixed policies know as a `Pattern`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Outside,
    Root,
    Git,
    Temporary,
    ReadOnlyDir,
    ThroughLink,
    /// The call named it, or it is ignored only by what also ignores the directory that the call named.
    Named,
}

impl Mark {
    pub const ALL: [Self; 7] =
        [Self::Outside, Self::Root, Self::Git, Self::Temporary, Self::ReadOnlyDir, Self::ThroughLink, Self::Named];
    const INHERITED: u8 = Self::Git.bit() | Self::Temporary.bit() | Self::ReadOnlyDir.bit();

    pub const fn bit(self) -> u8 {
        1 << self as u8
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Outside => "palisade:outside",
            Self::Root => "palisade:root",
            Self::Git => "palisade:git",
            Self::Temporary => "palisade:temporary",
            Self::ReadOnlyDir => "palisade:read-only-dir",
            Self::ThroughLink => "palisade:through-link",
            Self::Named => "palisade:named",
        }
    }
}

/// By source, then by the depth of the file, then by the place in it.
type Rank = (Source, usize, usize);

/// A pattern that covers a path.
#[derive(Clone, Debug)]
pub struct Cover {
    pub statement: Arc<Statement>,
    pub key: Key,
    /// The path is a directory, and a `!` pattern may lift something inside it.
    pub passable: bool,
    rank: Rank,
    /// How deep the path is that the pattern matched.
    depth: usize,
    /// The `!` patterns that spell out that path.
    spelled_by: Vec<Rank>,
}

impl Cover {
    pub fn is_from_git(&self) -> bool {
        self.rank.0 <= Source::Gitignore
    }

    /// Whether a `!` pattern reaches inside the directory that this pattern matched.
    fn yields_to(&self, lift: Rank) -> bool {
        let (source, depth, _) = lift;
        source == Source::Agents && (depth >= self.depth || self.spelled_by.contains(&lift))
    }
}

/// All that the rule files say about one path.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// The outermost first.
    pub covers: Vec<Cover>,
    /// The rule files above it that have a mistake.
    pub broken: Vec<Arc<Statement>>,
    /// The bits of its `Mark`s.
    pub marks: u8,
}

impl Standing {
    pub fn has(&self, key: Key) -> bool {
        self.covers.iter().any(|cover| cover.key == key)
    }
}

/// The rule files of one directory.
#[derive(Clone, Debug, Default)]
pub struct RuleFiles {
    pub files: Vec<Arc<RuleFile>>,
    /// The top of a repository, where the ignore files from above stop counting.
    pub is_repository: bool,
    /// What was read, beyond the names in the directory.
    pub sources: Vec<crate::sandbox::Source>,
}

#[derive(Clone, Debug)]
struct Layer {
    file: Arc<RuleFile>,
    matcher: Arc<Matcher>,
    depth: usize,
    /// Where the path below the file's folder starts in the scope's path.
    offset: usize,
    place: Place,
    may_lift: bool,
}

/// The rules in force inside one directory.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    depth: usize,
    /// Each name followed by `/`, as stored and folded.
    path: Vec<u8>,
    folded_path: Vec<u8>,
    layers: Vec<Layer>,
    inherited: Standing,
    /// Ignore patterns that cover the root, and so do not count in it.
    dropped: Vec<u64>,
}

impl Scope {
    /// The scope that holds the top of the filesystem.
    pub fn outermost(built_in: &Arc<RuleFile>) -> Self {
        let mut scope = Self::default();
        scope.add(built_in, true);
        scope
    }

    /// The standing of an entry of this directory.
    pub fn judge(&self, name: &[u8], kind: Kind) -> Standing {
        let folded = names::fold(name);
        let depth = self.depth + 1;
        let mut standing = self.inherited.clone();
        let mut lifts: Vec<(Key, Rank, Role)> = Vec::new();
        for layer in &self.layers {
            let name = if layer.matcher.case == Case::Folded { &*folded } else { name };
            if !layer.matcher.may_hit(name) {
                continue;
            }
            for hit in layer.matcher.hits(&layer.place, name, kind) {
                let rule = &layer.file.rules[hit.pattern];
                let rank = (layer.file.source, layer.depth, hit.pattern);
                if rule.lifts {
                    lifts.extend(layer.may_lift.then_some((rule.key, rank, hit.role)));
                } else if !self.dropped.contains(&rule.statement.serial) {
                    let statement = rule.statement.clone();
                    standing.covers.push(Cover {
                        statement,
                        key: rule.key,
                        passable: false,
                        rank,
                        depth,
                        spelled_by: Vec::new(),
                    });
                }
            }
        }
        standing.covers.retain_mut(|cover| {
            cover.passable = false;
            for &(_, lift, role) in lifts.iter().filter(|(key, lift, _)| *key == cover.key && *lift > cover.rank) {
                if role == Role::SpelledWay && cover.depth == depth {
                    cover.spelled_by.push(lift);
                }
                match role {
                    Role::Whole if cover.depth == depth || cover.yields_to(lift) => return false,
                    Role::Whole => {}
                    Role::Way | Role::SpelledWay => cover.passable |= kind == Kind::Directory && cover.yields_to(lift),
                }
            }
            true
        });
        if *folded == *b".git" {
            standing.marks |= Mark::Git.bit();
        } else if folded.starts_with(TEMPORARY_PREFIX.as_bytes()) {
            standing.marks |= Mark::Temporary.bit();
        }
        standing
    }

    /// Judges a root or a directory above one. The user named the root, so no ignore pattern keeps it out.
    pub fn judge_toward_root(&mut self, name: &[u8], kind: Kind) -> Standing {
        let mut standing = self.judge(name, kind);
        let ignoring = standing.covers.extract_if(.., |cover| cover.key == Key::Ignore);
        self.dropped.extend(ignoring.map(|cover| cover.statement.serial));
        standing
    }

    /// The scope inside the entry `name`, which was judged to have `standing` and holds `files`.
    pub fn enter(&self, name: &[u8], standing: &Standing, files: &RuleFiles) -> Self {
        let mut inner = Self {
            depth: self.depth + 1,
            path: [&self.path, name, b"/"].concat(),
            folded_path: [&self.folded_path, &*names::fold(name), b"/"].concat(),
            layers: Vec::with_capacity(self.layers.len() + files.files.len()),
            inherited: Standing { marks: standing.marks & Mark::INHERITED, ..standing.clone() },
            dropped: self.dropped.clone(),
        };
        let may_lift = !standing.has(Key::Forbidden) && !standing.has(Key::Ignore);
        let replaces = may_lift && files.files.iter().any(|file| file.replaces);
        if replaces {
            inner.inherited.covers.retain(|cover| cover.rank.0 != Source::Agents);
        }
        for layer in &self.layers {
            let still_counts = match layer.file.source {
                Source::Agents => !replaces,
                Source::Gitignore | Source::GitExclude => !files.is_repository,
                Source::BuiltIn => true,
            };
            if still_counts {
                let path = inner.path_in(layer.matcher.case);
                let place = layer.matcher.place(&path[layer.offset..path.len() - 1]);
                inner.layers.push(Layer { place, file: layer.file.clone(), matcher: layer.matcher.clone(), ..*layer });
            }
        }
        for file in &files.files {
            inner.add(file, may_lift || file.source != Source::Agents);
        }
        inner
    }

    fn path_in(&self, case: Case) -> &[u8] {
        if case == Case::Folded { &self.folded_path } else { &self.path }
    }

    fn add(&mut self, file: &Arc<RuleFile>, may_lift: bool) {
        self.inherited.broken.extend(file.broken.clone());
        for matcher in &file.matchers {
            let offset = self.path_in(matcher.case).len();
            let (file, matcher) = (file.clone(), matcher.clone());
            self.layers.push(Layer { file, matcher, depth: self.depth, offset, place: Place::Top, may_lift });
        }
    }

    /// The covering patterns in force in this directory.
    pub fn patterns(&self) -> impl Iterator<Item = &Arc<Statement>> {
        self.layers.iter().flat_map(|layer| &layer.file.rules).filter(|rule| !rule.lifts).map(|rule| &rule.statement)
    }

    /// The ids of the patterns, `!` patterns too, that match an entry of this directory.
    pub fn matching(&self, name: &[u8], kind: Kind) -> Vec<String> {
        let folded = names::fold(name);
        let of_layer = |layer: &Layer| {
            let name = if layer.matcher.case == Case::Folded { &*folded } else { name };
            let hits = layer
                .matcher
                .may_hit(name)
                .then(|| layer.matcher.hits(&layer.place, name, kind))
                .into_iter()
                .flatten()
                .filter(|hit| hit.role == Role::Whole);
            hits.map(|hit| layer.file.rules[hit.pattern].statement.id.clone()).collect::<Vec<_>>()
        };
        self.layers.iter().flat_map(of_layer).collect()
    }
}
