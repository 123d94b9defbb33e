//! `palisade policy check`

use std::fmt::Write;

use super::{Answer, Options, output};
use crate::authz::Extent;
use crate::control::Control;
use crate::policy::Source;
use crate::printable::{self, count};

pub(super) fn run(options: &Options) -> Answer {
    let (authorizer, control) = (options.auditor()?, Control::default());
    let inventory = authorizer.session("", &control).inventory(Extent::Reachable);
    let rules = || inventory.rule_files.iter().flat_map(|sourced| &sourced.file.rules);
    let compiled = authorizer.fixed().iter().chain(rules().filter(|rule| !rule.lifts).map(|rule| &rule.statement));
    let invalid = compiled.filter_map(|statement| Some(format!("{}: {}", statement.origin, statement.policy().err()?)));
    let errors: Vec<String> = inventory.mistakes().map(|mistake| output::mistake(mistake)).chain(invalid).collect();
    // An ignore file lists what a build may leave, and a file above the root speaks of other folders too.
    let ours = inventory.rule_files.iter().filter(|sourced| sourced.file.source == Source::Agents && !sourced.is_above);
    let mut idle: Vec<_> = ours
        .flat_map(|sourced| &sourced.file.rules)
        .filter(|rule| !inventory.matched.contains(&rule.statement.id))
        .collect();
    if !idle.is_empty() {
        let everywhere = authorizer.session("", &control).inventory(Extent::Everything).matched;
        idle.retain(|rule| !everywhere.contains(&rule.statement.id));
    }
    let mut out = String::new();
    for error in &errors {
        let _ = writeln!(out, "{}   {}", output::paint(output::BAD, "error"), printable::lines(error));
    }
    for rule in &idle {
        let pattern = printable::name(rule.statement.pattern().unwrap_or_default());
        let _ = writeln!(
            out,
            "{} {}: `{pattern}` matches nothing",
            output::paint(output::WARY, "warning"),
            rule.statement.origin
        );
    }
    let files = inventory.rule_files.iter().filter(|sourced| sourced.file.source != Source::BuiltIn).count()
        + inventory.handwritten.len();
    let totals = [count(errors.len(), "error", "errors"), count(idle.len(), "warning", "warnings")].join(", ");
    output::print(&format!("{out}{}: {totals}\n", count(files, "rule file", "rule files")))?;
    Ok(errors.is_empty())
}
