//! Expands a shell word as far as that can be done without running anything: braces, quotes, `~`, known variables, globs.

use std::path::{Path, PathBuf};

use brush_parser::ParserOptions;
use brush_parser::word::{
    self, BraceExpressionMember, BraceExpressionOrText, Parameter, ParameterExpr, TildeExpr, WordPiece,
    WordPieceWithSource,
};
use foldhash::HashMap;
use gix_glob::wildmatch::Mode;

use crate::sandbox::{is_on_other_share, is_top_of_repository, platform, real_path, with_slashes};

/// Past this many, the rest of what one word stands for is not looked at.
const MOST_RESULTS: usize = 20_000;
/// A variable that is longer counts as unknown. Each `a=$a$a` doubles it.
const LONGEST_VALUE: usize = 1 << 20;
const GLOB_CHARACTERS: [char; 3] = ['*', '?', '['];

/// An argument as the program gets it. A part that cannot be known stands in it as it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Word {
    pub text: String,
    /// It starts with such a part, so it could lead anywhere.
    pub is_unknown: bool,
}

impl Word {
    pub fn known(text: &str) -> Self {
        Self { text: text.into(), is_unknown: false }
    }

    pub fn unknown(source: &str) -> Self {
        Self { text: source.into(), is_unknown: true }
    }

    /// What follows the name in `-oVALUE` or `--option=VALUE`.
    pub fn part_of_option(text: &str) -> Self {
        Self { text: text.into(), is_unknown: text.starts_with(['$', '`']) }
    }
}

pub(super) struct Expander<'e> {
    pub directory: &'e Path,
    pub variables: &'e HashMap<String, Vec<Word>>,
    /// The commands whose output the words hold.
    pub substitutions: Vec<String>,
}

/// One argument, before its globs are expanded.
#[derive(Default)]
struct Field {
    word: Word,
    /// The same text, with all that was quoted escaped.
    glob: String,
    has_wildcard: bool,
}

/// What a word becomes. An array, or a variable without quotes, can make several fields of it.
#[derive(Default)]
struct Fields {
    earlier: Vec<Field>,
    last: Field,
}

impl Fields {
    fn push_literal(&mut self, text: &str) {
        self.last.word.text += text;
        let escaped = |c: char| (GLOB_CHARACTERS.contains(&c) || c == '\\').then_some('\\').into_iter().chain([c]);
        self.last.glob.extend(text.chars().flat_map(escaped));
    }

    fn push_unquoted(&mut self, text: &str) {
        for (number, part) in text.split([' ', '\t', '\n']).enumerate() {
            if number > 0 {
                self.end_field();
            }
            self.last.has_wildcard |= part.contains(GLOB_CHARACTERS);
            self.last.word.text += part;
            self.last.glob += part;
        }
    }

    fn push_value(&mut self, words: &[Word], is_quoted: bool) {
        for (number, word) in words.iter().enumerate() {
            if number > 0 {
                self.end_field();
            }
            self.last.word.is_unknown |= word.is_unknown && self.last.word.text.is_empty();
            if is_quoted || word.is_unknown { self.push_literal(&word.text) } else { self.push_unquoted(&word.text) }
        }
    }

    fn end_field(&mut self) {
        if !self.last.word.text.is_empty() {
            self.earlier.push(std::mem::take(&mut self.last));
        }
    }
}

