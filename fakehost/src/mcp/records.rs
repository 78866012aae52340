//! What a server gives. Each is read as far as it can be, and keeps its JSON whole.

use serde::Serialize;
use serde_json::Value;

/// One of a server's tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// Its description, or nothing.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// All that the server said of it.
    pub json: Value,
}

/// One of a server's resources, or a template for them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Resource {
    /// Its URI, or its URI template.
    pub uri: String,
    /// Its name.
    pub name: String,
    /// All that the server said of it.
    pub json: Value,
}

/// One of a server's prompts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Prompt {
    /// Its name.
    pub name: String,
    /// The names of its arguments.
    pub arguments: Vec<String>,
    /// All that the server said of it.
    pub json: Value,
}

/// The result of a tool that ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// Its blocks of text, a line break between each two.
    pub text: String,
    /// Its `structuredContent`, or null.
    pub structured: Value,
    /// Whether the tool says that it failed.
    pub is_error: bool,
    /// The whole result.
    pub json: Value,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Tool {
    pub(super) fn read(json: Value) -> Self {
        Self {
            name: text(&json["name"]),
            description: text(&json["description"]),
            input_schema: json["inputSchema"].clone(),
            json,
        }
    }
}

impl Resource {
    pub(super) fn read(json: Value) -> Self {
        Self {
            uri: text(json.get("uri").unwrap_or(&json["uriTemplate"])),
            name: text(&json["name"]),
            json,
        }
    }
}

impl Prompt {
    pub(super) fn read(json: Value) -> Self {
        let arguments = items(&json["arguments"]).map(|argument| text(&argument["name"]));
        Self {
            name: text(&json["name"]),
            arguments: arguments.collect(),
            json,
        }
    }
}

impl ToolResult {
    pub(super) fn read(json: Value) -> Self {
        let texts = items(&json["content"]).filter_map(|block| block["text"].as_str());
        Self {
            text: texts.collect::<Vec<_>>().join("\n"),
            structured: json["structuredContent"].clone(),
            is_error: json["isError"] == true,
            json,
        }
    }
}
