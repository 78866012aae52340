//! A client for MCP servers on stdio, of both eras.

mod builder;
pub(crate) mod check;
mod heard;
mod host;
mod opening;
mod records;
mod requests;
mod rules;
mod session;
mod shape;
mod watch;

use std::borrow::Borrow;
use std::process::Command;

use rehearsal_support::Wait;

pub use builder::HostBuilder;
pub use host::{Call, Host};
pub use records::{Prompt, Resource, Tool, ToolResult};
pub use rehearsal_wire::mcp::Era;

use crate::{Checker, Report};

/// Checks an MCP server on stdio, in each era that it serves. [`Checker`] has the options.
pub fn check(command: impl Borrow<Command>) -> Wait<Report> {
    Checker::new().mcp(command)
}

/// A server inherits every variable.
pub(crate) fn passes(_name: &str) -> bool {
    true
}
