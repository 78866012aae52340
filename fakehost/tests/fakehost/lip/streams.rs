//! The commit rule, the order of events, and an Execute that is under way.

use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rehearsal_fakehost::lip::{Execution, Host};
use rehearsal_fakehost::{HostErrorKind, Record};
use rehearsal_fakeplugin::lip::{FakeBackend, Mode, Reply};
use rehearsal_fakeplugin::{Fault, On};
use rehearsal_support::eventually;
use rehearsal_wire::grpc::{Code, Status};
use rehearsal_wire::lip::{
    CancelReason, ErrorCode, Event, Method, PluginError, Reasoning, TerminalStatus, Usage,
};

use super::puppet::{Act, Puppet};
use super::{ask, assert_has, command, faulty, replying, spawn, violated};
use crate::waits::never_once;

fn opened() -> Reply {
    Reply::new().events([Event::ResponseStarted, Event::MessageStarted])
}

fn stream(host: &Host) -> Execution {
    host.stream(host.invocation("m", "hi"))
}

fn frames_read(host: &Host) -> usize {
    let is_frame = |record: &Record| matches!(record, Record::Received { message, .. } if message["method"] == "Execute");
    host.journal().into_iter().filter(is_frame).count()
}

#[test]
fn eight_kinds_of_event_commit_the_output() {
    let text = || "x".to_owned();
    let mut thought = Reasoning::default();
    (thought.dialect, thought.opaque) = (text(), Some("{}".into()));
    let cases = [
        (Event::TextDelta(String::new()), true),
        (Event::ReasoningDelta(text()), true),
        (Event::ReasoningOpaqueDelta(vec![1]), true),
        (Event::ReasoningPart(thought), true),
        (
            Event::ToolCallStarted {
                id: text(),
                name: text(),
            },
            true,
        ),
        (
            Event::ToolCallArgsDelta {
                id: text(),
                delta: text(),
            },
            true,
        ),
        (Event::AssistantImageRef(text()), true),
        (Event::AssistantFileRef(text()), true),
        (Event::ReasoningSignatureDelta(text()), false),
        (Event::ToolCallFinished { id: text() }, false),
        (Event::UsageDelta(Usage::new(1, 1)), false),
        (Event::Warning(text()), false),
    ];
    let busy = PluginError::new(ErrorCode::ProviderTransient, "busy").retryable();
    let replies = cases
        .iter()
        .map(|(event, _)| opened().event(event.clone()).fail(busy.clone()));
    let backend = replies
        .fold(FakeBackend::builder(), |it, reply| it.reply(reply))
        .start();
    let host = spawn(&backend);
    for (event, commits) in cases {
        let failure = ask(&host).unwrap_err();
        assert_eq!(
            (&*failure.code, &*failure.message),
            ("provider_transient", "busy")
        );
        assert_eq!(
            (failure.committed, failure.retryable),
            (commits, !commits),
            "{event:?}"
        );
        assert_eq!(failure.partial.events.last(), Some(&event));
    }
    assert_eq!(host.violations(), []);
}

#[test]
fn a_plugin_can_say_itself_that_output_is_committed() {
    let mut error = PluginError::new(ErrorCode::Unavailable, "gone").retryable();
    error.output_committed = true;
    let backend = replying(Reply::new().fail(error));
    let failure = ask(&spawn(&backend)).unwrap_err();
    assert_eq!(
        failure.to_string(),
        "unavailable (after output was committed): Execute: gone"
    );
}

#[test]
fn events_out_of_order_are_delivered_with_one_violation() {
    use Event::{
        MessageStarted as Message, ResponseFinished as Finished, ResponseStarted as Started,
    };
    let (text, usage) = (
        Event::TextDelta("x".into()),
        Event::UsageDelta(Usage::new(1, 1)),
    );
    for (events, evidence) in [
        (
            vec![
                Started,
                usage.clone(),
                Message,
                text.clone(),
                Message,
                Finished,
            ],
            None,
        ),
        (
            vec![usage.clone(), text.clone()],
            Some("usage_delta came before response_started"),
        ),
        (
            vec![Started, Started],
            Some("response_started came a second time"),
        ),
        (
            vec![Started, text.clone(), Finished],
            Some("text_delta came before message_started"),
        ),
        (
            vec![Started, Finished, usage],
            Some("usage_delta came after the reply's last event"),
        ),
        (
            vec![Started, Message, text],
            Some("it succeeded without response_finished"),
        ),
    ] {
        let backend = replying(Reply::new().events(events.clone()));
        let host = spawn(&backend);
        assert_eq!(ask(&host).unwrap().events, events);
        let details: Vec<_> = host.violations().into_iter().map(|it| it.detail).collect();
        assert_eq!(details, Vec::from_iter(evidence));
    }
}

#[test]
fn events_come_ahead_of_the_error_whose_text_is_kept() {
    let reply = opened().event(Event::TextDelta("so".into()));
    let backend = replying(reply.abort(Status::new(Code::Internal, "disk full")));
    let host = spawn(&backend);
    let execution = stream(&host);
    let events = Vec::from_iter(std::iter::from_fn(|| execution.next_event().block()));
    assert_eq!((events.len(), host.pid()), (3, None));
    let failure = execution.finish().block().unwrap_err();
    assert_eq!(
        (&*failure.message, failure.partial.events),
        ("transport_death", events)
    );
    assert_eq!(failure.cause.message, "Execute: disk full (Internal)");
    assert_eq!(violated(&host), ["lip.terminal"]);
}

