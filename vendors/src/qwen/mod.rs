//! Qwen Code.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use serde_json::json;

use crate::base::requests::{
    ERRAND, Listed, ModelRequest, RequestRules, SUMMARY, Side, UNNAMED, between, instance,
};
use crate::base::{PluginRules, Vendor, markdown_command};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "qwen-code",
    binary: "qwen",
    title: "Qwen Code",
    config_variables: &["QWEN_HOME", "QWEN_RUNTIME_DIR"],
};

const MANIFEST: &str = "qwen-extension.json";

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: MANIFEST,
    async_events: &[
        "MessageDisplay",
        "StopFailure",
        "SessionDelete",
        "Notification",
    ],
    mcp_file: Some(MANIFEST),
    new_command: |name, body| {
        markdown_command("commands", name, &body.replace("$ARGUMENTS", "{{args}}"))
    },
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};

/// A chore that wants JSON is answered by a call of this tool.
const BY_SCHEMA: &str = "respond_in_schema";

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("QwenCode/"),
    subagent: |request| {
        let rule = "Important Rules:\n - You operate in non-interactive mode";
        request.system.contains(rule).then(|| UNNAMED.into())
    },
    side,
    side_text: |side, schema| match side {
        Side::Compaction => format!("<state_snapshot>{SUMMARY}</state_snapshot>"),
        _ => (RequestRules::USUAL.side_text)(side, schema),
    },
    text_as_call: |request, text| {
        Some((BY_SCHEMA, instance(request.tool(BY_SCHEMA)?.schema, text)))
    },
    injected: &["<system-reminder>", "<qwen:"],
    working_dir: |request| {
        let mut texts = request.texts.iter();
        texts.find_map(|it| between(it, "\nI'm currently working in the directory: ", "\n"))
    },
    write_file: |path, content| {
        vec![("write_file", json!({"file_path": path, "content": content}))]
    },
    shell: |command| vec![("run_shell_command", json!({"command": command}))],
    skill: |request, name| {
        let listed = skills(request).unwrap_or_default();
        Ok(vec![(
            "skill",
            json!({"skill": listed.find(name).unwrap_or(name)}),
        )])
    },
    skills,
    subagents: |request| {
        let lines = request.tool("agent")?.description.lines();
        Some(Listed::of(lines.filter_map(|it| {
            Some(it.strip_prefix("- **")?.split_once("**: ")?.0)
        })))
    },
    delegate: |name, task| {
        let input = json!({"subagent_type": name, "prompt": task, "description": ERRAND, "run_in_background": false});
        Ok(vec![("agent", input)])
    },
    mcp_character: |c| c,
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(tools::listed),
    search: |request, name| {
        request.tool("tool_search")?;
        let schema = format!("\"name\":\"{name}\"");
        let is_known = request.results.iter().any(|it| it.contains(&schema));
        (!is_known).then(|| ("tool_search", json!({"query": format!("select:{name}")})))
    },
    mcp_bridge: Some("tool_call"),
    no_such_skill: Some("Skill \"{name}\" not found"),
    ..RequestRules::USUAL
};

fn side(request: &ModelRequest<'_>) -> Option<Side> {
    let opening = request.system.lines().next().unwrap_or_default();
    match request.new_prompt {
        said if said.ends_with("produce the <state_snapshot> XML.") => Some(Side::Compaction),
        // In a terminal it guesses the user's next prompt, and keeps notes after each turn.
        said if said.starts_with("[SUGGESTION MODE") => Some(Side::Other),
        _ if opening.contains("managed memory") || request.tool(BY_SCHEMA).is_some() => {
            Some(Side::Other)
        }
        _ => None,
    }
}

/// Those that load late come in lists of their own.
fn skills(request: &ModelRequest<'_>) -> Option<Listed> {
    let lists = Vec::from_iter(
        request
            .texts
            .iter()
            .filter_map(|it| between(it, "<available_skills>\n", "</available_skills>")),
    );
    let entries = lists.iter().flat_map(|it| it.split("<skill>\n"));
    let names = entries.filter_map(|it| between(it, "<name>\n", "\n</name>"));
    Some(Listed::of(names)).filter(|_| !lists.is_empty())
}
