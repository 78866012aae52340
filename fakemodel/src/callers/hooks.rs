//! The requests by which Claude Code has a model judge a `prompt` or an `agent` hook.

use serde_json::{Value, json};

use super::actions::Call;
use crate::Reply;
use crate::api::Input;
use crate::body::Body;

/// An `agent` hook gives its verdict by this tool. A run with `--json-schema` has one of the same
/// name, under another description.
const VERDICT_TOOL: &str = "StructuredOutput";
const VERDICT_DESCRIPTION: &str = "Use this tool to return your verification result";

/// A `prompt` hook has no tools, and asks for its verdict as JSON text.
pub(super) fn is_of_prompt_hook(input: &Input, has_tools: bool) -> bool {
    !has_tools && is_verdict(&input.schema)
}

pub(super) fn is_of_agent_hook(body: &Body) -> bool {
    let tools = body.list_mentioning("tools", VERDICT_DESCRIPTION);
    tools.iter().any(|tool| {
        let description = tool["description"].as_str().unwrap_or_default();
        tool["name"] == VERDICT_TOOL
            && description.starts_with(VERDICT_DESCRIPTION)
            && is_verdict(&tool["input_schema"])
    })
}

fn is_verdict(schema: &Value) -> bool {
    let fields = &schema["properties"];
    fields["ok"]["type"] == "boolean" && fields["reason"]["type"] == "string"
}

/// The verdict that lets the agent go on.
pub(crate) fn consent() -> Reply {
    Reply::text(json!({"ok": true, "reason": "No script objects."}).to_string())
}

/// A verdict that was scripted as text, as the call that an `agent` hook wants in its place.
pub(crate) fn verdict_call(text: &str, body: &Body) -> Option<Call> {
    let verdict = serde_json::from_str(text).ok().filter(Value::is_object)?;
    is_of_agent_hook(body).then(|| Call::unlisted(VERDICT_TOOL.to_owned(), verdict))
}
