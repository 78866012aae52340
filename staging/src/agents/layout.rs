//! The form that a plugin's parts take for each agent.

use std::fmt;
use std::str::FromStr;

use rehearsal_support::Error;
use rehearsal_support::error::setup;
use serde_json::{Map, Value, json};

use super::Event;
use super::places::places;
use crate::plugins::json::encode;

/// The agent that a plugin's folder is laid out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// A Claude Code plugin.
    Claude,
    /// A Codex plugin. It has no commands.
    Codex,
    /// A Copilot CLI plugin.
    Copilot,
    /// A Droid plugin.
    Droid,
    /// A Gemini CLI extension.
    Gemini,
    /// An OpenCode config directory, such as a project's `.opencode`.
    OpenCode,
    /// A Pi package. It has no MCP servers.
    Pi,
}

/// A plugin's parts, ready to be written. Hooks are shell commands, and servers are executables.
#[derive(Clone, Debug, Default)]
pub(super) struct Parts {
    pub(super) name: String,
    pub(super) hooks: Vec<(Event, String)>,
    pub(super) servers: Vec<(String, String)>,
    /// A name, a description and a body.
    pub(super) skills: Vec<[String; 3]>,
    pub(super) commands: Vec<[String; 2]>,
}

type Files = Vec<(String, Vec<u8>)>;

impl Layout {
    /// Every layout.
    pub const ALL: &[Self] = &[
        Self::Claude,
        Self::Codex,
        Self::Copilot,
        Self::Droid,
        Self::Gemini,
        Self::OpenCode,
        Self::Pi,
    ];

    /// The name of the agent's executable.
    pub fn name(self) -> &'static str {
        places(self).name
    }

    /// Every file of the plugin, the manifest last.
    pub(super) fn files(self, parts: &Parts) -> Result<Files, Error> {
        let name = &parts.name;
        let mut files = Files::new();
        let mut manifest = match self {
            Self::OpenCode => json!({}),
            _ => json!({"name": name, "version": "0.1.0", "description": "A plugin under test"}),
        };
        if self == Self::Claude {
            manifest["author"] = json!({"name": "rehearsal"});
        }
        for [name, description, body] in &parts.skills {
            // A JSON string is a YAML one.
            let head = format!("name: {}\ndescription: {}", json!(name), json!(description));
            let text = format!("---\n{head}\n---\n{body}\n");
            files.push((format!("skills/{name}/SKILL.md"), text.into()));
        }
        for [name, body] in &parts.commands {
            files.push(self.command(name, body)?);
        }
        if !parts.hooks.is_empty() {
            files.extend(self.hooks(parts)?);
        }
        if !parts.servers.is_empty() {
            let path = places(self)
                .mcp_file
                .ok_or_else(|| self.lacks("MCP servers"))?;
            let key = if self == Self::OpenCode {
                "mcp"
            } else {
                "mcpServers"
            };
            let entry = |(name, command): &(String, String)| (name.clone(), self.server(command));
            let servers = Value::Object(parts.servers.iter().map(entry).collect());
            match path == places(self).manifest {
                true => manifest[key] = servers,
                false => files.push((path.into(), encode(&json!({key: servers})))),
            }
        }
        files.push((places(self).manifest.into(), encode(&manifest)));
        Ok(files)
    }

    fn server(self, command: &str) -> Value {
        match self {
            Self::OpenCode => json!({"type": "local", "command": [command]}),
            Self::Copilot => {
                json!({"type": "local", "command": command, "args": [], "tools": ["*"]})
            }
            Self::Droid => json!({"type": "stdio", "command": command, "args": []}),
            _ => json!({"command": command, "args": []}),
        }
    }

    fn command(self, name: &str, body: &str) -> Result<(String, Vec<u8>), Error> {
        let markdown = format!("---\ndescription: The command {name}\n---\n{body}\n");
        let (path, text) = match self {
            Self::Codex => return Err(self.lacks("commands")),
            Self::Gemini => {
                let prompt = json!(body.replace("$ARGUMENTS", "{{args}}"));
                (
                    format!("commands/{name}.toml"),
                    format!("prompt = {prompt}\n"),
                )
            }
            Self::Pi => (format!("prompts/{name}.md"), markdown),
            _ => (format!("commands/{name}.md"), markdown),
        };
        Ok((path, text.into()))
    }

    fn hooks(self, parts: &Parts) -> Result<Files, Error> {
        let mut events = Map::new();
        for (event, command) in &parts.hooks {
            let lacking = || self.lacks(&format!("hook for {event:?}"));
            let name = places(self).event_name(*event).ok_or_else(lacking)?;
            let entry = match self {
                Self::OpenCode | Self::Pi => json!(command),
                Self::Copilot => json!({"type": "command", "bash": command}),
                _ => json!({"hooks": [{"type": "command", "command": command}]}),
            };
            let list = events.entry(name).or_insert(json!([])).as_array_mut();
            list.expect("it was made a list").push(entry);
        }
        let events = Value::Object(events);
        let modules = |folder: &str, function: &str| {
            let import = format!("import {{ {function} }} from \"../bridge.mjs\";");
            let text = format!("{import}\nexport default {function}({events});\n");
            let bridge = ("bridge.mjs".into(), include_bytes!("bridge.js").into());
            vec![bridge, (format!("{folder}/{}.js", parts.name), text.into())]
        };
        let file = |value: &Value| {
            vec![(
                places(self).hooks_file.unwrap_or_default().into(),
                encode(value),
            )]
        };
        Ok(match self {
            Self::OpenCode => modules("plugins", "forOpenCode"),
            Self::Pi => modules("extensions", "forPi"),
            Self::Droid => file(&events),
            Self::Copilot => file(&json!({"version": 1, "hooks": events})),
            _ => file(&json!({"hooks": events})),
        })
    }

    fn lacks(self, part: &str) -> Error {
        setup(format!("a plugin for {self} can have no {part}"))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|layout| layout.name() == name);
        found.copied().ok_or_else(|| {
            let names: Vec<&str> = Self::ALL.iter().map(|layout| layout.name()).collect();
            let names = names.join(", ");
            setup(format!(
                "no layout is called {name:?}; expected one of {names}"
            ))
        })
    }
}
