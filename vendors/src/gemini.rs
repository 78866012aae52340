//! Gemini CLI.

use serde_json::json;

use crate::base::{PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "gemini-cli",
    binary: "gemini",
    title: "Gemini CLI",
    config_variables: &["GEMINI_CLI_HOME"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: "gemini-extension.json",
    mcp_file: Some("gemini-extension.json"),
    events: [
        "SessionStart",
        "BeforeAgent",
        "BeforeTool",
        "AfterTool",
        "AfterAgent",
        "SessionEnd",
    ],
    new_command: |name, body| {
        let prompt = json!(body.replace("$ARGUMENTS", "{{args}}"));
        Some([
            format!("commands/{name}.toml"),
            format!("prompt = {prompt}\n"),
        ])
    },
    hook_failure: |end| end.failure_needing_reason(&[end.stdout, end.stderr]),
    ..PluginRules::USUAL
};
