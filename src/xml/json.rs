//! Compact JSON as text: quoting it, cutting it and indenting it.
//!
//! Documents nest a thousand deep and outgrow memory, so nothing here builds a value or recurses.

use std::io::{self, Write};

/// A string shorter than this is dropped by a cut rather than shown in part.
const WORTH_SHOWING: usize = 32;
const CUT_STRING: &str = "…\"";

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(super) fn write_quoted(out: &mut impl Write, text: &str) -> io::Result<()> {
    Ok(serde_json::to_writer(out, text)?)
}

/// The longest start of `json` that, with its brackets closed, is valid and fits `room`. A cut string ends in `…`.
///
/// `json` is an array, object or string without white space, and may be missing its end if it is longer than `room`.
pub(super) fn cut(json: &str, room: usize) -> String {
    if json.len() <= room {
        return json.to_owned();
    }
    let mut closers = Vec::new();
    // The length to keep, what ends its last value, and how many brackets are then open.
    let mut best = if json.starts_with('"') { (1, CUT_STRING, 0) } else { (1, "", 1) };
    let mut value_string = None;
    let mut in_string = false;
    let mut escape = 0;
    let mut previous = ',';
    for (at, character) in json.char_indices() {
        if at + closers.len() > room && at > 0 {
            break;
        }
        if in_string {
            let shows_enough = value_string.is_some_and(|start| at - start > WORTH_SHOWING);
            if escape == 0 && shows_enough && at + CUT_STRING.len() + closers.len() <= room {
                best = (at, CUT_STRING, closers.len());
            }
            match (escape, character) {
                (0, '"') => in_string = false,
                (0, '\\') => escape = 1,
                (0, _) => {}
                (1, 'u') if previous == '\\' => escape = 4,
                _ => escape -= 1,
            }
        } else {
            match character {
                '"' => {
                    in_string = true;
                    value_string = (previous == ':' || closers.last() != Some(&'}')).then_some(at);
                }
                '[' => closers.push(']'),
                '{' => closers.push('}'),
                ',' => best = (at, "", closers.len()),
                ']' | '}' => {
                    closers.pop();
                    best = (at + 1, "", closers.len());
                }
                _ => {}
            }
        }
        previous = character;
    }
    let (length, ending, open) = best;
    let mut kept = format!("{}{ending}", json.get(..length).unwrap_or_default());
    kept.extend(closers.iter().take(open).rev());
    kept
}

/// Lays out the compact JSON that is written to it as `JSON.stringify` does.
pub(super) struct Indenter<W> {
    out: W,
    width: usize,
    /// A line break and the indentation of the current depth.
    line_break: Vec<u8>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Between,
    /// Just after a bracket, which stays on one line with its partner if nothing comes between.
    Opened,
    InString,
    Escaped,
}

impl<W: Write> Indenter<W> {
    pub fn new(out: W, width: usize) -> Self {
        Self { out, width, line_break: vec![b'\n'], state: State::Between }
    }

    fn outside_string(&mut self, byte: u8) -> io::Result<()> {
        let closes = matches!(byte, b']' | b'}');
        if closes {
            self.line_break.truncate(self.line_break.len().saturating_sub(self.width));
        }
        if closes != (self.state == State::Opened) {
            self.out.write_all(&self.line_break)?;
        }
        self.out.write_all(&[byte])?;
        self.state = State::Between;
        match byte {
            b'"' => self.state = State::InString,
            b'[' | b'{' => {
                self.state = State::Opened;
                self.line_break.resize(self.line_break.len() + self.width, b' ');
            }
            b',' => self.out.write_all(&self.line_break)?,
            b':' => self.out.write_all(b" ")?,
            _ => {}
        }
        Ok(())
    }
}

impl<W: Write> Write for Indenter<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        let mut rest = json;
        while let Some(&byte) = rest.first() {
            let mut length = 1;
            match self.state {
                State::Between | State::Opened => self.outside_string(byte)?,
                State::Escaped => {
                    self.out.write_all(&[byte])?;
                    self.state = State::InString;
                }
                State::InString => {
                    length = rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).map_or(rest.len(), |at| at + 1);
                    let run = rest.get(..length).unwrap_or_default();
                    self.out.write_all(run)?;
                    match run.last() {
                        Some(b'"') => self.state = State::Between,
                        Some(b'\\') => self.state = State::Escaped,
                        _ => {}
                    }
                }
            }
            rest = rest.get(length..).unwrap_or_default();
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
