//! The pattern syntax: `.gitignore`'s, and in our own dialect `{a,b}`, `./x` and a `dir/**` that covers `dir`.
//!
//! A pattern is read once here and cut into globs for single names, each in the plainest form that gix-glob takes.

use std::iter::Peekable;
use std::str::Chars;

const MOST_ALTERNATIVES: usize = 256;
const LONGEST_PATTERN: usize = 4096;
/// gix-glob gives up, without a match, a little past this.
const MOST_STARS: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Git,
    Ours,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPattern {
    #[error("it is empty")]
    Empty,
    #[error("it is longer than the limit of {LONGEST_PATTERN} bytes")]
    TooLong,
    #[error("a `[` is not closed; write `\\[` for the character itself")]
    OpenClass,
    #[error("`[:{0}:]` is not a character class")]
    UnknownClass(String),
    #[error("`[…]` matches single ASCII characters; write `{{é,è}}` for others")]
    WideClass,
    #[error("a `{{` is not closed; write `\\{{` for the character itself")]
    OpenBrace,
    #[error("its braces make more than {MOST_ALTERNATIVES} alternatives")]
    TooManyAlternatives,
    #[error("with its braces spelled out, the file has more than the limit of 200,000 patterns")]
    TooManyInFile,
    #[error("folders are separated by `/` on every system, not `\\`; a star in a name is `[*]`")]
    Backslash,
    #[error("`..`, `.` and `//` cannot stand inside a pattern; put the rule in the folder that holds the path")]
    NotDownward,
    #[error("a name in it has more than the limit of {MOST_STARS} stars")]
    TooManyStars,
}

/// One name of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// `**`
    AnyDepth,
    Name {
        glob: String,
        literal: bool,
    },
}

/// A pattern without braces, as the names from its folder down.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub parts: Vec<Part>,
    pub directories_only: bool,
}

pub(super) fn shapes(pattern: &str, dialect: Dialect) -> Result<Vec<Shape>, BadPattern> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(BadPattern::TooLong);
    }
    let pattern = trim_spaces(pattern);
    match dialect {
        Dialect::Git => Ok(vec![shape(pattern, dialect)?]),
        Dialect::Ours => expand_braces(pattern)?.iter().map(|alternative| shape(alternative, dialect)).collect(),
    }
}

/// Trailing spaces do not count unless a backslash guards them.
pub(super) fn trim_spaces(pattern: &str) -> &str {
    let trimmed = pattern.trim_end_matches(' ');
    let backslashes = trimmed.len() - trimmed.trim_end_matches('\\').len();
    pattern.get(..trimmed.len() + backslashes % 2).unwrap_or(trimmed)
}

fn expand_braces(pattern: &str) -> Result<Vec<String>, BadPattern> {
    let (mut done, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(pattern) = pending.pop() {
        match first_group(&pattern)?.as_slice() {
            cuts @ [open, .., close] => pending.extend(
                cuts.windows(2)
                    .rev()
                    .map(|cut| [&pattern[..*open], &pattern[cut[0] + 1..cut[1]], &pattern[close + 1..]].concat()),
            ),
            _ => done.push(pattern),
        }
        if done.len() + pending.len() > MOST_ALTERNATIVES {
            return Err(BadPattern::TooManyAlternatives);
        }
    }
    Ok(done)
}

/// The offsets of the opening brace, the commas and the closing brace of the first group that has a comma.
/// Braces without one are part of a name, as in a shell: `{{project}}/`.
fn first_group(pattern: &str) -> Result<Vec<usize>, BadPattern> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut bytes = pattern.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'[' => drop(bytes.by_ref().skip(1).find(|(_, byte)| *byte == b']')),
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|cuts| cuts.push(at)),
            b'}' => {
                if let Some(cuts) = open.pop().filter(|cuts| cuts.len() > 1) {
                    return Ok([cuts, vec![at]].concat());
                }
            }
            _ => {}
        }
    }
    if open.is_empty() { Ok(Vec::new()) } else { Err(BadPattern::OpenBrace) }
}

fn shape(pattern: &str, dialect: Dialect) -> Result<Shape, BadPattern> {
    let pattern = match dialect {
        Dialect::Ours if pattern.starts_with("./") => &pattern[1..],
        _ => pattern,
    };
    let (pattern, directories_only) = pattern.strip_suffix('/').map_or((pattern, false), |rest| (rest, true));
    let mut parts = if pattern.contains('/') { Vec::new() } else { vec![Part::AnyDepth] };
    let pattern = pattern.strip_prefix('/').unwrap_or(pattern);
    if pattern.is_empty() {
        return Err(BadPattern::Empty);
    }
    let mut chars = pattern.chars().peekable();
    loop {
        let (part, more) = part(&mut chars, dialect)?;
        if part != Part::AnyDepth || parts.last() != Some(&Part::AnyDepth) {
            parts.push(part);
        }
        if !more {
            return Ok(Shape { parts, directories_only });
        }
    }
}

