//! What Claude Code does to an MCP server's tools.

use rehearsal_wire::apis::rules::anthropic::{PROPERTY_NAMES, VALID_SCHEMA};
use rehearsal_wire::apis::schema::COMBINATORS;
use rehearsal_wire::apis::{Api, Tool, judge_tools};

use super::requests::plugin_tool;
use crate::base::tools::{Schema, TooLong, ToolRules};

pub(super) const RULES: ToolRules = ToolRules {
    longest_name: 128,
    too_long: TooLong::Dropped,
    defers: true,
    schema,
    ..ToolRules::plain(Api::Anthropic, |it| {
        plugin_tool(it).unwrap_or_else(|| format!("mcp__{}__{}", it.server, it.tool))
    })
};

/// It holds a schema to two of Anthropic's rules by itself, but not to the second if the schema
/// names an older dialect.
fn schema(schema: &mut Schema) -> Result<(), String> {
    schema.remove_from_root(&COMBINATORS);
    let dialect = schema.value["$schema"].as_str();
    let is_current = dialect.is_none_or(|it| it.contains("2020-12"));
    let tool = Tool {
        name: "tool".into(),
        schema: &schema.value,
        is_strict: false,
        index: (0, None),
    };
    let mut breaches = judge_tools(Api::Anthropic, &[tool]).into_iter();
    let found =
        breaches.find(|it| it.rule == PROPERTY_NAMES || is_current && it.rule == VALID_SCHEMA);
    found.map_or(Ok(()), |it| Err(it.cause))
}
