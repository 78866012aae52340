//! Requests that a plugin should refuse, and survive.

use rehearsal_wire::lip::proto::{self, Feature, NegotiateRequest, Protobuf};
use rehearsal_wire::lip::{Method, host_offer};
use serde_json::json;

use super::trial::{Over, Subject, Trial};
use crate::base::{HostError, HostErrorKind, answered, ensure};
use crate::lip::rules::{BAD_INPUT, INSTANCE_RULES, REFUSES_OFFERS};
use crate::lip::session::Row;

/// A field of bytes that announces more than follows.
const NOT_PROTOBUF: &[u8] = b"\x1a\x7fnope";

pub(super) async fn probe(trial: &Trial<'_>, subject: &mut Subject) -> Result<(), Over> {
    let unknown = Feature {
        name: "rehearsal_unknown".into(),
        required: true,
    };
    for (what, offer) in [
        (
            "major version 2",
            NegotiateRequest {
                host_major: 2,
                ..host_offer()
            },
        ),
        (
            "transport retries",
            NegotiateRequest {
                disable_transport_retries: false,
                ..host_offer()
            },
        ),
        (
            "an unknown required feature",
            NegotiateRequest {
                host_features: vec![unknown],
                ..host_offer()
            },
        ),
    ] {
        let agrees =
            |reply: &[u8]| proto::NegotiateResponse::decode(reply).is_ok_and(|it| it.compatible);
        let outcome = refuses(
            subject,
            Method::Negotiate,
            what,
            &offer.encode_to_vec(),
            agrees,
        )
        .await;
        trial.step(subject, &REFUSES_OFFERS, outcome).await?;
    }

    let stranger = proto::ResolveProfileRequest {
        instance_id: "rehearsal-unknown".into(),
        model_id: None,
    };
    let twin = Row {
        id: "rehearsal-twin".into(),
        ..subject.row.clone()
    };
    let twin = twin.request(&subject.terms.token);
    for (rule, method, what, request) in [
        (
            &INSTANCE_RULES,
            Method::Configure,
            "a spent token",
            twin.encode_to_vec(),
        ),
        (
            &INSTANCE_RULES,
            Method::ResolveProfile,
            "an unknown instance",
            stranger.encode_to_vec(),
        ),
        (
            &BAD_INPUT,
            Method::Negotiate,
            "bytes that are not protobuf",
            NOT_PROTOBUF.into(),
        ),
    ] {
        let outcome = refuses(subject, method, what, &request, |_| true).await;
        trial.step(subject, rule, outcome).await?;
    }
    // The fence that shows whether it survived.
    let survived = subject.session.link.resolve(&subject.row.id, None).await;
    let survived = survived.map_err(|error| error.during("after bytes that are not protobuf"));
    trial.step(subject, &BAD_INPUT, survived).await.map(drop)
}

/// Any status is a refusal, and so is a reply that `agrees` does not hold for.
async fn refuses(
    subject: &Subject,
    method: Method,
    what: &str,
    request: &[u8],
    agrees: impl Fn(&[u8]) -> bool,
) -> Result<(), HostError> {
    let replies = subject.session.link.exchange(method, request, json!(what));
    let answer = answered(replies.await).map_err(|it| it.during(format!("given {what}")))?;
    let accepted = || HostErrorKind::Plugin.because(format!("{method:?} accepted {what}"));
    ensure(!answer.iter().flatten().any(|it| agrees(it)), accepted)
}
