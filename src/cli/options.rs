//! The options that the server and every command share, and how they become a checked configuration.

mod for_init;

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::{Unusable, output};
use crate::authz::{AuditLog, Authorizer, EXEC, HOOK, Tracing};
use crate::budget::Budget;
use crate::control::Control;
use crate::journal::{self, Journal, Limits, NotKept};
use crate::policy::{Action, FileKind, Flags, Ignored};
use crate::printable;
use crate::sandbox::{
    Access, Confinement, Links, Obstacle, Root, Roots, Watcher, expand_home, normalize, platform,
    real_path_keeping_last_link,
};
use crate::tools::{self, MIN_BUDGET, Toolbox, WIRE_LIMIT};

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Options {
    /// Serve this directory; repeatable
    #[arg(long = "dir", value_name = "DIR", help_heading = "Directories")]
    pub dirs: Vec<PathBuf>,
    /// Serve this directory too, never writable; repeatable
    #[arg(long = "read-only-dir", value_name = "DIR", help_heading = "Directories")]
    read_only_dirs: Vec<PathBuf>,
    /// Never pass through a link below a served directory
    #[arg(long, help_heading = "Directories")]
    no_follow_symlinks: bool,

    /// Permit creating files and directories
    #[arg(long, help_heading = "Permissions")]
    allow_create: bool,
    /// Permit changing files that exist
    #[arg(long, help_heading = "Permissions")]
    allow_edit: bool,
    /// Permit moving and renaming
    #[arg(long, help_heading = "Permissions")]
    allow_move: bool,
    /// Permit deleting
    #[arg(long, help_heading = "Permissions")]
    allow_delete: bool,
    /// All four of the above
    #[arg(long, help_heading = "Permissions")]
    full_access: bool,
    /// Permit no change, whatever other flags and policies say
    #[arg(long, visible_alias = "read-only", help_heading = "Permissions")]
    readonly: bool,
    /// Permit changing rule files and client configuration
    #[arg(long, help_heading = "Permissions")]
    allow_rule_edits: bool,

    /// Let ignored paths be read when a call names them
    #[arg(long, help_heading = "Rules")]
    read_ignored: bool,
    /// Leave .gitignore out of the rules
    #[arg(long, help_heading = "Rules")]
    no_gitignore: bool,
    /// A .cedar file, or a folder of them; repeatable
    #[arg(long = "policy", value_name = "PATH", help_heading = "Rules")]
    policies: Vec<PathBuf>,
    /// The Cedar principal [default: default]
    #[arg(long, value_name = "NAME", help_heading = "Rules")]
    pub agent: Option<String>,

    /// Offer only these tools, or the groups core, filesystem, hashline, xml
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Tools")]
    tools: Vec<String>,
    /// Switch these tools or groups off
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Tools")]
    disable_tools: Vec<String>,
    /// The most bytes in one reply, with no limit on lines [default: 38000 bytes and 1900 lines]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(MIN_BUDGET as i64..=WIRE_LIMIT as i64), help_heading = "Tools")]
    max_response_bytes: Option<u32>,

    /// Trace every decision to stderr
    #[arg(long, help_heading = "Tracing")]
    explain: bool,
    /// Append one JSON line for each call to this file
    #[arg(long, value_name = "FILE", help_heading = "Tracing")]
    audit_log: Option<PathBuf>,
    /// Keep no journal: nothing can be undone, or recovered after a crash
    #[arg(long, help_heading = "Tracing")]
    no_journal: bool,

    /// Set by `palisade undo`, which needs no permission flag.
    #[arg(skip)]
    pub is_undo_by_person: bool,
    /// This and the next are set by `palisade exec`.
    #[arg(skip)]
    pub is_exec: bool,
    #[arg(skip)]
    pub allows_git_history: bool,
}

