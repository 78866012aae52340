use rehearsal_fakeplugin::Protocol::{Byob, Mcp, Synaps};
use rehearsal_fakeplugin::ViolationKind::{
    Framing, Malformed, Other, ReusedId, TooEarly, UnknownId,
};
use rehearsal_fakeplugin::{FakePlugin, Fault, On, Protocol, ViolationKind};
use serde_json::json;

use crate::host::Host;
use crate::{STDIO, faulty, panic_of};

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

#[test]
fn a_violation_fails_on_drop_unless_it_is_waived_or_was_read() {
    for protocol in STDIO {
        let plugin = FakePlugin::builder(protocol).allow_violations().start();
        Host::launch(&plugin).fence(1);
        drop(plugin);

        let plugin = FakePlugin::builder(protocol).start();
        Host::launch(&plugin).fence(1);
        assert_eq!(plugin.violations().len(), 1);
        Host::launch(&plugin).fence(1);
        let text = panic_of(|| drop(plugin));
        assert!(
            text.contains("1 violation, which `allow_violations`")
                && text.contains("- launch 2: ")
                && text.contains("came before the handshake"),
            "{text}"
        );
    }
}

/// The kinds of violation that `plugin` has seen by the time that `host` is done.
fn kinds(plugin: &FakePlugin, host: Host) -> Vec<ViolationKind> {
    assert!(host.finish().1.success());
    plugin.violations().iter().map(|it| it.kind).collect()
}

#[test]
fn an_answer_to_what_the_script_wrote_is_no_violation_but_other_mistakes_are() {
    let ping = json!({"jsonrpc": "2.0", "id": "odd", "method": "ping"});
    for fault in [Fault::Send(ping), Fault::Noise("junk\n".into())] {
        let plugin = faulty(Mcp, [fault]);
        let mut host = Host::start(&plugin);
        host.echo(1);
        host.line();
        host.send(&json!({"jsonrpc": "2.0", "id": "odd", "result": {}}));
        host.write("nope\n");
        assert_eq!(kinds(&plugin, host), [Malformed]);
    }
}

#[test]
fn trying_a_handshake_again_that_the_script_refused_is_no_violation() {
    let refusal = Fault::Error(-32603, "busy".into());
    let plugin = FakePlugin::synaps()
        .fault(On::handshake().once(), refusal)
        .start();
    let mut host = Host::launch(&plugin);
    let [first, second] = [1, 2].map(|id| host.ask(id, "initialize", json!({})));
    assert!(first["error"].is_object() && second["result"].is_object());
    assert_eq!(kinds(&plugin, host), []);
}

#[test]
fn giving_up_inside_a_message_that_the_script_left_unread_is_no_violation() {
    let pause = Fault::PauseReading(std::time::Duration::from_millis(1));
    let plugin = faulty(Mcp, [pause]);
    let mut host = Host::start(&plugin);
    host.echo(1);
    host.write("{\"jsonrpc\":");
    assert_eq!(kinds(&plugin, host), []);
}

#[test]
fn params_of_the_wrong_shape_are_refused_and_named() {
    let call = |arguments| json!({"name": "echo", "arguments": arguments});
    for (method, params, words) in [
        (
            "tools/call",
            call(json!("{}")),
            "`params.arguments` has to be an object, and is \"{}\"",
        ),
        (
            "tools/call",
            call(json!([])),
            "`params.arguments` has to be an object",
        ),
        (
            "tools/call",
            call(json!(null)),
            "`params.arguments` has to be an object",
        ),
        ("tools/call", json!({}), "`params.name` is missing"),
        (
            "tools/call",
            json!(["echo"]),
            "`params` has to be an object",
        ),
        ("prompts/get", call(json!({"n": 1})), "an object of strings"),
        (
            "resources/read",
            json!({"uri": 1}),
            "`params.uri` has to be a string",
        ),
        (
            "tools/list",
            json!({"cursor": 1}),
            "`params.cursor` has to be a string",
        ),
        ("logging/setLevel", json!({"level": "loud"}), "a log level"),
        (
            "ping",
            json!({"_meta": {"progressToken": 1.5}}),
            "`params._meta.progressToken`",
        ),
    ] {
        let (kind, detail) = violation(Mcp, |host| {
            host.request(1, method, params);
            assert_eq!(host.receive()["error"]["code"], -32602);
        });
        assert!(kind == Malformed && detail.contains(words), "{detail}");
    }
    let (_, detail) = violation(Mcp, |host| {
        host.notify("notifications/cancelled", json!({"requestId": {}}))
    });
    assert!(detail.contains("`params.requestId`"), "{detail}");
}
