//! `palisade policy check`: mistakes are errors, and rules that work but may not mean what they seem are warnings.

mod against_git;
mod patterns;
mod policies;

use super::{Answer, Options, output};
use crate::control::Control;
use crate::policy::{Extent, FileKind};
use crate::printable::{self, count};

pub(super) fn run(options: &Options) -> Answer {
    let (authorizer, control) = (options.inspecting_authorizer()?, Control::unlimited());
    let session = authorizer.session("", &control);
    let inventory = session.rules().inventory(authorizer.roots().ids(), Extent::Reachable);
    let errors: Vec<String> = inventory.mistakes().map(|mistake| output::mistake(mistake)).collect();
    let warnings =
        [patterns::warnings, policies::warnings, against_git::warnings].map(|find| find(&session, &inventory)).concat();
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

fn some_of(names: &[String]) -> String {
    output::some_of(names, 3)
}
