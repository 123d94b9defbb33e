//! `palisade call`

use std::io::IsTerminal;

use super::{Answer, Options, Unusable, output};
use crate::authz::Approver;
use crate::control::Control;
use crate::printable;
use crate::tools::{self, Block};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The tool's name, such as read_text_file
    tool: String,
    /// Its arguments as a JSON object, or `-` to read them from standard input
    #[arg(default_value = "{}")]
    json: String,
    #[command(flatten)]
    options: Options,
}

pub(super) fn run(arguments: &Arguments) -> Answer {
    let tool = tools::find(&arguments.tool)?;
    let json = if arguments.json == "-" { std::io::read_to_string(std::io::stdin())? } else { arguments.json.clone() };
    let given = serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| {
        Unusable(format!("the arguments must be a JSON object, such as '{{\"path\": \".\"}}': {error}"))
    })?;
    let reply = arguments.options.toolbox(None)?.call(tool, given, Approver::Nobody, &Control::default());
    for block in reply.blocks {
        let mut text = match block {
            Block::Text(text) if std::io::stdout().is_terminal() => printable::lines(&text.replace("\r\n", "\n")),
            Block::Text(text) => text,
            Block::Media { mime_type, base64, .. } => format!("data:{mime_type};base64,{base64}"),
        };
        text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        output::raw(text.as_bytes())?;
    }
    Ok(!reply.is_error)
}
