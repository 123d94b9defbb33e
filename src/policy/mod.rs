//! Turns flags, AGENTS.md frontmatter, `.gitignore` and `.cedar` files into a snapshot of Cedar policies, which knows
//! the origin of each and every path that it was read from.
//!
//! Cedar cannot match globs, so matching and precedence are settled here, and reach Cedar as membership in `Pattern`
//! entities. Nothing here allows or denies. A source that cannot be understood becomes a policy that forbids.

mod cedar;
mod clients;
mod command_run;
mod entry;
mod facts;
mod filter;
mod flags;
pub mod frontmatter;
mod git;
mod glob;
mod handwritten;
mod impossible;
mod inventory;
mod layer;
mod link_index;
mod loader;
mod loosening;
mod matcher;
mod overlay;
mod prefilter;
mod reader;
mod root_rules;
mod rule_file;
mod scope;
mod snapshot;
mod spellings;
mod statement;
mod store;
mod stray_keys;
mod tracked;
mod tracker;
pub mod yaml;

pub use cedar::{Action, SCHEMA, schema, uid};
pub use clients::{CONFIGURES_A_CLIENT, client_files, is_instructions, is_markdown};
pub use command_run::CommandRun;
pub use entry::{DirRules, Entry, RootScope};
pub use facts::{Facts, PathFacts, PatternMatch};
pub use filter::{Filter, name_glob};
pub use flags::{Flags, Ignored, ToolSwitch};
pub use git::{CONFIGURES_GIT, GIT_CONFIGURATION, IS_GIT, Repository};
pub use glob::{BadPattern, escape_glob};
pub use handwritten::Handwritten;
pub use inventory::{Extent, Inventory, InventoryEntry, InventoryFile};
pub use layer::{ActionPolicies, PolicyInputs, PolicyLayer};
pub use link_index::LinkedFolder;
pub use loader::{FolderFiles, Present};
pub use loosening::{Loosening, loosened_files, loosened_policies};
pub use overlay::{Overlay, Planned};
pub use reader::{RULE_FILE_LIMIT, Source};
pub use root_rules::RootRules;
pub use rule_file::{FileKind, Origin, Rule, RuleFile, RuleKind};
pub use scope::Scope;
pub use snapshot::{Rules, Snapshot};
pub use spellings::other_spelling;
pub use statement::{Cause, Mistake, Statement};
pub use store::Store;
pub use tracked::{Tracked, TrackedPaths};
pub use tracker::Tracker;

/// How deep any walk goes below its start.
pub const DEPTH_LIMIT: usize = 2000;
