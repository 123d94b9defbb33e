//! The tools that write a whole file, and the steps that every change of content shares.

use super::declaration::{FILE, Parameter, Type, optional, required};
use super::{Call, Effect, Failure, Group, Reach, Reply, Tool};
use crate::authz::{Grant, Refusal, Writing, may};
use crate::fs::{Staged, Writer};
use crate::hashline::{Change, Committed, FileHash, MAX_TEXT_BYTES, Text};
use crate::policy::Action;
use crate::printable::count;
use crate::sandbox::Kind;

const CONTENT: Parameter = required("content", Type::Text, "The whole text, without line tags");
pub(super) const IF_HASH: Parameter = optional("file_hash", Type::Text, "Refuse unless the file still has this hash");

pub static WRITE_TEXT_FILE: Tool = Tool {
    name: "write_text_file",
    description: "Create or replace a file, with any missing directories. Replies with tagged lines and the file_hash, ready for edit_text_file.",
    group: Group::Hashline,
    is_core: true,
    effect: Effect::Replaces,
    reach: Reach::Named,
    needs: &[Action::Create, Action::Edit],
    parameters: &[FILE, CONTENT, IF_HASH],
    run: |call| write(call, Writing::Either, |committed, _, _| committed.tagged_file(call.budget)),
};

pub static WRITE_FILE: Tool = Tool {
    name: "write_file",
    description: "Create or replace a file, with any missing directories.",
    group: Group::Filesystem,
    is_core: false,
    run: |call| write(call, Writing::Either, summary),
    ..WRITE_TEXT_FILE
};

pub static CREATE_FILE: Tool = Tool {
    name: "create_file",
    description: "Create a file, with any missing directories. Fails if it exists.",
    effect: Effect::Adds,
    needs: &[Action::Create],
    parameters: &[FILE, CONTENT],
    run: |call| write(call, Writing::New, summary),
    ..WRITE_FILE
};

pub static MODIFY_FILE: Tool = Tool {
    name: "modify_file",
    description: "Replace the whole content of a file. Fails if it does not exist.",
    needs: &[Action::Edit],
    run: |call| write(call, Writing::Existing, summary),
    ..WRITE_FILE
};

fn summary(_: Committed<'_>, grant: &Grant<may::Write>, text: &Text) -> String {
    let verb = if grant.exists() { "Replaced" } else { "Created" };
    format!(
        "{verb} {} ({}).\nfile_hash: {}",
        grant.shown(),
        count(text.bytes().len(), "byte", "bytes"),
        text.file_hash()
    )
}

fn write(
    call: &Call<'_>,
    writing: Writing,
    reply: impl FnOnce(Committed<'_>, &Grant<may::Write>, &Text) -> String,
) -> Result<Reply, Failure> {
    let grant = call.grant_to_replace("path", writing)?;
    let mut writer = Writer::take(call.session, &grant)?;
    let before = writer.content(MAX_TEXT_BYTES)?.map(Text::new);
    call.expect_hash(&grant, before.as_ref().map(Text::file_hash))?;
    let change = Change::overwrite(before.as_ref(), call.arguments.text("content").to_owned())?;
    call.stage(writer, &grant, before.as_ref(), &change)?.commit(&call.session.log_change()?)?;
    Ok(Reply::text(reply(call.toolbox.memory.commit(&grant.path(), &change), &grant, change.after())))
}

impl Call<'_> {
    pub(super) fn file_hash(&self) -> Result<Option<FileHash>, Failure> {
        let given = self.arguments.optional_text("file_hash").filter(|hash| !hash.is_empty());
        given
            .map(str::parse)
            .transpose()
            .map_err(|invalid: crate::hashline::InvalidFileHash| Failure::Failed(invalid.to_string()))
    }

    /// Comparing a hash tells about the content, so a call that gives one needs to be allowed to read.
    pub(super) fn grant_to_replace(&self, parameter: &str, writing: Writing) -> Result<Grant<may::Write>, Failure> {
        let grant = self.session.write(self.locate(parameter, Kind::File)?, writing)?;
        if self.file_hash()?.is_some() {
            self.session.read(self.locate(parameter, Kind::File)?)?;
        }
        Ok(grant)
    }

    pub(super) fn expect_hash(&self, grant: &Grant<may::Write>, current: Option<FileHash>) -> Result<(), Failure> {
        let problem = match (self.file_hash()?, current) {
            (None, _) => return Ok(()),
            (expected, current) if expected == current => return Ok(()),
            (_, Some(current)) => {
                format!("it has changed since that hash. Read it again, or overwrite it by giving file_hash: {current}")
            }
            (_, None) if grant.exists() => "it is past the limit of 256 MiB, and has no hash".into(),
            (_, None) => "it no longer exists. Leave out file_hash to create it".into(),
        };
        Err(Refusal::failed("write", &grant.shown(), &problem).into())
    }

    pub(super) fn stage<'w>(
        &self,
        writer: Writer<'w>,
        grant: &Grant<may::Write>,
        before: Option<&Text>,
        change: &Change,
    ) -> Result<Staged<'w>, Refusal> {
        let staged = writer.stage(change.after().bytes())?;
        self.session.note_change(grant, || {
            (before.map(|text| text.file_hash().to_string()), change.after().file_hash().to_string())
        });
        Ok(staged)
    }
}

/// The content of a file that is to be edited.
pub(super) fn editable(writer: &mut Writer<'_>, grant: &Grant<may::Write>) -> Result<Text, Refusal> {
    let too_large = || Refusal::failed("edit", &grant.shown(), &"it is larger than the limit of 256 MiB for an edit");
    writer.content(MAX_TEXT_BYTES)?.map(Text::new).ok_or_else(too_large)
}