impl Options {
    fn roots(&self) -> Result<Roots, Unusable> {
        let mut roots = Vec::new();
        if self.dirs.is_empty() {
            roots.extend(Some(Root::new(Path::new("."), Access::ByFlags)?).filter(|root| !root.is_everything()));
        }
        let writable = self.dirs.iter().map(|dir| Root::new(dir, Access::ByFlags));
        let mut missing = Vec::new();
        for root in writable.chain(self.read_only_dirs.iter().map(|dir| Root::new(dir, Access::ReadOnly))) {
            match root {
                Ok(root) => match roots.iter_mut().find(|known| known.path == root.path) {
                    Some(known) if root.access == Access::ReadOnly => known.access = Access::ReadOnly,
                    Some(_) => {}
                    None => roots.push(root),
                },
                Err(error) => missing.push(error.to_string()),
            }
        }
        if roots.is_empty() && !missing.is_empty() {
            return Err(Unusable(missing.join("\n")));
        }
        missing.iter().for_each(|problem| output::warning(problem));
        // Inside another directory, one that is made later must not be writable through that one.
        for later in self.read_only_dirs.iter().map(|dir| Root::missing(dir)) {
            let later = later?;
            if roots.iter().any(|root| root.contains(&later.path)) && roots.iter().all(|root| root.path != later.path) {
                roots.push(later);
            }
        }
        Ok(Roots::new(roots))
    }

    fn flags(&self) -> Result<Flags, Unusable> {
        let given = [self.allow_create, self.allow_edit, self.allow_move, self.allow_delete];
        let permitted = Action::WRITES.into_iter().zip(given).chain([(Action::ChangeRules, self.allow_rule_edits)]);
        let permitted = permitted.filter_map(|(action, is_given)| match is_given {
            true => Some((action, action.flag()?)),
            false => (self.full_access && action.is_write()).then_some((action, "--full-access")),
        });
        let names = |list: &[String]| list.iter().map(|name| name.trim().to_owned()).collect::<Vec<_>>();
        // The last name stays as given, so that a link is read anew on each call.
        let policy = |path: &PathBuf| {
            std::path::absolute(expand_home(path)).map(|it| real_path_keeping_last_link(&normalize(&it)))
        };
        Ok(Flags {
            agent: self.agent.clone().unwrap_or_else(|| "default".into()),
            permitted: permitted.collect(),
            readonly: self.readonly,
            links: if self.no_follow_symlinks { Links::Refuse } else { Links::Follow },
            ignored: if self.read_ignored { Ignored::ReadableByName } else { Ignored::Refused },
            no_gitignore: self.no_gitignore,
            tools: tools::TOOLS.iter().map(|tool| tool.name).chain([tools::SYSTEM_RESOURCE, EXEC, HOOK]).collect(),
            personal_rules: personal_rules(),
            switched_off: tools::switches(&names(&self.tools), &names(&self.disable_tools), |name| {
                std::env::var(name).ok()
            })?,
            policies: self.policies.iter().map(policy).collect::<Result<_, _>>()?,
            state_directory: journal::state_directory(),
            default_state_directory: journal::default_state_directory(),
            is_undo_by_person: self.is_undo_by_person,
            is_exec: self.is_exec,
            allows_git_history: self.allows_git_history,
        })
    }

    /// Opens the journal, and recovers from the crashes that it knows of in the served directories.
    pub fn with_journal(&self, authorizer: Authorizer) -> Authorizer {
        let journal = match &authorizer.flags().state_directory {
            _ if self.no_journal => Journal::off(NotKept::SwitchedOff),
            Some(directory) => Journal::open(directory, Limits::DEFAULT),
            None => Journal::off(NotKept::NoStateDirectory("there is no home directory".into())),
        };
        let authorizer = authorizer.with_journal(journal);
        // `palisade undo` and `palisade exec` choose the moment themselves.
        if !self.readonly && !self.is_undo_by_person && !self.is_exec {
            crate::fs::recover(&authorizer).iter().for_each(|note| output::warning(note));
        }
        authorizer
    }

    /// For the commands that judge paths without running a tool. Mistakes in the rules are theirs to report.
    pub fn inspecting_authorizer(&self) -> Result<Authorizer, Unusable> {
        Ok(Authorizer::new(self.some_roots()?, self.flags()?, None))
    }

