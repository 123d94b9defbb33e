//! Finds what needs protecting outside the served directories, where no view is.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::authz::Session;
use crate::policy::{GIT_CONFIGURATION, IS_GIT, Source};
use crate::sandbox::platform::{Mount, mounts};
use crate::sandbox::{Links, Root, normalize};

/// Each list has a directory before what is in it.
#[derive(Debug)]
pub(super) struct Outside {
    /// The directories and links on the way to the others, and to the roots. They must keep their names.
    pub pinned: Vec<PathBuf>,
    /// Rule sources, the audit log and Palisade's binary.
    pub read_only: Vec<PathBuf>,
    /// The journal holds old content of every project.
    pub hidden: Vec<PathBuf>,
    /// Each path at which another mount shows something protected, and the usual path of that.
    pub aliases: Vec<(PathBuf, PathBuf)>,
    pub follows_links: bool,
}

impl Outside {
    pub fn of(session: &Session<'_>, mounted: &[&Root], binary: &Path) -> Self {
        let (roots, flags) = (session.authorizer.roots(), session.authorizer.flags());
        let is_outside = |path: &PathBuf| roots.holding(path).is_none() && path.symlink_metadata().is_ok();
        let (mut pinned, mut read_only) = (BTreeSet::new(), BTreeSet::from([binary.to_owned()]));
        read_only.extend(session.authorizer.audit_log_path().filter(|log| log.is_file()).map(Into::into));
        for id in roots.ids() {
            let (sources, git_directories) = session.rules().sources_at_top(id);
            for Source { path, is_tree, guarded_because, .. } in sources {
                let kind = path.symlink_metadata().map(|found| found.file_type());
                let is_whole = kind
                    .is_ok_and(|kind| kind.is_file() || (kind.is_dir() && is_tree && guarded_because != Some(IS_GIT)));
                if is_whole { &mut read_only } else { &mut pinned }.insert(path);
            }
            // The rest of a git directory stays writable, so that commits work.
            for path in git_directories.iter().flat_map(|directory| GIT_CONFIGURATION.map(|name| directory.join(name)))
            {
                if path.is_symlink() { &mut pinned } else { &mut read_only }.insert(path);
            }
        }
        let read_only: Vec<PathBuf> = read_only.into_iter().filter(is_outside).collect();
        let state = BTreeSet::from_iter(flags.state_directory.iter().chain(&flags.default_state_directory).cloned());
        let hidden: Vec<PathBuf> = state.into_iter().filter(is_outside).collect();
        let protected: Vec<&PathBuf> = mounted.iter().map(|root| &root.path).chain(&read_only).chain(&hidden).collect();

        pinned.retain(|path| is_outside(path) && (path.is_dir() || path.is_symlink()));
        let above: Vec<PathBuf> =
            protected.iter().copied().chain(&pinned).flat_map(|it| it.ancestors().skip(1)).map(Into::into).collect();
        pinned.extend(above);
        let may_be_renamed = |path: &PathBuf| {
            path.parent().is_some_and(|it| rustix::fs::access(it, rustix::fs::Access::WRITE_OK).is_ok())
        };

        let mounts = mounts();
        let mut aliases: Vec<_> = protected.iter().flat_map(|path| aliases_of(path, &mounts)).collect();
        aliases.retain(|(alias, _)| is_outside(alias));
        Self {
            pinned: pinned.into_iter().filter(may_be_renamed).collect(),
            read_only,
            hidden,
            aliases,
            follows_links: flags.links == Links::Follow,
        }
    }
}

fn aliases_of(path: &Path, mounts: &[Mount]) -> Vec<(PathBuf, PathBuf)> {
    let holding = mounts.iter().filter_map(|mount| Some((mount, path.strip_prefix(&mount.place).ok()?)));
    let Some((own, below)) = holding.max_by_key(|(mount, _)| mount.place.as_os_str().len()) else { return Vec::new() };
    let in_filesystem = own.source.join(below);
    let through =
        |mount: &Mount| match (in_filesystem.strip_prefix(&mount.source), mount.source.strip_prefix(&in_filesystem)) {
            (Ok(below), _) => Some((normalize(&mount.place.join(below)), path.to_owned())),
            (_, Ok(below)) => Some((mount.place.clone(), path.join(below))),
            _ => None,
        };
    let id = |path: &Path| path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()));
    let on_same_device = mounts.iter().filter(|mount| mount.device == own.device);
    on_same_device
        .filter_map(through)
        .filter(|(alias, original)| alias != original && id(alias) == id(original))
        .collect()
}
