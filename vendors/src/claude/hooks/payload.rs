//! What a hook reads on stdin.

use std::path::{Component, PathBuf};

use serde_json::{Value, json};

use crate::base::hooks::{Firing, Tool, merged};

const MODEL: &str = "claude-opus-5-6";
const PROMPT_ID: &str = "5d1c7a52-93e4-4b0f-8a67-2c9e41f0b3d8";
const TOOL_USE_ID: &str = "toolu_01";
const AGENT_ID: &str = "a3f09c27d51e8b640";

pub(super) const TOOLS: &[Tool] = &[
    Tool::new("Bash", &["command"]),
    Tool::new("Write", &["file_path", "content"]),
    Tool::new("Edit", &["file_path", "old_string", "new_string"]),
    Tool::new("Read", &["file_path"]),
    Tool::new("Skill", &["skill"]),
];

/// What an MCP tool calls a `file_path` is its own affair.
pub(super) const FILE_TOOLS: [&str; 3] = ["Write", "Edit", "Read"];

pub(super) fn fields(firing: &Firing<'_>) -> Value {
    let (event, mut all) = (firing.event, vec![firing.usual()]);
    let mut add = |more| all.push(more);
    let is_in_a_turn = event.contains("Tool") || event.starts_with("Permission");
    let is_in_a_turn = is_in_a_turn || event.ends_with("Stop");
    if !["Setup", "SessionStart", "InstructionsLoaded"].contains(&event) {
        add(json!({"prompt_id": PROMPT_ID}));
    }
    if is_in_a_turn || event.starts_with("UserPrompt") {
        add(json!({"permission_mode": "default"}));
    }
    if is_in_a_turn || event == "StopFailure" {
        let window = json!({"context_window_size": 1_000_000});
        add(json!({"effort": {"level": "medium"}, "model": MODEL, "context_window": window}));
    }
    if event.starts_with("Subagent") {
        add(json!({"agent_id": AGENT_ID, "agent_type": "general-purpose"}));
    }
    if event.ends_with("Stop") {
        add(json!({
            "stop_hook_active": false, "last_assistant_message": "Done.",
            "background_tasks": [], "session_crons": [],
        }));
    }
    let mut input = firing.input.clone();
    if FILE_TOOLS.contains(&firing.tool)
        && let Some(Value::String(path)) = input.get_mut("file_path")
    {
        *path = resolve(firing, path).to_string_lossy().into();
    }
    add(own_fields(firing, &input));
    if super::HOOKS.kind(event).is_about_a_tool() {
        add(json!({"tool_name": firing.tool, "tool_input": input}));
        all.extend(server(firing.tool).map(|it| json!({"mcp_server": it})));
    }
    merged(all)
}

fn own_fields(firing: &Firing<'_>, input: &Value) -> Value {
    let Firing {
        event,
        session,
        given,
        tool,
        ..
    } = *firing;
    match event {
        "Setup" => json!({"trigger": "init"}),
        "SessionStart" if given.get("source").is_some_and(|it| it == "resume") => json!({
            "seconds_since_last_response": 6, "context_tokens": 15,
            "prompt_cache_likely_expired": false, "estimated_cache_write_usd": 0.0001,
        }),
        "SessionStart" => json!({"source": "startup", "model": MODEL}),
        "InstructionsLoaded" => json!({
            "file_path": session.cwd.join("CLAUDE.md").to_string_lossy(),
            "memory_type": "Project", "load_reason": "session_start",
        }),
        "UserPromptSubmit" => json!({"prompt": "Hello"}),
        "UserPromptExpansion" => json!({
            "expansion_type": "slash_command", "command_name": "demo:hello", "command_args": "",
            "command_source": "plugin", "prompt": "/demo:hello",
        }),
        "PreToolUse" => json!({"tool_use_id": TOOL_USE_ID}),
        "PermissionRequest" => json!({"permission_suggestions": [
            {"type": "setMode", "mode": "acceptEdits", "destination": "session"},
        ]}),
        "PermissionDenied" => json!({"tool_use_id": TOOL_USE_ID, "reason": "Not allowed"}),
        "PostToolUse" => json!({
            "tool_use_id": TOOL_USE_ID, "tool_response": response(tool, input), "duration_ms": 25,
        }),
        "PostToolUseFailure" => json!({
            "tool_use_id": TOOL_USE_ID, "error": "Exit code 1", "is_interrupt": false,
            "duration_ms": 25,
        }),
        "PostToolBatch" => json!({"tool_calls": [{
            "tool_name": tool, "tool_input": input, "tool_use_id": TOOL_USE_ID,
            "tool_response": "hello",
        }]}),
        "Notification" => json!({
            "message": "Claude needs your permission", "notification_type": "permission_prompt",
        }),
        "SubagentStop" => {
            let file = format!("subagents/agent-{AGENT_ID}.jsonl");
            let path = session.transcript.with_extension("").join(file);
            json!({"agent_transcript_path": path.to_string_lossy()})
        }
        "StopFailure" => json!({"error": "unknown", "last_assistant_message": "API Error: 400"}),
        "PreCompact" => json!({"trigger": "manual", "custom_instructions": null}),
        "PostCompact" => json!({"trigger": "manual", "compact_summary": "A greeting."}),
        "SessionEnd" => json!({"reason": "prompt_input_exit"}),
        _ => Value::Null,
    }
}

fn server(tool: &str) -> Option<Value> {
    let (server, _tool) = tool.strip_prefix("mcp__")?.split_once("__")?;
    Some(match server.strip_prefix("plugin_") {
        Some(rest) => {
            json!({"name": format!("plugin:{}", rest.replacen('_', ":", 1)), "source": "plugin"})
        }
        None => json!({"name": server, "source": "project"}),
    })
}

fn response(tool: &str, input: &Value) -> Value {
    match tool {
        "Bash" => json!({
            "stdout": "hello", "stderr": "", "interrupted": false, "isImage": false,
            "noOutputExpected": false,
        }),
        "Write" => json!({
            "type": "create", "filePath": input["file_path"], "content": input["content"],
            "structuredPatch": [], "originalFile": null, "userModified": false,
        }),
        "Edit" => json!({
            "filePath": input["file_path"], "oldString": input["old_string"],
            "newString": input["new_string"], "originalFile": input["old_string"],
            "structuredPatch": [], "userModified": false, "replaceAll": false,
        }),
        "Skill" => json!({"success": true, "commandName": input["skill"]}),
        name if name.starts_with("mcp__") => json!([{"type": "text", "text": "hello"}]),
        _ => json!({}),
    }
}

/// `path` as an absolute one, without `.` and `..`. Links are not followed.
fn resolve(firing: &Firing<'_>, path: &str) -> PathBuf {
    let whole = match path.strip_prefix("~/") {
        Some(rest) => firing.session.home.join(rest),
        None => firing.cwd.join(path),
    };
    let mut resolved = PathBuf::new();
    for step in whole.components() {
        match step {
            Component::ParentDir => drop(resolved.pop()),
            step => resolved.push(step),
        }
    }
    resolved
}
