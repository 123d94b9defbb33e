//! Which patterns cover a path. This is where precedence and `!` are settled, without any I/O.

use std::sync::Arc;

use bstr::ByteSlice;

use super::facts::Rank;
use super::matcher::{Hit, Matcher, Progress, Role};
use super::{Facts, FileKind, FolderFiles, PathFacts, PatternMatch, Repository, Rule, RuleFile, RuleKind, Statement};
use crate::sandbox::{Kind, is_temporary_name, names};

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

    fn rank(&self, pattern: usize) -> Rank {
        (self.file.kind, self.depth, pattern)
    }
}

/// The repository that a directory is in.
#[derive(Clone, Debug)]
struct InRepository {
    repository: Arc<Repository>,
    /// Of its top.
    depth: usize,
    /// The directory's path from there, with a `/` after each name. `None` where git could track nothing so deep.
    prefix: Option<Vec<u8>>,
}

/// A `!` pattern that matches an entry, or leads through it.
struct Lift<'a> {
    rule: &'a Rule,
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
    repository: Option<InRepository>,
    /// It is inside the objects, the refs or the logs of a git directory.
    is_in_git_data: bool,
}

impl Scope {
    /// The scope that holds the top of the filesystem.
    pub fn outermost(built_in: &Arc<RuleFile>) -> Self {
        let mut scope = Self::default();
        scope.add(built_in, true);
        scope
    }

    pub fn ignores_case(&self) -> bool {
        self.repository.as_ref().is_some_and(|it| it.repository.settings.ignores_case)
    }

    /// The repository that this directory is in, and the directory's path from its top, with a `/` after each name.
    pub fn repository(&self) -> Option<(&Arc<Repository>, &[u8])> {
        self.repository.as_ref().and_then(|it| Some((&it.repository, it.prefix.as_deref()?)))
    }

    /// Whether git tracks an entry of this directory, or something in it.
    pub fn tracks(&self, name: &[u8]) -> bool {
        self.repository().is_some_and(|(repository, prefix)| {
            repository.tracked.has(&[prefix, name].concat())
                || repository.tracked.has_files_in(&[prefix, name, b"/"].concat())
        })
    }

    /// What the rules say about an entry of this directory.
    pub fn facts_of(&self, name: &[u8], kind: Kind) -> PathFacts {
        self.facts_with_lifts(name, kind, |_, _| {})
    }

    /// The same, and `on_lift` learns which `!` pattern lifted which other.
    pub fn facts_with_lifts(&self, name: &[u8], kind: Kind, on_lift: impl FnMut(&Rule, &PatternMatch)) -> PathFacts {
        let folded = names::fold(name);
        let mut found = self.inherited.clone();
        for original in originals_of_copy(name) {
            let of_original = self.facts_of(original, kind).matches.into_iter();
            found.matches.extend(of_original.filter(|it| it.kind == RuleKind::Forbidden && it.depth > self.depth));
        }
        let lifts = self.add_matches(&mut found, (name, &folded), kind);
        if !found.matches.is_empty() {
            self.spare_tracked(&mut found, name, kind);
            found.matches.sort_by_key(|found| (found.depth, found.rank));
            apply_lifts(&mut found, &lifts, (self.depth + 1, kind), on_lift);
            found.facts.set(Facts::ON_REQUEST, found.is(RuleKind::ReadOnRequest));
        }
        found.facts |= facts_by_name(name, &folded);
        found
    }

