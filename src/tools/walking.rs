//! How the tools that go through a tree set up their walk from their arguments.

use std::fs::File;
use std::io;
use std::path::MAIN_SEPARATOR;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Failure};
use crate::authz::{Grant, may};
use crate::fs::{self, Visit, Walk, Walked};
use crate::policy::Filter;
use crate::printable::excerpt;
use crate::sandbox::Kind;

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
        Ok(Walk { session: self.session, exclude: self.filter(path, exclude)?, max_depth })
    }

    /// Compiles patterns that are relative to `path`. One may also spell out `path` first, as replies do.
    fn filter(&self, path: &str, given_patterns: &[String]) -> Result<Option<Filter>, Failure> {
        let roots = &self.toolbox.authorizer.roots;
        let start = roots.absolute(path).unwrap_or_default();
        let spellings =
            [&*start, roots.shorten(&start)].map(|path| path.to_string_lossy().replace(MAIN_SEPARATOR, "/"));
        let mut patterns = Vec::new();
        for given in given_patterns.iter().map(String::as_str).filter(|pattern| !pattern.is_empty()) {
            let (not, pattern) = given.strip_prefix('!').map_or(("", given), |pattern| ("!", pattern));
            let below = spellings
                .iter()
                .find_map(|start| pattern.trim_start_matches("./").strip_prefix(start)?.strip_prefix('/'));
            patterns.push(given.to_owned());
            patterns.extend(below.filter(|below| !below.is_empty()).map(|below| format!("{not}/{below}")));
        }
        let patterns: Vec<&str> = patterns.iter().map(String::as_str).collect();
        let filter = (!patterns.is_empty()).then(|| Filter::new(&patterns)).transpose();
        filter.map_err(|(pattern, bad)| Failure::Failed(format!("`{}` is a bad pattern: {bad}.", excerpt(pattern))))
    }

    /// Opens every file under `path` that may be read and that `filePattern` selects.
    pub(super) fn walk_files<T: Send>(
        &self,
        path: &str,
        files: &FileFilter,
        max_depth: Option<usize>,
        look: impl Fn(&Grant<may::Read>, File) -> io::Result<Option<T>> + Sync,
    ) -> Result<Walked<T>, Failure> {
        let start = self.session.list(self.locate(path, Kind::Directory)?)?;
        if start.exists() && start.kind() != Kind::Directory {
            let grant = self.session.read(self.locate(path, Kind::File)?)?;
            let found = look(&grant, fs::open(&grant)?.0).map_err(fs::failing("search", &grant))?;
            return Ok(Walked { found: found.into_iter().collect(), ..Walked::default() });
        }
        let only = self.filter(path, files.file_pattern.as_slice())?;
        let visit = |visit: &Visit<'_>, walked: &mut Walked<T>| {
            let name = visit.grant.name().as_encoded_bytes();
            if visit.grant.kind() != Kind::File
                || only.as_ref().is_some_and(|only| !only.covers(visit.directory, name, Kind::File))
            {
                return;
            }
            let Some(grant) = self.session.read_entry(visit.grant) else {
                walked.omissions.hidden += 1;
                return;
            };
            let opened =
                self.session.control.advance(1).map_err(io::Error::other).and_then(|()| fs::open_entry(&grant));
            let found = opened.and_then(|file| match files.max_file_size {
                Some(largest) if file.metadata()?.len() > largest as u64 => {
                    Err(io::Error::other("larger than maxFileSize"))
                }
                _ => look(&grant, file),
            });
            match found {
                Ok(found) => walked.found.extend(found),
                Err(error) => walked.omissions.skip(&self.toolbox.authorizer.roots.shown(&grant.path()), &error),
            }
        };
        Ok(self.walk(path, &files.exclude_patterns, max_depth)?.run(&start, &visit)?)
    }
}
