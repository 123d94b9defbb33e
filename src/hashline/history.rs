//! What is remembered of one file: its recent versions, what was shown of each, and how each led to the next.
//!
//! Versions form one chain in the order they were seen, so content that returns is a new version. Only the last keeps
//! its fingerprints. Trimming the chain can turn an edit into a refusal, but never gives an anchor another meaning.

use std::collections::VecDeque;
use std::ops::Range;

use super::align::certain_lines;
use super::anchor::Anchor;
use super::render::Coverage;
use super::runs::Runs;
use crate::text::{FileFormat, FileHash, Hashes, Text};

const MAX_VERSIONS: usize = 1024;
const MAX_BYTES: usize = 4 << 20;

/// A version's place in the chain, valid until the chain is next trimmed.
pub(super) type VersionId = usize;

/// One line as it was shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shown {
    pub line: u32,
    pub tag: u8,
    pub coverage: Coverage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Author {
    Server,
    Outside,
}

#[derive(Debug)]
struct Version {
    digest: u64,
    format: FileFormat,
    file_hash: FileHash,
    line_count: usize,
    /// Sorted, one entry a line.
    shown: Vec<Shown>,
    author: Author,
    /// The lines that came from the version before.
    inherited: Runs,
}

impl Version {
    fn shown_at(&self, line: usize) -> Option<Shown> {
        let at = self.shown.binary_search_by_key(&line, |shown| shown.line as usize).ok()?;
        self.shown.get(at).copied()
    }

    fn bytes(&self) -> usize {
        self.shown.capacity() * size_of::<Shown>() + self.inherited.heap_bytes()
    }
}

#[derive(Debug, Default)]
pub(super) struct History {
    versions: VecDeque<Version>,
    latest: Option<Hashes>,
}

impl History {
    /// Makes `text` the current version. If it is not that already, someone else has changed the file.
    pub fn observe(&mut self, text: &Text) {
        if let Some(hashes) = self.latest.as_ref().filter(|_| self.holds(self.current(), text)) {
            return text.adopt_hashes(hashes);
        }
        // The same bytes read in another encoding are the same lines, with other tags.
        if self.versions.back().is_some_and(|last| last.digest == text.digest() && last.line_count == text.line_count())
        {
            return self.push(text, Author::Server, Runs::identity(text.line_count()));
        }
        let old = self.latest.as_ref().and_then(|hashes| hashes.fingerprints.as_deref());
        let inherited = match (old, text.hashes().fingerprints.as_deref()) {
            (Some(old), Some(new)) => certain_lines(old, new),
            _ => Runs::default(),
        };
        self.push(text, Author::Outside, inherited);
    }

    /// Records that this server turned `before` into `after`, keeping the lines in `kept`.
    pub fn record_edit(&mut self, before: &Text, after: &Text, kept: &Runs) {
        if self.versions.is_empty() || before.digest() == after.digest() {
            return self.observe(after);
        }
        // A read can see the written file before the edit is recorded, and takes it for a change from outside.
        let current = self.current();
        let overtaken = current > 0 && self.holds(current, after) && self.holds(current - 1, before);
        if let Some(version) = self.versions.back_mut().filter(|_| overtaken) {
            (version.author, version.inherited) = (Author::Server, kept.clone());
        } else {
            self.observe(before);
            self.push(after, Author::Server, kept.clone());
        }
    }

    /// Records lines of the current version as shown.
    pub fn record_shown(&mut self, lines: Vec<Shown>) {
        let Some(Version { shown, .. }) = self.versions.back_mut() else { return };
        if *shown == lines {
            return;
        }
        shown.extend(lines);
        // The stable sort merges sorted runs in linear time. It puts a whole line before a cut one, which then goes.
        shown.sort();
        shown.dedup_by_key(|shown| shown.line);
        shown.shrink_to_fit();
    }

    pub fn current(&self) -> VersionId {
        self.versions.len().saturating_sub(1)
    }

    /// The versions that have this hash, latest first.
    pub fn named(&self, hash: FileHash) -> impl Iterator<Item = VersionId> {
        self.latest_first().filter(move |(_, version)| version.file_hash == hash).map(|(id, _)| id)
    }

    pub fn showed(&self, id: VersionId, anchor: Anchor) -> bool {
        let shown = self.versions.get(id).and_then(|version| version.shown_at(anchor.line));
        shown.is_some_and(|shown| shown.tag == anchor.tag)
    }

    pub fn last_to_show(&self, anchor: Anchor) -> Option<VersionId> {
        (0..self.versions.len()).rfind(|&id| self.showed(id, anchor))
    }

