//! What a hook reads on stdin.

use serde_json::{Value, json};

use crate::base::hooks::{Firing, merged};

const TURN_ID: &str = "01a2c2d9-b7a8-7a40-b6e4-cd28bd7ad4dc";
const AGENT_ID: &str = "01a2c2da-2da3-75c2-bc76-aec333475dfa";

pub(super) fn fields(firing: &Firing<'_>) -> Value {
    let (event, mut all) = (firing.event, vec![firing.usual()]);
    if event != "SessionEnd" {
        all.push(json!({"model": "gpt-5.5"}));
    }
    if event != "SessionEnd" && !event.ends_with("Compact") {
        all.push(json!({"permission_mode": "default"}));
    }
    if !event.starts_with("Session") {
        all.push(json!({"turn_id": TURN_ID}));
    }
    if event.starts_with("Subagent") {
        all.push(json!({"agent_id": AGENT_ID, "agent_type": "default"}));
    }
    if event.ends_with("Stop") {
        all.push(json!({"stop_hook_active": false, "last_assistant_message": "Done."}));
    }
    if event.ends_with("ToolUse") {
        all.extend([firing.call(), json!({"tool_use_id": "call_1"})]);
    }
    if event.ends_with("ToolUse") && firing.tool == "apply_patch" {
        all.push(json!({"tool_target_is_remote": false}));
    }
    all.push(match event {
        "SessionStart" => json!({"source": "startup"}),
        "UserPromptSubmit" => json!({"prompt": "Hello"}),
        "PermissionRequest" => firing.call(),
        "PostToolUse" if firing.tool.starts_with("mcp__") => {
            json!({"tool_response": {"content": [{"type": "text", "text": "hello"}]}})
        }
        "PostToolUse" => json!({"tool_response": "hello\n"}),
        "PreCompact" | "PostCompact" => json!({"trigger": "manual"}),
        "SubagentStop" => json!({"agent_transcript_path": null}),
        "SessionEnd" => json!({"reason": "other"}),
        _ => Value::Null,
    });
    merged(all)
}
