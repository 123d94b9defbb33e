//! The tools that change part of one file.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::reply::NOTICE_BYTES;
use super::write::{ExpectedHash, editable, parse_file_hash};
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{self, Expects};
use crate::fs::Writer;
use crate::hashline::{AnchoredEdit, Change, Committed, OnConflict, Operation, TextEdit};
use crate::policy::Action;
use crate::syntax;
use crate::text::{Encoding, Text};
use crate::threads::in_background;

pub static EDIT_TEXT_FILE: Tool = Tool {
    name: "edit_text_file",
    description: "Edit lines by the anchors (`12:af`) and file_hash of a read, search or earlier edit. All anchors refer to the file as it was shown, and the operations apply together or not at all. The reply and any refusal carry fresh anchors and the file_hash, so there is no need to read again.",
    group: Group::Hashline,
    is_core: true,
    effect: Effect::Edits,
    reach: Reach::Named,
    needs: &[Action::Edit],
    handler: handler!(edit_by_anchor),
};

pub static EDIT_FILE: Tool = Tool {
    name: "edit_file",
    description: "Replace text in a file, and get a diff. Edits apply in order, all or none. Each oldText must match one place: exactly, or else line by line whatever the indentation.",
    group: Group::Filesystem,
    handler: handler!(edit_by_text),
    ..EDIT_TEXT_FILE
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AnchorEditArguments {
    /// File path
    path: PathArgument,
    /// The file_hash that came with the anchors
    #[serde(rename = "file_hash")]
    file_hash: String,
    /// Changes that do not overlap
    operations: Vec<Operation>,
    /// If something else changed the file, follow the lines and apply
    #[serde(default)]
    rebase: bool,
    /// Show the diff, write nothing
    #[serde(default)]
    dry_run: bool,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TextEditArguments {
    /// File path
    path: PathArgument,
    /// Replacements
    #[schemars(extend("x-inline-item" = true))]
    edits: Vec<TextEdit>,
    /// Show the diff, write nothing
    #[serde(default)]
    dry_run: bool,
    #[serde(flatten)]
    expected: ExpectedHash,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

fn edit_by_anchor(call: &Call<'_>, arguments: AnchorEditArguments) -> Result<Reply, Failure> {
    let plan = |_: &Writer, path: &Path, text: &Text| {
        let file_hash = parse_file_hash(&arguments.file_hash)?
            .ok_or_else(|| Failure::Failed("`file_hash` is empty. Get it from read_text_file.".into()))?;
        let on_conflict = if arguments.rebase { OnConflict::Rebase } else { OnConflict::Refuse };
        let edit = AnchoredEdit { file_hash, operations: &arguments.operations, on_conflict };
        Ok(call.toolbox.memory.edit(path, text, edit, call.budget.reserve(NOTICE_BYTES), call.session.control)?)
    };
    edit(call, &arguments.path, arguments.encoding.parse()?, arguments.dry_run, plan, |committed, _| {
        committed.tagged_changes(call.budget)
    })
}

fn edit_by_text(call: &Call<'_>, arguments: TextEditArguments) -> Result<Reply, Failure> {
    let plan = |writer: &Writer, path: &Path, text: &Text| {
        if arguments.expected.parse()?.is_some() {
            arguments.expected.verify(call, writer, Some(text.file_hash()))?;
        }
        Ok(call.toolbox.memory.edit_text(
            path,
            text,
            &arguments.edits,
            call.budget.reserve(NOTICE_BYTES),
            call.session.control,
        )?)
    };
    edit(call, &arguments.path, arguments.encoding.parse()?, arguments.dry_run, plan, |committed, label| {
        committed.diff(label, call.budget)
    })
}

fn edit(
    call: &Call<'_>,
    path: &str,
    encoding: Option<Encoding>,
    dry_run: bool,
    plan: impl FnOnce(&Writer, &Path, &Text) -> Result<Change, Failure>,
    reply: impl FnOnce(Committed<'_>, &str) -> String,
) -> Result<Reply, Failure> {
    let target = call.session.target(path)?;
    let mut writer = Writer::take(call.session, target.clone(), Expects::FileToEdit)?;
    let (text, path) = (editable(call, &mut writer, encoding)?, writer.file.path());
    let (mut change, label) = (plan(&writer, &path, &text)?, call.toolbox.authorizer.roots().shown(&path));
    if let Some(note) = syntax::breakage(&path, &text, change.after()) {
        change.add_note(note);
    }
    if dry_run {
        call.authorize_dry_run([(
            target,
            authz::Operation::Write { expects: Expects::FileToEdit, content: Some(change.after()) },
        )])?;
        return Ok(Reply::text(change.preview(&label, call.budget)));
    }
    if !change.is_noop() {
        // The reply needs the hash, which can be had while the disk is busy.
        let after = change.after().clone();
        in_background(move || _ = after.file_hash());
        call.commit(Vec::new(), &[call.stage(writer, Some(&text), &change)?])?;
    }
    Ok(Reply::text(reply(call.toolbox.memory.commit(&path, &change), &label)))
}
