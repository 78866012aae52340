//! How Copilot CLI runs hooks. This follows Copilot CLI 1.0.102.
//!
//! Most events have a second name, Claude Code's. A hook under that name reads its payload in
//! another form, and has another kind of matcher.

mod answer;
mod payload;

use std::time::Duration;

use serde_json::{Value, json};

use crate::base::hooks::{
    Decision, EventKind, HookRules, HookStatus, Places, Refusal, Subject, Tool, Verdict, finds,
    kind, variables,
};
use crate::base::plugin::Hook;
use crate::base::requests::PURPOSE;

const KINDS: &[EventKind] = {
    use Refusal::{Blocks, DropsPrompt, Ignored, Prolongs, TellsModel};
    &[
        kind("sessionStart", "", Ignored).or("SessionStart"),
        kind("userPromptSubmitted", "", DropsPrompt).or("UserPromptSubmit"),
        kind("userPromptTransformed", "", Ignored),
        kind("preToolUse", "toolName", Blocks).or("PreToolUse"),
        kind("preMcpToolCall", "toolName", Ignored).or("PreMcpToolCall"),
        kind("permissionRequest", "toolName", Blocks).or("PermissionRequest"),
        kind("postToolUse", "toolName", Blocks).or("PostToolUse"),
        kind("postToolUseFailure", "toolName", TellsModel).or("PostToolUseFailure"),
        kind("notification", "notification_type", Ignored).or("Notification"),
        kind("subagentStart", "agentName", Ignored).or("SubagentStart"),
        kind("subagentStop", "", Prolongs).or("SubagentStop"),
        kind("agentStop", "", Prolongs).or("Stop"),
        kind("preCompact", "trigger", Ignored).or("PreCompact"),
        kind("errorOccurred", "", Ignored).or("ErrorOccurred"),
        kind("sessionEnd", "", Ignored).or("SessionEnd"),
    ]
};

pub(super) const ROOTS: [&str; 3] = ["PLUGIN_ROOT", "COPILOT_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"];

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    timeout: |_| Duration::from_secs(30),
    tools: &[
        Tool::new("bash", &["command"]),
        Tool::new("create", &["path", "file_text"]),
        Tool::new("edit", &["path", "old_str", "new_str"]),
        Tool::new("view", &["path"]),
        Tool::new("skill", &["skill"]),
    ],
    shell_input: |command| json!({"command": command, "description": PURPOSE}),
    write_input: |path, content| json!({"path": path, "file_text": content}),
    mcp_name: |it| format!("{}-{}", it.server, it.tool),
    transcript_line: |_, is_users, text| {
        let kind = if is_users {
            "user.message"
        } else {
            "assistant.message"
        };
        json!({"type": kind, "data": {"content": text}})
    },
    config_dir: ".copilot",
    fields: payload::fields,
    retell: payload::retell,
    matches,
    is_sequential: true,
    relay,
    prefixes: &["COPILOT_", "PLUGIN_ROOT", "PLUGIN_DATA"],
    variables: |session, _| {
        let (root, cwd) = (session.root.as_ref(), Some(&session.cwd));
        let data = root.map(|_| &session.data);
        [
            variables(&["COPILOT_CLI"], Some("1")),
            variables(&["COPILOT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"], cwd),
            variables(&ROOTS, root),
            variables(&["COPILOT_HOOK_DIR"], root),
            variables(&["COPILOT_PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"], data),
        ]
        .concat()
    },
    fill: |action, _, value_of| Ok(action.with_values(&ROOTS, value_of)),
    answer: answer::text,
    hear: answer::hear,
    fails_closed: |_, kind, status| {
        ["preToolUse", "permissionRequest"].contains(&kind.name) && *status != HookStatus::TimedOut
    },
    places: Places {
        denial: "permissionDecision",
        context: "additionalContext",
        input: "modifiedArgs",
    },
    overrule: answer::overrule,
    ..HookRules::USUAL
};

/// A pattern has to fit the whole value.
fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    let (matcher, value) = (&*hook.matcher, subject.value);
    let fits = |value| finds(&format!("^(?:{matcher})$"), value);
    if matcher.is_empty() || subject.kind.name == "postToolUseFailure" {
        return Ok(true);
    } else if hook.event == subject.kind.name || !subject.kind.is_about_a_tool() {
        return fits(value);
    }
    let borrowed = payload::borrowed_name(value);
    let is_named = |it| it == value || it == borrowed || (it == "Task" && value == "task");
    Ok(["*", "**"].contains(&matcher)
        || matcher.split('|').map(str::trim).any(is_named)
        || fits(borrowed)?)
}

/// A guard gets the input as the one before it left it, and a denial ends the sequence.
fn relay(event: &str, payload: &mut Value, verdict: &Verdict) -> bool {
    if event != "preToolUse" {
        return true;
    } else if let Some(input) = &verdict.updated_input {
        payload["toolArgs"] = input.clone();
    }
    verdict.decision != Decision::Block
}
