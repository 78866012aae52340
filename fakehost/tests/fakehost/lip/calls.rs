//! The unary calls.

use std::time::Duration;

use rehearsal_fakehost::lip::Host;
use rehearsal_fakehost::{HostErrorKind, Record};
use rehearsal_fakeplugin::lip::{FakeBackend, Mode};
use rehearsal_fakeplugin::{Fault, On};
use rehearsal_wire::lip::Method;
use rehearsal_wire::lip::proto::{self, Feature, NegotiateResponse};

use super::puppet::{Act, Puppet, every_feature};
use super::{ask, assert_has, command, faulty, spawn, violated};

#[test]
fn an_answer_to_negotiate_has_to_add_up() {
    fn required(name: &str) -> Feature {
        Feature {
            name: name.into(),
            required: true,
        }
    }
    type Spoil = fn(&mut NegotiateResponse);
    let cases: [(Spoil, &str); 9] = [
        (|it| it.plugin_major = 2, "plugin_major is 2"),
        (|it| it.plugin_minor = 6, "negotiated_minor is 7"),
        (
            |it| (it.plugin_minor, it.negotiated_minor) = (9, 8),
            "negotiated_minor is 8",
        ),
        (
            |it| it.disable_transport_retries = false,
            "disable_transport_retries",
        ),
        (
            |it| it.plugin_features.push(required(" ")),
            "empty feature name",
        ),
        (
            |it| it.plugin_features.push(required("x")),
            "it requires \"x\"",
        ),
        (
            |it| it.plugin_features.clear(),
            "which plugin_features lacks",
        ),
        (
            |it| it.enabled_features.push("x".into()),
            "which the host did not offer",
        ),
        (
            |it| it.enabled_features.push("ordered_items ".into()),
            "enabled twice",
        ),
    ];
    for (spoil, evidence) in cases {
        let mut answer = every_feature();
        spoil(&mut answer);
        let puppet = Puppet::start().on(Method::Negotiate, Act::reply(answer));
        assert_has(
            Host::spawn(puppet.command()).block().unwrap_err().message,
            evidence,
        );
        assert_eq!(puppet.requests().len(), 1);
    }
}

#[test]
fn a_unary_call_has_one_reply_that_can_be_read() {
    for (messages, evidence) in [
        (vec![], "without a reply"),
        (vec![vec![], vec![]], "more than one reply"),
        (
            vec![b"\xff".to_vec()],
            "a message of 1 byte, \"\\xff\", cannot be read",
        ),
    ] {
        let puppet = Puppet::start().on(Method::Health, Act::bytes(messages));
        let host = puppet.host();
        assert_has(
            host.health().block().unwrap_err().message.to_lowercase(),
            evidence,
        );
        assert_eq!(violated(&host), ["lip.health"]);
    }
}

#[test]
fn a_message_may_be_as_long_as_the_limit_which_is_4_mib() {
    // A whole 4 MiB would take hundreds of turns of the thread that all tests share. One that is
    // too long is refused at its prefix.
    let backend = FakeBackend::builder()
        .fault(On::method("Health").nth(1), Fault::Size(9000))
        .fault(On::method("Health").nth(2), Fault::Size(9001))
        .fault(On::method("Health").nth(3), Fault::OverLimit)
        .start();
    let builder = Host::builder().kind("fake").message_limit(9000);
    let host = builder.spawn(command(&backend)).block().unwrap();
    host.health().block().unwrap();
    assert_has(host.health().block().unwrap_err(), "9001 bytes is over");
    let refusal = spawn(&backend).health().block().unwrap_err();
    assert_has(refusal, "4194305 bytes is over the limit of 4194304");
}

#[test]
fn a_failed_call_has_its_status_and_kills_nothing() {
    let backend = faulty(
        On::method("ListModels"),
        Fault::Error(14, "no network".into()),
    );
    let host = spawn(&backend);
    let error = host.list_models().block().unwrap_err();
    assert_eq!(
        (error.kind, error.code()),
        (HostErrorKind::Plugin, Some(14))
    );
    assert_eq!(error.message, "ListModels: no network (Unavailable)");
    assert!(
        host.resolve_profile("m")
            .block()
            .unwrap()
            .supports_count_tokens
    );
}