    /// Adds the covering patterns that match an entry, and gives the `!` patterns.
    #[inline]
    fn add_matches(&self, found: &mut PathFacts, (name, folded): (&[u8], &[u8]), kind: Kind) -> Vec<Lift<'_>> {
        let mut lifts = Vec::new();
        self.for_each_hit(name, folded, kind, |active, hit| {
            let (rule, rank) = (&active.file.rules[hit.pattern], active.rank(hit.pattern));
            // `read_on_request` opens what is ignored, so it is void wherever a `!` would be.
            let is_void = !active.may_lift && (rule.lifts || rule.kind == RuleKind::ReadOnRequest);
            if rule.lifts && !is_void {
                lifts.push(Lift { rule, rank, role: hit.role });
            } else if !is_void && !self.dropped.contains(&rule.statement.serial) && !self.is_left_to_git(name, rule) {
                let (statement, kind, depth) = (rule.statement.clone(), rule.kind, self.depth + 1);
                found.matches.push(PatternMatch { statement, kind, depth, rank, spelled_by: Vec::new() });
            }
        });
        lifts
    }

    /// Whether a pattern matches one of git's own files only by chance, as `*.lock` does `.git/index.lock`. A file that
    /// someone has put into a git directory can still be a secret.
    fn is_left_to_git(&self, name: &[u8], rule: &Rule) -> bool {
        self.inherited.facts.contains(Facts::GIT)
            && !rule.statement.pattern().is_some_and(|pattern| pattern.to_ascii_lowercase().contains(".git/"))
            && (!rule.kind.hides() || (rule.kind == RuleKind::Forbidden && self.is_git_data(name)))
    }

    fn is_git_data(&self, name: &[u8]) -> bool {
        let has_such_name = matches!(name, b"objects" | b"refs" | b"logs") || name.ends_with(b".lock");
        self.is_in_git_data || (has_such_name && self.inherited.facts.contains(Facts::GIT))
    }

    /// A repository's ignore patterns cover neither a file that it tracks nor the directories on the way to one.
    fn spare_tracked(&self, found: &mut PathFacts, name: &[u8], kind: Kind) {
        let Some(InRepository { repository, depth, prefix: Some(prefix) }) = &self.repository else { return };
        let is_its_own = |it: &PatternMatch| it.file_kind().is_from_git() && it.file_depth() >= *depth;
        if !found.matches.iter().any(is_its_own) {
            return;
        }
        let path = [&prefix[..], name, if kind == Kind::Directory { b"/" } else { b"" }].concat();
        if repository.tracked.has(&path) {
            found.matches.retain(|it| !is_its_own(it));
        } else if kind == Kind::Directory && repository.tracked.has_files_in(&path) {
            found.for_untracked = found.matches.extract_if(.., |it| is_its_own(it)).collect();
        }
    }

    /// The facts of a root or a directory above one. The user named the root, so no pattern sets it aside, and one that
    /// would counts for nothing in it.
    pub fn facts_toward_root(&mut self, name: &[u8], kind: Kind) -> PathFacts {
        let mut found = self.facts_of(name, kind);
        let hiding = found.matches.extract_if(.., |found| found.kind.ignores_or_is_on_request());
        self.dropped.extend(hiding.map(|found| found.statement.serial));
        found.facts -= Facts::CACHE | Facts::ON_REQUEST;
        found
    }

    /// The scope inside a served directory. A pattern from above that would hide every file in it is dropped too, as
    /// `*` with `!*/` is in a repository of dotfiles.
    pub fn enter_root(&self, name: &[u8], facts: &PathFacts, files: &FolderFiles) -> Self {
        let mut outer = self.clone();
        outer.facts_toward_root(name, Kind::Directory);
        let bare =
            outer.enter(name, facts, &FolderFiles { repository: files.repository.clone(), ..FolderFiles::default() });
        let [short, long] =
            [&b"\x01"[..], b"\x02\x03.\x04"].map(|any_file| bare.facts_of(any_file, Kind::File).matches);
        let hides_both = |it: &&PatternMatch| {
            it.kind.ignores_or_is_on_request()
                && it.depth > bare.depth
                && long.iter().any(|other| other.rank == it.rank)
        };
        let hiding_all: Vec<u64> = short.iter().filter(hides_both).map(|it| it.statement.serial).collect();
        if !hiding_all.is_empty() && !bare.spares_some_file() {
            outer.dropped.extend(hiding_all);
        }
        outer.enter(name, facts, files)
    }

    /// Whether a file in this directory is tracked, or a `!` pattern is meant for one. `!.bashrc` is meant for none.
    fn spares_some_file(&self) -> bool {
        let is_for_files_here = |pattern: &str| !pattern.ends_with('/') && pattern.contains(['*', '?', '[', '/']);
        let mut lifts = self.reaching().filter(|(_, rule)| rule.lifts && rule.kind.ignores_or_is_on_request());
        let has_tracked =
            |it: &InRepository| it.prefix.as_ref().is_some_and(|path| it.repository.tracked.has_files_in(path));
        lifts.any(|(_, rule)| rule.statement.pattern().is_some_and(is_for_files_here))
            || self.repository.as_ref().is_some_and(has_tracked)
    }

    /// The patterns from above that could match something in this directory, each with the depth of its file.
    fn reaching(&self) -> impl Iterator<Item = (Rank, &Rule)> {
        self.matchers.iter().flat_map(|active| {
            let patterns = active.matcher().reaching(&active.progress).into_iter();
            patterns.map(|pattern| (active.rank(pattern), &active.file.rules[pattern]))
        })
    }

    /// The scope inside the entry `name`, which has `facts` and holds `files`.
    pub fn enter(&self, name: &[u8], facts: &PathFacts, files: &FolderFiles) -> Self {
        let mut inner = Self {
            depth: self.depth + 1,
            matchers: Vec::with_capacity(self.matchers.len() + files.files.len()),
            inherited: PathFacts { facts: facts.facts & Facts::INHERITED, ..facts.clone() },
            dropped: self.dropped.clone(),
            is_in_git_data: self.is_git_data(name),
            repository: match &files.repository {
                Some(top) => {
                    Some(InRepository { repository: top.clone(), depth: self.depth + 1, prefix: Some(Vec::new()) })
                }
                None => self.repository.as_ref().map(|outer| InRepository {
                    prefix: outer.prefix.as_ref().filter(|it| it.len() < 8192).map(|it| [it, name, b"/"].concat()),
                    repository: outer.repository.clone(),
                    depth: outer.depth,
                }),
            },
        };
        let for_untracked = std::mem::take(&mut inner.inherited.for_untracked);
        inner.inherited.matches.extend(for_untracked);
        let may_lift = !facts.is_hidden();
        let replaces = may_lift && files.files.iter().any(|file| file.replaces);
        if replaces {
            inner.inherited.matches.retain(|found| found.rank.0 != FileKind::Agents);
        }
        let still_counts = |active: &&ActiveMatcher| match active.file.kind {
            FileKind::Agents => !replaces,
            kind => !(kind.is_from_git() && files.repository.is_some()),
        };
        let folded = names::fold(name);
        for active in self.matchers.iter().filter(still_counts) {
            let progress = active.matcher().enter(&active.progress, &active.matcher().case.apply(name, &folded));
            inner.matchers.push(ActiveMatcher { progress, file: active.file.clone(), ..*active });
        }
        for file in &files.files {
            inner.add(file, may_lift || file.kind != FileKind::Agents);
        }
        files.untrusted.iter().for_each(|file| inner.add(file, false));
        inner
    }

    pub(super) fn add(&mut self, file: &Arc<RuleFile>, may_lift: bool) {
        if let Some(mistake) = &file.mistake {
            self.inherited.mistakes.push(mistake.clone());
        }
        for (index, matcher) in file.matchers.iter().enumerate() {
            let (file, depth, progress) = (file.clone(), self.depth, matcher.top());
            self.matchers.push(ActiveMatcher { file, index, depth, progress, may_lift });
        }
    }

    #[inline]
    fn for_each_hit<'s>(
        &'s self,
        name: &[u8],
        folded: &[u8],
        kind: Kind,
        mut on_hit: impl FnMut(&'s ActiveMatcher, Hit),
    ) {
        for active in &self.matchers {
            active.matcher().for_each_hit(
                || &active.progress,
                &active.matcher().case.apply(name, folded),
                kind,
                |hit| on_hit(active, hit),
            );
        }
    }

    /// Whether whatever `other` could cover in this directory is sure to be covered here too: the patterns that reach
    /// it are the same, but for new ones that cover.
    pub fn covers_all_of(&self, other: &Self) -> bool {
        let mut old = other.reaching().map(|((_, depth, _), rule)| (depth, rule.statement.pattern())).peekable();
        let is_covered = self
            .reaching()
            .all(|((_, depth, _), rule)| old.next_if_eq(&(depth, rule.statement.pattern())).is_some() || !rule.lifts);
        is_covered && old.peek().is_none()
    }

    /// Whether an AGENTS.md in this directory could take anything away from the rules that reach it from above.
    pub fn could_be_lifted_by(&self, file: &RuleFile) -> bool {
        let covering = || {
            let inherited = self.inherited.matches.iter().map(|it| (it.file_kind(), it.kind));
            inherited.chain(self.reaching().filter(|(_, rule)| !rule.lifts).map(|(rank, rule)| (rank.0, rule.kind)))
        };
        let could_lift = |rule: &Rule| match rule.statement.pattern().unwrap_or_default().trim_start_matches('!') {
            _ if !rule.lifts => rule.kind == RuleKind::ReadOnRequest,
            // One plain path can simply be tried.
            path if path.trim_end_matches('/').contains('/') && !path.contains(['*', '?', '[', '{', '\\']) => {
                let names = path.split('/').filter(|name| !matches!(*name, "" | ".")).map(str::as_bytes);
                let enter = |scope: Self, name| {
                    scope.enter(name, &scope.facts_of(name, Kind::Directory), &FolderFiles::default())
                };
                names.fold(self.clone(), enter).inherited.is(rule.kind)
            }
            _ => covering().any(|(_, kind)| kind == rule.kind),
        };
        (file.replaces && covering().any(|(file, _)| file == FileKind::Agents)) || file.rules.iter().any(could_lift)
    }

    /// The AGENTS.md files that are in force in this directory, outermost first.
    pub fn agents_files(&self) -> impl Iterator<Item = &Arc<RuleFile>> {
        self.matchers
            .iter()
            .filter(|active| active.index == 0 && active.file.kind == FileKind::Agents)
            .map(|it| &it.file)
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

fn facts_by_name(name: &[u8], folded: &[u8]) -> Facts {
    match name {
        _ if folded == b".git" => Facts::GIT,
        _ if is_temporary_name(folded) => Facts::TEMPORARY | Facts::CACHE,
        b"__pycache__" | b".DS_Store" | b"Thumbs.db" => Facts::CACHE,
        _ => Facts::empty(),
    }
}

/// The names of which an editor or a merge tool would have made this the copy. Vim adds no dot to a name that has one.
#[inline]
fn originals_of_copy(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let without = |ending: &[u8]| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(start)
    };
    let originals = match name {
        [b'#', original @ .., b'#'] => [Some(original), None],
        [.., b'~'] => {
            let plain = name.trim_end_with(|c| c == '~');
            [Some(plain), plain.trim_end_with(|c| c.is_ascii_digit()).strip_suffix(b".~")]
        }
        [b'.', original @ .., b'.', b's', b'w', b'n'..=b'p'] => [Some(original), name.get(..=original.len())],
        [.., b'k' | b'K'] => [without(b".bak"), None],
        [.., b'g' | b'G'] => [without(b".orig"), None],
        _ => [None, None],
    };
    // The bound keeps a name made of endings alone from being tried in thousands of ways.
    originals
        .into_iter()
        .flatten()
        .filter(move |original| !original.is_empty() && name.iter().filter(|byte| **byte == b'.').count() <= 12)
}

