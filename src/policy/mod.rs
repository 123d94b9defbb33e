//! Compiles flags, AGENTS.md frontmatter, `.gitignore` and `.cedar` files to Cedar policies with origins.
//!
//! Cedar cannot match globs, so patterns and their negations are settled here and reach Cedar as membership in
//! `Pattern` entities. Nothing here allows or denies. A source that cannot be understood becomes a policy that forbids.

mod cedar;
mod filter;
mod flags;
pub mod frontmatter;
mod glob;
mod handwritten;
mod matcher;
mod rule_file;
mod scope;
mod sieve;
mod statement;
mod store;

pub use cedar::{Action, SCHEMA, schema, uid};
pub use filter::{Filter, name_glob};
pub use flags::{Flags, Ignored, ToolSwitch};
pub use glob::BadPattern;
pub use handwritten::Handwritten;
pub use rule_file::{Key, Rule, RuleFile, Source};
pub use scope::{Cover, Mark, RuleFiles, Scope, Standing, TEMPORARY_PREFIX};
pub use statement::{Cause, Statement};
pub use store::{Present, RULE_FILE_LIMIT, Site, Store};