impl Expander<'_> {
    pub fn expand(&mut self, source: &str) -> Vec<Word> {
        let options = ParserOptions::default();
        let braces = source.contains('{').then(|| word::parse_brace_expansions(source, &options).ok()).flatten();
        let mut found = Fields::default();
        for source in braces.flatten().map_or_else(|| vec![source.to_owned()], |parts| alternatives(&parts)) {
            self.add_word(&mut found, &source, false);
            found.end_field();
        }
        if found.earlier.is_empty() && source.contains(['"', '\'']) {
            return vec![Word::default()];
        }
        let with_globs_expanded = |field: Field| {
            let matches = (field.has_wildcard && !field.word.is_unknown).then(|| self.matches(&field.glob));
            matches.filter(|matches| !matches.is_empty()).unwrap_or_else(|| vec![field.word])
        };
        found.earlier.into_iter().flat_map(with_globs_expanded).take(MOST_RESULTS).collect()
    }

    /// For the value of an assignment, which is neither split nor taken as a glob.
    pub fn expand_as_one(&mut self, source: &str) -> Word {
        let mut found = Fields::default();
        self.add_word(&mut found, source, true);
        let words = found.earlier.into_iter().chain([found.last]).map(|field| field.word);
        words.reduce(|first, next| Word { text: first.text + " " + &next.text, ..first }).unwrap_or_default()
    }

    /// Only notes the commands in it.
    pub fn scan_document(&mut self, source: &str) {
        let pieces = word::parse_heredoc(source, &ParserOptions::default()).unwrap_or_default();
        self.add(&mut Fields::default(), (source, &pieces), true);
    }

    fn add_word(&mut self, found: &mut Fields, source: &str, is_quoted: bool) {
        match word::parse(source, &ParserOptions::default()) {
            Ok(pieces) => self.add(found, (source, &pieces), is_quoted),
            Err(_) => found.push_literal(source),
        }
    }

    fn add(&mut self, found: &mut Fields, (source, pieces): (&str, &[WordPieceWithSource]), is_quoted: bool) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let written = source.get(*start_index..*end_index).unwrap_or("$");
            let unknown = || vec![Word::unknown(written)];
            match piece {
                WordPiece::Text(text) if !is_quoted => found.push_unquoted(text),
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) | WordPiece::AnsiCQuotedText(text) => {
                    found.push_literal(text)
                }
                WordPiece::EscapeSequence(text) => found.push_literal(text.strip_prefix('\\').unwrap_or(text)),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.add(found, (source, inner), true)
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => {
                    found.push_value(&self.variable("HOME").unwrap_or_else(unknown), true)
                }
                WordPiece::CommandSubstitution(command) | WordPiece::BackquotedCommandSubstitution(command) => {
                    self.substitutions.push(command.clone());
                    found.push_value(&self.output_of(command).unwrap_or_else(unknown), true)
                }
                WordPiece::ParameterExpansion(
                    ParameterExpr::Parameter { parameter, indirect: false }
                    | ParameterExpr::IndicateErrorIfNullOrUnset { parameter, indirect: false, .. },
                ) => found.push_value(&self.parameter(parameter).unwrap_or_else(unknown), is_quoted),
                // The environment of the command is not known, so the default may well be taken.
                WordPiece::ParameterExpansion(
                    ParameterExpr::UseDefaultValues { parameter, default_value, .. }
                    | ParameterExpr::AssignDefaultValues { parameter, default_value, .. },
                ) => {
                    let is_set = |words: &Vec<Word>| words.iter().any(|it| !it.is_unknown && !it.text.is_empty());
                    match (self.parameter(parameter).filter(is_set), default_value.as_deref()) {
                        (Some(words), _) => found.push_value(&words, is_quoted),
                        (None, None | Some("")) => found.push_value(&unknown(), true),
                        (None, Some(default)) => self.add_word(found, default, is_quoted),
                    }
                }
                _ => {
                    // As in `${A%$(command)}` and `$(( $(command) ))`.
                    self.scan_document(written.get(2..).unwrap_or_default());
                    found.push_value(&unknown(), true)
                }
            }
        }
    }

    fn output_of(&self, command: &str) -> Option<Vec<Word>> {
        match command.trim() {
            "git rev-parse --show-toplevel" => as_value(&top_of_repository(self.directory)?),
            "pwd" => as_value(self.directory),
            command if command.starts_with("mktemp -d") => as_value(&temporary_directory()),
            _ => None,
        }
    }

    /// An array with an index that is not known stands for all its elements.
    fn parameter(&self, parameter: &Parameter) -> Option<Vec<Word>> {
        match parameter {
            Parameter::Named(name) => Some(self.variable(name)?.into_iter().take(1).collect()),
            Parameter::NamedWithIndex { name, index } => {
                let words = self.variable(name)?;
                let element = index.parse::<usize>().ok().and_then(|index| words.get(index).cloned());
                Some(element.map_or(words, |element| vec![element]))
            }
            Parameter::NamedWithAllIndices { name, .. } => self.variable(name),
            Parameter::Positional(_) | Parameter::Special(_) => None,
        }
    }

    fn variable(&self, name: &str) -> Option<Vec<Word>> {
        let is_short = |words: &&Vec<Word>| words.iter().map(|it| it.text.len() + 1).sum::<usize>() <= LONGEST_VALUE;
        let assigned = self.variables.get(name).filter(is_short).cloned();
        match name {
            "PWD" => as_value(self.directory),
            "HOME" => assigned.or_else(|| as_value(&std::env::home_dir()?)),
            "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" => as_value(std::env::var_os(name)?.as_ref()),
            _ => assigned,
        }
    }

    #[expect(clippy::disallowed_methods, reason = "the names are only judged, and never shown")]
    fn matches(&self, glob: &str) -> Vec<Word> {
        let whole = platform::path_of_shell_word(glob).to_string_lossy().into_owned();
        let top = Path::new(&whole)
            .ancestors()
            .last()
            .filter(|top| top.has_root())
            .and_then(Path::to_str)
            .unwrap_or_default();
        let mut paths = Vec::from_iter((!is_on_other_share(top.as_ref(), self.directory)).then(|| PathBuf::from(top)));
        for part in whole.get(top.len()..).unwrap_or_default().split('/').filter(|part| !part.is_empty()) {
            let below = |path: &PathBuf| -> Vec<PathBuf> {
                if !part.contains(GLOB_CHARACTERS) {
                    return vec![path.join(part.replace('\\', ""))];
                }
                let entries = std::fs::read_dir(self.directory.join(path)).into_iter().flatten().flatten();
                let is_match = |name: &std::ffi::OsString| {
                    let name = name.as_encoded_bytes();
                    (part.starts_with('.') || !name.starts_with(b"."))
                        && gix_glob::wildmatch(part.into(), name.into(), Mode::empty())
                };
                entries.map(|entry| entry.file_name()).filter(is_match).map(|name| path.join(name)).collect()
            };
            paths = paths.iter().flat_map(below).take(MOST_RESULTS).collect();
        }
        let is_there = |path: &&PathBuf| {
            let path = self.directory.join(path);
            if glob.ends_with('/') { path.is_dir() } else { path.symlink_metadata().is_ok() }
        };
        paths.iter().filter(is_there).map(|path| Word::known(&path.to_string_lossy())).collect()
    }
}

