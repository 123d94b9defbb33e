//! Edits stop when they are told to, and stay right past the bounds on what they record.

use super::*;
use crate::control::Stopped;

#[test]
fn every_kind_of_edit_stops_at_the_time_limit() {
    let (file, control) = (File::new("one\n".repeat(5_000)), Control::expired());
    let anchored =
        AnchoredEdit { file_hash: file.hash(), operations: &[delete("1:af")], on_conflict: OnConflict::Refuse };
    let replacement = Replacement::new(matcher("one"), "1", Expansion::Literal).unwrap();
    let reasons = [
        reason(file.memory.edit(path(), &file.text, anchored, BUDGET, &control)),
        reason(file.memory.edit_text(path(), &file.text, &[swap_all("one", "1")], BUDGET, &control)),
        reason(replacement.apply(&file.text, &control)),
    ];
    assert_eq!(reasons, [Stopped::TimeLimit; 3].map(EditProblem::Stopped));
}

#[test]
fn counting_matches_ends_early() {
    let refusal = File::new("1,,,\n".repeat(1_000)).edit_text(&[swap(",", ";")]).unwrap_err().to_string();
    assert!(refusal.contains("matches over 1000 times, at lines 1, 2, 3, 4, …"), "{refusal}");
}

#[test]
fn more_matches_than_are_recorded_are_all_replaced() {
    let mut file = File::new("1,".repeat(120_000) + "\nlast\n");
    file.read(only(2));
    let hash = file.hash();
    file.edit_text(&[swap_all(",", ";")]).unwrap();
    file.edit(hash, &[delete(&at(2, "last"))]).unwrap();
    assert!(file.content() == "1;".repeat(120_000) + "\n");
}
