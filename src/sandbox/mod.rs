//! Where the server may go: roots, directory handles, and the one resolution of a path.
//!
//! Below a root, everything is reached from a handle by a single name, and no open follows a link.

mod dir;
pub mod names;
pub mod platform;
mod resolve;
mod roots;
mod witness;

pub use dir::{Dir, Entry, Folder, Kind, Metadata, Stamp};
pub use resolve::{Found, LastLink, Links, Obstacle, Resolution, Resolver, Trail};
pub use roots::{Access, Root, RootError, Roots, expand_home, normalize, real_path};
pub use witness::{Handles, MOST_KEPT, Source, Witnesses};
