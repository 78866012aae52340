//! How an agent asks a model, and by which tools it acts.

use rehearsal_wire::http::Head;
use serde::Serialize;
use serde_json::{Map, Value, json};

pub use super::listed::Listed;
pub(crate) use super::listed::{between, listed_name};
use super::tools::ToolRules;

pub(crate) const TITLE: &str = "Rehearsal";
pub(crate) const SUMMARY: &str = "The conversation so far was scripted.";
/// How the system text of a compaction starts, in more than one agent.
pub(crate) const SUMMARISER: &str = "You are a context summarization";
/// Stands for the id of a subagent that has none.
pub(crate) const UNNAMED: &str = "unnamed";
/// For a shell tool that asks what its command is for.
pub(crate) const PURPOSE: &str = "Run a scripted command";
/// The same for a tool that starts a subagent.
pub(crate) const ERRAND: &str = "Do a scripted task";

/// A request that is no part of the conversation. It is answered without the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Side {
    /// A name for the session.
    Title,
    /// Which model should take the turn.
    Routing,
    /// A summary to replace the history.
    Compaction,
    /// A count of tokens.
    TokenCount,
    /// The list of models, or one of them.
    Models,
    /// A check that the server is there.
    Probe,
    /// Some other chore of an agent's.
    Other,
    /// The verdict on a `prompt` or an `agent` hook of Claude Code.
    Hook,
}

/// What an agent's rules see of a request, in any format.
#[derive(Debug)]
pub struct ModelRequest<'a> {
    /// Its headers.
    pub head: &'a Head,
    /// Whether it asks for a stream.
    pub stream: bool,
    /// The text that comes before the conversation.
    pub system: &'a str,
    /// The texts of the conversation that are not the model's.
    pub texts: Vec<&'a str>,
    /// The last thing that the user has said since the model's last reply, or nothing.
    pub new_prompt: &'a str,
    /// What tools have given in the conversation.
    pub results: Vec<&'a str>,
    /// The tools on offer.
    pub tools: Vec<OfferedTool<'a>>,
    /// The JSON schema that the reply's text has to follow, or null.
    pub schema: &'a Value,
}

/// A tool on offer.
#[derive(Debug)]
pub struct OfferedTool<'a> {
    /// Its name, with its namespace.
    pub name: &'a str,
    /// What the model is told of it.
    pub description: &'a str,
    /// The schema of its input, or null.
    pub schema: &'a Value,
}

impl ModelRequest<'_> {
    pub(crate) fn has_header(&self, name: &str) -> bool {
        self.head.header(name).is_some()
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&OfferedTool<'_>> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub(crate) fn if_offered(&self, name: String) -> Option<String> {
        self.tool(&name).map(|_| name)
    }

    pub(crate) fn offers_any(&self, prefix: &str) -> bool {
        self.tools.iter().any(|tool| tool.name.starts_with(prefix))
    }

    /// Whether it has no tools, and wants JSON with this field.
    pub(crate) fn asks_for(&self, field: &str) -> bool {
        self.tools.is_empty() && self.schema["properties"].get(field).is_some()
    }

    /// The rest of the first text that starts with `start`.
    pub(crate) fn text_after(&self, start: &str) -> Option<&str> {
        self.texts.iter().find_map(|text| text.strip_prefix(start))
    }

    /// All that the agent has told the model, where it may have named skills and deferred tools.
    pub(crate) fn context(&self) -> String {
        [&[self.system], &self.texts[..]].concat().join("\n")
    }
}

/// A tool of an MCP server. Each name has only the characters that a model's tools may have.
#[derive(Debug)]
pub(crate) struct McpTool {
    pub(crate) plugin: Option<String>,
    pub(crate) server: String,
    pub(crate) tool: String,
}

