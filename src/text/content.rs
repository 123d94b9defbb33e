//! The one model of a file's content: its bytes, a UTF-8 view of them, and the view's lines.
//!
//! Only LF and CRLF end a line, and a final line ending starts no further line. Lines count from 0 everywhere but in
//! anchors and messages. Whatever takes a pass over the file is computed when first needed.

use std::convert::Infallible;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use fnv::FnvHasher;
use foldhash::quality::RandomState;

use super::Fingerprint;
use super::encoding::{EncodeError, Encoding, FileFormat};
use super::hash::{FileHash, file_hash, line_tag};
use super::line_index::LineIndex;
use super::lines::split_ending;
use crate::control::{Control, Stopped};

/// The size of the largest file that is edited in memory. No edit grows a file past it.
pub const MAX_TEXT_BYTES: usize = 256 << 20;

/// Longer files get no fingerprints, so their lines are followed through anchored and text edits only.
pub(crate) const MAX_COMPARED_LINES: usize = 250_000;

/// One version of a file's content. Clones share it.
#[derive(Debug, Clone)]
pub struct Text(Arc<TextData>);

#[derive(Debug)]
struct TextData {
    bytes: Vec<u8>,
    named: Option<Encoding>,
    format: FileFormat,
    mark_len: usize,
    decoded: Option<Vec<u8>>,
    index: OnceLock<LineIndex>,
    is_utf8: OnceLock<bool>,
    hashes: OnceLock<Hashes>,
    digest: OnceLock<u64>,
}

/// What the FNV pass over a text yields.
#[derive(Debug, Clone)]
pub(crate) struct Hashes {
    pub file: FileHash,
    pub fingerprints: Option<Arc<[Fingerprint]>>,
}

/// The view.
impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self.view()
    }
}

