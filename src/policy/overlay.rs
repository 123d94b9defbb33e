//! The disk as a plan would leave it. Rules are read through this to learn what they would be afterwards.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::sandbox::names;

/// What a path would hold.
#[derive(Clone, Debug)]
pub enum Planned {
    Nothing,
    NewDirectory,
    Bytes(Vec<u8>),
    /// A symbolic link with this target.
    Link(PathBuf),
    /// A FIFO or a socket.
    Special,
    /// Whatever is at this other path now, with all in it.
    Like(PathBuf),
}

#[derive(Debug, Default)]
pub struct Overlay {
    /// As on a filesystem that disregards letter case.
    folds_case: bool,
    paths: HashMap<Vec<u8>, Planned>,
    /// By directory.
    names: HashMap<Vec<u8>, Vec<OsString>>,
}

impl Overlay {
    pub fn new(paths: &[(PathBuf, Planned)], folds_case: bool) -> Self {
        let mut overlay = Self { folds_case, ..Self::default() };
        for (path, planned) in paths {
            let directory = overlay.key(path.parent().unwrap_or(path));
            overlay.names.entry(directory).or_default().extend(path.file_name().map(Into::into));
            overlay.paths.insert(overlay.key(path), planned.clone());
        }
        overlay
    }

    fn key(&self, path: &Path) -> Vec<u8> {
        if self.folds_case { names::fold_path(path) } else { path.as_os_str().as_encoded_bytes().to_vec() }
    }

    /// `None` where the plan changes nothing.
    pub fn get(&self, path: &Path) -> Option<Planned> {
        let (top, planned) = path.ancestors().find_map(|top| Some((top, self.paths.get(&self.key(top))?)))?;
        Some(match (path.strip_prefix(top), planned) {
            _ if top == path => planned.clone(),
            (Ok(below), Planned::Like(source)) => Planned::Like(source.join(below)),
            _ => Planned::Nothing,
        })
    }

    /// Whether the plan adds or takes away an entry of this directory.
    pub fn changes_names_in(&self, directory: &Path) -> bool {
        self.names.contains_key(&self.key(directory))
    }

    /// Those entries.
    pub fn names_in(&self, directory: &Path) -> &[OsString] {
        self.names.get(&self.key(directory)).map_or(&[], Vec::as_slice)
    }
}
