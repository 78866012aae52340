//! A fake that behaves.

use std::net::TcpStream;
use std::sync::mpsc;

use rehearsal_fakeplugin::{Era, FakePlugin, Fault, On, Record};
use serde_json::{Value, json};

use crate::host::{Host, Response, echoed};

#[test]
fn each_session_is_a_launch_and_all_modern_requests_share_one() {
    let plugin = FakePlugin::mcp_over_http().start();
    let [legacy, modern] = Host::both(&plugin);
    for host in [&legacy, &modern, &Host::legacy(&plugin), &modern] {
        let mut response = host.with("x-team", "blue").call(7);
        assert_eq!(response.header("content-type"), "application/json");
        assert_eq!(response.header("mcp-session-id"), "");
        assert_eq!(echoed(&response.messages()[0]), 7);
    }
    let calls = plugin.calls("echo");
    assert_eq!(
        Vec::from_iter(calls.iter().map(|it| it.launch)),
        [1, 3, 2, 3]
    );
    assert_eq!(calls[0].headers["x-team"], "blue");
}

#[test]
fn what_comes_before_a_reply_makes_it_a_stream() {
    let plugin = FakePlugin::mcp_over_http()
        .answer_with(On::tool("slow"), |call| {
            call.notify("notifications/progress", json!({"progress": 1}));
            Ok("done".into())
        })
        .start();
    for host in Host::both(&plugin) {
        let params = json!({"name": "slow", "_meta": {"progressToken": "t"}});
        let mut response = host.request(1, "tools/call", params);
        assert_eq!(response.event()["params"]["progressToken"], "t");
        assert_eq!(response.messages()[0]["id"], 1);
        assert!(response.has_ended);
    }
}

#[test]
fn a_closure_asks_on_its_stream_or_by_having_the_call_made_again() {
    let plugin = FakePlugin::mcp_over_http()
        .answer_with(On::tool("ask"), |call| {
            call.request("roots/list", json!({}))
        })
        .start();
    let [legacy, modern] = Host::both(&plugin);
    let mut stream = legacy.request(1, "tools/call", json!({"name": "ask"}));
    let answer = json!({"jsonrpc": "2.0", "id": stream.event()["id"], "result": {"n": 5}});
    assert_eq!(legacy.post(answer).status, 202);
    assert_eq!(echoed(&stream.messages()[0]), 5);

    let asking = modern
        .request(1, "tools/call", json!({"name": "ask"}))
        .messages();
    let state = &asking[0]["result"]["requestState"];
    let again =
        json!({"name": "ask", "requestState": state, "inputResponses": {"input": {"n": 6}}});
    assert_eq!(
        echoed(&modern.request(2, "tools/call", again).messages()[0]),
        6
    );
}

#[test]
fn a_push_waits_for_a_get_and_a_delete_ends_that() {
    let plugin = FakePlugin::mcp_over_http().start();
    let host = Host::legacy(&plugin);
    plugin.notify(
        "notifications/message",
        json!({"level": "info", "data": "early"}),
    );
    let mut stream = host.send("GET", "");
    assert_eq!(stream.event()["params"]["data"], "early");
    assert_eq!(host.send("DELETE", "").status, 200);
    assert_eq!(stream.text(), "");
    assert!(stream.has_ended);
    assert_eq!(host.call(1).status, 404);
}

#[test]
fn a_push_that_no_stream_carries_fails_the_test() {
    let plugin = FakePlugin::mcp_over_http().start();
    Host::legacy(&plugin);
    plugin.remove_tool("echo");
    plugin.verify();
    plugin.notify(
        "notifications/message",
        json!({"level": "info", "data": "lost"}),
    );
    let error = plugin.try_verify().unwrap_err().to_string();
    assert!(
        error.contains("opened no stream that could carry"),
        "{error}"
    );
}

#[test]
fn a_change_of_tools_reaches_every_host_that_asked_for_it() {
    let plugin = FakePlugin::mcp_over_http().start();
    let [legacy, modern] = Host::both(&plugin);
    // Two hosts, which happen to use one id.
    let [mut tools, mut prompts] = ["toolsListChanged", "promptsListChanged"].map(|key| {
        let mut stream = modern.request(
            1,
            "subscriptions/listen",
            json!({"notifications": {key: true}}),
        );
        assert_eq!(
            stream.event()["params"]["notifications"],
            json!({key: true})
        );
        stream
    });
    plugin.set_tool("new", Ok);
    plugin.notify("notifications/prompts/list_changed", Value::Null);
    let method = |stream: &mut Response| stream.event()["method"].take();
    assert_eq!(
        method(&mut legacy.send("GET", "")),
        "notifications/tools/list_changed"
    );
    assert_eq!(method(&mut tools), "notifications/tools/list_changed");
    assert_eq!(method(&mut prompts), "notifications/prompts/list_changed");
}

#[test]
fn closing_a_stream_cancels_a_modern_call_alone() {
    let (tell, cancelled) = mpsc::channel();
    let plugin = FakePlugin::mcp_over_http()
        .answer_with(On::any_tool(), move |call| {
            let outcome = (call.message().launch, call.wait_cancelled());
            tell.send(outcome).unwrap();
            Ok(Value::Null)
        })
        .start();
    let [legacy, modern] = Host::both(&plugin);
    for (host, calls) in [(&legacy, 1), (&modern, 2)] {
        let _closed_once_it_is_read = host.begin_call(1);
        plugin.wait_calls("echo", calls).block();
    }
    assert_eq!(cancelled.recv(), Ok((2, true)));
    legacy.send("DELETE", "");
    assert_eq!(cancelled.recv(), Ok((1, false)));
}

