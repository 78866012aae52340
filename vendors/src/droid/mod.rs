//! Factory's Droid.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use serde_json::{Value, json};

use crate::base::requests::{Listed, PURPOSE, RequestRules, listed_name, patch, tool_search};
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
    hook_shape: HookShape::Bare,
    mcp_file: Some("mcp.json"),
    new_server: |command| json!({"type": "stdio", "command": command, "args": []}),
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("factory-cli/"),
    injected: &["<system-reminder>"],
    write_file: |path, content| {
        vec![
            ("Create", json!({"file_path": path, "content": content})),
            ("ApplyPatch", json!({"input": patch(path, content)})),
        ]
    },
    shell: |command| {
        let plain = json!({"command": command, "summary": PURPOSE});
        vec![("Execute", rated_command(command)), ("Execute", plain)]
    },
    skill: |request, name| {
        let input = json!({"skill": listed_name(&request.context(), name)});
        Ok(vec![("Skill", input)])
    },
    skills: |request| {
        let list = request.text_after("<system-reminder>\nAvailable skills (")?;
        let entries = list.lines().skip(1);
        Some(Listed::of(
            entries.filter_map(|line| line.split(": ").next()),
        ))
    },
    subagents: |request| {
        let list = request.text_after("<system-reminder>\nAvailable subagents ");
        list.map(Listed::of_bullets)
    },
    general_subagent: "worker",
    delegate: |_, _| Err("Droid runs subagents in a daemon, which it cannot reach offline"),
    mcp_tools: Some(tools::RULES),
    // It lists the tools that it defers, a name to a line.
    listed_mcp_tool: Some(|request, it| {
        let name = tools::name(it);
        let is_deferred = request.context().lines().any(|line| line == name);
        (is_deferred || request.tool(&name).is_some()).then_some(name)
    }),
    unlisted_mcp_tool: |request, it| {
        let prefix = format!("{}___", it.server);
        (!request.offers_any(&prefix)).then(|| prefix + &it.tool)
    },
    search: tool_search,
    no_such_skill: Some("Error: Skill \"{name}\" not found"),
    no_such_tool: Some("Error: Not found: {name}."),
    ..RequestRules::USUAL
};

/// The input of its shell tool, with the risk that the model is asked to rate.
fn rated_command(command: &str) -> Value {
    json!({
        "command": command, "summary": PURPOSE,
        "riskLevel": "low", "riskLevelReason": "A test scripted it",
    })
}
