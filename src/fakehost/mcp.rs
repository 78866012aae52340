//! A client for MCP servers on stdio or Streamable HTTP, of both eras. Start at [`Host`] or [`check`].

use std::borrow::Borrow;
use std::process::Command;

pub use rehearsal_fakehost::mcp::{
    Call, Era, Host, HostBuilder, Prompt, Resource, Tool, ToolResult,
};

use super::{Checker, Report};

/// Checks an MCP server on stdio, in each era that it serves. [`Checker`] has the options.
pub fn check(command: impl Borrow<Command>) -> crate::Wait<Report> {
    Checker::new().mcp(command)
}
