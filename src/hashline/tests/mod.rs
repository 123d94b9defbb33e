//! Tests of the module through its public interface, as a tool would drive it.

mod anchored;
mod following;
mod limits;
mod properties;
mod replace;
mod showing;
mod text_edit;

use std::path::Path;

use super::*;
use crate::budget::Budget;
use crate::control::Control;
use crate::search::{Matcher, PatternOptions};
use crate::text::line_tag;
use crate::text::{EncodeError, LineSelection, Text};
use crate::text::{FileHash, file_hash};

const BUDGET: Budget = Budget::of_bytes(48_000);

/// One file, and a server's memory of it.
struct File {
    memory: Memory,
    text: Text,
    budget: Budget,
}

impl File {
    fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self { memory: Memory::default(), text: Text::new(bytes.as_ref().to_vec()), budget: BUDGET }
    }

    /// A file that has been read whole, and the hash of that read.
    fn shown(bytes: impl AsRef<[u8]>) -> (Self, FileHash) {
        let file = Self::new(bytes);
        file.read(LineSelection::ALL);
        let hash = file.hash();
        (file, hash)
    }

    fn hash(&self) -> FileHash {
        file_hash(self.text.bytes())
    }

    fn content(&self) -> &str {
        str::from_utf8(self.text.bytes()).unwrap()
    }

    fn read(&self, selection: LineSelection) -> String {
        self.memory.read(path(), &self.text, selection, self.budget).unwrap()
    }

    fn change_outside(&mut self, bytes: impl AsRef<[u8]>) {
        self.text = Text::new(bytes.as_ref().to_vec());
    }

    fn write(&mut self, change: &Change) -> String {
        self.text = Text::new(change.after().bytes().to_vec());
        self.memory.commit(path(), change).tagged_changes(self.budget)
    }

    fn plan(
        &self,
        file_hash: FileHash,
        operations: &[Operation],
        on_conflict: OnConflict,
    ) -> Result<Change, EditError> {
        self.memory.edit(
            path(),
            &self.text,
            AnchoredEdit { file_hash, operations, on_conflict },
            self.budget,
            &Control::default(),
        )
    }

    fn edit(&mut self, hash: FileHash, operations: &[Operation]) -> Result<String, EditError> {
        self.plan(hash, operations, OnConflict::Refuse).map(|change| self.write(&change))
    }

    fn rebase(&mut self, hash: FileHash, operations: &[Operation]) -> Result<String, EditError> {
        self.plan(hash, operations, OnConflict::Rebase).map(|change| self.write(&change))
    }

    fn edit_text(&mut self, edits: &[TextEdit]) -> Result<String, EditError> {
        let change = self.memory.edit_text(path(), &self.text, edits, self.budget, &Control::default())?;
        self.text = change.after().clone();
        Ok(self.memory.commit(path(), &change).diff("file", self.budget))
    }
}

fn overwrite(old: &[u8], content: &str) -> Result<Change, EditError> {
    Change::overwrite(&Text::new(old.to_vec()), content.into(), &Control::default())
}

fn hit(line: usize) -> Hit {
    Hit { line, match_start: 0 }
}

fn matcher(regex: &str) -> Matcher {
    Matcher::new(regex, PatternOptions::default()).unwrap()
}

fn path() -> &'static Path {
    Path::new("file")
}

fn at(number: usize, line: impl AsRef<[u8]>) -> String {
    format!("{number}:{:02x}", line_tag(line.as_ref()))
}

fn op(op_type: OpType, anchor: &str, content: Option<&str>) -> Operation {
    Operation { op_type, anchor: anchor.into(), end_anchor: None, content: content.map(Into::into) }
}

fn replace(anchor: &str, content: &str) -> Operation {
    op(OpType::Replace, anchor, Some(content))
}

fn after(anchor: &str, content: &str) -> Operation {
    op(OpType::InsertAfter, anchor, Some(content))
}

fn before(anchor: &str, content: &str) -> Operation {
    op(OpType::InsertBefore, anchor, Some(content))
}

fn delete(anchor: &str) -> Operation {
    op(OpType::Delete, anchor, None)
}

fn through(end_anchor: &str, operation: Operation) -> Operation {
    Operation { end_anchor: Some(end_anchor.into()), ..operation }
}

fn swap(old: &str, new: &str) -> TextEdit {
    TextEdit { old_text: old.into(), new_text: new.into(), replace_all: false }
}

fn swap_all(old: &str, new: &str) -> TextEdit {
    TextEdit { replace_all: true, ..swap(old, new) }
}

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

fn only(number: usize) -> LineSelection {
    LineSelection::Lines { start: Some(number), end: Some(number) }
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(to_bytes).collect()
}

#[track_caller]
fn reason<T: std::fmt::Debug>(outcome: Result<T, EditError>) -> EditProblem {
    outcome.unwrap_err().reason().clone()
}
