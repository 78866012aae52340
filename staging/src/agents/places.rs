//! Where each agent looks for a plugin's parts, and what it calls its hooks.

use super::{Event, Layout};

/// One agent's paths within a plugin, and its names.
#[derive(Debug)]
pub struct Places {
    pub(super) name: &'static str,
    /// The manifest.
    pub manifest: &'static str,
    /// The JSON file that lists its hooks. `None` where hooks are code.
    pub hooks_file: Option<&'static str>,
    /// The JSON file that lists its MCP servers, if it can have any.
    pub mcp_file: Option<&'static str>,
    /// In the order of [`Event`]. An empty one is an event that it lacks.
    events: [&'static str; 6],
}

impl Places {
    /// This agent's name for `event`, as a turn's hooks show it. `None` if it has no such hook.
    pub fn event_name(&self, event: Event) -> Option<&'static str> {
        Some(self.events[event as usize]).filter(|name| !name.is_empty())
    }
}

/// Those of `layout`.
pub fn places(layout: Layout) -> Places {
    const CLAUDE: Places = Places {
        name: "claude",
        manifest: ".claude-plugin/plugin.json",
        hooks_file: Some("hooks/hooks.json"),
        mcp_file: Some(".mcp.json"),
        events: [
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "Stop",
            "SessionEnd",
        ],
    };
    match layout {
        Layout::Claude => CLAUDE,
        Layout::Codex => Places {
            name: "codex",
            manifest: ".codex-plugin/plugin.json",
            ..CLAUDE
        },
        Layout::Copilot => Places {
            name: "copilot",
            manifest: "plugin.json",
            hooks_file: Some("hooks.json"),
            events: [
                "sessionStart",
                "userPromptSubmitted",
                "preToolUse",
                "postToolUse",
                "agentStop",
                "sessionEnd",
            ],
            ..CLAUDE
        },
        Layout::Droid => Places {
            name: "droid",
            manifest: ".factory-plugin/plugin.json",
            mcp_file: Some("mcp.json"),
            ..CLAUDE
        },
        Layout::Gemini => Places {
            name: "gemini",
            manifest: "gemini-extension.json",
            mcp_file: Some("gemini-extension.json"),
            events: [
                "SessionStart",
                "BeforeAgent",
                "BeforeTool",
                "AfterTool",
                "AfterAgent",
                "SessionEnd",
            ],
            ..CLAUDE
        },
        Layout::OpenCode => Places {
            name: "opencode",
            manifest: "opencode.json",
            hooks_file: None,
            mcp_file: Some("opencode.json"),
            events: [
                "session.created",
                "chat.message",
                "tool.execute.before",
                "tool.execute.after",
                "session.idle",
                "",
            ],
        },
        Layout::Pi => Places {
            name: "pi",
            manifest: "package.json",
            hooks_file: None,
            mcp_file: None,
            events: [
                "session_start",
                "input",
                "tool_call",
                "tool_result",
                "agent_end",
                "session_shutdown",
            ],
        },
    }
}
