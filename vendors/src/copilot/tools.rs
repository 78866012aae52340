//! What Copilot does to an MCP server's tools.

use rehearsal_wire::apis::Api;
use rehearsal_wire::apis::schema::allows;

use crate::base::requests::McpTool;
use crate::base::tools::{Schema, ToolRules};

/// It takes these out where their values are of the wrong kind.
const MENDED: [&str; 5] = [
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maximum",
    "minimum",
    "required",
];

pub(super) const RULES: ToolRules = ToolRules {
    longest_name: 64,
    schema,
    ..ToolRules::plain(Api::Chat, name)
};

pub(super) fn name(it: &McpTool) -> String {
    format!("{}-{}", it.server, it.tool)
}

fn schema(schema: &mut Schema) -> Result<(), String> {
    schema.remove_from_root(&["oneOf", "anyOf", "allOf", "enum", "not"]);
    schema.add_properties();
    schema.loosen_arrays();
    schema.each(|it| {
        let flawed = MENDED.map(|key| {
            it.get(key)
                .is_some_and(|it| !allows(key, it))
                .then_some(key)
        });
        flawed
            .iter()
            .flatten()
            .for_each(|key| drop(it.remove(*key)));
        Some(format!(
            "takes out an invalid `{}`",
            flawed.iter().flatten().next()?
        ))
    });
    Ok(())
}
