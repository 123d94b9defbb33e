//! The `encoding` parameter of the tools that read or write text.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Failure;
use crate::text::Encoding;

#[derive(Deserialize, JsonSchema)]
pub(super) struct EncodingArgument {
    /// If not UTF-8, such as `shift_jis`
    encoding: Option<String>,
}

impl EncodingArgument {
    /// An empty string counts as no encoding, since some models fill in every field.
    pub fn parse(&self) -> Result<Option<Encoding>, Failure> {
        let parsed = self.encoding.as_deref().filter(|label| !label.is_empty()).map(str::parse::<Encoding>);
        parsed.transpose().map_err(|unknown| Failure::Failed(unknown.to_string()))
    }
}
