//! The vendors' rules: each is broken by one request, and kept by one that is nearly the same.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rehearsal_fakemodel::{Api, FakeModel, Reply, internal};
use rehearsal_wire::apis::rules::ALL;
use serde_json::{Value, json};

use crate::client::Post;
use crate::{APIS, assert_has, panic_text};

const WINDOW: usize = 20_000;

/// A rule's id, words of the vendor's refusal, a request that keeps the rule and one that breaks it.
type Case = (&'static str, &'static str, [Post; 2]);

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn plain() -> Value {
    object(json!({}))
}

fn with(mut value: Value, key: &str, member: Value) -> Value {
    value[key] = member;
    value
}

fn one(schema: Value) -> Value {
    object(json!({"a": schema}))
}

fn tool(api: Api, name: &str, schema: Value, is_strict: bool) -> Value {
    let function = json!({"name": name, "parameters": schema, "strict": is_strict});
    match api {
        Api::Anthropic => json!({"name": name, "input_schema": schema, "strict": is_strict}),
        Api::Chat => json!({"type": "function", "function": function}),
        Api::Responses => with(function, "type", "function".into()),
        _ => json!({"functionDeclarations": [{"name": name, "parameters": schema}]}),
    }
}

fn offering(api: Api, tools: impl IntoIterator<Item = Value>) -> Post {
    Post::new(api, false, "Hi").with("tools", Value::from_iter(tools))
}

fn names(api: Api, names: [&str; 2]) -> [Post; 2] {
    names.map(|name| offering(api, [tool(api, name, plain(), false)]))
}

fn long_names(api: Api, longest: usize) -> [Post; 2] {
    names(api, [&"a".repeat(longest), &"a".repeat(longest + 1)])
}

fn schemas(api: Api, schemas: [Value; 2]) -> [Post; 2] {
    schemas.map(|schema| offering(api, [tool(api, "t", schema, false)]))
}

/// The same schema, first without `strict`.
fn strict(api: Api, schema: Value) -> [Post; 2] {
    [false, true].map(|it| offering(api, [tool(api, "t", schema.clone(), it)]))
}

fn counts(api: Api, most: usize, is_strict: bool) -> [Post; 2] {
    let numbered = |n| tool(api, &format!("t{n}"), plain(), is_strict);
    [most, most + 1].map(|count| offering(api, (0..count).map(numbered)))
}

fn combined(api: Api) -> [Post; 2] {
    let choice = with(plain(), "oneOf", json!([plain()]));
    schemas(api, [one(choice.clone()), choice])
}

fn arrays(api: Api) -> [Post; 2] {
    let array = json!({"type": "array"});
    schemas(
        api,
        [one(with(array.clone(), "items", plain())), one(array)],
    )
}

fn windows(api: Api) -> [Post; 2] {
    [WINDOW * 4 - 200, WINDOW * 4].map(|bytes| Post::new(api, false, &"a".repeat(bytes)))
}

fn messages(api: Api, messages: Value) -> Post {
    let key = match api {
        Api::Responses => "input",
        Api::Gemini => "contents",
        _ => "messages",
    };
    Post::new(api, false, "").with(key, messages)
}

fn said(blocks: Value) -> Post {
    messages(Api::Anthropic, json!([{"role": "user", "content": blocks}]))
}

fn image(kind: &str, bytes: &[u8]) -> Value {
    let source =
        json!({"type": "base64", "media_type": kind, "data": BASE64_STANDARD.encode(bytes)});
    json!({"type": "image", "source": source})
}

/// The start of one, padded to `len`.
fn png(width: u32, len: usize) -> Value {
    let start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    let mut bytes = [&start[..], &width.to_be_bytes(), &1u32.to_be_bytes()].concat();
    bytes.resize(len, 0);
    image("image/png", &bytes)
}

