//! The tool reference page, made from the declarations.

use std::fmt::Write;

use super::TOOLS;
use super::arguments::{Field, Shape, listed};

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
        if listed(tool.fields()).next().is_some() {
            page.push_str("\n| Parameter | Type | Meaning |\n|---|---|---|\n");
            rows(&mut page, "", tool.fields());
        }
    }
    page
}

fn rows(page: &mut String, prefix: &str, fields: &[Field]) {
    for Field { name, shape, is_required, description, .. } in listed(fields) {
        let shown = type_name(shape);
        let need = if *is_required { ", required" } else { "" };
        let _ = writeln!(
            page,
            "| `{prefix}{name}` | {shown}{need} | {} |",
            description.replace('|', "\\|").replace('*', "\\*")
        );
        if let Shape::Object(fields) = shape {
            rows(page, &format!("{name}."), fields);
        } else if let Shape::List(item) = shape
            && let Shape::Object(fields) = &**item
        {
            rows(page, &format!("{name}[]."), fields);
        }
    }
}

fn type_name(shape: &Shape) -> String {
    match shape {
        Shape::Text | Shape::Path | Shape::PathWithLines => "string".into(),
        Shape::Count => "integer".into(),
        Shape::Flag => "boolean".into(),
        Shape::Choice(choices) => choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", "),
        Shape::List(item) if matches!(**item, Shape::Choice(_)) => format!("any of {}", type_name(item)),
        Shape::List(item) => type_name(item) + "s",
        Shape::Object(_) => "object".into(),
    }
}