    /// Takes an anchor back from the versions that share their hash with a later one.
    pub fn withdraw_from_namesakes(&mut self, hash: FileHash, anchor: Anchor) {
        for version in self.versions.iter_mut().rev().filter(|version| version.file_hash == hash).skip(1) {
            version.shown.retain(|shown| (shown.line as usize, shown.tag) != (anchor.line, anchor.tag));
        }
    }

    pub fn same_content(&self, a: VersionId, b: VersionId) -> bool {
        let digest = |id| self.versions.get(id).map(|version| version.digest);
        digest(a) == digest(b)
    }

    pub fn changed_outside_since(&self, id: VersionId) -> bool {
        self.after(id).any(|version| version.author == Author::Outside)
    }

    /// Where a line of a version is now, if that is certain and it is unchanged.
    pub fn follow(&self, id: VersionId, line: usize) -> Option<usize> {
        self.after(id).try_fold(line, |line, version| version.inherited.forward(line))
    }

    /// Roughly where a line of a version is now, whatever became of it.
    pub fn follow_near(&self, id: VersionId, line: usize) -> usize {
        self.after(id).fold(line, |line, version| version.inherited.forward_near(line))
    }

    /// Whether current lines have stood together and unchanged since a version.
    pub fn intact_since(&self, id: VersionId, lines: Range<usize>) -> bool {
        self.after(id).try_rfold(lines, |lines, version| version.inherited.backward(lines)).is_some()
    }

    /// The places in the current version that differ from an earlier one.
    pub fn changed_since(&self, id: VersionId) -> Vec<Range<usize>> {
        let line_count = |id| self.versions.get(id).map_or(0, |version| version.line_count);
        let kept = self.after(id).fold(Runs::identity(line_count(id)), |kept, version| kept.then(&version.inherited));
        kept.gaps(line_count(id), line_count(self.current())).map(|gap| gap.new).collect()
    }

    /// Whether a current line has been shown, but never whole.
    pub fn only_shown_cut(&self, line: usize) -> bool {
        let (mut place, mut cut) = (Some(line), false);
        for (_, version) in self.latest_first() {
            let Some(line) = place else { break };
            match version.shown_at(line).map(|shown| shown.coverage) {
                Some(Coverage::Whole) => return false,
                Some(Coverage::Cut) => cut = true,
                None => {}
            }
            place = version.inherited.backward(line..line + 1).map(|lines| lines.start);
        }
        cut
    }

    /// The current lines that have been shown cut, in no order.
    pub fn lines_shown_cut(&self) -> impl Iterator<Item = usize> {
        self.latest_first().flat_map(move |(id, version)| {
            let cut = version.shown.iter().filter(|shown| shown.coverage == Coverage::Cut);
            cut.filter_map(move |shown| self.follow(id, shown.line as usize))
        })
    }

    /// Forgets the oldest versions until the rest is within bounds, and returns its size in bytes.
    pub fn trim(&mut self) -> usize {
        let fingerprints = self.latest.as_ref().and_then(|hashes| hashes.fingerprints.as_deref());
        let fixed = fingerprints.map_or(0, size_of_val) + self.versions.capacity() * size_of::<Version>();
        let mut bytes = fixed + self.versions.iter().map(Version::bytes).sum::<usize>();
        while bytes > MAX_BYTES || self.versions.len() > MAX_VERSIONS {
            let Some(oldest) = self.versions.front_mut() else { break };
            bytes -= oldest.bytes();
            oldest.inherited = Runs::default();
            oldest.shown = Vec::new();
            if self.versions.len() == 1 {
                break;
            }
            self.versions.pop_front();
            if let Some(next) = self.versions.front_mut() {
                bytes -= std::mem::take(&mut next.inherited).heap_bytes();
            }
        }
        size_of::<Self>() + bytes
    }

    fn push(&mut self, text: &Text, author: Author, inherited: Runs) {
        let (digest, file_hash, line_count) = (text.digest(), text.file_hash(), text.line_count());
        self.versions.push_back(Version {
            digest,
            format: text.format(),
            file_hash,
            line_count,
            shown: Vec::new(),
            author,
            inherited,
        });
        self.latest = Some(text.hashes().clone());
    }

    fn holds(&self, id: VersionId, text: &Text) -> bool {
        self.versions.get(id).is_some_and(|version| version.digest == text.digest() && version.format == text.format())
    }

    fn after(&self, id: VersionId) -> impl DoubleEndedIterator<Item = &Version> {
        self.versions.iter().skip(id + 1)
    }

    fn latest_first(&self) -> impl Iterator<Item = (VersionId, &Version)> {
        self.versions.iter().enumerate().rev()
    }
}
