//! Finds a repository as git does, and reads what its configuration says about ignoring.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;

use super::loader::{Loader, Site};
use super::reader::Content;
use super::{Source, Tracked};
use crate::sandbox::{Kind, platform};

pub const IS_GIT: &str = "it belongs to a git directory";
pub const CONFIGURES_GIT: &str = "it configures git";
/// The entries of a git directory that say what git runs and ignores.
pub const GIT_CONFIGURATION: [&str; 5] = ["config", "config.worktree", "commondir", "hooks", "info"];

#[derive(Debug)]
pub struct Repository {
    /// Its own git directory, and the one that it shares with other worktrees. Mostly they are the same.
    pub directories: [PathBuf; 2],
    /// `info/exclude`
    pub(super) exclude_file: PathBuf,
    pub(super) settings: Settings,
    pub tracked: Tracked,
}

#[derive(Debug, Default)]
pub(super) struct Settings {
    /// `core.excludesFile`, or its default.
    pub global_excludes: Option<PathBuf>,
    pub ignores_case: bool,
    pub uses_sha256: bool,
    /// Why the configuration cannot be read, and in which file.
    pub mistake: Option<(PathBuf, String)>,
}

/// The directories of a repository. A worktree has one of its own, and shares the rest.
struct GitDirectories {
    own: PathBuf,
    common: PathBuf,
    /// What `HEAD` names, unless it is detached.
    branch: Option<String>,
}

