//! Turns a line into a message, or into the error that answers it, and a message into a line.

use std::sync::LazyLock;

use regex::bytes::Regex;
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, ErrorData,
    GetMeta, InputResponses, JsonObject, JsonRpcMessage, JsonRpcVersion2_0, RequestId, RequestMetaObject,
    ServerJsonRpcMessage,
};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::framing::Line;
use crate::printable::excerpt;
use crate::tools::WIRE_LIMIT;
use crate::tools::has_too_many_values;

pub(super) enum Incoming {
    Message(Box<ClientJsonRpcMessage>),
    Mistake(ErrorData, Option<RequestId>),
}

/// The most messages in a batch, whose answers must wait for each other.
pub(super) const MOST_IN_BATCH: usize = 64;

/// A tool call. Reading it directly spares it rmcp's trial of every other kind of message.
#[derive(Deserialize)]
struct ToolCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: ToolCallParams,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolCallParams {
    name: String,
    arguments: Option<JsonObject>,
    #[serde(rename = "_meta")]
    meta: Option<RequestMetaObject>,
    input_responses: Option<InputResponses>,
    request_state: Option<String>,
}

fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii()
}

/// The messages of a batch. `None` for any other line, and for a batch that is empty or past a limit.
pub(super) fn split_batch<'l>(line: &Line<'l>) -> Option<Vec<&'l [u8]>> {
    let Line::Whole(line) = line else { return None };
    let line = Some(trimmed(line)).filter(|line| line.starts_with(b"[") && !has_too_many_values(line))?;
    let messages: Vec<&RawValue> = serde_json::from_slice(line).ok()?;
    (1..=MOST_IN_BATCH).contains(&messages.len()).then(|| messages.iter().map(|it| it.get().as_bytes()).collect())
}

/// `None` for what needs no answer: a blank line, or a notification that cannot be understood.
pub(super) fn decode(line: Line<'_>) -> Option<Incoming> {
    let line = match line {
        Line::Whole(line) => trimmed(line),
        Line::TooLong(ends) => {
            let error =
                ErrorData::invalid_request("The request is larger than the limit of 32 MiB. Nothing was done.", None);
            return Some(Incoming::Mistake(error, find_id(ends)));
        }
    };
    if has_too_many_values(line) {
        let error = ErrorData::invalid_request(
            "The request holds more than the limit of 500,000 values. Nothing was done.",
            None,
        );
        return Some(Incoming::Mistake(error, find_id(line)));
    }
    // Checked whole, since the parser does not look at the text of a field that it skips.
    let call = str::from_utf8(line).map_err(serde::de::Error::custom).and_then(serde_json::from_str::<ToolCall>);
    let why_no_call = match call {
        Ok(ToolCall {
            id, params: ToolCallParams { name, arguments, meta, input_responses, request_state }, ..
        }) => {
            let mut params = CallToolRequestParams::new(name).with_arguments(arguments.unwrap_or_default());
            (params.input_responses, params.request_state) = (input_responses, request_state);
            let mut request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
            *request.get_meta_mut() = meta.unwrap_or_default();
            return Some(Incoming::Message(JsonRpcMessage::request(request, id).into()));
        }
        Err(_) if line.is_empty() => return None,
        Err(error) => excerpt(&error.to_string()),
    };
    let value: Value = match serde_json::from_slice(line) {
        Ok(value) => value,
        Err(error) => {
            return Some(Incoming::Mistake(
                ErrorData::parse_error(format!("The line is not JSON: {error}."), None),
                find_id(line),
            ));
        }
    };
    let (id, method) = (value.get("id"), value.get("method").and_then(Value::as_str));
    let error = match (ClientJsonRpcMessage::deserialize(&value), id, method) {
        (_, Some(_), Some("tools/call")) => {
            ErrorData::invalid_params(format!("The tool call is not valid: {why_no_call}."), None)
        }
        (_, Some(_), Some("resources/read")) if !value["params"]["uri"].is_string() => {
            ErrorData::invalid_params("The request needs a `uri`, as a string.", None)
        }
        (Ok(message @ (JsonRpcMessage::Request(_) | JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))), ..)
        | (Ok(message @ JsonRpcMessage::Notification(_)), None, _) => {
            return Some(Incoming::Message(message.into()));
        }
        (_, None, Some(_)) => return None,
        _ if value.is_array() => ErrorData::invalid_request(
            "A batch needs revision 2025-03-26, and holds 1 to 64 messages. Send one a line.",
            None,
        ),
        _ => ErrorData::invalid_request("The line is not a JSON-RPC 2.0 request.", None),
    };
    Some(Incoming::Mistake(error, id.and_then(|id| RequestId::deserialize(id).ok())))
}

/// The id of a line that cannot be parsed, where it stands before all nested values or after them.
fn find_id(line: &[u8]) -> Option<RequestId> {
    static PLACES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let id = r#""id"\s*:\s*(-?\d+|"(?:[^"\\]|\\.)*")"#;
        let places =
            [format!(r"(?-u)^\s*\{{[^{{\[]*?{id}"), format!(r"(?-u)[}}\]][^{{}}\[\]]*{id}[^{{}}\[\]]*\}}\s*$")];
        places.iter().filter_map(|place| Regex::new(place).ok()).collect()
    });
    PLACES.iter().find_map(|place| serde_json::from_slice(&place.captures(line)?[1]).ok())
}

/// Appends a message and its newline. A response of more than `room` bytes becomes an error that says so.
pub(super) fn encode(message: &ServerJsonRpcMessage, out: &mut Vec<u8>, room: usize) -> sonic_rs::Result<()> {
    let start = out.len();
    // Escaping a file's text is the largest cost of a read, and serde_json does it a byte at a time.
    sonic_rs::to_writer(&mut *out, message).inspect_err(|_| out.truncate(start))?;
    if let JsonRpcMessage::Response(response) = message
        && out.len() - start >= room
    {
        out.truncate(start);
        let problem = if room < WIRE_LIMIT {
            "The call ran, but the replies to its batch are together larger than the limit of 8 MiB. Send fewer calls at once."
        } else {
            "The call ran, but its reply is larger than the limit of 8 MiB. Ask for less, or lower --max-response-bytes."
        };
        return encode(
            &JsonRpcMessage::error(ErrorData::internal_error(problem, None), Some(response.id.clone())),
            out,
            room,
        );
    }
    out.push(b'\n');
    Ok(())
}
