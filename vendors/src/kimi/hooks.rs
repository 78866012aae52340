//! How Kimi Code runs hooks. This follows Kimi Code 2.1.0.

use std::time::Duration;

use serde_json::{Value, json};

use crate::base::hooks::{
    Decision, EventKind, Firing, HookOutput, HookRules, Places, Refusal, Run, Subject, Tool,
    Verdict, finds, kind, merged, text_at, variables,
};
use crate::base::plugin::Hook;

/// Where an event has nothing else to match, its matchers are held to an empty text.
const KINDS: &[EventKind] = {
    use Refusal::{Blocks, DropsPrompt, Ignored, Prolongs};
    &[
        kind("SessionStart", "source", Ignored),
        kind("UserPromptSubmit", "hook_event_name", DropsPrompt),
        kind("UserPromptQueued", "hook_event_name", Ignored),
        kind("TurnStarted", "origin_kind", Ignored),
        kind("PreToolUse", "tool_name", Blocks),
        kind("PermissionRequest", "tool_name", Ignored),
        kind("PermissionResult", "tool_name", Ignored),
        kind("PostToolUse", "tool_name", Ignored),
        kind("PostToolUseFailure", "tool_name", Ignored),
        kind("SubagentStart", "agent_name", Ignored),
        kind("SubagentStop", "agent_name", Ignored),
        kind("TaskStarted", "kind", Ignored),
        kind("Notification", "notification_type", Ignored),
        kind("Stop", "hook_event_name", Prolongs),
        kind("StopFailure", "error_type", Ignored),
        kind("Interrupt", "hook_event_name", Ignored),
        kind("PreCompact", "trigger", Ignored),
        kind("PostCompact", "trigger", Ignored),
        kind("SessionHeartbeat", "hook_event_name", Ignored),
        kind("SessionEnd", "reason", Ignored),
    ]
};

pub(super) const ROOT: &str = "KIMI_PLUGIN_ROOT";

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    timeout: |_| Duration::from_secs(30),
    tools: &[
        Tool::new("Bash", &["command"]),
        Tool::new("Write", &["path", "content"]),
        Tool::new("Edit", &["path", "old_string", "new_string"]),
        Tool::new("Read", &["path"]),
        Tool::new("Skill", &["skill"]),
    ],
    write_input: |path, content| json!({"path": path, "content": content}),
    mcp_name: super::tools::sent_name,
    config_dir: ".kimi-code",
    fields,
    matches,
    is_repeat: |one, other| one.action == other.action,
    prefixes: &["KIMI_"],
    variables: |session, _| {
        let home = session.root.as_ref().map(|_| &session.config);
        [
            variables(&[ROOT], session.root.as_ref()),
            variables(&["KIMI_CODE_HOME"], home),
        ]
        .concat()
    },
    hear,
    places: Places {
        context: "message",
        ..Places::USUAL
    },
    overrule,
    ..HookRules::USUAL
};

fn fields(firing: &Firing<'_>) -> Value {
    let call = merged([firing.call(), json!({"tool_call_id": "call_1"})]);
    let prompt = json!({"prompt": [{"type": "text", "text": "Hello"}]});
    let (shared, own) = match firing.event {
        "SessionStart" => (
            Value::Null,
            json!({"source": "startup", "model": "kimi-for-coding", "profile": "agent"}),
        ),
        "UserPromptSubmit" => (prompt, json!({"is_steer": false})),
        "UserPromptQueued" => (prompt, json!({"prompt_id": "msg_1", "queue_length": 1})),
        "TurnStarted" => (
            Value::Null,
            json!({"turn_id": 0, "origin_kind": "user", "prompt": "Hello"}),
        ),
        "PreToolUse" | "PermissionRequest" => (call, Value::Null),
        "PermissionResult" => (call, json!({"decision": "approved"})),
        "PostToolUse" => (call, json!({"tool_output": "hello\n"})),
        "PostToolUseFailure" => (
            call,
            json!({"error": {"code": "internal", "message": "It failed.", "retryable": false}}),
        ),
        "SubagentStart" => (
            Value::Null,
            json!({"agent_name": "coder", "prompt": "Hello"}),
        ),
        "SubagentStop" => (
            Value::Null,
            json!({"agent_name": "coder", "response": "Done."}),
        ),
        "TaskStarted" => (
            Value::Null,
            json!({"task_id": "task_1", "kind": "process", "status": "running"}),
        ),
        "Notification" => (
            Value::Null,
            json!({"sink": "context", "notification_type": "task.completed"}),
        ),
        "Stop" => (Value::Null, json!({"stop_hook_active": false})),
        "StopFailure" => (
            Value::Null,
            json!({"error_type": "APIStatusError", "error_message": "400"}),
        ),
        "Interrupt" => (Value::Null, json!({"turn_id": 0, "reason": "cancelled"})),
        "PreCompact" => (
            Value::Null,
            json!({"trigger": "manual", "token_count": 100}),
        ),
        "PostCompact" => (
            Value::Null,
            json!({"trigger": "manual", "estimated_token_count": 50}),
        ),
        "SessionHeartbeat" => (Value::Null, json!({"uptime_ms": 60000})),
        "SessionEnd" => (Value::Null, json!({"reason": "exit"})),
        _ => (Value::Null, Value::Null),
    };
    let usual = json!({
        "hook_event_name": firing.event, "session_id": firing.session.id,
        "cwd": firing.cwd.to_string_lossy(), "client_type": "kimi_code_cli",
    });
    merged([usual, shared, own])
}

/// A prompt comes as a list of parts, and is matched by their texts.
fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    let prompt = &subject.payload["prompt"];
    let parts = prompt.as_array().into_iter().flatten();
    let texts = parts
        .filter_map(|it| it["text"].as_str())
        .chain(prompt.as_str());
    match subject.kind.matched_field {
        Some("hook_event_name") => finds(&hook.matcher, &Vec::from_iter(texts).join(" ")),
        _ => finds(&hook.matcher, subject.value),
    }
}

/// It reads an answer only with status 0, and knows no decision but a denial.
fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let json = run.json().unwrap_or_default();
    let inner = &json["hookSpecificOutput"];
    if run.code == 2 {
        verdict.refuse(run.kind, "exit status 2", run.stderr);
    } else if run.code == 0 && inner["permissionDecision"] == "deny" {
        let reason = text_at(&inner["permissionDecisionReason"]).unwrap_or_default();
        verdict.refuse(run.kind, "a denial", reason);
    } else if run.code == 0 && run.kind.name == "UserPromptSubmit" {
        let message = text_at(&json["message"]).or(text_at(&inner["message"]));
        let whole = Some(run.answer.clone()).filter(|it| !it.is_empty());
        verdict.context.extend(message.or(whole));
    }
    run.exited_well()
}

/// Only the first of several reasons is passed on.
fn overrule(_: &str, runs: &mut [(HookOutput<'_>, &mut Verdict)]) {
    let blocks = runs
        .iter_mut()
        .filter(|it| it.1.decision == Decision::Block);
    blocks.skip(1).for_each(|it| it.1.reason.clear());
}
