//! Gemini CLI.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use serde_json::json;

use crate::base::requests::{Listed, ModelRequest, RequestRules, SUMMARY, Side, UNNAMED, instance};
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
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};

/// A subagent ends by this tool.
const LAST_CALL: &str = "complete_task";

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("GeminiCLI"),
    subagent: |request| request.tool(LAST_CALL).map(|_| UNNAMED.into()),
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
    text_as_call: |request, text| {
        Some((LAST_CALL, instance(request.tool(LAST_CALL)?.schema, text)))
    },
    // Headless, it puts what its `SessionStart` hooks have said before the prompt.
    wrapped_prompt: |text| {
        let context = text.strip_prefix("<hook_context>")?;
        Some(context.split_once("</hook_context>\n\n")?.1)
    },
    injected: &[
        "<session_context>",
        "<hook_context>",
        "System: Please continue.",
    ],
    write_file: |path, text| vec![("write_file", json!({"file_path": path, "content": text}))],
    shell: |command| vec![("run_shell_command", json!({"command": command}))],
    skill: |request, name| match skills(request) {
        Some(Listed { names, .. }) if !names.iter().any(|it| it == name) => {
            Err(format!("it has {}", json!(names)))
        }
        _ => Ok(vec![("activate_skill", json!({"name": name}))]),
    },
    skills,
    subagents: |request| {
        request.tool("invoke_agent")?;
        Some(Listed::of_elements(request.system, "available_subagents"))
            .filter(|it| !it.names.is_empty())
    },
    general_subagent: "generalist",
    delegate: |name, task| {
        Ok(vec![(
            "invoke_agent",
            json!({"agent_name": name, "prompt": task}),
        )])
    },
    mcp_character: |c| if ".:".contains(c) { c } else { '_' },
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(|request, it| request.if_offered(tools::name(it))),
    cloud_variables: &["GOOGLE_GENAI_USE_GCA"],
    ..RequestRules::USUAL
};

fn skills(request: &ModelRequest<'_>) -> Option<Listed> {
    Listed::of_choices(request.tool("activate_skill")?.schema, "name")
}
