//! The members that MCP's schema gives each result.

use serde_json::Value;

use Shape::{Any, Block, Contents, Flag, List, Number, Object, OneOf, Text};

use crate::base::excerpt;

enum Shape {
    Any,
    Text,
    Number,
    Flag,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// A name that ends in `?` is optional.
    Object(&'static [(&'static str, Shape)]),
    /// One item of content, by its `type`.
    Block,
    /// A resource's text or bytes.
    Contents,
}

const OPEN: Shape = Object(&[]);
const LISTED: Shape = Object(&[("listChanged?", Flag), ("subscribe?", Flag)]);
const CAPABILITIES: Shape = Object(&[
    ("tools?", LISTED),
    ("resources?", LISTED),
    ("prompts?", LISTED),
    ("logging?", OPEN),
    ("completions?", OPEN),
]);
const INITIALIZE: Shape = Object(&[
    ("protocolVersion", Text),
    ("capabilities", CAPABILITIES),
    ("serverInfo", Object(&[("name", Text), ("version", Text)])),
    ("instructions?", Text),
]);
const DISCOVER: Shape = Object(&[
    ("supportedVersions", List(&Text)),
    ("capabilities", CAPABILITIES),
    ("instructions?", Text),
]);
const HINTS: Shape = Object(&[
    ("title?", Text),
    ("readOnlyHint?", Flag),
    ("destructiveHint?", Flag),
    ("idempotentHint?", Flag),
    ("openWorldHint?", Flag),
]);
const TOOL: Shape = Object(&[
    ("name", Text),
    ("title?", Text),
    ("description?", Text),
    ("inputSchema", Object(&[("type", OneOf(&["object"]))])),
    ("outputSchema?", OPEN),
    ("annotations?", HINTS),
]);
const RESOURCE: Shape = Object(&[
    ("uri", Text),
    ("name", Text),
    ("description?", Text),
    ("mimeType?", Text),
    ("size?", Number),
]);
const TEMPLATE: Shape = Object(&[
    ("uriTemplate", Text),
    ("name", Text),
    ("description?", Text),
]);
const ARGUMENT: Shape = Object(&[("name", Text), ("description?", Text), ("required?", Flag)]);
const PROMPT: Shape = Object(&[
    ("name", Text),
    ("description?", Text),
    ("arguments?", List(&ARGUMENT)),
]);
const MESSAGE: Shape = Object(&[("role", OneOf(&["user", "assistant"])), ("content", Block)]);
const MEDIA: Shape = Object(&[("data", Text), ("mimeType", Text)]);
const CURSOR: (&str, Shape) = ("nextCursor?", Text);

/// Each type of content, with the revision that brought it.
const BLOCKS: [(&str, &str, Shape); 5] = [
    ("text", "", Object(&[("text", Text)])),
    ("image", "", MEDIA),
    ("audio", "2025-03-26", MEDIA),
    ("resource", "", Object(&[("resource", Contents)])),
    ("resource_link", "2025-06-18", RESOURCE),
];

/// The first way in which `result` is off the schema.
pub(super) fn flaw(method: &str, result: &Value, version: &str) -> Option<String> {
    let is_legacy = version < rehearsal_wire::mcp::MODERN;
    let shape = match method {
        _ if result["resultType"] == "input_required" => {
            &Object(&[("inputRequests?", OPEN), ("requestState?", Text)])
        }
        "initialize" => &INITIALIZE,
        "server/discover" if !is_legacy => &DISCOVER,
        "tools/list" => &Object(&[("tools", List(&TOOL)), CURSOR]),
        "resources/list" => &Object(&[("resources", List(&RESOURCE)), CURSOR]),
        "resources/templates/list" => &Object(&[("resourceTemplates", List(&TEMPLATE)), CURSOR]),
        "prompts/list" => &Object(&[("prompts", List(&PROMPT)), CURSOR]),
        "tools/call" if is_legacy => &Object(&[
            ("content", List(&Block)),
            ("isError?", Flag),
            ("structuredContent?", OPEN),
        ]),
        "tools/call" => &Object(&[
            ("content", List(&Block)),
            ("isError?", Flag),
            ("structuredContent?", Any),
        ]),
        "resources/read" => &Object(&[("contents", List(&Contents))]),
        "prompts/get" => &Object(&[("messages", List(&MESSAGE)), ("description?", Text)]),
        _ => &OPEN,
    };
    let flaw = shape.fit(result, version).err()?;
    Some(format!("in the reply to `{method}`, result{flaw}"))
}

impl Shape {
    /// The error starts with the path from `value` down.
    fn fit(&self, value: &Value, version: &str) -> Result<(), String> {
        let wanted = match (self, value) {
            (Any, _) | (Text, Value::String(_)) => return Ok(()),
            (Number, Value::Number(_)) | (Flag, Value::Bool(_)) => return Ok(()),
            (OneOf(names), Value::String(name)) if names.contains(&&**name) => return Ok(()),
            (List(shape), Value::Array(items)) => {
                return items.iter().enumerate().try_for_each(|(index, item)| {
                    (shape.fit(item, version)).map_err(|flaw| format!("[{index}]{flaw}"))
                });
            }
            (Object(members), Value::Object(_)) => {
                return (members.iter()).try_for_each(|(name, it)| it.member(value, name, version));
            }
            (Block, Value::Object(_)) => {
                let known = BLOCKS.iter().filter(|(_, since, _)| *since <= version);
                return match known.clone().find(|(name, ..)| value["type"] == *name) {
                    Some((.., shape)) => shape.fit(value, version),
                    None => {
                        let names: Vec<_> = known.map(|(name, ..)| name).collect();
                        let kind = excerpt(&value["type"]);
                        Err(format!(".type is {kind}, not one of {names:?}"))
                    }
                };
            }
            (Contents, Value::Object(members)) => {
                let is_binary = members.contains_key("blob");
                let names = ["uri", "mimeType?", if is_binary { "blob" } else { "text" }];
                return (names.iter()).try_for_each(|name| Text.member(value, name, version));
            }
            (Text, _) => "a string".to_owned(),
            (Number, _) => "a number".into(),
            (Flag, _) => "true or false".into(),
            (OneOf(names), _) => format!("one of {names:?}"),
            (List(_), _) => "an array".into(),
            (Object(_) | Block | Contents, _) => "an object".into(),
        };
        Err(format!(" is {}, not {wanted}", excerpt(value)))
    }

    fn member(&self, object: &Value, name: &str, version: &str) -> Result<(), String> {
        let bare = name.trim_end_matches('?');
        match object.get(bare) {
            Some(member) => (self.fit(member, version)).map_err(|flaw| format!(".{bare}{flaw}")),
            None if bare == name => Err(format!(".{name} is missing")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::damage::{self, each};

    #[test]
    fn any_result_is_judged_in_a_few_words() {
        let tool = json!({"name": "a", "inputSchema": {"type": "object", "required": ["b"]}});
        let content =
            json!([{"type": "text", "text": "a"}, {"type": "image", "data": "", "mimeType": "a"}]);
        for (method, sound) in [
            ("tools/list", json!({"tools": [tool], "nextCursor": "a"})),
            ("tools/call", json!({"content": content, "isError": false})),
        ] {
            each(
                200,
                |rng| damage::json(rng, &sound),
                |result| {
                    let flaw = super::flaw(method, result, "2025-11-25");
                    assert!(flaw.as_ref().is_none_or(|it| it.len() < 300), "{flaw:?}");
                    flaw.is_none()
                },
            );
        }
    }
}
