//! How an agent lays out a plugin, and what it makes of its hooks.

use serde::Serialize;
use serde_json::{Value, json};

use super::markdown_command;

/// A moment at which agents run hooks. Each layout has its own name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub enum Event {
    /// A conversation starts, or is resumed.
    SessionStart,
    /// The user has submitted a prompt.
    #[doc(alias = "UserPromptSubmit", alias = "BeforeAgent")]
    Prompt,
    /// A tool is about to run.
    #[doc(alias = "PreToolUse")]
    BeforeTool,
    /// A tool has run.
    #[doc(alias = "PostToolUse")]
    AfterTool,
    /// The agent has finished its reply.
    #[doc(alias = "AfterAgent")]
    Stop,
    /// The agent exits.
    SessionEnd,
}

impl Event {
    /// Every one.
    #[doc(hidden)]
    pub const ALL: [Self; 6] = [
        Self::SessionStart,
        Self::Prompt,
        Self::BeforeTool,
        Self::AfterTool,
        Self::Stop,
        Self::SessionEnd,
    ];
}

/// How hooks are declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookShape {
    /// Under the key `hooks`, each event has a list of groups, and each group a list of hooks.
    Grouped,
    /// The same, but a `hooks.json` need not have the outer key.
    Bare,
    /// An event may list its hooks directly, each with its command under `bash`.
    Flat,
    /// They are one list under the key `hooks`, and each names its own `event`.
    Listed,
    /// They are modules in this folder. Ours export what this function of `bridge.js` gives.
    Code(&'static str, &'static str),
}

impl HookShape {
    /// What a list holds for a hook that runs this command.
    pub(crate) fn entry(self, event: &str, command: &str) -> Value {
        match self {
            Self::Listed => json!({"event": event, "command": command}),
            Self::Code(..) => json!(command),
            Self::Flat => json!({"type": "command", "bash": command}),
            _ => json!({"hooks": [{"type": "command", "command": command}]}),
        }
    }
}

/// One agent's rules for plugins. Paths are within the plugin's folder.
#[derive(Debug)]
pub struct PluginRules {
    /// Its own manifest.
    pub manifest: &'static str,
    /// The JSON file that lists its hooks. `None` where hooks are code.
    pub hooks_file: Option<&'static str>,
    /// How hooks are declared.
    pub hook_shape: HookShape,
    /// Whether a hook with `args` is run without a shell.
    pub has_hook_args: bool,
    /// In the order of [`Event`]. An empty one is an event that it lacks.
    pub events: [&'static str; 6],
    /// The events whose hooks it never waits for.
    pub async_events: &'static [&'static str],
    /// The JSON file that lists its MCP servers, if it can have any.
    pub mcp_file: Option<&'static str>,
    /// Without that: the path and the text of a module that registers these servers.
    pub(crate) new_servers_module: fn(&Value) -> Option<[String; 2]>,
    /// The key that they are under.
    pub mcp_key: &'static str,
    /// Whether a server's command has to be a bare name, or a path from `./` within the plugin.
    pub confines_servers: bool,
    /// The folders that it reads only if the manifest names them, each under its own name.
    pub named_folders: &'static [&'static str],
    /// The manifest of a plugin of this name.
    pub new_manifest: fn(&str) -> Value,
    /// The entry of a server with this executable.
    pub new_server: fn(&str) -> Value,
    /// The path and text of the slash command with this name and body, if it can have any.
    pub new_command: fn(&str, &str) -> Option<[String; 2]>,
    /// The JSON by which a hook blocks for this reason, where status 2 would not do.
    pub refusal: fn(Event, &str) -> Option<Value>,
    /// How it runs hooks, if they are commands.
    #[cfg(feature = "plugins")]
    pub hooks: Option<&'static super::hooks::HookRules>,
}

impl PluginRules {
    /// What most agents have taken over from Claude Code.
    pub(crate) const USUAL: Self = Self {
        manifest: ".claude-plugin/plugin.json",
        hooks_file: Some("hooks/hooks.json"),
        hook_shape: HookShape::Grouped,
        has_hook_args: false,
        events: [
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "Stop",
            "SessionEnd",
        ],
        async_events: &[],
        mcp_file: Some(".mcp.json"),
        new_servers_module: |_| None,
        mcp_key: "mcpServers",
        confines_servers: false,
        named_folders: &[],
        new_manifest: |name| json!({"name": name, "version": "0.1.0", "description": "A plugin under test"}),
        new_server: |command| json!({"command": command, "args": []}),
        new_command: |name, body| markdown_command("commands", name, body),
        refusal: |_, _| None,
        #[cfg(feature = "plugins")]
        hooks: None,
    };

    /// This agent's name for `event`, as a turn's hooks show it. `None` if it has no such hook.
    pub fn event_name(&self, event: Event) -> Option<&'static str> {
        Some(self.events[event as usize]).filter(|name| !name.is_empty())
    }
}
