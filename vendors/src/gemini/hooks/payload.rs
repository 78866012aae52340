//! What a hook reads on stdin.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::base::hooks::{Firing, merged};

pub(super) fn fields(firing: &Firing<'_>) -> Value {
    let now = humantime::format_rfc3339_millis(SystemTime::now());
    let request = json!({"llm_request": {
        "model": "gemini-2.5-flash",
        "messages": [{"role": "user", "content": "Hello"}],
        "config": {"temperature": 1, "topP": 0.95, "topK": 64},
    }});
    let (shared, own) = match firing.event {
        "SessionStart" => (json!({"source": "startup"}), Value::Null),
        "BeforeAgent" => (json!({"prompt": "Hello"}), Value::Null),
        "BeforeModel" | "BeforeToolSelection" => (request, Value::Null),
        "AfterModel" => {
            let content = json!({"role": "model", "parts": ["Done."]});
            let candidate = json!({"content": content, "finishReason": "STOP"});
            let response = json!({"text": "Done.", "candidates": [candidate]});
            (request, json!({"llm_response": response}))
        }
        "BeforeTool" => (firing.call(), Value::Null),
        "AfterTool" => (firing.call(), json!({"tool_response": response(firing)})),
        "Notification" => (
            json!({"notification_type": "ToolPermission"}),
            json!({"message": "Tool Shell requires execution", "details": {"type": "exec"}}),
        ),
        "AfterAgent" => (
            json!({"prompt": "Hello"}),
            json!({"prompt_response": "Done.", "stop_hook_active": false}),
        ),
        "PreCompress" => (json!({"trigger": "manual"}), Value::Null),
        "SessionEnd" => (json!({"reason": "exit"}), Value::Null),
        _ => (Value::Null, Value::Null),
    };
    let time = json!({"timestamp": now.to_string()});
    let mcp = (firing.tool.strip_prefix("mcp_")).and_then(|it| it.split_once('_'));
    let mcp = mcp
        .map(|(server, tool)| json!({"mcp_context": {"server_name": server, "tool_name": tool}}));
    merged([firing.usual(), time, shared, own, mcp.unwrap_or_default()])
}

fn response(firing: &Firing<'_>) -> Value {
    let shown = match firing.tool {
        "write_file" => {
            let path = firing.input["file_path"].as_str().unwrap_or_default();
            json!({
                "fileName": path.rsplit('/').next(),
                "filePath": firing.cwd.join(path).to_string_lossy(),
                "fileDiff": "", "diffStat": {}, "isNewFile": true,
                "originalContent": "", "newContent": firing.input["content"],
            })
        }
        _ => "hello".into(),
    };
    json!({"llmContent": "hello", "returnDisplay": shown})
}
