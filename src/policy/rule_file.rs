//! One source of patterns, compiled: an AGENTS.md, a `rules.yaml`, an ignore file, or the built-in defaults.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::frontmatter::{self, Frontmatter, ListStyle, Pattern};
use super::glob::{Dialect, trim_spaces};
use super::matcher::{Case, Matcher};
use super::{Cause, Ignored, Mistake, Statement};
use crate::printable::excerpt;
use crate::sandbox::with_slashes;

const FORBIDDEN_BY_DEFAULT: [&str; 19] = [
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
    ".envrc",
    ".pypirc",
    ".pgpass",
    "*.tfstate",
    "*.tfstate.backup",
    "*.tfstate.*.backup",
];

/// A key of the frontmatter, in the order in which a denial names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RuleKind {
    Forbidden,
    ReadOnRequest,
    Ignore,
    ReadOnly,
    AskBeforeChange,
}

impl RuleKind {
    pub const ALL: [Self; 5] =
        [Self::Forbidden, Self::ReadOnRequest, Self::Ignore, Self::ReadOnly, Self::AskBeforeChange];

    /// Whether it keeps a path out of listings.
    pub fn hides(self) -> bool {
        self <= Self::Ignore
    }

    /// Whether it hides a path as clutter, and not as a secret.
    pub fn ignores_or_is_on_request(self) -> bool {
        matches!(self, Self::Ignore | Self::ReadOnRequest)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Forbidden => "forbidden",
            Self::ReadOnRequest => "read_on_request",
            Self::Ignore => "ignore",
            Self::ReadOnly => "read_only",
            Self::AskBeforeChange => "ask_before_change",
        }
    }
}

/// In rising precedence: a `!` lifts only what ranks below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileKind {
    GlobalExcludes,
    GitExclude,
    Gitignore,
    BuiltIn,
    Agents,
    User,
    System,
}

impl FileKind {
    /// Those that a folder can have.
    pub const OF_A_FOLDER: [Self; 4] = [Self::GlobalExcludes, Self::GitExclude, Self::Gitignore, Self::Agents];

    pub fn is_from_git(self) -> bool {
        self <= Self::Gitignore
    }

    /// A `rules.yaml`. No other file lifts its rules, and it lifts no other file's.
    pub fn is_personal(self) -> bool {
        self >= Self::User
    }
}

/// Where a rule file is, and how it is to be read.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub kind: FileKind,
    pub label: &'a str,
    /// Free of links.
    pub path: &'a Path,
    /// What its patterns are relative to.
    pub folder: &'a Path,
    /// Git's `core.ignoreCase`.
    pub ignores_case: bool,
    pub ignored: Ignored,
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
    pub lists: Vec<ListStyle>,
    /// A line outside the frontmatter that may be meant as a rule.
    pub doubtful_line: Option<usize>,
    pub(super) matchers: Vec<Matcher>,
}

impl RuleFile {
    /// `content` may say why the file could not be read.
    pub fn compile(origin: Origin<'_>, content: Result<&[u8], &str>) -> Self {
        let compiled = content.map_err(|problem| Mistake::whole(problem.into())).and_then(|bytes| {
            let Frontmatter { patterns, lists, replaces, doubtful_line } = match origin.kind {
                FileKind::Agents => frontmatter::parse(bytes)?,
                kind if kind.is_personal() => frontmatter::parse_personal(bytes)?,
                _ => Frontmatter { patterns: ignore_lines(&frontmatter::decode(bytes)), ..Frontmatter::default() },
            };
            Ok(Self { lists, replaces, doubtful_line, ..Self::of_patterns(origin, patterns)? })
        });
        compiled.unwrap_or_else(|mistake| Self {
            mistake: Some(Statement::mistake(origin.label, origin.path, mistake)),
            ..Self::empty(origin.kind, origin.label)
        })
    }

    /// The file at `path` in its broken form.
    pub(super) fn with_mistake(&self, path: &Path, problem: &str) -> Self {
        let mistake = Some(Statement::mistake(&self.label, path, Mistake::whole(problem.into())));
        Self { mistake, ..Self::empty(self.kind, &self.label) }
    }

    fn empty(kind: FileKind, label: &str) -> Self {
        let (rules, lists, matchers) = (Vec::new(), Vec::new(), Vec::new());
        Self { label: label.into(), kind, rules, replaces: false, mistake: None, lists, doubtful_line: None, matchers }
    }

    #[expect(clippy::expect_used, reason = "the patterns are fixed, and every test compiles them")]
    pub(super) fn built_in(ignored: Ignored) -> Self {
        let forbidden = FORBIDDEN_BY_DEFAULT.map(|text| (RuleKind::Forbidden, text));
        let patterns = forbidden.into_iter().chain([(RuleKind::Ignore, ".git")]);
        let patterns = patterns.map(|(kind, text)| Pattern { kind, text: text.into(), line: 0 }).collect();
        let (kind, path) = (FileKind::BuiltIn, Path::new(""));
        let origin = Origin { kind, label: "built-in", path, folder: path, ignores_case: true, ignored };
        Self::of_patterns(origin, patterns).expect("the built-in patterns are valid")
    }

    fn of_patterns(origin: Origin<'_>, patterns: Vec<Pattern>) -> Result<Self, Mistake> {
        let Origin { kind: file, label, ignored, .. } = origin;
        let dialect = if file.is_from_git() { Dialect::Git } else { Dialect::Ours };
        let case = if origin.ignores_case && file.is_from_git() { Case::AsciiFolded } else { Case::Exact };
        let (mut exact, mut folded) = (Matcher::new(dialect, case), Matcher::new(dialect, Case::Folded));
        let mut rules = Vec::with_capacity(patterns.len());
        let mut seen: HashMap<String, usize> = HashMap::default();
        for Pattern { kind, text, line } in patterns {
            let matcher =
                if kind.ignores_or_is_on_request() && file != FileKind::BuiltIn { &mut exact } else { &mut folded };
            let lifts = text.starts_with('!');
            let body = &text[usize::from(lifts)..];
            if let Some(problem) = (dialect == Dialect::Ours).then(|| why_it_cannot_work(body, origin)).flatten() {
                return Err(Mistake::at(line, format!("`{}` {problem}", excerpt(&text))));
            }
            match matcher.add(rules.len(), body, lifts) {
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

    pub(super) fn only_restricts(&self) -> bool {
        !self.replaces && self.mistake.is_none() && self.rules.iter().all(|rule| !rule.lifts)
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

/// A pattern is relative to its folder, so one that is written as a whole path would match nothing.
fn why_it_cannot_work(pattern: &str, Origin { kind, folder, .. }: Origin<'_>) -> Option<String> {
    // Such as `/home/you`. A file that holds for every project is likely to name that.
    let mut above = folder.ancestors().skip(1).filter(|above| kind.is_personal() && above.iter().count() > 2);
    let starts_above = above.any(|above| Path::new(pattern).starts_with(above));
    let folder = with_slashes(folder).to_string_lossy().into_owned();
    let below_folder =
        pattern.strip_prefix(&folder).filter(|rest| folder.len() > 1 && (rest.is_empty() || rest.starts_with('/')));
    match (pattern.strip_prefix("~/"), below_folder) {
        (Some(_), _) => {
            Some("starts with `~/`, but patterns are relative to their folder; write the path from there".into())
        }
        (_, Some(rest)) => Some(format!(
            "starts with the whole path of its folder, but patterns are relative to that; write `{}`",
            excerpt(if rest.len() > 1 { rest } else { "*" })
        )),
        _ => starts_above.then(|| "is a whole path, but patterns are relative to each served directory".into()),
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
