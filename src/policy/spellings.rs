//! The names that a hand-written `forbid` spells out. Cedar compares them exactly, and some filesystems do not.

use cedar_policy::pst::{Clause, Expr, Literal, PatternElem};
use cedar_policy::{Effect, Policy};
use gix_glob::wildmatch::Mode;

use super::escape_glob;
use super::impossible::{attribute, members};
use crate::sandbox::names::fold;

/// A name, or a glob for names, which `name` matches only if letter case and Unicode form are disregarded.
pub fn other_spelling(policy: &Policy, name: &[u8]) -> Option<String> {
    let matches = |glob: &[u8], name: &[u8]| gix_glob::wildmatch(glob.into(), name.into(), Mode::empty());
    let paths = if policy.effect() == Effect::Forbid { paths_in(policy) } else { Vec::new() };
    let mut globs = paths.iter().flat_map(|path| path.split('/'));
    globs.find(|glob| matches(&fold(glob.as_bytes()), &fold(name)) && !matches(glob.as_bytes(), name)).map(Into::into)
}

/// As globs.
fn paths_in(policy: &Policy) -> Vec<String> {
    let entities =
        policy.entity_literals().into_iter().filter(|it| matches!(it.type_name().basename(), "File" | "Directory"));
    let mut paths: Vec<String> = entities.map(|named| escape_glob(named.id().unescaped())).collect();
    for Clause::When(condition) | Clause::Unless(condition) in policy.to_pst().iter().flat_map(|it| it.body().clauses())
    {
        paths.extend(condition.reduce(&compared_with_name, &|one, other| [one, other].concat(), Vec::new()));
    }
    paths
}

fn compared_with_name(part: &Expr) -> Option<Vec<String>> {
    let is_name = |value: &Expr| matches!(attribute(value), Some("name" | "path"));
    let text =
        |value: &Expr| if let Expr::Literal(Literal::String(text)) = value { Some(escape_glob(text)) } else { None };
    let glob =
        |part: &PatternElem| if let PatternElem::Char(c) = part { escape_glob(&c.to_string()) } else { "*".into() };
    match part {
        Expr::BinaryOp { left, right, .. } if is_name(left) || is_name(right) => {
            Some(members(left).into_iter().chain(members(right)).filter_map(text).collect())
        }
        Expr::Like { expr, pattern } if is_name(expr) => Some(vec![pattern.iter().map(glob).collect()]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_wherever_the_policy_has_it() {
        let policy = r#"forbid (principal, action, resource in Directory::"db/[frozen]")
            when { ["Makefile"].contains(resource.name) || resource.path like "bin/*.sh" || context.tool == "exec" };"#;
        let policy = policy.parse().unwrap();
        let found = |name: &str| other_spelling(&policy, name.as_bytes());
        assert_eq!(["DB", "makefile", "a.SH"].map(|name| found(name).unwrap()), ["db", "Makefile", "*.sh"]);
        assert!(found("[Frozen]").is_some());
        assert_eq!(["db", "Makefile", "A.sh", "EXEC", "F"].map(found), [const { None }; 5]);
    }
}
