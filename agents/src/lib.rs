//! Coding agents under test, and the terminal sessions that they and any other program run in.
//!
//! Depend on `rehearsal`, which re-exports this crate as `rehearsal::agents`.

#![cfg(unix)]

mod agent;
mod builtin;
mod driver;
mod real;
mod registry;
#[cfg(test)]
mod samples;
mod terminal;
mod variables;

pub use agent::{
    Agent, Attempt, Options, Output, Permissions, Session, Transient, acquire_slot, register_gate,
    retry, try_retry,
};
pub use builtin::{RogerRoger, Vogon, roger_roger, vogon};
#[doc(hidden)]
pub use driver::internal;
pub use driver::{
    AgentBuilder, AgentSession, HookRun, PartKind, PartState, PluginPart, RealAgent, ToolUse, Turn,
};
pub use real::{claude, codex, copilot, cursor, droid, gemini, goose, kimi, opencode, pi, qwen};
pub use registry::{all, installed, named, register, try_all, try_installed, try_named};
pub use terminal::{Backend, Screen, Terminal, TerminalBuilder};
