//! What OpenCode does to an MCP server's tools.

use rehearsal_wire::apis::Api;

use crate::base::requests::McpTool;
use crate::base::tools::ToolRules;

pub(super) const RULES: ToolRules = ToolRules {
    schema: |schema| {
        schema.add_properties();
        Ok(())
    },
    ..ToolRules::plain(Api::Chat, name)
};

pub(super) fn name(it: &McpTool) -> String {
    format!("{}_{}", it.server, it.tool)
}
