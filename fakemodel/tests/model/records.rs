//! One form for all four formats.

use rehearsal_fakemodel::{Api, FakeModel, Part, Reply, Request, Role, Side};
use serde_json::{Value, json};

use crate::client::{Post, exchange};
use crate::{APIS, assert_has};

/// The same conversation in each format: a prompt, a call, its result and more to say.
fn conversation(api: Api) -> Post {
    let schema = json!({"type": "object", "properties": {"zone": {"description": "IANA name"}}});
    let declared = json!({"name": "clock", "description": "Tells the time", "parameters": schema});
    let (input, result) = (json!({"zone": "UTC"}), r#"{"said": "noon\n\"sharp\""}"#);
    let user = |text| json!({"role": "user", "content": text});
    let post = Post::new(api, false, "");
    match api {
        Api::Anthropic => post
            .with("system", json!([{"type": "text", "text": "Be brief."}]))
            .with("tools", json!([{"name": "clock", "description": "Tells the time", "input_schema": schema}]))
            .with("messages", json!([
                user("Time?"),
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": "Look.", "signature": "c2lnbmVk"},
                    {"type": "tool_use", "id": "c1", "name": "clock", "input": input},
                ]},
                {"role": "user", "content": [
                    {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": result}]},
                ]},
                user("Thanks."),
                {"role": "system", "content": "A hook spoke."},
            ])),
        Api::Responses => post
            .with("instructions", json!("Be brief."))
            .with("tools", json!([declared]))
            .with("input", json!([
                user("Time?"),
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look."}]},
                {"type": "function_call", "call_id": "c1", "name": "clock", "arguments": input.to_string()},
                {"type": "function_call_output", "call_id": "c1", "output": result},
                {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Thanks."}]},
                {"role": "developer", "content": "A hook spoke."},
            ])),
        Api::Chat => post
            .with("tools", json!([{"type": "function", "function": declared}]))
            .with("messages", json!([
                {"role": "system", "content": "Be brief."},
                user("Time?"),
                {"role": "assistant", "content": null, "reasoning_content": "Look.", "tool_calls": [
                    {"id": "c1", "type": "function", "function": {"name": "clock", "arguments": input.to_string()}},
                ]},
                {"role": "tool", "tool_call_id": "c1", "content": result},
                user("Thanks."),
                {"role": "system", "content": "A hook spoke."},
            ])),
        _ => post
            .with("system_instruction", json!({"parts": [{"text": "Be brief."}]}))
            .with("tools", json!([{"functionDeclarations": [declared]}]))
            .with("contents", json!([
                {"role": "user", "parts": [{"text": "Time?"}]},
                {"role": "model", "parts": [
                    {"text": "Look.", "thought": true},
                    {"functionCall": {"id": "c1", "name": "clock", "args": input}},
                ]},
                {"role": "user", "parts": [{"functionResponse": {"name": "clock", "response": {"output": result}}}]},
                {"role": "user", "parts": [{"text": "Thanks."}]},
                {"role": "system", "parts": [{"text": "A hook spoke."}]},
            ])),
    }
}

fn recorded(post: &Post) -> (FakeModel, Request) {
    let model = FakeModel::start([Reply::text("ok")]);
    assert_eq!(post.send(&model).status, 200);
    let request = model.requests().remove(0);
    (model, request)
}

#[test]
fn every_format_gives_the_same_record() {
    let (_, first) = recorded(&conversation(Api::Anthropic));
    let roles = Vec::from_iter(first.messages.iter().map(|message| message.role));
    assert_eq!(
        roles,
        [
            Role::User,
            Role::Assistant,
            Role::User,
            Role::User,
            Role::System
        ]
    );
    assert_eq!(first.messages[1].parts[0], Part::Thinking("Look.".into()));
    assert_eq!(
        (first.prompt(), first.new_messages().len()),
        (Some("Thanks."), 3)
    );
    let result = first.tool_results()[0];
    assert_eq!([&result.id, &result.name], ["c1", "clock"]);
    assert_eq!(
        first.new_text(),
        format!("{}\nThanks.\nA hook spoke.", result.text)
    );

    for post in APIS.map(conversation) {
        let (_, request) = recorded(&post);
        assert_eq!([&request.model, &request.system], ["m", "Be brief."]);
        assert_eq!(request.messages, first.messages, "{}", post.path);
        assert_eq!(request.tools, first.tools, "{}", post.path);
        assert_eq!(
            (request.raw, request.body),
            (post.body.to_string(), post.body)
        );
        assert_eq!(request.violations, [""; 0]);
        assert_eq!(request.answer.unwrap().text, "ok");
    }
}

#[test]
fn saw_looks_everywhere_but_at_the_format_itself() {
    for api in APIS {
        let (model, _) = recorded(&conversation(api));
        let shown = [
            "Be brief",
            "Time?",
            "Look.",
            "UTC",
            "noon\n\"sharp\"",
            "A hook",
            "Tells the",
            "IANA",
        ];
        assert_eq!(shown.map(|text| model.saw(text)), [true; 8], "{api:?}");
        assert_eq!(
            ["role", "midnight"].map(|text| model.saw(text)),
            [false; 2],
            "{api:?}"
        );
    }
}

#[test]
fn a_call_without_its_result_is_a_violation_and_so_is_the_reverse() {
    for (api, key, call, result) in [
        (Api::Anthropic, "messages", 1, 2),
        (Api::Responses, "input", 2, 3),
        (Api::Chat, "messages", 2, 3),
        (Api::Gemini, "contents", 1, 2),
    ] {
        let without = |index| {
            let mut post = conversation(api);
            post.body[key].as_array_mut().unwrap().remove(index);
            let model = FakeModel::start([Reply::text("ok")]);
            model.allow_unreached();
            (post.send(&model).status, model.violations().join("\n"))
        };
        let [(refused, no_result), (served, no_call)] = [result, call].map(without);
        assert_eq!((refused, served), (400, 200));
        assert_has(
            &no_result,
            &["request 1: the call \"c1\" of clock has no result,"],
        );
        assert_has(&no_call, &["the tool result", "has no call"]);
    }
}

#[test]
fn a_request_that_names_the_last_response_owes_its_results() {
    let model = FakeModel::start([Reply::tool("clock", json!({})), Reply::text("ok")]);
    let post = Post::new(Api::Responses, false, "Time?");
    let first = post.send(&model).json();
    let next = post.with("previous_response_id", first["id"].clone());
    let result = json!({"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "noon"});
    next.clone().with("input", json!([result])).send(&model);
    assert_eq!(model.violations(), [""; 0]);
    assert_eq!(next.send(&model).status, 400);
    assert_has(
        &model.violations()[0],
        &["request 3", "of clock has no result"],
    );
}

#[test]
fn an_error_result_is_marked_where_the_format_can() {
    let mut anthropic = conversation(Api::Anthropic);
    anthropic.body["messages"][2]["content"][0]["is_error"] = true.into();
    let mut gemini = conversation(Api::Gemini);
    gemini.body["contents"][2]["parts"][0]["functionResponse"]["response"] = json!({"error": "no"});
    for (post, is_error) in [
        (anthropic, true),
        (gemini, true),
        (conversation(Api::Gemini), false),
    ] {
        assert_eq!(recorded(&post).1.tool_results()[0].is_error, is_error);
    }
}

#[test]
fn a_key_is_masked_in_the_record_but_can_be_asked_for() {
    const KEY: &str = "not-for-logs-123";
    let mut in_query = Post::new(Api::Gemini, false, "hi");
    in_query.path += &format!("?key={KEY}");
    for post in [
        Post::say("hi").header("Authorization", &format!("Bearer {KEY}")),
        Post::say("hi").header("X-Api-Key", KEY),
        Post::say("hi").header("x-goog-api-key", KEY),
        in_query,
    ] {
        let (_, request) = recorded(&post);
        assert_eq!(request.key(), Some(KEY));
        let shown = format!("{request:?} {}", json!(request));
        assert!(!shown.contains(KEY), "{shown}");
    }
}

#[test]
fn counts_lists_and_probes_are_marked_and_leave_the_script_alone() {
    let model = FakeModel::builder()
        .models(["a", "b"])
        .replies([Reply::text("kept")])
        .start();
    let get = |path: &str, header: &str| {
        exchange(&model, format!("GET {path} HTTP/1.1\r\n{header}\r\n")).json()
    };
    assert_eq!(get("/v1/models", "")["data"][1]["id"], "b");
    assert_eq!(
        get("/v1/models", "anthropic-version: 1\r\n")["last_id"],
        "b"
    );
    assert_eq!(get("/v1beta/models", "")["models"][0]["name"], "models/a");
    assert_eq!(get("/v1/models/c", "")["id"], "c");
    let count = Post::to(
        "/v1/messages/count_tokens?beta=true",
        json!({"messages": []}),
    );
    assert_eq!(count.send(&model).json(), json!({"input_tokens": 4}));
    let mut probe = crate::client::Client::dial(&model);
    probe.write("HEAD /api/hello HTTP/1.1\r\n\r\n".to_owned() + &Post::say("hi").bytes());
    assert_eq!(probe.head().status, 200);
    assert_eq!(probe.response().text(), "kept");

    let all = model.all_requests();
    let sides = Vec::from_iter(all.iter().map(|request| request.side));
    assert_eq!(sides[..4], [Some(Side::Models); 4]);
    assert_eq!(
        sides[4..],
        [Some(Side::TokenCount), Some(Side::Probe), None]
    );
    assert_eq!(model.requests(), all[6..]);
    let marks = |request: Value| json!([request["api"], request["side"], request["side_kind"]]);
    assert_eq!(
        marks(json!(all[4])),
        json!(["anthropic", true, "token_count"])
    );
    assert_eq!(marks(json!(all[6])), json!(["chat", false, null]));
}
