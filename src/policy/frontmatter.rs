//! Reads the rules at the top of a Markdown file, or those of a `rules.yaml`.
//!
//! Frontmatter is ours only if it has a rule key or a near miss of one. In ours, every doubt is a mistake.

use std::borrow::Cow;

use serde_yaml::{Mapping, Value};

use super::stray_keys::{self, StrayKey};
use super::{Mistake, RuleKind, yaml};
use crate::printable::excerpt;

pub(super) const KEYS: [&str; 6] =
    ["forbidden", "read_only", "ignore", "inherit", "read_on_request", "ask_before_change"];
const PERSONAL_KEYS: [&str; 3] = ["forbidden", "read_only", "ask_before_change"];
const QUOTE_IT: &str = "put patterns in double quotes, as in `- \"!dist/**\"`";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub kind: RuleKind,
    pub text: String,
    pub line: usize,
}

/// How the list under one key is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListStyle {
    pub kind: RuleKind,
    pub first_line: usize,
    pub last_line: usize,
    /// `None` where the keys are inside braces.
    pub key_indent: Option<usize>,
    /// Set if each item has a line of its own that starts with a dash.
    pub item_indent: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frontmatter {
    pub patterns: Vec<Pattern>,
    pub lists: Vec<ListStyle>,
    /// `inherit: false`
    pub replaces: bool,
    /// A line outside the frontmatter that may be prose, or may be meant as a rule.
    pub doubtful_line: Option<usize>,
}

/// A rule file as text, by its BOM if it has one.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn with_unix_line_ends(bytes: &[u8]) -> String {
    decode(bytes).replace("\r\n", "\n").replace('\r', "\n")
}

fn is_fence(line: &str) -> bool {
    line.split(" #").next().is_some_and(|line| line.trim_matches(is_blank) == "---")
}

/// A file without rules of ours gives none.
pub fn parse(bytes: &[u8]) -> Result<Frontmatter, Mistake> {
    let text = with_unix_line_ends(bytes);
    let lines: Vec<(usize, &str)> =
        (1..).zip(text.split('\n')).skip_while(|(_, line)| line.trim_matches(is_blank).is_empty()).collect();
    let closes =
        |(_, line): &(usize, &str)| !line.starts_with([' ', '\t']) && (is_fence(line) || line.trim_end() == "...");
    let (mut found, mut body) = (Frontmatter::default(), &lines[..]);
    if let [(opening, first), rest @ ..] = body
        && is_fence(first)
    {
        let (block, after) = rest.split_at(rest.iter().position(closes).unwrap_or(rest.len()));
        if let Some((suspect, _)) = block.iter().find(|(_, line)| keys_in(line).any(|key| meant_key(key).is_some())) {
            let Some((_, after)) = after.split_first() else {
                return Err(Mistake::at(
                    *opening,
                    "the frontmatter is not closed; add a line `---` after the rules".into(),
                ));
            };
            (found, body) = (rules(&mapping(block, *suspect)?, block)?, after);
        }
    }
    match stray_keys::find(body) {
        Some(StrayKey::Slip(line)) => Err(Mistake::at(line, "this rule is outside the frontmatter, where it does nothing; resolve any merge conflict, and put all rules between one pair of `---` lines at the very top of the file".into())),
        Some(StrayKey::Doubtful(line)) => Ok(Frontmatter { doubtful_line: Some(line), ..found }),
        None => Ok(found),
    }
}

/// A `rules.yaml` is ours from top to bottom, and takes only the keys that restrict.
pub fn parse_personal(bytes: &[u8]) -> Result<Frontmatter, Mistake> {
    let text = with_unix_line_ends(bytes);
    // People who know the frontmatter put its fences here too.
    let block: Vec<(usize, &str)> =
        (1..).zip(text.split('\n').map(|line| if is_fence(line) { "" } else { line })).collect();
    let mapping = mapping(&block, 1)?;
    if let Some(key) = mapping.keys().find(|key| !key.as_str().is_some_and(|key| PERSONAL_KEYS.contains(&key))) {
        let key = key.as_str().unwrap_or_default();
        let problem = format!("`{}` is not a key here; the keys are `{}`", excerpt(key), PERSONAL_KEYS.join("`, `"));
        return Err(Finder::at_key(&block, key).mistake(problem));
    }
    rules(&mapping, &block)
}