fn as_value(path: &Path) -> Option<Vec<Word>> {
    with_slashes(path).to_str().map(|text| vec![Word::known(text)])
}

/// Stands for the directory that `mktemp -d` makes.
pub(super) fn temporary_directory() -> PathBuf {
    std::env::temp_dir().join("tmp.XXXXXXXXXX")
}

pub(super) fn top_of_repository(directory: &Path) -> Option<PathBuf> {
    real_path(directory).ancestors().find(|folder| is_top_of_repository(folder)).map(Into::into)
}

/// What `a{b,c}` stands for. Of a sequence such as `{1..9}`, only the ends are taken.
fn alternatives(parts: &[BraceExpressionOrText]) -> Vec<String> {
    let of_member = |member: &BraceExpressionMember| match member {
        BraceExpressionMember::NumberSequence { start, end, .. } => vec![start.to_string(), end.to_string()],
        BraceExpressionMember::CharSequence { start, end, .. } => vec![start.to_string(), end.to_string()],
        BraceExpressionMember::Child(parts) => alternatives(parts),
    };
    parts.iter().fold(vec![String::new()], |starts, part| {
        let ends = match part {
            BraceExpressionOrText::Text(text) => vec![text.clone()],
            BraceExpressionOrText::Expr(members) => members.iter().flat_map(of_member).collect(),
        };
        starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}"))).take(MOST_RESULTS).collect()
    })
}
