//! Edits by `oldText` and `newText`.

use super::*;

#[test]
fn exact_matches_change_only_what_differs() {
    let cases: Vec<(&[u8], Vec<TextEdit>, &[u8])> = vec![
        (b"y = 2\n", vec![swap("2", "$& $$ $1")], b"y = $& $$ $1\n"),
        (b"a\n", vec![swap("a", "b"), swap("b", "c\nd")], b"c\nd\n"),
        (b"a a\na", vec![swap_all("a", "aa")], b"aa aa\naa"),
        (b"aaa", vec![swap_all("aa", "b")], b"ba"),
        (b"x=1\r\ny=2\r\n# caf\xe9\n", vec![swap("x=1\ny=2", "x=3\ny=4")], b"x=3\r\ny=4\r\n# caf\xe9\n"),
        (b"a\r\nb\nc\r\nd\n", vec![swap("a\nb\nc\nd", "x\ny\nb\nc\nz")], b"x\r\ny\r\nb\nc\r\nz\n"),
        (b"a\r\nb", vec![swap("b", "b\nc")], b"a\r\nb\r\nc"),
        (b"a\r\nb\r\nc\r\n", vec![swap("\nb", "")], b"a\r\nc\r\n"),
        (b"a\nb\n", vec![swap("a\r\n", "")], b"b\n"),
        (b"a\n", vec![swap("a\n", "a")], b"a"),
    ];
    for (old, edits, expected) in cases {
        let mut file = File::new(old);
        file.edit_text(&edits).unwrap();
        assert_eq!(bstr::BStr::new(file.text.bytes()), expected, "{edits:?}");
    }
}

#[test]
fn a_match_by_lines_keeps_the_files_indentation() {
    let cases = [
        ("    a\n    b  \n", swap("a\nb", "a\n  x\nb"), "    a\n      x\n    b  \n"),
        ("\tif {\n\t\ta\n", swap("if {\n    a", "if {\n    b\n        c"), "\tif {\n\t\tb\n\t\t\tc\n"),
        ("\ta\n", swap("  a", "  if {\n    a\n  }"), "\tif {\n\t\ta\n\t}\n"),
        ("  a\n", swap("\ta", "\tif {\n\t\ta\n\t}"), "  if {\n    a\n  }\n"),
        ("if:\n    a\n", swap("if:\n  a", "if:\n  if:\n    a"), "if:\n    if:\n        a\n"),
        ("    a\n", swap("      a", "      a\n\n  b"), "    a\n\nb\n"),
        ("x\r\n  a", swap("a \n", "b\nc\n"), "x\r\n  b\r\n  c"),
        ("  a\n\ta\n", swap_all("a ", "b"), "  b\n\tb\n"),
    ];
    for (old, edit, expected) in cases {
        let mut file = File::new(old);
        file.edit_text(std::slice::from_ref(&edit)).unwrap();
        assert_eq!(file.content(), expected, "{edit:?}");
    }
}