/// `suspect` is the line to name where the parser names none.
fn mapping(block: &[(usize, &str)], suspect: usize) -> Result<Mapping, Mistake> {
    // Blank lines in front make the parser's line numbers those of the file.
    let lines_before = "\n".repeat(block.first().map_or(0, |(number, _)| number - 1));
    let text = lines_before + &block.iter().flat_map(|(_, line)| [*line, "\n"]).collect::<String>();
    match yaml::from_str::<Value>(&text).and_then(|mut value| value.apply_merge().map(|()| value)) {
        Ok(Value::Mapping(mapping)) => Ok(mapping),
        Ok(Value::Null) => Ok(Mapping::new()),
        Ok(_) => Err(Mistake::at(suspect, "this is not a list of keys; write `forbidden: [\"secrets/**\"]`".into())),
        Err(error) => {
            let problem =
                format!("the YAML is broken ({}); indent with spaces, and {QUOTE_IT}", excerpt(&error.to_string()));
            Err(Mistake::at(error.location().map_or(suspect, |location| location.line()), problem))
        }
    }
}

/// What looks like a key in a line, whether or not the YAML around it is sound.
pub(super) fn keys_in(line: &str) -> impl Iterator<Item = &str> {
    let is_flow = line.contains('{');
    let pieces = line.split(move |c| is_flow && matches!(c, '{' | ','));
    pieces.filter_map(|piece| {
        let (key, _) =
            piece.split_once([':', '=', '：']).or_else(|| KEYS.contains(&piece.trim()).then_some((piece, "")))?;
        Some(key.trim_matches(|c| is_blank(c) || matches!(c, '"' | '\'' | '-' | '“' | '”')))
    })
}

/// The rule key that `key` is, or is one edit away from.
pub(super) fn meant_key(key: &str) -> Option<&'static str> {
    let plain = |key: &str| key.to_lowercase().replace(['-', '_'], "");
    let key = Some(key).filter(|key| key.len() < 32).map(plain)?;
    KEYS.into_iter().find(|ours| strsim::osa_distance(&key, &plain(ours)) <= 1)
}

fn rules(mapping: &Mapping, block: &[(usize, &str)]) -> Result<Frontmatter, Mistake> {
    let mut frontmatter = Frontmatter::default();
    let first_key =
        block.iter().map(|(_, line)| line).find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let key_indent =
        first_key.filter(|line| !line.trim_start().starts_with('{')).map(|line| line.len() - line.trim_start().len());
    for (name, value) in mapping {
        let holds_rules = || KEYS.iter().any(|key| value.get(key).is_some());
        if let Some(name) = name.as_str().filter(|name| name.eq_ignore_ascii_case("palisade") && holds_rules()) {
            let problem = format!("rules do nothing under `{name}`; take that line out, and unindent them");
            return Err(Finder::at_key(block, name).mistake(problem));
        }
        let Some((name, meant)) = name.as_str().and_then(|name| Some((name, meant_key(name)?))) else { continue };
        let mut finder = Finder::at_key(block, name);
        if name != meant {
            return Err(finder.mistake(format!("`{}` is not a key; write `{meant}`", excerpt(name))));
        }
        let first_line = finder.line();
        let Some(kind) = RuleKind::ALL.into_iter().find(|kind| kind.name() == name) else {
            let inherit = value.as_bool().ok_or_else(|| finder.mistake("`inherit` is `true` or `false`".into()))?;
            frontmatter.replaces = !inherit;
            continue;
        };
        let items = match value {
            Value::Null => &[],
            Value::Sequence(items) => items.as_slice(),
            Value::String(text) if is_failed_list(text, block) => {
                return Err(finder.mistake(format!(
                    "`{name}` holds one string that reads as several patterns; make it a list, with `- ` before each"
                )));
            }
            one => std::slice::from_ref(one),
        };
        for item in items {
            let text = match item {
                Value::String(text) if text.contains('\u{fffd}') => {
                    Err("this pattern is not UTF-8; save the file as UTF-8".into())
                }
                Value::String(text) if text.starts_with(['“', '‘', '„']) => {
                    Err(format!("these are typographic quotes; {QUOTE_IT}"))
                }
                Value::String(text) if value.is_string() => Ok(text.trim_end_matches('\n')),
                Value::String(text) => Ok(text.as_str()),
                Value::Tagged(tagged) => {
                    finder.seek("!");
                    Err(format!("YAML takes `{}` for a tag; {QUOTE_IT}", excerpt(&tagged.tag.to_string())))
                }
                _ => Err(format!("`{name}` holds something that is not a pattern; {QUOTE_IT}")),
            };
            if let Value::String(text) = item {
                finder.seek(text);
            }
            let text = text.map_err(|problem| finder.mistake(problem))?;
            frontmatter.patterns.push(Pattern { kind, text: text.to_owned(), line: finder.line() });
        }
        let item_indent =
            finder.lines.first().and_then(|(_, line)| line.find('-').filter(|dash| line[..*dash].trim().is_empty()));
        frontmatter.lists.push(ListStyle { kind, first_line, last_line: finder.line(), key_indent, item_indent });
    }
    Ok(frontmatter)
}

