//! Parses a shell command, and finds the paths in the words and redirections of each simple command in it.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use brush_parser::ast::{
    Assignment, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item, CompoundList, IoFileRedirectKind,
    IoFileRedirectTarget, IoRedirect, SimpleCommand,
};
use brush_parser::{Parser, ParserOptions};
use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::words::{Expander, Word};
use super::{EventError, How, Use};

/// Of brackets, and of commands that run commands. The parser recurses, and tries several readings at each level.
const MOST_NESTED: usize = 32;
/// Further ones stay unknown. Each assignment copies them all.
const MOST_VARIABLES: usize = 256;
/// Their arguments are assignments.
const DECLARATIONS: [&str; 5] = ["declare", "export", "local", "readonly", "typeset"];

/// What the shell would have done so far.
#[derive(Default)]
pub(super) struct Shell {
    pub uses: Vec<Use>,
    pub state: State,
    /// Another command gets what the present one prints, and may take it for paths.
    pub is_output_used: bool,
    depth: usize,
    /// How many rounds of `for` loops have been looked at, without the first of each loop.
    pub rounds: usize,
    is_too_deep: bool,
}

/// What a subshell does not pass back.
#[derive(Clone, Default, PartialEq)]
pub(super) struct State {
    pub directory: PathBuf,
    /// A `cd` has led to an unknown place. `directory` is then only a guess, good enough for what is read.
    pub is_lost: bool,
    /// Where `cd -` leads, with its `is_lost`.
    pub previous_directory: Option<(PathBuf, bool)>,
    /// The same for `popd`, the next one last.
    pub pushed_directories: Vec<(PathBuf, bool)>,
    /// After `set -e`.
    pub exits_on_failure: bool,
    /// Only an array has several words. States are copied far more often than these change.
    variables: Rc<HashMap<String, Vec<Word>>>,
}

impl State {
    pub fn variables_mut(&mut self) -> &mut HashMap<String, Vec<Word>> {
        Rc::make_mut(&mut self.variables)
    }
}

pub(super) fn uses(command: &str, directory: &Path) -> Result<Vec<Use>, EventError> {
    Shell::uses_of(directory, |shell| shell.run(command))
}

pub(super) fn uses_of_powershell(command: &str, directory: &Path) -> Result<Vec<Use>, EventError> {
    Shell::uses_of(directory, |shell| shell.run_roughly(&command.replace('\\', "/")))
}

