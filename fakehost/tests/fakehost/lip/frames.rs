//! The rules and bounds of a reply's frames, and the real host's code for each.

use rehearsal_fakehost::lip::{Answer, Failure, Host};
use rehearsal_wire::grpc::Code;
use rehearsal_wire::lip::proto::{
    self, CanonicalEvent, EventKind, ExecuteServerFrame, Protobuf, RawJson, ServerFrameKind,
};
use rehearsal_wire::lip::{
    CancelReason, Event, Frame, Method, TerminalStatus, Usage, encode_frame,
};

use super::puppet::{Act, Puppet, event, every_feature, frame, terminal};
use super::{ask, assert_has, violated};

fn play(act: Act) -> (Result<Answer, Failure>, Vec<&'static str>) {
    let puppet = Puppet::start().on(Method::Negotiate, Act::reply(every_feature()));
    let puppet = puppet.on(Method::Execute, act);
    let host = puppet.host();
    (ask(&host), violated(&host))
}

#[track_caller]
fn assert_killed(act: Act, code: &str, id: &str, evidence: &str) {
    let (outcome, violated) = play(act);
    let failure = outcome.expect_err(evidence);
    assert_has(&failure, evidence);
    assert_eq!(
        (&*failure.code, failure.killed, violated),
        (code, true, vec![id]),
        "{failure}"
    );
}

#[track_caller]
fn assert_clean(act: Act) -> Answer {
    let (outcome, violated) = play(act);
    assert_eq!(violated, [""; 0]);
    outcome.unwrap()
}

fn changed(
    mut frame: ExecuteServerFrame,
    change: impl FnOnce(&mut ExecuteServerFrame),
) -> ExecuteServerFrame {
    change(&mut frame);
    frame
}

fn of_kind(kind: EventKind, change: impl FnOnce(&mut CanonicalEvent)) -> ExecuteServerFrame {
    changed(event(Event::Unknown(kind.into())), |frame| {
        change(frame.event.as_mut().unwrap())
    })
}

fn reasoning(change: impl FnOnce(&mut CanonicalEvent)) -> ExecuteServerFrame {
    of_kind(EventKind::ReasoningPart, |event| {
        (event.reasoning_dialect, event.reasoning_opaque) = (Some("d".into()), "{}".into());
        change(event);
    })
}

fn evidence(change: impl FnOnce(&mut proto::AccountingEvidence)) -> ExecuteServerFrame {
    let mut evidence = proto::AccountingEvidence {
        input_tokens: Some(5),
        presence: Some(proto::UsagePresence {
            input_tokens: true,
            ..Default::default()
        }),
        source: 1,
        authority: 2,
        plane: 1,
        dedupe_key: "k".repeat(256),
        ..Default::default()
    };
    change(&mut evidence);
    ExecuteServerFrame {
        kind: ServerFrameKind::AccountingEvidence.into(),
        accounting_evidence: Some(evidence),
        ..Default::default()
    }
}

pub(super) fn observation(
    change: impl FnOnce(&mut proto::PromptCacheObservation),
) -> ExecuteServerFrame {
    let mut seen = proto::PromptCacheObservation {
        a_leg_id: "a".into(),
        b_leg_id: "b".into(),
        backend_instance_id: "i".into(),
        target_id: "t".into(),
        generation_id: "g".into(),
        lifecycle: 3,
        timing: Some(proto::PromptCacheTiming {
            observed_at_unix_ms: Some(9),
            ..Default::default()
        }),
        ..Default::default()
    };
    change(&mut seen);
    ExecuteServerFrame {
        kind: ServerFrameKind::PromptCacheObservation.into(),
        prompt_cache_observation: Some(seen),
        ..Default::default()
    }
}

fn text(length: usize) -> ExecuteServerFrame {
    event(Event::TextDelta("x".repeat(length)))
}

fn diagnostic(length: usize) -> ExecuteServerFrame {
    frame(Frame::Diagnostic("x".repeat(length)))
}

