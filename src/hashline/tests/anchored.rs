//! Anchored edits of the current version.

use super::*;

const ONE: &str = "1:af";
const TWO: &str = "2:09";
const THREE: &str = "3:a3";

#[test]
fn operations_change_only_the_bytes_they_name() {
    let cases: Vec<(&[u8], Vec<Operation>, &[u8])> = vec![
        (b"one\ntwo\nthree\n", vec![before(ONE, "0"), replace(TWO, "2\n2b"), delete(THREE)], b"0\none\n2\n2b\n"),
        (b"one\ntwo\nthree\n", vec![through(THREE, replace("2:09|two", "x\n"))], b"one\nx\n"),
        (b"one\ntwo\n", vec![replace(ONE, "")], b"\ntwo\n"),
        (b"one\ntwo\n", vec![replace(TWO, "x"), before(TWO, "a"), after(ONE, "b")], b"one\na\nb\nx\n"),
        (b"one\ntwo\n", vec![through(TWO, delete(ONE))], b""),
        (b"", vec![after("end", "b"), before("start", "c")], b"b\nc\n"),
        (b"one", vec![after("end", "b"), before("start", "a")], b"a\none\nb"),
        (b"one\r\ntwo", vec![after(TWO, "x")], b"one\r\ntwo\r\nx"),
        (b"one\ntwo", vec![delete(TWO)], b"one"),
        (b"one\ntwo", vec![replace(TWO, "")], b"one\n\n"),
        (b"one\r\ntwo\n", vec![after(ONE, "a"), before(TWO, "b\r\n")], b"one\r\na\r\nb\ntwo\n"),
        (b"one\r\ntwo\n", vec![through(TWO, replace(ONE, "a\nb\nc"))], b"a\r\nb\nc\n"),
        (b"\xef\xbb\xbfone\r\ncaf\xe9\n", vec![before("start", "a")], b"\xef\xbb\xbfa\r\none\r\ncaf\xe9\n"),
        (b"one\n\xff\xfea\n", vec![delete(ONE)], b"\xff\xfea\n"),
    ];
    for (old, operations, expected) in cases {
        let mut file = File::new(old);
        file.edit(file.hash(), &operations).unwrap();
        assert_eq!(bstr::BStr::new(file.text.bytes()), expected, "{operations:?}");
    }
}

#[test]
fn utf16_keeps_unpaired_surrogates_and_a_stray_byte() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encode = |text| [utf16(text, to_bytes), to_bytes(0xd800).to_vec(), vec![7]].concat();
        let mut file = File::new(encode("one\r\n"));
        file.edit(file.hash(), &[replace(ONE, "é\n🦀")]).unwrap();
        assert_eq!(file.text.bytes(), encode("é\r\n🦀\r\n"));
    }
}

#[test]
fn senseless_operations_are_refused_with_the_current_hash() {
    let cases = [
        (vec![], "is empty"),
        (vec![through(TWO, delete(ONE)), replace(TWO, "x")], "1 and 2 overlap"),
        (vec![after(ONE, "x"), through(TWO, delete(ONE))], "1 and 2 overlap"),
        (vec![through(ONE, delete(TWO))], "end_anchor before"),
        (vec![through(TWO, after(ONE, "x"))], "takes no end_anchor"),
        (vec![op(OpType::Replace, ONE, None)], "has no content"),
        (vec![op(OpType::Delete, ONE, Some("x"))], "takes no content"),
        (vec![delete("start")], "not an anchor"),
        (vec![delete("0:af")], "not an anchor"),
        (vec![delete("1:00")], "does not match"),
        (vec![delete("4000000000:af")], "does not match"),
        (vec![replace(ONE, "1:af|one\n2:09|two")], "pasted reply"),
    ];
    for (operations, expected) in cases {
        let mut file = File::new("one\ntwo\nthree\n");
        let refusal = file.edit(file.hash(), &operations).unwrap_err().to_string();
        assert!(refusal.contains(expected) && refusal.ends_with("file_hash: 687d4d"), "{refusal}");
    }
}

