//! `palisade policy test`

use std::fmt::Write;
use std::path::PathBuf;

use foldhash::HashMap;
use serde::Deserialize;

use super::explain::tool_name;
use super::options::require_valid_policies;
use super::{Answer, Options, Unusable, output};
use crate::authz::Verdict;
use crate::control::Control;
use crate::policy::{Action, RULE_FILE_LIMIT, frontmatter, yaml};
use crate::printable;

pub(super) const TESTS: &str = ".palisade/tests.yaml";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The cases [default: .palisade/tests.yaml in the first directory]
    file: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a case with action, path and expect")]
struct Case {
    action: Action,
    path: String,
    expect: Verdict,
    agent: Option<String>,
    tool: Option<String>,
}

#[expect(clippy::disallowed_methods, reason = "the user names the file")]
fn cases(path: &std::path::Path) -> Result<Vec<Case>, Unusable> {
    let unusable = |problem: &dyn std::fmt::Display| Unusable(format!("{}: {problem}", printable::name(path)));
    if path.metadata().map_err(|error| unusable(&error))?.len() > RULE_FILE_LIMIT as u64 {
        return Err(unusable(&"it is larger than the limit of 1 MiB for a rule file"));
    }
    let bytes = std::fs::read(path).map_err(|error| unusable(&error))?;
    let cases: Vec<Case> = yaml::from_str(&frontmatter::decode(&bytes)).map_err(|error| unusable(&error))?;
    if cases.is_empty() {
        Err(unusable(&"it has no cases. Write one as `- {action: read, path: .env, expect: deny}`"))
    } else {
        Ok(cases)
    }
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let authorizer = require_valid_policies(arguments.options.inspecting_authorizer()?)?;
    let default = authorizer.roots().first().map(|root| root.dir().join(TESTS)).unwrap_or_default();
    if arguments.file.is_none() && !default.exists() {
        return Err(Unusable(format!("there is no {TESTS}. `palisade init` writes one to start from")));
    }
    let cases = cases(arguments.file.as_ref().unwrap_or(&default))?;
    let mut by_agent = HashMap::from_iter([(None, authorizer)]);
    let subject = |case: &Case| {
        let who = [("as", &case.agent), ("with", &case.tool)]
            .map(|(word, name)| name.as_ref().map(|name| format!(" {word} {}", printable::name(name))));
        printable::name(&case.path).into_owned() + &who.into_iter().flatten().collect::<String>()
    };
    let width = cases.iter().map(|case| output::width(&subject(case))).max().unwrap_or(0).min(60);
    let action_width = cases.iter().map(|case| case.action.name().len()).max().unwrap_or(0);
    let (mut out, mut failed, control) = (String::new(), 0, Control::unlimited());
    for case in &cases {
        if !by_agent.contains_key(&case.agent) {
            let mut options = arguments.options.clone();
            options.agent.clone_from(&case.agent);
            by_agent.insert(case.agent.clone(), options.inspecting_authorizer()?);
        }
        let session = by_agent[&case.agent].session(tool_name(case.tool.as_deref())?, &control);
        let target = session.target(&case.path)?;
        // A case for `secrets/**` would test one oddly named file, and pass whatever becomes of the others.
        let is_glob = case.path.contains(['*', '?'])
            || case.path.split('{').skip(1).any(|rest| rest.split('}').next().is_some_and(|it| it.contains(',')));
        if is_glob && target.path.symlink_metadata().is_err() {
            return Err(Unusable(format!(
                "`{}` is a pattern, but a case takes one path. Name a file that it covers",
                target.shown
            )));
        }
        let ruling = session.explain(&target, case.action);
        let verdict = ruling.verdict().name();
        // A mistake denies everything, which would pass a case for a rule that does not exist.
        let is_mistake = ruling.decision.error.is_some()
            || ruling.decision.reasons.iter().any(|reason| reason.as_mistake().is_some());
        let (mark, expected) = if is_mistake {
            failed += 1;
            (output::paint(output::BAD, "FAIL"), String::new())
        } else if ruling.verdict() == case.expect || (case.expect == Verdict::Deny && !ruling.decision.allowed) {
            (output::paint(output::GOOD, "ok  "), String::new())
        } else {
            failed += 1;
            (output::paint(output::BAD, "FAIL"), format!("; expected {}", case.expect.name()))
        };
        let (action, subject, rule) =
            (case.action.name(), output::pad(&subject(case), width), ruling.decision.summary(ruling.action));
        let _ = writeln!(out, "{mark}  {action:action_width$}  {subject}  {verdict:5}  {rule}{expected}");
    }
    output::print(&format!("{out}{} passed, {failed} failed\n", cases.len() - failed))?;
    Ok(failed == 0)
}
