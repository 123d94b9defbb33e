//! `palisade policy check`

use super::{Answer, Options, output};
use crate::authz::Authorizer;
use crate::control::Control;
use crate::policy::{Extent, FileKind, Inventory, Rule, RuleKind};
use crate::printable::{self, count};

pub(super) fn run(options: &Options) -> Answer {
    let authorizer = options.auditor()?;
    let inventory =
        authorizer.session("", &Control::default()).rules().inventory(authorizer.roots().ids(), Extent::Reachable);
    let (errors, warnings) = (
        inventory.mistakes().map(|mistake| output::mistake(mistake)).collect::<Vec<_>>(),
        warnings(&authorizer, &inventory),
    );
    let mut out = String::new();
    for (label, problems) in
        [(output::paint(output::BAD, "error  "), &errors), (output::paint(output::WARY, "warning"), &warnings)]
    {
        out.extend(problems.iter().map(|problem| format!("{label} {}\n", printable::lines(problem))));
    }
    let rule_files =
        inventory.rule_files.iter().filter(|found| found.file.kind != FileKind::BuiltIn && found.file.says_anything());
    let files = count(rule_files.count() + inventory.handwritten.len(), "rule file", "rule files");
    let totals = [count(errors.len(), "error", "errors"), count(warnings.len(), "warning", "warnings")].join(", ");
    output::print(&format!("{out}{files}: {totals}\n"))?;
    Ok(errors.is_empty())
}

/// A forbidden `*.pem` is there for the day when such a file turns up.
fn is_precaution(rule: &Rule) -> bool {
    rule.kind == RuleKind::Forbidden
        && rule.statement.pattern().is_some_and(|pattern| super::init::KEY_FILES.contains(&pattern))
}

fn warnings(authorizer: &Authorizer, inventory: &Inventory) -> Vec<String> {
    // An ignore file lists what a build may leave, and a file above the root speaks of other folders too.
    let ours = || inventory.rule_files.iter().filter(|found| found.file.kind == FileKind::Agents && !found.is_above);
    let is_idle = |rule: &&Rule| !inventory.matched.contains(&rule.statement.id) && !is_precaution(rule);
    let mut idle: Vec<&Rule> = ours().flat_map(|found| &found.file.rules).filter(is_idle).collect();
    if !idle.is_empty() {
        let everywhere = authorizer
            .session("", &Control::default())
            .rules()
            .inventory(authorizer.roots().ids(), Extent::Everything)
            .matched;
        idle.retain(|rule| !everywhere.contains(&rule.statement.id));
    }
    let idle = idle.into_iter().map(|Rule { statement, .. }| {
        format!("{}: `{}` matches nothing", statement.origin, printable::name(statement.pattern().unwrap_or_default()))
    });
    let stray = ours().filter_map(|found| {
        let place = format!("{}:{}", found.file.label, found.file.stray_line?);
        Some(place + ": this is no rule. Rules are unindented keys between `---` lines at the very top of the file")
    });
    stray.chain(idle).collect()
}
