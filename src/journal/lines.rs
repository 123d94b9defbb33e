//! The line that all journal files are made of: a checksum of 16 hex digits, a space, and one JSON value.
//!
//! A line that is cut short or altered never decodes.

use std::io::{self, BufRead, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

/// Far more than any line that is written. It keeps a damaged file from filling the memory.
const LONGEST_LINE: u64 = 64 << 20;

pub(super) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_string(value)?;
    Ok(format!("{:016x} {json}\n", xxh3_64(json.as_bytes())).into_bytes())
}

/// The next line as it is stored. It is empty at the end of the file.
pub(super) fn next(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(line)
}

pub(super) fn decode<T: DeserializeOwned>(line: &[u8]) -> io::Result<T> {
    let parts = line.strip_suffix(b"\n").and_then(|line| line.split_at_checked(17));
    let (checksum, json) = parts.ok_or_else(|| io::Error::other("it is cut short"))?;
    if checksum != format!("{:016x} ", xxh3_64(json)).as_bytes() {
        return Err(io::Error::other("a line does not match its checksum"));
    }
    // The parser's own message may quote the line, and with it a path that the rules hide.
    serde_json::from_slice(json).map_err(|_| io::Error::other("a line holds something that no Palisade writes"))
}
