//! OpenCode.

use serde_json::json;

use crate::base::{HookShape, PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "opencode",
    binary: "opencode",
    title: "OpenCode",
    config_variables: &["XDG_CONFIG_HOME"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: "opencode.json",
    marks: &[
        "opencode.jsonc",
        "package.json",
        ".opencode",
        "plugins",
        "plugin",
        "skills",
        "commands",
    ],
    needs_name: false,
    hooks_file: None,
    hook_shape: HookShape::Code("plugins", "forOpenCode"),
    events: [
        "session.created",
        "chat.message",
        "tool.execute.before",
        "tool.execute.after",
        "session.idle",
        "",
    ],
    mcp_file: Some("opencode.json"),
    mcp_key: "mcp",
    new_manifest: |_| json!({}),
    new_server: |command| json!({"type": "local", "command": [command]}),
    ..PluginRules::USUAL
};