#[test]
fn accepted_comes_first_and_the_rest_count_up() {
    let numbered = |numbers: [u64; 2]| {
        let frames = numbers
            .into_iter()
            .zip([Frame::Accepted, Frame::Diagnostic("x".into())]);
        Act::bytes(
            frames
                .map(|(number, frame)| encode_frame(number, frame).encode_to_vec())
                .collect(),
        )
    };
    for (act, evidence) in [
        (
            Act::frames([diagnostic(1)]),
            "frame 0: ACCEPTED has to come first",
        ),
        (
            Act::around([frame(Frame::Accepted)]),
            "frame 3: ACCEPTED has to come first, and once",
        ),
        (numbered([1, 2]), "frame 0: its sequence is 1"),
        (numbered([0, 2]), "frame 1: its sequence is 2"),
    ] {
        assert_killed(act, "protocol", "lip.frame_order", evidence);
    }
}

#[test]
fn a_misshapen_frame_is_a_protocol_failure() {
    let json = |text: &str| Some(RawJson::of(text));
    let usage = |change: fn(&mut proto::UsageEvidence)| {
        changed(event(Event::UsageDelta(Usage::new(1, 1))), |it| {
            change(it.event.as_mut().unwrap().usage.as_mut().unwrap())
        })
    };
    let end = |change: fn(&mut proto::Terminal)| {
        changed(terminal(TerminalStatus::Failure), |it| {
            change(it.terminal.as_mut().unwrap())
        })
    };
    let cancelled = frame(Frame::CancelOutcome(CancelReason::Host));
    let deep = "[".repeat(65) + &"]".repeat(65);
    for (frame, evidence) in [
        (
            changed(text(1), |it| it.kind = 8),
            "the frame's kind has the unknown value 8",
        ),
        (
            changed(text(1), |it| it.event = None),
            "its kind is event, but it lacks that field",
        ),
        (
            changed(text(1), |it| it.diagnostic = "x".into()),
            "it has the field diagnostic",
        ),
        (event(Event::Unknown(0)), "the event's kind is not set"),
        (
            changed(cancelled, |it| {
                it.cancel_outcome.as_mut().unwrap().reason = 0
            }),
            "reason is not set",
        ),
        (end(|it| it.status = 4), "status has the unknown value 4"),
        (
            end(|it| it.error = Some(Default::default())),
            "error.code is not set",
        ),
        (
            usage(|it| it.presence = None),
            "input_tokens is set, but its presence flag is not",
        ),
        (
            usage(|it| it.raw_usage_json = Some(RawJson::default())),
            "neither a null nor JSON",
        ),
        (
            usage(|it| it.raw_usage_json = Some(RawJson::of("{"))),
            "raw_usage_json is not JSON",
        ),
        (
            reasoning(|it| it.reasoning_summary = json("{}")),
            "reasoning_summary must be a JSON array",
        ),
        (
            reasoning(|it| it.reasoning_content = json("null")),
            "reasoning_content must be a JSON array",
        ),
        (
            reasoning(|it| it.reasoning_content = json(&deep)),
            "deeper than the limit of 64",
        ),
        (
            reasoning(|it| it.reasoning_encrypted_content = json(&"1".repeat(262_145))),
            "limit of 262144",
        ),
        (evidence(|it| it.plane = 0), "plane is not set"),
        (
            evidence(|it| it.dedupe_key += "k"),
            "dedupe_key has 257 bytes",
        ),
        (
            evidence(|it| it.input_tokens = Some(-1)),
            "input_tokens is -1",
        ),
        (
            evidence(|it| (it.input_tokens, it.presence) = (None, None)),
            "no count",
        ),
    ] {
        assert_killed(
            Act::around([frame]),
            "protocol",
            "lip.frame_shape",
            evidence,
        );
    }
}

#[test]
fn a_bad_event_is_a_transport_failure() {
    for (frame, evidence) in [
        (
            of_kind(EventKind::TextDelta, |it| {
                it.reasoning_dialect = Some("d".into())
            }),
            "a text_delta has reasoning fields",
        ),
        (
            reasoning(|it| it.delta = Some("x".into())),
            "a reasoning_part has delta",
        ),
        (
            reasoning(|it| it.reasoning_dialect = None),
            "reasoning.dialect must not be blank",
        ),
        (reasoning(|it| it.reasoning_opaque.clear()), "no payload"),
        (
            event(Event::AssistantImageRef(" ".into())),
            "has no reference",
        ),
        (
            event(Event::ToolCallFinished {
                id: "x".repeat(8193),
            }),
            "tool_call_id has 8193 bytes",
        ),
    ] {
        assert_killed(Act::around([frame]), "transport", "lip.events", evidence);
    }
}

