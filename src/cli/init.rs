//! `palisade init`: starter rules that suit the project, and client configuration. It never changes what is there.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Answer, Options, Unusable, output};
use crate::authz::{Expects, Session};
use crate::control::Control;
use crate::fs::{self, Walk, Walked, Writer};
use crate::policy::{Filter, RULE_FILE_LIMIT, RuleKind, frontmatter};
use crate::printable;
use crate::sandbox::Access;

pub(super) const KEY_FILES: [&str; 4] = ["*.pem", "*.key", "*.p12", "*.pfx"];
/// Added where the project has one.
const OTHER_SECRETS: &str = "secrets/ *.env *.jks *.keystore *.kdbx *.tfvars credentials.json .npmrc";
const LOCK_FILES: &str = "Cargo.lock package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb \
    deno.lock uv.lock poetry.lock pdm.lock Pipfile.lock pixi.lock go.sum Gemfile.lock composer.lock mix.lock \
    pubspec.lock Podfile.lock Package.resolved packages.lock.json gradle.lockfile flake.lock .terraform.lock.hcl";

pub(super) fn run(options: &Options) -> Answer {
    let mut options = options.clone();
    (options.allow_create, options.allow_edit, options.allow_rule_edits) = (true, true, true);
    let (authorizer, control) = (options.with_journal(options.auditor()?), Control::default());
    let session = authorizer.session("init", &control);
    let report = add_rules(&session)?;
    let command = std::env::current_exe()?.to_string_lossy().into_owned();
    let mut args = vec!["--allow-create".to_owned(), "--allow-edit".to_owned()];
    for root in authorizer.roots().iter() {
        args.extend((root.access == Access::ReadOnly).then(|| "--read-only-dir".to_owned()));
        args.push(root.path.to_string_lossy().into_owned());
    }
    let words: Vec<_> =
        std::iter::once(&command).chain(&args).map(|word| shlex::try_quote(word).unwrap_or_default()).collect();
    let (words, server) = (words.join(" "), json!({ "command": command, "args": args }));
    let in_vs_code = json!({ "type": "stdio", "command": command, "args": args });
    let text = format!(
        "{report}\n\
         Claude Desktop (claude_desktop_config.json) and Cursor (.cursor/mcp.json):\n\n{:#}\n\n\
         VS Code (.vscode/mcp.json):\n\n{:#}\n\n\
         Claude Code:\n\n  claude mcp add palisade -- {words}\n\n\
         Codex:\n\n  codex mcp add palisade -- {words}\n\n\
         The rules bind Palisade only, so turn off the client's own file tools.\n\
         `palisade policy map --allow-create --allow-edit` shows what the agent may do.\n",
        json!({ "mcpServers": { "palisade": server } }),
        json!({ "servers": { "palisade": in_vs_code } }),
    );
    output::print(&printable::lines(&text)).map(|()| true)
}

fn suggestions(session: &Session<'_>) -> Result<[(RuleKind, Vec<&'static str>); 2], Unusable> {
    let candidates: Vec<&str> = OTHER_SECRETS.split(' ').chain(LOCK_FILES.split_whitespace()).collect();
    let filter = |patterns: &[&str]| Filter::new(patterns).map_err(|(_, bad)| bad);
    let (any, each) =
        (filter(&candidates)?, candidates.iter().map(|pattern| filter(&[pattern])).collect::<Result<Vec<_>, _>>()?);
    let start = session.list(session.target(".")?)?;
    let walked = Walk { session, exclude: None, max_depth: 6 }.run(&start, &|visit, walked: &mut Walked<&str>| {
        let matches = |filter: &Filter| {
            filter.matches(&visit.directory(), visit.entry.name().as_encoded_bytes(), visit.entry.kind())
        };
        if matches(&any) {
            walked.found.extend(
                candidates.iter().zip(&each).filter(|(_, filter)| matches(filter)).map(|(pattern, _)| *pattern),
            );
        }
    })?;
    let found: BTreeSet<&str> = walked.found.into_iter().collect();
    let present = |patterns: &'static str| {
        patterns.split_whitespace().filter(|pattern| found.contains(pattern)).collect::<Vec<_>>()
    };
    Ok([
        (RuleKind::Forbidden, [&KEY_FILES[..], &present(OTHER_SECRETS)].concat()),
        (RuleKind::ReadOnly, present(LOCK_FILES)),
    ])
}

fn add_rules(session: &Session<'_>) -> Result<String, Unusable> {
    let suggested = suggestions(session)?;
    let mut writer = Writer::take(session, session.target("AGENTS.md")?, Expects::Either)?;
    let old = String::from_utf8(writer.content(RULE_FILE_LIMIT)?.unwrap_or_default())
        .map_err(|_| Unusable("AGENTS.md is not UTF-8. Save it as UTF-8 and run this again".into()))?;
    let (mut text, mut report) = (old.clone(), Vec::new());
    // Each key goes in at the top, so the last comes first.
    for (key, patterns) in suggested.into_iter().rev() {
        let present = frontmatter::parse(text.as_bytes())?.patterns;
        let is_new = |pattern: &&str| !present.iter().any(|present| present.text.trim_start_matches('!') == *pattern);
        let new: Vec<&str> = patterns.into_iter().filter(is_new).collect();
        if new.is_empty() {
            continue;
        }
        report.push(match with_key(&text, key, &new) {
            Some(extended) => {
                text = extended;
                format!("Added to AGENTS.md under `{}`: {}\n", key.name(), new.join(", "))
            }
            None => format!("Left `{}` in AGENTS.md as it is. Consider adding: {}\n", key.name(), new.join(", ")),
        });
    }
    if text != old {
        fs::commit(session, Vec::new(), &[writer.stage(text.as_bytes())?])?;
    }
    Ok(if report.is_empty() {
        "AGENTS.md already has the starter rules.\n".into()
    } else {
        report.into_iter().rev().collect()
    })
}

/// `text` with one more key in its frontmatter, or `None` if it has that key.
fn with_key(text: &str, key: RuleKind, patterns: &[&str]) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let items: String = patterns.iter().map(|pattern| format!("  - \"{pattern}\"{newline}")).collect();
    let block = format!("{}:{newline}{items}", key.name());
    let body = text.trim_start_matches('\u{feff}');
    let before = frontmatter::parse(text.as_bytes()).ok()?;
    let inside = body
        .trim_start()
        .strip_prefix("---")
        .and_then(|rest| rest.split_once('\n'))
        .map(|(_, rest)| format!("{}{block}{rest}", &text[..text.len() - rest.len()]));
    let gap = if body.is_empty() { "" } else { newline };
    let in_front = before
        .lists
        .is_empty()
        .then(|| format!("{}---{newline}{block}---{newline}{gap}{body}", &text[..text.len() - body.len()]));
    let wanted = before.patterns.len() + patterns.len();
    let is_right =
        |text: &String| matches!(frontmatter::parse(text.as_bytes()), Ok(rules) if rules.patterns.len() == wanted);
    inside.into_iter().chain(in_front).find(is_right)
}
