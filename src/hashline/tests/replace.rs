//! Regex replacement.

use super::*;

fn replacement(regex: &str, with: &str, expansion: Expansion) -> Result<Replacement, EditError> {
    Replacement::new(matcher(regex), with, expansion)
}

#[test]
fn matches_are_replaced_and_counted() {
    let cases = [
        ("f(a) f(b)\r\n", r"f\((?<x>\w)\)", "${1}_$x $$ $", "a_a $ $ b_b $ $\r\n", 2),
        ("a\r\na\na", "a", "b\nc", "b\r\nc\r\nb\nc\nb\nc", 3),
        ("a\r\nb\n", "^", "# ", "# a\r\n# b\n", 2),
        ("é\r\n", "x*", "-", "-é-\r\n", 2),
        ("ab", "(x)?b", "[$1]", "a[]", 1),
    ];
    for (old, regex, with, expected, count) in cases {
        let replaced =
            replacement(regex, with, Expansion::Groups).unwrap().apply(&Text::new(old.into()), &Control::default());
        let replaced = replaced.unwrap().unwrap();
        assert_eq!((str::from_utf8(replaced.change.after().bytes()).unwrap(), replaced.count), (expected, count));
    }
}

#[test]
fn a_missing_group_is_an_error_unless_literal() {
    for with in ["$2", "$1st", "${name}"] {
        assert!(matches!(reason(replacement("(a)", with, Expansion::Groups)), EditProblem::UnknownGroup(_)));
        let replaced =
            replacement("(a)", with, Expansion::Literal).unwrap().apply(&Text::new("a".into()), &Control::default());
        assert_eq!(replaced.unwrap().unwrap().change.after().bytes(), with.as_bytes());
    }
}

#[test]
fn half_a_character_is_not_written_to_utf16() {
    let text = Text::new(utf16("é", u16::to_le_bytes));
    let outcome = replacement(r"(?-u)\xa9", "", Expansion::Literal).unwrap().apply(&text, &Control::default());
    assert_eq!(reason(outcome), EncodeError::SplitCharacter.into());
}

#[test]
fn changed_lines_are_tagged_as_far_as_they_fit() {
    let text = Text::new("x\nkept\nx\nx\n".into());
    let change =
        replacement("x", "one", Expansion::Literal).unwrap().apply(&text, &Control::default()).unwrap().unwrap().change;
    let mut out = String::new();
    let left_out = Memory::default().commit(path(), &change).append_changed_lines(Budget::of_bytes(25), &mut out);
    assert_eq!((out.as_str(), left_out), ("1:af|one\n...\n3:af|one\n", 1));
}

#[test]
fn a_replacement_is_written_in_the_encoding_of_the_text() {
    let (replacement, control) = (replacement("a", "é", Expansion::Literal).unwrap(), Control::default());
    let named = Text::decode(b"a\xe8".to_vec(), "latin1".parse().ok());
    assert_eq!(replacement.apply(&named, &control).unwrap().unwrap().change.after().bytes(), b"\xe9\xe8");
    assert_eq!(reason(replacement.apply(&Text::new(b"a\xe8".to_vec()), &control)), EncodeError::EncodingNeeded.into());
}
