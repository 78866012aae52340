//! Factory's Droid.

use serde_json::json;

use crate::base::{HookShape, PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "factoryai-droid",
    binary: "droid",
    title: "Droid",
    config_variables: &[],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: ".factory-plugin/plugin.json",
    other_manifests: &[PluginRules::USUAL.manifest],
    hook_shape: HookShape::Bare,
    mcp_file: Some("mcp.json"),
    new_server: |command| json!({"type": "stdio", "command": command, "args": []}),
    ..PluginRules::USUAL
};
