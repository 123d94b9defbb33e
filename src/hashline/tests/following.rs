//! Anchors from earlier versions.

use std::collections::HashMap;

use super::*;

/// One line for each character.
fn lines(letters: &str) -> String {
    letters.chars().flat_map(|letter| [letter, '\n']).collect()
}

#[test]
fn many_edits_from_one_read_all_land() {
    let (mut file, hash) = File::shown("}\n".repeat(300));
    for number in 1..=300 {
        file.edit(hash, &[after(&at(number, "}"), &number.to_string())]).unwrap();
    }
    assert_eq!(file.content(), (1..=300).map(|number| format!("}}\n{number}\n")).collect::<String>());
}

#[test]
fn an_outside_change_is_followed_only_where_the_place_is_certain() {
    let cases = [
        ("a}b}c", "xya}b}c", 4, Some("xya}b!c")),
        ("a}b}c", "a}B}c", 2, Some("a!B}c")),
        ("ax}b", "aX}b", 3, Some("aX!b")),
        ("a}}b", "aX}b", 2, None),
        ("a}}b", "a}b", 2, None),
        ("a}b", "a}x}b", 2, None),
        ("a}b", "a}x}yb", 2, None),
        ("axyzb", "axyzxyzb", 3, None),
        ("a}}}}tb", "at}}}}Xb", 6, None),
        ("abcdet", "tabcde", 6, None),
        ("}}}}", "}}}}}", 2, None),
    ];
    for (old, new, number, expected) in cases {
        let (mut file, hash) = File::shown(lines(old));
        file.change_outside(lines(new));
        let outcome = file.rebase(hash, &[replace(&at(number, &old[number - 1..number]), "!")]);
        assert_eq!(outcome.ok().map(|_| file.content().to_owned()), expected.map(lines), "{old} to {new}");
    }
}

#[test]
fn changes_far_apart_in_a_long_file_are_followed() {
    let old = numbered(5_000).replace('\n', "\n}\n");
    let mut file = File::new(&old);
    file.read(only(6_000));
    let hash = file.hash();
    file.change_outside(format!("line 5000\n{}", old.replace("line 5000\n", "")));
    file.rebase(hash, &[replace(&at(6_000, "}"), "!")]).unwrap();
    assert!(file.content().contains("line 3000\n!\n"));
}

#[test]
fn a_conflict_carries_what_a_retry_needs() {
    let (mut file, hash) = File::shown("one\ntwo\nthree\n");
    file.change_outside("a\nb\nc\nd\ne\none\ntwo\nthree\n");
    let refusal = file.edit(hash, &[replace("2:09", "2")]).unwrap_err().to_string();
    assert!(refusal.contains("\n7:09|two\n") && refusal.ends_with(&file.hash().to_string()), "{refusal}");
    file.edit(file.hash(), &[replace("2:09", "2")]).unwrap();
    assert!(file.content().ends_with("one\n2\nthree\n"));
}

#[test]
fn a_rebase_shows_what_else_changed() {
    let (mut file, hash) = File::shown(numbered(30));
    file.change_outside(numbered(30).replace("line 25", "theirs"));
    let reply = file.rebase(hash, &[delete(&at(2, "line 2"))]).unwrap();
    assert!(reply.split_once("Also changed").unwrap().1.contains(&format!("{}|theirs", at(24, "theirs"))));
}

#[test]
fn a_range_must_be_intact() {
    for new in ["aXcd", "abXcd", "acd"] {
        let (mut file, hash) = File::shown(lines("abcd"));
        file.change_outside(lines(new));
        let outcome = file.rebase(hash, &[through(&at(3, "c"), delete(&at(1, "a")))]);
        assert!(matches!(reason(outcome), EditProblem::RangeChanged(..)), "{new}");
    }
}

#[test]
fn an_unknown_hash_is_refused() {
    assert_eq!(reason(File::new("one\n").rebase(file_hash(b"other"), &[delete("1:af")])), EditProblem::UnknownVersion);
}

