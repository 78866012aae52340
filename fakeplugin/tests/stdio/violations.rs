use rehearsal_fakeplugin::Protocol::{Byob, Mcp, Synaps};
use rehearsal_fakeplugin::ViolationKind::{
    Framing, Malformed, Other, ReusedId, TooEarly, UnknownId,
};
use rehearsal_fakeplugin::{FakePlugin, Protocol, ViolationKind};
use serde_json::json;

use crate::STDIO;
use crate::host::Host;

/// The one violation of a host that does `mistake` after a clean handshake.
#[track_caller]
fn violation(protocol: Protocol, mistake: impl FnOnce(&mut Host)) -> (ViolationKind, String) {
    let plugin = FakePlugin::builder(protocol).start();
    let mut host = Host::start(&plugin);
    mistake(&mut host);
    assert!(host.finish().1.success());
    let mut violations = plugin.violations();
    assert_eq!(violations.len(), 1, "{violations:?}");
    let violation = violations.remove(0);
    (violation.kind, violation.detail)
}

#[test]
fn bad_input_is_named_with_its_bytes() {
    let cases: [(Protocol, &[u8], ViolationKind, &str); 13] = [
        (
            Mcp,
            b"\nnope\n",
            Malformed,
            "it is not JSON: expected ident at line 1 column 2, in \"nope\\n\"",
        ),
        (Mcp, b"\"\xff\"\n", Malformed, "it is not UTF-8"),
        (
            Mcp,
            b"{\"id\":1,\"method\":\"ping\"}\n",
            Malformed,
            "`jsonrpc` is not \"2.0\"",
        ),
        (
            Mcp,
            b"{\"jsonrpc\":\"2.0\",\"id\":null,\"method\":\"ping\"}\n",
            Malformed,
            "`id` is neither",
        ),
        (Mcp, b"[{}]\n", Malformed, "not a JSON object"),
        (
            Mcp,
            b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n",
            UnknownId,
            "no request has the id 1",
        ),
        (
            Mcp,
            b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}",
            Framing,
            "ended inside a message",
        ),
        (Synaps, b"\n", Framing, "there is no Content-Length header"),
        (
            Synaps,
            b"Content-Length: 9\r\n\r\n{}",
            Framing,
            "ended inside a message",
        ),
        (
            Synaps,
            b"Content-Length: 0\r\n\r\n",
            Malformed,
            "it is not JSON",
        ),
        (
            Byob,
            b"{\"id\":1}\n",
            Malformed,
            "not an object with a `type`",
        ),
        (
            Byob,
            b"{\"type\":\"request\",\"id\":\"1\",\"method\":\"web\"}\n",
            Malformed,
            "not an unsigned integer",
        ),
        (
            Byob,
            b"{\"type\":\"init\"}\n",
            Other,
            "`init` came a second time",
        ),
    ];
    for (protocol, bytes, kind, text) in cases {
        let found = violation(protocol, |host| host.write(bytes));
        assert!(
            found.0 == kind && found.1.contains(text),
            "{protocol} {}: {found:?}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn a_reused_id_and_an_early_call_are_recorded_and_still_answered() {
    for protocol in STDIO {
        let reused = violation(protocol, |host| (0..2).for_each(|_| host.fence(1)));
        assert_eq!(reused, (ReusedId, "the id 1 was used before".into()));

        let plugin = FakePlugin::builder(protocol).start();
        Host::launch(&plugin).fence(1);
        assert_eq!(
            Vec::from_iter(plugin.violations().iter().map(|found| found.kind)),
            [TooEarly]
        );
    }
}

#[test]
fn a_byob_line_may_be_at_the_limit_but_not_over_it() {
    let line = |len: usize| format!("{{\"type\":\"x\"{}}}\n", " ".repeat(len - 12));
    let found = violation(Byob, |host| {
        host.write(line(1 << 20) + &line((1 << 20) + 1))
    });
    assert_eq!(
        found,
        (
            Framing,
            "a line of 1048577 bytes is over the limit of 1048576".into()
        )
    );
}

#[test]
fn initialize_may_not_be_cancelled() {
    assert_eq!(
        violation(Mcp, |host| host
            .notify("notifications/cancelled", json!({"requestId": 0})))
        .0,
        Other
    );
}
