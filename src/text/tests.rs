//! Tests of encodings, lines and windows.

use std::io::Cursor;

use super::*;
use crate::control::Control;

fn named(label: &str) -> Option<Encoding> {
    (!label.is_empty()).then(|| label.parse().unwrap())
}

#[test]
fn lines_are_found_in_short_and_long_files() {
    for (count, end) in [(9, ""), (9, "open"), (260_000, ""), (260_000, "open")] {
        let content: String = (0..count).map(|n| "x".repeat(if n % 5000 == 1 { 900 } else { n % 3 }) + "\n").collect();
        let (content, mut start) = (content + end, 0);
        let (text, lines) = (Text::new(content.clone().into_bytes()), Vec::from_iter(content.split_inclusive('\n')));
        for (index, line) in lines.iter().enumerate() {
            if index % 1000 < 9 || index + 9 > count {
                assert_eq!(text.line(index), line.trim_end().as_bytes());
                assert_eq!([text.line_at(start), text.line_at(start + line.len() - 1)], [index; 2]);
            }
            start += line.len();
        }
        assert_eq!([text.line_count(), text.line_at(start)], [lines.len(); 2]);
        assert_eq!(text.line(lines.len() + 1), b"");
    }
}

#[test]
fn a_stream_is_decoded_like_a_whole_file() {
    let files: [(&[u8], &str); 5] = [
        (b"a\n\x8d\x73\n", "sjis"),
        (b"a\n\x1b$B9T\x1b(B\n", "iso-2022-jp"),
        (b"\0a\0\n\x88\x4c\0\n", "utf-16be"),
        (b"\xff\xfea\0\n\0\x4c\x88\n\0", ""),
        ("\u{feff}a\n行\n".as_bytes(), "latin1"),
    ];
    for (bytes, label) in files {
        let (encoding, control) = (named(label), Control::default());
        assert_eq!(Text::decode(bytes.to_vec(), encoding).view(), "a\n行\n".as_bytes(), "{label}");
        assert_eq!(count_lines(Cursor::new(bytes), encoding, &control).unwrap(), 2);
        let all = WindowSpan::Lines { skip: 0, take: usize::MAX };
        for (span, expected) in
            [(all, "a\n行\n"), (WindowSpan::Lines { skip: 1, take: 1 }, "行\n"), (WindowSpan::Last(1), "行\n")]
        {
            let window = window(Cursor::new(bytes), bytes.len() as u64, encoding, span, 100, &control).unwrap();
            assert_eq!((window.bytes.as_slice(), window.needs_encoding), (expected.as_bytes(), false), "{label}");
        }
    }
}

#[test]
fn a_character_that_a_window_cuts_is_not_invalid() {
    let content = "行".repeat(100);
    for span in [WindowSpan::Lines { skip: 0, take: 1 }, WindowSpan::Last(1)] {
        for room in 50..56 {
            let window = window(Cursor::new(&content), 300, None, span, room, &Control::default()).unwrap();
            assert!(window.is_cut && !window.needs_encoding, "{span:?} {room}");
        }
    }
}

#[test]
fn binary_means_an_early_nul_outside_utf16() {
    let late = [&[b'a'; binary::BINARY_TEST_BYTES][..], b"\0"].concat();
    let cases: [(&[u8], &str, bool); 4] =
        [(b"a\0", "", true), (b"a\0", "utf-16", false), (b"\xff\xfea\0", "", false), (&late, "", false)];
    for (bytes, label, expected) in cases {
        assert_eq!(is_binary(bytes, named(label)), expected);
    }
}

#[test]
fn a_rewrite_keeps_the_format_unless_another_is_named() {
    let cases: [(&[u8], &str, &str, &[u8]); 9] = [
        (b"\xef\xbb\xbfa", "", "é", b"\xef\xbb\xbf\xc3\xa9"),
        (b"\xef\xbb\xbfa", "", "\u{feff}b", b"\xef\xbb\xbfb"),
        (b"\xef\xbb\xbfa", "latin1", "é", b"\xe9"),
        (b"\xfe\xff\0a", "", "é", b"\xfe\xff\0\xe9"),
        (b"\xfe\xff\0a", "utf-16", "é", b"\xfe\xff\0\xe9"),
        (b"\xfe\xff\0a", "utf-8", "é", b"\xc3\xa9"),
        (b"a\0", "utf-16le", "é", b"\xe9\0"),
        (b"", "utf-16le", "é", b"\xff\xfe\xe9\0"),
        (b"", "", "\u{feff}b", b"\xef\xbb\xbfb"),
    ];
    for (old, label, content, expected) in cases {
        let written = Text::decode(old.to_vec(), named(label)).rewritten(content.into(), &Control::default());
        assert_eq!(written.unwrap().bytes(), expected, "{old:?} {label}");
    }
}

#[test]
fn what_an_encoding_cannot_store_or_give_back_is_refused() {
    let edited = |bytes: &[u8], view: &str| {
        Text::decode(bytes.to_vec(), named("shift_jis"))
            .edited(view.into(), &Control::default())
            .map(|text| text.bytes().to_vec())
    };
    let encoding = "Shift_JIS";
    assert_eq!(edited(b"a", &"行".repeat(20_000)), Ok(b"\x8d\x73".repeat(20_000)));
    for character in ['é', '¥'] {
        assert_eq!(edited(b"a", &format!("a{character}b")), Err(EncodeError::Unmappable { character, encoding }));
    }
    // An invalid byte, and NEC's second spelling of `≒`.
    for bytes in [&b"a\n\xff"[..], b"a\n\x87\x90"] {
        assert_eq!(edited(bytes, "b"), Err(EncodeError::Irreversible { line: 2, encoding }));
    }
    assert!("iso-2022-kr".parse::<Encoding>().is_err());
}

#[test]
fn decoding_asks_before_each_block_whether_to_go_on() {
    for label in ["shift_jis", "utf-16le"] {
        let (bytes, asked) = (vec![b'a'; 1 << 20], std::cell::Cell::new(0));
        let stop_at_third = || if asked.replace(asked.get() + 1) < 2 { Ok(()) } else { Err("stopped") };
        assert_eq!(FileFormat::of(&bytes, label.parse().ok()).decode(&bytes, stop_at_third), Err("stopped"));
    }
}