#[test]
fn an_old_anchor_that_matches_another_line_has_two_meanings() {
    let (mut file, _) = File::shown(lines("a}}}b"));
    file.edit(file.hash(), &[before("start", "x")]).unwrap();
    let expected = EditProblem::TwoMeanings { anchor: at(3, "}"), moved_to: Some(4) };
    assert_eq!(reason(file.edit(file.hash(), &[replace(&at(3, "}"), "!")])), expected);
    file.edit(file.hash(), &[replace(&at(4, "}"), "!")]).unwrap();
    assert_eq!(file.content(), lines("xa}!}b"));
}

#[test]
fn every_kind_of_change_counts_as_the_servers_own() {
    let (mut file, hash) = File::shown(lines("a}}b"));
    file.edit_text(&[swap("a\n}", "x\na\n}")]).unwrap();
    let doubling = Replacement::new(matcher("x"), "x\ny", Expansion::Literal).unwrap();
    file.write(&doubling.apply(&file.text, &Control::default()).unwrap().unwrap().change);
    file.write(&overwrite(file.text.bytes(), &lines("zxya}}b")).unwrap());
    file.edit(hash, &[replace(&at(2, "}"), "!")]).unwrap();
    assert_eq!(file.content(), lines("zxya!}b"));
}

#[test]
fn a_read_between_write_and_commit_does_not_make_a_conflict() {
    let (mut file, hash) = File::shown(lines("abc"));
    let change = file.plan(hash, &[delete(&at(1, "a"))], OnConflict::Refuse).unwrap();
    file.change_outside(change.after().bytes());
    file.read(LineSelection::ALL);
    file.write(&change);
    file.edit(hash, &[delete(&at(3, "c"))]).unwrap();
}

#[test]
fn content_that_returns_can_be_edited_by_its_first_anchors() {
    let (mut file, hash) = File::shown(lines("abc"));
    file.edit_text(&[swap("b", "x")]).unwrap();
    file.edit_text(&[swap("x", "b")]).unwrap();
    file.edit(hash, &[delete(&at(2, "b"))]).unwrap();
    assert_eq!(file.content(), lines("ac"));
}

#[test]
fn versions_that_share_a_hash_are_told_apart() {
    let old = |n: u32| format!("a\n}}\n}}\n}}\nb\n{n}\n");
    let by_hash: HashMap<_, _> = (0..20_000).map(|n| (file_hash(old(n).as_bytes()), old(n))).collect();
    let mut news = (0..).map(|n| format!("{n}\n{}", old(0)));
    let (old, new) = news.find_map(|new| Some((by_hash.get(&file_hash(new.as_bytes()))?, new))).unwrap();

    let (mut file, hash) = File::shown(old);
    file.change_outside(&new);
    file.read(LineSelection::ALL);
    assert!(matches!(reason(file.edit(hash, &[delete(&at(3, "}"))])), EditProblem::TwoMeanings { .. }));
    file.edit(hash, &[delete(&at(3, "}"))]).unwrap();
}

#[test]
fn a_file_too_long_to_compare_is_followed_through_own_edits_only() {
    let mut file = File::new("}\n".repeat(crate::text::MAX_COMPARED_LINES + 1));
    file.read(only(50));
    file.read(only(90));
    let hash = file.hash();
    file.edit(hash, &[before("start", "x")]).unwrap();
    assert!(file.edit(hash, &[replace(&at(50, "}"), "!")]).unwrap().contains("moved to line 51"));
    file.change_outside(format!("y\n{}", file.content()));
    let anchor = at(90, "}");
    assert_eq!(reason(file.rebase(hash, &[delete(&anchor)])), EditProblem::LineLost(anchor));
}

