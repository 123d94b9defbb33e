//! Anchors and edits. The fields are two line numbers, a file, and two texts that serve as content and as anchors.

#![no_main]

use std::path::Path;

use palisade::budget::Budget;
use palisade::control::Control;
use palisade::hashline::{AnchoredEdit, Change, Memory, OnConflict, OpType, Operation, TextEdit};
use palisade::text::{LineSelection, Text};

const BUDGET: Budget = Budget::of_bytes(1000);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[first, second], input)) = input.split_first_chunk() else { return };
    let [file, one, other] = palisade_fuzz::fields(input);
    let (one, other) = (String::from_utf8_lossy(one), String::from_utf8_lossy(other));
    replies_are_bounded(&Text::new(file.to_vec()), &one, &other);
    // A first line of its own keeps the file from being taken for UTF-16.
    stale_anchors_land_or_are_refused(&[b"top\n", file, b"\n"].concat(), first.into(), second.into(), &one);
});

fn path() -> &'static Path {
    Path::new("/file")
}

fn operation(op_type: OpType, anchor: &str, content: Option<&str>) -> Operation {
    Operation { op_type, anchor: anchor.into(), end_anchor: None, content: content.map(str::to_owned) }
}

fn edit(memory: &Memory, shown: &Text, now: &Text, operation: Operation) -> Option<Change> {
    let edit = AnchoredEdit { file_hash: shown.file_hash(), operations: &[operation], on_conflict: OnConflict::Refuse };
    let change = memory.edit(path(), now, edit, BUDGET, &Control::default()).ok()?;
    assert!(memory.commit(path(), &change).tagged_changes(BUDGET).len() <= BUDGET.bytes);
    Some(change)
}

fn replies_are_bounded(text: &Text, one: &str, other: &str) {
    let memory = Memory::default();
    assert!(memory.read(path(), text, LineSelection::ALL, BUDGET).is_ok_and(|shown| shown.len() <= BUDGET.bytes));
    edit(
        &memory,
        text,
        text,
        Operation { end_anchor: Some(other.into()), ..operation(OpType::Replace, one, Some(other)) },
    );
    let edits = [TextEdit { old_text: one.into(), new_text: other.into(), replace_all: one.len() % 2 == 0 }];
    if let Ok(change) = memory.edit_text(path(), text, &edits, BUDGET, &Control::default()) {
        assert_eq!(change.is_noop(), change.after().bytes() == text.bytes());
        assert!(change.preview("file", BUDGET).len() <= BUDGET.bytes);
    }
}

/// Inserts before one line, then deletes another by the anchor and hash from before the insert.
fn stale_anchors_land_or_are_refused(file: &[u8], first: usize, second: usize, content: &str) {
    let (memory, text) = (Memory::default(), Text::new(file.to_vec()));
    let mut lines: Vec<&[u8]> = file.split_inclusive(|byte| *byte == b'\n').collect();
    let (above, doomed) = (first % lines.len(), second % lines.len());
    let shown = memory.read(path(), &text, LineSelection::ALL, Budget::of_bytes(1 << 20)).unwrap();
    let anchor = |line: usize| shown.split('\n').nth(line).unwrap().split('|').next().unwrap();

    let Some(inserted) = edit(&memory, &text, &text, operation(OpType::InsertBefore, anchor(above), Some(content)))
    else {
        return;
    };
    let added = inserted.after().bytes().strip_prefix(&*lines[..above].concat());
    let added = added.and_then(|rest| rest.strip_suffix(&*lines[above..].concat())).expect("other bytes changed");
    assert!(added.ends_with(b"\n"));

    let deleted = edit(&memory, &text, inserted.after(), operation(OpType::Delete, anchor(doomed), None));
    lines[doomed] = b"";
    lines.insert(above, added);
    assert!(deleted.is_none_or(|deleted| deleted.after().bytes() == lines.concat()), "another line was deleted");
}
