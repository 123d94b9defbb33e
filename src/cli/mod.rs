//! The command line. It exits 0 for yes, 1 for no, and 2 for a wrong command line or configuration.

mod call;
mod exec;
mod explain;
mod git;
mod history;
mod hook;
mod init;
mod options;
mod output;
mod policy_check;
mod policy_diff;
mod policy_map;
mod policy_show;
mod policy_test;
mod serve;
mod since;
mod undo;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};

use self::options::Options;
use crate::sandbox::platform;

const EXAMPLES: &str = "\
Examples:
  palisade init                                      Add rules that suit the project
  palisade --allow-create --allow-edit ~/code/app    Serve a project to an MCP client
  palisade exec --full-access -- claude              Hold a whole agent to the rules
  palisade call directory_tree '{\"path\": \".\"}'       See what the agent sees
  palisade explain --allow-edit edit Cargo.lock      Ask why, and get the rule
  palisade policy map --full-access                  Draw each path's access

ENABLE_<TOOL>=false and ENABLE_<GROUP>_TOOLS=false switch tools off from the environment.
Exit status: 0 for yes, 1 for no, 2 for a wrong command line or configuration.";

/// An MCP server that gives coding agents files, under rules that a team can read, review and test.
///
/// Without a command it serves MCP on stdio. It is read-only until a flag says otherwise.
#[derive(Parser)]
#[command(name = "palisade", version, after_help = EXAMPLES, disable_help_subcommand = true)]
#[command(override_usage = "palisade [OPTIONS] [DIR]...\n       palisade <COMMAND> [OPTIONS]")]
struct Cli {
    /// Directories or single files to serve [default: the working directory]
    #[arg(value_name = "DIR")]
    served: Vec<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run one tool call and print the reply
    Call(call::Arguments),
    /// Run a command, or a whole agent, under the rules (Linux)
    Exec(exec::Arguments),
    /// Answer a client's hook, so that its own tools keep to the rules
    Hook(Options),
    /// Say whether an action on a path is allowed, and by which rule
    Explain(explain::Arguments),
    /// List the changes and denials in the served directories, or show one change
    History(history::Arguments),
    /// Take a change back
    Undo(undo::Arguments),
    /// Audit the rules
    #[command(subcommand)]
    Policy(Policy),
    /// Add rules that suit the project, and set up a client
    Init(init::Arguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Policy {
    /// Print the whole compiled policy set as Cedar
    Show(policy_show::Arguments),
    /// Report mistakes, and warn of patterns that match nothing
    Check(Options),
    /// Run the cases in .palisade/tests.yaml
    Test(policy_test::Arguments),
    /// Draw the tree with each path's access and the rule behind it
    Map(policy_map::Arguments),
    /// Show what access has changed since a git revision
    Diff(policy_diff::Arguments),
}

/// A wrong command line or configuration.
#[derive(Debug)]
struct Unusable(String);

impl<E: std::error::Error> From<E> for Unusable {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

/// The answer of a command: yes or no.
type Answer = Result<bool, Unusable>;

pub fn run() -> ExitCode {
    let Cli { served, command, mut options } = Cli::try_parse().unwrap_or_else(|error| with_replacement(error).exit());
    // The command of `exec` must inherit the limits as they are.
    if !matches!(command, Some(Command::Exec(_))) {
        platform::prepare_for_limits();
    }
    let answer = match command {
        None => {
            options.dirs.splice(..0, served);
            serve::run(&options)
        }
        Some(_) if options != Options::default() || !served.is_empty() => {
            Err(Unusable("options go after the command, and directories in --dir".into()))
        }
        // It forks, so the process must have no other thread.
        Some(Command::Exec(arguments)) => return exec::run(&arguments),
        Some(Command::Hook(options)) => hook::run(options),
        Some(command) => std::thread::Builder::new()
            .stack_size(crate::threads::STACK_BYTES)
            .spawn(move || run_command(command))
            .map_err(Unusable::from)
            .and_then(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
    };
    answer.map(|yes| ExitCode::from(u8::from(!yes))).unwrap_or_else(|Unusable(problem)| {
        output::error(&problem);
        ExitCode::from(2)
    })
}

/// Names what takes the place of another file server's flag.
fn with_replacement(mut error: clap::Error) -> clap::Error {
    let tip = match error.get(ContextKind::InvalidArg).map(ToString::to_string).as_deref() {
        Some("--allow-rename") => "use --allow-move, which covers renaming",
        Some("--cwd") => "use `--dir .`. Relative paths start at the first directory, by default the working directory",
        _ => return error,
    };
    error.remove(ContextKind::SuggestedArg);
    error.remove(ContextKind::Usage);
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}

fn run_command(command: Command) -> Answer {
    match command {
        Command::Exec(_) | Command::Hook(_) => Err(Unusable("this command must start on the main thread".into())),
        Command::Call(arguments) => call::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Policy(Policy::Show(arguments)) => policy_show::run(&arguments),
        Command::Policy(Policy::Check(options)) => policy_check::run(&options),
        Command::Policy(Policy::Test(arguments)) => policy_test::run(&arguments),
        Command::Policy(Policy::Map(arguments)) => policy_map::run(&arguments),
        Command::Policy(Policy::Diff(arguments)) => policy_diff::run(&arguments),
        Command::History(arguments) => history::run(&arguments),
        Command::Undo(arguments) => undo::run(&arguments),
        Command::Init(arguments) => init::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "palisade", &mut script);
            output::raw(&script).map(|()| true)
        }
    }
}
