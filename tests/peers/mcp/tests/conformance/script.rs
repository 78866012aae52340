//! The tools, resources and prompts that the suite calls by name, made with the fake's public API.

use std::time::Duration;

use rehearsal::fakeplugin::{FakePlugin, FakePluginBuilder, Fault, On};
use serde_json::{Value, json};

use crate::asking;

/// The suite does not decode media.
fn media(kind: &str, mime_type: &str) -> Value {
    json!({"type": kind, "data": "AAAA", "mimeType": mime_type})
}

fn embedded(uri: &Value) -> Value {
    json!({"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Inside"}})
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn messages(contents: impl IntoIterator<Item = Value>) -> Value {
    let message = |content| json!({"role": "user", "content": content});
    json!({"messages": Value::from_iter(contents.into_iter().map(message))})
}

/// A request of `method` whose member `key` is `value`.
pub fn naming(method: &'static str, key: &'static str, value: &'static str) -> On {
    On::from_fn(move |call| call.method == method && call.params[key] == value)
}

pub fn all() -> FakePluginBuilder {
    let parts = [
        tools,
        described_tools,
        resources,
        prompts,
        changing_lists,
        asking::by_the_fake,
        asking::by_hand,
    ];
    parts
        .into_iter()
        .fold(FakePlugin::mcp_over_http(), |fake, add| add(fake))
}

fn tools(fake: FakePluginBuilder) -> FakePluginBuilder {
    let (image, inner) = (
        media("image", "image/png"),
        embedded(&"test://inner".into()),
    );
    let content = |content: &[&Value]| json!({"content": content});
    let log = json!({"level": "info", "data": "Working"});
    fake.answer(On::tool("test_simple_text"), "Plain words".into())
        .answer(On::tool("test_image_content"), content(&[&image]))
        .answer(
            On::tool("test_audio_content"),
            content(&[&media("audio", "audio/wav")]),
        )
        .answer(On::tool("test_embedded_resource"), content(&[&inner]))
        .answer(
            On::tool("test_multiple_content_types"),
            content(&[&text("Three kinds"), &image, &inner]),
        )
        .tool("test_error_handling", |_| Err("It always fails".into()))
        .answer_with(On::tool("test_tool_with_logging"), move |call| {
            (0..3).for_each(|_| call.notify("notifications/message", log.clone()));
            Ok("Logged".into())
        })
        .answer(On::tool("test_logging_tool"), "Nothing to log".into())
        .answer_with(On::tool("test_tool_with_progress"), |call| {
            for progress in [0, 50, 100] {
                call.notify(
                    "notifications/progress",
                    json!({"progress": progress, "total": 100}),
                );
            }
            Ok("Done".into())
        })
        .answer(On::tool("test_reconnection"), "Resumed".into())
        .fault(
            On::tool("test_reconnection"),
            Fault::Interrupt(Duration::ZERO),
        )
}

fn described_tools(fake: FakePluginBuilder) -> FakePluginBuilder {
    let string = json!({"type": "string"});
    let in_header = json!({"type": "object", "properties": {"zone": {"type": "string", "x-mcp-header": "Zone"}}});
    let rich = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": string, "email": string},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    });
    fake.describe_tool("zoned", "Has an argument in a header", in_header)
        .describe_tool("json_schema_2020_12_tool", "Has a rich schema", rich)
}

fn resources(fake: FakePluginBuilder) -> FakePluginBuilder {
    let read = |uri, key: &str, content: &str| {
        let contents = json!({"contents": [{"uri": uri, "mimeType": "image/png", key: content}]});
        (naming("resources/read", "uri", uri), contents)
    };
    let others = [
        read("test://static-binary", "blob", "AAAA"),
        read("test://template/123/data", "text", "Row 123"),
    ];
    let fake = fake.resource("test://static-text", "Plain words");
    others
        .into_iter()
        .fold(fake, |fake, (on, contents)| fake.answer(on, contents))
}

fn prompts(fake: FakePluginBuilder) -> FakePluginBuilder {
    let get = |name| naming("prompts/get", "name", name);
    fake.prompt("test_simple_prompt", "Plain words")
        .prompt("test_prompt_with_arguments", "First {arg1}, then {arg2}")
        .answer(
            get("test_prompt_with_image"),
            messages([media("image", "image/png"), text("Look")]),
        )
        .answer_with(get("test_prompt_with_embedded_resource"), |call| {
            Ok(messages([
                embedded(&call.arguments()["resourceUri"]),
                text("Read"),
            ]))
        })
        .answer(
            On::method("completion/complete"),
            json!({"completion": {"values": []}}),
        )
}

fn changing_lists(mut fake: FakePluginBuilder) -> FakePluginBuilder {
    for (tool, list) in [
        ("test_trigger_tool_change", "tools"),
        ("test_trigger_prompt_change", "prompts"),
    ] {
        fake = fake.answer_with(On::tool(tool), move |call| {
            call.notify(&format!("notifications/{list}/list_changed"), Value::Null);
            Ok("Changed".into())
        });
    }
    fake
}
