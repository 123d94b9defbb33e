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
const GLOB_CHARACTERS: [char; 3] = ['*', '?', '['];

/// An argument as the program gets it. A part that cannot be known stands in it as it was written.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    pub text: String,
    /// It starts with such a part, so it could lead anywhere.
    pub is_unknown: bool,
}

impl Word {
    pub fn known(text: &str) -> Self {
        Self { text: text.into(), is_unknown: false }
    }
}

pub(super) struct Expander<'e> {
    pub directory: &'e Path,
    pub variables: &'e HashMap<String, String>,
    /// The commands whose output the words hold.
    pub substitutions: Vec<String>,
}

#[derive(Default)]
struct Expansion {
    word: Word,
    /// The same text, with all that was quoted escaped.
    glob: String,
    has_wildcard: bool,
}

impl Expansion {
    fn push_literal(&mut self, text: &str) {
        self.word.text += text;
        let escaped = |c: char| (GLOB_CHARACTERS.contains(&c) || c == '\\').then_some('\\').into_iter().chain([c]);
        self.glob.extend(text.chars().flat_map(escaped));
    }

    fn push_unknown(&mut self, source: &str) {
        self.word.is_unknown |= self.word.text.is_empty();
        self.push_literal(source);
    }
}

impl Expander<'_> {
    pub fn expand(&mut self, source: &str) -> Vec<Word> {
        let options = ParserOptions::default();
        let braces = source.contains('{').then(|| word::parse_brace_expansions(source, &options).ok()).flatten();
        let mut words = Vec::new();
        for source in braces.flatten().map_or_else(|| vec![source.to_owned()], |parts| alternatives(&parts)) {
            let mut found = Expansion::default();
            match word::parse(&source, &options) {
                Ok(pieces) => self.add(&mut found, (&source, &pieces), false),
                Err(_) => found.push_literal(&source),
            }
            let matches = (found.has_wildcard && !found.word.is_unknown).then(|| self.matches(&found.glob));
            words.extend(matches.filter(|matches| !matches.is_empty()).unwrap_or_else(|| vec![found.word]));
        }
        words
    }

    /// Of a here-document, only the commands in it count.
    pub fn scan_document(&mut self, source: &str) {
        let pieces = word::parse_heredoc(source, &ParserOptions::default()).unwrap_or_default();
        self.add(&mut Expansion::default(), (source, &pieces), true);
    }

    fn add(&mut self, found: &mut Expansion, (source, pieces): (&str, &[WordPieceWithSource]), is_quoted: bool) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let written = source.get(*start_index..*end_index).unwrap_or("$");
            match piece {
                WordPiece::Text(text) if !is_quoted => {
                    found.has_wildcard |= text.contains(GLOB_CHARACTERS);
                    found.word.text += text;
                    found.glob += text;
                }
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) | WordPiece::AnsiCQuotedText(text) => {
                    found.push_literal(text)
                }
                WordPiece::EscapeSequence(text) => found.push_literal(text.strip_prefix('\\').unwrap_or(text)),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.add(found, (source, inner), true)
                }
                _ => match self.value_of(piece) {
                    Some(value) => found.push_literal(&value),
                    None => {
                        // As in `${A:-$(command)}`.
                        if let Some(inner) = written.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
                            self.scan_document(inner);
                        }
                        found.push_unknown(written)
                    }
                },
            }
        }
    }

    fn value_of(&mut self, piece: &WordPiece) -> Option<String> {
        let name = match piece {
            WordPiece::TildeExpansion(TildeExpr::Home) => "HOME",
            WordPiece::ParameterExpansion(ParameterExpr::Parameter { parameter: Parameter::Named(name), .. }) => name,
            WordPiece::CommandSubstitution(command) | WordPiece::BackquotedCommandSubstitution(command) => {
                self.substitutions.push(command.clone());
                if command.trim() == "git rev-parse --show-toplevel" {
                    return as_word(&top_of_repository(self.directory)?);
                }
                (command.trim() == "pwd").then_some("PWD")?
            }
            _ => return None,
        };
        match name {
            "PWD" => as_word(self.directory),
            "HOME" => self.variables.get(name).cloned().or_else(|| as_word(&std::env::home_dir()?)),
            "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" => as_word(std::env::var_os(name)?.as_ref()),
            _ => self.variables.get(name).cloned(),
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

fn as_word(path: &Path) -> Option<String> {
    with_slashes(path).to_str().map(Into::into)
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
