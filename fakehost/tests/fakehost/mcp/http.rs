//! The host over Streamable HTTP.

use std::io::{self, Read};
use std::time::Duration;

use rehearsal_fakehost::mcp::{Era, Host, HostBuilder};
use rehearsal_fakehost::{HostError, HostErrorKind};
use rehearsal_fakeplugin::{FakePlugin, FakePluginBuilder, Fault, On};
use rehearsal_support::eventually;
use serde_json::{Value, json};

use super::relay::{Relay, Request, Response};
use super::{ERAS, violated};
use crate::waits::{never_after_fault, never_once};

const SECRET: &str = "open-sesame-4711";
const STREAM: &str = "text/event-stream";

pub(super) fn fake(era: Era) -> FakePluginBuilder {
    FakePlugin::mcp_over_http().era(era)
}

#[track_caller]
fn connect(url: &str) -> Host {
    Host::connect(url).block().unwrap()
}

fn echo(host: &Host) -> Result<String, HostError> {
    let result = host.call_tool("echo", json!({"text": "é"})).block()?;
    Ok(result.text)
}

fn in_a_call(request: &Request) -> bool {
    request.json["method"] == "tools/call"
}

/// The error of a call that gets this response, and the rules that it broke.
fn answered(
    builder: HostBuilder,
    response: impl Fn() -> Option<Response> + Send + Sync + 'static,
) -> (HostError, Vec<&'static str>) {
    let plugin = fake(Era::Modern).start();
    let relay = Relay::start(&plugin, move |it| in_a_call(it).then(&response).flatten());
    let host = builder.connect(&relay.url).block().unwrap();
    (echo(&host).unwrap_err(), violated(&host))
}

#[test]
fn it_speaks_the_newest_era_that_the_server_has() {
    for (served, era) in [(Era::Both, Era::Modern), (Era::Legacy, Era::Legacy)] {
        let plugin = fake(served).resource("n://é", "text").start();
        let host = connect(plugin.url());
        assert_eq!(host.era(), era);
        assert_eq!(host.tools().block().unwrap()[0].name, "echo");
        assert!(echo(&host).unwrap().contains('é'));
        assert_eq!(
            host.read_resource("n://é").block().unwrap()["contents"][0]["text"],
            "text"
        );
        let error = host.request("no/such", Value::Null).block().unwrap_err();
        let status = if era == Era::Modern { 404 } else { 200 };
        assert_eq!((error.code(), error.status), (Some(-32601), Some(status)));
    }
}

#[test]
fn a_legacy_session_is_named_in_each_request_and_ended_on_drop() {
    let plugin = fake(Era::Legacy).start();
    let relay = Relay::start(&plugin, |_| None);
    let host = Host::builder().version("2025-06-18").connect(&relay.url);
    echo(&host.block().unwrap()).unwrap();
    let seen = relay.seen();
    let names = seen
        .iter()
        .map(|it| it.json["method"].as_str().unwrap_or(&it.method));
    let order = [
        "initialize",
        "notifications/initialized",
        "GET",
        "tools/call",
        "DELETE",
    ];
    assert_eq!(Vec::from_iter(names), order);
    for request in &seen[1..] {
        assert_eq!(request.headers["mcp-protocol-version"], "2025-06-18");
        assert_eq!(
            request.headers["mcp-session-id"],
            seen[1].headers["mcp-session-id"]
        );
    }
}

#[test]
fn a_marked_argument_goes_in_a_header_even_before_the_tools_are_listed() {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let schema = json!({"type": "object", "properties": {"region": region}});
    let plugin = fake(Era::Modern)
        .tool("echo", Ok)
        .describe_tool("echo", "", schema);
    let plugin = plugin.allow_violations().start();
    let relay = Relay::start(&plugin, |_| None);
    let host = connect(&relay.url);
    let result = host.call_tool("echo", json!({"region": "é"})).block();
    assert!(!result.unwrap().is_error);
    let calls = relay.seen().into_iter().filter(in_a_call);
    let sent = Vec::from_iter(calls.map(|mut it| it.headers.remove("mcp-param-region")));
    assert_eq!(sent, [None, Some("=?base64?w6k=?=".into())]);
}

