//! One source of patterns, compiled: an AGENTS.md, an ignore file, or the built-in defaults.

use std::sync::Arc;

use foldhash::HashMap;

use super::frontmatter::{self, Mistake, Pattern};
use super::glob::{Dialect, trim_spaces};
use super::matcher::{Builder, Case, Matcher};
use super::{Cause, Ignored, Statement};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Forbidden,
    Ignore,
    ReadOnly,
}

impl Key {
    pub const ALL: [Self; 3] = [Self::Forbidden, Self::Ignore, Self::ReadOnly];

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
pub enum Source {
    GitExclude,
    Gitignore,
    BuiltIn,
    Agents,
}

#[derive(Debug)]
pub struct Rule {
    pub key: Key,
    /// A `!` pattern. Its statement is never given to Cedar: it takes paths out of other patterns.
    pub lifts: bool,
    pub statement: Arc<Statement>,
}

#[derive(Debug)]
pub struct RuleFile {
    /// The path that origins show.
    pub label: String,
    pub source: Source,
    pub rules: Vec<Rule>,
    /// `inherit: false`
    pub replaces: bool,
    /// Set in place of the rules when the file has a mistake.
    pub broken: Option<Arc<Statement>>,
    /// A line that looks like a rule, in a file whose frontmatter has none.
    pub stray_line: Option<usize>,
    pub(super) matchers: Vec<Arc<Matcher>>,
}

impl RuleFile {
    pub fn compile(source: Source, label: &str, bytes: &[u8], ignored: Ignored) -> Self {
        let parsed = match source {
            Source::Agents => frontmatter::parse(bytes).map(Option::unwrap_or_default),
            _ => Ok(frontmatter::Frontmatter { patterns: ignore_lines(&frontmatter::decode(bytes)), replaces: false }),
        };
        let compiled = parsed.and_then(|parsed| {
            let has_none = source == Source::Agents && parsed == frontmatter::Frontmatter::default();
            let stray_line = has_none.then(|| frontmatter::stray_key(bytes)).flatten();
            Ok(Self {
                replaces: parsed.replaces,
                stray_line,
                ..Self::of_patterns(source, label, parsed.patterns, ignored)?
            })
        });
        compiled.unwrap_or_else(|Mistake { line, problem }| Self::broken(source, label, Some(line), problem))
    }

    pub(super) fn broken(source: Source, label: &str, line: Option<usize>, problem: String) -> Self {
        let broken = Some(Statement::broken(label, line, problem, None));
        Self {
            label: label.into(),
            source,
            rules: Vec::new(),
            replaces: false,
            broken,
            stray_line: None,
            matchers: Vec::new(),
        }
    }

    #[expect(clippy::expect_used, reason = "the patterns are fixed, and every test compiles them")]
    pub(super) fn built_in(ignored: Ignored) -> Self {
        let patterns =
            FORBIDDEN_BY_DEFAULT.map(|text| (Key::Forbidden, text)).into_iter().chain([(Key::Ignore, ".git")]);
        let patterns = patterns.map(|(key, text)| Pattern { key, text: text.into(), line: 0 }).collect();
        Self::of_patterns(Source::BuiltIn, "built-in", patterns, ignored).expect("the built-in patterns are valid")
    }

    fn of_patterns(source: Source, label: &str, patterns: Vec<Pattern>, ignored: Ignored) -> Result<Self, Mistake> {
        let dialect = if source >= Source::BuiltIn { Dialect::Ours } else { Dialect::Git };
        let (mut exact, mut folded) = (Builder::new(dialect, Case::Exact), Builder::new(dialect, Case::Folded));
        let mut rules = Vec::with_capacity(patterns.len());
        let mut seen: HashMap<String, usize> = HashMap::default();
        for Pattern { key, text, line } in patterns {
            let builder = if key == Key::Ignore && source != Source::BuiltIn { &mut exact } else { &mut folded };
            let lifts = text.starts_with('!');
            match builder.add(rules.len(), &text[usize::from(lifts)..], lifts) {
                Ok(()) => {}
                // To git, a pattern that it cannot read matches nothing.
                Err(_) if dialect == Dialect::Git => continue,
                Err(bad) => {
                    return Err(Mistake { line, problem: format!("`{}` is a bad pattern: {bad}", excerpt(&text)) });
                }
            }
            let id = format!("{label}:{}:{text}", key.name());
            let times = *seen.entry(id.clone()).and_modify(|times| *times += 1).or_insert(1);
            let id = if times == 1 { id } else { format!("{label}:{}#{times}:{text}", key.name()) };
            let origin = if source == Source::BuiltIn { label.into() } else { format!("{label}:{line}") };
            rules.push(Rule {
                key,
                lifts,
                statement: Statement::new(id, origin, Cause::Pattern { key, pattern: text, ignored }),
            });
        }
        let mut matchers = Vec::new();
        for builder in [exact, folded] {
            let matcher = builder.build().map_err(|bad| Mistake { line: 1, problem: bad.to_string() })?;
            matchers.extend((!matcher.is_empty()).then(|| Arc::new(matcher)));
        }
        Ok(Self { label: label.into(), source, rules, replaces: false, broken: None, stray_line: None, matchers })
    }

    pub fn says_anything(&self) -> bool {
        !self.rules.is_empty() || self.replaces || self.broken.is_some()
    }

    /// Whether this file only adds covering patterns to `old`, so that nothing can stop being covered.
    pub fn only_adds_to(&self, old: &Self) -> bool {
        let mut kept = old.rules.iter().map(|rule| rule.statement.pattern()).peekable();
        let no_new_lift =
            self.rules.iter().all(|rule| kept.next_if_eq(&rule.statement.pattern()).is_some() || !rule.lifts);
        no_new_lift && kept.peek().is_none()
    }
}

fn ignore_lines(text: &str) -> Vec<Pattern> {
    // A byte that is not UTF-8 is matched loosely, which is safe only where it hides more.
    let counts = |line: &str| !(line.starts_with('#') || line.starts_with('!') && line.contains('\u{fffd}'));
    let lines = (1..).zip(text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)));
    lines
        .filter(|(_, text)| counts(text))
        .map(|(line, text)| Pattern { key: Key::Ignore, text: trim_spaces(text).into(), line })
        .collect()
}
