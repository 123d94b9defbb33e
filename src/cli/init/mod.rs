//! `palisade init`: rules that suit the project, tests for them, and a client's configuration. It takes nothing away.

mod clients;
mod commands;
mod findings;
mod rules;

use std::collections::HashMap;
use std::path::Path;

use serde_json::json;

use self::clients::Client;
use self::commands::COMMAND;
pub(super) use self::findings::KEY_FILES;
use super::options::require_valid_policies;
use super::policy_test::TESTS;
use super::{Answer, Options, Unusable, output};
use crate::authz::{Approver, Expects, Session};
use crate::control::Control;
use crate::fs::{self, Staged, Writer};
use crate::policy::{Action, Overlay, Planned, RULE_FILE_LIMIT};
use crate::printable;
use crate::sandbox::real_path;

/// What the journal and `context.tool` call it.
pub(super) const NAME: &str = "init";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Add the server, and the hook if it has hooks, to this client's project configuration; repeatable
    #[arg(long = "client", value_name = "CLIENT", value_delimiter = ',')]
    clients: Vec<Client>,
    #[command(flatten)]
    options: Options,
}

pub(super) fn run(Arguments { clients, options }: &Arguments) -> Answer {
    require_valid_policies(options.inspecting_authorizer()?)?;
    let writing = options.for_setting_up();
    let (authorizer, control) = (writing.with_journal(writing.inspecting_authorizer()?), Control::unlimited());
    let plain = authorizer.session(NAME, &control);
    // A person runs this, and git may well ignore a secret or a client's folder.
    let session = authorizer.session(NAME, &control).as_other_program(true).with_approver(Approver::Assumed);
    let project = session.list(session.target(".")?)?.path();

    let (findings, mut files) = (findings::look(&session, &plain)?, Vec::new());
    let (mut report, mut agents_file) = (String::new(), String::new());
    files.extend(rewrite(&session, "AGENTS.md", |old| {
        (agents_file, report) = rules::with_rules(old, &findings.suggestions)?;
        Ok(agents_file.clone())
    })?);
    if !findings.tracked_secrets.is_empty() {
        let names = output::some_of(&findings.tracked_secrets, 5);
        report += &format!(
            "Git tracks some of what is now forbidden, so `git show` prints it, and `palisade exec` will not start: {names}. \
             Lift the pattern of a file that is no secret with a `!`.\n"
        );
    }
    if !project.join(TESTS).exists() {
        // A `!` that was there may lift a new pattern.
        let planned = [(real_path(&project.join("AGENTS.md")), Planned::Bytes(agents_file.into()))];
        let after = plain.rules().after(Overlay::new(&planned, false));
        let is_denied = |action: Action, path: &str| {
            let entry = after.file_at(&project.join(path));
            !plain.allows(&entry, action)
        };
        files.extend(rewrite(&session, TESTS, |_| Ok(rules::starter_tests(&findings.suggestions, is_denied)))?);
        report += &format!("Wrote starter tests to {TESTS}.\n");
    }
    let mut name_of_file = HashMap::new();
    for (_, client) in clients.iter().enumerate().filter(|(index, client)| !clients[..*index].contains(client)) {
        let arguments = options.to_arguments(&project, client.project_variable().or(Some(".")))?;
        for (name, merge) in client.files(|name| project.join(name).exists()) {
            let problem = |why: String| Unusable(format!("cannot extend {name}: {why}. Nothing was written"));
            if let Some(other) = name_of_file.insert(real_path(&project.join(name)), name) {
                return Err(problem(format!("it is the same file as {other}, so name only one of their clients")));
            }
            let staged = rewrite(&session, name, |old| merge(*client, old, &arguments).map_err(problem))?;
            report += &format!(
                "{} {name}, with `{}`.\n",
                if staged.is_some() { "Set up" } else { "Kept" },
                shell_line(&arguments)
            );
            files.extend(staged);
        }
        report += &format!("{}\n", client.advice());
    }
    fs::commit(&session, Vec::new(), &files)?;
    report += &if clients.is_empty() { configurations(options, &project)? } else { note_on_path() };
    output::print(&printable::lines(&report)).map(|()| true)
}

/// `None` if the text stays the same. A byte order mark is kept.
fn rewrite(
    session: &Session<'_>,
    name: &str,
    edit: impl FnOnce(&str) -> Result<String, Unusable>,
) -> Result<Option<Staged>, Unusable> {
    let mut writer = Writer::take(session, session.target(name)?, Expects::Either)?;
    let bytes = writer.content(RULE_FILE_LIMIT)?.or_else(|| (!writer.file.exists()).then(Vec::new));
    let whole = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    let whole = whole
        .ok_or_else(|| Unusable(format!("{name} is not UTF-8, or is over 1 MiB. Change that and run this again")))?;
    let (mark, old) = whole.split_at(if whole.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 });
    let new = edit(old)?;
    Ok((new != old).then(|| writer.stage(format!("{mark}{new}").as_bytes())).transpose()?)
}

fn shell_line(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// For clients that are set up outside the project.
fn configurations(options: &Options, project: &Path) -> Result<String, Unusable> {
    let (command, args) =
        (std::env::current_exe()?.to_string_lossy().into_owned(), options.to_arguments(project, None)?);
    let line = shell_line(&[std::slice::from_ref(&command), &args].concat());
    Ok(format!(
        "\nFor Claude Desktop (claude_desktop_config.json):\n\n{:#}\n\n\
         For any other client, the server's command is:\n\n  {line}\n\n\
         `palisade init --client claude` sets a client up for the whole team. So do codex, gemini, opencode, cursor and vscode.\n",
        json!({ "mcpServers": { "palisade": { "command": command, "args": args } } }),
    ))
}

fn note_on_path() -> String {
    let has_it = |folder: std::path::PathBuf| {
        ["", ".exe", ".cmd"].iter().any(|end| folder.join(format!("{COMMAND}{end}")).is_file())
    };
    let is_installed = std::env::var_os("PATH").is_some_and(|path| std::env::split_paths(&path).any(has_it));
    format!(
        "Commit these files. Everyone needs `{COMMAND}` on their PATH{}.\n",
        if is_installed { "" } else { ", and it is not on yours" }
    )
}
