//! Explains a miss of `oldText` that is due to characters which look alike, such as a space and a no-break space.
//!
//! Both texts are reduced to their skeletons, as Unicode Technical Standard #39 defines them, and compared again. The
//! result only goes into a message: such a match is never applied.

use std::ops::Range;

use bstr::ByteSlice;
use unicode_security::skeleton;

/// How much of a file is searched.
const MAX_SEARCHED_BYTES: usize = 2 << 20;
const LISTED_DIFFERENCES: usize = 3;

pub(super) struct LookAlike {
    pub lines: Range<usize>,
    /// Such as `the file has U+00A0 (no-break space) where oldText has U+0020 (space)`.
    pub differences: String,
}

pub(super) fn find_look_alike(view: &[u8], old_text: &str) -> Option<LookAlike> {
    let searched = view.get(..MAX_SEARCHED_BYTES).unwrap_or(view);
    if old_text.len() > MAX_SEARCHED_BYTES || searched.is_ascii() && old_text.is_ascii() {
        return None;
    }
    let file = searched.to_str_lossy().replace("\r\n", "\n");
    let old_text = old_text.replace("\r\n", "\n");
    let trimmed = |text: &str| text.lines().map(str::trim_ascii).collect::<Vec<_>>().join("\n");
    compare(&file, &old_text).or_else(|| compare(&trimmed(&file), &trimmed(&old_text)))
}

fn compare(file: &str, sent: &str) -> Option<LookAlike> {
    let mut skeletons = Skeletons::default();
    let wanted = skeletons.of_text(sent);
    let start = skeletons.of_text(file).find(&wanted).filter(|_| !wanted.is_empty())?;
    let mut passed = 0;
    let (start, _) = file.char_indices().find(|&(_, character)| {
        passed += skeletons.of(character).len();
        passed > start
    })?;
    let (before, mut in_file) = file.split_at_checked(start)?;

    let (mut in_sent, mut differences) = (sent, Vec::new());
    while !in_sent.is_empty() && differences.len() < LISTED_DIFFERENCES {
        let (has, got) = skeletons.take_alike(&mut in_file, &mut in_sent)?;
        let difference = (has != got).then(|| format!("the file has {} where oldText has {}", name(&has), name(&got)));
        differences.extend(difference.filter(|difference| !differences.contains(difference)));
    }
    let first = before.matches('\n').count();
    let lines = first..first + sent.lines().count();
    (!differences.is_empty()).then(|| LookAlike { lines, differences: differences.join("; ") })
}

/// The skeleton of each character met so far. That of an invisible character is empty.
#[derive(Default)]
struct Skeletons(foldhash::HashMap<char, String>);

impl Skeletons {
    fn of(&mut self, character: char) -> &str {
        self.0.entry(character).or_insert_with(|| match character {
            // The standard keeps these apart, though in a fixed-width font they look the same.
            '\u{2014}' | '\u{2015}' => "-".into(),
            '\u{3000}' => " ".into(),
            _ => skeleton(character.encode_utf8(&mut [0; 4])).collect(),
        })
    }

    fn of_text(&mut self, text: &str) -> String {
        text.chars().fold(String::new(), |all, character| all + self.of(character))
    }

    /// Takes the fewest characters from the starts of both texts whose skeletons are equally long.
    fn take_alike<'a>(&mut self, file: &mut &'a str, sent: &mut &'a str) -> Option<(String, String)> {
        let (mut taken, mut lengths) = ((String::new(), String::new()), (0, 0));
        // An invisible character stands alone, unless the other text has it too.
        let first_sent = sent.chars().next();
        let mut is_files_turn = file.chars().next().is_some_and(|first| self.of(first).is_empty());
        if let Some(shared) = first_sent.filter(|&first| file.starts_with(first)) {
            (*file, *sent) = (file.strip_prefix(shared)?, sent.strip_prefix(shared)?);
            return Some(taken);
        }
        loop {
            let (text, part, length) = match is_files_turn {
                true => (&mut *file, &mut taken.0, &mut lengths.0),
                false => (&mut *sent, &mut taken.1, &mut lengths.1),
            };
            let character = text.chars().next()?;
            *text = text.strip_prefix(character)?;
            part.push(character);
            *length += self.of(character).len();
            if lengths.0 == lengths.1 {
                return Some(taken);
            }
            is_files_turn = lengths.0 < lengths.1;
        }
    }
}

fn name(characters: &str) -> String {
    let names = characters.chars().take(3).map(|character| {
        let name = match character {
            ' ' => "space".into(),
            '\u{a0}' => "no-break space".into(),
            '\u{ad}' => "soft hyphen".into(),
            '\u{200b}' => "zero-width space".into(),
            '\u{202f}' => "narrow no-break space".into(),
            '\u{feff}' => "byte order mark".into(),
            '"' | '\'' => character.to_string(),
            _ if character.escape_debug().len() > 1 => return format!("U+{:04X}", u32::from(character)),
            _ => character.to_string(),
        };
        format!("U+{:04X} ({name})", u32::from(character))
    });
    if characters.is_empty() { "nothing".into() } else { names.collect::<Vec<_>>().join(" ") }
}
