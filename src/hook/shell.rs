//! Goes through a shell command, and finds the paths in its words and redirections. Every branch counts as taken.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use brush_parser::ast::{
    AndOr, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, RedirectList, SimpleCommand,
};
use brush_parser::{Parser, ParserOptions};
use foldhash::HashMap;
use regex::Regex;

use super::words::{Expander, Word};
use super::{EventError, How, Use};

/// Of brackets, and of commands that run commands. The parser recurses, and tries several readings at each level.
const MOST_NESTED: usize = 32;
/// Past this many in one command, the first value of a loop stands for them all.
const MOST_ROUNDS: usize = 2000;

/// What the shell would have done so far.
#[derive(Default)]
pub(super) struct Shell {
    pub uses: Vec<Use>,
    pub state: State,
    /// Another command gets what the present one prints, and may take it for paths.
    pub is_output_used: bool,
    depth: usize,
    /// Of loops, beyond the first of each.
    rounds: usize,
    is_too_deep: bool,
}

/// What a subshell does not pass back.
#[derive(Clone, Default)]
pub(super) struct State {
    pub directory: PathBuf,
    /// A `cd` has led to an unknown place. `directory` is then only a guess, good enough for what is read.
    pub is_lost: bool,
    /// Where `cd -` and `popd` lead.
    pub previous_directory: Option<PathBuf>,
    variables: HashMap<String, String>,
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

impl Shell {
    fn uses_of(directory: &Path, run: impl FnOnce(&mut Self)) -> Result<Vec<Use>, EventError> {
        let mut shell = Self { state: State { directory: directory.into(), ..State::default() }, ..Self::default() };
        run(&mut shell);
        if shell.is_too_deep { Err(EventError::TooDeep) } else { Ok(shell.uses) }
    }

    pub fn run(&mut self, command: &str) {
        if self.depth == MOST_NESTED {
            self.is_too_deep = true;
            return;
        }
        let parse = || Parser::new(command.as_bytes(), &ParserOptions::default()).parse_program().ok();
        self.depth += 1;
        match (nesting(command) <= MOST_NESTED).then(parse).flatten() {
            Some(program) => program.complete_commands.iter().for_each(|list| self.list(list)),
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

    fn with_output_used(&mut self, run: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_output_used, true);
        self.in_subshell(run);
        self.is_output_used = outer;
    }

    fn list(&mut self, list: &CompoundList) {
        for chain in list.0.iter().map(|item| &item.0) {
            let later = chain.additional.iter().map(|(AndOr::And(pipeline) | AndOr::Or(pipeline))| pipeline);
            for (last, earlier) in std::iter::once(&chain.first).chain(later).filter_map(|it| it.seq.split_last()) {
                earlier.iter().for_each(|command| self.with_output_used(|shell| shell.command(command)));
                self.command(last);
            }
        }
    }

    fn command(&mut self, command: &Command) {
        let (compound, redirects) = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(compound, redirects) => (Some(compound), redirects),
            Command::Function(function) => return self.in_subshell(|shell| shell.compound(&function.body.0)),
            Command::ExtendedTest(test, redirects) => {
                self.with_expander(|expander| expander.scan_document(&test.expr.to_string()));
                (None, redirects)
            }
        };
        redirects.iter().flat_map(|RedirectList(all)| all).for_each(|it| self.redirect(it, &mut String::new()));
        compound.inspect(|compound| self.compound(compound));
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::Arithmetic(it) => self.with_expander(|expander| expander.scan_document(&it.expr.value)),
            CompoundCommand::ArithmeticForClause(it) => self.list(&it.body.list),
            CompoundCommand::BraceGroup(it) => self.list(&it.list),
            CompoundCommand::Subshell(it) => self.in_subshell(|shell| shell.list(&it.list)),
            CompoundCommand::ForClause(it) => {
                let values: Vec<Word> = it.values.iter().flatten().flat_map(|word| self.expand(&word.value)).collect();
                values.iter().for_each(|value| self.add_possible_read(value, false));
                let further = values.len().saturating_sub(1).min(MOST_ROUNDS - self.rounds);
                self.rounds += further;
                for value in values.iter().skip(1).take(further) {
                    self.in_subshell(|shell| {
                        shell.assign(&it.variable_name, Some(value));
                        shell.list(&it.body.list);
                    });
                }
                self.assign(&it.variable_name, values.first());
                self.list(&it.body.list);
            }
            CompoundCommand::CaseClause(it) => {
                self.expand(&it.value.value);
                it.cases.iter().flat_map(|case| &case.cmd).for_each(|list| self.list(list));
            }
            CompoundCommand::IfClause(it) => {
                let others = it.elses.iter().flatten().flat_map(|it| it.condition.iter().chain([&it.body]));
                [&it.condition, &it.then].into_iter().chain(others).for_each(|list| self.list(list));
            }
            CompoundCommand::WhileClause(it) | CompoundCommand::UntilClause(it) => {
                [&it.0, &it.1.list].into_iter().for_each(|list| self.list(list))
            }
            CompoundCommand::Coprocess(it) => self.command(&it.body),
        }
    }

    fn simple(&mut self, command: &SimpleCommand) {
        let name = command.word_or_name.clone().map(Item::Word);
        let items = command.prefix.iter().flat_map(|it| &it.0).chain(&name);
        let (mut words, mut input) = (Vec::new(), String::new());
        for item in items.chain(command.suffix.iter().flat_map(|it| &it.0)) {
            match item {
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut input),
                Item::Word(word) => words.extend(self.expand(&word.value)),
                Item::AssignmentWord(_, word) if words.first().is_some_and(|it| it.text != "export") => {
                    words.extend(self.expand(&word.value))
                }
                Item::AssignmentWord(assignment, _) => {
                    let sources = match &assignment.value {
                        AssignmentValue::Scalar(word) => vec![word],
                        AssignmentValue::Array(members) => members.iter().map(|(_, word)| word).collect(),
                    };
                    let values: Vec<Word> = sources.into_iter().flat_map(|word| self.expand(&word.value)).collect();
                    values.iter().for_each(|value| self.add_possible_read(value, false));
                    if let AssignmentName::VariableName(name) = &assignment.name {
                        self.assign(name, values.first().filter(|_| !assignment.append));
                    }
                }
                Item::ProcessSubstitution(_, inner) => {
                    self.with_output_used(|shell| shell.list(&inner.list));
                    words.push(Word { text: "/dev/fd".into(), is_unknown: true });
                }
            }
        }
        self.program(&words, &input);
    }

    fn assign(&mut self, name: &str, value: Option<&Word>) {
        _ = match value.filter(|value| !value.is_unknown) {
            Some(value) => self.state.variables.insert(name.into(), value.text.clone()),
            None => self.state.variables.remove(name),
        };
    }

    /// A here-document is added to `input`.
    fn redirect(&mut self, redirect: &IoRedirect, input: &mut String) {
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
                return self.with_output_used(|shell| shell.list(&inner.list));
            }
            IoRedirect::HereString(_, word) => {
                return input.extend(self.expand(&word.value).into_iter().map(|it| it.text));
            }
            IoRedirect::HereDocument(_, document) => {
                *input += &document.doc.value;
                if document.requires_expansion {
                    self.with_expander(|expander| expander.scan_document(&document.doc.value));
                }
                return;
            }
        };
        self.expand(&word.value).iter().for_each(|word| self.add(word, how.clone()));
    }

    fn expand(&mut self, source: &str) -> Vec<Word> {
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
