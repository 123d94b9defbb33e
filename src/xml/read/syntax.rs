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
pub fn collapse_spaces(text: &str) -> String {
    text.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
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
    let (digits, radix) = match reference {
        "amp" => return Some('&'),
        "lt" => return Some('<'),
        "gt" => return Some('>'),
        "quot" => return Some('"'),
        "apos" => return Some('\''),
        _ => reference.strip_prefix("#x").map(|hex| (hex, 16)).or_else(|| Some((reference.strip_prefix('#')?, 10)))?,
    };
    let character = char::from_u32(u32::from_str_radix(digits, radix).ok()?)?;
    let allowed = is_space(character) || (character >= ' ' && !matches!(character, '\u{FFFE}' | '\u{FFFF}'));
    (allowed && !digits.starts_with('+')).then_some(character)
}

/// The first character of `text` that no XML document may hold, and its offset.
pub(super) fn first_forbidden(text: &str) -> Option<(usize, char)> {
    // A fold has no early exit, so it compiles to vector instructions. U+FFFE and U+FFFF start with 0xEF.
    let suspect = |byte: u8| (byte < b' ' && byte != b'\t' && byte != b'\n' && byte != b'\r') | (byte == 0xEF);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) {
        return None;
    }
    text.char_indices().find(|&(_, c)| (c < ' ' && !is_space(c)) || matches!(c, '\u{FFFE}' | '\u{FFFF}'))
}