impl Loader<'_> {
    /// The repository whose top is this directory, if its `.git` leads to a real one.
    pub fn repository(&self, site: Site<'_>, sources: &mut Vec<Source>) -> Option<Arc<Repository>> {
        let directories = self.git_directories(site.path, sources)?;
        let settings = self.git_settings(Some(&directories), sources);
        self.reader.dependencies.inspect(|it| it.add_names(&directories.own, &["index"]));
        let tracked = Tracked::new(directories.own.join("index"), settings.uses_sha256, self.store.indexes.clone());
        let exclude_file = directories.common.join("info/exclude");
        Some(Arc::new(Repository {
            directories: [directories.own, directories.common],
            exclude_file,
            settings,
            tracked,
        }))
    }

    pub fn is_repository(&self, top: &Path, sources: &mut Vec<Source>) -> bool {
        self.git_directories(top, sources).is_some()
    }

    fn git_directories(&self, top: &Path, sources: &mut Vec<Source>) -> Option<GitDirectories> {
        let mut follow = |base: &Path, path: &str| {
            let (way, _) = self.reader.follow(base, path.as_ref());
            let why = if path == "hooks" { CONFIGURES_GIT } else { IS_GIT };
            // What is in a `.git` is guarded by that name.
            sources.extend(way.sources(Some(why)).filter(|source| !source.path.iter().any(|name| name == ".git")));
            way
        };
        let line_of = |base: &Path, name: &str| match self.reader.read(base, None, name.as_ref()).content {
            Content::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).trim().to_owned()),
            _ => None,
        };
        let dot_git = follow(top, ".git");
        let own = match dot_git.kind? {
            Kind::File => follow(top, line_of(top, ".git")?.strip_prefix("gitdir: ")?).end,
            _ => dot_git.end,
        };
        let common = line_of(&own, "commondir").map_or_else(|| own.clone(), |common| follow(&own, &common).end);
        follow(&common, "hooks");
        let has_folders = ["objects", "refs"].map(|name| follow(&common, name).kind) == [Some(Kind::Directory); 2];
        let head = line_of(&own, "HEAD").filter(|_| has_folders)?;
        let branch = head.strip_prefix("ref:").map(str::trim_start).filter(|name| name.starts_with("refs/"));
        let is_detached = head.len() >= 40 && head.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_detached || branch.is_some()).then(|| GitDirectories { own, common, branch: branch.map(str::to_owned) })
    }

    /// Outside a repository nothing is ignored through them, but the user's files are rule sources all the same.
    pub fn report_global_git_sources(&self, sources: &mut Vec<Source>) {
        if let Some(excludes) = self.git_settings(None, sources).global_excludes.filter(|path| path.is_absolute()) {
            sources.extend(self.reader.follow("".as_ref(), &excludes).0.sources(Some(CONFIGURES_GIT)));
        }
    }

    fn git_settings(&self, directories: Option<&GitDirectories>, sources: &mut Vec<Source>) -> Settings {
        // Left to itself, gix may run git to find the system's file.
        let system_default = || platform::system_configuration().join("gitconfig").into_os_string();
        let mut variable =
            |name: &str| std::env::var_os(name).or_else(|| (name == "GIT_CONFIG_SYSTEM").then(system_default));
        let global = [gix_config::Source::System, gix_config::Source::Git, gix_config::Source::User];
        let mut files: Vec<PathBuf> =
            global.iter().filter_map(|source| source.storage_location(&mut variable)).collect();
        files.extend(directories.map(|it| it.common.join("config")));
        files.extend(directories.map(|it| it.own.join("config.worktree")));
        let home = std::env::home_dir();
        let paths = interpolate::Context { home_dir: home.as_deref(), ..interpolate::Context::default() };
        let (config, mistake) = match self.git_config(&files, directories, paths, sources) {
            Ok(config) => (config, None),
            Err(mistake) => (gix_config::File::new(Metadata::api()), Some(mistake)),
        };
        let global_excludes = match config.path("core.excludesFile") {
            Some(path) => path.interpolate(paths).ok(),
            None => {
                let base = variable("XDG_CONFIG_HOME").filter(|base| !base.is_empty()).map(PathBuf::from);
                base.or_else(|| Some(home.as_ref()?.join(".config"))).map(|base| base.join("git/ignore"))
            }
        };
        let uses_sha256 = config.string("extensions.objectFormat").is_some_and(|format| format == "sha256");
        Settings { global_excludes, ignores_case: is_set(&config, "core.ignoreCase"), uses_sha256, mistake }
    }

    /// All the files as one, with those that they include and with what the environment sets. An error names a file.
    fn git_config(
        &self,
        files: &[PathBuf],
        directories: Option<&GitDirectories>,
        paths: interpolate::Context<'_>,
        sources: &mut Vec<Source>,
    ) -> Result<gix_config::File, (PathBuf, String)> {
        let mut read = |path: &Path| {
            let reading = self.reader.read("".as_ref(), None, &std::path::absolute(path).unwrap_or_default());
            sources.extend(
                reading.way.sources(Some(CONFIGURES_GIT)).filter(|it| !it.path.iter().any(|name| name == ".git")),
            );
            reading
        };
        let branch_name = directories.and_then(|it| it.branch.as_deref()?.try_into().ok());
        let current_dir = std::env::current_dir().ok();
        let conditions = includes::conditional::Context {
            git_dir: directories.map(|it| &*it.own),
            current_dir: current_dir.as_deref(),
            branch_name,
            hostname: Some(&includes::conditional::hostname),
        };
        let options = init::Options {
            includes: includes::Options::follow(paths, conditions),
            lossy: true,
            ignore_io_errors: false,
        };
        let describe = |file: &Path, error: &dyn std::fmt::Display| {
            (file.to_owned(), format!("git's configuration cannot be read ({error})"))
        };
        let (mut config, mut last_read) = (gix_config::File::new(Metadata::api()), PathBuf::new());
        for file in files {
            if file.ends_with("config.worktree") && !is_set(&config, "extensions.worktreeConfig") {
                continue;
            }
            let reading = read(file);
            let bytes = match reading.content {
                Content::Bytes(bytes) => bytes,
                Content::Unreadable(problem) if reading.way.kind == Some(Kind::File) => {
                    return Err((file.clone(), problem));
                }
                // Git passes over a home directory that it cannot enter, and over `/dev/null`.
                _ => continue,
            };
            let parsed = gix_config::File::from_bytes_no_includes(&bytes, Metadata::api().at(file), options);
            _ = config.append(parsed.map_err(|error| describe(file, &error))?);
            last_read.clone_from(file);
        }
        // Only now, since an include in the user's file may depend on a remote in the repository's.
        let included = config.resolve_includes_with_observer(options, |included| {
            last_read = included.into();
            read(included);
        });
        included.map_err(|error| describe(&last_read, &error))?;
        let from_environment = gix_config::File::from_env(options).map_err(|error| describe(&last_read, &error))?;
        from_environment.into_iter().for_each(|more| _ = config.append(more));
        Ok(config)
    }
}

fn is_set(config: &gix_config::File, key: &str) -> bool {
    matches!(config.boolean(key), Ok(Some(true)))
}
