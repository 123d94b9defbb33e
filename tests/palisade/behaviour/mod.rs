//! What the tools, the rules and the commands do.

mod anchors;
mod arguments;
mod auditing;
mod editing;
mod encodings;
#[cfg(unix)]
mod explaining;
mod flags;
mod freshness;
#[cfg(unix)]
mod git_view;
#[cfg(unix)]
mod gitignore;
mod hook;
mod images;
mod init;
mod invariant;
mod lifting;
#[cfg(unix)]
mod linked_sources;
mod long_lines;
mod matrix;
#[cfg(unix)]
mod new_files;
mod on_request;
mod paths;
#[cfg(unix)]
mod personal_rules;
mod policies;
mod policy_commands;
mod policy_diff;
mod reading;
mod reply_delivery;
mod rule_changes;
mod rules;
mod schemas;
mod search_and_replace;
mod searching;
mod shortcuts;
mod snapshots;
mod syntax_notes;
mod undo;
mod void_rules;
#[cfg(windows)]
mod windows;
mod xml;
mod xml_as_found;

use crate::world::World;

/// An AGENTS.md with this frontmatter, which starts on line 2.
pub fn agents(frontmatter: &str) -> String {
    format!("---\n{frontmatter}\n---\n# Notes\n")
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// The first `file_hash` of a reply.
#[track_caller]
fn hash_in(reply: &str) -> &str {
    assert_has(reply, &["file_hash: "]);
    &reply.split_once("file_hash: ").unwrap().1[..6]
}

/// The anchor of the tagged line that shows `text`.
#[track_caller]
fn anchor_of<'a>(reply: &'a str, text: &str) -> &'a str {
    assert_has(reply, &[&format!("|{text}")]);
    reply.lines().filter_map(|line| line.split_once('|')).find(|(_, shown)| *shown == text).unwrap().0
}

/// The number that a reply says to continue with, such as the 7 of `offset=7`.
fn next_page(reply: &str, parameter: &str) -> Option<usize> {
    let (_, rest) = reply.rsplit_once(&format!("{parameter}="))?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl World {
    pub fn has(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// The stdout of a command that ends with `status`.
    #[track_caller]
    pub fn stdout(&self, status: i32, arguments: &[&str]) -> String {
        let run = self.run(arguments);
        assert_eq!(run.status, status, "{arguments:?}:\n{}{}", run.stdout, run.stderr);
        run.stdout
    }

    /// The stderr of a command that is refused as a wrong command line or configuration.
    #[track_caller]
    fn complaint(&self, arguments: &[&str]) -> String {
        let run = self.run(arguments);
        assert_eq!((run.status, run.stdout.as_str()), (2, ""), "{arguments:?}:\n{}", run.stderr);
        run.stderr
    }

    /// The paths in a reply of `search_files`, relative to the root and with `/` between their names.
    fn found_in(&self, reply: &str) -> Vec<String> {
        let below = reply.lines().filter_map(|line| std::path::Path::new(line).strip_prefix(&self.root).ok());
        below.map(|path| path.to_str().unwrap().replace(std::path::MAIN_SEPARATOR, "/")).collect()
    }
}
