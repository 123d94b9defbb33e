//! The calls that were denied, for `palisade history`.
//!
//! They have two small files of their own, so that no number of denials can push a change out of the journal.

use std::io::{self, BufRead, BufReader, Write};

use cap_std::fs::OpenOptions;
use serde::{Deserialize, Serialize};

use super::{FORMAT, Header, Journal, lines, open_file};
use crate::sandbox::Roots;

const CURRENT: &str = "denials";
const EARLIER: &str = "denials.old";
/// When the current file is this large, it takes the place of the earlier one.
const FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct DeniedCall {
    pub header: Header,
    /// What the agent was told.
    pub message: String,
}

impl Journal {
    pub fn note_denial(&self, denied: &DeniedCall) -> io::Result<()> {
        let Ok(storage) = &self.storage else { return Ok(()) };
        let mut file = open_file(&storage.top, CURRENT, OpenOptions::new().append(true).create(true))?;
        // One write, so that the lines of two servers do not mix.
        file.write_all(&lines::encode(denied)?)?;
        if file.metadata()?.len() > FILE_BYTES {
            storage.top.rename(CURRENT, &storage.top, EARLIER)?;
        }
        Ok(())
    }

    /// The denials of servers that served something in `roots`, oldest first. A line that a full disk cut is skipped.
    pub fn denials_in(&self, roots: &Roots) -> Vec<DeniedCall> {
        let Ok(storage) = &self.storage else { return Vec::new() };
        let files = [EARLIER, CURRENT].map(|name| open_file(&storage.top, name, OpenOptions::new().read(true)));
        let stored = files.into_iter().flatten().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
        let counts = |DeniedCall { header, .. }: &DeniedCall| {
            header.format == FORMAT
                && jiff::Timestamp::now().duration_since(header.time).unsigned_abs() <= storage.limits.age
                && header.roots.iter().any(|theirs| roots.holding(theirs).is_some())
        };
        stored.filter_map(|line| lines::decode((line + "\n").as_bytes()).ok()).filter(counts).collect()
    }
}
