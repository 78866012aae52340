//! What Gemini CLI does to an MCP server's tools.

use rehearsal_wire::apis::Api;

use crate::base::requests::McpTool;
use crate::base::tools::{TooLong, ToolRules};

pub(super) const RULES: ToolRules = ToolRules {
    longest_name: 63,
    too_long: TooLong::Elided,
    ..ToolRules::plain(Api::Gemini, name)
};

pub(super) fn name(it: &McpTool) -> String {
    format!("mcp_{}_{}", it.server, it.tool)
}
