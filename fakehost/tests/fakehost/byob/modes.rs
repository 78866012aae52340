//! Every mode of the fake, through the host and through the check.

use std::process::Command;
use std::time::Duration;

use rehearsal_fakehost::{Checker, HostErrorKind, Outcome};
use rehearsal_fakeplugin::{FakePlugin, Mode, Protocol};
use rehearsal_support::eventually;
use serde_json::json;

use super::{echo, hosting, patient, violated};
use crate::waits::{each_mode, is_about_an_end, never, never_after_fault};

const SHORT: Duration = Duration::from_millis(100);

/// How a call ends, if it ever does.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Answered,
    Lost,
    Fails(HostErrorKind),
}

/// The end of a call, the host's violation, and what the check fails or warns of.
fn expected(mode: Mode) -> (Call, &'static str, &'static [&'static str]) {
    use Call::{Answered, Fails, Lost};
    use Mode::*;
    match mode {
        Valid | Crlf | SplitWrite | Drip | LargeReply | AtLimit | SlowOutput | SlowStart
        | EarlyNotification | NotificationFlood | StderrFlood => (Answered, "", &[]),
        Banner => (Answered, "clean_stdout", &["clean_stdout"]),
        Bom | InvalidUtf8 | MalformedFrame => {
            (Lost, "clean_stdout", &["clean_stdout", "named_calls"])
        }
        CutFrame => (
            Fails(HostErrorKind::Exited),
            "clean_stdout",
            &["clean_stdout", "named_calls"],
        ),
        Oversize | EndlessLine => (Lost, "line_limit", &["line_limit", "named_calls"]),
        Error => (Fails(HostErrorKind::Plugin), "", &["named_calls"]),
        NoReply | BlockedCancel | Reorder => (Lost, "", &["named_calls"]),
        DuplicateReply => (Answered, "reply_id", &["reply_id"]),
        WrongId | RetypedId => (Lost, "reply_id", &["reply_id", "named_calls"]),
        ProcessExit | CrashOnce | Killed | LeavesChild => {
            (Fails(HostErrorKind::Exited), "", &["named_calls"])
        }
        CrashLoop => (Fails(HostErrorKind::Exited), "", &["starts"]),
        ExitWhenIdle => (Answered, "", &["stays_up"]),
        ClosedStdout => (
            Fails(HostErrorKind::Exited),
            "stays_up",
            &["stays_up", "named_calls"],
        ),
        StopsReading => (Lost, "", &["answers"]),
        IgnoresEof => (Answered, "", &["exits_on_eof"]),
        IgnoresSigterm => (Answered, "", &["exits_on_eof", "exits_on_sigterm"]),
        IgnoresShutdown => (Answered, "", &["exits_on_shutdown", "exits_on_eof"]),
        other => panic!("nothing is expected of {other}"),
    }
}

#[test]
fn the_host_reacts_to_each_as_byob_does() {
    each_mode(Mode::all(Protocol::Byob), |mode| {
        let (call, violation, _) = expected(mode);
        let plugin = FakePlugin::byob().mode(mode).start();
        let _expiry = match mode {
            Mode::ClosedStdout => never(&["exit"]),
            _ => never(&["byob.exits_on_shutdown"]),
        };
        let host = std::sync::Arc::new(hosting(patient(), &plugin));
        let outcome = host.call_tool("echo", json!({"a": 1}));
        if !violation.is_empty() {
            let (host, id) = (host.clone(), format!("byob.{violation}"));
            eventually(id.clone(), move || violated(&host).contains(&&*id)).block();
        } else if mode != Mode::Valid {
            plugin.wait_fired(1).block();
        }
        if call == Call::Lost {
            host.cancel();
        }
        let got = match outcome.block() {
            Ok(result) if result["a"] == 1 => Call::Answered,
            Ok(other) => panic!("the result is {other}"),
            Err(error) if error.kind == HostErrorKind::Cancelled => Call::Lost,
            Err(error) => Call::Fails(error.kind),
        };
        assert_eq!(got, call);
        assert_eq!(violated(&host).len(), usize::from(!violation.is_empty()));
        if mode == Mode::ExitWhenIdle {
            host.wait_exits(1).block();
        } else if mode == Mode::BlockedCancel {
            plugin.wait_fired(2).block();
        }
    });
}

#[test]
fn the_check_names_each() {
    each_mode(Mode::all(Protocol::Byob), |mode| {
        let plugin = FakePlugin::byob().mode(mode).allow_unreached().start();
        let (call, violation, wanted) = expected(mode);
        let ends = wanted.iter().filter(|it| is_about_an_end(it));
        let ends = Vec::from_iter(ends.map(|it| format!("byob.{it}")));
        let _expiry = match mode {
            Mode::StopsReading => never_after_fault(&["rehearsal_ping", "tool"], &plugin, ""),
            Mode::ClosedStdout => never(&["exit"]),
            _ if call == Call::Lost => never_after_fault(&["tool"], &plugin, violation),
            _ => never(&Vec::from_iter(ends.iter().map(String::as_str))),
        };
        let report = Checker::new()
            .grace(super::NEVER)
            .call("echo", json!({}))
            .byob(Command::new(plugin.path()))
            .block();
        let found = report
            .checks
            .iter()
            .filter(|it| matches!(it.outcome, Outcome::Fail | Outcome::Warn));
        let found = Vec::from_iter(found.map(|it| it.id.trim_start_matches("byob.")));
        assert_eq!(found, wanted, "{report}");
        assert_eq!(plugin.fired().is_empty(), mode == Mode::Valid);
    });
}

#[test]
fn noise_is_kept_with_stderr_and_is_a_fault() {
    let plugin = FakePlugin::byob().mode(Mode::Banner).start();
    let host = hosting(patient(), &plugin);
    echo(&host).unwrap();
    assert_eq!(host.stderr(), "(stdout) demo 1.0 ready\n");
    let fault = "stdout is for protocol messages, and it is not JSON: demo 1.0 ready";
    assert_eq!(host.status().faults, [fault]);
}

#[test]
fn a_backend_that_outlasts_its_grace_is_killed() {
    let plugin = FakePlugin::byob().mode(Mode::IgnoresShutdown).start();
    let host = hosting(patient().grace(SHORT), &plugin);
    echo(&host).unwrap();
    host.stop().block();
    plugin.wait_gone(1).block();
    assert_eq!(violated(&host), ["byob.exits_on_shutdown"]);
}
