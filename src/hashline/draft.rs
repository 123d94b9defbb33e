//! Builds a new view from front to back, out of kept parts of the old one and new bytes.
//!
//! Every byte that an edit does not name is copied by [`Draft::keep_to`], which also records where it went.

use super::error::EditProblem;
use super::runs::{Run, Runs};
use crate::control::{Control, PeriodicCheck};
use crate::text::{MAX_TEXT_BYTES, split_ending};

/// Past this many kept parts, only the last is recorded. Lines in the others count as changed.
const MAX_KEPT_PARTS: usize = 100_000;

pub(super) struct Draft<'a> {
    check: PeriodicCheck<'a>,
    old: &'a [u8],
    cursor: usize,
    new: Vec<u8>,
    kept: Runs,
}

/// A new view, and the bytes of the old one that it holds.
pub(super) struct Drafted {
    pub view: Vec<u8>,
    pub kept: Runs,
}

impl<'a> Draft<'a> {
    pub fn new(old: &'a [u8], control: &'a Control) -> Self {
        // The slack saves a small insertion from copying the whole file a second time.
        Self {
            check: PeriodicCheck::new(control),
            old,
            cursor: 0,
            new: Vec::with_capacity(old.len() + 1024),
            kept: Runs::default(),
        }
    }

    /// Keeps the old bytes up to `offset`.
    pub fn keep_to(&mut self, offset: usize) {
        let bytes = self.old.get(self.cursor..offset).unwrap_or_default();
        if self.kept.len() < MAX_KEPT_PARTS || offset == self.old.len() {
            self.kept.push(Run { old: self.cursor, new: self.new.len(), len: bytes.len() });
        }
        self.new.extend_from_slice(bytes);
        self.skip_to(offset);
    }

    /// Leaves out the old bytes up to `offset`.
    pub fn skip_to(&mut self, offset: usize) {
        self.cursor = self.cursor.max(offset);
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), EditProblem> {
        self.check.step()?;
        self.check_growth(bytes.len())?;
        self.new.extend_from_slice(bytes);
        Ok(())
    }

    /// Ends the line drafted so far, if it is open.
    pub fn close_line(&mut self, ending: &[u8]) -> Result<(), EditProblem> {
        if self.new.last().is_some_and(|&byte| byte != b'\n') { self.push(ending) } else { Ok(()) }
    }

    /// Keeps the rest of the old bytes.
    pub fn finish(mut self) -> Result<Drafted, EditProblem> {
        self.keep_to(self.old.len());
        self.check_growth(0)?;
        Ok(Drafted { view: self.new, kept: self.kept })
    }

    /// The view of a file that is not UTF-8 may be past the limit from the start.
    fn check_growth(&self, more: usize) -> Result<(), EditProblem> {
        if self.new.len() + more > MAX_TEXT_BYTES.max(self.old.len()) { Err(EditProblem::TooLarge) } else { Ok(()) }
    }
}

impl Drafted {
    /// Takes the ending off the last line, unless that line is empty and would vanish with it.
    pub fn open_last_line(&mut self) {
        let open = split_ending(&self.view).0;
        if open.last().is_some_and(|&byte| byte != b'\n') {
            self.view.truncate(open.len());
            self.kept.truncate(self.view.len());
        }
    }
}