#[rustfmt::skip]
fn anthropic() -> Vec<Case> {
    const API: Api = Api::Anthropic;
    let text = |text: &str| json!({"type": "text", "text": text});
    let result = |content| json!({"type": "tool_result", "tool_use_id": "c", "content": content});
    let after_call = |blocks| {
        let call = json!({"type": "tool_use", "id": "c", "name": "t", "input": {}});
        messages(API, json!([{"role": "assistant", "content": [call]}, {"role": "user", "content": blocks}]))
    };
    let reference = |len| json!({"type": "tool_reference", "tool_name": "a".repeat(len)});
    let marked = with(text("a"), "cache_control", json!({"type": "ephemeral"}));
    let tuple = json!({"type": "array", "items": [{"type": "number"}]});
    let draft_7 = json!("http://json-schema.org/draft-07/schema#");
    let many = |count, schema: Value| object(Value::from_iter((0..count).map(|n| (format!("p{n}"), schema.clone()))));
    let strict_many = |most: usize, schema: Value| {
        [most, most + 1].map(|count| offering(API, [tool(API, "t", many(count, schema.clone()), true)]))
    };
    let prefilled = |model: &str| messages(API, json!([{"role": "assistant", "content": "A"}])).with("model", model.into());
    let unknown = Post::new(API, false, "Hi").with("surprise", 1.into());
    vec![
        ("anthropic.tool_name", "tools.0.custom.name: String should match", names(API, ["a-b_9", "a.b"])),
        ("anthropic.tool_name", "{1,128}", long_names(API, 128)),
        ("anthropic.tool_reference", "", [64, 65].map(|len| after_call(json!([result(json!([reference(len)]))])))),
        ("anthropic.unique_names", "", ["b", "a"].map(|it| offering(API, ["a", it].map(|it| tool(API, it, plain(), false))))),
        ("anthropic.schema_type", "'object'", schemas(API, [plain(), json!({"properties": {}})])),
        ("anthropic.schema_root", "oneOf, allOf, or anyOf at the top level", combined(API)),
        ("anthropic.property_names", "Property keys", schemas(API, [one(object(json!({"a[b]": {}}))), object(json!({"a[b]": {}}))])),
        ("anthropic.valid_schema", "draft 2020-12", schemas(API, [one(json!({"default": tuple})), with(one(tuple), "$schema", draft_7)])),
        ("anthropic.valid_schema", "draft 2020-12", schemas(API, [json!(0), json!(true)].map(|it| one(json!({"exclusiveMinimum": it}))))),
        ("anthropic.strict", "strict tools (21)", counts(API, 20, true)),
        ("anthropic.strict", "optional parameters", strict_many(24, json!({}))),
        ("anthropic.strict", "union parameters", strict_many(16, json!({"type": ["string", "null"]}))),
        ("anthropic.strict", "Look-around", strict(API, one(json!({"pattern": "^(?!a)"})))),
        ("anthropic.tool_results", "immediately after: c", [json!([result("r".into()), text("a")]), json!([text("a"), result("r".into())])].map(after_call)),
        ("anthropic.empty_text", "", [after_call(json!([result(json!([text("")]))])), said(json!([text("")]))]),
        ("anthropic.unknown_member", "", [unknown.clone().header("anthropic-beta", "b"), unknown]),
        ("anthropic.cache_marks", "Found 5.", [4, 5].map(|count| said(vec![marked.clone(); count].into()))),
        ("anthropic.image_type", "media_type", [png(1, 40), image("image/svg+xml", b"<svg/>")].map(|it| said(json!([it])))),
        ("anthropic.image_type", "Could not process image", [png(1, 40), image("image/png", &[7; 40])].map(|it| after_call(json!([result(json!([it]))])))),
        ("anthropic.image_size", "8000 pixels", [8000, 8001].map(|width| said(json!([png(width, 40)])))),
        ("anthropic.image_size", "2000 pixels", [20, 21].map(|count| said(vec![png(2001, 40); count].into()))),
        ("anthropic.prefill", "prefill", ["claude-sonnet-4-5-20250929", "claude-opus-4-6"].map(prefilled)),
        ("anthropic.prefill", "prefill", ["claude-opus-4-20250514", "claude-opus-5"].map(prefilled)),
        ("anthropic.window", "prompt is too long", windows(API)),
    ]
}

