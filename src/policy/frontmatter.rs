//! Reads the rules at the top of a Markdown file.
//!
//! Frontmatter is ours only if it has a rule key or a near miss of one. In ours, every doubt is a mistake.

use std::borrow::Cow;
use std::io;

use serde_yaml::{Mapping, Value};

use super::{Mistake, RULE_FILE_LIMIT, RuleKind};
use crate::printable::excerpt;

const KEYS: [&str; 4] = ["forbidden", "read_only", "ignore", "inherit"];
const QUOTE_IT: &str = "put patterns in double quotes, as in `- \"!dist/**\"`";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub kind: RuleKind,
    pub text: String,
    pub line: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frontmatter {
    pub patterns: Vec<Pattern>,
    /// `inherit: false`
    pub replaces: bool,
}

/// A rule file as text, by its BOM if it has one.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// What a file would say if an AGENTS.md were a link to it, wherever its lines are. `None` if it would be broken.
/// `start` gives up to so many of its bytes.
pub fn rules_in<'a>(start: impl Fn(usize) -> io::Result<Cow<'a, [u8]>>) -> io::Result<Option<Frontmatter>> {
    let head = start(512)?;
    let mut rules =
        if may_start(&head) { parse(&start(RULE_FILE_LIMIT)?) } else { Ok(None) }.ok().map(Option::unwrap_or_default);
    rules.iter_mut().flat_map(|rules| &mut rules.patterns).for_each(|pattern| pattern.line = 0);
    Ok(rules)
}

/// Whether a file that starts with `head` could have frontmatter.
pub fn may_start(head: &[u8]) -> bool {
    let text = decode(head);
    let start = text.trim_start_matches(is_blank);
    start.starts_with("---") || "---".starts_with(start.trim_end_matches('\u{fffd}'))
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

/// `None` when the file has no frontmatter of ours.
pub fn parse(bytes: &[u8]) -> Result<Option<Frontmatter>, Mistake> {
    let text = decode(bytes);
    if !text.trim_start_matches(is_blank).starts_with("---") {
        return Ok(None);
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = (1..).zip(text.split('\n')).skip_while(|(_, line)| line.trim_matches(is_blank).is_empty());
    let is_fence = |line: &str| line.split(" #").next().is_some_and(|line| line.trim_matches(is_blank) == "---");
    let Some((opening, _)) = lines.next().filter(|(_, line)| is_fence(line)) else { return Ok(None) };
    let mut block: Vec<(usize, &str)> = Vec::new();
    let closed = lines.any(|(number, line)| {
        let closes = !line.starts_with([' ', '\t']) && (is_fence(line) || line.trim_end() == "...");
        block.extend((!closes).then_some((number, line)));
        closes
    });
    let Some(suspect) = block.iter().find(|(_, line)| keys_in(line).any(|key| meant_key(key).is_some())) else {
        return Ok(None);
    };
    let mistake = |line, problem: String| Err(Mistake::at(line, problem));
    if !closed {
        return mistake(opening, "the frontmatter is not closed; add a line `---` after the rules".into());
    }
    // Blank lines in front make the parser's line numbers those of the file.
    let yaml = "\n".repeat(opening) + &block.iter().flat_map(|(_, line)| [*line, "\n"]).collect::<String>();
    if nesting(&yaml) > 128 {
        return mistake(suspect.0, "brackets nest deeper than the limit of 128".into());
    }
    let parsed = serde_yaml::from_str::<Value>(&yaml).and_then(|mut value| value.apply_merge().map(|()| value));
    match parsed {
        Ok(Value::Mapping(mapping)) => rules(&mapping, &block),
        Ok(_) => mistake(suspect.0, "this is not a list of keys; write `forbidden: [\"secrets/**\"]`".into()),
        Err(error) => {
            let line = error.location().map_or(suspect.0, |location| location.line());
            mistake(
                line,
                format!("the YAML is broken ({}); indent with spaces, and {QUOTE_IT}", excerpt(&error.to_string())),
            )
        }
    }
}

/// In a file without rules of ours: the first line outside a code fence that looks like one.
pub fn stray_key(bytes: &[u8]) -> Option<usize> {
    let mut is_code = false;
    let is_stray = |line: &str| {
        is_code ^= line.starts_with("```") || line.starts_with("~~~");
        !is_code && ["forbidden:", "read_only:"].iter().any(|key| line.starts_with(key))
    };
    decode(bytes).lines().map(str::trim_start).position(is_stray).map(|index| index + 1)
}

/// The YAML scanner takes quadratic time in the depth of brackets.
fn nesting(yaml: &str) -> usize {
    let depths = yaml.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(matches!(byte, b'[' | b'{'))).saturating_sub(matches!(byte, b']' | b'}').into());
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// What looks like a key in a line, whether or not the YAML around it is sound.
fn keys_in(line: &str) -> impl Iterator<Item = &str> {
    let is_flow = line.contains('{');
    let pieces = line.split(move |c| is_flow && matches!(c, '{' | ','));
    pieces.filter_map(|piece| {
        let (key, _) =
            piece.split_once([':', '=', '：']).or_else(|| KEYS.contains(&piece.trim()).then_some((piece, "")))?;
        Some(key.trim_matches(|c| is_blank(c) || matches!(c, '"' | '\'' | '-' | '“' | '”')))
    })
}

/// The rule key that `key` is, or is one edit away from.
fn meant_key(key: &str) -> Option<&'static str> {
    let plain = |key: &str| key.to_lowercase().replace(['-', '_'], "");
    let key = Some(key).filter(|key| key.len() < 32).map(plain)?;
    KEYS.into_iter().find(|ours| strsim::osa_distance(&key, &plain(ours)) <= 1)
}

fn rules(mapping: &Mapping, block: &[(usize, &str)]) -> Result<Option<Frontmatter>, Mistake> {
    let mut found: Option<Frontmatter> = None;
    for (name, value) in mapping {
        let Some((name, meant)) = name.as_str().and_then(|name| Some((name, meant_key(name)?))) else { continue };
        let mut finder = Finder::at_key(block, name);
        if name != meant {
            return Err(finder.mistake(format!("`{}` is not a key; write `{meant}`", excerpt(name))));
        }
        let frontmatter = found.get_or_insert_default();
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
    }
    Ok(found)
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
