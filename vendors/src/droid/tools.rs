//! What Droid does to an MCP server's tools.

use rehearsal_wire::apis::Api;

use crate::base::requests::McpTool;
use crate::base::tools::{Schema, ToolRules};

pub(super) const RULES: ToolRules = ToolRules {
    longest_name: 64,
    tells_apart: true,
    defers: true,
    schema,
    ..ToolRules::plain(Api::Chat, name)
};

pub(super) fn name(it: &McpTool) -> String {
    format!("{}___{}", it.server, it.tool)
}

fn schema(schema: &mut Schema) -> Result<(), String> {
    schema.remove_from_root(&["not"]);
    schema.add_properties();
    schema.loosen_arrays();
    Ok(())
}