#[rustfmt::skip]
fn openai() -> Vec<Case> {
    use Api::{Chat, Responses};
    let call = json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "t", "arguments": "{}"}}]});
    let (result, user) = (json!({"role": "tool", "tool_call_id": "c", "content": "r"}), json!({"role": "user", "content": "a"}));
    let item = json!({"type": "function_call", "call_id": "c", "name": "t", "arguments": "{}"});
    let output = json!({"type": "function_call_output", "call_id": "c", "output": "r"});
    let [_, long] = long_names(Chat, 64);
    let [_, long_in_responses] = long_names(Responses, 64);
    let in_namespace = |post: Post| offering(Responses, [json!({"type": "namespace", "name": "n", "tools": post.body["tools"]})]);
    let all_required = with(one(json!({"allOf": [{}]})), "required", json!(["a"]));
    vec![
        ("openai.tool_name", "tools[0].function.name", names(Chat, ["a-b", "a.b"])),
        ("openai.tool_name", "tools[0].name", names(Responses, ["a-b", "a b"])),
        ("openai.name_length", "string_above_max_length", long_names(Chat, 64)),
        ("openai.name_length", "string_above_max_length", [long_in_responses, long]),
        ("openai.tool_count", "", counts(Chat, 128, false)),
        ("openai.schema_root", "Invalid schema for function 't': schema must have type 'object'", combined(Chat)),
        ("openai.schema_root", "invalid_function_parameters", schemas(Chat, [json!({}), json!({"type": "string"})])),
        ("openai.responses_root", "", combined(Responses)),
        ("openai.array_items", "In context=('properties', 'a'), array schema missing items", arrays(Chat)),
        ("openai.array_items", "tools[0].tools[0].parameters", arrays(Responses).map(in_namespace)),
        ("openai.root_properties", "", schemas(Chat, [plain(), json!({"type": "object"})])),
        ("openai.valid_schema", "", schemas(Chat, ["null", "any"].map(|it| one(json!({"type": it}))))),
        ("openai.strict_required", "including every key in properties", strict(Responses, one(json!({})))),
        ("openai.strict_keywords", "", strict(Chat, all_required)),
        ("openai.tool_results", "must be followed by tool messages", [json!([call, result, user]), json!([call, user, result])].map(|it| messages(Chat, it))),
        ("openai.tool_results", "No tool output found for function call c", [json!([item, user, output]), json!([item, user])].map(|it| messages(Responses, it))),
        ("openai.window", r#""param":"messages""#, windows(Chat)),
        ("openai.window", "context_length_exceeded", windows(Responses)),
    ]
}

