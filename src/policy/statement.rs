//! One Cedar policy, with where it came from.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use cedar_policy::{Policy, PolicyId, PolicySet, SlotId, Template};

use super::cedar::{literal, uid};
use super::{Ignored, RuleKind};

pub(super) const TEMPLATES: &str = include_str!("../../policies/patterns.cedar");

/// Why a rule file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct Mistake {
    pub line: Option<usize>,
    pub problem: String,
    /// The place as it stands in the file, for people.
    pub excerpt: Option<String>,
}

impl Mistake {
    pub fn at(line: usize, problem: String) -> Self {
        Self { line: Some(line), ..Self::whole(problem) }
    }

    pub fn whole(problem: String) -> Self {
        Self { line: None, problem, excerpt: None }
    }
}

#[derive(Debug)]
pub enum Cause {
    /// A pattern of a rule file or of the defaults.
    Pattern { kind: RuleKind, pattern: String, ignored: Ignored },
    /// `file` is free of links.
    Mistake { mistake: Box<Mistake>, file: PathBuf },
    /// Cedar text: fixed, made for a flag, or hand-written.
    Written(Box<Policy>),
}

#[derive(Debug)]
pub struct Statement {
    /// Never the same for two statements in one process, so it can stand for the statement in a cache key.
    pub serial: u64,
    /// Stays the same when lines move.
    pub id: String,
    pub origin: String,
    pub cause: Cause,
}

pub(super) fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Statement {
    pub(super) fn new(id: String, origin: String, cause: Cause) -> Arc<Self> {
        Arc::new(Self { serial: next_serial(), id, origin, cause })
    }

    pub(super) fn written(id: String, origin: String, policy: &Policy) -> Arc<Self> {
        Self::new(id, origin, Cause::Written(policy.clone().into()))
    }

    pub(super) fn mistake(label: &str, file: &Path, mistake: Mistake) -> Arc<Self> {
        let origin = mistake.line.map_or_else(|| label.to_owned(), |line| format!("{label}:{line}"));
        Self::new(format!("{label}:broken"), origin, Cause::Mistake { mistake: mistake.into(), file: file.into() })
    }

    pub fn pattern(&self) -> Option<&str> {
        if let Cause::Pattern { pattern, .. } = &self.cause { Some(pattern) } else { None }
    }

    pub fn as_mistake(&self) -> Option<&Mistake> {
        if let Cause::Mistake { mistake, .. } = &self.cause { Some(mistake) } else { None }
    }

    pub fn as_written(&self) -> Option<&Policy> {
        if let Cause::Written(policy) = &self.cause { Some(policy) } else { None }
    }

    pub fn permits(&self) -> bool {
        self.as_written().is_some_and(|policy| policy.effect() == cedar_policy::Effect::Permit)
    }

    /// The id inside a policy set, where the policies of several files meet.
    pub fn policy_id(&self) -> PolicyId {
        PolicyId::new(self.serial.to_string())
    }

    /// The Cedar text.
    pub fn text(&self) -> String {
        let id = literal(&self.id);
        let body = match self.form() {
            Form::Policy(policy) => without_own_annotations(&policy.to_string()),
            Form::Template(template) => {
                without_own_annotations(&template.to_string()).replace("?resource", &format!("Pattern::{id}"))
            }
        };
        format!("@id({id})\n@origin({})\n{body}", literal(&self.origin))
    }

    /// A pattern's id goes into its template's slot as a value, so it is never parsed as Cedar.
    pub fn add_to(&self, set: &mut PolicySet) -> Result<(), Box<dyn std::error::Error>> {
        match self.form() {
            Form::Policy(policy) => set.add(policy.new_id(self.policy_id()))?,
            Form::Template(template) => {
                if set.template(template.id()).is_none() {
                    set.add_template(template.clone())?;
                }
                let slots = [(SlotId::resource(), uid::of(uid::Type::Pattern, &self.id))];
                set.link(template.id().clone(), self.policy_id(), slots.into())?;
            }
        }
        Ok(())
    }

    #[expect(clippy::expect_used, reason = "the templates are embedded, and the tests use each")]
    fn form(&self) -> Form<'_> {
        static PARSED: LazyLock<PolicySet> = LazyLock::new(|| TEMPLATES.parse().expect("the templates are valid"));
        let name = match &self.cause {
            Cause::Written(policy) => return Form::Policy(policy),
            Cause::Mistake { .. } => "mistake",
            Cause::Pattern { kind: RuleKind::Ignore, ignored: Ignored::ReadableByName, .. } => "read_on_request",
            Cause::Pattern { kind, .. } => kind.name(),
        };
        Form::Template(PARSED.templates().find(|it| it.annotation("id") == Some(name)).expect("each has a template"))
    }
}

enum Form<'a> {
    Policy(&'a Policy),
    Template(&'a Template),
}

/// Drops `@id` and `@origin` from the head of a policy that Cedar has accepted, since neither may stand twice.
fn without_own_annotations(source: &str) -> String {
    let (mut kept, mut rest) = (String::new(), source.trim());
    while let Some(after) = rest.strip_prefix('@').map(skip_gap) {
        let (name, after) =
            after.split_at(after.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(after.len()));
        let mut after = skip_gap(after);
        if let Some(value) = after.strip_prefix('(').map(skip_gap).and_then(|value| value.strip_prefix('"')) {
            let mut escaped = false;
            let end = value.find(|c| {
                let ends = c == '"' && !escaped;
                escaped = c == '\\' && !escaped;
                ends
            });
            after = skip_gap(skip_gap(end.map_or("", |end| &value[end + 1..])).trim_start_matches(')'));
        }
        if !matches!(name, "id" | "origin") {
            kept.push_str(&rest[..rest.len() - after.len()]);
        }
        rest = after;
    }
    (kept + rest).replace("\r\n", "\n")
}

/// Skips white space and comments.
fn skip_gap(text: &str) -> &str {
    let mut text = text.trim_start();
    while text.starts_with("//") {
        text = text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest.trim_start());
    }
    text
}
