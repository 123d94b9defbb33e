//! One source of patterns, compiled: an AGENTS.md, an ignore file, or the built-in defaults.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::frontmatter::{self, Frontmatter, Pattern};
use super::glob::{Dialect, trim_spaces};
use super::matcher::{Case, Matcher};
use super::{Cause, Ignored, Mistake, Statement};
use crate::printable::excerpt;

const FORBIDDEN_BY_DEFAULT: [&str; 13] = [
    ".env",
    ".env.*",
    "!.env.{example,sample,template,dist}",
    "!.env.*.{example,sample,template,dist}",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    ".ssh/",
    ".aws/",
    ".gnupg/",
    ".netrc",
    ".git-credentials",
];

/// A key of the frontmatter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RuleKind {
    Forbidden,
    Ignore,
    ReadOnly,
}

impl RuleKind {
    pub const ALL: [Self; 3] = [Self::Forbidden, Self::Ignore, Self::ReadOnly];

    /// Whether it keeps a path out of listings.
    pub fn hides(self) -> bool {
        self != Self::ReadOnly
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Forbidden => "forbidden",
            Self::ReadOnly => "read_only",
            Self::Ignore => "ignore",
        }
    }
}

/// In rising precedence: a `!` lifts only what ranks below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileKind {
    GitExclude,
    Gitignore,
    BuiltIn,
    Agents,
}

impl FileKind {
    pub const ALL: [Self; 4] = [Self::GitExclude, Self::Gitignore, Self::BuiltIn, Self::Agents];
}

#[derive(Debug)]
pub struct Rule {
    pub kind: RuleKind,
    /// A `!` pattern. Its statement is never given to Cedar: it takes paths out of other patterns.
    pub lifts: bool,
    pub statement: Arc<Statement>,
}

#[derive(Debug)]
pub struct RuleFile {
    /// The path that origins show.
    pub label: String,
    pub kind: FileKind,
    pub rules: Vec<Rule>,
    /// `inherit: false`
    pub replaces: bool,
    /// Set in place of the rules when the file has a mistake.
    pub mistake: Option<Arc<Statement>>,
    /// A line that looks like a rule, in a file whose frontmatter has none.
    pub stray_line: Option<usize>,
    pub(super) matchers: Vec<Matcher>,
}

impl RuleFile {
    /// `path` is where the file is, free of links. `content` may say why it could not be read.
    pub fn compile(kind: FileKind, label: &str, path: &Path, content: Result<&[u8], &str>, ignored: Ignored) -> Self {
        let compiled = content.map_err(|problem| Mistake::whole(problem.into())).and_then(|bytes| {
            let parsed = match kind {
                FileKind::Agents => frontmatter::parse(bytes)?.unwrap_or_default(),
                _ => Frontmatter { patterns: ignore_lines(&frontmatter::decode(bytes)), replaces: false },
            };
            let has_none = kind == FileKind::Agents && parsed == Frontmatter::default();
            let stray_line = has_none.then(|| frontmatter::stray_key(bytes)).flatten();
            Ok(Self {
                replaces: parsed.replaces,
                stray_line,
                ..Self::of_patterns(kind, label, parsed.patterns, ignored)?
            })
        });
        compiled.unwrap_or_else(|mistake| Self {
            mistake: Some(Statement::mistake(label, path, mistake)),
            ..Self::empty(kind, label)
        })
    }

    fn empty(kind: FileKind, label: &str) -> Self {
        let (rules, matchers) = (Vec::new(), Vec::new());
        Self { label: label.into(), kind, rules, replaces: false, mistake: None, stray_line: None, matchers }
    }

    #[expect(clippy::expect_used, reason = "the patterns are fixed, and every test compiles them")]
    pub(super) fn built_in(ignored: Ignored) -> Self {
        let forbidden = FORBIDDEN_BY_DEFAULT.map(|text| (RuleKind::Forbidden, text));
        let patterns = forbidden.into_iter().chain([(RuleKind::Ignore, ".git")]);
        let patterns = patterns.map(|(kind, text)| Pattern { kind, text: text.into(), line: 0 }).collect();
        Self::of_patterns(FileKind::BuiltIn, "built-in", patterns, ignored).expect("the built-in patterns are valid")
    }

    fn of_patterns(file: FileKind, label: &str, patterns: Vec<Pattern>, ignored: Ignored) -> Result<Self, Mistake> {
        let dialect = if file >= FileKind::BuiltIn { Dialect::Ours } else { Dialect::Git };
        let (mut exact, mut folded) = (Matcher::new(dialect, Case::Exact), Matcher::new(dialect, Case::Folded));
        let mut rules = Vec::with_capacity(patterns.len());
        let mut seen: HashMap<String, usize> = HashMap::default();
        for Pattern { kind, text, line } in patterns {
            let matcher = if kind == RuleKind::Ignore && file != FileKind::BuiltIn { &mut exact } else { &mut folded };
            let lifts = text.starts_with('!');
            match matcher.add(rules.len(), &text[usize::from(lifts)..], lifts) {
                Ok(()) => {}
                // To git, a pattern that it cannot read matches nothing.
                Err(_) if dialect == Dialect::Git => continue,
                Err(bad) => return Err(Mistake::at(line, format!("`{}` is a bad pattern: {bad}", excerpt(&text)))),
            }
            let id = format!("{label}:{}:{text}", kind.name());
            let times = *seen.entry(id.clone()).and_modify(|times| *times += 1).or_insert(1);
            let id = if times == 1 { id } else { format!("{label}:{}#{times}:{text}", kind.name()) };
            let origin = if file == FileKind::BuiltIn { label.into() } else { format!("{label}:{line}") };
            let statement = Statement::new(id, origin, Cause::Pattern { kind, pattern: text, ignored });
            rules.push(Rule { kind, lifts, statement });
        }
        let matchers = [exact, folded].into_iter().filter(|matcher| !matcher.is_empty()).collect();
        Ok(Self { rules, matchers, ..Self::empty(file, label) })
    }

    pub fn says_anything(&self) -> bool {
        !self.rules.is_empty() || self.replaces || self.mistake.is_some()
    }

    /// Whether it can take away from the rules above it.
    pub fn lifts_anything(&self) -> bool {
        self.replaces || self.rules.iter().any(|rule| rule.lifts)
    }

    /// Whether the two mean the same, wherever their lines are.
    pub fn means_the_same_as(&self, other: &Self) -> bool {
        fn patterns(file: &RuleFile, kind: RuleKind) -> impl Iterator<Item = Option<&str>> {
            file.rules.iter().filter(move |rule| rule.kind == kind).map(|rule| rule.statement.pattern())
        }
        self.replaces == other.replaces
            && self.mistake.is_some() == other.mistake.is_some()
            && RuleKind::ALL.into_iter().all(|kind| patterns(self, kind).eq(patterns(other, kind)))
    }
}

fn ignore_lines(text: &str) -> Vec<Pattern> {
    // A byte that is not UTF-8 is matched loosely, which is safe only where it hides more.
    let counts = |line: &str| !(line.starts_with('#') || line.starts_with('!') && line.contains('\u{fffd}'));
    let lines = (1..).zip(text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)));
    lines
        .filter(|(_, text)| counts(text))
        .map(|(line, text)| Pattern { kind: RuleKind::Ignore, text: trim_spaces(text).into(), line })
        .collect()
}
