//! Which tools the flags and the environment switch off.

use super::{TOOLS, Tool};
use crate::policy::ToolSwitch;
use crate::printable::excerpt;

#[derive(Debug, thiserror::Error)]
pub enum UnknownTool {
    #[error("there is no tool `{name}`; did you mean `{nearest}`?")]
    Misspelt { name: String, nearest: &'static str },
    #[error("there is no tool `rename_file`. Use `move_file`, which renames too.")]
    Rename,
    #[error("there is no tool `{0}`, nor any other for JSON. Use `regex_search_content` or `read_file`.")]
    Json(String),
}

impl UnknownTool {
    pub(super) fn new(name: &str) -> Self {
        let name = excerpt(name);
        let nearest = TOOLS.iter().map(|tool| tool.name).min_by_key(|known| strsim::levenshtein(&name, known));
        // Other file servers have these, and the nearest name would be that of an unrelated tool.
        match name.as_str() {
            "rename_file" => Self::Rename,
            _ if name.starts_with("json_") => Self::Json(name),
            _ => Self::Misspelt { nearest: nearest.unwrap_or_default(), name },
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SwitchError {
    #[error("{0} The groups are core, filesystem, hashline and xml.")]
    Unknown(#[from] UnknownTool),
    #[error("{0} must be `true` or `false`")]
    Variable(String),
}

fn is_named(tool: &Tool, name: &str) -> bool {
    tool.name == name || tool.group.name() == name || (name == "core" && tool.is_core)
}

/// A tool's own variable beats its group's, and flags beat both. `only` is `--tools`, and `disabled` `--disable-tools`.
pub fn switches(
    only: &[String],
    disabled: &[String],
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Vec<ToolSwitch>, SwitchError> {
    if let Some(name) = only.iter().chain(disabled).find(|name| !TOOLS.iter().any(|tool| is_named(tool, name))) {
        return Err(UnknownTool::new(name).into());
    }
    let setting = |name: String| match variable(&name).map(|value| value.trim().to_ascii_lowercase()).as_deref() {
        None | Some("") => Ok(None),
        Some("true" | "1" | "yes" | "on") => Ok(Some((name, true))),
        Some("false" | "0" | "no" | "off") => Ok(Some((name, false))),
        Some(_) => Err(SwitchError::Variable(name)),
    };
    let mut switches: Vec<ToolSwitch> = Vec::new();
    for tool in TOOLS {
        let is_in = |names: &[String]| names.iter().any(|name| is_named(tool, name));
        let origin = if is_in(disabled) {
            Some("--disable-tools".to_owned())
        } else if !only.is_empty() {
            (!is_in(only)).then(|| "--tools".to_owned())
        } else {
            let own = setting(format!("ENABLE_{}", tool.name.to_uppercase()))?;
            let group = setting(format!("ENABLE_{}_TOOLS", tool.group.name().to_uppercase()))?;
            let core = setting("ENABLE_CORE_TOOLS".into())?.filter(|_| tool.is_core);
            own.or(core).or(group).filter(|(_, is_on)| !is_on).map(|(name, _)| format!("{name}=false"))
        };
        let Some(origin) = origin else { continue };
        match switches.iter_mut().find(|switch| switch.origin == origin) {
            Some(switch) => switch.tools.push(tool.name),
            None => switches.push(ToolSwitch { origin, tools: vec![tool.name] }),
        }
    }
    Ok(switches)
}
