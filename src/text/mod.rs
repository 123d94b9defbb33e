//! What a file's bytes mean as text: encodings, lines, hashes, the test for binary files, and windows of a stream.
//!
//! Nothing here opens a file. The invariant: decoding a file and encoding it again never changes a byte.

mod binary;
mod content;
mod encoding;
mod hash;
mod lines;
mod window;

pub use binary::{expect_text, is_binary};
pub(crate) use content::{Hashes, MAX_COMPARED_LINES};
pub use content::{MAX_TEXT_BYTES, Text};
pub(crate) use hash::line_tag;
pub use hash::{FileHash, file_hash};
pub(crate) use lines::{EndingFinder, split_ending};
pub(crate) use window::read_more;
pub use window::{Span, Window, count_lines, window};
