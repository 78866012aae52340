//! Against the messages of the real host and the real plugins.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_fakehost::HostErrorKind;
use rehearsal_fakehost::lip::Host;
use rehearsal_support::eventually;
use rehearsal_wire::grpc::Code;
use rehearsal_wire::lip::{CancelReason, Event, Method, TerminalStatus, Usage};

use super::puppet::{Act, Puppet, as_localstub, captured};
use super::{ask, assert_has, violated};

const CONFIG: &str = "text: hello\ninput_tokens: 3\noutput_tokens: 7\ntool_name: get_time\n";

fn as_captured(puppet: &Puppet) -> Host {
    let builder = Host::builder()
        .kind("local-stub")
        .instance_id("i1")
        .config(CONFIG);
    builder.spawn(puppet.command()).block().unwrap()
}

/// Upstream's fake, which sends these frames after accepting.
fn fake(scenario: &str, end: Option<Code>) -> Puppet {
    let mut frames = vec![captured("localstub", "ExecuteServerFrame").remove(0)];
    frames.extend(captured(scenario, "ExecuteServerFrame"));
    if scenario == "fake-exact_reasoning_event" {
        // The capture lists only what is new.
        frames.push(captured("fake-duplicate_terminal", "ExecuteServerFrame").remove(1));
    }
    let act = end.into_iter().fold(Act::bytes(frames), Act::then);
    let of = |message| Act::bytes(captured("fake-valid", message));
    Puppet::start()
        .on(Method::Negotiate, of("NegotiateResponse"))
        .on(Method::ResolveProfile, of("ResolveProfileResponse"))
        .on(Method::Execute, act)
}

#[test]
fn a_whole_conversation_is_the_real_hosts_byte_for_byte() {
    let puppet = Puppet::start();
    let host = as_captured(&puppet);
    let invocation = host.invocation("m", "hi");
    let mut billed = invocation.clone();
    (billed.request_id, billed.a_leg_id, billed.b_leg_id) = ("t".into(), "a".into(), "b".into());

    let inventory = host.list_models().block().unwrap();
    let billing = host.finalize_billing(billed).block().unwrap();
    let answer = host.execute(invocation).block().unwrap();
    host.shutdown().block().unwrap();

    use Method::*;
    let real = [
        Negotiate,
        Configure,
        ResolveProfile,
        ListModels,
        FinalizeBilling,
        Execute,
        CloseInstance,
    ];
    let real = real.map(|method| {
        let message = format!("{method:?}Request").replace("ExecuteRequest", "ExecuteClientFrame");
        (method, captured("localstub", &message).remove(0))
    });
    assert_eq!(puppet.requests(), real);

    assert_eq!((host.minor(), host.features()), (0, vec![]));
    assert_eq!(host.profile().capabilities, ["streaming", "tools"]);
    assert_eq!(
        host.profile().transport_capabilities,
        ["cancellation", "bidirectional_stream"]
    );
    assert_eq!(inventory.models[0].canonical_id, "local-stub/stub-default");
    assert_eq!(billing.usage, Usage::new(3, 7));
    let id = || "stub-tool-1".to_owned();
    let events = [
        Event::ResponseStarted,
        Event::MessageStarted,
        Event::TextDelta("hello".into()),
        Event::ToolCallStarted {
            id: id(),
            name: "get_time".into(),
        },
        Event::ToolCallArgsDelta {
            id: id(),
            delta: "{}".into(),
        },
        Event::ToolCallFinished { id: id() },
        Event::UsageDelta(Usage::new(3, 7)),
        Event::ResponseFinished,
    ];
    assert_eq!(answer.events, events);
    assert_eq!(host.violations(), []);
}

#[test]
fn the_calls_that_only_tests_make_are_those_of_upstreams_client() {
    let puppet = Puppet::start();
    let host = as_captured(&puppet);
    assert_eq!(
        host.describe().block().unwrap().plugin_id,
        "io.golip.backend.localstub"
    );
    assert!(host.health().block().unwrap().serving);
    assert!(
        host.graceful_shutdown(Duration::from_secs(1))
            .block()
            .unwrap()
    );
    let count = host
        .count_tokens(host.invocation("m", "hi"))
        .block()
        .unwrap();
    assert_eq!(
        (count.input_tokens, &*count.evidence_quality),
        (0, "local-stub")
    );
    for (method, request) in &puppet.requests()[3..6] {
        assert_eq!(
            *request,
            captured("localstub-extra", &format!("{method:?}Request"))[0]
        );
    }
}

