//! Spellings of absolute paths.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf, Prefix};

/// An absolute path without links, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let real = |part: &Path| Some(canonicalize(part).ok()?.join(path.strip_prefix(part).ok()?));
    normalize(&path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned()))
}

/// The absolute path without links of something that exists.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    Ok(normalize(&path.canonicalize()?))
}

pub fn expand_home(path: &Path) -> PathBuf {
    let expanded = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    expanded.unwrap_or_else(|| path.to_owned())
}

/// Settles `.` and `..` by spelling alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            Component::Prefix(_) => normal.push(plain_top(component)),
            other => normal.push(other),
        }
    }
    normal
}

/// Windows has two spellings for the start of a path: `\\?\C:` is `C:`, and `\\?\UNC\host\share` is `\\host\share`.
pub(super) fn plain_top(component: Component<'_>) -> PathBuf {
    let Component::Prefix(prefix) = component else { return component.as_os_str().into() };
    match prefix.kind() {
        Prefix::Disk(letter) | Prefix::VerbatimDisk(letter) => format!("{}:", char::from(letter)).into(),
        Prefix::UNC(host, share) | Prefix::VerbatimUNC(host, share) => {
            [OsStr::new(r"\"), host, share].join(OsStr::new(r"\")).into()
        }
        Prefix::Verbatim(_) | Prefix::DeviceNS(_) => prefix.as_os_str().into(),
    }
}

/// Whether `path` starts at a Windows share or device, and `known` does not start at the same.
///
/// Such a path must not even be looked at: Windows would sign in to the host with the user's credentials.
pub fn is_on_other_share(path: &Path, known: &Path) -> bool {
    let share = |path: &Path| match path.components().next()? {
        Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_)) => None,
        top @ Component::Prefix(_) => Some(plain_top(top).into_os_string().to_ascii_lowercase()),
        _ => None,
    };
    share(path).is_some_and(|one| share(known) != Some(one))
}

/// With `/` between its names, as rules and policies spell a path on every system.
pub fn with_slashes(path: &Path) -> Cow<'_, Path> {
    if MAIN_SEPARATOR == '/' {
        path.into()
    } else {
        PathBuf::from(path.to_string_lossy().replace(MAIN_SEPARATOR, "/")).into()
    }
}

/// `path` as it is after `from` has moved to `to`, if the move takes it along.
pub fn moved_along(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
}

/// [`real_path`], but a link in the last place stays.
pub fn real_path_keeping_last_link(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(|| path.into(), |(parent, name)| real_path(parent).join(name))
}

/// A quick test. Sandboxes leave empty `.git` folders behind, which do not count.
pub fn is_top_of_repository(folder: &Path) -> bool {
    folder.join(".git/HEAD").exists() || folder.join(".git").metadata().is_ok_and(|it| it.is_file() && it.len() > 0)
}
