//! What a hook reads on stdin.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::base::hooks::{Firing, merged};

pub(super) fn fields(firing: &Firing<'_>) -> Value {
    let ids = json!({"tool_use_id": "toolu_1", "tool_call_id": "call_1"});
    let (call, none) = (merged([firing.call(), ids]), Value::Null);
    let stop = json!({"stop_hook_active": false, "last_assistant_message": "Done.", "background_tasks": [], "crons": []});
    let subagent = json!({"agent_id": "general-purpose-1", "agent_type": "general-purpose"});
    let (shared, own) = match firing.event {
        "SessionStart" => (
            none,
            json!({"source": "startup", "model": "qwen3-coder-plus"}),
        ),
        "InstructionsLoaded" => (
            none,
            json!({"file_path": firing.cwd.join("QWEN.md").to_string_lossy(), "load_reason": "session_start"}),
        ),
        "UserPromptSubmit" => {
            let prompt = firing
                .given
                .get("prompt")
                .cloned()
                .unwrap_or("Hello".into());
            (none, json!({"prompt": prompt, "submitted_prompt": prompt}))
        }
        "UserPromptExpansion" => (
            none,
            json!({"command_name": "review", "command_args": "", "prompt": "Hello"}),
        ),
        "PreToolUse" => (call, none),
        "PermissionRequest" => (firing.call(), none),
        "PermissionDenied" => (call, json!({"reason": "classifier_blocked"})),
        "PostToolUse" => (
            call,
            json!({"tool_response": response(firing), "duration_ms": 25}),
        ),
        "PostToolUseFailure" => (
            call,
            json!({"error": "Exit Code: 1", "is_interrupt": false, "duration_ms": 25}),
        ),
        "PostToolBatch" => (none, json!({"tool_calls": [call]})),
        "TodoCreated" | "TodoCompleted" => (
            none,
            json!({"todo_id": "1", "todo_content": "Hello", "phase": "validation"}),
        ),
        "Notification" => (
            none,
            json!({"notification_type": "permission_prompt", "message": "Qwen Code needs your permission"}),
        ),
        "SubagentStart" => (subagent, none),
        "SubagentStop" => (subagent, stop),
        "Stop" => (
            stop,
            json!({"context_usage": 0.02, "context_limit": 1_000_000, "input_tokens": 20_000}),
        ),
        "StopFailure" => (none, json!({"error": "invalid_request"})),
        "PreCompact" => (
            none,
            json!({"trigger": "manual", "custom_instructions": ""}),
        ),
        "PostCompact" => (
            none,
            json!({"trigger": "manual", "compact_summary": "Hello"}),
        ),
        "SessionEnd" => (none, json!({"reason": "prompt_input_exit"})),
        _ => (none, Value::Null),
    };
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let mut usual = merged([
        firing.usual(),
        json!({"timestamp": now, "permission_mode": "default"}),
    ]);
    if !firing.event.starts_with("Session") {
        usual["prompt_id"] = format!("{}########0", firing.session.id).into();
    }
    merged([usual, shared, own])
}

fn response(firing: &Firing<'_>) -> Value {
    let shown = match firing.tool {
        "write_file" => {
            let path = firing.input["file_path"].as_str().unwrap_or_default();
            json!({
                "fileName": path.rsplit('/').next(), "filePath": firing.cwd.join(path).to_string_lossy(),
                "fileDiff": "", "diffStat": {}, "originalContent": "", "newContent": firing.input["content"],
            })
        }
        _ => "hello".into(),
    };
    json!({"llmContent": "hello", "returnDisplay": shown})
}