#[test]
fn changes_come_in_the_way_of_each_era() {
    for era in ERAS {
        let plugin = fake(era).start();
        let host = connect(plugin.url());
        host.subscribe([]).block().unwrap();
        plugin.set_tool("more", Ok);
        let changes = host.wait_notifications("notifications/tools/list_changed", 1);
        assert_eq!(changes.block().len(), 1);
    }
}

#[test]
fn a_legacy_servers_request_is_answered() {
    let plugin = fake(Era::Legacy).start();
    let builder = Host::builder().answer("roots/list", |_| Ok(json!({"roots": []})));
    let _host = builder.connect(plugin.url()).block().unwrap();
    assert_eq!(
        plugin.request("roots/list", Value::Null).block(),
        Ok(json!({"roots": []}))
    );
}

#[test]
fn a_cancel_is_a_notification_or_in_the_modern_era_a_closed_stream() {
    for era in ERAS {
        let plugin = fake(era)
            .fault(On::tool("echo"), Fault::ReplyAfterCancel)
            .start();
        let relay = Relay::start(&plugin, |_| None);
        let host = connect(&relay.url);
        let call = host.begin_tool("echo", json!({}));
        plugin.wait_calls("echo", 1).block();
        call.cancel();
        assert_eq!(
            call.finish().block().unwrap_err().kind,
            HostErrorKind::Cancelled
        );
        host.tools().block().unwrap();
        let is_a_notice = |it: &Request| it.json["method"] == "notifications/cancelled";
        assert_eq!(relay.seen().iter().any(is_a_notice), era == Era::Legacy);
        let fake = plugin.clone();
        let has_replied = move || {
            json!(fake.journal())
                .to_string()
                .contains("structuredContent")
        };
        eventually("the fake to see the cancel", has_replied).block();
    }
}

#[test]
fn every_sound_form_of_a_stream_is_read() {
    for fault in [
        Fault::EventStream,
        Fault::DataLines,
        Fault::KeepOpen,
        Fault::Crlf,
        Fault::Interrupt(Duration::ZERO),
    ] {
        let plugin = fake(Era::Legacy)
            .fault(On::tool("echo"), fault.clone())
            .start();
        let host = connect(plugin.url());
        assert!(echo(&host).unwrap().contains('é'), "{fault:?}");
        assert_eq!((violated(&host), plugin.fired()), (vec![], vec![fault]));
    }
}

#[test]
fn a_bad_response_fails_its_own_call_with_the_cause() {
    use HostErrorKind::{Http, Protocol};
    const RESPONSE: &[&str] = &["mcp.http_response"];
    for (fault, kind, cause, broken) in [
        (
            Fault::Status(401),
            Http,
            "HTTP 401: it wants credentials, by",
            &[][..],
        ),
        (Fault::Status(502), Http, "HTTP 502: \"<", &[]),
        (
            Fault::Disconnect,
            Http,
            "no response from http://127.0.0.1:",
            &[],
        ),
        (Fault::Status(202), Protocol, "it got 202", RESPONSE),
        (
            Fault::ContentType("text/html".into()),
            Protocol,
            "the content type is \"text/html\"",
            RESPONSE,
        ),
        (
            Fault::ContentType(String::new()),
            Protocol,
            "no content type",
            RESPONSE,
        ),
        (
            Fault::Body(b"{\"id\"".into()),
            Protocol,
            "the body is not JSON",
            RESPONSE,
        ),
        (
            Fault::EndStream,
            Protocol,
            "the stream ended after 0 messages, and no reply",
            RESPONSE,
        ),
        (
            Fault::WrongId,
            Protocol,
            "a reply with another id",
            &["mcp.reply_id"],
        ),
    ] {
        let plugin = fake(Era::Modern)
            .fault(On::tool("echo").once(), fault)
            .start();
        let host = connect(plugin.url());
        let error = echo(&host).unwrap_err();
        assert!(
            error.kind == kind && error.message.contains(cause),
            "{cause}: {error:?}"
        );
        assert_eq!(violated(&host), broken, "{cause}");
        echo(&host).unwrap();
    }
}

