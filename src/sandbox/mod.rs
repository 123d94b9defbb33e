//! Where the server may go: roots, the one resolution of a path, and news of what changed on the disk.
//!
//! Below a root, everything is reached from a directory's handle by a single name, and no open follows a link.

mod changes;
mod confinement;
mod entry;
mod folder;
mod lock;
pub mod names;
mod paths;
mod place;
pub mod platform;
mod resolve;
mod roots;

pub use changes::{Changed, Dependencies, Interest, WatchId, Watcher};
pub use confinement::Confinement;
pub use entry::{Attributes, DirEntry, Kind, Metadata, Stamp, file_id, file_id_at};
pub use folder::Folder;
pub use lock::{ChangeLock, LockGuard};
pub use paths::{
    canonicalize, expand_home, is_on_other_share, is_top_of_repository, moved_along, normalize, real_path,
    real_path_keeping_last_link, with_slashes,
};
pub use place::{CompactPath, NewDirectory, Place, is_temporary_name};
pub use platform::metadata_at;
pub use resolve::{Found, LastLink, Links, Location, MOST_LINKS, Obstacle, Resolution, Resolver};
pub use roots::{Access, Root, RootError, RootId, Roots};
