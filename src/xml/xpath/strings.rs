//! The string functions that go through a text a character at a time.
//!
//! A text can be the whole of a large document, so each function can be stopped partway.

use std::iter::repeat;

use foldhash::HashMap;

use super::eval::{Evaluator, Stop};
use crate::xml::read::syntax::is_space;

/// Up to this many bytes of characters to translate, searching them is quicker than building a table.
const FEW_BYTES: usize = 64;

impl Evaluator<'_, '_> {
    /// The characters whose positions, from 1, lie in `start..end`. No position compares with NaN.
    pub(super) fn substring(&self, text: &str, start: f64, end: f64) -> Result<String, Stop> {
        let mut part = String::new();
        for (character, position) in text.chars().zip(1_u32..).take_while(|&(_, at)| f64::from(at) < end) {
            self.spend(1)?;
            if f64::from(position) >= start {
                part.push(character);
            }
        }
        Ok(part)
    }

    pub(super) fn normalize_space(&self, text: &str) -> Result<String, Stop> {
        let mut normalized = String::new();
        for word in text.split(is_space) {
            self.spend_on(word)?;
            if !word.is_empty() && !normalized.is_empty() {
                normalized.push(' ');
            }
            normalized.push_str(word);
        }
        Ok(normalized)
    }

    pub(super) fn translate(&self, text: &str, from: &str, to: &str) -> Result<String, Stop> {
        let pairs = || from.chars().zip(to.chars().map(Some).chain(repeat(None)));
        // A predicate calls this for every node, mostly to fold the case of a short text, where a table costs the most.
        if from.len() <= FEW_BYTES {
            return self.replace_each(text, |character| pairs().find(|&(old, _)| old == character).map(|(_, new)| new));
        }
        let mut table = HashMap::default();
        for (old, new) in pairs() {
            self.spend(1)?;
            table.entry(old).or_insert(new);
        }
        self.replace_each(text, |character| table.get(&character).copied())
    }

    /// `replacement` gives `None` for a character that stays, and `Some(None)` for one that is removed.
    fn replace_each(&self, text: &str, replacement: impl Fn(char) -> Option<Option<char>>) -> Result<String, Stop> {
        let mut replaced = String::with_capacity(text.len());
        for character in text.chars() {
            self.spend(1)?;
            replaced.extend(replacement(character).unwrap_or(Some(character)));
        }
        Ok(replaced)
    }
}
