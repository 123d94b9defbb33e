//! Where the server may go: roots, the one resolution of a path, and news of what changed on the disk.
//!
//! Below a root, everything is reached from a directory's handle by a single name, and no open follows a link.

mod changes;
mod entry;
mod folder;
mod lock;
pub mod names;
mod place;
pub mod platform;
mod resolve;
mod roots;

pub use changes::{Changed, Dependencies, Interest, WatchId, Watcher};
pub use entry::{Attributes, DirEntry, Kind, Metadata, Stamp};
pub use folder::Folder;
pub use lock::{ChangeLock, LockGuard};
pub use place::{CompactPath, NewDirectory, Place, is_temporary_name};
pub use resolve::{Found, LastLink, Links, Location, Obstacle, Resolution, Resolver};
pub use roots::{Access, Root, RootError, RootId, Roots, expand_home, normalize, real_path};
