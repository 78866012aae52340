//! Every mode of the fake, through the host and through the check.

use rehearsal_fakehost::clock::Expiry;
use rehearsal_fakehost::lip::Host;
use rehearsal_fakehost::{Checker, Outcome};
use rehearsal_fakeplugin::Protocol;
use rehearsal_fakeplugin::lip::{FakeBackend, Mode};
use rehearsal_staging::lip::Root;
use serde_json::json;

use super::{ask, assert_has, violated};
use crate::waits::never_once;

fn endless_waits(mode: Mode, backend: &FakeBackend) -> Expiry {
    let methods: &[&str] = match mode {
        Mode::BlockedCancel | Mode::NoReply | Mode::Reorder => &["Execute"],
        Mode::StopsReading => &["Describe", "Configure"],
        Mode::IgnoresShutdown => &["CloseInstance"],
        Mode::ClosedStdout => &["exit"],
        _ => &[],
    };
    let backend = backend.clone();
    never_once(methods, move |_| match mode {
        Mode::BlockedCancel => backend.execute_count() > 0,
        _ => !backend.fired().is_empty(),
    })
}

fn through_host(mode: Mode) -> String {
    let backend = FakeBackend::start(mode);
    let root = Root::builder().fake(&backend).build();
    let _expiry = endless_waits(mode, &backend);
    let host = match Host::load(root.path()).block() {
        Ok(host) => host,
        Err(error) => {
            assert!(error.message.starts_with("handshake_failed: "), "{error}");
            assert!(error.ending.is_some(), "{error}");
            return format!("handshake_failed by {:?}", error.kind);
        }
    };
    let mut words = match ask(&host) {
        Ok(_) => vec!["clean".to_owned()],
        Err(failure) => {
            assert!(!failure.killed || host.pid().is_none());
            let mut words = vec![format!("{} by {:?}", failure.code, failure.cause.kind)];
            words.extend(failure.retryable.then(|| "retryable".into()));
            words.extend(failure.killed.then(|| "killed".into()));
            words
        }
    };
    words.extend(violated(&host).into_iter().map(Into::into));
    words.join(", ")
}

/// The ids that fail, and then those that warn.
fn through_check(mode: Mode) -> String {
    let backend = FakeBackend::start(mode);
    let root = Root::builder().fake(&backend).build();
    let _expiry = endless_waits(mode, &backend);
    let checker = Checker::new().call("fake", json!({}));
    let report = checker.path(root.path()).block();
    if mode == Mode::ExitWhenIdle {
        assert!(!report.passed(), "{report}");
        assert_has(report, "the plugin exited with 0");
        return "whichever call comes next".into();
    }
    let [failed, warned] = [Outcome::Fail, Outcome::Warn].map(|it| report.ids(it).join(" "));
    format!("{failed} | {warned}")
        .replace("lip.", "")
        .trim()
        .into()
}

macro_rules! modes {
    ($($name:ident $mode:ident $host:literal, $check:literal;)*) => {
        $(#[test]
        fn $name() {
            assert_eq!([through_host(Mode::$mode), through_check(Mode::$mode)], [$host, $check]);
        })*

        #[test]
        fn every_mode_is_listed() {
            let mut unlisted = Mode::all(Protocol::Lip);
            unlisted.retain(|mode| ![$(Mode::$mode),*].contains(mode));
            assert_eq!(unlisted, []);
        }
    };
}

// Like upstream's, the fake's own modes send no opening events.
modes! {
    valid Valid "clean", "|";
    malformed_frame MalformedFrame "transport by Protocol, retryable, killed, lip.frame_shape", "frame_shape |";
    slow_output SlowOutput "transport by Plugin, retryable, killed, lip.terminal", "named_calls terminal |";
    blocked_cancel BlockedCancel "canceled by TimedOut, retryable", "named_calls |";
    process_exit ProcessExit "transport by Exited, retryable, killed, lip.terminal", "named_calls terminal |";
    commit_then_fail CommitThenFail "transport by Plugin, killed, lip.event_order, lip.terminal", "named_calls terminal event_order |";
    duplicate_terminal DuplicateTerminal "protocol by Protocol, retryable, killed, lip.event_order, lip.terminal", "terminal event_order |";
    oversize Oversize "protocol by Protocol, retryable, killed, lip.frame_size", "frame_size |";
    shutdown Shutdown "handshake_failed by Plugin", "check.named_tools | configure";
    unauthorized_peer UnauthorizedPeer "handshake_failed by Plugin", "check.named_tools | configure";
    unknown_event_kind UnknownEventKind "protocol by Protocol, retryable, killed, lip.frame_shape", "frame_shape |";
    secret_terminal SecretTerminal "unavailable by Plugin, lip.no_secrets", "named_calls | no_secrets";
    exact_reasoning_event ExactReasoningEvent "clean, lip.event_order", "event_order | usage shows_capabilities";

    drip Drip "clean", "|";
    invalid_utf8 InvalidUtf8 "transport by Protocol, killed, lip.frame_shape", "frame_shape |";
    cut_frame CutFrame "transport by Plugin, killed, lip.terminal", "named_calls terminal |";
    wrong_length WrongLength "transport by Protocol, killed, lip.frame_shape", "frame_shape |";
    large_reply LargeReply "clean", "|";
    at_limit AtLimit "clean", "|";
    error Error "transport by Plugin, retryable, killed, lip.terminal", "named_calls terminal |";
    no_reply NoReply "canceled by TimedOut, retryable", "named_calls |";
    duplicate_reply DuplicateReply "protocol by Protocol, killed, lip.terminal", "terminal |";
    reorder Reorder "canceled by TimedOut, retryable", "named_calls |";
    wrong_version WrongVersion "handshake_failed by Protocol", "negotiation |";
    notification_flood NotificationFlood "clean", "|";
    slow_start SlowStart "clean", "|";
    crash_once CrashOnce "transport by Exited, retryable, killed, lip.terminal", "named_calls terminal |";
    crash_loop CrashLoop "handshake_failed by Exited", "starts |";
    exit_when_idle ExitWhenIdle "clean", "whichever call comes next";
    killed Killed "transport by Exited, retryable, killed, lip.terminal", "named_calls terminal |";
    closed_stdout ClosedStdout "transport by Exited, retryable, killed, lip.terminal", "named_calls terminal |";
    stops_reading StopsReading "handshake_failed by TimedOut", "descriptor |";
    stderr_flood StderrFlood "clean, lip.pipe_capacity", "pipe_capacity |";
    ignores_eof IgnoresEof "clean", "|";
    ignores_shutdown IgnoresShutdown "clean", "close |";
    ignores_sigterm IgnoresSigterm "clean", "|";
    leaves_child LeavesChild "transport by Exited, retryable, killed, lip.terminal", "named_calls terminal |";
}