#[test]
fn a_cancelled_legacy_call_ends_its_stream_with_no_reply() {
    let plugin = FakePlugin::mcp_over_http().start();
    let (host, hold) = (Host::legacy(&plugin), plugin.hold(On::any_tool()));
    let call = host.begin_call(1);
    hold.wait_held(1).block();
    assert_eq!(
        host.notify("notifications/cancelled", json!({"requestId": 1}))
            .status,
        202
    );
    hold.release();
    assert_eq!(Response::read(call).text(), "");
}

#[test]
fn a_batch_is_answered_in_the_one_revision_that_has_them() {
    let plugin = FakePlugin::mcp_over_http().start();
    let batch =
        Value::from_iter([1, 2].map(|id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"})));
    let replies = Host::new(&plugin)
        .in_session("2025-03-26")
        .post(batch.clone())
        .messages();
    assert_eq!([&replies[0][0]["id"], &replies[0][1]["id"]], [1, 2]);
    assert_eq!(Host::legacy(&plugin).post(batch).status, 400);
    assert!(plugin.violations()[0].detail.contains("no batches"));
}

#[test]
fn a_fake_of_one_era_lets_a_host_of_the_other_find_that_out() {
    let legacy = FakePlugin::mcp_over_http().era(Era::Legacy).start();
    let probe = Host::modern(&legacy).request(1, "server/discover", json!({}));
    assert_eq!(probe.error(), (400, -32600));
    Host::legacy(&legacy).echo(1);

    let modern = FakePlugin::mcp_over_http().era(Era::Modern).start();
    assert_eq!(
        Host::new(&modern).initialize("2025-11-25").error(),
        (400, -32022)
    );
    let host = Host::modern(&modern).with("mcp-session-id", "ignored");
    assert_eq!(host.send("GET", "").status, 405);
    host.echo(1);
}

#[test]
fn only_the_modern_era_ties_statuses_to_errors() {
    let plugin = FakePlugin::mcp_over_http().start();
    let [legacy, modern] = Host::both(&plugin);
    assert_eq!(legacy.request(1, "nope", json!({})).error(), (200, -32601));
    assert_eq!(modern.request(1, "nope", json!({})).error(), (404, -32601));
    assert_eq!(
        modern
            .request(2, "tools/call", json!({"name": "nope"}))
            .error(),
        (200, -32602)
    );
}

#[test]
fn a_token_is_demanded_and_never_shown() {
    let plugin = FakePlugin::mcp_over_http()
        .bearer_token("opensesame")
        .start();
    let host = Host::modern(&plugin);
    for shown in ["", "Bearer opensesame2", "Basic opensesame", "opensesame"] {
        let response = host.with("authorization", shown).call(1);
        assert_eq!(
            (response.status, response.header("www-authenticate")),
            (401, "Bearer")
        );
    }
    let mut host = host
        .with("authorization", "bearer opensesame")
        .with("x-copy", "opensesame");
    host.with("x-api-key", "another").echo(1);
    let headers = &plugin.calls("echo")[0].headers;
    for name in ["authorization", "x-copy", "x-api-key"] {
        assert_eq!(headers[name], "[masked]");
    }
    host.target += "?access_token=opensesame";
    assert_eq!(host.call(2).status, 400);
    assert!(plugin.violations()[0].detail.contains("in the URL"));
    let journal = plugin.journal();
    let is_unauthorized = |it: &&Record| matches!(it, Record::Http { status: 401, .. });
    assert_eq!(journal.iter().filter(is_unauthorized).count(), 4);
    assert!(!format!("{journal:?} {plugin:?}").contains("opensesame"));
}

#[test]
fn dropping_it_closes_its_streams() {
    let plugin = FakePlugin::mcp_over_http().start();
    let mut stream = Host::legacy(&plugin).send("GET", "");
    assert!(TcpStream::connect(Host::new(&plugin).address).is_ok());
    drop(plugin);
    assert_eq!((stream.chunk(), stream.has_ended), (None, false));
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let (http, call) = (FakePlugin::mcp_over_http, On::any_tool);
    for (builder, why) in [
        (
            FakePlugin::mcp().bearer_token("a"),
            "only for mcp over HTTP",
        ),
        (http().bearer_token("two words"), "one word"),
        (
            FakePlugin::mcp().fault(call(), Fault::Status(500)),
            "it needs HTTP",
        ),
        (
            FakePlugin::mcp().fault(On::get(), Fault::Exit(1)),
            "sends a GET",
        ),
        (http().fault(call(), Fault::Exit(1)), "see `StopServing`"),
        (http().fault(call(), Fault::Status(99)), "200 to 599"),
        (
            http().fault(call(), Fault::Redirect("a\r\nb".into())),
            "control character",
        ),
        (
            http().fault(call().after_reply(), Fault::Status(500)),
            "status is out",
        ),
        (
            http().fault(On::launch(), Fault::Disconnect),
            "before a request",
        ),
        (http().fault(On::eof(), Fault::Disconnect), "has no end"),
        (
            http().fault(call(), Fault::EndSession).era(Era::Modern),
            "no sessions",
        ),
        (
            http().fault(On::get(), Fault::Status(405)).era(Era::Modern),
            "no GET",
        ),
    ] {
        let error = builder.try_start().unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
#[should_panic(expected = "a fake over HTTP has no executable and no processes")]
fn it_has_no_launches_to_assert_on() {
    FakePlugin::mcp_over_http().start().launches();
}
