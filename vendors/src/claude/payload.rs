//! What a hook reads on stdin.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value, json};

const MODEL: &str = "claude-opus-5-6";
const PROMPT_ID: &str = "5d1c7a52-93e4-4b0f-8a67-2c9e41f0b3d8";
const TOOL_USE_ID: &str = "toolu_01";
const AGENT_ID: &str = "a3f09c27d51e8b640";

/// The fields of the inputs of those tools that are told by their input.
pub(super) const TOOL_FIELDS: [&str; 6] = [
    "command",
    "content",
    "file_path",
    "new_string",
    "old_string",
    "skill",
];

/// What every payload says of its session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// A UUID.
    pub id: String,
    /// Its file of JSON lines.
    pub transcript: PathBuf,
    /// The project's directory.
    pub cwd: PathBuf,
}

/// The payload of `event`: the `given` fields, and every other that Claude Code sends with it. A
/// relative `file_path` in a tool's input is made absolute, as it is there.
pub fn payload(event: &str, session: &Session, given: &Map<String, Value>) -> Value {
    let cwd = given.get("cwd").and_then(Value::as_str);
    let cwd = cwd.map_or(session.cwd.as_path(), Path::new);
    let mut fields = Map::new();
    let mut add = |more: Value| {
        if let Value::Object(more) = more {
            fields.extend(more);
        }
    };
    add(json!({
        "session_id": session.id,
        "transcript_path": session.transcript.to_string_lossy(),
        "cwd": cwd.to_string_lossy(),
        "hook_event_name": event,
    }));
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
    let call = Call::new(given, cwd);
    add(own_fields(event, session, &call, given));
    add(Value::Object(given.clone()));
    if super::EventKind::of(event).is_about_a_tool() {
        add(json!({"tool_name": call.name, "tool_input": call.input}));
        if let Some(server) = call.server().filter(|_| !given.contains_key("mcp_server")) {
            add(json!({"mcp_server": server}));
        }
    }
    Value::Object(fields)
}

fn own_fields(event: &str, session: &Session, call: &Call, given: &Map<String, Value>) -> Value {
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
            "tool_use_id": TOOL_USE_ID, "tool_response": call.response(), "duration_ms": 25,
        }),
        "PostToolUseFailure" => json!({
            "tool_use_id": TOOL_USE_ID, "error": "Exit code 1", "is_interrupt": false,
            "duration_ms": 25,
        }),
        "PostToolBatch" => json!({"tool_calls": [{
            "tool_name": call.name, "tool_input": call.input, "tool_use_id": TOOL_USE_ID,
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

/// A tool call. Either of its name and its input suggests the other.
struct Call {
    name: Value,
    input: Value,
}

impl Call {
    fn new(given: &Map<String, Value>, cwd: &Path) -> Self {
        let input = given.get("tool_input");
        let has = |key| input.is_some_and(|input| input.get(key).is_some());
        let marks = [
            ("old_string", "Edit"),
            ("content", "Write"),
            ("file_path", "Read"),
            ("skill", "Skill"),
        ];
        let guess = marks.iter().find(|(key, _)| has(key));
        let guess = guess.map_or("Bash", |(_, name)| name);
        let name = given.get("tool_name").cloned().unwrap_or(guess.into());
        let mut input = input.cloned().unwrap_or_else(|| match name.as_str() {
            Some("Bash") => json!({"command": "echo hello"}),
            Some("Write") => json!({"file_path": "out.txt", "content": "hello\n"}),
            Some("Edit") => json!({"file_path": "out.txt", "old_string": "a", "new_string": "b"}),
            Some("Read") => json!({"file_path": "out.txt"}),
            _ => json!({}),
        });
        // What an MCP tool calls a `file_path` is its own affair.
        if matches!(name.as_str(), Some("Write" | "Edit" | "Read"))
            && let Some(Value::String(path)) = input.get_mut("file_path")
        {
            *path = resolve(cwd, path).to_string_lossy().into();
        }
        Self { name, input }
    }

    fn server(&self) -> Option<Value> {
        let (server, _tool) = self
            .name
            .as_str()?
            .strip_prefix("mcp__")?
            .split_once("__")?;
        Some(match server.strip_prefix("plugin_") {
            Some(rest) => {
                json!({"name": format!("plugin:{}", rest.replacen('_', ":", 1)), "source": "plugin"})
            }
            None => json!({"name": server, "source": "project"}),
        })
    }

    fn response(&self) -> Value {
        let input = &self.input;
        match self.name.as_str().unwrap_or_default() {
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
}

/// `path` from `cwd`, without `.` and `..`. Links are not followed.
fn resolve(cwd: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for step in cwd.join(path).components() {
        match step {
            Component::ParentDir => drop(resolved.pop()),
            step => resolved.push(step),
        }
    }
    resolved
}
