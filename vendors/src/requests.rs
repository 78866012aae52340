//! Telling which agent sent a request, and putting the portable actions in its own terms.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::base::guess;
pub use crate::base::guess::Wanted;
pub use crate::base::requests::{Listed, ModelRequest, OfferedTool, RequestRules, Side};
use crate::base::requests::{McpTool, Way, Ways};
use crate::base::scripts;
use crate::list::Layout;
pub use crate::list::{CALLERS, Caller};

/// The portable name of an agent's own subagent for any task.
pub const GENERAL: &str = "general";

/// How the id ends of a call that no script has asked for, such as a search for a tool.
pub const STEP: &str = "_step";

/// A call of a tool, without its id.
#[derive(Debug, Default)]
pub struct Call {
    /// The tool's name, with its namespace.
    pub name: String,
    /// The namespace of a tool that is not on offer.
    pub namespace: Option<String>,
    /// The arguments.
    pub input: Value,
    /// How an agent's own answer starts if it does not have the skill or the tool. Agents shorten
    /// their lists of those, or send none, so only the call's result can tell. The text of a skill
    /// comes after words of the agent's, so it cannot pass for one.
    pub refusals: Vec<String>,
    /// A call that has to come first, in a reply of its own.
    pub first: Option<Way>,
}

impl Call {
    /// A call of the tool of exactly this name.
    pub fn new(name: &str, input: Value) -> Self {
        Self {
            name: name.into(),
            input,
            ..Self::default()
        }
    }
}

/// The rules for `caller`, or those for an unknown one.
pub fn rules(caller: Option<Caller>) -> &'static RequestRules {
    caller.map_or(&RequestRules::USUAL, |caller| CALLERS[caller as usize].1)
}

/// The agent that sent `request`, if it is a known one.
pub fn caller(request: &ModelRequest<'_>) -> Option<Caller> {
    let name = request.head.header("user-agent").unwrap_or_default();
    // One agent may speak with another's headers, so their own names come first.
    let named =
        (CALLERS.iter()).find(|it| it.1.user_agent.is_some_and(|own| name.starts_with(own)));
    let marked = || CALLERS.iter().find(|it| (it.1.has_marks)(request));
    Some(named.or_else(marked)?.0)
}

/// What the user said in a text of the user's role, unless an agent wrote all of it.
pub fn prompt(text: &str) -> Option<&str> {
    let unwrapped = CALLERS.iter().find_map(|it| (it.1.wrapped_prompt)(text));
    let prompt = unwrapped.unwrap_or(text);
    let start = prompt.trim_start();
    let mut injected = CALLERS.iter().flat_map(|it| it.1.injected);
    (!start.is_empty() && !injected.any(|it| start.starts_with(it))).then_some(prompt)
}

/// The call that writes a file, if a tool on offer fits.
pub fn write_file(request: &ModelRequest<'_>, path: &str, content: &str) -> Option<Call> {
    let dir = (rules(caller(request)).working_dir)(request).unwrap_or_default();
    let whole = std::path::Path::new(dir).join(path);
    choose(request, |rules| {
        (rules.write_file)(&whole.to_string_lossy(), content)
    })
    .or_else(|| guessed(request, Wanted::WriteFile(path, content)))
}

/// The call that runs a command, if a tool on offer fits.
pub fn shell(request: &ModelRequest<'_>, command: &str) -> Option<Call> {
    choose(request, |rules| (rules.shell)(command))
        .or_else(|| guessed(request, Wanted::Shell(command)))
}

/// The call that loads a skill, if a tool on offer fits. The error lists the agent's skills.
pub fn skill(request: &ModelRequest<'_>, name: &str) -> Result<Option<Call>, String> {
    let ways = |rules: &RequestRules| (rules.skill)(request, name);
    CALLERS.iter().try_for_each(|it| ways(it.1).map(drop))?;
    let mut call = choose(request, |rules| ways(rules).unwrap_or_default())
        .or_else(|| guessed(request, Wanted::Skill(name)));
    if let Some(call) = &mut call
        && call.name.to_lowercase().ends_with("skill")
    {
        let name = call.input["skill"].as_str().unwrap_or(name);
        call.refusals = refusals(name, |rules| rules.no_such_skill);
    }
    Ok(call)
}

/// The call that hands `task` to a subagent, if a tool on offer fits. The error says why the agent
/// cannot run that one.
pub fn subagent(
    request: &ModelRequest<'_>,
    name: &str,
    task: &str,
) -> Result<Option<Call>, String> {
    let own = rules(caller(request));
    let listed = (own.subagents)(request);
    let found = match listed.as_ref().map(|it| (it.find(name), &it.names)) {
        Some((Some(found), _)) => found,
        _ if name == GENERAL => own.general_subagent,
        Some((None, names)) => return Err(format!("it has {}", Value::from(names.clone()))),
        None => name,
    };
    (own.delegate)(found, task)?;
    let mut call = choose(request, |rules| {
        (rules.delegate)(found, task).unwrap_or_default()
    });
    // No two in a conversation may have one name, although they have one task.
    if let Some(Value::String(name)) = call.as_mut().and_then(|it| it.input.get_mut("task_name")) {
        *name += &format!("_{}", request.results.len());
    }
    Ok(call)
}

/// Whether this agent can run the subagent of this name offline.
pub fn can_delegate(agent: Layout, name: &str) -> bool {
    (CALLERS[agent as usize].1.delegate)(name, "").is_ok_and(|ways| !ways.is_empty())
}

