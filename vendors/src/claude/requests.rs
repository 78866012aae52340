//! Its requests to a model.

use serde_json::{Value, json};

use crate::base::requests::{
    ERRAND, Listed, McpTool, ModelRequest, RequestRules, Side, between, listed_name, tool_search,
};

/// How it asks for a compaction, now and in earlier versions. Nothing else in the request marks one.
const COMPACTION: [&str; 2] = [
    "CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.",
    "Your task is to create a detailed summary of the conversation so far,",
];
/// An `agent` hook gives its verdict by this tool. A run with `--json-schema` has one of the same
/// name, under another description.
const VERDICT_TOOL: &str = "StructuredOutput";
const VERDICT_DESCRIPTION: &str = "Use this tool to return your verification result";
const SKILLS: &str = "The following skills are available for use with the Skill tool:\n";
const SUBAGENTS: &str = "Available agent types for the Agent tool:\n";

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("claude-cli/"),
    has_marks: |request| request.has_header("x-claude-code-session-id"),
    side: |request| match request.new_prompt {
        _ if request.asks_for("title") => Some(Side::Title),
        // A `prompt` hook has no tools, and asks for its verdict as JSON text.
        _ if request.tools.is_empty() && is_verdict(request.schema) => Some(Side::Hook),
        _ if is_of_agent_hook(request) => Some(Side::Hook),
        said if COMPACTION.iter().any(|it| said.starts_with(it)) => Some(Side::Compaction),
        _ => None,
    },
    side_text: |side, schema| match side {
        // The verdict that lets the agent go on.
        Side::Hook => json!({"ok": true, "reason": "No script objects."}).to_string(),
        _ => (RequestRules::USUAL.side_text)(side, schema),
    },
    text_as_call: |request, text| {
        let verdict = serde_json::from_str(text).ok().filter(Value::is_object)?;
        is_of_agent_hook(request).then_some((VERDICT_TOOL, verdict))
    },
    // It meets a 400 with eleven variations of the request, and this with none.
    final_status: 500,
    injected: &[
        "<system-reminder>",
        "Base directory for this skill:",
        "[Request interrupted by user",
    ],
    write_file: |path, content| vec![("Write", json!({"file_path": path, "content": content}))],
    shell: |command| vec![("Bash", json!({"command": command}))],
    skill: |request, name| {
        let input = json!({"skill": listed_name(&request.context(), name)});
        Ok(vec![("Skill", input)])
    },
    skills: |request| list(request, "Skill", SKILLS, SUBAGENTS),
    subagents: |request| list(request, "Agent", SUBAGENTS, SKILLS),
    delegate: |name, task| {
        let input = json!({"subagent_type": name, "description": ERRAND, "prompt": task, "run_in_background": false});
        Ok(vec![("Agent", input)])
    },
    // It has this tool while a server is still starting.
    withholds_mcp_tools: |request| request.tool("WaitForMcpServers").is_some(),
    mcp_tools: Some(super::tools::RULES),
    listed_mcp_tool: Some(listed_mcp_tool),
    unlisted_mcp_tool: |request, it| {
        let (prefix, infix) = (format!("mcp__{}__", it.server), format!("_{}__", it.server));
        let of_server = |name: &str| name.starts_with("mcp__plugin_") && name.contains(&infix);
        let has_siblings =
            request.offers_any(&prefix) || request.tools.iter().any(|own| of_server(own.name));
        (!has_siblings).then(|| plugin_tool(it).unwrap_or(prefix + &it.tool))
    },
    search: tool_search,
    no_such_skill: Some("<tool_use_error>Unknown skill: {name}"),
    no_such_tool: Some("<tool_use_error>Error: No such tool available: {name}"),
    key_variables: &["CLAUDE_CODE_OAUTH_TOKEN"],
    cloud_variables: &[
        "CLAUDE_CODE_USE_ANTHROPIC_AWS",
        "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_GATEWAY",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_VERTEX",
    ],
    ..RequestRules::USUAL
};

/// The list for `tool` under `heading`. The `other` list may follow it in the same text.
fn list(request: &ModelRequest<'_>, tool: &str, heading: &str, other: &str) -> Option<Listed> {
    request.tool(tool)?;
    let mut lists = request
        .texts
        .iter()
        .filter_map(|text| between(text, heading, other));
    let first = lists.next()?;
    // What it finds later comes in a list of its own.
    Some(Listed::of_bullets(
        &lists.fold(first.to_owned(), |all, more| all + "\n" + more),
    ))
}

fn is_of_agent_hook(request: &ModelRequest<'_>) -> bool {
    let tool = request.tool(VERDICT_TOOL);
    tool.is_some_and(|it| it.description.starts_with(VERDICT_DESCRIPTION) && is_verdict(it.schema))
}

fn is_verdict(schema: &Value) -> bool {
    let fields = &schema["properties"];
    fields["ok"]["type"] == "boolean" && fields["reason"]["type"] == "string"
}

pub(super) fn plugin_tool(it: &McpTool) -> Option<String> {
    let plugin = it.plugin.as_ref()?;
    Some(format!("mcp__plugin_{plugin}_{}__{}", it.server, it.tool))
}

fn listed_mcp_tool(request: &ModelRequest<'_>, it: &McpTool) -> Option<String> {
    let end = format!("_{}__{}", it.server, it.tool);
    let (plain, of_plugin) = (format!("mcp_{end}"), plugin_tool(it));
    let is_its_name = |name: &&str| match &of_plugin {
        _ if *name == plain => true,
        Some(known) => name == known,
        None => name.starts_with("mcp__plugin_") && name.ends_with(&end),
    };
    // It lists the tools that it defers, a name to a line.
    let context = request.context();
    let mut names = request
        .tools
        .iter()
        .map(|own| own.name)
        .chain(context.lines());
    (request.if_offered(plain.clone())).or_else(|| names.find(is_its_name).map(Into::into))
}
