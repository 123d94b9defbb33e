//! What a file's bytes mean as text: encodings, lines, hashes, the test for binary files, and windows of a stream.
//!
//! Nothing here opens a file. The invariant: an edit never changes a byte that it does not name.

mod binary;
mod content;
mod encoding;
mod fingerprint;
mod hash;
mod line_index;
mod lines;
mod selection;
#[cfg(test)]
mod tests;
mod utf16;
mod window;

pub(crate) use binary::has_invalid_utf8;
pub use binary::{expect_no_unmarked_utf16, expect_text, is_binary};
pub(crate) use content::{Hashes, MAX_COMPARED_LINES};
pub use content::{MAX_TEXT_BYTES, Text};
pub(crate) use encoding::FileFormat;
pub use encoding::{EncodeError, Encoding, NOT_UTF8_NOTICE, UnknownEncoding};
pub(crate) use fingerprint::{Fingerprint, LineRole};
pub(crate) use hash::line_tag;
pub use hash::{FileHash, file_hash};
pub use lines::CR_ENDINGS_NOTICE;
pub(crate) use lines::{EndingFinder, has_only_cr_endings, split_ending};
pub use selection::{LineRangeError, LineSelection};
pub(crate) use window::read_more;
pub use window::{Window, WindowSpan, count_lines, decoded, first_offset, window};
