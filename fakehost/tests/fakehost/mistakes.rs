//! The mistakes of hand-written plugins: each is laid to the right check, and to no other.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use rehearsal_fakehost::mcp::{Era, Host};
use rehearsal_fakehost::{Checker, HostErrorKind, Outcome, Report};
use rehearsal_fakeplugin::{FakePlugin, FakePluginBuilder, Fault, On};
use serde_json::json;

use crate::waits::never;

const HANDSHAKE: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"a","version":"1"}}}"#;

fn calling() -> Checker {
    Checker::new().call("echo", json!({}))
}

fn legacy(change: impl FnOnce(FakePluginBuilder) -> FakePluginBuilder) -> Report {
    let plugin = change(FakePlugin::mcp().era(Era::Legacy)).start();
    calling().mcp(Command::new(plugin.path())).block()
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, HANDSHAKE]);
    command
}

#[track_caller]
fn assert_findings(report: &Report, ids: &[&str]) {
    let found = [Outcome::Fail, Outcome::Warn].map(|it| report.ids(it));
    assert_eq!(found.concat(), ids, "{report}");
}

#[test]
fn a_server_that_knows_only_tools_has_those_checked() {
    let report = legacy(|it| {
        it.fault(On::method("ping"), Fault::Exit(1))
            .fault(On::method("rehearsal/unknown"), Fault::Exit(1))
    });
    assert_findings(&report, &["mcp.unknown_method", "mcp.ping"]);
    for id in ["mcp.notifications", "mcp.named_calls", "mcp.exits_on_eof"] {
        assert_eq!(report.get(id).unwrap().outcome, Outcome::Pass, "{report}");
    }
}

#[test]
fn a_crash_on_the_first_notification_is_not_laid_to_ping() {
    let report = legacy(|it| it.fault(On::method("notifications/initialized"), Fault::Exit(1)));
    assert_findings(&report, &["mcp.notifications"]);
}

#[test]
fn a_retyped_id_in_the_handshake_is_one_finding() {
    let report = legacy(|it| it.fault(On::from_fn(|it| it.id.is_some()), Fault::RetypedId));
    assert_findings(&report, &["mcp.reply_id"]);
    let starts = &report.get("mcp.starts").unwrap().detail;
    assert!(starts.starts_with("see mcp.reply_id"), "{report}");
}

#[test]
fn a_bad_frame_in_the_handshake_is_one_finding() {
    let plugin = shell(r"read -r _; printf 'Content-Length: 1\r\n\r\n{}'; exec sleep 100");
    assert_findings(&Checker::new().synaps(plugin).block(), &["synaps.framing"]);
}

#[test]
fn a_backend_that_dies_of_an_unknown_method_has_started() {
    let plugin = FakePlugin::byob()
        .fault(On::method("rehearsal_ping"), Fault::Exit(1))
        .start();
    let report = calling().byob(Command::new(plugin.path())).block();
    assert_findings(&report, &["byob.answers"]);
    report.assert_passed();
}

#[test]
fn a_plugin_that_dies_after_some_replies_is_not_said_to_have_died_of_the_probe() {
    let fourth = || On::from_fn(|it| it.number == 4).once();
    let backend = FakePlugin::byob().fault(fourth(), Fault::Exit(1)).start();
    let reports = [
        legacy(|it| it.fault(fourth(), Fault::Exit(1))),
        calling().byob(Command::new(backend.path())).block(),
    ];
    let caveat = "it ended after it had sent 2 messages; the cause may lie before this probe";
    for report in reports {
        let [id] = report.ids(Outcome::Fail)[..] else {
            panic!("{report}");
        };
        assert!(report.get(id).unwrap().detail.ends_with(caveat), "{report}");
    }
}

