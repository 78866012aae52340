//! What Codex does to an MCP server's tools.

use rehearsal_wire::apis::Api;
use rehearsal_wire::apis::schema::{allows, find, items};
use serde_json::json;

use crate::base::tools::{Schema, ToolRules};

/// It reads a schema into a type of its own, which has no others.
const KEYWORDS: &str = "$defs $ref additionalProperties allOf anyOf const definitions description \
    enum items oneOf properties required type";

pub(super) const RULES: ToolRules = ToolRules {
    longest_name: 128,
    tells_apart: true,
    schema,
    ..ToolRules::plain(Api::Responses, super::mcp_name)
};

fn schema(schema: &mut Schema) -> Result<(), String> {
    let unreadable = find(&schema.value, |node| {
        let required = node.get("required");
        let is_odd = node.get("items").is_array() || !(required.is_array() || required.is_null());
        node.flaw().filter(|_| is_odd)
    });
    unreadable.map_or(Ok(()), Err)?;
    schema.add_properties();
    schema.remove_from_root(&["not"]);
    schema.each(|it| {
        let mut flawed = it.iter().filter(|(keyword, value)| !allows(keyword, value));
        let change = flawed
            .next()
            .map(|(keyword, _)| format!("takes out an invalid `{keyword}`"));
        it.retain(|key, value| allows(key, value) && KEYWORDS.split(' ').any(|it| it == key));
        change
    });
    schema.each(|it| {
        let kind = it.get("type")?;
        let is_array = kind == "array" || items(kind).iter().any(|it| it == "array");
        (is_array && !it.contains_key("items")).then(|| {
            it.insert("items".into(), json!({"type": "string"}));
            "says that an array without `items` holds strings".into()
        })
    });
    Ok(())
}
