//! Names and other bytes as JSON strings. `%`, control characters and bytes outside ASCII are percent-encoded, so a
//! name that is not UTF-8 comes back as it was.

use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use crate::sandbox::platform;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// An absolute path without `.` or `..`. Reading one back checks that, so its spelling says where it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StoredPath(pub PathBuf);

pub(super) fn escape(bytes: &[u8]) -> String {
    percent_encode(bytes, ESCAPED).to_string()
}

pub(super) fn unescape(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}

impl std::ops::Deref for StoredPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl From<StoredPath> for String {
    fn from(path: StoredPath) -> Self {
        escape(path.as_os_str().as_encoded_bytes())
    }
}

impl TryFrom<String> for StoredPath {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = unescape(&text);
        let has_nul = bytes.contains(&0);
        let path = PathBuf::from(platform::name_of_bytes(bytes));
        if has_nul || !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
            return Err("not a plain absolute path");
        }
        Ok(Self(path.components().collect()))
    }
}

/// For `#[serde(with)]` on the target of a link, which may be any path.
pub(super) mod link_target {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(target: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&super::escape(target.as_os_str().as_encoded_bytes()))
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(super::platform::name_of_bytes(super::unescape(&String::deserialize(deserializer)?)).into())
    }
}

/// For `#[serde(with)]` on extended attributes, whose names and values are any bytes.
pub(super) mod byte_pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{escape, unescape};

    type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

    pub fn serialize<S: Serializer>(pairs: &Pairs, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(pairs.iter().map(|(name, value)| (escape(name), escape(value))))
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(deserializer: D) -> Result<Pairs, D::Error> {
        let pairs = Vec::<(String, String)>::deserialize(deserializer)?;
        Ok(pairs.iter().map(|(name, value)| (unescape(name), unescape(value))).collect())
    }
}
