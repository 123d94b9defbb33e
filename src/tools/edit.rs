//! The tools that change part of one file.

use std::path::Path;

use super::declaration::{DRY_RUN, FILE, Type, optional, required};
use super::reply::NOTICE_BYTES;
use super::write::{IF_HASH, editable};
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{Grant, Writing, may};
use crate::fs::{Writer, aside};
use crate::hashline::{AnchoredEdit, Change, Committed, OnConflict, Operation, Text, TextEdit};
use crate::policy::Action;
use crate::sandbox::Kind;

pub static EDIT_TEXT_FILE: Tool = Tool {
    name: "edit_text_file",
    description: "Edit lines by the anchors (`12:af`) and file_hash of a read, search or earlier edit. All anchors refer to the file as it was shown, and the operations apply together or not at all. The reply and any refusal carry fresh anchors and the file_hash, so there is no need to read again.",
    group: Group::Hashline,
    is_core: true,
    effect: Effect::Edits,
    reach: Reach::Named,
    needs: &[Action::Edit],
    parameters: &[
        FILE,
        required("file_hash", Type::Text, "The file_hash that came with the anchors"),
        required(
            "operations",
            Type::Objects(&[
                required(
                    "op_type",
                    Type::Choice(&["replace", "insert_after", "insert_before", "delete"]),
                    "What to do",
                ),
                required("anchor", Type::Text, "Such as `12:af`; an insert also takes `start` or `end`"),
                optional("end_anchor", Type::Text, "Last line of a range, inclusive"),
                optional("content", Type::Text, "The new lines, without tags"),
            ]),
            "Changes that do not overlap",
        ),
        optional("rebase", Type::Flag, "If something else changed the file, follow the lines and apply"),
        DRY_RUN,
    ],
    run: edit_by_anchor,
};

pub static EDIT_FILE: Tool = Tool {
    name: "edit_file",
    description: "Replace text in a file, and get a diff. Edits apply in order, all or none. Each oldText must match one place: exactly, or else line by line whatever the indentation.",
    group: Group::Filesystem,
    parameters: &[
        FILE,
        required(
            "edits",
            Type::Objects(&[
                required("oldText", Type::Text, "Text to find, without line tags"),
                required("newText", Type::Text, "Text to put in its place"),
                optional("replaceAll", Type::Flag, "Replace every match"),
            ]),
            "Replacements",
        ),
        DRY_RUN,
        IF_HASH,
    ],
    run: edit_by_text,
    ..EDIT_TEXT_FILE
};

fn edit_by_anchor(call: &Call<'_>) -> Result<Reply, Failure> {
    let plan = |_: &Grant<may::Write>, path: &Path, text: &Text| {
        let operations: Vec<Operation> = call.arguments.parse("operations")?;
        let file_hash = call
            .file_hash()?
            .ok_or_else(|| Failure::Failed("`file_hash` is empty. Get it from read_text_file.".into()))?;
        let on_conflict = if call.arguments.is_set("rebase") { OnConflict::Rebase } else { OnConflict::Refuse };
        let edit = AnchoredEdit { file_hash, operations: &operations, on_conflict };
        Ok(call.toolbox.memory.edit(path, text, edit, call.budget - NOTICE_BYTES)?)
    };
    edit(call, plan, |committed, _| committed.tagged_changes(call.budget))
}

fn edit_by_text(call: &Call<'_>) -> Result<Reply, Failure> {
    let plan = |grant: &Grant<may::Write>, path: &Path, text: &Text| {
        let edits: Vec<TextEdit> = call.arguments.parse("edits")?;
        if call.file_hash()?.is_some() {
            call.expect_hash(grant, Some(text.file_hash()))?;
        }
        Ok(call.toolbox.memory.edit_text(path, text, &edits, call.budget - NOTICE_BYTES)?)
    };
    edit(call, plan, |committed, label| committed.diff(label, call.budget))
}

fn edit(
    call: &Call<'_>,
    plan: impl FnOnce(&Grant<may::Write>, &Path, &Text) -> Result<Change, Failure>,
    reply: impl FnOnce(Committed<'_>, &str) -> String,
) -> Result<Reply, Failure> {
    let grant = call.session.write(call.locate("path", Kind::File)?, Writing::Edit)?;
    let (mut writer, path) = (Writer::take(call.session, &grant)?, grant.path());
    let text = editable(&mut writer, &grant)?;
    let (change, label) = (plan(&grant, &path, &text)?, call.toolbox.authorizer.roots.shown(&path));
    if call.arguments.is_set("dry_run") {
        call.session.approve(&grant, change.after().bytes())?;
        return Ok(Reply::text(change.preview(&label, call.budget)));
    }
    if !change.is_noop() {
        // The reply needs the hash, which can be had while the disk is busy.
        let after = change.after().clone();
        aside(move || _ = after.file_hash());
        call.stage(writer, &grant, Some(&text), &change)?.commit(&call.session.log_change()?)?;
    }
    Ok(Reply::text(reply(call.toolbox.memory.commit(&path, &change), &label)))
}