#[test]
fn the_reply_shows_each_change_in_context() {
    let mut file = File::new(numbered(20));
    let reply = file.edit(file.hash(), &[replace(&at(1, "line 1"), "a"), delete(&at(10, "line 10"))]).unwrap();
    let texts: Vec<_> = reply.lines().map(|line| line.rsplit('|').next().unwrap()).take(9).collect();
    assert_eq!(texts, ["a", "line 2", "line 3", "...", "line 8", "line 9", "line 11", "line 12", "---"]);
    assert!(reply.ends_with(&format!("file_hash: {}\n", file.hash())));
}

#[test]
fn a_number_slightly_off_is_forgiven_only_for_a_unique_tag_and_a_hash_from_elsewhere() {
    let (mut file, hash) = File::shown("one\ntwo\nthree\n");
    assert_eq!(reason(file.edit(hash, &[delete("4:09")])), EditProblem::NotShown("4:09".into()));
    let mut file = File::new("one\ntwo\nthree\n");
    assert!(file.edit(file.hash(), &[delete("4:09")]).unwrap().contains("4:09 had moved to line 2"));
    let mut file = File::new(format!("one\ntwo\n{}two\n", "\n".repeat(9)));
    assert_eq!(reason(file.edit(file.hash(), &[delete("4:09")])), EditProblem::Mismatch("4:09".into()));
}

#[test]
fn a_repeat_of_the_next_line_is_applied_with_a_note() {
    let mut file = File::new("one\ntwo\nthree\n");
    let reply = file.edit(file.hash(), &[replace(TWO, "2\nthree")]).unwrap();
    assert_eq!(file.content(), "one\n2\nthree\nthree\n");
    assert!(reply.starts_with("Note: Operation 1 ends with a repeat of line 4"), "{reply}");
}

#[test]
fn a_stand_in_is_not_written_over_invalid_bytes() {
    let mut file = File::new(b"caf\xe9\n");
    let anchor = at(1, b"caf\xe9");
    assert_eq!(reason(file.edit(file.hash(), &[replace(&anchor, "caf\u{fffd}s")])), EditProblem::StandIn('\u{fffd}'));
    file.edit(file.hash(), &[replace(&anchor, "cafe")]).unwrap();
}

#[test]
fn a_dry_run_hands_out_no_anchors_and_leaves_no_trace() {
    let (mut file, hash) = File::shown("one\ntwo");
    let change = file.plan(hash, &[after(TWO, "x")], OnConflict::Refuse).unwrap();
    let expected = "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n one\n-two\n\\ No newline at end of file\n\
        +two\n+x\n\\ No newline at end of file\n";
    assert_eq!(change.preview("f", BUDGET), expected);
    file.change_outside(change.after().bytes());
    assert_eq!(reason(file.edit(hash, &[delete(ONE)])), EditProblem::Conflict);
}

#[test]
fn replies_and_refusals_fit_the_smallest_budget() {
    let (mut file, hash) = File::shown(numbered(2_000));
    file.budget = Budget::of_bytes(1_000);
    file.change_outside(format!("new\n{}", numbered(2_000)));
    let long = "é".repeat(900);
    let operations: Vec<_> = (1..=1_000).map(|n| replace(&at(2 * n, format!("line {}", 2 * n)), &long)).collect();
    let replies = [
        file.edit(hash, &operations).unwrap_err().to_string(),
        file.rebase(hash, &[delete(&long)]).unwrap_err().to_string(),
        file.plan(hash, &operations, OnConflict::Rebase).unwrap().preview(&long, file.budget),
        file.rebase(hash, &operations).unwrap(),
    ];
    for reply in replies {
        assert!(reply.len() <= 1_000, "{reply}");
    }
}
