//! The events that can have hooks, and how each treats them.

use std::time::Duration;

use crate::base::hooks::{EventKind, Refusal, kind};

pub(in crate::claude) const KINDS: &[EventKind] = {
    use Refusal::{Blocks, DropsPrompt, Ignored, Prolongs, TellsModel};
    &[
        kind("Setup", "trigger", Ignored),
        kind("SessionStart", "source", Ignored),
        kind("InstructionsLoaded", "load_reason", Ignored),
        kind("UserPromptSubmit", "", DropsPrompt),
        kind("UserPromptExpansion", "command_name", DropsPrompt),
        kind("PreToolUse", "tool_name", Blocks),
        kind("PermissionRequest", "tool_name", Ignored),
        kind("PermissionDenied", "tool_name", Ignored),
        kind("PostToolUse", "tool_name", TellsModel),
        kind("PostToolUseFailure", "tool_name", TellsModel),
        kind("PostToolBatch", "", Blocks),
        kind("Notification", "notification_type", Ignored),
        kind("MessageDisplay", "", Ignored),
        kind("SubagentStart", "agent_type", Ignored),
        kind("SubagentStop", "agent_type", Prolongs),
        kind("TaskCreated", "", Blocks),
        kind("TaskCompleted", "", Blocks),
        kind("TeammateIdle", "", Blocks),
        kind("Stop", "", Prolongs),
        kind("StopFailure", "error", Ignored),
        kind("PreCompact", "trigger", Blocks),
        kind("PostCompact", "trigger", Ignored),
        kind("PreModelSwitch", "to_model", Blocks),
        kind("PostModelSwitch", "to_model", Ignored),
        kind("Elicitation", "mcp_server_name", Blocks),
        kind("ElicitationResult", "mcp_server_name", Blocks),
        kind("ConfigChange", "source", Blocks),
        kind("CwdChanged", "", Ignored),
        kind("FileChanged", "file_path", Ignored),
        kind("DirectoryAdded", "source", Ignored),
        kind("WorktreeCreate", "", Blocks),
        kind("WorktreeRemove", "", Ignored),
        kind("SessionEnd", "reason", Ignored),
    ]
};

pub(super) fn hears_plain_text(kind: EventKind) -> bool {
    kind.name == "SessionStart" || kind.refusal == Refusal::DropsPrompt
}

pub(super) fn hears_context(kind: EventKind) -> bool {
    let others = [
        "",
        "Setup",
        "PreToolUse",
        "SubagentStart",
        "PostModelSwitch",
    ];
    hears_plain_text(kind)
        || kind.refusal == Refusal::Prolongs
        || kind.name.starts_with("PostTool")
        || others.contains(&kind.name)
}

/// How long a command gets, given what its hook asks for.
pub(in crate::claude) fn timeout(event: &str, asked: Option<Duration>) -> Duration {
    match (event, asked) {
        // A plugin cannot raise this one.
        ("SessionEnd", _) => Duration::from_millis(1500).min(asked.unwrap_or(Duration::MAX)),
        (_, Some(asked)) => asked,
        ("UserPromptSubmit", None) => Duration::from_secs(30),
        ("MessageDisplay", None) => Duration::from_secs(10),
        (_, None) => Duration::from_secs(600),
    }
}
