use std::io::Write;
use std::time::Duration;

use rehearsal_fakesock::{Fault, Inbox};
use rehearsal_support::ErrorKind;

use crate::{dial, post, user};

/// The failure's lines, without the times.
fn lines(error: &rehearsal_support::Error) -> Vec<String> {
    let untimed = |line: &str| {
        line.split_once("ms ")
            .map_or(line, |(_, rest)| rest)
            .to_owned()
    };
    error.to_string().lines().map(untimed).collect()
}

#[test]
fn a_timeout_shows_what_arrived_without_the_token() {
    let inbox = Inbox::builder().token("sesame").start();
    let auth = "{\"type\":\"auth\",\"token\":\"sesame\"}\n";
    post(&inbox, [auth, &user("hello"), "sesame\n"].concat());
    let error = inbox
        .wait_frames(2)
        .within(Duration::ZERO)
        .fallible()
        .block()
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert_eq!(
        lines(&error),
        [
            "inbox: wanted 2 frames within 0ns, got 1",
            "connection 0: accepted",
            "connection 0: auth, with the right token",
            "connection 0: frame \"hello\"",
            "connection 0: invalid line \"[masked]\": not JSON: expected value at column 1",
            "connection 0: closed by the poster",
        ]
    );
}

#[test]
fn a_timeout_points_out_a_forgotten_newline() {
    let inbox = Inbox::start();
    let mut poster = dial(&inbox);
    poster.write_all(b"{}").unwrap();
    let wait = inbox.wait_frames(1).within(Duration::ZERO).fallible();
    assert_eq!(
        lines(&wait.block().unwrap_err())[1..],
        [
            "connection 0: accepted",
            "  Connection 0 has sent 2 bytes that no newline has ended yet."
        ]
    );
}

#[test]
fn a_wait_fails_early_once_nothing_can_come() {
    let forever = |inbox: &Inbox| inbox.wait_done(1).within(Duration::MAX).fallible();
    let inbox = Inbox::start();
    let wait = forever(&inbox);
    inbox.close();
    assert_eq!(
        lines(&wait.block().unwrap_err()),
        [
            "inbox: wanted 1 finished connection, got 0, but the inbox is closed",
            "  Nothing arrived."
        ]
    );

    let inbox = Inbox::start();
    inbox.abandon();
    let error = forever(&inbox).block().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Impossible);
    assert!(
        error.to_string().contains("but the inbox is abandoned"),
        "{error}"
    );
}

#[test]
#[should_panic(expected = "the fault CloseAfterLines(2) never fired")]
fn a_fault_that_never_fired_fails_the_test() {
    let inbox = Inbox::start();
    inbox.fault(Fault::CloseAfterLines(2));
    post(&inbox, user("only one"));
}

#[test]
#[should_panic(expected = "the fault CloseAfterLines(1) never fired")]
fn a_line_that_only_the_posters_close_ended_fires_no_fault() {
    let inbox = Inbox::start();
    inbox.fault(Fault::CloseAfterLines(1));
    post(&inbox, user("only one").trim_end());
}

#[test]
fn that_check_can_be_waived() {
    let inbox = Inbox::start();
    inbox.fault(Fault::CloseAfterLines(2));
    inbox.allow_unreached();
    assert_eq!(post(&inbox, user("only one")).frames, ["only one"]);
}

#[test]
fn verify_makes_that_check_early_and_once() {
    let inbox = Inbox::start();
    inbox.fault(Fault::CloseAfterLines(1));
    dial(&inbox).write_all(user("one").as_bytes()).unwrap();
    inbox.verify();
    inbox.fault(Fault::CloseAfterLines(2));
    let error = inbox.try_verify().unwrap_err();
    assert_eq!(
        lines(&error)[0],
        "inbox: the fault CloseAfterLines(2) never fired"
    );
}