#[test]
fn it_never_guesses() {
    let cases = [
        ("x = 1\ny\nx = 1\n", vec![swap("x = 1", "z")], "matches 2 times, at lines 1, 3"),
        ("aaa", vec![swap("aa", "b")], "matches 2 times"),
        (" a\n b\n\ta\n\tb\n", vec![swap("a\nb", "c")], "at lines 1, 3"),
        ("a\nx\nx\n", vec![swap("a", "1\n2\n3"), swap("x", "y")], "edit 2 matches 2 times, at lines 2, 3"),
        ("a\n", vec![swap("", "b")], "is empty"),
        ("a\n", vec![], "is empty"),
        ("a\n", vec![swap("a", "1:af|one")], "pasted reply"),
    ];
    for (old, edits, expected) in cases {
        let refusal = File::new(old).edit_text(&edits).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_miss_shows_the_nearest_text() {
    let content = format!("{}fn total() {{\n    sum(prices)\n}}\n", numbered(30));
    for old in ["fn total() {\n    add(costs)", "sum(price, 2)"] {
        let refusal = File::new(&content).edit_text(&[swap(old, "")]).unwrap_err().to_string();
        assert!(refusal.contains("|    sum(prices)\n") && !refusal.contains("|line 1\n"), "{refusal}");
    }
}

#[test]
fn the_reply_is_a_git_style_diff_and_the_hash() {
    let mut file = File::new(numbered(20));
    let reply = file.edit_text(&[swap("line 1\nline 2\n", "line 2\n"), swap("line 20\n", "line 20")]).unwrap();
    let diff = "--- a/file\n+++ b/file\n@@ -1,4 +1,3 @@\n-line 1\n line 2\n line 3\n line 4\n\
        @@ -17,4 +16,4 @@\n line 17\n line 18\n line 19\n-line 20\n+line 20\n\\ No newline at end of file\n";
    assert_eq!(reply, format!("{diff}file_hash: {}\n", file.hash()));
}

#[test]
fn a_long_diff_is_cut_to_the_budget() {
    let mut file = File { budget: Budget::of_bytes(1_000), ..File::new(numbered(5_000)) };
    let reply = file.edit_text(&[swap_all("line", "row")]).unwrap();
    assert!(reply.len() <= 1_000 && reply.contains("diff is cut"), "{reply}");
}

#[test]
fn code_stays_in_its_block() {
    let old = "def f():\n    if a:\n        b()\n    c()\n";
    let cases = [
        // An exact match from a line's first word is literal.
        (swap("b()", "b()\nx()"), Ok("def f():\n    if a:\n        b()\nx()\n    c()\n")),
        (swap("    b()", "    x()"), Ok("def f():\n    if a:\n        x()\n    c()\n")),
        (swap("    b()", "    x()\n    b()"), Err(EditProblem::InsideIndentation(1))),
        (swap("    b()\n", ""), Err(EditProblem::InsideIndentation(1))),
        // Only the first line lacks its indentation, so the others say where new lines go.
        (
            swap("if a: \n        b()", "if y:\n        b()\n    else:\n        x()"),
            Ok("def f():\n    if y:\n        b()\n    else:\n        x()\n    c()\n"),
        ),
        (swap("b()\n\tc()", "b()\n\t\tx()\n\tc()"), Ok("def f():\n    if a:\n        b()\n        x()\n    c()\n")),
        // All lines lack it.
        (swap("if a:\nb()", "if y:\nx()"), Ok("def f():\n    if y:\n        x()\n    c()\n")),
        (swap("b()\nc()", "b()\nx()\nc()"), Err(EditProblem::UnclearIndentation(1))),
    ];
    for (edit, expected) in cases {
        let mut file = File::new(old);
        let outcome = file.edit_text(std::slice::from_ref(&edit));
        assert!(outcome.as_ref().err().is_none_or(|refusal| refusal.to_string().contains("|        b()\n")));
        assert_eq!(outcome.map(|_| file.content()).map_err(|refusal| refusal.reason().clone()), expected, "{edit:?}");
    }
}

#[test]
fn a_miss_names_the_characters_that_look_alike() {
    let cases = [
        ("a 10\u{a0}kg", "10 kg", "the file has U+00A0 (no-break space) where oldText has U+0020 (space)"),
        ("say \"hi\"", "say “hi”", "the file has U+0022 (\") where oldText has U+201C (“)"),
        ("to\u{200b}tal", "total", "U+200B (zero-width space) where oldText has nothing"),
        ("total", "to\u{200b}tal", "the file has nothing where oldText has U+200B"),
        ("\tp\u{430}y\r\n\tnow", "pay\nnow", "U+0430"),
        ("cafe\u{301}s", "cafés", "U+0065 (e) U+0301 where oldText has U+00E9"),
        ("a — b", "a - b", "U+2014"),
    ];
    for (line, old, expected) in cases {
        let refusal = File::new(numbered(9) + line).edit_text(&[swap(old, "")]).unwrap_err().to_string();
        assert!(refusal.contains(expected) && refusal.contains("\n10:"), "{refusal}");
    }
    assert_eq!(reason(File::new("é").edit_text(&[swap("e!", "")])), EditProblem::NoMatch(1));
}
