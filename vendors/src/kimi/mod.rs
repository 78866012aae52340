//! Moonshot's Kimi Code.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use serde_json::json;

use crate::base::requests::{ERRAND, Listed, RequestRules, Side, UNNAMED, between};
use crate::base::{HookShape, PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "kimi-code",
    binary: "kimi",
    title: "Kimi Code",
    config_variables: &["KIMI_CODE_HOME"],
};

const MANIFEST: &str = "kimi.plugin.json";

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: MANIFEST,
    hooks_file: Some(MANIFEST),
    hook_shape: HookShape::Listed,
    async_events: &[
        "PostToolUse",
        "PostToolUseFailure",
        "PermissionRequest",
        "PermissionResult",
        "UserPromptQueued",
        "TurnStarted",
        "StopFailure",
        "Interrupt",
        "SessionHeartbeat",
        "SubagentStop",
        "TaskStarted",
        "PostCompact",
        "Notification",
    ],
    mcp_file: Some(MANIFEST),
    confines_servers: true,
    named_folders: &["skills", "commands"],
    new_server: |command| json!({"command": "env", "args": [command]}),
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("kimi-code"),
    // A subagent of a plugin's has nothing but its own file as its system text.
    subagent: |request| {
        let is_main = request.system.starts_with("You are Kimi Code")
            && !request.system.contains("You are now running as a subagent");
        (!is_main).then(|| UNNAMED.into())
    },
    side: |request| {
        let is_summary = request
            .new_prompt
            .contains("You are about to run out of context. Create a handoff");
        is_summary.then_some(Side::Compaction)
    },
    injected: &[
        "<system-reminder>",
        "<hook_result ",
        "Skill tool loaded instructions",
    ],
    write_file: |path, content| vec![("Write", json!({"path": path, "content": content}))],
    shell: |command| vec![("Bash", json!({"command": command}))],
    skill: |_, name| Ok(vec![("Skill", json!({"skill": name}))]),
    skills: |request| {
        between(request.system, "Current available skills:\n", "\n\n\n").map(Listed::of_bullets)
    },
    subagents: |request| {
        let list = request
            .tool("Agent")?
            .description
            .split_once("Available agent types")?;
        Some(Listed::of_bullets(list.1))
    },
    general_subagent: "coder",
    delegate: |name, task| {
        let input = json!({"subagent_type": name, "prompt": task, "description": ERRAND});
        Ok(vec![("Agent", input)])
    },
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(tools::listed),
    no_such_skill: Some(
        "<system>ERROR: Tool execution failed.</system>\nSkill \"{name}\" not found",
    ),
    ..RequestRules::USUAL
};
