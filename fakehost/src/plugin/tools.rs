//! How each agent and model API takes the tools of an MCP server.

use super::Found;
use crate::base::Run;
use crate::mcp::Tool;

/// `declared` is the plugin that has the server, and the server's name in it.
pub(crate) fn judge(_run: &Run, _declared: Option<(&Found, &str)>, _tools: &[Tool]) {}
