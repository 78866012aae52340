//! Goose.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use serde_json::json;

use crate::base::requests::{Listed, ModelRequest, RequestRules, Side, UNNAMED};
use crate::base::{PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "goose",
    binary: "goose",
    title: "Goose",
    config_variables: &["GOOSE_PATH_ROOT"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: ".goose-plugin/plugin.json",
    new_command: |_, _| None,
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};

/// It sends no `user-agent`, and this header is its own.
const SESSION: &str = "agent-session-id";
const GENERAL: &str = "general";

pub(crate) static REQUESTS: RequestRules = RequestRules {
    has_marks: |request| {
        request.has_header(SESSION) || request.system.contains("AI agent called goose")
    },
    session: |head| head.header(SESSION).map(Into::into),
    subagent: |request| {
        request
            .system
            .contains("subagent within the goose AI framework")
            .then(|| UNNAMED.into())
    },
    side: |request| match request.system {
        _ if !request.tools.is_empty() => None,
        text if text.starts_with("Generate a short title") => Some(Side::Title),
        text if text.starts_with("## Task Context") => Some(Side::Compaction),
        _ => None,
    },
    final_status: 401,
    injected: &["<turn-context>"],
    // It joins a prompt to its context, and both to the earlier ones that had no reply.
    wrapped_prompt: |text| {
        let (said, _) = text
            .strip_suffix("</turn-context>")?
            .rsplit_once("\n<turn-context>")?;
        said.rsplit("</turn-context>\n").next()
    },
    write_file: |path, content| vec![("write", json!({"path": path, "content": content}))],
    shell: |command| vec![("shell", json!({"command": command}))],
    skill: |request, name| {
        let listed = skills(request).unwrap_or_default();
        Ok(vec![(
            "load_skill",
            json!({"name": listed.find(name).unwrap_or(name)}),
        )])
    },
    skills,
    general_subagent: GENERAL,
    delegate: |name, task| match name {
        GENERAL => Ok(vec![("delegate", json!({"instructions": task}))]),
        _ => Ok(vec![(
            "delegate",
            json!({"source": name, "instructions": task}),
        )]),
    },
    mcp_character: |c| c,
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(tools::listed),
    no_such_skill: Some("Skill '{name}' not found"),
    ..RequestRules::USUAL
};

fn skills(request: &ModelRequest<'_>) -> Option<Listed> {
    request.tool("load_skill")?;
    let entries = request
        .system
        .lines()
        .filter_map(|it| it.strip_prefix("• "));
    Some(Listed::of(entries.filter_map(|it| it.split(" - ").next())))
}