/// A tool, with the input that it takes.
pub(crate) type Way = (&'static str, Value);
/// Those for one action, the best first.
pub(crate) type Ways = Vec<Way>;
type AfterResult = fn(&ModelRequest<'_>, &str) -> Option<Way>;
type McpName = fn(&ModelRequest<'_>, &McpTool) -> Option<String>;

/// What is known of one agent's requests.
#[derive(Debug)]
pub struct RequestRules {
    /// How its `user-agent` starts.
    pub(crate) user_agent: Option<&'static str>,
    /// Whether the request has other marks of this agent.
    pub(crate) has_marks: fn(&ModelRequest<'_>) -> bool,
    /// Its id for its session.
    pub session: fn(&Head) -> Option<String>,
    /// Its id for the subagent that sent the request.
    pub subagent: fn(&ModelRequest<'_>) -> Option<String>,
    /// The kind of side request, if it is one.
    pub side: fn(&ModelRequest<'_>) -> Option<Side>,
    /// The text that satisfies a side request that has this schema.
    pub side_text: fn(Side, &Value) -> String,
    /// The tool and input that a side request or a subagent wants in place of this last text.
    pub text_as_call: fn(&ModelRequest<'_>, &str) -> Option<(&'static str, Value)>,
    /// The status of an error that it does not retry.
    pub final_status: u16,
    /// The starts of texts that it adds to the conversation as if the user had said them.
    pub(crate) injected: &'static [&'static str],
    /// The prompt in a text to which it has added something.
    pub(crate) wrapped_prompt: fn(&str) -> Option<&str>,
    /// The directory that it works in, if its tools take only whole paths.
    pub(crate) working_dir: for<'a> fn(&ModelRequest<'a>) -> Option<&'a str>,
    /// Takes the path and the content.
    pub(crate) write_file: fn(&str, &str) -> Ways,
    pub(crate) shell: fn(&str) -> Ways,
    /// An error says that the agent does not have the skill.
    pub(crate) skill: fn(&ModelRequest<'_>, &str) -> Result<Ways, String>,
    /// The skills that it tells the model of. `None` if the request does not show them.
    pub skills: fn(&ModelRequest<'_>) -> Option<Listed>,
    /// The same for its subagents.
    pub subagents: fn(&ModelRequest<'_>) -> Option<Listed>,
    /// Its subagent for any task.
    pub(crate) general_subagent: &'static str,
    /// Takes a subagent's name and its task. An error says why it cannot run that one.
    pub(crate) delegate: fn(&str, &str) -> Result<Ways, &'static str>,
    /// If it does not wait for a subagent: the call that does, given the result of the one that
    /// started it, unless it has finished.
    pub await_subagent: Option<AfterResult>,
    /// What becomes of a character in an MCP tool's name, other than a letter, a digit, `_` and `-`.
    pub(crate) mcp_character: fn(char) -> char,
    /// What it does to MCP tools. `None` for an agent with no MCP client.
    pub(crate) mcp_tools: Option<ToolRules>,
    /// Whether it may have MCP tools that the request does not name.
    pub withholds_mcp_tools: fn(&ModelRequest<'_>) -> bool,
    /// Its name for an MCP tool, if the request has it. `None` for an agent with no MCP client.
    pub(crate) listed_mcp_tool: Option<McpName>,
    /// A name to call for an MCP tool that the request does not have. Once an agent lists others of
    /// the same server, it would have listed this one.
    pub(crate) unlisted_mcp_tool: McpName,
    /// The call that has it send the tool of this name, which it holds back until then.
    pub(crate) search: fn(&ModelRequest<'_>, &str) -> Option<Way>,
    /// The call that runs this program, if it reaches tools in that way.
    pub(crate) run_script: fn(&ModelRequest<'_>, String) -> Option<Way>,
    /// The call that has it tell which MCP tools it has, if nothing in the request does.
    pub list_mcp_tools: fn(&ModelRequest<'_>) -> Option<Way>,
    /// The tool through which it calls one that it has deferred. That takes `name` and `arguments`.
    pub(crate) mcp_bridge: Option<&'static str>,
    /// The namespace of an MCP tool that is not listed.
    pub(crate) mcp_namespace: fn(&McpTool) -> Option<String>,
    /// How its answer starts to a call of the skill `{name}`, if it does not have that.
    pub(crate) no_such_skill: Option<&'static str>,
    /// The same for an MCP tool that is not listed.
    pub(crate) no_such_tool: Option<&'static str>,
    /// Its own variables that hold a key.
    pub key_variables: &'static [&'static str],
    /// Its own variables that send it to a cloud.
    pub cloud_variables: &'static [&'static str],
}

impl RequestRules {
    /// For a caller that is not known. Some speak with the headers of a better known agent.
    pub(crate) const USUAL: Self = Self {
        user_agent: None,
        has_marks: |_| false,
        session: |head| {
            let names = ["x-claude-code-session-id", "x-session-id", "session-id"];
            names.iter().find_map(|it| head.header(it)).map(Into::into)
        },
        subagent: |it| it.head.header("x-claude-code-agent-id").map(Into::into),
        side: |_| None,
        side_text: |side, schema| match side {
            _ if schema.is_object() => instance(schema, TITLE).to_string(),
            Side::Compaction => format!("<summary>{SUMMARY}</summary>"),
            _ => TITLE.into(),
        },
        text_as_call: |_, _| None,
        final_status: 400,
        injected: &[],
        wrapped_prompt: |_| None,
        working_dir: |_| None,
        write_file: |_, _| Vec::new(),
        shell: |command| vec![("bash", json!({"command": command}))],
        skill: |_, _| Ok(Vec::new()),
        skills: |_| None,
        subagents: |_| None,
        general_subagent: "general-purpose",
        delegate: |_, _| Ok(Vec::new()),
        await_subagent: None,
        mcp_character: |_| '_',
        mcp_tools: None,
        withholds_mcp_tools: |_| false,
        listed_mcp_tool: None,
        unlisted_mcp_tool: |_, _| None,
        search: |_, _| None,
        run_script: |_, _| None,
        list_mcp_tools: |_| None,
        mcp_bridge: None,
        mcp_namespace: |_| None,
        no_such_skill: None,
        no_such_tool: None,
        key_variables: &[],
        cloud_variables: &[],
    };
}

/// A search that two agents spell alike.
pub(crate) fn tool_search(request: &ModelRequest<'_>, name: &str) -> Option<Way> {
    request.tool("ToolSearch")?;
    Some(("ToolSearch", json!({"query": format!("select:{name}")})))
}

/// The input of `apply_patch` that adds a file.
pub(crate) fn patch(path: &str, content: &str) -> String {
    let lines = content.split_terminator('\n');
    let lines = String::from_iter(lines.map(|line| format!("+{line}\n")));
    format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch")
}

/// The FNV-1a hash in 32 bits, by which some agents keep shortened names apart.
pub(crate) fn fingerprint(name: &str) -> u32 {
    let step = |hash: u32, unit| (hash ^ u32::from(unit)).wrapping_mul(0x0100_0193);
    name.encode_utf16().fold(0x811c_9dc5, step)
}

/// The plainest value that `schema` allows, with `text` for each string.
pub(crate) fn instance(schema: &Value, text: &str) -> Value {
    if let Some(choice) = schema["enum"].get(0).or(schema.get("const")) {
        return choice.clone();
    }
    if let Some(first) = schema["anyOf"].get(0).or(schema["oneOf"].get(0)) {
        return instance(first, text);
    }
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match kind.unwrap_or("object").to_ascii_lowercase().as_str() {
        "string" => text.into(),
        "number" | "integer" => schema.get("minimum").cloned().unwrap_or(0.into()),
        "boolean" => false.into(),
        "array" => json!([]),
        "null" => Value::Null,
        _ => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            Map::from_iter(fields.map(|(name, field)| (name.clone(), instance(field, text)))).into()
        }
    }
}