#[test]
fn each_bound_takes_its_last_byte_and_no_more() {
    let longest_id = event(Event::ToolCallFinished {
        id: "x".repeat(8192),
    });
    for at_bound in [text(1_048_512), diagnostic(65_536), longest_id] {
        assert_clean(Act::around([at_bound]));
    }
    let sideband = [vec![evidence(|_| {}); 1024], vec![observation(|_| {}); 16]].concat();
    let answer = assert_clean(Act::around(sideband));
    assert_eq!(
        (answer.accounting.len(), answer.cache_observations.len()),
        (1024, 16)
    );
    assert_eq!(answer.accounting[0].authority, "estimated");

    for (frames, id, evidence) in [
        (
            vec![text(1_048_513)],
            "lip.frame_size",
            "counts as 1048577 bytes",
        ),
        (vec![diagnostic(65_537)], "lip.frame_size", "65537 bytes"),
        (
            vec![evidence(|_| {}); 1025],
            "lip.frame_size",
            "over 1024 frames",
        ),
        (
            vec![observation(|_| {}); 17],
            "lip.prompt_cache",
            "over 16 observations",
        ),
        (
            vec![observation(|it| it.renewable = true)],
            "lip.prompt_cache",
            "no handle",
        ),
    ] {
        assert_killed(Act::around(frames), "protocol", id, evidence);
    }
    assert_killed(
        Act::around([text(4 << 20)]),
        "transport",
        "lip.terminal",
        "over the limit of 4194304",
    );
}

#[test]
fn the_bounds_can_be_moved() {
    let puppet = Puppet::start().on(Method::Execute, Act::around([text(256)]));
    let code = |builder: rehearsal_fakehost::lip::HostBuilder| {
        let host = builder
            .allow_violations()
            .spawn(puppet.command())
            .block()
            .unwrap();
        ask(&host).err().map(|failure| failure.code)
    };
    assert_eq!(code(Host::builder().frame_limit(320)), None);
    assert_eq!(code(Host::builder().frame_limit(319)).unwrap(), "protocol");
    assert_eq!(
        code(Host::builder().message_limit(256)).unwrap(),
        "transport"
    );
}

#[test]
fn a_sideband_frame_needs_its_feature() {
    for (frame, feature) in [
        (evidence(|_| {}), "accounting_evidence_sideband"),
        (observation(|_| {}), "prompt_cache_residency_v1"),
    ] {
        let puppet = Puppet::start().on(Method::Execute, Act::around([frame]));
        let failure = ask(&puppet.host()).unwrap_err();
        assert_eq!(failure.code, "protocol");
        assert_has(failure, feature);
    }
}

#[test]
fn an_event_without_its_payload_is_an_empty_one() {
    use EventKind::*;
    let kinds = [
        TextDelta,
        ReasoningSignatureDelta,
        ToolCallStarted,
        UsageDelta,
        Warning,
    ];
    let answer = assert_clean(Act::around(kinds.map(|kind| of_kind(kind, |_| {}))));
    assert_eq!(answer.events[6], Event::Warning(String::new()));
}

#[test]
fn each_status_before_and_after_the_terminal_frame() {
    for number in 1..=16 {
        let code = Code::from_number(number);
        let verdict = |act: Act| play(act.then(code)).0.err().map(|it| (it.code, it.killed));
        let (canceled, died) = (
            Some(("canceled".into(), false)),
            Some(("transport".into(), true)),
        );
        let (before, after) = match number {
            1 => (&canceled, &canceled),
            4 => (&canceled, &None),
            2 | 10 | 13 | 14 => (&died, &None),
            _ => (&died, &died),
        };
        assert_eq!(
            verdict(Act::frames([frame(Frame::Accepted)])),
            *before,
            "{code:?}"
        );
        assert_eq!(verdict(Act::around([])), *after, "{code:?}");
    }
    assert_killed(
        Act::frames([frame(Frame::Accepted)]),
        "transport",
        "lip.terminal",
        "ended with OK",
    );
}

#[test]
fn what_the_real_host_takes_for_a_clean_end_is_still_a_violation() {
    let failed = Act::frames([frame(Frame::Accepted), terminal(TerminalStatus::Failure)]);
    for act in [failed, Act::around([]).then(Code::Internal)] {
        let (outcome, violated) = play(act);
        assert!(outcome.is_ok());
        assert_eq!(violated, ["lip.clean_end"]);
    }
}
