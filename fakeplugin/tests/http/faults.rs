//! The faults that no mode has, and faults together. `modes.rs` has the rest.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::time::Duration;

use rehearsal_fakeplugin::{FakePlugin, Fault, On, ViolationKind};
use serde_json::json;

use crate::faulty;
use crate::host::{Host, echoed};

#[test]
fn a_call_that_is_turned_away_is_not_run_and_may_be_sent_again() {
    let plugin = FakePlugin::mcp_over_http()
        .answer(On::tool("echo").nth(2), json!({"n": 1}))
        .fault(On::any_tool().once(), Fault::Status(503))
        .start();
    let host = Host::legacy(&plugin);
    assert_eq!(host.call(1).status, 503);
    assert!(!format!("{:?}", plugin.journal()).contains("structuredContent"));
    host.echo(1);
}

#[test]
fn a_status_can_answer_a_notification_a_probe_and_a_get() {
    let plugin = FakePlugin::mcp_over_http()
        .fault(On::method("notifications/cancelled"), Fault::Status(200))
        .fault(On::method("server/discover"), Fault::Status(400))
        .fault(On::get(), Fault::Status(405))
        .start();
    let [legacy, modern] = Host::both(&plugin);
    let responses = [
        legacy.notify("notifications/cancelled", json!({"requestId": 1})),
        modern.request(1, "server/discover", json!({})),
        legacy.send("GET", ""),
    ];
    let seen = responses.map(|mut it| (it.status, it.text().len()));
    assert_eq!(seen, [(200, 0), (400, 0), (405, 0)]);
}

#[test]
fn a_notification_can_get_a_reply() {
    let on = On::method("notifications/cancelled");
    let plugin = FakePlugin::mcp_over_http()
        .fault(on, Fault::ReplyToNotification)
        .start();
    let mut response = Host::legacy(&plugin).notify("notifications/cancelled", json!({}));
    assert_eq!(
        response.messages(),
        [json!({"jsonrpc": "2.0", "id": null, "result": {}})]
    );
}

#[test]
fn a_subscription_can_be_dropped_gently_or_not() {
    for (fault, has_ended) in [(Fault::EndStream, true), (Fault::Disconnect, false)] {
        let on = On::method("subscriptions/listen").after_reply();
        let plugin = FakePlugin::mcp_over_http().fault(on, fault).start();
        let filter = json!({"notifications": {"toolsListChanged": true}});
        let mut stream = Host::modern(&plugin).request(1, "subscriptions/listen", filter);
        assert_eq!(
            stream.event()["method"],
            "notifications/subscriptions/acknowledged"
        );
        assert_eq!((stream.chunk(), stream.has_ended), (None, has_ended));
    }
}

#[test]
fn a_server_can_go_away_between_calls() {
    let on = On::any_tool().after_reply();
    let plugin = FakePlugin::mcp_over_http()
        .fault(on, Fault::StopServing)
        .start();
    let host = Host::legacy(&plugin);
    let mut stream = host.send("GET", "");
    host.echo(1);
    let refusal = TcpStream::connect(&host.address).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::ConnectionRefused);
    assert_eq!((stream.chunk(), stream.has_ended), (None, false));
}

#[test]
fn a_session_can_end_between_calls() {
    let on = On::any_tool().once().after_reply();
    let plugin = FakePlugin::mcp_over_http()
        .fault(on, Fault::EndSession)
        .start();
    let [legacy, modern] = Host::both(&plugin);
    modern.echo(1);
    assert_eq!(plugin.fired(), []);
    legacy.echo(1);
    assert_eq!(legacy.call(2).status, 404);
}

#[test]
fn resuming_before_the_retry_is_over_is_a_violation() {
    let plugin = faulty([Fault::Interrupt(Duration::from_secs(3600))]);
    let host = Host::legacy(&plugin);
    assert_eq!(
        host.call(1).text(),
        "id: event-1\nretry: 3600000\ndata:\n\n"
    );
    let mut resumed = host.with("last-event-id", "event-1").send("GET", "");
    assert_eq!(echoed(&resumed.messages()[0]), 1);
    assert_eq!(plugin.violations()[0].kind, ViolationKind::Transport);
}

#[test]
fn a_listening_stream_goes_on_once_it_is_resumed() {
    let interrupt = Fault::Interrupt(Duration::ZERO);
    let plugin = FakePlugin::mcp_over_http()
        .fault(On::get(), interrupt)
        .start();
    let host = Host::legacy(&plugin);
    assert_eq!(
        host.send("GET", "").text(),
        "id: event-1\nretry: 0\ndata:\n\n"
    );
    plugin.remove_tool("echo");
    let mut resumed = host.with("last-event-id", "event-1").send("GET", "");
    assert_eq!(
        resumed.event()["method"],
        "notifications/tools/list_changed"
    );
}

#[test]
fn a_fault_of_the_head_fails_the_test_if_a_stream_has_begun() {
    for fault in [
        Fault::ContentType("a/b".into()),
        Fault::WrongLength(1),
        Fault::Status(500),
    ] {
        let plugin = faulty([Fault::EventStream, fault.clone()]);
        assert_eq!(
            Host::modern(&plugin).call(1).text().is_empty(),
            fault == Fault::Status(500)
        );
        let error = plugin.try_verify().unwrap_err().to_string();
        assert!(
            error.contains(&format!("{fault} could not be committed")),
            "{error}"
        );
    }
}

#[test]
fn an_event_can_be_cut() {
    let plugin = faulty([Fault::EventStream, Fault::CutFrame]);
    let text = Host::modern(&plugin).call(1).text();
    assert!(
        text.starts_with("data: {") && !text.contains('\n'),
        "{text}"
    );
}

#[test]
fn a_refused_handshake_gives_no_session() {
    let error = Fault::Error(-32603, "not yet".into());
    let plugin = FakePlugin::mcp_over_http()
        .fault(On::handshake().once(), error)
        .start();
    let refused = Host::new(&plugin).initialize("2025-11-25");
    assert_eq!(refused.header("mcp-session-id"), "");
    assert_eq!(refused.error(), (200, -32603));
    Host::legacy(&plugin).echo(1);
}
