//! Coding agents under test, and real programs in real terminals. Start at [`claude`] and its
//! siblings for a plugin, at [`Agent`] for a suite over many agents, and at [`Terminal`] for any program.

pub use rehearsal_agents::{
    Agent, AgentBuilder, AgentSession, Attempt, Backend, HookRun, Options, Output, PartKind,
    PartState, Permissions, PluginPart, RealAgent, RogerRoger, Screen, Session, Terminal,
    TerminalBuilder, ToolUse, Transient, Turn, Vogon, acquire_slot, all, claude, codex, copilot,
    cursor, droid, gemini, goose, installed, kimi, named, opencode, pi, qwen, register,
    register_gate, retry, roger_roger, try_all, try_installed, try_named, try_retry, vogon,
};
