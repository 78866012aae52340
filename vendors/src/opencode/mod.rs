//! OpenCode.

#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use serde_json::json;

use crate::base::requests::{ERRAND, Listed, RequestRules, SUMMARISER, Side, patch};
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

const PARENT: &str = "x-parent-session-id";

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("opencode/"),
    subagent: |request| {
        (RequestRules::USUAL.session)(request.head).filter(|_| request.has_header(PARENT))
    },
    side: |request| match request.system {
        // A plugin writes the system text and picks the tools of its own agents.
        _ if !request.tools.is_empty() => None,
        system if system.starts_with(SUMMARISER) => Some(Side::Compaction),
        _ => (!request.has_header(PARENT)).then_some(Side::Title),
    },
    write_file: |path, content| {
        vec![
            ("write", json!({"filePath": path, "content": content})),
            ("apply_patch", json!({"patchText": patch(path, content)})),
        ]
    },
    skill: |_, name| Ok(vec![("skill", json!({"name": name}))]),
    skills: |request| {
        request.tool("skill")?;
        Some(Listed::of_elements(request.system, "available_skills"))
    },
    subagents: |request| {
        let description = request.tool("task")?.description;
        let (_, list) = description.split_once("\nAvailable agent types")?;
        Some(Listed::of_bullets(list))
    },
    general_subagent: "general",
    delegate: |name, task| {
        let input = json!({"subagent_type": name, "description": ERRAND, "prompt": task});
        Ok(vec![("task", input)])
    },
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(|request, it| request.if_offered(tools::name(it))),
    no_such_skill: Some("Skill \"{name}\" not found"),
    ..RequestRules::USUAL
};