    fn some_roots(&self) -> Result<Roots, Unusable> {
        let problem = "the working directory is `/` or the home directory. Name a project with --dir";
        Some(self.roots()?).filter(|roots| !roots.is_empty()).ok_or_else(|| Unusable(problem.into()))
    }

    #[cfg(target_os = "linux")]
    pub fn for_exec(&self) -> Result<Authorizer, Unusable> {
        self.recording_authorizer(self.some_roots()?, Watcher::new())
    }

    pub fn for_hook(&self) -> Result<Authorizer, Unusable> {
        self.recording_authorizer(self.some_roots()?, None)
    }

    /// With the trace, the audit log and the journal.
    fn recording_authorizer(&self, roots: Roots, watcher: Option<Watcher>) -> Result<Authorizer, Unusable> {
        let flags = self.flags()?;
        let open = |path: &PathBuf| {
            AuditLog::open(&expand_home(path))
                .map_err(|error| Unusable(format!("cannot open the audit log {}: {error}", printable::name(path))))
        };
        let audit = self.audit_log.as_ref().map(open).transpose()?;
        let tracing = if self.explain { Tracing::ToStderr } else { Tracing::Off };
        // Recovery comes first, since it may put a rule file back.
        require_valid_policies(self.with_journal(Authorizer::new(roots, flags, watcher).recording(tracing, audit)))
    }

    /// For running tools. From here on the kernel, where it can, holds the process to what the flags allow.
    pub fn toolbox(&self, watcher: Option<Watcher>) -> Result<Toolbox, Unusable> {
        let roots = self.roots()?;
        if roots.is_empty() {
            output::warning(&Obstacle::NothingServed.to_string());
        }
        let authorizer = self.recording_authorizer(roots, watcher)?;
        // A policy file may gain a permit while the server runs.
        let Flags { readonly, permitted, policies, state_directory, .. } = authorizer.flags();
        let may_write = !readonly && (permitted.len() + policies.len() > 0 || self.is_undo_by_person);
        let writable = authorizer.roots().iter().filter(|root| may_write && root.access == Access::ByFlags);
        let state_directory = state_directory.as_deref().filter(|_| authorizer.journal.why_off().is_none());
        let confinement = Confinement::start(writable.map(Root::dir).chain(state_directory).map(Into::into).collect())?;
        Ok(Toolbox::new(
            authorizer,
            self.max_response_bytes.map_or(Budget::DEFAULT, |bytes| Budget::of_bytes(bytes as usize)),
            confinement,
        ))
    }
}

fn personal_rules() -> Vec<(FileKind, PathBuf)> {
    let of_user = etcetera::choose_base_strategy().ok().map(|directories| (FileKind::User, directories.config_dir()));
    let directories = of_user.into_iter().chain([(FileKind::System, platform::system_configuration())]);
    let files = |(kind, directory): (FileKind, PathBuf)| {
        ["rules.yaml", "rules.yml"].map(|name| (kind, directory.join("palisade").join(name)))
    };
    directories.flat_map(files).collect()
}

/// A mistake in a hand-written policy stops start-up.
pub(super) fn require_valid_policies(authorizer: Authorizer) -> Result<Authorizer, Unusable> {
    let control = Control::default();
    let rules = authorizer.session("", &control).rules();
    let of_roots = authorizer.roots().ids().flat_map(|root| rules.root(root).layers.clone());
    let files: Vec<_> =
        rules.given_policies().into_iter().chain(of_roots.flat_map(|layer| layer.files.clone())).collect();
    let mut seen = std::collections::HashSet::new();
    let mistakes = files.iter().filter(|file| seen.insert(&file.path)).filter_map(|file| file.mistake.as_deref());
    let described: Vec<String> = mistakes.map(output::mistake).collect();
    drop(rules);
    if described.is_empty() { Ok(authorizer) } else { Err(Unusable(described.join("\n"))) }
}