#[test]
fn the_real_plugins_rejections_fail_the_handshake_with_their_reason() {
    let reasons = [
        "host=2 plugin=1",
        "retries must be disabled",
        "feature: zzz",
    ];
    let replies = captured("localstub-extra", "NegotiateResponse");
    assert_eq!(replies.len(), reasons.len());
    for (reply, reason) in replies.into_iter().zip(reasons) {
        let puppet = Puppet::start().on(Method::Negotiate, Act::bytes(vec![reply]));
        let error = Host::spawn(puppet.command()).block().unwrap_err();
        assert_eq!(error.kind, HostErrorKind::Protocol);
        assert_has(
            &error.message,
            "handshake_failed: Negotiate: it is not compatible",
        );
        assert_has(&error.message, reason);
    }
}

#[test]
fn upstreams_valid_fake_gives_five_events_and_a_clean_end_but_opens_no_response() {
    let puppet = fake("fake-valid", None);
    let host = puppet.host();
    assert_eq!(host.minor(), 3);
    assert_eq!(
        host.features(),
        ["exact_openresponses_fields", "ordered_items"]
    );
    assert_eq!(host.profile().dialects[2].name, "compact.v1");
    assert_eq!(ask(&host).unwrap().events.len(), 5);
    assert_eq!(violated(&host), ["lip.event_order"]);
}

#[test]
fn upstreams_failing_fakes_get_the_real_hosts_verdicts() {
    let redacted = "provider rejected [redacted] [redacted] [redacted] [redacted]";
    for (scenario, end, code, message, retryable, killed) in [
        (
            "fake-commit_then_fail",
            Some(Code::Unknown),
            "transport",
            "transport_death",
            false,
            true,
        ),
        (
            "fake-duplicate_terminal",
            Some(Code::Unknown),
            "protocol",
            "frame 2: it follows the terminal frame",
            true,
            true,
        ),
        (
            "fake-secret_terminal",
            None,
            "unavailable",
            redacted,
            false,
            false,
        ),
    ] {
        let puppet = fake(scenario, end);
        let got = ask(&puppet.host()).unwrap_err();
        assert_eq!(
            (&*got.code, &*got.message, got.retryable, got.killed),
            (code, message, retryable, killed)
        );
    }
}

#[test]
fn exact_reasoning_needs_its_feature() {
    let puppet = fake("fake-exact_reasoning_event", None);
    let events = ask(&puppet.host()).unwrap().events;
    let [Event::ReasoningPart(thought)] = &events[..] else {
        panic!("{events:?}");
    };
    assert_eq!(thought.encrypted_content.as_deref(), Some("null"));

    let puppet = puppet.on(Method::Negotiate, as_localstub(Method::Negotiate));
    drop(puppet.host());
    let failure = ask(&puppet.host()).unwrap_err();
    assert_eq!((&*failure.code, failure.killed), ("transport", true));
    assert_has(
        failure,
        "needs minor 3 and the feature exact_openresponses_fields",
    );
}

#[test]
fn a_cancel_and_its_acknowledgement_are_upstreams() {
    let puppet = Arc::new(Puppet::start().on(Method::Execute, Act::bytes(Vec::new()).left_open()));
    let host = as_captured(&puppet);
    let execution = host.stream(host.invocation("m", "hi"));
    execution.cancel(CancelReason::Host);
    let cancel = (
        Method::Execute,
        captured("fake-blocked_cancel", "ExecuteClientFrame").remove(0),
    );
    let watched = puppet.clone();
    eventually("the cancel frame", move || {
        watched.requests().contains(&cancel)
    })
    .block();

    let puppet = fake("cancel-reply", None);
    let answer = ask(&puppet.host()).unwrap();
    assert_eq!(answer.cancel_outcome, Some(CancelReason::Host));
    assert_eq!(answer.status, Some(TerminalStatus::Cancelled));
}
