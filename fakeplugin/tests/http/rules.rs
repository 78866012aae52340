//! The transport's rules, as a host may break them.

use rehearsal_fakeplugin::ViolationKind::{self, Framing, Malformed, Transport};
use rehearsal_fakeplugin::{FakePlugin, On};
use serde_json::json;

use crate::host::{Host, Response};

/// Asserts that `mistake` gets this status, and is the one violation.
#[track_caller]
fn breaks(
    status: u16,
    kind: ViolationKind,
    words: &str,
    mistake: impl FnOnce(Host, Host) -> Response,
) {
    let plugin = FakePlugin::mcp_over_http().start();
    let [legacy, modern] = Host::both(&plugin);
    assert_eq!(mistake(legacy.clone(), modern).status, status);
    let violations = plugin.violations();
    assert_eq!(Vec::from_iter(violations.iter().map(|it| it.kind)), [kind]);
    assert!(violations[0].detail.contains(words), "{violations:?}");
    legacy.echo(9);
}

#[test]
fn a_wrong_header_is_refused_and_named() {
    for (status, header, value, words) in [
        (406, "accept", "application/json", "text/event-stream"),
        (406, "accept", "text/event-stream", "application/json"),
        (415, "content-type", "text/plain", "`content-type`"),
        (400, "mcp-session-id", "", "`mcp-session-id` is missing"),
        (404, "mcp-session-id", "made-up", "\"made-up\""),
        (400, "mcp-protocol-version", "1900-01-01", "\"1900-01-01\""),
    ] {
        breaks(status, Transport, words, |legacy, _| {
            legacy.with(header, value).call(1)
        });
    }
    for (header, value, words) in [
        (
            "mcp-protocol-version",
            "",
            "`mcp-protocol-version` is missing",
        ),
        (
            "mcp-protocol-version",
            "2025-11-25",
            "body has \"2026-07-28\"",
        ),
        ("mcp-method", "", "`mcp-method` is missing"),
        ("mcp-method", "Tools/Call", "body has \"tools/call\""),
        ("mcp-name", "", "`mcp-name` is missing"),
        ("mcp-name", "=?base64?!?=", "not valid base64"),
    ] {
        breaks(400, Transport, words, |_, modern| {
            modern.with(header, value).call(1)
        });
    }
    breaks(406, Transport, "of a GET", |legacy, _| {
        legacy.with("accept", "").send("GET", "")
    });
    breaks(400, Transport, "opens a new session", |legacy, _| {
        legacy.initialize("2025-11-25")
    });
}

#[test]
fn a_wrong_body_is_refused_and_named() {
    breaks(400, Malformed, "not JSON", |legacy, _| {
        legacy.send("POST", "{nope")
    });
    breaks(400, Malformed, "no request", |legacy, _| {
        legacy.post(json!({"id": 1}))
    });
    breaks(400, Malformed, "no request", |legacy, _| {
        legacy.post(json!([]))
    });
    let response = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
    breaks(400, Transport, "no response", |_, modern| {
        modern.post(response)
    });
    let bare = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    breaks(400, Malformed, "in `_meta`", |_, modern| modern.post(bare));
}

#[test]
fn a_huge_body_is_refused_before_it_is_sent() {
    breaks(
        413,
        Framing,
        "REHEARSAL_REQUEST_MIB raises it",
        |legacy, _| {
            legacy
                .with("content-length", "1000000000000")
                .send("POST", "")
        },
    );
}

#[test]
fn arguments_are_held_to_their_headers_once_the_host_has_the_schema() {
    let schema =
        json!({"type": "object", "properties": {"n": {"type": "integer", "x-mcp-header": "N"}}});
    let plugin = FakePlugin::mcp_over_http()
        .describe_tool("echo", "Echoes", schema)
        .answer(On::method("tools/list").once(), json!({"tools": []}))
        .start();
    let host = Host::modern(&plugin);
    host.request(1, "tools/list", json!({}));
    assert_eq!(host.call(2).error(), (400, -32020));
    assert_eq!(plugin.violations(), []);

    host.request(3, "tools/list", json!({}));
    host.with("mcp-param-n", "4").echo(4);
    host.with("mcp-param-n", "=?base64?NQ==?=").echo(5);
    assert_eq!(host.with("mcp-param-n", "5").call(6).error(), (400, -32020));
    assert_eq!(host.call(7).error(), (400, -32020));
    assert_eq!(plugin.violations().len(), 2);
}

#[test]
fn only_an_origin_on_loopback_is_served() {
    let plugin = FakePlugin::mcp_over_http().start();
    let status = |origin| Host::modern(&plugin).with("origin", origin).call(1).status;
    assert_eq!(
        [
            "http://localhost:3000",
            "http://127.0.0.1",
            "https://[::1]:1"
        ]
        .map(status),
        [200; 3]
    );
    assert_eq!(
        [
            "http://example.test",
            "http://localhost.example.test",
            "null"
        ]
        .map(status),
        [403; 3]
    );
    assert_eq!(plugin.calls("echo").len(), 3);
}

#[test]
fn the_habits_of_real_agents_break_no_rule() {
    let plugin = FakePlugin::mcp_over_http().start();
    let mut bare = Host::new(&plugin).with("accept", "*/*");
    assert_eq!(bare.send("GET", "").status, 405);
    bare.target = "/.well-known/oauth-protected-resource/mcp".into();
    assert_eq!(bare.send("GET", "").status, 404);
    let host = Host::legacy(&plugin).with("mcp-protocol-version", "");
    host.echo(1);
    assert_eq!(
        host.notify("notifications/cancelled", json!({"requestId": 1}))
            .status,
        202
    );
    assert_eq!(plugin.violations(), []);
}
