//! Tagged lines, anchors, edits, and the replies that show them. Nothing here does I/O.
//!
//! The invariant: an anchor that the server showed lands on the line it showed, or is refused.
//!
//! A tool wraps a file's bytes in a [`Text`](crate::text::Text), and shows or edits it through the shared [`Memory`]. Every kind of edit
//! yields a [`Change`]. The tool writes its bytes and only then calls [`Memory::commit`], whose result is the one
//! source of anchors for the new content, so a dry run or a failed write cannot hand any out.

mod align;
mod anchor;
mod anchored;
mod blocks;
mod change;
mod copies;
mod diff;
mod draft;
mod error;
mod history;
mod indent;
mod look_alike;
mod matching;
mod memory;
mod operation;
mod pasted;
mod render;
mod replace;
mod reply;
mod resolve;
mod rewrite;
mod runs;
mod show;
mod tagged_lines;
mod text_edit;

#[cfg(test)]
mod tests;

pub use anchor::InvalidFileHash;
pub use anchored::{AnchoredEdit, OnConflict};
pub use change::Change;
pub use error::{EditError, EditProblem};
pub use memory::Memory;
pub use operation::{OpType, Operation};
pub use render::{START_BYTE_NOTICE_BYTES, cut_notice, page_notice, push_tagged_line, start_byte_notice};
pub use replace::{Expansion, Replaced, Replacement};
pub use reply::Committed;
pub use show::{Hit, Hits, tagged_hit};
pub use text_edit::TextEdit;
