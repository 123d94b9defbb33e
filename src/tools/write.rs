//! The tools that write a whole file, and the steps that every change of content shares.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::encoding::EncodingArgument;
use super::{Call, Effect, Failure, Group, MIN_BUDGET, Reach, Reply, Tool};
use crate::authz::{Expects, Hashes, Refusal};
use crate::budget::Budget;
use crate::fs::{Staged, Writer};
use crate::hashline::{Change, Committed};
use crate::policy::Action;
use crate::printable::count;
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
    pub fn verify(&self, call: &Call<'_>, writer: &Writer, current: Option<FileHash>) -> Result<(), Failure> {
        let problem = match (self.parse()?, current) {
            (None, _) => return Ok(()),
            (expected, current) if expected == current => return Ok(()),
            (_, Some(current)) => {
                call.toolbox.memory.record_hash_given(current);
                format!("it has changed since that hash. Read it again, or overwrite it by giving file_hash: {current}")
            }
            (_, None) if writer.file.exists() => "it is past the limit of 256 MiB, and has no hash".into(),
            (_, None) => "it no longer exists. Leave out file_hash to create it".into(),
        };
        Err(Refusal::failed("write", writer.shown(), &problem).into())
    }
}

/// An empty string counts as no hash, since some models fill in every field.
pub(super) fn parse_file_hash(given: &str) -> Result<Option<FileHash>, Failure> {
    let parsed = (!given.is_empty()).then(|| given.parse::<FileHash>());
    parsed.transpose().map_err(|invalid| Failure::Failed(invalid.to_string()))
}

fn write_text_file(call: &Call<'_>, arguments: WriteArguments) -> Result<Reply, Failure> {
    write(call, arguments, Expects::Either, |committed, _| committed.tagged_file(call.budget))
}

fn write_file(call: &Call<'_>, arguments: WriteArguments) -> Result<Reply, Failure> {
    write(call, arguments, Expects::Either, summary)
}

fn create_file(call: &Call<'_>, arguments: CreateArguments) -> Result<Reply, Failure> {
    let CreateArguments { path, content, encoding } = arguments;
    write(
        call,
        WriteArguments { path, content, encoding, expected: ExpectedHash::default() },
        Expects::Nothing,
        summary,
    )
}

fn modify_file(call: &Call<'_>, arguments: WriteArguments) -> Result<Reply, Failure> {
    write(call, arguments, Expects::File, summary)
}

fn summary(committed: Committed<'_>, summary: String) -> String {
    committed.notes(Budget::of_bytes(MIN_BUDGET)) + &summary
}

/// `reply` gets the change, and a sentence that sums it up.
fn write(
    call: &Call<'_>,
    arguments: WriteArguments,
    expects: Expects,
    reply: impl FnOnce(Committed<'_>, String) -> String,
) -> Result<Reply, Failure> {
    let encoding = arguments.encoding.parse()?;
    let mut writer = call.take_to_replace(&arguments.path, &arguments.expected, expects)?;
    let before = writer
        .content(MAX_TEXT_BYTES)?
        .map(|bytes| Text::try_decode(bytes, encoding, call.session.control))
        .transpose()?;
    arguments.expected.verify(call, &writer, before.as_ref().map(Text::file_hash))?;
    let replaced = before.clone().unwrap_or_else(|| Text::decode(Vec::new(), encoding));
    let mut change = Change::overwrite(&replaced, arguments.content, call.session.control)?;
    let (path, verb) = (writer.file.path(), if writer.file.exists() { "Replaced" } else { "Created" });
    if let Some(note) = before.as_ref().and_then(|before| syntax::breakage(&path, before, change.after())) {
        change.add_note(note);
    }
    let (size, hash) = (count(change.after().bytes().len(), "byte", "bytes"), change.after().file_hash());
    let summary = format!("{verb} {} ({size}).\nfile_hash: {hash}", writer.shown());
    call.commit(Vec::new(), &[call.stage(writer, before.as_ref(), &change)?])?;
    Ok(Reply::text(reply(call.toolbox.memory.commit(&path, &change), summary)))
}

impl Call<'_> {
    /// Comparing a hash tells about the content, so a call that gives one needs to be allowed to read.
    pub(super) fn take_to_replace(
        &self,
        path: &str,
        expected: &ExpectedHash,
        expects: Expects,
    ) -> Result<Writer, Failure> {
        let writer = Writer::take(self.session, self.session.target(path)?, expects)?;
        if expected.parse()?.is_some() {
            self.session.read(self.session.target(path)?)?;
        }
        Ok(writer)
    }

    pub(super) fn stage(&self, writer: Writer, before: Option<&Text>, change: &Change) -> Result<Staged, Refusal> {
        let mut staged = writer.stage(change.after().bytes())?;
        staged.hashes = self.session.is_audited().then(|| Hashes {
            hash_before: before.map(|text| text.file_hash().to_string()),
            hash_after: change.after().file_hash().to_string(),
        });
        Ok(staged)
    }
}

/// The content of a file that is to be edited.
pub(super) fn editable(call: &Call<'_>, writer: &mut Writer, encoding: Option<Encoding>) -> Result<Text, Failure> {
    let Some(bytes) = writer.content(MAX_TEXT_BYTES)? else {
        return Err(
            Refusal::failed("edit", writer.shown(), &"it is larger than the limit of 256 MiB for an edit").into()
        );
    };
    crate::text::expect_no_unmarked_utf16(&bytes, encoding).map_err(crate::fs::failing("edit", writer.shown()))?;
    Ok(Text::try_decode(bytes, encoding, call.session.control)?)
}