#[test]
fn metadata_has_a_deadline_of_its_own() {
    let puppet = Puppet::start().on(Method::ListModels, Act::bytes(Vec::new()).left_open());
    let builder = Host::builder().metadata_timeout(Duration::from_millis(300));
    let host = builder.spawn(puppet.command()).block().unwrap();
    let error = host.list_models().block().unwrap_err();
    assert_eq!(error.message, "ListModels: no reply within 300ms");
}

#[test]
fn an_inventory_may_have_10_000_models_but_is_asked_for_1024() {
    let listing = |count| {
        let models = vec![proto::ModelDescriptor::default(); count];
        Act::reply(proto::ListModelsResponse {
            models,
            ..Default::default()
        })
    };
    let puppet = [1024, 10_000, 10_001]
        .into_iter()
        .fold(Puppet::start(), |puppet, count| {
            puppet.on(Method::ListModels, listing(count))
        });
    let host = puppet.host();
    host.list_models().block().unwrap();
    assert_eq!(host.violations(), []);
    host.list_models().block().unwrap();
    assert_eq!(violated(&host), ["lip.inventory"]);
    assert_has(host.list_models().block().unwrap_err(), "10001 models");
}

#[test]
fn a_bill_has_each_count_exactly_with_its_flag() {
    for (total_tokens, is_flagged, evidence) in [
        (Some(1), false, "its presence flag is not"),
        (None, true, "flagged as present, but not set"),
        (Some(-1), true, "total_tokens is -1"),
    ] {
        let presence = Some(proto::UsagePresence {
            total_tokens: is_flagged,
            ..Default::default()
        });
        let usage = Some(proto::UsageEvidence {
            total_tokens,
            presence,
            ..Default::default()
        });
        let bill = proto::FinalizeBillingResponse {
            usage,
            ..Default::default()
        };
        let puppet = Puppet::start().on(Method::FinalizeBilling, Act::reply(bill));
        let host = puppet.host();
        assert_has(
            host.finalize_billing(host.invocation("m", "hi"))
                .block()
                .unwrap_err(),
            evidence,
        );
    }
}

#[test]
fn the_smallest_plugin_that_the_real_host_takes_is_asked_for_nothing_more() {
    let puppet = Puppet::start()
        .on(
            Method::Negotiate,
            Act::bytes(vec![b"\x08\x01\x30\x01\x40\x01".into()]),
        )
        .on(Method::Configure, Act::bytes(vec![vec![]]))
        .on(
            Method::ResolveProfile,
            Act::bytes(vec![b"\x0a\x04\x0a\x02\x08\x01".into()]),
        );
    let host = puppet.host();
    let invocation = || host.invocation("m", "hi");
    for error in [
        host.list_models().block().unwrap_err(),
        host.count_tokens(invocation()).block().unwrap_err(),
        host.finalize_billing(invocation()).block().unwrap_err(),
        host.renew_prompt_cache("h", "op").block().unwrap_err(),
        host.release_prompt_cache("h").block().unwrap_err(),
    ] {
        assert_eq!(error.kind, HostErrorKind::Refused, "{error}");
    }
    assert_eq!(puppet.requests().len(), 3);
    assert_eq!(ask(&host).unwrap().text(), "hello");
}

#[test]
fn a_cached_prompt_is_renewed_and_released() {
    let backend = FakeBackend::builder().prompt_cache().start();
    let host = spawn(&backend);
    assert!(host.profile().supports_cache_renewal);
    let renewal = host.renew_prompt_cache("h1", "op").block().unwrap();
    assert_eq!(renewal.status, "renewed");
    assert_eq!(renewal.observation.unwrap().lifecycle, "sliding_expiry");
    assert_eq!(renewal.accounting.unwrap().source, "provider_reported");
    host.release_prompt_cache("h1").block().unwrap();
    assert_has(
        host.release_prompt_cache("").block().unwrap_err(),
        "requires a handle",
    );
}

#[tokio::test]
async fn the_journal_shows_messages_as_json_in_an_async_test_too() {
    let backend = FakeBackend::start(Mode::Valid);
    let host = Host::spawn(command(&backend)).await.unwrap();
    host.execute(host.invocation("m", "hi")).await.unwrap();
    let texts = host
        .journal()
        .into_iter()
        .filter_map(|record| match record {
            Record::Received { message, .. } => message.pointer("/frame/event/text_delta").cloned(),
            _ => None,
        });
    assert_eq!(Vec::from_iter(texts), ["ok"]);
}
