//! `palisade explain`

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::options::require_valid_policies;
use super::{Answer, Options, Unusable, output};
use crate::authz::{EXEC, HOOK, Ruling, Session, Verdict};
use crate::control::Control;
use crate::policy::{Action, SCHEMA};
use crate::printable;
use crate::tools;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// What the agent would do
    action: Action,
    /// The path, relative to the first directory. It need not exist; end a directory's with `/`
    path: String,
    /// The tool that makes the request, or `exec` or `hook`
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write the policies, schema, entities and request here, for `cedar authorize`
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// The name of a tool, checked. A request by no tool has an empty one.
pub(super) fn tool_name(given: Option<&str>) -> Result<&'static str, Unusable> {
    match [EXEC, HOOK].into_iter().find(|name| Some(*name) == given) {
        Some(name) => Ok(name),
        None => Ok(given.map(tools::find).transpose()?.map_or("", |tool| tool.name)),
    }
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let (authorizer, control) =
        (require_valid_policies(arguments.options.inspecting_authorizer()?)?, Control::default());
    let session = authorizer.session(tool_name(arguments.tool.as_deref())?, &control);
    let ruling = session.explain(&session.target(&arguments.path)?, arguments.action);
    if let Some(dir) = &arguments.bundle {
        write_bundle(&session, &ruling, dir)?;
    }
    let decision = &ruling.decision;
    if arguments.json {
        let policies = decision
            .reasons
            .iter()
            .map(|reason| json!({ "id": reason.id, "origin": reason.origin, "text": reason.text() }));
        let answer = json!({
            "verdict": if decision.allowed { "allow" } else { "deny" },
            "can_be_approved": ruling.verdict() == Verdict::Ask,
            "agent": authorizer.flags().agent,
            "action": ruling.action,
            "path": authorizer.roots().shorten(&ruling.entry.path()).to_string_lossy(),
            "policies": policies.collect::<Value>(),
            "reason": (!decision.allowed).then(|| ruling.why_not(true)),
            "error": decision.error,
        });
        output::raw(format!("{answer:#}\n").as_bytes())?;
    } else {
        let verdict = if decision.allowed { output::GOOD } else { output::BAD };
        output::print_lines(&session.ruling_text(&ruling), |line| {
            match line.bytes().take_while(|byte| *byte == b' ').count() {
                0 => verdict.bold(),
                2 => anstyle::Style::new(),
                _ => output::FAINT,
            }
        })?;
    }
    Ok(decision.allowed)
}

#[expect(clippy::disallowed_methods, reason = "the user names the directory")]
fn write_bundle(session: &Session<'_>, ruling: &Ruling, dir: &Path) -> Result<(), Unusable> {
    let bundle = session.bundle(ruling).map_err(Unusable)?;
    let mut policies: String =
        session.policies_behind(ruling).iter().map(|statement| statement.text() + "\n\n").collect();
    if ruling.decision.error.is_some() {
        policies += "// Cedar skips a policy that fails on this request. Palisade denies, which this policy stands for.\n\
                     @id(\"palisade:error\")\nforbid (principal, action, resource);\n";
    }
    let files = [
        ("policies.cedar", policies),
        ("schema.cedarschema", SCHEMA.to_owned()),
        ("entities.json", format!("{:#}\n", bundle.entities)),
        ("request.json", format!("{:#}\n", bundle.request)),
    ];
    std::fs::create_dir_all(dir)
        .and_then(|()| files.iter().try_for_each(|(name, content)| std::fs::write(dir.join(name), content)))
        .map_err(|error| Unusable(format!("cannot write the bundle to {}: {error}", printable::name(dir))))
}
