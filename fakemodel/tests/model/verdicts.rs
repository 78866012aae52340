//! What fails a test although every request had its reply, and what the record says was sent.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Mutex, mpsc};

use rehearsal_fakemodel::{Api, FakeModel, Fault, Reply, Stop, internal};
use rehearsal_support::eventually;
use serde_json::json;

use crate::client::{Post, exchange, post_bytes};
use crate::{assert_has, panic_text};

fn without_result(call_id: &str) -> Post {
    let call = json!({"type": "tool_use", "id": call_id, "name": "clock", "input": {}});
    let messages = json!([
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": "Well?"},
    ]);
    Post::new(Api::Anthropic, false, "").with("messages", messages)
}

fn send_bad_json(model: &FakeModel) {
    let response = exchange(model, post_bytes("/v1/messages", "", "{"));
    assert_eq!(response.status, 400);
}

fn wait_line(model: &FakeModel, text: &'static str) {
    let lines = internal::lines(model);
    eventually(text, move || lines().contains(text)).block();
}

#[test]
fn a_violation_fails_on_drop() {
    let model = FakeModel::start([]);
    assert_eq!(without_result("c1").send(&model).status, 400);
    send_bad_json(&model);
    assert_has(
        &panic_text(|| drop(model)),
        &[
            "2 violations, which `allow_violations`",
            "- request 1: the call \"c1\" of clock has no result",
            "- request 2: the body is not a JSON object",
        ],
    );
}

#[test]
fn a_test_may_waive_violations_or_read_those_so_far() {
    send_bad_json(&FakeModel::builder().allow_violations().start());

    let model = FakeModel::start([]);
    send_bad_json(&model);
    assert_eq!(model.violations().len(), 1);
    model.verify();
    send_bad_json(&model);
    let text = model.try_verify().unwrap_err().to_string();
    assert_has(&text, &["1 violation,", "- request 2: "]);
}

#[test]
fn a_call_that_the_script_broke_off_owes_no_result() {
    let call = || Reply::tool("clock", json!({}));
    for (reply, violations) in [
        (call(), 1),
        (call().fault(Fault::CutAfter(9)), 0),
        (call().stop(Stop::MaxTokens), 0),
    ] {
        let model = FakeModel::start([reply, Reply::text("ok").always()]);
        model.allow_unreached();
        Post::new(Api::Anthropic, true, "Time?").send(&model);
        let answer = model.requests().remove(0).answer.unwrap();
        without_result(&answer.tool_calls[0].id).send(&model);
        assert_eq!(model.violations().len(), violations);
    }
}

#[test]
fn a_caller_that_leaves_inside_its_request_breaks_no_rule() {
    let model = FakeModel::start([]);
    let bytes = Post::say("hi").bytes();
    let mut socket = TcpStream::connect(model.address()).unwrap();
    write!(socket, "{}", &bytes[..bytes.len() - 1]).unwrap();
    drop(socket);
    assert_eq!(model.wait_requests(1).block()[0].violations, [""; 0]);
}

#[test]
fn a_reply_that_is_too_long_for_a_caller_that_left_is_not_sent() {
    let model = FakeModel::start([Reply::raw(200, vec![b' '; 32 << 20])]);
    let mut client = Post::say("hi").begin(&model);
    assert_eq!(client.head().status, 200);
    drop(client);
    wait_line(&model, "#1 was given up by the caller");
    assert!(!model.requests()[0].answer.as_ref().unwrap().is_sent);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "elsewhere a reset comes late")]
fn a_late_reply_is_sent_to_a_caller_that_closed_its_side_and_not_to_one_that_left() {
    for has_left in [false, true] {
        let (go, gone) = mpsc::channel();
        let gone = Mutex::new(gone);
        let model = FakeModel::start([Reply::from_fn(move |_| {
            gone.lock().unwrap().recv().unwrap();
            Reply::text("late")
        })]);
        let mut socket = TcpStream::connect(model.address()).unwrap();
        write!(socket, "{}", Post::say("hi").bytes()).unwrap();
        model.wait_requests(1).block();
        let side = if has_left {
            Shutdown::Both
        } else {
            Shutdown::Write
        };
        socket.shutdown(side).unwrap();
        // Once it has answered this, the server has heard of the shutdown.
        exchange(&model, "GET /v1/models HTTP/1.0\r\n\r\n");
        go.send(()).unwrap();
        if has_left {
            wait_line(&model, "#1 was given up by the caller");
        } else {
            let mut response = String::new();
            socket.read_to_string(&mut response).unwrap();
            assert_has(&response, &["late"]);
        }
        let answer = model.requests().remove(0).answer.unwrap();
        assert_eq!(answer.is_sent, !has_left);
    }
}
