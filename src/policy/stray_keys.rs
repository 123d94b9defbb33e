//! Finds rule keys outside the frontmatter, where they would protect nothing.
//!
//! A merge conflict on the first line, a doubled `---` or a title above the rules puts them there. Such a slip is a
//! mistake. The same words in a code fence or in prose are not.

use super::frontmatter::KEYS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StrayKey {
    /// It stands among `---` lines or conflict markers, and has patterns for its value.
    Slip(usize),
    /// It may be prose, so it is only worth a warning.
    Doubtful(usize),
}

/// Takes the numbered lines after the frontmatter, or all of them if the file has none.
pub(super) fn find(lines: &[(usize, &str)]) -> Option<StrayKey> {
    let (mut doubtful, lines) = (None, outside_code(lines));
    let sections: Vec<&[(usize, &str)]> = lines.split(|(_, line)| is_divider(line)).collect();
    for (number, section) in sections.iter().enumerate() {
        let prose_starts = section.iter().position(|(_, line)| !could_be_yaml(line)).unwrap_or(section.len());
        let first_gap = section.iter().position(|(_, line)| line.trim().is_empty()).unwrap_or(section.len());
        let last_gap = section.iter().rposition(|(_, line)| line.trim().is_empty()).unwrap_or(0);
        let ends_in_divider = number + 1 < sections.len();
        for (index, (line_number, line)) in section.iter().enumerate() {
            let Some((key, value)) = line.split_once(':').filter(|(key, _)| KEYS.contains(key)) else { continue };
            let is_among_dividers = index < first_gap.min(prose_starts)
                || (ends_in_divider && (prose_starts == section.len() || index >= last_gap));
            let next = section.get(index + 1).map_or("", |(_, next)| next);
            if is_among_dividers && holds_patterns(key, value, next) {
                return Some(StrayKey::Slip(*line_number));
            }
            doubtful =
                doubtful.or(matches!(key, "forbidden" | "read_only").then_some(StrayKey::Doubtful(*line_number)));
        }
    }
    doubtful
}

/// Each line of a code fence becomes a word of prose.
fn outside_code<'a>(lines: &[(usize, &'a str)]) -> Vec<(usize, &'a str)> {
    let mut open: Option<&str> = None;
    let mask = |&(number, line): &(usize, &'a str)| {
        let text = line.trim_start();
        let marks = text.len() - text.trim_start_matches(if text.starts_with('`') { '`' } else { '~' }).len();
        let (fence, was_open) = (text.get(..marks).filter(|_| marks >= 3), open.is_some());
        open = match (open, fence) {
            (Some(opening), Some(fence)) if fence.starts_with(opening) && fence == text.trim_end() => None,
            (None, Some(fence)) if !text[marks..].contains('`') => Some(fence),
            _ => open,
        };
        (number, if was_open || open.is_some() { "code" } else { line })
    };
    lines.iter().map(mask).collect()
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
        || line.starts_with([' ', '\t', '#', '-', ']'])
        || line.split_once(':').is_some_and(|(key, _)| is_key(key))
}

/// A list, a quoted string or one word. Several bare words are a sentence.
fn holds_patterns(key: &str, value: &str, next_line: &str) -> bool {
    let without_comment = |text: &str| text.split(" #").next().unwrap_or_default().trim().to_owned();
    let value = match without_comment(value) {
        value if key == "inherit" => return value == "false",
        value if value.is_empty() => without_comment(next_line.trim_start().strip_prefix("- ").unwrap_or_default()),
        value => value,
    };
    let is_link = value.starts_with('[') && value.contains("](");
    !is_link && (value.starts_with(['[', '"', '\'']) || (!value.is_empty() && !value.contains([' ', '`'])))
}
