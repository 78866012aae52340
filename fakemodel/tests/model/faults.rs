//! What each fault puts on the wire.

use std::time::{Duration, Instant};

use rehearsal_fakemodel::{Api, FakeModel, Fault, Reply, When};
use serde_json::json;

use crate::client::{Post, Response, ask};
use crate::{APIS, assert_has};

fn reply() -> Reply {
    Reply::text("abc").chunk(1).and(Reply::tool("t", json!({})))
}

/// What comes from a new model, so that the ids are always the same.
fn spoiled(api: Api, is_streamed: bool, fault: Option<Fault>) -> Response {
    let model = FakeModel::start([fault.into_iter().fold(reply(), Reply::fault)]);
    let response = Post::new(api, is_streamed, "hi").send(&model);
    let answer = model.requests().remove(0).answer.unwrap();
    let is_whole = fault.is_none() || answer.error.is_some();
    assert_eq!((answer.fault, answer.is_sent), (fault, is_whole));
    assert_eq!(answer.status, response.status);
    response
}

/// How many events come before the one that ends the reply. Chat Completions has `[DONE]` after it.
fn before_end(api: Api, events: &[String]) -> usize {
    events.len() - 1 - usize::from(api == Api::Chat)
}

#[test]
fn a_status_has_its_vendors_body_and_retry_after() {
    let limited = Reply::error(429, "Slow down.").retry_after(Duration::from_millis(1500));
    let model = FakeModel::start([limited.times(4)]);
    let kinds = [
        "rate_limit_error",
        "rate_limit_exceeded",
        "rate_limit_exceeded",
        "RESOURCE_EXHAUSTED",
    ];
    for (api, kind) in APIS.into_iter().zip(kinds) {
        let response = Post::new(api, true, "hi").send(&model);
        assert_eq!((response.status, &*response.error()), (429, "Slow down."));
        let headers = ["retry-after", "retry-after-ms"].map(|it| response.headers.get(it));
        let details = &response.json()["error"]["details"][0];
        if api == Api::Gemini {
            assert_eq!(headers, [None; 2]);
            assert_eq!(details["@type"], "type.googleapis.com/google.rpc.RetryInfo");
            assert_eq!(details["retryDelay"], "1.5s");
        } else {
            assert_eq!(headers.map(Option::unwrap), ["2", "1500"]);
        }
        assert_has(&response.pieces[0], &[kind]);
    }
}

#[test]
fn a_stream_is_cut_ended_or_failed_at_any_event() {
    for api in APIS {
        let whole = spoiled(api, true, None).pieces;
        for events in 0..whole.len() + 2 {
            let expected = &whole[..events.min(before_end(api, &whole))];
            let cut = spoiled(api, true, Some(Fault::CutAfter(events)));
            assert_eq!(
                (cut.status, &cut.pieces[..], cut.is_whole),
                (200, expected, false)
            );
            let ended = spoiled(api, true, Some(Fault::EndAfter(events)));
            assert_eq!((&ended.pieces[..], ended.is_whole), (expected, true));
            let mut failed = spoiled(api, true, Some(Fault::ErrorAfter(events)));
            assert_has(&failed.pieces.pop().unwrap(), &["\"error\"", "Overloaded"]);
            assert_eq!((&failed.pieces[..], failed.is_whole), (expected, true));
        }
    }
}

#[test]
fn without_a_stream_the_same_faults_spoil_the_body() {
    for api in APIS {
        let whole = spoiled(api, false, None).pieces.remove(0);
        let half = &whole[..whole.len() / 2];
        for (fault, body, is_whole) in [
            (Fault::CutAfter(1), half, false),
            (Fault::EndAfter(1), half, true),
            (Fault::Malformed, half, true),
            (Fault::Empty, "", true),
        ] {
            let response = spoiled(api, false, Some(fault));
            assert_eq!(
                (response.status, &*response.pieces[0], response.is_whole),
                (200, body, is_whole)
            );
        }
        let overloaded = if api == Api::Anthropic { 529 } else { 503 };
        assert_eq!(
            spoiled(api, false, Some(Fault::ErrorAfter(1))).status,
            overloaded
        );
    }
}

#[test]
fn a_stream_can_be_malformed_empty_or_missing() {
    for api in APIS {
        let malformed = spoiled(api, true, Some(Fault::Malformed)).pieces.concat();
        let data = malformed.split_once("data: {").unwrap().1;
        assert!(serde_json::from_str::<serde_json::Value>(&format!("{{{data}")).is_err());
        assert!(data.ends_with("\n\n"));
        let empty = spoiled(api, true, Some(Fault::Empty));
        assert_eq!(
            (empty.status, empty.pieces.len(), empty.is_whole),
            (200, 0, true)
        );
        assert_eq!(
            spoiled(api, true, Some(Fault::Disconnect)),
            Response::default()
        );
    }
}