/// Reads up to the next `/`, and says whether there was one.
fn part(chars: &mut Peekable<Chars<'_>>, dialect: Dialect) -> Result<(Part, bool), BadPattern> {
    let (mut glob, mut literal, mut stars, mut more) = (String::new(), true, 0, false);
    while let Some(c) = chars.next() {
        match c {
            '/' => more = true,
            '\\' => match chars.next() {
                Some('/') => more = true,
                // `secrets\**` and `keys\*.pem` are Windows paths, not names with a star in them.
                Some('*')
                    if dialect == Dialect::Ours
                        && !glob.is_empty()
                        && matches!(chars.peek(), None | Some('*' | '.')) =>
                {
                    return Err(BadPattern::Backslash);
                }
                Some(c) if dialect == Dialect::Git || !c.is_alphanumeric() => push_literal(&mut glob, c),
                _ => return Err(BadPattern::Backslash),
            },
            '*' => {
                stars = 1 + std::iter::from_fn(|| chars.next_if_eq(&'*')).count();
                glob.push('*');
            }
            // U+FFFD stands for a byte that was not UTF-8, which a pattern cannot spell.
            '?' | '\u{fffd}' => glob.push('?'),
            '[' => glob.push_str(&class(chars, dialect)?),
            c => push_literal(&mut glob, c),
        }
        literal &= !matches!(c, '*' | '?' | '[');
        if more {
            break;
        }
    }
    match glob.as_str() {
        "" | "." | ".." => Err(BadPattern::NotDownward),
        "*" if stars > 1 => Ok((Part::AnyDepth, more)),
        _ if glob.matches('*').count() > MOST_STARS => Err(BadPattern::TooManyStars),
        _ => Ok((Part::Name { glob, literal }, more)),
    }
}

fn push_literal(glob: &mut String, c: char) {
    if matches!(c, '*' | '?' | '[' | '\\') {
        glob.push('\\');
    }
    glob.push(c);
}

/// Reads a class as git does (escapes, POSIX names, never `/`), and spells out its members.
fn class(chars: &mut Peekable<Chars<'_>>, dialect: Dialect) -> Result<String, BadPattern> {
    let negated = chars.next_if(|c| matches!(c, '!' | '^')).is_some();
    let (mut members, mut range_start) = (Vec::new(), None);
    let take = |chars: &mut Peekable<Chars<'_>>, c: Option<char>| {
        if c == Some('\\') { chars.next() } else { c }.ok_or(BadPattern::OpenClass)
    };
    loop {
        match (chars.next(), range_start) {
            (Some(']'), _) if !members.is_empty() => break,
            (Some('-'), Some(low)) if chars.peek().is_some_and(|c| *c != ']') => {
                let high = chars.next();
                let high = take(chars, high)?;
                members.extend((low..=high.min('\x7f')).chain((!high.is_ascii()).then_some(high)));
                range_start = None;
            }
            (c, _) => match (c == Some('[')).then(|| posix_name(chars)).flatten() {
                Some(name) => {
                    members.extend(posix_members(&name)?);
                    range_start = None;
                }
                None => {
                    range_start = Some(take(chars, c)?);
                    members.extend(range_start);
                }
            },
        }
    }
    if dialect == Dialect::Ours && !members.iter().all(char::is_ascii) {
        return Err(BadPattern::WideClass);
    }
    let escaped: String = members.iter().flat_map(|member| ['\\', *member]).collect();
    Ok(format!("[{}{escaped}]", if negated { "!" } else { "" }))
}

/// Takes `:name:]` if that is what comes next.
fn posix_name(chars: &mut Peekable<Chars<'_>>) -> Option<String> {
    let ahead: String = chars.clone().take_while(|c| *c != ']').collect();
    let name = ahead.strip_prefix(':')?.strip_suffix(':')?.to_owned();
    chars.nth(ahead.chars().count());
    Some(name)
}

fn posix_members(name: &str) -> Result<impl Iterator<Item = char> + use<>, BadPattern> {
    let test: fn(&char) -> bool = match name {
        "alnum" => char::is_ascii_alphanumeric,
        "alpha" => char::is_ascii_alphabetic,
        "blank" => |c| matches!(c, ' ' | '\t'),
        "cntrl" => char::is_ascii_control,
        "digit" => char::is_ascii_digit,
        "graph" => char::is_ascii_graphic,
        "lower" => char::is_ascii_lowercase,
        "print" => |c| matches!(c, ' '..='~'),
        "punct" => char::is_ascii_punctuation,
        "space" => |c| matches!(c, ' ' | '\t' | '\n' | '\r'),
        "upper" => char::is_ascii_uppercase,
        "xdigit" => char::is_ascii_hexdigit,
        _ => return Err(BadPattern::UnknownClass(name.into())),
    };
    Ok(('\x01'..='\x7f').filter(test))
}

/// A pattern that matches `path` alone.
pub fn escape_glob(path: &str) -> String {
    let escape = |c: char| match c {
        '*' => "[*]".to_owned(),
        '?' | '[' | '{' | '!' | '\\' => format!("\\{c}"),
        c => c.to_string(),
    };
    let text: String = path.chars().map(escape).collect();
    text.strip_suffix(' ').map_or_else(|| text.clone(), |start| format!("{start}\\ "))
}
