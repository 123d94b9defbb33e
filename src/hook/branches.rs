//! Follows the branches and loops of a shell command.
//!
//! After `test && cd a`, the shell may be in either of two directories. So each command is looked at once for every
//! state that can lead to it.

use brush_parser::ast::{
    AndOr, AndOrList, Command, CompoundCommand, CompoundList, CompoundListItem, ForClauseCommand, IfClauseCommand,
    Pipeline, RedirectList, SeparatorOperator, SimpleCommand,
};

use super::How;
use super::shell::{Shell, State};
use super::words::Word;

/// Past this many, a further state counts only if its directory is new, and past twice as many not at all.
const MOST_STATES: usize = 32;
/// Past this many in one command, the first value of a loop stands for them all.
const MOST_ROUNDS: usize = 2000;
/// Taken to succeed, so that what follows `mkdir a && cd a` runs in `a` alone. The empty name is that of an assignment.
const SUCCEED: [&str; 8] = ["", ":", "echo", "export", "mkdir", "rm", "touch", "true"];

/// The states that a command can leave, by its exit status. After `exit` there are none.
#[derive(Default)]
pub(super) struct Outcomes {
    succeeded: Vec<State>,
    failed: Vec<State>,
}

fn add_distinct(states: &mut Vec<State>, more: Vec<State>) {
    for state in more {
        let has_new_directory = states.iter().all(|it| it.directory != state.directory);
        if states.len() < MOST_STATES * (1 + usize::from(has_new_directory)) && !states.contains(&state) {
            states.push(state);
        }
    }
}

impl Outcomes {
    fn either(states: &[State]) -> Self {
        Self { succeeded: states.into(), failed: states.into() }
    }

    fn join(mut self, other: Self) -> Self {
        add_distinct(&mut self.succeeded, other.succeeded);
        add_distinct(&mut self.failed, other.failed);
        self
    }

    pub fn into_states(mut self) -> Vec<State> {
        add_distinct(&mut self.succeeded, self.failed);
        self.succeeded
    }
}

impl Shell {
    pub(super) fn list(&mut self, list: &CompoundList, from: &[State]) -> Outcomes {
        list.0.iter().fold(Outcomes::either(from), |earlier, CompoundListItem(chain, separator)| {
            let from = earlier.into_states();
            let outcomes = self.chain(chain, &from);
            if matches!(separator, SeparatorOperator::Async) { Outcomes::either(&from) } else { outcomes }
        })
    }

    fn chain(&mut self, chain: &AndOrList, from: &[State]) -> Outcomes {
        let first = self.pipeline(&chain.first, from);
        chain.additional.iter().fold(first, |Outcomes { succeeded, failed }, next| match next {
            AndOr::And(next) => self.pipeline(next, &succeeded).join(Outcomes { failed, succeeded: Vec::new() }),
            AndOr::Or(next) => Outcomes { succeeded, failed: Vec::new() }.join(self.pipeline(next, &failed)),
        })
    }

    fn pipeline(&mut self, pipeline: &Pipeline, from: &[State]) -> Outcomes {
        if from.is_empty() {
            // It should never run, but is checked all the same.
            let latest = self.state.clone();
            self.pipeline(pipeline, &[latest]);
            return Outcomes::default();
        }
        let Some((last, earlier)) = pipeline.seq.split_last() else { return Outcomes::either(from) };
        earlier.iter().for_each(|command| self.with_output_used(|shell| _ = shell.command(command, from)));
        let Outcomes { succeeded, failed } = self.command(last, from);
        if pipeline.bang { Outcomes { succeeded: failed, failed: succeeded } } else { Outcomes { succeeded, failed } }
    }

    /// Calls `work` with `self.state` set to each of the states in turn.
    fn in_each(&mut self, states: &[State], mut work: impl FnMut(&mut Self) -> Outcomes) -> Outcomes {
        states.iter().fold(Outcomes::default(), |earlier, state| {
            self.state = state.clone();
            earlier.join(work(self))
        })
    }

    /// For text of which only the commands in it count.
    fn scan(&mut self, text: &str, from: &[State]) -> Outcomes {
        self.in_each(from, |shell| {
            shell.scan_document(text);
            Outcomes::either(std::slice::from_ref(&shell.state))
        })
    }

    fn command(&mut self, command: &Command, from: &[State]) -> Outcomes {
        if let Command::Compound(_, Some(RedirectList(all))) = command {
            self.in_each(from, |shell| {
                all.iter().for_each(|redirect| shell.redirect(redirect, &mut String::new()));
                Outcomes::default()
            });
        }
        match command {
            Command::Simple(simple) => self.in_each(from, |shell| shell.outcomes_of(simple)),
            Command::Compound(compound, _) => self.compound(compound, from),
            Command::Function(function) => {
                self.compound(&function.body.0, from);
                Outcomes::either(from)
            }
        }
    }

