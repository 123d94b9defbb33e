//! The tool reference page, made from the declarations.

use std::fmt::Write;

use super::TOOLS;
use super::declaration::{Parameter, Type};

/// The part of `docs/tools.md` that lists the tools.
pub fn reference() -> String {
    let mut page = String::new();
    for tool in TOOLS {
        let flags: Vec<String> =
            tool.needs.iter().filter_map(|action| action.flag()).map(|flag| format!("`{flag}`")).collect();
        let needs = if flags.is_empty() { String::new() } else { format!(" Needs {}.", flags.join(" or ")) };
        let core = if tool.is_core { " and `core`" } else { "" };
        let _ =
            write!(page, "\n### {}\n\n{}\n\nIn `{}`{core}.{needs}\n", tool.name, tool.description, tool.group.name());
        if !tool.parameters.is_empty() {
            page.push_str("\n| Parameter | Type | Meaning |\n|---|---|---|\n");
            rows(&mut page, "", tool.parameters);
        }
    }
    page
}

fn rows(page: &mut String, prefix: &str, parameters: &[Parameter]) {
    for Parameter { name, kind, is_required, description, .. } in parameters {
        let shown = match kind {
            Type::Text | Type::Path => "string".into(),
            Type::Count => "integer".into(),
            Type::Flag => "boolean".into(),
            Type::Choice(choices) => choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", "),
            Type::Texts | Type::Paths => "strings".into(),
            Type::Object(_) => "object".into(),
            Type::Objects(_) => "objects".into(),
        };
        let need = if *is_required { ", required" } else { "" };
        let _ = writeln!(
            page,
            "| `{prefix}{name}` | {shown}{need} | {} |",
            description.replace('|', "\\|").replace('*', "\\*")
        );
        match kind {
            Type::Object(fields) => rows(page, &format!("{name}."), fields),
            Type::Objects(fields) => rows(page, &format!("{name}[]."), fields),
            _ => {}
        }
    }
}
