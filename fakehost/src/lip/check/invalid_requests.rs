//! Requests that a plugin should refuse, and survive.

use rehearsal_wire::lip::proto::{self, Feature, NegotiateResponse, Protobuf};
use rehearsal_wire::lip::{Method, host_offer};
use serde_json::json;

use super::trial::{Over, Trial};
use crate::base::{HostError, HostErrorKind, answered, ensure};
use crate::lip::rules::{BAD_INPUT, INSTANCE_RULES, REFUSES_OFFERS};
use crate::lip::session::{Row, Session};

/// A field of bytes that announces more than follows.
const NOT_PROTOBUF: &[u8] = b"\x1a\x7fnope";

pub(super) async fn probe(trial: &Trial<'_>, session: &mut Session) -> Result<(), Over> {
    let [mut newer, mut retrying, mut demanding] = [(); 3].map(|()| host_offer());
    newer.host_major = 2;
    retrying.disable_transport_retries = false;
    demanding.host_features = vec![Feature {
        name: "rehearsal_unknown".into(),
        required: true,
    }];
    for (what, offer) in [
        ("major version 2", newer),
        ("transport retries", retrying),
        ("an unknown required feature", demanding),
    ] {
        let outcome = refuses(session, Method::Negotiate, what, &offer.encode_to_vec()).await;
        trial.step(session, &REFUSES_OFFERS, outcome).await?;
    }

    let twin = Row {
        id: "rehearsal-twin".into(),
        ..session.row.clone()
    };
    let twin = twin.request(&session.terms.token).encode_to_vec();
    let outcome = refuses(session, Method::Configure, "a spent token", &twin).await;
    trial.step(session, &INSTANCE_RULES, outcome).await?;

    let stranger = proto::ResolveProfileRequest {
        instance_id: "rehearsal-unknown".into(),
        model_id: None,
    };
    let (what, stranger) = ("an unknown instance", stranger.encode_to_vec());
    let outcome = refuses(session, Method::ResolveProfile, what, &stranger).await;
    trial.step(session, &INSTANCE_RULES, outcome).await?;

    let what = "bytes that are not protobuf";
    let outcome = refuses(session, Method::Negotiate, what, NOT_PROTOBUF).await;
    trial.step(session, &BAD_INPUT, outcome).await?;
    // The fence that shows whether it survived.
    let survived = session.resolve(None).await;
    let survived = survived.map_err(|error| error.during("after bytes that are not protobuf"));
    trial.step(session, &BAD_INPUT, survived).await.map(drop)
}

/// Any status is a refusal, and so is a reply to a sound offer that does not agree to it.
async fn refuses(
    session: &Session,
    method: Method,
    what: &str,
    request: &[u8],
) -> Result<(), HostError> {
    let replies = session.link.exchange(method, request, json!(what));
    let answer = answered(replies.await).map_err(|it| it.during(format!("given {what}")))?;
    let is_an_offer = method == Method::Negotiate && request != NOT_PROTOBUF;
    let agrees = |reply: &[u8]| {
        !is_an_offer || NegotiateResponse::decode(reply).is_ok_and(|it| it.compatible)
    };
    let accepted = || HostErrorKind::Plugin.because(format!("{method:?} accepted {what}"));
    ensure(!answer.iter().flatten().any(|it| agrees(it)), accepted)
}