#[test]
fn a_reply_without_its_line_break_is_pointed_out() {
    let server = shell(r#"read -r _; printf '%s\n{}' "$0"; exec sleep 100"#);
    let _expiry = never(&["tools/list"]);
    let host = Host::builder()
        .era(Era::Legacy)
        .spawn(server)
        .block()
        .unwrap();
    let error = host.tools().block().unwrap_err();
    assert!(
        error
            .message
            .contains("no line break has followed its last 2 bytes"),
        "{error}"
    );
}

#[test]
fn a_server_that_has_closed_its_input_is_not_waited_for() {
    let server = shell(r#"read -r _; exec <&-; echo "$0"; exec sleep 100"#);
    let host = Host::builder()
        .era(Era::Legacy)
        .spawn(server)
        .block()
        .unwrap();
    let error = host.tools().block().unwrap_err();
    assert!(error.message.contains("closed its input"), "{error}");
}

#[test]
fn a_flood_of_one_fault_is_kept_in_part() {
    let server = shell(r#"read -r _; seq -f 'line %g' 500; echo "$0"; exec sleep 100"#);
    let host = Host::builder()
        .era(Era::Legacy)
        .spawn(server)
        .block()
        .unwrap();
    assert_eq!(host.violations().len(), 100);
}

#[test]
fn endless_large_pages_end_before_they_fill_the_memory() {
    crate::with_a_journal_of("2", || {
        let pages = AtomicUsize::new(0);
        let server = FakePlugin::mcp()
        .era(Era::Legacy)
        .answer_with(On::method("tools/list"), move |_| {
            let tools = vec![json!({"name": "a"}); 500];
            Ok(json!({"tools": tools, "nextCursor": pages.fetch_add(1, Ordering::Relaxed).to_string()}))
        })
        .start();
        let host = Host::spawn(Command::new(server.path())).block().unwrap();
        let error = host.tools().block().unwrap_err();
        assert_eq!(error.kind, HostErrorKind::Protocol);
        assert!(error.message.contains("which fill 1 MiB"), "{error}");
        assert!(host.violations().iter().any(|it| it.id == "mcp.paging"));
    });
}

#[test]
fn a_named_call_that_ends_in_an_error_fails_only_if_its_arguments_are_valid() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let raised = json!({"isError": true, "content": [{"type": "text", "text": "NameError: x"}]});
    let plugin = FakePlugin::mcp()
        .era(Era::Legacy)
        .describe_tool("echo", "Echoes", schema);
    let plugin = plugin.answer(On::tool("echo"), raised).start();
    let calling = |n: serde_json::Value| Checker::new().call("echo", json!({"n": n}));
    let check = |checker: Checker| checker.mcp(Command::new(plugin.path())).block();
    let report = check(calling(1.into()));
    assert_eq!(report.ids(Outcome::Fail), ["mcp.named_calls"]);
    assert!(
        report
            .get("mcp.named_calls")
            .unwrap()
            .detail
            .contains("NameError: x")
    );
    check(calling(1.into()).known_failure("mcp.named_calls")).assert_passed();
    assert_findings(&check(calling("one".into())), &[]);
}

#[test]
fn a_pattern_is_told_by_its_syntax_and_one_that_cannot_be_run_never_counts_as_kept() {
    for (pattern, outcome) in [
        (r"^(?!a)", Outcome::Skip),
        (r"^(b)(c)\2", Outcome::Skip),
        (r"^[(?=]", Outcome::Fail),
        (r"^a", Outcome::Pass),
    ] {
        let schema = json!({"type": "object", "properties": {"s": {"pattern": pattern}}});
        let tool =
            json!({"name": "echo", "inputSchema": {"type": "object"}, "outputSchema": schema});
        let report = legacy(|it| {
            it.answer(On::method("tools/list"), json!({"tools": [tool]}))
                .answer(
                    On::tool("echo"),
                    json!({"content": [], "structuredContent": {"s": "a"}}),
                )
        });
        let outcomes =
            ["mcp.tool_schemas", "mcp.structured_output"].map(|id| report.get(id).unwrap().outcome);
        assert_eq!(outcomes, [Outcome::Pass, outcome], "{pattern}: {report}");
    }
}

#[test]
fn a_server_cannot_talk_one_fault_into_another() {
    let handshake = json!({"protocolVersion": "1 was answered as 2", "capabilities": {}});
    let stray = json!({"jsonrpc": "2.0", "id": 7, "result": {}});
    let report = legacy(|it| {
        it.answer(On::handshake(), handshake)
            .fault(On::launch(), Fault::Send(stray))
    });
    let failed = report.ids(Outcome::Fail);
    assert!(
        failed.contains(&"mcp.starts") && failed.contains(&"mcp.reply_id"),
        "{report}"
    );
}
