//! What Cedar is told about a path, beyond its name.

use std::sync::Arc;

use super::{FileKind, RuleKind, Statement};

bitflags::bitflags! {
    /// Each reaches Cedar as a `Pattern`: `READ_ONLY_DIR` is `palisade:read-only-dir`. The files in `policies/` say
    /// what follows from them, and the top of `patterns.cedar` defines those without a comment here.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Facts: u32 {
        const OUTSIDE = 1;
        const ROOT = 1 << 1;
        const GIT = 1 << 2;
        const TEMPORARY = 1 << 3;
        const READ_ONLY_DIR = 1 << 4;
        const THROUGH_LINK = 1 << 5;
        /// It is `__pycache__`, `.DS_Store`, `Thumbs.db` or a folder with a `CACHEDIR.TAG`, or inside one.
        const CACHE = 1 << 6;
        const PASSAGE = 1 << 7;
        const PARTLY_OPEN = 1 << 8;
        const NAMED = 1 << 9;
        const AT_FAULT = 1 << 10;
        const MOVES_ALONG = 1 << 11;
        const DISPOSABLE = 1 << 12;
        const PARENT_FOR_MOVE = 1 << 13;
        const GAINS_ACCESS = 1 << 14;
        /// It is the directory that holds the journal, or inside it.
        const STATE_DIRECTORY = 1 << 20;
        /// The request comes from the command `palisade undo`.
        const UNDO_BY_PERSON = 1 << 21;
        const ON_REQUEST = 1 << 24;
        /// The request is that of a command under `exec`, or of a client's own tool.
        const OTHER_PROGRAM = 1 << 25;
        /// It is forbidden, and git tracks it or something in it. Only another program's request has this fact.
        const TRACKED = 1 << 26;
        /// The command under `exec` has made it.
        const MADE_BY_COMMAND = 1 << 27;
        /// It is in the git directory of a repository that tracks a file which the command may not read.
        const SECRET_IN_HISTORY = 1 << 28;
    }
}

impl Facts {
    /// Those that a directory passes on to all in it.
    pub const INHERITED: Self = Self::GIT
        .union(Self::TEMPORARY)
        .union(Self::READ_ONLY_DIR)
        .union(Self::CACHE)
        .union(Self::STATE_DIRECTORY)
        .union(Self::UNDO_BY_PERSON);

    pub fn ids(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| format!("palisade:{}", name.to_lowercase().replace('_', "-")))
    }
}

/// A pattern's precedence: by kind of file, then by the depth of the file, then by the place in it.
pub(super) type Rank = (FileKind, usize, usize);

/// A pattern that covers a path, and that no `!` pattern lifts.
#[derive(Clone, Debug)]
pub struct PatternMatch {
    pub statement: Arc<Statement>,
    pub kind: RuleKind,
    /// How many names the path has that the pattern matched: the entry's own, or that of a directory above it.
    pub depth: usize,
    pub(super) rank: Rank,
    /// The `!` patterns that spell out that path on their way to something inside it.
    pub(super) spelled_by: Vec<Rank>,
}

impl PatternMatch {
    pub fn file_kind(&self) -> FileKind {
        self.rank.0
    }

    /// How many names the path of its file's folder has.
    pub fn file_depth(&self) -> usize {
        self.rank.1
    }
}

/// All that the rule files of one root say about one path.
#[derive(Clone, Debug, Default)]
pub struct PathFacts {
    /// The outermost first.
    pub matches: Vec<PatternMatch>,
    /// For a directory that holds tracked files: git's patterns that match it, and so cover all else in it.
    pub(super) for_untracked: Vec<PatternMatch>,
    /// The rule files above it that have a mistake.
    pub mistakes: Vec<Arc<Statement>>,
    pub facts: Facts,
}

impl PathFacts {
    pub fn of(facts: Facts) -> Self {
        Self { facts, ..Self::default() }
    }

    pub fn is(&self, kind: RuleKind) -> bool {
        self.matches.iter().any(|found| found.kind == kind)
    }

    /// Ignored or read on request: hidden, but no secret by the rules.
    pub fn is_ignored_or_on_request(&self) -> bool {
        self.matches.iter().any(|found| found.kind.ignores_or_is_on_request())
    }

    pub fn is_hidden(&self) -> bool {
        self.matches.iter().any(|found| found.kind.hides())
    }

    /// The statements whose `Pattern` the path is in, in the order in which a denial should name them. A mistake
    /// quotes its file, so it comes after whatever hides that file.
    pub fn statements(&self) -> Vec<&Arc<Statement>> {
        let of_kind = |kind| self.matches.iter().filter(move |found| found.kind == kind).map(|found| &found.statement);
        let hiding = RuleKind::ALL.into_iter().filter(|kind| kind.hides()).flat_map(of_kind);
        let others = RuleKind::ALL.into_iter().filter(|kind| !kind.hides()).flat_map(of_kind);
        let mut statements: Vec<&Arc<Statement>> = Vec::new();
        for statement in hiding.chain(&self.mistakes).chain(others) {
            if !statements.iter().any(|seen| seen.serial == statement.serial) {
                statements.push(statement);
            }
        }
        statements
    }
}
