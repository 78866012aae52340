//! What OpenAI's two formats share.

use serde_json::{Value, json};

use super::{flat_text, text};
use crate::{Part, ToolCall, ToolResult};

pub(super) fn error(status: u16, message: &str) -> Value {
    let (kind, code) = match status {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        404 => ("invalid_request_error", Some("model_not_found")),
        429 => ("rate_limit_error", Some("rate_limit_exceeded")),
        500.. => ("server_error", None),
        _ => ("invalid_request_error", None),
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}

/// Reads a call of a function, whose `arguments` are JSON in a string, or of a custom tool.
pub(super) fn call(id: &Value, called: &Value) -> Part {
    let arguments = &called["arguments"];
    let parsed = arguments.as_str().map(serde_json::from_str);
    let input = parsed.and_then(Result::ok);
    let prefix = called["namespace"].as_str().map(|own| format!("{own}__"));
    Part::ToolCall(ToolCall {
        id: text(id),
        name: prefix.unwrap_or_default() + &text(&called["name"]),
        input: input.unwrap_or_else(|| called.get("input").unwrap_or(arguments).clone()),
    })
}

pub(super) fn result(id: &Value, content: &Value) -> Part {
    Part::ToolResult(ToolResult {
        id: text(id),
        name: String::new(),
        text: flat_text(content),
        is_error: false,
    })
}

/// Whether the tool is a custom one, the name of the member for its input, and that input.
pub(super) fn arguments(call: &ToolCall) -> (bool, &'static str, String) {
    match &call.input {
        Value::String(input) => (true, "input", input.clone()),
        input => (false, "arguments", input.to_string()),
    }
}