/// How deep the brackets go. Quotes are disregarded.
fn nesting(command: &str) -> usize {
    let depths = command.bytes().scan(0_usize, |depth, byte| {
        *depth = depth.saturating_add_signed(isize::from(byte == b'(') - isize::from(byte == b')'));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// Empties each `$(cat <<'END' … END)`, the usual form of a commit message. It is only text, and the parser would stop at
/// a lone bracket or quote in it.
fn without_literal_texts(command: &str) -> String {
    static START: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"\$\(cat <<\s*['"](\w+)['"]\n"#).ok());
    let (mut kept, mut rest) = (String::new(), command);
    while let Some(start) = START.as_ref().and_then(|it| it.captures(rest))
        && let (before, text) = rest.split_at(start.get_match().end() - 1)
        && let Some(end) = text.find(&format!("\n{}\n", &start[1]))
    {
        kept += before;
        rest = &text[end..];
    }
    kept + rest
}

impl Shell {
    fn uses_of(directory: &Path, run: impl FnOnce(&mut Self)) -> Result<Vec<Use>, EventError> {
        let mut shell = Self { state: State { directory: directory.into(), ..State::default() }, ..Self::default() };
        run(&mut shell);
        let mut seen = HashSet::default();
        shell.uses.retain(|it| seen.insert(it.clone()));
        if shell.is_too_deep { Err(EventError::TooDeep) } else { Ok(shell.uses) }
    }

    pub fn run(&mut self, command: &str) {
        if self.depth == MOST_NESTED {
            self.is_too_deep = true;
            return;
        }
        let command = &without_literal_texts(command);
        let parse = || Parser::new(command.as_bytes(), &ParserOptions::default()).parse_program().ok();
        self.depth += 1;
        match (nesting(command) <= MOST_NESTED).then(parse).flatten() {
            Some(program) => {
                let (lists, start) = (program.complete_commands.iter(), vec![self.state.clone()]);
                let ends = lists.fold(start, |from, list| self.list(list, &from).into_states());
                // What `eval` passes back.
                ends.into_iter().take(1).for_each(|end| self.state = end);
            }
            None => self.run_roughly(command),
        }
        self.depth -= 1;
    }

    /// For PowerShell, and for what Bash's grammar does not take, as zsh may. It knows only words, quotes, separators
    /// and `>`.
    fn run_roughly(&mut self, command: &str) {
        static TOKEN: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'|[;|&\n(){}`]|>+|[^\s;|&(){}`<>"',]+"#).ok());
        let (mut words, mut is_redirected) = (Vec::new(), false);
        for token in TOKEN.iter().flat_map(|it| it.find_iter(command)).map(|found| found.as_str()).chain([";"]) {
            let word = Word { text: token.trim_matches(['"', '\'']).into(), is_unknown: token.starts_with('$') };
            match token.as_bytes() {
                [b';' | b'|' | b'&' | b'\n' | b'(' | b')' | b'{' | b'}' | b'`'] => {
                    words.first().inspect(|program| self.add_possible_read(program, false));
                    self.program(&std::mem::take(&mut words), "")
                }
                [b'>', ..] => {}
                _ if is_redirected => self.add(&word, How::Write(None)),
                _ => words.push(word),
            }
            is_redirected = token.starts_with('>');
        }
    }

    pub fn in_subshell(&mut self, run: impl FnOnce(&mut Self)) {
        let outer = self.state.clone();
        run(self);
        self.state = outer;
    }

    pub fn with_output_used(&mut self, run: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_output_used, true);
        self.in_subshell(run);
        self.is_output_used = outer;
    }

    /// For `<(list)` and `>(list)`.
    fn substitute(&mut self, list: &CompoundList) {
        let from = self.state.clone();
        self.with_output_used(|shell| _ = shell.list(list, &[from]));
    }

    pub fn simple(&mut self, command: &SimpleCommand) {
        let name = command.word_or_name.clone().map(Item::Word);
        let items = command.prefix.iter().flat_map(|it| &it.0).chain(&name);
        let (mut words, mut input) = (Vec::new(), String::new());
        for item in items.chain(command.suffix.iter().flat_map(|it| &it.0)) {
            match item {
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut input),
                Item::Word(word) => words.extend(self.expand(&word.value)),
                Item::AssignmentWord(_, word) if words.first().is_some_and(|it| !DECLARATIONS.contains(&&*it.text)) => {
                    words.extend(self.expand(&word.value))
                }
                Item::AssignmentWord(assignment, _) => self.assign(assignment),
                Item::ProcessSubstitution(_, inner) => {
                    self.substitute(&inner.list);
                    words.push(Word::unknown("/dev/fd"));
                }
            }
        }
        self.program(&words, &input);
    }

    fn assign(&mut self, assignment: &Assignment) {
        let values: Vec<Word> = match &assignment.value {
            AssignmentValue::Scalar(word) => vec![self.with_expander(|expander| expander.expand_as_one(&word.value))],
            AssignmentValue::Array(members) => members.iter().flat_map(|(_, word)| self.expand(&word.value)).collect(),
        };
        values.iter().for_each(|value| self.add_possible_read(value, false));
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) = &assignment.name;
        if self.state.variables.len() >= MOST_VARIABLES && !self.state.variables.contains_key(name) {
            return;
        }
        let is_element = matches!(assignment.name, AssignmentName::ArrayElementName(..));
        let known = self.state.variables_mut().entry(name.clone()).or_insert_with(|| vec![Word::unknown("$1")]);
        match (&assignment.value, known.first_mut()) {
            (AssignmentValue::Scalar(_), Some(first)) if assignment.append && !is_element => {
                first.text.extend(values.into_iter().map(|value| value.text))
            }
            _ if assignment.append || is_element => known.extend(values),
            _ => *known = values,
        }
    }

    /// A here-document is added to `input`.
    pub fn redirect(&mut self, redirect: &IoRedirect, input: &mut String) {
        let (word, how) = match redirect {
            IoRedirect::File(_, kind, IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word)) => {
                match kind {
                    _ if word.value.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit())
                        && matches!(kind, IoFileRedirectKind::DuplicateInput | IoFileRedirectKind::DuplicateOutput) =>
                    {
                        return;
                    }
                    IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput => (word, How::Read),
                    _ => (word, How::Write(None)),
                }
            }
            IoRedirect::OutputAndError(word, _) => (word, How::Write(None)),
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return,
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, inner)) => {
                return self.substitute(&inner.list);
            }
            IoRedirect::HereString(_, word) => {
                return *input += &self.with_expander(|expander| expander.expand_as_one(&word.value)).text;
            }
            IoRedirect::HereDocument(_, document) => {
                *input += &document.doc.value;
                if document.requires_expansion {
                    self.scan_document(&document.doc.value);
                }
                return;
            }
        };
        self.expand(&word.value).iter().for_each(|word| self.add(word, how.clone()));
    }

    /// Of a here-document and its like, only the commands in it count.
    pub fn scan_document(&mut self, source: &str) {
        self.with_expander(|expander| expander.scan_document(source))
    }

    pub fn expand(&mut self, source: &str) -> Vec<Word> {
        self.with_expander(|expander| expander.expand(source))
    }

    fn with_expander<T>(&mut self, work: impl FnOnce(&mut Expander<'_>) -> T) -> T {
        let State { directory, variables, .. } = &self.state;
        let mut expander = Expander { directory, variables, substitutions: Vec::new() };
        let result = work(&mut expander);
        expander.substitutions.into_iter().for_each(|command| self.with_output_used(|shell| shell.run(&command)));
        result
    }
}
