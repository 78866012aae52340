//! The calls that a script makes.

use std::collections::BTreeMap;
use std::fmt;

use rehearsal_vendors::requests::{self, Call, ModelRequest, Wanted};
use serde_json::Value;

use crate::record::excerpt;

/// A call of a tool, before it is put in the caller's terms.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    Tool {
        name: String,
        input: Value,
    },
    WriteFile {
        path: String,
        content: String,
    },
    Shell(String),
    Mcp {
        server: String,
        tool: String,
        input: Value,
    },
    Skill(String),
    Subagent {
        name: String,
        task: String,
    },
}

impl Action {
    /// Its key in a script, and the name of the skill, the subagent or the `server/tool` that it uses.
    pub(crate) fn summary(&self) -> (&'static str, String) {
        match self {
            Self::Tool { .. } => ("tool", String::new()),
            Self::WriteFile { .. } => ("write_file", String::new()),
            Self::Shell(_) => ("shell", String::new()),
            Self::Mcp { server, tool, .. } => ("mcp_tool", format!("{server}/{tool}")),
            Self::Skill(name) => ("skill", name.clone()),
            Self::Subagent { name, .. } => ("subagent", name.clone()),
        }
    }

    /// The error lists what was offered. `plugins` has the plugin of each MCP server that has one.
    pub(crate) fn call(
        &self,
        request: &ModelRequest<'_>,
        plugins: &BTreeMap<String, String>,
    ) -> Result<Call, String> {
        let call = match self {
            Self::Tool { name, input } => Some(Call::new(name, input.clone())),
            Self::WriteFile { path, content } => requests::write_file(request, path, content),
            Self::Shell(command) => requests::shell(request, command),
            Self::Skill(name) => requests::skill(request, name)
                .map_err(|why| format!("the agent does not have the {self}; {why}"))?,
            Self::Subagent { name, task } => requests::subagent(request, name, task)
                .map_err(|why| format!("the agent does not have the {self}; {why}"))?,
            Self::Mcp {
                server,
                tool,
                input,
            } => {
                let plugin = plugins.get(server).map(String::as_str);
                requests::mcp_tool(request, plugin, (server, tool), input)
            }
        };
        call.ok_or_else(|| {
            let names = Vec::from_iter(request.tools.iter().map(|tool| tool.name)).join(", ");
            let names = if names.is_empty() { "none" } else { &names };
            let who = requests::caller(request).map_or("the caller".into(), |it| format!("{it:?}"));
            let lack = match self {
                Self::Skill(_) => "no tool fits, or no such skill is listed",
                _ => "no tool fits",
            };
            let cause = self
                .wanted()
                .and_then(|it| requests::why_none_fits(request, it));
            let cause = cause.map(|it| format!("; {it}; `tool` calls one by its name"));
            format!(
                "for {self} {lack}: {who} offered {names}{}",
                cause.unwrap_or_default()
            )
        })
    }

    fn wanted(&self) -> Option<Wanted<'_>> {
        match self {
            Self::WriteFile { path, content } => Some(Wanted::WriteFile(path, content)),
            Self::Shell(command) => Some(Wanted::Shell(command)),
            Self::Skill(name) => Some(Wanted::Skill(name)),
            _ => None,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool { name, .. } => write!(f, "tool {name:?}"),
            Self::WriteFile { path, .. } => write!(f, "write_file {path:?}"),
            Self::Shell(command) => write!(f, "shell {}", excerpt(command)),
            Self::Mcp { server, tool, .. } => write!(f, "mcp_tool {tool:?} of {server:?}"),
            Self::Skill(name) => write!(f, "skill {name:?}"),
            Self::Subagent { name, .. } => write!(f, "subagent {name:?}"),
        }
    }
}