#[test]
fn a_session_that_the_server_has_ended_stays_ended() {
    let plugin = fake(Era::Legacy)
        .fault(On::tool("echo"), Fault::EndSession)
        .start();
    let host = connect(plugin.url());
    for error in [echo(&host).unwrap_err(), host.tools().block().unwrap_err()] {
        assert!(
            error
                .message
                .contains("the server has ended the session: HTTP 404"),
            "{error}"
        );
    }
}

#[test]
fn a_stall_times_out_and_says_how_far_the_reply_had_come() {
    let plugin = fake(Era::Modern).start();
    let relay = Relay::start(&plugin, |request| {
        let note = "data: {\"jsonrpc\":\"2.0\",\"method\":\"hello\"}\n\n";
        let (silence, kept_open) = io::pipe().unwrap();
        std::mem::forget(kept_open);
        Response::reading(200, STREAM, note.as_bytes().chain(silence))
            .filter(|_| in_a_call(request))
    });
    let expiry = never_once(&["tools/call"], |wait| wait.saw("hello"));
    let error = echo(&connect(&relay.url)).unwrap_err();
    assert_eq!(error.kind, HostErrorKind::TimedOut);
    assert!(
        error
            .message
            .ends_with("its stream is still open, after 1 message"),
        "{error}"
    );
    drop(expiry);

    plugin.fault(On::tool("echo"), Fault::NoReply);
    let _expiry = never_after_fault(&["tools/call"], &plugin, "");
    let error = echo(&connect(plugin.url())).unwrap_err();
    assert!(
        error.message.ends_with("no HTTP response has begun"),
        "{error}"
    );
}

#[test]
fn an_endless_body_or_stream_ends_at_the_limit() {
    for (content_type, byte, cause) in [
        ("application/json", b' ', "the body is over 9999 bytes"),
        (STREAM, b'x', "over 9999 bytes without ending a message"),
        (STREAM, b'\n', "over 9999 bytes without ending a message"),
    ] {
        let endless = move || Response::reading(200, content_type, io::repeat(byte));
        let (error, broken) = answered(Host::builder().line_limit(9999), endless);
        assert!(error.message.ends_with(cause), "{error}");
        assert_eq!(broken, ["mcp.http_response"]);
    }
    let (error, _) = answered(Host::builder(), || {
        Response::reading(500, "text/html", io::repeat(b'x'))
    });
    assert!(
        error.status == Some(500) && error.message.len() < 300,
        "{error}"
    );
}

#[test]
fn a_flood_of_events_ends_at_the_journals_limit() {
    crate::with_a_journal_of("1", || {
        let event = format!(
            "data: {}\n\n",
            json!({"jsonrpc": "2.0", "method": "x".repeat(999)})
        );
        let plugin = fake(Era::Modern).start();
        let flood = move |it: &mut Request| {
            Response::new(200, STREAM, event.repeat(2000)).filter(|_| in_a_call(it))
        };
        let host = connect(&Relay::start(&plugin, flood).url);
        let error = echo(&host).unwrap_err();
        assert!(error.message.contains("REHEARSAL_JOURNAL_MIB"), "{error}");
        assert!(crate::failure_on_drop(host).contains("REHEARSAL_JOURNAL_MIB"));
    });
}

#[test]
fn a_redirect_is_followed_only_within_the_origin() {
    let plugin = fake(Era::Modern).bearer_token(SECRET).start();
    let builder = || Host::builder().header("Authorization", format!("Bearer {SECRET}"));
    let moved = Relay::start(&plugin, |it| {
        Response::redirect(307, "/mcp").filter(|_| it.path != "/mcp")
    });
    let host = builder()
        .connect(format!("{}/old", moved.url))
        .block()
        .unwrap();
    echo(&host).unwrap();

    let elsewhere = Relay::start(&plugin, |_| None);
    for (status, location, cause) in [
        (
            307,
            elsewhere.url.clone(),
            "another origin, http://127.0.0.1:",
        ),
        (308, elsewhere.url.replace("http:", ""), "another origin"),
        (302, "/new".into(), "/new would turn a POST into a GET"),
        (307, "/mcp".into(), "more than 5 times"),
    ] {
        let (error, _) = answered(builder(), move || Response::redirect(status, &location));
        assert!(
            error.status == Some(status) && error.message.contains(cause),
            "{error}"
        );
    }
    assert!(elsewhere.seen().is_empty());
}

