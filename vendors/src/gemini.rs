//! Gemini CLI.

use serde_json::json;

use crate::base::requests::{RequestRules, SUMMARY, Side, UNNAMED};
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

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("GeminiCLI"),
    // A subagent ends by this tool.
    subagent: |request| request.tool("complete_task").map(|_| UNNAMED.into()),
    side: |request| match request.new_prompt {
        _ if request.asks_for("complexity_score") => Some(Side::Routing),
        _ if request.stream => None,
        said if said.contains("<state_snapshot>") => Some(Side::Compaction),
        _ if request.schema.is_null() => Some(Side::Title),
        _ => Some(Side::Other),
    },
    side_text: |side, schema| match side {
        Side::Routing => {
            json!({"complexity_reasoning": "It is scripted.", "complexity_score": 1}).to_string()
        }
        Side::Compaction if !schema.is_object() => {
            format!("<state_snapshot>{SUMMARY}</state_snapshot>")
        }
        _ => (RequestRules::USUAL.side_text)(side, schema),
    },
    injected: &[
        "<session_context>",
        "<hook_context>",
        "System: Please continue.",
    ],
    write_file: |path, text| vec![("write_file", json!({"file_path": path, "content": text}))],
    shell: |command| vec![("run_shell_command", json!({"command": command}))],
    skill: |request, name| {
        let tool = request.tool("activate_skill");
        let names = tool.map(|tool| &tool.schema["properties"]["name"]["enum"]);
        match names.and_then(|names| names.as_array()) {
            Some(names) if !names.contains(&name.into()) => Err(format!("it has {}", json!(names))),
            _ => Ok(vec![("activate_skill", json!({"name": name}))]),
        }
    },
    listed_mcp_tool: Some(|request, it| {
        request.if_offered(format!("mcp_{}_{}", it.server, it.tool))
    }),
    cloud_variables: &["GOOGLE_GENAI_USE_GCA"],
    ..RequestRules::USUAL
};
