//! Every mode of the fake, through the host and through the check.

use std::process::Command;
use std::time::Duration;

use rehearsal_fakehost::byob::Host;
use rehearsal_fakehost::{Checker, HostErrorKind, Outcome};
use rehearsal_fakeplugin::{FakePlugin, Mode, Protocol};
use rehearsal_support::eventually;
use serde_json::json;

use super::{NEVER, echo, hosting, patient, violated};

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

/// Most of the time goes to waiting, so the modes share it.
fn each_mode(test: fn(Mode)) {
    std::thread::scope(|scope| {
        for mode in Mode::all(Protocol::Byob) {
            let thread = std::thread::Builder::new().name(mode.to_string());
            thread.spawn_scoped(scope, move || test(mode)).unwrap();
        }
    });
}

#[test]
fn the_host_reacts_to_each_as_byob_does() {
    each_mode(|mode| {
        let (call, violation, _) = expected(mode);
        let plugin = FakePlugin::byob().mode(mode).start();
        let host = std::sync::Arc::new(hosting(Host::builder().backoff(NEVER), &plugin));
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
    each_mode(|mode| {
        let plugin = FakePlugin::byob().mode(mode).allow_unreached().start();
        let (call, _, wanted) = expected(mode);
        // Only what has to run out is short.
        let seconds = |is_short| Duration::from_secs(if is_short { 5 } else { 30 });
        let lingers = wanted.iter().any(|it| it.starts_with("exits")) || mode == Mode::ClosedStdout;
        let checker = Checker::new()
            .timeout(seconds(call == Call::Lost))
            .grace(seconds(lingers) / 2);
        let report = checker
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
