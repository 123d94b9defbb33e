//! The questions that the hook has about a client's own tools. They permit nothing, since the client does the work.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Denial, Operation, Plan, Refusal, Session};
use crate::policy::{Action, DEPTH_LIMIT, Entry, Facts, Filter, Rules, name_glob};
use crate::sandbox::{Kind, LastLink, with_slashes};

/// A search by a client's own tool, which goes by git's ignore files and knows no other rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// `Read` if it shows content, and `List` if only names.
    pub action: Action,
    /// If there are any, it reaches only the files that match one, but then ignored ones too.
    pub globs: Vec<String>,
    pub sees_ignored: bool,
}

struct SearchPass<'s> {
    session: &'s Session<'s>,
    rules: &'s Rules<'s>,
    action: Action,
    filters: Option<Vec<Filter>>,
    has_globs: bool,
    sees_ignored: bool,
}

impl Session<'_> {
    pub fn judge_other_tool(&self, path: PathBuf, operation: Operation<'_>) -> Result<(), Refusal> {
        self.judge(&Plan { skips_existence_checks: true, ..Plan::to_judge([(self.target_at(path), operation)]) })
            .map(drop)
    }

    /// Refuses a search of a directory that would reach a file which may not be read.
    pub fn judge_search(&self, start: &Path, search: &Search) -> Result<(), Refusal> {
        let (rules, target) = (self.rules(), self.target_at(start.into()));
        let top = self.locate(&rules, &target, LastLink::Follow, Kind::Directory).end;
        // Clients differ in what a glob is relative to, so it may start anywhere. One that is unclear matches all.
        let filter = |glob: &String| {
            name_glob(&format!("**/{}", glob.trim_start_matches("./").trim_start_matches('/')))
                .ok()
                .filter(|_| !glob.starts_with('!'))
        };
        let has_globs = !search.globs.is_empty();
        let filters = search.globs.iter().map(filter).collect::<Option<_>>().filter(|_| has_globs);
        let sees_ignored = search.sees_ignored || is_ignored_by_git(&top);
        let pass = SearchPass { session: self, rules: &rules, action: search.action, filters, has_globs, sees_ignored };
        // One that starts above a served directory reaches that too.
        let inner =
            self.authorizer.roots().iter().filter(|root| top.by_root.is_empty() && root.path.starts_with(top.path()));
        let tops =
            inner.filter_map(|root| rules.entry_at(&root.path)).chain((!top.by_root.is_empty()).then(|| top.clone()));
        let tops: Vec<Entry> = tops.collect();
        let Some(file) = crate::threads::in_parallel(|| tops.into_iter().find_map(|top| pass.first_denied(top, 0)))
        else {
            return Ok(());
        };
        let ruling = self.ruling_without_approval(&file, search.action);
        self.record(&target.shown, &ruling, &file);
        let tool = if search.action == Action::Read { "regex_search_content" } else { "search_files" };
        let attempt = format!(
            "search {} with this tool (use Palisade's {tool}), since it would reach a hidden file",
            target.shown
        );
        Err(Denial::new(attempt, ruling, false).into())
    }
}

/// Outside a repository, search tools pass over no `.gitignore`.
fn is_ignored_by_git(entry: &Entry) -> bool {
    entry.by_root.iter().any(|(root, found)| {
        entry.parent.scope(*root).repository().is_some() && found.matches.iter().any(|it| it.file_kind().is_from_git())
    })
}

impl SearchPass<'_> {
    fn first_denied(&self, entry: Entry, depth: usize) -> Option<Entry> {
        let is_passed_over = depth > 0 && !self.sees_ignored && is_ignored_by_git(&entry);
        match entry.kind {
            _ if entry.has(Facts::GIT) || depth > DEPTH_LIMIT => None,
            Kind::Directory if !is_passed_over && self.session.control.check().is_ok() => {
                let (inside, entries) = self.rules.open(&entry).ok()?;
                entries
                    .into_par_iter()
                    .find_map_first(|it| self.first_denied(inside.entry(it.name, it.kind), depth + 1))
            }
            Kind::File if !is_passed_over || self.has_globs => {
                Some(entry).filter(|file| !self.session.allows(file, self.action) && self.is_selected(file))
            }
            _ => None,
        }
    }

    fn is_selected(&self, file: &Entry) -> bool {
        let directory = with_slashes(&file.parent.folder.path()).to_string_lossy().into_owned();
        let covers = |filter: &Filter| filter.covers(directory.as_bytes(), file.name.as_encoded_bytes(), Kind::File);
        self.filters.as_ref().is_none_or(|filters| filters.iter().any(covers))
    }
}
