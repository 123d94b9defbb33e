//! The character classes and references of XML 1.0, fifth edition.

/// The longest name, in bytes, as in libxml2.
const MAX_NAME: usize = 50_000;

pub fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

pub fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| is_space(byte.into()))
}

/// `text` with single spaces between its words and none around them.
pub(super) fn collapse_spaces(text: &str) -> String {
    let mut collapsed = String::new();
    for word in text.split(is_space).filter(|word| !word.is_empty()) {
        collapsed.extend([if collapsed.is_empty() { "" } else { " " }, word]);
    }
    collapsed
}

pub fn starts_name(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_alphabetic() || matches!(character, '_' | ':');
    }
    matches!(character,
        '\u{C0}'..='\u{D6}' | '\u{D8}'..='\u{F6}' | '\u{F8}'..='\u{2FF}' | '\u{370}'..='\u{37D}'
        | '\u{37F}'..='\u{1FFF}' | '\u{200C}'..='\u{200D}' | '\u{2070}'..='\u{218F}' | '\u{2C00}'..='\u{2FEF}'
        | '\u{3001}'..='\u{D7FF}' | '\u{F900}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FFFD}' | '\u{10000}'..='\u{EFFFF}')
}

pub fn continues_name(character: char) -> bool {
    starts_name(character)
        || matches!(character, '0'..='9' | '-' | '.' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}'..='\u{2040}')
}

pub(super) fn is_name(text: &str) -> bool {
    let mut characters = text.chars();
    text.len() <= MAX_NAME && characters.next().is_some_and(starts_name) && characters.all(continues_name)
}

/// The character that `&reference;` stands for without any DTD.
pub(super) fn built_in(reference: &str) -> Option<char> {
    match reference {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => numbered(reference).filter(|&character| !is_forbidden(character)),
    }
}

/// The control character that `&reference;` stands for, if it is one that XML 1.0 forbids.
pub(super) fn control_character(reference: &str) -> Option<char> {
    numbered(reference).filter(|&character| character < ' ' && is_forbidden(character))
}

/// The character of a reference such as `#27` or `#x1B`.
fn numbered(reference: &str) -> Option<char> {
    let number = reference.strip_prefix('#')?;
    let (digits, radix) = number.strip_prefix('x').map_or((number, 10), |hex| (hex, 16));
    char::from_u32(u32::from_str_radix(digits, radix).ok()?).filter(|_| !digits.starts_with('+'))
}

fn is_forbidden(character: char) -> bool {
    (character < ' ' && !is_space(character)) || matches!(character, '\u{FFFE}' | '\u{FFFF}')
}

/// The first character of `text` that no XML document may hold, and its offset.
pub(super) fn first_forbidden(text: &str) -> Option<(usize, char)> {
    // A fold has no early exit, so it compiles to vector instructions. U+FFFE and U+FFFF start with 0xEF.
    let suspect = |byte: u8| (byte < b' ' && byte != b'\t' && byte != b'\n' && byte != b'\r') | (byte == 0xEF);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) {
        return None;
    }
    text.char_indices().find(|&(_, character)| is_forbidden(character))
}
