//! `palisade policy show`: the compiled policies, the same on every machine.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::options::require_valid_policies;
use super::{Answer, Options, Unusable, output};
use crate::authz::Authorizer;
use crate::budget::Budget;
use crate::control::Control;
use crate::hashline::Change;
use crate::policy::{Extent, FileKind, Inventory, InventoryFile, client_files, frontmatter};
use crate::printable::{self, count};
use crate::text::Text;

const HEADER: &str = "\
// Compiled by `palisade policy show`. Change the source that an @origin names, not this file.
// Palisade matches the patterns, and tells Cedar which Patterns a path is in.
";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print nothing, or fail with a diff if FILE is not what would be printed
    #[arg(long, value_name = "FILE")]
    check: Option<PathBuf>,
    /// Include the sources that are outside the repository
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    options: Options,
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let (authorizer, control) =
        (require_valid_policies(arguments.options.inspecting_authorizer()?)?, Control::unlimited());
    let mut inventory = authorizer.session("", &control).rules().inventory(authorizer.roots().ids(), Extent::Reachable);
    inventory.mistakes().for_each(|mistake| output::error(&output::mistake(mistake)));
    let is_sound = inventory.mistakes().next().is_none();
    if !arguments.all {
        let local = inventory
            .rule_files
            .extract_if(.., |found| !found.is_shared)
            .filter(|found| found.file.says_anything())
            .count()
            + inventory.handwritten.extract_if(.., |found| !found.is_shared).count();
        if local > 0 && arguments.check.is_none() {
            output::note(&format!(
                "{} outside the repository left out; --all shows them",
                count(local, "source", "sources")
            ));
        }
    }
    let compiled = compile(&authorizer, &inventory);
    let is_current = match &arguments.check {
        Some(path) => check(path, compiled)?,
        None => output::print_lines(&compiled, style).map(|()| true)?,
    };
    Ok(is_current && is_sound)
}

fn style(line: &str) -> anstyle::Style {
    match line.split(' ').next() {
        Some("permit") => output::GOOD,
        Some("forbid") => output::BAD,
        Some("//") => anstyle::Style::new().bold(),
        _ if line.starts_with('@') => output::FAINT,
        _ => anstyle::Style::new(),
    }
}

fn heading<T>(out: &mut String, label: &str, found: &InventoryFile<T>) {
    let place = if found.is_above { " (above the root; its paths are relative to its own folder)" } else { "" };
    let _ = writeln!(out, "\n// ==== {label}{place} ====");
}

fn compile(authorizer: &Authorizer, inventory: &Inventory) -> String {
    let mut out = format!("{HEADER}\n// ==== Fixed policies and flags ====\n");
    out.extend(authorizer.store().fixed().iter().map(|statement| format!("\n{}\n", statement.text())));
    out += "\n// ==== Client configuration ====\n\n// Changing these, or a rule source, needs `change_rules` as well as the change's own action.\n";
    out.extend(client_files().map(|line| format!("//   {line}\n")));
    for found in inventory.rule_files.iter().filter(|found| found.file.says_anything()) {
        let file = &found.file;
        heading(&mut out, if file.kind == FileKind::BuiltIn { "Built-in defaults" } else { &file.label }, found);
        if file.replaces {
            out +=
                "\n// `inherit: false`: below this folder, no path is in the Patterns of the AGENTS.md files above.\n";
        }
        for rule in &file.rules {
            let _ = match rule.statement.pattern().filter(|_| rule.lifts) {
                Some(pattern) => {
                    let (origin, pattern) = (&rule.statement.origin, printable::name(pattern));
                    writeln!(
                        out,
                        "\n// {origin}: `{pattern}` takes its paths out of the `{}` Patterns that it outranks.",
                        rule.kind.name()
                    )
                }
                None => writeln!(out, "\n{}", rule.statement.text()),
            };
        }
        out.extend(file.mistake.iter().map(|broken| format!("\n// This file has a mistake.\n{}\n", broken.text())));
    }
    for found in &inventory.handwritten {
        heading(&mut out, &found.file.label, found);
        out.extend(found.file.statements.iter().map(|statement| format!("\n{}\n", statement.text())));
    }
    // Control characters can only be left in comments and string literals, where Cedar reads these escapes.
    printable::lines(&out)
}

#[expect(clippy::disallowed_methods, reason = "the user names the file")]
fn check(path: &Path, compiled: String) -> Answer {
    let name = printable::name(path);
    let stored = std::fs::read(path).map_err(|error| Unusable(format!("cannot read {name}: {error}")))?;
    // Git on Windows, and a redirect in PowerShell, change only how it is saved.
    let stored = frontmatter::decode(&stored).replace("\r\n", "\n");
    if stored.trim_end() == compiled.trim_end() {
        return Ok(true);
    }
    let diff = Change::overwrite(&Text::new(stored.into_bytes()), compiled, &Control::default())?
        .diff(&name, Budget::of_bytes(usize::MAX / 2));
    output::print_lines(&printable::lines(&diff), |line| match line.as_bytes().first() {
        Some(b'+') => output::GOOD,
        Some(b'-') => output::BAD,
        _ => anstyle::Style::new(),
    })?;
    output::error(&format!("{name} is stale. Write it again with `palisade policy show`, with the same options"));
    Ok(false)
}
