//! Invocations to start from, and the canonical calls that they become.

use rehearsal_wire::grpc::Code;
use rehearsal_wire::lip::proto::{self, ContentPart, PartKind, RawJson};
use rehearsal_wire::lip::{Call, ToolChoice, canonical_call, decode_invocation};
use serde_json::json;

pub(crate) fn some(text: &str) -> Option<String> {
    Some(text.to_owned())
}

pub(crate) fn raw(text: &str) -> Option<RawJson> {
    Some(RawJson::of(text))
}

pub(crate) fn tool(name: &str) -> proto::ToolDef {
    proto::ToolDef {
        name: name.into(),
        ..Default::default()
    }
}

pub(crate) fn semantic(type_name: &str, json: &str) -> proto::SemanticExtension {
    proto::SemanticExtension {
        namespace: "lip".into(),
        type_name: type_name.into(),
        implementor: "proxy".into(),
        direction: "request".into(),
        presence: proto::Presence::Value.into(),
        json: json.into(),
    }
}

pub(crate) fn prompt() -> proto::Invocation {
    let text = proto::Part {
        kind: PartKind::Text.into(),
        text: some("hi"),
        ..Default::default()
    };
    proto::Invocation {
        request_id: "r1".into(),
        attempt_id: "r1-attempt".into(),
        a_leg_id: "a".into(),
        b_leg_id: "b".into(),
        canonical_model_id: "m".into(),
        messages: vec![proto::Message {
            role: proto::Role::User.into(),
            parts: vec![text],
        }],
        ..Default::default()
    }
}

