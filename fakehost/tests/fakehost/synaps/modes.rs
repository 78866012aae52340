//! What the host and the check make of each mode of the fake.

use std::process::Command;

use rehearsal_fakehost::HostErrorKind::{self, Exited, Plugin, Protocol as Broke, TimedOut};
use rehearsal_fakehost::Outcome;
use rehearsal_fakehost::clock::Expiry;
use rehearsal_fakeplugin::{FakePlugin, Mode, Protocol};

use super::*;
use crate::waits::is_about_an_end;

fn fake(name: &str) -> FakePlugin {
    let mode = Mode::named(Protocol::Synaps, name).unwrap();
    FakePlugin::synaps().mode(mode).start()
}

fn endless_waits(mode: &str, plugin: &FakePlugin, findings: &str) -> Expiry {
    let ids = Vec::from_iter(findings.split(' ').map(|it| format!("synaps.{it}")));
    let ids = ids.iter().map(String::as_str);
    let deaf = [
        "info.get",
        "tool.call",
        "rehearsal.unknown",
        "synaps.answers",
    ];
    match mode {
        "stops_reading" => never_after_fault(&deaf, plugin, ""),
        "closed_stdout" => never(&["exit"]),
        _ if findings.contains("answers") => {
            let cause = ids.clone().find(|id| *id != "synaps.answers");
            never_after_fault(&["tool.call"], plugin, cause.unwrap_or_default())
        }
        _ => never(&Vec::from_iter(ids.filter(|id| is_about_an_end(id)))),
    }
}

fn host_meets(mode: &str, failure: Option<HostErrorKind>, violations: &str) {
    let plugin = fake(mode);
    let _expiry = endless_waits(mode, &plugin, violations);
    let host = match builder().spawn(Command::new(plugin.path())).block() {
        Ok(host) => host,
        Err(error) => return assert_eq!(Some(error.kind), failure, "{error}"),
    };
    let outcome = echo(&host, "€").map_err(|error| error.kind);
    assert_eq!(outcome, failure.map_or(Ok(json!("€")), Err));
    if failure.is_none() {
        // All that followed the reply has been read once this is answered.
        host.info().block().unwrap();
    }
    assert_eq!(broken(&host).join(" "), violations);
}

fn check_meets(mode: &str, findings: &str) {
    let plugin = fake(mode);
    let _expiry = endless_waits(mode, &plugin, findings);
    let report = checker().synaps(Command::new(plugin.path())).block();
    let found = [Outcome::Fail, Outcome::Warn].map(|outcome| report.ids(outcome));
    assert_eq!(
        found.concat().join(" ").replace("synaps.", ""),
        findings,
        "{report}"
    );
}

/// A row has the kind of error of a tool call, the host's violations, and the check's findings.
macro_rules! modes {
    ($($name:ident: $failure:expr, $violations:literal, $findings:literal;)+) => {
        $(mod $name {
            use super::*;

            #[test]
            fn host() {
                host_meets(stringify!($name), $failure, $violations);
            }

            #[test]
            fn check() {
                check_meets(stringify!($name), $findings);
            }
        })+

        #[test]
        fn every_mode_has_a_row() {
            let all = Mode::all(Protocol::Synaps).into_iter().map(Mode::name);
            assert_eq!(Vec::from_iter(all), [$(stringify!($name)),+]);
        }
    };
}

modes! {
    valid: None, "", "";
    banner: None, "clean_stdout", "clean_stdout";
    bom: Some(Broke), "clean_stdout framing", "framing clean_stdout";
    bare_lf: None, "", "";
    split_write: None, "", "";
    drip: None, "", "";
    invalid_utf8: Some(Broke), "framing", "framing";
    malformed_frame: Some(Broke), "framing", "framing";
    cut_frame: Some(Exited), "framing stays_up", "framing stays_up";
    wrong_length: Some(Broke), "framing", "framing";
    missing_length: Some(Broke), "framing", "framing";
    unframed: Some(TimedOut), "answers clean_stdout", "clean_stdout answers";
    large_reply: None, "", "";
    at_limit: None, "", "";
    oversize: Some(Broke), "frame_size", "frame_size";
    endless_line: Some(Broke), "framing", "framing";
    error: Some(Plugin), "", "named_calls";
    no_reply: Some(TimedOut), "answers", "answers";
    slow_output: None, "", "";
    duplicate_reply: None, "reply_id", "reply_id";
    reorder: Some(TimedOut), "answers", "answers";
    wrong_id: Some(TimedOut), "answers reply_id", "reply_id answers";
    retyped_id: Some(TimedOut), "answers reply_id", "reply_id answers";
    wrong_version: Some(Broke), "", "initialize";
    early_notification: None, "", "";
    notification_flood: None, "", "";
    slow_start: None, "", "";
    process_exit: Some(Exited), "stays_up", "stays_up";
    crash_once: None, "stays_up", "stays_up";
    crash_loop: Some(Exited), "", "starts";
    exit_when_idle: None, "stays_up", "stays_up";
    killed: Some(Exited), "stays_up", "stays_up";
    closed_stdout: Some(Exited), "stays_up", "stays_up";
    stops_reading: Some(TimedOut), "answers", "answers";
    stderr_flood: None, "", "";
    ignores_eof: None, "", "exits_on_eof";
    ignores_shutdown: None, "", "shutdown exits_on_eof";
    ignores_sigterm: None, "", "exits_on_eof exits_on_sigterm";
    leaves_child: Some(Exited), "stays_up", "stays_up leaves_no_child";
}
