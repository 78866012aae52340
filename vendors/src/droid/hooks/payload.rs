//! What a hook reads on stdin.

use serde_json::{Value, json};

use crate::base::hooks::{Firing, merged};

const MESSAGE_ID: &str = "9c5a602a-adce-41b6-9101-a89cb2193276";

pub(super) fn fields(firing: &Firing<'_>) -> Value {
    let message = json!({"message_id": MESSAGE_ID});
    let (shared, own) = match firing.event {
        "SessionStart" => {
            let file = firing.session.transcript.with_extension("env");
            let own = json!({"source": "startup", "CLAUDE_ENV_FILE": file.to_string_lossy()});
            (Value::Null, own)
        }
        "UserPromptSubmit" => (message, json!({"prompt": "Hello", "has_images": false})),
        "PreToolUse" => (firing.call(), Value::Null),
        "PostToolUse" => (firing.call(), json!({"tool_response": response(firing)})),
        "Notification" => (
            message,
            json!({"message": "Droid needs a permission", "notification_type": "permission_prompt"}),
        ),
        "SubagentStop" => (
            Value::Null,
            json!({"task_name": "worker", "task_result": "Done.", "stop_hook_active": false}),
        ),
        "Stop" => (
            message,
            json!({"stop_hook_active": false, "tool_execution_count": 0, "elapsed_time": 25}),
        ),
        "PreCompact" => (
            message,
            json!({"trigger": "auto", "message_count": 4, "estimated_tokens": 100}),
        ),
        "SessionEnd" => (
            message,
            json!({"reason": "other", "session_duration_ms": 1500, "message_count": 4}),
        ),
        _ => (Value::Null, Value::Null),
    };
    let mode = json!({"permission_mode": "off"});
    merged([firing.usual(), mode, shared, own])
}

fn response(firing: &Firing<'_>) -> String {
    match firing.tool {
        "Execute" => "hello\n\n[Process exited with code 0]".into(),
        "Create" => json!({"success": true, "file_path": firing.input["file_path"]}).to_string(),
        _ => "hello".into(),
    }
}