impl Text {
    /// Takes the exact bytes of a file whose encoding no call has named. Any bytes will do.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self::decode(bytes, None)
    }

    /// Takes a file's exact bytes, and the encoding that the call names. A byte order mark outranks it.
    pub fn decode(bytes: Vec<u8>, named: Option<Encoding>) -> Self {
        let Ok(text) = Self::decode_while(bytes, named, || Ok::<(), Infallible>(()));
        text
    }

    /// The same for a file that may be large. It stops when `control` says so.
    pub fn try_decode(bytes: Vec<u8>, named: Option<Encoding>, control: &Control) -> Result<Self, Stopped> {
        control.check()?;
        Self::decode_while(bytes, named, || control.check())
    }

    fn decode_while<E>(bytes: Vec<u8>, named: Option<Encoding>, check: impl Fn() -> Result<(), E>) -> Result<Self, E> {
        let format = FileFormat::of(&bytes, named);
        let decoded = format.decode(&bytes, check)?;
        let (index, is_utf8, hashes, digest) = Default::default();
        Ok(Self(Arc::new(TextData {
            bytes,
            named,
            format,
            mark_len: format.mark().len(),
            decoded,
            index,
            is_utf8,
            hashes,
            digest,
        })))
    }

    /// Whether the file has bytes that are not UTF-8, and nothing says what they are.
    pub fn needs_encoding(&self) -> bool {
        !self.format().is_declared() && !*self.0.is_utf8.get_or_init(|| str::from_utf8(self.bytes()).is_ok())
    }

    /// Refuses to let `new_text` into this file if that could mix two encodings.
    pub(crate) fn check_can_hold(&self, new_text: &str) -> Result<(), EncodeError> {
        if !new_text.is_ascii() && self.needs_encoding() { Err(EncodeError::EncodingNeeded) } else { Ok(()) }
    }

    /// Refuses a match at this offset of `view` that may start inside a character of an unknown encoding. In Shift-JIS,
    /// GBK and Big5, the later bytes of one can be ASCII.
    pub(crate) fn check_starts_a_character(&self, view: &[u8], offset: usize) -> Result<(), EncodeError> {
        let pair = offset.checked_sub(1).and_then(|before| view.get(before..=offset));
        let may_be_inside = matches!(pair, Some([0x81..=0xfe, b'0'..=b'9' | b'@'..=b'~']));
        if may_be_inside && self.needs_encoding() { Err(EncodeError::UnclearMatch) } else { Ok(()) }
    }

    /// This file with an edited view. What the edit left alone keeps its bytes, or else this fails.
    pub(crate) fn edited(&self, mut view: Vec<u8>, control: &Control) -> Result<Self, EncodeError> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        self.format().check_reversible(self.bytes(), self.view(), control)?;
        if !self.format().mark().is_empty() && view.starts_with(MARK) && !self.view().starts_with(MARK) {
            view.drain(..MARK.len());
        }
        Ok(Self::try_decode(self.format().encode(view, control)?, self.0.named, control)?)
    }

    /// This file with all new content. Its byte order mark and encoding stay, unless the call names another encoding.
    pub(crate) fn rewritten(&self, mut content: String, control: &Control) -> Result<Self, EncodeError> {
        let format = FileFormat::for_rewrite(self.bytes(), self.0.named);
        if !format.mark().is_empty() && content.starts_with('\u{feff}') {
            content.remove(0);
        }
        Ok(Self::try_decode(format.encode(content.into_bytes(), control)?, self.0.named, control)?)
    }

    /// The file's exact bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The content as UTF-8 without a byte order mark. Invalid bytes are left as they are.
    #[inline]
    pub fn view(&self) -> &[u8] {
        let TextData { bytes, mark_len, decoded, .. } = &*self.0;
        decoded.as_deref().or_else(|| bytes.get(*mark_len..)).unwrap_or_default()
    }

    /// The hash by which edits name this version.
    pub fn file_hash(&self) -> FileHash {
        self.hashes().file
    }

    /// The number of lines; an empty file has none.
    pub fn line_count(&self) -> usize {
        self.index().line_count
    }

    /// The index of the line that holds a byte of the view. An offset past the last byte gives the line count.
    pub fn line_at(&self, offset: usize) -> usize {
        self.index().line_at(self.view(), offset)
    }

    /// A line without its ending; empty past the last line.
    pub fn line(&self, index: usize) -> &[u8] {
        split_ending(self.lines(index..index.saturating_add(1))).0
    }

    /// Some lines with their endings.
    #[inline]
    pub(crate) fn lines(&self, lines: Range<usize>) -> &[u8] {
        let (view, index) = (self.view(), self.index());
        view.get(index.start(view, lines.start)..index.start(view, lines.end)).unwrap_or_default()
    }

    /// Where a line starts in the view; the view's length past the last line.
    #[inline]
    pub(crate) fn offset(&self, line: usize) -> usize {
        self.index().start(self.view(), line)
    }

    /// The `start_byte` of a line's first byte.
    pub(crate) fn start_byte(&self, line: usize) -> usize {
        self.format().first_offset() + self.offset(line)
    }

    /// A line's own ending, which only the last can lack.
    pub(crate) fn ending(&self, line: usize) -> &'static [u8] {
        split_ending(self.lines(line..line + 1)).1
    }

    /// The ending for a new line next to `line`.
    pub(crate) fn ending_near(&self, line: usize) -> &'static [u8] {
        let line = line.min(self.line_count().saturating_sub(1));
        let mut candidates = [line, line.saturating_sub(1)].into_iter().map(|line| self.ending(line));
        candidates.find(|ending| !ending.is_empty()).unwrap_or(b"\n")
    }

    pub(crate) fn tag(&self, line: usize) -> Option<u8> {
        match self.0.hashes.get().and_then(|hashes| hashes.fingerprints.as_deref()) {
            Some(fingerprints) => fingerprints.get(line).map(|fingerprint| fingerprint.tag),
            None => (line < self.line_count()).then(|| line_tag(self.line(line))),
        }
    }

    pub(crate) fn format(&self) -> FileFormat {
        self.0.format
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
        file.write(self.format().mark());
        let (view, index, mut end) = (self.view(), self.index(), 0);
        let fingerprints = (1..self.line_count() + 1).map(|next| {
            let start = std::mem::replace(&mut end, index.start(view, next));
            let (line, ending) = split_ending(view.get(start..end).unwrap_or_default());
            let fingerprint = Fingerprint::while_hashing_file(line, &mut file);
            file.write(ending);
            fingerprint
        });
        let fingerprints = Some(fingerprints.collect());
        let file = if self.0.decoded.is_some() { file_hash(self.bytes()) } else { FileHash::from_hasher(&file) };
        Hashes { file, fingerprints }
    }

    fn index(&self) -> &LineIndex {
        self.0.index.get_or_init(|| LineIndex::new(self.view()))
    }
}