#[test]
fn a_secret_that_the_server_repeats_is_masked() {
    let long = SECRET.repeat(30).replace("open", "long");
    let builder =
        (Host::builder().header("X-Mine", format!("Token {SECRET}"))).header("X-Long", &long);
    let error =
        json!({"jsonrpc": "2.0", "error": {"code": 1, "message": SECRET, "data": [SECRET]}});
    let mut shown = format!("{builder:?}");
    for (status, body) in [
        (403, format!("no {SECRET}")),
        (200, long),
        (400, error.to_string()),
    ] {
        let plugin = fake(Era::Modern).start();
        let relay = Relay::start(&plugin, move |_| {
            Response::new(status, "application/json", &body)
        });
        let url = format!("{}?sig=query-sesame", relay.url);
        let error = builder
            .clone()
            .allow_violations()
            .connect(url)
            .block()
            .unwrap_err();
        assert!(error.message.contains("[masked]"), "{error}");
        shown += &format!("{error:?} {}", json!(error));
    }
    assert!(!shown.contains("sesame"), "{shown}");
}

#[test]
fn a_server_that_is_gone_or_wants_a_token_says_so() {
    let plugin = fake(Era::Both)
        .bearer_token(SECRET)
        .allow_violations()
        .start();
    let error = Host::connect(plugin.url()).block().unwrap_err();
    assert_eq!((error.kind, error.status), (HostErrorKind::Http, Some(401)));

    let plugin = fake(Era::Modern)
        .fault(On::tool("echo"), Fault::StopServing)
        .start();
    let error = echo(&connect(plugin.url())).unwrap_err();
    assert_eq!((error.kind, error.status), (HostErrorKind::Http, None));
}

#[test]
fn a_bad_url_or_header_is_refused_before_anything_is_dialled() {
    let plugin = fake(Era::Both).start();
    let with_user = plugin.url().replace("//", "//me:sesame@");
    for (url, (name, value), cause) in [
        ("mcp", ("a", "b"), "not a whole URL"),
        (
            &plugin.url().replace("http", "ws"),
            ("a", "b"),
            "neither http:// nor https://",
        ),
        (&with_user, ("a", "b"), "belong in a header"),
        (plugin.url(), ("Bearer sesame", "b"), "a header's name"),
        (plugin.url(), ("a", "sesame\r\nb: c"), "line break"),
    ] {
        let opening = Host::builder().header(name, value).connect(url);
        let error = opening.fallible().block().unwrap_err().to_string();
        assert!(
            error.contains(cause) && !error.contains("sesame"),
            "{error}"
        );
    }
    let spawning = Host::builder()
        .header("a", "b")
        .spawn(std::process::Command::new("true"));
    assert!(
        spawning
            .fallible()
            .block()
            .unwrap_err()
            .to_string()
            .contains("takes no header")
    );
    assert_eq!(plugin.journal(), []);
}

#[test]
#[should_panic(expected = "a server at a URL has no process here")]
fn a_server_at_a_url_cannot_be_shut_down() {
    let plugin = fake(Era::Modern).start();
    connect(plugin.url()).shutdown().block();
}

#[test]
fn bytes_of_the_tests_own_are_posted_and_their_reply_is_due() {
    let plugin = fake(Era::Legacy).start();
    let host = connect(plugin.url());
    host.send_bytes(r#"{"jsonrpc":"2.0","id":"own","method":"prompts/list"}"#);
    host.tools().block().unwrap();
    assert_eq!(plugin.calls("prompts/list")[0].id, Some(json!("own")));
    assert_eq!(violated(&host), [""; 0]);
}
