//! Which lines, or bytes, of one version survive in another, and where.
//!
//! Runs are in order on both sides and never touch on both, so a range is intact exactly when one run holds it.

use std::ops::Range;

/// `len` items that start at `old` in one version and at `new` in the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Run {
    pub old: usize,
    pub new: usize,
    pub len: usize,
}

impl Run {
    pub fn old_end(self) -> usize {
        self.old + self.len
    }

    pub fn new_end(self) -> usize {
        self.new + self.len
    }
}

/// A place where `old` gave way to `new`. One of them may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Gap {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Runs(Vec<Run>);

impl Runs {
    pub fn identity(len: usize) -> Self {
        Self::from_iter([Run { old: 0, new: 0, len }])
    }

    /// Adds a run that lies after all others.
    pub fn push(&mut self, run: Run) {
        match self.0.last_mut() {
            _ if run.len == 0 => {}
            Some(last) if last.old_end() == run.old && last.new_end() == run.new => last.len += run.len,
            _ => self.0.push(run),
        }
    }

    /// Drops what lies past the first `len` items of the new side.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(self.0.partition_point(|run| run.new < len));
        if let Some(last) = self.0.last_mut() {
            last.len = last.len.min(len - last.new);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Run> {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Run>()
    }

    /// Where an old item is now, if it survived.
    pub fn forward(&self, old: usize) -> Option<usize> {
        let run = self.last_where(|run| run.old <= old)?;
        (old < run.old_end()).then(|| run.new + (old - run.old))
    }

    /// Where a new range was, if all of it was there in one piece.
    pub fn backward(&self, new: Range<usize>) -> Option<Range<usize>> {
        let run = self.last_where(|run| run.new <= new.start)?;
        let start = run.old + (new.start - run.new);
        (new.end <= run.new_end()).then(|| start..start + new.len())
    }

    /// Where an old item is now, or else the best guess at what took its place.
    pub fn forward_near(&self, old: usize) -> usize {
        let guess = self.last_where(|run| run.old <= old).map_or(old, |run| run.new + (old - run.old));
        let next = self.0.get(self.0.partition_point(|run| run.old <= old));
        next.map_or(guess, |next| guess.min(next.new))
    }

    /// Where a new item was, or else where the text that it replaced began.
    pub fn backward_near(&self, new: usize) -> usize {
        self.last_where(|run| run.new <= new).map_or(0, |run| run.old + (new - run.new).min(run.len))
    }

    /// What survives both this step and the next.
    pub fn then(&self, next: &Self) -> Self {
        let mut both = Self::default();
        let (mut firsts, mut seconds) = (self.iter().peekable(), next.iter().peekable());
        while let (Some(&first), Some(&second)) = (firsts.peek(), seconds.peek()) {
            let (start, end) = (first.new.max(second.old), first.new_end().min(second.old_end()));
            let (old, new) = (first.old + (start - first.new), second.new + (start - second.old));
            both.push(Run { old, new, len: end.saturating_sub(start) });
            if first.new_end() == end {
                firsts.next();
            } else {
                seconds.next();
            }
        }
        both
    }

    /// What lies between the runs, given the lengths of both sides.
    pub fn gaps(&self, old_len: usize, new_len: usize) -> impl Iterator<Item = Gap> {
        let mut previous = Run { old: 0, new: 0, len: 0 };
        self.iter().chain([Run { old: old_len, new: new_len, len: 0 }]).filter_map(move |run| {
            let gap = Gap { old: previous.old_end()..run.old, new: previous.new_end()..run.new };
            previous = run;
            (!gap.old.is_empty() || !gap.new.is_empty()).then_some(gap)
        })
    }

    fn last_where(&self, before: impl Fn(&Run) -> bool) -> Option<Run> {
        self.0.get(self.0.partition_point(before).checked_sub(1)?).copied()
    }
}

impl FromIterator<Run> for Runs {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let mut all = Self::default();
        runs.into_iter().for_each(|run| all.push(run));
        all
    }
}
