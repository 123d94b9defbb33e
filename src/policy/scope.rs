//! Which patterns cover a path. This is where precedence and `!` are settled, without any I/O.

use std::sync::Arc;

use super::facts::Rank;
use super::matcher::{Case, Hit, Matcher, Progress, Role};
use super::{Facts, FileKind, FolderFiles, PathFacts, PatternMatch, Rule, RuleFile, RuleKind, Statement};
use crate::sandbox::{Kind, TEMPORARY_PREFIX, names};

/// One matcher of a rule file, on its way down from the file's folder.
#[derive(Clone, Debug)]
struct ActiveMatcher {
    file: Arc<RuleFile>,
    index: usize,
    /// Of the file's folder.
    depth: usize,
    progress: Progress,
    /// False for an AGENTS.md in a hidden directory.
    may_lift: bool,
}

impl ActiveMatcher {
    fn matcher(&self) -> &Matcher {
        &self.file.matchers[self.index]
    }

    fn cased<'a>(&self, name: &'a [u8], folded: &'a [u8]) -> &'a [u8] {
        if self.matcher().case == Case::Folded { folded } else { name }
    }
}

/// A `!` pattern that matches an entry, or leads through it.
struct Lift {
    kind: RuleKind,
    rank: Rank,
    role: Role,
}

/// The rules of one root that are in force inside one directory.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    depth: usize,
    matchers: Vec<ActiveMatcher>,
    /// What holds for every entry, because it holds for the directory.
    pub inherited: PathFacts,
    /// The serials of the ignore patterns that cover the root, and so do not count in it.
    dropped: Vec<u64>,
}

impl Scope {
    /// The scope that holds the top of the filesystem.
    pub fn outermost(built_in: &Arc<RuleFile>) -> Self {
        let mut scope = Self::default();
        scope.add(built_in, true);
        scope
    }

    /// What the rules say about an entry of this directory.
    pub fn facts_of(&self, name: &[u8], kind: Kind) -> PathFacts {
        let (folded, depth) = (names::fold(name), self.depth + 1);
        let (mut found, mut lifts) = (self.inherited.clone(), Vec::new());
        self.for_each_hit(name, &folded, kind, |active, hit| {
            let (rule, rank) = (&active.file.rules[hit.pattern], (active.file.kind, active.depth, hit.pattern));
            if rule.lifts {
                lifts.extend(active.may_lift.then_some(Lift { kind: rule.kind, rank, role: hit.role }));
            } else if !self.dropped.contains(&rule.statement.serial) {
                let (statement, kind) = (rule.statement.clone(), rule.kind);
                found.matches.push(PatternMatch { statement, kind, depth, rank, spelled_by: Vec::new() });
            }
        });
        if found.matches.len() > 1 {
            found.matches.sort_by_key(|found| (found.depth, found.rank));
        }
        if !lifts.is_empty() {
            apply_lifts(&mut found, &lifts, depth, kind);
        }
        if *folded == *b".git" {
            found.facts |= Facts::GIT;
        } else if folded.starts_with(TEMPORARY_PREFIX.as_bytes()) {
            found.facts |= Facts::TEMPORARY | Facts::CACHE;
        } else if matches!(name, b"__pycache__" | b".DS_Store" | b"Thumbs.db") {
            found.facts |= Facts::CACHE;
        }
        found
    }

    /// The same for a root or a directory above one. The user named the root, so no ignore pattern keeps it out.
    pub fn facts_toward_root(&mut self, name: &[u8], kind: Kind) -> PathFacts {
        let mut found = self.facts_of(name, kind);
        let ignoring = found.matches.extract_if(.., |found| found.kind == RuleKind::Ignore);
        self.dropped.extend(ignoring.map(|found| found.statement.serial));
        found.facts -= Facts::CACHE;
        found
    }

    /// The scope inside the entry `name`, which has `facts` and holds `files`.
    pub fn enter(&self, name: &[u8], facts: &PathFacts, files: &FolderFiles) -> Self {
        let mut inner = Self {
            depth: self.depth + 1,
            matchers: Vec::with_capacity(self.matchers.len() + files.files.len()),
            inherited: PathFacts { facts: facts.facts & Facts::INHERITED, ..facts.clone() },
            dropped: self.dropped.clone(),
        };
        let may_lift = !facts.is_hidden();
        let replaces = may_lift && files.files.iter().any(|file| file.replaces);
        if replaces {
            inner.inherited.matches.retain(|found| found.rank.0 != FileKind::Agents);
        }
        let still_counts = |active: &&ActiveMatcher| match active.file.kind {
            FileKind::Agents => !replaces,
            FileKind::Gitignore | FileKind::GitExclude => !files.is_repository,
            FileKind::BuiltIn => true,
        };
        let folded = names::fold(name);
        for active in self.matchers.iter().filter(still_counts) {
            let progress = active.matcher().enter(&active.progress, active.cased(name, &folded));
            inner.matchers.push(ActiveMatcher { progress, file: active.file.clone(), ..*active });
        }
        for file in &files.files {
            inner.add(file, may_lift || file.kind != FileKind::Agents);
        }
        inner
    }

