//! Replaces every match of a regex in one text.
//!
//! Only the matched bytes change. A reference to a group that the regex lacks is an error, where the regex library
//! would put nothing and so delete text across a whole tree.

use super::change::Change;
use super::draft::Draft;
use super::error::{EditError, EditProblem};
use super::pasted::check_stand_ins;
use super::render::quote;
use crate::control::Control;
use crate::search::Matcher;
use crate::text::{EncodeError, EndingFinder, Text};

/// What `$` means in a replacement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expansion {
    /// `$1`, `$name` and `${name}` stand for groups, and `$$` for a dollar sign.
    Groups,
    Literal,
}

/// A regex and what its matches become, checked once for all files.
#[derive(Debug, Clone)]
pub struct Replacement {
    matcher: Matcher,
    parts: Vec<TemplatePart>,
}

#[derive(Debug, Clone)]
enum TemplatePart {
    Text(String),
    /// Takes the ending of the line that the match is in.
    Newline,
    Group(usize),
}

/// The outcome for a text that had matches.
#[derive(Debug)]
pub struct Replaced {
    pub change: Change,
    /// The number of matches.
    pub count: usize,
}

impl Replacement {
    pub fn new(matcher: Matcher, replacement: &str, expansion: Expansion) -> Result<Self, EditError> {
        let mut parts = Vec::new();
        let mut rest = replacement;
        while expansion == Expansion::Groups
            && let Some((text, after)) = rest.split_once('$')
        {
            push_text(&mut parts, text);
            if let Some((name, after)) = split_reference(after) {
                parts.push(TemplatePart::Group(
                    matcher.group_index(name).ok_or_else(|| EditProblem::UnknownGroup(quote(name)))?,
                ));
                rest = after;
            } else {
                push_text(&mut parts, "$");
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        push_text(&mut parts, rest);
        let is_in_sed_style = |number: &usize| {
            replacement.contains(&format!("\\{number}")) && matcher.group_index(&number.to_string()).is_some()
        };
        if expansion == Expansion::Groups
            && !parts.iter().any(|part| matches!(part, TemplatePart::Group(_)))
            && let Some(number) = (1..=9).find(is_in_sed_style)
        {
            return Err(EditProblem::BackslashGroup(number).into());
        }
        Ok(Self { matcher, parts })
    }

    /// Replaces all matches in `text`, or gives `None` if it has none. The result is in the encoding of `text`.
    pub fn apply(&self, text: &Text, control: &Control) -> Result<Option<Replaced>, EditError> {
        let view = text.view();
        let mut matches = self.matcher.matches(view).peekable();
        if matches.peek().is_none() {
            return Ok(None);
        }
        for part in &self.parts {
            if let TemplatePart::Text(new_text) = part {
                text.check_can_hold(new_text).map_err(EditProblem::from)?;
            }
        }
        let has_groups = self.parts.iter().any(|part| matches!(part, TemplatePart::Group(_)));
        let mut groups = self.matcher.create_groups();
        let mut endings = EndingFinder::new(view);
        let mut draft = Draft::new(view, control);
        let mut count = 0;
        for found in matches {
            // Finding one match may take a pass over the whole text, as with `a.*b|a`.
            control.check().map_err(EditProblem::from)?;
            let matched = view.get(found.clone()).unwrap_or_default();
            text.check_starts_a_character(view, found.start).map_err(EditProblem::from)?;
            // A class such as `.` stops at a byte that is not UTF-8, and so leaves the rest of what was meant.
            let mut beside = [found.start.wrapping_sub(1), found.end].into_iter().filter_map(|at| view.get(at));
            if self.matcher.depends_on_encoding() && beside.any(|byte| !byte.is_ascii()) && text.needs_encoding() {
                return Err(EditProblem::from(EncodeError::UnclearMatch).into());
            }
            if has_groups {
                self.matcher.read_groups(view, found.clone(), &mut groups);
            }
            draft.keep_to(found.start);
            draft.skip_to(found.end);
            for part in &self.parts {
                draft.push(match part {
                    TemplatePart::Text(text) => check_stand_ins(text.as_bytes(), matched).map(|()| text.as_bytes())?,
                    TemplatePart::Newline => endings.at(found.start),
                    TemplatePart::Group(index) => {
                        groups.get_group(*index).and_then(|group| view.get(group.range())).unwrap_or(b"")
                    }
                })?;
            }
            count += 1;
        }
        Ok(Some(Replaced { change: Change::from_draft(text, draft.finish()?, control)?, count }))
    }
}

fn push_text(parts: &mut Vec<TemplatePart>, text: &str) {
    for line in text.split_inclusive('\n') {
        parts.extend(line.lines().map(|line| TemplatePart::Text(line.to_owned())));
        parts.extend(line.ends_with('\n').then_some(TemplatePart::Newline));
    }
}

/// Splits the name of a group off what follows a `$`.
fn split_reference(after_dollar: &str) -> Option<(&str, &str)> {
    if let Some(braced) = after_dollar.strip_prefix('{') {
        return braced.split_once('}');
    }
    let len = after_dollar.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    after_dollar.split_at_checked(len).filter(|_| len > 0)
}
