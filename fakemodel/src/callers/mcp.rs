//! Each agent's name for a tool of an MCP server.

use serde_json::Value;

use super::actions::{Call, context, offered};
use crate::{Caller, Request};

pub(super) fn call(
    request: &Request,
    plugin: Option<&String>,
    server: &str,
    tool: &str,
    input: &Value,
) -> Option<Call> {
    let (server, tool) = (sanitised(server), sanitised(tool));
    let names = [
        (Caller::Claude, format!("mcp__{server}__{tool}")),
        (
            Caller::Codex,
            format!("mcp__{server}__{tool}").replace('-', "_"),
        ),
        (Caller::Copilot, format!("{server}-{tool}")),
        (Caller::Droid, format!("{server}___{tool}")),
        (Caller::Gemini, format!("mcp_{server}_{tool}")),
        (Caller::OpenCode, format!("{server}_{tool}")),
    ];
    let own = names
        .iter()
        .find(|(agent, _)| request.caller == Some(*agent));
    let of_plugin = plugin.map(|it| format!("mcp__plugin_{}_{server}__{tool}", sanitised(it)));
    let in_plugin = |name: &str| match &of_plugin {
        Some(known) => name == known,
        None => name.starts_with("mcp__plugin_") && name.ends_with(&format!("_{server}__{tool}")),
    };
    // Another agent's name for it may be one of this agent's own tools, as `read_file` is.
    let found = (own.map_or(&names[..], std::slice::from_ref).iter())
        .find_map(|(_, name)| offered(request, name))
        .or_else(|| request.tools.iter().find(|own| in_plugin(&own.name)))
        // Pi has no MCP client. An extension that bridges one registers the bare name.
        .or_else(|| offered(request, &tool).filter(|_| request.caller == Some(Caller::Pi)));
    if let Some(found) = found {
        return Some(Call::of(found, input.clone()));
    }

    // Claude Code and Droid list the tools that they defer, a name to a line.
    let context = context(request);
    let (claude, droid) = (&names[0].1, &names[3].1);
    let is_its_name = |line: &&str| line == claude || line == droid || in_plugin(line);
    if let Some(named) = context.lines().find(is_its_name)
        && request.caller != Some(Caller::Codex)
    {
        return Some(Call::unlisted(named.to_owned(), input.clone()));
    }

    // These three take a call of a tool that they have not mentioned. But once they list others of
    // the same server, they would have listed this one.
    let (caller, name) = own?;
    let prefix = &name[..name.len() - tool.len()];
    let is_sibling = |name: &str| {
        name.starts_with(prefix)
            || name.starts_with("mcp__plugin_") && name.contains(&format!("_{server}__"))
    };
    if request.tools.iter().any(|own| is_sibling(&own.name)) {
        return None;
    }
    let name = match (caller, of_plugin) {
        (Caller::Claude, Some(name)) => name,
        (Caller::Claude | Caller::Codex | Caller::Droid, _) => name.clone(),
        _ => return None,
    };
    let namespace = prefix
        .strip_suffix("__")
        .filter(|_| *caller == Caller::Codex);
    Some(Call {
        namespace: namespace.map(str::to_owned),
        ..Call::unlisted(name, input.clone())
    })
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn sanitised(name: &str) -> String {
    name.replace(|c| !is_name_char(c), "_")
}
