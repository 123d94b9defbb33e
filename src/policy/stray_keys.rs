//! Finds rule keys outside the frontmatter, where they would protect nothing.
//!
//! A merge conflict on the first line, a doubled `---` or a title above the rules puts them there. Such a slip is a
//! mistake. The same words in a code fence, in a comment or in prose are not.

use super::frontmatter::{KEYS, keys_in, meant_key};

type Line<'a> = (usize, &'a str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StrayKey {
    /// It stands among `---` lines or conflict markers, and has patterns for its value.
    Slip(usize),
    /// It may be prose, so it is only worth a warning.
    Doubtful(usize),
}

/// Takes the numbered lines after the frontmatter, or all of them if the file has none.
pub(super) fn find(lines: &[Line<'_>]) -> Option<StrayKey> {
    let (mut doubtful, lines) = (None, outside_code(lines));
    let has_conflict = lines.iter().any(|(_, line)| line.starts_with("<<<<<<<"));
    let sections: Vec<&[Line<'_>]> = lines.split(|(_, line)| is_divider(line)).collect();
    for (number, section) in sections.iter().enumerate() {
        let is_prose = |index: &usize| !could_be_yaml(section[*index].1) || is_heading(section, *index, number == 0);
        let prose_starts = (0..section.len()).find(is_prose).unwrap_or(section.len());
        let first_gap = section.iter().position(|(_, line)| is_blank(line)).unwrap_or(section.len());
        let last_gap = section.iter().rposition(|(_, line)| is_blank(line)).unwrap_or(0);
        let ends_in_divider = number + 1 < sections.len();
        let is_yaml_block = ends_in_divider && prose_starts == section.len();
        let indent_of = |line: &str| line.len() - line.trim_start().len();
        let outermost = section.iter().filter(|(_, line)| !is_filler(line)).map(|(_, line)| indent_of(line)).min();
        for (index, (line_number, line)) in section.iter().enumerate() {
            let Some((written, value)) = line.split_once(':') else { continue };
            // In a block that is nothing but YAML, a key counts in every spelling that it would in the frontmatter.
            let is_loose = is_yaml_block && Some(indent_of(line)) == outermost && !written.trim().starts_with("- ");
            let exact = KEYS.into_iter().find(|key| *key == written);
            let Some(key) = exact.or_else(|| keys_in(line).filter(|_| is_loose).find_map(meant_key)) else { continue };
            let touches_divider = index < first_gap.min(prose_starts) || (ends_in_divider && index >= last_gap);
            if (has_conflict || is_yaml_block || touches_divider) && holds_patterns(key, value, &section[index + 1..]) {
                return Some(StrayKey::Slip(*line_number));
            }
            doubtful =
                doubtful.or(matches!(key, "forbidden" | "read_only").then_some(StrayKey::Doubtful(*line_number)));
        }
    }
    doubtful
}

/// Each line of a code fence or of an HTML comment becomes a word of prose.
fn outside_code<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let mut open: Option<&str> = None;
    let mask = |&(number, line): &Line<'a>| {
        let text = line.trim_start();
        let marks = text.len() - text.trim_start_matches(if text.starts_with('`') { '`' } else { '~' }).len();
        let (fence, was_open) = (text.get(..marks).filter(|_| marks >= 3), open.is_some());
        open = match (open, fence) {
            (Some("<!--"), _) if text.contains("-->") => None,
            (None, _) if text.starts_with("<!--") && !text.contains("-->") => Some("<!--"),
            (Some(opening), Some(fence)) if fence.starts_with(opening) && fence == text.trim_end() => None,
            (None, Some(fence)) if !text[marks..].contains('`') => Some(fence),
            _ => open,
        };
        (number, if was_open || open.is_some() { "code" } else { line })
    };
    lines.iter().map(mask).collect()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// What YAML passes over.
fn is_filler(line: &str) -> bool {
    is_blank(line) || line.trim_start().starts_with('#')
}

/// A `#` line is Markdown's heading, and not YAML's comment, if it opens the text or stands between blank lines.
fn is_heading(section: &[Line<'_>], index: usize, is_first_section: bool) -> bool {
    let is_gap = |index: usize| section.get(index).is_none_or(|(_, line)| is_blank(line));
    let stands_apart =
        || if index == 0 { is_first_section || is_gap(1) } else { is_gap(index - 1) && is_gap(index + 1) };
    section[index].1.starts_with('#') && stands_apart()
}

/// `---`, what is typed by mistake for it, or a conflict marker.
fn is_divider(line: &str) -> bool {
    let text = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    (text.len() >= 2 && text.chars().all(|c| matches!(c, '-' | '+' | '–' | '—')))
        || ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|marker| text.starts_with(marker))
}

fn could_be_yaml(line: &str) -> bool {
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    line.is_empty()
        || line.starts_with([' ', '\t', '#', '-', '[', ']', '{', '}'])
        || line.split_once(':').is_some_and(|(key, _)| is_key(key.trim_end().trim_matches(['"', '\''])))
}

/// A list, a quoted string, or single words with commas between. Several bare words are a sentence.
fn holds_patterns(key: &str, value: &str, following: &[Line<'_>]) -> bool {
    fn without_comment(text: &str) -> &str {
        text.split(" #").next().unwrap_or_default().trim()
    }
    let value = match without_comment(value) {
        value if key == "inherit" => return value == "false",
        "" => {
            let next = following.iter().map(|(_, line)| *line).find(|line| !is_filler(line)).unwrap_or_default();
            let item = next.trim_start().strip_prefix("- ");
            without_comment(item.or(next.starts_with([' ', '\t', '[']).then_some(next)).unwrap_or_default())
        }
        value => value,
    };
    let is_link = value.starts_with('[') && value.contains("](");
    let is_answer = ["", "true", "false", "yes", "no", "none"].iter().any(|word| value.eq_ignore_ascii_case(word));
    let are_words = value.split(',').all(|word| !word.trim().contains([' ', '`']));
    !is_link && !is_answer && (value.starts_with(['[', '"', '\'']) || are_words)
}
