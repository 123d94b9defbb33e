//! All text logic: tagged lines, anchors, edits, and the replies that show them. Nothing here does I/O.
//!
//! The invariant: an anchor that the server showed lands on the line it showed, or is refused.
//!
//! A tool wraps a file's bytes in a [`Text`], and shows or edits it through the shared [`Memory`]. Every kind of edit
//! yields a [`Change`]. The tool writes its bytes and only then calls [`Memory::commit`], whose result is the one
//! source of anchors for the new content, so a dry run or a failed write cannot hand any out.

mod align;
mod anchor;
mod anchored;
mod change;
mod diff;
mod draft;
mod history;
mod indent;
mod listing;
mod matching;
mod memory;
mod operation;
mod pasted;
mod refusal;
mod render;
mod replace;
mod reply;
mod resolve;
mod runs;
mod show;
mod text_edit;

#[cfg(test)]
mod tests;

pub use crate::text::{FileHash, MAX_TEXT_BYTES, Text, file_hash};
pub use anchor::InvalidFileHash;
pub use anchored::{AnchoredEdit, OnConflict};
pub use change::Change;
pub use memory::Memory;
pub use operation::{OpType, Operation};
pub use refusal::{Reason, Refusal};
pub use render::{cut_notice, page_notice, push_tagged_line};
pub use replace::{Expansion, Replaced, Replacement};
pub use reply::Committed;
pub use show::{Hits, Selection};
pub use text_edit::TextEdit;
