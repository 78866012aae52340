//! Pi.

use crate::base::{HookShape, PluginRules, Vendor, markdown_command};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "pi",
    binary: "pi",
    title: "Pi",
    config_variables: &["PI_CODING_AGENT_DIR"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: "package.json",
    marks: &["extensions", "skills", "prompts"],
    needs_name: false,
    hooks_file: None,
    hook_shape: HookShape::Code("extensions", "forPi"),
    events: [
        "session_start",
        "input",
        "tool_call",
        "tool_result",
        "agent_end",
        "session_shutdown",
    ],
    mcp_file: None,
    new_command: |name, body| markdown_command("prompts", name, body),
    ..PluginRules::USUAL
};