#[rustfmt::skip]
fn gemini() -> Vec<Case> {
    const API: Api = Api::Gemini;
    let parts = |parts| messages(API, json!([{"role": "user", "parts": parts}]));
    let (call, result) = (json!({"functionCall": {"name": "t"}}), json!({"functionResponse": {"name": "t", "response": {}}}));
    let turn = |calls, results| messages(API, json!([{"role": "model", "parts": calls}, {"role": "user", "parts": results}]));
    let dialect = with(plain(), "$schema", "x".into());
    let whole_schema = offering(API, [json!({"functionDeclarations": [{"name": "t", "parametersJsonSchema": dialect}]})]);
    let to = |model: &str| Post { path: format!("/v1beta/models/{model}:generateContent"), ..turn(json!([call]), json!([result])) };
    vec![
        ("gemini.tool_name", "Invalid function name", names(API, ["_a.b:c-9", "9a"])),
        ("gemini.tool_name", "Invalid function name", long_names(API, 128)),
        ("gemini.tool_count", "At most 512", counts(API, 512, false)),
        ("gemini.schema_members", r#"Unknown name \"$schema\""#, [whole_schema, offering(API, [tool(API, "t", dialect, false)])]),
        ("gemini.schema_members", "Cannot find field", schemas(API, ["min_length", "const"].map(|it| one(json!({it: 1}))))),
        ("gemini.one_type", "Proto field is not repeating", schemas(API, [json!("STRING"), json!(["string"])].map(|it| one(json!({"type": it}))))),
        ("gemini.array_items", "", arrays(API)),
        ("gemini.required", "", schemas(API, ["a", "b"].map(|it| with(one(json!({})), "required", json!([it]))))),
        ("gemini.tool_results", "number of function response parts", [json!([result, result]), json!([result])].map(|it| turn(json!([call, call]), it))),
        ("gemini.thought_signature", "missing a thought_signature", ["gemini-2.5-pro", "gemini-3-pro"].map(to)),
        ("gemini.empty_part", "", [json!([{"text": "a"}]), json!([{}])].map(parts)),
        ("gemini.media_type", "Unsupported MIME type: image/svg+xml", ["image/png", "image/svg+xml"].map(|it| parts(json!([{"inline_data": {"mime_type": it, "data": ""}}])))),
    ]
}

fn model() -> FakeModel {
    let builder = FakeModel::builder().replies([Reply::text("ok").always()]);
    builder.context_window(WINDOW).allow_unreached().start()
}

#[test]
fn a_certain_rule_refuses_and_another_warns() {
    // These have tests of their own below.
    let mut tried = BTreeSet::from(["anthropic.thinking", "anthropic.body_size"]);
    for (id, words, [kept, broken]) in [anthropic(), openai(), gemini()].concat() {
        let (model, rule) = (model(), ALL.iter().find(|it| it.id == id).unwrap());
        assert_eq!(kept.send(&model).status, 200, "{id}");
        let found = || [model.violations(), model.warnings()];
        assert_eq!(found(), [[""; 0]; 2], "{id}");

        let (response, [violations, warnings]) = (broken.send(&model), found());
        let (status, told, other) = if rule.is_certain {
            assert_has(&response.pieces[0], &[words]);
            (400, violations, warnings)
        } else {
            (200, warnings, violations)
        };
        assert_eq!(
            (response.status, told.len(), other.len()),
            (status, 1, 0),
            "{id}: {told:?}"
        );
        assert!(told[0].ends_with(&format!("({id})")), "{told:?}");
        tried.insert(id);
    }
    assert_eq!(tried, ALL.iter().map(|it| it.id).collect());
}

#[test]
fn a_refusal_fails_the_test_although_the_caller_recovers_and_names_the_plugin() {
    let model = FakeModel::start([Reply::text("ok")]);
    for (plugin, server) in [("other", "notes-2"), ("kit", "notes")] {
        internal::name_plugin_server(&model, plugin, server);
    }
    let statuses = [one(json!({"items": []})), plain()].map(|schema| {
        let tool = tool(Api::Anthropic, "mcp__plugin_kit_notes__find", schema, false);
        let post = offering(Api::Anthropic, [tool]).header("user-agent", "claude-cli/2");
        post.send(&model).status
    });
    assert_eq!((statuses, model.remaining()), ([400, 200], 0));
    assert_has(
        &panic_text(|| drop(model)),
        &[
            "request 1: the tool \"mcp__plugin_kit_notes__find\", from the server \"notes\" of the \
            plugin kit, has `items: []` at `properties/a`, where JSON Schema 2020-12 wants one \
            schema, so Anthropic refuses the request (anthropic.valid_schema)",
        ],
    );
}

#[test]
fn thinking_comes_back_unchanged_even_to_another_model() {
    let first = FakeModel::start([Reply::thinking("Hm.").and(Reply::text("Yes."))]);
    let block = Post::new(Api::Anthropic, false, "Well?")
        .send(&first)
        .json()["content"][0]
        .take();
    let model = model();
    for (block, status) in [
        (block.clone(), 200),
        (with(block.clone(), "signature", "theirs".into()), 200),
        (with(block.clone(), "thinking", "Hm!".into()), 400),
        (with(block, "signature", Value::Null), 400),
    ] {
        let history =
            json!([{"role": "assistant", "content": [block]}, {"role": "user", "content": "So?"}]);
        assert_eq!(
            messages(Api::Anthropic, history).send(&model).status,
            status,
            "{block}"
        );
    }
    assert_has(&model.violations()[0], &["(anthropic.thinking)"]);
}

#[test]
fn a_call_as_gemini_3_gives_it_may_come_back() {
    let model = FakeModel::start([Reply::tool("t", json!({})), Reply::text("ok")]);
    let ask = |contents| {
        Post::to(
            "/v1beta/models/gemini-3.1-pro:generateContent",
            json!({"contents": contents}),
        )
        .send(&model)
    };
    let reply = ask(json!([])).json()["candidates"][0]["content"].take();
    let result =
        json!({"role": "user", "parts": [{"functionResponse": {"name": "t", "response": {}}}]});
    assert_eq!(ask(json!([reply, result])).status, 200);
}

#[test]
fn images_have_limits_in_bytes_and_are_not_counted_as_text() {
    let (model, mut large) = (model(), png(1, 300 << 10));
    let mut padded = |len: usize| {
        let start = &large["source"]["data"].as_str().unwrap()[..400 << 10];
        large["source"]["data"] = (start.to_owned() + &"A".repeat(len - start.len())).into();
        large.clone()
    };
    let (fits, over) = (padded(10 << 20), padded((10 << 20) + 4));
    let statuses = [vec![fits.clone()], vec![over], vec![fits; 4]]
        .map(|it| said(it.into()).send(&model).status);
    assert_eq!(statuses, [200, 400, 413]);
    assert_has(
        &model.violations().join("\n"),
        &["(anthropic.image_size)", "(anthropic.body_size)"],
    );
}

#[test]
fn token_counts_follow_the_sizes() {
    let model = FakeModel::start([Reply::text("a".repeat(41)).always()]);
    for api in APIS {
        let post = Post::new(api, false, &"word ".repeat(400));
        let (body, bytes) = (post.send(&model).json(), post.body.to_string().len());
        let usage = body.get("usage").unwrap_or(&body["usageMetadata"]);
        let counts = Vec::from_iter(
            usage
                .as_object()
                .unwrap()
                .values()
                .filter_map(Value::as_u64),
        );
        assert!(
            counts.contains(&11) && counts.contains(&(bytes.div_ceil(4) as u64)),
            "{usage}"
        );
    }
}

#[test]
fn anthropic_names_each_request_and_a_conflict() {
    let model = FakeModel::start([Reply::text("ok"), Reply::status(409)]);
    let [first, second] = [true, false].map(|it| Post::new(Api::Anthropic, it, "Hi").send(&model));
    assert_eq!(
        [&first.headers["request-id"], &second.headers["request-id"]],
        ["req_1", "req_2"]
    );
    let body = second.json();
    assert_eq!(
        [&body["request_id"], &body["error"]["type"]],
        ["req_2", "conflict_error"]
    );
}

#[test]
fn the_manual_has_each_rule_with_its_effect() {
    let rows = include_str!("../../../docs/model-rules.md")
        .lines()
        .filter_map(|line| {
            let mut cells = line.strip_prefix("| `")?.split(" | ");
            let (id, effect) = (cells.next()?.strip_suffix('`')?, cells.next()?);
            Some((id, effect))
        });
    let effect = |is_certain| if is_certain { "refuses" } else { "warns" };
    let rules = ALL.iter().map(|it| (it.id, effect(it.is_certain)));
    assert_eq!(Vec::from_iter(rows), Vec::from_iter(rules));
}
