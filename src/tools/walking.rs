//! How the tools that go through a tree set up their walk from their arguments.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Failure};
use crate::authz::{Permitted, may};
use crate::fs::{self, Omissions, Visit, Walk, Walked};
use crate::index::{Need, Required, Subject};
use crate::policy::{Action, Filter, escape_glob};
use crate::printable::excerpt;
use crate::sandbox::{Kind, normalize, with_slashes};
use crate::search::{BinaryFiles, ScanSummary, Scanner};

const GLOB_CHARACTERS: [char; 6] = ['*', '?', '[', '{', '!', '\\'];

/// A file whose content a search may read.
pub(super) struct FileVisit<'a> {
    pub file: &'a Permitted<may::Read>,
    pub opened: File,
    /// The call's `path` is this file.
    pub is_named: bool,
}

/// The arguments that bound a walk.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct WalkOptions {
    /// Globs to leave out, as in .gitignore
    #[serde(default)]
    pub exclude_patterns: Vec<String>,
    /// Levels to go down; 1 is the directory's own entries
    pub max_depth: Option<usize>,
}

/// The arguments that choose the files whose content a walk reads.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FileFilter {
    /// Only files that match this glob, such as `*.{ts,tsx}`
    file_pattern: Option<String>,
    /// Globs to leave out, as in .gitignore
    #[serde(default)]
    exclude_patterns: Vec<String>,
    /// Skip files of more bytes than this
    #[schemars(extend("x-unlisted" = true))]
    max_file_size: Option<usize>,
}

