//! OpenAI's Codex CLI.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
mod tools;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rehearsal_wire::http::Head;
use rehearsal_wire::shell::quoted;
use serde_json::{Value, json};

use crate::base::requests::{
    Listed, McpTool, ModelRequest, RequestRules, Side, TITLE, Way, Ways, between, listed_name,
    patch,
};
use crate::base::{PluginRules, Vendor, scripts};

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
const SPAWN_V2: &str = "collaboration__spawn_agent";
/// Most of its models get this one tool, which runs JavaScript that calls the others.
const EXEC: &str = "functions__exec";
const LIST: &str = r#"// @exec: {"max_output_tokens": 200000}
text(["Its tools are:", ...ALL_TOOLS.map((tool) => tool.name)].join("\n"));"#;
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
        "Message Type: ",
        "# AGENTS.md instructions",
    ],
    write_file: |path, content| {
        let patch = patch(path, content);
        // Each line of the content starts with `+`, so none can end the here-document.
        let piped = format!("apply_patch <<'EOF'\n{patch}\nEOF");
        vec![
            ("apply_patch", json!(patch)),
            ("exec_command", json!({"cmd": piped})),
            (EXEC, scripts::calling("apply_patch", &json!(patch)).into()),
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
        let schema = request.tool(SPAWN).or(request.tool(SPAWN_V2))?.schema;
        (schema["properties"].get("agent_type").is_none()).then(|| Listed::of([GENERAL]))
    },
    general_subagent: GENERAL,
    delegate: |name, task| {
        let mut input = json!({"message": task});
        if name != GENERAL {
            input["agent_type"] = name.into();
        }
        let mut named = input.clone();
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(task);
        (named["task_name"], named["fork_turns"]) =
            (format!("task_{hash:x}").into(), "none".into());
        Ok(vec![(SPAWN, input), (SPAWN_V2, named)])
    },
    await_subagent: Some(await_subagent),
    withholds_mcp_tools: |request| {
        let is_plain =
            request.tool("exec_command").is_some() && request.tool("tool_search").is_none();
        !is_plain && listed_tools(request).is_none()
    },
    mcp_tools: Some(tools::RULES),
    listed_mcp_tool: Some(|request, it| {
        let (name, listed) = (mcp_name(it), listed_tools(request).unwrap_or_default());
        (request.tool(&name).is_some() || listed.lines().any(|it| it == name)).then_some(name)
    }),
    run_script: |request, program| request.tool(EXEC).map(|_| (EXEC, program.into())),
    list_mcp_tools: |request| {
        request.tool(EXEC)?;
        listed_tools(request).is_none().then(|| (EXEC, LIST.into()))
    },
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
    let program = scripts::calling("exec_command", &input);
    vec![("exec_command", input), (EXEC, program.into())]
}

/// Its second protocol names a subagent by its task, and mails its answer.
fn await_subagent(request: &ModelRequest<'_>, result: &str) -> Option<Way> {
    let started: Value = serde_json::from_str(result).ok()?;
    let mut input = json!({"timeout_ms": 3_600_000});
    if let Some(task) = started["task_name"].as_str() {
        let sender = format!("\nSender: {task}\n");
        let is_answer =
            |it: &&str| it.starts_with("Message Type: FINAL_ANSWER") && it.contains(&sender);
        return (!request.texts.iter().any(is_answer))
            .then_some(("collaboration__wait_agent", input));
    }
    let id = started["agent_id"].as_str()?;
    let is_awaited = request
        .results
        .iter()
        .any(|it| *it != result && it.contains(id));
    input["targets"] = json!([id]);
    (!is_awaited).then_some(("multi_agent_v1__wait_agent", input))
}

/// What [`LIST`] has printed.
fn listed_tools<'a>(request: &ModelRequest<'a>) -> Option<&'a str> {
    let mut printed = request
        .results
        .iter()
        .rev()
        .filter_map(|it| scripts::outcome(it));
    printed.find_map(|(_, text)| text.strip_prefix("Its tools are:\n"))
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
