//! The one driver of real agents. What differs between them is a [`Spec`], in `real`.
//!
//! A session prepares a [`Site`], and launches the agent there. It learns what a turn did from the
//! agent's own log, as [`Sign`]s, and from a recorder that stands before each hook and MCP server.

mod as_agent;
mod builder;
pub(crate) mod config;
mod controls;
mod core;
mod ending;
mod exchange;
mod follow;
mod hooks;
mod keyboard;
mod launch;
mod prepare;
mod progress;
mod proxy;
mod real_agent;
mod record;
mod recorder;
mod rewire;
mod servers;
mod session;
mod signs;
mod site;
mod spec;
mod tap;
mod view;
mod watch;

pub use builder::AgentBuilder;
pub use real_agent::RealAgent;
pub use record::{HookRun, ToolUse, Turn};
pub use session::AgentSession;
pub(crate) use signs::{Sign, text_of};
pub(crate) use site::{Env, Site, make_dirs};
pub(crate) use spec::{Configs, Inbox, Log, Mark, Models, Remedy, Run, Spec, Transience, Tui};
#[cfg(test)]
pub(crate) use view::View;
