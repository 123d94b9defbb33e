//! The one model of a file's content: its bytes, a UTF-8 view of them, and the view's lines.
//!
//! Only LF and CRLF end a line, and a final line ending starts no further line. Lines count from 0 everywhere but in
//! anchors and messages. Whatever takes a pass over the file is computed when first needed.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use fnv::FnvHasher;
use foldhash::quality::RandomState;

use super::encoding::Encoding;
use super::hash::{FileHash, file_hash, fingerprint, line_tag};
use super::lines::split_ending;

/// The size of the largest file that is edited in memory. No edit grows a file past it.
pub const MAX_TEXT_BYTES: usize = 256 << 20;

/// Longer files get no fingerprints, so their lines are followed through anchored and text edits only.
pub(crate) const MAX_COMPARED_LINES: usize = 250_000;

/// One version of a file's content. Clones share it.
#[derive(Debug, Clone)]
pub struct Text(Arc<Content>);

#[derive(Debug)]
struct Content {
    bytes: Vec<u8>,
    encoding: Encoding,
    decoded: Option<Vec<u8>>,
    /// Where each line starts in the view, and then the view's length.
    bounds: OnceLock<Vec<usize>>,
    hashes: OnceLock<Hashes>,
    digest: OnceLock<u64>,
}

/// What the FNV pass over a text yields.
#[derive(Debug, Clone)]
pub(crate) struct Hashes {
    pub file: FileHash,
    pub fingerprints: Option<Arc<[u64]>>,
}

impl Text {
    /// Takes a file's exact bytes. Any bytes will do.
    pub fn new(bytes: Vec<u8>) -> Self {
        let encoding = Encoding::detect(&bytes);
        let decoded = encoding.decode(&bytes);
        let (bounds, hashes, digest) = Default::default();
        Self(Arc::new(Content { bytes, encoding, decoded, bounds, hashes, digest }))
    }

    /// The file's exact bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The content as UTF-8 without a byte order mark. Invalid bytes are left as they are.
    pub fn view(&self) -> &[u8] {
        let Content { bytes, encoding, decoded, .. } = &*self.0;
        decoded.as_deref().or_else(|| bytes.get(encoding.mark().len()..)).unwrap_or_default()
    }

    /// The hash by which edits name this version.
    pub fn file_hash(&self) -> FileHash {
        self.hashes().file
    }

    /// The number of lines; an empty file has none.
    pub fn line_count(&self) -> usize {
        self.bounds().len() - 1
    }

    /// The index of the line that holds a byte of the view. An offset past the last byte gives the line count.
    pub fn line_at(&self, offset: usize) -> usize {
        self.bounds().partition_point(|&start| start <= offset) - 1
    }

    /// A line without its ending; empty past the last line.
    pub fn line(&self, index: usize) -> &[u8] {
        split_ending(self.lines(index..index.saturating_add(1))).0
    }

    /// Some lines with their endings.
    pub(crate) fn lines(&self, lines: Range<usize>) -> &[u8] {
        self.view().get(self.offset(lines.start)..self.offset(lines.end)).unwrap_or_default()
    }

    /// Where a line starts in the view; the view's length past the last line.
    pub(crate) fn offset(&self, line: usize) -> usize {
        self.bounds().get(line).copied().unwrap_or_else(|| self.view().len())
    }

    /// A line's own ending, which only the last can lack.
    pub(crate) fn ending(&self, line: usize) -> &'static [u8] {
        split_ending(self.lines(line..line + 1)).1
    }

    /// The ending for a new line next to `line`.
    pub(crate) fn ending_near(&self, line: usize) -> &'static [u8] {
        let line = line.min(self.line_count().saturating_sub(1));
        let candidates = [self.ending(line), self.ending(line.saturating_sub(1))];
        candidates.into_iter().find(|ending| !ending.is_empty()).unwrap_or(b"\n")
    }

    pub(crate) fn tag(&self, line: usize) -> Option<u8> {
        match self.0.hashes.get().and_then(|hashes| hashes.fingerprints.as_deref()) {
            Some(fingerprints) => fingerprints.get(line).map(|&fingerprint| fingerprint as u8),
            None => (line < self.line_count()).then(|| line_tag(self.line(line))),
        }
    }

    pub(crate) fn encoding(&self) -> Encoding {
        self.0.encoding
    }

    /// Tells versions apart within this process. The file hash has too few bits for that, and is far slower.
    pub(crate) fn digest(&self) -> u64 {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        *self.0.digest.get_or_init(|| SEED.hash_one(self.bytes()))
    }

    pub(crate) fn hashes(&self) -> &Hashes {
        self.0.hashes.get_or_init(|| self.compute_hashes())
    }

    /// Skips the FNV pass, given the hashes of a text with the same digest.
    pub(crate) fn adopt_hashes(&self, hashes: &Hashes) {
        self.0.hashes.get_or_init(|| hashes.clone());
    }

    fn compute_hashes(&self) -> Hashes {
        if self.line_count() > MAX_COMPARED_LINES {
            return Hashes { file: file_hash(self.bytes()), fingerprints: None };
        }
        let mut file = FnvHasher::default();
        file.write(self.encoding().mark());
        let view = self.view();
        let fingerprints = self.bounds().array_windows().map(|&[start, end]| {
            let (line, ending) = split_ending(view.get(start..end).unwrap_or_default());
            let fingerprint = fingerprint(line, &mut file);
            file.write(ending);
            fingerprint
        });
        let fingerprints = Some(fingerprints.collect());
        let file = if self.0.decoded.is_some() { file_hash(self.bytes()) } else { FileHash::from_hasher(&file) };
        Hashes { file, fingerprints }
    }

    fn bounds(&self) -> &[usize] {
        self.0.bounds.get_or_init(|| {
            let view = self.view();
            let mut bounds = Vec::with_capacity(memchr::memchr_iter(b'\n', view).count() + 2);
            bounds.push(0);
            bounds.extend(memchr::memchr_iter(b'\n', view).map(|at| at + 1));
            if bounds.last() != Some(&view.len()) {
                bounds.push(view.len());
            }
            bounds
        })
    }
}
