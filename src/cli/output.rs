//! Output for people: coloured on a terminal, plain in a pipe or with `NO_COLOR`.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::Unusable;
use crate::policy::Statement;
use crate::printable;

pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const WARY: Style = AnsiColor::Yellow.on_default();
pub(super) const FAINT: Style = Style::new().dimmed();

pub(super) fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// Prints lines, each in the style that `style_of` picks for it.
pub(super) fn print_lines(text: &str, style_of: impl Fn(&str) -> Style) -> Result<(), Unusable> {
    print(&text.lines().map(|line| paint(style_of(line), line) + "\n").collect::<String>())
}

/// Prints text that may hold `paint`ed parts.
pub(super) fn print(text: &str) -> Result<(), Unusable> {
    match anstream::AutoStream::choice(&io::stdout()) {
        // Stripped in one piece, since the stream would write once for each styled part.
        anstream::ColorChoice::Never => raw(anstream::adapter::strip_str(text).to_string().as_bytes()),
        _ => written(anstream::stdout().lock().write_all(text.as_bytes())),
    }
}

pub(super) fn raw(bytes: &[u8]) -> Result<(), Unusable> {
    let mut stdout = io::stdout().lock();
    written(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// A reader such as `head` may leave early.
fn written(result: io::Result<()>) -> Result<(), Unusable> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error.into()) })
}

pub(super) fn error(problem: &str) {
    tell(&paint(BAD, "error: "), problem);
}

pub(super) fn warning(problem: &str) {
    tell(&paint(WARY, "warning: "), problem);
}

pub(super) fn note(text: &str) {
    tell("", text);
}

fn tell(kind: &str, text: &str) {
    let _ = writeln!(anstream::stderr(), "palisade: {kind}{}", printable::lines(text.trim_end()));
}

/// A rule file's mistake with its place, and its source line where that is known.
pub(super) fn mistake(statement: &Statement) -> String {
    let Some(mistake) = statement.as_mistake() else { return statement.summary() };
    let excerpt = mistake.excerpt.as_ref().map(|excerpt| format!("\n{}", excerpt.trim_end()));
    format!("{}: {mistake}{}", statement.origin, excerpt.unwrap_or_default())
}

/// The first few of some names, and how many others there are.
pub(super) fn some_of(names: &[impl AsRef<str>], shown: usize) -> String {
    let others =
        names.len().checked_sub(shown).filter(|others| *others > 0).map(|others| format!(" and {others} more"));
    let first = names.iter().take(shown).map(|name| printable::lines(name.as_ref()).replace('\n', "\\n"));
    first.collect::<Vec<_>>().join(", ") + &others.unwrap_or_default()
}

/// Pads to a width on screen.
pub(super) fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(self::width(text))))
}

pub(super) fn width(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}
