use std::time::Duration;

use rehearsal_fakehost::HostErrorKind::{self, Exited, Plugin, Protocol, TimedOut};
use rehearsal_fakehost::mcp::{Era, Host};
use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, On};
use rehearsal_support::{Ending, ErrorKind};
use serde_json::{Value, json};

use super::{command, host, violated};
use crate::waits::{each_mode, never, never_after_fault};

/// How a call ends in each mode, and the rules that are broken. `None` is a mode that another test
/// covers, since it needs more than one call.
pub(super) fn expected(mode: Mode) -> Option<(Option<HostErrorKind>, &'static [&'static str])> {
    Some(match mode {
        Mode::Banner => (None, &["mcp.clean_stdout"]),
        Mode::Bom | Mode::Crlf => (None, &["mcp.framing"]),
        Mode::DuplicateReply => (None, &["mcp.reply_id"]),
        Mode::InvalidUtf8 | Mode::MalformedFrame => (Some(TimedOut), &["mcp.clean_stdout"]),
        Mode::CutFrame => (Some(Exited), &["mcp.clean_stdout"]),
        Mode::EndlessLine => (Some(Protocol), &["mcp.framing"]),
        Mode::WrongId => (Some(TimedOut), &["mcp.reply_id"]),
        Mode::RetypedId => (Some(Protocol), &["mcp.reply_id"]),
        Mode::Error => (Some(Plugin), &[]),
        Mode::NoReply | Mode::BlockedCancel | Mode::Reorder | Mode::StopsReading => {
            (Some(TimedOut), &[])
        }
        Mode::ProcessExit
        | Mode::CrashOnce
        | Mode::Killed
        | Mode::LeavesChild
        | Mode::ClosedStdout => (Some(Exited), &[]),
        Mode::WrongVersion | Mode::CrashLoop | Mode::EndlessCursor => return None,
        _ => (None, &[]),
    })
}

#[test]
fn each_mode_of_the_fake_gives_its_outcome() {
    let run = |mode| {
        let Some((kind, broken)) = expected(mode) else {
            return;
        };
        let plugin = FakePlugin::mcp().mode(mode).start();
        let mut endless = vec!["mcp.exits_on_eof", "mcp.exits_on_sigterm"];
        endless.extend((kind == Some(TimedOut)).then_some("tools/call"));
        let _expiry = never_after_fault(&endless, &plugin, broken.first().unwrap_or(&""));
        let host = Host::builder()
            .era(Era::Legacy)
            .line_limit(1 << 20)
            .spawn(command(&plugin))
            .block()
            .unwrap();
        let outcome = host.call_tool("echo", json!({"text": "€"})).block();
        assert_eq!(
            outcome.as_ref().err().map(|it| it.kind),
            kind,
            "{mode}: {outcome:?}"
        );
        if let Ok(result) = outcome {
            assert_eq!(result.structured["text"], "€", "{mode}");
        }
        host.shutdown().block();
        let mut violated = violated(&host);
        violated.dedup();
        assert_eq!(violated, broken, "{mode}");
    };
    each_mode(Mode::all(rehearsal_fakeplugin::Protocol::Mcp), run);
}

#[test]
fn a_crash_fails_open_and_later_calls_with_its_status_and_stderr() {
    let flood = Fault::StderrFlood {
        bytes: 1 << 20,
        newlines: true,
    };
    let plugin = FakePlugin::mcp()
        .fault(On::method("ping"), flood)
        .mode(Mode::LeavesChild)
        .start();
    let host = host(&plugin, Era::Legacy);
    host.request("ping", Value::Null).block().unwrap();
    for _ in 0..2 {
        let error = host.call_tool("echo", json!({})).block().unwrap_err();
        assert_eq!(error.message, "tools/call: the plugin exited with 3");
        assert_eq!(
            (error.ending, error.stderr.len()),
            (Some(Ending::Exited(3)), 16 << 10)
        );
    }
    let early = host
        .wait_notifications("never", 1)
        .fallible()
        .block()
        .unwrap_err();
    assert_eq!(early.kind(), ErrorKind::Impossible);
    drop(host);
    assert_eq!(plugin.wait_gone(1).block(), [Ending::Exited(3)]);
}

#[test]
fn a_timeout_cancels_the_request_and_names_the_likely_cause() {
    let plugin = FakePlugin::mcp().mode(Mode::WrongId).start();
    let _expiry = never_after_fault(&["tools/call"], &plugin, "mcp.reply_id");
    let host = Host::spawn(command(&plugin)).block().unwrap();
    let error = host.call_tool("echo", json!({})).block().unwrap_err();
    let start = "tools/call: no reply within 60s; its last violation was mcp.reply_id";
    assert!(error.message.starts_with(start), "{error}");
    plugin.wait_calls("notifications/cancelled", 1).block();
}

#[test]
fn a_line_may_be_as_long_as_the_limit_and_no_longer() {
    for (size, kind) in [(50_000, None), (50_000 + 1, Some(Protocol))] {
        let plugin = FakePlugin::mcp()
            .fault(On::any_tool(), Fault::Size(size))
            .start();
        let host = Host::builder()
            .line_limit(50_000)
            .spawn(command(&plugin))
            .block()
            .unwrap();
        assert_eq!(
            host.call_tool("echo", json!({}))
                .block()
                .err()
                .map(|it| it.kind),
            kind
        );
    }
}

#[test]
fn shutdown_escalates_as_far_as_it_has_to() {
    let cases = [
        (Mode::Valid, 0, Ending::Exited(0)),
        (Mode::IgnoresEof, 1, Ending::Signalled(15)),
        (Mode::IgnoresSigterm, 2, Ending::Signalled(9)),
    ];
    for (mode, ignored, ending) in cases {
        let _expiry = never(&["mcp.exits_on_eof", "mcp.exits_on_sigterm"][..ignored]);
        let plugin = FakePlugin::mcp().mode(mode).start();
        let builder = Host::builder().grace(Duration::from_secs(60));
        let host = builder.spawn(command(&plugin)).block().unwrap();
        assert_eq!(host.shutdown().block(), ending);
        assert_eq!(host.tools().block().unwrap_err().ending, Some(ending));
    }
}

#[test]
fn dropping_the_host_releases_its_calls() {
    let plugin = FakePlugin::mcp().mode(Mode::NoReply).start();
    let host = host(&plugin, Era::Modern);
    let call = host.call_tool("echo", json!({}));
    plugin.wait_fired(1).block();
    drop(host);
    assert_eq!(call.block().unwrap_err().kind, HostErrorKind::Stopped);
}
