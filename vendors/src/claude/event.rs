//! The events that can have hooks, and how each treats them.

use std::time::Duration;

use crate::base::spelling::meant;

/// What a hook's refusal does: exit status 2, or `"decision": "block"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// The action does not happen.
    Blocks,
    /// It has happened already, and the model is told why the hook objects.
    TellsModel,
    Ignored,
}

/// One kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventKind {
    /// As in `hook_event_name`.
    pub name: &'static str,
    /// The field of the payload that matchers are held to. Without one, they are ignored.
    pub matched_field: Option<&'static str>,
    pub(super) refusal: Refusal,
}

const fn kind(name: &'static str, field: &'static str, refusal: Refusal) -> EventKind {
    EventKind {
        name,
        matched_field: if field.is_empty() { None } else { Some(field) },
        refusal,
    }
}

pub(super) const KINDS: &[EventKind] = {
    use Refusal::{Blocks, Ignored, TellsModel};
    &[
        kind("Setup", "trigger", Ignored),
        kind("SessionStart", "source", Ignored),
        kind("InstructionsLoaded", "load_reason", Ignored),
        kind("UserPromptSubmit", "", Blocks),
        kind("UserPromptExpansion", "command_name", Blocks),
        kind("PreToolUse", "tool_name", Blocks),
        kind("PermissionRequest", "tool_name", Ignored),
        kind("PermissionDenied", "tool_name", Ignored),
        kind("PostToolUse", "tool_name", TellsModel),
        kind("PostToolUseFailure", "tool_name", TellsModel),
        kind("PostToolBatch", "", Blocks),
        kind("Notification", "notification_type", Ignored),
        kind("MessageDisplay", "", Ignored),
        kind("SubagentStart", "agent_type", Ignored),
        kind("SubagentStop", "agent_type", Blocks),
        kind("TaskCreated", "", Blocks),
        kind("TaskCompleted", "", Blocks),
        kind("TeammateIdle", "", Blocks),
        kind("Stop", "", Blocks),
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

/// The event of that name. The error completes a sentence about the name.
pub fn known_event(name: &str) -> Result<EventKind, String> {
    let known = KINDS.iter().find(|kind| kind.name == name);
    (known.copied()).ok_or_else(|| match meant(name, KINDS.iter().map(|kind| kind.name)) {
        Some(real) => format!("is not an event; {real} is"),
        None => "is not an event that Claude Code is known to fire".into(),
    })
}

impl EventKind {
    /// An event that is not known is taken for one that has no matcher and can be blocked.
    pub fn of(name: &str) -> Self {
        known_event(name).unwrap_or(kind("", "", Refusal::Blocks))
    }

    /// Whether its payload names a tool call.
    pub fn is_about_a_tool(self) -> bool {
        self.matched_field == Some("tool_name")
    }

    pub(super) fn hears_plain_text(self) -> bool {
        ["SessionStart", "UserPromptSubmit", "UserPromptExpansion"].contains(&self.name)
    }

    pub(super) fn is_a_stop(self) -> bool {
        ["Stop", "SubagentStop"].contains(&self.name)
    }

    pub(super) fn hears_context(self) -> bool {
        self.hears_plain_text()
            || self.is_a_stop()
            || self.name.starts_with("PostTool")
            || [
                "",
                "Setup",
                "PreToolUse",
                "SubagentStart",
                "PostModelSwitch",
            ]
            .contains(&self.name)
    }

    /// How long a command gets, given what its hook asks for.
    pub fn timeout(self, asked: Option<Duration>) -> Duration {
        match (self.name, asked) {
            // A plugin cannot raise this one.
            ("SessionEnd", _) => Duration::from_millis(1500).min(asked.unwrap_or(Duration::MAX)),
            (_, Some(asked)) => asked,
            ("UserPromptSubmit", None) => Duration::from_secs(30),
            ("MessageDisplay", None) => Duration::from_secs(10),
            (_, None) => Duration::from_secs(600),
        }
    }
}
