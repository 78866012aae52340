use rehearsal_wire::grpc::Code;
use rehearsal_wire::lip::proto::{Feature, NegotiateRequest};
use rehearsal_wire::lip::{
    Agreement, Disagreement, Extension, Invocation, Item, ItemBody, KnownFeature, Reasoning,
    canonical_call, negotiate,
};

/// Names separated by commas; one that ends in `!` is required.
fn features(list: &str) -> Vec<Feature> {
    let feature = |name: &str| Feature {
        name: name.trim_end_matches('!').into(),
        required: name.ends_with('!'),
    };
    list.split_terminator(',').map(feature).collect()
}

fn offer(host_minor: u32, list: &str) -> NegotiateRequest {
    NegotiateRequest {
        host_major: 1,
        host_minor,
        host_features: features(list),
        disable_transport_retries: true,
    }
}

fn outcome(host: &NegotiateRequest, minor: u32, list: &str) -> String {
    match negotiate(host, minor, &features(list)) {
        Ok(agreement) => format!("1.{} {}", agreement.minor, agreement.features.join(",")),
        Err(Disagreement::Incompatible(reason)) => reason.replace("backendplugin:", "rejected:"),
        Err(Disagreement::Malformed(status)) => status.to_string(),
    }
}

#[test]
fn the_lower_minor_and_the_sorted_common_features_win() {
    assert_eq!(
        outcome(&offer(7, "z, b ,only_host,a!"), 3, "a,b!,z,only_plugin"),
        "1.3 a,b,z"
    );
    assert_eq!(
        outcome(&offer(0, "ordered_items"), 9, "ordered_items"),
        "1.0 ordered_items"
    );
}

#[test]
fn the_two_newest_features_drop_out_below_their_minor() {
    let both = "prompt_cache_residency_v1,semantic_extensions_v1";
    let outcomes = [5, 6, 7].map(|minor| outcome(&offer(7, both), minor, both));
    assert_eq!(
        outcomes,
        [
            "1.5 ".to_owned(),
            "1.6 semantic_extensions_v1".to_owned(),
            format!("1.7 {both}")
        ]
    );
}

#[test]
fn each_cause_of_rejection_has_its_reason_and_the_first_wins() {
    let mut host = NegotiateRequest {
        host_major: 2,
        disable_transport_retries: false,
        ..offer(5, "h!,semantic_extensions_v1")
    };
    let plugin = "p!,semantic_extensions_v1!";
    assert_eq!(
        outcome(&host, 7, plugin),
        "rejected: transport automatic retries must be disabled"
    );
    host.disable_transport_retries = true;
    assert_eq!(
        outcome(&host, 7, plugin),
        "rejected: incompatible protocol major version: host=2 plugin=1"
    );
    host.host_major = 1;
    assert_eq!(
        outcome(&host, 7, plugin),
        "rejected: unknown required feature: plugin requires p"
    );
    assert_eq!(
        outcome(&host, 7, "semantic_extensions_v1!"),
        "rejected: unknown required feature: h"
    );
    assert_eq!(
        outcome(&host, 7, "h,semantic_extensions_v1!"),
        "rejected: incompatible protocol minor version: feature semantic_extensions_v1 requires minor 6"
    );
}

#[test]
fn a_malformed_offer_fails_the_call() {
    let no_major = NegotiateRequest {
        host_major: 0,
        ..offer(0, "")
    };
    assert_eq!(
        outcome(&no_major, 0, ""),
        "backendplugin: unknown enum value (InvalidArgument)"
    );
    assert_eq!(
        outcome(&offer(0, " ,a"), 0, ""),
        "backendplugin: empty feature name (InvalidArgument)"
    );
    assert_eq!(
        outcome(&offer(0, "a, a"), 0, ""),
        "backendplugin: duplicate feature name: a (InvalidArgument)"
    );
}

#[test]
fn every_agreement_passes_the_real_hosts_check() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut side = || {
        let offered = KnownFeature::ALL
            .map(|feature| (random.u8(..4) > 0).then(|| feature.offer(random.u8(..8) == 0)));
        (
            random.u32(..9),
            offered.into_iter().flatten().collect::<Vec<_>>(),
        )
    };
    let mut agreed = 0;
    for _ in 0..2000 {
        let ((host_minor, host_features), (minor, plugin)) = (side(), side());
        let host = NegotiateRequest {
            host_features,
            ..offer(host_minor, "")
        };
        let Ok(agreement) = negotiate(&host, minor, &plugin) else {
            continue;
        };
        agreed += 1;
        assert!(agreement.minor <= host_minor && agreement.minor <= minor);
        assert!(agreement.features.is_sorted_by(|a, b| a < b));
        for offered in [&host.host_features, &plugin] {
            assert!(
                agreement
                    .features
                    .iter()
                    .all(|name| offered.iter().any(|feature| feature.name == *name))
            );
            assert!(
                offered
                    .iter()
                    .all(|feature| !feature.required || agreement.features.contains(&feature.name))
            );
        }
    }
    assert!((500..1900).contains(&agreed), "{agreed} of 2000 agreed");
}

#[test]
fn a_call_may_use_only_what_was_agreed() {
    let admits = |invocation: &Invocation, minor, feature: &str| {
        let agreement = Agreement {
            minor,
            features: vec![feature.into()],
        };
        let admitted = agreement.admit(&canonical_call(invocation).unwrap());
        admitted
            .inspect_err(|status| assert_eq!(status.code, Code::FailedPrecondition))
            .is_ok()
    };
    let [mut session, mut cache_key, mut exact] = [(); 3].map(|()| Invocation::prompt("hi"));
    session.proxy_owned_session_id = "s".into();
    cache_key.prompt_cache_key = "k".into();
    let mut reasoning = Reasoning::default();
    (reasoning.dialect, reasoning.encrypted_content) = ("d".into(), Some("null".into()));
    exact.items = vec![Item::new("i", ItemBody::Reasoning(reasoning))];

    for (invocation, minor, feature) in [
        (&session, 4, "proxy_owned_session_id"),
        (&exact, 3, "exact_openresponses_fields"),
        (&cache_key, 3, "exact_openresponses_fields"),
        (&cache_key, 6, "semantic_extensions_v1"),
    ] {
        let tried = [(minor, feature), (minor - 1, feature), (7, "other")];
        assert_eq!(
            tried.map(|(minor, feature)| admits(invocation, minor, feature)),
            [true, false, false],
            "{feature}"
        );
    }

    let mut extension = Extension::default();
    [
        extension.namespace,
        extension.type_name,
        extension.implementor,
        extension.direction,
    ] = ["a", "b", "c", "request"].map(String::from);
    cache_key.semantic_extensions.push(extension);
    assert!(admits(&cache_key, 0, "other"));
}
