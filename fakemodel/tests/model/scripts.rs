//! Which request gets which reply.

use std::collections::BTreeSet;
use std::sync::{Mutex, mpsc};

use rehearsal_fakemodel::{Api, FakeModel, Reply, Side, When};
use serde_json::{Value, json};

use crate::client::{Post, ask};
use crate::{APIS, assert_has};

fn texts<const N: usize>(texts: [&str; N]) -> [Reply; N] {
    texts.map(Reply::text)
}

/// Sends a Chat Completions conversation, and adds the reply and its tools' results to it.
fn go_on(model: &FakeModel, history: &mut Vec<Value>, prompt: Option<&str>) -> Value {
    history.extend(prompt.map(|text| json!({"role": "user", "content": text})));
    let response = Post::say("")
        .with("messages", json!(history))
        .send(model)
        .json();
    let message = &response["choices"][0]["message"];
    history.push(message.clone());
    let calls = message["tool_calls"].as_array().into_iter().flatten();
    history.extend(
        calls.map(|call| json!({"role": "tool", "tool_call_id": call["id"], "content": "ok"})),
    );
    response
}

#[test]
fn one_script_serves_every_format_in_order() {
    let model = FakeModel::start((0..8).map(|n| Reply::text(format!("reply {n}"))));
    let asked = APIS.into_iter().flat_map(|api| [(api, false), (api, true)]);
    for (n, (api, is_streamed)) in asked.enumerate() {
        let response = Post::new(api, is_streamed, "hi").send(&model);
        let kind = if is_streamed {
            "text/event-stream"
        } else {
            "application/json"
        };
        assert_eq!(response.headers["content-type"], kind);
        assert_has(&response.pieces.concat(), &[&format!("\"reply {n}\"")]);
        let request = model.requests().pop().unwrap();
        assert_eq!((request.api, request.stream), (Some(api), is_streamed));
    }
}

#[test]
fn two_prompts_with_a_tool_call_each_keep_their_own_replies() {
    let turn = |name, text| [Reply::tool(name, json!({})), Reply::text(text)];
    let model = FakeModel::start([turn("first", "one"), turn("second", "two")].concat());
    let mut history = Vec::new();
    for prompt in [Some("a"), None, Some("b"), None] {
        go_on(&model, &mut history, prompt);
    }
    assert_eq!(model.wait_turns(2).block(), ["one", "two"]);
    let uses = model.tool_uses().into_iter();
    let uses = Vec::from_iter(uses.map(|used| [used.call.name, used.result.unwrap().text]));
    assert_eq!(uses, [["first", "ok"], ["second", "ok"]]);
    assert_eq!(model.violations(), [""; 0]);
}

#[test]
fn a_matched_reply_goes_first_and_only_to_its_request() {
    let model = FakeModel::start([
        Reply::text("in order"),
        Reply::text("rain").when(When::says("weather")),
        Reply::text("small")
            .when(When::model("m"))
            .when(When::api(Api::Chat).and(When::saw("size"))),
        Reply::text("long").when(When::from_fn(|asked| asked.new_text().len() > 20)),
    ]);
    let prompts = [
        "what size?",
        "a rather long thing to say",
        "the weather?",
        "the weather?",
    ];
    let replies = prompts.map(|prompt| ask(&model, prompt));
    assert_eq!(replies, ["small", "long", "rain", "in order"]);
}

#[test]
fn says_looks_only_at_what_is_new() {
    let model = FakeModel::start([
        Reply::tool("t", json!({})).when(When::says("go")).always(),
        Reply::text("done").when(When::tool_result()),
    ]);
    let mut history = Vec::new();
    go_on(&model, &mut history, Some("go"));
    go_on(&model, &mut history, None);
    assert_eq!(model.wait_turns(1).block(), ["done"]);
}

#[test]
fn replies_can_be_added_while_it_runs_and_repeated() {
    let model = FakeModel::start([]);
    model.add([Reply::text("a").times(2), Reply::text("b").always()]);
    assert_eq!(model.remaining(), 3);
    assert_eq!(
        [(); 5].map(|()| ask(&model, "hi")),
        ["a", "a", "b", "b", "b"]
    );
    assert_eq!(model.remaining(), 0);
}

#[test]
fn a_closure_that_blocks_delays_no_other_request() {
    let (release, released) = mpsc::channel();
    let (enter, entered) = mpsc::channel();
    let released = Mutex::new(released);
    let slow = Reply::from_fn(move |request| {
        enter.send(()).unwrap();
        released.lock().unwrap().recv().unwrap();
        Reply::text(request.prompt().unwrap().to_uppercase())
    });
    let model = FakeModel::start([slow.usage(7, 8), Reply::text("quick")]);
    let mut first = Post::say("shout").begin(&model);
    entered.recv().unwrap();
    assert_eq!(ask(&model, "next"), "quick");
    release.send(()).unwrap();
    let response = first.response();
    assert_eq!(response.text(), "SHOUT");
    assert_eq!(response.json()["usage"]["total_tokens"], 15);
}