/// Seven items, one of each kind. The first is a message with a part of each kind.
pub(crate) fn with_every_item() -> proto::Invocation {
    let part = |kind: PartKind| ContentPart {
        kind: kind.into(),
        ..Default::default()
    };
    let content = vec![
        ContentPart {
            text: some("t"),
            ..part(PartKind::Text)
        },
        ContentPart {
            text: some("1e999"),
            ..part(PartKind::Json)
        },
        ContentPart {
            image_ref: some("i"),
            image_mime: some("image/png"),
            ..part(PartKind::ImageRef)
        },
        ContentPart {
            file_data: some("AA"),
            file_name: some("f"),
            ..part(PartKind::FileRef)
        },
        ContentPart {
            video_ref: some("v"),
            ..part(PartKind::VideoRef)
        },
        ContentPart {
            reasoning_dialect: some("d"),
            reasoning_signature: some("s"),
            ..part(PartKind::Reasoning)
        },
        ContentPart {
            text: some("42"),
            ..part(PartKind::ToolResult)
        },
        ContentPart {
            refusal: some("no"),
            ..part(PartKind::Refusal)
        },
        ContentPart {
            summary: some("sum"),
            ..part(PartKind::Summary)
        },
        ContentPart {
            annotation_type: some("cite"),
            annotation_data: raw("{}"),
            ..part(PartKind::Annotation)
        },
        ContentPart {
            assistant_ref: some("ref"),
            ..part(PartKind::AssistantRef)
        },
        ContentPart {
            extension_type: some("x:y"),
            extension_data: raw(r#"{"type":"x:y"}"#),
            ..part(PartKind::Extension)
        },
    ];
    let item = |kind: &str| proto::Item {
        kind: kind.into(),
        id: format!("{kind}-1"),
        ..Default::default()
    };
    let call = proto::ToolCall {
        call_id: "c".into(),
        name: "n".into(),
        arguments: raw("{ }"),
    };
    let result = proto::ToolResult {
        call_id: "c".into(),
        name: "n".into(),
        output: some("o"),
        ..Default::default()
    };
    let reasoning = proto::ReasoningItem {
        dialect: some("d"),
        encrypted_content: raw("null"),
        ..Default::default()
    };
    let compaction = proto::CompactionItem {
        dialect: "c.v1".into(),
        opaque: raw("null"),
        ..Default::default()
    };
    let extension = proto::ExtensionItem {
        namespace: "x".into(),
        type_name: "y".into(),
        ..Default::default()
    };
    let items = vec![
        proto::Item {
            role: proto::Role::Assistant.into(),
            phase: "commentary".into(),
            content,
            ..item("message")
        },
        proto::Item {
            tool_call: Some(call),
            status: "completed".into(),
            ..item("tool_call")
        },
        proto::Item {
            tool_result: Some(result),
            ..item("tool_result")
        },
        proto::Item {
            item_reference: Some(proto::ItemReference {
                id: "message-1".into(),
            }),
            ..item("item_reference")
        },
        proto::Item {
            reasoning: Some(reasoning),
            ..item("reasoning")
        },
        proto::Item {
            compaction: Some(compaction),
            ..item("compaction")
        },
        proto::Item {
            extension: Some(extension),
            ..item("extension")
        },
    ];
    proto::Invocation {
        item_authority: true,
        items,
        messages: Vec::new(),
        ..prompt()
    }
}

/// The call, or the refusal's text after its fixed start.
pub(crate) fn call_of(wire: proto::Invocation) -> Result<Call, String> {
    decode_invocation(wire)
        .and_then(|invocation| canonical_call(&invocation))
        .map_err(|status| {
            assert_eq!(status.code, Code::InvalidArgument);
            status
                .message
                .strip_prefix("backendplugin: invalid invocation: ")
                .unwrap()
                .to_owned()
        })
}

#[test]
fn the_call_is_trimmed_and_its_metadata_unpacked() {
    let metadata = [
        ("lip.operation", " chat "),
        ("lip.delivery_mode", "old"),
        ("ext. a ", "{}"),
        ("ext.b", ""),
        ("route.param.c", "1"),
    ];
    let options = proto::GenerationOptions {
        temperature_millis: Some(250),
        reasoning_effort: some(" high "),
        response_schema_json: raw("{}"),
        ..Default::default()
    };
    let call = call_of(proto::Invocation {
        request_id: " r1 ".into(),
        canonical_model_id: " m\n".into(),
        delivery_mode: "streaming".into(),
        safe_metadata: metadata
            .map(|(key, value)| (key.into(), value.into()))
            .into(),
        options: Some(options),
        semantic_extensions: vec![semantic("prompt_cache_key", r#"" key ""#)],
        ..prompt()
    })
    .unwrap();
    assert_eq!(
        [&call.id, &call.route, &call.operation, &call.delivery_mode],
        ["r1", "m", "chat", "streaming"]
    );
    assert_eq!(
        json!([call.extensions, call.prompt_cache_key]),
        json!([{"a": "{}"}, "key"])
    );
    let options = call.options;
    assert_eq!(
        (
            options.temperature,
            &*options.reasoning_effort,
            options.response_schema
        ),
        (Some(0.25), "high", None)
    );
}

#[test]
fn items_keep_their_order_and_their_json_text() {
    let call = json!(call_of(with_every_item()).unwrap());
    let reasoning = |signature, encrypted: Option<&str>| {
        json!({"reasoning": {"dialect": "d", "text": "", "signature": signature, "opaque": null, "summary": null,
            "content": null, "encrypted_content": encrypted}})
    };
    let extension = |namespace, type_name, data: Option<&str>| json!({"extension": {"namespace": namespace, "type_name": type_name, "implementor": "", "direction": "", "data": data}});
    let bodies: Vec<_> = call["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| &item["body"])
        .collect();
    let expected = json!([
        {"message": {"role": "assistant", "parts": [
            {"text": "t"},
            {"json": "1e999"},
            {"image": {"reference": "i", "mime": "image/png"}},
            {"file": {"reference": "", "data": "AA", "mime": "", "name": "f"}},
            {"video": {"reference": "v", "mime": ""}},
            reasoning("s", None),
            {"tool_result": {"call_id": "", "name": "", "content": "42"}},
            {"refusal": "no"},
            {"summary": "sum"},
            {"annotation": {"type_name": "cite", "data": "{}"}},
            {"assistant_ref": "ref"},
            extension("", "x:y", Some(r#"{"type":"x:y"}"#)),
        ]}},
        {"tool_call": {"call_id": "c", "name": "n", "arguments": "{ }"}},
        {"tool_result": {"call_id": "c", "name": "n", "output": "o", "parts": []}},
        {"reference": "message-1"},
        reasoning("", Some("null")),
        {"compaction": {"dialect": "c.v1", "implementor": "", "encapsulated_id": "", "encrypted_content": "", "opaque": null}},
        extension("x", "y", None),
    ]);
    assert_eq!(json!(bodies), expected);
}

#[test]
fn item_authority_decides_between_items_and_messages() {
    let counts = |item_authority| {
        let call = call_of(proto::Invocation {
            item_authority,
            messages: prompt().messages,
            ..with_every_item()
        });
        call.map(|call| (call.items.len(), call.messages.len()))
    };
    assert_eq!([counts(true), counts(false)], [Ok((7, 0)), Ok((0, 1))]);
}

#[test]
fn a_tool_choice_has_to_fit_the_declared_tools() {
    let choose = |text| {
        let call = call_of(proto::Invocation {
            tool_choice: some(text),
            tools: vec![tool("a"), tool("b:c")],
            ..prompt()
        });
        call.map(|call| (call.tool_choice, call.allowed_tools.join(" ")))
    };
    assert_eq!(choose(""), Ok((ToolChoice::Auto, String::new())));
    assert_eq!(choose("any"), Ok((ToolChoice::Any, String::new())));
    assert_eq!(
        choose("required:b:c"),
        Ok((ToolChoice::Required("b:c".into()), String::new()))
    );
    assert_eq!(
        choose("allowed:none:b:c,a"),
        Ok((ToolChoice::None, "b:c a".into()))
    );
    for (text, problem) in [
        ("none", "cannot go with declared tools"),
        ("required", "is not auto, none, any"),
        (" auto", "is not auto, none, any"),
        ("allowed:required:a", "is not auto, none, any"),
        ("required:z", "not declared"),
        ("allowed:auto:a,", "not declared"),
        ("allowed:auto:a,a", "names a tool twice"),
    ] {
        assert!(
            choose(text).is_err_and(|message| message.contains(problem)),
            "{text}: {:?}",
            choose(text)
        );
    }
}
