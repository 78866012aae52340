//! OpenAI's Codex CLI.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use rehearsal_wire::http::Head;
use rehearsal_wire::shell::quoted;
use serde_json::{Value, json};

use crate::base::requests::{
    Listed, McpTool, ModelRequest, RequestRules, Side, TITLE, Ways, between, listed_name, patch,
};
use crate::base::{PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "codex",
    binary: "codex",
    title: "Codex",
    config_variables: &["CODEX_HOME"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: ".codex-plugin/plugin.json",
    new_command: |_, _| None,
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};

const METADATA: &str = "x-codex-turn-metadata";
const SPAWN: &str = "multi_agent_v1__spawn_agent";
const GENERAL: &str = "default";
/// It gives the list of skills a share of the model's context, and leaves out in silence what does
/// not fit. A list of fewer bytes than this fits in the smallest share.
const SAFE_LIST: usize = 7000;

pub(crate) static REQUESTS: RequestRules = RequestRules {
    user_agent: Some("codex"),
    has_marks: |request| request.has_header(METADATA),
    session: |head| {
        let own = metadata(head)["session_id"].as_str().map(Into::into);
        own.or_else(|| (RequestRules::USUAL.session)(head))
    },
    subagent: |request| {
        let kind = request.head.header("x-openai-subagent")?;
        Some(request.head.header("thread-id").unwrap_or(kind).into())
    },
    side: |request| match metadata(request.head) {
        it if it["thread_source"] == "thread_title" || request.asks_for("title") => {
            Some(Side::Title)
        }
        it => (it["request_kind"] == "compaction").then_some(Side::Compaction),
    },
    side_text: |side, schema| match side {
        Side::Title if !schema.is_object() => json!({"title": TITLE}).to_string(),
        _ => (RequestRules::USUAL.side_text)(side, schema),
    },
    injected: &[
        "<environment_context>",
        "<skill>",
        "<turn_aborted>",
        "# AGENTS.md instructions",
    ],
    write_file: |path, content| {
        let patch = patch(path, content);
        // Each line of the content starts with `+`, so none can end the here-document.
        let piped = format!("apply_patch <<'EOF'\n{patch}\nEOF");
        vec![
            ("apply_patch", json!(patch)),
            ("exec_command", json!({"cmd": piped})),
            through_javascript("apply_patch", &json!(patch)),
        ]
    },
    shell,
    skill: |request, name| {
        let read = |path: String| shell(&format!("cat {}", quoted(&path)));
        Ok(skill_file(request, name).map(read).unwrap_or_default())
    },
    skills: |request| {
        let context = request.context();
        let list = skill_list(&context)?;
        Some(Listed {
            may_be_cut: list.len() > SAFE_LIST,
            ..Listed::of_bullets(list)
        })
    },
    // Its tool has this field only once a user has set up roles.
    subagents: |request| {
        let schema = request.tool(SPAWN)?.schema;
        (schema["properties"].get("agent_type").is_none()).then(|| Listed::of([GENERAL]))
    },
    general_subagent: GENERAL,
    delegate: |name, task| {
        let mut input = json!({"message": task});
        if name != GENERAL {
            input["agent_type"] = name.into();
        }
        Ok(vec![(SPAWN, input)])
    },
    await_subagent: Some(|result| {
        let started: Value = serde_json::from_str(result).ok()?;
        let input = json!({"targets": [started.get("agent_id")?], "timeout_ms": 3_600_000});
        Some(("multi_agent_v1__wait_agent", input))
    }),
    // Only a model that it does not know is shown them plainly.
    withholds_mcp_tools: |request| {
        request.tool("exec_command").is_none() || request.tool("tool_search").is_some()
    },
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(|request, it| request.if_offered(mcp_name(it))),
    unlisted_mcp_tool: |request, it| {
        (!request.offers_any(&(namespace(it) + "__"))).then(|| mcp_name(it))
    },
    mcp_namespace: |it| Some(namespace(it)),
    no_such_tool: Some("unsupported call: "),
    key_variables: &["CODEX_API_KEY"],
    ..RequestRules::USUAL
};

fn metadata(head: &Head) -> Value {
    serde_json::from_str(head.header(METADATA).unwrap_or_default()).unwrap_or_default()
}

fn shell(command: &str) -> Ways {
    let input = json!({"cmd": command});
    let indirect = through_javascript("exec_command", &input);
    vec![("exec_command", input), indirect]
}

/// Some of its models get one tool, which runs JavaScript that calls the others.
fn through_javascript(tool: &str, input: &Value) -> (&'static str, Value) {
    let program = format!("text(await tools.{tool}({input}));");
    ("functions__exec", program.into())
}

fn namespace(it: &McpTool) -> String {
    format!("mcp__{}", it.server).replace('-', "_")
}

fn mcp_name(it: &McpTool) -> String {
    format!("{}__{}", namespace(it), it.tool.replace('-', "_"))
}

fn skill_list(context: &str) -> Option<&str> {
    between(context, "<skills_instructions>\n", "</skills_instructions>")
}

/// It has no tool for skills, and tells the model which file to read, in a list that no prompt or
/// hook writes to. The path in `- name: what it does (file: path)` may start with the alias of a
/// root that is listed as ``- `alias` = `path` ``.
fn skill_file(request: &ModelRequest<'_>, name: &str) -> Option<String> {
    let context = request.context();
    let list = skill_list(&context)?;
    let start = format!("- {}: ", listed_name(list, name));
    let mut entries = list.lines().filter(|line| line.starts_with(&start));
    let path = entries.find_map(|line| line.rsplit_once("(file: ")?.1.strip_suffix(')'))?;
    let expanded = path.split_once('/').and_then(|(alias, rest)| {
        let root = between(list, &format!("- `{alias}` = `"), "`")?;
        Some(format!("{root}/{rest}"))
    });
    Some(expanded.unwrap_or_else(|| path.to_owned()))
}
