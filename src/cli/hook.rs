//! `palisade hook`. Every client takes exit status 2 with text on stderr for a denial, so every failure ends in that.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use serde_json::json;

use super::{Answer, Options, Unusable, output};
use crate::authz::{Approver, HOOK, Outcome};
use crate::control::Control;
use crate::hook::{self, Client, Event};
use crate::policy::frontmatter;
use crate::sandbox::is_top_of_repository;

const EVENT_LIMIT: u64 = 32 << 20;
/// Less than the clients wait, since some let a call run when its hook takes too long.
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The shell's parser recurses as deep as a command nests. Only the part that is used takes memory.
const STACK_BYTES: usize = 512 << 20;

pub(super) fn run(options: Options) -> Answer {
    let (sender, answer) = sync_channel(1);
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(answer_event(&options)))?;
    answer.recv_timeout(TIME_LIMIT).map_err(|error| match error {
        RecvTimeoutError::Timeout => Unusable("the call is denied, since it could not be judged in time".into()),
        RecvTimeoutError::Disconnected => Unusable("the call is denied, since Palisade hit an internal error".into()),
    })?
}

fn answer_event(options: &Options) -> Answer {
    let mut bytes = Vec::new();
    std::io::stdin().take(EVENT_LIMIT).read_to_end(&mut bytes)?;
    let event: Event = serde_json::from_str(&frontmatter::decode(&bytes)).map_err(|error| {
        Unusable(format!("the hook needs a client's event on standard input, as JSON of up to 32 MiB: {error}"))
    })?;
    let started_in = std::env::current_dir()?;
    let uses = event.uses(&started_in)?;
    if uses.is_empty() {
        return Ok(true);
    }
    std::env::set_current_dir(project_directory(event.client(), &started_in))?;
    let (authorizer, control) = (options.for_hook()?, Control::default());
    let _ = authorizer.client.set(format!("{:?}", event.client()).to_lowercase());
    // The others cannot ask, and would run the call.
    let approver = if event.can_ask() { Approver::Assumed } else { Approver::Nobody };
    let session = authorizer.session(HOOK, &control).with_approver(approver);
    match hook::judge(&session, &uses) {
        Ok(to_approve) if to_approve.is_empty() => session.finish(Outcome::Ok),
        Ok(to_approve) => {
            session.note_question();
            session.finish(Outcome::Ok);
            let reason = format!("Palisade needs your approval to {}", to_approve.join("; and to "));
            let ask =
                json!({"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason});
            output::raw(json!({"hookSpecificOutput": ask}).to_string().as_bytes())?;
        }
        Err(refusal) => {
            session.finish(refusal.outcome());
            session.note_denial(refusal.to_string());
            return Err(refusal.into());
        }
    }
    Ok(true)
}

/// The hook may be started wherever the client's shell has gone, but the options are relative to the project.
fn project_directory(client: Client, started_in: &Path) -> PathBuf {
    let by_client = std::env::var_os("CLAUDE_PROJECT_DIR").filter(|_| client != Client::Codex).map(PathBuf::from);
    let home = std::env::home_dir();
    let above = || started_in.ancestors().take_while(|it| Some(*it) != home.as_deref());
    let of_codex = || above().find(|folder| client == Client::Codex && folder.join(".codex/hooks.json").exists());
    let by_files = || of_codex().or_else(|| above().find(|folder| is_top_of_repository(folder)));
    by_client.filter(|path| path.is_dir()).unwrap_or_else(|| by_files().unwrap_or(started_in).into())
}
