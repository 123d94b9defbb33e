//! The arguments that say what a search or a replacement looks for.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Failure;
use crate::search::{Matcher, PatternOptions};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct PatternArguments {
    /// Rust regex; may span lines; ^ and $ match at each
    pub regex: String,
    /// Take regex as plain text
    #[serde(default)]
    pub literal: bool,
    /// Disregard letter case
    #[serde(default)]
    ignore_case: bool,
    /// Match whole words only
    #[serde(default)]
    whole_word: bool,
}

impl PatternArguments {
    pub fn compile(&self) -> Result<Matcher, Failure> {
        let Self { literal, ignore_case, whole_word, .. } = *self;
        let advice = if literal { "" } else { " For plain text, pass literal: true." };
        Matcher::new(&self.regex, PatternOptions { literal, ignore_case, whole_word })
            .map_err(|invalid| Failure::Failed(format!("`regex` is not valid: {invalid}.{advice}")))
    }
}