    fn add(&mut self, file: &Arc<RuleFile>, may_lift: bool) {
        if let Some(mistake) = &file.mistake {
            self.inherited.mistakes.push(mistake.clone());
        }
        for (index, matcher) in file.matchers.iter().enumerate() {
            let (file, depth, progress) = (file.clone(), self.depth, matcher.top());
            self.matchers.push(ActiveMatcher { file, index, depth, progress, may_lift });
        }
    }

    #[inline]
    fn for_each_hit(&self, name: &[u8], folded: &[u8], kind: Kind, mut on_hit: impl FnMut(&ActiveMatcher, Hit)) {
        for active in &self.matchers {
            active.matcher().for_each_hit(
                || &active.progress,
                active.cased(name, folded),
                kind,
                |hit| on_hit(active, hit),
            );
        }
    }

    /// Whether whatever `other` could cover in this directory is sure to be covered here too: the patterns that reach
    /// it are the same, but for new ones that cover.
    pub fn covers_all_of(&self, other: &Self) -> bool {
        fn reaching(scope: &Scope) -> impl Iterator<Item = (usize, &Rule)> {
            scope.matchers.iter().flat_map(|active| {
                let patterns = active.matcher().reaching(&active.progress).into_iter();
                patterns.map(|pattern| (active.depth, &active.file.rules[pattern]))
            })
        }
        let mut old = reaching(other).map(|(depth, rule)| (depth, rule.statement.pattern())).peekable();
        reaching(self).all(|(depth, rule)| old.next_if_eq(&(depth, rule.statement.pattern())).is_some() || !rule.lifts)
            && old.peek().is_none()
    }

    /// The covering patterns in force in this directory.
    pub fn patterns(&self) -> impl Iterator<Item = &Arc<Statement>> {
        let rules = self.matchers.iter().flat_map(|active| &active.file.rules);
        rules.filter(|rule| !rule.lifts).map(|rule| &rule.statement)
    }

    /// The ids of the patterns, `!` patterns too, that match an entry of this directory.
    pub fn matching(&self, name: &[u8], kind: Kind) -> Vec<String> {
        let mut ids = Vec::new();
        self.for_each_hit(name, &names::fold(name), kind, |active, hit| {
            ids.extend((hit.role == Role::Whole).then(|| active.file.rules[hit.pattern].statement.id.clone()));
        });
        ids
    }
}

/// Takes out the matches that a `!` pattern lifts, and notes whether one may lift something inside a directory.
fn apply_lifts(found: &mut PathFacts, lifts: &[Lift], depth: usize, kind: Kind) {
    let (mut hidden_inside, mut read_only_inside) = (false, false);
    found.matches.retain_mut(|covering| {
        let mut may_lift_inside = false;
        for lift in lifts.iter().filter(|lift| lift.kind == covering.kind && lift.rank > covering.rank) {
            if lift.role == Role::SpelledWay && covering.depth == depth {
                covering.spelled_by.push(lift.rank);
            }
            // Only an AGENTS.md reaches into a covered directory: from inside it, or by spelling it out.
            let (file, file_depth, _) = lift.rank;
            let reaches_in =
                file == FileKind::Agents && (file_depth >= covering.depth || covering.spelled_by.contains(&lift.rank));
            match lift.role {
                Role::Whole if covering.depth == depth || reaches_in => return false,
                Role::Whole => {}
                Role::Way | Role::SpelledWay => may_lift_inside |= reaches_in,
            }
        }
        *(if covering.kind.hides() { &mut hidden_inside } else { &mut read_only_inside }) |= !may_lift_inside;
        true
    });
    if kind == Kind::Directory {
        found.facts.set(Facts::PASSAGE, found.is_hidden() && !hidden_inside);
        found.facts.set(Facts::PARTLY_OPEN, found.is(RuleKind::ReadOnly) && !read_only_inside);
    }
}
