//! The hash by which the journal tells one content from another: 128-bit XXH3, which is the same on every machine.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(u128);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(xxh3_128(bytes))
    }

    /// Copies all of `from` to `to`, and gives its size and its digest.
    pub fn of_copy(mut from: impl Read, mut to: impl Write) -> io::Result<(u64, Self)> {
        let (mut hasher, mut size, mut block) = (Xxh3Default::new(), 0, Vec::with_capacity(64 << 10));
        while (&mut from).take(64 << 10).read_to_end(&mut block)? > 0 {
            hasher.update(&block);
            to.write_all(&block)?;
            size += block.len() as u64;
            block.clear();
        }
        Ok((size, Self(hasher.digest128())))
    }

    /// The size and the digest of all that `from` holds.
    pub fn of_reader(from: impl Read) -> io::Result<(u64, Self)> {
        Self::of_copy(from, io::sink())
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        format!("{:032x}", digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&text, 16).map(Self)
    }
}