/// Whether a lone string was meant as a list: with commas, over several lines, or with no space after its dash.
fn is_failed_list(text: &str, block: &[(usize, &str)]) -> bool {
    let mut depth = 0_usize;
    let has_bare_comma = text.chars().any(|c| {
        depth = (depth + usize::from(c == '{')).saturating_sub((c == '}').into());
        c == ',' && depth == 0
    });
    let text = text.trim_end();
    let is_folded =
        text.contains(' ') && !text.contains(['\\', '"', '\'']) && !block.iter().any(|(_, line)| line.contains(text));
    has_bare_comma || is_folded || text.contains('\n') || text.starts_with('-')
}

/// Finds values in the text in their order, since the YAML parser gives no positions.
struct Finder<'a> {
    lines: &'a [(usize, &'a str)],
    column: usize,
}

impl<'a> Finder<'a> {
    fn at_key(block: &'a [(usize, &'a str)], key: &str) -> Self {
        let with_key = block.iter().enumerate().filter(|(_, (_, line))| keys_in(line).any(|found| found == key));
        let outermost = with_key.min_by_key(|(_, (_, line))| line.len() - line.trim_start().len());
        let mut finder = Self { lines: &block[outermost.map_or(0, |(index, _)| index)..], column: 0 };
        finder.seek(key);
        finder
    }

    /// Moves past the next `text`. A value spelled with escapes is not found, and is taken to be the next item.
    fn seek(&mut self, text: &str) {
        let is_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
        let mut ahead = self.lines.iter().enumerate().filter(|(_, (_, line))| is_code(line)).take(3);
        let found = ahead.clone().find_map(|(index, (_, line))| {
            let from = if index == 0 { self.column } else { 0 };
            let rest = line.get(from..)?;
            let at = rest.find(text).filter(|at| !rest[..*at].contains(" #"))?;
            Some((index, from + at + text.len()))
        });
        let mut next_item = || ahead.nth(1).filter(|(_, (_, line))| line.trim_start().starts_with(['-', '"']));
        if let Some((index, column)) = found.or_else(|| next_item().map(|(index, (_, line))| (index, line.len()))) {
            (self.lines, self.column) = (&self.lines[index..], column);
        }
    }

    fn line(&self) -> usize {
        self.lines.first().map_or(1, |(number, _)| *number)
    }

    fn mistake(&self, problem: String) -> Mistake {
        Mistake::at(self.line(), problem)
    }
}

#[cfg(test)]
#[path = "frontmatter_tests.rs"]
mod tests;
