//! The command line's part of the rules.

use std::path::PathBuf;
use std::sync::Arc;

use cedar_policy::{Policy, PolicySet};

use super::cedar::{NESTING_LIMIT, literal};
use super::{Action, FileKind, Statement};
use crate::sandbox::{Access, Links, Roots};

const BASE: &str = include_str!("../../policies/base.cedar");
const BY_FLAG: &str = include_str!("../../policies/flags.cedar");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ignored {
    #[default]
    Refused,
    ReadableByName,
}

/// The tools that one flag or variable switches off.
#[derive(Clone, Debug)]
pub struct ToolSwitch {
    pub origin: String,
    pub tools: Vec<&'static str>,
}

#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub agent: String,
    /// Each action with the flag that permits it.
    pub permitted: Vec<(Action, &'static str)>,
    pub readonly: bool,
    pub links: Links,
    pub ignored: Ignored,
    pub no_gitignore: bool,
    /// Every name that `context.tool` can have.
    pub tools: Vec<&'static str>,
    pub switched_off: Vec<ToolSwitch>,
    /// Absolute paths of the `--policy` files and folders.
    pub policies: Vec<PathBuf>,
    /// Where the journal is or would be. Free of links.
    pub state_directory: Option<PathBuf>,
    /// Where a process with another environment keeps its journal. It is never served either.
    pub default_state_directory: Option<PathBuf>,
    pub is_undo_by_person: bool,
    /// The process serves a command under `exec`.
    pub is_exec: bool,
    pub allows_git_history: bool,
    /// Absolute paths of the `rules.yaml` of the user and of the system.
    pub personal_rules: Vec<(FileKind, PathBuf)>,
}

impl Flags {
    /// The fixed policies and those of the flags, in the order of their files.
    pub fn statements(&self, roots: &Roots) -> Vec<Arc<Statement>> {
        let origin_of = |flag: &str| match flag {
            "--readonly" => self.readonly.then_some("--readonly"),
            "--read-only-dir" => roots.iter().any(|root| root.access == Access::ReadOnly).then_some("--read-only-dir"),
            "--no-follow-symlinks" => (self.links == Links::Refuse).then_some("--no-follow-symlinks"),
            _ => self.permitted.iter().find(|(action, _)| action.flag() == Some(flag)).map(|(_, origin)| *origin),
        };
        let fixed = embedded(BASE).into_iter().chain(embedded(BY_FLAG)).filter_map(|policy| {
            let id = policy.annotation("id")?;
            let origin = policy.annotation("origin").or_else(|| origin_of(id))?;
            Some(Statement::written(id.into(), origin.into(), &policy))
        });
        fixed.chain(self.switched_off.iter().flat_map(ToolSwitch::statements)).collect()
    }
}

impl ToolSwitch {
    fn statements(&self) -> Vec<Arc<Statement>> {
        let tools: Vec<String> = self.tools.iter().map(|tool| literal(tool)).collect();
        let text = format!(
            "@reason(\"this tool is switched off. A person can switch it on in the server's configuration\")\n\
             forbid (principal, action, resource)\nwhen {{ [{}].contains(context.tool) }};",
            tools.join(", ")
        );
        embedded(&text)
            .iter()
            .map(|policy| Statement::written(self.origin.clone(), self.origin.clone(), policy))
            .collect()
    }
}

#[expect(clippy::expect_used, reason = "the policies are embedded, and a test validates them")]
fn embedded(source: &str) -> Vec<Policy> {
    let set = PolicySet::from_str_with_depth_limit(source, NESTING_LIMIT).expect("the embedded policies are valid");
    in_source_order(&set).into_iter().cloned().collect()
}

/// Cedar numbers policies `policy0`, `policy1`, … as it parses them.
pub(super) fn in_source_order(set: &PolicySet) -> Vec<&Policy> {
    let mut policies: Vec<&Policy> = set.policies().collect();
    policies.sort_by_cached_key(|policy| {
        let id = policy.id().to_string();
        (id.len(), id)
    });
    policies
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embedded_policies_fit_the_schema() {
        for source in [BASE, BY_FLAG, super::super::statement::TEMPLATES] {
            let checked = super::super::cedar::VALIDATOR.validate(&source.parse().unwrap(), Default::default());
            assert!(checked.validation_passed_without_warnings(), "{checked}");
        }
    }
}
