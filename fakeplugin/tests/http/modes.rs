//! What a host is sent in each mode.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use rehearsal_fakeplugin::{FakePlugin, Mode};
use serde_json::{Value, json};

use crate::host::{Host, Response, echoed};

#[test]
fn every_mode_does_what_it_says_in_each_era_that_has_it() {
    for mode in Mode::all_over_http() {
        let needs_session = matches!(
            mode,
            Mode::SessionLost | Mode::StreamInterrupted | Mode::EventReplayed
        );
        for is_modern in [false, true]
            .into_iter()
            .filter(|is| !(*is && needs_session))
        {
            let plugin = FakePlugin::mcp_over_http().mode(mode).start();
            if needs_session {
                assert_eq!(Host::modern(&plugin).call(1).status, 400);
            }
            meet(mode, &plugin, is_modern);
            assert_eq!(plugin.fired().is_empty(), mode == Mode::Valid);
        }
    }
}

fn meet(mode: Mode, plugin: &FakePlugin, is_modern: bool) {
    let open = || {
        if is_modern {
            Host::modern(plugin).request(0, "server/discover", json!({}))
        } else {
            Host::new(plugin).initialize("2025-11-25")
        }
    };
    match mode {
        Mode::ConnectionRefused => assert!(TcpStream::connect(Host::new(plugin).address).is_err()),
        Mode::WrongVersion => assert!(open().text().contains("1900-01-01")),
        Mode::EarlyNotification => {
            assert_eq!(open().messages()[1]["method"], "notifications/message")
        }
        _ if is_modern => call(mode, plugin, &Host::modern(plugin), true),
        _ => call(mode, plugin, &Host::legacy(plugin), false),
    }
}

fn call(mode: Mode, plugin: &FakePlugin, host: &Host, is_modern: bool) {
    if mode == Mode::EndlessCursor {
        let page = host.request(1, "tools/list", json!({})).messages();
        return assert!(page[0]["result"]["nextCursor"].is_string());
    }
    let mut socket = host.begin_call(1);
    match mode {
        Mode::NoReply => {
            plugin.wait_fired(1).block();
            assert!(!format!("{:?}", plugin.journal()).contains("structuredContent"));
        }
        Mode::BlockedCancel if is_modern => {
            plugin.wait_fired(2).block();
        }
        Mode::BlockedCancel => {
            plugin.wait_fired(2).block();
            host.notify("notifications/cancelled", json!({"requestId": 1}));
            assert_eq!(Response::read(socket).error(), (200, -32603));
        }
        Mode::Reorder => {
            plugin.wait_fired(1).block();
            host.echo(2);
            assert_eq!(echoed(&Response::read(socket).messages()[0]), 1);
        }
        Mode::Unframed => {
            let mut all = String::new();
            socket.read_to_string(&mut all).unwrap();
            assert_eq!(echoed(&all.parse().unwrap()), 1);
        }
        Mode::BareLf => {
            let mut start = [0; 16];
            socket.read_exact(&mut start).unwrap();
            assert_eq!(&start, b"HTTP/1.1 200 OK\n");
        }
        _ => judge(mode, plugin, host, is_modern, Response::read(socket)),
    }
}

fn judge(mode: Mode, plugin: &FakePlugin, host: &Host, is_modern: bool, mut response: Response) {
    let (status, content_type) = (response.status, response.header("content-type").to_owned());
    let is_json = |text: &str| text.parse::<Value>().is_ok();
    let holds = match mode {
        Mode::Valid | Mode::Drip | Mode::SlowOutput => echoed(&response.messages()[0]) == 1,
        Mode::EventStream => echoed(&response.event()) == 1,
        Mode::LargeReply => response.text().len() == 70_000,
        Mode::Bom => response.text().starts_with("\u{feff}{"),
        Mode::Crlf => response.text().ends_with("}\r\n\r\n"),
        Mode::SplitWrite => String::from_utf8(response.chunk().unwrap()).is_err(),
        Mode::InvalidUtf8 => response.text().contains('\u{fffd}'),
        Mode::MalformedFrame => response.text() == "{not a message",
        Mode::CutFrame => !is_json(&response.text()),
        Mode::WrongLength => is_json(&(response.text() + "}")),
        Mode::MissingLength => {
            response.header("content-length").is_empty() && is_json(&response.text())
        }
        Mode::EndlessLine => (0..50).all(|_| !response.chunk().unwrap().contains(&b'\n')),
        Mode::Error => response.error() == (200, -32603),
        Mode::HeaderMismatch => response.error() == (if is_modern { 400 } else { 200 }, -32020),
        Mode::DuplicateReply => matches!(&response.messages()[..], [a, b] if a == b),
        Mode::WrongId => response.messages()[0]["id"].as_u64() > Some(1),
        Mode::RetypedId => response.messages()[0]["id"] == "1",
        Mode::NotificationFlood => echoed(&response.messages()[1000]) == 1,
        Mode::StreamComment => response.text().starts_with(": still here\n\ndata: {"),
        Mode::EmptyEvent => response.text().starts_with("data:\n\ndata: {"),
        Mode::DataLines => response.text().starts_with("data: {\ndata: \""),
        Mode::StreamEndsEarly => response.text().is_empty() && response.has_ended,
        Mode::StreamLeftOpen | Mode::StreamStalls => {
            assert!(mode == Mode::StreamStalls || echoed(&response.event()) == 1);
            // Once it has answered this, it has written all that it will.
            host.request(2, "tools/list", json!({}));
            response.socket.get_ref().set_nonblocking(true).unwrap();
            content_type == "text/event-stream" && response.socket.read(&mut [0]).is_err()
        }
        Mode::WrongContentType => content_type == "text/plain",
        Mode::MissingContentType => content_type.is_empty() && is_json(&response.text()),
        Mode::AcceptedOnly => status == 202,
        Mode::Unauthorized => (status, response.header("www-authenticate")) == (401, "Bearer"),
        Mode::Forbidden => status == 403,
        Mode::RateLimited => (status, response.header("retry-after")) == (429, "1"),
        Mode::BadGateway => status == 502 && response.text().starts_with("<html>"),
        Mode::Disconnect => status == 0,
        Mode::Redirect => {
            let mut host = host.clone();
            host.target = response.header("location").into();
            host.echo(1);
            status == 307
        }
        Mode::SessionLost => {
            Host::legacy(plugin).echo(1);
            (status, host.call(2).status) == (404, 404)
        }
        Mode::StreamInterrupted | Mode::EventReplayed => {
            assert_eq!(response.text(), "id: event-1\nretry: 20\ndata:\n\n");
            // The protocol's own demand.
            std::thread::sleep(Duration::from_millis(20));
            let rest = host.with("last-event-id", "event-1").send("GET", "").text();
            rest.matches("id: event-2\ndata: {").count()
                == 1 + usize::from(mode == Mode::EventReplayed)
        }
        _ => panic!("{mode} has no test"),
    };
    assert!(holds, "{mode}");
}
