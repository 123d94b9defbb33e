//! One Cedar policy, with where it came from.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cedar_policy::{ActionConstraint, Effect, Policy, PolicyId, PolicySet, PrincipalConstraint, ValidationMode};

use super::cedar::{DEPTH_LIMIT, VALIDATOR, literal, uid};
use super::{Action, Ignored, Key};

#[derive(Debug)]
pub enum Cause {
    /// A pattern of a rule file or of the defaults.
    Pattern { key: Key, pattern: String, ignored: Ignored },
    /// A rule file with a mistake. `excerpt` shows the place, for people.
    Broken { problem: String, excerpt: Option<String> },
    /// Cedar text: fixed, made for a flag, or hand-written.
    Written { text: String },
}

#[derive(Debug)]
pub struct Statement {
    /// Never the same for two statements in one process, so it can stand for the statement in a cache key.
    pub serial: u64,
    /// Stays the same when lines move.
    pub id: String,
    pub origin: String,
    pub cause: Cause,
    /// Most patterns never match, so each is parsed and validated when it first does.
    parsed: OnceLock<Result<Policy, String>>,
}

impl Statement {
    pub(super) fn new(id: String, origin: String, cause: Cause) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { serial: NEXT.fetch_add(1, Ordering::Relaxed), id, origin, cause, parsed: OnceLock::new() })
    }

    /// Takes a policy that was parsed and validated with the rest of its file.
    pub(super) fn parsed(id: String, origin: String, policy: &Policy) -> Arc<Self> {
        let text = without_own_annotations(&policy.to_string());
        let statement = Self::new(id, origin, Cause::Written { text });
        let _ = statement.parsed.set(Ok(policy.new_id(statement.policy_id())));
        statement
    }

    pub(super) fn broken(label: &str, line: Option<usize>, problem: String, excerpt: Option<String>) -> Arc<Self> {
        let origin = line.map_or_else(|| label.to_owned(), |line| format!("{label}:{line}"));
        Self::new(format!("{label}:broken"), origin, Cause::Broken { problem, excerpt })
    }

    pub fn pattern(&self) -> Option<&str> {
        if let Cause::Pattern { pattern, .. } = &self.cause { Some(pattern) } else { None }
    }

    /// The id inside a policy set, where the policies of several roots may meet.
    pub fn policy_id(&self) -> PolicyId {
        PolicyId::new(self.serial.to_string())
    }

    /// The Cedar text.
    pub fn text(&self) -> String {
        let id = literal(&self.id);
        let forbid = |action: &str| format!("forbid (principal, {action}, resource in Pattern::{id})");
        let body = match &self.cause {
            Cause::Written { text } => text.clone(),
            Cause::Pattern { key: Key::ReadOnly, .. } => forbid(r#"action in Action::"write""#) + ";",
            Cause::Pattern { key: Key::Ignore, ignored: Ignored::ReadableByName, .. } => format!(
                "{}\nunless {{ action in [Action::\"read\", Action::\"list\"] && resource in Pattern::\"palisade:named\" }};",
                forbid("action")
            ),
            Cause::Pattern { .. } | Cause::Broken { .. } => forbid("action") + ";",
        };
        format!("@id({id})\n@origin({})\n{body}", literal(&self.origin))
    }

    pub fn policy(&self) -> Result<&Policy, &str> {
        let compile = || {
            let policy = Policy::parse_with_depth_limit(Some(self.policy_id()), self.text(), DEPTH_LIMIT);
            let policy = policy.map_err(|error| error.to_string())?;
            let set = PolicySet::from_policies([policy.clone()]).map_err(|error| error.to_string())?;
            let checked = VALIDATOR.validate(&set, ValidationMode::Strict);
            checked.validation_errors().next().map_or(Ok(policy), |error| Err(error.to_string()))
        };
        self.parsed.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    pub fn permits(&self) -> bool {
        self.policy().is_ok_and(|policy| policy.effect() == Effect::Permit)
    }

    /// The author's `@reason`.
    pub fn reason(&self) -> Option<&str> {
        self.policy().ok()?.annotation("reason")
    }

    /// False only when the policy's scope rules out this agent or action, so that Cedar would skip it too.
    pub fn may_apply(&self, agent: &str, action: Action) -> bool {
        let Ok(policy) = self.policy() else { return true };
        let names = |named: &cedar_policy::EntityUid| {
            let name = named.id().unescaped();
            name == action.name() || (name == "write" && action.is_write())
        };
        let action_fits = match policy.action_constraint() {
            ActionConstraint::Any => true,
            ActionConstraint::Eq(named) => names(&named),
            ActionConstraint::In(named) => named.iter().any(names),
        };
        action_fits
            && !matches!(policy.principal_constraint(), PrincipalConstraint::Eq(named) if named != uid::of(uid::Type::Agent, agent))
    }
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
