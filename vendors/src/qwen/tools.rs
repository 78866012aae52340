//! What Qwen Code does to an MCP server's tools.

use rehearsal_wire::apis::Api;
use serde_json::json;

use crate::base::requests::{McpTool, ModelRequest, fingerprint};
use crate::base::tools::ToolRules;

const LONGEST_NAME: usize = 63;

pub(super) const RULES: ToolRules = ToolRules {
    longest_name: LONGEST_NAME,
    needs_unique_names: true,
    defers: true,
    // The model gets a schema as the text of a search's result, so the API never judges it.
    schema: |schema| {
        schema.value = json!({"type": "object", "properties": {}});
        Ok(())
    },
    ..ToolRules::plain(Api::Chat, name)
};

/// A name that it has to change ends in a hash of the whole, so no two become alike.
pub(super) fn name(it: &McpTool) -> String {
    let whole = format!("mcp__{}__{}", it.server, it.tool);
    let mut plain = whole.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain == whole && whole.len() <= LONGEST_NAME {
        return whole;
    }
    let hash = fingerprint(&whole);
    let digits = (0..7)
        .rev()
        .filter_map(|at| char::from_digit(hash / 36_u32.pow(at) % 36, 36));
    plain.truncate(LONGEST_NAME - 8);
    format!("{plain}_{}", String::from_iter(digits))
}

/// It lists the tools that it defers, each in quotes at the start of a line.
pub(super) fn listed(request: &ModelRequest<'_>, it: &McpTool) -> Option<String> {
    let name = name(it);
    let line = format!("\n- \"{name}\"");
    let is_deferred = request.texts.iter().any(|text| text.contains(&line));
    (is_deferred || request.tool(&name).is_some()).then_some(name)
}
