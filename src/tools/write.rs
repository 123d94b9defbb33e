//! The tools that write a whole file, and the steps that every change of content shares.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::{Call, Effect, Failure, Group, MIN_BUDGET, Reach, Reply, Tool};
use crate::authz::{Grant, Refusal, Writing, may};
use crate::fs::{Staged, Writer};
use crate::hashline::{Change, Committed};
use crate::policy::Action;
use crate::printable::count;
use crate::sandbox::Kind;
use crate::syntax;
use crate::text::{Encoding, FileHash, MAX_TEXT_BYTES, Text};

pub static WRITE_TEXT_FILE: Tool = Tool {
    name: "write_text_file",
    description: "Create or replace a file, with any missing directories. Replies with tagged lines and the file_hash, ready for edit_text_file.",
    group: Group::Hashline,
    is_core: true,
    effect: Effect::Replaces,
    reach: Reach::Named,
    needs: &[Action::Create, Action::Edit],
    handler: handler!(write_text_file),
};

pub static WRITE_FILE: Tool = Tool {
    name: "write_file",
    description: "Create or replace a file, with any missing directories.",
    group: Group::Filesystem,
    is_core: false,
    handler: handler!(write_file),
    ..WRITE_TEXT_FILE
};

pub static CREATE_FILE: Tool = Tool {
    name: "create_file",
    description: "Create a file, with any missing directories. Fails if it exists.",
    effect: Effect::Adds,
    needs: &[Action::Create],
    handler: handler!(create_file),
    ..WRITE_FILE
};

pub static MODIFY_FILE: Tool = Tool {
    name: "modify_file",
    description: "Replace the whole content of a file. Fails if it does not exist.",
    needs: &[Action::Edit],
    handler: handler!(modify_file),
    ..WRITE_FILE
};

#[derive(Deserialize, JsonSchema)]
struct WriteArguments {
    /// File path
    path: PathArgument,
    /// The whole text, without line tags
    content: String,
    #[serde(flatten)]
    encoding: EncodingArgument,
    #[serde(flatten)]
    expected: ExpectedHash,
}

#[derive(Deserialize, JsonSchema)]
struct CreateArguments {
    /// File path
    path: PathArgument,
    /// The whole text, without line tags
    content: String,
    #[serde(flatten)]
    encoding: EncodingArgument,
}

/// The argument that makes a write depend on what the file holds.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct ExpectedHash {
    /// Refuse unless the file still has this hash
    file_hash: Option<String>,
}

impl ExpectedHash {
    pub fn parse(&self) -> Result<Option<FileHash>, Failure> {
        parse_file_hash(self.file_hash.as_deref().unwrap_or_default())
    }

    /// Refuses the write if a hash is given, and is not the `current` one.
    pub fn verify(&self, call: &Call<'_>, grant: &Grant<may::Write>, current: Option<FileHash>) -> Result<(), Failure> {
        let problem = match (self.parse()?, current) {
            (None, _) => return Ok(()),
            (expected, current) if expected == current => return Ok(()),
            (_, Some(current)) => {
                call.toolbox.memory.record_hash_given(current);
                format!("it has changed since that hash. Read it again, or overwrite it by giving file_hash: {current}")
            }
            (_, None) if grant.exists() => "it is past the limit of 256 MiB, and has no hash".into(),
            (_, None) => "it no longer exists. Leave out file_hash to create it".into(),
        };
        Err(Refusal::failed("write", &grant.shown(), &problem).into())
    }
}

/// An empty string counts as no hash, since some models fill in every field.
pub(super) fn parse_file_hash(given: &str) -> Result<Option<FileHash>, Failure> {
    let parsed = (!given.is_empty()).then(|| given.parse::<FileHash>());
    parsed.transpose().map_err(|invalid| Failure::Failed(invalid.to_string()))
}

fn write_text_file(call: &Call<'_>, arguments: WriteArguments) -> Result<Reply, Failure> {
    write(call, arguments, Writing::Either, |committed, _, _| committed.tagged_file(call.budget))
}

fn write_file(call: &Call<'_>, arguments: WriteArguments) -> Result<Reply, Failure> {
    write(call, arguments, Writing::Either, summary)
}

fn create_file(call: &Call<'_>, arguments: CreateArguments) -> Result<Reply, Failure> {
    let CreateArguments { path, content, encoding } = arguments;
    write(call, WriteArguments { path, content, encoding, expected: ExpectedHash::default() }, Writing::New, summary)
}

fn modify_file(call: &Call<'_>, arguments: WriteArguments) -> Result<Reply, Failure> {
    write(call, arguments, Writing::Existing, summary)
}

fn summary(committed: Committed<'_>, grant: &Grant<may::Write>, text: &Text) -> String {
    let verb = if grant.exists() { "Replaced" } else { "Created" };
    format!(
        "{}{verb} {} ({}).\nfile_hash: {}",
        committed.notes(MIN_BUDGET),
        grant.shown(),
        count(text.bytes().len(), "byte", "bytes"),
        text.file_hash()
    )
}

fn write(
    call: &Call<'_>,
    arguments: WriteArguments,
    writing: Writing,
    reply: impl FnOnce(Committed<'_>, &Grant<may::Write>, &Text) -> String,
) -> Result<Reply, Failure> {
    let encoding = arguments.encoding.parse()?;
    let grant = call.grant_to_replace(&arguments.path, &arguments.expected, writing)?;
    let mut writer = Writer::take(call.session, &grant)?;
    let before = writer.content(MAX_TEXT_BYTES)?.map(|bytes| Text::decode(bytes, encoding));
    arguments.expected.verify(call, &grant, before.as_ref().map(Text::file_hash))?;
    let replaced = before.clone().unwrap_or_else(|| Text::decode(Vec::new(), encoding));
    let mut change = Change::overwrite(&replaced, arguments.content, call.session.control)?;
    if let Some(note) = before.as_ref().and_then(|before| syntax::breakage(&grant.path(), before, change.after())) {
        change.add_note(note);
    }
    call.stage(writer, &grant, before.as_ref(), &change)?.commit(&call.session.log_change()?)?;
    Ok(Reply::text(reply(call.toolbox.memory.commit(&grant.path(), &change), &grant, change.after())))
}

impl Call<'_> {
    /// Comparing a hash tells about the content, so a call that gives one needs to be allowed to read.
    pub(super) fn grant_to_replace(
        &self,
        path: &str,
        expected: &ExpectedHash,
        writing: Writing,
    ) -> Result<Grant<may::Write>, Failure> {
        let grant = self.session.write(self.locate(path, Kind::File)?, writing)?;
        if expected.parse()?.is_some() {
            self.session.read(self.locate(path, Kind::File)?)?;
        }
        Ok(grant)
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
pub(super) fn editable(
    writer: &mut Writer<'_>,
    grant: &Grant<may::Write>,
    encoding: Option<Encoding>,
) -> Result<Text, Refusal> {
    let too_large = || Refusal::failed("edit", &grant.shown(), &"it is larger than the limit of 256 MiB for an edit");
    writer.content(MAX_TEXT_BYTES)?.map(|bytes| Text::decode(bytes, encoding)).ok_or_else(too_large)
}
