//! GitHub Copilot CLI.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use serde_json::json;

use crate::base::requests::{
    ERRAND, Listed, ModelRequest, PURPOSE, RequestRules, Side, UNNAMED, between, patch,
};
use crate::base::{Event, HookShape, PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "copilot-cli",
    binary: "copilot",
    title: "Copilot CLI",
    config_variables: &["COPILOT_HOME"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: "plugin.json",
    hooks_file: Some("hooks.json"),
    hook_shape: HookShape::Flat,
    events: [
        "sessionStart",
        "userPromptSubmitted",
        "preToolUse",
        "postToolUse",
        "agentStop",
        "sessionEnd",
    ],
    new_server: |command| json!({"type": "local", "command": command, "args": [], "tools": ["*"]}),
    // It blocks on the status too, but then keeps the reason from the model.
    refusal: |event, reason| {
        Some(match event {
            Event::BeforeTool => {
                json!({"permissionDecision": "deny", "permissionDecisionReason": reason})
            }
            _ => json!({"decision": "block", "reason": reason}),
        })
    },
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};

const INTERACTION: &str = "x-interaction-type";

pub(crate) static REQUESTS: RequestRules = RequestRules {
    has_marks: |request| request.has_header(INTERACTION) || request.has_header("x-initiator"),
    subagent: |it| {
        (it.head.header(INTERACTION)? == "conversation-subagent").then(|| UNNAMED.into())
    },
    side: |request| match request.head.header(INTERACTION)? {
        "conversation-compaction" => Some(Side::Compaction),
        "conversation-background" => Some(Side::Other),
        _ => None,
    },
    injected: &["<system_reminder>", "<skill-context"],
    // It puts the time before each prompt.
    wrapped_prompt: |text| {
        let dated = text.strip_prefix("<current_datetime>")?;
        Some(dated.split_once("</current_datetime>\n\n")?.1)
    },
    write_file: |path, content| {
        vec![
            ("create", json!({"path": path, "file_text": content})),
            ("apply_patch", patch(path, content).into()),
        ]
    },
    shell: |command| vec![("bash", json!({"command": command, "description": PURPOSE}))],
    skill: |_, name| Ok(vec![("skill", json!({"skill": name}))]),
    skills,
    subagents: |request| Listed::of_choices(request.tool("task")?.schema, "agent_type"),
    delegate: |name, task| {
        let input = json!({"agent_type": name, "name": "scripted", "description": ERRAND, "prompt": task, "mode": "sync"});
        Ok(vec![("task", input)])
    },
    mcp_character: |_| '-',
    withholds_mcp_tools: |request| request.offers_any("tool_search"),
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(|request, it| request.if_offered(tools::name(it))),
    no_such_skill: Some("Skill \"{name}\" not found"),
    ..RequestRules::USUAL
};

/// Those that it has no room to describe are named in one line, which may end in a count of more.
fn skills(request: &ModelRequest<'_>) -> Option<Listed> {
    request.tool("skill")?;
    let mut listed = Listed::of_elements(request.system, "available_skills");
    let start = "\nAdditional skills available (invoke by name): ";
    if let Some(line) = between(request.system, start, "\n") {
        let cut = line.split_once("... and ");
        let names = cut.map_or(line, |(names, _)| names).split(", ");
        listed.names.extend(names.map(Into::into));
        listed.may_be_cut = cut.is_some();
    }
    Some(listed)
}
