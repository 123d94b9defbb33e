//! Tells by indentation whether a line has turned up in a block other than its own.
//!
//! Say `return x` stood under `def load():`, and now stands under `def load_old():`. If `def load():` is gone, the
//! function was renamed. If it is still there, the line is in a copy or in a neighbour that ends the same way.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use crate::text::{Fingerprint, LineRole};

/// The blocks of two versions of a file.
pub(super) struct Blocks {
    old: Vec<NestedLine>,
    new: Vec<NestedLine>,
    new_paths: foldhash::HashSet<u64>,
}

#[derive(Clone, Copy)]
struct NestedLine {
    fingerprint: Fingerprint,
    /// The line that heads the block which this one is in.
    header: Option<usize>,
    /// A hash of the line and of all the headers above it.
    path: u64,
}

impl Blocks {
    pub fn new(old: &[Fingerprint], new: &[Fingerprint]) -> Self {
        let hasher = RandomState::default();
        let (old, new) = (nest(old, &hasher), nest(new, &hasher));
        Self { new_paths: new.iter().map(|line| line.path).collect(), old, new }
    }

    /// Whether a header of the old line still exists, while the new line has another of the same kind in its place.
    pub fn changes_block(&self, old_line: usize, new_line: usize) -> bool {
        // A closing bracket has nothing to be known by but the line that it closes, and how far up that is.
        let opener = |lines: &[NestedLine], line: usize| {
            let header = lines.get(line)?.header?;
            Some((lines.get(header)?.fingerprint, line - header))
        };
        let is_bracket = self.old.get(old_line).is_some_and(|line| line.fingerprint.role() == LineRole::Continuation);
        if is_bracket
            && let Some((old, new)) = opener(&self.old, old_line).zip(opener(&self.new, new_line))
            && old.0 != new.0
            && old.1 != new.1
        {
            return true;
        }
        let mut new_headers = headers(&self.new, new_line).peekable();
        for old in headers(&self.old, old_line) {
            while new_headers.next_if(|new| new.fingerprint.indent > old.fingerprint.indent).is_some() {}
            let Some(new) = new_headers.peek() else { break };
            if new.path == old.path {
                break;
            }
            let kind = |line: &NestedLine| (line.fingerprint.indent, line.fingerprint.role());
            if kind(new) == kind(old) && self.new_paths.contains(&old.path) {
                return true;
            }
        }
        false
    }
}

/// The headers above a line, innermost first.
fn headers(lines: &[NestedLine], line: usize) -> impl Iterator<Item = &NestedLine> {
    std::iter::successors(lines.get(line), |line| lines.get(line.header?)).skip(1)
}

fn nest(fingerprints: &[Fingerprint], hasher: &RandomState) -> Vec<NestedLine> {
    let mut lines = Vec::with_capacity(fingerprints.len());
    // The statements whose blocks have not ended, outermost first.
    let mut open: Vec<(usize, NestedLine)> = Vec::new();
    for (index, &fingerprint) in fingerprints.iter().enumerate() {
        while open.pop_if(|(_, header)| fingerprint.ends_block_of(header.fingerprint)).is_some() {}
        let path = hasher.hash_one((open.last().map(|(_, header)| header.path), fingerprint));
        let line = NestedLine { fingerprint, header: open.last().map(|&(index, _)| index), path };
        lines.push(line);
        open.extend(fingerprint.is_statement().then_some((index, line)));
    }
    lines
}
