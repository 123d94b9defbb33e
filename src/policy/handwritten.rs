//! One `.cedar` file, parsed and strictly validated.

use std::path::PathBuf;
use std::sync::Arc;

use cedar_policy::{Effect, PolicySet, ValidationMode};
use foldhash::HashSet;
use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme};

use super::cedar::{NESTING_LIMIT, VALIDATOR};
use super::flags::in_source_order;
use super::{Mistake, Statement, frontmatter, impossible};
use crate::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    /// Named on the command line.
    MayPermit,
    /// Found in a repository, which must never grant more than the flags do.
    ForbidOnly,
}

#[derive(Debug)]
pub struct Handwritten {
    /// Free of links.
    pub path: PathBuf,
    /// The path that origins show.
    pub label: String,
    pub statements: Vec<Arc<Statement>>,
    /// Set in place of the statements when the file has a mistake.
    pub mistake: Option<Arc<Statement>>,
}

impl Handwritten {
    pub(super) fn compile(
        path: PathBuf,
        label: String,
        bytes: Result<&[u8], &str>,
        trust: Trust,
        tools: &[&str],
    ) -> Self {
        let compiled = bytes
            .map_err(|problem| Mistake::whole(problem.into()))
            .and_then(|bytes| statements(&label, &frontmatter::decode(bytes), trust, tools));
        let (statements, mistake) = match compiled {
            Ok(statements) => (statements, None),
            Err(mistake) => (Vec::new(), Some(Statement::mistake(&label, &path, mistake))),
        };
        Self { path, label, statements, mistake }
    }
}

fn statements(label: &str, text: &str, trust: Trust, tools: &[&str]) -> Result<Vec<Arc<Statement>>, Mistake> {
    let line_at =
        |offset: usize| 1 + memchr::memchr_iter(b'\n', text.as_bytes().get(..offset).unwrap_or_default()).count();
    let diagnosed = |error: &dyn Diagnostic| {
        let line = error.labels().and_then(|mut labels| labels.next()).map(|label| line_at(label.offset()));
        let mut excerpt = String::new();
        let _ = GraphicalReportHandler::new_themed(GraphicalTheme::none())
            .with_width(110)
            .render_report(&mut excerpt, error);
        let help = error.help().map(|help| format!("; {help}")).unwrap_or_default();
        // Cedar names a policy by its number, which the author never wrote.
        let message = error.to_string();
        let message = message
            .strip_prefix("for policy `")
            .and_then(|rest| rest.split_once("`, "))
            .map_or(&*message, |(_, rest)| rest);
        let excerpt = excerpt
            .lines()
            .skip_while(|line| !line.trim_start().starts_with(",-"))
            .take_while(|line| !line.trim_start().starts_with("help:"));
        let excerpt = printable::lines(&excerpt.collect::<Vec<_>>().join("\n"));
        Mistake { line, problem: printable::excerpt(&format!("{message}{help}")), excerpt: Some(excerpt) }
    };
    let refused = |line: usize, problem: &str| {
        let source = text.lines().nth(line - 1).unwrap_or_default();
        Mistake {
            excerpt: Some(printable::lines(&format!(" {line} | {source}\n"))),
            ..Mistake::at(line, problem.into())
        }
    };
    if let Some(offset) = text.find('\u{fffd}') {
        return Err(refused(line_at(offset), "this line is not UTF-8; save the file as UTF-8"));
    }
    let set = PolicySet::from_str_with_depth_limit(text, NESTING_LIMIT).map_err(|errors| diagnosed(&errors))?;
    if let Some(template) = set.templates().next() {
        let line = line_at(text.find(&template.to_string()).unwrap_or(0));
        return Err(refused(line, "a template applies to nothing here; put an entity in the place of its `?` slot"));
    }
    if let Some(error) = VALIDATOR.validate(&set, ValidationMode::Strict).validation_errors().next() {
        return Err(diagnosed(error));
    }
    let (mut offset, mut line, mut ids) = (0, 1, HashSet::default());
    let statements = in_source_order(&set).into_iter().enumerate().map(|(index, policy)| {
        let source = policy.to_string();
        let rest = text.get(offset..).unwrap_or_default();
        let is_live = |at: &usize| !rest[..*at].rsplit('\n').next().is_some_and(|before| before.contains("//"));
        let at = rest.match_indices(&source).map(|(at, _)| at).find(is_live).unwrap_or(0);
        let start = line + rest[..at].matches('\n').count();
        (offset, line) = (offset + at + source.len(), start + source.matches('\n').count());
        if trust == Trust::ForbidOnly && policy.effect() == Effect::Permit {
            return Err(refused(start, "a policy in a repository may only forbid; pass a `permit` with --policy"));
        }
        if let Some((value, problem)) = impossible::find(policy, tools) {
            let lines_before = source.find(&format!("\"{value}\"")).map_or(0, |at| source[..at].matches('\n').count());
            return Err(refused(start + lines_before, &problem));
        }
        let id = policy.annotation("id").map_or_else(|| format!("{label}#{}", index + 1), |id| format!("{label}:{id}"));
        if !ids.insert(id.clone()) {
            return Err(refused(start, "two policies have this @id; rename one"));
        }
        Ok(Statement::written(id, format!("{label}:{start}"), policy))
    });
    statements.collect()
}
