//! Reads, search hits and whole writes.

use super::*;

#[test]
fn a_read_is_tagged_lines_and_a_footer() {
    let expected = "1:af|one\n2:09|two\n3:a3|three\n---\nhashline_version: 1\ntotal_lines: 3\nfile_hash: 687d4d\n";
    assert_eq!(File::new("one\ntwo\nthree\n").read(LineSelection::ALL), expected);
    assert_eq!(File::new("").read(LineSelection::ALL), "---\nhashline_version: 1\ntotal_lines: 0\nfile_hash: 222325\n");
}

#[test]
fn every_encoding_shows_the_same_lines_and_hashes_its_own_bytes() {
    let files = [
        b"one\ntwo".to_vec(),
        b"one\r\ntwo\r\n".to_vec(),
        b"\xef\xbb\xbfone\ntwo\n".to_vec(),
        utf16("one\r\ntwo", u16::to_le_bytes),
        [utf16("one\ntwo\n", u16::to_be_bytes), vec![7]].concat(),
    ];
    for bytes in files {
        let reply = File::new(&bytes).read(LineSelection::ALL);
        assert!(reply.starts_with("1:af|one\n2:09|two\n---\n"), "{reply}");
        assert!(reply.ends_with(&format!("file_hash: {}\n", file_hash(&bytes))), "{reply}");
    }
}

#[test]
fn trailing_whitespace_is_shown_but_not_hashed() {
    assert!(File::new("one \t\n\u{a0}\n").read(LineSelection::ALL).starts_with("1:af|one \t\n2:25|\u{a0}\n"));
}

#[test]
fn a_hash_parses_alone_or_as_its_footer_line() {
    for input in ["687d4d", " 687D4D\n", "file_hash: 687d4d"] {
        assert_eq!(input.parse(), Ok(file_hash(b"one\ntwo\nthree\n")));
    }
    for input in ["", "687d4", "+87d4d", "687d4d0"] {
        assert!(input.parse::<FileHash>().is_err(), "{input}");
    }
}

#[test]
fn a_line_cannot_forge_another() {
    let reply = File::new("a\r2:09|two\u{2028}3:a3|three\x0c\n").read(LineSelection::ALL);
    assert!(reply.contains("|a␍2:09|two␤3:a3|three␌\n---"), "{reply}");
}

#[test]
fn selections_are_clamped_or_refused() {
    let lines = |start, end| LineSelection::Lines { start, end };
    let cases = [
        (LineSelection::Head(9), Some(0..5)),
        (LineSelection::Tail(2), Some(3..5)),
        (lines(Some(0), Some(99)), Some(0..5)),
        (lines(Some(5), None), Some(4..5)),
        (lines(Some(6), None), None),
        (lines(Some(3), Some(2)), None),
    ];
    for (selection, expected) in cases {
        assert_eq!(selection.resolve(5).ok(), expected, "{selection:?}");
    }
}

#[test]
fn pages_fit_their_budget_and_together_show_every_line() {
    let content: String = (0..300).map(|n| "行".repeat(n * n % 400) + "\n").collect();
    let file = File { budget: Budget::of_bytes(1_000), ..File::new(content) };
    let (mut start, mut seen) = (Some(1), 0);
    while start.is_some() {
        let page = file.read(LineSelection::Lines { start, end: None });
        assert!(page.len() <= 1_000 && !page.contains('\u{fffd}'));
        seen += page.matches('|').count();
        start = page.split_once("start_line=").map(|(_, rest)| rest.split('.').next().unwrap().parse().unwrap());
    }
    assert_eq!(seen, 300);
}

#[test]
fn a_streamed_line_is_tagged_whole_and_cut_visibly() {
    let (mut out, long) = (String::new(), "x".repeat(500));
    push_tagged_line(&mut out, 2, b"two\r\n", 100);
    push_tagged_line(&mut out, 3, long.as_bytes(), 100);
    assert_eq!(out, format!("2:09|two\n{}|{}{}\n", at(3, &long), &long[..56], cut_notice(444)));
}

#[test]
fn hits_share_their_context_and_stop_at_the_room_given() {
    let file = File::new(numbered(30));
    let show = |room| {
        let mut out = String::new();
        let fitted = file.memory.show_hits(
            path(),
            &file.text,
            Hits { lines: &[0, 2, 20].map(hit), before: 1, after: 1 },
            Budget::of_bytes(room),
            &mut out,
        );
        assert!(out.len() <= room);
        (fitted, out.lines().map(|line| line.split(':').next().unwrap()).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(show(1_000), (3, "1 2 3 4 ... 20 21 22".into()));
    assert_eq!(show(70), (3, "1 2 3 4 ... 21".into()));
    assert_eq!(show(50), (2, "1 2 3 4".into()));
    assert_eq!(show(5), (0, String::new()));
}

#[test]
fn a_line_shown_only_cut_is_replaced_once_it_was_read_whole() {
    let long = "x".repeat(2_000);
    let mut file = File::new(format!("a\n{long}\n"));
    file.memory.show_hits(
        path(),
        &file.text,
        Hits { lines: &[hit(1)], before: 0, after: 0 },
        BUDGET,
        &mut String::new(),
    );
    let hash = file.hash();
    assert_eq!(reason(file.edit(hash, &[replace(&at(2, &long), "y")])), EditProblem::CutLine(2));
    file.read(only(2));
    file.edit(hash, &[replace(&at(2, &long), "y")]).unwrap();
}

#[test]
fn a_whole_write_refuses_marks_of_a_reply() {
    let reply = File::new("one\n\ntwo\n").read(LineSelection::ALL);
    let (cut, page) = (format!("a{}\nb\n", cut_notice(9)), format!("a\n{}", page_notice(2, None)));
    let cases: [(&[u8], &str, _); 10] = [
        (b"", &reply, Some(EditProblem::PastedTags)),
        (b"", "1:af|one", Some(EditProblem::PastedTags)),
        (b"", &cut, Some(EditProblem::PastedNotice)),
        (b"", &page, Some(EditProblem::PastedNotice)),
        (b"caf\xe9\n", "caf\u{fffd}!\n", Some(EditProblem::StandIn('\u{fffd}'))),
        (b"a\rb\n", "a␍b!\n", Some(EditProblem::StandIn('␍'))),
        (b"a\r\n", "␍ and \u{fffd}", None),
        (b"", "12:30|lunch", None),
        (b"", "A read shows:\n1:af|one\n", None),
        (cut.as_bytes(), &cut, None),
    ];
    for (old, content, expected) in cases {
        let outcome = overwrite(old, content);
        assert_eq!(outcome.err().map(|refusal| refusal.reason().clone()), expected, "{content:?}");
    }
}

#[test]
fn a_whole_write_is_exact_and_replies_like_a_read() {
    let change = overwrite(b"", "one\r\ntwo").unwrap();
    assert_eq!(change.after().bytes(), b"one\r\ntwo");
    let reply = Memory::default().commit(path(), &change).tagged_file(BUDGET);
    assert_eq!(reply, File::new("one\r\ntwo").read(LineSelection::ALL));
}