#[test]
fn an_anchor_from_a_forgotten_version_is_not_taken_at_face_value() {
    let (mut file, _) = File::shown(lines("a}}}b0"));
    file.edit_text(&[swap("a", "x\na")]).unwrap();
    for n in 0..1_100 {
        file.edit_text(&[swap(&format!("b\n{n}\n"), &format!("b\n{}\n", n + 1))]).unwrap();
    }
    assert_eq!(reason(file.edit(file.hash(), &[delete(&at(3, "}"))])), EditProblem::NotShown(at(3, "}")));
}

#[test]
fn memory_stays_bounded_and_keeps_what_is_in_use() {
    let (mut file, hash) = File::shown(lines("abc"));
    file.edit(hash, &[delete(&at(1, "a"))]).unwrap();
    let other = Text::new(numbered(20_000).into_bytes());
    for n in 0..300 {
        file.memory.read(Path::new(&n.to_string()), &other, only(1), BUDGET).unwrap();
        file.read(only(1));
    }
    assert!(file.memory.bytes() <= 16 << 20);
    file.edit(hash, &[delete(&at(3, "c"))]).unwrap();
}

/// Shows line 1 of enough other files to fill the memory.
fn show_other_files(file: &File, show: impl Fn(&Memory, &Path, &Text)) {
    let other = Text::new("x\n".repeat(200_000).into_bytes());
    (0..20).for_each(|n| show(&file.memory, Path::new(&n.to_string()), &other));
    assert!((6 << 20..=24 << 20).contains(&file.memory.bytes()));
}

#[test]
fn a_hash_that_was_given_out_is_known_after_its_file_is_forgotten() {
    let (mut file, _) = File::shown(lines("a}}}b"));
    file.edit(file.hash(), &[before("start", "x")]).unwrap();
    show_other_files(&file, |memory, path, text| drop(memory.read(path, text, only(1), BUDGET)));
    let operations = [replace(&at(3, "}"), "!")];
    assert_eq!(reason(file.edit(file.hash(), &operations)), EditProblem::NotShown(at(3, "}")));
    file.edit(file.hash(), &operations).unwrap();
    assert_eq!(file.content(), lines("xa!}}b"));
}

#[test]
fn a_search_does_not_push_out_a_file_that_was_read() {
    let (mut file, hash) = File::shown(lines("abc"));
    file.edit(hash, &[delete(&at(1, "a"))]).unwrap();
    let hits = Hits { lines: &[hit(0)], before: 0, after: 0 };
    show_other_files(&file, |memory, path, text| _ = memory.show_hits(path, text, hits, BUDGET, &mut String::new()));
    file.edit(hash, &[delete(&at(3, "c"))]).unwrap();
    assert_eq!(file.content(), lines("b"));
}

#[test]
fn a_line_in_a_copied_passage_is_not_followed() {
    let load = "def load():\n    a = read()\n    return a\n";
    let renamed = load.replace("load", "load_old");
    let cases = [
        // The original has lost the line, which is now unique in the copy.
        (load.to_owned(), load.replace("return a", "return b") + &renamed, 3),
        (load.to_owned(), load.replace("read()", "read(1)") + &renamed, 3),
        // No line occurs twice, but the function is still there and the line is in another.
        ("def f():\n    return a\n".into(), "def f():\n    return b\ndef g():\n    return a\n".into(), 2),
        // Without indentation.
        (lines("habc"), lines("haBcHabc"), 3),
    ];
    for (old, new, number) in cases {
        let (mut file, hash) = File::shown(format!("{old}end\n"));
        file.change_outside(format!("{new}end\n"));
        let anchor = at(number, old.lines().nth(number - 1).unwrap());
        assert_eq!(reason(file.rebase(hash, &[delete(&anchor)])), EditProblem::LineLost(anchor), "{new}");
    }
    let (mut file, hash) = File::shown(load);
    file.change_outside(&renamed);
    file.rebase(hash, &[delete(&at(3, "    return a"))]).unwrap();
    assert_eq!(file.content(), "def load_old():\n    a = read()\n");
}