#[test]
fn a_reset_or_a_drop_cancels_the_call_and_spares_the_plugin() {
    let endless = || opened().until_cancelled();
    let backend = FakeBackend::builder()
        .reply(endless())
        .reply(endless())
        .start();
    let host = spawn(&backend);
    let execution = stream(&host);
    execution.next_event().block();
    execution.reset();
    let failure = execution.finish().block().unwrap_err();
    assert_eq!(
        (&*failure.code, failure.retryable, failure.killed),
        ("canceled", true, false)
    );
    stream(&host).next_event().block();
    for outcome in backend.wait_finished(Method::Execute, 2).block() {
        assert_eq!(outcome.unwrap_err().code, Code::Cancelled);
    }
    assert_eq!(ask(&host).unwrap().text(), "ok");
    assert_eq!(host.violations(), []);
}

#[test]
fn a_cancel_frame_is_acknowledged() {
    let backend = replying(opened().until_cancelled());
    let host = spawn(&backend);
    let execution = stream(&host);
    execution.cancel(CancelReason::Client);
    let answer = execution.finish().block().unwrap();
    assert_eq!(answer.cancel_outcome, Some(CancelReason::Client));
    assert_eq!(
        (answer.status, host.violations()),
        (Some(TerminalStatus::Cancelled), vec![])
    );
}

#[test]
fn an_explicit_cancel_of_blocked_cancel_gets_it_killed() {
    let cancels: [fn(&Execution); 2] = [Execution::end_input, |it| it.cancel(CancelReason::Host)];
    for cancel in cancels {
        let backend = FakeBackend::start(Mode::BlockedCancel);
        let host = spawn(&backend);
        let execution = stream(&host);
        cancel(&execution);
        let failure = execution.finish().block().unwrap_err();
        assert_eq!(
            (&*failure.code, failure.retryable, failure.killed),
            ("transport", true, true)
        );
        assert_has(failure, "fake:blocked_cancel");
    }
}

#[test]
fn one_execute_runs_at_a_time_and_shutdown_waits_for_it() {
    let backend = replying(opened().until_cancelled());
    let host = spawn(&backend);
    let first = stream(&host);
    let second = host.execute(host.invocation("m", "hi"));
    let shutdown = host.shutdown();
    first.next_event().block();
    host.health().block().unwrap();
    assert_eq!(backend.execute_count(), 1);
    first.end_input();
    assert_eq!(second.block().unwrap().text(), "ok");
    shutdown.block().unwrap();
}

#[test]
fn the_host_stops_reading_while_64_events_wait() {
    let deltas = vec![Event::TextDelta("x".into()); 200];
    let backend = replying(opened().events(deltas).event(Event::ResponseFinished));
    let host = Arc::new(spawn(&backend));
    let execution = stream(&host);
    backend.wait_finished(Method::Execute, 1).block();
    // Its reply comes behind all the frames.
    host.health().block().unwrap();
    let watched = host.clone();
    eventually("a full buffer", move || frames_read(&watched) > 65).block();
    // ACCEPTED, the buffer, and the event in hand.
    assert_eq!(frames_read(&host), 66);
    assert_eq!(execution.finish().block().unwrap().text().len(), 200);
}

#[test]
fn a_stream_that_nobody_reads_holds_up_the_plugin_but_no_other_call() {
    let deltas = vec![Event::TextDelta("x".repeat(64 << 10)); 8];
    let backend = replying(opened().events(deltas).event(Event::ResponseFinished));
    let builder = Host::builder().queue_limit(1);
    let host = builder.spawn(command(&backend)).block().unwrap();
    let execution = stream(&host);
    backend.wait_executes(1).block();
    for _ in 0..2 {
        host.health().block().unwrap();
    }
    assert!(frames_read(&host) <= 3);
    assert_eq!(execution.finish().block().unwrap().text().len(), 8 << 16);
}

#[test]
fn the_host_waits_for_the_end_of_the_call_but_ignores_an_exit_after_the_terminal_frame() {
    let puppet = Puppet::start().on(Method::Execute, Act::around([]).left_open());
    let expiry = never_once(&["Execute"], |it| it.saw("terminal"));
    let host = puppet.host();
    assert_eq!(ask(&host).unwrap_err().cause.kind, HostErrorKind::TimedOut);
    assert_eq!(violated(&host), ["lip.terminal"]);
    drop(expiry);

    let host = Arc::new(puppet.host());
    let (outcome, watched) = (host.execute(host.invocation("m", "hi")), host.clone());
    eventually("the terminal frame", move || frames_read(&watched) == 5).block();
    kill(Pid::from_raw(host.pid().unwrap() as i32), Signal::SIGKILL).unwrap();
    assert_eq!(
        outcome.block().unwrap().status,
        Some(TerminalStatus::Success)
    );
}

#[test]
fn a_flood_that_never_ends_is_cut_off_by_the_timeout() {
    let backend = faulty(On::any_tool(), Fault::Flood(usize::MAX));
    let _expiry = never_once(&["Execute"], |it| it.saw("diagnostic"));
    let host = spawn(&backend);
    let failure = ask(&host).unwrap_err();
    assert_eq!(failure.cause.kind, HostErrorKind::TimedOut);
    assert!(!failure.partial.diagnostics.is_empty());
}
