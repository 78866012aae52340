//! What a hook reads on stdin, in both forms.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Map, Value, json};

use crate::base::hooks::{Firing, merged};

/// Each key as it has it, and as a hook under Claude Code's name of the event gets it.
const KEYS: [(&str, &str); 15] = [
    ("sessionId", "session_id"),
    ("transcriptPath", "transcript_path"),
    ("initialPrompt", "initial_prompt"),
    ("toolName", "tool_name"),
    ("toolArgs", "tool_input"),
    ("toolResult", "tool_result"),
    ("resultType", "result_type"),
    ("textResultForLlm", "text_result_for_llm"),
    ("stopReason", "stop_reason"),
    ("agentId", "agent_id"),
    ("agentType", "agent_type"),
    ("agentName", "agent_name"),
    ("response", "last_assistant_message"),
    ("errorContext", "error_context"),
    ("customInstructions", "custom_instructions"),
];

/// Its tools likewise.
const TOOLS: [(&str, &str); 13] = [
    ("bash", "Bash"),
    ("view", "Read"),
    ("create", "Write"),
    ("edit", "Edit"),
    ("apply_patch", "Edit"),
    ("grep", "Grep"),
    ("rg", "Grep"),
    ("glob", "Glob"),
    ("web_fetch", "WebFetch"),
    ("web_search", "WebSearch"),
    ("ask_user", "AskUserQuestion"),
    ("update_todo", "TodoWrite"),
    ("task", "Agent"),
];

pub(super) fn fields(firing: &Firing<'_>) -> Value {
    let Firing { session, tool, .. } = *firing;
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let usual = json!({
        "sessionId": session.id,
        "timestamp": now.unwrap_or_default().as_millis(),
        "cwd": firing.cwd.to_string_lossy(),
    });
    let call = json!({"toolName": tool, "toolArgs": firing.input});
    let transcript = json!({"transcriptPath": session.transcript.to_string_lossy()});
    let (shared, own) = match firing.event {
        "sessionStart" => (json!({"source": "new"}), json!({"initialPrompt": "Hello"})),
        "userPromptSubmitted" => (json!({"prompt": "Hello"}), Value::Null),
        "userPromptTransformed" => (
            json!({"prompt": "Hello"}),
            json!({"transformedPrompt": "Hello"}),
        ),
        "preToolUse" => (call, Value::Null),
        "preMcpToolCall" => (
            json!({"toolName": tool, "arguments": firing.input}),
            json!({"toolCallId": "call_1", "serverName": "server"}),
        ),
        "permissionRequest" => (
            json!({"toolName": tool, "toolInput": firing.input}),
            json!({"hookName": "permissionRequest", "permissionSuggestions": []}),
        ),
        "postToolUse" => (
            call,
            json!({"toolResult": {"resultType": "success", "textResultForLlm": "hello"}}),
        ),
        "postToolUseFailure" => (call, json!({"error": "Path does not exist"})),
        "notification" => (
            json!({"hook_event_name": "Notification"}),
            json!({"message": "Permission needed", "notification_type": "permission_prompt"}),
        ),
        "subagentStart" => (transcript, json!({"agentName": "explore"})),
        "subagentStop" => (
            transcript,
            json!({
                "agentId": "agent-1", "agentType": "explore", "agentName": "explore",
                "response": "Done.", "stopReason": "end_turn",
            }),
        ),
        "agentStop" => (
            transcript,
            json!({"stopReason": "end_turn", "stop_hook_active": false}),
        ),
        "preCompact" => (
            transcript,
            json!({"trigger": "manual", "customInstructions": ""}),
        ),
        "errorOccurred" => (
            json!({"error": {"name": "Error", "message": "400"}}),
            json!({"errorContext": "model_call", "recoverable": false}),
        ),
        "sessionEnd" => (json!({"reason": "complete"}), Value::Null),
        _ => (Value::Null, Value::Null),
    };
    merged([usual, shared, own])
}

pub(super) fn borrowed_name(tool: &str) -> &str {
    translated(&TOOLS, tool, true)
}

fn translated<'a>(pairs: &[(&'a str, &'a str)], name: &'a str, to_borrowed: bool) -> &'a str {
    let mut ways = pairs.iter().map(|&(own, borrowed)| {
        if to_borrowed {
            (own, borrowed)
        } else {
            (borrowed, own)
        }
    });
    ways.find(|it| it.0 == name).map_or(name, |it| it.1)
}

pub(super) fn retell(fields: Map<String, Value>, event: &str) -> Map<String, Value> {
    let own = super::HOOKS.own_name(event);
    // These have one form under both names.
    let has_one_form = ["permissionRequest", "notification", "subagentStart"].contains(&own);
    let to_borrowed = own != event && !has_one_form;
    let mut fields = renamed(fields, to_borrowed);
    if to_borrowed {
        fields.insert("hook_event_name".into(), event.into());
    } else if !has_one_form {
        fields.remove("hook_event_name");
    }
    fields
}

fn renamed(fields: Map<String, Value>, to_borrowed: bool) -> Map<String, Value> {
    let rename = |(key, value): (String, Value)| {
        let value = match (translated(&KEYS, &key, false), value) {
            ("toolName", Value::String(tool)) => translated(&TOOLS, &tool, to_borrowed).into(),
            ("toolResult", Value::Object(result)) => renamed(result, to_borrowed).into(),
            ("timestamp", time) => retimed(&time, to_borrowed).unwrap_or(time),
            (_, value) => value,
        };
        (translated(&KEYS, &key, to_borrowed).to_owned(), value)
    };
    fields.into_iter().map(rename).collect()
}

/// Its own form has milliseconds, and the other has a date.
fn retimed(time: &Value, to_borrowed: bool) -> Option<Value> {
    const YEAR_10000: u64 = 253_402_300_800_000;
    if to_borrowed {
        let since = Duration::from_millis(time.as_u64().filter(|it| *it < YEAR_10000)?);
        let date = humantime::format_rfc3339_millis(UNIX_EPOCH + since);
        return Some(date.to_string().into());
    }
    let date = humantime::parse_rfc3339(time.as_str()?).ok()?;
    Some(json!(date.duration_since(UNIX_EPOCH).ok()?.as_millis()))
}
