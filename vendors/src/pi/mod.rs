//! Pi.

#[cfg(feature = "plugins")]
pub(crate) mod plugin;

use serde_json::json;

use crate::base::requests::{Listed, RequestRules, SUMMARISER, Side, between};
use crate::base::{HookShape, PluginRules, Vendor, markdown_command};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "pi",
    binary: "pi",
    title: "Pi",
    config_variables: &["PI_CODING_AGENT_DIR"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: "package.json",
    hooks_file: None,
    hook_shape: HookShape::Code("extensions", "forPi"),
    events: [
        "session_start",
        "input",
        "tool_call",
        "tool_result",
        "agent_end",
        "session_shutdown",
    ],
    mcp_file: None,
    new_servers_module: |servers| {
        let register = "forEach(([name, server]) => pi.registerMcpServer(name, server))";
        let text = format!("export default (pi) => Object.entries({servers}).{register};\n");
        Some(["extensions/mcp-servers.js".into(), text])
    },
    new_manifest: |name| {
        let mut manifest = (PluginRules::USUAL.new_manifest)(name);
        manifest["keywords"] = json!(["pi-package"]);
        manifest
    },
    new_command: |name, body| markdown_command("prompts", name, body),
    ..PluginRules::USUAL
};

const CODE_MODE: &str = "codemode";
const SEARCH: &str = "tool_search";

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("pi/"),
    // Early versions have no `user-agent` of their own.
    has_marks: |request| {
        let summariser = format!("{SUMMARISER} assistant.");
        request.system.contains("operating inside pi,") || request.system.starts_with(&summariser)
    },
    side: |it| {
        (it.tools.is_empty() && it.system.starts_with(SUMMARISER)).then_some(Side::Compaction)
    },
    write_file: |path, content| vec![("write", json!({"path": path, "content": content}))],
    skill: |request, name| {
        let read = |path| ("read", json!({"path": path}));
        Ok(Vec::from_iter(skill_file(request.system, name).map(read)))
    },
    skills: |request| {
        request.tool("read")?;
        Some(Listed::of_elements(request.system, "available_skills"))
    },
    delegate: |_, _| Err("Pi has no subagents"),
    unlisted_mcp_tool: |request, it| {
        let own = format!("mcp__{}__{}", it.server, it.tool).replace('-', "_");
        let is_held_back = request.tool(CODE_MODE).or(request.tool(SEARCH)).is_some();
        // An extension that bridges a server registers the bare name.
        request
            .if_offered(it.tool.clone())
            .or(is_held_back.then_some(own))
    },
    search: |request, name| {
        request
            .tool(SEARCH)
            .map(|_| (SEARCH, json!({"query": name})))
    },
    run_script: |request, code| {
        request
            .tool(CODE_MODE)
            .map(|_| (CODE_MODE, json!({"code": code})))
    },
    no_such_tool: Some("Tool {name} not found"),
    ..RequestRules::USUAL
};

/// It has no tool for skills, and tells the model which file to read, in a list that no prompt or
/// hook writes to.
fn skill_file<'a>(system: &'a str, name: &str) -> Option<&'a str> {
    let list = between(system, "<available_skills>\n", "</available_skills>")?;
    let (_, entry) = list.split_once(&format!("<name>{name}</name>"))?;
    between(entry, "<location>", "</location>")
}
