//! GitHub Copilot CLI.

use serde_json::json;

use crate::base::{Event, HookShape, PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "copilot-cli",
    binary: "copilot",
    title: "Copilot CLI",
    config_variables: &["COPILOT_HOME"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: "plugin.json",
    other_manifests: &[
        ".plugin/plugin.json",
        ".github/plugin/plugin.json",
        PluginRules::USUAL.manifest,
    ],
    hooks_file: Some("hooks.json"),
    other_hooks_file: PluginRules::USUAL.hooks_file,
    hook_shape: HookShape::Flat,
    events: [
        "sessionStart",
        "userPromptSubmitted",
        "preToolUse",
        "postToolUse",
        "agentStop",
        "sessionEnd",
    ],
    takes_event: |name| PluginRules::USUAL.events.contains(&name),
    new_server: |command| json!({"type": "local", "command": command, "args": [], "tools": ["*"]}),
    // It blocks on the status too, but then keeps the reason from the model.
    refusal: |event, reason| {
        Some(match event {
            Event::BeforeTool => {
                json!({"permissionDecision": "deny", "permissionDecisionReason": reason})
            }
            _ => json!({"decision": "block", "reason": reason}),
        })
    },
    ..PluginRules::USUAL
};