impl Call<'_> {
    /// A walk from `path`, within `excludePatterns` and `maxDepth`.
    pub(super) fn walk(&self, path: &str, exclude: &[String], max_depth: Option<usize>) -> Result<Walk<'_>, Failure> {
        let max_depth = max_depth.unwrap_or(usize::MAX).max(1);
        Ok(Walk { session: self.session, exclude: self.filter(path, exclude)?, max_depth, shortlist: None })
    }

    /// Compiles patterns that are relative to `path`. One may also spell out `path` first, as replies do.
    fn filter(&self, path: &str, given_patterns: &[String]) -> Result<Option<Filter>, Failure> {
        let roots = self.toolbox.authorizer.roots();
        let start = roots.absolute(path).unwrap_or_default();
        let spellings = [with_slashes(&start), roots.shorten(&start)].map(|path| path.to_string_lossy().into_owned());
        let mut patterns = Vec::new();
        for given in given_patterns.iter().map(String::as_str).filter(|pattern| !pattern.is_empty()) {
            let (not, pattern) = given.strip_prefix('!').map_or(("", given), |pattern| ("!", pattern));
            if let Some(exact) = self.with_named_entry(&start, pattern) {
                patterns.push(format!("{not}{exact}"));
                continue;
            }
            let below = spellings
                .iter()
                .find_map(|start| pattern.trim_start_matches("./").strip_prefix(start)?.strip_prefix('/'));
            let below = below.filter(|below| !below.is_empty()).map(|below| format!("{not}/{below}"));
            for pattern in std::iter::once(given.to_owned()).chain(below) {
                patterns.extend(with_literal_brackets(&pattern).into_iter().chain([pattern]));
            }
        }
        let patterns: Vec<&str> = patterns.iter().map(String::as_str).collect();
        let filter = (!patterns.is_empty()).then(|| Filter::new(&patterns)).transpose();
        filter.map_err(|(pattern, bad)| Failure::Failed(format!("`{}` is a bad pattern: {bad}.", excerpt(pattern))))
    }

    /// Whether something has this very path. What the rules hide counts as absent, or a reply would tell that it exists.
    pub(super) fn names_a_visible_entry(&self, path: &str) -> bool {
        self.session.target(path).is_ok_and(|target| {
            let is_allowed = |action| self.session.explain(&target, action).decision.allowed;
            target.path.symlink_metadata().is_ok() && (is_allowed(Action::List) || is_allowed(Action::Read))
        })
    }

    /// A pattern whose start looks like a glob but names an entry, as `app/[lang]` may, means that entry. Gives it with
    /// that part escaped.
    fn with_named_entry(&self, start: &Path, pattern: &str) -> Option<String> {
        const MOST_NAMES: usize = 64;
        let below_start = |candidate: PathBuf| {
            let below = with_slashes(candidate.strip_prefix(start).ok()?).to_str()?.to_owned();
            (!below.is_empty() && self.names_a_visible_entry(candidate.to_str()?)).then_some(below)
        };
        let ends = std::iter::once(pattern.len()).chain(pattern.rmatch_indices('/').map(|(slash, _)| slash));
        let splits = ends.take(MOST_NAMES).map(|end| pattern.split_at(end));
        // A stray file named `*.log` must not change what that pattern means.
        let mut splits = splits.filter(|(named, _)| named.contains(GLOB_CHARACTERS) && !named.contains(['*', '?']));
        splits.find_map(|(named, rest)| {
            // It may be relative to `start`, or spelled as the paths in replies are.
            let candidates =
                [Some(normalize(&start.join(named))), self.toolbox.authorizer.roots().absolute(named).ok()];
            let below = candidates.into_iter().flatten().find_map(below_start)?;
            // One name alone goes on matching at any depth.
            let anchor = if below == named && !pattern.trim_end_matches('/').contains('/') { "" } else { "/" };
            Some(format!("{anchor}{}{rest}", escape_glob(&below)))
        })
    }

    /// Opens every file under `path` that may be read, that `filePattern` selects, and in which the scanner may find a match.
    pub(super) fn walk_files<T: Send>(
        &self,
        path: &str,
        files: &FileFilter,
        max_depth: Option<usize>,
        (scanner, binary_files): (&Scanner<'_>, BinaryFiles),
        look: impl Fn(&FileVisit<'_>, &mut Omissions) -> io::Result<Option<T>> + Sync,
    ) -> Result<Walked<T>, Failure> {
        let start = self.session.list(self.session.target(path)?)?;
        if start.exists() && start.kind() != Kind::Directory {
            let (file, mut omissions) = (self.session.read(self.session.target(path)?)?, Omissions::default());
            let visit = FileVisit { file: &file, opened: fs::open(&file)?.0, is_named: true };
            let found = look(&visit, &mut omissions).map_err(fs::failing("search", &file.shown()))?;
            return Ok(Walked { found: found.into_iter().collect(), omissions });
        }
        let pattern = files.file_pattern.as_deref().unwrap_or_default();
        // As in ripgrep, `!*.md` selects all the others.
        let (pattern, negated) = pattern.strip_prefix('!').map_or((pattern, None), |rest| ("", Some(rest.to_owned())));
        let excluded: Vec<String> = files.exclude_patterns.iter().cloned().chain(negated).collect();
        let (only, has_selected) = (self.filter(path, &[pattern.to_owned()])?, OnceLock::new());
        let visit = |visit: &Visit<'_>, walked: &mut Walked<T>| {
            walked.omissions.links += usize::from(visit.entry.kind() == Kind::Link);
            if visit.entry.kind() != Kind::File {
                return;
            }
            if let Some(only) = &only {
                if !only.covers(&visit.directory(), visit.entry.name().as_encoded_bytes(), Kind::File) {
                    return;
                }
                has_selected.get_or_init(|| ());
            }
            let Some(file) = self.session.read_entry(visit.entry) else {
                walked.omissions.forbidden += 1;
                return;
            };
            if visit.is_known_as_binary {
                walked.omissions.binary += 1;
                return;
            }
            let opened = self.session.control.advance(1).map_err(io::Error::other).and_then(|()| file.open());
            let found = opened.and_then(|opened| match files.max_file_size {
                Some(largest) if opened.metadata()?.len() > largest as u64 => {
                    Err(io::Error::other("larger than maxFileSize"))
                }
                _ => look(&FileVisit { file: &file, opened, is_named: false }, &mut walked.omissions),
            });
            match found {
                Ok(found) => walked.found.extend(found),
                Err(error) => walked.omissions.skip(&self.toolbox.authorizer.roots().shown(&file.path()), &error),
            }
        };
        // The index knows files as UTF-8, and not their sizes.
        let required = Required::by(scanner.matcher.syntax())
            .filter(|_| scanner.encoding.is_none() && files.max_file_size.is_none());
        let shortlist = required.and_then(|required| {
            self.toolbox.index.shortlist(self.session, &start.path(), &|directory, entry| match entry.kind {
                Kind::Directory | Kind::Special => Need::None,
                Kind::File if entry.is_binary() && binary_files == BinaryFiles::Skip => Need::ToCount,
                Kind::File if !entry.may_have(&required) => {
                    let is_first =
                        |only: &Filter| has_selected.get().is_none() && only.covers(directory, entry.name, Kind::File);
                    only.as_ref().filter(|only| is_first(only)).inspect(|_| *has_selected.get_or_init(|| ()));
                    Need::None
                }
                Kind::File | Kind::Link => Need::ToSearch,
            })
        });
        let mut walked = Walk { shortlist, ..self.walk(path, &excluded, max_depth)? }.run(&start, &visit)?;
        self.toolbox.index.note_search(self.session, &start.path(), Subject::Content);
        walked.omissions.is_file_pattern_unmatched =
            only.is_some() && has_selected.get().is_none() && walked.omissions.stopped.is_none();
        Ok(walked)
    }

    /// Counts why the scan of a file may have missed matches.
    pub(super) fn count_omissions(&self, visit: &FileVisit<'_>, summary: ScanSummary, omissions: &mut Omissions) {
        omissions.binary += usize::from(summary.is_binary && !visit.is_named);
        omissions.not_utf8 += usize::from(summary.needs_encoding);
        if summary.is_split || summary.has_only_cr_endings {
            let cause = if summary.is_split { "it is larger than 256 MiB" } else { "its lines end in CR alone" };
            let reason = io::Error::other(format!("only matches that span lines, since {cause}"));
            omissions.skip(&self.toolbox.authorizer.roots().shown(&visit.file.path()), &reason);
        }
    }
}

/// The other reading of a glob such as `**/[id].tsx`, in which the brackets are part of a name.
pub(super) fn with_literal_brackets(pattern: &str) -> Option<String> {
    (pattern.contains('[') && !pattern.contains('\\')).then(|| pattern.replace('[', "\\["))
}
