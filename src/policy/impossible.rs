//! Finds a value in a `forbid` that no request can have. The policy would then forbid nothing, and never say so.

use cedar_policy::pst::{BinaryOp, Clause, Expr, Literal, PatternElem};
use cedar_policy::{Effect, Policy};

use crate::printable::excerpt;

/// The value, and what is wrong with it. `tools` is every name that `context.tool` can have.
pub(super) fn find(policy: &Policy, tools: &[&str]) -> Option<(String, String)> {
    if policy.effect() != Effect::Forbid {
        return None;
    }
    let entities = policy.entity_literals();
    let in_scope = entities.iter().find_map(|named| {
        let attribute = match named.type_name().basename() {
            "File" | "Directory" => "path",
            "Pattern" => "pattern",
            _ => return None,
        };
        check_whole(attribute, named.id().unescaped(), tools)
    });
    let in_clause = |(Clause::When(condition) | Clause::Unless(condition)): &Clause| {
        condition.reduce(&|part| in_comparison(part, tools).map(Some), &Option::or, None)
    };
    in_scope.or_else(|| policy.to_pst().ok()?.body().clauses().iter().find_map(in_clause))
}

fn in_comparison(part: &Expr, tools: &[&str]) -> Option<(String, String)> {
    match part {
        Expr::BinaryOp {
            op:
                op @ (BinaryOp::Eq | BinaryOp::NotEq | BinaryOp::Contains | BinaryOp::ContainsAll | BinaryOp::ContainsAny),
            left,
            right,
        } => {
            let (attribute, values) = attribute(left).zip(Some(right)).or_else(|| attribute(right).zip(Some(left)))?;
            let check_literal = |value: &Expr| match value {
                // `name != ""` is a needless test, but no wrong one.
                Expr::Literal(Literal::String(text)) if text.is_empty() && *op == BinaryOp::NotEq => None,
                Expr::Literal(Literal::String(text)) => check_whole(attribute, text, tools),
                _ => None,
            };
            members(values).into_iter().find_map(check_literal)
        }
        Expr::Like { expr, pattern } => {
            let spell = |part: &PatternElem| if let PatternElem::Char(c) = part { *c } else { '*' };
            let text: String = pattern.iter().map(spell).collect();
            let problem = match attribute(expr)? {
                // A star may stand for nothing or for anything, so only the text around it is judged.
                "tool"
                    if tools.iter().any(|tool| text.split('*').all(|piece| tool.contains(piece)))
                        && text.contains('*') =>
                {
                    None
                }
                attribute => check(attribute, &text, tools),
            };
            Some((text, problem?))
        }
        _ => None,
    }
}

pub(super) fn members(value: &Expr) -> Vec<&Expr> {
    if let Expr::Set(members) = value { members.iter().map(|member| &**member).collect() } else { vec![value] }
}

/// The attribute that an expression reads, alone or as the one member of a set.
pub(super) fn attribute(value: &Expr) -> Option<&str> {
    match members(value).as_slice() {
        [Expr::GetAttr { expr, attr }] if matches!(**expr, Expr::Var(_)) => Some(attr),
        _ => None,
    }
}

/// For a value that is compared as it stands, so that a `*` in it is only a character.
fn check_whole(attribute: &str, value: &str, tools: &[&str]) -> Option<(String, String)> {
    let problem = match attribute {
        "pattern" if !value.contains(':') => Some(format!(
            "there is no Pattern `{}`: its id is one that `palisade policy show` prints. Use `resource.path like`",
            excerpt(value)
        )),
        "path" | "name" | "extension" if value.contains('*') => Some(format!(
            "the `*` in `{0}` is no wildcard here; write `resource.{attribute} like \"{0}\"`",
            excerpt(value)
        )),
        _ => check(attribute, value, tools),
    };
    Some((value.to_owned(), problem?))
}

fn check(attribute: &str, value: &str, tools: &[&str]) -> Option<String> {
    let instead = |right: &str| format!("write `{}`", excerpt(right));
    let why = match attribute {
        "path" if value != "." && value.split('/').any(|name| matches!(name, "" | "." | "..")) => {
            let names: Vec<&str> = value.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
            let fix = if names.contains(&"..") {
                "leave out `..`".into()
            } else {
                instead(if names.is_empty() { ".".into() } else { names.join("/") }.as_str())
            };
            format!("a path is relative to the served directory, with no `./` and no `/` at either end; {fix}")
        }
        "name" if value.contains('/') || value.is_empty() => "a name is one part of a path; use `resource.path`".into(),
        "extension" if value.contains('.') || value != value.to_lowercase() => {
            let last = value.rsplit('.').next().unwrap_or_default().to_lowercase();
            format!("an extension is what follows the last dot, in lower case; {}", instead(&last))
        }
        "tool" if !value.is_empty() && !tools.contains(&value) => {
            let nearest = tools.iter().min_by_key(|tool| strsim::levenshtein(tool, &excerpt(value)))?;
            format!("there is no such tool; did you mean `{nearest}`?")
        }
        _ => return None,
    };
    Some(format!("no request can have `{}`: {why}", excerpt(value)))
}