#[test]
fn a_raw_body_goes_out_as_it_is() {
    let page = Reply::raw(502, "<html>").header("Content-Type", "text/html");
    let response = Post::say("hi").send(&FakeModel::start([page]));
    assert_eq!((response.status, &*response.pieces[0]), (502, "<html>"));
    assert_eq!(response.headers["content-type"], "text/html");
}

#[test]
fn a_stall_lasts_until_the_caller_leaves_or_the_model_closes() {
    let model = FakeModel::start([
        reply().fault(Fault::StallAfter(2)),
        Fault::Stall.into(),
        Reply::text("alive"),
    ]);
    let mut partway = Post::new(Api::Anthropic, true, "hi").begin(&model);
    assert_eq!(partway.head().status, 200);
    assert_has(
        &[(); 2].map(|()| partway.chunk().unwrap()).concat(),
        &["content_block_start"],
    );
    let mut silent = Post::say("hi").begin(&model);
    model.wait_requests(2).block();
    assert_eq!(ask(&model, "and you?"), "alive");
    assert!(partway.is_drained() && silent.is_drained());
    let answers = model
        .requests()
        .into_iter()
        .map(|asked| asked.answer.unwrap().is_sent);
    assert_eq!(Vec::from_iter(answers), [false, false, true]);

    drop(partway);
    let lines = rehearsal_fakemodel::internal::lines(&model);
    rehearsal_support::eventually("a note", move || lines().contains("#1 was given up")).block();
    model.close();
    assert_eq!(silent.response().status, 0);
}

#[test]
fn pauses_come_before_the_status_and_between_events() {
    const PAUSE: Duration = Duration::from_millis(20);
    let model = FakeModel::start([Reply::text("abcd").chunk(1).delay(PAUSE).pace(PAUSE)]);
    let started = Instant::now();
    let mut client = Post::new(Api::Gemini, true, "hi").begin(&model);
    client.head();
    for sent in 1..=4 {
        assert_has(&client.chunk().unwrap(), &["\"text\""]);
        assert!(started.elapsed() >= PAUSE * sent);
    }
}

#[test]
fn a_held_reply_waits_for_the_test_and_holds_up_no_other() {
    let model = FakeModel::start(["first", "second", "third"].map(Reply::text));
    let hold = model.hold(When::says("slow"));
    let mut held = Post::say("slow").begin(&model);
    assert_eq!(hold.wait_held(1).block()[0].prompt(), Some("slow"));
    assert_eq!(ask(&model, "quick"), "second");
    assert!(held.is_drained());
    hold.release();
    assert_eq!(held.response().text(), "first");
    assert_eq!(ask(&model, "slow"), "third");
}

#[test]
fn a_stream_can_be_held_at_any_event_and_what_came_before_has_left() {
    for api in APIS {
        let whole = spoiled(api, true, None).pieces;
        for events in 0..=whole.len() {
            let model = FakeModel::start([reply()]);
            let hold = model.hold_after(When::any(), events);
            let mut client = Post::new(api, true, "hi").begin(&model);
            let mut response = client.head();
            let passed = 0..events.min(before_end(api, &whole));
            response
                .pieces
                .extend(passed.map(|_| client.chunk().unwrap()));
            hold.wait_held(1).block();
            assert!(client.is_drained());
            drop(hold);
            assert_eq!(client.rest(response).pieces, whole);
        }
    }
}

#[test]
fn a_fault_for_a_turn_meets_every_retry_and_no_later_prompt() {
    let model = FakeModel::start([Reply::status(400).for_turn(), Reply::text("better")]);
    let said = |texts: &[&str]| {
        let messages = texts
            .iter()
            .map(|text| json!({"role": "user", "content": text}));
        Post::say("").with("messages", messages.collect())
    };
    // As Claude Code retries: with another model, without a stream, and with added context.
    for retry in [
        said(&["go"]).with("stream", true.into()),
        said(&["go"]).with("model", "older".into()),
        said(&["<system-reminder>Go on.</system-reminder>", "go"]),
    ] {
        assert_eq!(retry.send(&model).status, 400);
    }
    assert_eq!(said(&["go", "go"]).send(&model).text(), "better");
}

#[test]
fn a_turn_that_is_repeated_word_for_word_needs_end_turn() {
    let model = FakeModel::start([
        Reply::from(Fault::Disconnect).for_turn(),
        Reply::text("better"),
    ]);
    assert_eq!(
        [(); 2].map(|()| Post::say("go").send(&model).status),
        [0, 0]
    );
    model.end_turn();
    assert_eq!(ask(&model, "go"), "better");
}

#[test]
fn a_call_that_never_arrived_is_no_tool_use() {
    let model = FakeModel::start([reply().fault(Fault::CutAfter(1)), reply()]);
    for _ in 0..2 {
        Post::new(Api::Chat, true, "hi").send(&model);
    }
    assert_eq!(model.tool_uses().len(), 1);
}
