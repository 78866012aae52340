//! Each way for an invocation to be wrong, and the text that says so.

use rehearsal_wire::lip::proto::{self, Invocation, PartKind, RawJsonState};

use crate::call::{call_of, prompt, raw, semantic, some, tool, with_every_item};

type Damage = fn(&mut Invocation);

fn assert_refused(valid: Invocation, cases: &[(Damage, &str)]) {
    for (damage, problem) in cases {
        let mut wire = valid.clone();
        damage(&mut wire);
        let refusal = call_of(wire).expect_err(problem);
        assert!(
            refusal.starts_with(problem),
            "wanted {problem:?}, got {refusal:?}"
        );
    }
}

fn part(wire: &mut Invocation) -> &mut proto::Part {
    &mut wire.messages[0].parts[0]
}

fn options(wire: &mut Invocation) -> &mut proto::GenerationOptions {
    wire.options.get_or_insert_default()
}

fn needs(wire: &mut Invocation) -> &mut proto::ProtocolRequirements {
    wire.protocol_requirements.get_or_insert_default()
}

#[test]
fn a_bad_message_or_envelope_is_named() {
    assert_refused(
        prompt(),
        &[
            (
                |wire| wire.attempt_id = " ".into(),
                "attempt_id must not be blank",
            ),
            (
                |wire| wire.proxy_owned_session_id = "s ".into(),
                "proxy_owned_session_id must not start or end",
            ),
            (|wire| wire.messages.clear(), "messages must not be empty"),
            (|wire| wire.item_authority = true, "items must not be empty"),
            (
                |wire| wire.messages[0].role = 6,
                "messages[0].role has the unknown enum value 6",
            ),
            (
                |wire| wire.messages[0].parts.clear(),
                "messages[0].parts must not be empty",
            ),
            (
                |wire| part(wire).kind = 99,
                "messages[0].parts[0].kind has the unknown enum value 99",
            ),
            (
                |wire| part(wire).set_kind(PartKind::ToolCall),
                "messages[0].parts[0].kind is ToolCall",
            ),
            (
                |wire| part(wire).text = None,
                "messages[0].parts[0].text must not be empty",
            ),
            (
                |wire| part(wire).set_kind(PartKind::ImageRef),
                "messages[0].parts[0].reference must not be empty",
            ),
            (
                |wire| part(wire).set_kind(PartKind::ToolResult),
                "messages[0].parts[0].call_id must not be empty",
            ),
            (
                |wire| part(wire).set_kind(PartKind::Json),
                "messages[0].parts[0].json is not JSON",
            ),
            (
                |wire| part(wire).set_kind(PartKind::Reasoning),
                "messages[0].parts[0] is reasoning, which only",
            ),
            (
                |wire| part(wire).tool_args_json = Some(Default::default()),
                "messages[0].parts[0].tool_args_json holds neither",
            ),
            (
                |wire| {
                    options(wire).response_schema_json = Some(proto::RawJson {
                        state: Some(RawJsonState::IsNull(false)),
                    })
                },
                "options.response_schema holds neither",
            ),
            (
                |wire| options(wire).temperature_millis = Some(-1),
                "options.temperature must be from 0 to 2",
            ),
            (
                |wire| wire.tools = vec![tool("a"), tool(" b")],
                "tools[1].name must not start or end",
            ),
            (
                |wire| wire.semantic_extensions = vec![semantic("9", "1")],
                "semantic_extensions[0].type_name must be a lowercase",
            ),
            (
                |wire| wire.semantic_extensions = vec![semantic("a", "1"); 2],
                "semantic_extensions[1] repeats",
            ),
            (
                |wire| {
                    wire.semantic_extensions =
                        vec![semantic("a", r#"[{"x":"input","y":{"It\u0065ms" :1}}]"#)]
                },
                "semantic_extensions[0].data must not hold the key \"Items\"",
            ),
            (
                |wire| wire.semantic_extensions = vec![semantic("prompt_cache_key", "1")],
                "prompt_cache_key must be a JSON string",
            ),
            (
                |wire| {
                    wire.prompt_cache_key = "a".into();
                    wire.semantic_extensions = vec![semantic("prompt_cache_key", "\"b\"")];
                },
                "prompt_cache_key differs",
            ),
        ],
    );
}

#[test]
fn a_bad_item_is_named() {
    fn reasoning(wire: &mut Invocation) -> &mut proto::ReasoningItem {
        wire.items[4].reasoning.as_mut().unwrap()
    }
    assert_refused(
        with_every_item(),
        &[
            (
                |wire| wire.items[0].kind = "Message".into(),
                "items[0].kind is \"Message\", which is no kind of item",
            ),
            (
                |wire| wire.items[0].id.clear(),
                "items[0].id must not be blank",
            ),
            (
                |wire| wire.items[1].id = " message-1".into(),
                "items[1].id repeats",
            ),
            (
                |wire| wire.items[1].status = "done".into(),
                "items[1].status is \"done\", not one of",
            ),
            (
                |wire| wire.items[0].role = 2,
                "items[0].phase belongs only on the assistant's messages",
            ),
            (
                |wire| wire.items[1].role = 3,
                "items[1] has a message payload where only tool_call belongs",
            ),
            (
                |wire| wire.items[1].tool_call = None,
                "items[1].tool_call is missing",
            ),
            (
                |wire| wire.items.swap(1, 2),
                "items[1].call_id is \"c\", which no earlier call has",
            ),
            (
                |wire| {
                    wire.items[2] = proto::Item {
                        id: "x".into(),
                        ..wire.items[1].clone()
                    }
                },
                "items[2].call_id repeats",
            ),
            (
                |wire| wire.items.swap(0, 3),
                "items[0] refers to \"message-1\", which comes later",
            ),
            (
                |wire| wire.items[2].tool_result.as_mut().unwrap().output = None,
                "items[2] must have either output or parts",
            ),
            (
                |wire| reasoning(wire).dialect = some("D"),
                "items[4].dialect must be trimmed and in lower case",
            ),
            (
                |wire| reasoning(wire).encrypted_content = None,
                "items[4] is reasoning with no payload",
            ),
            (
                |wire| reasoning(wire).summary = raw("null"),
                "items[4].summary must be a JSON array",
            ),
            (
                |wire| wire.items[6].extension.as_mut().unwrap().namespace = "a b".into(),
                "items[6].namespace must be one word",
            ),
            (
                |wire| wire.items[0].content[0].text = some(" "),
                "items[0].parts[0].text must not be blank",
            ),
            (
                |wire| wire.items[0].content[0].refusal = some("x"),
                "items[0].parts[0] has a refusal payload where only text",
            ),
            (
                |wire| wire.items[0].content[3].file_data = None,
                "items[0].parts[3] is a file with neither",
            ),
            (
                |wire| wire.items[0].content[11].extension_type = some("y"),
                "items[0].parts[11].type_name must have a vendor's",
            ),
            (
                |wire| wire.items[0].content[11].extension_data = raw("{}"),
                "items[0].parts[11].data must be an object whose",
            ),
            (
                |wire| needs(wire).capabilities = vec!["flight".into()],
                "requirements.capabilities[0] is \"flight\"",
            ),
            (
                |wire| needs(wire).item_dialects = vec![Default::default()],
                "requirements.item_dialects[0].kind must be \"item\"",
            ),
        ],
    );
}

#[test]
fn each_limit_is_the_last_value_that_passes() {
    fn text(length: usize) -> String {
        "x".repeat(length)
    }
    fn schema(wire: &mut Invocation, json: String) {
        options(wire).response_schema_json = raw(&json);
    }
    fn references(wire: &mut Invocation, count: usize) {
        let reference = with_every_item().items.swap_remove(3);
        wire.items = (0..count)
            .map(|n| proto::Item {
                id: n.to_string(),
                ..reference.clone()
            })
            .collect();
        wire.item_authority = true;
    }
    type Resize = fn(&mut Invocation, usize);
    let cases: [(usize, Resize, &str); 15] = [
        (512, |wire, n| wire.request_id = text(n), "request_id"),
        (
            4096,
            |wire, n| wire.proxy_owned_session_id = text(n),
            "proxy_owned_session_id",
        ),
        (
            4096,
            |wire, n| wire.messages = vec![wire.messages[0].clone(); n],
            "messages",
        ),
        (
            1024,
            |wire, n| wire.instructions = vec![wire.messages[0].clone(); n],
            "instructions",
        ),
        (
            2048,
            |wire, n| wire.messages[0].parts = vec![part(wire).clone(); n],
            "messages[0].parts",
        ),
        (4096, references, "items"),
        (2048, |wire, n| wire.tools = vec![tool("a"); n], "tools"),
        (
            256,
            |wire, n| wire.tools = vec![tool(&text(n))],
            "tools[0].name",
        ),
        (
            32768,
            |wire, n| {
                wire.tools = vec![proto::ToolDef {
                    description: text(n),
                    ..tool("a")
                }]
            },
            "tools[0].description",
        ),
        (
            2000,
            |wire, n| options(wire).temperature_millis = Some(n as i32),
            "options.temperature",
        ),
        (
            i32::MAX as usize,
            |wire, n| options(wire).max_output_tokens = Some(n as u32),
            "options.max_output_tokens",
        ),
        (
            262_144,
            |wire, n| schema(wire, format!("\"{}\"", text(n - 2))),
            "options.response_schema",
        ),
        (
            64,
            |wire, n| {
                schema(
                    wire,
                    format!(r#"{}"\"[é\\"{}"#, "[".repeat(n), "]".repeat(n)),
                )
            },
            "options.response_schema",
        ),
        (
            64,
            |wire, n| wire.semantic_extensions = (1..=n).map(|n| semantic(&text(n), "1")).collect(),
            "semantic_extensions",
        ),
        (
            256,
            |wire, n| wire.safe_metadata = (0..n).map(|n| (format!("ext.{n}"), text(1))).collect(),
            "safe_metadata.ext",
        ),
    ];
    for (limit, resize, field) in cases {
        let [at, over] = [limit, limit + 1].map(|size| {
            let mut wire = prompt();
            resize(&mut wire, size);
            call_of(wire).map(drop)
        });
        assert_eq!(at, Ok(()), "{field}");
        assert!(
            over.as_ref()
                .is_err_and(|refusal| refusal.starts_with(&format!("{field} "))),
            "{field}: {over:?}"
        );
    }
}