/// The agent's name for `tool` of the MCP server `server`, if the request offers it or tells of it.
pub fn listed_mcp_tool(
    request: &ModelRequest<'_>,
    plugin: &str,
    names: (&str, &str),
) -> Option<String> {
    let own = rules(caller(request));
    own.listed_mcp_tool?(request, &in_terms_of(own, Some(plugin), names))
}

/// The entry of `plugins`, which has the plugin of each server, for the tool that the caller offers
/// by this name.
pub fn owner_of<'a>(
    caller: Option<Caller>,
    tool: &str,
    plugins: &'a BTreeMap<String, String>,
) -> Option<(&'a String, &'a String)> {
    let own = rules(caller);
    let name = own.mcp_tools.as_ref()?.name;
    let owners = plugins.iter().filter(|(server, plugin)| {
        tool.starts_with(&name(&in_terms_of(own, Some(plugin), (server, ""))))
    });
    owners.max_by_key(|(server, _)| server.len())
}

pub(crate) fn in_terms_of(
    own: &RequestRules,
    plugin: Option<&str>,
    (server, tool): (&str, &str),
) -> McpTool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let spelt = |c| {
        if is_plain(c) {
            c
        } else {
            (own.mcp_character)(c)
        }
    };
    let sanitised = |name: &str| String::from_iter(name.chars().map(spelt));
    McpTool {
        plugin: plugin.map(sanitised),
        server: sanitised(server),
        tool: sanitised(tool),
    }
}

/// The call of `tool` of the MCP server `server`, which `plugin` is known to bring.
pub fn mcp_tool(
    request: &ModelRequest<'_>,
    plugin: Option<&str>,
    names: (&str, &str),
    input: &Value,
) -> Option<Call> {
    let own = rules(caller(request));
    let wanted = in_terms_of(own, plugin, names);
    // Another agent's name for it may be one of this agent's own tools, as `read_file` is.
    let listed = match own.listed_mcp_tool {
        Some(find) => find(request, &wanted),
        None => (CALLERS.iter()).find_map(|it| it.1.listed_mcp_tool?(request, &wanted)),
    };
    let is_unknown = caller(request).is_none();
    let listed =
        listed.or_else(|| guess::mcp_tool(request, names.0, names.1).filter(|_| is_unknown));
    let name = listed.or_else(|| (own.unlisted_mcp_tool)(request, &wanted))?;
    let mut call = Call::new(&name, input.clone());
    if request.tool(&name).is_none() {
        if let Some((tool, input)) = (own.run_script)(request, scripts::calling(&name, input)) {
            let refusals = vec![format!("{}TypeError: tools.{name} ", scripts::ERROR)];
            return Some(Call {
                refusals,
                ..Call::new(tool, input)
            });
        }
        if let Some(bridge) = own.mcp_bridge.filter(|it| request.tool(it).is_some()) {
            call = Call::new(
                bridge,
                serde_json::json!({"name": name, "arguments": input}),
            );
        }
        call.first = (own.search)(request, &name);
        call.namespace = (own.mcp_namespace)(&wanted);
        call.refusals = refusals(&name, |rules| rules.no_such_tool);
    }
    Some(call)
}

/// A known agent that withholds its own tool must not get a look-alike of some server's.
fn guessed(request: &ModelRequest<'_>, wanted: Wanted<'_>) -> Option<Call> {
    let (name, input) = wanted.guess(request).ok()?;
    caller(request).is_none().then(|| Call::new(name, input))
}

/// Why no tool of a caller that is not known fits.
pub fn why_none_fits(request: &ModelRequest<'_>, wanted: Wanted<'_>) -> Option<String> {
    let is_open = caller(request).is_none() && !request.tools.is_empty();
    wanted.guess(request).err().filter(|_| is_open)
}

fn refusals(name: &str, text: fn(&RequestRules) -> Option<&'static str>) -> Vec<String> {
    let texts = CALLERS.iter().filter_map(|it| text(it.1));
    texts.map(|text| text.replace("{name}", name)).collect()
}

/// The caller's own way if its tool is offered. Otherwise it is the plainest of the agents' ways
/// whose input suits the offered schema.
fn choose(request: &ModelRequest<'_>, ways: impl Fn(&RequestRules) -> Ways) -> Option<Call> {
    let first = |rules, fits: fn(&Value, &Value) -> bool| {
        let mut ways = ways(rules).into_iter();
        ways.find(|(name, input)| request.tool(name).is_some_and(|it| fits(input, it.schema)))
    };
    let has_its_kind = |input: &Value, schema: &Value| input.is_object() || schema.is_null();
    let own = caller(request).and_then(|it| first(rules(Some(it)), has_its_kind));
    let suited = CALLERS.iter().filter_map(|it| first(it.1, suits));
    let fields = |way: &(_, Value)| way.1.as_object().map_or(usize::MAX, |it| it.len());
    let (name, input) = own.or_else(|| suited.min_by_key(fields))?;
    Some(Call::new(name, input))
}

fn suits(input: &Value, schema: &Value) -> bool {
    let Some(input) = input.as_object() else {
        return schema.is_null();
    };
    let mut required = schema["required"].as_array().into_iter().flatten();
    let known = schema["properties"]
        .as_object()
        .filter(|known| !known.is_empty());
    let wants_a_list = |(name, value): (&String, &Value)| {
        schema["properties"][name]["type"] == "array" && !value.is_array()
    };
    required.all(|name| name.as_str().is_some_and(|name| input.contains_key(name)))
        && !input.iter().any(wants_a_list)
        && known.is_none_or(|known| input.keys().all(|name| known.contains_key(name)))
}
