//! What Goose does to an MCP server's tools. It sends a tool's own name as it is.

use rehearsal_wire::apis::Api;

use crate::base::requests::{McpTool, ModelRequest};
use crate::base::tools::{Schema, ToolRules};

pub(super) const RULES: ToolRules = ToolRules {
    schema,
    ..ToolRules::plain(Api::Chat, name)
};

pub(super) fn name(it: &McpTool) -> String {
    let plugin = it.plugin.as_ref().map(|name| format!("{name}_"));
    let server = (plugin.unwrap_or_default() + &it.server).replace(char::is_whitespace, "");
    let is_odd = |c: char| !c.is_ascii_alphanumeric() && c != '-';
    format!(
        "{}__{}",
        server.replace(is_odd, "_").to_lowercase(),
        it.tool
    )
}

/// Where the server's plugin is not known, it may be any.
pub(super) fn listed(request: &ModelRequest<'_>, it: &McpTool) -> Option<String> {
    let end = format!("_{}", name(it));
    let of_any = request
        .tools
        .iter()
        .find(|tool| it.plugin.is_none() && tool.name.ends_with(&end));
    request
        .if_offered(name(it))
        .or(of_any.map(|tool| tool.name.into()))
}

fn schema(schema: &mut Schema) -> Result<(), String> {
    schema.add_properties();
    Ok(())
}
