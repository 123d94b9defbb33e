//! A path with what the rules say about it, under every root that holds it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use smallvec::SmallVec;

use super::Session;
use super::view::label;
use crate::policy::{Ignored, Key, Mark, Present, RuleFiles, Scope, Site, Standing};
use crate::sandbox::{Dir, Folder, Kind, Trail};

/// The inside of a directory.
#[derive(Debug, Default)]
pub(super) struct Position {
    pub path: PathBuf,
    pub handle: Option<Arc<Dir>>,
    /// By root.
    pub scopes: Vec<(usize, Scope)>,
    /// The roots that are entries of this directory.
    doors: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Side {
    pub root: usize,
    pub standing: Standing,
}

#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub parent: Arc<Position>,
    pub name: OsString,
    pub kind: Kind,
    /// None when it is outside the roots.
    pub sides: SmallVec<[Side; 1]>,
}

impl Resource {
    pub fn path(&self) -> PathBuf {
        if self.name.is_empty() { self.parent.path.clone() } else { self.parent.path.join(&self.name) }
    }

    pub fn is(&self, key: Key) -> bool {
        self.sides.iter().any(|side| side.standing.has(key))
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.sides.iter().any(|side| side.standing.marks & mark.bit() != 0)
    }

    pub fn mark(&mut self, mark: Mark) {
        self.sides.iter_mut().for_each(|side| side.standing.marks |= mark.bit());
    }

    /// A hidden directory that shows only for the entries which a `!` pattern lifts.
    pub fn is_passage(&self) -> bool {
        let mut covers = self.sides.iter().flat_map(|side| &side.standing.covers);
        covers.any(|cover| cover.passable && cover.key != Key::ReadOnly) && !self.has(Mark::Named)
    }
}

impl Session<'_> {
    pub(super) fn judge(&self, parent: &Arc<Position>, name: OsString, kind: Kind) -> Resource {
        let roots = &self.authorizer.roots.0;
        let judged =
            |(root, scope): &(usize, Scope)| Side { root: *root, standing: scope.judge(name.as_encoded_bytes(), kind) };
        let mut sides = SmallVec::new();
        parent.scopes.iter().for_each(|scope| sides.push(judged(scope)));
        for &root in parent.doors.iter().filter(|root| roots[**root].path.file_name().unwrap_or_default() == name) {
            sides.push(Side { root, standing: self.view(root).standing.clone() });
        }
        Resource { parent: parent.clone(), name, kind, sides }
    }

    /// The rule files in `dir`, under each root of `directory`. They are labelled as if `dir` were that directory.
    pub(super) fn rule_files(&self, directory: &Resource, dir: &Dir, present: Present) -> Vec<RuleFiles> {
        let path = directory.path();
        let under = |side: &Side| {
            let label = |name: &str| label(&self.authorizer.roots, side.root, &path, name);
            let site = Site { folder: Folder { path: &path, handle: Some(dir) }, root: side.root, label: &label };
            self.authorizer.store.rule_files(site, present)
        };
        directory.sides.iter().map(under).collect()
    }

    /// `files` is by side, and empty for a directory that does not exist.
    pub(super) fn enter(&self, directory: &Resource, handle: Option<Arc<Dir>>, files: &[RuleFiles]) -> Arc<Position> {
        let none = RuleFiles::default();
        let inside = |(index, side): (usize, &Side)| {
            let outer = directory.parent.scopes.iter().find(|(root, _)| *root == side.root);
            let outer = outer.map_or_else(|| &self.view(side.root).above, |(_, scope)| scope);
            (
                side.root,
                outer.enter(directory.name.as_encoded_bytes(), &side.standing, files.get(index).unwrap_or(&none)),
            )
        };
        let path = directory.path();
        let scopes = directory.sides.iter().enumerate().map(inside).collect();
        Arc::new(Position { doors: self.doors(&path), path, handle, scopes })
    }

    fn doors(&self, dir: &Path) -> Vec<usize> {
        let roots = self.authorizer.roots.0.iter().enumerate();
        roots
            .filter(|(_, root)| root.path.parent().unwrap_or(&root.path).as_os_str() == dir.as_os_str())
            .map(|(index, _)| index)
            .collect()
    }

    /// The inside of the entry `name` of `parent`, worked out once in a call.
    fn position_in(&self, path: &Path, dir: &Arc<Dir>, parent: &Arc<Position>, name: &OsStr) -> Arc<Position> {
        let key = Arc::as_ptr(dir) as usize;
        if let Some(known) = self.positions.lock().get(&key) {
            return known.clone();
        }
        let position = self.recall_position(path, dir, parent).unwrap_or_else(|| {
            let directory = self.judge(parent, name.to_owned(), Kind::Directory);
            let files = self.rule_files(&directory, dir, Present::UNKNOWN);
            let position = self.enter(&directory, Some(dir.clone()), &files);
            self.keep_position(&position, parent, &files);
            position
        });
        self.positions.lock().insert(key, position.clone());
        position
    }

    /// The directories along a trail that do not exist, and its end.
    pub(super) fn follow(&self, trail: &Trail, kind: Kind) -> (Vec<Resource>, Resource) {
        let outermost = self.authorizer.roots.holding(&trail.path).map_or(&trail.path, |root| &root.path);
        let outside = outermost.parent().unwrap_or(outermost);
        let mut position =
            Arc::new(Position { path: outside.into(), doors: self.doors(outside), ..Position::default() });
        let mut name = outermost.file_name().unwrap_or_default();
        let (mut missing, mut dirs) = (Vec::new(), trail.dirs.iter());
        for next in trail.path.strip_prefix(outermost).into_iter().flatten() {
            position = match dirs.next() {
                Some((path, dir)) => self.position_in(path, dir, &position, name),
                None => {
                    let directory = self.judge(&position, name.to_owned(), Kind::Directory);
                    let inside = self.enter(&directory, None, &[]);
                    missing.push(directory);
                    inside
                }
            };
            name = next;
        }
        let mut end = self.judge(&position, name.to_owned(), kind);
        self.mark_as_named(&mut end);
        (missing, end)
    }

    /// Only an ignored path under `--read-ignored` gets the mark, so that the others keep sharing their answers.
    pub(super) fn mark_as_named(&self, resource: &mut Resource) {
        if self.authorizer.flags.ignored == Ignored::ReadableByName && resource.is(Key::Ignore) {
            resource.mark(Mark::Named);
        }
    }
}
