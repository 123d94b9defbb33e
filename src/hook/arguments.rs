//! Takes the arguments of a program apart, into options and operands.

use super::words::Word;

/// What follows one of these is text, or a path to stay away from.
const NOT_READ: [&str; 10] = [
    "--exclude",
    "--exclude-dir",
    "--ignore",
    "--ignore-dir",
    "--ignore-glob",
    "--message",
    "--title",
    "-ipath",
    "-path",
    "-wholename",
];

#[derive(Default)]
pub(super) struct Arguments<'w> {
    pub operands: Vec<&'w Word>,
    /// Each with its value, if it takes one.
    pub options: Vec<(&'w str, Option<Word>)>,
}

/// In a group of short options such as `-rne` or `-rnePATTERN`, the first that takes a value, and the place of its letter.
fn first_with_value(word: &str, with_value: &'static str) -> Option<(usize, &'static str)> {
    // A word such as `-Path` is one parameter of PowerShell, and no group.
    let is_of_powershell = matches!(word.as_bytes(), [b'-', b'A'..=b'Z', rest @ ..]
        if rest.len() > 2 && rest.iter().all(u8::is_ascii_lowercase));
    let mut letters = word.bytes().enumerate().skip(1).take_while(|(_, byte)| byte.is_ascii_alphanumeric());
    let option_of = |letter: u8| with_value.split(' ').find(|option| option.as_bytes() == [b'-', letter]);
    letters.find_map(|(place, letter)| Some((place, option_of(letter)?))).filter(|_| !is_of_powershell)
}

impl<'w> Arguments<'w> {
    /// `with_value` names the options that take a value, with spaces between them.
    pub fn of(words: &'w [Word], with_value: &'static str) -> Self {
        let (mut found, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let text = word.text.as_str();
            if text == "--" {
                found.operands.extend(words.by_ref());
            } else if !text.starts_with('-') || text == "-" {
                found.operands.push(word);
            } else if with_value.split(' ').any(|option| option == text) || NOT_READ.contains(&text) {
                found.options.push((text, words.next().cloned()));
            } else if let Some((place, option)) = first_with_value(text, with_value) {
                let attached = Some(&text[place + 1..]).filter(|it| !it.is_empty()).map(Word::part_of_option);
                found.options.extend([(&text[..place], None), (option, attached.or_else(|| words.next().cloned()))]);
            } else {
                let with_equals = text.split_once('=').map(|(name, value)| (name, Some(Word::part_of_option(value))));
                found.options.push(with_equals.unwrap_or((text, None)));
            }
        }
        found
    }

    /// For a program that is followed by a command, as `sudo` and `git` are: its own arguments, and that command.
    pub fn before_command(words: &'w [Word], with_value: &'static str) -> (Self, &'w [Word]) {
        // As in `timeout 5` and `env - A=b`.
        let is_own = |text: &str| text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || text.contains('=');
        let command = Self::of(words, with_value).operands.into_iter().find(|word| !is_own(&word.text));
        let (own, command) = words.split_at(command.and_then(|it| words.element_offset(it)).unwrap_or(words.len()));
        (Self::of(own, with_value), command)
    }

    pub fn value_of(&self, names: &[&str]) -> Option<&Word> {
        self.options.iter().find(|(option, _)| names.contains(option))?.1.as_ref()
    }

    /// The options whose value may be a file that is read.
    pub fn values(&self) -> impl Iterator<Item = (&str, &Word)> {
        let may_be_read = self.options.iter().filter(|(option, _)| !NOT_READ.contains(option));
        may_be_read.filter_map(|(option, value)| Some((*option, value.as_ref()?)))
    }

    /// Whether a short option is given, alone or in a group such as `-pi`.
    pub fn has_letter(&self, letter: char) -> bool {
        let letters = |option: &'w str| {
            option.chars().skip(1).take_while(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == 'E')
        };
        self.options.iter().any(|(option, _)| letters(option).any(|found| found == letter))
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|(option, _)| names.contains(option))
    }
}