/// Takes out the matches that a `!` pattern lifts, and notes whether one may lift something inside a directory.
fn apply_lifts(
    found: &mut PathFacts,
    lifts: &[Lift<'_>],
    (depth, kind): (usize, Kind),
    mut on_lift: impl FnMut(&Rule, &PatternMatch),
) {
    // Gives `None` if the match is lifted, or else whether something inside the entry may be.
    let mut judge = |covering: &mut PatternMatch| {
        let (mut may_lift_inside, rule_kind, rank) = (false, covering.kind, covering.rank);
        let outranks = |lift: &&Lift<'_>| lift.rank > rank && (lift.rank.0 == rank.0 || !lift.rank.0.is_personal());
        for lift in lifts.iter().filter(|lift| lift.rule.kind == rule_kind).filter(outranks) {
            if lift.role == Role::LiteralParent && covering.depth == depth {
                covering.spelled_by.push(lift.rank);
            }
            // Git's files never reach into a covered directory. Ours do from inside it, or by spelling it out.
            let (file, file_depth, _) = lift.rank;
            let reaches_in =
                file >= FileKind::Agents && (file_depth >= covering.depth || covering.spelled_by.contains(&lift.rank));
            match lift.role {
                Role::Whole if covering.depth == depth || reaches_in => {
                    on_lift(lift.rule, covering);
                    return None;
                }
                Role::Whole => {}
                Role::WildcardParent | Role::LiteralParent => may_lift_inside |= reaches_in,
            }
        }
        Some(may_lift_inside)
    };
    found.for_untracked.retain_mut(|covering| judge(covering).is_some());
    let (mut is_all_hidden, mut is_all_unchangeable) = (false, false);
    found.matches.retain_mut(|covering| {
        let Some(may_lift_inside) = judge(covering) else { return false };
        *(if covering.kind.hides() { &mut is_all_hidden } else { &mut is_all_unchangeable }) |= !may_lift_inside;
        true
    });
    if kind == Kind::Directory {
        found.facts.set(Facts::PASSAGE, found.is_hidden() && !is_all_hidden);
        found.facts.set(Facts::PARTLY_OPEN, found.matches.iter().any(|it| !it.kind.hides()) && !is_all_unchangeable);
    }
}