#[test]
fn parallel_conversations_keep_to_their_own_scripts() {
    let model = FakeModel::start(texts(["common"]));
    let script = |name: usize| (0..10).map(move |n| format!("{name}: {n}"));
    std::thread::scope(|scope| {
        for name in 0..8 {
            let (model, topic) = (&model, format!("topic {name}"));
            model.script(When::conversation(&topic), script(name).map(Reply::text));
            scope.spawn(move || {
                let mut history = vec![json!({"role": "user", "content": topic})];
                for expected in script(name) {
                    let response = go_on(model, &mut history, Some("more"));
                    assert_eq!(response["choices"][0]["message"]["content"], expected);
                }
            });
        }
    });
    let used_up = Post::say("topic 3").send(&model).error();
    assert_has(&used_up, &["in the conversation \"topic 3\" has none left"]);
    assert_eq!(ask(&model, "other"), "common");
    assert_has(
        &model.try_verify().unwrap_err().to_string(),
        &["request 81 has no reply"],
    );
}

#[test]
fn a_session_can_have_a_script_that_is_added_to() {
    let model = FakeModel::builder()
        .script(When::session("b"), texts(["b1"]))
        .start();
    model.script(When::session("b"), texts(["b2"]));
    model.add(texts(["a1"]));
    let from = |id| {
        Post::say("hi")
            .header("X-Session-Id", id)
            .send(&model)
            .text()
    };
    assert_eq!(["b", "a", "b"].map(from), ["b1", "a1", "b2"]);
}

#[test]
fn a_side_request_can_be_scripted() {
    let model = FakeModel::start([Reply::text("My title").when(When::side(Side::Title))]);
    let title = Post::say("hi").header("user-agent", "opencode/1");
    assert_eq!(
        [(); 2].map(|()| title.send(&model).text()),
        ["My title", "Rehearsal"]
    );
}

#[test]
fn two_runs_give_the_same_bytes() {
    let run = || {
        let reply = Reply::thinking("hm")
            .and(Reply::text("so"))
            .and(Reply::tool("t", json!({"a": 1})));
        let model = FakeModel::start([reply.always()]);
        APIS.map(|api| [false, true].map(|stream| Post::new(api, stream, "hi").send(&model)))
    };
    assert_eq!(run(), run());
}

#[test]
fn no_id_repeats_in_a_conversation_that_is_resumed_with_a_new_model() {
    let (mut history, mut ids) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let two_calls = Reply::tool("a", json!({})).and(Reply::tool("b", json!({})));
        let model = FakeModel::start([two_calls.times(2), Reply::text("done")]);
        for prompt in [Some("go"), None, None] {
            ids.push(go_on(&model, &mut history, prompt)["id"].to_string());
        }
        ids.extend(model.tool_uses().into_iter().map(|used| used.call.id));
    }
    assert_eq!(BTreeSet::from_iter(&ids).len(), 21, "{ids:?}");
}

#[test]
fn no_id_repeats_after_the_history_was_shortened() {
    let call = Reply::tool("a", json!({}));
    let (first, second) = (
        FakeModel::start([call.clone().times(2)]),
        FakeModel::start([call.times(2)]),
    );
    let mut history = Vec::new();
    go_on(&first, &mut history, Some("go"));
    go_on(&first, &mut history, None);
    history.drain(1..3);
    go_on(&second, &mut Vec::new(), Some("elsewhere"));
    go_on(&second, &mut history, None);
    assert_ne!(
        history[1]["tool_calls"][0]["id"],
        history[3]["tool_calls"][0]["id"]
    );
}

#[test]
fn a_wait_finds_a_request_before_or_after_it_comes() {
    let model = FakeModel::start([Reply::text("ok").always()]);
    ask(&model, "early");
    let late = model.wait_request(When::says("late"));
    let both = model.wait_requests(3);
    ask(&model, "between");
    ask(&model, "late");
    assert_eq!(late.block().number, 3);
    assert_eq!(both.block().len(), 3);
    assert_eq!(model.wait_request(When::says("early")).block().number, 1);
}

#[test]
fn clones_share_one_server_that_ends_with_the_last() {
    fn is_shareable(_: &(impl Send + Sync)) {}
    let model = FakeModel::start(texts(["still here"]));
    let kept = model.clone();
    is_shareable(&kept);
    drop(model);
    assert_eq!(ask(&kept, "hi"), "still here");
    let mut idle = Post::to("/v1/messages/count_tokens", json!({"messages": []})).begin(&kept);
    assert_eq!(idle.response().status, 200);
    drop(kept);
    assert_eq!(idle.take(1), "");
}
