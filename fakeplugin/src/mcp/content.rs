//! Tools, resources and prompts, which are much the same in both eras.

use rehearsal_wire::jsonrpc::INVALID_PARAMS;
use serde_json::{Value, json};

use super::Options;
use crate::engine::Tool;
use crate::engine::dialect::{CURSOR, Outcome, cursor, name_in};
use crate::{CallError, Message};

/// Only the legacy era has a code of its own for this.
const RESOURCE_NOT_FOUND: i64 = -32002;

/// `None` for a method that is none of these.
pub(super) fn answer(
    options: &Options,
    message: &Message,
    tools: &[Tool],
    is_modern: bool,
) -> Option<Outcome> {
    let params = &message.params;
    let unknown = |code, what: &str, key| {
        CallError::new(code, format!("unknown {what}: {}", name_in(params, key)))
    };
    let page = |key, items: Vec<Value>| page(key, items, &params["cursor"], options.page_size);
    Some(match &*message.method {
        "tools/list" => {
            let listed = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.schema});
            page("tools", tools.iter().map(listed).collect())
        }
        "tools/call" => Err(unknown(INVALID_PARAMS, "tool", "name")),
        "resources/list" => {
            let listed = |(uri, _): &(String, String)| json!({"uri": uri, "name": uri, "mimeType": "text/plain"});
            page("resources", options.resources.iter().map(listed).collect())
        }
        "resources/templates/list" => page("resourceTemplates", Vec::new()),
        "resources/read" => match options
            .resources
            .iter()
            .find(|(uri, _)| params["uri"] == **uri)
        {
            Some((uri, text)) => {
                Ok(json!({"contents": [{"uri": uri, "mimeType": "text/plain", "text": text}]}))
            }
            None if is_modern => {
                Err(unknown(INVALID_PARAMS, "resource", "uri").data(json!({"uri": params["uri"]})))
            }
            None => Err(unknown(RESOURCE_NOT_FOUND, "resource", "uri")),
        },
        "prompts/list" => page(
            "prompts",
            options
                .prompts
                .iter()
                .map(|(name, text)| listed_prompt(name, text))
                .collect(),
        ),
        "prompts/get" => match options
            .prompts
            .iter()
            .find(|(name, _)| params["name"] == **name)
        {
            Some((_, text)) => fill(text, &params["arguments"]),
            None => Err(unknown(INVALID_PARAMS, "prompt", "name")),
        },
        _ => return None,
    })
}

fn page(key: &str, items: Vec<Value>, asked: &Value, size: Option<usize>) -> Outcome {
    let size = size.unwrap_or(items.len());
    let start = match asked.as_str() {
        None if asked.is_null() => Some(0),
        // A fault may have given this as the first page's cursor, which is allowed.
        Some("") => Some(size),
        text => text.and_then(|text| text.strip_prefix(CURSOR)?.parse().ok()),
    };
    let start: usize =
        start.ok_or_else(|| CallError::new(INVALID_PARAMS, format!("unknown cursor: {asked}")))?;
    let (end, total) = (start.saturating_add(size), items.len());
    let mut result = json!({key: Value::from_iter(items.into_iter().take(end).skip(start))});
    if end < total {
        result["nextCursor"] = cursor(end).into();
    }
    Ok(result)
}

/// The text in pieces, each followed by the name of an argument if one follows.
fn pieces(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    text.split_inclusive('}').map(move |piece| {
        match piece
            .strip_suffix('}')
            .and_then(|piece| piece.rsplit_once('{'))
        {
            Some((before, name)) if is_name(name) => (before, Some(name)),
            _ => (piece, None),
        }
    })
}

fn listed_prompt(name: &str, text: &str) -> Value {
    let names: std::collections::BTreeSet<&str> =
        pieces(text).filter_map(|piece| piece.1).collect();
    let arguments = names
        .into_iter()
        .map(|name| json!({"name": name, "required": true}));
    json!({"name": name, "description": format!("The fake prompt {name}"), "arguments": Value::from_iter(arguments)})
}

fn fill(text: &str, arguments: &Value) -> Outcome {
    let mut filled = String::new();
    for (before, name) in pieces(text) {
        filled += before;
        if let Some(name) = name {
            let missing = || CallError::new(INVALID_PARAMS, format!("missing argument: {name}"));
            filled += arguments[name].as_str().ok_or_else(missing)?;
        }
    }
    Ok(json!({"messages": [{"role": "user", "content": {"type": "text", "text": filled}}]}))
}

pub(super) fn tool_result(outcome: Outcome) -> Outcome {
    let text = |text: String| json!({"content": [{"type": "text", "text": text}]});
    Ok(match outcome {
        Ok(Value::String(string)) => text(string),
        Ok(whole) if whole["content"].is_array() || whole["resultType"] == "input_required" => {
            whole
        }
        Ok(value) => {
            let mut result = text(value.to_string());
            if value.is_object() {
                result["structuredContent"] = value;
            }
            result
        }
        Err(error) if error.code.is_some() => return Err(error),
        Err(error) => {
            let mut result = text(error.message);
            result["isError"] = true.into();
            result
        }
    })
}
