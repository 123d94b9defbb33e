//! How the tools that go through a tree set up their walk from their arguments.

use std::fs::File;
use std::io;
use std::path::MAIN_SEPARATOR;

use super::{Call, Failure};
use crate::authz::{Grant, may};
use crate::fs::{self, Visit, Walk, Walked};
use crate::policy::Filter;
use crate::printable::excerpt;
use crate::sandbox::Kind;

impl Call<'_> {
    /// A walk within the call's `excludePatterns` and `maxDepth`.
    pub(super) fn walk(&self) -> Result<Walk<'_>, Failure> {
        let max_depth = self.arguments.count("max_depth").unwrap_or(usize::MAX).max(1);
        Ok(Walk { session: self.session, exclude: self.filter("exclude_patterns")?, max_depth })
    }

    /// The patterns in a parameter, relative to `path`. One may also spell out `path` first, as replies do.
    fn filter(&self, parameter: &str) -> Result<Option<Filter>, Failure> {
        let roots = &self.toolbox.authorizer.roots;
        let start = roots.absolute(self.arguments.text("path")).unwrap_or_default();
        let spellings =
            [&*start, roots.shorten(&start)].map(|path| path.to_string_lossy().replace(MAIN_SEPARATOR, "/"));
        let mut patterns = Vec::new();
        for given in self.arguments.texts(parameter).into_iter().filter(|pattern| !pattern.is_empty()) {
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
        look: impl Fn(&Grant<may::Read>, File) -> io::Result<Option<T>> + Sync,
    ) -> Result<Walked<T>, Failure> {
        let start = self.session.list(self.locate("path", Kind::Directory)?)?;
        if start.exists() && start.kind() != Kind::Directory {
            let grant = self.session.read(self.locate("path", Kind::File)?)?;
            let found = look(&grant, fs::open(&grant)?.0).map_err(fs::failing("search", &grant))?;
            return Ok(Walked { found: found.into_iter().collect(), ..Walked::default() });
        }
        let only = self.filter("file_pattern")?;
        let largest = self.arguments.count("max_file_size");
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
            let found = opened.and_then(|file| match largest {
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
        Ok(self.walk()?.run(&start, &visit)?)
    }
}