    fn outcomes_of(&mut self, command: &SimpleCommand) -> Outcomes {
        let before = self.state.clone();
        self.simple(command);
        let after = std::mem::replace(&mut self.state, before);
        match command.word_or_name.as_ref().map_or("", |name| &name.value) {
            "exit" | "return" => Outcomes::default(),
            name if SUCCEED.contains(&name) => Outcomes { succeeded: vec![after], failed: Vec::new() },
            _ if after.directory == self.state.directory => Outcomes::either(&[after]),
            _ => {
                // A `cd` to a missing directory may fail, or a program such as `git clone` may have made that.
                let mut made = self.uses.iter().rev().filter(|it| it.how == How::MakeDirectory);
                let is_there = after.directory.is_dir() || made.any(|it| it.path.starts_with(&after.directory));
                let failed = (!is_there && !after.exits_on_failure).then(|| self.state.clone());
                Outcomes { succeeded: vec![after], failed: Vec::from_iter(failed) }
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, from: &[State]) -> Outcomes {
        match compound {
            CompoundCommand::Arithmetic(it) => self.scan(&it.expr.value, from),
            CompoundCommand::ExtendedTest(it) => self.scan(&it.expr.to_string(), from),
            CompoundCommand::ArithmeticForClause(it) => self.list(&it.body.list, from).join(Outcomes::either(from)),
            CompoundCommand::BraceGroup(it) => self.list(&it.list, from),
            CompoundCommand::Subshell(it) => {
                self.list(&it.list, from);
                Outcomes::either(from)
            }
            CompoundCommand::ForClause(it) => self.in_each(from, |shell| shell.for_loop(it)),
            CompoundCommand::CaseClause(it) => {
                let unmatched = self.scan(&it.value.value, from);
                let bodies = it.cases.iter().flat_map(|case| &case.cmd);
                bodies.fold(unmatched, |others, body| others.join(self.list(body, from)))
            }
            CompoundCommand::IfClause(it) => self.if_clause(it, from),
            CompoundCommand::WhileClause(it) | CompoundCommand::UntilClause(it) => {
                let tested = self.list(&it.0, from).into_states();
                self.list(&it.1.list, &tested).join(Outcomes::either(&tested))
            }
            CompoundCommand::Coprocess(it) => {
                self.command(&it.body, from);
                Outcomes::either(from)
            }
        }
    }

    fn if_clause(&mut self, clause: &IfClauseCommand, from: &[State]) -> Outcomes {
        let later = clause.elses.iter().flatten().map(|it| (it.condition.as_ref(), &it.body));
        let (mut outcomes, mut untaken) = (Outcomes::default(), from.to_vec());
        for (condition, body) in std::iter::once((Some(&clause.condition), &clause.then)).chain(later) {
            let tested = match condition {
                Some(condition) => self.list(condition, &untaken),
                None => Outcomes { succeeded: untaken, failed: Vec::new() },
            };
            outcomes = outcomes.join(self.list(body, &tested.succeeded));
            untaken = tested.failed;
        }
        outcomes.join(Outcomes::either(&untaken))
    }

    /// Every round starts from the state before the loop. Of the rounds that end in one directory, the last counts.
    fn for_loop(&mut self, clause: &ForClauseCommand) -> Outcomes {
        let mut values: Vec<Word> = clause.values.iter().flatten().flat_map(|word| self.expand(&word.value)).collect();
        // A word that is written out may be mere text, so what the body does with it decides.
        let is_written_out = |value: &Word| clause.values.iter().flatten().any(|word| word.value == value.text);
        let has_round_for_each = values.len() <= MOST_ROUNDS - self.rounds;
        values
            .iter()
            .filter(|it| !(has_round_for_each && is_written_out(it)))
            .for_each(|it| self.add_possible_read(it, false));
        if values.is_empty() {
            values.push(Word::unknown("$1"));
        }
        values.truncate(1 + MOST_ROUNDS - self.rounds);
        self.rounds += values.len() - 1;
        let (before, mut ends) = (self.state.clone(), Vec::new());
        for value in values {
            let mut state = before.clone();
            state.variables_mut().insert(clause.variable_name.clone(), vec![value]);
            let latest = self.list(&clause.body.list, &[state]).into_states();
            ends.retain(|end: &State| latest.iter().all(|it| it.directory != end.directory));
            add_distinct(&mut ends, latest);
        }
        Outcomes::either(&ends)
    }
}
