//! What goes with a `hook` step, and the event that it becomes for one agent.

use rehearsal_vendors::hooks::{self, HookRules};
use rehearsal_vendors::{Event, Layout, rules, vendor};
use rehearsal_wire::yaml::Node;
use rehearsal_wire::yaml::read::{
    Read, entries, fields, json, mistake, nearest, one_or_more, record, text, unknown_key,
};
use serde_json::{Map, Value};

use super::case::arguments;
use crate::expect::HOOKS;

/// An agent's name for an event, and the fields that a step gives its payload.
type OwnEvent = (String, Map<String, Value>);

#[derive(Debug, Default)]
pub(crate) struct HookStep {
    tool: Option<Tool>,
    fields: Map<String, Value>,
    /// What is added to the case's transcript first.
    pub(crate) transcript: Vec<Said>,
}

#[derive(Debug)]
enum Tool {
    Shell(String),
    WriteFile(String, String),
    /// A server, its tool and the input.
    Mcp(String, String, Value),
    Named(String, Value),
}

/// A line of a transcript.
#[derive(Debug)]
pub(crate) enum Said {
    User(String),
    Assistant(String),
    /// In the agent's own form.
    Line(String),
}

impl HookStep {
    pub(super) fn read(
        tool: Option<Node>,
        with: Option<Node>,
        transcript: Option<Node>,
    ) -> Read<Self> {
        let lines = transcript.iter().flat_map(one_or_more);
        Ok(Self {
            tool: tool.as_ref().map(Tool::read).transpose()?,
            fields: arguments(with.as_ref())?
                .as_object()
                .cloned()
                .unwrap_or_default(),
            transcript: lines.map(Said::read).collect::<Read<_>>()?,
        })
    }

    /// The event `name`, for this agent. The inner error is that the agent has no such hook to run alone,
    /// and the outer one is a mistake.
    pub(crate) fn event(
        &self,
        name: &str,
        agent: Layout,
        plugin: &str,
    ) -> Result<Result<OwnEvent, String>, String> {
        let title = vendor(agent).title;
        let Some(own) = rules(agent).hooks else {
            return Ok(Err(format!(
                "the hooks of {title} are code that it loads into itself, so this step needs the real agent; \
                use a `prompt`, or leave {agent} out of the case's `agents`"
            )));
        };
        let event = match HOOKS.iter().position(|it| *it == name) {
            Some(index) => match rules(agent).event_name(Event::ALL[index]) {
                Some(event) => event,
                None => return Ok(Err(format!("{title} has no hook for `{name}`"))),
            },
            None => name,
        };
        let fields = self.fields(agent, own, plugin, event);
        let portable = || {
            format!(
                "; every agent takes {}{}",
                HOOKS.join(", "),
                nearest(name, HOOKS)
            )
        };
        let named = hooks::check_names(agent, event, &fields).map_err(|it| it.to_string());
        if let Err(why) = own.event(event) {
            return Err(named.err().unwrap_or(format!("{event} {why}")) + &portable());
        }
        named?;
        if self.tool.is_some() && !own.has_tool(event) {
            return Err(format!(
                "`{name}` is not about a tool, so it takes no `tool`"
            ));
        }
        Ok(Ok((event.into(), fields)))
    }

    fn fields(
        &self,
        agent: Layout,
        own: &HookRules,
        plugin: &str,
        event: &str,
    ) -> Map<String, Value> {
        let named = |(name, input): (&str, Value)| (name.to_owned(), input);
        let call = self.tool.as_ref().map(|tool| match tool {
            Tool::Shell(command) => named(own.shell(command)),
            Tool::WriteFile(path, content) => named(own.write_file(path, content)),
            Tool::Mcp(server, tool, input) => (
                hooks::mcp_tool_name(agent, plugin, (server, tool)),
                input.clone(),
            ),
            Tool::Named(name, input) => (name.clone(), input.clone()),
        });
        let mut fields = Map::new();
        if let Some((name, input)) = call {
            fields.extend([
                ("tool_name".into(), name.into()),
                ("tool_input".into(), input),
            ]);
        }
        if let Some(Said::Assistant(reply)) = self.transcript.last()
            && let Some(key) = own.reply_field
            && rules(agent).event_name(Event::Stop) == Some(event)
        {
            fields.insert(key.into(), reply.as_str().into());
        }
        fields.extend(self.fields.clone());
        fields
    }
}

impl Tool {
    fn read(node: &Node) -> Read<Self> {
        let word = |node: Option<&Node>| node.map_or(Ok(""), text).map(str::to_owned);
        let entries = fields(
            node,
            "`tool`",
            &["shell", "write_file", "mcp_tool", "name", "input"],
        )?;
        Ok(match entries[..] {
            [only] if only.name == "shell" => Self::Shell(text(only.value)?.into()),
            [only] if only.name == "write_file" => {
                let [path, content] = record(only.value, "`write_file`", ["path", "content"], 2)?;
                Self::WriteFile(word(path)?, word(content)?)
            }
            [only] if only.name == "mcp_tool" => {
                let [server, tool, input] =
                    record(only.value, "`mcp_tool`", ["server", "tool", "input"], 2)?;
                Self::Mcp(word(server)?, word(tool)?, arguments(input)?)
            }
            _ if node.get("name").is_none() => {
                return Err(mistake(
                    node,
                    "`tool` needs one of shell, write_file, mcp_tool, name",
                ));
            }
            _ => {
                let [name, input] = record(node, "a `tool` with a name", ["name", "input"], 1)?;
                Self::Named(word(name)?, arguments(input)?)
            }
        })
    }
}

impl Said {
    fn read(node: &Node) -> Read<Self> {
        if let Some(lines) = node.as_str() {
            return Ok(Self::Line(lines.trim_end().into()));
        }
        Ok(
            match entries(
                node,
                "`user: TEXT`, `assistant: TEXT` or a line in the agent's own form",
            )?[..]
            {
                [only] if only.name == "user" => Self::User(text(only.value)?.into()),
                [only] if only.name == "assistant" => Self::Assistant(text(only.value)?.into()),
                [only] => {
                    return Err(unknown_key(&only, "a message", &["user", "assistant"]));
                }
                [] => return Err(mistake(node, "a message needs `user` or `assistant`")),
                _ => Self::Line(json(node)?.to_string()),
            },
        )
    }
}
